"""Other ways to cut a photograph into regions, to set beside `segment`.

Each `best` had the highest covering of the settings tried, on 20 BSDS500 photographs that are not
among those quoted. Sizes are in pixels of a 481x321 photograph.
"""

import heapq
from collections.abc import Callable
from dataclasses import dataclass
from itertools import product
from typing import Any

import numpy as np
from numpy import ndarray
from scipy import ndimage
from scipy.spatial.distance import cdist
from skimage import color, filters, graph, segmentation

from glscluster import GLSKMeans

Setting = dict[str, Any]

WORDS = 24
SUPERPIXELS = 1500
TEXTURE_BINS = 8
CHROMA_WEIGHT = 1.6


@dataclass(frozen=True)
class Peer:
    segment: Callable[..., ndarray]  # From 8-bit RGB pixels and a setting, to labels from 0.
    grid: list[Setting]
    best: Setting


def every_setting(**values: list[Any]) -> list[Setting]:
    return [dict(zip(values, each, strict=True)) for each in product(*values.values())]


def renumbered(labels: ndarray) -> ndarray:
    return np.unique(labels, return_inverse=True)[1].reshape(labels.shape)


def felzenszwalb(pixels: ndarray, **setting: Any) -> ndarray:
    return renumbered(segmentation.felzenszwalb(pixels, **setting))


def slic_merging(pixels: ndarray, recipe: str, threshold: float, superpixels: int = 400) -> ndarray:
    """SLIC, then one of the recipes of scikit-image's gallery for its region adjacency graph."""
    labels = segmentation.slic(pixels, superpixels, compactness=10, sigma=1, start_label=0)
    return renumbered(GRAPH_RECIPES[recipe](color.rgb2lab(pixels), labels, threshold))


def _cut_by_colour(lab: ndarray, labels: ndarray, threshold: float) -> Any:
    return graph.cut_threshold(labels, graph.rag_mean_color(lab, labels), threshold)


def _normalised_cut(lab: ndarray, labels: ndarray, threshold: float) -> Any:
    similarities = graph.rag_mean_color(lab, labels, mode="similarity", sigma=40)
    return graph.cut_normalized(labels, similarities, threshold, rng=0)


def _merge_by_colour(lab: ndarray, labels: ndarray, threshold: float) -> Any:
    def merge(rag: Any, gone: int, kept: int) -> None:
        node = rag.nodes[kept]
        for key in ("total color", "pixel count"):
            node[key] += rag.nodes[gone][key]
        node["mean color"] = node["total color"] / node["pixel count"]

    def weigh(rag: Any, _: int, kept: int, other: int) -> dict[str, Any]:
        difference = rag.nodes[kept]["mean color"] - rag.nodes[other]["mean color"]
        return {"weight": np.linalg.norm(difference)}

    rag = graph.rag_mean_color(lab, labels)
    return graph.merge_hierarchical(labels, rag, threshold, False, True, merge, weigh)


def _merge_by_border(lab: ndarray, labels: ndarray, threshold: float) -> Any:
    def weigh(rag: Any, gone: int, kept: int, other: int) -> dict[str, Any]:
        borders = [rag[end][other] for end in (gone, kept) if other in rag[end]]
        count = sum(border["count"] for border in borders)
        return {"count": count, "weight": sum(b["count"] * b["weight"] for b in borders) / count}

    edges = np.linalg.norm([filters.sobel(lab[..., band]) for band in range(3)], axis=0)
    rag = graph.rag_boundary(labels, edges)
    return graph.merge_hierarchical(labels, rag, threshold, False, True, lambda *_: None, weigh)


GRAPH_RECIPES = {
    "cut": _cut_by_colour,
    "normalised cut": _normalised_cut,
    "colour": _merge_by_colour,
    "border": _merge_by_border,
}


def histogram_merging(pixels: ndarray, threshold: float) -> ndarray:
    """Merge watershed superpixels by their histograms of palette colours and of gradient."""
    lab = color.rgb2lab(pixels) * [1, CHROMA_WEIGHT, CHROMA_WEIGHT]
    fine, coarse = _gradient(lab, 1), _gradient(lab, 3)
    edges = fine + np.sqrt(3) * coarse
    labels = renumbered(segmentation.watershed(edges, SUPERPIXELS, compactness=0.01))
    contrast = edges / (1 + ndimage.gaussian_filter(edges, 12))
    regions = _region_sums(lab, fine, labels.ravel())
    merged: ndarray = _merge(regions, _border_sums(labels, edges, contrast), threshold)[labels]
    return renumbered(merged)


def _gradient(lab: ndarray, sigma: float) -> Any:
    bands = [ndimage.gaussian_gradient_magnitude(lab[..., band], sigma) for band in range(3)]
    return np.linalg.norm(bands, axis=0)


def _region_sums(lab: ndarray, gradient: ndarray, labels: ndarray) -> ndarray:
    """A row for each: its pixels, and its sums of colour, of texture and of words."""
    count, colours = labels.max() + 1, lab.reshape(-1, 3)

    def histograms(bins: ndarray, width: int) -> ndarray:
        return np.bincount(labels * width + bins, minlength=count * width).reshape(count, width)

    words = GLSKMeans(WORDS, random_state=0).fit(colours)
    gaps = cdist(words.cluster_centers_, words.cluster_centers_)
    spread = np.exp(-0.5 * (gaps / np.median(np.sort(gaps)[:, 1])) ** 2)
    levels = np.log1p(gradient.ravel())
    texture = np.digitize(levels, np.linspace(0, 3, TEXTURE_BINS + 1)[1:-1])
    return np.column_stack(
        [
            np.bincount(labels),
            *(np.bincount(labels, band) for band in colours.T),
            histograms(texture, TEXTURE_BINS),
            histograms(words.labels_, WORDS) @ (spread / spread.sum(axis=1, keepdims=True)),
        ]
    )


def _border_sums(labels: ndarray, edges: ndarray, contrast: ndarray) -> list[dict[int, ndarray]]:
    """For each region and neighbour: their border's length, and its sums of both strengths."""
    places = np.arange(labels.size).reshape(labels.shape)
    pairs = np.hstack([[grid[:-1].ravel(), grid[1:].ravel()] for grid in (places, places.T)])
    pairs = pairs[:, labels.flat[pairs[0]] != labels.flat[pairs[1]]]
    ends, border = np.unique(np.sort(labels.flat[pairs], axis=0), axis=1, return_inverse=True)
    strengths = (np.bincount(border, each.flat[pairs].mean(axis=0)) for each in (edges, contrast))
    sums = np.column_stack([np.bincount(border), *strengths])
    borders: list[dict[int, ndarray]] = [{} for _ in range(labels.max() + 1)]
    for (first, second), row in zip(ends.T.tolist(), sums, strict=True):
        borders[first][second] = borders[second][first] = row
    return borders


def _merge_costs(region: ndarray, others: ndarray, borders: ndarray) -> Any:
    first, second = region[1:] / region[0], others[:, 1:] / others[:, :1]
    colour = ((first[:3] - second[:, :3]) ** 2).sum(axis=1)
    chi = (first[3:] - second[:, 3:]) ** 2 / (first[3:] + second[:, 3:] + 1e-12)
    texture, words = chi[:, :TEXTURE_BINS].sum(axis=1), chi[:, TEXTURE_BINS:].sum(axis=1)
    size = region[0] * others[:, 0] / (region[0] + others[:, 0])
    length, edge, contrast = borders.T
    return (
        np.log(words + 0.08 * texture + 1e-12)
        + 0.35 * np.log(size / 1000)
        - 0.27 * np.log(length / np.sqrt(size))
        - 0.28 * np.log1p(colour)
        + 1.23 * np.log(0.1 + edge / length)
        + 0.28 * np.log(0.05 + contrast / length)
    )


def _merge(superpixels: ndarray, borders: list[dict[int, ndarray]], threshold: float) -> ndarray:
    """The region of each, once no merge is as cheap as `threshold`. A merge makes a new region."""
    regions = np.vstack([superpixels, np.zeros_like(superpixels)])
    owners = np.arange(len(superpixels))
    queue: list[tuple[float, int, int]] = []

    def offer(region: int) -> None:
        if others := [other for other in borders[region] if other < region]:
            shared = np.array([borders[region][other] for other in others])
            costs = _merge_costs(regions[region], regions[others], shared)
            for cost, other in zip(costs.tolist(), others, strict=True):
                heapq.heappush(queue, (cost, region, other))

    for region in range(len(superpixels)):
        offer(region)
    while queue and queue[0][0] <= threshold:
        _, first, second = heapq.heappop(queue)
        if second not in borders[first]:  # One of them has been merged since.
            continue
        new = len(borders)
        borders.append({})
        regions[new] = regions[first] + regions[second]
        del borders[first][second], borders[second][first]
        for old in (first, second):
            owners[owners == old] = new
            for other, sums in borders[old].items():
                del borders[other][old]
                borders[new][other] = borders[other][new] = borders[new].get(other, 0) + sums
            borders[old].clear()
        offer(new)
    return owners


PEERS: dict[str, Peer] = {
    "felzenszwalb": Peer(
        felzenszwalb,
        every_setting(scale=[300, 500, 800], sigma=[0.8, 1.3, 2], min_size=[700, 1500, 4000]),
        best={"scale": 500, "sigma": 1.3, "min_size": 700},
    ),
    "SLIC and graph merging": Peer(
        slic_merging,
        [
            *every_setting(recipe=["cut"], threshold=[6, 8, 10]),
            *every_setting(recipe=["normalised cut"], threshold=[0.001]),
            *every_setting(recipe=["colour"], threshold=[12, 14, 16, 18, 22]),
            *every_setting(recipe=["border"], threshold=[7, 9, 12]),
        ],
        best={"recipe": "colour", "threshold": 16},
    ),
    "histogram merging": Peer(
        histogram_merging, every_setting(threshold=[0.8, 1.36, 1.9]), best={"threshold": 0.8}
    ),
}
