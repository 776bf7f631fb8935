"""A palette as JSON, which keeps all of it exactly."""

import dataclasses
import json
import math
from typing import Any, NamedTuple

import numpy as np
from numpy import ndarray

from glscluster.errors import InputError, printable
from glscluster.files import check_version
from glscluster.image.colour.display import false_colours
from glscluster.image.colour.scale import Scale, rescaled
from glscluster.image.options import MOST_BANDS, ReadingOptions
from glscluster.measures.formulas import PEAK
from glscluster.palette.options import COLOR_SPACES
from glscluster.palette.palette import Palette, translucent
from glscluster.palette.swatches import MARK, check_count, hex_colour

NEWEST_VERSION = 2  # It adds "alpha", "false_color", and centres of more than three bands.
HEADING_KEYS = ("format", "version", "color_space", "scale", "reading", "false_color", "clusters")
CLUSTER_KEYS = ("name", "hex", "alpha", "center")
READING_KEYS = ("bands", "icc")


class _Cluster(NamedTuple):
    name: str
    centre: list[float]
    colour: tuple[int, ...] | None
    alpha: float


def as_json(palette: Palette) -> str:
    """A colour a line, so that names are easy to type in; in the oldest version that holds it."""
    heading: dict[str, Any] = {
        "format": MARK,
        "version": 1 if palette.alpha is None and palette.colors is None else NEWEST_VERSION,
        "color_space": palette.space().name,
        "scale": dataclasses.asdict(palette.scale),
        "reading": {
            name: palette.reading[name] for name in READING_KEYS if name in palette.reading
        },
    }
    if palette.colors is not None:
        heading["false_color"] = True
    clusters = [
        {"name": palette.name(index), "hex": code}
        | ({} if palette.alpha is None else {"alpha": float(palette.alpha[index])})
        | {"center": palette.centers[index].tolist()}
        for index, code in enumerate(palette.hex)
    ]
    return one_a_line(heading, "clusters", clusters)


def one_a_line(heading: dict[str, Any], key: str, clusters: list[dict[str, Any]]) -> str:
    lines = [f"  {json.dumps(name)}: {json.dumps(value)},\n" for name, value in heading.items()]
    listed = ",\n".join(f"    {json.dumps(each, ensure_ascii=False)}" for each in clusters)
    return "{\n" + "".join(lines) + f'  "{key}": [\n{listed}\n  ]\n}}\n'


def from_json(text: str) -> Palette:
    return from_stored(parsed(text))


def parsed(text: str) -> Any:
    try:
        # Python's whole numbers grow without limit, and then fail to become floats.
        return json.loads(text, parse_int=lambda digits: (int, float)[len(digits) > 18](digits))
    except json.JSONDecodeError as error:
        advice = '; put a name in straight quotes, as in "soil"' * (error.msg == "Expecting value")
        raise InputError(
            f"line {error.lineno}: not valid JSON ({error.msg.lower()}){advice}"
        ) from error
    except RecursionError as error:
        raise InputError("its brackets are nested too deeply for a palette") from error


def from_stored(stored: Any) -> Palette:
    stored = {"clusters": stored} if isinstance(stored, list) else stored
    if not isinstance(stored, dict) or not isinstance(stored.get("clusters"), list):
        raise InputError('it has no "clusters" list, as a saved palette has')
    check_version(stored, NEWEST_VERSION)
    check_count(len(stored["clusters"]))
    _check_keys(stored, HEADING_KEYS)
    space = str(stored.get("color_space") or "").strip().lower() or None
    if space not in (None, *COLOR_SPACES):
        raise InputError(f'"color_space" must be one of {", ".join(COLOR_SPACES)}')
    try:
        scale = scale_from_json(stored["scale"]) if "scale" in stored else Scale()
        reading = {
            name: getattr(ReadingOptions(**{name: value}), name)
            for name, value in stored.get("reading", {}).items()
            if name in READING_KEYS
        }
    except (AttributeError, KeyError, TypeError, ValueError) as error:
        raise InputError('its "scale" or "reading" is not as it was saved') from error
    clusters = [
        _cluster(entry, scale, f"cluster {index}") for index, entry in enumerate(stored["clusters"])
    ]
    names, centres, _, alpha = zip(*clusters, strict=True)
    if len(set(map(len, centres))) > 1:
        raise InputError("its centres differ in their numbers of bands")
    palette = Palette(
        np.array(centres, float), scale, space, names, reading, alpha=translucent(np.array(alpha))
    )
    if stored.get("false_color") or len(centres[0]) > 3:
        return dataclasses.replace(palette, colors=_own_colours(clusters, palette.centers))
    for index, (cluster, shown) in enumerate(zip(clusters, palette.shown, strict=True)):
        if cluster.colour not in (None, tuple(shown)):
            raise InputError(
                f'cluster {index}: "hex" and "center" are different colours; delete the wrong one'
            )
    return palette


def scale_from_json(stored: dict[str, Any]) -> Scale:
    (black, white), (dark, light) = map(float, stored["range"]), map(float, stored["view"])
    if not (-math.inf < black < white < math.inf and -math.inf < dark < light < math.inf):
        raise ValueError("a range must go from low to high")
    return Scale(printable(stored["depth"]), (black, white), (dark, light))


def _check_keys(stored: dict[str, Any], known: tuple[str, ...]) -> None:
    if unknown := sorted(stored.keys() - set(known)):
        raise InputError(f"the key {unknown[0][:40]!r} is not one of {', '.join(known)}")


def _cluster(entry: Any, scale: Scale, where: str) -> _Cluster:
    entry = entry if isinstance(entry, dict) else {"hex": entry}
    _check_keys(entry, CLUSTER_KEYS)
    has_hex = "hex" in entry or "center" not in entry
    channels = hex_colour(entry.get("hex"), where) if has_hex else ()
    centre = entry.get("center", rescaled(np.array(channels[:3]), (0, PEAK), scale.view).tolist())
    if not (
        isinstance(centre, list)
        and 3 <= len(centre) <= MOST_BANDS
        and all(isinstance(value, int | float) and abs(value) < 1e38 for value in centre)
    ):
        raise InputError(f'{where}: "center" must be three numbers, or one for each band')
    alpha = entry.get("alpha", channels[3] if len(channels) > 3 else PEAK)
    if not isinstance(alpha, int | float) or not 0 <= alpha <= PEAK:
        raise InputError(f'{where}: "alpha" must be a number from 0 to {PEAK}')
    if alpha < PEAK and len(centre) > 3:
        raise InputError(f'{where}: a centre of more than three bands has no "alpha"')
    name = "" if entry.get("name") is None else printable(str(entry["name"]).strip())
    return _Cluster(name, centre, channels[:3] or None, float(alpha))


def _own_colours(clusters: list[_Cluster], centres: ndarray) -> ndarray:
    """Where "hex" only says how a centre is shown, so that it may be edited or left out."""
    colours = [cluster.colour for cluster in clusters]
    if None in colours:
        made = false_colours(centres)
        colours = [colour or tuple(made[index]) for index, colour in enumerate(colours)]
    return np.array(colours, np.uint8)
