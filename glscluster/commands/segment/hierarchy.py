"""From an image to a hierarchy of regions, and from that to a label for each pixel."""

from dataclasses import dataclass

import numpy as np
from numpy import ndarray

from glscluster.commands.segment import costs
from glscluster.commands.segment.costs import MergeCostModel
from glscluster.commands.segment.downsampled import Downsampled
from glscluster.commands.segment.kernels import merging
from glscluster.commands.segment.kernels.pixels import enlarge
from glscluster.commands.segment.merges import Merges, around_excluded
from glscluster.commands.segment.superpixels import Codebook, Superpixels, find_superpixels
from glscluster.image.image import Image
from glscluster.parallel.threads import chunks, thread_map

CELLS = 68_000
SUPERPIXELS = 1800
DRAFTS = ((34_000, 1200), (17_000, 900))  # The cells and superpixels of each.
MAX_DRAFT_VOTE = 2.5  # No draft's opinion counts for more than this, either way.
PIXELS_PER_THREAD = 500_000


@dataclass(frozen=True)
class Hierarchy:
    """An image's superpixels, and the order in which they merge."""

    image: Image
    small: Downsampled
    leaves: ndarray  # By cell, or by pixel where some are excluded. Those hold `merges.leaves`.
    merges: Merges

    @classmethod
    def of(cls, image: Image, seed: int, min_leaves: int = 1) -> "Hierarchy":
        """Find the hierarchy, with at least `min_leaves` superpixels if the image has room."""
        small = Downsampled.of(image, CELLS)
        superpixels = superpixels_with_drafts(
            small, max(SUPERPIXELS, min_leaves), seed, costs.DRAFT
        )
        merges = Merges.of(superpixels.graph, costs.FINAL.weights)
        leaves = np.where(superpixels.labels < 0, merges.leaves, superpixels.labels)
        if image.included is not None or superpixels.labels.min() < 0:
            leaves, merges = around_excluded(
                _enlarged(image, small, leaves), image.included, merges
            )
        return cls(image, small, leaves, merges)

    def default_count(self, detail: float) -> int:
        """Count the regions at the cost where merging stops, which `detail` lowers."""
        return self.merges.count_at(costs.FINAL.limit - detail / 2)

    def labels(self, count: int) -> ndarray:
        """Return (height, width) uint16 labels, with `count` for an excluded pixel."""
        labels = np.append(self.merges.cut(count), count).astype(np.uint16)[self.leaves]
        is_by_pixel = labels.shape == self.image.shape
        return labels if is_by_pixel else _enlarged(self.image, self.small, labels)


def superpixels_with_drafts(
    small: Downsampled, count: int, seed: int, model: MergeCostModel
) -> Superpixels:
    """Find superpixels whose borders know how long they lasted in some quick drafts of the merging.

    One greedy merging errs by chance, and others on other superpixels seldom err alike.
    """

    def draft(plan: tuple[int, int]) -> tuple[Superpixels, Merges]:
        cells, superpixels = plan
        own = small.reduced(cells) if plan in DRAFTS else small
        found = find_superpixels(own, superpixels, codebook)
        return found, Merges.of(found.graph, model.weights)

    codebook = Codebook.of(small, seed)
    drafts = thread_map(draft, [(CELLS, count), *DRAFTS])
    final = drafts[0][0]
    ends = final.graph.ends
    borders = final.graph.borders
    for found, merges in drafts:
        lasted = merges.meeting_costs(found.at(final.seeds).clip(0)[ends]) - model.limit
        borders[:, merging.DRAFTS] += (
            lasted.clip(-MAX_DRAFT_VOTE, MAX_DRAFT_VOTE) * borders[:, merging.LENGTH] / len(drafts)
        )
    return final


def _enlarged(image: Image, small: Downsampled, cells: ndarray) -> ndarray:
    """Bring the cells' labels to full size, with borders on the image's own edges."""
    middles = tuple(
        ((np.arange(few) + 0.5) * (many / few)).astype(np.int64)
        for few, many in zip(small.shape, image.shape, strict=True)
    )
    labels = np.empty(image.shape, np.uint16)
    cells = cells.astype(np.uint16, copy=False)
    given = image.counted.kernel_arguments(), small.means, cells, middles

    def fill(rows: slice) -> None:
        enlarge(*given, rows.start, rows.stop, np.empty(cells.shape[1], np.int64), labels)

    thread_map(fill, chunks(len(cells), 1 + len(cells) * PIXELS_PER_THREAD // labels.size))
    return labels
