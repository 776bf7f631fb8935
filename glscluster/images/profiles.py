"""Converting to sRGB by an ICC profile, with Little CMS."""

import functools

import numpy as np
from numpy import ndarray

from glscluster.images.decoded import Decoded
from glscluster.images.scale import rescaled

UNUSABLE = "its ICC profile is damaged or is for other channels, and is ignored"


def profile_to_apply(decoded: Decoded) -> bytes | None:
    """The image's profile, unless converting by it would do nothing but add rounding errors."""
    profile = decoded.profile
    if not profile:
        return None
    channels = _channels(profile)
    suits = channels == decoded.samples.shape[2] or (channels, decoded.samples.shape[2]) == (3, 1)
    change = _largest_change(profile) if suits else None
    if change is None:
        decoded.notices.append(UNUSABLE)
        return None
    return profile if change > 1 else None


def colours_to_srgb(samples: ndarray, white: float, profile: bytes) -> ndarray:
    """Convert (3, n) distinct colours, in their own units: far cheaper than every pixel."""
    rows = samples.T[None, :, : _channels(profile)]
    if samples.dtype == np.uint8 and white == 255:
        return _transform(rows, profile)[0].T
    deep = np.rint(rescaled(rows, (0, white), (0, 65535)).clip(0, 65535)).astype(np.uint16)
    return rescaled(_transform(deep, profile)[0].T, (0, 65535), (0, white)).astype(np.float32)


def inks_to_srgb(decoded: Decoded, profile: bytes | None) -> ndarray:
    """CMYK pixels as RGB; without a profile, each ink simply takes away its share of the light."""
    inks = decoded.samples
    if profile and decoded.bits in (8, 16):
        return _transform(inks, profile)
    paper = inks.dtype.type(decoded.white) - inks
    rgb = np.empty((*inks.shape[:2], 3), inks.dtype)
    for light, converted in zip(paper, rgb, strict=True):  # By rows, to spare memory.
        product = light[:, :3] * (light[:, 3:] / np.float32(decoded.white))
        converted[:] = product if decoded.bits is None else np.rint(product)
    return rgb


def _channels(profile: bytes) -> int:
    """By the header's data colour space (ICC.1, 7.2.6)."""
    return {b"GRAY": 1, b"RGB ": 3, b"CMYK": 4}.get(profile[16:20], 0)


@functools.lru_cache(maxsize=16)
def _largest_change(profile: bytes) -> int | None:
    """Over a grid of 8-bit colours; `None` if the profile cannot be used."""
    channels = _channels(profile)
    grid = np.indices((6,) * channels).reshape(channels, -1).T * 51
    greys = np.arange(256).repeat(channels).reshape(-1, channels)
    probe = np.concatenate([grid, greys]).astype(np.uint8)[None]
    try:
        return int(np.abs(_transform(probe, profile).astype(int) - probe[..., :3]).max())
    except RuntimeError:
        return None


def _transform(pixels: ndarray, profile: bytes) -> ndarray:
    import imagecodecs

    space = {1: "gray", 3: "rgb", 4: "cmyk"}[pixels.shape[2]]
    return imagecodecs.cms_transform(
        np.ascontiguousarray(pixels[..., 0] if space == "gray" else pixels),
        profile,
        imagecodecs.cms_profile("srgb"),
        colorspace=space,
        outcolorspace="rgb",
        planar=False,
        outplanar=False,
    )
