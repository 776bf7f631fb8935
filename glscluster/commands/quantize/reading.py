"""Reading an image or an animation as 8-bit pixels, as a browser would show it."""

import dataclasses
import struct
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np
from numpy import ndarray

from glscluster.commands.quantize.colours import as_rgba, codes_of
from glscluster.commands.quantize.kernels import clear_hidden
from glscluster.image.colour.profiles import changes_colours
from glscluster.image.decoded import COLOUR_BANDS, Decoded
from glscluster.image.formats.arrays import ArrayImage
from glscluster.image.formats.base import OpenImage, check_size
from glscluster.image.formats.opening import open_image
from glscluster.image.formats.pillow import PillowFile, PillowImage
from glscluster.image.masks import read_mask
from glscluster.image.options import ReadingOptions
from glscluster.image.preparing import NoPixelsError, prepare
from glscluster.image.windows import Shape
from glscluster.options import Source

WEB_FORMATS = ("PNG", "GIF", "WEBP", "AVIF")  # These may be animated.
MAX_KEPT_FRAME_BYTES = 64_000_000  # The frames of a longer animation are decoded for each pass.
METRES_PER_INCH = 0.0254


class Shown(NamedTuple):
    """One frame as it is shown."""

    pixels: ndarray  # (height, width, 3 or 4) uint8 sRGB. Transparent ones are all 0.
    milliseconds: float = 0.0
    is_converted: bool = False  # Whether a profile, a scale or a choice of bands changed samples.
    rounding_mse: float = 0.0  # What deeper samples lost in becoming 8-bit.
    notices: tuple[str, ...] = ()


@dataclass
class Picture:
    """An input of `quantize`: a still image, or an animation whose frames can be streamed.

    Attributes
    ----------
    source, reading
        What was read, and how.
    first
        Its first or only frame.
    format
        Pillow's name for the file's format, if Pillow knows it.
    is_lossy
        Whether that is packed as JPEGs are.
    pages
        How many pages or frames the file has.
    chunks
        What a PNG needs to be shown at the same size.
    frame_count
        How many frames are in use.
    plays, has_poster
        As an `Animation` has them.
    """

    source: Source
    reading: ReadingOptions
    first: Shown
    format: str | None
    is_lossy: bool
    pages: int
    chunks: dict[bytes, bytes]
    frame_count: int = 1
    plays: int = 0
    has_poster: bool = False
    _kept: list[Shown] = field(default_factory=list)

    @property
    def shape(self) -> Shape:
        return self.first.pixels.shape[0], self.first.pixels.shape[1]

    @property
    def is_animated(self) -> bool:
        return self.frame_count > 1

    def frames(self) -> Iterator[Shown]:
        """Yield each frame. Those of an animation are all RGBA."""
        if not self.is_animated:
            yield self.first
        elif self._kept:
            yield from self._kept
        else:
            is_short = 4 * np.prod(self.shape) * self.frame_count <= MAX_KEPT_FRAME_BYTES
            kept = []
            for frame in _frames_of(self.source, self.reading):
                if is_short:
                    kept.append(frame)
                yield frame
            self._kept = kept


def read_picture(source: Source, reading: ReadingOptions) -> Picture:
    """Read a still image, or the first frame of an animation unless a page is asked for."""
    with open_image(source, reading) as opened:
        name = opened.image.format if isinstance(opened, PillowImage) else None
        facts = name, opened.is_lossy, opened.pages, _size_chunks(opened)
        is_animated = name in WEB_FORMATS and opened.pages > 1 and opened.reading.page is None
        if isinstance(opened, PillowFile) and is_animated:
            opened.check()
            check_size(*opened.image.size, reading.max_pixels, opened.pages)
            animation = opened.animation()
            first = next(_frames_of(source, reading))
            timing = animation.frame_count, animation.plays, animation.has_poster
            return Picture(source, reading, first, *facts, *timing)
        decoded = opened.decode()
        if isinstance(opened, ArrayImage):  # The caller's own, which must not change.
            decoded.samples = decoded.samples.view()
            decoded.samples.flags.writeable = False
    is_for_viewing = name in (*WEB_FORMATS, "JPEG", "HEIF")
    return Picture(source, reading, _shown(decoded, reading, is_for_viewing), *facts)


def with_alpha_cut(pixels: ndarray) -> ndarray:
    """Return the pixels transparent where they are under half opaque, and opaque elsewhere."""
    if pixels.shape[2] == 3:
        return pixels
    codes = codes_of(pixels)
    cut = np.where(codes >> 31, codes | np.uint32(0xFF000000), np.uint32(0))
    return cut.view(np.uint8).reshape(pixels.shape)


def is_default(reading: ReadingOptions) -> bool:
    """Return whether the options ask for all of an image, as it is usually shown."""
    return reading.mask is None and reading.alpha == "all" and not _choices(reading)


def _choices(reading: ReadingOptions) -> set[str]:
    """Return the names of the options that are set and may change a page's colours."""
    return reading.stored().keys() - {"alpha", "page", "level", "pixel_size"}


def _frames_of(source: Source, reading: ReadingOptions) -> Iterator[Shown]:
    """Decode an animation's frames, one at a time."""
    with open_image(source, reading) as opened:
        assert isinstance(opened, PillowFile)
        for decoded, milliseconds in opened.decode_frames():
            shown = _shown(decoded, reading, is_for_viewing=True)
            yield shown._replace(pixels=as_rgba(shown.pixels), milliseconds=milliseconds or 0.0)


def _size_chunks(opened: OpenImage) -> dict[bytes, bytes]:
    """Return a pHYs chunk, if the file has a resolution or pixels that are not square."""
    if dpi := opened.dpi():
        return {b"pHYs": struct.pack(">2IB", *(round(each / METRES_PER_INCH) for each in dpi), 1)}
    across, down = (
        opened.image.info.get("aspect", (1, 1)) if isinstance(opened, PillowImage) else (1, 1)
    )
    return {b"pHYs": struct.pack(">2IB", across, down, 0)} if across != down else {}


def _shown(decoded: Decoded, reading: ReadingOptions, is_for_viewing: bool) -> Shown:
    """Return samples as they are shown. Only those that are data, not a picture, are stretched."""
    if is_for_viewing:
        decoded.opaque = decoded.white
        decoded.alpha_is_a_mask = False
    is_declared = _has_own_colours(decoded, reading) or _has_units(decoded)
    if is_default(reading) and not is_declared and _is_ordinary(decoded):
        return Shown(_plain_pixels(decoded.samples), notices=tuple(decoded.notices))

    is_a_photograph = decoded.model == "rgb" and not (decoded.alpha_is_a_mask or reading.bands)
    is_unsigned = decoded.samples.dtype.kind == "u" and not _has_units(decoded)
    if (is_for_viewing or is_a_photograph) and is_unsigned and decoded.white and not reading.range:
        reading = dataclasses.replace(reading, range=(0, decoded.white))
    shape = decoded.samples.shape[0], decoded.samples.shape[1]
    mask = read_mask(reading, decoded)
    try:
        image = prepare(decoded, reading, mask)
    except NoPixelsError:
        if reading.mask is not None or reading.ignore_color:
            raise
        return Shown(np.zeros((*shape, 4), np.uint8))

    notices = list(image.notices)
    is_stretched = not (reading.range or image.scale.has_known_range or image.composite)
    if is_stretched:
        black, white = image.scale.view
        notices.append(f"shown with {black:g} as black and {white:g} as white; `range=` sets those")
    rounding = 0.0
    if not (image.composite or is_declared) and image.points.rows.dtype != np.uint8:
        rounding = _rounding_mse(image.scale.shown(image.points.rows[:, :3]), image.points.weights)
    alpha = None if decoded.alpha_band is None else decoded.samples[..., decoded.alpha_band]
    has_deep_alpha = decoded.white == 65535 and alpha is not None and (alpha % 257).any()
    if rounding or has_deep_alpha:
        notices.append(f"its {image.scale.depth} samples are rounded to 8 bits")
    is_recoloured = (
        decoded.model == "cmyk" or image.composite or _choices(reading) - {"range", "icc"}
    )
    is_rescaled = is_stretched or reading.range not in (None, (0, decoded.white))
    is_converted = bool(is_declared or is_rescaled or is_recoloured or has_deep_alpha)
    return Shown(image.shown(image.scale), 0.0, is_converted, rounding, tuple(notices))


def _has_own_colours(decoded: Decoded, reading: ReadingOptions) -> bool:
    """Return whether the samples may have to be converted to sRGB."""
    if not (reading.icc and decoded.has_colour_meaning):
        return False
    if (
        decoded.profile
        and changes_colours(decoded.profile, COLOUR_BANDS[decoded.model]) is not False
    ):
        return True
    return decoded.hdr_to_srgb is not None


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


def _rounding_mse(levels: ndarray, weights: ndarray | None) -> float:
    """Return the mean squared error of rounding (n, 3) levels to whole ones from 0 to 255."""
    errors = ((levels - np.rint(levels).clip(0, 255)) ** 2).sum(axis=1)
    mse = float(np.average(errors, weights=weights))
    return mse if mse > 1e-8 else 0.0  # Floats that were made from bytes are not quite whole.
