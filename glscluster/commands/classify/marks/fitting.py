"""Fitting classes to marks. One pass over the images finds their light, and one their planes."""

import dataclasses
import math
from collections.abc import Mapping, Sequence
from contextlib import suppress
from functools import partial
from typing import Any, NamedTuple

import numpy as np
from numpy import ndarray

from glscluster.batch.inputs import Input
from glscluster.batch.sharing import Sharing
from glscluster.commands.classify.discriminant import Discriminant, Logarithm
from glscluster.commands.classify.exposure import Exposure, Histogram, match_exposures
from glscluster.commands.classify.features import MAX_AXES, class_means, logarithm_for
from glscluster.commands.classify.files import LABELLING_KEYS
from glscluster.commands.classify.fitting import ClassFit, _is_fixed, sketch_for
from glscluster.commands.classify.light import conversion
from glscluster.commands.classify.marks.classifier import Channels, Marking, median_and_range
from glscluster.commands.classify.marks.labelling import Viewer
from glscluster.commands.classify.marks.pyramid import REACH
from glscluster.commands.classify.marks.reading import match_marks, read_marks
from glscluster.commands.classify.marks.strokes import Paint, Strokes
from glscluster.commands.classify.marks.training import Examples, Training, train
from glscluster.commands.classify.model import Classes
from glscluster.commands.classify.naming import names_for
from glscluster.commands.classify.options import AUTO, FIXED, MAX_CLASSES, ClassOptions
from glscluster.commands.classify.sampling import Sample
from glscluster.commands.classify.sketch import Sketch, exposed
from glscluster.core.points import Points, spread_over
from glscluster.errors import InputError, OptionError, printable
from glscluster.files import about, path_of
from glscluster.image.colour.display import distinct_colours
from glscluster.image.preparing import NoPixelsError
from glscluster.image.source import ImageSource
from glscluster.image.windows import Window
from glscluster.options import folded
from glscluster.palette.fitting import with_reading
from glscluster.palette.palette import Palette
from glscluster.palette.pooling import PixelPool, PixelSet
from glscluster.parallel.threads import thread_map

MAX_UNMARKED_IMAGES = 8
UNMARKED_PIXELS = 3000
UNMARKED_TILES = 12  # Over all the images. Each has at least one.
TILE = 384
MAX_STROKE_PIXELS = 2000
MARKED_PIXELS = 1600  # Over all the classes,
MIN_CLASS_PIXELS = 200  # unless that leaves each fewer than this.
MAX_CHANNELS = 12
OPPONENT_AXES = np.array([[1, 1, 1], [1, 0, -1], [-1, 2, -1]]) / np.sqrt([[3], [2], [6]])
MIN_HUE = 1e-3  # A deviation of less, in logarithms, is rounding.
MIN_TRUST = 0.1
MAX_NAMED_STROKES = 3


class _Seen(NamedTuple):
    """What the first pass keeps of an image.

    Attributes
    ----------
    item, marks
        The image, and what messages call its marks.
    units
        Its layout and scale, with one pixel.
    strokes
        Those on it, if any.
    """

    item: Input
    marks: str
    units: PixelSet
    sketch: Sketch
    is_fixed: bool
    strokes: Strokes | None


class _Rows(NamedTuple):
    """Some pixels: their numbers among those asked for, their planes and their evened samples."""

    numbers: ndarray
    planes: ndarray
    samples: ndarray


def fit_marked_classes(
    sharing: Sharing, options: ClassOptions, marks: Any, names: Mapping[str, str]
) -> ClassFit:
    """Fit the classes that some `marks` show to all the inputs.

    Parameters
    ----------
    sharing
        The inputs, and the workers that read them.
    options
        `light`, `seed` and the options that are saved with the classes count.
    marks
        As `match_marks` takes them.
    names
        The user's, by paint.
    """
    seen, units = _first_pass(sharing, options, marks)
    with about(marks, "the marks"):
        paints, given_names, strokes = _classes_of(seen, names)
    if options.k not in (AUTO, len(paints)):
        raise OptionError(f"k is {options.k}, but the marks have {len(paints)} classes")

    light = FIXED if any(each.is_fixed for each in seen) else AUTO
    histogram, logarithm, channels, viewers, samples = _even_light(seen, units, light)
    look = partial(_second_pass, images=len(seen))
    visits = [
        (each.item, partial(look, viewer, own))
        for each, viewer, own in zip(seen, viewers, strokes, strict=True)
    ]
    found = list(sharing.visit(visits, "Learning from the marks", counting=False))
    if failed := [
        (each.item, rows)
        for each, rows in zip(seen, found, strict=True)
        if isinstance(rows, Exception)
    ]:
        raise InputError(f"{failed[0][0].name}: {failed[0][1]}")

    marked = [rows for rows, _ in found]
    unmarked = np.vstack([rows.planes for _, rows in found])
    places = np.vstack([own[rows.numbers] for own, rows in zip(strokes, marked, strict=True)])
    labels = places[:, LABEL]
    for label in np.setdiff1d(range(len(paints)), labels):
        with about(marks, "the marks"):
            raise InputError(f"those of {paints[label][0].keys[0]} all lie on excluded pixels")
    images = np.repeat(np.arange(len(seen)), [len(rows.numbers) for rows in marked])
    pixels = np.vstack([rows.samples for rows in marked])
    examples = Examples(
        np.vstack([rows.planes for rows in marked]),
        logarithm(pixels) @ channels.axes.T,
        labels,
        np.unique(places[:, STROKE], return_inverse=True)[1],
        images,
    )
    training = train(
        examples, unmarked if len(unmarked) else examples.planes, channels, options.seed
    )

    guesses = training.classifier.scores(unmarked).argmax(axis=1)
    pixels = np.vstack([pixels, *(rows.samples for _, rows in found)])
    every = np.concatenate([labels, guesses])
    discriminant = _discriminant(logarithm(pixels), every)
    shares = np.bincount(guesses, minlength=len(paints)) + 1.0
    members = Palette(
        class_means(every, np.ones(len(every)), pixels), units.scale, "rgb", given_names
    )
    keys = [list(dict.fromkeys(key for paint in own for key in paint.keys)) for own in paints]
    classes = Classes(
        _coloured(with_reading(members, sharing.reading), paints),
        shares / shares.sum(),
        logarithm,
        discriminant,
        units.layout.depth.is_colour,
        {name: getattr(options, name) for name in options.given & {*LABELLING_KEYS}},
        light,
        histogram,
        _usual_error(discriminant, logarithm, samples, light),
        marking=Marking(training.classifier, keys, training.agreement),
    )
    notices = [
        *units.notices,
        *_agreement_notices(
            training, [name or own[0] for name, own in zip(given_names, keys, strict=True)]
        ),
        *_stroke_notices(training, examples, places, seen),
    ]
    return ClassFit(classes, notices, {})


def _first_pass(
    sharing: Sharing, options: ClassOptions, marks: Any
) -> tuple[list[_Seen], PixelSet]:
    """Sketch the marked images and some others, and return them with the units that they share."""
    inputs = [item._replace(reading=item.reading.opaque()) for item in sharing.inputs]
    matched = match_marks(marks, inputs)
    # Only a file's first page is sure to be marked, but marks may have pages too.
    firsts = {item.path: number for number, item in reversed(list(enumerate(inputs)))}
    others = [
        number for number, own in enumerate(matched) if own is None and not inputs[number].error
    ]
    chosen = {others[each] for each in spread_over(len(others), MAX_UNMARKED_IMAGES)}
    chosen |= {number for number, own in enumerate(matched) if own is not None}
    numbers = sorted(chosen)
    jobs = [
        (
            inputs[n],
            partial(_see, options, inputs[n].absolute(), matched[n], firsts[inputs[n].path] == n),
        )
        for n in numbers
    ]
    outcomes = sharing.visit(jobs, "Reading the marks", counting=False)

    seen = []
    pool = PixelPool(sharing.reading.range)  # It only settles the units.
    for number, outcome in zip(numbers, list(outcomes), strict=True):
        if isinstance(outcome, _Seen):
            seen.append(outcome._replace(item=inputs[number]))
            pool.add(inputs[number].name, outcome.units)
        elif isinstance(outcome, _MarksError):
            raise InputError(str(outcome))
        elif matched[number] is not None:  # Any other fails when it is to be labelled.
            raise InputError(f"{inputs[number].name}: {outcome}")
    rejected = pool.rejected()
    for each in seen:
        if each.strokes is not None and each.item.name in rejected:
            raise InputError(f"{each.item.name}: {rejected[each.item.name]}")
    sharing.leave_out(rejected)
    seen = [each for each in seen if each.item.name not in rejected]
    if not any(each.strokes is not None for each in seen):
        raise OptionError("`marks=` has marks for no image")
    return seen, pool.total() if len(seen) > 1 else seen[0].units


class _MarksError(InputError):
    """A file of marks cannot be used. The message names it."""


def _see(
    options: ClassOptions, item: Input, marks: Any, is_first_page: bool, source: ImageSource
) -> _Seen:
    """Return what the first pass keeps of one image."""
    image = source.sample
    path = path_of(marks)
    name = printable(path.name) if path else ""
    strokes = None
    if marks is not None:
        try:
            strokes = read_marks(marks, item, source, is_first_page)
        except InputError as error:
            raise _MarksError(f"the marks {name or 'of ' + item.name}: {error}") from error
    if strokes is not None:
        strokes = strokes.take(_thinned(strokes.numbers, MAX_STROKE_PIXELS))
    one_pixel = Points(image.points.rows[:1].copy())
    units = PixelSet(one_pixel, image.layout, image.extent, image.scale, has_excluded=False)
    sketch = sketch_for(image, options)
    return _Seen(
        Input(item.path, item.relative),
        name,
        units,
        sketch,
        _is_fixed(image, options),
        strokes,
    )


def _thinned(groups: ndarray, most: int) -> ndarray:
    """Return the indices of at most so many rows from each of their `groups`, in order."""
    order = np.argsort(groups, kind="stable")
    parts = np.split(order, np.flatnonzero(np.diff(groups[order])) + 1)
    return np.sort(np.concatenate([part[spread_over(len(part), most)] for part in parts]))


# The columns of a table of marked pixels.
ROW = 0
COLUMN = 1
LABEL = 2
STROKE = 3


def _classes_of(
    seen: Sequence[_Seen], names: Mapping[str, str]
) -> tuple[list[list[Paint]], list[str], list[ndarray]]:
    """Return each class's paints, its name, and each image's table of marked pixels.

    Paints of one name are one class. Classes are in the order of their first paints' keys.
    """
    used = [
        each.strokes.paints[number]
        for each in seen
        if each.strokes is not None
        for number in np.unique(each.strokes.numbers)
    ]
    paints: list[Paint] = []
    for paint in dict.fromkeys(used):
        if not any(map(paint.is_same_as, paints)):
            paints.append(paint)
    paints.sort(key=lambda paint: (paint.value or 0, folded(paint.keys[0])))
    own_names = names_for([paint.keys for paint in paints], [paint.name for paint in paints], names)
    classes: dict[str | int, list[int]] = {}
    for number, name in enumerate(own_names):
        classes.setdefault(folded(name) or number, []).append(number)
    if not 2 <= len(classes) <= MAX_CLASSES:
        files = ", ".join([each.marks for each in seen if each.marks][:3])
        found = (
            f"only one class, {paints[0].keys[0]},"
            if len(classes) == 1
            else f"{len(classes)} classes"
        )
        raise InputError(
            f"there {'is' if len(classes) == 1 else 'are'} {found} in {files or 'them'}; "
            f"mark from 2 to {MAX_CLASSES}, the background too"
        )
    label_of = {
        paint: next(
            n
            for n, own in enumerate(classes.values())
            if any(paint.is_same_as(paints[m]) for m in own)
        )
        for paint in set(used)
    }

    tables = []
    count = 0
    for image, each in enumerate(seen):
        if each.strokes is not None:
            rows, columns, numbers, own = each.strokes
            labels = np.array([label_of.get(paint, 0) for paint in own], int)[numbers]
            tables.append(
                np.column_stack([rows, columns, labels, numbers + count, np.full(len(rows), image)])
            )
            count += len(own)
    table = np.vstack(tables)
    table = table[_thinned(table[:, LABEL], max(MIN_CLASS_PIXELS, MARKED_PIXELS // len(classes)))]
    return (
        [[paints[number] for number in own] for own in classes.values()],
        [own_names[own[0]] for own in classes.values()],
        [table[table[:, -1] == image] for image in range(len(seen))],
    )


def _even_light(
    seen: Sequence[_Seen], units: PixelSet, light: str
) -> tuple[Histogram, Logarithm, Channels, list[Viewer], list[Sample]]:
    """Return what the images' light is matched to, and each one's viewer and evened sample."""
    conversions = [
        conversion(each.units.scale.view, units.scale.view)
        if each.units.scale.depth != units.scale.depth
        else (1.0, 0.0)
        for each in seen
    ]
    levels = [each.sketch.levels.scaled(*way) for each, way in zip(seen, conversions, strict=True)]
    if light == FIXED:
        histogram = Histogram.of(levels)
        exposures = [Exposure()] * len(seen)
    else:
        histogram, exposures = match_exposures(levels)
    lights = [
        exposed(each.sketch.shading.then(*own), each.sketch.tint, exposure)
        for each, own, exposure in zip(seen, conversions, exposures, strict=True)
    ]
    samples = [
        each.sketch.sample.scaled(*own.at(each.sketch.sample.places))
        for each, own in zip(seen, lights, strict=True)
    ]
    is_colour = units.layout.depth.is_colour or units.layout.band_count == 1
    logarithm = logarithm_for(Sample.joined(samples), is_colour=is_colour)
    channels = _channels([logarithm(sample.means) for sample in samples])
    viewers = [
        Viewer.of(each.sketch.sample, own, factor, logarithm, channels)
        for each, own, (factor, _) in zip(seen, lights, conversions, strict=True)
    ]
    return histogram, logarithm, channels, viewers, samples


def _channels(images: Sequence[ndarray]) -> Channels:
    """Return brightness and any hues, or the principal axes of bands, from each image's logs."""
    covariance = np.cov(np.vstack(images).T, bias=True)
    if len(covariance) == 3:
        has_hue = (OPPONENT_AXES @ covariance @ OPPONENT_AXES.T).diagonal()[1:].max() > MIN_HUE**2
        axes = OPPONENT_AXES[: 3 if has_hue else 1]
    else:
        deviations = np.sqrt(covariance.diagonal() + MIN_HUE**2)
        _, directions = np.linalg.eigh(covariance / np.outer(deviations, deviations))
        axes = directions.T[::-1][:MAX_CHANNELS] / deviations
    variances = (axes @ covariance @ axes.T).diagonal()
    axes = axes / np.sqrt(max(variances[0], variances.max() / 10) + MIN_HUE**2)
    middle, spread = np.median([median_and_range(logs @ axes.T) for logs in images], axis=0)
    floors = 0.3 * np.sqrt(np.abs((axes @ covariance @ axes.T).diagonal())) + MIN_HUE
    return Channels(axes, middle, np.maximum(spread, floors))


def _second_pass(
    viewer: Viewer, marked: ndarray, source: ImageSource, images: int
) -> tuple[_Rows, _Rows]:
    """Return what is found at an image's `marked` pixels, and at its share of the unmarked ones."""
    height, width = source.shape
    across = math.ceil(width / TILE)
    # Unmarked pixels come from a few tiles, among those of the sample that hold any pixel.
    count = math.ceil(UNMARKED_PIXELS / images)
    rng = np.random.default_rng(0)
    drawn = rng.integers(0, source.shape, (50 * count, 2))
    if source.sample.included is not None:
        drawn = drawn[source.sample.included[*(drawn * source.sample.shape // source.shape).T]]
    tiles = drawn // TILE @ (across, 1)
    firsts = np.sort(np.unique(tiles, return_index=True)[1])
    drawn = drawn[np.isin(tiles, tiles[firsts[: math.ceil(UNMARKED_TILES / images)]])][:count]
    places = np.vstack([marked[:, [ROW, COLUMN]], drawn])
    tiles = places // TILE @ (across, 1)
    if not source.is_streamed and height * width <= 4 * TILE**2:
        tiles[:] = 0

    def look(tile: int) -> _Rows | None:
        (numbers,) = np.nonzero(tiles == tile)
        window = Window(
            *(slice(int(each.min()), int(each.max()) + 1) for each in places[numbers].T)
        )
        with suppress(NoPixelsError):
            image = source.sample
            if source.is_streamed:
                image = source.read(
                    window.grown(REACH).within(Window.whole(source.shape)), counting=False
                )
            rows, columns = (places[numbers] - image.corner).T
            if image.included is not None:
                kept = image.included[rows, columns]
                numbers = numbers[kept]
                rows, columns = (places[numbers] - image.corner).T
            pyramid, outer = viewer.pyramid(image, window, source.shape)
            samples = image.points.rows[image.counted.places_of(rows * image.shape[1] + columns)]
            gains, biases = viewer.light.at((places[numbers] + 0.5) / source.shape)
            planes = pyramid.at(*(places[numbers] - outer.corner).T)
            return _Rows(numbers, planes, samples * gains + biases)
        return None

    parts = [part for part in thread_map(look, np.unique(tiles).tolist()) if part]
    if not parts:
        raise NoPixelsError("too few of its pixels are included to learn from")
    rows = _Rows(*map(np.concatenate, zip(*parts, strict=True)))
    order = np.argsort(rows.numbers)
    own, others = np.split(order, [(rows.numbers < len(marked)).sum()])
    return _Rows(*(each[own] for each in rows)), _Rows(*(each[others] for each in rows))


def _discriminant(logs: ndarray, labels: ndarray) -> Discriminant:
    """Return the classes by colour alone, which is what an image's misfit is measured against."""
    means = class_means(labels, np.ones(len(labels)), logs)
    within = np.cov((logs - means[labels]).T, bias=True) + 0.01**2 * np.eye(logs.shape[1])
    variances, directions = np.linalg.eigh(within)
    whitening = (directions / np.sqrt(variances))[:, ::-1][:, :MAX_AXES]
    places = means @ whitening
    weights = np.column_stack([places @ whitening.T, -(places**2).sum(axis=1) / 2])
    return Discriminant(weights, means, whitening)


def _usual_error(
    discriminant: Discriminant, logarithm: Logarithm, samples: Sequence[Sample], light: str
) -> float:
    """Return `Classes.usual_error`, from each image's evened sample."""
    sample = Sample.joined([each.take(spread_over(len(each.purity), 500)) for each in samples])
    images = np.repeat(np.arange(len(samples)), [min(len(each.purity), 500) for each in samples])
    logs = logarithm(sample.means)
    if light == AUTO:
        logs = logs - discriminant.casts(logs, sample.purity, images)[images]
    return float(np.median(discriminant.errors(logs, sample.purity, images)))


def _coloured(members: Palette, paints: Sequence[Sequence[Paint]]) -> Palette:
    """Return the `members` in the colours of their paints, or else in distinct ones."""
    painted = np.array([own[0].colour is not None for own in paints])
    colours = members.shown.copy()
    for label in np.flatnonzero(painted):
        colours[label] = paints[label][0].colour
    return dataclasses.replace(members, colors=distinct_colours(colours, painted.astype(float)))


def _agreement_notices(training: Training, names: Sequence[str]) -> list[str]:
    """Return the notes on how many of the marks that were left out came out right."""
    pairs = list(zip(names, training.agreement, strict=True))
    notices = []
    if tested := [f"{name} {share:.0%}" for name, share in pairs if not math.isnan(share)]:
        notices.append(
            f"{np.nanmean(training.agreement):.0%} agreement with marks on {training.left_out} "
            f"that were left out of the fit ({', '.join(tested)})"
        )
    if untested := [name for name, share in pairs if math.isnan(share)]:
        notices.append(
            f"one stroke cannot be left out and checked; add one of {', '.join(untested)}"
        )
    return notices


def _stroke_notices(
    training: Training, examples: Examples, places: ndarray, seen: Sequence[_Seen]
) -> list[str]:
    """Return a note on the strokes that look like another class's, given the table of the marks."""
    sizes = np.bincount(examples.strokes)
    (suspects,) = np.nonzero((training.trust < MIN_TRUST) & (sizes >= np.median(sizes) / 2))
    where = []
    for stroke in sorted(suspects, key=training.trust.__getitem__)[:MAX_NAMED_STROKES]:
        (own,) = np.nonzero(examples.strokes == stroke)
        middle = own[len(own) // 2]
        image = seen[examples.images[middle]].item.name
        where.append(f"x={places[middle, COLUMN]}, y={places[middle, ROW]} in {image}")
    if not where:
        return []
    return [
        f"{len(suspects)} stroke(s) look like another class and count little: {'; '.join(where)}"
    ]
