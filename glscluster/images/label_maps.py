"""Another tool's clustering, or a reference segmentation: each distinct value is a class."""

from dataclasses import dataclass

import numpy as np
from numpy import ndarray

from glscluster.clustering.colours import Indexed, index_pixels
from glscluster.errors import InputError
from glscluster.images.decoded import Decoded
from glscluster.images.decoding import decode, path_of
from glscluster.images.profiles import inks_to_srgb
from glscluster.images.reading import check_same_size
from glscluster.settings import Reading, Source

MOST_COLOURS = 1024
MOST_LABELS = 4096
MOST_SEGMENTS = 65536
MOST_IF_LOSSY = 32


@dataclass(frozen=True)
class LabelMap:
    indexed: Indexed

    def __len__(self) -> int:
        return len(self.indexed.colours)

    @property
    def classes(self) -> ndarray:
        """Each pixel's class, with `len(self)` for an excluded one."""
        return self.indexed.places

    @property
    def values(self) -> ndarray:
        """The value, or the red, that stands for each class in the file."""
        return self.indexed.colours.samples[0]


def read_label_map(
    source: Source, shape: tuple[int, ...], max_pixels: int, *, is_reference: bool = False
) -> LabelMap:
    """In an array of integers, a negative label marks an excluded pixel."""
    if path_of(source) is None and (array := np.asarray(source)).dtype.kind == "i":
        array = array.reshape(shape) if array.shape == (shape[0] * shape[1],) else array
        decoded = decode(_small(array).astype(np.float32), Reading(max_pixels=max_pixels))
        if array.ndim == 2:
            decoded.include_only(array >= 0)
        elif array.shape[2] == 4:
            decoded.included = array[..., 3] >= 128
    else:
        decoded = decode(source, Reading(max_pixels=max_pixels), indices=True)
    check_same_size(decoded.samples.shape, shape)
    samples = inks_to_srgb(decoded, None) if decoded.is_cmyk else _small(decoded.samples)
    labels = LabelMap(index_pixels(samples, decoded.included))
    _check_is_a_clustering(decoded, len(labels), is_reference)
    return labels


def _small(labels: ndarray) -> ndarray:
    """Renumbered if they are too large for float32, in which deep values are indexed."""
    if labels.dtype.kind in "iu" and labels.itemsize > 2 and labels.size and labels.max() > 2**24:
        return np.searchsorted(np.unique(labels), labels)
    return labels


def _check_is_a_clustering(decoded: Decoded, count: int, is_reference: bool) -> None:
    most = MOST_LABELS if decoded.samples.shape[2] == 1 else MOST_COLOURS
    most = MOST_IF_LOSSY if decoded.is_lossy else MOST_SEGMENTS if is_reference else most
    if count > most:
        advice = (
            "lossy formats blur labels, so save it as PNG"
            if decoded.is_lossy
            else f"the limit is {most:,}"
        )
        raise InputError(f"it has {count:,} distinct colours, so it is no clustering; {advice}")
