"""The measures that depend on where each pixel is: SSIM, FSIM and BDE."""

import math
from collections.abc import Sequence

import numpy as np
from numpy import ndarray

from glscluster.core.counting import looked_up
from glscluster.image.colour.scale import EIGHT_BIT, as_bytes
from glscluster.image.colour.spaces import Space
from glscluster.image.image import Image
from glscluster.measures.agreement import Partition, ReferenceBoundaries
from glscluster.measures.formulas import Metrics
from glscluster.measures.similarity import FeatureSimilarity, StructuralSimilarity
from glscluster.measures.tally import lumas
from glscluster.parallel.threads import thread_map

# Each is made from an image's luma and its included pixels, and has a method `of(picture)`.
SIMILARITY_CLASSES: dict[str, type[StructuralSimilarity | FeatureSimilarity]] = {
    "ssim": StructuralSimilarity,
    "fsim": FeatureSimilarity,
}


class PictureMeasures:
    """Prepared once for an image. Several threads may then measure its clusterings at once."""

    def __init__(self, image: Image, references: Sequence[Partition] = ()) -> None:
        self._image = image
        self._references = references
        self._space = Space("rgb", image.scale, has_alpha=image.layout.has_alpha)
        points = image.points
        parts = thread_map(lambda part: lumas(points.rows[part], self._space), points.chunks())
        layers = _per_pixel(np.hstack(parts), image.counted.places, image.shape)
        self._similarities = {
            name: [measure(layer, image.included) for layer in layers]
            for name, measure in SIMILARITY_CLASSES.items()
        }
        self._boundaries = ReferenceBoundaries(references, image.included)

    def for_copy(self, image: Image) -> "PictureMeasures":
        """Return the measures of a copy of the image, which may have been made to suit a palette.

        It may have another range, an alpha, or more pixels excluded. If not, these are returned.
        """
        is_alike = (
            image.scale.range == self._image.scale.range
            and image.layout.has_alpha == self._image.layout.has_alpha
            and image.excluded_pixels == self._image.excluded_pixels
        )
        return self if is_alike else PictureMeasures(image, self._references)

    def of(self, labels: ndarray, centres: ndarray) -> Metrics:
        """Measure the picture that shows each pixel as its centre. BDE needs references.

        `labels` is (height, width), with the number of centres for an excluded pixel.
        """
        scale = self._image.scale
        centres = np.nan_to_num(centres)
        if scale.is_plain and scale.depth == EIGHT_BIT:
            centres = as_bytes(centres)  # As a picture of them would hold them.
        layers = _per_pixel(lumas(centres, self._space), labels, self._image.shape)
        metrics: Metrics = {}
        for name, measures in self._similarities.items():
            values = [measure.of(layer) for measure, layer in zip(measures, layers, strict=True)]
            mean = sum(values) / len(values)
            metrics[name] = mean if math.isfinite(mean) else None
        if self._references:
            metrics["bde"] = self._boundaries.bde(labels)
        return metrics


def _per_pixel(layers: ndarray, numbers: ndarray | None, shape: tuple[int, int]) -> list[ndarray]:
    """Return each pixel's entry in each layer, or 0 if its number is past the last.

    Without `numbers`, the layers already have an entry for each pixel.
    """
    if numbers is None:
        return [layer.reshape(shape) for layer in layers]
    return [
        looked_up(np.append(layer, np.float32(0)), numbers.ravel()).reshape(shape)
        for layer in layers
    ]
