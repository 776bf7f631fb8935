"""Fitting classes to marks, in the light of the images that they are to label."""

import dataclasses
import math
from collections.abc import Mapping, Sequence
from functools import partial
from typing import Any, NamedTuple

import numpy as np
from numpy import ndarray

from glscluster.batch.inputs import Input
from glscluster.batch.sharing import Sharing
from glscluster.commands.classify.discriminant import Discriminant, Logarithm
from glscluster.commands.classify.features import MAX_AXES, class_means, logarithm_for
from glscluster.commands.classify.files import LABELLING_KEYS
from glscluster.commands.classify.fitting import (
    ClassFit,
    match_light,
    members_for,
    units_conversion,
)
from glscluster.commands.classify.marks.classifier import Channels, Marking, median_and_range
from glscluster.commands.classify.marks.labelling import PyramidBuilder
from glscluster.commands.classify.marks.pyramid import REACH, plane_names
from glscluster.commands.classify.marks.reading import (
    FitImage,
    read_fit_images,
)
from glscluster.commands.classify.marks.strokes import (
    MarkedClass,
    MarkedPixels,
    classes_of,
    training_pixels,
)
from glscluster.commands.classify.marks.training import Examples, Training, train
from glscluster.commands.classify.model import Classes
from glscluster.commands.classify.options import AUTO, FIXED, ClassOptions
from glscluster.commands.classify.sampling import Sample
from glscluster.commands.classify.shared_light import SharedLight
from glscluster.core.points import spread_over
from glscluster.core.wide.distances import serial_blas
from glscluster.errors import GlsclusterError, InputError, OptionError
from glscluster.image.colour.display import distinct_colours
from glscluster.image.options import ReadingOptions
from glscluster.image.preparing import NoPixelsError
from glscluster.image.source import ImageSource
from glscluster.image.windows import Window
from glscluster.palette.palette import Palette
from glscluster.palette.pooling import PixelSet
from glscluster.parallel.threads import thread_map

LIGHT_SAMPLE_SIZE = 1000  # Of each grid sample.
# Of the offset that classes get without marks. Means are less noisy than pixels, and the smaller
# it is, the less a hue depends on the exposure.
OFFSET_SHARE = 0.3
MAX_CHANNELS = 12
OPPONENT_AXES = np.array([[1, 1, 1], [1, 0, -1], [-1, 2, -1]]) / np.sqrt([[3], [2], [6]])
ROUNDING = 1e-3  # In logarithms.
MIN_CLASS_DEVIATION = 0.01
MIN_SPREAD = 0.3  # Of a usual image's range, in deviations of all the images.
MIN_TRUST = 0.1
MAX_NAMED_STROKES = 3
MAX_NAMED_CLASSES = 8

UNMARKED_PIXELS = 3000
UNMARKED_TILES = 10  # Over all the images. Each has at least one.
TILE_SIDE = 512
DRAWS_PER_PIXEL = 50  # Enough that some fall in the chosen tiles, and are not excluded.


class PixelFeatures(NamedTuple):
    """Some pixels: their numbers among those asked for, their planes and their evened samples."""

    numbers: ndarray
    planes: ndarray
    samples: ndarray

    @classmethod
    def joined(cls, parts: Sequence["PixelFeatures"]) -> "PixelFeatures":
        """Return several as one."""
        return cls(*map(np.concatenate, zip(*parts, strict=True)))

    def take(self, chosen: ndarray) -> "PixelFeatures":
        """Return the `chosen` ones."""
        return PixelFeatures(*(column[chosen] for column in self))


class _Lighting(NamedTuple):
    """The images of a fit in one light. The first three fields go into their `Classes`."""

    light: str
    shared_light: SharedLight
    logarithm: Logarithm
    channels: Channels
    builders: list[PyramidBuilder]
    samples: list[Sample]  # For each image, some of its grid in even light.


def fit_marked_classes(
    sharing: Sharing, options: ClassOptions, marks: Any, names: Mapping[Any, str]
) -> ClassFit:
    """Fit the classes that some `marks` show to the inputs of `sharing`, and give them `names`.

    A first pass reads the marks and each image's light, and a second the marked pixels' features.
    """
    inputs, seen, units = read_fit_images(sharing, options, marks)
    strokes = {n: each.strokes for n, each in enumerate(seen) if each.strokes is not None}
    marked_classes = classes_of(list(strokes.values()), [seen[n].marks for n in strokes], names)
    pixels = training_pixels(strokes, marked_classes)
    if options.k not in (AUTO, len(marked_classes)):
        raise OptionError(f"k is {options.k}, but the marks have {len(marked_classes)} classes")
    with serial_blas():
        lighting = _even_light(seen, units)
        rows = _sample_features(sharing, inputs, lighting.builders, pixels)
        marked = rows.take(np.flatnonzero(rows.numbers >= 0))
        for label in np.setdiff1d(pixels.labels, pixels.labels[marked.numbers]):
            file = seen[pixels.images[pixels.labels == label][0]].marks
            raise InputError(f"{file}: all of {marked_classes[label].title} is on excluded pixels")
        unmarked = rows.take(rows.numbers < 0) if (rows.numbers < 0).any() else marked
        pixels = pixels.take(marked.numbers)
        pixels = pixels._replace(strokes=np.unique(pixels.strokes, return_inverse=True)[1])
        channels = lighting.logarithm(marked.samples) @ lighting.channels.axes.T
        examples = Examples(marked.planes, channels, pixels.labels, pixels.strokes, pixels.images)
        training = train(examples, unmarked.planes, lighting.channels, options.seed)
        guesses = training.classifier.scores(unmarked.planes).argmax(axis=1)
        labels = np.concatenate([pixels.labels, guesses])
        samples = np.vstack([marked.samples, unmarked.samples])
        classes = _colour_classes(samples, labels, guesses, lighting, units, sharing.reading)

    classes = dataclasses.replace(
        classes,
        members=_as_marked(classes.members, marked_classes),
        labelling={name: getattr(options, name) for name in options.given & {*LABELLING_KEYS}},
        marking=Marking(
            training.classifier, [each.keys for each in marked_classes], training.agreement
        ),
    )
    notices = [
        *units.notices,
        *_agreement_notices(training, marked_classes),
        *_stroke_notices(training, pixels, inputs),
    ]
    return ClassFit(classes, notices, {})


def _even_light(seen: Sequence[FitImage], units: PixelSet) -> _Lighting:
    """Fit the light of the images that were `seen`, which share these `units`."""
    light = FIXED if any(each.is_fixed for each in seen) else AUTO
    shared_light, corrections = match_light(
        [(each.grid.tones, each.units) for each in seen], units, light
    )
    lights = [each.grid.shading.then(*own) for each, own in zip(seen, corrections, strict=True)]
    samples = []
    for each, own in zip(seen, lights, strict=True):
        sample = each.grid.sample.take(
            spread_over(len(each.grid.sample.weights), LIGHT_SAMPLE_SIZE)
        )
        samples.append(sample.scaled(*own.at(sample.places)))
    is_colour = units.layout.depth.is_colour or units.layout.band_count == 1
    logarithm = logarithm_for(Sample.joined(samples), is_colour=is_colour)
    logarithm = logarithm._replace(offset=OFFSET_SHARE * logarithm.offset)
    channels = _channels([logarithm(sample.means) for sample in samples])
    builders = [
        PyramidBuilder.of(
            each.grid.sample, own, units_conversion(each.units, units)[0], logarithm, channels
        )
        for each, own in zip(seen, lights, strict=True)
    ]
    return _Lighting(light, shared_light, logarithm, channels, builders, samples)


def _channels(images: Sequence[ndarray]) -> Channels:
    """Return brightness and any hues, or the principal axes of bands, from each image's logs."""
    covariance = np.cov(np.vstack(images).T, bias=True)
    if len(covariance) == 3:
        has_hue = (OPPONENT_AXES @ covariance @ OPPONENT_AXES.T).diagonal()[1:].max() > ROUNDING**2
        axes = OPPONENT_AXES[: 3 if has_hue else 1]
    else:
        deviations = np.sqrt(covariance.diagonal() + ROUNDING**2)
        _, directions = np.linalg.eigh(covariance / np.outer(deviations, deviations))
        axes = directions.T[::-1][:MAX_CHANNELS] / deviations
    variances = (axes @ covariance @ axes.T).diagonal()
    axes = axes / np.sqrt(max(variances[0], variances.max() / 10) + ROUNDING**2)
    middle, spread = np.median([median_and_range(logs @ axes.T) for logs in images], axis=0)
    floors = MIN_SPREAD * np.sqrt(np.abs((axes @ covariance @ axes.T).diagonal())) + ROUNDING
    return Channels(axes, middle, np.maximum(spread, floors))


def _sample_features(
    sharing: Sharing,
    inputs: Sequence[Input],
    builders: Sequence[PyramidBuilder],
    pixels: MarkedPixels,
) -> PixelFeatures:
    """Return the rows of the marked `pixels` and of some unmarked ones, from all the `inputs`."""
    visits = []
    for image, (item, builder) in enumerate(zip(inputs, builders, strict=True)):
        numbers = np.flatnonzero(pixels.images == image)
        sampler = partial(_sample_image, builder, pixels.places[numbers], numbers, len(inputs))
        visits.append((item, sampler))
    outcomes = list(sharing.visit(visits, "Learning from the marks", counting=False))
    parts = []
    for item, outcome in zip(inputs, outcomes, strict=True):
        if isinstance(outcome, GlsclusterError):
            raise InputError(f"{item.name}: {outcome}")
        parts.append(outcome)
    return PixelFeatures.joined(parts)


def _colour_classes(
    samples: ndarray,
    labels: ndarray,
    guesses: ndarray,
    lighting: _Lighting,
    units: PixelSet,
    reading: ReadingOptions,
) -> Classes:
    """Return classes with the means of some labelled `samples`, and the shares of the `guesses`."""
    counts = np.bincount(guesses, minlength=labels.max() + 1) + 1
    shares = counts / counts.sum()
    centres = class_means(labels, np.ones(len(labels)), samples)
    discriminant = _discriminant(lighting.logarithm(samples), labels)
    return Classes(
        members_for(centres, shares, Sample.joined(lighting.samples), units, reading),
        shares,
        lighting.logarithm,
        discriminant,
        units.layout.depth.is_colour,
        light=lighting.light,
        shared_light=lighting.shared_light,
        usual_error=_usual_error(discriminant, lighting),
    )


def _discriminant(logs: ndarray, labels: ndarray) -> Discriminant:
    """Return the classes by colour alone, which is what an image's misfit is measured against."""
    means = class_means(labels, np.ones(len(labels)), logs)
    floor = MIN_CLASS_DEVIATION**2 * np.eye(logs.shape[1])
    within = np.cov((logs - means[labels]).T, bias=True) + floor
    variances, directions = np.linalg.eigh(within)
    whitening = (directions / np.sqrt(variances))[:, ::-1][:, :MAX_AXES]
    places = means @ whitening
    weights = np.column_stack([places @ whitening.T, -(places**2).sum(axis=1) / 2])
    return Discriminant(weights, means, whitening)


def _usual_error(discriminant: Discriminant, lighting: _Lighting) -> float:
    """Return `Classes.usual_error` for the images of the `lighting`."""
    sample = Sample.joined(lighting.samples)
    sizes = [len(each.weights) for each in lighting.samples]
    images = np.repeat(np.arange(len(sizes)), sizes)
    logs = lighting.logarithm(sample.means)
    return float(np.median(discriminant.errors(logs, sample.purity, images)))


def _as_marked(members: Palette, classes: Sequence[MarkedClass]) -> Palette:
    """Return the `members` with the names of these `classes`, and any colours of their paints."""
    colours = members.shown.copy()
    is_painted = np.zeros(len(classes))
    for label, each in enumerate(classes):
        if each.paints[0].colour is not None:
            colours[label] = each.paints[0].colour
            is_painted[label] = 1
    names = [each.name for each in classes]
    return dataclasses.replace(members, names=names, colors=distinct_colours(colours, is_painted))


def _agreement_notices(training: Training, classes: Sequence[MarkedClass]) -> list[str]:
    """Return the notes on how many of the marks that were left out came out right."""
    shares = {each.title: share for each, share in zip(classes, training.agreement, strict=True)}
    untested = [title for title, share in shares.items() if math.isnan(share)]
    titles = [title for title in shares if title not in untested]
    if len(titles) > MAX_NAMED_CLASSES:
        titles.sort(key=shares.__getitem__)  # The worst are then named.
    tested = [f"{title} {shares[title]:.0%}" for title in titles]
    notices = []
    if tested:
        notices.append(
            f"{np.nanmean(training.agreement):.0%} agreement with the marks when whole "
            f"{training.left_out} are left out of the fit ({_first_few(tested)})"
        )
    if untested:
        notices.append(f"a single stroke cannot be checked; add one of {_first_few(untested)}")
    return notices


def _first_few(items: Sequence[str]) -> str:
    """Return a list of at most `MAX_NAMED_CLASSES` items, which says how many more there are."""
    text = ", ".join(items[:MAX_NAMED_CLASSES])
    more = len(items) - MAX_NAMED_CLASSES
    return f"{text} and {more} more" if more > 0 else text


def _stroke_notices(training: Training, pixels: MarkedPixels, inputs: Sequence[Input]) -> list[str]:
    """Return a note on any strokes, but for specks, that look like another class's."""
    sizes = np.bincount(pixels.strokes)
    suspects = np.flatnonzero((training.trust < MIN_TRUST) & (sizes >= np.median(sizes) / 2))
    places = []
    for stroke in sorted(suspects, key=training.trust.__getitem__)[:MAX_NAMED_STROKES]:
        middle = np.flatnonzero(pixels.strokes == stroke)[sizes[stroke] // 2]
        row, column = pixels.places[middle]
        places.append(f"x={column}, y={row} in {inputs[pixels.images[middle]].name}")
    if not places:
        return []
    where = "; ".join(places)
    return [f"{len(suspects)} stroke(s) look like another class, and count little: {where}"]


def _sample_image(
    builder: PyramidBuilder, places: ndarray, numbers: ndarray, images: int, source: ImageSource
) -> PixelFeatures:
    """Return the included ones of some marked pixels, and unmarked ones with the number -1.

    `places` has the row and column of each marked pixel, and `numbers` its number. The unmarked
    pixels are shared among so many `images`.
    """
    unmarked = _unmarked_places(source, images)
    places = np.vstack([places, unmarked])
    numbers = np.append(numbers, np.full(len(unmarked), -1))
    tiles = _tiles_of(places, source)

    def sample(tile: int) -> PixelFeatures:
        return _features_at(places[tiles == tile], numbers[tiles == tile], builder, source)

    return PixelFeatures.joined(thread_map(sample, np.unique(tiles).tolist()))


def _tiles_of(places: ndarray, source: ImageSource) -> ndarray:
    """Return the number of the tile that holds each of `places`. Each is about `TILE_SIDE`."""
    counts = np.maximum(1, np.rint(np.divide(source.shape, TILE_SIDE))).astype(int)
    return places * counts // source.shape @ (counts[1], 1)


def _unmarked_places(source: ImageSource, images: int) -> ndarray:
    """Return an image's share of random pixels. They lie in few tiles, as each needs a pyramid."""
    count = math.ceil(UNMARKED_PIXELS / images)
    places = np.random.default_rng(0).integers(0, source.shape, (DRAWS_PER_PIXEL * count, 2))
    sample = source.sample
    if sample.included is not None:
        is_included = sample.included[*(places * sample.shape // source.shape).T]
        places = places[is_included] if is_included.any() else places
    tiles = _tiles_of(places, source)
    chosen = list(dict.fromkeys(tiles[:count].tolist()))[: math.ceil(UNMARKED_TILES / images)]
    return places[np.isin(tiles, chosen)][:count]


def _features_at(
    places: ndarray, numbers: ndarray, builder: PyramidBuilder, source: ImageSource
) -> PixelFeatures:
    """Return the rows of those `places`, which lie close together, that are not excluded."""
    window = Window(*(slice(int(each.min()), int(each.max()) + 1) for each in places.T))
    image = source.sample
    if source.is_streamed:
        try:
            around = window.grown(REACH).within(Window.whole(source.shape))
            image = source.read(around, counting=False)
        except NoPixelsError:
            count = len(plane_names(len(builder.axes)))
            return PixelFeatures(
                numbers[:0], np.empty((0, count)), np.empty((0, image.points.width))
            )
    indices = image.counted.places_of((places - image.corner) @ (image.shape[1], 1))
    is_included = indices < len(image.points)
    places = places[is_included]
    pyramid, outer = builder.pyramid(image, window, source.shape)
    gains, biases = builder.light.at((places + 0.5) / source.shape)
    samples = image.points.rows[indices[is_included]] * gains + biases
    return PixelFeatures(numbers[is_included], pyramid.at(*(places - outer.corner).T), samples)
