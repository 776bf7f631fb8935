"""Scoring the foreground classes against a reference that is a mask, or has numbered objects."""

from collections.abc import Mapping, Sequence
from statistics import fmean
from typing import TYPE_CHECKING, NamedTuple

import numpy as np
from numpy import ndarray

from glscluster.errors import InputError
from glscluster.image.source import ImageSource
from glscluster.labels.label_map import LabelMap
from glscluster.labels.reading import StoredLabels
from glscluster.labels.records import Record
from glscluster.labels.summary import Summary
from glscluster.measures.agreement import Contingency, Partition, cross_tabulate
from glscluster.measures.formulas import Overlap, overlap_measures
from glscluster.options import AUTO, folded

if TYPE_CHECKING:
    from glscluster.commands.result import Result
    from glscluster.labels.objects.table import Objects

MIN_MATCH_IOU = 0.5  # Above this, an object can match only one other.


class NamedLabels(NamedTuple):
    """Labels to score, with the numbers and names by which their user knows them."""

    label_map: LabelMap
    numbers: ndarray  # Each label's class number: its value in the file, or its colour's rank.
    names: Sequence[str]  # By class number. Another tool's labels have none.
    starts_at_zero: bool = False  # Whether class 0 is stored as 0, or as black.
    record: Record | None = None
    result: "Result | None" = None

    @property
    def is_classified(self) -> bool:
        """Whether `classify` made it."""
        return self.record is not None and self.record.job.task == "classify"


def score_masks(
    labelling: NamedLabels,
    references: Sequence[StoredLabels],
    tables: Sequence[Contingency],
    chosen: Sequence[str],
    *,
    are_numbered: bool,
) -> Summary:
    """Return the `metrics`, `overlap` and `notes` of the `chosen` classes against any masks.

    `tables` cross the labels with each of the `references`. A mask's values are objects if it has
    several besides 0, or if the masks are known to be numbered.
    """
    masks = [
        (mask, table)
        for mask, table in zip(references, tables, strict=True)
        if mask.starts_at_zero or mask.partition.size == 1
    ]
    if not masks:
        if chosen:
            raise InputError("`class_=` needs a `truth=` in which all else is 0")
        return Summary()
    is_foreground = _foreground(labelling, chosen)
    if is_foreground is None:
        note = "no class is named background, so IoU and Dice need `class_=`"
        return Summary(notes=[note] if labelling.is_classified else [])

    objects = None
    overlaps = []
    for mask, table in masks:
        overlap = _pixel_overlap(table, is_foreground, mask)
        if are_numbered or mask.partition.size > 2:
            objects = objects or _counted_objects(labelling, is_foreground)
            overlap |= _object_overlap(objects, mask)
        overlaps.append(overlap)
    each = [overlap_measures(overlap) for overlap in overlaps]
    metrics = {name: mean_of(each, name) for measures in each for name in measures}
    notes = []
    if not chosen and len(is_foreground) > 1 and is_foreground.all():
        notes = ["no label is 0 or background, so IoU and Dice take every pixel for foreground"]
    return Summary(metrics=metrics, overlap=pooled(overlaps), notes=notes)


def pooled(overlaps: Sequence[Overlap]) -> Overlap:
    """Return the sum of several overlaps."""
    names = dict.fromkeys(name for overlap in overlaps for name in overlap)
    return {name: sum(overlap.get(name, 0) for overlap in overlaps) for name in names}


def mean_of(rows: Sequence[Mapping[str, float | None]], name: str) -> float | None:
    """Return the mean of one measure, over the rows in which it is defined."""
    values = [value for row in rows if (value := row.get(name)) is not None]
    return fmean(values) if values else None


def _foreground(labelling: NamedLabels, chosen: Sequence[str]) -> ndarray | None:
    """Return which labels are of the `chosen` classes, or else of any but the background.

    Returns `None` if none is chosen, and the classes have no background.
    """
    names = [folded(name) for name in labelling.names]
    if chosen:
        return np.isin(labelling.numbers, [_class_number(labelling, item) for item in chosen])
    if not names:  # In another tool's mask, 0 is the background.
        return (labelling.numbers != 0) | (not labelling.starts_at_zero)
    if "background" in names:
        return np.isin(labelling.numbers, np.flatnonzero(np.array(names) != "background"))
    return None


def _class_number(labelling: NamedLabels, item: str) -> int:
    """Return the number of the class that has this name or number."""
    names = [folded(name) for name in labelling.names]
    if folded(item) in names:
        return names.index(folded(item))
    if item.isdecimal() and (not names or int(item) < len(names)):
        return int(item)
    known = ", ".join(name or str(number) for number, name in enumerate(labelling.names))
    raise InputError(f"it has no class {item!r}; choose from {known or 'its values'}")


def _pixel_overlap(table: Contingency, is_foreground: ndarray, mask: StoredLabels) -> Overlap:
    """Count the pixels that are foreground in the labels, in the mask, and in both."""
    is_found = is_foreground[table.rows]
    is_true = table.columns >= mask.starts_at_zero
    return {
        "pixels": round(table.counts.sum()),
        "found_pixels": round(table.counts @ is_found),
        "true_pixels": round(table.counts @ is_true),
        "shared_pixels": round(table.counts @ (is_found & is_true)),
    }


def _object_overlap(objects: Partition, mask: StoredLabels) -> Overlap:
    """Count the found `objects`, whose part 0 is none, the mask's, and the pairs that match."""
    table = cross_tabulate(objects, mask.partition)
    first_true = int(mask.starts_at_zero)
    found, true = table.totals()
    unions = found[table.rows] + true[table.columns] - table.counts
    are_objects = (table.rows > 0) & (table.columns >= first_true)
    matches = are_objects & (table.counts > MIN_MATCH_IOU * unions)
    return {
        "found_objects": int(np.count_nonzero(found[1:])),
        "true_objects": int(np.count_nonzero(true[first_true:])),
        "matched_objects": int(np.count_nonzero(matches)),
    }


def _counted_objects(labelling: NamedLabels, is_foreground: ndarray) -> Partition:
    """Return the foreground's objects as parts from 1. Debris and all else is part 0."""
    objects = getattr(labelling.result, "objects", None)
    if objects is None:
        objects = _find_objects(labelling, is_foreground)
    labels = labelling.label_map.read()
    is_counted = np.append(is_foreground, False)[labels]
    is_counted &= ~np.append(False, objects.columns["debris"])[objects.labels]
    size = len(objects) + 1
    numbers = np.where(labels < len(is_foreground), objects.labels * is_counted, size)
    return Partition(numbers, size)


def _find_objects(labelling: NamedLabels, is_foreground: ndarray) -> "Objects":
    """Return the objects that `classify` made or would make, or else the connected pieces."""
    from glscluster.labels.objects.scale import ObjectScale, estimate_scale
    from glscluster.labels.objects.table import ObjectRules, measure_objects

    label_map = labelling.label_map
    record = labelling.record
    scales = {}
    split = AUTO
    if record and labelling.is_classified:
        split = record.job.settings.get("split", AUTO)
        recorded = (record.result or {}).get("object_scales")
        for label in np.flatnonzero(is_foreground).tolist():
            if recorded is None:
                scales[label] = estimate_scale([label_map.read() == label])
            elif stored := recorded[int(labelling.numbers[label])]:
                scales[label] = ObjectScale(**stored)
    rules = ObjectRules.of(scales, split, skipped=np.flatnonzero(~is_foreground).tolist())
    return measure_objects(label_map, ImageSource(label_map.image), [""] * label_map.k, rules)
