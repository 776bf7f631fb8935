"""TIFF files. tifffile decodes the deep and multiband ones, which Pillow cuts or garbles."""

from typing import IO, Any

import numpy as np
import tifffile
from numpy import ndarray
from tifffile import COMPRESSION, EXTRASAMPLE, PHOTOMETRIC, SAMPLEFORMAT

from glscluster.errors import InputError
from glscluster.images.decoded import Decoded, check_size, choose_page
from glscluster.images.pillow_files import decode_frame, open_header
from glscluster.settings import Reading
from glscluster.threads import allowed_threads

COLOUR_BANDS = {
    PHOTOMETRIC.MINISBLACK: 1,
    PHOTOMETRIC.MINISWHITE: 1,
    PHOTOMETRIC.PALETTE: 1,
    PHOTOMETRIC.RGB: 3,
    PHOTOMETRIC.YCBCR: 3,
    PHOTOMETRIC.CIELAB: 3,
    PHOTOMETRIC.SEPARATED: 4,
}
# None, the three CCITT schemes, LZW, both JPEGs, both Deflates and PackBits.
BASIC_COMPRESSIONS = {1, 2, 3, 4, 5, 6, 7, 8, 32946, 32773}
ALPHAS = (EXTRASAMPLE.ASSOCALPHA, EXTRASAMPLE.UNASSALPHA)


def decode_tiff(file: IO[bytes], reading: Reading, *, indices: bool = False) -> Decoded:
    """Ordinary pages go to Pillow, which knows more of their colour models."""
    with tifffile.TiffFile(file, name="image.tif") as tiff:
        page, notices = _choose_page(tiff, reading.page)
        check_size(page.imagewidth, page.imagelength, reading.max_pixels)
        if np.add(page.dataoffsets, page.databytecounts).max() > tiff.filehandle.size:
            raise InputError("the file is truncated")
        valid = _validity(tiff, page)
        if _is_ordinary(page) and not reading.bands:
            decoded = decode_frame(file, open_header(file), page.index, reading, indices=indices)
        elif page.dtype is None or page.dtype.kind not in "buif":
            raise InputError("its samples are not real numbers")
        else:
            colour = reading.bands or range(1, _colour_bands(page) + 1)
            decoded = _decode_page(page, list(colour), chosen=bool(reading.bands))
            decoded.turn_upright(page.tags.valueof("Orientation"))
    if valid is not None and valid.shape == decoded.samples.shape[:2]:
        decoded.include_only(valid)
    decoded.notices += notices
    decoded.is_inverted = page.photometric == PHOTOMETRIC.MINISWHITE
    decoded.is_lossy = page.compression == COMPRESSION.JPEG
    return decoded


def page_size(file: IO[bytes], page: int | None) -> tuple[int, int, bool]:
    """From the header: its pixels, its bytes once decoded, and whether a pixel has deep colour."""
    with tifffile.TiffFile(file, name="image.tif") as tiff:
        chosen, _ = _choose_page(tiff, page)
        bits = np.max(chosen.bitspersample)
        is_deep = bits > (16 if chosen.samplesperpixel == 1 else 8)
        return chosen.imagewidth * chosen.imagelength, chosen.nbytes, is_deep


def _choose_page(tiff: tifffile.TiffFile, number: int | None) -> tuple[Any, list[str]]:
    """Thumbnails, overviews and masks are stored as pages too, but a viewer does not count them."""
    pages: list[Any] = [page.aspage() for page in tiff.pages]
    pages = [page for page in pages if not (page.is_reduced or page.is_mask)] or pages
    if not pages:
        raise InputError("the file is truncated")
    index, notices = choose_page(number, len(pages), "page")
    return pages[index], notices


def _validity(tiff: tifffile.TiffFile, page: Any) -> ndarray | None:
    """GDAL keeps which pixels of a JPEG-compressed image are valid on the next page."""
    for following in tiff.pages[page.index + 1 : page.index + 2]:
        if (mask := following.aspage()).is_mask and mask.shape == (
            page.imagelength,
            page.imagewidth,
        ):
            return mask.asarray() != 0
    return None


def _is_ordinary(page: Any) -> bool:
    extras = page.samplesperpixel - COLOUR_BANDS.get(page.photometric, 0)
    return bool(
        np.max(page.bitspersample) <= 8
        and page.sampleformat == SAMPLEFORMAT.UINT
        and extras == 0
        and page.compression in BASIC_COMPRESSIONS
        and not page.parent.is_bigtiff
        and _nodata(page) is None
    )


def _alpha_band(page: Any) -> int | None:
    first = page.samplesperpixel - len(page.extrasamples)
    return next((first + n for n, kind in enumerate(page.extrasamples) if kind in ALPHAS), None)


def _colour_bands(page: Any) -> int:
    bands = COLOUR_BANDS.get(page.photometric)
    data_bands = page.samplesperpixel - (_alpha_band(page) is not None)
    is_jpeg = page.compression == COMPRESSION.JPEG  # Whose decoder gives RGB.
    unconverted = page.photometric == PHOTOMETRIC.CIELAB or (
        page.photometric == PHOTOMETRIC.YCBCR and not is_jpeg
    )
    if bands is None or unconverted or (bands == 1 and data_bands > 1):
        raise InputError(
            f"it has {page.samplesperpixel} bands that are not grey, RGB or CMYK; "
            "choose one to three with --bands, such as 3,2,1"
        )
    return bands


def _nodata(page: Any) -> float | None:
    text = page.tags.valueof("GDAL_NODATA")
    return None if text is None else float(text.replace(",", "."))


def _decode_page(page: Any, colour: list[int], *, chosen: bool) -> Decoded:
    # tifffile's normalised axes are planes, depth, rows, columns and interleaved samples.
    stored = page.asarray(squeeze=False, maxworkers=allowed_threads())[:, 0]
    bands = np.moveaxis(stored[..., 0], 0, -1) if len(stored) > 1 else stored[0]
    bits = None if bands.dtype.kind == "f" else int(np.max(page.bitspersample))
    if bits is not None and bands.dtype.kind == "i":
        bits -= 1
    elif bands.dtype == bool:
        bands, bits = bands * np.uint8(255), 8
    decoded = Decoded(bands, bits, profile=page.iccprofile)

    if chosen:
        decoded.choose_bands(colour)
    else:
        decoded.samples = bands[..., : len(colour)]
    if (nodata := _nodata(page)) is not None:
        with np.errstate(over="ignore"):
            decoded.include_only((decoded.samples[..., : len(colour)] != nodata).any(axis=2))
    alpha = _alpha_band(page)
    if alpha is not None and alpha + 1 not in colour:
        decoded.apply_alpha(bands[..., alpha])
        if EXTRASAMPLE.ASSOCALPHA in page.extrasamples:
            decoded.samples = _unmultiplied(decoded, bands[..., alpha, None])
    if not chosen:
        _interpret(page, decoded)
        if unused := page.samplesperpixel - len(colour) - (alpha is not None):
            decoded.notices.append(f"{unused} further band(s) not used; choose others with --bands")
    return decoded


def _unmultiplied(decoded: Decoded, alpha: ndarray) -> ndarray:
    colour = decoded.samples / np.maximum(alpha / np.float32(decoded.white), 0.25)
    if decoded.bits is not None:
        colour = np.rint(colour.clip(0, decoded.white))
    return colour.astype(decoded.samples.dtype)


def _interpret(page: Any, decoded: Decoded) -> None:
    samples = decoded.samples
    if page.photometric == PHOTOMETRIC.MINISWHITE:
        decoded.samples = samples.dtype.type(decoded.white) - samples
    elif page.photometric == PHOTOMETRIC.PALETTE:
        decoded.samples, decoded.bits = (page.colormap.T >> 8).astype(np.uint8)[samples[..., 0]], 8
    decoded.is_cmyk = page.photometric == PHOTOMETRIC.SEPARATED
