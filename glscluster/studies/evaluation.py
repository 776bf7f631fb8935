"""Scoring a clustering made by any tool, or our own for several k."""

import dataclasses
import time
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy import ndarray

from glscluster.clusterer import cluster_image
from glscluster.clustering.agreement import Contingency, agreement, cross_tabulate
from glscluster.clustering.colours import Colours
from glscluster.errors import InputError
from glscluster.files import content_digest
from glscluster.images.decoding import path_of
from glscluster.images.label_maps import LabelMap, read_label_map
from glscluster.images.palette import Palette
from glscluster.images.palette_files import scale_from_json
from glscluster.images.picture import RECORD_VERSION, Record, check_version, read_record
from glscluster.images.reading import Image, about, read_image
from glscluster.images.scale import rescaled
from glscluster.kernels.tallies import cluster_means
from glscluster.labelling import Labelling
from glscluster.measures import CF1_WEIGHTS, Metrics
from glscluster.request import Request
from glscluster.result import Result, describe
from glscluster.settings import CENTER_SOURCES, Reading, Source, one_of, with_defaults


@dataclass(frozen=True, repr=False)
class Evaluation:
    """What `glscluster.evaluate` returns."""

    summary: dict[str, Any]  # The command's JSON object.
    notices: list[str] = field(default_factory=list)

    @property
    def k(self) -> int:
        return int(self.summary["k"])

    @property
    def metrics(self) -> Metrics:
        return self.summary["metrics"]

    @property
    def centers(self) -> ndarray:
        return np.array([cluster["center"] for cluster in self.summary["clusters"]])

    def __repr__(self) -> str:
        return f"Evaluation(k={self.k}, mse={self.metrics['mse']:.4g})"


def evaluate_clustering(
    request: Request, clustering: "Source | Result", truths: Sequence[Source], centers: str | None
) -> Evaluation:
    """No pixel is reassigned. `centers` defaults to the record if there is one, else means."""
    started = time.perf_counter()
    if centers is not None:
        one_of("centers", centers, CENTER_SOURCES)
    if isinstance(clustering, Result):
        record: Record | None = clustering.record(clustering.request.fingerprint())
        clustering = clustering.picture if centers == "picture" else clustering.labels
    else:
        record = _usable_record(clustering)
    if centers is None:
        if record:
            _check_made_from(request.source, clustering, record)
        centers = "record" if record else "means"
    reading, weights = request.reading, request.settings.weights
    if record:
        reading = with_defaults(reading, record["job"]["reading"])
        weights = tuple(record["job"]["settings"]["weights"]) if weights == CF1_WEIGHTS else weights

    image = read_image(request.source, reading)
    with about(clustering, "the clustering"):
        label_map = read_label_map(clustering, image.shape, reading.max_pixels)
        pairs = _by_colour(image, label_map)
        # A colour may lie in several clusters, so each (colour, cluster) pair is a point.
        samples, labels = (
            image.colours.samples.take(pairs.rows, axis=1),
            pairs.columns.astype(np.int32),
        )
        means = cluster_means(samples, pairs.counts, labels, len(label_map))
        if centers == "record":
            palette, numbers = _recorded(record, label_map)
        else:
            filled = means[:, 3] > 0
            found = (
                means[:, :3]
                if centers == "means"
                else _shown(clustering, label_map, image, reading)
            )
            palette, numbers = Palette(found[filled], image.scale), filled.cumsum() - 1

    colours = Colours(samples, pairs.counts, image.colours.codes[pairs.rows])
    labelling = Labelling(colours, palette, numbers[labels].astype(np.int32))
    classes = label_map.classes
    if truths and image.excluded_pixels:
        classes = np.where(
            image.indexed.places < len(image.colours), classes, np.uint32(len(label_map))
        )
    tables = truth_tables(classes, len(label_map), truths, reading.max_pixels)
    summary = describe(labelling, image.shape, labelling.metrics(weights) | agreement(tables))
    if record:
        summary |= {key: record["result"][key] for key in ("method", "objective", "seed")}
    seconds = round(time.perf_counter() - started, 6)
    return Evaluation({"centers": centers, "seconds": seconds} | summary, image.notices)


def evaluate_each_k(
    request: Request, ks: Sequence[Any], truths: Sequence[Source]
) -> list[Evaluation]:
    """Cluster in memory, reading the image and the references once."""
    image = read_image(request.source, request.reading)
    tables = truth_tables(
        image.indexed.places, len(image.colours), truths, request.reading.max_pixels
    )
    evaluations = []
    for k in ks:
        settings = dataclasses.replace(request.settings, k=k)
        result = cluster_image(dataclasses.replace(request, settings=settings), image)
        summary: dict[str, Any] = {
            "centers": "fit",
            "seconds": round(result.seconds, 6),
        } | result.summary()
        summary["metrics"] |= agreement(
            [table.with_rows_as(result.fit.labelling.labels) for table in tables]
        )
        evaluations.append(Evaluation(summary, result.notices))
    return evaluations


def truth_tables(
    classes: ndarray, count: int, truths: Sequence[Source], max_pixels: int
) -> list[Contingency]:
    tables = []
    for truth in truths:
        with about(truth, "the reference"):
            reference = read_label_map(truth, classes.shape, max_pixels, is_reference=True)
            tables.append(cross_tabulate(classes, count, reference.classes, len(reference)))
    return tables


def _by_colour(image: Image, label_map: LabelMap) -> Contingency:
    return cross_tabulate(
        image.indexed.places, len(image.colours), label_map.classes, len(label_map)
    )


def _usable_record(clustering: Source) -> Record | None:
    path = path_of(clustering)
    record = read_record(path) if path else None
    if record is not None:
        with about(path, "the clustering"):
            check_version(record, RECORD_VERSION)
    return record if record and "result" in record else None


def _check_made_from(source: Source, clustering: Source, record: Record) -> None:
    path = path_of(source)
    if path and record["job"]["content"] not in (None, content_digest(path)):
        with about(clustering, "the clustering"):
            raise InputError(
                "it was made from another image, or another version of this one; "
                "to score it anyway, choose --centers"
            )


def _recorded(record: Record | None, label_map: LabelMap) -> tuple[Palette, ndarray]:
    """The record's palette, and the cluster number of each of the map's classes."""
    if record is None:
        raise InputError("it has no record; use --centers means or --centers picture")
    result, samples = record["result"], label_map.indexed.colours.samples
    if (samples != label_map.values).any() or label_map.values.max() >= result["k"]:
        raise InputError("its pixels no longer match its record; use --centers means")
    centres = np.array([cluster["center"] for cluster in result["clusters"]])
    names = [cluster["name"] for cluster in result["clusters"]]
    return Palette(
        centres,
        scale_from_json(record["scale"]),
        result["color_space"],
        names,
        origin=result["palette_id"],
    ), label_map.values


def _shown(clustering: Source, label_map: LabelMap, image: Image, reading: Reading) -> ndarray:
    """The colour in which the picture shows each class, in the image's units."""
    picture = read_image(clustering, Reading(icc=reading.icc, max_pixels=reading.max_pixels))
    indexed = picture.indexed
    pairs = cross_tabulate(label_map.classes, len(label_map), indexed.places, len(indexed.colours))
    shown = np.zeros((len(label_map), 3))
    shown[pairs.rows] = indexed.colours.samples.T[pairs.columns]
    if picture.scale.depth == image.scale.depth:
        return shown
    return rescaled(shown, picture.scale.view, image.scale.view)
