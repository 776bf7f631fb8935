"""`quantize` on one image: choose its colours, label its frames, and encode them."""

import itertools
import math
from collections.abc import Callable
from functools import partial

import numpy as np
from numpy import ndarray

from glscluster.commands.quantize.encoding import Encoded, encode
from glscluster.commands.quantize.fitting import PaletteFitter
from glscluster.commands.quantize.labelling import CountedImage, Labelling
from glscluster.commands.quantize.packing import sample_rows
from glscluster.commands.quantize.reading import InputImage
from glscluster.commands.quantize.request import QuantizeRequest
from glscluster.commands.quantize.result import Quantized
from glscluster.errors import InputError, Note
from glscluster.options import MAX_CLUSTERS
from glscluster.palette.palette import Palette

DRAWING_COLOURS = 240  # By default. More would only tell apart shades of edges that look alike.
MIN_COLOURS_TO_SPARE_ONE = 12
MIN_IN_PLACE_SAVING = 0.005  # Less is not worth a change in version control.

# The search for the fewest colours that reach a quality.
DECIBELS_PER_DOUBLING = 2.8  # Of the colours, in a photograph.
MAX_GUESSES = 5  # Then it bisects.
MAX_UNSAMPLED_PIXELS = 3_000_000  # A larger image is first searched on a sample of its rows,
SAMPLE_PIXELS = 700_000
LARGE_IMAGE_TOLERANCE = 0.25  # and may end so many decibels too high.


def quantize_image(request: QuantizeRequest) -> Quantized:
    """Read the image, and bring it down to the palette, the k or the quality asked for."""
    options = request.options
    counted = read_counted(request)
    fitter = PaletteFitter(counted.colours, options)
    if request.palette is not None:
        table = _given_table(request, request.palette, counted)
        ditherer = fitter.ditherer(table, options.dither, is_fitted=request.is_shared)
        labelling = Labelling(counted, ditherer)
    elif options.quality is not None:
        labelling = _label_at_quality(request, counted, fitter, options.quality)
    else:
        k = options.k
        if counted.colours.is_drawing and "k" not in options.given and not fitter.is_exact_with(k):
            k = min(k, DRAWING_COLOURS + len(options.keep))
        labelling = _label(request, counted, fitter, k)
    encoded = encode(request, labelling)

    notices = []
    if _may_drop_dithering(request, counted.image) and _growth(request, encoded) > 0:
        undithered = Labelling(counted, fitter.ditherer(labelling.table, amount=0))
        smaller = encode(request, undithered)
        if _growth(request, smaller) < 0:
            labelling = undithered
            encoded = smaller
            notices.append("dithering would make it larger, so there is none")
    notices += _notices(request, labelling, encoded)
    if request.in_place and (reason := _reason_to_leave(request, labelling, encoded)):
        encoded = Encoded(request.input_content(), is_unchanged=True)
        notices = [Note(f"{reason}, so it is left as it is", kind=reason.kind)]
    return Quantized(request, labelling, encoded, notices)


def read_counted(request: QuantizeRequest) -> CountedImage:
    """Read the source, with its opacity cut if the format or the palette has none."""
    image = InputImage(request.source, request.reading)
    if request.format is None or (request.in_place and image.format != request.format):
        raise InputError("`in_place=True` replaces only a PNG or a GIF that is named as one")
    is_palette_opaque = request.palette is not None and request.palette.alpha is None
    is_cut_by_palette = is_palette_opaque and "alpha" not in request.reading.given
    return CountedImage(image, cuts_alpha=request.format == "GIF" or is_cut_by_palette)


def _label(
    request: QuantizeRequest, counted: CountedImage, fitter: PaletteFitter, k: int
) -> Labelling:
    """Label an image with up to k colours.

    An animation stores what has not changed as transparent, so that gets an entry if one is free
    or will not be missed. A GIF that is exact needs none, since a frame can borrow any unused one.
    """
    is_animated = counted.image.is_animated
    adds_transparent = is_animated and not fitter.colours.has_transparent
    if fitter.is_exact_with(k):
        adds_transparent &= request.format == "PNG" and fitter.is_exact_with(k - 1)
    else:
        adds_transparent &= k >= max(MIN_COLOURS_TO_SPARE_ONE, fitter.min_colours + 1)
    table = fitter.fit(k - adds_transparent)
    if is_animated:
        table = fitter.ordered_by_use(table)
    if adds_transparent:
        table = np.insert(table, 0, 0, axis=0)
    if request.format == "GIF" and (table[:, 3] % 255).any():
        raise InputError("`keep=` has a translucent colour, which a GIF cannot")
    return Labelling(counted, fitter.ditherer(table, request.options.dither))


def _label_at_quality(
    request: QuantizeRequest, counted: CountedImage, fitter: PaletteFitter, quality: float
) -> Labelling:
    """Label an image with the fewest colours that reach a PSNR, or else with the most allowed."""
    k = request.options.k
    label = partial(_label, request, counted, fitter)
    # It may be an earlier run's result, and would lose as much again with every run.
    if request.in_place and fitter.is_exact_with(k):
        return label(k)
    allowed = range(min(fitter.min_colours, k), k + 1)
    image = counted.image
    if image.is_animated or math.prod(image.shape) <= MAX_UNSAMPLED_PIXELS:
        return _fewest_colours(label, allowed, k, quality)

    rows = sample_rows(image.shape, SAMPLE_PIXELS)
    sample = CountedImage(image.with_rows(rows), cuts_alpha=counted.cuts_alpha)
    label_sample = partial(_label, request, sample, fitter)
    third = LARGE_IMAGE_TOLERANCE / 3
    estimate = len(_fewest_colours(label_sample, allowed, k, quality + third, third).table)
    return _fewest_colours(label, allowed, estimate, quality, LARGE_IMAGE_TOLERANCE)


def _fewest_colours(
    label: Callable[[int], Labelling], allowed: range, k: int, quality: float, tolerance: float = 0
) -> Labelling:
    """Return `label` of the least allowed number whose PSNR reaches `quality`, or of the greatest.

    The search starts at `k`. It ends early at a PSNR that is less than `tolerance` too high.
    """
    too_few = allowed.start - 1
    enough = allowed.stop
    best = None
    for guesses in itertools.count():
        tried = label(k)
        excess = tried.psnr - quality
        if excess >= 0:
            best = tried
            enough = k
        else:
            too_few = k
        if enough - too_few <= 1 or 0 <= excess < tolerance:
            break
        if guesses < MAX_GUESSES and math.isfinite(excess):
            guess = k * 2 ** ((tolerance / 2 - excess) / DECIBELS_PER_DOUBLING)
        else:
            guess = (too_few + enough) / 2
        k = min(max(round(guess), too_few + 1), enough - 1)
    return best or tried


def _given_table(request: QuantizeRequest, palette: Palette, counted: CountedImage) -> ndarray:
    """Return a palette's colours in their order, after a transparent entry if one is needed."""
    rgba = palette.rgba[:-1]
    table = rgba[rgba[:, 3] >= (255 if request.format == "GIF" else 1)]
    if not len(table) and len(counted.colours.points):
        raise InputError(f"the palette has no colour that a {request.format} can show")
    if counted.colours.has_transparent or not rgba[:, 3].all():
        table = np.insert(table, 0, 0, axis=0)
    if len(table) > MAX_CLUSTERS:
        raise InputError("transparency needs an entry of its own; remove one colour")
    return table


def _may_drop_dithering(request: QuantizeRequest, image: InputImage) -> bool:
    """Return whether dithering may be left out to keep a file from growing."""
    options = request.options
    is_only_k = "k" in options.given and options.dither is None and request.palette is None
    return is_only_k and image.format == request.format


def _growth(request: QuantizeRequest, encoded: Encoded) -> float:
    """Return by what share a result is larger than its source, or 0 if that is no file."""
    size = request.input_bytes()
    return len(encoded.content) / size - 1 if size else 0.0


def _notices(request: QuantizeRequest, labelling: Labelling, encoded: Encoded) -> list[str]:
    """Return a note for each way in which a result may not be what the user expects."""
    image = labelling.image
    notices = []
    if image.is_map and not request.in_place:
        notices.append("the picture has no georeferencing; `cluster` writes maps")
    if encoded.is_unchanged:
        return [*notices, "fewer colours would not make it smaller, so its pixels are kept"]
    if shortfall := _quality_shortfall(request, labelling):
        notices.append(shortfall)
    if labelling.counted.was_cut:
        cause = "a GIF has no translucency" if request.format == "GIF" else "the palette is opaque"
        notices.append(f"{cause}, so opacity is cut at half")
    if (growth := _growth(request, encoded)) > 0:
        text = f"the {request.format} is {growth:.0%} larger than its source"
        if image.is_lossy:
            text += ", whose lossy format suits it better; keep that one"
        elif image.format == "GIF" and request.format == "PNG":
            text += "; `in_place=True` or a name that ends in .gif keeps it a GIF"
        notices.append(Note(text, kind="growth"))
    return notices


def _quality_shortfall(request: QuantizeRequest, labelling: Labelling) -> Note | None:
    """Return a note if the labels do not reach the quality that was asked for."""
    options = request.options
    if options.quality is None or labelling.psnr >= options.quality:
        return None
    return Note(f"{options.k} colours reach a PSNR of only {labelling.psnr:.1f}", kind="quality")


def _reason_to_leave(
    request: QuantizeRequest, labelling: Labelling, encoded: Encoded
) -> Note | None:
    """Return why the source should not be replaced by a result, if it should not."""
    if not encoded.is_unchanged and (shortfall := _quality_shortfall(request, labelling)):
        return shortfall
    if _growth(request, encoded) > -MIN_IN_PLACE_SAVING:
        return Note("there is next to nothing to gain")
    # One step can give only one of its names the new content, and writing into it is not safe.
    if request.input_files()[0].stat().st_nlink > 1:
        return Note("it has other hard links")
    return None
