"""Exact sums over labelled points, and the measures that follow from them."""

import math
from dataclasses import dataclass

import numpy as np
from numpy import ndarray

from glscluster.core.kernels.blocks import axes_for
from glscluster.core.kernels.rows import sum_offsets, tally_distances
from glscluster.core.points import Points, for_kernels
from glscluster.core.problem import terms_of
from glscluster.image.colour.spaces import Space
from glscluster.measures.formulas import MEASURES, OBJECTIVES, Metrics, Terms, Weights, psnr
from glscluster.palette.palette import LUMA
from glscluster.parallel.threads import thread_map

GREY_LEVELS = 256
MAX_LUMA = 1e8  # Of an outlier. SSIM takes fourth powers, which must fit in float32.


@dataclass(frozen=True, eq=False, repr=False)
class Tally:
    """Sums over each cluster. Tallies of the parts of an image add up to that of the whole."""

    space: Space  # In RGB, or the bands themselves.
    centres: ndarray  # In the image's units.
    sums: ndarray  # A row a cluster: its points added up, and then its weight.
    distances: ndarray  # A row a cluster: its weight, its summed distances and summed squares.
    greys: ndarray  # The weight at each [cluster, grey level].

    @classmethod
    def of(cls, points: Points, labels: ndarray, centres: ndarray, space: Space) -> "Tally":
        """Add up points, each of which has the number of one of the centres as its label."""
        space = space.in_rgb
        converted_centres = np.array(space.convert(np.nan_to_num(centres)), float, order="C")
        k, width = converted_centres.shape
        to_grey = _grey_transform(space, width)

        def tally(part: slice) -> Tally:
            labelled = (
                for_kernels(space.convert(points.rows[part])),
                axes_for(width),
                points.kernel_weights(part),
                labels[part].astype(np.int32, copy=False),
            )
            sums = np.zeros((k, width + 1))
            distances = np.zeros((k, 3))
            greys = np.zeros((k, GREY_LEVELS))
            sum_offsets(*labelled, np.zeros((k, width)), sums[None])
            tally_distances(*labelled, converted_centres, to_grey, distances, greys)
            return cls(space, centres, sums, distances, greys)

        first, *others = thread_map(tally, points.chunks(1024 * k))
        return sum(others, first)

    def __add__(self, other: "Tally") -> "Tally":
        return Tally(
            self.space,
            self.centres,
            self.sums + other.sums,
            self.distances + other.distances,
            self.greys + other.greys,
        )

    @property
    def sizes(self) -> ndarray:
        """The pixels in each cluster."""
        return self.sums[:, -1]

    @property
    def means(self) -> ndarray:
        """Each cluster's mean, in the image's units; NaN for an empty one."""
        with np.errstate(invalid="ignore"):
            return self.space.restore(self.sums[:, :-1] / self.sums[:, -1:])

    def metrics(self, cf1_weights: Weights) -> Metrics:
        """Return each of `MEASURES`, on the 0-255 scale. An undefined one is `None`."""
        centres = self.space.inward(np.nan_to_num(self.centres))
        factor = self.space.factor
        distances = self.distances * [1, factor, factor**2]
        # `terms_of` takes many candidates at once, and here there is one.
        terms = Terms(*(term[0] for term in terms_of(centres[None], distances[None])))
        with np.errstate(divide="ignore", invalid="ignore", over="ignore"):
            values = {name: measure(terms, cf1_weights) for name, measure in OBJECTIVES.items()}
        values["psnr"] = psnr(terms.mse, 3 if self.space.has_alpha else centres.shape[1])
        # Zhang's entropy of greys within clusters, plus that of their sizes, is the joint entropy.
        values["entropy"] = entropy(self.greys)
        return {
            name: float(values[name]) if math.isfinite(values[name]) else None for name in MEASURES
        }


def entropy(counts: ndarray) -> float:
    """Return the entropy of a histogram, in bits."""
    shares = counts[counts > 0] / counts.sum()
    return float(abs((shares * np.log2(shares)).sum()))


def lumas(rows: ndarray, space: Space) -> ndarray:
    """Return the luma of samples as [layer, row], in float32 on the 0-255 scale.

    There is one layer or, with alpha, one over black and one over white.
    """
    layers = 2 if space.has_alpha else 1
    colours = space.in_rgb.inward(rows).reshape(len(rows), layers, -1)
    # `inward` divides two layers by the root of 2, so that their squared errors are averaged.
    weights = _grey_weights(colours.shape[2]) * layers**0.5
    levels = np.einsum("rlb,b->lr", colours, weights)
    return levels.clip(-MAX_LUMA, MAX_LUMA).astype(np.float32, order="C")


def _grey_weights(width: int) -> ndarray:
    """Return the weights that give the luma of a colour, or else the mean of the bands."""
    return LUMA / 1000 if width == 3 else np.full(width, 1 / width)


def _grey_transform(space: Space, width: int) -> ndarray:
    """Return weights, and then an offset, that take a converted point to its grey level."""
    weights = np.tile(_grey_weights(3), 2) * 0.5**0.5 if space.has_alpha else _grey_weights(width)
    # The extra ten-thousandth rounds exact halves up whatever the floating-point error.
    return np.append(weights * space.factor, 0.5001 - space.origin * space.factor)
