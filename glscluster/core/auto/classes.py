"""How many classes a Gaussian mixture finds in a survey.

A picture of flat colours has a true number of them, which single pixels show, even in thin
strokes. A photograph has none, and the mixture of its single pixels changes with its resolution.
So unless those fall into separate classes, the mixture is fitted to the means of areas instead.
"""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
from numpy import ndarray

from glscluster.core.auto.mixture import Mixture, Observations
from glscluster.core.auto.survey import Survey
from glscluster.core.cloud import Cloud
from glscluster.core.components import principal_axes

MOST_AXES = 5  # Of points with more features, the mixture sees this many principal components.
SPARE = 4  # The first mixture has these components over the largest k, to find small classes.
EM_STEPS, EM_TOLERANCE = 100, 3e-4
FARTHEST = 200  # In blurs. Any further, and float32 would lose a class's own variance.


class Rules(NamedTuple):
    sample_size: int  # BIC's n. Over all the pixels it would always want more components.
    overlap_weight: float  # A charge that keeps one shaded surface from counting as several.
    blur: float  # Differences below this share of the whole spread are no evidence of classes.
    cells: int  # And ten more for each class allowed.
    are_pixels: bool = False  # Which have noise, and blends on their edges.


FOR_PIXELS = Rules(sample_size=1500, overlap_weight=0.7, blur=0.05, cells=260, are_pixels=True)
FOR_AREAS = Rules(sample_size=2000, overlap_weight=0.0, blur=0.15, cells=200)

# Nor are differences below these multiples of the noise, and of an 8-bit level.
BLUR_OF_NOISE, BLUR_IN_STEPS = 0.75, 2.0
# Light varies too, so a point is also blurred towards black, by the smaller of these.
SHADE_OF_BRIGHTNESS, SHADE_OF_SPREAD = 0.04, 0.12
# One colour spreads by no more than this share of its brightness, plus this many times its noise.
ONE_COLOUR_SHADE, ONE_COLOUR_GRAIN = 0.12, 4
# What marks a component as a blend: shares of the pixels, and a deviation in blurs.
RARE, MINOR, DIFFUSE = 0.0025, 0.035, 4.0
# Flat colours overlap less than this, and on average their radius is this share of the next gap.
FLAT_OVERLAP, FLAT_RADIUS = 0.02, 0.31
# If they vary, beyond their noise, by this share of the brightness, they must lie further apart.
FLAT_TEXTURE, TEXTURED_RADIUS = 0.12, 0.1


class Classes(NamedTuple):
    means: ndarray
    scores: dict[int, float]  # For each number of classes; the lowest won.
    are_flat: bool
    spread: float  # The root mean square distance from the mean of all.


def find_classes(survey: Survey, max_k: int) -> Classes:
    pixels = _Mixtures(Cloud.of(survey.pixels), FOR_PIXELS, survey, max_k)
    if pixels.are_flat():
        return pixels.classes(are_flat=True)
    return _Mixtures(survey.area_cloud, FOR_AREAS, survey, max_k).classes(are_flat=False)


@dataclass
class _Candidate:
    score: float
    mixture: Mixture
    has_blends: bool

    @cached_property
    def real(self) -> ndarray:
        """Which components are classes."""
        return ~_blends(self.mixture) if self.has_blends else np.ones(len(self.mixture), bool)

    @property
    def k(self) -> int:
        return int(np.count_nonzero(self.real))


class _Mixtures:
    """Mixtures of one cloud, with every number of components."""

    def __init__(self, cloud: Cloud, rules: Rules, survey: Survey, max_k: int) -> None:
        cells = cloud.cells(rules.cells + 10 * max_k)
        noise, least_blur = survey.noise * rules.are_pixels, BLUR_IN_STEPS * survey.step
        self._noise = noise
        self._view = view = _View(cells, rules.blur, max(BLUR_OF_NOISE * noise, least_blur))
        grain = max(noise, least_blur) * math.sqrt(cells.width / 3)
        widest = ONE_COLOUR_SHADE * (view.weights @ view.brightness) + ONE_COLOUR_GRAIN * grain
        self._may_be_one_colour = not survey.has_structure and view.spread <= widest
        self._allowed = range(1 if self._may_be_one_colour else 2, max_k + 1)
        found = list(_candidates(cells, view.observations(), rules, max_k + SPARE))
        self._ranked = sorted(found, key=lambda each: each.score)
        self._best = next((each for each in self._ranked if each.k in self._allowed), found[-1])

    def are_flat(self) -> bool:
        mixture, real, view = self._best.mixture, self._best.real, self._view
        if self._best.k == 1:
            return bool(self._may_be_one_colour)
        means, shares = mixture.means[real], mixture.shares[real] / mixture.shares[real].sum()
        variances = (mixture.variances[real] - means.shape[1]).clip(0)  # Less the blur's.
        gaps = ((means[:, None] - means) ** 2).sum(axis=2) + np.diag(np.full(len(means), np.inf))
        radius = shares @ np.sqrt(variances / gaps.min(axis=1))
        textures = np.sqrt((variances * view.blur**2 - means.shape[1] * self._noise**2).clip(0))
        is_even = shares @ textures < FLAT_TEXTURE * (view.weights @ view.brightness)
        widest = FLAT_RADIUS if is_even else TEXTURED_RADIUS
        return bool(mixture.overlap < FLAT_OVERLAP and radius < widest)

    def classes(self, *, are_flat: bool) -> Classes:
        best, allowed = self._best, self._allowed
        scores = {each.k: each.score for each in self._ranked[::-1] if each.k in allowed}
        scores = dict(sorted(scores.items())) or {best.k: best.score}
        means = self._view.outward(best.mixture.means[best.real])
        return Classes(means, scores, are_flat, self._view.spread)


class _View:
    """Cells as the mixture sees them: centred, along a few axes, blurred, and in blurs."""

    def __init__(self, cells: Cloud, share_of_spread: float, least_blur: float) -> None:
        self.cells, self.weights = cells, cells.weights / cells.weights.sum()
        self.middle = self.weights @ cells.rows
        self.centred, self.axes = cells.rows - self.middle, np.eye(cells.width)
        self.spread = math.sqrt(self.weights @ (self.centred**2).sum(axis=1))
        if cells.width > MOST_AXES and self.spread:
            self.axes = principal_axes(self.centred, self.weights, MOST_AXES)[1]
        self.blur = max(share_of_spread * self.spread, least_blur) or 1.0
        self.brightness = np.linalg.norm(cells.rows, axis=1) + self.blur

    def observations(self) -> Observations:
        cells, inward = self.cells, self.axes.T / self.blur
        shares = np.minimum(SHADE_OF_BRIGHTNESS, SHADE_OF_SPREAD * self.spread / self.brightness)
        shades = cells.rows @ inward * shares[:, None]
        own = np.zeros(len(cells)) if cells.variances is None else cells.variances / cells.width
        covariances = (1 + own / self.blur**2)[:, None, None] * np.eye(len(self.axes))
        covariances += shades[:, :, None] * shades[:, None]
        rows = (self.centred @ inward).clip(-FARTHEST, FARTHEST)
        return Observations(rows, self.weights, covariances)

    def outward(self, means: ndarray) -> ndarray:
        return self.middle + self.blur * means @ self.axes


def _candidates(
    cells: Cloud, observed: Observations, rules: Rules, most: int
) -> Iterator[_Candidate]:
    """Mixtures go from many components down, so that a small class, once found, is kept."""
    start = cells.seed(min(most, len(cells)), np.random.default_rng(0))
    mixture = Mixture.of_labels(observed, cells.nearest(cells.kmeans(start)[0])[0])
    while True:
        mixture = mixture.fitted(observed, EM_STEPS, EM_TOLERANCE)
        misfit = rules.overlap_weight * mixture.overlap - mixture.likelihood
        score = 2 * rules.sample_size * misfit + mixture.parameters * math.log(rules.sample_size)
        yield _Candidate(score, mixture, has_blends=rules.are_pixels)
        if len(mixture) == 1:
            return
        mixture = mixture.merged()


def _blends(mixture: Mixture) -> ndarray:
    """The components that only mop up the blends between two others.

    Such a one is minor, and lies on the line between two means, give or take its own deviation.
    """
    shares, blends = mixture.shares, np.zeros(len(mixture), bool)
    if shares.min() >= MINOR:
        return blends
    means, variances = mixture.means, mixture.variances
    (minor,) = (shares < np.where(variances > DIFFUSE**2, MINOR, RARE)).nonzero()
    if len(minor):
        # [minor, one end, the other], in squares and products of the offsets from its mean.
        offsets = means - means[minor, None]
        products = offsets @ offsets.swapaxes(1, 2)
        squares = products.diagonal(axis1=1, axis2=2)[..., None]
        along = squares - products
        back = along.swapaxes(1, 2)
        is_near = (squares - variances[minor, None, None]) * (along + back) < along * along
        blends[minor] = (is_near & (np.minimum(along, back) > 0)).any(axis=(1, 2))
    return blends
