"""What choosing k needs to know about the pixels of an image, or of many."""

import dataclasses
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

from numpy import ndarray

from glscluster.core.cloud import Cloud
from glscluster.core.points import Points, spread_over

SPACED_AREAS = 5000


@dataclass(frozen=True)
class Survey:
    """Weights are in pixels. An area is a fixed share of its image, whatever the resolution."""

    pixels: Points  # Single pixels, less those on blurred edges: a blend is no class.
    areas: Points  # The means of small areas, which overlap.
    deviations: ndarray  # Within each area.
    noise: float  # The deviation of a feature from one pixel to the next.
    step: float  # Between 8-bit levels; 0 for deeper samples.
    has_structure: bool  # More than noise and a slow change of the light.
    tiles: ndarray | None = None  # The numbers of areas that cover one image without overlap.

    @cached_property
    def spaced_areas(self) -> Points:
        """Enough to stand for all."""
        spaced = spread_over(len(self.areas), SPACED_AREAS) if self.tiles is None else self.tiles
        return self.areas.take(spaced)

    @cached_property
    def area_cloud(self) -> Cloud:
        return Cloud.of(self.spaced_areas)

    def converted(self, convert: Callable[[ndarray], ndarray], factor: float) -> "Survey":
        """In other coordinates, where distances are about `factor` times as long."""
        return dataclasses.replace(
            self,
            pixels=Points(convert(self.pixels.rows), self.pixels.weights, self.pixels.codes),
            areas=Points(convert(self.areas.rows), self.areas.weights),
            deviations=self.deviations * factor,
            noise=self.noise * factor,
            step=self.step * factor,
        )
