"""`quantize` on one image: settle its colours, label its frames, and pack them."""

import math

import numpy as np
from numpy import ndarray

from glscluster.commands.quantize.encoding import Encoded, encode
from glscluster.commands.quantize.fitting import PaletteFitter
from glscluster.commands.quantize.labelling import Frames, Labelling
from glscluster.commands.quantize.reading import read_picture
from glscluster.commands.quantize.request import QuantizeRequest
from glscluster.commands.quantize.result import Quantized
from glscluster.errors import InputError
from glscluster.measures.formulas import psnr
from glscluster.options import MAX_CLUSTERS
from glscluster.palette.palette import Palette

DECIBELS_PER_DOUBLING = 2.8  # Of the colours, in a photograph.
MAX_GUESSES = 5  # Then the search for the fewest colours bisects.
DRAWING_COLOURS = 240  # By default. More would only tell apart shades of edges that look alike.
MIN_IN_PLACE_SAVING = 0.005  # Less is not worth a change in version control.
MIN_COLOURS_TO_SPARE_ONE = 12


def quantize_image(request: QuantizeRequest) -> Quantized:
    """Read the image, and bring it down to the palette, the k or the quality asked for."""
    options = request.options
    frames = read_frames(request)
    fitter = PaletteFitter(frames.colours, options)
    notices = []
    if request.palette is not None:
        table = _given_table(request, request.palette, frames)
        labelling = Labelling(frames, fitter.ditherer(table, is_given=not request.is_shared))
    elif options.quality is not None:
        labelling = _with_fewest_colours(request, frames, fitter, options.quality)
        if (reached := psnr(labelling.mse)) < options.quality:
            notices.append(f"{options.k} colours reach a PSNR of only {reached:.1f}")
    else:
        k = options.k
        if fitter.is_drawing and "k" not in options.given and not fitter.holds_all(k):
            k = min(k, DRAWING_COLOURS + len(options.keep))
        labelling = _with_colours(request, frames, fitter, k)
    encoded = encode(request, labelling)

    size = request.input_bytes() or math.inf
    is_only_k = "k" in options.given and options.dither is None and request.palette is None
    if is_only_k and frames.picture.format == request.format and len(encoded.content) > size:
        undithered = Labelling(frames, fitter.ditherer(labelling.table, amount=0))
        smaller = encode(request, undithered)
        if len(smaller.content) < size:
            labelling = undithered
            encoded = smaller
            notices.append("dithering would make it larger, so there is none")
    if frames.was_cut:
        cause = "a GIF has no translucency" if request.format == "GIF" else "the palette is opaque"
        notices.append(f"{cause}, so opacity is cut at half")
    if encoded.is_unchanged:
        notices = ["it is smaller as it is, so its pixels are kept"]
    elif len(encoded.content) > size:
        notices.append(_growth_notice(request, frames, len(encoded.content) / size))
    if request.in_place and (reason := _reason_to_leave(request, len(encoded.content))):
        encoded = Encoded(request.input_content(), is_unchanged=True)
        notices = [f"{reason}, so it is left as it is"]
    return Quantized(request, labelling, encoded, request.input_bytes(), notices)


def read_frames(request: QuantizeRequest) -> Frames:
    """Read the source, with its opacity cut if the format or the palette has none."""
    picture = read_picture(request.source, request.reading)
    if request.format is None or (request.in_place and picture.format != request.format):
        raise InputError("`in_place=True` replaces only a PNG or a GIF that is named as one")
    is_palette_opaque = request.palette is not None and request.palette.alpha is None
    is_cut_by_palette = is_palette_opaque and "alpha" not in request.reading.given
    return Frames(picture, cuts_alpha=request.format == "GIF" or is_cut_by_palette)


def _with_colours(
    request: QuantizeRequest, frames: Frames, fitter: PaletteFitter, k: int
) -> Labelling:
    """Label the frames with up to k colours.

    An animation stores what has not changed as transparent, so that gets an entry if one is free
    or will not be missed. A GIF that is exact needs none, since a frame can borrow any unused one.
    """
    wants_entry = frames.picture.is_animated and not frames.colours.has_transparent
    if fitter.holds_all(k):
        wants_entry &= request.format == "PNG" and fitter.holds_all(k - 1)
    else:
        wants_entry &= k >= max(MIN_COLOURS_TO_SPARE_ONE, fitter.min_colours + 1)
    table = fitter.fit(k - wants_entry)
    if frames.picture.is_animated:
        table = fitter.ordered_by_use(table)
    if wants_entry:
        table = np.insert(table, 0, 0, axis=0)
    if request.format == "GIF" and (table[:, 3] % 255).any():
        raise InputError("`keep=` has a translucent colour, which a GIF cannot")
    return Labelling(frames, fitter.ditherer(table))


def _with_fewest_colours(
    request: QuantizeRequest, frames: Frames, fitter: PaletteFitter, quality: float
) -> Labelling:
    """Find the fewest colours that reach a PSNR. Each trial says about how many are needed."""
    k = request.options.k
    best = _with_colours(request, frames, fitter, k)
    reached = psnr(best.mse)
    if reached < quality:
        return best
    too_few = fitter.min_colours - 1
    enough = k
    guesses = 0
    while enough - too_few > 1:
        if guesses < MAX_GUESSES and math.isfinite(reached):
            guess = k * 2 ** ((quality - reached) / DECIBELS_PER_DOUBLING)
        else:
            guess = (too_few + enough) / 2
        guesses += 1
        k = min(max(round(guess), too_few + 1), enough - 1)
        tried = _with_colours(request, frames, fitter, k)
        reached = psnr(tried.mse)
        if reached >= quality:
            best = tried
            enough = k
        else:
            too_few = k
    return best


def _given_table(request: QuantizeRequest, palette: Palette, frames: Frames) -> ndarray:
    """Return a palette's colours in their order, after a transparent entry if one is needed."""
    rgba = palette.rgba[:-1]
    table = rgba[rgba[:, 3] >= (255 if request.format == "GIF" else 1)]
    if not len(table) and len(frames.colours.points):
        raise InputError(f"the palette has no colour that a {request.format} can show")
    if frames.colours.has_transparent or not rgba[:, 3].all():
        table = np.insert(table, 0, 0, axis=0)
    if len(table) > MAX_CLUSTERS:
        raise InputError("transparency needs an entry of its own; remove one colour")
    return table


def _growth_notice(request: QuantizeRequest, frames: Frames, ratio: float) -> str:
    """Say how much larger than its source a result is, and what would serve better."""
    grown = f"the {request.format} is {ratio - 1:.0%} larger than its source"
    if frames.picture.is_lossy:
        return f"{grown}, whose lossy format suits it better; keep that one"
    if frames.picture.format == "GIF" and request.format == "PNG":
        return f"{grown}; `in_place=True` or a name that ends in .gif keeps it a GIF"
    return grown


def _reason_to_leave(request: QuantizeRequest, size: int) -> str | None:
    """Return why the source should not be replaced by a file of this size, if it should not."""
    status = request.input_files()[0].stat()
    if size > (1 - MIN_IN_PLACE_SAVING) * status.st_size:
        return "there is next to nothing to gain"
    # One step can give only one of its names the new content, and writing into it is not safe.
    return "it has other hard links" if status.st_nlink > 1 else None
