"""`classify`: find the materials in some images, and give each pixel to one."""

import dataclasses
from collections.abc import Collection
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import ClassVar

import numpy as np
from numpy import ndarray

from glscluster.commands.classify.fitting import fit_classes, pixels_for_classes
from glscluster.commands.classify.model import Classes
from glscluster.commands.classify.options import FITTING_NAMES, ClassOptions
from glscluster.commands.classify.scoring import Scorer
from glscluster.errors import InputError, OptionError
from glscluster.files import Content, digest
from glscluster.image.source import Scene, open_source
from glscluster.image.windows import Window
from glscluster.labels.label_map import Labelling
from glscluster.labels.objects import Objects, measure_objects
from glscluster.labels.records import Provenance, Record
from glscluster.labels.request import Request
from glscluster.labels.result import Result
from glscluster.labels.streaming import SceneLabelling, label_scene
from glscluster.labels.summary import Summary
from glscluster.palette.fitting import Fit
from glscluster.palette.palette import Palette
from glscluster.palette.pooling import far_from

MOST_SCENE_MARGIN = 2000


@dataclass(frozen=True)
class ClassifyRequest(Request[ClassOptions]):
    task: ClassVar[str] = "classify"
    classes: Classes | None = None

    def with_classes(self, classes: Classes) -> "ClassifyRequest":
        """Read and label the image as those were that the classes came from."""
        options = self.options
        if clashes := sorted(options.given.intersection(FITTING_NAMES)):
            raise OptionError(f"`classes=` fits nothing, so it cannot go with `{clashes[0]}=`")
        if options.k not in ("auto", len(classes), len(classes.palette)):
            raise OptionError(f"k is {options.k}, but there are {len(classes)} classes")
        options, reading = options.inheriting(classes.labelling), self.reading
        reading = reading.inheriting(classes.members.reading)
        return dataclasses.replace(self, options=options, reading=reading, classes=classes)

    def provenance(self) -> Provenance:
        """The classes stand for the options that found them."""
        provenance, palette = super().provenance(), self.classes and self.classes.palette
        if not palette:
            return provenance
        made_with = digest(repr((palette.id, palette.names, palette.hex)).encode())
        settings = self.options.changes(without=("k", *FITTING_NAMES))
        return dataclasses.replace(provenance, settings=settings, palette=made_with)


@dataclass(frozen=True, eq=False, repr=False)
class Classification(Result):
    """What `glscluster.classify` returns."""

    request: ClassifyRequest
    classes: Classes
    scene_objects: Objects | None = None  # A scene's can only be measured while it is open.

    @property
    def names(self) -> list[str]:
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
        if self.scene_objects is not None:
            return self.scene_objects
        if self.is_scene:
            raise OptionError("an image that is read in parts has objects only with `objects=True`")
        return measure_objects(self.labelling, skipped=self.classes.background)

    def summary(self) -> Summary:
        summary = super().summary() | Summary(method="classes")
        for cluster, fraction in zip(summary["clusters"], self.fractions.tolist(), strict=True):
            is_background = cluster["index"] in self.classes.background
            cluster["fraction"] = None if is_background else fraction
            if self.request.options.objects:
                cluster["objects"] = (
                    None if is_background else int(self.objects.counts[cluster["index"]])
                )
        return summary

    def previews(self) -> tuple[str, str]:
        return self._small_overlay(), super().previews()[1]

    def companions(self, kinds: Collection[str], record: Record) -> dict[str, Content]:
        files = super().companions(kinds, record)
        if self.request.options.objects:
            files[".objects.csv"] = self.objects.stored(record)
        return files


def classify_image(request: ClassifyRequest) -> Classification:
    options, reading, may_stream = request.options, request.reading.opaque(), request.may_stream
    with open_source(request.source, reading, may_stream=may_stream, counting=False) as found:
        image = found.sample if isinstance(found, Scene) else found
        classes, fit = request.classes, None
        if classes is None:
            classes, fit = fit_classes(pixels_for_classes(found), options, request.reading)
        width, range_given = image.layout.width, bool(reading.range)
        palette = classes.palette.suited_to(image.scale, width, range_given=range_given)
        fit = fit or Fit(palette, notices=far_from(palette, image))
        scorer = Scorer(classes, image, palette.scale, options.smooth, options.min_size)
        if isinstance(found, Scene):
            labelling = _label_scene(found, palette, scorer, request.scratch)
            skipped = classes.background
            objects = (
                measure_objects(labelling, found, skipped=skipped) if options.objects else None
            )
            return Classification(request, labelling, fit, classes, objects)
    return Classification(
        request,
        Labelling.of_pixels(image, palette, scorer.labels(image, image.shape)),
        fit,
        classes,
    )


def _label_scene(
    scene: Scene, palette: Palette, scorer: Scorer, scratch: Path | None
) -> SceneLabelling:
    """Each window is read with all that can sway its labels, so there are no seams."""
    if scorer.reach > MOST_SCENE_MARGIN:
        raise InputError(
            "`min_size=` is at most 240 for an image that is read in parts; "
            "sort its objects by their size instead"
        )

    def label(window: Window) -> Labelling:
        outer = window.grown(scorer.reach).within(Window.whole(scene.shape))
        part, inner = scene.read(outer, counting=False), window.within(outer)
        return Labelling.of_pixels(
            part.cropped(inner), palette, scorer.labels(part, scene.shape)[inner]
        )

    return label_scene(scene, palette, label, scratch)
