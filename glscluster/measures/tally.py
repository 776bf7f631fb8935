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
FARTHEST_LUMA = 1e8  # Of a stray. SSIM takes fourth powers, which must fit in float32.


@dataclass(frozen=True)
class Tally:
    """Tallies of the parts of an image add up to that of the whole."""

    space: Space  # In RGB, or the bands themselves.
    centres: ndarray  # As samples.
    sums: ndarray  # A row a cluster: its points added up, and then its weight.
    distances: ndarray  # A row a cluster: its weight, its summed distances and summed squares.
    greys: ndarray  # [cluster, grey level]

    @classmethod
    def of(cls, points: Points, labels: ndarray, centres: ndarray, space: Space) -> "Tally":
        """`labels` has one for each point."""
        space, k = space.in_rgb, len(centres)
        places = np.array(space.convert(np.nan_to_num(centres)), float, order="C")
        width, to_grey = places.shape[1], _to_grey(space, places.shape[1])

        def tally(part: slice) -> Tally:
            rows = for_kernels(space.convert(points.rows[part]))
            given = (
                rows,
                axes_for(width),
                points.kernel_weights(part),
                labels[part].astype(np.int32, copy=False),
            )
            sums, distances, greys = (np.zeros((k, n)) for n in (width + 1, 3, GREY_LEVELS))
            sum_offsets(*given, np.zeros_like(places), sums[None])
            tally_distances(*given, places, to_grey, distances, greys)
            return cls(space, centres, sums, distances, greys)

        first, *others = thread_map(tally, points.chunks(least=1024 * k))
        return sum(others, first)

    def __add__(self, other: "Tally") -> "Tally":
        sums, distances = self.sums + other.sums, self.distances + other.distances
        return Tally(self.space, self.centres, sums, distances, self.greys + other.greys)

    @property
    def sizes(self) -> ndarray:
        return self.sums[:, -1]

    @property
    def means(self) -> ndarray:
        """As samples; NaN for an empty cluster."""
        with np.errstate(invalid="ignore"):
            return self.space.restore(self.sums[:, :-1] / self.sums[:, -1:])

    def metrics(self, cf1_weights: Weights) -> Metrics:
        """Every measure, on the 0-255 scale. An undefined one is `None`."""
        centres, factor = self.space.inward(np.nan_to_num(self.centres)), self.space.factor
        tallies = self.distances * [1, factor, factor**2]
        terms = Terms(*(term[0] for term in terms_of(centres[None], tallies[None])))
        bands = 3 if self.space.has_alpha else centres.shape[1]
        with np.errstate(divide="ignore", invalid="ignore", over="ignore"):
            values = {name: measure(terms, cf1_weights) for name, measure in OBJECTIVES.items()}
            values["psnr"] = psnr(terms.mse, bands)
        # Zhang's entropy of greys within clusters, plus that of their sizes, is the joint entropy.
        values["entropy"] = entropy(self.greys)
        return {
            name: float(values[name]) if math.isfinite(values[name]) else None for name in MEASURES
        }


def entropy(counts: ndarray) -> float:
    """In bits."""
    shares = counts[counts > 0] / counts.sum()
    return float(abs((shares * np.log2(shares)).sum()))


def lumas(rows: ndarray, space: Space) -> ndarray:
    """[layer, row], float32 on the 0-255 scale. With alpha, over black and then over white."""
    layers = 1 + space.has_alpha
    places = space.in_rgb.inward(rows).reshape(len(rows), layers, -1)
    levels = np.einsum("rlb,b->lr", places, _grey_shares(places.shape[2]) * layers**0.5)
    return levels.clip(-FARTHEST_LUMA, FARTHEST_LUMA).astype(np.float32, order="C")


def _grey_shares(width: int) -> ndarray:
    """Rec. 601 luma or, past three bands, their mean."""
    return LUMA / 1000 if width == 3 else np.full(width, 1 / width)


def _to_grey(space: Space, width: int) -> ndarray:
    """Weights and an offset that give the grey level, on the 0-255 scale."""
    shares = np.tile(_grey_shares(3), 2) * 0.5**0.5 if space.has_alpha else _grey_shares(width)
    # The extra ten-thousandth rounds exact halves up whatever the floating-point error.
    return np.append(shares * space.factor, 0.5001 - space.origin * space.factor)
