"""What every decoder hands over, and the checks that they share."""

from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np
from numpy import ndarray

from glscluster.errors import InputError


@dataclass
class Decoded:
    samples: ndarray  # (height, width, channels): grey, RGB or, with `is_cmyk`, four inks.
    bits: int | None  # Of the integers' positive range; `None` for floats.
    included: ndarray | None = None
    profile: bytes | None = None
    is_cmyk: bool = False
    is_lossy: bool = False
    is_inverted: bool = False  # The file stores white as 0.
    notices: list[str] = field(default_factory=list)

    @property
    def white(self) -> float:
        return 1.0 if self.bits is None else 2.0**self.bits - 1

    def include_only(self, wanted: ndarray) -> None:
        self.included = wanted if self.included is None else self.included & wanted

    def apply_alpha(self, alpha: ndarray) -> None:
        """Pixels less than half opaque are left out."""
        self.include_only(alpha >= (0.5 if self.bits is None else 2 ** (self.bits - 1)))

    def split_off_alpha(self) -> None:
        """For the plain layouts: grey or RGB, then perhaps alpha."""
        if self.samples.shape[2] in (2, 4):
            self.apply_alpha(self.samples[..., -1])
            self.samples = self.samples[..., :-1]

    def choose_bands(self, bands: Sequence[int]) -> None:
        """One band is grey; two are red and green. They are data, so no profile applies."""
        count = self.samples.shape[2]
        if max(bands) > count:
            raise InputError(f"--bands asks for band {max(bands)}, but it has only {count}")
        chosen = self.samples[..., [band - 1 for band in bands]]
        self.samples = np.pad(chosen, [(0, 0), (0, 0), (0, 1)]) if len(bands) == 2 else chosen
        self.profile, self.is_cmyk = None, False

    def turn_upright(self, orientation: object) -> None:
        """Undo an EXIF or TIFF orientation, with no copy. Invalid values mean upright."""

        def turned(array: ndarray) -> ndarray:
            if orientation in (5, 6, 7, 8):
                array = array.swapaxes(0, 1)
            if orientation in (3, 4, 7, 8):
                array = array[::-1]
            return array[:, ::-1] if orientation in (2, 3, 6, 7) else array

        self.samples = turned(self.samples)
        self.included = None if self.included is None else turned(self.included)


def bits_of(dtype: np.dtype) -> int | None:
    return None if dtype.kind == "f" else 8 * dtype.itemsize - (dtype.kind == "i")


def check_size(width: int, height: int, most: int) -> None:
    if width * height > most:
        raise InputError(
            f"{width}x{height} is {width * height:,} pixels, over the limit of {most:,}; "
            "raise it with --max-pixels"
        )


def choose_page(page: int | None, count: int, noun: str) -> tuple[int, list[str]]:
    """The index of the page or frame to read, and a notice if others are passed over unasked."""
    if page is not None and page > count:
        raise InputError(f"--page asks for {noun} {page}, but it has only {count}")
    if page is None and count > 1:
        return 0, [f"only the first of {count} {noun}s is used; choose another with --page"]
    return (page or 1) - 1, []
