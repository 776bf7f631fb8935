"""The keywords that several functions share, spelled out for type checkers and editors."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any, Literal, TypedDict

from glscluster.files import path_of
from glscluster.measures.formulas import Weights
from glscluster.optimizers.search import Optimizer
from glscluster.options import Source

K = int | Literal["auto"]
Method = str | Callable[..., object] | Optimizer


class ReadingKeywords(TypedDict, total=False):
    mask: "Source | None"
    ignore_color: str | Sequence[str]
    bands: Sequence[int] | str | None
    show: Sequence[int] | None
    page: int | None
    level: int
    range: Sequence[float] | None
    icc: bool
    alpha: Literal["soft", "all", "cut"]
    pixel_size: str | None
    max_pixels: int


class SearchKeywords(ReadingKeywords, total=False):
    """Those that `compare` shares."""

    weights: Weights
    population: int
    evaluations: int
    set: Mapping[str, float]
    init: Literal["uniform", "kmeans++", "own"] | None
    seed: int


class FittingKeywords(SearchKeywords, total=False):
    max_k: int
    method: Method
    objective: Literal["mse", "cf1", "cf2", "cf3", "db"]
    refine: bool
    effort: Literal["fast", "normal", "best"]
    color_space: Literal["rgb", "lab", "oklab"]
    keep: str | Sequence[str]


def sources_in(given: Any) -> list[Source]:
    """One path or array, or several."""
    if given is None:
        return []
    is_one = path_of(given) or isinstance(given, bytes) or hasattr(given, "__array_interface__")
    return [given] if is_one else list(given)
