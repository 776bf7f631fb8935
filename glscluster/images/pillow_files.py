"""Decoding with Pillow, through imageio: every format but deep or multiband TIFF."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager
from typing import IO, Any

import numpy as np
from PIL import ExifTags, Image, ImageFile, PngImagePlugin, UnidentifiedImageError

from glscluster.errors import InputError
from glscluster.images.decoded import Decoded, bits_of, check_size, choose_page
from glscluster.settings import Reading

HEIF_BRANDS = (b"heic", b"heix", b"hevc", b"hevx", b"heim", b"heis", b"mif1", b"msf1")
SIGNATURES = (b"\xff\xd8\xff", b"\x89PNG", b"GIF8")
DEEP_GREY_MODES = ("I", "I;16", "I;16B", "I;16L", "I;16N", "F")
# Not Pillow's whole list, which includes a format that runs Ghostscript on the file.
FORMATS = ("JPEG", "PNG", "GIF", "BMP", "PPM", "TIFF", "WEBP", "AVIF", "JPEG2000", "ICO", "QOI")

MOST_TEXT = 64 << 20  # In one PNG chunk: editors store long histories there.

_readers, _readers_lock = 0, threading.Lock()
_pillows_limits = Image.MAX_IMAGE_PIXELS, PngImagePlugin.MAX_TEXT_CHUNK


@contextmanager
def our_size_limit_only() -> Iterator[None]:
    """Lift Pillow's own limits, which are globals, for as long as any thread is reading."""
    global _readers, _pillows_limits
    with _readers_lock:
        if not _readers:
            _pillows_limits = Image.MAX_IMAGE_PIXELS, PngImagePlugin.MAX_TEXT_CHUNK
            Image.MAX_IMAGE_PIXELS, PngImagePlugin.MAX_TEXT_CHUNK = None, MOST_TEXT
        _readers += 1
    try:
        yield
    finally:
        with _readers_lock:
            _readers -= 1
            if not _readers:
                Image.MAX_IMAGE_PIXELS, PngImagePlugin.MAX_TEXT_CHUNK = _pillows_limits


def open_header(file: IO[bytes]) -> ImageFile.ImageFile:
    file.seek(0)
    start = file.read(12)
    try:
        return Image.open(file, formats=FORMATS)
    except UnidentifiedImageError:
        if start.startswith(SIGNATURES) or start[4:] == b"ftypavif" or start[8:] == b"WEBP":
            raise InputError("the file is damaged or truncated") from None
        if start[4:8] != b"ftyp" or start[8:] not in HEIF_BRANDS:
            raise InputError("not an image in a format that glscluster reads") from None
    try:
        from pillow_heif import register_heif_opener
    except ImportError:
        raise InputError('HEIC needs the heic extra: pip install ".[heic]" in a clone') from None
    register_heif_opener()
    return Image.open(file, formats=["HEIF"])


def decode_with_pillow(file: IO[bytes], reading: Reading, *, indices: bool = False) -> Decoded:
    header = open_header(file)
    check_size(*header.size, reading.max_pixels)
    # The further frames of a camera's JPEG are previews and depth maps, not worth a notice.
    frames = 1 if header.format == "MPO" and not reading.page else getattr(header, "n_frames", 1)
    index, notices = choose_page(reading.page, frames, "frame")
    if header.format == "HEIF" and not reading.page:
        index = header.tell()  # The primary image.
    decoded = decode_frame(file, header, index, reading, indices=indices)
    decoded.notices += notices
    return decoded


def decode_frame(
    file: IO[bytes], header: ImageFile.ImageFile, index: int, reading: Reading, *, indices: bool
) -> Decoded:
    """With `indices`, a palette image gives its pixel values, not its colours."""
    header.seek(index)
    check_size(*header.size, reading.max_pixels)
    is_lossy = _is_lossy(file, header)
    if indices and header.mode == "P":
        decoded = _palette_indices(header)
    elif header.format == "PNG" and index == 0 and _needs_libpng(header):
        decoded = _decode_with_libpng(file, header)
    else:
        decoded = _decode_with_imageio(file, header, index)
    decoded.is_lossy = is_lossy
    if reading.bands:
        decoded.choose_bands(reading.bands)
    return decoded


def decode_open_image(image: Image.Image) -> Decoded:
    """An image that the caller has opened with Pillow, read as its file would be."""
    mode = _plain_mode(image)
    samples = np.asarray(image.convert(mode) if mode != image.mode else image)
    return _interpreted(
        samples,
        image,
        image.info.get("icc_profile"),
        image.getexif().get(ExifTags.Base.Orientation),
    )


def _decode_with_imageio(file: IO[bytes], header: ImageFile.ImageFile, index: int) -> Decoded:
    import imageio.v3 as iio

    mode = _plain_mode(header)
    file.seek(0)
    reader: Any
    with iio.imopen(file, "r", plugin="pillow") as reader:
        # Pillow copies the whole image even to convert it to the mode that it has.
        converted = None if mode == header.mode else mode
        samples = reader.read(index=index, mode=converted, writeable_output=False)
        metadata = reader.metadata(index=index, exclude_applied=False)
    return _interpreted(samples, header, metadata.get("icc_profile"), metadata.get("Orientation"))


def _plain_mode(image: Image.Image) -> str:
    if image.mode in (*DEEP_GREY_MODES, "CMYK"):
        return image.mode
    return ("L" if image.mode in ("1", "L", "LA") else "RGB") + "A" * image.has_transparency_data


def _interpreted(
    samples: np.ndarray, image: Image.Image, profile: bytes | None, orientation: object
) -> Decoded:
    if image.mode.startswith("I;") or (image.mode, image.format) == ("I", "PPM"):
        samples = samples.astype(np.uint16)
    decoded = Decoded(np.atleast_3d(samples), bits_of(samples.dtype), is_cmyk=image.mode == "CMYK")
    decoded.profile = None if image.mode == "LAB" else profile  # Pillow has converted that.
    if not decoded.is_cmyk:
        decoded.split_off_alpha()
    decoded.turn_upright(orientation)
    return decoded


def _is_lossy(file: IO[bytes], header: ImageFile.ImageFile) -> bool:
    if header.format != "WEBP":
        return header.format in ("JPEG", "MPO", "AVIF", "HEIF")
    file.seek(0)
    return b"VP8L" not in file.read(8192)  # The chunk of a lossless image.


def _needs_libpng(header: ImageFile.ImageFile) -> bool:
    """Pillow cuts 16-bit colour to 8 bits, and misses transparency in 2- and 4-bit grey."""
    stored = str(header.tile[0].args)
    return "16" in stored or (stored in ("L;2", "L;4") and header.has_transparency_data)


def _decode_with_libpng(file: IO[bytes], header: ImageFile.ImageFile) -> Decoded:
    import imagecodecs

    file.seek(0)
    samples = np.atleast_3d(imagecodecs.png_decode(file.read()))
    decoded = Decoded(samples, bits_of(samples.dtype), profile=header.info.get("icc_profile"))
    decoded.split_off_alpha()
    # The base class reads the tag from the header, where PNG's own method would decode again.
    decoded.turn_upright(Image.Image.getexif(header).get(ExifTags.Base.Orientation))
    return decoded


def _palette_indices(image: ImageFile.ImageFile) -> Decoded:
    decoded = Decoded(np.atleast_3d(np.asarray(image)), 8)
    if image.has_transparency_data:
        decoded.apply_alpha(np.asarray(image.convert("RGBA").getchannel("A")))
    decoded.turn_upright(image.getexif().get(ExifTags.Base.Orientation))
    return decoded
