"""A palette as JSON, which keeps all of it exactly."""

import dataclasses
import json
import math
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy import ndarray

from glscluster.errors import InputError, printable
from glscluster.files import check_version
from glscluster.image.colour.display import false_colours
from glscluster.image.colour.scale import Scale
from glscluster.image.options import MAX_BANDS, ReadingOptions
from glscluster.measures.formulas import PEAK
from glscluster.palette.options import COLOR_SPACES
from glscluster.palette.palette import Palette, translucent
from glscluster.palette.swatches import MARK, check_count, hex_colour

# Version 2 added "alpha", "false_color" and centres of many bands. Up to there, centres were of
# samples as a viewer displays them. From 3 they are of the values that a file declares.
VERSION = 3
HEADING_KEYS = ("format", "version", "color_space", "scale", "reading", "false_color", "clusters")
CLUSTER_KEYS = ("name", "hex", "alpha", "center")
READING_KEYS = ("bands", "icc", "as_displayed")
MAX_INTEGER_DIGITS = 18
MAX_CENTRE_VALUE = 1e38  # It must fit in float32.


class _Cluster(NamedTuple):
    name: str
    centre: list[float]
    colour: tuple[int, ...] | None
    alpha: float


def as_json(palette: Palette) -> str:
    """Return the text of a `palette`'s file."""
    heading: dict[str, Any] = {
        "format": MARK,
        "version": VERSION,
        "color_space": palette.space().name,
        "scale": scale_to_json(palette.scale),
        "reading": reading_to_json(palette.reading),
    }
    if palette.colors is not None:
        heading["false_color"] = True
    clusters = []
    for index, code in enumerate(palette.hex):
        cluster: dict[str, Any] = {"name": palette.name(index), "hex": code}
        if palette.alpha is not None:
            cluster["alpha"] = float(palette.alpha[index])
        cluster["center"] = palette.centers[index].tolist()
        clusters.append(cluster)
    return one_a_line(heading, "clusters", clusters)


def one_a_line(heading: dict[str, Any], key: str, clusters: list[dict[str, Any]]) -> str:
    """Return JSON with a cluster on each line, so that names are easy to type in.

    The keys of `heading` come first, and then `clusters` as a list under `key`.
    """
    lines = [f"  {json.dumps(name)}: {json.dumps(value)},\n" for name, value in heading.items()]
    listed = ",\n".join(f"    {json.dumps(each, ensure_ascii=False)}" for each in clusters)
    return "{\n" + "".join(lines) + f'  "{key}": [\n{listed}\n  ]\n}}\n'


def scale_to_json(scale: Scale) -> dict[str, Any]:
    """Return a `scale` as files store it."""
    stored = dataclasses.asdict(scale)
    if not scale.is_inverted:
        del stored["is_inverted"]
    return stored


def scale_from_json(stored: dict[str, Any]) -> Scale:
    """Undo `scale_to_json`. Raises `ValueError` or the like if `stored` is damaged."""
    measured, view = (_ascending_pair(stored[key]) for key in ("range", "view"))
    return Scale(printable(stored["depth"]), measured, view, bool(stored.get("is_inverted")))


def reading_to_json(reading: Mapping[str, Any]) -> dict[str, Any]:
    """Return a palette's `reading` options as files store them."""
    stored = {name: reading[name] for name in READING_KEYS if name in reading}
    if not stored.get("as_displayed"):
        stored.pop("as_displayed", None)
    return stored


def from_json(text: str) -> Palette:
    """Read the `text` of a palette's file. One that gives no version is of the first."""
    stored = parsed(text)
    if isinstance(stored, list):
        stored = {"clusters": stored}
    if not isinstance(stored, dict) or not isinstance(stored.get("clusters"), list):
        raise InputError('it has no "clusters" list, as a saved palette has')
    return from_stored({"version": 1} | stored)


def parsed(text: str) -> Any:
    """Return the value of some JSON `text`, or raise an `InputError` that names the line."""
    try:
        return json.loads(text, parse_int=_bounded_integer)
    except json.JSONDecodeError as error:
        message = f"line {error.lineno}: not valid JSON ({error.msg.lower()})"
        if error.msg == "Expecting value":
            message += '; put a name in straight quotes, as in "soil"'
        raise InputError(message) from error
    except RecursionError as error:
        raise InputError("its brackets are nested too deeply for a palette") from error


def from_stored(stored: dict[str, Any]) -> Palette:
    """Return the palette that `stored` describes. It is by default of the newest version."""
    check_version(stored, VERSION)
    check_count(len(stored["clusters"]))
    check_keys(stored, HEADING_KEYS)
    space = str(stored.get("color_space") or "").strip().lower() or None
    if space not in (None, *COLOR_SPACES):
        raise InputError(f'"color_space" must be one of {", ".join(COLOR_SPACES)}')
    try:
        scale = scale_from_json(stored["scale"]) if "scale" in stored else Scale()
        reading = _reading_from_json(stored.get("reading", {}))
    except (AttributeError, KeyError, TypeError, ValueError) as error:
        raise InputError('its "scale" or "reading" is not as it was saved') from error

    clusters = [
        _cluster(entry, scale, f"cluster {index}") for index, entry in enumerate(stored["clusters"])
    ]
    names, centres, _, alpha = zip(*clusters, strict=True)
    width = len(centres[0])
    if any(len(centre) != width for centre in centres):
        raise InputError("its centres differ in their numbers of bands")
    if width != 3 and space not in (None, "rgb"):
        raise InputError(f"centres in {space} must be colours, and these have {width} bands")
    if stored.get("version") in (1, 2) and width != 2:
        reading["as_displayed"] = True
    palette = Palette(
        np.array(centres, float), scale, space, names, reading, alpha=translucent(np.array(alpha))
    )
    if stored.get("false_color") or width != 3:
        return dataclasses.replace(palette, colors=_display_colours(clusters, palette.centers))
    for index, (cluster, shown) in enumerate(zip(clusters, palette.shown, strict=True)):
        if cluster.colour not in (None, tuple(shown)):
            raise InputError(
                f'cluster {index}: "hex" and "center" are different colours; delete the wrong one'
            )
    return palette


def check_keys(stored: dict[str, Any], known: Sequence[str]) -> None:
    """Refuse a key of `stored` that is not `known`, since it was probably mistyped."""
    unknown = sorted(stored.keys() - set(known))
    if unknown:
        raise InputError(f"the key {unknown[0][:40]!r} is not one of {', '.join(known)}")


def _bounded_integer(digits: str) -> int | float:
    """Parse an integer. Python's grow without limit, and then fail to become floats."""
    return float(digits) if len(digits) > MAX_INTEGER_DIGITS else int(digits)


def _ascending_pair(stored: Any) -> tuple[float, float]:
    """Return two finite numbers of which the first is the lower, or raise `ValueError`."""
    low, high = map(float, stored)
    if not -math.inf < low < high < math.inf:
        raise ValueError("a range must go from low to high")
    return low, high


def _reading_from_json(stored: dict[str, Any]) -> dict[str, Any]:
    """Return the reading options of a file, checked as if a user had given them."""
    given = {name: value for name, value in stored.items() if name in READING_KEYS}
    checked = ReadingOptions(**given)
    return {name: getattr(checked, name) for name in given}


def _cluster(entry: Any, scale: Scale, where: str) -> _Cluster:
    """Check one entry of "clusters": an object, or just a hex colour. Errors start with `where`."""
    if not isinstance(entry, dict):
        entry = {"hex": entry}
    check_keys(entry, CLUSTER_KEYS)
    has_hex = "hex" in entry or "center" not in entry
    channels = hex_colour(entry.get("hex"), where) if has_hex else ()
    centre = entry.get("center", scale.samples_shown_as(np.array(channels[:3])).tolist())
    if not (
        isinstance(centre, list)
        and 2 <= len(centre) <= MAX_BANDS
        and all(isinstance(each, int | float) and abs(each) < MAX_CENTRE_VALUE for each in centre)
    ):
        raise InputError(f'{where}: "center" must be three numbers, or one for each band')
    alpha = entry.get("alpha", channels[3] if len(channels) > 3 else PEAK)
    if not isinstance(alpha, int | float) or not 0 <= alpha <= PEAK:
        raise InputError(f'{where}: "alpha" must be a number from 0 to {PEAK}')
    if alpha < PEAK and len(centre) != 3:
        raise InputError(f'{where}: a centre of {len(centre)} bands has no "alpha"')
    name = "" if entry.get("name") is None else printable(str(entry["name"]).strip())
    return _Cluster(name, centre, channels[:3] or None, float(alpha))


def _display_colours(clusters: list[_Cluster], centres: ndarray) -> ndarray:
    """Return each cluster's "hex" as a false colour, and make up any that was left out."""
    colours = [cluster.colour for cluster in clusters]
    if None in colours:
        made = false_colours(centres)
        colours = [colour or tuple(made[index]) for index, colour in enumerate(colours)]
    return np.array(colours, np.uint8)
