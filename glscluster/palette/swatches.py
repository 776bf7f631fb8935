"""Palettes as other programs keep them: 8-bit colours, perhaps with alpha and names."""

import itertools
import math
import re
from collections.abc import Iterable, Iterator
from typing import Any, NamedTuple

import numpy as np

from glscluster.errors import InputError, printable
from glscluster.image.colour.scale import as_bytes
from glscluster.image.colour.spaces import LAB_D50, OKLAB, to_srgb
from glscluster.measures.formulas import PEAK
from glscluster.options import MAX_CLUSTERS, parse_hex
from glscluster.palette.palette import Palette, translucent

MARK = "glscluster palette"
CSS_OPPONENTS = {"lab": LAB_D50, "lch": LAB_D50, "oklab": OKLAB, "oklch": OKLAB}


class _Swatch(NamedTuple):
    channels: tuple[int, ...]  # Red, green, blue and perhaps alpha.
    name: str = ""


def from_typed(text: str) -> Palette:
    """Read hex colours from `text` such as "f80,036"."""
    words = re.findall(r"[^\s,;]+", text)
    return _palette_of(_Swatch(hex_colour(word, "it is no file")) for word in words)


def from_hex(text: str) -> Palette:
    """Read the `text` of a file of hex colours."""
    found = _hex_swatches(text)
    if re.match(r";\s*paint\.net", text, re.IGNORECASE):  # It puts alpha first.
        found = (_Swatch(argb[-3:] + argb[:-3], name) for argb, name in found)
    return _palette_of(found)


def from_gpl(text: str) -> Palette:
    """Read the `text` of a GIMP palette."""
    return _palette_of(_gpl_swatches(text))


def from_css(text: str) -> Palette:
    """Read the custom properties of a style sheet's `text` that are colours."""
    return _palette_of(_css_swatches(text))


def as_hex(palette: Palette) -> str:
    """Return a `palette` as a hex colour on each line."""
    return "".join(f"{code}\n" for code in _codes(palette))


def as_gpl(palette: Palette) -> str:
    """Return a `palette` as GIMP stores one."""
    # There is no alpha: GIMP would take Aseprite's `Channels: RGBA` for one more colour.
    lines = ["GIMP Palette", f"Name: {MARK}", "#"]
    for index, (red, green, blue) in enumerate(palette.shown):
        name = " ".join(palette.name(index).split())
        lines.append(f"{red:3} {green:3} {blue:3}\t{name}".rstrip())
    return "\n".join(lines) + "\n"


def as_css(palette: Palette) -> str:
    """Return a `palette` as CSS custom properties."""
    rows = (f"  --cluster-{index}: #{code};\n" for index, code in enumerate(_codes(palette)))
    return f"/* {MARK} */\n:root {{\n{''.join(rows)}}}\n"


def hex_colour(text: object, where: str) -> tuple[int, ...]:
    """Return the channels of a hex colour's `text`, or raise an error that starts with `where`."""
    colour = parse_hex(text) if isinstance(text, str) else None
    if colour is None:
        raise InputError(f"{where}: {str(text)[:40]!r} is not a hex colour such as ff8800 or #f80")
    return colour


def check_count(count: int) -> None:
    """Raise an error unless a palette may have `count` colours."""
    if count > MAX_CLUSTERS:
        raise InputError(f"it has over {MAX_CLUSTERS} colours, the most that a palette may have")
    if not count:
        raise InputError("it has no colours")


def _codes(palette: Palette) -> list[str]:
    """Return the hex codes: six digits each, or eight if any colour is translucent."""
    return [bytes(row).hex() for row in palette.rgba[:-1, : 3 if palette.alpha is None else 4]]


def _palette_of(found: Iterable[_Swatch]) -> Palette:
    """Return a palette of colours, which are matched with images as a viewer displays those."""
    listed = list(itertools.islice(found, MAX_CLUSTERS + 1))
    check_count(len(listed))
    rgba = np.array([(*channels, PEAK)[:4] for channels, _ in listed], float)
    names = [printable(name) for _, name in listed]
    reading = {"as_displayed": True}
    return Palette(rgba[:, :3].copy(), names=names, reading=reading, alpha=translucent(rgba[:, 3]))


def content_lines(text: str) -> Iterator[tuple[int, str]]:
    """Yield the number and the content of each line of `text` that is not blank or a comment."""
    for number, line in enumerate(text.replace("\N{NO-BREAK SPACE}", " ").splitlines(), 1):
        if line.strip() and not re.match(r"\s*(;|//|#(\s|$))", line):
            yield number, line.strip()


def _hex_swatches(text: str) -> Iterator[_Swatch]:
    """Yield the colours of a text whose lines hold several colours, or one and its name."""
    for number, line in content_lines(text):
        for match in re.finditer(r"""[^\s,;"']+""", line):
            colour = hex_colour(match[0], f"line {number}")
            rest = line[match.end() :]
            name = rest.strip(" \t,;\"'")
            if _is_name(name, after_space=rest.startswith(" ")):
                yield _Swatch(colour, name)
                break
            yield _Swatch(colour)


def _is_name(text: str, *, after_space: bool) -> bool:
    """Return whether what follows a colour is its name, and not another colour.

    What looks like a colour is one, even mistyped; but after a space, "bed" is a name.
    """
    word = re.split(r"""[\s,;"']""", text, maxsplit=1)[0]
    if after_space and re.fullmatch(r"[a-fA-F]{3}", word):
        return True
    looks_like_hex = parse_hex(word) or re.fullmatch(r"#\w+|(?=.*\d)[0-9a-fA-F]{4,}", word)
    return bool(word) and not looks_like_hex


def _gpl_swatches(text: str) -> Iterator[_Swatch]:
    """Yield the colours of a GIMP palette, with alpha where Aseprite wrote it."""
    count = 3
    for number, line in content_lines(text):
        if re.fullmatch(r"Channels:\s*RGBA", line, re.IGNORECASE):
            count = 4
        elif not re.match(r"GIMP Palette|Name:|Columns:|#", line, re.IGNORECASE):
            words = line.split(maxsplit=count)
            channels = tuple(int(word) for word in words[:count] if re.fullmatch(r"\d{1,3}", word))
            if len(channels) < count or max(channels) > PEAK:
                raise InputError(
                    f"line {number}: {line[:40]!r} is not {count} numbers from 0 to {PEAK}"
                )
            yield _Swatch(channels, "".join(words[count:]))


def _css_swatches(text: str) -> Iterator[_Swatch]:
    """Yield the custom properties whose whole value is a colour, in rules at any depth."""
    import tinycss2

    waiting = tinycss2.parse_blocks_contents(text)[::-1]
    while waiting:
        node = waiting.pop()
        if node.type in ("qualified-rule", "at-rule"):
            waiting += tinycss2.parse_blocks_contents(node.content or [])[::-1]
        elif node.type == "declaration" and node.name.startswith("--"):
            value = tinycss2.parse_one_component_value(node.value, skip_comments=True)
            channels = _css_colour(value, f"line {node.source_line}")
            if channels:
                yield _Swatch(channels, re.sub(r"^--(cluster-\d+$)?", "", node.name))


def _css_colour(value: Any, where: str) -> tuple[int, ...] | None:
    """Return the RGBA bytes of a CSS value, or `None` if it is no colour or is transparent."""
    from tinycss2.color4 import parse_color

    try:
        colour = parse_color(value)
    except ValueError:  # Its answer to an empty `color()`.
        colour = None
    if colour is None and value.type == "hash":
        return hex_colour(f"#{value.value}", where)
    if colour is None or isinstance(colour, str) or not colour.alpha:  # `currentcolor` is text.
        return None
    numbers = [each or 0.0 for each in colour.coordinates]
    if not all(abs(each) < 1e6 for each in numbers):
        raise InputError(f"{where}: a colour's numbers are out of range")
    if colour.space in CSS_OPPONENTS:
        if colour.space.endswith("lch"):
            chroma = numbers[1]
            hue = math.radians(numbers[2])
            numbers[1:] = chroma * math.cos(hue), chroma * math.sin(hue)
        levels = to_srgb(np.array([numbers]), CSS_OPPONENTS[colour.space])[0]
    elif colour.space in ("srgb", "hsl", "hwb"):
        levels = PEAK * np.array(colour.to("srgb").coordinates)
    else:
        raise InputError(f"{where}: colours in {colour.space} are not read; write it in hex")
    return tuple(as_bytes(np.append(levels, PEAK * colour.alpha)).tolist())
