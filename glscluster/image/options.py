"""Which pixels of a file are used, and what their samples mean."""

import math
import numbers
import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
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
    parse_hex,
    path,
    several_numbers,
)

MOST_BANDS = 1024
MAX_SHOWN_BANDS = 7
MOST_PAGES = 100_000
MOST_PIXELS = 400_000_000
MOST_SCENE_PIXELS = 100_000_000_000  # Of an image that is read a window at a time.
PIXEL_CEILING = 2**31 - 1  # Pixels that are read at once are numbered in 31 bits.
ALPHA_MODES = ("soft", "cut", "all")
ALL = "all"

MICROMETRES = {"nm": 1e-3, "um": 1.0, "mm": 1e3}
METRES = {"cm": 0.01, "m": 1.0, "km": 1e3, "ft": 0.3048}


class PixelArea(NamedTuple):
    area: float
    unit: str  # "um2" or "m2"
    aspect: float = 1.0  # A pixel's width over its height.


def _band_list(name: str, value: Any, most: int = MOST_BANDS) -> tuple[int | str, ...]:
    """Check a list of bands, each a number from 1, a range of numbers or a name."""
    bands: list[int | str] = []
    for item in [value] if isinstance(value, range) else listed(value):
        is_name = isinstance(item, str) and not NUMBER_OR_RANGE.fullmatch(item.removeprefix("-"))
        bands += [item] if is_name else number_list(name, item, 1, 65535, most)
    if not 1 <= len(bands) <= most:
        raise OptionError(f"`{name}=` must name 1 to {most:,} bands")
    return tuple(bands)


def _band_list_or_all(name: str, value: Any) -> tuple[int | str, ...] | str:
    is_all = isinstance(value, str) and value.strip().lower() == ALL
    return ALL if is_all else _band_list(name, value)


def _one_or_more(_: str, value: Any) -> tuple[Any, ...]:
    return (value,) if isinstance(value, str) else tuple(value)


def _nodata(name: str, value: Any) -> float | None:
    """Check a no-data value. NaN and infinity need none, since they are always excluded."""
    if not isinstance(value, numbers.Real):
        raise OptionError(f"`{name}=` must be a number, not {value!r}")
    return float(value) if math.isfinite(value) else None


def _parse_count(text: str) -> int:
    return int(float(text.replace(",", "")) // 1)


@dataclass(frozen=True, kw_only=True)
class ReadingOptions(Options):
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
        Kind("4,3,2", partial(_band_list, most=MAX_SHOWN_BANDS)),
        "The bands that pictures show.",
    )
    page: int | None = option(None, integer(1, MOST_PAGES), "A page, slice or frame, from 1.")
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
        MOST_PIXELS,
        integer(1, PIXEL_CEILING)._replace(parse=_parse_count, example="500000000"),
        "The most pixels to read at once.",
        default_text=f"{MOST_PIXELS:,}",
    )
    # Take samples as a picture viewer shows them: with no declared scale, inverted where the file
    # says so, and clipped at white. Palettes and commands set this, and users do not.
    as_displayed: bool = False

    def __post_init__(self) -> None:
        super().__post_init__()
        self.ignored()
        self.pixel_area()
        if self.range is not None and self.range[0] >= self.range[1]:
            black, white = self.range
            raise OptionError(f"`range=` must go from low to high, not from {black:g} to {white:g}")

    def stored(self) -> dict[str, Any]:
        """Those that can change a result, but for the mask."""
        return self.changes(without=("mask", "max_pixels"))

    def opaque(self) -> "ReadingOptions":
        """For tasks to which opacity means nothing."""
        return replace(self, alpha="cut")

    def ignored(self) -> list[tuple[tuple[int, ...], float]]:
        """Each colour to leave out, with the distance within which others go with it."""
        ignored = []
        for text in self.ignore_color:
            code, _, distance = str(text).partition(":")
            colour = parse_hex(code)
            if (
                colour is None
                or len(colour) > 3
                or not re.fullmatch(r"\s*(\d+\.?\d*|\.\d+)?\s*", distance)
            ):
                raise OptionError(
                    f"`ignore_color=` must be HEX or HEX:DIST, as in fff:10, not {text!r}"
                )
            ignored.append((colour, float(distance.strip() or 0)))
        return ignored

    def pixel_area(self) -> PixelArea | None:
        if self.pixel_size is None:
            return None
        number = r"(\d+\.?\d*|\.\d+)(?:e-?\d)?"
        match = re.fullmatch(rf"\s*({number})\s*(\w+)\s*", str(self.pixel_size))
        area = match and area_of(float(match[1]), float(match[1]), match[3])
        if not area:
            units = ", ".join([*MICROMETRES, *METRES])
            raise OptionError(
                f"`pixel_size=` must be a length such as 0.5um, in {units}, not {self.pixel_size!r}"
            )
        return area


def area_of(width: float, height: float, unit: str) -> PixelArea | None:
    """`None` unless the unit is a length as microscopes and maps spell it."""
    unit = re.sub(r"^(µ|μ|\\u00b5)m$|^micro(n|met(er|re))s?$", "um", unit.strip().lower())
    for lengths, name in ((MICROMETRES, "um2"), (METRES, "m2")):
        if unit in lengths and 0 < width * height < float("inf"):
            return PixelArea(width * height * lengths[unit] ** 2, name, width / height)
    return None


def pages_asked(value: Any) -> tuple[int, ...] | str | None:
    """For the commands that take several pages: their numbers, `ALL`, or `None`."""
    if value is None or (isinstance(value, str) and value.strip().lower() == ALL):
        return value and ALL
    return tuple(dict.fromkeys(number_list("page", value, 1, MOST_PAGES, MOST_PAGES)))
