"""Run as a process during a first command, this compiles the kernels that a search needs last.

numba compiles one kernel at a time, so a second core would otherwise be idle. The command finds
these in the cache when it gets to them, or else compiles them itself.
"""

import numpy as np

from glscluster.core.cloud import Cloud
from glscluster.core.kernels.blocks import empty_blocks
from glscluster.core.kernels.kmeans import NO_SHAKES
from glscluster.core.points import Points
from glscluster.image.colour.scale import Scale
from glscluster.image.colour.spaces import Space
from glscluster.measures.formulas import CF1_WEIGHTS
from glscluster.measures.tally import Tally


def rehearse() -> None:
    blocks = empty_blocks(1, 3, np.float32)
    weights = np.ones(1)
    centres = np.eye(2, 3)
    blocks.values[:] = blocks.boxes[:] = 0
    cloud = Cloud(blocks, weights)
    cloud.improve(centres, NO_SHAKES, np.zeros((1, 3)), 10)
    points = Points(np.zeros((1, 3), np.uint8), weights)
    Tally.of(points, np.zeros(1, np.int32), centres, Space("rgb", Scale())).metrics(CF1_WEIGHTS)
