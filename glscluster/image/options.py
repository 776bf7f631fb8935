"""Which pixels of a file are used, and what their samples mean."""

import math
import numbers
import re
from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from typing import Any, NamedTuple

from glscluster.errors import OptionError
from glscluster.options import (
    NUMBER_OR_RANGE,
    SWITCH,
    Kind,
    Options,
    Source,
    choice,
    comma_list,
    integer,
    listed,
    number_list,
    option,
    option_group,
    parse_hex,
    path,
    several_numbers,
)

MAX_BANDS = 1024
MAX_SHOWN_BANDS = 7
MAX_PAGES = 100_000
MAX_PIXELS = 400_000_000
MAX_SCENE_PIXELS = 100_000_000_000  # Of an image that is read a window at a time.
PIXEL_CEILING = 2**31 - 1  # Pixels that are read at once are numbered in 31 bits.
ALPHA_MODES = ("soft", "cut", "all")
ALL = "all"

# The units of length whose areas are given in um2, and those whose areas are given in m2.
MICROMETRES = {"pm": 1e-6, "angstrom": 1e-4, "nm": 1e-3, "um": 1.0, "mm": 1e3}
METRES = {
    "cm": 0.01,
    "dm": 0.1,
    "m": 1.0,
    "km": 1e3,
    "in": 0.0254,
    "ft": 0.3048,
    "yd": 0.9144,
    "mi": 1609.344,
}
# Patterns for the other ways in which files spell them, in lower case.
UNIT_SPELLINGS = {
    "angstrom": "[åa]|[åa]ngstr[öo]ms?",
    "nm": "nanomet(er|re)s?",
    "um": r"(µ|μ|\\u00b5)m|micro(n|met(er|re))s?",
    "mm": "millimet(er|re)s?",
    "cm": "centimet(er|re)s?",
    "m": "met(er|re)s?",
    "km": "kilomet(er|re)s?",
    "in": "inch(es)?",
    "ft": "foot|feet",
    "yd": "yards?",
    "mi": "miles?",
}


class PixelSize(NamedTuple):
    """The size of every pixel of an image. It is the `Placement` of one that is not a map."""

    area: float
    unit: str  # "um2" or "m2".
    aspect: float = 1.0  # The width over the height.

    @property
    def sides(self) -> tuple[float, float]:
        """The width and the height, in micrometres or metres."""
        return math.sqrt(self.area * self.aspect), math.sqrt(self.area / self.aspect)

    def areas(self, window: object) -> float:
        """Return the area of each pixel, which is the same in any window."""
        return self.area


def _band_list(name: str, value: Any, limit: int = MAX_BANDS) -> tuple[int | str, ...]:
    """Check a list of bands, each a number from 1, a range of numbers or a name."""
    bands: list[int | str] = []
    for item in [value] if isinstance(value, range) else listed(value):
        if isinstance(item, str) and not NUMBER_OR_RANGE.fullmatch(item.removeprefix("-")):
            bands.append(item)
        else:
            bands += number_list(name, item, 1, 65535, limit)
    if not 1 <= len(bands) <= limit:
        raise OptionError(f"`{name}=` must name 1 to {limit:,} bands")
    return tuple(bands)


def _band_list_or_all(name: str, value: Any) -> tuple[int | str, ...] | str:
    """Check a list of bands, or the word "all"."""
    is_all = isinstance(value, str) and value.strip().lower() == ALL
    return ALL if is_all else _band_list(name, value)


def _one_or_more(_: str, value: Any) -> tuple[Any, ...]:
    """Return a text, or a collection of them, as a tuple."""
    return (value,) if isinstance(value, str) else tuple(value)


def _nodata(name: str, value: Any) -> float | None:
    """Check a no-data value. NaN and infinity need none, since they are always excluded."""
    if not isinstance(value, numbers.Real):
        raise OptionError(f"`{name}=` must be a number, not {value!r}")
    return float(value) if math.isfinite(value) else None


def _parse_count(text: str) -> int:
    """Parse a count such as 500,000,000 or 5e8."""
    return int(float(text.replace(",", "")) // 1)


@option_group(kw_only=True)
class ReadingOptions(Options):
    """How a file is read. Each field is a flag and a keyword, and carries its own help."""

    section = "Reading"

    mask: "Source | None" = option(
        None,
        path("FILE|DIR"),
        "Use only the pixels where the mask is not black. A folder is matched by file stem.",
    )
    ignore_color: Sequence[str] = option(
        (),
        Kind("HEX[:DIST]", _one_or_more, repeated="listed"),
        "Leave out this colour, and those within DIST of it. There may be several.",
    )
    nodata: float | None = option(
        None,
        Kind("VALUE", _nodata, float, "-9999"),
        "Leave out pixels that have this value, as if the file declared it.",
    )
    stack: bool = option(False, SWITCH, "The inputs are the bands of one image.")
    bands: Sequence[int | str] | str | None = option(
        None,
        comma_list("4,3,2|1-6|B4,B3|all", _band_list_or_all),
        "The bands to use, by number from 1 or by name.",
    )
    show: Sequence[int | str] | None = option(
        None,
        Kind("4,3,2", partial(_band_list, limit=MAX_SHOWN_BANDS)),
        "The bands that pictures show.",
    )
    page: int | None = option(None, integer(1, MAX_PAGES), "A page, slice or frame, from 1.")
    level: int = option(0, integer(0, 64), "A pyramid's level; 0 is the largest.")
    pixel_size: str | None = option(None, Kind("LENGTH"), "Such as 0.5um or 30m, for areas.")
    range: Sequence[float] | None = option(
        None, several_numbers("LO,HI", "0,4095"), "The sample values that mean black and white."
    )
    icc: bool = option(True, SWITCH, "Apply the file's colour profile.")
    alpha: str = option(
        "soft",
        choice(ALPHA_MODES),
        "Fit opacity with the colour (soft leaves out the faintest pixels), or cut it at half.",
    )
    max_pixels: int = option(
        MAX_PIXELS,
        integer(1, PIXEL_CEILING)._replace(parse=_parse_count, example="500000000"),
        "The most pixels to read at once.",
        default_text=f"{MAX_PIXELS:,}",
    )
    # Take samples as a picture viewer shows them: with no declared scale, inverted where the file
    # says so, clipped at white, and two bands as red and green. Palettes set this; users do not.
    as_displayed: bool = False

    def __post_init__(self) -> None:
        super().__post_init__()
        self.ignored()
        self.pixel_area()
        if self.range is not None and self.range[0] >= self.range[1]:
            black, white = self.range
            raise OptionError(f"`range=` must go from low to high, not from {black:g} to {white:g}")

    def stored(self) -> dict[str, Any]:
        """Return the options that can change a result, but for the mask, as JSON."""
        return self.changes(without=("mask", "max_pixels"))

    def opaque(self) -> "ReadingOptions":
        """Return the options for a command to which opacity means nothing."""
        return replace(self, alpha="cut")

    def ignored(self) -> list[tuple[tuple[int, ...], float]]:
        """Return each colour to leave out, with the distance within which others go with it."""
        ignored = []
        for text in self.ignore_color:
            code, _, distance = str(text).partition(":")
            colour = parse_hex(code)
            is_distance = re.fullmatch(r"\s*(\d+\.?\d*|\.\d+)?\s*", distance)
            if colour is None or len(colour) > 3 or not is_distance:
                raise OptionError(
                    f"`ignore_color=` must be HEX or HEX:DIST, as in fff:10, not {text!r}"
                )
            ignored.append((colour, float(distance.strip() or 0)))
        return ignored

    def pixel_area(self) -> PixelSize | None:
        """Return the size of a pixel, if `pixel_size` gives one."""
        if self.pixel_size is None:
            return None
        number = r"(\d+\.?\d*|\.\d+)(?:e-?\d)?"
        match = re.fullmatch(rf"\s*({number})\s*(\w+)\s*", str(self.pixel_size))
        area = match and pixel_size_of(float(match[1]), float(match[1]), match[3])
        if not area:
            units = ", ".join([*MICROMETRES, *METRES])
            raise OptionError(
                f"`pixel_size=` must be a length such as 0.5um, in {units}, not {self.pixel_size!r}"
            )
        return area


def pixel_size_of(width: float, height: float, unit: str) -> PixelSize | None:
    """Return the size of a pixel of this `width` and `height`, or `None` if `unit` is no length."""
    if not (width > 0 and height > 0 and 0 < width * height < math.inf):
        return None
    unit = unit.strip().lower()
    for symbol, pattern in UNIT_SPELLINGS.items():
        if re.fullmatch(pattern, unit):
            unit = symbol
    for lengths, area_unit in ((MICROMETRES, "um2"), (METRES, "m2")):
        if unit in lengths:
            return PixelSize(width * height * lengths[unit] ** 2, area_unit, width / height)
    return None


def pages_asked(value: Any) -> tuple[int, ...] | str | None:
    """Return the numbers of the pages that a `value` of `page=` asks for, or `ALL`, or `None`."""
    if value is None:
        return None
    if isinstance(value, str) and value.strip().lower() == ALL:
        return ALL
    return tuple(dict.fromkeys(number_list("page", value, 1, MAX_PAGES, MAX_PAGES)))
