"""The JSON object that describes a labelled image. Tables and records are made of these."""

from typing import TYPE_CHECKING, Any, NotRequired, TypedDict

from glscluster.labels.assigning import label_nearest, tally_of
from glscluster.labels.label_map import LabelMap
from glscluster.measures.formulas import Metrics, Overlap, Weights
from glscluster.measures.tally import Tally
from glscluster.palette.palette import Palette

if TYPE_CHECKING:
    from glscluster.palette.fitting import Fit
    from glscluster.palette.options import FittingOptions


class Cluster(TypedDict):
    """The JSON object of one cluster, class or region."""

    index: int
    name: str
    hex: str
    center: list[float]
    mean: list[float] | None
    pixels: int
    fraction: float | None  # A background has none.
    alpha: NotRequired[float]
    area: NotRequired[float]
    area_unit: NotRequired[str | None]
    objects: NotRequired[int | None]
    debris: NotRequired[int | None]
    median_area: NotRequired[float | None]


class Summary(TypedDict, total=False):
    """The JSON object of one image. One that failed has only `image`, `page` and `error`."""

    image: str
    page: int
    error: str
    output: str
    seconds: float | None
    width: int
    height: int
    k: int
    method: str | None
    objective: str | None
    seed: int | None
    color_space: str
    palette_id: str
    bands: list[int]  # Where a centre's values are not red, green and blue: what they are.
    band_names: list[str]
    guidance_rounds: int
    misfit: float | None
    agreement: float | None  # These two come with classes from marks.
    uncertainty: float | None
    notes: list[str]
    shares_grid: bool  # With another input, so that their areas must not be added up.
    excluded_pixels: int
    metrics: Metrics
    search: Metrics  # Before k-means, where that undoes the search's objective.
    bytes: int  # These three are `quantize`'s.
    input_bytes: int | None
    unchanged: bool
    clustering: str  # These two are `evaluate`'s.
    centers: str
    overlap: Overlap  # With a mask, if `evaluate` had one.
    object_scales: list[dict[str, Any] | None]  # These two have an entry for each class.
    object_sizes: list[list[int]]  # How many have 1 pixel, 2 to 3, 4 to 7, and so on.
    clusters: list[Cluster]


def describe(label_map: LabelMap, palette: Palette, tally: Tally, cf1_weights: Weights) -> Summary:
    """Describe any labelling, ours or not, from its tally against the palette's centres."""
    height, width = label_map.shape
    layout = label_map.image.layout
    summary = Summary(
        width=width,
        height=height,
        k=len(palette),
        method=None,
        objective=None,
        seed=None,
        color_space=palette.color_space or "rgb",
        palette_id=palette.id,
        excluded_pixels=height * width - round(tally.sizes.sum()),
        metrics=tally.metrics(cf1_weights),
    )
    if layout.width != 3:
        summary["bands"] = list(layout.bands)
    if layout.names:
        summary["band_names"] = list(layout.names)
    summary["clusters"] = _clusters(label_map, palette, tally)
    return summary


def describe_search(label_map: LabelMap, fit: "Fit", options: "FittingOptions") -> Summary:
    """Describe the search that found the centres."""
    summary = Summary(
        method=options.method,
        objective=options.objective,
        seed=options.seed,
        guidance_rounds=fit.guidance_rounds,
    )
    if fit.unrefined is not None and options.objective != "mse" and not label_map.is_streamed:
        before = label_nearest(label_map.image, fit.unrefined)
        summary["search"] = tally_of(before, fit.unrefined).metrics(options.weights)
    return summary


def _clusters(label_map: LabelMap, palette: Palette, tally: Tally) -> list[Cluster]:
    """Describe each label."""
    codes = palette.hex
    centres = palette.centers.tolist()
    means = tally.means[:, : label_map.image.layout.width].tolist()
    total = float(tally.sizes.sum())
    placement = label_map.image.placement
    areas = label_map.areas(tally.sizes)
    clusters = []
    for index, size in enumerate(tally.sizes.tolist()):
        cluster = Cluster(
            index=index,
            name=palette.name(index),
            hex=codes[index],
            center=centres[index],
            mean=means[index] if size else None,
            pixels=round(size),
            fraction=size / total,
        )
        if palette.alpha is not None:
            cluster["alpha"] = float(palette.alpha[index])
        if placement and areas is not None:
            cluster["area"] = float(areas[index])
            cluster["area_unit"] = placement.unit
        clusters.append(cluster)
    return clusters
