"""From an image to a hierarchy of regions, and from that to a label for each pixel."""

from typing import NamedTuple

import numpy as np
from numpy import ndarray

from glscluster.commands.segment import costs, kernels
from glscluster.commands.segment.costs import MergeCostModel
from glscluster.commands.segment.downsampled import Downsampled, middles_of
from glscluster.commands.segment.merges import Merges, split_at_excluded
from glscluster.commands.segment.superpixels import Codebook, Superpixels, find_superpixels
from glscluster.image.image import Image
from glscluster.parallel.threads import chunks, thread_map

CELLS = 68_000
SUPERPIXELS = 1800
SMALLER_DRAFTS = ((34_000, 1200), (17_000, 900))  # The cells and superpixels of each.
MAX_DRAFT_VOTE = 2.5  # No draft's opinion counts for more than this, either way.
PIXELS_PER_THREAD = 500_000


class Hierarchy(NamedTuple):
    """An image's superpixels, and the order in which they merge."""

    image: Image
    small: Downsampled
    # Each cell's superpixel or, if any pixel is excluded, each pixel's. Those hold `merges.leaves`.
    leaves: ndarray
    merges: Merges

    @classmethod
    def of(cls, image: Image, seed: int, min_leaves: int = 1) -> "Hierarchy":
        """Find the hierarchy, with at least `min_leaves` superpixels if the image has room."""
        small = Downsampled.of(image, CELLS)
        count = max(SUPERPIXELS, min_leaves)
        superpixels = superpixels_with_drafts(small, count, seed, costs.DRAFT)
        merges = Merges.of(superpixels.graph, costs.FINAL.weights)
        leaves = np.where(superpixels.labels < 0, merges.leaves, superpixels.labels)
        if image.included is not None or superpixels.labels.min() < 0:
            by_pixel = _enlarged(image, small, leaves)
            leaves, merges = split_at_excluded(by_pixel, image.included, merges)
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
        own = small if cells == CELLS else small.reduced(cells)
        found = find_superpixels(own, superpixels, codebook)
        return found, Merges.of(found.graph, model.weights)

    codebook = Codebook.of(small, seed)
    drafts = thread_map(draft, [(CELLS, count), *SMALLER_DRAFTS])
    final, _ = drafts[0]
    ends = final.graph.ends
    borders = final.graph.borders
    for found, merges in drafts:
        its_ends = found.at(final.seeds).clip(0)[ends]
        votes = (merges.meeting_costs(its_ends) - model.limit).clip(-MAX_DRAFT_VOTE, MAX_DRAFT_VOTE)
        borders[:, kernels.DRAFTS] += votes * borders[:, kernels.LENGTH] / len(drafts)
    return final


def _enlarged(image: Image, small: Downsampled, cells: ndarray) -> ndarray:
    """Bring the labels of the `cells` to full size, with borders on the image's own edges."""
    middles = tuple(map(middles_of, image.shape, small.shape))
    labels = np.empty(image.shape, np.uint16)
    cells = cells.astype(np.uint16, copy=False)
    pixels = image.counted.kernel_arguments()

    def fill(rows: slice) -> None:
        splits = np.empty(cells.shape[1], np.int64)
        kernels.enlarge(pixels, small.means, cells, middles, rows.start, rows.stop, splits, labels)

    thread_map(fill, chunks(len(cells), 1 + len(cells) * PIXELS_PER_THREAD // labels.size))
    return labels
