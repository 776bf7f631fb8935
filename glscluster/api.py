"""The Python functions. Their keywords mirror the commands' options."""

import os
from collections.abc import Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any, Literal, TypedDict, Unpack, overload

from glscluster.clusterer import cluster_image
from glscluster.errors import GlsclusterError, InputError, OptionError
from glscluster.images.decoding import path_of
from glscluster.images.palette import Palette
from glscluster.images.palette_files import PaletteSource, load_palette
from glscluster.images.palette_files import save_palette as save_palette
from glscluster.images.reading import about
from glscluster.measures import Weights
from glscluster.plan import Plan
from glscluster.request import Request
from glscluster.result import Result
from glscluster.settings import Source, fitting_options, split_options
from glscluster.studies.comparison import Comparison, entries_for
from glscluster.studies.evaluation import Evaluation, evaluate_clustering, evaluate_each_k
from glscluster.studies.events import Watcher
from glscluster.studies.executors import open_pool
from glscluster.studies.shared_palette import Contribution, contribute, fit_shared
from glscluster.studies.study import Study
from glscluster.threads import thread_limit

K = int | Literal["auto"]


class ReadingOptions(TypedDict, total=False):
    mask: "Source | None"
    ignore_color: str | Sequence[str]
    bands: Sequence[int] | None
    page: int | None
    range: Sequence[float] | None
    icc: bool
    max_pixels: int


class SharedOptions(ReadingOptions, total=False):
    weights: Weights
    population: int
    evaluations: int
    set: Mapping[str, float]
    init: Literal["uniform", "kmeans++"] | None
    seed: int


class Options(SharedOptions, total=False):
    max_k: int
    method: str
    objective: Literal["mse", "cf1", "cf2", "cf3", "db"]
    refine: bool
    effort: Literal["fast", "normal", "best"]
    color_space: Literal["rgb", "lab", "oklab"]


class StudyOptions(SharedOptions, total=False):
    k: int
    runs: int
    methods: str | Sequence[str]
    objectives: str | Sequence[str]
    exact: bool
    against: str | None


def cluster(
    image: Source,
    k: K = "auto",
    *,
    palette: PaletteSource | None = None,
    jobs: int | None = None,
    **options: Unpack[Options],
) -> Result:
    """Cluster the colours of an image file, or of a (height, width[, channels]) array.

    With `palette` (a `Palette`, a file or hex colours) nothing is fitted. `jobs` limits the
    threads, and never changes the result. The method is that of Shahrian and Khalilian (2025).

    >>> import numpy as np, glscluster
    >>> image = np.array([[[250, 0, 0], [254, 0, 0]], [[0, 0, 90], [0, 0, 80]]], np.uint8)
    >>> result = glscluster.cluster(image, k=2)
    >>> result.palette.hex, result.labels.tolist(), result.metrics["mse"]
    (['#000055', '#fc0000'], [[1, 1], [0, 0]], 14.5)
    """
    request = Request(image, *fitting_options({"k": k, **options}))
    if palette is not None:
        request = request.with_palette(load_palette(palette))
    with thread_limit(jobs), about(image):
        return cluster_image(request)


def fit_palette(
    images: "Source | Iterable[Source]",
    k: K = "auto",
    *,
    weight_by: Literal["pixel", "image"] = "pixel",
    jobs: int | None = None,
    **options: Unpack[Options],
) -> Palette:
    """One palette for several files, folders or arrays, to pass to `cluster` as `palette=`.

    >>> import numpy as np, glscluster
    >>> dark, light = np.full((4, 4), 20, np.uint8), np.full((4, 4), 200, np.uint8)
    >>> palette = glscluster.fit_palette([dark, light], k=2)
    >>> glscluster.cluster(light, palette=palette).fractions.tolist()
    [0.0, 1.0]
    """
    settings, reading = fitting_options({"k": k, **options})
    entries = entries_for(_listed(images), [], reading, recursive=False, output=None)

    def contributions(found: Iterable[Contribution | GlsclusterError]) -> Iterator[Contribution]:
        for entry, each in zip(entries, found, strict=True):
            if entry.error or isinstance(each, GlsclusterError):
                raise InputError(f"{entry.name}: {entry.error or each}")
            yield each

    with thread_limit(jobs), open_pool(len(entries)) as pool:
        found = pool.map(
            contribute, (Request(entry.source, settings, entry.reading) for entry in entries)
        )
        fitted = fit_shared(contributions(found), settings, reading, weight_by)
    if fitted is None:
        raise OptionError("there are no images to fit a palette to")
    return fitted.labelling.palette


@overload
def evaluate(
    image: Source,
    clustering: "Source | Result",
    *,
    truth: "Source | Sequence[Source]" = (),
    centers: Literal["record", "means", "picture"] | None = None,
    jobs: int | None = None,
    **options: Unpack[Options],
) -> Evaluation: ...


@overload
def evaluate(
    image: Source,
    *,
    k: K | Iterable[int] = "auto",
    truth: "Source | Sequence[Source]" = (),
    jobs: int | None = None,
    **options: Unpack[Options],
) -> list[Evaluation]: ...


def evaluate(
    image: Source,
    clustering: "Source | Result | None" = None,
    *,
    k: K | Iterable[int] = "auto",
    truth: "Source | Sequence[Source]" = (),
    centers: Literal["record", "means", "picture"] | None = None,
    jobs: int | None = None,
    **options: Unpack[Options],
) -> Evaluation | list[Evaluation]:
    """Score a clustering of `image`, given as a picture or a label array, by any tool.

    Without one, cluster for each `k` and return a list. `truth` is one or more reference
    segmentations, and adds `rand`, `adjusted_rand` and `voi` to the metrics.

    >>> import numpy as np, glscluster
    >>> image = np.array([[0, 10, 200, 210]], np.uint8)
    >>> labels = np.array([[0, 0, 1, 1]])
    >>> scores = glscluster.evaluate(image, labels, truth=labels).metrics
    >>> scores["mse"], scores["rand"]
    (75.0, 1.0)
    >>> [each.metrics["mse"] for each in glscluster.evaluate(image, k=[2, 4])]
    [75.0, 0.0]
    """
    request, truths = Request(image, *fitting_options(options)), _listed(truth)
    if clustering is not None and k != "auto":
        raise OptionError("give a clustering or k, not both")
    with thread_limit(jobs), about(image):
        if clustering is None:
            ks = list(k) if isinstance(k, Iterable) and not isinstance(k, str) else [k]
            return evaluate_each_k(request, ks, truths)
        return evaluate_clustering(request, clustering, truths, centers)


def compare(
    images: "Source | Iterable[Source]",
    output: str | os.PathLike[str] | None = None,
    *,
    truth: "Source | Sequence[Source]" = (),
    recursive: bool = False,
    resume: bool = False,
    force: bool = False,
    scheduler: str | None = None,
    jobs: int | None = None,
    **options: Unpack[StudyOptions],
) -> Study:
    """Run the paper's study on files, folders or arrays. Files are written only with `output`.

    >>> import numpy as np, glscluster
    >>> image = np.random.default_rng(0).integers(256, size=(20, 20, 3), dtype=np.uint8)
    >>> study = glscluster.compare(image, methods=["de", "gls-egpc"], objectives=["cf2"], runs=2)
    >>> study, study.runs[0]["evaluations"]
    (Study(1 image(s), 2 methods, 4 runs), 2500)
    """
    plan, reading = split_options(options, Plan)
    folder = None if output is None else Path(output)
    entries = entries_for(
        _listed(images), _listed(truth), reading, recursive=recursive, output=folder
    )
    if not entries:
        raise OptionError("there are no images to compare on")
    with thread_limit(jobs):
        study = Comparison(entries, plan, Watcher()).run(
            folder, resume=resume, force=force, scheduler=scheduler
        )
    if not study.records:
        raise InputError("; ".join(f"{image}: {error}" for image, error in study.errors.items()))
    return study


def _listed(sources: Any) -> list[Source]:
    """One path or array, or several."""
    if sources is None:
        return []
    return (
        [sources] if path_of(sources) or hasattr(sources, "__array_interface__") else list(sources)
    )
