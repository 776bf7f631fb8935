"""Finding the classes in a sample: a mixture proposes them, and a discriminant parts them."""

from typing import NamedTuple

import numpy as np
from numpy import ndarray

from glscluster.commands.classify.features import Features, Logarithm, covariance, whitening_of
from glscluster.commands.classify.neighbourhoods import Neighbourhoods
from glscluster.commands.classify.options import ClassOptions
from glscluster.commands.classify.proposals import Proposals, without_gaps
from glscluster.core.auto.hues import Hues
from glscluster.core.auto.survey import Survey
from glscluster.core.points import Points

# Brightness counts the first of these that leaves every two classes this many deviations apart.
BRIGHTNESSES, FAR_ENOUGH = (0.07, 0.15, 0.4, 1.0), 5.0
# A class is worth having if it adds this to the mean logarithm of the likelihood of those pixels
# that are not of a flat class, such as a slide's glass, and no less than this to that of all.
LEAST_GAIN, LEAST_OVERALL_GAIN = 0.03, 0.004
FINDING_BRIGHTNESS, BARELY_APART = 0.14, 2.5
CLEAN_GAP = 7  # In deviations of the noise.
MOST_HUES, HUE_SPREAD = 2, 0.8  # Hues are judged as for a palette of an image of this less spread.


class Found(NamedTuple):
    logarithm: Logarithm
    weights: (
        ndarray  # A row a class: its log-likelihood is these times the logarithms, plus the last.
    )
    centres: ndarray  # As samples.
    shares: ndarray
    k_scores: dict[int, float]


def find_materials(
    sample: Neighbourhoods, flat_colours: ndarray | None, options: ClassOptions, *, is_colour: bool
) -> Found:
    """`flat_colours` are those that single pixels fall into, where the images are so clean."""
    features = Features(sample, is_colour=is_colour)
    scores: dict[int, float] = {}
    labels = _flat_classes(sample, features, flat_colours, options)
    if labels is None:
        brightness = FINDING_BRIGHTNESS if options.brightness is None else options.brightness
        labels, scores = _varied_classes(sample, features, brightness, options)
        if options.brightness is None and (gap := _gap(features, labels)) < BARELY_APART:
            # Hue has only noise left to part, so brightness has its turn.
            by_brightness = _varied_classes(sample, features, 1.0, options)
            if _gap(features, by_brightness[0]) > gap:
                labels, scores = by_brightness
    weights = _discriminants(features, labels, options.brightness)
    centres = _members(labels, sample.weights) @ sample.pixels
    return Found(features.logarithm, weights, centres, np.bincount(labels, sample.weights), scores)


def _flat_classes(
    sample: Neighbourhoods, features: Features, colours: ndarray | None, options: ClassOptions
) -> ndarray | None:
    """Where each class is one colour but for noise, two greys are two classes."""
    if options.brightness is not None:
        return None
    if colours is not None and options.k in ("auto", len(colours)) and _are_clean(colours, sample):
        closeness = sample.pixels @ colours.T - (colours**2).sum(axis=1) / 2
        return without_gaps(closeness.argmax(axis=1))
    plain = Proposals(features, 1.0, options.most, options.seed)
    flat = [k for k in plain.mixtures if options.k in ("auto", k) and plain.are_flat(k)]
    return plain.likeliest(max(flat)) if flat else None


def _are_clean(colours: ndarray, sample: Neighbourhoods) -> bool:
    """Whether the noise is too slight to hide one more among them."""
    noise = np.median(np.abs(sample.pixels - sample.neighbours))
    return _least_gap(colours) > CLEAN_GAP * noise


def _gap(features: Features, labels: ndarray) -> float:
    """Between the two nearest classes, in deviations of the noise in a mean."""
    return _least_gap(_members(labels, features.weights) @ features.means @ features.axes(1.0))


def _least_gap(rows: ndarray) -> float:
    gaps = np.linalg.norm(rows[:, None] - rows, axis=2)
    return float(gaps[np.triu_indices(len(gaps), 1)].min(initial=np.inf))


def _varied_classes(
    sample: Neighbourhoods, features: Features, brightness: float, options: ClassOptions
) -> tuple[ndarray, dict[int, float]]:
    """A label for each of the sample's rows, and the score of each number of classes."""
    proposals = Proposals(features, brightness, options.most, options.seed)
    mixtures = proposals.mixtures
    price = max(LEAST_GAIN * (1 - proposals.flat_share(min(2, max(mixtures)))), LEAST_OVERALL_GAIN)
    scores = {k: 1000 * (price * k - mixture.likelihood) for k, mixture in mixtures.items()}
    plenty = min(scores.keys() - {1} or {1}, key=scores.__getitem__)

    # A faint stain is a small step in likelihood, but a hue that no class has.
    labels = proposals.labels(plenty)
    hues = _missing_hues(sample, labels, min(options.most - plenty, MOST_HUES))
    if options.k != "auto" and options.k - len(hues) != plenty:
        more = proposals.labels(options.k)
        hues = hues and _missing_hues(sample, more, len(hues))
        labels = proposals.labels(options.k - len(hues)) if hues else more
    for hue in hues:
        to_hue = ((sample.means - hue) ** 2).sum(axis=1)
        host = labels == labels[to_hue.argmin()]
        own = np.average(sample.means[host], axis=0, weights=sample.weights[host])
        is_nearer = host & (to_hue < ((sample.means - own) ** 2).sum(axis=1))
        labels = without_gaps(np.where(is_nearer, labels.max() + 1, labels))
    return labels, scores


def _missing_hues(sample: Neighbourhoods, labels: ndarray, most: int) -> list[ndarray]:
    means, weights = sample.means, sample.weights
    areas = Points(means, weights)
    hues: list[ndarray] = []
    spread = float(np.sqrt(covariance(means - weights @ means, weights).trace()))
    noise = float(np.median(np.abs(sample.pixels - sample.neighbours)))
    # A mean of nine has a third of the noise, and a hue must be eight of these steps off.
    finder = Hues(Survey(areas, areas, np.empty(0), noise, noise / 6, True), HUE_SPREAD * spread)
    centres = _members(labels, weights) @ means
    while (
        len(hues) < most
        and (hue := finder.missing(np.vstack([centres, *hues]), by_nearest=False)) is not None
    ):
        hues.append(hue)
    return hues


def _discriminants(features: Features, labels: ndarray, brightness: float | None) -> ndarray:
    """Linear ones, with no prior: a border lies where a pixel is half of each class."""
    means = _members(labels, features.weights) @ features.pixels
    within = covariance(features.pixels - means[labels], features.weights) + features.grain
    within += features.noise / 9

    def whitened(weight: float) -> tuple[ndarray, float]:
        """Also the gap between the two nearest classes."""
        whitening = whitening_of(within + features.shade(weight))
        return whitening, _least_gap(means @ whitening)

    tried = [whitened(each) for each in (BRIGHTNESSES if brightness is None else [brightness])]
    enough = min(FAR_ENOUGH, 0.8 * tried[-1][1])
    whitening = next(whitening for whitening, gap in tried if gap >= enough)
    places = (means - features.middle) @ whitening
    weights = places @ whitening.T
    return np.column_stack([weights, -(places**2).sum(axis=1) / 2 - weights @ features.middle])


def _members(labels: ndarray, weights: ndarray) -> ndarray:
    """A row a label, which times any rows gives their mean over that label."""
    members = (labels == np.arange(labels.max() + 1)[:, None]) * weights
    return members / members.sum(axis=1, keepdims=True)
