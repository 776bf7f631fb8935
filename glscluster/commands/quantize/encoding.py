"""Choosing the file to write: the labels, or the source's own pixels if those pack smaller."""

import dataclasses
from typing import NamedTuple

import numpy as np
from imagecodecs import png_decode

from glscluster.commands.quantize import animating, packing
from glscluster.commands.quantize.colours import as_rgba
from glscluster.commands.quantize.labelling import Labelling
from glscluster.commands.quantize.options import ReadingForTheEye
from glscluster.commands.quantize.reading import Picture, is_default, read_picture
from glscluster.commands.quantize.request import QuantizeRequest
from glscluster.image.formats.opening import open_image
from glscluster.image.formats.png import PngFile
from glscluster.labels import png

COLOUR_CHUNKS = (b"iCCP", b"sRGB", b"gAMA", b"cHRM", b"cICP")
MAX_LOSSLESS_TRIAL = 1.15  # Of the labels' trial. The source's pixels are packed if theirs is less.


class Encoded(NamedTuple):
    """A file, and whether it has the source's own pixels in place of the labels."""

    content: bytes
    is_unchanged: bool = False


def encode(request: QuantizeRequest, labelling: Labelling) -> Encoded:
    """Return the smallest file that does what was asked."""
    picture = labelling.frames.picture
    hardest = request.options.effort == "best"
    trials: list[packing.Trial] = []
    if request.format == "GIF":
        frames = labelling.stream()
        if picture.has_poster:
            next(frames)
        plays = picture.plays if picture.is_animated else None
        content = animating.gif(frames, labelling.table, plays=plays)
    elif picture.is_animated:
        content = animating.apng(
            labelling.stream(),
            labelling.table,
            picture.chunks,
            frame_count=picture.frame_count,
            plays=picture.plays,
            has_poster=picture.has_poster,
            hardest=hardest,
        )
    else:
        trials = packing.trials_of(_storages(request, labelling))
        # In place, a second run would find its colours exact, and must find nothing to gain.
        level = 12 if request.in_place else _max_level(labelling)
        content = packing.smallest_png(trials, picture.chunks, max_level=level, hardest=hardest)

    if not _may_keep_pixels(request, labelling):
        return Encoded(content)
    own: bytes | None
    if request.format == "GIF":
        own = request.input_content()
    else:
        own = _own_png(request, picture, _could_pack_smaller(labelling, trials), len(content))
    if own is not None and len(own) < len(content) and _is_read_as_it_is(picture):
        return Encoded(own, is_unchanged=True)
    return Encoded(content)


def _max_level(labelling: Labelling) -> int:
    """Return libdeflate's highest level that repays its time. Dithering leaves few long matches."""
    if len(labelling.frames.colours.points) <= len(labelling.table):
        return 12  # It keeps its colours, so packing is all that there is to gain.
    return 11 if labelling.ditherer.is_drawing else 10


def _storages(request: QuantizeRequest, labelling: Labelling) -> list[packing.Storage]:
    """Return the ways to store a still image's labels. With a k or a palette, all are indexed."""
    labels = labelling.first
    in_order = request.palette is not None
    storages = list(packing.indexed_storages(labels, labelling.table, in_order=in_order))
    if in_order or "k" in request.options.given:
        return [each for each in storages if each.bits == storages[0].bits]
    return [*storages, *packing.unindexed_storages(labels, labelling.table)]


def _may_keep_pixels(request: QuantizeRequest, labelling: Labelling) -> bool:
    """Return whether the source's own pixels would be an answer to the request."""
    picture = labelling.frames.picture
    if request.palette or picture.format != request.format or picture.frame_count != picture.pages:
        return False
    if request.input_bytes() is None:
        return False
    if "k" not in request.options.given:
        return True
    return not labelling.mse and not picture.first.is_converted  # It has no more than k colours.


def _is_read_as_it_is(picture: Picture) -> bool:
    """Return whether the reading options leave a picture as it would be without them."""
    if is_default(picture.reading):
        return True
    plain = read_picture(picture.source, ReadingForTheEye(max_pixels=picture.reading.max_pixels))
    pairs = zip(plain.frames(), picture.frames(), strict=True)
    return all(np.array_equal(as_rgba(one.pixels), as_rgba(other.pixels)) for one, other in pairs)


def _could_pack_smaller(labelling: Labelling, trials: list[packing.Trial]) -> bool:
    """Return whether a still image's own pixels come near to its labels in a trial."""
    first = labelling.frames.picture.first
    if not trials or not (first.is_converted or labelling.mse):
        return False
    sample = first.pixels[packing.trial_rows(first.pixels)]
    size = packing.trials_of([packing.lossless_storage(sample)])[0].size
    return size * len(first.pixels) / len(sample) < MAX_LOSSLESS_TRIAL * trials[0].size


def _own_png(request: QuantizeRequest, picture: Picture, repacks: bool, rival: int) -> bytes | None:
    """Return a PNG source without its notes, or its samples packed afresh if it `repacks`.

    Returns `None` if it is sure to be larger than `rival` bytes.
    """
    content = request.input_content()
    with open_image(content, dataclasses.replace(request.reading, page=None)) as opened:
        assert isinstance(opened, PngFile)
        chunks = opened.chunks_that_show()
        samples = np.atleast_3d(png_decode(content)) if repacks else None
    if request.reading.icc and not picture.first.is_converted:  # They only say that it is sRGB.
        chunks = [chunk for chunk in chunks if chunk[0] not in COLOUR_CHUNKS]
    files = [png.file_of(chunks)] if sum(len(each) for _, each in chunks) < rival else []
    if samples is not None:
        if samples.shape[2] in (2, 4):
            samples *= samples[..., -1:] > 0
        kept = {name: each for name, each in chunks if name in (*COLOUR_CHUNKS, b"pHYs", b"eXIf")}
        storage = packing.lossless_storage(samples, may_be_grey=b"iCCP" not in kept)
        hardest = request.options.effort == "best"
        files.append(packing.smallest_png(packing.trials_of([storage]), kept, hardest=hardest))
    return min(files, key=len, default=None)
