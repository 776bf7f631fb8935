"""Scoring the foreground classes against a reference that is a mask, or has numbered objects."""

from collections.abc import Mapping, Sequence
from statistics import fmean
from typing import TYPE_CHECKING, NamedTuple

import numpy as np
from numpy import ndarray

from glscluster.errors import InputError
from glscluster.image.source import ImageSource
from glscluster.labels.label_map import LabelMap
from glscluster.labels.objects.pieces import Pieces
from glscluster.labels.reading import StoredLabels
from glscluster.labels.records import Record
from glscluster.labels.summary import Summary
from glscluster.measures.agreement import Contingency, Partition, cross_tabulate
from glscluster.measures.formulas import MASK_MEASURES, Overlap, overlap_measures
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
) -> Summary:
    """Return the `metrics`, `overlap` and `notes` of the `chosen` classes against any masks.

    `tables` cross the labels with each of the `references`.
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

    objects = _counted_objects(labelling, is_foreground)
    overlaps = [
        _pixel_overlap(table, is_foreground, mask) | _object_overlap(objects, _true_objects(mask))
        for mask, table in masks
    ]
    each = [overlap_measures(overlap) for overlap in overlaps]
    metrics = {name: mean_of(each, name) for name in MASK_MEASURES}
    notes = []
    if not chosen and len(is_foreground) > 1 and is_foreground.all():
        notes = ["no label is 0 or background, so IoU and Dice take every pixel for foreground"]
    return Summary(metrics=metrics, overlap=pooled(overlaps), notes=notes)


def pooled(overlaps: Sequence[Overlap]) -> Overlap:
    """Return the sum of several overlaps."""
    return {name: sum(overlap[name] for overlap in overlaps) for name in overlaps[0]}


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


def _object_overlap(found: Partition, true: Partition) -> Overlap:
    """Count the objects of two partitions whose part 0 is none, and the pairs that match."""
    table = cross_tabulate(found, true)
    found_sizes, true_sizes = table.totals()
    unions = found_sizes[table.rows] + true_sizes[table.columns] - table.counts
    are_objects = (table.rows > 0) & (table.columns > 0)
    matches = are_objects & (table.counts > MIN_MATCH_IOU * unions)
    return {
        "found_objects": int(np.count_nonzero(found_sizes[1:])),
        "true_objects": int(np.count_nonzero(true_sizes[1:])),
        "matched_objects": int(np.count_nonzero(matches)),
    }


def _true_objects(mask: StoredLabels) -> Partition:
    """Return a mask's objects as parts from 1: its values or, if it has only one, its pieces."""
    if mask.partition.size > 2:
        return mask.partition
    return _connected_pieces(mask.partition, background=[0] if mask.starts_at_zero else [])


def _counted_objects(labelling: NamedLabels, is_foreground: ndarray) -> Partition:
    """Return the foreground's objects as parts from 1. Debris and all else is part 0."""
    labels = labelling.label_map.read()
    k = len(is_foreground)
    background = np.flatnonzero(~is_foreground).tolist()
    if not labelling.is_classified:
        return _connected_pieces(Partition(labels, k), background)
    objects = getattr(labelling.result, "objects", None)
    if objects is None:
        objects = _classified_objects(labelling, background)
    is_counted = np.append(is_foreground, False)[labels]
    is_counted &= ~np.append(False, objects.columns["debris"])[objects.labels]
    size = len(objects) + 1
    return Partition(np.where(labels < k, objects.labels * is_counted, size), size)


def _connected_pieces(labels: Partition, background: Sequence[int]) -> Partition:
    """Return the connected pieces of each label as parts from 1, and the `background` as part 0."""
    pieces = Pieces.of(labels.numbers, [*background, labels.size])
    size = len(pieces.labels) + 1
    numbers = np.zeros(labels.numbers.shape, np.int32)
    numbers[labels.numbers == labels.size] = size
    return Partition(pieces.paint(np.arange(1, size, dtype=np.int32), numbers), size)


def _classified_objects(labelling: NamedLabels, background: Sequence[int]) -> "Objects":
    """Return the objects that `classify` made of these labels, or would have made."""
    from glscluster.labels.objects.scale import ObjectScale, estimate_scale
    from glscluster.labels.objects.table import ObjectRules, measure_objects

    label_map = labelling.label_map
    record = labelling.record
    assert record is not None
    recorded = (record.result or {}).get("object_scales")
    scales = {}
    for label in set(range(label_map.k)).difference(background):
        if recorded is None:
            scales[label] = estimate_scale([label_map.read() == label])
        elif stored := recorded[int(labelling.numbers[label])]:
            scales[label] = ObjectScale(**stored)
    rules = ObjectRules.of(scales, record.job.settings.get("split", AUTO), skipped=background)
    return measure_objects(label_map, ImageSource(label_map.image), [""] * label_map.k, rules)
