"""What the samples of a TIFF directory mean. A `directory` is a `tifffile.TiffPage`."""

import math
import struct
from typing import Any

import numpy as np
from numpy import ndarray
from tifffile import COMPRESSION, EXTRASAMPLE, PHOTOMETRIC, PLANARCONFIG

from glscluster.errors import InputError
from glscluster.image.colour.profiles import described_profile
from glscluster.image.colour.spaces import LAB_D50, to_srgb
from glscluster.image.decoded import COLOUR_BANDS, Decoded, Model
from glscluster.image.formats.base import with_white
from glscluster.image.formats.jpeg2000 import CODESTREAM_START
from glscluster.parallel.threads import chunks

MODELS: dict[int, Model] = {
    PHOTOMETRIC.MINISBLACK: "grey",
    PHOTOMETRIC.MINISWHITE: "grey",
    PHOTOMETRIC.PALETTE: "grey",
    PHOTOMETRIC.RGB: "rgb",
    PHOTOMETRIC.YCBCR: "rgb",
    PHOTOMETRIC.SEPARATED: "cmyk",
    PHOTOMETRIC.CIELAB: "rgb",
    PHOTOMETRIC.ICCLAB: "rgb",
}
LAB_KINDS = (PHOTOMETRIC.CIELAB, PHOTOMETRIC.ICCLAB)
ALPHA_KINDS = (EXTRASAMPLE.ASSOCALPHA, EXTRASAMPLE.UNASSALPHA)
CMYK_INK_SET = 1
JPEG2000_YCBCR = (COMPRESSION.APERIO_JP2000_YCBC, COMPRESSION.JPEG_2000_LOSSY)
JPEG2000 = (*JPEG2000_YCBCR, COMPRESSION.APERIO_JP2000_RGB, COMPRESSION.JPEG2000)
CHROMA_STEPS = struct.Struct(">46x2B")  # In a codestream: the second component's subsampling.
CHUNK_PIXELS = 100_000


def as_stored(samples: ndarray, directory: Any) -> Decoded:
    """Describe `samples` of `directory`. Indices count as grey, and Lab as RGB."""
    if samples.dtype == bool:
        samples = samples.astype(np.uint8)
    samples, white = with_white(samples, max(bit_depth(directory), 8))
    extras = directory.extrasamples[: directory.samplesperpixel - 1]
    first_extra = directory.samplesperpixel - len(extras)
    alpha_bands = [band for band, kind in enumerate(extras, first_extra) if kind in ALPHA_KINDS]
    alpha_band = alpha_bands[0] if alpha_bands else None
    other_bands = directory.samplesperpixel - len(alpha_bands[:1])
    model = _model(directory, other_bands)
    is_premultiplied = EXTRASAMPLE.ASSOCALPHA in extras
    return Decoded(samples, white, model, alpha_band=alpha_band, is_premultiplied=is_premultiplied)


def bit_depth(directory: Any) -> int:
    """Return the bits of a sample. tifffile scales unequal ones, as 5, 6 and 5, to their type."""
    bits = directory.bitspersample
    return 8 * directory.dtype.itemsize if np.ndim(bits) else bits


def palette(directory: Any) -> ndarray:
    """Return the colour map as (entries, 3) bytes."""
    table = directory.colormap.reshape(3, -1).T
    if table.max() > 255:  # Otherwise it is in bytes already, as libtiff takes it.
        table = table >> 8
    return table.astype(np.uint8)


def convert_to_rgb(decoded: Decoded, directory: Any) -> None:
    """Change the samples of `directory` from Lab to sRGB, and refuse an unknown colour model."""
    if directory.photometric not in MODELS:
        raise InputError(
            "its colours are not grey, RGB, CMYK or Lab (a camera's raw samples, perhaps); "
            'use them as they are stored with `bands="all"`'
        )
    if directory.photometric in LAB_KINDS and decoded.model in ("grey", "rgb"):
        colour = decoded.samples[..., : COLOUR_BANDS[decoded.model]]
        colour[:] = _lab_to_srgb(colour, is_signed=directory.photometric == PHOTOMETRIC.CIELAB)


def needs_libtiff(directory: Any) -> bool:
    """Return whether `directory` has a kind of YCbCr or JPEG that tifffile cannot make RGB."""
    if directory.compression in JPEG2000:
        return False
    is_jpeg = directory.compression == COMPRESSION.JPEG and not directory.extrasamples
    is_planar = directory.planarconfig == PLANARCONFIG.SEPARATE
    if directory.photometric == PHOTOMETRIC.YCBCR:
        return is_planar or not is_jpeg
    return directory.photometric == PHOTOMETRIC.RGB and is_jpeg and is_planar


def decodes_to_ycbcr(directory: Any, software: str) -> bool:
    """Return whether JPEG 2000 tiles are still YCbCr once they are decoded.

    Aperio and libvips write no `software` tag, and mark YCbCr only by their number for the
    compression. Bio-Formats and tifffile store RGB under the same numbers.
    """
    if directory.compression not in JPEG2000 or directory.samplesperpixel != 3:
        return False
    is_implied = directory.compression in JPEG2000_YCBCR and not software
    if directory.photometric != PHOTOMETRIC.YCBCR and not is_implied:
        return False
    file = directory.parent.filehandle
    file.seek(directory.dataoffsets[np.argmax(directory.databytecounts)])
    header = file.read(CHROMA_STEPS.size)
    # The decoder converts tiles that declare their colour space, or whose chroma is subsampled.
    return header.startswith(CODESTREAM_START) and CHROMA_STEPS.unpack(header) == (1, 1)


def ycbcr_to_rgb(samples: ndarray, bits: int) -> None:
    """Convert `samples`, of so many `bits`, in place, rounding as OpenJPEG and libvips do."""
    white = 2**bits - 1
    for rows in chunks(len(samples), max(1, CHUNK_PIXELS // samples.shape[1])):
        part = samples[rows]
        luma = part[..., 0].astype(np.int32)
        blue = part[..., 1] - 2.0 ** (bits - 1)
        red = part[..., 2] - 2.0 ** (bits - 1)
        for band, difference in enumerate((1.402 * red, -0.344 * blue - 0.714 * red, 1.772 * blue)):
            part[..., band] = (luma + difference.astype(np.int32)).clip(0, white)


def declared_profile(directory: Any) -> bytes | None:
    """Return the ICC profile of `directory`, or one made from its colorimetric tags."""
    if directory.photometric in LAB_KINDS:
        return None
    if directory.iccprofile:
        return directory.iccprofile
    tags = directory.tags
    # Numerators and denominators in turn.
    terms = (*tags.valueof("WhitePoint", ()), *tags.valueof("PrimaryChromaticities", ()))
    chromaticities = None
    if len(terms) == 16 and all(terms):
        chromaticities = tuple(np.divide(terms[::2], terms[1::2]))
    return described_profile(chromaticities, _gamma(tags.valueof("TransferFunction")))


def _model(directory: Any, bands: int) -> Model:
    """Return the colour model, or "bands" if the tags do not fit so many bands besides alpha."""
    if directory.photometric in LAB_KINDS and bands == 1:
        return "grey"
    model = MODELS.get(directory.photometric, "bands")
    if bands < COLOUR_BANDS.get(model, 0) or (model == "grey" and bands > 1):
        return "bands"
    if model == "cmyk" and directory.tags.valueof("InkSet", CMYK_INK_SET) != CMYK_INK_SET:
        return "bands"
    return model


def _gamma(curves: ndarray | None) -> float | None:
    """Return the power that passes through the middle of the first transfer curve."""
    if curves is None:
        return None
    curve = np.atleast_2d(curves)[0]
    middle = len(curve) // 2
    if len(curve) <= 2 or not curve[middle]:
        return None
    return math.log(curve[middle] / 65535, middle / (len(curve) - 1))


def _lab_to_srgb(stored: ndarray, *, is_signed: bool) -> ndarray:
    """Convert Lab to sRGB of the same depth, or lightness alone to grey."""
    if stored.dtype not in (np.uint8, np.uint16):
        raise InputError("its Lab colours are not of 8 or 16 bits")
    white = np.iinfo(stored.dtype).max
    bands = stored.shape[2]
    rows = stored.reshape(-1, bands)
    srgb = np.empty_like(rows)
    for part in chunks(len(rows), CHUNK_PIXELS):
        lab = np.zeros((len(rows[part]), 3))
        lab[:, 0] = rows[part, 0] * (100 / white)
        if is_signed:
            lab[:, 1:bands] = rows[part, 1:].astype(f"i{rows.itemsize}") * (256 / (white + 1))
        else:
            lab[:, 1:bands] = rows[part, 1:] * (255 / white) - 128
        srgb[part] = np.rint(to_srgb(lab, LAB_D50)[:, :bands] * (white / 255)).clip(0, white)
    return srgb.reshape(stored.shape)
