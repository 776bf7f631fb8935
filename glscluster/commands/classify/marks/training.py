"""Training the classifier on marked pixels, with unmarked ones to show what else there is."""

from typing import NamedTuple

import numpy as np
from numpy import ndarray

from glscluster.commands.classify.marks.classifier import (
    Channels,
    Classifier,
    basis_values,
    nearness,
    squared_distances,
    transformed,
)
from glscluster.commands.classify.marks.pyramid import CONTEXT_CHANNELS, plane_names
from glscluster.core.cloud import Cloud
from glscluster.core.method import find_centres
from glscluster.core.options import SearchOptions
from glscluster.core.points import Points, spread_over

# How much each feature counts once it is standardised. Marks are few, so colour, which carries
# over to other images best, counts most.
COLOUR = 1.15
WIDE_COLOUR = 0.4
RELATIVE_COLOUR = 1.4
CONTRAST = 0.5
PLACE_IN_RANGE = 0.6
EXTREMES = 0.3
TEXTURE = 0.35
WIDE_TEXTURE = 0.2
DIRECTION = 0.05  # Most things may lie any way round,
TELLING_DIRECTION = 0.5  # unless the marks show that this alone parts them.
BRIGHTNESS = 0.5  # Beside a hue of the same spread.

AXES = 20
CENTRES = 48
CENTRES_PER_CLASS = 6
MAX_CENTRES = 256
SEARCH_POINTS = 600  # Of the marked pixels, and as many of the unmarked.
VARIANCE = 1.2  # Of the embedded points, summed over the axes. It sets the kernel's width.
KERNEL_GAIN = 0.8  # Beside the linear terms.
PENALTY = 5e-4  # While marks are left out. The last fit's grows with the share that those miss.
MIN_PENALTY = 1e-4
PENALTY_PER_MISS = 6e-3
STEPS = 40  # Of gradient descent.
BIAS_PENALTY = 0.05  # Beside that of a linear term.
STROKE_SIZE_POWER = 0.7  # A stroke weighs this power of its pixels.
VOTE_WIDTH = 0.15  # In squared distance.
OWN_VOTE = 0.3  # What a stroke says for its own class.
VOTERS = 800
PRIOR_POWER = 0.3  # A class's prior is this power of its share of the unmarked pixels,
MIN_SHARE = 0.02  # plus this.
SHARPENING = 1.3
FOLDS = 5


class Examples(NamedTuple):
    """Marked pixels, a row each. Their classes and strokes are numbered with no gaps."""

    planes: ndarray  # The pyramid's values there.
    channels: ndarray  # The pixel's own values, with no blur.
    labels: ndarray
    strokes: ndarray
    images: ndarray


class Training(NamedTuple):
    """A classifier that is fitted to all the marks, and the result of its cross-validation."""

    classifier: Classifier
    agreement: ndarray  # Each class's recall on marks that were left out; NaN if it has one stroke.
    left_out: str  # What was left out: whole "images", or else "strokes".
    trust: ndarray  # For each stroke, from 1 down to 0 for one that looks like another class's.


def train(examples: Examples, unmarked: ndarray, channels: Channels, seed: int) -> Training:
    """Fit a classifier to the `examples`, given the planes of some `unmarked` pixels too."""
    labels = examples.labels
    embedding = _embedding(examples, unmarked, len(channels.axes))
    points = transformed(examples.planes, embedding).astype(np.float32)
    others = transformed(unmarked, embedding).astype(np.float32)
    centres = _centres(points, others, int(labels.max()) + 1, seed)

    trust = _trust(points, labels, examples.strokes)
    sizes = np.bincount(examples.strokes)
    importance = (sizes ** (STROKE_SIZE_POWER - 1))[examples.strokes]
    folds, left_out = _folds(examples)
    weights = importance * trust[examples.strokes]
    terms = basis_values(points, centres)
    is_right = _right_when_left_out(terms, centres, labels, weights, folds)
    tested = np.bincount(labels, importance * (folds >= 0))
    agreement = np.bincount(labels, importance * is_right) / np.where(tested > 0, tested, np.nan)

    missed = np.nansum(1 - agreement) / len(agreement)
    penalty = MIN_PENALTY + PENALTY_PER_MISS * missed
    (fit,) = _logistic_fits(terms, centres, labels, weights[None], penalty)
    # Marks say nothing of how common a class is, but the unmarked pixels do.
    shares = _probabilities(transformed(basis_values(others, centres), fit).T).mean(axis=1)
    fit[:, -1] += PRIOR_POWER * np.log(shares + MIN_SHARE)

    sharpening = _sharpening(examples.channels, labels)
    classifier = Classifier(channels, embedding, centres.astype(float), fit, sharpening)
    return Training(classifier, agreement, left_out, trust)


def _features(deviations: ndarray, explained: ndarray) -> tuple[ndarray, ndarray]:
    """Return [feature, plane], and how much each feature counts.

    `deviations` has each channel's, and `explained` each plane's share of variance between classes.
    """
    names = plane_names(len(deviations))
    unit: dict[tuple[str, int, int], ndarray] = dict(zip(names, np.eye(len(names)), strict=True))
    shares = np.sqrt(deviations + 1e-9)  # Halfway to whitening, so that a faint hue counts.
    if len(shares) == 3:
        shares[0] *= BRIGHTNESS
    shares /= np.linalg.norm(shares)

    features = []
    for channel, share in enumerate(shares):
        mean = {level: unit["mean", channel, level] for level in (1, 2, 3, 4)}
        own = [(mean[1], COLOUR), (mean[2], COLOUR), (mean[3], WIDE_COLOUR), (mean[4], WIDE_COLOUR)]
        if channel < CONTEXT_CHANNELS:
            own.append((unit["relative", channel, 1], RELATIVE_COLOUR))
            own += [(mean[1] - mean[3], CONTRAST), (mean[2] - mean[4], CONTRAST)]
            for level in (3, 4, 5):
                extremes = [unit[kind, channel, level] for kind in ("highest", "lowest")]
                own.append((mean[1] - sum(extremes) / 2, PLACE_IN_RANGE))
                if level < 5:
                    own += [(each, EXTREMES) for each in extremes]
        features += [(row, share * weight) for row, weight in own]
    for name, row, share in zip(names, unit.values(), explained, strict=True):
        if name.kind in ("edges", "spots"):
            weight = TEXTURE if name.level == name.channel + 2 else WIDE_TEXTURE
            features.append((row, weight))
        elif name.kind in ("cosine", "sine"):
            features.append((row, DIRECTION + TELLING_DIRECTION * share**2))
    rows, weights = zip(*features, strict=True)
    return np.array(rows), np.array(weights)


def _explained(examples: Examples) -> ndarray:
    """Return the share of each plane's variance among the `examples` that lies between classes."""
    offsets = examples.planes - examples.planes.mean(axis=0)
    sizes = np.bincount(examples.labels)
    sums = np.eye(len(sizes))[examples.labels].T @ offsets
    return (1 / sizes) @ sums**2 / ((offsets**2).sum(axis=0) + 1e-6)


def _embedding(examples: Examples, unmarked: ndarray, channels: int) -> ndarray:
    """Return the affine map from planes onto the principal axes of the weighted features."""
    marked = examples.planes
    planes = np.vstack([unmarked, marked[spread_over(len(marked), len(unmarked) // 10)]])
    middle = planes.mean(axis=0, dtype=float)
    covariance = np.cov(planes.T)
    rows, weights = _features(np.sqrt(covariance.diagonal()[:channels]), _explained(examples))
    variances = ((rows @ covariance) * rows).sum(axis=1)
    rows *= (weights / np.sqrt(variances + 1e-6))[:, None]
    variances, directions = np.linalg.eigh(rows @ covariance @ rows.T)
    matrix = directions[:, ::-1][:, :AXES].T @ rows * np.sqrt(VARIANCE / (variances.sum() + 1e-9))
    return np.column_stack([matrix, -matrix @ middle])


def _centres(marked: ndarray, unmarked: ndarray, classes: int, seed: int) -> ndarray:
    """Return centres from the search, for which marked and unmarked pixels count alike."""
    parts = [each[spread_over(len(each), SEARCH_POINTS)] for each in (marked, unmarked)]
    weights = np.concatenate([np.full(len(part), 1 / len(part)) for part in parts])
    rows = np.vstack(parts).astype(float)
    count = min(max(CENTRES, CENTRES_PER_CLASS * classes), MAX_CENTRES)
    distinct = np.unique(rows.round(3), axis=0)
    if len(distinct) <= count:  # As in a drawing, or a tiny image.
        return distinct.astype(np.float32)
    cloud = Cloud.of(Points(rows, weights))
    found = find_centres(cloud, count, cloud.bounds, SearchOptions(effort="fast", seed=seed))
    return found.centres.astype(np.float32)


def _trust(points: ndarray, labels: ndarray, strokes: ndarray) -> ndarray:
    """Return a weight from 0 to 1 for each stroke, by the votes of like pixels in other strokes.

    A stroke that is like no other keeps its own vote, so the one example of a thing still counts.
    """
    voters = np.union1d(spread_over(len(points), VOTERS), np.unique(strokes, return_index=True)[1])
    points = points[voters]
    labels = labels[voters]
    strokes = strokes[voters]
    distances = squared_distances(points, points).clip(0, 10)  # Lest `exp` give slow denormals.
    likeness = np.exp(distances / np.float32(-VOTE_WIDTH))
    likeness *= strokes[:, None] != strokes
    sizes = np.bincount(strokes)
    # [pixel, class]. A whole stroke casts as many votes as the root of its size.
    ballots = np.eye(labels.max() + 1)[labels] * (sizes[strokes] ** -0.5)[:, None]
    votes = likeness @ ballots.astype(np.float32)
    votes = np.column_stack([np.bincount(strokes, each) for each in votes.T]) / sizes[:, None]
    own = np.zeros(votes.shape, bool)  # [stroke, class], as the mean `votes` now are.
    own[strokes, labels] = True
    support = votes[own] + OWN_VOTE
    opposition = np.where(own, 0, votes).max(axis=1)
    return np.minimum(1, 2 * support / (support + opposition)) ** 2


def _folds(examples: Examples) -> tuple[ndarray, str]:
    """Return the fold that leaves out each example, or -1 for none, and what a fold holds."""
    labels = examples.labels
    by_class = [labels == label for label in range(labels.max() + 1)]
    folds = np.unique(examples.images, return_inverse=True)[1] % FOLDS
    if all(np.ptp(folds[own]) for own in by_class):
        return folds, "images"
    for own in by_class:
        numbers = np.unique(examples.strokes[own], return_inverse=True)[1]
        folds[own] = numbers % FOLDS if numbers.any() else -1
    return folds, "strokes"


def _right_when_left_out(
    terms: ndarray, centres: ndarray, labels: ndarray, weights: ndarray, folds: ndarray
) -> ndarray:
    """Return whether each example gets its label from a fit without its fold."""
    is_right = np.zeros(len(labels), bool)
    is_left_out = np.arange(folds.max() + 1)[:, None] == folds
    if len(is_left_out):
        fits = _logistic_fits(terms, centres, labels, weights * ~is_left_out, PENALTY)
        for own, fit in zip(is_left_out, fits, strict=True):
            is_right[own] = transformed(terms[own], fit).argmax(axis=1) == labels[own]
    return is_right


def _logistic_fits(
    terms: ndarray, centres: ndarray, labels: ndarray, weights: ndarray, strength: float
) -> ndarray:
    """Return [fit, class, term]: a fit for each row of `weights`, with every class counting alike.

    It is logistic regression, whose penalty of this `strength` is the kernel's own norm, as in the
    Nyström method. The steps are Nesterov's, under Böhning's bound on the curvature, so that all
    the fits share each product of matrices.
    """
    classes = labels.max() + 1
    members = np.eye(classes, dtype=np.float32)[labels]
    weights = (weights / (weights @ members)[:, labels] / classes).astype(np.float32)
    terms = np.column_stack([terms, np.ones(len(terms))])
    penalty = np.eye(terms.shape[1])
    own = slice(centres.shape[1], -1)
    penalty[own, own] = (nearness(centres, centres) + 1e-3 * penalty[own, own]) / KERNEL_GAIN**2
    penalty[-1, -1] = BIAS_PENALTY
    penalty *= strength
    curvature = (terms.T * weights.max(axis=0)) @ terms / 2 + penalty
    whitening = np.linalg.inv(np.linalg.cholesky(curvature)).T
    terms = (terms @ whitening).astype(np.float32)
    penalty = (whitening.T @ penalty @ whitening).astype(np.float32)

    targets = np.ascontiguousarray(members.T[:, None])
    fits = ahead = np.zeros((classes * len(weights), terms.shape[1]), np.float32)
    for step in range(STEPS):
        errors = _probabilities((ahead @ terms.T).reshape(classes, *weights.shape))
        errors -= targets
        errors *= weights
        previous = fits
        fits = ahead - errors.reshape(len(fits), -1) @ terms - ahead @ penalty
        ahead = fits + step / (step + 3) * (fits - previous)
    return (fits @ whitening.T).reshape(classes, len(weights), -1).swapaxes(0, 1)


def _probabilities(scores: ndarray) -> ndarray:
    """Return the softmax of `scores` along their first axis."""
    odds = np.exp(np.maximum(scores - scores.max(axis=0), -30))
    odds /= odds.sum(axis=0)
    return odds


def _sharpening(channels: ndarray, labels: ndarray) -> ndarray:
    """Return [class, channel]: a linear discriminant, bounded where classes are clean."""
    means = np.array([channels[labels == label].mean(axis=0) for label in np.unique(labels)])
    within = (channels - means[labels]).T @ (channels - means[labels]) / len(labels)
    means -= means.mean(axis=0)
    covariance = within + means.T @ means / len(means) / 4 + 1e-4 * np.eye(len(within))
    return SHARPENING * np.linalg.solve(covariance, means.T).T.astype(float)
