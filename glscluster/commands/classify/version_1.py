"""The light that classes of version 1 were fitted in, which holds no histogram to match.

They evened out a plain background with a quadratic surface, and let the logarithm's offset follow a
colour image's exposure. Pixels are then labelled as with any other classes.
"""

import numpy as np
from numpy import ndarray

from glscluster.commands.classify.discriminant import Logarithm
from glscluster.commands.classify.light import NODES, Light
from glscluster.commands.classify.model import Classes
from glscluster.core.points import spread_over
from glscluster.image.image import Image


def suited(
    classes: Classes, image: Image, units: tuple[float, float], is_fixed: bool
) -> tuple[Light, Logarithm]:
    """Return the correction and the logarithm for an image.

    Parameters
    ----------
    classes
        Of version 1.
    image
        The image.
    units
        The gain and the bias from its units to those of the classes.
    is_fixed
        Whether its light is to be left as it is.
    """
    even = Light.even(image.points.width)
    logarithm = classes.logarithm
    if is_fixed:
        return even.then(*units), logarithm
    if classes.is_colour:
        logarithm = logarithm._replace(offset=logarithm.offset * _exposure(classes, image, units))
    return (_background(image) or even).then(*units), logarithm


def _exposure(classes: Classes, image: Image, units: tuple[float, float]) -> float:
    """Return how much brighter an image's pixels are than the means of their classes."""
    places = image.counted.places_of(spread_over(len(image.counted), 4000))
    rows = image.points.rows[places[places < len(image.points)]] * float(units[0]) + units[1]
    labels = classes.discriminant.labels(classes.logarithm(rows))
    expected = (classes.members.centers[labels] - classes.logarithm.black).sum(axis=1)
    ratios = (rows - classes.logarithm.black).sum(axis=1)[expected > 0] / expected[expected > 0]
    return float(np.clip(np.median(ratios), 0.1, 10)) if len(ratios) else 1.0


def _background(image: Image) -> Light | None:
    """Return the correction, if most of the image is a plain but unevenly lit ground for things."""
    points = image.points
    if points.width > 4 or points.total < 2500 or min(image.shape) < 16:
        return None
    chosen = spread_over(len(image.counted) - 1, 3000)
    places = [image.counted.places_of(chosen + step) for step in (0, 1)]
    inside = np.maximum(*places) < len(points)
    if inside.sum() < 150:
        return None
    rows, beside = (points.rows[each[inside]].astype(float) for each in places)
    terms = _terms(*np.divmod(chosen[inside], image.shape[1]) / np.array(image.shape)[:, None])
    greys = rows.mean(axis=1)

    errors = np.abs(greys - np.median(greys))
    for _ in range(8):  # Least trimmed squares.
        kept = errors <= np.quantile(errors, 0.6)
        surface = np.linalg.lstsq(terms[kept], rows[kept])[0]
        fitted = terms @ surface.mean(axis=1)
        errors = np.abs(greys - fitted)
    noise = max(float(np.median(np.abs(greys - beside.mean(axis=1)))), image.scale.step / 2)
    rise = np.ptp(np.quantile(fitted[kept], [0.01, 0.99]))
    error = errors[kept].max()
    is_thing = errors > 5 * max(error, noise)
    if rise <= 3 * noise or error > max(2 * noise, 0.03 * rise) or is_thing.mean() < 0.0003:
        return None

    level = np.median(terms[kept] @ surface, axis=0)
    light = _terms(*np.indices((NODES, NODES)) / (NODES - 1)) @ surface
    if (greys > fitted)[is_thing].mean() > 0.5 or fitted.min() <= 0:  # A glow adds.
        return Light(np.ones(light.shape), level - light)
    return Light(level / np.maximum(light, level / 10 + 1e-30), np.zeros(light.shape))


def _terms(down: ndarray, across: ndarray) -> ndarray:
    """Return the six terms of a quadratic, along a new last axis."""
    y = down - 0.5
    x = across - 0.5
    return np.stack([y**0, y, x, y * y, x * y, x * x], axis=-1)
