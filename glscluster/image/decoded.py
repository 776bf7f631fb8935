"""What every file format hands over, and how that becomes the bands to be clustered."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Literal

import numpy as np
from numpy import ndarray

from glscluster.errors import InputError
from glscluster.image.colour.scale import Depth
from glscluster.image.options import MOST_BANDS

# "channels" are a microscope's, and "bands" any others that have no colour meaning.
Model = Literal["grey", "rgb", "cmyk", "bands", "channels"]
COLOUR_BANDS = {"grey": 1, "rgb": 3, "cmyk": 4}
# Writers often leave alpha on another scale than the colour. One of these at most means opaque.
OPAQUE_VALUES = (1, 255, 1023, 4095, 65535)


@dataclass
class Decoded:
    samples: ndarray  # (height, width, bands), as stored.
    white: int | None  # The largest integer that a sample may be; `None` for floats.
    model: Model
    alpha_band: int | None = None  # From 0.
    is_premultiplied: bool = False
    alpha_is_a_mask: bool = False  # Only 0 excludes: in maps, "alpha" is often just another band.
    opaque: float | None = None  # Alpha's value for that, where it is known from other pixels.
    included: ndarray | None = None
    no_data: Sequence[float | None] = ()  # For each band, the value that marks a missing sample.
    profile: bytes | None = None
    is_lossy: bool = False
    is_inverted: bool = False  # The file stores white as 0.
    notices: list[str] = field(default_factory=list)
    band_names: Sequence[str] = ()  # One for each band, "" where it has none.
    # As the file declares them, one for each band: value = sample * scale + offset.
    scales: Sequence[float] = ()
    offsets: Sequence[float] = ()
    shown_inverted: bool = False  # Viewers show the lowest sample as white.
    # For HDR: converts (n, 3) samples on 0-1 to sRGB on which 1 is white and more is brighter.
    hdr_to_srgb: Callable[[ndarray], ndarray] | None = None

    @classmethod
    def plain(cls, samples: ndarray, white: int | None = None) -> "Decoded":
        """Grey or RGB, then perhaps alpha. More than four are bands."""
        samples = np.atleast_3d(samples)
        count, white = samples.shape[2], white or Depth.of(samples.dtype).white
        model: Model = "grey" if count < 3 else "rgb" if count < 5 else "bands"
        return cls(samples, white, model, count - 1 if count in (2, 4) else None)

    def include_only(self, wanted: ndarray) -> None:
        self.included = wanted if self.included is None else self.included & wanted

    def turn_upright(self, orientation: object) -> None:
        self.samples = upright(self.samples, orientation)
        self.included = None if self.included is None else upright(self.included, orientation)

    def bands_in_use(self, asked: Sequence[int] | str | None) -> list[int]:
        """From 0. By default the colour or, where there is none, every band but alpha."""
        count = self.samples.shape[2]
        if asked is None:
            bands = [band for band in range(count) if band != self.alpha_band]
            bands = bands[: COLOUR_BANDS.get(self.model)]
        elif isinstance(asked, str):
            bands = list(range(count))
        elif max(asked) > count:
            raise InputError(f"`bands=` asks for band {max(asked)}, but it has only {count}")
        else:
            bands = [band - 1 for band in asked]
        if len(bands) > MOST_BANDS:
            raise InputError(f"it has {count:,} bands; choose up to {MOST_BANDS:,} with `bands=`")
        return bands

    def take(self, bands: list[int]) -> ndarray:
        """These bands, with the pixels that lack any of them excluded."""
        is_run = bands == list(range(bands[0], bands[0] + len(bands)))
        samples = (
            self.samples[..., bands[0] : bands[-1] + 1]
            if is_run
            else self.samples.take(bands, axis=2)
        )
        missing = [self.no_data[band] if self.no_data else None for band in bands]
        if any(value is not None for value in missing):
            with np.errstate(over="ignore"):
                self.include_only(~_any_equal(samples, missing))
        return samples

    def opacity(self) -> ndarray | None:
        """Alpha as uint8, or `None` if all is opaque."""
        if self.alpha_band is None:
            return None
        alpha, opaque = self.alpha()
        if alpha.min() >= opaque:
            return None
        if alpha.dtype == np.uint8 and opaque == 255:
            return alpha
        levels = np.rint(alpha * np.float32(255 / opaque)).clip(0, 255).astype(np.uint8)
        return np.maximum(levels, alpha > 0)  # Only 0 becomes 0.

    def unmultiplied(self, samples: ndarray) -> ndarray:
        """Colours as they were before alpha was multiplied into them."""
        alpha, opaque = self.alpha()
        colours = samples / (alpha / np.float32(opaque)).clip(1 / 255, 1)[..., None]
        colours = colours if self.white is None else np.rint(colours.clip(0, self.white))
        return colours.astype(samples.dtype)

    def alpha(self) -> tuple[ndarray, float]:
        """The band, and the value in it that is opaque."""
        alpha = np.ascontiguousarray(self.samples[..., self.alpha_band])
        alpha = np.nan_to_num(alpha) if alpha.dtype.kind == "f" else alpha
        if self.opaque is not None:
            return alpha, self.opaque
        if (highest := float(alpha.max())) in OPAQUE_VALUES:
            return alpha, highest
        return alpha, self.white or (1 if highest < 2 else 255)


def upright(array: ndarray, orientation: object) -> ndarray:
    """Undo an EXIF or TIFF orientation, with no copy. Invalid values mean upright."""
    if orientation in (5, 6, 7, 8):
        array = array.swapaxes(0, 1)
    if orientation in (3, 4, 7, 8):
        array = array[::-1]
    return array[:, ::-1] if orientation in (2, 3, 6, 7) else array


def _any_equal(samples: ndarray, values: list[float | None]) -> ndarray:
    """For each pixel, whether any band has its own one of the values."""
    found = np.zeros(samples.shape[:2], bool)
    for value in set(values) - {None}:
        wanted = [band for band, own in enumerate(values) if own == value]
        equal = (samples if len(wanted) == len(values) else samples[..., wanted]) == value
        # NumPy is slow along a short axis, so only the lines that need it are looked into.
        (lines,) = equal.reshape(len(equal), -1).any(axis=1).nonzero()
        for band in range(len(wanted)):
            found[lines] |= equal[lines, :, band]
    return found
