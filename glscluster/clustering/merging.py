"""Adding up the colours of many images, in bounded memory, with the same result in any order."""

import numpy as np
from numpy import ndarray

from glscluster.clustering.colours import Colours, index_pixels

MOST_DEEP_COLOURS = 1 << 21
LEAST_BATCH = 1 << 19


class ColourTotals:
    """Weights are whole numbers, since sums of floats depend on their order.

    8-bit colours are kept exactly. Deep ones lose their last bits, two at a time, while there are
    more than `MOST_DEEP_COLOURS`; how many bits that comes to depends only on the whole set.
    """

    def __init__(self) -> None:
        self._samples: list[ndarray] = []
        self._weights: list[ndarray] = []
        self._merged = self._waiting = self._lost_bits = 0

    def add(self, samples: ndarray, weights: ndarray) -> None:
        self._samples.append(samples)
        self._weights.append(weights)
        self._waiting += len(weights)
        if self._waiting > max(LEAST_BATCH, self._merged // 2):
            self.total()

    def total(self) -> Colours:
        samples, weights = np.concatenate(self._samples, axis=1), np.concatenate(self._weights)
        while True:
            indexed = index_pixels(self._coarsened(samples).T[None])
            colours, totals = indexed.colours, np.zeros(len(indexed.colours), np.int64)
            np.add.at(totals, indexed.places[0], weights)
            samples, weights = colours.samples, totals
            if samples.dtype == np.uint8 or len(colours) <= MOST_DEEP_COLOURS:
                break
            self._lost_bits = max(self._lost_bits + 2, 10)
        self._samples, self._weights = [samples], [weights]
        self._merged, self._waiting = len(weights), 0
        return Colours(samples, weights.astype(float), colours.codes)

    def _coarsened(self, samples: ndarray) -> ndarray:
        """Each float moved to the middle of the range that shares its leading bits."""
        if not self._lost_bits:
            return samples
        bits = samples.view(np.uint32) >> self._lost_bits << self._lost_bits
        return (bits | np.uint32(1 << self._lost_bits - 1)).view(np.float32)
