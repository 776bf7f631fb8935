"""The measures that depend on where each pixel is: SSIM, FSIM and BDE."""

import dataclasses
import math
from collections.abc import Sequence

import numpy as np
from numpy import ndarray

from glscluster.image.colour.scale import EIGHT_BIT, as_bytes
from glscluster.image.colour.spaces import Space
from glscluster.image.image import Image
from glscluster.labels.label_map import Labelling
from glscluster.measures.agreement import Partition
from glscluster.measures.boundaries import ReferenceBoundaries
from glscluster.measures.formulas import Metrics
from glscluster.measures.likeness import FeatureSimilarity, StructuralSimilarity
from glscluster.measures.tally import lumas
from glscluster.parallel.threads import thread_map


class PictureMeasures:
    """Prepared once for an image. Several threads may then measure its labellings at once."""

    def __init__(self, image: Image, references: Sequence[Partition] = ()) -> None:
        self._references, self._terms = list(references), _terms_of(image)
        space, points = _space_of(image), image.points
        parts = points.chunks()
        of_points = np.hstack(thread_map(lambda part: lumas(points.rows[part], space), parts))
        layers = _painted(of_points, image.counted.places, image.shape)
        self._likenesses: dict[str, list[StructuralSimilarity | FeatureSimilarity]] = {
            "ssim": [StructuralSimilarity(layer, image.included) for layer in layers],
            "fsim": [FeatureSimilarity(layer, image.included) for layer in layers],
        }
        self._boundaries = ReferenceBoundaries(self._references, image.included)

    def of(self, labelling: Labelling) -> Metrics:
        """With `bde` only if there are references. An undefined measure is `None`."""
        image, palette = labelling.image, labelling.palette
        # A palette keeps its scale and may bring alpha, and a labelling may exclude more pixels.
        image = dataclasses.replace(image, scale=palette.scale)
        if _terms_of(image) != self._terms:
            return PictureMeasures(image, self._references).of(labelling)

        centres = np.nan_to_num(palette.rows(with_alpha=image.layout.has_alpha))
        if palette.scale.is_plain and palette.scale.depth == EIGHT_BIT:
            centres = as_bytes(centres)
        metrics: Metrics = {}
        layers = _painted(lumas(centres, _space_of(image)), labelling.pixel_values, image.shape)
        for name, measures in self._likenesses.items():
            values = [each.of(layer) for each, layer in zip(measures, layers, strict=True)]
            mean = sum(values) / len(values)
            metrics[name] = mean if math.isfinite(mean) else None
        if self._references:
            metrics["bde"] = self._boundaries.bde(labelling.pixel_values)
        return metrics


def _terms_of(image: Image) -> tuple[object, ...]:
    """What can differ between an image and a labelling's copy of it, and changes the measures."""
    return image.scale.range, image.layout.has_alpha, image.excluded_pixels


def _space_of(image: Image) -> Space:
    return Space("rgb", image.scale, has_alpha=image.layout.has_alpha)


def _painted(layers: ndarray, numbers: ndarray | None, shape: tuple[int, int]) -> list[ndarray]:
    """Each pixel's entry in each layer, or 0 if its number is past the last."""
    if numbers is not None:
        return [np.append(layer, np.float32(0))[numbers].reshape(shape) for layer in layers]
    return [layer.reshape(shape) for layer in layers]
