"""Choosing the file to write: the labels, or the source's own pixels if those pack smaller."""

import dataclasses
from typing import NamedTuple

import imagecodecs
import numpy as np

from glscluster.commands.quantize import packing
from glscluster.commands.quantize.colours import as_rgba
from glscluster.commands.quantize.labelling import Labelling
from glscluster.commands.quantize.options import QuantizeReadingOptions
from glscluster.commands.quantize.reading import InputImage, has_default_look
from glscluster.commands.quantize.request import QuantizeRequest
from glscluster.image.formats.opening import open_image
from glscluster.image.formats.png import PngFile
from glscluster.labels import png

COLOUR_CHUNKS = (b"iCCP", b"sRGB", b"gAMA", b"cHRM", b"cICP")
MAX_LOSSLESS_RATIO = 1.15  # The source's pixels are packed if their trial is this near the labels'.
# Dithering leaves few long matches, so libdeflate's higher levels do not repay their time.
PHOTOGRAPH_LEVEL = 10
DRAWING_LEVEL = 11


class Encoded(NamedTuple):
    """A file, and whether it has the source's own pixels in place of the labels."""

    content: bytes
    is_unchanged: bool = False


def encode(request: QuantizeRequest, labelling: Labelling) -> Encoded:
    """Return the smallest file that does what was asked."""
    image = labelling.image
    trials: list[packing.Trial] = []
    if request.format == "GIF" or image.is_animated:
        content = _animation_or_gif(request, labelling)
    else:
        trials = packing.trials_of(_storages(request, labelling))
        content = packing.smallest_png(trials, image.size_chunks, _still_level(request, labelling))
    if not _may_keep_pixels(request, labelling):
        return Encoded(content)

    if request.format == "GIF":
        originals = [request.input_content()]
    else:
        chunks = _original_chunks(request, image)
        is_smaller = sum(len(each) for _, each in chunks) < len(content)
        originals = [png.file_of(chunks)] if is_smaller else []
        if _is_worth_repacking(labelling, trials):
            originals.append(_repacked(request, dict(chunks)))
    original = min(originals, key=len, default=content)
    if len(original) < len(content) and _looks_as_by_default(image):
        return Encoded(original, is_unchanged=True)
    return Encoded(content)


def _animation_or_gif(request: QuantizeRequest, labelling: Labelling) -> bytes:
    """Encode the labels as a GIF, still or animated, or as an animated PNG."""
    from glscluster.commands.quantize.animating import encode_apng, encode_gif

    image = labelling.image
    frames = labelling.frames()
    if request.format == "PNG":
        return encode_apng(frames, labelling.table, image, _top_level(request))
    if image.has_poster:
        next(frames)
    return encode_gif(frames, labelling.table, plays=image.plays if image.is_animated else None)


def _top_level(request: QuantizeRequest) -> int:
    """Return the highest level of compression that the user's effort allows."""
    return packing.BEST_EFFORT if request.options.effort == "best" else packing.TOP_LEVEL


def _still_level(request: QuantizeRequest, labelling: Labelling) -> int:
    """Return the highest level of compression that repays its time on a still image's labels."""
    colours = labelling.counted.colours
    # If it keeps its colours, packing is all that there is to gain. In place, that will be so in a
    # second run, which must find nothing left.
    keeps_colours = len(colours.points) <= len(labelling.table)
    if keeps_colours or request.in_place or request.options.effort == "best":
        return _top_level(request)
    return DRAWING_LEVEL if colours.is_drawing else PHOTOGRAPH_LEVEL


def _storages(request: QuantizeRequest, labelling: Labelling) -> list[packing.Storage]:
    """Return the ways to store a still image's labels. With a k or a palette, all are indexed."""
    labels = labelling.first_labels
    in_order = request.palette is not None
    storages = list(packing.indexed_storages(labels, labelling.table, in_order=in_order))
    if in_order or "k" in request.options.given:
        return [each for each in storages if each.bits == storages[0].bits]
    return [*storages, *packing.unindexed_storages(labels, labelling.table)]


def _may_keep_pixels(request: QuantizeRequest, labelling: Labelling) -> bool:
    """Return whether the source's own pixels would be an answer to the request."""
    image = labelling.image
    is_whole_file = request.input_bytes() is not None and image.frame_count == image.pages
    if request.palette or image.format != request.format or not is_whole_file:
        return False
    if "k" not in request.options.given:
        return True
    return not labelling.mse and not image.first_frame.is_converted  # It has at most k colours.


def _looks_as_by_default(image: InputImage) -> bool:
    """Return whether the reading options leave an image as it would be without them."""
    if has_default_look(image.reading):
        return True
    plain = InputImage(image.source, QuantizeReadingOptions(max_pixels=image.reading.max_pixels))
    pairs = zip(plain.frames(), image.frames(), strict=True)
    return all(np.array_equal(as_rgba(one.pixels), as_rgba(other.pixels)) for one, other in pairs)


def _is_worth_repacking(labelling: Labelling, trials: list[packing.Trial]) -> bool:
    """Return whether a still image's own pixels pack nearly as well as the best of its `trials`."""
    frame = labelling.image.first_frame
    if not trials or not (frame.is_converted or labelling.mse):
        return False
    sample = frame.pixels[packing.sample_rows(frame.pixels.shape)]
    size = packing.trials_of([packing.lossless_storage(sample)])[0].size
    return size * len(frame.pixels) / len(sample) < MAX_LOSSLESS_RATIO * trials[0].size


def _original_chunks(request: QuantizeRequest, image: InputImage) -> list[tuple[bytes, bytes]]:
    """Return the name and content of each chunk that a PNG source needs to look as it does."""
    with open_image(request.source, dataclasses.replace(request.reading, page=None)) as opened:
        assert isinstance(opened, PngFile)
        chunks = opened.chunks_that_show()
    if request.reading.icc and not image.first_frame.is_converted:  # They only say that it is sRGB.
        return [chunk for chunk in chunks if chunk[0] not in COLOUR_CHUNKS]
    return chunks


def _repacked(request: QuantizeRequest, chunks: packing.Chunks) -> bytes:
    """Return a PNG source's samples compressed afresh, with those of its `chunks` that apply."""
    samples = np.atleast_3d(imagecodecs.png_decode(request.input_content()))
    if samples.shape[2] in (2, 4):  # Colour that is hidden by transparency packs best as 0.
        samples *= samples[..., -1:] > 0
    kept = {name: chunks[name] for name in chunks if name in (*COLOUR_CHUNKS, b"pHYs", b"eXIf")}
    storage = packing.lossless_storage(samples, may_be_grey=b"iCCP" not in kept)
    return packing.smallest_png(packing.trials_of([storage]), kept, _top_level(request))
