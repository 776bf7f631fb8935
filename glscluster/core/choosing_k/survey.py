"""What the layout of a picture says about its colours, and the rule for k that follows from it.

The mixture is fitted to the colours of all the pixels, which no flip or turn changes. A survey adds
what they cannot show: which colours are blends on edges, how much is noise, and whether surfaces
are flat, as in a map, or textured, as in a photograph.
"""

import dataclasses
import math
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from numpy import ndarray

from glscluster.core.choosing_k.appearance import Appearance
from glscluster.core.choosing_k.rules import Constants, PictureRule
from glscluster.core.choosing_k.selection import (
    MAX_AXES,
    Cells,
    Selection,
    mean_by_cell,
    select_for_cells,
)
from glscluster.core.points import Points

SITES = 96**2
PRIOR_SITES = 0.75  # What is assumed of a colour counts as so many sites.
NEGLIGIBLE_FLATNESS = 0.02  # Below this, blends would be weighed down too little to matter.


@dataclass(frozen=True)
class Survey:
    """Pixels on a lattice, each compared with its neighbours. All the measures are distances."""

    sites: Points  # Their weights sum to the number of pixels.
    depths: ndarray  # How far each lies between two opposite neighbours: a blend is deep.
    contrasts: ndarray  # How far each is from its most different next neighbour.
    noise: float  # How far a typical pixel is from its true colour.
    texture: float  # How far the colour typically drifts over a 24th of the picture.
    step: float  # Between 8-bit levels; 0 for deeper samples.

    def converted(self, convert: Callable[[ndarray], ndarray], factor: float) -> "Survey":
        """Return the survey in other coordinates, where distances are `factor` times as long."""
        return dataclasses.replace(
            self,
            sites=Points(convert(self.sites.rows), self.sites.weights),
            depths=self.depths * factor,
            contrasts=self.contrasts * factor,
            noise=self.noise * factor,
            texture=self.texture * factor,
            step=self.step * factor,
        )


def select_for_picture(
    cells: Cells, survey: Survey, max_k: int, columns: Constants
) -> tuple[Selection, Appearance]:
    """Choose the number of classes among a picture's `cells`, which have black at zero.

    The constants lie between the flat and the photographic `columns`, as the texture says. The
    mixtures are in the coordinates of the `Appearance` that is returned with them.
    """
    flat, photograph, constants = columns
    flatness = _flatness(cells, survey, constants)

    # A flat surface may be unevenly lit, so its width is judged against its brightness.
    extent = math.hypot(cells.spread, *cells.mean)
    flat = flat._replace(
        width_charge=flat.width_charge * (cells.spread / (extent or 1)) ** 2,
        min_share=max(flat.min_share, constants.min_pixels / survey.sites.total),
    )
    # More bands share the spread among more axes, so each axis is blurred less.
    axes = min(max(cells.rows.shape[1], 3), MAX_AXES)
    photograph = photograph._replace(blur=photograph.blur * 3 / axes)

    purity = on_edges = None
    if flatness > NEGLIGIBLE_FLATNESS:
        purity, on_edges = _purity_and_edges(cells, survey, constants)
    appearance = _appearance(cells, 1 - flatness, constants)
    selection = select_for_cells(
        cells.converted(appearance.inward),
        # In a photograph, what differs from pixel to pixel is mostly texture.
        flatness * survey.noise / math.sqrt(cells.rows.shape[1]),
        max_k,
        photograph.towards(flat, flatness),
        purity=purity,
        on_edges=on_edges,
        min_blur=constants.min_levels * survey.step,
    )
    return selection, appearance


def _appearance(cells: Cells, strength: float, constants: PictureRule) -> Appearance:
    """Return a photograph's coordinates at a `strength` of 1, and the colours' own at 0."""
    per_spread = strength / (cells.spread or 1)
    return Appearance(
        level=float(cells.mean.mean()),
        shade_weight=1 - strength * (1 - constants.shade_weight),
        contrast_bend=per_spread / constants.contrast_knee,
        chroma_bend=per_spread / constants.chroma_knee,
    )


def _flatness(cells: Cells, survey: Survey, constants: PictureRule) -> float:
    """Return 1 for a picture of flat colours, falling smoothly to 0 for a photograph."""
    shading = min(constants.light * math.hypot(*cells.mean), constants.max_light * cells.spread)
    rounding = constants.rounding * survey.step
    drift = survey.texture**2 - shading**2 - cells.rows.shape[1] * rounding**2
    if drift <= 0 or not cells.spread:
        return 1.0
    return 1 / (1 + (drift / (constants.texture * cells.spread) ** 2) ** 5)


def _purity_and_edges(cells: Cells, survey: Survey, constants: PictureRule) -> ndarray:
    """Return, for each cell, the share of its sites that are no blends and the share on edges."""
    noise = constants.noise_edge * survey.noise
    blend_depth = constants.blend_depth * cells.spread + noise or 1
    edge_contrast = constants.edge_contrast * cells.spread + noise or 1

    def purity(depths: ndarray) -> ndarray:
        return 1 / (1 + (depths / blend_depth) ** 2) ** 2

    on_edges = 1 - 1 / (1 + (survey.contrasts / edge_contrast) ** 2)
    values = np.array([purity(survey.depths), on_edges])
    # A colour that the sites missed is suspect, unless the picture has no room for blends.
    unseen = max(constants.unseen_purity, float(purity(np.array(cells.spread))))
    prior = np.array([[unseen], [0.5]])
    return mean_by_cell(cells, survey.sites, values, prior=prior, prior_weight=PRIOR_SITES / SITES)
