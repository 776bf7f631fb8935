"""Another tool's clustering, or a reference segmentation: each distinct value is a class."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy import ndarray

from glscluster.core.counting import Counted, count, count_as_three
from glscluster.core.points import Points
from glscluster.errors import InputError
from glscluster.files import about, path_of
from glscluster.image.decoded import Decoded
from glscluster.image.image import Image
from glscluster.image.options import ReadingOptions
from glscluster.image.preparing import LEAST_ALPHA
from glscluster.image.reading import check_same_size, decode
from glscluster.labels import berkeley
from glscluster.measures.agreement import Partition
from glscluster.options import Source

MOST_COLOURS = 1024
MOST_LABELS = 8192
MOST_SEGMENTS = 65536
MOST_IF_LOSSY = 32
LARGEST_EXACT = 2**53  # Labels are counted as float64.


class LabelMap(NamedTuple):
    classes: Partition  # (height, width), numbered in the order of their values.
    values: ndarray | None  # Of each class in the file; `None` where those are colours.


def read_label_map(
    source: Source,
    shape: tuple[int, ...],
    max_pixels: int,
    *,
    is_reference: bool = False,
    is_translucent: bool = False,
) -> LabelMap:
    """Transparent pixels are excluded, and in an array of integers so are negative ones.

    The clustering of an image that `is_translucent` may have clusters that differ only in alpha.
    """
    decoded = _decode(source, shape, max_pixels)
    check_same_size(decoded.samples.shape, shape)
    samples = decoded.take(decoded.bands_in_use(None))
    if samples.dtype.kind == "f":
        decoded.include_only(np.isfinite(samples).all(axis=2))
    is_grey = samples.shape[2] == 1
    if (alpha := decoded.opacity()) is not None:
        decoded.include_only(alpha >= LEAST_ALPHA["soft" if is_translucent else "cut"])
        samples = np.dstack([samples, alpha]) if is_translucent else samples
    if decoded.included is not None and not decoded.included.any():
        raise InputError("every pixel is transparent, negative or marked as no data")

    rows = samples.reshape(-1, samples.shape[2])
    included = None if decoded.included is None else decoded.included.ravel()
    counted = (_count_labels if rows.shape[1] == 1 else count)(rows, included)
    found = counted.points.rows
    most = MOST_SEGMENTS if is_reference else MOST_LABELS if is_grey else MOST_COLOURS
    _check_count(len(found) if counted.is_distinct else None, most, is_lossy=decoded.is_lossy)

    order = np.lexsort(found.T[::-1])
    numbers = counted.spread(np.argsort(order), len(found), np.uint32).reshape(shape[:2])
    values = found[order, 0] if is_grey or (found == found[:, :1]).all() else None
    return LabelMap(Partition(numbers, len(found)), values)


def classes_of(image: Image) -> Partition:
    """Each of its points as a class."""
    places = image.counted.places
    numbers = np.arange(len(image.points), dtype=np.uint32) if places is None else places
    return Partition(numbers.reshape(image.shape), len(image.points))


def read_references(sources: "Sequence[Source]", image: Image, max_pixels: int) -> list[Partition]:
    """The segments of each. One of BSDS500's files holds several."""
    references = []
    for source in sources:
        with about(source, "the reference"):
            references += [
                read_label_map(each, image.shape, max_pixels, is_reference=True).classes
                for each in _references_in(source, image)
            ]
    return references


def _references_in(source: Source, image: Image) -> "Sequence[Source]":
    path = path_of(source)
    if path is None or path.suffix.lower() != berkeley.SUFFIX:
        return [source]
    return berkeley.read_segmentations(path, image.shape[0] * image.shape[1])


def _decode(source: Source, shape: tuple[int, ...], max_pixels: int) -> Decoded:
    if path_of(source) is None and isinstance(source, ndarray | Sequence):
        source = labels = np.asarray(source)
        if labels.shape == (shape[0] * shape[1],):  # Flat, as scikit-learn gives them.
            source = labels = labels.reshape(shape[:2])
        if labels.dtype.kind in "iu" and labels.ndim == 2 and labels.size:
            included = labels >= 0 if labels.min() < 0 else None
            if labels.max() > LARGEST_EXACT:
                labels = np.searchsorted(np.unique(labels), labels)
            smallest = np.min_scalar_type(max(labels.max(), 0))
            return Decoded(labels.astype(smallest)[..., None], None, "grey", included=included)
    return decode(source, ReadingOptions(max_pixels=max_pixels), indices=True)


def _count_labels(rows: ndarray, included: ndarray | None) -> Counted:
    """Counting gives up where a spread sample has no two alike, as thousands of regions may."""
    counted = count_as_three(rows, included)
    if counted.is_distinct or rows.dtype != np.uint16:
        return counted
    values, numbers = np.unique(counted.points.rows[:, 0], return_inverse=True)
    places = counted.spread(numbers, len(values), np.uint32)
    return Counted(Points(values[:, None]), places, is_distinct=True)


def _check_count(found: int | None, most: int, *, is_lossy: bool) -> None:
    """`found` is `None` where there were too many to count."""
    if found is None or found > (MOST_IF_LOSSY if is_lossy else most):
        many = f"over {MOST_SEGMENTS:,}" if found is None else f"{found:,}"
        advice = (
            "lossy formats blur labels, so save it as PNG" if is_lossy else f"the limit is {most:,}"
        )
        raise InputError(f"it has {many} distinct colours, so it is no clustering; {advice}")
