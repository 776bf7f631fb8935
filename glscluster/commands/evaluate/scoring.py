"""Scoring one image's clustering, made by any tool, or our own for several k."""

import dataclasses
import time
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy import ndarray

from glscluster.commands.cluster.task import ClusterRequest, cluster_image
from glscluster.commands.evaluate.centres import (
    Centres,
    given_palette,
    palette_of,
    reading_for,
    recorded_palette,
    shown_centres,
)
from glscluster.core.labelling import nearest
from glscluster.errors import InputError, OptionError
from glscluster.files import about, check_version, content_digest, path_of
from glscluster.image.image import Image
from glscluster.image.reading import read_image
from glscluster.labels.label_map import Labelling
from glscluster.labels.reading import LabelMap, classes_of, read_label_map, read_references
from glscluster.labels.records import RECORD_VERSION, Record, read_record
from glscluster.labels.result import Result
from glscluster.labels.summary import Summary, describe
from glscluster.measures.agreement import Partition, agreement, cross_tabulate
from glscluster.measures.formulas import ALL_MEASURES, Metrics
from glscluster.measures.pictures import PictureMeasures
from glscluster.options import Source
from glscluster.palette.options import FittingOptions
from glscluster.palette.palette import Palette
from glscluster.parallel.threads import thread_map

LARGE_IMAGE = 1_000_000


@dataclass(frozen=True, repr=False)
class Evaluation:
    """What `glscluster.evaluate` returns."""

    summary: Summary  # The command's JSON object.
    notices: list[str] = field(default_factory=list)

    @property
    def k(self) -> int:
        return self.summary["k"]

    @property
    def metrics(self) -> Metrics:
        return self.summary["metrics"]

    @property
    def centers(self) -> ndarray:
        return np.array([cluster["center"] for cluster in self.summary["clusters"]])

    def __repr__(self) -> str:
        return f"Evaluation(k={self.k}, mse={self.metrics['mse']:.4g})"


def check_all_apply(
    options: FittingOptions, centres: Centres | None, *, has_k: bool, has_clustering: bool
) -> None:
    """Refuse any option that would be ignored."""
    if not has_clustering and isinstance(centres, str):
        raise OptionError(f'`centers="{centres}"` needs a clustering to take them from')
    if has_clustering or centres is not None:
        heeded = {"weights"} if has_clustering else {"weights", "color_space"}
        given = "a clustering" if has_clustering else "`centers=`"
        for name in ["k"] * has_k + sorted(options.given - heeded):
            option = "refine=False" if name == "refine" and not options.refine else f"{name}="
            raise OptionError(f"with {given} nothing is fitted, so `{option}` does not apply")


def evaluate_clustering(
    request: ClusterRequest,
    clustering: "Source | Result",
    truths: "Sequence[Source]",
    centres: Centres | None,
) -> Evaluation:
    """No pixel is reassigned. The centres are by default the record's, or else the means."""
    started, record = time.perf_counter(), _record_of(clustering)
    if centres is None and record:
        _check_made_from(request.source, clustering, record)
    if centres is None:  # A region has no centre but its mean.
        centres = "record" if record and record.job.task != "segment" else "means"
    origin = centres if isinstance(centres, str) else "given"
    request = _as_recorded(request, record) if record else request
    reading = reading_for(centres, request.reading)
    image = read_image(request.source, reading)

    with about(clustering, "the clustering"):
        palette = None
        if not isinstance(centres, str):
            palette = given_palette(centres, image, reading)
        elif centres == "record":
            palette = _own_palette(clustering, record)
        if isinstance(clustering, Result):
            clustering = clustering.picture if origin == "picture" else clustering.labels
        is_translucent = image.layout.has_alpha or bool(palette and palette.alpha is not None)
        label_map = read_label_map(
            clustering, image.shape, reading.max_pixels, is_translucent=is_translucent
        )
        if palette is not None:
            labelling = _by_value(image, label_map, palette)
        elif origin == "picture":
            shown = shown_centres(clustering, label_map.classes, image, reading)
            labelling = _by_class(image, label_map.classes, shown)
        else:
            labelling = _by_class(image, label_map.classes)

    summary = describe(labelling, request.options.weights)
    if made := record and record.result:
        summary |= Summary(
            method=made.get("method"), objective=made.get("objective"), seed=made.get("seed")
        )
    references = read_references(truths, image, reading.max_pixels)
    return _evaluation(labelling, summary, references, origin, started, image.notices)


def evaluate_centres(
    request: ClusterRequest, centres: Palette | ndarray, truths: "Sequence[Source]"
) -> Evaluation:
    """Each pixel goes to its nearest centre, as in a study."""
    started, reading = time.perf_counter(), reading_for(centres, request.reading)
    image = read_image(request.source, reading)
    palette = request.with_palette(given_palette(centres, image, reading)).palette
    assert palette is not None
    if palette.color_space != "rgb" and image.layout.width > 3:
        raise InputError(f"`color_space=` needs a colour, and it has {image.layout.width} bands")
    labelling = _by_nearest(image, palette)
    references = read_references(truths, image, reading.max_pixels)
    summary = describe(labelling, request.options.weights)
    return _evaluation(labelling, summary, references, "given", started, image.notices)


def evaluate_each_k(
    request: ClusterRequest, ks: Sequence[Any], truths: "Sequence[Source]"
) -> list[Evaluation]:
    """Cluster in memory, reading the image and the references once."""
    each_k = [dataclasses.replace(request.options, k=k) for k in ks]
    image = read_image(request.source, request.reading)
    references = read_references(truths, image, request.reading.max_pixels)
    measures = PictureMeasures(image, references)

    def evaluate(options: FittingOptions) -> Evaluation:
        started = time.perf_counter()
        result = cluster_image(dataclasses.replace(request, options=options), image)
        labelling, summary = result.labelling, result.summary()
        assert isinstance(labelling, Labelling)  # An image in memory is never streamed.
        return _evaluation(labelling, summary, references, "fit", started, result.notices, measures)

    # A large image is measured in strips, which already share the cores.
    return thread_map(evaluate, each_k, worthwhile=len(image.counted) < LARGE_IMAGE)


def _evaluation(
    labelling: Labelling,
    summary: Summary,
    references: Sequence[Partition],
    origin: str,
    started: float,
    notices: list[str],
    measures: PictureMeasures | None = None,
) -> Evaluation:
    # The time is taken first, since SSIM and FSIM can take longer than a fit.
    k, seconds = len(labelling.palette), round(time.perf_counter() - started, 6)
    tables = [cross_tabulate(Partition(labelling.pixel_values, k), each) for each in references]
    image = dataclasses.replace(labelling.image, scale=labelling.palette.scale)
    measures = measures.for_copy(image) if measures else PictureMeasures(image, references)
    centres = labelling.palette.rows(with_alpha=image.layout.has_alpha)
    found = summary["metrics"] | agreement(tables) | measures.of(labelling.pixel_values, centres)
    summary["metrics"] = {name: found[name] for name in ALL_MEASURES if name in found}
    return Evaluation(Summary(centers=origin, seconds=seconds) | summary, notices)


def _by_class(image: Image, classes: Partition, centres: ndarray | None = None) -> Labelling:
    """A cluster for each class that holds pixels, around its row of `centres` or else its mean."""
    unplaced = Palette(np.zeros((classes.size, image.layout.width)), image.scale)
    draft = _labelling(image, classes, np.arange(classes.size), unplaced)
    filled = draft.tally.sizes > 0
    palette = palette_of((draft.tally.means if centres is None else centres)[filled], image)
    return Labelling(draft.image, palette, (filled.cumsum() - 1).astype(np.int32)[draft.labels])


def _by_value(image: Image, label_map: LabelMap, palette: Palette) -> Labelling:
    """Label n belongs to centre n."""
    values = label_map.values
    if values is None or not np.isin(values, np.arange(len(palette))).all():
        raise InputError(
            f"its values must be the numbers of the {len(palette)} centres, from 0; "
            'otherwise use `centers="means"` or `centers="picture"`'
        )
    if palette.centers.shape[1] != image.layout.width:
        raise InputError('its centres are of other bands; use `centers="means"`')
    return _labelling(image, label_map.classes, values, palette)


def _by_nearest(image: Image, palette: Palette) -> Labelling:
    """`Labelling.nearest` would exclude the faintest pixels, and so hide their error."""
    if not image.layout.has_alpha:
        return Labelling.nearest(image, palette)
    centres, space = palette.rows(with_alpha=True), palette.space(with_alpha=True)
    return Labelling(image, palette, nearest(image.points, centres, space))


def _labelling(image: Image, classes: Partition, clusters: ndarray, palette: Palette) -> Labelling:
    """`clusters` has the cluster of each class."""
    pairs, clusters = cross_tabulate(classes_of(image), classes), clusters.astype(np.int32)
    follows_colours = np.array_equal(pairs.counts, image.points.all_weights())
    if follows_colours and (palette.alpha is None or image.layout.has_alpha):
        return Labelling(image, palette, clusters[pairs.columns])
    return Labelling.of_pixels(image, palette, np.append(clusters, np.int32(-1))[classes.numbers])


def _own_palette(clustering: object, record: Record | None) -> Palette:
    if isinstance(clustering, Result):
        return clustering.palette
    if record is None:
        raise InputError('it has no record; use `centers="means"` or `centers="picture"`')
    return recorded_palette(record)


def _record_of(clustering: "Source | Result") -> Record | None:
    if isinstance(clustering, Result):
        return clustering.record(clustering.request.provenance())
    path = path_of(clustering)
    if record := path and read_record(path):
        with about(path, "the clustering"):
            check_version({"version": record.version}, RECORD_VERSION)
        return record if isinstance(record.result, dict) else None
    return None


def _as_recorded(request: ClusterRequest, record: Record) -> ClusterRequest:
    """With the options that made the picture, for any that were not given."""
    result, settings, reading = record.result or {}, record.job.settings, record.reading
    if record.job.task in ("classify", "segment") or (
        result.get("method") == "palette" and recorded_palette(record).alpha is None
    ):
        reading = {"alpha": "cut"} | reading
    weights = {name: settings[name] for name in settings.keys() & {"weights"}}
    return dataclasses.replace(
        request,
        options=request.options.inheriting(weights),
        reading=request.reading.inheriting(reading),
    )


def _check_made_from(source: Source, clustering: object, record: Record) -> None:
    if path_of(source) and record.job.content not in (None, content_digest(source)):
        with about(clustering, "the clustering"):
            raise InputError(
                "it was made from another image, or another version of this one; "
                "to score it anyway, choose `centers=`"
            )
