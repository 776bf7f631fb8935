"""Ways to part a sample into any number of classes: by Gaussian mixtures, and by the search."""

from functools import cached_property

import numpy as np
from numpy import ndarray

from glscluster.commands.classify.features import Features, whitening_of
from glscluster.core.auto.mixture import Mixture, Observations
from glscluster.core.cloud import Cloud
from glscluster.core.labelling import nearest
from glscluster.core.method import find_centres
from glscluster.core.options import SearchOptions
from glscluster.core.points import IDENTITY_FRAME, Points

CELLS, SPARE_COMPONENTS, MIXTURE_AXES = 600, 6, 6
MOST_MIXED = 24  # Past this many classes, the search alone proposes them.
EM_STEPS, EM_TOLERANCE = 100, 3e-4
FARTHEST = 300  # Any further, and float32 would lose a class's own variance.
# Flat classes have no more than this variance on any axis, and lie this many deviations apart.
FLAT_VARIANCE, FLAT_GAP = 2.5, 2.0
# Each of this many groups of like pixels weighs as this power of its size, so the small count.
GROUPS, EVENING = 48, 0.75
MIXTURES_FAVOUR = 1.4  # Its classes are taken unless their error is this many times the search's.


class Proposals:
    def __init__(self, features: Features, brightness: float, most: int, seed: int) -> None:
        rows = (features.means - features.middle) @ features.axes(brightness)
        self._is_wide = rows.shape[1] > MIXTURE_AXES
        if self._is_wide:  # Lest the search spend all its centres on the first of many axes.
            rows /= np.maximum(rows.std(axis=0) / max(rows[:, -1].std(), 1), 1)
        self._rows, self._weights = rows.clip(-FARTHEST, FARTHEST), features.weights
        self._cloud, self._most, self._seed = (
            Cloud.of(Points(self._rows, self._weights)),
            most,
            seed,
        )

    @cached_property
    def mixtures(self) -> dict[int, Mixture]:
        """By their numbers of components. Going down from many, a small class is kept."""
        most, cells = min(self._most, MOST_MIXED), self._cloud.cells(CELLS)
        width = min(cells.width, MIXTURE_AXES)
        own = np.zeros(len(cells)) if cells.variances is None else cells.variances / cells.width
        blurs = (1 + own)[:, None, None] * np.eye(width)
        observed = Observations(cells.rows[:, :width], cells.weights, blurs)
        start = self._searched(cells, most + SPARE_COMPONENTS, "fast")
        mixture, found = Mixture.of_labels(observed, cells.nearest(start)[0]), {}
        while True:
            mixture = mixture.fitted(observed, EM_STEPS, EM_TOLERANCE)
            if len(mixture) <= most:
                found[len(mixture)] = mixture
            if len(mixture) == 1:
                return dict(sorted(found.items()))
            mixture = mixture.merged()

    def labels(self, k: int) -> ndarray:
        """For the sample's rows, from 0 with no gaps. There may be fewer than k."""
        if self._is_wide or k > MOST_MIXED:
            return self._nearest(self._searched(self._cloud, k, "normal"))
        # A mixture sees small classes well, but may part two by their variances alone.
        groups = self._nearest(self._searched(self._cloud, GROUPS, "fast"))
        evened = Points(
            self._rows, self._weights / np.bincount(groups, self._weights)[groups] ** (1 - EVENING)
        )
        searched = self._nearest(self._searched(Cloud.of(evened), k, "normal"))
        mixed = self.likeliest(k) if k in self.mixtures else searched
        is_close = _error(evened, mixed) <= MIXTURES_FAVOUR * _error(evened, searched)
        return mixed if is_close and mixed.max() >= searched.max() else searched

    def likeliest(self, k: int) -> ndarray:
        """The labels by the mixture of k components."""
        mixture = self.mixtures[k]
        rows, whitenings = self._rows[:, :MIXTURE_AXES], map(whitening_of, mixture.covariances)
        scores = []
        for share, mean, whitening in zip(mixture.shares, mixture.means, whitenings, strict=True):
            offsets = (rows - mean) @ whitening
            squares = np.einsum("nd,nd->n", offsets, offsets)
            scores.append(np.log(share * np.linalg.det(whitening)) - squares / 2)
        return without_gaps(np.argmax(scores, axis=0))

    def flat_share(self, k: int) -> float:
        """Of the pixels, those whose component varies by no more than noise would."""
        return float(self.mixtures[k].shares @ (self._variances(k) <= FLAT_VARIANCE))

    def are_flat(self, k: int) -> bool:
        """Whether the k components are each of one colour, and well apart."""
        mixture = self.mixtures[k]
        if mixture.shares @ self._variances(k) > FLAT_VARIANCE:
            return False
        # Each one's deviation along the line to each other, times the length of that line.
        steps = mixture.means[:, None] - mixture.means
        reaches = np.sqrt(np.einsum("abi,aij,abj->ab", steps, mixture.covariances, steps))
        return bool(((steps**2).sum(axis=2) >= FLAT_GAP * (reaches + reaches.T)).all())

    def _variances(self, k: int) -> ndarray:
        return np.linalg.eigvalsh(self.mixtures[k].covariances)[:, -1]

    def _searched(self, cloud: Cloud, k: int, effort: str) -> ndarray:
        options = SearchOptions(seed=self._seed, effort=effort)
        k = min(k, len(cloud)) if (self._rows != self._rows[0]).any() else 1
        return find_centres(cloud, k, cloud.bounds, options).centres

    def _nearest(self, centres: ndarray) -> ndarray:
        return without_gaps(nearest(Points(self._rows), centres, IDENTITY_FRAME))


def without_gaps(labels: ndarray) -> ndarray:
    return ((np.bincount(labels) > 0).cumsum() - 1).astype(np.int32)[labels]


def _error(points: Points, labels: ndarray) -> float:
    means = points.means(labels, np.zeros((labels.max() + 1, points.width)))
    return points.squared_error(labels, means)
