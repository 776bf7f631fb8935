"""Words: the image's own palette, in which the colours of a region are counted."""

import math
from typing import NamedTuple

import numpy as np
from numpy import ndarray

from glscluster.commands.segment.kernels.merging import COLOURS
from glscluster.commands.segment.sketch import Sketch
from glscluster.core.cloud import Cloud
from glscluster.core.labelling import nearest
from glscluster.core.method import find_centres
from glscluster.core.options import SearchOptions
from glscluster.core.points import AS_GIVEN, Points, spread_over

SAMPLE = 1500
# A count is shared with like words, by a Gaussian whose variance is this share of the squared gap
# between words, within these limits.
REACH, LEAST_GAP, MOST_GAP = 0.2, 4, 200


class Words(NamedTuple):
    centres: ndarray
    likeness: ndarray  # Each row sums to 1.

    @classmethod
    def of(cls, sketch: Sketch, seed: int) -> "Words":
        known = np.flatnonzero(sketch.included)
        sample = sketch.channels.reshape(3, -1).T[known[spread_over(len(known), SAMPLE)]]
        cloud, options = Cloud.of(Points(sample)), SearchOptions(effort="fast", seed=seed)
        k = min(COLOURS, len(np.unique(sample @ [1, math.pi, math.e])))
        centres = find_centres(cloud, k, cloud.bounds, options).centres
        squares = ((centres[:, None] - centres) ** 2).sum(axis=2)
        gap = np.median(np.sort(squares, axis=1)[:, min(1, k - 1)]).clip(LEAST_GAP, MOST_GAP)
        likeness = np.exp(-squares / (2 * REACH * gap))
        likeness[likeness < 1e-6] = 0  # Lest they become denormal floats, which are slow.
        return cls(centres, (likeness / likeness.sum(axis=1, keepdims=True)).astype(np.float32))

    def nearest(self, colours: ndarray) -> ndarray:
        return nearest(Points(colours), self.centres, AS_GIVEN)

    def share_out(self, histograms: ndarray) -> None:
        """In place, in the first columns."""
        counts = histograms[:, : len(self.centres)]
        counts[:] = np.einsum("rw,wv->rv", counts, self.likeness)
