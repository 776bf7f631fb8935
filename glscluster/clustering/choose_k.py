"""The paper's first step: a Gaussian mixture says how many colours an image has."""

import math
from dataclasses import dataclass

import numpy as np
from numpy import ndarray

from glscluster.clustering.cloud import Cloud
from glscluster.clustering.colours import Colours, Indexed
from glscluster.clustering.kmeans import kmeans
from glscluster.kernels.mixture import TERMS, count_blends, expect_and_maximise, merge_closest
from glscluster.kernels.texture import survey_pixels

SURVEYED_PIXELS = 8000
EDGE_SHARE = 0.3
SPARE_COMPONENTS = 4  # The first mixture has these over the largest k, to find small classes.
SAMPLE_SIZE = 1500  # Fixed, so that the score does not depend on the resolution.
OVERLAP_WEIGHT = 0.7
EM_STEPS, EM_TOLERANCE = 100, 1e-4  # Any looser, and k wavers between copies of a photograph.

# Colour differences below the largest of these are no evidence of separate classes.
FLOOR_OF_SPREAD = 0.05
FLOOR_OF_NOISE = 0.75
FLOOR_IN_8_BIT_LEVELS = 2.0
# Light varies too, so a colour is also blurred towards black, by the smaller of these.
SHADE_OF_BRIGHTNESS = 0.04
SHADE_OF_SPREAD = 0.12

# One colour spreads by no more than this share of its brightness, plus this many times its noise.
ONE_COLOUR_SHADE, ONE_COLOUR_GRAIN = 0.12, 4

# What marks a component as a blend: shares of the pixels, and a deviation in floors.
RARE, MINOR, DIFFUSE = 0.0025, 0.035, 4.0


@dataclass(frozen=True)
class Survey:
    """A sample of an image's pixels, less those on blurred edges: blends are no class."""

    colours: Colours
    noise: float  # The deviation of a channel from pixel to pixel, in the samples' units.


def survey(image: Indexed) -> Survey:
    colours = image.colours
    pixels = colours.weights.sum()
    stride, reach = math.ceil(pixels / SURVEYED_PIXELS), max(1, round(math.sqrt(pixels) / 400))
    places, depth, roughness = survey_pixels(image.places, colours.samples, stride, reach)
    flat = depth <= _quantile(depth, 1 - EDGE_SHARE)
    seen, counts = np.unique(places[flat].astype(np.int32), return_counts=True)
    weights = counts * (pixels / counts.sum())
    # Two pixels differ by twice the noise's variance in each of three channels.
    noise = math.sqrt(_quantile(roughness[flat], 0.5) / 6)
    return Survey(Colours(colours.samples.take(seen, axis=1), weights, colours.codes[seen]), noise)


def score_each_k(sample: Survey, max_k: int) -> dict[int, float]:
    """BIC plus a charge for overlap, for each k up to `max_k`; the lowest wins.

    The charge keeps one shaded surface from counting as several classes. Mixtures are fitted from
    many components down, merging two at a time, so that a small class, once found, is kept.
    """
    colours = sample.colours
    is_8_bit = colours.samples.dtype == np.uint8
    # Deep samples are scaled down, lest their squares overflow.
    unit = 1.0 if is_8_bit else float(np.abs(colours.samples).max()) or 1.0
    cells = Cloud(colours.samples / np.float32(unit), colours.weights, codes=colours.codes).cells(
        300 + 10 * max_k
    )
    weights = cells.weights / cells.weights.sum()
    centred = cells.points - (cells.points @ weights)[:, None]
    spread = math.sqrt((centred**2 @ weights).sum())
    if spread == 0:
        return {1: 0.0}
    floor = max(
        FLOOR_OF_SPREAD * spread,
        FLOOR_OF_NOISE * sample.noise / unit,
        FLOOR_IN_8_BIT_LEVELS * is_8_bit,
    )
    own_variances = 0 if cells.variances is None else cells.variances / 3
    points = point_moments(centred / floor, 1 + own_variances / floor**2)
    brightness = np.sqrt((cells.points.astype(float) ** 2).sum(axis=0)) + floor
    shade = cells.points * np.minimum(SHADE_OF_BRIGHTNESS, SHADE_OF_SPREAD * spread / brightness)
    points[4:] += point_moments(shade / floor, 0)[4:]

    components = min(max_k + SPARE_COMPONENTS, len(cells))
    labels, _ = cells.nearest(kmeans(cells, cells.seed(components, np.random.default_rng(0))))
    moments = np.zeros((components, TERMS))
    np.add.at(moments, labels, (points * weights).T)
    moments = moments[moments[:, 0] > 0]

    scores: dict[int, float] = {}
    for k in range(len(moments), 0, -1):
        likelihood, overlap = expect_and_maximise(points, weights, moments, EM_STEPS, EM_TOLERANCE)
        classes = max(1, k - count_blends(moments, RARE, MINOR, DIFFUSE))
        if classes <= max_k:
            misfit = 2 * SAMPLE_SIZE * (OVERLAP_WEIGHT * overlap - likelihood)
            score = misfit + (TERMS * k - 1) * math.log(SAMPLE_SIZE)
            scores[classes] = min(score, scores.get(classes, math.inf))
        if k > 1:
            moments = merge_closest(moments)
    # A photograph in shades of one hue can pass for a single wide Gaussian, but is not one colour.
    grain = max(sample.noise / unit, FLOOR_IN_8_BIT_LEVELS * is_8_bit)
    if (
        len(scores) > 1
        and spread > ONE_COLOUR_SHADE * (brightness @ weights) + ONE_COLOUR_GRAIN * grain
    ):
        scores.pop(1, None)
    return dict(sorted(scores.items()))


def point_moments(points: ndarray, variances: ndarray | float) -> ndarray:
    """Points as the mixture's kernels take them, each blurred by its variance along every axis."""
    x, y, z = points
    return np.array([np.ones_like(x), x, y, z, *(points**2 + variances), x * y, x * z, y * z])


def _quantile(values: ndarray, share: float) -> float:
    rank = int(share * (len(values) - 1))
    return float(np.partition(values, rank)[rank])
