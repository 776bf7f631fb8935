"""The centres against which a clustering is measured. Labels alone do not say where they are."""

import dataclasses
from typing import Any

import numpy as np
from numpy import ndarray

from glscluster.errors import InputError, OptionError
from glscluster.image.colour.display import told_apart
from glscluster.image.colour.scale import rescaled
from glscluster.image.colour.spaces import Space
from glscluster.image.image import Image
from glscluster.image.options import ReadingOptions
from glscluster.image.reading import read_image
from glscluster.labels.reading import MOST_LABELS, classes_of
from glscluster.labels.records import Record
from glscluster.measures.agreement import Partition, cross_tabulate
from glscluster.measures.formulas import PEAK
from glscluster.options import Source, parse_hex
from glscluster.palette.files import PaletteSource, load_palette
from glscluster.palette.json_format import scale_from_json
from glscluster.palette.options import CENTER_SOURCES
from glscluster.palette.palette import Palette, translucent

# One of `CENTER_SOURCES`, a palette, or rows in the image's own units.
Centres = str | Palette | ndarray


def centres_asked(given: PaletteSource | None) -> Centres | None:
    """What `centers=` stands for."""
    if given is None or (isinstance(given, str) and given in CENTER_SOURCES):
        return given
    wanted = f"`centers=` must be {', '.join(CENTER_SOURCES)}, a palette, or a row for each cluster"
    try:
        if not isinstance(given, ndarray | list | tuple) or all(isinstance(e, str) for e in given):
            return load_palette(given)
        rows = np.array(given, float)
    except InputError:
        raise
    except (ValueError, TypeError) as error:
        raise OptionError(wanted) from error
    if rows.ndim not in (1, 2) or not 1 <= len(rows) <= MOST_LABELS or not np.isfinite(rows).all():
        raise OptionError(f"{wanted}, of finite numbers and at most {MOST_LABELS:,}")
    return rows.reshape(len(rows), -1)


def reading_for(centres: Centres | None, reading: ReadingOptions) -> ReadingOptions:
    """As in `cluster`, opaque centres measure a translucent pixel by its colour alone."""
    if isinstance(centres, Palette):
        reading = reading.inheriting(centres.reading)
        return reading.inheriting({"alpha": "cut"}) if centres.alpha is None else reading
    is_opaque = isinstance(centres, ndarray) and centres.shape[1] <= 3
    return reading.inheriting({"alpha": "cut"}) if is_opaque else reading


def given_palette(centres: Palette | ndarray, image: Image, reading: ReadingOptions) -> Palette:
    """In the image's units."""
    if isinstance(centres, Palette):
        return centres.suited_to(image.scale, image.layout.width, range_given=bool(reading.range))
    bands, width = len(image.layout.bands), centres.shape[1]
    if width == bands < 3:  # As in images, one band is grey, and two are red and green.
        centres = centres.repeat(3, axis=1) if bands == 1 else np.pad(centres, [(0, 0), (0, 1)])
    elif width != image.layout.width and (width, image.layout.width) != (4, 3):
        raise InputError(f"it has {bands} band(s), and each of `centers=` has {width} value(s)")
    return palette_of(centres, image)


def palette_of(rows: ndarray, image: Image) -> Palette:
    """From samples like the image's, which may end in an alpha."""
    space = Space("rgb", image.scale, has_alpha=rows.shape[1] > image.layout.width)
    palette = Palette.of_rows(rows, space)
    if image.composite is None:
        return dataclasses.replace(palette, color_space=None)
    colours = told_apart(image.composite.shown(palette.centers), np.ones(len(rows)))
    return dataclasses.replace(palette, color_space=None, colors=colours)


def recorded_palette(record: Record) -> Palette:
    try:
        result: dict[str, Any] = record.result or {}
        clusters = result["clusters"]
        return Palette(
            np.array([cluster["center"] for cluster in clusters], float).reshape(len(clusters), -1),
            scale_from_json(record.scale or {}),
            result["color_space"],
            [cluster["name"] for cluster in clusters],
            origin=result["palette_id"],
            alpha=translucent(np.array([each.get("alpha", PEAK) for each in clusters], float)),
            colors=np.array([parse_hex(cluster["hex"]) for cluster in clusters], np.uint8),
        )
    except (LookupError, TypeError, ValueError, AttributeError) as error:
        raise InputError('its record is damaged; use `centers="means"`') from error


def shown_centres(
    picture: Source, classes: Partition, image: Image, reading: ReadingOptions
) -> ndarray:
    """The colour in which the picture shows each class, in the image's units."""
    if image.composite is not None:
        raise InputError('its colours are no centres of the image\'s bands; use `centers="means"`')
    alpha = "soft" if image.layout.has_alpha else "cut"
    shown = read_image(
        picture, ReadingOptions(icc=reading.icc, alpha=alpha, max_pixels=reading.max_pixels)
    )
    if shown.layout.width != 3:
        raise InputError('it has no colours; use `centers="means"`')
    pairs = cross_tabulate(classes, classes_of(shown))
    rows = np.zeros((classes.size, shown.points.width))
    rows[pairs.rows] = shown.points.rows[pairs.columns]
    if shown.scale.depth != image.scale.depth:
        rows[:, :3] = rescaled(rows[:, :3], shown.scale.view, image.scale.view)
    return rows
