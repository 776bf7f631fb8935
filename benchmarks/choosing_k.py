"""How often `-k auto` is right on synthetic pictures, how steady it is, and what it keeps."""

import argparse
from pathlib import Path

import numpy as np
from PIL import Image

import glscluster
from benchmarks.common import SAMPLES, load, photo_paths, show
from tests import scenes

KINDS = {
    "1 to 10 colours with noise, blur, shading and JPEG": (scenes.scene, 500),
    "Text and line art": (scenes.drawing, 100),
    "A 1% patch": (scenes.patch_scene, 100),
    "A dot of 0.05% to 0.4%": (scenes.dot_scene, 100),
    "Pale, low contrast": (scenes.pale_scene, 100),
}


def synthetic(first_seed):
    rows = []
    for name, (make, count) in KINDS.items():
        made = map(make, range(first_seed, first_seed + count))
        right = sum(glscluster.cluster(pixels).k == k for pixels, k in made)
        rows.append([name, f"{right} of {count}"])
    show("The true k", ["", "Right"], rows)


def at_three_sizes(pixels):
    picture = Image.fromarray(pixels)
    sizes = [(round(picture.width * scale), round(picture.height * scale)) for scale in (1, 0.5, 2)]
    return [glscluster.cluster(picture.resize(size)).k for size in sizes]


def steadiness(sets):
    rows = []
    for name, paths in sets.items():
        found = np.array([at_three_sizes(load(path)) for path in paths])
        ks, changes = found[:, 0], np.abs(found[:, 1:] - found[:, :1])
        span = f"{ks.min()} to {ks.max()}, median {np.median(ks):g}"
        shares = [f"{(changes <= most).sum()} of {changes.size}" for most in (0, 1)]
        rows.append([name, len(ks), span, *shares])
    show("At half and twice the size", ["", "Photographs", "k", "The same k", "Within one"], rows)


def field(folder):
    paths = photo_paths(folder / "images")
    masks = [load(folder / "masks" / path.name)[..., 0] > 127 for path in paths]
    rows = []
    for name, palette in (("Each alone", None), ("Shared palette", glscluster.fit_palette(paths))):
        results = [glscluster.cluster(path, palette=palette) for path in paths]
        overlaps = [scenes.overlap(r.labels, mask) for r, mask in zip(results, masks, strict=True)]
        ks = ", ".join(map(str, sorted({result.k for result in results})))
        rows.append([name, ks, f"{min(overlaps):.3f}", f"{np.mean(overlaps):.3f}"])
    show("Plants in fields", ["", "k", "Lowest IoU", "Mean IoU"], rows)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("photos", nargs="*", type=Path, default=[SAMPLES], help="folders of photos")
    parser.add_argument(
        "--split", type=Path, help="a folder of photos, of which every third is reported apart"
    )
    parser.add_argument("--field", type=Path, help="a folder with images/ and their masks/")
    parser.add_argument(
        "--first-seed", type=int, default=20_000, help="the constants were tuned below 1000"
    )
    arguments = parser.parse_args()
    sets = {folder.name: photo_paths(folder) for folder in arguments.photos}
    if arguments.split:
        paths = photo_paths(arguments.split)
        sets["Every third"] = paths[2::3]
        sets["The other two thirds"] = [path for path in paths if path not in paths[2::3]]
    synthetic(arguments.first_seed)
    steadiness(sets)
    if arguments.field:
        field(arguments.field)


if __name__ == "__main__":
    main()
