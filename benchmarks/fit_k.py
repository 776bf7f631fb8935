"""Fit the constants in `glscluster/core/choosing_k/rules.py`, from their present values.

`flat` is fitted to the synthetic pictures of `tests/scenes.py`, and `photograph` to photographs.
Either takes labelled folders too. Of each folder's images, every second one is left out.
`benchmarks/materials.py` fits the third column.
"""

import argparse
import functools
from collections import Counter, defaultdict
from pathlib import Path
from typing import NamedTuple

import numpy as np
from PIL import Image

from benchmarks.common import SAMPLES, load, photo_paths, show
from glscluster.core.choosing_k.choice import AutoK, choose_k, measure_flatness
from glscluster.core.choosing_k.rules import FITTED, Rule
from glscluster.core.choosing_k.selection import Cells, summarise
from glscluster.core.cloud import Cloud
from glscluster.core.method import find_chosen_centres
from glscluster.image.options import ReadingOptions
from glscluster.image.source import read_image
from glscluster.palette.fitting import Fitter
from glscluster.palette.options import FittingOptions
from glscluster.palette.pooling import PixelSet
from tests import scenes

OPTIONS = FittingOptions()
SYNTHETIC = {
    scenes.scene: 1200,
    scenes.drawing: 160,
    scenes.patch_scene: 60,
    scenes.dot_scene: 400,
    scenes.pale_scene: 300,
    scenes.blank: 160,
    scenes.dusty_scene: 100,
    scenes.map_scene: 30,
    scenes.lit_wall: 30,
}
INKS = [(230, 30, 60), (20, 150, 40), (250, 140, 0)]
HUES = [((85, 85, 80), (55, 125, 50)), ((60, 110, 50), (150, 55, 45)), ((120,) * 3, (150, 95, 55))]
SPOTS = [
    (256, 2, 10, 150, np.uint8),
    (256, 3, 200, -150, np.uint8),
    (256, 2, 500, 3000, np.float32),
    (600, 1, 10, 150, np.uint8),
    (1500, 1, 200, 3000, np.uint16),
]
STICKERS = [(230, 30, 200), (30, 220, 60), (30, 90, 220)]

# The constants of `PictureRule` that are fitted with each column.
WITH_COLUMN = {
    "flat": (
        *("rounding", "light", "texture", "edge", "noise_edge"),
        *("purity_power", "edge_blur", "shade_blur", "min_pixels"),
    ),
    "photograph": ("shade_weight", "knee", "max_deviations"),
}
# What each mean shortfall counts in the loss. The others count 1.
WEIGHTS = {
    "scene: wrong k": 24,
    "dot_scene: wrong k": 16,
    "pale_scene: wrong k": 12,
    "drawing: wrong k": 4,
    "blank: wrong k": 4,
    "dusty_scene: wrong k": 2,
    "page: wrong k": 0.5,
    "spots: missed": 1.5,
    "ramp: wrong k": 0.2,
    "faint: wrong k": 0.4,
    "copies: another k": 3,
    "photograph: hue lost": 20,
    "photograph: error": 4,
    "photograph: k": 0.25,  # A photograph has no true k, and more classes would always win.
    "photograph: share of centres kept": 0.5,
}
STEPS = (1.1, 1.3)  # A constant is multiplied and divided by each.
MIN_GAIN = 0.01  # A change must lower the loss by this share, or it would be fitting noise.
AT_MOST_ONE = {"shade_weight", "temperature", "tempering"}


class Case(NamedTuple):
    """A picture as the rule sees it, with what is known of it."""

    kind: str
    summary: Cloud
    request: AutoK
    ks: tuple = ()  # Those that are right.
    thing: np.ndarray | None = None  # The share of each cell that should get clusters of its own.
    copies: tuple = ()  # Cases that should get the same k.


def case_of(kind, pixels, *ks, mask=None, copies=()):
    image = read_image(pixels, ReadingOptions())
    fitter = Fitter(PixelSet.of(image, surveyed=True), OPTIONS)
    summary = summarise(fitter.cloud, OPTIONS.max_k)
    thing = None
    if mask is not None:
        by_point = Cloud.of(image.points, fitter.space).nearest(summary.rows)[0]
        cells = by_point[image.counted.places_of(np.arange(mask.size))]
        sizes = np.bincount(cells, minlength=len(summary))
        thing = np.bincount(cells, mask.ravel(), len(summary)) / sizes.clip(1)
    return Case(kind, summary, fitter.auto_k(OPTIONS.max_k), ks, thing, copies)


def flat_cases(photos):
    for make, count in SYNTHETIC.items():
        for seed in range(count):
            yield case_of(make.__name__, *make(seed))
    for mark in ("button", "dot", "line", "Error: not saved"):
        for ink in INKS:
            yield case_of("page", scenes.page(mark, ink)[0], 4)
    for seed, settings in enumerate(SPOTS * 5, start=1):
        pixels, mask = scenes.spots(*settings, seed)
        yield case_of("spots", pixels, mask=mask)
    ramp = np.tile(np.arange(256, dtype=np.uint8), (200, 1))
    for pixels in (ramp, np.dstack([ramp, ramp // 2, 255 - ramp])):
        yield case_of("ramp", pixels, *range(3, 7))
    for path in photos:
        yield case_of("textured", load(path))
        yield case_of("faint", load(path) // 8 + 180, *range(2, 9))


def photograph_cases(photos):
    for number, path in enumerate(photos):
        pixels = load(path)
        picture = Image.fromarray(pixels)
        doubled = picture.resize((2 * picture.width, 2 * picture.height))
        halved = picture.resize((picture.width // 2, picture.height // 2))
        copies = (pixels[1:, 1:], np.asarray(halved), np.asarray(doubled))
        yield case_of("photograph", pixels, copies=tuple(case_of("copy", each) for each in copies))
        marked, mask = scenes.with_sticker(pixels, STICKERS[number % 3])
        yield case_of("sticker", marked, mask=mask)
        if number % 3 == 0:
            yield case_of("grey", np.asarray(picture.convert("L")), *range(3, 7))
    for seed, colours in enumerate(HUES * 3):
        pixels, mask = scenes.field(100 + seed, *colours)
        yield case_of("hue", pixels, mask=mask)


def labelled_cases(with_masks, with_counts):
    for folder in with_masks:
        for path in photo_paths(folder / "images")[::2]:
            mask = load(folder / "masks" / f"{path.stem}.png").any(axis=2)
            yield case_of(folder.name, load(path), mask=mask)
    for folder in with_counts:
        for named in sorted(folder.iterdir()):
            for path in photo_paths(named)[::2]:
                yield case_of(folder.name, load(path), int(named.name))


def chances(choice):
    """Soften the choice into a chance for each k from 0, so that a narrow win counts for less."""
    scores = np.full(OPTIONS.max_k + 1, np.inf)
    scores[list(choice.scores)] = list(choice.scores.values())
    odds = np.exp((scores.min() - scores) / (8 / choice.k**0.5))
    return odds / odds.sum()


def shortfalls(case, constants):
    """Yield what the case measures: a name, and a value that is 0 at best."""
    summary = case.summary
    cells = Cells(summary.rows, summary.weights, summary.variances)
    if case.kind == "textured":
        yield (
            "photograph: flatness",
            measure_flatness(cells, case.request.survey, constants.picture),
        )
        return
    choice = choose_k(summary, case.request, constants)
    if case.ks:
        yield f"{case.kind}: wrong k", 1 - chances(choice)[list(case.ks)].sum()
        return
    centres = find_chosen_centres(summary, choice, summary.bounds, OPTIONS).centres
    labels, errors = summary.nearest(centres)
    if case.thing is not None:
        sizes = np.bincount(labels, cells.weights)
        hits = np.bincount(labels, cells.weights * case.thing)
        mostly = 2 * hits > sizes
        overlap = hits[mostly].sum() / (sizes[mostly].sum() + hits[~mostly].sum() or 1)
        yield f"{case.kind}: missed", 1 - overlap
        return
    others = [chances(choose_k(each.summary, each.request, constants)) for each in case.copies]
    yield "copies: another k", np.abs(chances(choice) - others).sum(axis=1).mean() / 2
    yield "photograph: k", chances(choice) @ np.arange(OPTIONS.max_k + 1)
    yield "photograph: share of centres kept", len(choice.kept) / choice.k
    yield "photograph: hue lost", hue_lost(cells, centres[labels])
    yield "photograph: error", (cells.weights @ (errors + cells.variances)) ** 0.5 / cells.spread


def hue_lost(cells, shown):
    """Return the root mean square error in the direction of the colourful pixels' chroma."""

    def hues(colours):
        chromas = colours - colours.mean(axis=1, keepdims=True)
        return chromas / (np.linalg.norm(chromas, axis=1, keepdims=True) + 0.3 * cells.spread)

    own = hues(cells.rows)
    errors = np.square(own - hues(shown)).sum(axis=1) * np.square(own).sum(axis=1)
    return (cells.weights @ errors) ** 0.5


class Loss:
    """The weighted sum of the cases' mean shortfalls, for values of one column's constants."""

    def __init__(self, cases, column):
        self.cases = cases
        self.column = column
        self.counts = Counter(case.kind for case in cases)
        self.lowest = np.inf

    def __call__(self, values):
        """Return the loss, or give up as soon as it is sure to be above the lowest so far."""
        constants = self.constants(values)
        losses = []
        total = 0.0
        for case in self.cases:
            weighted = [WEIGHTS.get(name, 1) * each for name, each in shortfalls(case, constants)]
            losses.append(sum(weighted) / self.counts[case.kind])
            total += losses[-1]
            if total > self.lowest:
                return np.inf
        self.lowest = total
        self.cases = [self.cases[index] for index in np.argsort(losses)[::-1]]  # Hardest first.
        return total

    def constants(self, values):
        picture = FITTED.picture._replace(
            **{name: values[name] for name in WITH_COLUMN[self.column]}
        )
        rule = Rule(*(values[name] for name in Rule._fields))
        return FITTED._replace(picture=picture, **{self.column: rule})

    def means(self, values):
        found = defaultdict(list)
        for case in self.cases:
            for name, value in shortfalls(case, self.constants(values)):
                found[name].append(value)
        return {name: np.mean(found[name]) for name in sorted(found)}


def search(loss_of, start, sweeps):
    """Change one value at a time, to two digits, until no change gains or the `sweeps` end.

    Nothing is random, so from its own result it returns that result. A 0 or a 1 stays.
    """
    best = dict(start)
    lowest = loss_of(best)
    factors = [step**sign for step in STEPS for sign in (1, -1)]
    for _ in range(sweeps):
        before = best
        for name in (name for name, value in start.items() if value not in (0, 1)):
            for factor in factors:
                tried = best | {name: float(f"{best[name] * factor:.2g}")}
                if name in AT_MOST_ONE and tried[name] > 1:
                    continue
                loss = loss_of(tried)
                if loss < (1 - MIN_GAIN) * lowest:
                    best = tried
                    lowest = loss
        if best == before:
            break
    return best


def present_values(column):
    shared = {name: getattr(FITTED.picture, name) for name in WITH_COLUMN[column]}
    return getattr(FITTED, column)._asdict() | shared


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("column", choices=list(WITH_COLUMN))
    add_folders = functools.partial(parser.add_argument, nargs="+", type=Path, default=[])
    add_folders("--photos", default=[SAMPLES], help="folders of photographs, with no labels")
    add_folders("--masks", help="folders with images/, and masks/ of what must get its clusters")
    add_folders("--counts", help="folders whose subfolders are named for their images' true k")
    parser.add_argument("--sweeps", type=int, default=10, help="the most passes over the constants")
    arguments = parser.parse_args()
    column = arguments.column

    photos = [path for folder in arguments.photos for path in photo_paths(folder)[::2]]
    cases = list(flat_cases(photos) if column == "flat" else photograph_cases(photos))
    cases += labelled_cases(arguments.masks, arguments.counts)
    loss = Loss(cases, column)
    start = present_values(column)
    best = search(loss, start, arguments.sweeps)

    before = loss.means(start)
    after = loss.means(best)
    rows = [[name, f"{before[name]:.3f}", f"{after[name]:.3f}"] for name in before]
    show("On the pictures that were fitted; 0 is best", ["", "Now", "Fitted"], rows)
    rows = [[name, f"{start[name]:g}", f"{best[name]:g}"] for name in start]
    show(f"The column `{column}`", ["", "Now", "Fitted"], rows)


if __name__ == "__main__":
    main()
