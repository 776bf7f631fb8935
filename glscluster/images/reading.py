"""The one reader: what a viewer would show, less any excluded pixels, as weighted colours."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass

import numpy as np
from numpy import ndarray

from glscluster.clustering.colours import Colours, Indexed, index_pixels
from glscluster.errors import InputError
from glscluster.files import printable
from glscluster.images.decoded import Decoded
from glscluster.images.decoding import decode, path_of
from glscluster.images.profiles import colours_to_srgb, inks_to_srgb, profile_to_apply
from glscluster.images.scale import Scale
from glscluster.settings import Reading, Source

FILL_VALUES = 1e30  # Floats this large stand for no data, like netCDF's 9.97e36 or GDAL's -3.4e38.


@dataclass(frozen=True)
class Image:
    indexed: Indexed
    bits: int | None
    scale: Scale
    notices: list[str]

    @property
    def colours(self) -> Colours:
        return self.indexed.colours

    @property
    def shape(self) -> tuple[int, ...]:
        return self.indexed.places.shape

    @property
    def excluded_pixels(self) -> int:
        return self.indexed.places.size - round(self.colours.weights.sum())

    def shown(self, places: ndarray, scale: Scale) -> ndarray:
        """Some of the pixels, given as a part of `indexed.places`, as uint8 RGBA."""
        rgba = np.empty((*places.shape, 4), np.uint8)
        samples = self.colours.samples.take(places, axis=1, mode="clip")
        rgba[..., :3] = np.moveaxis(scale.shown_bytes(samples), 0, -1)
        rgba[..., 3] = 255 * (places < len(self.colours))
        return rgba


def read_image(source: Source, reading: Reading) -> Image:
    decoded = decode(source, reading)
    if decoded.included is not None and not decoded.included.any():
        raise InputError("every pixel is transparent or marked as no data")
    if reading.mask is not None:
        _apply_mask(decoded, reading.mask, reading.max_pixels)
    profile = profile_to_apply(decoded) if reading.icc else None
    if decoded.is_cmyk:
        decoded.samples, profile = inks_to_srgb(decoded, profile), None

    indexed = index_pixels(decoded.samples, decoded.included)
    bits, white, notices = decoded.bits, decoded.white, decoded.notices
    del decoded  # The pixels are the largest thing in memory.

    samples = indexed.colours.samples
    if bits is None and not (real := (np.abs(samples) < FILL_VALUES).all(axis=0)).all():
        indexed = _keep(indexed, real, "every pixel is NaN, infinite or a fill value")
        samples = indexed.colours.samples
    if profile and samples.min() >= 0 and samples.max() <= white:
        indexed = indexed.recoloured(colours_to_srgb(samples, white, profile))
    scale = Scale.of(bits, indexed.colours.samples, reading.range)
    if reading.ignore_color:
        indexed = _keep(
            indexed, _not_ignored(indexed, scale, reading), "--ignore-color leaves no pixel"
        )
    return Image(indexed, bits, scale, notices)


def check_same_size(shape: tuple[int, ...], image_shape: tuple[int, ...]) -> None:
    if shape[:2] != image_shape[:2]:
        own, image = (f"{width}x{height}" for height, width, *_ in (shape, image_shape))
        raise InputError(f"its size is {own}, but the image's is {image}")


@contextmanager
def about(source: "Source | None", role: str = "") -> Iterator[None]:
    """Name the file, and the part that it plays, in any error about it."""
    try:
        yield
    except InputError as error:
        path = path_of(source)
        subject = f"{role} {printable(path) if path else ''}".strip()
        raise InputError(f"{subject}: {error}" if subject else str(error)) from error


def _apply_mask(decoded: Decoded, source: Source, max_pixels: int) -> None:
    with about(source, "the mask"):
        mask = decode(source, Reading(max_pixels=max_pixels))
        check_same_size(mask.samples.shape, decoded.samples.shape)
        if mask.is_inverted:
            raise InputError(
                "it is a min-is-white TIFF, whose set pixels show as black; save it as PNG"
            )
        samples = inks_to_srgb(mask, None) if mask.is_cmyk else mask.samples
        # Lossy compression sprinkles the black around every edge with faint specks.
        black = samples.max() / 2 if mask.is_lossy else 0
        for_each_channel = (np.abs(samples[..., c]) > black for c in range(samples.shape[2]))
        mask.include_only(np.logical_or.reduce(list(for_each_channel)))
        assert mask.included is not None
        decoded.include_only(mask.included)
        if decoded.included is None or not decoded.included.any():
            raise InputError("it leaves no pixel; the pixels to cluster must not be black in it")


def _not_ignored(indexed: Indexed, scale: Scale, reading: Reading) -> ndarray:
    shown = scale.shown_bytes(indexed.colours.samples).astype(np.int32)
    kept = np.ones(len(indexed.colours), bool)
    for colour, distance in reading.ignored():
        kept &= ((shown - np.array(colour)[:, None]) ** 2).sum(axis=0) > distance**2
    return kept


def _keep(indexed: Indexed, kept: ndarray, if_none: str) -> Indexed:
    if not kept.any():
        raise InputError(if_none)
    return indexed.only(kept)
