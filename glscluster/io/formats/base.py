"""What an open image offers whatever its format, and the checks that the formats share."""

from abc import ABC, abstractmethod
from typing import NamedTuple

from glscluster.errors import InputError
from glscluster.options.reading import ReadingOptions
from glscluster.pixels.decoded import Decoded
from glscluster.pixels.image import Placement


class Header(NamedTuple):
    """One page at one level, as it is stored: before any orientation turns it."""

    height: int
    width: int
    bands: int
    itemsize: int  # Bytes a sample, once decoded.
    pages: int  # Of the whole file.


class OpenImage(ABC):
    """A source, opened at the page and level that the options ask for. No pixel is read yet."""

    def __init__(self, reading: ReadingOptions, pages: int = 1, noun: str = "page") -> None:
        self.reading, self.pages, self.notices = reading, pages, []
        if reading.page is None and pages > 1:
            self.notices.append(
                f"only the first of {pages} {noun}s is used; choose others with `page=`"
            )
        elif reading.page and reading.page > pages:
            raise InputError(f"`page=` asks for {noun} {reading.page}, but it has only {pages}")
        self.page = (reading.page or 1) - 1

    @property
    @abstractmethod
    def header(self) -> Header: ...

    @abstractmethod
    def decode(self) -> Decoded:
        """Every sample, upright."""

    def decode_indices(self) -> Decoded:
        """The same, except that a palette image gives its pixels' own values."""
        return self.decode()

    @property
    def levels(self) -> int:
        """How many sizes the page is stored in."""
        return 1

    def placement(self) -> Placement | None:
        return None


def check_level(level: int, levels: int) -> None:
    if level >= levels:
        raise InputError(f"`level=` asks for level {level}, but its last is {levels - 1}")


def check_size(header: Header, most: int) -> None:
    height, width = header[:2]
    if width * height > most:
        raise InputError(
            f"{width}x{height} is {width * height:,} pixels, over the limit of {most:,}; "
            "raise it with `max_pixels=`"
        )
