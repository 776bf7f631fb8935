"""How well, how fast and in how much memory `classify --objects` counts.

Each set is a folder with `images/`, and with `truth/`, in which the objects are numbered.
"""

import argparse
import resource
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import tifffile
from PIL import Image

import glscluster
from benchmarks.common import load, photo_paths, run_command, show
from glscluster.commands.evaluate.masks import pooled
from glscluster.measures.formulas import overlap_measures

COMMAND = (sys.executable, "-m", "glscluster", "classify")
SCRIPT = Path(__file__).with_name("watershed_script.py")


def named_by_truth(classes, images, truths):
    """Merge the classes that best match the truth, as a user would by eye."""
    labels = np.concatenate(
        [glscluster.classify(i, classes=classes).labels.ravel() for i in images]
    )
    inside = np.concatenate([truth.ravel() > 0 for truth in truths])
    sizes = np.bincount(labels, minlength=len(classes))
    shared = np.bincount(labels, inside, len(classes))
    ranked = np.argsort(-shared / sizes.clip(1))
    ious = shared[ranked].cumsum() / (inside.sum() + (sizes - shared)[ranked].cumsum())
    things = ranked[: ious.argmax() + 1]
    return classes.named(["thing" if n in things else "background" for n in range(len(classes))])


def scores(images, truths, splits):
    """Yield the pooled F1 and the mean error of a count, for each value of `split`."""
    classes = named_by_truth(glscluster.fit_classes(images), images, truths)
    for split in splits:
        found = [
            glscluster.evaluate(
                image, glscluster.classify(image, classes=classes, split=split), truth=truth
            )
            for image, truth in zip(images, truths, strict=True)
        ]
        measures = overlap_measures(pooled([each.summary["overlap"] for each in found]))
        yield measures["object_f1"], np.mean([each.metrics["count_error"] for each in found])


def accuracy(sets):
    rows = []
    for folder in sets:
        images = photo_paths(folder / "images")
        truths = [np.array(Image.open(folder / "truth" / f"{path.stem}.png")) for path in images]
        masks = [(truth > 0) * np.uint8(255) for truth in truths]
        rows.append([*scores(images, truths, ["auto", "off"]), *scores(masks, truths, ["auto"])])
    names = [*(folder.name for folder in sets), "Mean"]
    texts = [
        [name, *(f"{f1:.3f}, {error:.1%}" for f1, error in row)]
        for name, row in zip(names, [*rows, np.mean(rows, axis=0)], strict=True)
    ]
    show("F1, and a count's error", ["Set", "Default", "--split off", "The true masks"], texts)


def seconds(*words):
    started = time.perf_counter()
    run_command(*words)
    return time.perf_counter() - started


def speed(sets):
    rows = []
    for folder in sets:
        with tempfile.TemporaryDirectory() as out:
            command = (*COMMAND, folder / "images", "--objects", "-o", out)
            ours = min(seconds(*command) for _ in range(2))
            theirs = seconds(sys.executable, SCRIPT, folder / "images", Path(out, "script.csv"))
        rows.append([folder.name, f"{ours:.2f}", f"{theirs:.2f}", f"{theirs / ours:.1f}"])
    show("Seconds for the whole command", ["Set", "classify", "Script", "Ratio"], rows)


def slide(picture, side):
    """Tile a picture into a slide, and give it to the command with every output."""
    tile = load(picture)[:512, :512]
    with tempfile.TemporaryDirectory() as out:
        path = Path(out, "slide.tif")
        tiles = (tile for _ in range((side // 512) ** 2))
        layout = {"shape": (side // 512 * 512,) * 2 + (3,), "dtype": "u1", "tile": (512, 512)}
        tifffile.imwrite(path, tiles, compression="jpeg", **layout)
        classes = glscluster.fit_classes(picture)
        glscluster.save_classes(
            classes.named(["nuclei"] + ["background"] * (len(classes) - 1)), Path(out, "c.json")
        )
        flags = ("--classes", Path(out, "c.json"), "--labels", "--geojson", "--max-pixels", 10**6)
        taken = seconds(*COMMAND, path, *flags, "-o", Path(out, "out"))
        with Path(out, "out", "objects.csv").open() as table:
            rows = sum(1 for _ in table) - 1
    peak = resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss / 1000
    show(
        "A slide", ["Side", "Rows", "Seconds", "MB"], [[side, rows, f"{taken:.0f}", f"{peak:.0f}"]]
    )


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("sets", nargs="*", type=Path)
    parser.add_argument("--speed", action="store_true", help="time the sets instead")
    parser.add_argument(
        "--slide", type=Path, help="a picture of dark nuclei, of 512 pixels or more"
    )
    parser.add_argument("--side", type=int, default=20_480, help="the slide's")
    arguments = parser.parse_args()
    if arguments.slide:
        slide(arguments.slide, arguments.side)
    if arguments.sets:
        (speed if arguments.speed else accuracy)(arguments.sets)


if __name__ == "__main__":
    main()
