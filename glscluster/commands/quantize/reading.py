"""Reading an image or an animation as 8-bit pixels, as a browser would show it."""

import copy
import dataclasses
import struct
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from numpy import ndarray

from glscluster.commands.quantize.colours import as_rgba, codes_of
from glscluster.commands.quantize.kernels import clear_hidden
from glscluster.errors import Note
from glscluster.image.colour.profiles import changes_colours
from glscluster.image.decoded import COLOUR_BANDS, Decoded
from glscluster.image.formats.arrays import ArrayImage
from glscluster.image.formats.base import OpenImage, check_size
from glscluster.image.formats.opening import open_image
from glscluster.image.formats.pillow import PillowFile, PillowImage
from glscluster.image.image import Image
from glscluster.image.masks import read_mask
from glscluster.image.options import ReadingOptions
from glscluster.image.preparing import NoPixelsError, prepare
from glscluster.image.windows import Shape
from glscluster.options import Source

WEB_FORMATS = ("PNG", "GIF", "WEBP", "AVIF")  # These may be animated.
MAX_CACHED_FRAME_BYTES = 64_000_000  # The frames of a longer animation are decoded for each pass.
METRES_PER_INCH = 0.0254


class ShownFrame(NamedTuple):
    """One frame as it is shown."""

    pixels: ndarray  # (height, width, 3 or 4) uint8 sRGB. Transparent ones are all 0.
    milliseconds: float = 0.0
    is_converted: bool = False  # Whether a profile, a scale or a choice of bands changed samples.
    rounding_mse: float = 0.0  # What deeper samples lost in becoming 8-bit.
    notices: tuple[str, ...] = ()


class InputImage:
    """A still image, one page of a file, or an animation whose frames are streamed."""

    def __init__(self, source: Source, reading: ReadingOptions) -> None:
        self.source = source
        self.reading = reading
        self.frame_count = 1  # The frames in use, of the file's `pages`.
        self.plays = 0  # 0 means for ever.
        self.has_poster = False  # Whether the first frame is only for viewers that do not animate.
        self.is_map = False
        self._cached_frames: list[ShownFrame] = []
        with open_image(source, reading) as opened:
            self.format = opened.image.format if isinstance(opened, PillowImage) else None
            self.is_lossy = opened.is_lossy
            self.pages = opened.pages
            self.size_chunks = _size_chunks(opened)
            if self.format in WEB_FORMATS and opened.pages > 1 and opened.reading.page is None:
                assert isinstance(opened, PillowFile)
                opened.check()
                check_size(*opened.image.size, reading.max_pixels, opened.pages)
                animation = opened.animation()
                self.frame_count = animation.frame_count
                self.plays = animation.plays
                self.has_poster = animation.has_poster
                self.first_frame = next(self._decode_frames())
                return
            decoded = opened.decode()
            if isinstance(opened, ArrayImage):  # The caller's own, which must not change.
                decoded.samples = decoded.samples.view()
                decoded.samples.flags.writeable = False
        self.is_map = decoded.grid is not None
        is_for_viewing = self.format in (*WEB_FORMATS, "JPEG", "HEIF")
        self.first_frame = _shown(decoded, reading, is_for_viewing=is_for_viewing)

    @property
    def shape(self) -> Shape:
        height, width, _ = self.first_frame.pixels.shape
        return height, width

    @property
    def is_animated(self) -> bool:
        return self.frame_count > 1

    def frames(self) -> Iterator[ShownFrame]:
        """Yield each frame. Those of an animation are all RGBA."""
        if not self.is_animated:
            yield self.first_frame
            return
        if self.frame_count * self.first_frame.pixels.nbytes <= MAX_CACHED_FRAME_BYTES:
            self._cached_frames = self._cached_frames or list(self._decode_frames())
        yield from self._cached_frames or self._decode_frames()

    def with_rows(self, rows: ndarray | slice) -> "InputImage":
        """Return a still image with only these of its rows."""
        image = copy.copy(self)
        image.first_frame = self.first_frame._replace(pixels=self.first_frame.pixels[rows])
        return image

    def _decode_frames(self) -> Iterator[ShownFrame]:
        with open_image(self.source, self.reading) as opened:
            assert isinstance(opened, PillowFile)
            for decoded, milliseconds in opened.decode_frames():
                frame = _shown(decoded, self.reading, is_for_viewing=True)
                yield frame._replace(pixels=as_rgba(frame.pixels), milliseconds=milliseconds or 0.0)


def has_default_look(reading: ReadingOptions) -> bool:
    """Return whether the options ask for every pixel, as it is usually shown."""
    return reading.mask is None and reading.alpha == "all" and not _colour_options(reading)


def _colour_options(reading: ReadingOptions) -> set[str]:
    """Return the names of the options that are set and may change a page's colours."""
    return reading.stored().keys() - {"alpha", "page", "level", "pixel_size"}


def _size_chunks(opened: OpenImage) -> dict[bytes, bytes]:
    """Return a pHYs chunk, if the file has a resolution or pixels that are not square."""
    if dpi := opened.dpi():
        return {b"pHYs": struct.pack(">2IB", *(round(each / METRES_PER_INCH) for each in dpi), 1)}
    info = opened.image.info if isinstance(opened, PillowImage) else {}
    across, down = info.get("aspect", (1, 1))
    return {b"pHYs": struct.pack(">2IB", across, down, 0)} if across != down else {}


def _shown(decoded: Decoded, reading: ReadingOptions, *, is_for_viewing: bool) -> ShownFrame:
    """Return samples as they are shown. Only those that are data, not a picture, are stretched.

    `is_for_viewing` says that the file's format holds pictures, whatever their depth and alpha.
    """
    if is_for_viewing:
        decoded.opaque = decoded.white
        decoded.alpha_is_a_mask = False
    needs_conversion = _has_own_colours(decoded, reading) or _has_units(decoded)
    if has_default_look(reading) and not needs_conversion and _is_ordinary(decoded):
        return ShownFrame(_plain_pixels(decoded.samples), notices=tuple(decoded.notices))

    full_range = (0, decoded.white or 0)
    is_a_photograph = decoded.model == "rgb" and not (decoded.alpha_is_a_mask or reading.bands)
    is_unsigned = decoded.samples.dtype.kind == "u" and not _has_units(decoded)
    if (is_for_viewing or is_a_photograph) and is_unsigned and decoded.white and not reading.range:
        reading = dataclasses.replace(reading, range=full_range)
    try:
        image = prepare(decoded, reading, read_mask(reading, decoded))
    except NoPixelsError:
        if reading.mask is not None or reading.ignore_color:
            raise
        return ShownFrame(np.zeros((*decoded.samples.shape[:2], 4), np.uint8))

    notices = list(image.notices)
    is_stretched = not (reading.range or image.scale.has_known_range or image.composite)
    if is_stretched:
        black, white = image.scale.view
        text = f"shown with {black:g} as black and {white:g} as white; `range=` sets those"
        notices.append(Note(text, kind="range"))
    rounding_mse = 0.0 if needs_conversion else _rounding_mse(image)
    has_deep_alpha = _has_deep_alpha(decoded)
    if rounding_mse or has_deep_alpha:
        notices.append(f"its {image.scale.depth} samples are rounded to 8 bits")
    is_rescaled = is_stretched or reading.range not in (None, full_range)
    has_chosen_samples = _colour_options(reading) - {"range", "icc"}
    is_recoloured = decoded.model == "cmyk" or image.composite or has_chosen_samples
    return ShownFrame(
        image.shown(image.scale),
        is_converted=bool(needs_conversion or is_rescaled or is_recoloured or has_deep_alpha),
        rounding_mse=rounding_mse,
        notices=tuple(notices),
    )


def _has_own_colours(decoded: Decoded, reading: ReadingOptions) -> bool:
    """Return whether the samples may have to be converted to sRGB."""
    if not (reading.icc and decoded.has_colour_meaning):
        return False
    if decoded.hdr_to_srgb is not None:
        return True
    if not decoded.profile:
        return False
    # A profile that cannot be read gives `None`, and `prepare` then has a note to make.
    return changes_colours(decoded.profile, COLOUR_BANDS[decoded.model]) is not False


def _has_units(decoded: Decoded) -> bool:
    """Return whether a scale, an offset or an inversion stands between samples and levels."""
    is_scaled = any(scale != 1 for scale in decoded.scales) or any(decoded.offsets)
    return is_scaled or decoded.shown_inverted


def _is_ordinary(decoded: Decoded) -> bool:
    """Return whether the samples are just 8-bit grey or RGB, perhaps with plain alpha."""
    has_alpha = decoded.alpha_band is not None
    if decoded.samples.dtype != np.uint8 or decoded.white != 255:
        return False
    if decoded.model not in ("grey", "rgb") or decoded.included is not None:
        return False
    if decoded.samples.shape[2] != COLOUR_BANDS[decoded.model] + has_alpha:
        return False
    has_no_data = any(value is not None for value in decoded.no_data)
    return not (has_no_data or decoded.is_premultiplied or decoded.alpha_is_a_mask)


def _plain_pixels(samples: ndarray) -> ndarray:
    """Return ordinary samples as RGB or RGBA, with no colour hidden in transparent pixels.

    Samples that can be written to are changed.
    """
    if samples.shape[2] < 3:
        samples = samples.take([0, 0, 0, 1][: samples.shape[2] + 2], axis=2)
    if samples.shape[2] == 3:
        return np.ascontiguousarray(samples)
    pixels = np.require(samples, requirements=["C_CONTIGUOUS", "WRITEABLE"])
    clear_hidden(codes_of(pixels).ravel())
    return pixels


def _has_deep_alpha(decoded: Decoded) -> bool:
    """Return whether there is a 16-bit opacity that 8 bits cannot hold."""
    if decoded.alpha_band is None or decoded.white != 65535:
        return False
    return bool((decoded.samples[..., decoded.alpha_band] % 257).any())


def _rounding_mse(image: Image) -> float:
    """Return the mean squared error of rounding an image's colours to 8 bits."""
    if image.composite or image.points.rows.dtype == np.uint8:
        return 0.0
    levels = image.scale.shown(image.points.rows[:, :3])
    errors = ((levels - np.rint(levels).clip(0, 255)) ** 2).sum(axis=1)
    mse = float(np.average(errors, weights=image.points.weights))
    return mse if mse > 1e-8 else 0.0  # Floats that were made from bytes are not quite whole.
