"""What a fit is given: the pixels of one image, or of many pooled."""

import dataclasses
import math
from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np
from numpy import ndarray

from glscluster.clustering.auto.survey import Survey
from glscluster.clustering.counting import count
from glscluster.clustering.points import Points
from glscluster.clustering.totals import Totals
from glscluster.colour.palette import describe_width
from glscluster.colour.scale import FLOAT, Extent, Scale, rescaled
from glscluster.errors import InputError
from glscluster.options.measures import PEAK
from glscluster.pixels.image import Image, Layout
from glscluster.pixels.surveying import survey

IMAGE_WEIGHT = 2.0**26  # The pixels that each image counts as, where all count alike.
SURVEYED_VALUES = 1 << 18
FAR_APART = 8  # An image this many times brighter or darker than the others is named.


@dataclass(frozen=True)
class PixelSet:
    points: Points
    layout: Layout
    extent: Extent
    scale: Scale
    has_excluded: bool
    survey: Survey | None = None  # For choosing k.
    notices: list[str] = field(default_factory=list)

    @classmethod
    def of(cls, image: Image, *, surveyed: bool, with_strays: bool = False) -> "PixelSet":
        fitted = image if with_strays else image.without_strays
        found = survey(fitted.counted, image.shape, level_step(image.scale)) if surveyed else None
        return cls(
            fitted.points, image.layout, image.extent, image.scale, image.excluded_pixels > 0, found
        )

    def sampled(self, values: int) -> "PixelSet":
        """Small enough to pool. Counted points are few already."""
        if self.points.weights is not None:
            return self
        return dataclasses.replace(self, points=self.points.sample(values // self.points.width))


def level_step(scale: Scale) -> float:
    """In the samples' units: one level of a picture, unless that is stretched."""
    return (
        (scale.view[1] - scale.view[0]) / PEAK
        if scale.depth == "8-bit" or scale.view in ((0, 1), (0, PEAK))
        else 0.0
    )


class _Kind(NamedTuple):
    """Images of one kind are surely in the same units."""

    depth: str
    white: float  # 0 where only the samples' own values say.
    has_alpha: bool
    are_bytes: bool


class _Group:
    def __init__(self, first: PixelSet) -> None:
        self.layout, self.extent = first.layout, first.extent
        self.points, self.pixels, self.areas = (
            Totals(),
            Totals(SURVEYED_VALUES),
            Totals(SURVEYED_VALUES),
        )
        self.noises: list[float] = []

    def add(self, member: PixelSet, factor: float) -> None:
        self.extent = self.extent.joined(member.extent)
        self.points.add(member.points, factor)
        if found := member.survey:
            self.pixels.add(found.pixels, factor)
            self.areas.add(
                Points(np.column_stack([found.areas.rows, found.deviations]), found.areas.weights),
                factor,
            )
            self.noises.append(found.noise)


class Pool:
    """Takes images one at a time, so memory does not grow with their number."""

    def __init__(self, given_range: Iterable[float] | None, *, are_one_image: bool = False) -> None:
        self._range = None if given_range is None else tuple(given_range)
        self._are_one_image = are_one_image
        self._groups: dict[_Kind, _Group] = {}
        self._brightest: dict[str, tuple[_Kind, float]] = {}
        self._has_excluded = self._has_structure = False

    def add(self, name: str, member: PixelSet, *, weight_by: str = "pixel") -> None:
        layout, scale = member.layout, member.scale
        for other, (kind, _) in list(self._brightest.items())[:1]:
            if (width := self._groups[kind].layout.width) != layout.width:
                raise InputError(
                    f"it has {describe_width(layout.width)} and {other} has {describe_width(width)}; "
                    "choose the same with `bands=`"
                )
        is_usual = scale.depth == FLOAT and scale.says_what_white_is and not self._are_one_image
        kind = _Kind(
            scale.depth,
            scale.view[1] * is_usual,
            layout.has_alpha,
            member.points.rows.dtype == np.uint8,
        )
        group = self._groups.get(kind) or self._groups.setdefault(kind, _Group(member))
        group.add(member, 1 if weight_by == "pixel" else IMAGE_WEIGHT / member.points.total)
        self._brightest[name] = kind, max(abs(member.extent.bulk_low), abs(member.extent.bulk_high))
        self._has_excluded |= member.has_excluded
        self._has_structure |= bool(member.survey and member.survey.has_structure)

    def __bool__(self) -> bool:
        return bool(self._groups)

    def total(self) -> PixelSet:
        kinds = sorted(
            self._groups, key=lambda kind: (self._groups[kind].layout.depth.white or math.inf, kind)
        )
        groups = [self._groups[kind] for kind in kinds]
        scales, scale = self._scales(kinds)
        layout = dataclasses.replace(
            groups[-1].layout, has_alpha=any(kind.has_alpha for kind in kinds)
        )
        factors = [(scale.view[1] - scale.view[0]) / (own.view[1] - own.view[0]) for own in scales]

        def in_common(rows: ndarray, group: _Group, own: Scale) -> ndarray:
            bands, alpha = rows[:, : layout.width], rows[:, layout.width :]
            bands = bands if own.view == scale.view else rescaled(bands, own.view, scale.view)
            if layout.has_alpha and not group.layout.has_alpha:
                alpha = np.full((len(rows), 1), PEAK, np.uint8)
            return np.hstack([bands, alpha])

        def joined(parts: list[Points]) -> Points:
            if len(parts) == 1:
                return parts[0]
            rows = [
                in_common(p.rows, *rest) for p, *rest in zip(parts, groups, scales, strict=True)
            ]
            return count(
                np.vstack(rows), weights=np.concatenate([p.all_weights() for p in parts])
            ).points

        points, found = joined([group.points.total() for group in groups]), None
        if groups[0].noises:
            areas = [group.areas.total() for group in groups]
            means = [
                in_common(p.rows[:, :-1], *rest)
                for p, *rest in zip(areas, groups, scales, strict=True)
            ]
            found = Survey(
                joined([group.pixels.total() for group in groups]),
                Points(np.vstack(means), np.concatenate([part.all_weights() for part in areas])),
                np.concatenate(
                    [part.rows[:, -1] * factor for part, factor in zip(areas, factors, strict=True)]
                ),
                float(
                    np.median(
                        [
                            n * f
                            for group, f in zip(groups, factors, strict=True)
                            for n in group.noises
                        ]
                    )
                ),
                level_step(scale),
                self._has_structure,
                np.full(points.width, points.width**-0.5),
            )
        notices = (
            []
            if self._are_one_image
            else self._far_apart(dict(zip(kinds, factors, strict=True)), scale)
        )
        return PixelSet(
            points, layout, groups[-1].extent, scale, self._has_excluded, found, notices
        )

    def _scales(self, kinds: list[_Kind]) -> tuple[list[Scale], Scale]:
        """Each group's, and the one that they are all brought to."""
        extents: dict[tuple[str, float], Extent] = {}
        has_own_units = any(kind.depth == FLOAT and not kind.white for kind in kinds)
        keys = [(kind.depth, 0.0 if has_own_units else kind.white) for kind in kinds]
        for kind, key in zip(kinds, keys, strict=True):
            extents[key] = extents.get(key, self._groups[kind].extent).joined(
                self._groups[kind].extent
            )
        scales = []
        for kind, key in zip(kinds, keys, strict=True):
            depth = self._groups[kind].layout.depth
            is_mixed = (
                kind.depth == FLOAT and has_own_units and not (self._range or self._are_one_image)
            )
            scales.append(
                Scale.stretched(depth, extents[key])
                if is_mixed
                else Scale.of(depth, extents[key], self._range)
            )
        depths = sorted({scale.depth for scale in scales})
        if len(depths) > 1 and not self._range and not all(s.says_what_white_is for s in scales):
            raise InputError(
                f"{' and '.join(depths)} images on unlike scales cannot share a fit; run them apart"
            )
        return scales, scales[-1]

    def _far_apart(self, factors: dict[_Kind, float], scale: Scale) -> list[str]:
        if scale.depth == "8-bit":
            return []
        peaks = {
            name: peak * factors[kind] for name, (kind, peak) in sorted(self._brightest.items())
        }
        usual = sorted(peaks.values())[(len(peaks) - 1) // 2]
        return [
            f"{name} reaches {peak:g} where the others reach about {usual:g}, and its samples count as "
            "they are"
            for name, peak in peaks.items()
            if not usual / FAR_APART <= peak <= usual * FAR_APART
        ]
