"""`glscluster.evaluate`."""

from collections.abc import Callable
from typing import Any, Concatenate, ParamSpec, Protocol, cast, overload

from glscluster.batch.request import one_source, sources_in
from glscluster.commands.evaluate.centres import centres_asked
from glscluster.commands.evaluate.options import EvaluateOptions
from glscluster.commands.evaluate.task import Evaluation, Scoring
from glscluster.commands.result import Result
from glscluster.files import about
from glscluster.image.options import ReadingOptions
from glscluster.options import Source, with_keywords_of
from glscluster.palette.palette import Palette
from glscluster.parallel.threads import thread_limit

Keywords = ParamSpec("Keywords")


class _Evaluate(Protocol[Keywords]):
    """The type of `evaluate`, which returns a list only if it fits the clusterings itself."""

    @overload
    def __call__(  # type: ignore[overload-overlap]
        self,
        image: Source,
        clustering: "Source | Result",
        *args: Keywords.args,
        **options: Keywords.kwargs,
    ) -> Evaluation: ...

    @overload
    def __call__(  # type: ignore[overload-overlap]
        self, image: Source, *, centers: "Source | Palette", **options: Any
    ) -> Evaluation: ...

    @overload
    def __call__(
        self, image: Source, *args: Keywords.args, **options: Keywords.kwargs
    ) -> list[Evaluation]: ...


def _overloaded(function: Callable[Concatenate[Source, Keywords], object]) -> _Evaluate[Keywords]:
    return cast("_Evaluate[Keywords]", function)


@_overloaded
@with_keywords_of(EvaluateOptions)
def evaluate(image: Source, options: EvaluateOptions) -> Evaluation | list[Evaluation]:
    """Score a clustering of an image, made by any tool, or some centres, or our own fits.

    `truth` adds `rand`, `adjusted_rand`, `voi`, `covering`, `gce` and `bde` to the measures. A mask
    adds `iou`, `dice`, `cover_error`, `object_f1` and `count_error`.

    Parameters
    ----------
    image
        A file or an array or, with `stack`, the files of its bands.
    {options}

    Returns
    -------
    Evaluation or list of Evaluation
        One for a `clustering` or `centers`. With neither, a list with one for each `k`.

    Examples
    --------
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
    has_clustering = options.clustering is not None
    options.check_all_apply(has_clustering=has_clustering)
    reading = options.only(ReadingOptions)
    centres = centres_asked(options)
    scoring = Scoring(one_source(image, reading), reading, sources_in(options.truth), options)
    with thread_limit(options.jobs), about(image):
        evaluations = scoring.evaluate(options.clustering, centres)
    return evaluations[0] if has_clustering or centres is not None else evaluations
