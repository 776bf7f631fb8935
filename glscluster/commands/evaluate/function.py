"""`glscluster.evaluate`."""

from collections.abc import Iterable, Sequence
from typing import Unpack, overload

from glscluster.commands.cluster.task import ClusterRequest
from glscluster.commands.compare.options import ks_asked
from glscluster.commands.evaluate.centres import centres_asked
from glscluster.commands.evaluate.scoring import (
    Evaluation,
    check_all_apply,
    evaluate_centres,
    evaluate_clustering,
    evaluate_each_k,
)
from glscluster.files import about
from glscluster.image.options import ReadingOptions
from glscluster.keywords import FittingKeywords, K, sources_in
from glscluster.labels.result import Result
from glscluster.options import Source, sort_keywords
from glscluster.palette.files import PaletteSource
from glscluster.palette.options import FittingOptions
from glscluster.parallel.threads import thread_limit


@overload
def evaluate(
    image: Source,
    clustering: "Source | Result",
    *,
    truth: "Source | Sequence[Source]" = (),
    centers: PaletteSource | None = None,
    jobs: int | None = None,
    **options: Unpack[FittingKeywords],
) -> Evaluation: ...


@overload
def evaluate(
    image: Source,
    *,
    centers: PaletteSource,
    truth: "Source | Sequence[Source]" = (),
    jobs: int | None = None,
    **options: Unpack[FittingKeywords],
) -> Evaluation: ...


@overload
def evaluate(
    image: Source,
    *,
    k: K | Iterable[K] = ...,
    truth: "Source | Sequence[Source]" = (),
    jobs: int | None = None,
    **options: Unpack[FittingKeywords],
) -> list[Evaluation]: ...


def evaluate(
    image: Source,
    clustering: "Source | Result | None" = None,
    *,
    k: K | Iterable[K] | None = None,
    truth: "Source | Sequence[Source]" = (),
    centers: PaletteSource | None = None,
    jobs: int | None = None,
    **options: Unpack[FittingKeywords],
) -> Evaluation | list[Evaluation]:
    """Score a clustering of `image`, given as a picture or a label array, by any tool.

    `centers` is "record", "means" or "picture", or the method's own: a palette, or a row for each
    label in the image's units. Given those alone, each pixel goes to the nearest. With neither,
    cluster for each `k` (by default "auto") and return a list. `truth` is one or more reference
    segmentations or BSDS500 `.mat` files, and adds `rand`, `adjusted_rand`, `voi` and `covering`.

    >>> import numpy as np, glscluster
    >>> image = np.array([[0, 10, 200, 210]], np.uint8)
    >>> labels = np.array([[0, 0, 1, 1]])
    >>> scores = glscluster.evaluate(image, labels, truth=labels).metrics
    >>> scores["mse"], scores["rand"]
    (75.0, 1.0)
    >>> glscluster.evaluate(image, centers=[0, 200]).metrics["mse"]
    150.0
    >>> [each.metrics["mse"] for each in glscluster.evaluate(image, k=[2, 4])]
    [75.0, 0.0]
    """
    request = ClusterRequest(image, *sort_keywords(options, FittingOptions, ReadingOptions))
    centres, truths = centres_asked(centers), sources_in(truth)
    has_clustering = clustering is not None
    check_all_apply(request.options, centres, has_k=k is not None, has_clustering=has_clustering)
    with thread_limit(jobs), about(image):
        if clustering is not None:
            return evaluate_clustering(request, clustering, truths, centres)
        if centres is None or isinstance(centres, str):
            return evaluate_each_k(request, ks_asked(k), truths)
        return evaluate_centres(request, centres, truths)
