"""The weights of the cues in the cost of a merge, which `benchmarks/fit_regions.py` fits."""

from typing import NamedTuple

import numpy as np
from numpy import ndarray

from glscluster.commands.segment.kernels import CUES


class MergeCostModel(NamedTuple):
    """The cost of a merge as a sum of `kernels.CUES`."""

    weights: ndarray  # (2, cues): for regions of a middling size, and the change with size.
    limit: float  # Merging stops, by default, at this cost.


def _model(limit: float, by_cue: dict[str, tuple[float, float]]) -> MergeCostModel:
    """Return the model with each cue's weight and its change with size."""
    return MergeCostModel(np.array([by_cue[cue] for cue in CUES], np.float32).T.copy(), limit)


# fmt: off
DRAFT = _model(1.0, {
    "colours": (0.746, 0.212),
    "textures": (0.301, -0.206),
    "lightness": (-0.071, -0.033),
    "hue": (-0.070, -0.037),
    "step": (0.815, 0.183),
    "slope": (0.111, -0.111),
    "contrast": (0.439, 0.205),
    "wide contrast": (0.593, 0.114),
    "wide texture": (0.165, 0.008),
    "share of the perimeter": (-0.529, -0.173),
    "imbalance": (0.282, 0.197),
    "frame": (-0.645, -0.514),
    "height": (0.286, 0.575),
    "drafts": (0.000, 0.000),
    "size": (0.710, 0.315),
})
FINAL = _model(0.75, {
    "colours": (0.338, 0.131),
    "textures": (0.214, -0.181),
    "lightness": (-0.040, 0.005),
    "hue": (-0.052, -0.002),
    "step": (0.484, 0.150),
    "slope": (-0.055, -0.144),
    "contrast": (0.260, 0.204),
    "wide contrast": (0.241, 0.092),
    "wide texture": (0.042, 0.008),
    "share of the perimeter": (-0.335, -0.106),
    "imbalance": (0.188, 0.096),
    "frame": (-0.264, -0.425),
    "height": (-0.075, 0.525),
    "drafts": (0.596, -0.026),
    "size": (0.384, 0.154),
})
