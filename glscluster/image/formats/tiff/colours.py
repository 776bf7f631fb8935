"""What a TIFF directory's samples mean."""

import math
from typing import Any

import numpy as np
from numpy import ndarray
from tifffile import COMPRESSION, EXTRASAMPLE, PHOTOMETRIC, PLANARCONFIG

from glscluster.errors import InputError
from glscluster.image.colour.profiles import described_profile
from glscluster.image.colour.spaces import LAB_D50, to_srgb
from glscluster.image.decoded import COLOUR_BANDS, Decoded, Model
from glscluster.image.formats.base import with_white
from glscluster.parallel.threads import chunks

LABS = (PHOTOMETRIC.CIELAB, PHOTOMETRIC.ICCLAB)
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
ALPHAS = (EXTRASAMPLE.ASSOCALPHA, EXTRASAMPLE.UNASSALPHA)
CMYK_INKS = 1
PIXELS_A_CHUNK = 100_000


def as_stored(samples: ndarray, directory: Any) -> Decoded:
    """With the model that they will have once they are `converted`."""
    white: int | None
    if directory.photometric == PHOTOMETRIC.PALETTE and directory.bitspersample < 8:
        samples, white = samples.astype(np.uint8), 255
    else:
        # tifffile scales samples of unequal depths, such as 5, 6 and 5 bits, to fill their type.
        bits = directory.bitspersample
        samples, white = with_white(samples, 8 * samples.itemsize if np.ndim(bits) else bits)
    extras = directory.extrasamples[: directory.samplesperpixel - 1]
    first_extra = directory.samplesperpixel - len(extras)
    alpha = next((band for band, kind in enumerate(extras, first_extra) if kind in ALPHAS), None)
    model = MODELS.get(directory.photometric, "bands")
    bands = directory.samplesperpixel - (alpha is not None)
    if directory.photometric in LABS and bands == 1:
        model = "grey"
    elif (
        bands < COLOUR_BANDS.get(model, 0)
        or (model == "grey" and bands > 1)
        or (model == "cmyk" and directory.tags.valueof("InkSet", CMYK_INKS) != CMYK_INKS)
    ):
        model = "bands"
    return Decoded(samples, white, model, alpha, EXTRASAMPLE.ASSOCALPHA in extras)


def needs_converting(directory: Any) -> bool:
    return directory.photometric in (PHOTOMETRIC.MINISWHITE, PHOTOMETRIC.PALETTE, *LABS)


def needs_libtiff(directory: Any) -> bool:
    """tifffile gives RGB only for YCbCr that is plain JPEG, and fails on RGB in JPEG planes."""
    is_jpeg = directory.compression == COMPRESSION.JPEG and not directory.extrasamples
    is_planar = directory.planarconfig == PLANARCONFIG.SEPARATE
    if directory.photometric == PHOTOMETRIC.YCBCR:
        return is_planar or not is_jpeg
    return directory.photometric == PHOTOMETRIC.RGB and is_jpeg and is_planar


def check_is_known(directory: Any) -> None:
    if directory.photometric not in MODELS:
        raise InputError(
            "its colours are not grey, RGB, CMYK or Lab (a camera's raw samples, perhaps); "
            'use them as they are stored with `bands="all"`'
        )


def convert(decoded: Decoded, directory: Any) -> None:
    """To grey with black at 0, or to RGB."""
    if decoded.model not in ("grey", "rgb"):
        return
    colour, others = np.split(decoded.samples, [COLOUR_BANDS[decoded.model]], axis=2)
    if directory.photometric == PHOTOMETRIC.MINISWHITE:
        colour = colour.dtype.type(decoded.white or 1) - colour
    elif directory.photometric == PHOTOMETRIC.PALETTE:
        table = directory.colormap.reshape(3, -1).T
        # As libtiff does, take a table with no entry over 255 to be in bytes.
        colour = (table >> 8 * (table.max() > 255)).astype(np.uint8).take(colour[..., 0], axis=0)
        if (alpha := decoded.opacity()) is None:
            others, decoded.alpha_band = others[..., :0], None
        else:
            others, decoded.alpha_band = alpha[..., None], 3
        decoded.model, decoded.white = "rgb", 255
    else:
        colour = _from_lab(colour, is_signed=directory.photometric == PHOTOMETRIC.CIELAB)
    decoded.samples = np.concatenate([colour, others], axis=2) if others.size else colour


def declared_profile(directory: Any) -> bytes | None:
    tags = directory.tags
    if directory.photometric in LABS:
        return None
    if directory.iccprofile:
        return directory.iccprofile
    gamma = None
    if (curves := tags.valueof("TransferFunction")) is not None:
        curve = np.atleast_2d(curves)[0]
        middle = len(curve) // 2
        if len(curve) > 2 and curve[middle]:
            gamma = math.log(curve[middle] / 65535, middle / (len(curve) - 1))
    ratios = (*tags.valueof("WhitePoint", ()), *tags.valueof("PrimaryChromaticities", ()))
    if len(ratios) == 16 and all(ratios):
        return described_profile(tuple(np.divide(ratios[::2], ratios[1::2])), gamma)
    return described_profile(None, gamma)


def _from_lab(stored: ndarray, *, is_signed: bool) -> ndarray:
    """sRGB of the same depth. Lightness may stand alone."""
    if stored.dtype not in (np.uint8, np.uint16):
        raise InputError("its Lab colours are not of 8 or 16 bits")
    white, bands = np.iinfo(stored.dtype).max, stored.shape[2]
    rows = stored.reshape(-1, bands)
    srgb = np.empty_like(rows)
    for part in chunks(len(rows), PIXELS_A_CHUNK):
        lab = np.zeros((len(rows[part]), 3))
        lab[:, 0] = rows[part, 0] * (100 / white)
        if is_signed:
            lab[:, 1:bands] = rows[part, 1:].astype(f"i{rows.itemsize}") * (256 / (white + 1))
        else:
            lab[:, 1:bands] = rows[part, 1:] * (255 / white) - 128
        srgb[part] = np.rint(to_srgb(lab, LAB_D50)[:, :bands] * (white / 255)).clip(0, white)
    return srgb.reshape(stored.shape)
