"""`classify` on one image: find its classes or take some, and give each pixel to one."""

import dataclasses
from collections.abc import Set
from dataclasses import dataclass, field
from functools import cached_property
from typing import ClassVar, Self

import numpy as np
from numpy import ndarray

from glscluster.batch.request import Request
from glscluster.commands.classify.files import LABELLING_KEYS
from glscluster.commands.classify.fitting import fit_classes_to, grid_for, sample_for_classes
from glscluster.commands.classify.labelling import labeller_for
from glscluster.commands.classify.model import Classes
from glscluster.commands.classify.options import FITTING_NAMES, OFF, ClassOptions
from glscluster.commands.classify.overlays import in_overlay_colours, tints, with_legend
from glscluster.commands.classify.scales import example_windows
from glscluster.commands.result import OutlinedResult
from glscluster.errors import InputError, OptionError
from glscluster.files import Content, digest
from glscluster.image.source import ImageSource, open_source
from glscluster.image.windows import Window
from glscluster.labels import pictures
from glscluster.labels.assigning import label_source
from glscluster.labels.label_map import LabelMap, PointLabels
from glscluster.labels.objects.geojson import geojson
from glscluster.labels.objects.rows import stored_rows
from glscluster.labels.objects.table import ObjectRules, Objects, measure_objects
from glscluster.labels.records import LABELS, OBJECT_MAP, Provenance, Record
from glscluster.labels.summary import Summary
from glscluster.labels.tiff import LabelTiff
from glscluster.palette.pooling import mismatch_notices

OBJECTS = ".objects.csv"
MAX_STREAMED_MARGIN = 2000
MAX_MISFIT = 2.5


@dataclass(frozen=True)
class ClassifyRequest(Request[ClassOptions]):
    command: ClassVar[str] = "classify"

    classes: Classes | None = None

    def with_classes(self, classes: Classes) -> Self:
        """Return a request to read and label the image like those that the classes came from."""
        options = self.options
        if clashes := options.given.intersection(FITTING_NAMES):
            raise OptionError(f"`classes=` fits nothing, so it cannot go with `{min(clashes)}=`")
        if options.k not in ("auto", len(classes), len(classes.palette)):
            raise OptionError(f"k is {options.k}, but there are {len(classes)} classes")
        options = options.inheriting(classes.saved_options)
        labelling = {name: getattr(options, name) for name in LABELLING_KEYS}
        classes = dataclasses.replace(classes, labelling=labelling)
        return dataclasses.replace(
            self,
            options=options,
            reading=self.reading.inheriting(classes.members.reading),
            classes=classes,
        )

    def provenance(self) -> Provenance:
        """The classes stand for the options that found them."""
        if self.classes is None:
            return super().provenance()
        palette = self.classes.palette
        decisive: tuple[object, ...] = palette.id, palette.names, palette.hex
        unused = ["k", *FITTING_NAMES]
        if self.options.objects:
            decisive += (self.classes.object_scales(),)
        elif self.classes.scales is None:
            unused.append("split")
        return dataclasses.replace(
            super().provenance(),
            settings=self.options.changes(without=unused),
            palette=digest(repr(decisive).encode()),
        )


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Classification(OutlinedResult):
    """What `glscluster.classify` returns: a `Result` whose labels are classes of material.

    Attributes
    ----------
    classes : Classes
        To name, to save, or to label other images with.
    misfit : float or None
        How far its pixels lie from their classes, where 1 is as in the images that those were
        fitted to. Classes of version 1 give none.
    uncertainty : float or None
        With classes from marks, the share of its pixels that are a close call between two. More
        marks help most on the images with the most.
    """

    request: ClassifyRequest
    classes: Classes
    misfit: float | None = None
    uncertainty: float | None = None
    k_scores: dict[int, float] = field(default_factory=dict)
    measured_objects: Objects | None = None

    @property
    def names(self) -> list[str]:
        """Each class's name, which is empty until it is given one."""
        return list(self.palette.names)

    @property
    def fractions(self) -> ndarray:
        """Each class's share of the pixels that are not background; NaN for the background."""
        counts = self.counts.astype(float)
        counts[self.classes.background] = np.nan
        return counts / max(np.nansum(counts), 1)

    @cached_property
    def objects(self) -> Objects:
        """The objects of each class but the background, and their measures."""
        if self.measured_objects is not None:
            return self.measured_objects
        if self.label_map.is_streamed:
            raise OptionError("an image that is read in parts has objects only with `objects=True`")
        source = ImageSource(self.label_map.image)
        return _measure(self.label_map, source, self.classes, self.request)

    @property
    def overlay(self) -> ndarray:
        """The image as uint8 RGBA with the classes tinted; a preview if it was read in parts."""
        return self._tinted(1)

    def _tinted(self, step: int) -> ndarray:
        """Return every `step`th pixel of the overlay."""
        palette = in_overlay_colours(self.palette)
        amounts = tints(self.classes)
        return pictures.overlay(self.label_map, palette, self._parted_objects, step, amounts)

    def _overlay_for_display(self, step: int = 1) -> ndarray:
        shares = ["" if np.isnan(each) else f": {each:.1%}" for each in self.fractions]
        palette = in_overlay_colours(self.palette)
        return with_legend(self._tinted(step), palette, tints(self.classes), shares)

    def summary(self) -> Summary:
        summary = super().summary() | Summary(method="classes", misfit=self.misfit)
        if self.classes.marking:
            summary |= Summary(agreement=self.classes.agreement, uncertainty=self.uncertainty)
        fractions = self.fractions.tolist()
        for index, cluster in enumerate(summary["clusters"]):
            is_background = index in self.classes.background
            cluster["fraction"] = None if is_background else fractions[index]
        if self.request.options.objects:
            self._describe_objects(summary)
        return summary

    def sidecars(self, suffixes: Set[str], record: Record) -> dict[str, Content]:
        files = super().sidecars(suffixes, record)
        if self.request.options.objects:
            files[OBJECTS] = stored_rows(self.objects.columns, record.job_digest)
            if suffixes & {LABELS, OBJECT_MAP}:
                levels = self.objects.map.pyramid()
                placement = self.label_map.image.placement
                files[OBJECT_MAP] = LabelTiff(levels, None, placement, record.for_a_sidecar())
        return files

    def _describe_objects(self, summary: Summary) -> None:
        """Add each class's counts, sizes and scale."""
        objects = self.objects
        columns = objects.columns
        summary["object_scales"] = []
        summary["object_sizes"] = []
        for index, cluster in enumerate(summary["clusters"]):
            is_background = index in self.classes.background
            is_counted = (columns["index"] == index) & ~columns["debris"]
            areas = columns["area"][is_counted]
            cluster["objects"] = None if is_background else len(areas)
            cluster["debris"] = None if is_background else int(objects.debris[index])
            cluster["median_area"] = float(np.median(areas)) if len(areas) else None
            octaves = np.log2(columns["pixels"][is_counted]).astype(int)
            summary["object_sizes"].append(np.bincount(octaves).tolist())
            scale = objects.scales.get(index)
            summary["object_scales"].append(scale._asdict() if scale else None)

    def _geojson(self) -> Content:
        placement = self.label_map.image.placement
        return geojson(self.objects, self.palette.shown, placement, "detection")

    @property
    def _parted_objects(self) -> Objects | None:
        return self.measured_objects


def classify_image(request: ClassifyRequest) -> Classification:
    """Read the image, settle its classes, label it, and measure its objects if asked."""
    options = request.options
    reading = request.reading.opaque()
    with open_source(
        request.source, reading, may_stream=request.may_stream, counting=False
    ) as source:
        image = source.sample
        grid = None
        if request.classes is None:
            grid = grid_for(image, options)
            own = sample_for_classes(source, options, grid=grid)
            classes, notices, k_scores = fit_classes_to([own], own.units, options, request.reading)
            palette = classes.palette
        else:
            classes = request.classes
            range_given = bool(reading.range)
            palette = classes.palette.rescaled_to_image(
                image.scale, image.layout.width, range_given=range_given
            )
            notices = mismatch_notices(palette, image)
            k_scores = {}
        labeller = labeller_for(classes, image, palette.scale, options, grid)
        if labeller.misfit is not None and labeller.misfit > MAX_MISFIT:
            notices.append(
                f"the classes fit it badly, with a misfit of {labeller.misfit:.1f}; "
                "it may hold another material, or be lit quite otherwise"
            )
        if source.is_streamed and labeller.reach > MAX_STREAMED_MARGIN:
            raise InputError(
                "`min_size=` is at most 240 for an image that is read in parts; "
                "sort its objects by their size instead"
            )

        def label(window: Window) -> PointLabels:
            """Read all that can sway the window's labels, so that there are no seams."""
            outer = window.grown(labeller.reach).within(Window.whole(source.shape))
            inner = window.within(outer)
            part = source.read(outer, counting=False)
            labels = labeller.labels(part, source.shape)[inner]
            return PointLabels.of_pixels(part.cropped(inner), len(palette), labels)

        label_map, tally = label_source(source, palette, label, request.scratch)
        if request.classes is None:
            classes = _with_own_examples(classes, label_map, source)
        objects = _measure(label_map, source, classes, request) if options.objects else None
    return Classification(
        request=request,
        label_map=label_map,
        palette=palette,
        own_notices=notices,
        streamed_tally=tally,
        classes=classes,
        misfit=labeller.misfit,
        uncertainty=labeller.uncertainty,
        k_scores=k_scores,
        measured_objects=objects,
    )


def _with_own_examples(classes: Classes, label_map: LabelMap, source: ImageSource) -> Classes:
    return classes.with_examples([label_map.read(window) for window in example_windows(source)])


def _measure(
    label_map: LabelMap, source: ImageSource, classes: Classes, request: ClassifyRequest
) -> Objects:
    """Measure the objects at the classes' scales, or else at the image's own."""
    split = request.options.split
    scales = classes.object_scales()
    counts_as_before = classes.scales is None and split == OFF
    if not all(scales.values()) and not counts_as_before:
        scales = _with_own_examples(classes, label_map, source).object_scales()
    rules = ObjectRules.of(scales, split, classes.background)
    return measure_objects(label_map, source, list(classes.palette.names), rules, request.scratch)
