"""Scoring some classes, "the thing", against a reference that is a mask or has numbered objects."""

from collections.abc import Mapping, Sequence
from statistics import fmean
from typing import Any, NamedTuple

import numpy as np
from numpy import ndarray

from glscluster.errors import InputError
from glscluster.image.image import Image
from glscluster.image.source import ImageSource
from glscluster.labels.label_map import PointLabels
from glscluster.labels.objects.scale import ObjectScale, survey
from glscluster.labels.objects.table import ObjectRules, Objects, measure_objects
from glscluster.labels.reading import StoredLabels
from glscluster.labels.records import Record
from glscluster.labels.summary import Summary
from glscluster.measures.agreement import Partition, cross_tabulate
from glscluster.measures.formulas import Overlap, overlap_measures
from glscluster.options import AUTO, folded

MIN_MATCH_IOU = 0.5  # Above this, an object can match only one other.


class Labelled(NamedTuple):
    """A labelling, by the class numbers that its user knows."""

    stored: StoredLabels
    names: Sequence[str] = ()  # By class number, where we made it.
    record: Record | None = None
    result: Any = None  # The `Result`, where it was given as one.

    @property
    def numbers(self) -> ndarray:
        """Each part's class: its value, or its place among the colours."""
        values = self.stored.values
        return np.arange(self.stored.partition.size) if values is None else values


def score_masks(
    labelled: Labelled, image: Image, references: Sequence[StoredLabels], chosen: Sequence[str]
) -> Summary:
    """Return the `metrics`, `overlap` and `notes` of the `chosen` classes against any masks."""
    masks = [each for each in references if each.starts_at_zero or each.partition.size == 1]
    if not masks:
        if chosen:
            raise InputError("`class_=` needs a `truth=` in which all else is 0")
        return Summary()
    things = _things(labelled, chosen)
    if things is None:
        is_classified = labelled.record and labelled.record.job.task == "classify"
        note = "no class is named background, so IoU and Dice need `class_=`"
        return Summary(notes=[note] if is_classified else [])

    is_thing = np.isin(labelled.numbers, things)
    has_objects = any(mask.partition.size > 2 for mask in masks)
    objects = _objects(labelled, image, is_thing) if has_objects else None
    overlaps = []
    for mask in masks:
        overlap = _pixel_overlap(labelled.stored.partition, is_thing, image, mask)
        if objects is not None and mask.partition.size > 2:
            overlap |= _object_overlap(objects, mask.partition)
        overlaps.append(overlap)
    each = [overlap_measures(overlap) for overlap in overlaps]
    metrics = {name: mean_of(each, name) for measures in each for name in measures}
    return Summary(metrics=metrics, overlap=added(overlaps))


def added(overlaps: Sequence[Overlap]) -> Overlap:
    """Return the overlap of several images together."""
    names = dict.fromkeys(name for overlap in overlaps for name in overlap)
    return {name: sum(overlap.get(name, 0) for overlap in overlaps) for name in names}


def mean_of(rows: Sequence[Mapping[str, float | None]], name: str) -> float | None:
    """Return the mean of one measure, over the rows in which it is defined."""
    values = [value for row in rows if (value := row.get(name)) is not None]
    return fmean(values) if values else None


def _things(labelled: Labelled, chosen: Sequence[str]) -> list[int] | None:
    """Return the numbers of the classes that are the thing, or `None` if nothing says which."""
    names = [folded(name) for name in labelled.names]
    if not chosen and not names:  # In another tool's mask, 0 is the background.
        return labelled.numbers[1 if labelled.stored.starts_at_zero else 0 :].tolist()
    if not chosen:
        others = [number for number, name in enumerate(names) if name != "background"]
        return others if len(others) < len(names) else None
    things = []
    for item in chosen:
        if folded(item) in names:
            things.append(names.index(folded(item)))
        elif item.isdecimal() and (not names or int(item) < len(names)):
            things.append(int(item))
        else:
            known = ", ".join(name or str(number) for number, name in enumerate(labelled.names))
            raise InputError(f"it has no class {item!r}; choose from {known or 'its values'}")
    return things


def _pixel_overlap(
    parts: Partition, is_thing: ndarray, image: Image, mask: StoredLabels
) -> Overlap:
    table = cross_tabulate(_within(parts, image), mask.partition)
    is_found = is_thing[table.rows]
    is_true = table.columns >= mask.starts_at_zero
    return {
        "pixels": round(table.counts.sum()),
        "found_pixels": round(table.counts @ is_found),
        "true_pixels": round(table.counts @ is_true),
        "shared_pixels": round(table.counts @ (is_found & is_true)),
    }


def _object_overlap(objects: Partition, truth: Partition) -> Overlap:
    """Count the objects of each, whose part 0 is none, and the pairs that match."""
    table = cross_tabulate(objects, truth)
    found, true = table.totals()
    unions = found[table.rows] + true[table.columns] - table.counts
    matches = (table.counts > MIN_MATCH_IOU * unions) & (table.rows > 0) & (table.columns > 0)
    return {
        "found_objects": int(np.count_nonzero(found[1:])),
        "true_objects": int(np.count_nonzero(true[1:])),
        "matched_objects": int(np.count_nonzero(matches)),
    }


def _objects(labelled: Labelled, image: Image, is_thing: ndarray) -> Partition:
    """Return the thing's objects, less debris, as parts from 1. Only `classify`'s are parted."""
    parts = _within(labelled.stored.partition, image)
    is_counted = np.append(is_thing, False)[parts.numbers]
    objects: Objects | None = getattr(labelled.result, "objects", None)
    if objects is None:
        label_map = PointLabels.of_pixels(image, parts.size, parts.numbers.astype(np.int32))
        rules = _rules(labelled, parts, is_thing)
        objects = measure_objects(label_map, ImageSource(image), [""] * parts.size, rules)
    is_counted &= ~np.append(False, objects.columns["debris"])[objects.labels]
    size = len(objects) + 1
    return Partition(np.where(parts.numbers < parts.size, objects.labels * is_counted, size), size)


def _rules(labelled: Labelled, parts: Partition, is_thing: ndarray) -> ObjectRules:
    """Return, by part, the rules that made a picture's objects, or that would have made them."""
    skipped = np.flatnonzero(~is_thing).tolist()
    record = labelled.record
    if record is None or record.job.task != "classify":
        return ObjectRules(skipped)
    recorded = (record.result or {}).get("object_scales")
    scales = {}
    for part in np.flatnonzero(is_thing).tolist():
        if recorded is None:
            scales[part] = survey([parts.numbers == part])
        elif stored := recorded[int(labelled.numbers[part])]:
            scales[part] = ObjectScale(**stored)
    return ObjectRules.of(scales, record.job.settings.get("split", AUTO), skipped)


def _within(parts: Partition, image: Image) -> Partition:
    """Return the partition without the pixels that the image excludes."""
    if image.included is None:
        return parts
    return Partition(np.where(image.included, parts.numbers, np.int32(parts.size)), parts.size)
