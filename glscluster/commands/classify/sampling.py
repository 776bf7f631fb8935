"""Sampling an image for `classify`: some pixels, each described by the patch around it."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy import ndarray

from glscluster.commands.classify.kernels import kuwahara_means
from glscluster.core.points import Points, spread_over
from glscluster.image.image import Image
from glscluster.jit.lanes import BLOCK
from glscluster.parallel.threads import thread_map

# A patch is a square of 5 x 5 pixels in reading order, and then a ring of eight farther out.
_SQUARE = [(down, across) for down in range(-2, 3) for across in range(-2, 3)]
_RING = [(0, 4), (4, 0), (3, 3), (3, -3), (0, -4), (-4, 0), (-3, -3), (-3, 3)]
OFFSETS = np.array(_SQUARE + _RING)
REACH = 4
CENTRE = 12
NEIGHBOUR = 14  # Two columns away, since JPEG and demosaicing share noise between adjacent pixels.
ADJACENT = [6, 7, 8, 11, 13, 16, 17, 18]
# The squares of 3 x 3 that lie around the centre, above it, below it and on either side.
SQUARES_AROUND = np.add.outer([0, -5, 5, -1, 1], [*ADJACENT, CENTRE])
ONE_SIDE = [6, 7, 8, 11, 25, 26, 27, 28]
OTHER_SIDE = [18, 17, 16, 13, 29, 30, 31, 32]

MAX_CHUNK_VALUES = 500_000
RIM_STEP = 0.15  # A slope counts as an edge from this share of the image's spread on.
THIN_DEVIATIONS = 5  # A pixel this far from its patch's mean is a thin line or a speck.
MAX_THIN_BANDS = 16  # In a spectrum, every mixed pixel is that far.
THIN_PURITY = 0.2  # A thin line is mixed with its ground in any proportion.
MIN_RIM_PURITY = 1e-4
SPECK_PURITY = 1e-10
MAX_SCANNED_VALUES = 800_000  # In the search for rare values.
RARE_SHARE = 0.002
RARE_MARGIN = 0.25
MAX_FILL_CONTACT = 0.2  # Of the other pixels, the share that may lie beside a fill.
MIN_FILL_STEPS = 3  # At its edge, the samples jump by more than this many of their smallest steps.


class Sample(NamedTuple):
    """Some of an image's pixels, a row each.

    Attributes
    ----------
    places
        Each one's row and column, as shares of the image's height and width.
    pixels
        Its values.
    neighbours
        Those of a pixel nearby. The difference is mostly noise.
    means
        The mean of the pixels around it, on its own side of any edge.
    purity
        1 inside a material, and near 0 on a blended rim or a speck.
    is_saturated
        Whether it is white in every band.
    weights
        The pixels that it stands for.
    """

    places: ndarray
    pixels: ndarray
    neighbours: ndarray
    means: ndarray
    purity: ndarray
    is_saturated: ndarray
    weights: ndarray

    @classmethod
    def joined(cls, parts: Sequence["Sample"]) -> "Sample":
        """Return the rows of several samples as one."""
        return cls(*(np.concatenate(column) for column in zip(*parts, strict=True)))

    def take(self, chosen: ndarray) -> "Sample":
        """Return the `chosen` rows."""
        return Sample(*(column[chosen] for column in self))

    def scaled(self, gains: ndarray | float, biases: ndarray | float) -> "Sample":
        """Return it with every value multiplied by `gains`, plus `biases`."""
        return self._replace(
            pixels=self.pixels * gains + biases,
            neighbours=self.neighbours * gains + biases,
            means=self.means * gains + biases,
        )

    def thinned(self, count: int) -> tuple["Sample", ndarray]:
        """Return about `count` rows that stand for all, rare ones too, and their indices."""
        size = len(self.weights)
        if size <= 2 * count:
            return self, np.arange(size)
        is_rare = np.zeros(size, bool)
        is_rare[Points(self.means).outside(*usual_range(self.means, self.weights))] = True
        parts = []
        for group, wanted in ((~is_rare, count), (is_rare, count // 4)):
            members = np.flatnonzero(group)
            chosen = members[spread_over(len(members), wanted)]
            parts.append((chosen, np.full(len(chosen), len(members) / max(len(chosen), 1))))
        chosen, factors = (np.concatenate(each) for each in zip(*parts, strict=True))
        kept = self.take(chosen)
        return kept._replace(weights=kept.weights * factors), chosen


class Patches(NamedTuple):
    """The pixels around some places.

    Attributes
    ----------
    values
        [pixel of the patch, band, place]. An excluded pixel holds the centre's values.
    is_included
        For each place, whether its centre is.
    """

    values: ndarray
    is_included: ndarray

    @classmethod
    def gather(cls, image: Image, rows: ndarray, columns: ndarray) -> "Patches":
        """Read the pixels at these `rows` and `columns`, which are [pixel of the patch, place]."""
        indices = image.counted.places_of(rows * image.shape[1] + columns)
        is_included = indices < len(image.points)
        if not is_included.all():
            indices = np.where(is_included, indices, indices[CENTRE])
        values = image.points.rows.take(indices, axis=0, mode="clip").swapaxes(1, 2)
        return cls(np.ascontiguousarray(values, np.float32), is_included[CENTRE])

    def without(self, fill: ndarray | None) -> "Patches":
        """Return them with the pixels that hold the value `fill` excluded."""
        if fill is None:
            return self
        is_fill = (self.values == fill[:, None]).all(axis=1)
        values = np.where(is_fill[:, None], self.values[CENTRE], self.values)
        return Patches(values, self.is_included & ~is_fill[CENTRE])

    def fill(self) -> ndarray | None:
        """Return the value of any padding or undeclared no-data among them.

        That is an extreme value which whole patches hold exactly, in an image that is otherwise
        noisy, and which ends at a hard edge. A clipped background fades into its objects instead.
        """
        values = self.values if self.is_included.all() else self.values[..., self.is_included]
        is_same = (values[: len(_SQUARE)] == values[CENTRE]).all(axis=1)
        # Patches repeat the image's last line, so even one line of padding fills a square.
        is_constant = is_same[SQUARES_AROUND].all(axis=1)  # [square, patch]
        has_square = is_constant.any(axis=0)
        if not has_square.any():
            return None
        for value in values[CENTRE].min(axis=1), values[CENTRE].max(axis=1):
            is_equal = (values == value[:, None]).all(axis=1)
            others = ~is_equal[CENTRE]
            if not (others.any() and has_square[~others].any()):
                continue
            is_beside = others & is_equal[ADJACENT].any(axis=0)
            if (
                is_constant[0, others].mean() > 0.5
                or is_beside.sum() > MAX_FILL_CONTACT * others.sum()
            ):
                continue
            # Each patch that meets it shows how far from it the next pixels lie.
            distances = np.abs(values - value[:, None].astype(float)).max(axis=1)
            meets = is_equal.any(axis=0) & ~is_equal.all(axis=0)
            nearest = np.where(is_equal, np.inf, distances)[:, meets].min(axis=0)
            usual = np.quantile(distances[CENTRE, others], 0.25)
            steps = np.abs(values[ADJACENT] - values[CENTRE])
            finest = steps[steps > 0].min(initial=np.inf)  # A step of rounding is no edge.
            if meets.any() and np.median(nearest) > max(usual / 3, MIN_FILL_STEPS * finest):
                return value
        return None

    def described(self, places: ndarray, weights: ndarray, white: float) -> Sample:
        """Return the sample of the included ones, given the `places` and `weights` of all."""
        kept = np.flatnonzero(self.is_included)
        values = self.values if self.is_included.all() else self.values[..., kept]
        pixels = values[CENTRE]
        means = pixels
        purity = np.ones(len(kept), np.float32)
        if len(kept):
            unit = np.abs(pixels).max() or np.float32(1)  # Keeps squares within float32's range.
            means, purity = _means_and_purity(values / unit)
            means = means * unit
        is_saturated = (pixels == white).all(axis=0)
        return Sample(
            places[kept],
            np.ascontiguousarray(pixels.T),
            np.ascontiguousarray(values[NEIGHBOUR].T),
            np.ascontiguousarray(means.T),
            purity,
            is_saturated,
            weights[kept],
        )


def _means_and_purity(values: ndarray) -> tuple[ndarray, ndarray]:
    """Return `Sample.means`, as [band, place], and `Sample.purity` for some patches' values."""
    bands, count = values.shape[1:]
    pixels = values[CENTRE]
    some = slice(None, None, 1 + count // 500)
    steps = np.sort(np.abs(pixels[:, some] - values[NEIGHBOUR][:, some]))
    # About their median, which itself would jump by whole levels.
    noise = 1.3 * steps[:, : 1 + 3 * steps.shape[1] // 4].mean(axis=1)
    noise = np.maximum(noise, np.ptp(pixels, axis=1) / 1000 + 1e-9)[:, None]

    padded = np.zeros((len(_SQUARE), bands, count + -count % BLOCK), np.float32)
    padded[..., :count] = values[: len(_SQUARE)]
    means = np.empty(padded.shape[1:], np.float32)
    kuwahara_means(padded, noise.ravel() ** -2, means, np.empty((bands, BLOCK), np.float32))
    means = means[:, :count]

    # A blend lies between the pixels on either side of it. Steps count in proportion to the light.
    lifted = pixels - np.minimum(pixels.min(axis=1, keepdims=True), 0)
    lifted += lifted.mean(axis=1, keepdims=True) / 2 + noise
    tolerance = 2 * noise**2 + RIM_STEP**2 * np.log(lifted).var(axis=1).sum() * lifted**2
    products = (pixels - values[ONE_SIDE]) * (values[OTHER_SIDE] - pixels)
    betweenness = (products / tolerance).sum(axis=1).max(axis=0).clip(0)
    purity = ((1 + betweenness) ** -2).clip(MIN_RIM_PURITY)

    if bands <= MAX_THIN_BANDS:
        # No square fits in a thin line, so its own values stand for it. A speck is alone.
        gaps = (((pixels - means) / noise) ** 2).mean(axis=0)
        thin = np.flatnonzero(gaps > THIN_DEVIATIONS**2)
        steps = (((values[..., thin][ADJACENT] - pixels[:, thin]) / noise) ** 2).mean(axis=1)
        is_line = (steps < gaps[thin] / 4).sum(axis=0) >= 2
        means[:, thin[is_line]] = pixels[:, thin[is_line]]
        purity[thin] *= THIN_PURITY
        purity[thin[~is_line]] = SPECK_PURITY
    return means, purity


def around(centres: ndarray, axis: int, side: int) -> ndarray:
    """Return the rows (`axis` 0) or columns (1) of the patches at `centres`, kept within `side`."""
    return (OFFSETS[:, axis, None] + centres).clip(0, side - 1)


def usual_range(rows: ndarray, weights: ndarray) -> ndarray:
    """Return the lowest and highest corners of a box that holds all but the rare `rows`."""
    drawn = weights.cumsum().searchsorted(np.linspace(0, weights.sum(), 4000, endpoint=False))
    low, high = np.quantile(rows[drawn], [RARE_SHARE, 1 - RARE_SHARE], axis=0)
    margin = RARE_MARGIN * (high - low)
    return np.array([low - margin, high + margin], float)


def sample_image(
    image: Image, whole: tuple[int, int], count: int, usual: ndarray | None, fill: ndarray | None
) -> Sample:
    """Return a sample that is spread over an image, with more of any rare values.

    Parameters
    ----------
    image
        The image, or one window of it.
    whole
        The height and width of the whole image.
    count
        About how many pixels to take.
    usual
        The box from `usual_range`, if what lies outside it is to be sought.
    fill
        A value whose pixels are left out.
    """
    image = image.without_outliers
    height, width = image.shape
    counted = image.counted
    chosen = spread_over(len(counted), math.ceil(count * len(counted) / image.points.total))
    weights = np.full(len(chosen), len(counted) / len(chosen))
    if usual is not None and len(chosen) < len(counted):
        chosen, weights = _with_rare_pixels(image, chosen, weights, usual, fill, count // 8)
    is_included = counted.places_of(chosen) < len(image.points)
    chosen = chosen[is_included]
    weights = weights[is_included]
    parts = 1 + len(chosen) * len(OFFSETS) * image.points.width // MAX_CHUNK_VALUES

    def describe(part: int) -> Sample:
        rows, columns = np.divmod(chosen[part::parts], width)
        patches = Patches.gather(image, around(rows, 0, height), around(columns, 1, width))
        places = (np.column_stack([rows, columns]) + image.corner + 0.5) / whole
        return patches.without(fill).described(places, weights[part::parts], image.scale.view[1])

    return Sample.joined(thread_map(describe, range(parts)))


def _with_rare_pixels(
    image: Image, chosen: ndarray, weights: ndarray, usual: ndarray, fill: ndarray | None, most: int
) -> tuple[ndarray, ndarray]:
    """Replace the `chosen` pixels that lie outside `usual` by up to `most` from a finer scan."""
    height, width = image.shape
    bands = image.points.width
    step = math.ceil(math.sqrt(height * width * bands / MAX_SCANNED_VALUES))
    scanned = image.samples(slice(None, None, step), slice(None, None, step))
    values = scanned.reshape(-1, bands)
    found = Points(values).outside(*usual)
    if fill is not None:
        found = found[(values[found] != fill).any(axis=1)]
    if not len(found):
        return chosen, weights
    rows, columns = np.divmod(found[spread_over(len(found), most)], scanned.shape[1])
    rare = step * (rows * width + columns)
    own = image.points.rows.take(image.counted.places_of(chosen), axis=0, mode="clip")
    is_usual = np.ones(len(chosen), bool)
    is_usual[Points(own).outside(*usual)] = False
    rare_weights = np.full(len(rare), step**2 * len(found) / len(rare))
    return np.append(chosen[is_usual], rare), np.append(weights[is_usual], rare_weights)
