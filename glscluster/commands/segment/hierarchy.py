"""From an image to a hierarchy of regions, and from that to a label for each pixel."""

from dataclasses import dataclass

import numpy as np
from numpy import ndarray

from glscluster.commands.segment import prices
from glscluster.commands.segment.excluded import around_excluded
from glscluster.commands.segment.kernels import merging
from glscluster.commands.segment.kernels.enlarging import enlarge
from glscluster.commands.segment.merges import Merges
from glscluster.commands.segment.prices import Prices
from glscluster.commands.segment.sketch import Sketch
from glscluster.commands.segment.superpixels import Superpixels, find_superpixels
from glscluster.commands.segment.words import Words
from glscluster.image.image import Image
from glscluster.palette.surveying import as_kernels_take_it
from glscluster.parallel.threads import chunks, thread_map

CELLS, SUPERPIXELS = 68_000, 1800
DRAFTS = ((34_000, 1200), (17_000, 900))  # The cells and superpixels of each.
SURE = 2.5  # No draft's opinion counts for more than this, either way.
PIXELS_A_THREAD = 500_000


@dataclass(frozen=True)
class Hierarchy:
    image: Image
    sketch: Sketch
    leaves: ndarray  # By cell, or by pixel where some are excluded. Those hold `merges.leaves`.
    merges: Merges

    @classmethod
    def of(cls, image: Image, seed: int, least: int = 1) -> "Hierarchy":
        """With room for at `least` this many regions, if the image has."""
        sketch = Sketch.of(image, CELLS)
        superpixels = drafted(sketch, max(SUPERPIXELS, least), seed, prices.DRAFT)
        merges = Merges.of(superpixels.graph, prices.FINAL.weights)
        leaves = np.where(superpixels.labels < 0, merges.leaves, superpixels.labels)
        if image.included is not None or superpixels.labels.min() < 0:
            leaves, merges = around_excluded(
                _enlarged(image, sketch, leaves), image.included, merges
            )
        return cls(image, sketch, leaves, merges)

    def usual_count(self, detail: float) -> int:
        return self.merges.count_at(prices.FINAL.limit - detail / 2)

    def labels(self, count: int) -> ndarray:
        """(height, width) uint16, with `count` for an excluded pixel."""
        labels = np.append(self.merges.cut(count), count).astype(np.uint16)[self.leaves]
        is_by_pixel = labels.shape == self.image.shape
        return labels if is_by_pixel else _enlarged(self.image, self.sketch, labels)


def drafted(sketch: Sketch, count: int, seed: int, pricing: Prices) -> Superpixels:
    """Superpixels whose borders know how long they lasted in some quick drafts of the merging.

    One greedy merging errs by chance, and others on other superpixels seldom err alike.
    """

    def draft(plan: tuple[int, int]) -> tuple[Superpixels, Merges]:
        own = sketch.reduced(plan[0]) if plan in DRAFTS else sketch
        found = find_superpixels(own, plan[1], words)
        return found, Merges.of(found.graph, pricing.weights)

    words = Words.of(sketch, seed)
    drafts = thread_map(draft, [(CELLS, count), *DRAFTS])
    final = drafts[0][0]
    ends, borders = final.graph.ends, final.graph.borders
    for found, merges in drafts:
        lasted = merges.meeting_prices(found.at(final.seeds).clip(0)[ends]) - pricing.limit
        borders[:, merging.DRAFTS] += (
            lasted.clip(-SURE, SURE) * borders[:, merging.LENGTH] / len(drafts)
        )
    return final


def _enlarged(image: Image, sketch: Sketch, cells: ndarray) -> ndarray:
    """The cells' labels at full size, with borders on the image's own edges."""
    middles = tuple(
        ((np.arange(few) + 0.5) * (many / few)).astype(np.int64)
        for few, many in zip(sketch.shape, image.shape, strict=True)
    )
    labels, cells = np.empty(image.shape, np.uint16), cells.astype(np.uint16, copy=False)
    given = as_kernels_take_it(image.counted), sketch.means, cells, middles

    def fill(rows: slice) -> None:
        enlarge(*given, rows.start, rows.stop, np.empty(cells.shape[1], np.int64), labels)

    thread_map(fill, chunks(len(cells), 1 + len(cells) * PIXELS_A_THREAD // labels.size))
    return labels
