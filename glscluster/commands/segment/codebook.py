"""The codebook: the image's own palette, in which the colours of a region are counted."""

import math
import statistics
from typing import NamedTuple

import numpy as np
from numpy import ndarray

from glscluster.commands.segment.downsampled import Downsampled
from glscluster.commands.segment.kernels.merging import COLOURS
from glscluster.core.cloud import Cloud
from glscluster.core.labelling import nearest
from glscluster.core.method import find_centres
from glscluster.core.options import SearchOptions
from glscluster.core.points import IDENTITY_FRAME, Points, spread_over

SAMPLE_SIZE = 1500
# A count is shared with like colours, by a Gaussian whose variance is this share of the squared gap
# between colours, within these limits.
SMOOTHING = 0.2
MIN_SQUARED_GAP = 4
MAX_SQUARED_GAP = 200


class Codebook(NamedTuple):
    centres: ndarray
    similarity: ndarray  # Each row sums to 1.

    @classmethod
    def of(cls, small: Downsampled, seed: int) -> "Codebook":
        """Cluster a sample of the cells' colours with the project's own search."""
        known = np.flatnonzero(small.included)
        sample = small.channels.reshape(3, -1).T[known[spread_over(len(known), SAMPLE_SIZE)]]
        cloud = Cloud.of(Points(sample))
        options = SearchOptions(effort="fast", seed=seed)
        k = min(COLOURS, len(set((sample @ [1, math.pi, math.e]).tolist())))
        centres = find_centres(cloud, k, cloud.bounds, options).centres
        squares = ((centres[:, None] - centres) ** 2).sum(axis=2)
        # NumPy's median and unique import numpy.ma, which takes longer than this whole fit.
        usual_gap = statistics.median(np.sort(squares, axis=1)[:, min(1, k - 1)])
        gap = np.clip(usual_gap, MIN_SQUARED_GAP, MAX_SQUARED_GAP)
        similarity = np.exp(-squares / (2 * SMOOTHING * gap))
        similarity[similarity < 1e-6] = 0  # Lest they become denormal floats, which are slow.
        return cls(centres, (similarity / similarity.sum(axis=1, keepdims=True)).astype(np.float32))

    def nearest(self, colours: ndarray) -> ndarray:
        """Return the number of each colour's nearest centre."""
        return nearest(Points(colours), self.centres, IDENTITY_FRAME)

    def smooth(self, histograms: ndarray) -> None:
        """Share each count in the first columns with like colours, in place."""
        counts = histograms[:, : len(self.centres)]
        counts[:] = np.einsum("rw,wv->rv", counts, self.similarity)
