"""Saved classes: a palette's JSON, with how each class is scored."""

import dataclasses
import os
from collections.abc import Container, Hashable
from pathlib import Path
from typing import Any

import numpy as np
from numpy import ndarray

from glscluster.commands.classify.discriminant import Discriminant, Logarithm
from glscluster.commands.classify.exposure import BINS, Histogram
from glscluster.commands.classify.features import MAX_AXES
from glscluster.commands.classify.marks.classifier import marking_from_json, marking_to_json
from glscluster.commands.classify.model import Classes
from glscluster.commands.classify.options import AUTO, MAX_CLASSES, ClassOptions
from glscluster.commands.classify.scales import ObjectScales
from glscluster.commands.classify.shared_light import HUE_LEVELS, SharedLight
from glscluster.errors import InputError, OptionError, OutputError, printable
from glscluster.files import about, check_target, check_version, marked, write_whole
from glscluster.palette import json_format
from glscluster.palette.files import MAX_JSON_BYTES, read_text

MARK = "glscluster classes"
# Version 1 had no model of the light, and took samples as displayed, not as a file declares them.
VERSION = 2
HEADING_KEYS = (
    *("format", "version", "smooth", "min_size", "split", "light", "scale", "reading", "is_colour"),
    *("black", "offset", "fill", "usual_error", "whitening", "histogram", "classes"),
    *("objects", "marks"),
)
CLASS_KEYS = ("name", "hex", "share", "center", "weights", "log_mean")
LABELLING_KEYS = ("smooth", "min_size", "split")

ClassesSource = Classes | str | os.PathLike[str]


def load_classes(source: ClassesSource) -> Classes:
    """Read the file that `save_classes` wrote, with whatever was typed into it.

    Parameters
    ----------
    source : path or Classes
        The JSON file. Classes are returned as they are.
    """
    if isinstance(source, Classes):
        return source
    if not isinstance(source, str | os.PathLike):
        raise OptionError("`classes=` must be a file that was saved, or a result's classes")
    with about(source, "the classes"):
        stored = json_format.parsed(read_text(Path(source), 2 * MAX_JSON_BYTES))
        if not isinstance(stored, dict) or stored.get("format") != MARK:
            raise InputError("it is not a file of saved classes; a palette goes with `cluster`")
        check_version(stored, VERSION)
        try:
            return _from_stored(stored)
        except InputError:
            raise
        except OptionError as error:
            raise InputError(str(error).replace("`", '"').replace('="', '"')) from error
        except (KeyError, TypeError, ValueError, AttributeError) as error:
            raise InputError(
                "it is not as it was saved; only edit the names and colours"
            ) from error


def check_classes_target(path: Path, inputs: Container[Hashable] = (), *, force: bool) -> None:
    if path.suffix.lower() != ".json":
        raise OptionError(f"`save_classes=` must end in .json, not {printable(path)}")
    if path.is_file() and not force:
        with about(path, "the classes"):  # Ours in another encoding is not someone else's file.
            read_text(path, 2 * MAX_JSON_BYTES)
    check_target(path, marked(MARK), inputs, force=force)


def save_classes(classes: Classes, path: str | os.PathLike[str], *, force: bool = False) -> Classes:
    """Write classes as JSON.

    Parameters
    ----------
    classes : Classes
        From `fit_classes`, or from a result.
    path : str or path
        A name that ends in `.json`.
    force : bool, default False
        Replace the file whatever it holds.

    Returns
    -------
    Classes
        As they were saved. They keep the names and colours that were typed into an earlier copy
        of them, and the earlier file's `smooth`, `min_size` and `split` unless they have their own.
    """
    path = Path(path)
    check_classes_target(path, force=force)
    if path.exists() and not force:
        earlier = load_classes(path)
        classes = dataclasses.replace(classes, labelling={**earlier.labelling, **classes.labelling})
        if earlier.id == classes.id and not any(classes.names):
            classes = dataclasses.replace(classes, members=earlier.members)
        elif earlier.id != classes.id and _has_other_names(earlier, classes):
            raise OutputError(
                f"{printable(path)} holds other classes, with names; "
                "choose another name, or replace it with `force=True`"
            )
    write_whole(path, _as_json(classes).encode())
    return classes


def _has_other_names(earlier: Classes, classes: Classes) -> bool:
    """Return whether `earlier` has names that are not given again, as after one more stroke."""
    names = set(earlier.names) - {""}
    return bool(names - set(classes.names) if earlier.marking and classes.marking else names)


def _as_json(classes: Classes) -> str:
    members = classes.members
    heading = {
        "format": MARK,
        "version": VERSION,
        **{
            key: classes.saved_options.get(key, getattr(ClassOptions, key))
            for key in LABELLING_KEYS
        },
        "light": classes.light,
        "scale": json_format.scale_to_json(members.scale),
        "reading": json_format.reading_to_json(members.reading),
        "is_colour": classes.is_colour,
        "black": classes.logarithm.black.tolist(),
        "offset": classes.logarithm.offset.tolist(),
        "fill": classes.fill,
        "usual_error": classes.usual_error,
        "whitening": classes.discriminant.whitening.tolist(),
        "histogram": classes.shared_light and _light_to_json(classes.shared_light),
    }
    if classes.scales is not None:
        heading["objects"] = classes.scales.to_json(list(classes.groups.values()), classes.shares)
    columns = classes.shares, members.centers, classes.weights, classes.discriminant.means
    numbers = [column.tolist() for column in columns]
    listed = [
        dict(zip(CLASS_KEYS, row, strict=True))
        for row in zip(classes.names, members.hex, *numbers, strict=True)
    ]
    if classes.marking is not None:
        heading["marks"], parts = marking_to_json(classes.marking)
        listed = [each | {"marks": part} for each, part in zip(listed, parts, strict=True)]
    return json_format.one_a_line(heading, "classes", listed)


def _from_stored(stored: dict[str, Any]) -> Classes:
    listed = stored["classes"]
    json_format.check_keys(stored, HEADING_KEYS)
    for each in listed:
        json_format.check_keys(each, (*CLASS_KEYS, "marks"))
    clusters = [{key: each.get(key) for key in ("name", "hex", "center")} for each in listed]
    shared = {key: stored[key] for key in ("scale", "reading")}
    if stored.get("version") == 1:
        shared["version"] = 1
    members = json_format.from_stored({**shared, "false_color": True, "clusters": clusters})
    k, width = members.centers.shape
    labelling = {key: stored[key] for key in LABELLING_KEYS if key in stored}
    light: Any = stored.get("light") or AUTO
    ClassOptions(**labelling, light=light)
    logarithm = Logarithm(_numbers(stored["black"], width), _numbers(stored["offset"], width))
    shares = _numbers([each["share"] for each in listed], k)
    if k > MAX_CLASSES or min(logarithm.offset.min(), shares.min()) <= 0:
        raise ValueError
    weights = _numbers([each["weights"] for each in listed], k, width + 1)
    unlit = Classes(
        members,
        shares,
        logarithm,
        Discriminant(weights, logarithm(members.centers), np.empty((width, 0))),
        bool(stored["is_colour"]),
        labelling,
        light,
        scales=ObjectScales.from_json(stored["objects"]) if "objects" in stored else None,
    )
    if stored["version"] == 1 or stored["histogram"] is None:
        return unlit
    return _with_light_model(unlit, stored)


def _with_light_model(classes: Classes, stored: dict[str, Any]) -> Classes:
    """Return the classes with all that version 1 lacked."""
    k, width = classes.members.centers.shape
    means = _numbers([each["log_mean"] for each in stored["classes"]], k, width)
    whitening = _numbers(stored["whitening"], width, min(width, MAX_AXES))
    error = _numbers(stored["usual_error"])
    fill = stored["fill"]
    if error <= 0:
        raise ValueError
    marking = None
    if any("marks" in each for each in (stored, *stored["classes"])):
        parts = [each["marks"] for each in stored["classes"]]
        marking = marking_from_json(stored["marks"], parts, width, _numbers)
    return dataclasses.replace(
        classes,
        marking=marking,
        discriminant=Discriminant(classes.weights, means, whitening),
        shared_light=_light_from_json(stored["histogram"], width),
        usual_error=float(error),
        fill=None if fill is None else range(k).index(fill),
    )


def _light_to_json(light: SharedLight) -> dict[str, Any]:
    hues = None if light.hues is None else light.hues.tolist()
    low, white, heights = light.histogram
    return {"low": low, "white": white, "heights": heights.tolist(), "hues": hues}


def _light_from_json(stored: dict[str, Any], bands: int) -> SharedLight:
    low, white = _numbers([stored["low"], stored["white"]], 2).tolist()
    heights = _numbers(stored["heights"], BINS)
    if low >= white or heights.min() < 0 or not heights.any():
        raise ValueError
    hues = None if stored.get("hues") is None else _numbers(stored["hues"], HUE_LEVELS, bands)
    return SharedLight(Histogram(low, white, heights), hues)


def _numbers(values: Any, *shape: int) -> ndarray:
    array = np.array(values, float)
    if array.shape != shape or not np.isfinite(array).all():
        raise ValueError
    return array
