"""`classify --marks` beside a random forest that is trained on the same strokes."""

import argparse
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import tifffile
from PIL import Image
from scipy import ndimage
from skimage.feature import multiscale_basic_features
from sklearn.ensemble import RandomForestClassifier

import glscluster
from benchmarks.commands import time_and_peak
from benchmarks.common import load, run_command, show, timed
from glscluster.image.options import ReadingOptions
from glscluster.image.source import decode
from tests.strokes import mosaic, strokes_on

STEP = 3  # The forest is scored on every third row and column, since it is slow.
PROGRAM = (sys.executable, "-m", "glscluster", "classify")


def forest_features(path):
    """Intensity, edges and texture at five scales, much as ilastik offers them."""
    bands = np.nan_to_num(decode(path, ReadingOptions()).samples.astype(np.float32))
    if (bands == bands[..., :1]).all():
        bands = bands[..., :1]
    return multiscale_basic_features(
        bands, sigma_min=0.7, sigma_max=10, num_sigma=5, channel_axis=2
    )


def trained_forest(features, marks):
    """A forest for the marked pixels of some images. Either list has `None` for the others."""
    pairs = [(each, own) for each, own in zip(features, marks, strict=True) if own is not None]
    rows = np.vstack([each[own > 0] for each, own in pairs])
    labels = np.concatenate([own[own > 0] - 1 for _, own in pairs])
    return RandomForestClassifier(50, random_state=0, n_jobs=-1).fit(rows, labels)


def predicted(forest, features):
    return forest.predict(features.reshape(-1, features.shape[2])).reshape(features.shape[:2])


def ours(paths, marks):
    classes = glscluster.fit_classes(paths, marks=marks)
    return [glscluster.classify(path, classes=classes).labels for path in paths]


def read_set(folder):
    """The images, their masks, and their marks as label images: 2 for red, 1 for other paint."""
    paths = sorted((folder / "images").iterdir())
    masks = [np.asarray(Image.open(folder / "truth" / f"{path.stem}.png")) > 0 for path in paths]
    marks = []
    for file in (folder / "marks" / f"{path.stem}.png" for path in paths):
        layer = np.asarray(Image.open(file)) if file.exists() else None
        marks.append(None if layer is None else np.uint8(layer[..., 3] > 0) << (layer[..., 0] > 0))
    return paths, masks, marks


def fewer_and_wrong(marks, seed=0):
    """The marks with a third of each class's strokes, and those with 5% of all strokes wrong."""
    rng = np.random.default_rng(seed)
    strokes = {1: [], 2: []}
    for image, own in enumerate(marks):
        for label in strokes if own is not None else ():
            pieces, count = ndimage.label(own == label, np.ones((3, 3)))
            strokes[label] += [(image, np.nonzero(pieces == n + 1)) for n in range(count)]
    fewer = [None if own is None else np.zeros_like(own) for own in marks]
    for label, own in strokes.items():
        for image, where in (own[n] for n in rng.permutation(len(own))[::3]):
            fewer[image][where] = label
    wrong = [None if own is None else own.copy() for own in marks]
    every = strokes[1] + strokes[2]
    for n in rng.choice(len(every), max(1, round(len(every) / 20)), replace=False):
        image, where = every[n]
        wrong[image][where] = 3 - wrong[image][where]
    return fewer, wrong


def overlap(labels, masks):
    pairs = list(zip(labels, masks, strict=True))
    both = sum(((found == 1) & mask).sum() for found, mask in pairs)
    return both / sum(((found == 1) | mask).sum() for found, mask in pairs)


def accuracy(folders):
    rows = []
    for folder in folders:
        paths, masks, marks = read_set(folder)
        variants = [marks, *fewer_and_wrong(marks)]
        marked = [
            forest_features(p) if m is not None else None for p, m in zip(paths, marks, strict=True)
        ]
        forests = [trained_forest(marked, each) for each in variants]
        by_image = []
        for path, known in zip(paths, marked, strict=True):
            features = (forest_features(path) if known is None else known)[::STEP, ::STEP]
            by_image.append([predicted(forest, features) for forest in forests])
        row = []
        for own, theirs in zip(variants, zip(*by_image, strict=True), strict=True):
            row.append(overlap(ours(paths, own), masks))
            row.append(overlap(theirs, [mask[::STEP, ::STEP] for mask in masks]))
        rows.append(row)
    names = [*(folder.name for folder in folders), "Mean"]
    table = np.vstack([rows, np.mean(rows, axis=0)])
    headers = ["Set", "Marks", "Forest", "A third", "Forest", "5% wrong", "Forest"]
    cells = [
        [name, *(f"{each:.3f}" for each in row)] for name, row in zip(names, table, strict=True)
    ]
    show("Intersection over union", headers, cells)


def folder_speed(folder):
    paths, _, marks = read_set(folder)
    started = time.perf_counter()
    marked = [
        forest_features(p) if m is not None else None for p, m in zip(paths, marks, strict=True)
    ]
    forest = trained_forest(marked, marks)
    for path, known in zip(paths, marked, strict=True):
        predicted(forest, forest_features(path) if known is None else known)
    theirs = time.perf_counter() - started
    ours(paths, marks)  # Kernels are loaded once.
    in_python, _ = timed(lambda: ours(paths, marks), seconds=1)
    with tempfile.TemporaryDirectory() as work:
        words = (*PROGRAM, folder / "images", "--marks", folder / "marks", "-o", work)
        command, _ = timed(lambda: run_command(*words), seconds=1)
    print(
        f"{folder.name}: the forest {theirs:.1f} s; in Python {in_python:.2f} s "
        f"({theirs / in_python:.0f} times); "
        f"the command {command:.2f} s ({theirs / command:.0f} times)"
    )


def textures():
    scores = []
    for seed in range(100, 110):
        pixels, truth = mosaic(seed)
        labels = glscluster.classify(pixels, marks=strokes_on(truth, 3, seed)).labels
        scores.append((labels == truth).mean())
    print(f"Ten mosaics: {np.mean(scores):.1%} right, and at least {min(scores):.1%}")


def many_classes(path, truth):
    """Accuracy on the other reference pixels, from 10 marked pixels a class, in five draws."""
    features = forest_features(path)
    scores = []
    for seed in range(5):
        rng = np.random.default_rng(seed)
        marks = np.zeros_like(truth)
        for label in range(1, truth.max() + 1):
            marks.flat[rng.choice(np.flatnonzero(truth == label), 10, replace=False)] = label
        tested = (truth > 0) & (marks == 0)
        found = glscluster.classify(path, marks=marks).labels
        theirs = predicted(trained_forest([features], [marks]), features)
        scores.append([(labels + 1 == truth)[tested].mean() for labels in (found, theirs)])
    print(
        "{} classes: {:.1%} right; the forest {:.1%}".format(truth.max(), *np.mean(scores, axis=0))
    )


def large_speed(path):
    decoding, pixels = timed(lambda: load(path))
    marks = strokes_on(
        np.digitize(pixels[::4, ::4, 1], np.quantile(pixels[::9, ::9, 1], [0.3, 0.7]))
    )
    marks = marks.repeat(4, axis=0).repeat(4, axis=1)[: len(pixels), : pixels.shape[1]]
    classes = glscluster.fit_classes(path, marks=marks)
    saved, _ = timed(lambda: glscluster.classify(path, classes=classes).labels, seconds=1)
    fitted, _ = timed(lambda: glscluster.classify(path, marks=marks).labels, seconds=1)
    with tempfile.TemporaryDirectory() as work:
        tifffile.imwrite(Path(work, "marks.tif"), marks)
        _, peak = time_and_peak(
            *PROGRAM, path, "--marks", Path(work, "marks.tif"), "-o", Path(work, "out")
        )
    print(
        f"Decoding {decoding:.2f} s; labelling {saved / decoding:.1f} times that, "
        f"and with the fit {fitted / decoding:.1f}; the command's peak {peak:.0f} MB"
    )


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    folders = {"type": Path, "nargs": "+", "default": []}
    parser.add_argument("--sets", **folders, help="folders that hold images/, truth/ and marks/")
    parser.add_argument("--time", **folders, help="such folders, to time")
    parser.add_argument("--textures", action="store_true", help="score generated mosaics")
    parser.add_argument("--bands", type=Path, nargs=2, help="a scene, and its classes from 1")
    parser.add_argument("--large", type=Path, help="a large JPEG")
    arguments = parser.parse_args()
    if arguments.sets:
        accuracy(arguments.sets)
    for folder in arguments.time:
        folder_speed(folder)
    if arguments.textures:
        textures()
    if arguments.bands:
        many_classes(arguments.bands[0], np.asarray(Image.open(arguments.bands[1])))
    if arguments.large:
        large_speed(arguments.large)


if __name__ == "__main__":
    main()
