"""Labelling a scene a window at a time, on all cores."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import numpy as np
from numpy import ndarray

from glscluster.image.image import Image, Placement
from glscluster.image.preparing import NoPixelsError
from glscluster.image.source import Scene
from glscluster.image.windows import Shape, Window
from glscluster.labels.label_map import Labelling
from glscluster.labels.tiles import LabelTiles
from glscluster.measures.tally import Tally
from glscluster.palette.palette import Palette

PREVIEW_SIDE = 4096


@dataclass(frozen=True)
class SceneLabelling:
    """What a `Labelling` offers, for labels that are kept in compressed tiles."""

    image: Image  # A sample of the scene.
    palette: Palette
    shape: Shape
    placement: Placement | None
    tally: Tally
    areas: ndarray | None
    levels: list[LabelTiles]

    @cached_property
    def pixel_values(self) -> ndarray:
        return self.levels[0].get()

    @property
    def picture_values(self) -> ndarray:
        return next(level for level in self.levels if max(level.shape) <= PREVIEW_SIDE).get()

    @property
    def labels_by_pixel(self) -> ndarray:
        labels = self.pixel_values.astype(np.int16)
        labels[labels == len(self.palette)] = -1
        return labels


def label_scene(
    scene: Scene, palette: Palette, label: Callable[[Window], Labelling], folder: Path | None
) -> SceneLabelling:
    """Tiles that outgrow memory go to `folder`."""
    tiles = LabelTiles(scene.shape, scene.tile, np.dtype(np.uint8), folder)

    def work(window: Window) -> tuple[Tally, ndarray | None] | None:
        try:
            labelling = label(window)
        except NoPixelsError:
            tiles.put(window, np.full(window.shape, len(palette), np.uint8))
            return None
        tiles.put(window, labelling.pixel_values)
        return labelling.tally, labelling.areas

    parts = filter(None, scene.map(work, "Labelling"))
    tally, areas = next(parts)
    for more, more_areas in parts:
        tally, areas = tally + more, None if areas is None else areas + more_areas
    levels = tiles.with_overviews()
    return SceneLabelling(scene.sample, palette, scene.shape, scene.placement, tally, areas, levels)
