"""The samples that a file format hands over, with what the file declares about them."""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Literal

import numpy as np
from numpy import ndarray

from glscluster.errors import InputError, printable
from glscluster.image.colour.scale import Depth
from glscluster.options import folded

if TYPE_CHECKING:
    from glscluster.image.formats.grids import Grid

# "channels" are a microscope's, and "bands" any others that have no colour meaning.
Model = Literal["grey", "rgb", "cmyk", "bands", "channels"]
COLOUR_BANDS = {"grey": 1, "rgb": 3, "cmyk": 4}
RGB = ["red", "green", "blue"]
# Writers often leave alpha on another scale than the colour. If one of these is alpha's highest
# value, it means opaque.
OPAQUE_VALUES = (1, 255, 1023, 4095, 65535)
MAX_LISTED_NAMES = 20
NOT_UPRIGHT = range(2, 9)  # EXIF's orientations that flip or turn.
TRANSPOSED = range(5, 9)  # Those that swap the sides.


@dataclass(eq=False, repr=False)
class Decoded:
    """An image's samples as they are stored. `preparing.prepare` applies what is declared."""

    samples: ndarray  # (height, width, bands).
    white: int | None  # The largest integer that a sample may be; `None` for floats.
    model: Model
    band_names: Sequence[str] = ()  # "" for a band that has none.
    is_lossy: bool = False
    grid: "Grid | None" = None
    notices: list[str] = field(default_factory=list)

    # Opacity.
    alpha_band: int | None = None
    is_premultiplied: bool = False
    alpha_is_a_mask: bool = False  # Only 0 excludes: in maps, "alpha" is often just another band.
    opaque: float | None = None  # The alpha that means opaque, if other windows have shown it.

    # Missing pixels.
    included: ndarray | None = None  # (height, width) bool; `None` if every pixel is included.
    no_data: Sequence[float | None] = ()  # For each band, the value that marks a missing sample.
    is_recoded: bool = False  # The stored values are gone, as a palette's; no-data was applied.

    # What the values mean.
    scales: Sequence[float] = ()  # For each band: a value is its sample * scale + offset.
    offsets: Sequence[float] = ()
    shown_inverted: bool = False  # Viewers show the lowest value as white.
    profile: bytes | None = None  # ICC.
    hdr_to_srgb: Callable[[ndarray], ndarray] | None = None  # `CodePoints.to_unclipped_srgb`.

    @classmethod
    def plain(cls, samples: ndarray, white: int | None = None) -> "Decoded":
        """Take 1 to 4 channels as grey or RGB and perhaps alpha, and any more as bands."""
        samples = np.atleast_3d(samples)
        white = white or Depth.of(samples.dtype).white
        count = samples.shape[2]
        if count > 4:
            return cls(samples, white, "bands")
        alpha_band = count - 1 if count in (2, 4) else None
        return cls(samples, white, "grey" if count < 3 else "rgb", alpha_band=alpha_band)

    @property
    def has_colour_meaning(self) -> bool:
        """Whether the bands are grey, RGB or CMYK."""
        return self.model in COLOUR_BANDS

    def include_only(self, wanted: ndarray) -> None:
        """Exclude the pixels that are false in `wanted`, as well as those excluded so far."""
        self.included = wanted if self.included is None else self.included & wanted

    def turn_upright(self, orientation: object) -> None:
        """Undo an EXIF or TIFF `orientation`."""
        self.samples = upright(self.samples, orientation)
        if self.included is not None:
            self.included = upright(self.included, orientation)

    def look_up(self, palette: ndarray) -> None:
        """Replace the first band's indices by their rows of an RGB `palette`, and keep alpha."""
        rgb = palette.take(self.samples[..., 0], axis=0, mode="clip")
        if self.alpha_band is None:
            self.samples = rgb
        else:
            alpha = self.opacity()
            self.samples = np.insert(rgb, 3, 255, axis=2)
            self.alpha_band = 3
            if alpha is not None:
                self.samples[..., 3] = alpha
        self.model = "rgb"
        self.white = 255

    def bands_in_use(self, asked: Sequence[int | str] | str | None) -> list[int]:
        """Return the indices of the bands to cluster.

        `asked` is numbers from 1 and names; or "all"; or `None` for the colour or, where there is
        none, for every band but alpha.
        """
        every = list(range(self.samples.shape[2]))
        if asked is None:
            without_alpha = [band for band in every if band != self.alpha_band]
            return without_alpha[: COLOUR_BANDS.get(self.model)]
        if isinstance(asked, str):
            return every
        return [self.band_index(band, "bands") for band in asked]

    def band_index(self, band: int | str, option: str) -> int:
        """Return the index of a `band` given by name, or by number from 1. Errors name `option`."""
        count = self.samples.shape[2]
        names = self._names()
        if not isinstance(band, str):
            if band > count:
                known = f" ({_first_few(names)})" if any(names) else ""
                raise InputError(
                    f"`{option}=` asks for band {band}, but it has only {count}{known}"
                )
            return band - 1
        asks = f"`{option}=` asks for band {band!r}"
        if not any(names) and self.model == "rgb":
            names = RGB
        if not any(names):
            raise InputError(f"{asks}, but its bands have no names; use numbers from 1 to {count}")
        matches = _matching_names(band, names)
        if not matches:
            raise InputError(f"{asks}, but its bands are {_first_few(names)}")
        if len(matches) > 1:
            numbers = _first_few([str(index + 1) for index in matches])
            raise InputError(f"{asks}, which may be any of bands {numbers}; use its number")
        return matches[0]

    def names_of(self, bands: list[int]) -> tuple[str, ...]:
        """Return the names of these `bands`, or nothing unless the names tell them apart."""
        names = self._names()
        if not any(names[band] for band in bands):
            return ()
        chosen = tuple(names[band] or str(band + 1) for band in bands)
        return chosen if len(set(map(folded, chosen))) == len(chosen) else ()

    def named_as_rgb(self, bands: list[int]) -> tuple[int, ...] | None:
        """Return the places among `bands` of those named red, green and blue, if there are such."""
        names = list(self.names_of(bands))
        matches = [_matching_names(colour, names) for colour in RGB]
        return tuple(own[0] for own in matches) if all(len(own) == 1 for own in matches) else None

    def take(self, bands: list[int], nodata: float | None = None) -> ndarray:
        """Return the samples of the `bands` with these indices, and exclude pixels that lack any.

        `nodata` marks a missing sample, as the file's own `no_data` values do.
        """
        if bands == list(range(bands[0], bands[0] + len(bands))):
            samples = self.samples[..., bands[0] : bands[-1] + 1]
        else:
            samples = self.samples.take(bands, axis=2)
        declared = [self.no_data[band] if self.no_data else None for band in bands]
        if any(value is not None for value in declared):
            self.include_only(~_any_equal(samples, declared))
        if nodata is not None and not self.is_recoded:
            self.include_only(~_any_equal(samples, [nodata] * len(bands)))
        return samples

    def opacity(self) -> ndarray | None:
        """Return alpha as uint8, or `None` if every pixel is opaque."""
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
        """Return the colours of `samples` as they were before alpha was multiplied into them."""
        alpha, opaque = self.alpha()
        colours = samples / (alpha / np.float32(opaque)).clip(1 / 255, 1)[..., None]
        if self.white is not None:
            colours = np.rint(colours.clip(0, self.white))
        return colours.astype(samples.dtype)

    def alpha(self) -> tuple[ndarray, float]:
        """Return the alpha band, and the value in it that means opaque."""
        alpha = np.ascontiguousarray(self.samples[..., self.alpha_band])
        if alpha.dtype.kind == "f":
            alpha = np.nan_to_num(alpha)
        if self.opaque is not None:
            return alpha, self.opaque
        highest = float(alpha.max())
        if highest in OPAQUE_VALUES:
            return alpha, highest
        return alpha, self.white or (1 if highest < 2 else 255)

    def _names(self) -> list[str]:
        """Return a name, or "", for each band. A palette's one name does not fit its colours."""
        count = self.samples.shape[2]
        if len(self.band_names) != count:
            return [""] * count
        return [printable((name or "").strip()) for name in self.band_names]


def upright(array: ndarray, orientation: object) -> ndarray:
    """Return a view of `array` with an EXIF or TIFF `orientation` undone, if that is valid."""
    if orientation in TRANSPOSED:
        array = array.swapaxes(0, 1)
    if orientation in (3, 4, 7, 8):
        array = array[::-1]
    if orientation in (2, 3, 6, 7):
        array = array[:, ::-1]
    return array


def _matching_names(asked: str, names: list[str]) -> list[int]:
    """Return the indices of the names that equal `asked` in any case, or else that hold its words.

    So "b4" finds "B4", and failing that "B04", "SR_B4" or "B4, central wavelength 665 nm".
    """
    equal = [index for index, name in enumerate(names) if folded(name) == folded(asked)]
    if equal or not _words(asked).strip():
        return equal
    return [index for index, name in enumerate(names) if _words(asked) in _words(name)]


def _words(name: str) -> str:
    """Return the words of a name between spaces, in one case and with no leading zeros."""
    unpadded = re.sub(r"(?<!\d)0+(?=\d)", "", folded(name))
    words = re.findall(r"[^\W_]+", unpadded)
    return f" {' '.join(words)} "


def _first_few(names: list[str]) -> str:
    """Return the first few names, for a message."""
    named = [name[:40] for name in names if name]
    text = ", ".join(named[:MAX_LISTED_NAMES])
    return text if len(named) <= MAX_LISTED_NAMES else f"{text}, ... {named[-1]}"


def _any_equal(samples: ndarray, values: Sequence[float | None]) -> ndarray:
    """Return, for each pixel, whether any band holds that band's entry of `values`."""
    found = np.zeros(samples.shape[:2], bool)
    for value in set(values) - {None}:
        bands = [band for band, own in enumerate(values) if own == value]
        compared = samples if len(bands) == len(values) else samples[..., bands]
        with np.errstate(over="ignore"):  # The value may be too large for the samples' type.
            equal = compared == value
        # NumPy is slow along a short axis, so only the rows that need it are looked into.
        (rows,) = equal.reshape(len(equal), -1).any(axis=1).nonzero()
        for band in range(len(bands)):
            found[rows] |= equal[rows, :, band]
    return found
