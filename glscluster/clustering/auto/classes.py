"""How many classes a Gaussian mixture finds in a survey.

A picture of flat colours has a true number of them, which single pixels show, even in thin
strokes. A photograph has none, and the mixture of its single pixels changes with its resolution.
So unless those fall into separate classes, the mixture is fitted to the means of areas instead.
"""

import math
from typing import NamedTuple

import numpy as np
from numpy import ndarray

from glscluster.clustering.auto.mixture import Mixture, Observations
from glscluster.clustering.auto.survey import Survey
from glscluster.clustering.cloud import Cloud
from glscluster.clustering.components import principal_axes

MOST_AXES = 5  # Of points with more features, the mixture sees this many principal components.
EM_STEPS, EM_TOLERANCE = 100, 3e-4
FARTHEST = 200  # In blurs. Any further, and float32 would lose a class's own variance.


class Rules(NamedTuple):
    sample_size: int  # BIC's n. Over all the pixels it would always want more components.
    overlap_weight: float  # A charge that keeps one shaded surface from counting as several.
    blur: float  # Differences below this share of the whole spread are no evidence of classes.
    spare: int  # The first mixture has these components over the largest k, to find small classes.
    cells: int  # And ten more for each class allowed.


FOR_PIXELS = Rules(sample_size=1500, overlap_weight=0.7, blur=0.05, spare=4, cells=260)
FOR_AREAS = Rules(sample_size=1000, overlap_weight=0.0, blur=0.1, spare=0, cells=200)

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


class Classes(NamedTuple):
    means: ndarray
    scores: dict[int, float]  # For each number of classes; the lowest won.
    are_flat: bool
    spread: float  # The root mean square distance from the mean of all.


def find_classes(survey: Survey, max_k: int) -> Classes:
    classes = _best_mixture(Cloud.of(survey.pixels), FOR_PIXELS, survey, max_k)
    return (
        classes if classes.are_flat else _best_mixture(survey.area_cloud, FOR_AREAS, survey, max_k)
    )


def _best_mixture(cloud: Cloud, rules: Rules, survey: Survey, max_k: int) -> Classes:
    """Mixtures go from many components down, so that a small class, once found, is kept."""
    cells = cloud.cells(rules.cells + 10 * max_k)
    weights = cells.weights / cells.weights.sum()
    middle = weights @ cells.rows
    centred, axes = cells.rows - middle, np.eye(cells.width)
    spread = math.sqrt(weights @ (centred**2).sum(axis=1))
    if spread == 0:
        return Classes(middle[None], {1: 0.0}, not survey.has_structure, spread)
    if cells.width > MOST_AXES:
        axes = principal_axes(centred, weights, MOST_AXES)[1]
    noise = survey.noise if rules is FOR_PIXELS else 0.0
    blur = max(rules.blur * spread, BLUR_OF_NOISE * noise, BLUR_IN_STEPS * survey.step)
    brightness = np.linalg.norm(cells.rows, axis=1, keepdims=True) + blur
    shade = (
        cells.rows @ axes.T * np.minimum(SHADE_OF_BRIGHTNESS, SHADE_OF_SPREAD * spread / brightness)
    )
    own = np.zeros(len(cells)) if cells.variances is None else cells.variances / cells.width
    covariances = (blur**2 + own)[:, None, None] * np.eye(len(axes)) + shade[:, :, None] * shade[
        :, None
    ]
    observed = Observations(
        (centred @ axes.T / blur).clip(-FARTHEST, FARTHEST), weights, covariances / blur**2
    )

    grain = max(noise, BLUR_IN_STEPS * survey.step) * math.sqrt(cells.width / 3)
    is_one_colour = not survey.has_structure and (
        spread <= ONE_COLOUR_SHADE * (weights @ brightness) + ONE_COLOUR_GRAIN * grain
    )
    start = cells.seed(min(max_k + rules.spare, len(cells)), np.random.default_rng(0))
    mixture = Mixture.of_labels(observed, cells.nearest(cells.kmeans(start)[0])[0])
    found: dict[int, tuple[float, Mixture, ndarray]] = {}
    while True:
        mixture = mixture.fitted(observed, EM_STEPS, EM_TOLERANCE)
        real = ~_blends(mixture) if rules is FOR_PIXELS else np.ones(len(mixture), bool)
        misfit = (
            2 * rules.sample_size * (rules.overlap_weight * mixture.overlap - mixture.likelihood)
        )
        score, k = misfit + mixture.parameters * math.log(rules.sample_size), int(real.sum())
        is_open = k <= max_k and (k > 1 or is_one_colour or max_k == 1 or not found)
        if is_open and (k not in found or score < found[k][0]):
            found[k] = score, mixture, real
        if len(mixture) == 1:
            break
        mixture = mixture.merged()

    _, mixture, real = min(found.values(), key=lambda each: each[0])
    are_flat = rules is FOR_PIXELS and (
        is_one_colour if real.sum() == 1 else _are_apart(mixture, real)
    )
    scores = {k: found[k][0] for k in sorted(found)}
    return Classes(middle + blur * mixture.means[real] @ axes, scores, are_flat, spread)


def _variances(mixture: Mixture) -> ndarray:
    return np.einsum("cii->c", mixture.covariances)


def _blends(mixture: Mixture) -> ndarray:
    """The components that only mop up the blends between two others.

    Such a one is minor, and lies on the line between two means, give or take its own deviation.
    """
    blends = np.zeros(len(mixture), bool)
    if mixture.shares.min() >= MINOR:
        return blends
    shares, means, variances = mixture.shares, mixture.means, _variances(mixture)
    for c in np.flatnonzero((shares < RARE) | ((shares < MINOR) & (variances > DIFFUSE**2))):
        offsets = means - means[c]
        products = offsets @ offsets.T
        squares = products.diagonal()
        along = squares[:, None] - products
        lengths = along + along.T
        between = (along > 0) & (along.T > 0)
        blends[c] = (
            between & (squares[:, None] * lengths - along**2 < variances[c] * lengths)
        ).any()
    return blends


def _are_apart(mixture: Mixture, real: ndarray) -> bool:
    means, shares = mixture.means[real], mixture.shares[real]
    gaps = ((means[:, None] - means) ** 2).sum(axis=2) + np.diag(np.full(len(means), np.inf))
    radii = np.sqrt((_variances(mixture)[real] - means.shape[1]).clip(0) / gaps.min(axis=1))
    return mixture.overlap < FLAT_OVERLAP and np.average(radii, weights=shares) < FLAT_RADIUS
