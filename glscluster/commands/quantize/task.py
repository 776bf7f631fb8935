"""`quantize` on one image: settle its colours, and as few as a quality allows."""

import dataclasses
import math

import numpy as np

from glscluster.commands.quantize.reducing import Reducer
from glscluster.commands.quantize.result import Quantized, QuantizeRequest, read_as_shown
from glscluster.errors import InputError
from glscluster.image.colour.scale import Scale
from glscluster.image.image import Image
from glscluster.image.options import ReadingOptions
from glscluster.image.preparing import NoPixelsError
from glscluster.image.reading import decode, read_image
from glscluster.labels.assigning import with_alpha, with_alpha_if_needed
from glscluster.labels.label_map import PointLabels
from glscluster.measures.formulas import psnr
from glscluster.options import MAX_CLUSTERS
from glscluster.palette.palette import Palette

DECIBELS_PER_DOUBLING = 2.8  # Of the colours, in a photograph.
MAX_GUESSES = 5  # Then the search for the fewest colours bisects.


def quantize_image(request: QuantizeRequest) -> Quantized:
    """Read the image, and bring it down to the palette, the k or the quality asked for."""
    try:
        image = read_as_shown(request.source, request.reading)
        if request.palette is not None:
            return _with_given_palette(request, request.palette, image)
    except NoPixelsError:
        if request.reading.mask is not None or request.reading.ignore_color:
            raise
        return _blank(request)
    options = request.options
    reducer = Reducer(image, options)
    if options.quality is not None:
        return _with_fewest_colours(request, reducer, options.quality)
    result = _with_colours(request, reducer, options.k)
    if "k" in options.given and "dither" not in options.given and result.is_unchanged:
        label_map = reducer.labels(result.palette, dithering=False)
        notices = ["dithering would make it larger, so there is none"]
        return Quantized(request, image, label_map, result.palette, notices)
    return result


def _with_colours(request: QuantizeRequest, reducer: Reducer, k: int) -> Quantized:
    palette = reducer.palette(k)
    return Quantized(request, reducer.image, reducer.labels(palette), palette)


def _with_fewest_colours(request: QuantizeRequest, reducer: Reducer, quality: float) -> Quantized:
    """Find the fewest colours that reach a PSNR. Each trial says about how many are needed."""
    k = request.options.k
    best = _with_colours(request, reducer, k)
    reached = psnr(best.indexed_mse)
    if reached < quality:
        notices = [f"{k} colours reach a PSNR of only {reached:.1f}"]
        return dataclasses.replace(best, own_notices=notices)
    too_few = reducer.min_colours - 1
    enough = k
    guesses = 0
    while enough - too_few > 1:
        if guesses < MAX_GUESSES and math.isfinite(reached):
            guess = k * 2 ** ((quality - reached) / DECIBELS_PER_DOUBLING)
        else:
            guess = (too_few + enough) / 2
        guesses += 1
        k = min(max(round(guess), too_few + 1), enough - 1)
        tried = _with_colours(request, reducer, k)
        reached = psnr(tried.indexed_mse)
        if reached >= quality:
            best = tried
            enough = k
        else:
            too_few = k
    return best


def _with_given_palette(request: QuantizeRequest, palette: Palette, image: Image) -> Quantized:
    to_label = with_alpha_if_needed(image, palette)
    notices = []
    if palette.alpha is None and image.layout.has_alpha and "alpha" not in request.reading.given:
        to_label = read_as_shown(request.source, request.reading.opaque())
        notices.append("the palette is opaque, so opacity is cut at half")
    if len(palette) + (to_label.excluded_pixels > 0) > MAX_CLUSTERS:
        raise InputError("transparency needs an entry of its own; remove one colour")
    label_map = Reducer(to_label, request.options).labels(palette)
    return Quantized(request, image, label_map, palette, notices)


def _blank(request: QuantizeRequest) -> Quantized:
    """Give a wholly transparent image, such as a spacer, one transparent colour."""
    shape = decode(request.source, request.reading).samples.shape[:2]
    black = read_image(np.zeros(shape, np.uint8), ReadingOptions(max_pixels=math.prod(shape)))
    image = with_alpha(black)
    image = dataclasses.replace(image, counted=image.counted.replaced(np.zeros((1, 4), np.uint8)))
    palette = Palette(np.zeros((1, 3)), Scale(), alpha=np.zeros(1))
    return Quantized(request, image, PointLabels(image, 1, np.zeros(1, np.int32)), palette)
