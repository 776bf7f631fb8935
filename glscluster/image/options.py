"""Which pixels of a file are used, and what their samples mean."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

from glscluster.errors import OptionError
from glscluster.options import (
    Options,
    Source,
    check_flag,
    finite_numbers,
    number_list,
    one_of,
    parse_hex,
    whole_number,
)

MOST_BANDS = 1024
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


@dataclass(frozen=True, kw_only=True)
class ReadingOptions(Options):
    mask: "Source | None" = None
    ignore_color: Sequence[str] = ()
    bands: Sequence[int] | str | None = None
    show: Sequence[int] | None = None
    page: int | None = None
    level: int = 0
    range: Sequence[float] | None = None
    icc: bool = True
    alpha: str = "soft"
    pixel_size: str | None = None
    max_pixels: int = MOST_PIXELS

    def __post_init__(self) -> None:
        colours = self.ignore_color
        self._store("ignore_color", (colours,) if isinstance(colours, str) else tuple(colours))
        self.ignored()
        self.pixel_area()
        check_flag("icc", self.icc)
        one_of("alpha", self.alpha, ALPHA_MODES)
        if isinstance(self.bands, str) and self.bands.strip().lower() == ALL:
            self._store("bands", ALL)
        elif self.bands is not None:
            self._store("bands", number_list("bands", self.bands, 1, 65535, MOST_BANDS))
        if self.show is not None:
            self._store("show", number_list("show", self.show, 1, 65535, 7))
        if self.page is not None:
            self._store("page", whole_number("page", self.page, 1, MOST_PAGES))
        self._store("level", whole_number("level", self.level, 0, 64))
        if self.range is not None:
            black, white = finite_numbers("range", self.range, 2)
            if black >= white:
                raise OptionError(
                    f"`range=` must go from low to high, not from {black:g} to {white:g}"
                )
            self._store("range", (black, white))
        self._store("max_pixels", whole_number("max_pixels", self.max_pixels, 1, PIXEL_CEILING))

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
            return PixelArea(width * height * lengths[unit] ** 2, name)
    return None


def pages_asked(value: Any) -> tuple[int, ...] | str | None:
    """For the commands that take several pages: their numbers, `ALL`, or `None`."""
    if value is None or (isinstance(value, str) and value.strip().lower() == ALL):
        return value and ALL
    return tuple(dict.fromkeys(number_list("page", value, 1, MOST_PAGES, MOST_PAGES)))
