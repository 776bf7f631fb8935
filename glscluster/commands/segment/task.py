"""`segment` on one image: build its hierarchy of regions, and cut that."""

import dataclasses
from collections.abc import Set
from dataclasses import dataclass
from functools import cached_property
from typing import ClassVar

import numpy as np

from glscluster.batch.request import Request
from glscluster.commands.result import OutlinedResult
from glscluster.commands.segment.hierarchy import Hierarchy
from glscluster.commands.segment.options import MAX_REGIONS, RegionOptions
from glscluster.errors import InputError
from glscluster.files import Content
from glscluster.image.source import ImageSource, read_image
from glscluster.labels.label_map import PointLabels
from glscluster.labels.objects.rows import stored_rows
from glscluster.labels.objects.table import ObjectRules, Objects, measure_objects
from glscluster.labels.records import Record
from glscluster.labels.summary import Summary
from glscluster.palette.palette import Palette

REGIONS = ".regions.csv"


@dataclass(frozen=True, eq=False, repr=False)
class SegmentRequest(Request[RegionOptions]):
    """One image, and how many regions to cut it into."""

    command: ClassVar[str] = "segment"

    may_stream: bool = False


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Segmentation(OutlinedResult):
    """What `glscluster.segment` returns: a `Result` whose `centers` are its regions' means."""

    request: SegmentRequest
    hierarchy: Hierarchy

    def cut(self, regions: int) -> "Segmentation":
        """Return the same image in another number of regions, with no more fitting.

        Parameters
        ----------
        regions : int
            How many. Fewer regions are unions of more.
        """
        asked = self.request.options
        options = RegionOptions(regions=regions, seed=asked.seed, geojson=asked.geojson)
        return _cut(dataclasses.replace(self.request, options=options), self.hierarchy)

    @cached_property
    def regions(self) -> Objects:
        """The measures of each region."""
        source = ImageSource(self.label_map.image)
        return measure_objects(self.label_map, source, [""] * self.k, ObjectRules())

    def summary(self) -> Summary:
        return super().summary() | Summary(method="regions", seed=self.request.options.seed)

    def sidecars(self, suffixes: Set[str], record: Record) -> dict[str, Content]:
        files = super().sidecars(suffixes, record)
        files[REGIONS] = stored_rows(self.regions.columns, record.job_digest)
        return files

    def _geojson(self) -> Content:
        from glscluster.labels.objects.geojson import geojson

        placement = self.label_map.image.placement
        return geojson(self.regions, self.palette.shown, placement, "annotation")


def segment_image(request: SegmentRequest) -> Segmentation:
    """Read the image whole, and cut it into the regions asked for."""
    options = request.options
    image = read_image(request.source, request.reading.opaque(), counting=False)
    return _cut(request, Hierarchy.of(image, options.seed, options.regions or 1))


def _cut(request: SegmentRequest, hierarchy: Hierarchy) -> Segmentation:
    """Label the regions at one height of the hierarchy, and colour each by its mean."""
    options = request.options
    image = hierarchy.image
    merges = hierarchy.merges
    count = options.regions or min(hierarchy.default_count(options.detail), MAX_REGIONS)
    if not merges.min_regions <= count <= merges.leaves:
        raise InputError(
            f"it can be cut into {merges.min_regions:,} to {merges.leaves:,} regions, not {count:,}"
        )
    label_map = PointLabels.of_pixels(image, count, hierarchy.labels(count))
    means = label_map.image.points.means(label_map.labels, np.zeros((count, image.layout.width)))
    colours = image.composite.shown(means) if image.composite else None
    palette = Palette(means, image.scale, "rgb", colors=colours)
    return Segmentation(request=request, label_map=label_map, palette=palette, hierarchy=hierarchy)
