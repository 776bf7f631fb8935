"""One palette for many images: a fit to their merged colours."""

import math
from collections.abc import Iterable
from contextlib import nullcontext
from typing import NamedTuple

import numpy as np

from glscluster.clusterer import remembering
from glscluster.clustering.choose_k import Survey, survey
from glscluster.clustering.colours import Colours
from glscluster.clustering.merging import ColourTotals
from glscluster.errors import GlsclusterError, InputError
from glscluster.images.decoding import path_of
from glscluster.images.reading import read_image
from glscluster.images.scale import Scale, rescaled
from glscluster.pipeline import Fit, fit
from glscluster.request import Request
from glscluster.settings import WEIGHTINGS, Reading, Settings, one_of
from glscluster.studies.memory import room_for

IMAGE_WEIGHT = 2**40


class Contribution(NamedTuple):
    bits: int | None
    colours: Colours
    survey: Survey | None
    has_excluded: bool


def contribute(request: Request) -> Contribution | GlsclusterError:
    path = path_of(request.source)
    try:
        with room_for(path, request.reading) if path else nullcontext():
            image = read_image(request.source, request.reading)
            sample = survey(image.indexed) if request.settings.k == "auto" else None
    except GlsclusterError as error:
        return error
    return Contribution(image.bits, image.colours, sample, image.excluded_pixels > 0)


class _Depth:
    """The totals of the images of one bit depth, whose samples share their units."""

    def __init__(self) -> None:
        self.colours, self.surveyed = ColourTotals(), ColourTotals()
        self.noises: list[float] = []


def fit_shared(
    contributions: Iterable[Contribution], settings: Settings, reading: Reading, weight_by: str
) -> Fit | None:
    """`None` if there are no images."""
    one_of("weight-by", weight_by, WEIGHTINGS)
    depths: dict[int | None, _Depth] = {}
    has_excluded = False
    for bits, colours, sample, excludes in contributions:
        depth = depths.setdefault(bits, _Depth())
        factor = 1 if weight_by == "pixel" else IMAGE_WEIGHT / colours.weights.sum()
        depth.colours.add(colours.samples, np.ceil(colours.weights * factor).astype(np.int64))
        if sample is not None:
            weights = np.ceil(16 * sample.colours.weights * factor).astype(np.int64)
            depth.surveyed.add(sample.colours.samples, weights)
            depth.noises.append(sample.noise)
        has_excluded |= excludes
    if not depths:
        return None

    totals = {bits: depth.colours.total() for bits, depth in depths.items()}
    scales = {bits: Scale.of(bits, totals[bits].samples, reading.range) for bits in depths}
    scale = scales[max(depths, key=lambda bits: bits or math.inf)]
    if (
        len(scales) > 1
        and not reading.range
        and not all(s.says_what_white_is for s in scales.values())
    ):
        kinds = " and ".join(sorted(scale.depth for scale in scales.values()))
        raise InputError(
            f"{kinds} images on unlike scales cannot share a palette; cluster them apart"
        )

    def in_common_units(parts: dict[int | None, Colours]) -> Colours:
        if len(parts) == 1:
            return next(iter(parts.values()))
        common = ColourTotals()
        for bits, part in parts.items():
            samples = rescaled(part.samples, scales[bits].range, scale.range).astype(np.float32)
            common.add(samples, part.weights.astype(np.int64))
        return common.total()

    def merged_survey() -> Survey:
        noises = [
            noise
            * (scale.range[1] - scale.range[0])
            / (scales[bits].range[1] - scales[bits].range[0])
            for bits, depth in depths.items()
            for noise in depth.noises
        ]
        surveyed = in_common_units({bits: depth.surveyed.total() for bits, depth in depths.items()})
        return Survey(surveyed, float(np.median(noises)))

    fitted = fit(in_common_units(totals), scale, settings, merged_survey, has_excluded=has_excluded)
    return remembering(fitted, reading)
