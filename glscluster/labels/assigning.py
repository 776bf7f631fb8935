"""Giving pixels their labels: by the nearest centre, and a window at a time."""

import dataclasses
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from glscluster.core.labelling import nearest
from glscluster.core.points import Points
from glscluster.image.image import Image
from glscluster.image.preparing import NoPixelsError
from glscluster.image.source import ImageSource, StreamedSource
from glscluster.image.windows import Window
from glscluster.labels.label_map import LabelMap, PointLabels, TiledLabels
from glscluster.labels.tiles import LabelTiles
from glscluster.measures.formulas import PEAK
from glscluster.measures.tally import Tally
from glscluster.palette.palette import NEARLY_OPAQUE, TRANSPARENT, Palette

if TYPE_CHECKING:
    from glscluster.palette.fitting import Fit


def label_source(
    source: ImageSource,
    palette: Palette,
    label: Callable[[Window], PointLabels],
    scratch: Path | None,
) -> tuple[LabelMap, Tally | None]:
    """Join the labels that `label` gives each window.

    A streamed image is gone afterwards, so its tally against `palette` is made on the way, and
    returned too. Tiles that outgrow memory go to the folder `scratch`.
    """
    if not isinstance(source, StreamedSource):
        return label(Window.whole(source.shape)), None
    k = len(palette)
    tiles = LabelTiles(source.shape, source.tile, np.dtype(np.uint8), scratch)

    def store(window: Window) -> Tally | None:
        try:
            part = label(window)
        except NoPixelsError:
            tiles.put(window, np.full(window.shape, k, np.uint8))
            return None
        tiles.put(window, part.read())
        return tally_of(part, palette)

    tallies = filter(None, source.map(store, "Labelling"))
    first = next(tallies)
    total = sum(tallies, first)
    return TiledLabels(source.sample, k, tiles), total


def tally_of(label_map: PointLabels, palette: Palette) -> Tally:
    """Add up each label's pixels and their distances from its centre."""
    image = with_alpha_if_needed(label_map.image, palette)
    has_alpha = image.layout.has_alpha
    centres = palette.rows(with_alpha=has_alpha)
    return Tally.of(image.points, label_map.labels, centres, palette.space(with_alpha=has_alpha))


def label_fitted(image: Image, fit: "Fit") -> PointLabels:
    """Label the image that a palette was fitted to, with the fit's own labels if it has them."""
    if fit.labels is None:
        return label_nearest(image, fit.palette)
    return PointLabels(image, len(fit.palette), fit.labels)


def label_nearest(image: Image, palette: Palette, has_excluded: bool | None = None) -> PointLabels:
    """Give each pixel the number of its nearest centre.

    Where the whole image `has_excluded` pixels, those nearer still to transparent join them,
    unless that would cut a hole in something solid.
    """
    if has_excluded is None:
        has_excluded = image.excluded_pixels > 0
    image = with_alpha_if_needed(image, palette)
    k = len(palette)
    has_alpha = image.layout.has_alpha
    centres = palette.rows(with_alpha=has_alpha)
    space = palette.space(with_alpha=has_alpha)
    if not (has_alpha and has_excluded):
        return PointLabels(image, k, nearest(image.points, centres, space))
    labels = nearest(image.points, np.vstack([centres, TRANSPARENT]), space)
    holes = np.flatnonzero((labels == k) & (image.points.rows[:, 3] >= NEARLY_OPAQUE))
    if len(holes):
        labels[holes] = nearest(image.points.take(holes), centres, space)
    visible = labels < k
    if not visible.any():
        raise NoPixelsError("every pixel is nearer to transparent than to any of the colours")
    return PointLabels(image if visible.all() else image.only(visible), k, labels[visible])


def with_alpha_if_needed(image: Image, palette: Palette) -> Image:
    """Return the image with an alpha column of 255s, if only the palette is translucent."""
    if palette.alpha is None or image.layout.has_alpha:
        return image
    points = image.points
    rows = np.hstack([points.rows, np.full((len(points), 1), PEAK, np.uint8)])
    counted = dataclasses.replace(image.counted, points=Points(rows, points.weights))
    layout = image.layout._replace(has_alpha=True)
    return dataclasses.replace(image, counted=counted, layout=layout)
