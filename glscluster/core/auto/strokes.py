"""Colours of a flat picture that fill no area, such as a thin line's or those of a few stars."""

import math

import numpy as np
from numpy import ndarray

from glscluster.core.auto.classes import Classes
from glscluster.core.auto.patches import from_any_blend
from glscluster.core.auto.survey import Survey
from glscluster.core.cloud import Cloud

# Such a colour is this far from any blend: in spreads, 8-bit levels, noises and usual errors.
OFF_OF_SPREAD, OFF_IN_STEPS, OFF_OF_NOISE, OFF_OF_ERROR = 0.5, 50, 8, 4
PALER = (
    0.6  # An ink's centre is a mean of its blends with the paper, so the ink itself lies beyond.
)
# It has this many pixels and, unless the picture would else be blank, this share of them.
LEAST_PIXELS, LEAST_SHARE = 40, 2e-4


def missing_stroke(
    cells: Cloud, centres: ndarray, survey: Survey, classes: Classes
) -> ndarray | None:
    errors, total = np.sqrt(cells.nearest(centres)[1]), cells.weights.sum()
    least_error = max(
        OFF_OF_SPREAD * classes.spread,
        OFF_IN_STEPS * survey.step,
        OFF_OF_NOISE * survey.noise * math.sqrt(cells.width),
        OFF_OF_ERROR * (cells.weights @ errors) / total,
    )
    (far,) = (errors > least_error).nonzero()
    offs = from_any_blend(cells.rows[far], centres, PALER)
    far, offs = far[offs > least_error], offs[offs > least_error]
    rows, weights = cells.rows[far], cells.weights[far]
    least = max(LEAST_PIXELS, LEAST_SHARE * total * (len(centres) > 1))
    for cell in np.argsort(-offs, kind="stable"):
        alike = np.linalg.norm(rows - rows[cell], axis=1) < offs[cell] * 0.75
        if weights[alike].sum() > least:
            return np.average(rows[alike], axis=0, weights=weights[alike])
    return None
