"""Fitting classes: from samples of some images to a model that labels any."""

import dataclasses
import math
from collections.abc import Sequence
from contextlib import suppress
from functools import partial
from typing import NamedTuple

import numpy as np
from numpy import ndarray

from glscluster.batch.sharing import Sharing
from glscluster.commands.classify.discriminant import Discriminant, Logarithm
from glscluster.commands.classify.features import Features, class_means, least_gap, logarithm_for
from glscluster.commands.classify.files import LABELLING_KEYS
from glscluster.commands.classify.finding import count_classes, find_classes
from glscluster.commands.classify.grid import GridSample
from glscluster.commands.classify.light import conversion
from glscluster.commands.classify.model import Classes
from glscluster.commands.classify.options import AUTO, FIXED, ClassOptions
from glscluster.commands.classify.sampling import Sample, sample_image, usual_range
from glscluster.commands.classify.shared_light import (
    Correction,
    SharedLight,
    Tones,
    fit_shared_light,
)
from glscluster.core.choosing_k.selection import Selection
from glscluster.core.points import Points
from glscluster.image.colour.display import Composite, distinct_colours
from glscluster.image.image import Image
from glscluster.image.options import ReadingOptions
from glscluster.image.preparing import NoPixelsError
from glscluster.image.source import ImageSource
from glscluster.image.windows import Window
from glscluster.palette.fitting import with_reading
from glscluster.palette.palette import Palette, darkest_first
from glscluster.palette.pooling import PixelPool, PixelSet

SAMPLE = 16_000
SAMPLE_VALUES = 2_400_000
MIN_IMAGE_SHARE = 1 / 160  # Of the sample. With more images than that, it is thinned once pooled.
SHADING_ERROR = 0.04  # Of what was taken out.
MAX_SPECK_SHARE = 0.02
MIN_FILL_SHARE = 0.02  # A smaller fill gets no class beside the k that were asked for.
APART = 3.5  # In deviations within a class.
NEVER = -1e6  # The score of the fill class.


class ImageSample(NamedTuple):
    """What the fit keeps of one image, in the image's own units.

    Attributes
    ----------
    units
        Its layout and scale, with one pixel.
    sample
        With its shading taken out.
    tones
        See `GridSample`.
    fill
        See `GridSample`.
    pixels
        How many it has, with those that hold the fill.
    is_fixed
        Whether its light is to be left as it is.
    shading_error
        About how much shading may be left in the sample.
    """

    units: PixelSet
    sample: Sample
    tones: Tones
    fill: ndarray | None
    pixels: float
    is_fixed: bool
    shading_error: float


def grid_for(image: Image, options: ClassOptions) -> GridSample:
    """Return the grid sample of an image that classes are to be fitted to."""
    return GridSample.of(image, with_shading=not is_light_fixed(image, options))


def is_light_fixed(image: Image, options: ClassOptions) -> bool:
    """Return whether an image's light is to be left as it is. A map's samples are calibrated."""
    is_map = hasattr(image.placement, "crs")
    return options.light == FIXED or (options.light is None and is_map)


def sample_for_classes(
    found: ImageSource, options: ClassOptions, images: int = 1, grid: GridSample | None = None
) -> ImageSample:
    """Return one image's share of the sample, where there are so many `images`."""
    image = found.sample
    grid = grid or grid_for(image, options)
    count = math.ceil(_sample_size(image.points.width) * max(1 / images, MIN_IMAGE_SHARE))
    usual = usual_range(grid.sample.pixels, grid.sample.weights)
    pixels = image.points.total
    if found.is_streamed:
        pixels *= found.pixels_per_sample

        def sampled(window: Window) -> Sample | None:
            with suppress(NoPixelsError):
                part = found.read(window, counting=False)
                share = math.ceil(count * part.points.total / pixels)
                return sample_image(part, found.shape, share, usual, grid.fill)
            return None

        # The pixels of its `sample` have lost their neighbours, so this takes a pass of its own.
        sample = Sample.joined([part for part in found.map(sampled, "Sampling") if part])
    else:
        sample = sample_image(image, image.shape, count, usual, grid.fill)
    if not len(sample.weights):
        sample = grid.sample
    evened = sample.scaled(*grid.shading.at(sample.places))
    one_pixel = Points(image.points.rows[:1].copy())
    return ImageSample(
        PixelSet(one_pixel, image.layout, image.extent, image.scale, has_excluded=False),
        evened,
        grid.tones,
        grid.fill,
        pixels,
        is_light_fixed(image, options),
        SHADING_ERROR * float(np.std(evened.means - sample.means)),
    )


def _sample_size(bands: int) -> int:
    """Return how many pixels a fit looks at."""
    return min(SAMPLE, SAMPLE_VALUES // bands)


class _Pool(NamedTuple):
    """The samples of all the images, in one set of units and in one light.

    Attributes
    ----------
    sample
        Its weights are shares of all the pixels.
    images
        The number of each row's image.
    step
        A difference that rounding or the rest of the shading may make.
    shared_light
        What the images were matched to.
    fill
        The fill value that most pixels hold.
    fill_share
        Their share of all the pixels.
    """

    sample: Sample
    images: ndarray
    step: float
    shared_light: SharedLight
    fill: ndarray | None = None
    fill_share: float = 0.0

    def without_specks(self) -> "_Pool":
        """Return it without its saturated pixels, if those are few among noisy ones."""
        sample = self.sample
        share = sample.weights @ sample.is_saturated / sample.weights.sum()
        if not 0 < share < MAX_SPECK_SHARE or (sample.pixels == sample.neighbours).mean() > 0.5:
            return self
        kept = ~sample.is_saturated
        return self._replace(sample=sample.take(kept), images=self.images[kept])


def units_conversion(own: PixelSet, shared: PixelSet) -> tuple[float, float]:
    """Return the gain and the bias that take an image's `own` units to the `shared` ones."""
    if own.scale.depth == shared.scale.depth:
        return 1.0, 0.0
    return conversion(own.scale.view, shared.scale.view)


def match_light(
    images: Sequence[tuple[Tones, PixelSet]], units: PixelSet, light: str
) -> tuple[SharedLight, list[Correction]]:
    """Return the light that some images share, and what brings each to it and to these `units`.

    Each image is given as its tones and its own units.
    """
    conversions = [units_conversion(own, units) for _, own in images]
    converted = [tones.scaled(*way) for (tones, _), way in zip(images, conversions, strict=True)]
    shared_light, corrections = fit_shared_light(converted, is_fixed=light == FIXED)
    return shared_light, [
        Correction(factor * gain, shift * gain + bias)
        for (factor, shift), (gain, bias) in zip(conversions, corrections, strict=True)
    ]


def _pooled(images: Sequence[ImageSample], units: PixelSet, weight_by: str, light: str) -> _Pool:
    """Return the pool of some images, whatever their order, in these `units`."""
    images = sorted(images, key=lambda each: (each.tones.levels.median, each.sample.pixels.sum()))
    shared_light, corrections = match_light(
        [(each.tones, each.units) for each in images], units, light
    )
    sizes = np.array([each.pixels if weight_by == "pixel" else 1.0 for each in images])
    parts = []
    fills: dict[tuple[float, ...], float] = {}
    for image, (gain, bias), size in zip(images, corrections, sizes / sizes.sum(), strict=True):
        sample = image.sample.scaled(gain, bias)
        parts.append(sample._replace(weights=sample.weights * size / image.pixels))
        if image.fill is not None:
            factor, shift = units_conversion(image.units, units)
            value = tuple(image.fill.astype(float) * factor + shift)
            fills[value] = fills.get(value, 0) + max(size - parts[-1].weights.sum(), 1e-6)
    numbers = np.repeat(np.arange(len(parts)), [len(part.weights) for part in parts])
    sample, kept = Sample.joined(parts).thinned(_sample_size(units.layout.width))
    errors = [
        each.shading_error * own.gain.mean() for each, own in zip(images, corrections, strict=True)
    ]
    pool = _Pool(sample, numbers[kept], math.hypot(units.scale.step, np.mean(errors)), shared_light)
    if not fills:
        return pool
    fill = max(fills, key=fills.__getitem__)
    return pool._replace(fill=np.array(fill), fill_share=fills[fill])


class ClassFit(NamedTuple):
    """Classes, with the notes on their fit and the score of each k that was tried."""

    classes: Classes
    notices: list[str]
    k_scores: dict[int, float]


def fit_shared_classes(sharing: Sharing, options: ClassOptions) -> ClassFit | None:
    """Fit classes to all the inputs. Returns `None` if none can be read."""
    opaque = [item._replace(reading=item.reading.opaque()) for item in sharing.inputs]
    sharing = dataclasses.replace(sharing, inputs=opaque)
    sampler = partial(sample_for_classes, options=options, images=len(opaque))
    named = list(sharing.samples(sampler, counting=False))
    pool = PixelPool(sharing.reading.range)  # It only settles the units.
    for name, image in named:
        pool.add(name, image.units)
    rejected = pool.rejected()
    sharing.leave_out(rejected)
    images = [image for name, image in named if name not in rejected]
    if not images:
        return None
    units = pool.total() if len(opaque) > 1 else images[0].units
    return fit_classes_to(images, units, options, sharing.reading)


def fit_classes_to(
    images: Sequence[ImageSample], units: PixelSet, options: ClassOptions, reading: ReadingOptions
) -> ClassFit:
    """Return the classes of some images, and what there is to say of the fit.

    Parameters
    ----------
    images
        The sample of each.
    units
        The layout and the scale that they share.
    options
        How to find the classes.
    reading
        How the images were read, which is saved with the classes.
    """
    light = FIXED if any(each.is_fixed for each in images) else AUTO
    pool = _pooled(images, units, options.weight_by, light)
    found = _find(pool.without_specks(), units, options)
    if found.selection.k == 1 and len(found.pool.images) < len(pool.images):
        found = _find(pool, units, options)  # The specks are all that there is to find.
    pool, logarithm, features, labels, discriminant, selection, has_fill = found
    sample = pool.sample
    layout = units.layout
    errors = discriminant.errors(features.means, features.weights, pool.images)
    centres = class_means(labels, features.weights, sample.means)
    shares = np.bincount(labels, sample.weights)
    weights = discriminant.weights
    means = discriminant.means
    if has_fill:
        assert pool.fill is not None
        centres = np.vstack([centres, pool.fill])
        shares = np.append(shares, pool.fill_share)
        weights = np.vstack([weights, np.append(np.zeros(layout.width), NEVER)])
        means = np.vstack([means, logarithm(pool.fill)])
    order = darkest_first(centres)
    shares = shares[order] / shares.sum()
    classes = Classes(
        members_for(centres[order], shares, sample, units, reading),
        shares,
        logarithm,
        Discriminant(weights[order], means[order], discriminant.whitening),
        layout.depth.is_colour,
        {name: getattr(options, name) for name in options.given & {*LABELLING_KEYS}},
        light,
        pool.shared_light,
        float(np.median(errors)),
        int(order.argmax()) if has_fill else None,
    )
    scores = selection.scores if options.k == AUTO else {}
    scores = {count + has_fill: score for count, score in scores.items()}
    # Shades can always be split further. Only classes that stand apart suggest another material.
    is_apart = least_gap(discriminant.means @ discriminant.whitening) > APART
    is_full = options.k == AUTO and len(classes) == options.max_k and is_apart
    notices = [*units.notices, *_notices(classes, options, is_full)]
    return ClassFit(classes, notices, scores)


class _Found(NamedTuple):
    """The classes of a pool's materials, and whether its fill is to get one more."""

    pool: _Pool
    logarithm: Logarithm
    features: Features
    labels: ndarray
    discriminant: Discriminant
    selection: Selection
    has_fill: bool


def _find(pool: _Pool, units: PixelSet, options: ClassOptions) -> _Found:
    """Count the classes of a pool, find them, and fit what tells them apart."""
    is_colour = units.layout.depth.is_colour or units.layout.band_count == 1
    logarithm = logarithm_for(pool.sample, is_colour=is_colour)
    features = Features(pool.sample, logarithm, pool.step, options.brightness, is_colour=is_colour)
    if options.k == AUTO:
        max_k = max(1, options.max_k - (pool.fill is not None))
    else:
        max_k = options.most + 1  # One more than was asked for shows whether that is too few.
    count = count_classes(features, max_k)
    k, has_fill = _number_of_classes(count.selection.k, pool, options)
    labels = find_classes(features, count, k, options.seed)
    discriminant = features.discriminant(labels)
    return _Found(pool, logarithm, features, labels, discriminant, count.selection, has_fill)


def _number_of_classes(chosen: int, pool: _Pool, options: ClassOptions) -> tuple[int, bool]:
    """Return how many classes the materials get, and whether the fill gets one more.

    `chosen` is the number that the mixture finds among the materials.
    """
    if pool.fill is None or options.most == 1:
        return (chosen if options.k == AUTO else options.most), False
    if options.k == AUTO:
        return chosen, True
    if chosen < options.most:  # It was counted among the k.
        return options.most - 1, True
    return options.most, pool.fill_share >= MIN_FILL_SHARE


def members_for(
    centres: ndarray, shares: ndarray, sample: Sample, units: PixelSet, reading: ReadingOptions
) -> Palette:
    """Return the palette of some classes, in colours that can be told apart."""
    members = with_reading(Palette(centres, units.scale, "rgb"), reading)
    shown = members.shown
    if units.layout.shown is not None:
        shown = Composite.of(Points(sample.pixels, sample.weights), units.layout.shown).shown(
            centres
        )
    return dataclasses.replace(members, colors=distinct_colours(shown, shares))


def _notices(classes: Classes, options: ClassOptions, is_full: bool) -> list[str]:
    """Return the notes on the number of classes, which `is_full` if more seem to be there."""
    notices = []
    if classes.fill is not None:
        value = classes.members.centers[classes.fill]
        notices.append(
            f"class {classes.fill} is the pixels that are exactly {value[0]:g}; "
            "if that is padding, exclude it with `nodata=`"
        )
    if options.k != AUTO and len(classes) < options.most:
        notices.append(f"only {len(classes)} class(es) can be told apart, not {options.k}")
    elif is_full:
        notices.append(
            f"k came out at its limit of {options.max_k}; a higher `max_k=` may find more"
        )
    return notices
