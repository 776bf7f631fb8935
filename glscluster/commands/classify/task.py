"""`classify` on one image: find its classes or take some, and give each pixel to one."""

import dataclasses
from collections.abc import Set
from dataclasses import dataclass, field
from functools import cached_property
from typing import ClassVar, Self

import numpy as np
from numpy import ndarray

from glscluster.commands.classify.files import LABELLING_KEYS
from glscluster.commands.classify.fitting import fit_classes_to, sample_for_classes, sketch_for
from glscluster.commands.classify.labelling import Labeller
from glscluster.commands.classify.model import Classes
from glscluster.commands.classify.options import FITTING_NAMES, ClassOptions
from glscluster.commands.request import Request
from glscluster.commands.result import Result
from glscluster.errors import InputError, OptionError
from glscluster.files import Content, digest
from glscluster.image.source import ImageSource, open_source
from glscluster.image.windows import Window
from glscluster.labels import pictures
from glscluster.labels.assigning import label_source
from glscluster.labels.label_map import PointLabels
from glscluster.labels.object_rows import stored_rows
from glscluster.labels.objects import Objects, measure_objects
from glscluster.labels.records import Provenance, Record
from glscluster.labels.summary import Summary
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
        options = options.inheriting(classes.labelling)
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
        return dataclasses.replace(
            super().provenance(),
            settings=self.options.changes(without=("k", *FITTING_NAMES)),
            palette=digest(repr((palette.id, palette.names, palette.hex)).encode()),
        )


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Classification(Result):
    """What `glscluster.classify` returns: a `Result` whose labels are classes of material.

    Attributes
    ----------
    classes : Classes
        To name, to save, or to label other images with.
    misfit : float or None
        How far its pixels lie from their classes, where 1 is as in the images that those were
        fitted to. Classes of version 1 give none.
    """

    request: ClassifyRequest
    classes: Classes
    misfit: float | None = None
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
        """The connected pieces of each class but the background, and their measures."""
        if self.measured_objects is not None:
            return self.measured_objects
        if self.label_map.is_streamed:
            raise OptionError("an image that is read in parts has objects only with `objects=True`")
        source = ImageSource(self.label_map.image)
        return measure_objects(self.label_map, source, self.names, skipped=self.classes.background)

    def summary(self) -> Summary:
        summary = super().summary() | Summary(method="classes", misfit=self.misfit)
        fractions = self.fractions.tolist()
        for index, cluster in enumerate(summary["clusters"]):
            is_background = index in self.classes.background
            cluster["fraction"] = None if is_background else fractions[index]
            if self.request.options.objects:
                cluster["objects"] = None if is_background else int(self.objects.counts[index])
        return summary

    def previews(self) -> tuple[str, str]:
        outlined = pictures.overlay_preview(self.label_map, self.palette)
        return outlined, pictures.labels_preview(self.label_map, self.palette)

    def sidecars(self, suffixes: Set[str], record: Record) -> dict[str, Content]:
        files = super().sidecars(suffixes, record)
        if self.request.options.objects:
            files[OBJECTS] = stored_rows(self.objects.columns, record.link)
        return files


def classify_image(request: ClassifyRequest) -> Classification:
    """Read the image, settle its classes, label it, and measure its objects if asked."""
    options = request.options
    reading = request.reading.opaque()
    with open_source(
        request.source, reading, may_stream=request.may_stream, counting=False
    ) as source:
        image = source.sample
        sketch = None
        if request.classes is None:
            sketch = sketch_for(image, options)
            own = sample_for_classes(source, options, sketch=sketch)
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
        labeller = Labeller(classes, image, palette.scale, options, sketch)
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
        objects = None
        if options.objects:
            names = list(palette.names)
            objects = measure_objects(label_map, source, names, skipped=classes.background)
    return Classification(
        request=request,
        label_map=label_map,
        palette=palette,
        own_notices=notices,
        streamed_tally=tally,
        classes=classes,
        misfit=labeller.misfit,
        k_scores=k_scores,
        measured_objects=objects,
    )
