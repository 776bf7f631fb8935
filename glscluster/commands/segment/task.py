"""`segment`: cut a photograph into connected regions."""

import dataclasses
from collections.abc import Collection
from dataclasses import dataclass
from functools import cached_property
from typing import ClassVar

import numpy as np

from glscluster.commands.segment.hierarchy import Hierarchy
from glscluster.commands.segment.options import MAX_REGIONS, RegionOptions
from glscluster.errors import InputError
from glscluster.files import Content
from glscluster.image.reading import read_image
from glscluster.labels.label_map import Labelling
from glscluster.labels.objects import Objects, measure_objects
from glscluster.labels.records import Record
from glscluster.labels.request import Request
from glscluster.labels.result import Result
from glscluster.labels.summary import Summary
from glscluster.palette.fitting import Fit
from glscluster.palette.palette import Palette


@dataclass(frozen=True)
class SegmentRequest(Request[RegionOptions]):
    task: ClassVar[str] = "segment"


@dataclass(frozen=True, eq=False, repr=False)
class Segmentation(Result):
    """What `glscluster.segment` returns. Its `centers` are the regions' means."""

    request: SegmentRequest
    hierarchy: Hierarchy

    def cut(self, regions: int) -> "Segmentation":
        """The same image in this many regions. Fewer are unions of more."""
        options = RegionOptions(regions=regions, seed=self.request.options.seed)
        return _cut(dataclasses.replace(self.request, options=options), self.hierarchy)

    @cached_property
    def regions(self) -> Objects:
        """The measures of each region."""
        return measure_objects(self.labelling)

    def summary(self) -> Summary:
        return super().summary() | Summary(method="regions", seed=self.request.options.seed)

    def previews(self) -> tuple[str, str]:
        return self._small_overlay(), super().previews()[1]

    def companions(self, kinds: Collection[str], record: Record) -> dict[str, Content]:
        return super().companions(kinds, record) | {".regions.csv": self.regions.stored(record)}


def segment_image(request: SegmentRequest) -> Segmentation:
    options, image = (
        request.options,
        read_image(request.source, request.reading.opaque(), counting=False),
    )
    return _cut(request, Hierarchy.of(image, options.seed, options.regions or 1))


def _cut(request: SegmentRequest, hierarchy: Hierarchy) -> Segmentation:
    options, image, merges = request.options, hierarchy.image, hierarchy.merges
    count = options.regions or min(hierarchy.usual_count(options.detail), MAX_REGIONS)
    if not merges.fewest <= count <= merges.leaves:
        raise InputError(
            f"it can be cut into {merges.fewest:,} to {merges.leaves:,} regions, not {count:,}"
        )
    unplaced = Palette(np.zeros((count, image.layout.width)), image.scale, "rgb")
    labelling = Labelling.of_pixels(image, unplaced, hierarchy.labels(count))
    means = labelling.image.points.means(labelling.labels, unplaced.centers)
    colours = image.composite.shown(means) if image.composite else None
    palette = dataclasses.replace(unplaced, centers=means, colors=colours)
    return Segmentation(
        request, dataclasses.replace(labelling, palette=palette), Fit(palette), hierarchy
    )
