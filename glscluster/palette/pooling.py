"""What a fit is given: the pixels of one image, or of many pooled."""

import dataclasses
import functools
import math
import statistics
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np
from numpy import ndarray

from glscluster.core.auto.survey import Survey
from glscluster.core.counting import count
from glscluster.core.points import Points
from glscluster.errors import InputError
from glscluster.image.colour.scale import EIGHT_BIT, FLOAT, Extent, Scale, rescaled
from glscluster.image.image import Image, Layout
from glscluster.measures.formulas import PEAK
from glscluster.palette.palette import Palette, describe_width
from glscluster.palette.surveying import survey
from glscluster.palette.totals import Totals, stacked

IMAGE_WEIGHT = 2.0**26  # The pixels that each image counts as, where all count alike.
SURVEYED_VALUES = 1 << 18
FAR_APART = 8  # An image this many times brighter or darker than the others is named.
AS_THEY_ARE = "and its samples count as they are"


@dataclass(frozen=True)
class PixelSet:
    points: Points
    layout: Layout
    extent: Extent
    scale: Scale
    has_excluded: bool
    survey: Survey | None = None  # For choosing k.
    notices: list[str] = field(default_factory=list)
    factor: float = 1.0  # The pixels that each of these stands for, where they sample a scene.

    @classmethod
    def of(cls, image: Image, *, surveyed: bool, with_strays: bool = False) -> "PixelSet":
        fitted = image if with_strays else image.without_strays
        found = survey(fitted.counted, image.shape, image.scale.step) if surveyed else None
        return cls(
            fitted.points, image.layout, image.extent, image.scale, image.excluded_pixels > 0, found
        )

    def sampled(self, values: int) -> "PixelSet":
        """Small enough to pool. Counted points are few already."""
        if self.points.weights is not None:
            return self
        return dataclasses.replace(self, points=self.points.sample(values // self.points.width))


class _Kind(NamedTuple):
    """Images of one kind are surely in the same units, and have the same columns."""

    largest: float  # Of the type's integers; infinite for floats.
    white: float  # Of floats that keep to 0-1 or to 0-255; else 0.
    has_alpha: bool
    are_bytes: bool


class _Group:
    """The sum of the images of one kind."""

    def __init__(self, first: PixelSet) -> None:
        self.layout, self.extent, self.points = first.layout, first.extent, Totals()
        self.pixels, self.areas = Totals(SURVEYED_VALUES), Totals(SURVEYED_VALUES)
        self.noises: list[float] = []
        self.peaks: dict[str, float] = {}  # By the images' names.
        self.has_excluded = self.has_structure = False

    def add(self, name: str, member: PixelSet, factor: float) -> None:
        self.layout = max(self.layout, member.layout, key=_richness)
        self.extent = self.extent.joined(member.extent)
        self.points.add(member.points, factor)
        self.peaks[name] = _peak(member.extent)
        self.has_excluded |= member.has_excluded
        if found := member.survey:
            with_deviations = np.column_stack([found.areas.rows, found.deviations])
            self.areas.add(Points(with_deviations, found.areas.weights), factor)
            self.pixels.add(found.pixels, factor)
            self.noises.append(found.noise)
            self.has_structure |= found.has_structure


class _Part(NamedTuple):
    """A group, and the way from its units and columns to those of the whole pool."""

    group: _Group
    own: Scale
    scale: Scale
    layout: Layout

    @property
    def factor(self) -> float:
        return (self.scale.view[1] - self.scale.view[0]) / (self.own.view[1] - self.own.view[0])

    def converted(self, points: Points) -> Points:
        lacks_alpha = self.layout.has_alpha and not self.group.layout.has_alpha
        if self.own.view == self.scale.view and not lacks_alpha:
            return points
        bands, alpha = np.hsplit(points.rows, [points.width - self.group.layout.has_alpha])
        if self.own.view != self.scale.view:
            bands = rescaled(bands, self.own.view, self.scale.view)
        if lacks_alpha:
            alpha = np.full((len(points), 1), PEAK, np.uint8)
        return Points(np.hstack([bands, alpha]), points.weights)

    def areas(self) -> tuple[Points, ndarray]:
        """Their means, and the deviations within them."""
        areas = self.group.areas.total()
        means = self.converted(Points(areas.rows[:, :-1], areas.weights))
        return means, areas.rows[:, -1] * self.factor


class PixelPool:
    """Takes images one at a time, so memory does not grow with their number.

    Their order changes nothing.
    """

    def __init__(self, given_range: Sequence[float] | None) -> None:
        self._range = given_range
        self._groups: dict[_Kind, _Group] = {}

    def __bool__(self) -> bool:
        return bool(self._groups)

    def add(self, name: str, member: PixelSet, *, weight_by: str = "pixel") -> None:
        layout, scale = member.layout, member.scale
        for group in self._groups.values():
            if group.layout.width != layout.width:
                raise InputError(
                    f"it has {describe_width(layout.width)} and {min(group.peaks)} has "
                    f"{describe_width(group.layout.width)}; choose the same with `bands=`"
                )
        is_usual = scale.depth == FLOAT and scale.says_what_white_is
        are_bytes = member.points.rows.dtype == np.uint8
        largest = layout.depth.white or math.inf
        kind = _Kind(largest, scale.view[1] * is_usual, layout.has_alpha, are_bytes)
        factor = member.factor if weight_by == "pixel" else IMAGE_WEIGHT / member.points.total
        self._groups.setdefault(kind, _Group(member)).add(name, member, factor)

    def total(self) -> PixelSet:
        """In the units of the deepest images."""
        scales = {kind: self._scale_of(kind) for kind in sorted(self._groups)}
        depths = sorted({scale.depth for scale in scales.values()})
        is_clear = self._range or all(scale.says_what_white_is for scale in scales.values())
        if len(depths) > 1 and not is_clear:
            raise InputError(
                f"{' and '.join(depths)} images on unlike scales cannot share a fit; run them apart"
            )
        deepest, scale = self._groups[max(scales)], scales[max(scales)]
        has_alpha = any(kind.has_alpha for kind in scales)
        layout = dataclasses.replace(deepest.layout, has_alpha=has_alpha)
        parts = [_Part(self._groups[kind], own, scale, layout) for kind, own in scales.items()]
        return PixelSet(
            _counted([part.converted(part.group.points.total()) for part in parts]),
            layout,
            deepest.extent,
            scale,
            any(part.group.has_excluded for part in parts),
            _joint_survey(parts) if deepest.noises else None,
            [] if scale.depth == EIGHT_BIT else _far_apart(parts),
        )

    def _scale_of(self, kind: _Kind) -> Scale:
        """If any floats are in units of their own, the rest keep to 0-1 or 0-255 only by chance."""
        alike = [other for other in self._groups if other.largest == kind.largest]
        has_own_units = not all(other.white for other in alike)
        alike = [other for other in alike if has_own_units or other.white == kind.white]
        groups = [self._groups[other] for other in alike]
        extent = functools.reduce(Extent.joined, (group.extent for group in groups))
        depth = max((group.layout for group in groups), key=_richness).depth
        if depth.white is None and not self._range:
            if has_own_units:
                return Scale.stretched(depth, extent)
            return Scale.of(depth, extent, (0.0, kind.white))
        return Scale.of(depth, extent, self._range)


def _richness(layout: Layout) -> tuple[bool, tuple[int, ...], tuple[int, ...]]:
    """Colour outranks grey. The rest only breaks ties, lest the images' order should."""
    return layout.depth.is_colour, layout.bands, layout.shown or ()


def _counted(parts: Sequence[Points]) -> Points:
    if len(parts) == 1:
        return parts[0]
    whole = stacked(parts)
    return count(whole.rows, weights=whole.weights).points


def _joint_survey(parts: list[_Part]) -> Survey:
    areas, deviations = zip(*(part.areas() for part in parts), strict=True)
    return Survey(
        _counted([part.converted(part.group.pixels.total()) for part in parts]),
        stacked(areas),
        np.concatenate(deviations),
        statistics.median(noise * part.factor for part in parts for noise in part.group.noises),
        parts[0].scale.step,
        any(part.group.has_structure for part in parts),
    )


def far_from(palette: Palette, image: Image) -> list[str]:
    """A note, if the image may be in other units than a palette that was taken as it is."""
    peak, fitted = _peak(image.extent), float(np.abs(palette.centers).max())
    white = max(abs(end) for end in palette.scale.view)
    is_clear = image.scale.says_what_white_is and palette.scale.says_what_white_is
    if is_clear or fitted / FAR_APART <= peak <= white * FAR_APART:
        return []
    return [f"it reaches {peak:g} where the palette reaches {fitted:g}, {AS_THEY_ARE}"]


def _peak(extent: Extent) -> float:
    return max(-extent.bulk_low, extent.bulk_high)


def _far_apart(parts: list[_Part]) -> list[str]:
    peaks = {name: peak * part.factor for part in parts for name, peak in part.group.peaks.items()}
    usual = statistics.median_low(peaks.values())
    return [
        f"{name} reaches {peak:g} where the others reach about {usual:g}, {AS_THEY_ARE}"
        for name, peak in sorted(peaks.items())
        if not usual / FAR_APART <= peak <= usual * FAR_APART
    ]
