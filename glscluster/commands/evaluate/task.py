"""Scoring one image: another tool's clustering of it, some centres, or our own fits."""

import dataclasses
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy import ndarray

from glscluster.commands.evaluate.centres import (
    Centres,
    given_palette,
    palette_of,
    reading_for,
    recorded_palette,
    shown_centres,
)
from glscluster.commands.evaluate.masks import NamedLabels, score_masks
from glscluster.commands.evaluate.options import EvaluateOptions
from glscluster.commands.result import Result
from glscluster.core.counting import looked_up
from glscluster.core.labelling import nearest
from glscluster.core.points import Points
from glscluster.errors import InputError
from glscluster.files import about, check_version, content_digest, path_of, paths_of
from glscluster.image.image import Image
from glscluster.image.options import ReadingOptions
from glscluster.image.source import read_image
from glscluster.jit.compiling import work_clock
from glscluster.labels.assigning import label_fitted, tally_of, with_alpha_if_needed
from glscluster.labels.label_map import PixelLabels, PointLabels
from glscluster.labels.reading import StoredLabels, read_labels, read_stored_references
from glscluster.labels.records import RECORD_VERSION, Record, read_record
from glscluster.labels.summary import Summary, describe, describe_search
from glscluster.measures.agreement import Partition, agreement, cross_tabulate, partition_by_point
from glscluster.measures.formulas import ALL_MEASURES, Metrics
from glscluster.measures.pictures import PictureMeasures
from glscluster.measures.tally import Tally
from glscluster.options import Source
from glscluster.palette.fitting import fit_image
from glscluster.palette.options import FittingOptions
from glscluster.palette.palette import Palette, in_colour_space
from glscluster.parallel.threads import thread_map

MIN_PIXELS_FOR_STRIPS = 1_000_000


@dataclass(frozen=True, repr=False)
class Evaluation:
    """What `glscluster.evaluate` returns: the measures of one clustering.

    Attributes
    ----------
    summary : dict
        The command's JSON object, less the file names.
    """

    summary: Summary

    @property
    def k(self) -> int:
        """The number of clusters."""
        return self.summary["k"]

    @property
    def metrics(self) -> Metrics:
        """Each measure by name, such as "mse". An undefined one is `None`."""
        return self.summary["metrics"]

    @property
    def centers(self) -> ndarray:
        """The centres that were scored, a row each, in the image's own units."""
        return np.array([cluster["center"] for cluster in self.summary["clusters"]])

    @property
    def notices(self) -> list[str]:
        """What the command would note on standard error."""
        return self.summary["notes"]

    def __repr__(self) -> str:
        return f"Evaluation(k={self.k}, mse={self.metrics['mse']:.4g})"


@dataclass(frozen=True)
class Scoring:
    """One image, with its own mask and references."""

    source: Source
    reading: ReadingOptions
    truths: "Sequence[Source]"
    options: EvaluateOptions

    def evaluate(
        self, clustering: "Source | Result | None", centres: Centres | None
    ) -> list[Evaluation]:
        """Score the clustering, or else the centres, or else a fit for each k."""
        if clustering is not None:
            return [self._of_clustering(clustering, centres)]
        if isinstance(centres, Palette | ndarray):
            return [self._of_centres(centres)]
        return self._of_each_k()

    def _of_clustering(self, clustering: "Source | Result", centres: Centres | None) -> Evaluation:
        """Score labels as they are. The centres are by default the record's, or else the means."""
        started = work_clock()
        record = _record_of(clustering)
        if centres is None:
            _check_made_from(self.source, clustering, record)
            # A region has no centre but its mean.
            centres = "record" if record and record.job.task != "segment" else "means"
        reading = self.reading
        weights = self.options.weights
        if record:
            reading = reading.inheriting(_recorded_reading(record))
            recorded = {"weights": record.job.settings.get("weights", weights)}
            weights = self.options.only(FittingOptions).inheriting(recorded).weights
        reading = reading_for(centres, reading)
        image = read_image(self.source, reading)
        with about(clustering, "the clustering"):
            labelling, palette, tally = _read_clustering(
                image, reading, clustering, record, centres
            )

        summary = describe(labelling.label_map, palette, tally, weights)
        if record and record.result:
            summary["method"] = record.result.get("method")
            summary["objective"] = record.result.get("objective")
            summary["seed"] = record.result.get("seed")
        origin = centres if isinstance(centres, str) else "given"
        summary = _first_fields(origin, started) | summary
        return self._completed(summary, labelling, palette, self._references(image))

    def _of_centres(self, centres: Palette | ndarray) -> Evaluation:
        """Score centres, giving each pixel the nearest as a study does."""
        started = work_clock()
        reading = reading_for(centres, self.reading)
        image = read_image(self.source, reading)
        palette = in_colour_space(given_palette(centres, image, reading), self.options)
        if palette.color_space != "rgb" and image.layout.width != 3:
            raise InputError(
                f"`color_space=` needs a colour, and it has {image.layout.width} bands"
            )
        # `label_nearest` would exclude the faintest pixels, and so hide their error.
        image = with_alpha_if_needed(image, palette)
        rows = palette.rows(with_alpha=image.layout.has_alpha)
        space = palette.space(with_alpha=image.layout.has_alpha)
        labels = PointLabels(image, len(palette), nearest(image.points, rows, space))

        summary = describe(labels, palette, tally_of(labels, palette), self.options.weights)
        summary = _first_fields("given", started) | summary
        labelling = _by_palette(labels, palette)
        return self._completed(summary, labelling, palette, self._references(image))

    def _of_each_k(self) -> list[Evaluation]:
        """Cluster in memory for each k, reading the image and the references once."""
        image = read_image(self.source, self.reading)
        references = self._references(image)
        measures = PictureMeasures(image, [each.partition for each in references])

        def evaluate(options: FittingOptions) -> Evaluation:
            started = work_clock()
            fit = fit_image(image, options, self.reading)
            labels = label_fitted(image, fit)
            summary = describe(labels, fit.palette, tally_of(labels, fit.palette), options.weights)
            summary |= describe_search(labels, fit, options)
            summary["notes"] = fit.notices
            summary = _first_fields("fit", started) | summary
            labelling = _by_palette(labels, fit.palette)
            return self._completed(summary, labelling, fit.palette, references, measures)

        # A large image is measured in strips, which already share the cores.
        is_small = len(image.counted) < MIN_PIXELS_FOR_STRIPS
        return thread_map(evaluate, self.options.fits(), worthwhile=is_small)

    def _completed(
        self,
        summary: Summary,
        labelling: NamedLabels,
        palette: Palette,
        references: Sequence[StoredLabels],
        prepared: PictureMeasures | None = None,
    ) -> Evaluation:
        """Complete a summary with the measures that look at each pixel, and with its notes."""
        label_map = labelling.label_map
        clusters = Partition(label_map.read(), label_map.k)
        segments = [each.partition for each in references]
        tables = [cross_tabulate(clusters, each) for each in segments]
        image = with_alpha_if_needed(label_map.image, palette)
        image = dataclasses.replace(image, scale=palette.scale)
        measures = prepared.for_copy(image) if prepared else PictureMeasures(image, segments)
        found = summary["metrics"] | agreement(tables)
        found |= measures.of(clusters.numbers, palette.rows(with_alpha=image.layout.has_alpha))
        metrics = {name: found[name] for name in ALL_MEASURES if name in found}

        of_masks = score_masks(labelling, references, tables, self.options.class_)
        notes = image.notices + summary.get("notes", []) + of_masks.get("notes", [])
        metrics |= of_masks.get("metrics", {})
        return Evaluation(summary | of_masks | Summary(metrics=metrics, notes=notes))

    def _references(self, image: Image) -> list[StoredLabels]:
        return read_stored_references(self.truths, image, self.reading.max_pixels)


def _first_fields(origin: str, started: float) -> Summary:
    """Return where the centres came from, and the time so far. SSIM can take longer than a fit."""
    return Summary(centers=origin, seconds=round(work_clock() - started, 6))


def _by_palette(label_map: PointLabels, palette: Palette) -> NamedLabels:
    """Return labels that are known by the numbers and names of a palette's centres."""
    return NamedLabels(label_map, np.arange(len(palette)), _names_in(palette))


def _names_in(palette: Palette) -> list[str]:
    return [palette.name(index) for index in range(len(palette))]


def _read_clustering(
    image: Image,
    reading: ReadingOptions,
    clustering: "Source | Result",
    record: Record | None,
    centres: Centres,
) -> tuple[NamedLabels, Palette, Tally]:
    """Read a clustering of the image. Returns it, a centre for each cluster, and its tally."""
    origin = centres if isinstance(centres, str) else "given"
    result = clustering if isinstance(clustering, Result) else None
    recorded = record.result.get("clusters", ()) if record and record.result else ()
    names = [cluster.get("name", "") for cluster in recorded]
    palette = None
    if not isinstance(centres, str):
        palette = given_palette(centres, image, reading)
        names = _names_in(palette)
    elif origin == "record":
        palette = result.palette if result else recorded_palette(record)
    if isinstance(clustering, Result):
        clustering = clustering.picture if origin == "picture" else clustering.labels
    if palette is not None:
        image = with_alpha_if_needed(image, palette)
    has_alpha = image.layout.has_alpha
    stored = read_labels(
        clustering, image.shape, reading.max_pixels, image.placement, is_translucent=has_alpha
    )
    partition = stored.partition
    points, parts = _points_by_part(image, partition)

    def tally(labels: ndarray, palette: Palette) -> Tally:
        rows = palette.rows(with_alpha=has_alpha)
        return Tally.of(points, labels, rows, palette.space(with_alpha=has_alpha))

    if palette is None:
        sums = tally(parts, Palette(np.zeros((partition.size, image.layout.width)), image.scale))
        rows = sums.means
        if origin == "picture":
            rows = shown_centres(clustering, partition, image, reading)
        is_filled = sums.sizes > 0  # The image may exclude all of a cluster, which is then dropped.
        palette = palette_of(rows[is_filled], image)
        label_of_part = is_filled.cumsum() - 1
        numbers = np.flatnonzero(is_filled) if stored.values is None else stored.values[is_filled]
    else:
        label_of_part = _centre_numbers(stored, palette, image)
        numbers = np.arange(len(palette))

    k = len(palette)
    label_of_part = np.append(label_of_part, k).astype(np.min_scalar_type(k))
    labels = looked_up(label_of_part, partition.numbers.ravel()).reshape(image.shape)
    label_map = PixelLabels(image, k, labels)
    labelling = NamedLabels(label_map, numbers, names, stored.starts_at_zero, record, result)
    return labelling, palette, tally(looked_up(label_of_part, parts), palette)


def _centre_numbers(stored: StoredLabels, palette: Palette, image: Image) -> ndarray:
    """Return a clustering's values, once they are known to be numbers of the palette's centres."""
    if stored.values is None or not np.isin(stored.values, np.arange(len(palette))).all():
        raise InputError(
            f"its values must be the numbers of the {len(palette)} centres, from 0; "
            'otherwise use `centers="means"` or `centers="picture"`'
        )
    if palette.centers.shape[1] != image.layout.width:
        raise InputError('its centres are of other bands; use `centers="means"`')
    return stored.values


def _points_by_part(image: Image, partition: Partition) -> tuple[Points, ndarray]:
    """Return the pixels that neither excludes as weighted points, and the part of each point.

    The pixels of one colour in one part are one point, so there are far fewer points than pixels.
    """
    numbers = partition.numbers.ravel()
    if image.counted.places is None and numbers.max() < partition.size:  # Nearly all differ.
        return image.points, numbers
    pairs = cross_tabulate(partition_by_point(image), partition)
    points = Points(image.points.rows.take(pairs.rows, axis=0), pairs.counts)
    return points, pairs.columns.astype(numbers.dtype)


def _record_of(clustering: "Source | Result") -> Record | None:
    """Return the record of how a clustering was made, if it is ours."""
    if isinstance(clustering, Result):
        return clustering.record(clustering.request.provenance())
    path = path_of(clustering)
    record = read_record(path) if path else None
    if record is None:
        return None
    with about(path, "the clustering"):
        check_version({"version": record.version}, RECORD_VERSION)
    return record if isinstance(record.result, dict) else None


def _recorded_reading(record: Record) -> dict[str, object]:
    """Return the reading options that made a picture, with those that its command implied."""
    implied: dict[str, object] = {}
    is_by_palette = (record.result or {}).get("method") == "palette"
    is_by_opaque_palette = is_by_palette and recorded_palette(record).alpha is None
    if is_by_opaque_palette or record.job.task in ("classify", "segment"):
        implied["alpha"] = "cut"
    if record.version < 3:
        implied["as_displayed"] = True
    return implied | record.reading


def _check_made_from(source: Source, clustering: object, record: Record | None) -> None:
    """Refuse a picture whose record shows that it came from another file."""
    if record and paths_of(source) and record.job.content not in (None, content_digest(source)):
        with about(clustering, "the clustering"):
            raise InputError(
                "it was made from another image, or another version of this one; "
                "to score it anyway, choose `centers=`"
            )
