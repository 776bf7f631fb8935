"""What a fit is given: the pixels of one image, or those of many in one set of units."""

import dataclasses
import functools
import math
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np
from numpy import ndarray

from glscluster.core.choosing_k.survey import Survey, survey
from glscluster.core.counting import count
from glscluster.core.points import Points
from glscluster.image.colour.scale import EIGHT_BIT, Depth, Extent, Scale, rescaled
from glscluster.image.image import Image, Layout
from glscluster.measures.formulas import PEAK
from glscluster.options import folded
from glscluster.palette.palette import Palette, describe_width

IMAGE_WEIGHT = 2.0**26  # The pixels that each image counts as, where all count alike.
MAX_VALUES = 1 << 21
MIN_VALUES_TO_COMPACT = 3 << 19
WEIGHT_STEP = 1 / 64  # Weights are multiples of this, since sums of those ignore their order.
MAX_SURVEY_VALUES = 1 << 18
MAX_PEAK_RATIO = 8  # An image this many times brighter or darker than the others gets a note.
NOT_RESCALED = "and its samples count as they are"


@dataclass(frozen=True, eq=False, repr=False)
class PixelSet:
    """The pixels to fit, with no memory of where they lay."""

    points: Points
    layout: Layout
    extent: Extent
    scale: Scale
    has_excluded: bool  # Whether pictures will need an entry for excluded pixels.
    survey: Survey | None = None  # What choosing k needs to know of the images.
    notices: list[str] = field(default_factory=list)
    factor: float = 1.0  # The pixels that each of these stands for, in a sample of a scene.

    @classmethod
    def of(cls, image: Image, *, surveyed: bool, with_outliers: bool = False) -> "PixelSet":
        """Return the pixels of one image. They must be `surveyed` if k is to be chosen."""
        fitted = image if with_outliers else image.without_outliers
        found = survey(fitted.counted, image.shape, image.scale.step) if surveyed else None
        has_excluded = image.excluded_pixels > 0
        return cls(fitted.points, image.layout, image.extent, image.scale, has_excluded, found)

    def sampled(self, values: int) -> "PixelSet":
        """Return a sample of about so many `values`. Counted points are few already."""
        if self.points.weights is not None:
            return self
        return dataclasses.replace(self, points=self.points.sample(values // self.points.width))


class PointSum:
    """The sum of any sets of points of one width, whatever their types.

    8-bit colours are added exactly. So are other points, up to `max_values` values. Then each
    stays with a chance that follows its weight (priority sampling: Duffield, Lund and Thorup,
    2007). Its random number is a hash of its own values and its image's, and not of its turn.
    """

    def __init__(self, max_values: int = MAX_VALUES) -> None:
        self._max_values = max_values
        self._colours: list[Points] = []
        self._others: list[Points] = []
        self._priorities: list[ndarray] = []  # One array for each of `_others`.
        self._threshold = 0.0  # The highest priority of any point that was dropped.
        self._compacted_values = 0
        self._new_values = 0

    def add(self, points: Points, factor: float = 1.0) -> None:
        """Add `points`, with their weights multiplied by `factor`."""
        weights = np.ceil(points.all_weights() * (factor / WEIGHT_STEP)) * WEIGHT_STEP
        if points.rows.dtype == np.uint8 and points.width == 3:
            self._colours.append(Points(points.rows, weights))
        else:
            self._others.append(Points(points.rows, weights))
            self._priorities.append(_priorities(points.rows, weights))
        self._new_values += points.rows.size
        if self._new_values > max(MIN_VALUES_TO_COMPACT, self._compacted_values // 2):
            self._compact()

    def total(self) -> Points:
        """Return all that was added. A point that stayed weighs also for those dropped."""
        self._compact()
        parts = list(self._colours)
        if self._others:
            order = np.argsort(self._priorities[0], kind="stable")
            weights = np.maximum(self._others[0].all_weights(), self._threshold)
            parts.append(Points(self._others[0].rows.take(order, axis=0), weights[order]))
        return merged(parts)

    def _compact(self) -> None:
        """Merge equal colours, and drop those other points that there is no room for."""
        if self._colours:
            self._colours = [merged(self._colours)]
        if self._others:
            others = stacked(self._others)
            priorities = np.concatenate(self._priorities)
            room = self._max_values // others.width
            if len(others) > room:
                self._threshold = max(self._threshold, np.partition(priorities, -room)[-room])
            (kept,) = (priorities > self._threshold).nonzero()
            self._others = [others.take(kept)]
            self._priorities = [priorities[kept]]
        self._compacted_values = sum(points.rows.size for points in self._colours + self._others)
        self._new_values = 0


def stacked(parts: Sequence[Points]) -> Points:
    """Return the points of all the `parts`, one after another."""
    weights = np.concatenate([part.all_weights() for part in parts])
    return Points(np.vstack([part.rows for part in parts]), weights)


def merged(parts: Sequence[Points]) -> Points:
    """Return the points of all the `parts`, with equal ones merged unless nearly all differ."""
    whole = stacked(parts)
    return count(whole.rows, weights=whole.weights).points


def _priorities(rows: ndarray, weights: ndarray) -> ndarray:
    """Return each weight divided by a pseudo-random number in (0, 1]."""
    hashes = Points(rows).hashes()
    salt = (hashes * (weights.astype(np.uint64) + np.uint64(1))).sum()
    mixed = (hashes ^ salt) * np.uint64(0x9E3779B97F4A7C15)
    mixed = (mixed ^ mixed >> np.uint64(32)) * np.uint64(0xD6E8FEB86659FD93)
    return weights * 2.0**53 / ((mixed >> np.uint64(11)) + 1.0)


class _Kind(NamedTuple):
    """What images must have in common to be summed before the pool's units are known."""

    width: int
    white: float  # The largest integer of their type; infinite for floats.
    can_rescale: bool  # Whether they are integers, each of which uses its type's range.
    has_alpha: bool

    @classmethod
    def of(cls, pixels: PixelSet) -> "_Kind":
        white = pixels.layout.depth.white
        can_rescale = white is not None and pixels.scale.has_known_range
        return cls(pixels.layout.width, white or math.inf, can_rescale, pixels.layout.has_alpha)


class _Member(NamedTuple):
    """What is remembered of each image."""

    name: str
    layout: Layout
    extent: Extent
    has_excluded: bool


class _Group:
    """The sum of the images of one kind."""

    def __init__(self, first: PixelSet) -> None:
        self.kind = _Kind.of(first)
        self.scale = first.scale  # The same for all, where they can be rescaled.
        self.members: list[_Member] = []
        self.points = PointSum()
        self.sites = PointSum(MAX_SURVEY_VALUES)  # Each row ends in its depth and its contrast.
        self.noises: list[float] = []
        self.textures: list[float] = []

    def add(self, name: str, pixels: PixelSet, factor: float) -> None:
        """Add an image, each of whose pixels counts `factor` times."""
        self.members.append(_Member(name, pixels.layout, pixels.extent, pixels.has_excluded))
        self.points.add(pixels.points, factor)
        found = pixels.survey
        if found:
            rows = np.column_stack([found.sites.rows, found.depths, found.contrasts])
            self.sites.add(merged([Points(rows, found.sites.weights)]), factor)
            self.noises.append(found.noise)
            self.textures.append(found.texture)


class _Units(NamedTuple):
    """The units and columns of some images of one depth, and every group that can take them."""

    layout: Layout
    extent: Extent
    scale: Scale
    groups: list[_Group]

    @property
    def members(self) -> list[_Member]:
        return [member for group in self.groups for member in group.members]

    def view_of(self, group: _Group) -> tuple[float, float]:
        """Return the black and white of a group's own samples."""
        return self.scale.view if group.scale.depth == self.scale.depth else group.scale.view

    def factor(self, group: _Group) -> float:
        """Return how many of these units one of a group's own is."""
        return float(np.ptp(self.scale.view) / np.ptp(self.view_of(group)))

    def convert(self, group: _Group, points: Points) -> Points:
        """Return a group's points in these units, and opaque if only other groups have alpha."""
        view = self.view_of(group)
        lacks_alpha = self.layout.has_alpha and not group.kind.has_alpha
        if view == self.scale.view and not lacks_alpha:
            return points
        bands, alpha = np.hsplit(points.rows, [points.width - group.kind.has_alpha])
        if view != self.scale.view:
            bands = rescaled(bands, view, self.scale.view)
        if lacks_alpha:
            alpha = np.full((len(points), 1), PEAK, np.uint8)
        return Points(np.hstack([bands, alpha]), points.weights)


class PixelPool:
    """The pixels of many images, taken one at a time in bounded memory and in any order.

    Images of one depth share their units. Shallower ones are rescaled to those, if it is clear
    what white is in both. The pool takes the units and the number of bands that suit the most
    images, and rejects the others. A `given_range` is the black and white of every image.
    """

    def __init__(self, given_range: Sequence[float] | None) -> None:
        self._range = given_range
        self._groups: dict[_Kind, _Group] = {}

    def __bool__(self) -> bool:
        return bool(self._groups)

    def add(self, name: str, pixels: PixelSet, *, weight_by: str = "pixel") -> None:
        """Add the `pixels` of the image of this `name`. By "image", all images weigh alike."""
        factor = pixels.factor if weight_by == "pixel" else IMAGE_WEIGHT / pixels.points.total
        self._groups.setdefault(_Kind.of(pixels), _Group(pixels)).add(name, pixels, factor)

    def rejected(self) -> dict[str, str]:
        """Return the name of each image that `total` leaves out, with the reason."""
        if not self._groups:
            return {}
        units = self._majority()
        return {
            member.name: _why_rejected(group, units)
            for group in self._groups.values()
            if group not in units.groups
            for member in group.members
        }

    def total(self) -> PixelSet:
        """Return the pixels of all the images that are not `rejected`."""
        units = self._majority()
        parts = [units.convert(group, group.points.total()) for group in units.groups]
        return PixelSet(
            parts[0] if len(parts) == 1 else merged(parts),
            units.layout,
            units.extent,
            units.scale,
            has_excluded=any(member.has_excluded for member in units.members),
            survey=_joint_survey(units) if units.groups[0].noises else None,
            notices=_peak_notices(units) + _band_order_notices(units.members),
        )

    def _majority(self) -> _Units:
        """Return the units that suit the most images. In a tie, ordinary pictures win."""

        def merit(units: _Units) -> tuple[int, bool, bool]:
            return len(units.members), units.layout.width == 3, units.scale.has_known_range

        choices = sorted({(kind.width, kind.white) for kind in self._groups}, reverse=True)
        return max((self._units(width, white) for width, white in choices), key=merit)

    def _units(self, width: int, white: float) -> _Units:
        """Return the units of the images with this many columns and this largest integer."""
        as_wide = [self._groups[kind] for kind in sorted(self._groups) if kind.width == width]
        groups = [group for group in as_wide if group.kind.white == white]
        members = [member for group in groups for member in group.members]
        extent = functools.reduce(Extent.joined, (member.extent for member in members))
        depth = _joint_depth([member.layout.depth for member in members])
        scale = Scale.of(depth, extent, self._range)
        if self._range or scale.has_known_range:
            shallower = [group for group in as_wide if group.kind.white < white]
            groups = [group for group in shallower if group.kind.can_rescale] + groups
        layout = max((member.layout for member in members), key=_layout_rank)
        has_alpha = any(group.kind.has_alpha for group in groups)
        layout = layout._replace(depth=depth, has_alpha=has_alpha)
        return _Units(layout, extent, scale, groups)


def _joint_depth(depths: list[Depth]) -> Depth:
    """Return what can be said of all the samples of some images of one type."""
    return Depth(
        depths[0].white,
        is_colour=any(depth.is_colour for depth in depths),
        is_inverted=all(depth.is_inverted for depth in depths),
        has_own_units=any(depth.has_own_units for depth in depths),
    )


def _layout_rank(layout: Layout) -> tuple[Any, ...]:
    """Rank colour above grey. The rest only breaks ties, which the images' order must not."""
    return layout.depth.is_colour, layout.bands, layout.shown or (), layout.names


def _why_rejected(group: _Group, units: _Units) -> str:
    """Return the error for the images of a group that cannot take the pool's units."""
    example = min(member.name for member in units.members)
    if group.kind.width != units.layout.width:
        return (
            f"it has {describe_width(group.kind.width)} and {example} has "
            f"{describe_width(units.layout.width)}; choose the same with `bands=`"
        )
    return (
        f"it is {group.scale.depth} and the fit {units.scale.depth}, and their scales may differ; "
        "run it apart"
    )


def _joint_survey(units: _Units) -> Survey:
    """Return one survey of all the images, in the pool's units."""
    sites: list[Points] = []
    measures: list[ndarray] = []
    noises: list[float] = []
    textures: list[float] = []
    for group in units.groups:
        factor = units.factor(group)
        total = group.sites.total()
        sites.append(units.convert(group, Points(total.rows[:, :-2], total.weights)))
        measures.append(total.rows[:, -2:] * factor)
        noises += [noise * factor for noise in group.noises]
        textures += [texture * factor for texture in group.textures]
    depths, contrasts = np.vstack(measures).T
    return Survey(
        stacked(sites),
        depths,
        contrasts,
        noise=float(np.median(noises)),
        texture=float(np.median(textures)),
        step=units.scale.step,
    )


def _peak(extent: Extent) -> float:
    """Return how far from 0 the bulk of the values reaches."""
    return max(-extent.bulk_low, extent.bulk_high)


def _peak_notices(units: _Units) -> list[str]:
    """Return a note for each image so much brighter or darker that its units may be others."""
    if units.scale.depth == EIGHT_BIT:
        return []
    peaks = {
        member.name: _peak(member.extent) * units.factor(group)
        for group in units.groups
        for member in group.members
    }
    usual = float(np.quantile(list(peaks.values()), 0.5, method="lower"))
    return [
        f"{name} reaches {peak:g} where the others reach about {usual:g}, {NOT_RESCALED}"
        for name, peak in sorted(peaks.items())
        if not usual / MAX_PEAK_RATIO <= peak <= usual * MAX_PEAK_RATIO
    ]


def _band_order_notices(members: list[_Member]) -> list[str]:
    """Return a note for each image that has the usual names of bands in another order."""
    orders = {member.name: tuple(map(folded, member.layout.names)) for member in members}
    usual = Counter(sorted(orders.values())).most_common(1)[0][0]
    return [
        f"{name} has its bands in another order than the others; choose them by name with `bands=`"
        for name, order in sorted(orders.items())
        if order != usual and sorted(order) == sorted(usual)
    ]


def mismatch_notices(palette: Palette, image: Image) -> list[str]:
    """Return notes, if an `image`'s values may not mean what those of its `palette` do."""
    notices = []
    if image.scale.is_inverted != palette.scale.is_inverted:
        notices.append(f"either it or the palette's image stores white as 0, {NOT_RESCALED}")
    if image.scale.has_known_range and image.scale.view == palette.scale.view:
        return notices
    peak = _peak(image.extent)
    fitted = float(np.abs(palette.centers).max())
    white = max(abs(end) for end in palette.scale.view)
    if not fitted / MAX_PEAK_RATIO <= peak <= white * MAX_PEAK_RATIO:
        notices.append(f"it reaches {peak:g} where the palette reaches {fitted:g}, {NOT_RESCALED}")
    return notices
