"""Converting to sRGB with Little CMS, by an ICC profile or by one built from a file's own words."""

import functools
from collections.abc import Sequence

import numpy as np
from numpy import ndarray

from glscluster.image.colour.scale import rescaled
from glscluster.image.colour.spaces import to_linear
from glscluster.parallel.threads import allowed_threads, slices, thread_map

# The x and y of white, red, green and blue, by their numbers in ITU-T H.273.
D65 = (0.3127, 0.3290)
PRIMARIES = {
    1: (*D65, 0.640, 0.330, 0.300, 0.600, 0.150, 0.060),  # BT.709 and sRGB
    4: (0.310, 0.316, 0.670, 0.330, 0.210, 0.710, 0.140, 0.080),
    5: (*D65, 0.640, 0.330, 0.290, 0.600, 0.150, 0.060),
    6: (*D65, 0.630, 0.340, 0.310, 0.595, 0.155, 0.070),
    7: (*D65, 0.630, 0.340, 0.310, 0.595, 0.155, 0.070),
    9: (*D65, 0.708, 0.292, 0.170, 0.797, 0.131, 0.046),  # BT.2020
    11: (0.314, 0.351, 0.680, 0.320, 0.265, 0.690, 0.150, 0.060),
    12: (*D65, 0.680, 0.320, 0.265, 0.690, 0.150, 0.060),  # Display P3
    22: (*D65, 0.630, 0.340, 0.295, 0.605, 0.155, 0.077),
}
ADOBE_RGB, ADOBE_GAMMA = (*D65, 0.640, 0.330, 0.210, 0.710, 0.150, 0.060), 563 / 256
GAMMAS, PQ, HLG = {4: 2.2, 5: 2.8, 8: 1.0, 17: 2.6}, 16, 18
ROWS_A_THREAD = 100_000

_SIGNAL = np.linspace(0, 1, 4096)


@functools.lru_cache(maxsize=16)
def described_profile(chromaticities: Sequence[float] | None, gamma: float | None) -> bytes | None:
    """A profile for these primaries and this gamma. Either is sRGB's where it is `None`."""
    # Writers put a gamma of 2.2 on sRGB, for want of a way to say more.
    is_srgb = chromaticities is None or np.allclose(chromaticities, PRIMARIES[1], atol=0.002)
    if is_srgb and (gamma is None or abs(gamma - 2.2) < 0.03):
        return None
    return _profile(
        chromaticities or PRIMARIES[1], to_linear(_SIGNAL) if gamma is None else _SIGNAL**gamma
    )


@functools.lru_cache(maxsize=16)
def coded_profile(primaries: int, transfer: int, *, is_full_range: bool = True) -> bytes | None:
    """A profile for H.273's code points. High dynamic range is cut at its reference white."""
    signal = _SIGNAL if is_full_range else ((255 * _SIGNAL - 16) / 219).clip(0, 1)
    if transfer == PQ:
        root = signal ** (32 / 2523)
        nits = 10_000 * ((root - 107 / 128).clip(0) / (2413 / 128 - 2392 / 128 * root)) ** (
            8192 / 1305
        )
        light = nits / 203
    elif transfer == HLG:
        upper = (np.exp((signal - 0.55991073) / 0.17883277) + 0.28466892) / 12
        light = (np.where(signal <= 0.5, signal**2 / 3, upper) / 0.265) ** 1.2
    elif transfer in GAMMAS:
        light = signal ** GAMMAS[transfer]
    elif PRIMARIES.get(primaries, PRIMARIES[1]) == PRIMARIES[1] and is_full_range:
        return None
    else:
        light = to_linear(signal)  # Viewers show video's own curves as sRGB's too.
    return _profile(PRIMARIES.get(primaries, PRIMARIES[1]), light.clip(0, 1))


def changes_colours(profile: bytes, channels: int) -> bool | None:
    """Whether converting would do more than add rounding errors; `None` if it cannot be done."""
    if _channels(profile) != channels and (_channels(profile), channels) != (3, 1):
        return None
    return _changes_colours(profile)


def colours_to_srgb(rows: ndarray, white: float, profile: bytes) -> ndarray:
    """Convert (n, 3) colours, in their own units."""
    rows = rows[:, : _channels(profile)]
    if rows.dtype in (np.uint8, np.uint16) and white == np.iinfo(rows.dtype).max:
        return _transform(rows, profile)
    shares = _transform(rescaled(rows, (0, white), (0, 1)).clip(0).astype(np.float32), profile)
    return shares.clip(0) * np.float32(white)


def inks_to_srgb(inks: ndarray, white: int | None, profile: bytes | None) -> ndarray:
    """CMYK pixels as RGB; without a profile, each ink simply takes away its share of the light."""
    if profile and white in (255, 65535):
        return _transform(inks.reshape(-1, 4), profile).reshape(*inks.shape[:2], 3)
    if profile:
        deep = np.rint(inks * np.float32(65535 / (white or 1))).clip(0, 65535).astype(np.uint16)
        return inks_to_srgb(deep, 65535, profile) * np.float32((white or 1) / 65535)
    paper = inks.dtype.type(white or 1) - inks
    rgb = np.empty((*inks.shape[:2], 3), inks.dtype)
    for light, converted in zip(paper, rgb, strict=True):  # By rows, to spare memory.
        product = light[:, :3] * (light[:, 3:] / np.float32(white or 1))
        converted[:] = product if white is None else np.rint(product)
    return rgb


def _profile(chromaticities: Sequence[float], light: ndarray) -> bytes:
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
        return b"damaged"


def _channels(profile: bytes) -> int:
    """By the header's data colour space (ICC.1, 7.2.6)."""
    return {b"GRAY": 1, b"RGB ": 3, b"CMYK": 4}.get(profile[16:20], 0)


@functools.lru_cache(maxsize=16)
def _changes_colours(profile: bytes) -> bool | None:
    channels = _channels(profile)
    grid = np.indices((6,) * channels).reshape(channels, -1).T * 51
    probe = np.concatenate([grid, np.arange(256).repeat(channels).reshape(-1, channels)])
    try:
        converted = _transform(probe.astype(np.uint8), profile)
    except RuntimeError:
        return None
    return channels == 4 or bool(np.abs(converted - probe).max() > 1)


def _transform(rows: ndarray, profile: bytes) -> ndarray:
    import imagecodecs

    space = {1: "gray", 3: "rgb", 4: "cmyk"}[rows.shape[1]]
    converted = np.empty((len(rows), 3), rows.dtype)
    # For these its shortcut is a coarse table, which is up to 20 levels out in the shadows.
    is_exact = space == "gray" or (space == "rgb" and rows.dtype == np.uint16)

    def convert(part: slice) -> None:
        converted[part] = imagecodecs.cms_transform(
            np.ascontiguousarray(rows[None, part, 0] if space == "gray" else rows[None, part]),
            profile,
            imagecodecs.cms_profile("srgb"),
            colorspace=space,
            outcolorspace="rgb",
            planar=False,
            outplanar=False,
            flags=imagecodecs.CMS.FLAGS.NOOPTIMIZE if is_exact else None,
        )[0]

    thread_map(convert, slices(len(rows), min(allowed_threads(), len(rows) // ROWS_A_THREAD)))
    return converted
