"""The JSON object that describes a labelled image. Tables and records are made of these."""

from typing import NotRequired, TypedDict

from glscluster.labels.label_map import Labelling
from glscluster.labels.streaming import SceneLabelling
from glscluster.measures.formulas import Metrics, Weights


class Cluster(TypedDict):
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


class Summary(TypedDict, total=False):
    """One that failed has only `image`, `page` and `error`."""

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
    bands: list[int]  # Where there are more than three: what the values of a centre are.
    excluded_pixels: int
    metrics: Metrics
    search: Metrics  # Before k-means, where that undoes the search's objective.
    bytes: int  # These three are `quantize`'s.
    input_bytes: int | None
    unchanged: bool
    clustering: str  # These two are `evaluate`'s.
    centers: str
    clusters: list[Cluster]


def describe(labelling: Labelling | SceneLabelling, cf1_weights: Weights) -> Summary:
    """What any clustering has, ours or not."""
    tally, palette, shape = labelling.tally, labelling.palette, labelling.shape
    layout = labelling.image.layout
    total, means = tally.sizes.sum(), tally.means[:, : layout.width].tolist()
    columns = palette.hex, palette.centers.tolist(), means, tally.sizes.tolist()
    clusters = [
        Cluster(
            index=index,
            name=palette.name(index),
            hex=code,
            center=centre,
            mean=mean if size else None,
            pixels=round(size),
            fraction=float(size / total),
        )
        for index, (code, centre, mean, size) in enumerate(zip(*columns, strict=True))
    ]
    if palette.alpha is not None:
        for cluster, alpha in zip(clusters, palette.alpha.tolist(), strict=True):
            cluster["alpha"] = alpha
    if labelling.placement and labelling.areas is not None:
        for cluster, area in zip(clusters, labelling.areas.tolist(), strict=True):
            cluster["area"], cluster["area_unit"] = area, labelling.placement.unit
    summary = Summary(
        width=shape[1],
        height=shape[0],
        k=len(palette),
        method=None,
        objective=None,
        seed=None,
        color_space=palette.color_space or "rgb",
        palette_id=palette.id,
        excluded_pixels=shape[0] * shape[1] - round(total),
        metrics=tally.metrics(cf1_weights),
        clusters=clusters,
    )
    if layout.width > 3:
        summary["bands"] = list(layout.bands)
    return summary
