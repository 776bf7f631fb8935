"""The centres against which a clustering is measured. Labels alone do not say where they are."""

import dataclasses
from typing import Any

import numpy as np
from numpy import ndarray

from glscluster.commands.evaluate.options import CENTRE_SOURCES, EvaluateOptions
from glscluster.errors import InputError, OptionError
from glscluster.image.colour.display import distinct_colours
from glscluster.image.colour.scale import rescaled
from glscluster.image.colour.spaces import Space
from glscluster.image.image import Image
from glscluster.image.options import ReadingOptions
from glscluster.image.source import read_image
from glscluster.labels.reading import MAX_LABELS
from glscluster.labels.records import Record
from glscluster.measures.agreement import Partition, cross_tabulate, partition_by_point
from glscluster.measures.formulas import PEAK
from glscluster.options import Source, parse_hex
from glscluster.palette.files import load_centres
from glscluster.palette.json_format import scale_from_json
from glscluster.palette.palette import Palette, translucent

# One of `CENTRE_SOURCES`, a palette, or rows in the image's own units.
Centres = str | Palette | ndarray


def centres_asked(options: EvaluateOptions) -> Centres | None:
    """Return what `centers` stands for, reading any file that it names."""
    given = options.centers
    if not options.has_own_centres:
        return given
    wanted = f"`centers=` must be {', '.join(CENTRE_SOURCES)}, a palette, or a row for each cluster"
    try:
        is_sequence = isinstance(given, ndarray | list | tuple)
        if not is_sequence or all(isinstance(item, str) for item in given):
            given = load_centres(given)
        if isinstance(given, Palette):
            return given
        rows = np.array(given, float)
    except InputError:
        raise
    except (ValueError, TypeError) as error:
        raise OptionError(wanted) from error
    if rows.ndim not in (1, 2) or not 1 <= len(rows) <= MAX_LABELS or not np.isfinite(rows).all():
        raise OptionError(f"{wanted}, of finite numbers and at most {MAX_LABELS:,}")
    return rows.reshape(len(rows), -1)


def reading_for(centres: Centres, reading: ReadingOptions) -> ReadingOptions:
    """Return how to read an image for these centres. Opaque ones ignore a pixel's opacity."""
    if isinstance(centres, str):
        return reading
    if isinstance(centres, Palette):
        reading = reading.inheriting(centres.reading)
        is_opaque = centres.alpha is None
    else:
        is_opaque = centres.shape[1] <= 3
    return reading.inheriting({"alpha": "cut"}) if is_opaque else reading


def given_palette(centres: Palette | ndarray, image: Image, reading: ReadingOptions) -> Palette:
    """Return the user's own centres as a palette in the image's units."""
    layout = image.layout
    if isinstance(centres, Palette):
        return centres.rescaled_to_image(image.scale, layout.width, range_given=bool(reading.range))
    values = centres.shape[1]
    if values == layout.band_count == 1:
        return palette_of(centres.repeat(3, axis=1), image)
    if values == layout.band_count < layout.width:  # Two bands that are shown as red and green.
        return palette_of(np.pad(centres, [(0, 0), (0, 1)]), image)
    has_alpha = values == 4 and layout.width == 3
    if values != layout.width and not has_alpha:
        raise InputError(
            f"it has {layout.band_count} band(s), and each of `centers=` has {values} value(s)"
        )
    return palette_of(centres, image)


def palette_of(rows: ndarray, image: Image) -> Palette:
    """Return the palette of centres that are like the image's points, but may end in an alpha."""
    space = Space("rgb", image.scale, has_alpha=rows.shape[1] > image.layout.width)
    palette = dataclasses.replace(Palette.of_rows(rows, space), color_space=None)
    if image.composite is None:
        return palette
    colours = distinct_colours(image.composite.shown(palette.centers), np.ones(len(rows)))
    return dataclasses.replace(palette, colors=colours)


def recorded_palette(record: Record | None) -> Palette:
    """Return the palette that one of our pictures was made with."""
    if record is None:
        raise InputError('it has no record; use `centers="means"` or `centers="picture"`')
    try:
        result: dict[str, Any] = record.result or {}
        clusters = result["clusters"]
        centres = np.array([cluster["center"] for cluster in clusters], float)
        opacities = np.array([cluster.get("alpha", PEAK) for cluster in clusters], float)
        return Palette(
            centres.reshape(len(clusters), -1),
            scale_from_json(record.scale or {}),
            result["color_space"],
            names=[cluster["name"] for cluster in clusters],
            origin=result["palette_id"],
            alpha=translucent(opacities),
            colors=np.array([parse_hex(cluster["hex"]) for cluster in clusters], np.uint8),
        )
    except (LookupError, TypeError, ValueError, AttributeError) as error:
        raise InputError('its record is damaged; use `centers="means"`') from error


def shown_centres(
    picture: Source, clusters: Partition, image: Image, reading: ReadingOptions
) -> ndarray:
    """Return the colour in which a picture shows each of its clusters, in the image's units."""
    if image.composite is not None:
        raise InputError('its colours are no centres of the image\'s bands; use `centers="means"`')
    alpha = "soft" if image.layout.has_alpha else "cut"
    own_reading = ReadingOptions(icc=reading.icc, alpha=alpha, max_pixels=reading.max_pixels)
    shown = read_image(picture, own_reading)
    if shown.layout.width != 3:
        raise InputError('it has no colours; use `centers="means"`')
    pairs = cross_tabulate(clusters, partition_by_point(shown))
    rows = np.zeros((clusters.size, shown.points.width))
    rows[pairs.rows] = shown.points.rows[pairs.columns]
    if shown.scale.depth != image.scale.depth:
        rows[:, :3] = rescaled(rows[:, :3], shown.scale.view, image.scale.view)
    return rows
