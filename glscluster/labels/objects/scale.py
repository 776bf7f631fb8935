"""The usual size and shape of a class's objects, read from the objects themselves."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy import ndarray

from glscluster.labels.objects.pieces import Pieces, PixelValues
from glscluster.labels.objects.sums import ellipse_axes
from glscluster.labels.objects.watershed import MIN_ELLIPSE_FIT, ellipse_fits, split_mask

DEBRIS_SHARE = 1 / 6  # Of the usual area.
EDGE_WEIGHT = 1 / 3  # How much of an object at the image's edge is taken to show.
MIN_SHAPED_PIXELS = 40  # A smaller piece shows no shape.
MIN_ROUND_FIT = 0.9  # These two are of an object's area to its ellipse's.
MIN_CLEAR_FIT = 0.95
MIN_ROUND_ASPECT = 0.35  # A round object's width over its length.
MIN_SOLID_SHARE = 0.95  # Of an object with its holes filled. With less, it is hollow.
MIN_ROUND_SHARE = 0.45  # Of the area of a round class, in round objects.
# Far smaller objects are a kind of their own if they are this many for each larger one, and if
# this share of their area is in clear ellipses.
MIN_KIND_RATIO = 0.25
MIN_KIND_SHARE = 0.75
# These bound the time: large masks are subsampled, and then cropped.
MAX_SAMPLED_PIXELS = 150_000
MIN_CROP_SIDE = 256
MIN_SAMPLED_RUN = 20


class ObjectScale(NamedTuple):
    """The usual object of a class. Where there are several kinds, it is the smallest kind's."""

    radius: float  # Half its width, in pixels.
    pixels: float  # Its area.
    is_round: bool  # Whether the class is mostly made of round objects.

    def is_debris(self, pixels: ndarray, touches_edge: ndarray) -> ndarray:
        """Return which objects are far smaller than the usual one."""
        limit = DEBRIS_SHARE * self.pixels
        if not self.is_round:  # Plants and lakes come in all sizes.
            limit = min(limit, MIN_SHAPED_PIXELS)
        return pixels < limit * np.where(touches_edge, EDGE_WEIGHT, 1)


class _Shapes(NamedTuple):
    """The size and shape of each object in a mask."""

    pixels: ndarray
    radius: ndarray
    fit: ndarray  # To an ellipse. It is 0 for one that is long, cut off, or a slice of a region.
    touches_edge: ndarray
    weight: ndarray  # Of its evidence on whether the class is round.


def estimate_scale(masks: Sequence[ndarray]) -> ObjectScale | None:
    """Return the scale of the objects in a class's masks, or `None` if they are empty."""
    masks = [mask for mask in masks if mask.any()]
    if not masks:
        return None
    step = _subsampling_step(masks)
    masks = [_middle_crop(mask[::step, ::step], MAX_SAMPLED_PIXELS / len(masks)) for mask in masks]

    # A first split, with no scale, gives the radius for a better one.
    radius = 0.0
    for _ in range(2):
        found = [_shapes(mask, radius / step, step) for mask in masks]
        shapes = _Shapes(*map(np.concatenate, zip(*found, strict=True)))
        if not len(shapes.pixels):
            return None
        kind = _smallest_kind(shapes)
        radius = _median(shapes.radius[kind], shapes.pixels[kind])
        round_share = np.average(shapes.fit >= MIN_ROUND_FIT, weights=shapes.weight)
        if round_share < MIN_ROUND_SHARE / 2:  # No radius will make it round.
            break

    pixels = _median(shapes.pixels[kind], shapes.pixels[kind])
    return ObjectScale(round(radius, 1), pixels, bool(round_share >= MIN_ROUND_SHARE))


def _subsampling_step(masks: Sequence[ndarray]) -> int:
    """Return the step by which to subsample the masks. Objects stay wide enough to show a shape."""
    pixels = sum(np.count_nonzero(mask) for mask in masks)
    runs = sum(np.count_nonzero(m[:, 1:] > m[:, :-1]) + np.count_nonzero(m[:, 0]) for m in masks)
    needed = math.ceil(math.sqrt(pixels / MAX_SAMPLED_PIXELS))
    return max(1, min(needed, int(pixels / runs / MIN_SAMPLED_RUN)))


def _middle_crop(mask: ndarray, pixels: float) -> ndarray:
    """Return the mask, or as much of its middle as should hold this many of its `pixels`."""
    share = math.sqrt(pixels / max(int(np.count_nonzero(mask)), 1))
    cuts = [max(0, side - max(MIN_CROP_SIDE, int(side * share))) // 2 for side in mask.shape]
    middle = tuple(slice(cut, side - cut) for cut, side in zip(cuts, mask.shape, strict=True))
    return np.ascontiguousarray(mask[middle])


def _shapes(mask: ndarray, radius: float, step: int) -> _Shapes:
    """Split the objects of a mask whose pixels are `step` wide, and measure them as if filled."""
    parts = split_mask(mask, radius)
    objects = Pieces.of(parts, [0])
    moments = objects.moments()
    major, minor = ellipse_axes(moments)
    touches_edge = objects.reach_a_side(mask.shape)
    fit = ellipse_fits(moments) * (minor >= MIN_ROUND_ASPECT * major) * ~touches_edge
    pixels = objects.sums(PixelValues(np.array([[0], [1]], np.uint8), mask.astype(np.uint32)))[:, 0]
    is_hollow = pixels < MIN_SOLID_SHARE * objects.sizes
    fit[is_hollow & (fit < MIN_ELLIPSE_FIT)] = 0  # Rings are round, and an e or a B is not.

    # A piece that crosses the image is packed discs only if its parts are clear and its gaps are
    # not round. Otherwise it is a region, such as the ground, and they are mere slices of it.
    pieces = Pieces.of(parts > 0, [False])
    in_region = np.zeros(len(moments), bool)
    in_region[objects.piece] = _cross_image(pieces, mask.shape)[
        pieces.at(objects.row, objects.start)
    ]
    if in_region.any():
        fit[in_region & ((fit < MIN_CLEAR_FIT) | _has_round_gaps(mask))] = 0
    weight = pixels * np.where(touches_edge & ~in_region, EDGE_WEIGHT, 1)
    return _Shapes(pixels * step**2, np.maximum(minor, 1) / 2 * step, fit, touches_edge, weight)


def _has_round_gaps(mask: ndarray) -> bool:
    """Return whether most of what the mask encloses is round."""
    gaps = Pieces.of(mask, [True], by_corners=False)
    sizes = gaps.sizes * ~gaps.reach_a_side(mask.shape)
    is_round = (ellipse_fits(gaps.moments()) >= MIN_ROUND_FIT) & (sizes >= MIN_SHAPED_PIXELS)
    return 2 * sizes[is_round].sum() > sizes.sum()


def _cross_image(pieces: Pieces, shape: tuple[int, ...]) -> ndarray:
    """Return whether each piece reaches two opposite sides of the image."""
    reaches = (
        pieces.row == 0,
        pieces.row == shape[0] - 1,
        pieces.start == 0,
        pieces.stop == shape[1],
    )
    count = len(pieces.labels)
    top, bottom, left, right = (np.bincount(pieces.piece[s], minlength=count) > 0 for s in reaches)
    return (top & bottom) | (left & right)


def _smallest_kind(shapes: _Shapes) -> ndarray:
    """Return which objects are no larger than the smallest kind that is not debris."""
    is_clear = (shapes.fit >= MIN_CLEAR_FIT) & (shapes.pixels >= MIN_SHAPED_PIXELS)
    kind = np.ones(len(is_clear), bool)
    while True:
        usual = _median(shapes.pixels[kind], shapes.pixels[kind])
        is_small = shapes.pixels < DEBRIS_SHARE * usual
        smaller = is_small & ~shapes.touches_edge
        clear = smaller & is_clear
        are_many = clear.sum() >= MIN_KIND_RATIO * (kind & ~is_small).sum()
        are_clear = shapes.pixels[clear].sum() > MIN_KIND_SHARE * shapes.pixels[smaller].sum()
        if not (are_many and are_clear):
            return kind
        kind = smaller


def _median(values: ndarray, weights: ndarray) -> float:
    """Return the weighted median. `np.quantile` gives the same, in ten times as long."""
    order = values.argsort()
    totals = weights[order].cumsum()
    return float(values[order[totals.searchsorted(totals[-1] / 2)]])
