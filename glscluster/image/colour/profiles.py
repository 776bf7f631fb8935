"""Converting colours to sRGB with Little CMS, by an ICC profile or one made from a file's tags."""

import functools
from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np
from numpy import ndarray

from glscluster.image.colour.scale import rescaled
from glscluster.image.colour.spaces import from_linear, to_linear
from glscluster.parallel.threads import allowed_threads, chunks, slices, thread_map

# Chromaticities are the x and y of white, red, green and blue.
D65 = (0.3127, 0.3290)
SRGB = (*D65, 0.640, 0.330, 0.300, 0.600, 0.150, 0.060)
ADOBE_RGB = (*D65, 0.640, 0.330, 0.210, 0.710, 0.150, 0.060)
ADOBE_GAMMA = 563 / 256

# Primaries and transfer functions, by their numbers in ITU-T H.273.
PRIMARIES = {
    1: SRGB,  # BT.709
    4: (0.310, 0.316, 0.670, 0.330, 0.210, 0.710, 0.140, 0.080),
    5: (*D65, 0.640, 0.330, 0.290, 0.600, 0.150, 0.060),
    6: (*D65, 0.630, 0.340, 0.310, 0.595, 0.155, 0.070),
    7: (*D65, 0.630, 0.340, 0.310, 0.595, 0.155, 0.070),
    9: (*D65, 0.708, 0.292, 0.170, 0.797, 0.131, 0.046),  # BT.2020
    11: (0.314, 0.351, 0.680, 0.320, 0.265, 0.690, 0.150, 0.060),
    12: (*D65, 0.680, 0.320, 0.265, 0.690, 0.150, 0.060),  # Display P3
    22: (*D65, 0.630, 0.340, 0.295, 0.605, 0.155, 0.077),
}
GAMMAS = {4: 2.2, 5: 2.8, 8: 1.0, 17: 2.6}
PQ = 16
HLG = 18
# Reference white, by ITU-R BT.2408.
PQ_WHITE_NITS = 203
HLG_WHITE_LIGHT = 0.265

MIN_COLOURS_PER_THREAD = 100_000
CACHED_PIXELS = 65_536  # As floats, so many fit in the processor's cache.

_CURVE_SIGNAL = np.linspace(0, 1, 4096)  # Where a made profile's curve is tabulated.


class CodePoints(NamedTuple):
    """A colour space as ITU-T H.273 numbers it, in PNG's `cICP` or in AVIF's and HEIC's `nclx`."""

    primaries: int
    transfer: int
    is_full_range: bool = True  # Otherwise black is 16/255 and white 235/255, as in video.

    def profile(self) -> bytes | None:
        """Return an ICC profile, or `None` for sRGB. It clips HDR at reference white."""
        return _coded_profile(self)

    def hdr_converter(self) -> Callable[[ndarray], ndarray] | None:
        """Return `to_unclipped_srgb` for high dynamic range, and otherwise `None`."""
        return self.to_unclipped_srgb if self.transfer in (PQ, HLG) else None

    def to_unclipped_srgb(self, signal: ndarray) -> ndarray:
        """Convert `signal`, (n, 3) on 0-1, to sRGB on which 1 is white and more is brighter."""
        to_srgb = np.linalg.solve(_rgb_to_xyz(SRGB), _rgb_to_xyz(self.chromaticities))
        # Not `@`: BLAS rounds a colour by its place in the array.
        light = np.einsum("ij,nj->ni", to_srgb.astype(np.float32), self.to_light(signal))
        return from_linear(light.clip(0)).astype(np.float32, copy=False)

    @property
    def chromaticities(self) -> tuple[float, ...]:
        """Those of its primaries, or sRGB's if they are unspecified."""
        return PRIMARIES.get(self.primaries, SRGB)

    def to_light(self, signal: ndarray) -> ndarray:
        """Convert `signal`, on 0-1, to linear light on which reference white is 1."""
        if not self.is_full_range:
            signal = ((255 * signal - 16) / 219).clip(0, 1)
        if self.transfer == PQ:  # The curves of ITU-R BT.2100.
            root = signal ** (32 / 2523)
            ratio = (root - 107 / 128).clip(0) / (2413 / 128 - 2392 / 128 * root)
            return 10_000 * ratio ** (8192 / 1305) / PQ_WHITE_NITS
        if self.transfer == HLG:
            upper = (np.exp((signal - 0.55991073) / 0.17883277) + 0.28466892) / 12
            return (np.where(signal <= 0.5, signal**2 / 3, upper) / HLG_WHITE_LIGHT) ** 1.2
        if self.transfer in GAMMAS:
            return signal ** GAMMAS[self.transfer]
        return to_linear(signal)  # Viewers show video's own curves as sRGB's too.


@functools.lru_cache(maxsize=16)
def described_profile(chromaticities: Sequence[float] | None, gamma: float | None) -> bytes | None:
    """Return an ICC profile for a colour space that tags describe, or `None` if that is sRGB.

    `gamma` is the power that turns a sample into light. Either argument is `None` for sRGB's own.
    """
    has_srgb_primaries = chromaticities is None or np.allclose(chromaticities, SRGB, atol=0.002)
    # Writers put a gamma of 2.2 on sRGB, for want of a way to say more.
    has_srgb_curve = gamma is None or abs(gamma - 2.2) < 0.03
    if has_srgb_primaries and has_srgb_curve:
        return None
    light = to_linear(_CURVE_SIGNAL) if gamma is None else _CURVE_SIGNAL**gamma
    return _make_profile(chromaticities or SRGB, light)


def changes_colours(profile: bytes, channels: int) -> bool | None:
    """Return whether an ICC profile would change a colour by more than one level of 255.

    The answer is `None` if it is damaged, or is not for an image of so many `channels`.
    """
    profile_channels = _channel_count(profile)
    is_rgb_for_grey = profile_channels == 3 and channels == 1
    if profile_channels != channels and not is_rgb_for_grey:
        return None
    return _changes_probe_colours(profile)


def colours_to_srgb(rows: ndarray, white: float, profile: bytes) -> ndarray:
    """Convert (n, 3) grey or RGB colours by an ICC profile to sRGB with the same `white`."""
    rows = rows[:, : _channel_count(profile)]
    if rows.dtype in (np.uint8, np.uint16) and white == np.iinfo(rows.dtype).max:
        return _transform(rows, profile)
    signal = rescaled(rows, (0, white), (0, 1)).clip(0).astype(np.float32)
    return _transform(signal, profile).clip(0) * np.float32(white)


def inks_to_srgb(inks: ndarray, white: int | None, profile: bytes | None) -> ndarray:
    """Convert a (height, width, 4) CMYK image to sRGB in the same units.

    `white` is the most that a sample may be, or `None` for floats on 0-1. Without an ICC `profile`,
    each ink simply takes away its share of the light.
    """
    if profile and white in (255, 65535):
        return _transform(inks.reshape(-1, 4), profile).reshape(*inks.shape[:2], 3)
    full = white or 1
    if profile:
        deep = np.rint(inks * np.float32(65535 / full)).clip(0, 65535).astype(np.uint16)
        return inks_to_srgb(deep, 65535, profile) * np.float32(full / 65535)
    rgb = np.empty((*inks.shape[:2], 3), inks.dtype)
    float_type = np.result_type(inks, np.float32)

    def convert(rows: slice) -> None:
        # A plane for each ink, since NumPy is slow along a short axis.
        uncovered = np.subtract(full, inks[rows].transpose(2, 0, 1), dtype=float_type, order="C")
        through_black = uncovered[3] / np.float32(full)
        for band in range(3):
            light = uncovered[band] * through_black
            rgb[rows, :, band] = light if white is None else np.rint(light)

    thread_map(convert, chunks(len(inks), max(1, CACHED_PIXELS // inks.shape[1])))
    return rgb


@functools.lru_cache(maxsize=16)
def _coded_profile(codes: CodePoints) -> bytes | None:
    """Return an ICC profile for these code points, or `None` for sRGB."""
    has_srgb_curve = codes.transfer not in (PQ, HLG, *GAMMAS) and codes.is_full_range
    if has_srgb_curve and codes.chromaticities == SRGB:
        return None
    return _make_profile(codes.chromaticities, codes.to_light(_CURVE_SIGNAL).clip(0, 1))


def _rgb_to_xyz(chromaticities: Sequence[float]) -> ndarray:
    """Return the matrix that takes linear RGB to CIE XYZ, with white at Y = 1."""
    x, y = np.reshape(chromaticities, (4, 2)).T
    xyz = np.array([x / y, np.ones(4), (1 - x - y) / y])
    white = xyz[:, 0]
    primaries = xyz[:, 1:]
    return primaries * np.linalg.solve(primaries, white)


def _make_profile(chromaticities: Sequence[float], light: ndarray) -> bytes:
    """Return an RGB profile whose curve gives `light` at evenly spaced signals."""
    import imagecodecs

    white, *primaries = ([x, y, 1.0] for x, y in np.reshape(chromaticities, (4, 2)).tolist())
    try:
        return imagecodecs.cms_profile(
            "rgb",
            whitepoint=white,
            primaries=np.ravel(primaries).tolist(),
            transferfunction=light.astype(np.float32),
        )
    except RuntimeError:
        return b"damaged"  # It then gets the same note as any profile that cannot be used.


def _channel_count(profile: bytes) -> int:
    """Return the channels of the header's data colour space (ICC.1, 7.2.6); 0 if unknown."""
    return {b"GRAY": 1, b"RGB ": 3, b"CMYK": 4}.get(profile[16:20], 0)


@functools.lru_cache(maxsize=16)
def _changes_probe_colours(profile: bytes) -> bool | None:
    """Convert a grid of colours and all greys; return whether any moves, or `None` on failure."""
    channels = _channel_count(profile)
    grid = np.indices((6,) * channels).reshape(channels, -1).T * 51
    greys = np.arange(256).repeat(channels).reshape(-1, channels)
    probe = np.concatenate([grid, greys])
    try:
        converted = _transform(probe.astype(np.uint8), profile)
    except RuntimeError:
        return None
    return channels == 4 or bool(np.abs(converted - probe).max() > 1)


def _transform(rows: ndarray, profile: bytes) -> ndarray:
    """Convert (n, 1), (n, 3) or (n, 4) samples to (n, 3) sRGB of the same type, on all threads."""
    import imagecodecs

    space = {1: "gray", 3: "rgb", 4: "cmyk"}[rows.shape[1]]
    converted = np.empty((len(rows), 3), rows.dtype)
    # For these Little CMS's shortcut is a coarse table, up to 20 levels out in the shadows.
    avoids_shortcut = space == "gray" or (space == "rgb" and rows.dtype == np.uint16)

    def convert(part: slice) -> None:
        converted[part] = imagecodecs.cms_transform(
            np.ascontiguousarray(rows[None, part, 0] if space == "gray" else rows[None, part]),
            profile,
            imagecodecs.cms_profile("srgb"),
            colorspace=space,
            outcolorspace="rgb",
            planar=False,
            outplanar=False,
            flags=imagecodecs.CMS.FLAGS.NOOPTIMIZE if avoids_shortcut else None,
        )[0]

    threads = min(allowed_threads(), len(rows) // MIN_COLOURS_PER_THREAD)
    thread_map(convert, slices(len(rows), threads))
    return converted
