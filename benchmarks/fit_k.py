"""Fit a column of the constants in `glscluster/core/choosing_k/rules.py`, and print it.

`flat` is fitted to the synthetic pictures of `tests/scenes.py`, and `photograph` to photographs.
Either takes labelled folders too. `materials` is fitted by running `classify` on folders with
masks. Of each folder's images, every second one is left out.
"""

import argparse
import functools
from collections import defaultdict
from pathlib import Path
from typing import NamedTuple
from unittest import mock

import numpy as np
from PIL import Image

import glscluster
from benchmarks.common import SAMPLES, load, photo_paths, show
from glscluster.core.choosing_k.choice import choose_k
from glscluster.core.choosing_k.rules import FITTED, MATERIALS, Rule
from glscluster.core.choosing_k.selection import summarise
from glscluster.core.choosing_k.survey import Survey
from glscluster.core.cloud import Cloud
from glscluster.core.method import find_chosen_centres
from glscluster.image.options import ReadingOptions
from glscluster.image.source import read_image
from glscluster.palette.fitting import Fitter, auto_k_in
from glscluster.palette.options import FittingOptions
from glscluster.palette.pooling import PixelSet
from tests import scenes

OPTIONS = FittingOptions()
SYNTHETIC = {
    scenes.scene: 600,
    scenes.drawing: 48,
    scenes.patch_scene: 32,
    scenes.dot_scene: 100,
    scenes.pale_scene: 48,
    scenes.blank: 60,
    scenes.dusty_scene: 24,
}
HUES = [((85, 85, 80), (55, 125, 50)), ((60, 110, 50), (150, 55, 45)), ((120,) * 3, (150, 95, 55))]
SPOTS = [
    (256, 2, 10, 150, np.uint8),
    (256, 3, 200, -150, np.uint8),
    (256, 2, 500, 3000, np.float32),
    (600, 1, 10, 150, np.uint8),
    (1500, 1, 200, 3000, np.uint16),
]
STICKERS = [(230, 30, 200), (30, 220, 60), (30, 90, 220)]
MEAN_K = 4.0  # A photograph has no true k. More classes keep more hues, so their mean is charged.

# The constants of `PictureRule` that are fitted with each column.
WITH_COLUMN = {
    "flat": ["blend_depth", "edge_contrast", "noise_edge", "unseen_purity", "min_pixels"],
    "photograph": ["shade_weight", "contrast_knee", "chroma_knee", "max_deviations"],
}
AT_MOST_ONE = {"shade_weight", "temperature", "tempering", "unseen_purity"}
POPULATION = 14
PARENTS = 4
FIRST_STEP = 0.2  # The deviation of a constant's logarithm.


class Case(NamedTuple):
    """A picture as the rule sees it, with what is known of it."""

    kind: str
    summary: Cloud
    survey: Survey
    k: int | None = None
    thing: np.ndarray | None = None  # The share of each cell that should get clusters of its own.
    copies: tuple = ()  # Cases that should get the same k.


def case_of(kind, pixels, k=None, mask=None, copies=()):
    image = read_image(pixels, ReadingOptions())
    surveyed = PixelSet.of(image, surveyed=True)
    fitter = Fitter(surveyed, OPTIONS)
    summary = summarise(fitter.cloud, OPTIONS.max_k)
    survey = auto_k_in(fitter.space, surveyed.survey, OPTIONS.max_k).survey
    thing = None
    if mask is not None:
        by_point = Cloud.of(image.points, fitter.space).nearest(summary.rows)[0]
        cells = by_point[image.counted.places_of(np.arange(mask.size))]
        sizes = np.bincount(cells, minlength=len(summary))
        thing = np.bincount(cells, mask.ravel(), len(summary)) / sizes.clip(1)
    return Case(kind, summary, survey, k, thing, copies)


def flat_cases():
    for make, count in SYNTHETIC.items():
        for seed in range(count):
            yield case_of(make.__name__, *make(seed))
    for mark in ("button", "dot", "line", "Error: not saved"):
        for colour in ((230, 30, 60), (20, 150, 40), (250, 140, 0)):
            pixels, mask = scenes.page(mark, colour)
            yield case_of("page", pixels, 4, mask)
    for seed, (side, count, background, peak, dtype) in enumerate(SPOTS * 2, start=1):
        pixels, mask = scenes.spots(side, count, background, peak, dtype, seed)
        yield case_of("spots", pixels, mask=mask)


def photograph_cases(paths):
    for number, path in enumerate(paths):
        pixels = load(path)
        picture = Image.fromarray(pixels)
        doubled = picture.resize((2 * picture.width, 2 * picture.height))
        halved = picture.resize((picture.width // 2, picture.height // 2))
        copies = (pixels[1:, 1:], np.asarray(halved), np.asarray(doubled))
        yield case_of("photograph", pixels, copies=tuple(case_of("copy", each) for each in copies))
        if number % 3 == 0:
            marked, mask = scenes.with_sticker(pixels, STICKERS[number // 3 % 3])
            yield case_of("sticker", marked, mask=mask)
    for seed, colours in enumerate(HUES * 2):
        pixels, mask = scenes.field(100 + seed, *colours)
        yield case_of("hue", pixels, mask=mask)


def images_and_masks(folder):
    for path in photo_paths(folder / "images")[::2]:
        yield path, load(folder / "masks" / f"{path.stem}.png").any(axis=2)


def labelled_cases(with_masks, with_counts):
    for folder in with_masks:
        for path, mask in images_and_masks(folder):
            yield case_of(folder.name, load(path), mask=mask)
    for folder in with_counts:
        for named in sorted(folder.iterdir()):
            for path in photo_paths(named)[::2]:
                yield case_of(folder.name, load(path), int(named.name))


def chances(choice):
    """Soften the choice into a chance for each k, so that a narrow win counts for less."""
    scores = np.full(OPTIONS.max_k, np.inf)
    scores[: len(choice.scores)] = list(choice.scores.values())
    odds = np.exp((scores.min() - scores) / (10 / choice.k**0.5))
    return odds / odds.sum()


def shortfalls(case, constants):
    """Yield what the case measures: a name, and 0 for the best."""
    choice = choose_k(case.summary, case.survey, OPTIONS.max_k, constants=constants)
    if case.k:
        yield f"{case.kind}: wrong k", 1 - chances(choice)[case.k - 1]
    for copy in case.copies:
        other = choose_k(copy.summary, copy.survey, OPTIONS.max_k, constants=constants)
        yield "copies: another k", np.abs(chances(choice) - chances(other)).sum() / 2
    if case.thing is None and not case.copies:
        return
    centres = find_chosen_centres(case.summary, choice, case.summary.bounds, OPTIONS).centres
    labels = case.summary.nearest(centres)[0]
    weights = case.summary.weights
    if case.copies:
        yield "k", choice.k
        yield "share of centres kept", len(choice.kept) / choice.k
        yield "hue lost", hue_lost(case.summary.rows, weights, centres[labels])
    else:
        sizes = np.bincount(labels, weights)
        hits = np.bincount(labels, weights * case.thing)
        mostly = 2 * hits > sizes
        overlap = hits[mostly].sum() / (sizes[mostly].sum() + hits[~mostly].sum() or 1)
        yield f"{case.kind}: missed", 1 - overlap


def hue_lost(rows, weights, shown):
    """Return the root mean square error in the direction of the colourful pixels' chroma."""
    spread = np.average(np.square(rows - np.average(rows, 0, weights)).sum(1), 0, weights) ** 0.5

    def hues(colours):
        chromas = colours - colours.mean(axis=1, keepdims=True)
        return chromas / (np.linalg.norm(chromas, axis=1, keepdims=True) + 0.3 * spread)

    errors = np.square(hues(rows) - hues(shown)).sum(axis=1) * np.square(hues(rows)).sum(axis=1)
    return np.average(errors, weights=weights) ** 0.5


def measure_pictures(cases, column, values):
    """Return the cases' mean shortfalls, with these values in the column or in `PictureRule`."""
    shared = {name: values[name] for name in WITH_COLUMN[column]}
    rule = Rule(*(values[name] for name in Rule._fields))
    constants = FITTED._replace(picture=FITTED.picture._replace(**shared), **{column: rule})
    found = defaultdict(list)
    for case in cases:
        for name, value in shortfalls(case, constants):
            found[name].append(value)
    return {name: np.mean(values) for name, values in found.items()}


def measure_materials(folders, values):
    """Return how much of each folder's masks `classify` misses with these values, and its k."""
    found = {"classes": 0}
    for folder in folders:
        paths, masks = zip(*images_and_masks(folder), strict=True)
        with mock.patch("glscluster.commands.classify.finding.MATERIALS", Rule(**values)):
            classes = glscluster.fit_classes(list(paths))
        labels = [glscluster.classify(path, classes=classes).labels for path in paths]
        pooled = (np.concatenate([each.ravel() for each in maps]) for maps in (labels, masks))
        found[f"{folder}: missed"] = 1 - scenes.overlap(*pooled)
        found["classes"] += len(classes)
    return found


def loss(measures):
    weights = {"scene: wrong k": 4, "dot_scene: wrong k": 2, "copies: another k": 3, "hue lost": 25}
    weights |= {"page: missed": 0.3, "spots: missed": 0.6, "sticker: missed": 2, "k": 0}
    weights |= {"classes": 0.005}
    excess = abs(measures.get("k", MEAN_K) - MEAN_K)
    return 0.6 * excess + sum(weights.get(name, 1) * value for name, value in measures.items())


def search(loss_of, start, generations):
    """Minimise by an evolution strategy on the logarithms of the values that are not zero."""
    names = [name for name, value in start.items() if value]
    rng = np.random.default_rng(0)
    mean = np.log([start[name] for name in names])

    def values_at(logarithms):
        values = start | dict(zip(names, np.exp(logarithms), strict=True))
        return values | {name: min(values[name], 1) for name in AT_MOST_ONE & values.keys()}

    for step in np.geomspace(FIRST_STEP, FIRST_STEP / 3, generations):
        tried = mean + rng.normal(0, step, (POPULATION, len(names)))
        losses = [loss_of(values_at(each)) for each in tried]
        mean = tried[np.argsort(losses)[:PARENTS]].mean(axis=0)
    return values_at(mean)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("column", choices=["flat", "photograph", "materials"])
    add_folders = functools.partial(parser.add_argument, nargs="+", type=Path, default=[])
    add_folders("--photos", default=[SAMPLES], help="folders of photographs, with no labels")
    add_folders("--masks", help="folders with images/, and masks/ of what must get its clusters")
    add_folders("--counts", help="folders whose subfolders are named for their images' true k")
    parser.add_argument("--generations", type=int, default=30)
    arguments = parser.parse_args()
    column = arguments.column

    if column == "materials":
        if not arguments.masks:
            parser.error("materials needs --masks")
        start = MATERIALS._asdict()
        measure = functools.partial(measure_materials, arguments.masks)
    else:
        photos = [path for folder in arguments.photos for path in photo_paths(folder)[::2]]
        cases = list(flat_cases() if column == "flat" else photograph_cases(photos))
        cases += labelled_cases(arguments.masks, arguments.counts)
        start = getattr(FITTED, column)._asdict()
        start |= {name: getattr(FITTED.picture, name) for name in WITH_COLUMN[column]}
        measure = functools.partial(measure_pictures, cases, column)
    best = search(lambda values: loss(measure(values)), start, arguments.generations)

    before = measure(start)
    after = measure(best)
    rows = [[name, f"{before[name]:.3f}", f"{after[name]:.3f}"] for name in before]
    show("On the pictures that were fitted; 0 is best", ["", "Now", "Fitted"], rows)
    rows = [[name, f"{start[name]:.3g}", f"{best[name]:.3g}"] for name in start]
    show(f"The column `{column}`", ["", "Now", "Fitted"], rows)


if __name__ == "__main__":
    main()
