"""Reading another tool's clustering, or a reference segmentation: each value is a label."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy import ndarray

from glscluster.core.counting import count, looked_up
from glscluster.errors import InputError
from glscluster.files import about, path_of
from glscluster.image.decoded import Decoded
from glscluster.image.image import Image, Placement
from glscluster.image.masks import check_same_ground, check_same_size
from glscluster.image.options import ReadingOptions
from glscluster.image.preparing import MIN_ALPHA
from glscluster.image.source import decode
from glscluster.labels import berkeley
from glscluster.measures.agreement import Partition
from glscluster.measures.kernels import mark_values
from glscluster.options import Source

# A file with more distinct values than these is taken for an image that was given by mistake.
MAX_COLOURS = 1024
MAX_LABELS = 8192
MAX_SEGMENTS = 65536  # Of a reference.
MAX_LOSSY_LABELS = 32
MAX_EXACT_INTEGER = 2**53  # Labels are counted as float64.
NOT_LABELS = "so it is no clustering or mask"


class StoredLabels(NamedTuple):
    """The labels in a file, and what the file calls them."""

    partition: Partition  # Its parts are numbered in the order of their values.
    values: ndarray | None  # Each part's value in the file; `None` where those are colours.
    starts_at_zero: bool  # Whether its first part is 0, or black.


def read_labels(
    source: Source,
    shape: tuple[int, ...],
    max_pixels: int,
    placement: Placement | None = None,
    *,
    is_reference: bool = False,
    is_translucent: bool = False,
) -> StoredLabels:
    """Read the labels of an image of this shape and placement.

    Transparent or negative pixels are excluded.
    The clustering of an image that `is_translucent` may have clusters that differ only in alpha.
    """
    decoded = _decode(source, shape, max_pixels)
    check_same_size(decoded.samples.shape, shape)
    check_same_ground(decoded.grid, placement)
    samples = decoded.take(decoded.bands_in_use(None))
    if samples.dtype.kind == "f":
        decoded.include_only(np.isfinite(samples).all(axis=2))
    is_grey = samples.shape[2] == 1
    alpha = decoded.opacity()
    if alpha is not None:
        decoded.include_only(alpha >= MIN_ALPHA["soft" if is_translucent else "cut"])
        if is_translucent:
            samples = np.dstack([samples, alpha])
    if decoded.included is not None and not decoded.included.any():
        raise InputError("every pixel is transparent, negative or marked as no data")

    rows = samples.reshape(-1, samples.shape[2])
    included = None if decoded.included is None else decoded.included.ravel()
    distinct, numbers = _numbered(rows, included)
    limit = MAX_LABELS if is_grey else MAX_COLOURS
    _check_count(len(distinct), MAX_SEGMENTS if is_reference else limit, is_lossy=decoded.is_lossy)
    has_values = is_grey or (distinct == distinct[:, :1]).all()
    return StoredLabels(
        Partition(numbers.reshape(shape[:2]), len(distinct)),
        values=distinct[:, 0] if has_values else None,
        starts_at_zero=not distinct[0, :3].any(),
    )


def read_references(sources: "Sequence[Source]", image: Image, max_pixels: int) -> list[Partition]:
    """Read an image's reference segmentations, without their values."""
    return [each.partition for each in read_stored_references(sources, image, max_pixels)]


def read_stored_references(
    sources: "Sequence[Source]", image: Image, max_pixels: int
) -> list[StoredLabels]:
    """Read an image's reference segmentations. One of BSDS500's files holds several."""
    references = []
    for source in sources:
        path = path_of(source)
        with about(source, "the reference"):
            segmentations: Sequence[Source] = [source]
            if path and path.suffix.lower() == berkeley.SUFFIX:
                segmentations = berkeley.read_segmentations(path, image.shape[0] * image.shape[1])
            for segmentation in segmentations:
                stored = read_labels(
                    segmentation, image.shape, max_pixels, image.placement, is_reference=True
                )
                references.append(stored)
    return references


def _decode(source: Source, shape: tuple[int, ...], max_pixels: int) -> Decoded:
    """Decode a file or array. An array of integers may be flat, as scikit-learn's labels are."""
    if path_of(source) is None and isinstance(source, ndarray | Sequence):
        labels = np.asarray(source)
        if labels.shape == (shape[0] * shape[1],):
            labels = labels.reshape(shape[:2])
        if labels.dtype.kind in "iu" and labels.ndim == 2 and labels.size:
            return _decode_integers(labels)
        source = labels
    return decode(source, ReadingOptions(max_pixels=max_pixels), indices=True)


def _decode_integers(labels: ndarray) -> Decoded:
    """Return labels in the smallest type that holds them, with the negative ones excluded."""
    included = labels >= 0 if labels.min() < 0 else None
    if labels.max() > MAX_EXACT_INTEGER:
        labels = np.searchsorted(np.unique(labels), labels)
    smallest = np.min_scalar_type(max(labels.max(), 0))
    return Decoded(labels.astype(smallest)[..., None], None, "grey", included=included)


def _numbered(rows: ndarray, included: ndarray | None) -> tuple[ndarray, ndarray]:
    """Return the distinct rows in order, and each row's number among them.

    A row that is not `included` gets the number after the last.
    """
    if rows.shape[1] == 1 and rows.dtype in (np.uint8, np.uint16):
        values = np.ascontiguousarray(rows.ravel())
        is_used = np.zeros(256**values.itemsize, bool)
        mark_values(values if included is None else values[included], is_used)
        distinct = np.flatnonzero(is_used)
        ranks = (is_used.cumsum() - 1).astype(np.min_scalar_type(len(distinct)))
        numbers = looked_up(ranks, values)
        if included is not None:
            numbers[~included] = len(distinct)
        return distinct[:, None], numbers

    counted = count(rows, included)
    if not counted.is_distinct:
        raise InputError(f"it has over {MAX_SEGMENTS:,} distinct colours, {NOT_LABELS}")
    distinct = counted.points.rows
    order = np.lexsort(distinct.T[::-1])
    dtype = np.min_scalar_type(len(distinct)).type
    return distinct[order], counted.spread(np.argsort(order), len(distinct), dtype)


def _check_count(colours: int, limit: int, *, is_lossy: bool) -> None:
    """Refuse a file with too many distinct values to be labels."""
    advice = f"the limit is {limit:,}"
    if is_lossy:
        limit = MAX_LOSSY_LABELS
        advice = "lossy formats blur labels, so save it as PNG"
    if colours > limit:
        raise InputError(f"it has {colours:,} distinct colours, {NOT_LABELS}; {advice}")
