"""Evening out a slow change of light across a plain background, such as paper or a slide."""

import dataclasses
from dataclasses import dataclass

import numpy as np
from numpy import ndarray

from glscluster.core.counting import Counted
from glscluster.core.points import Points, spread_over
from glscluster.image.image import Image
from glscluster.image.windows import Shape

SAMPLE, LEAST_PIXELS, MAX_BANDS = 3000, 2500, 4
BACKGROUND_SHARE, TRIMMINGS = 0.6, 8
# The background is plain if it outliers from a smooth surface by at most this many times its noise,
# or by this share of the surface's rise. That rise must be this many times the noise to matter.
PLAIN_OF_NOISE, PLAIN_OF_RISE, LEAST_RISE = 2.0, 0.03, 3.0
OBJECT_DEVIATIONS, LEAST_OBJECTS = 5, 0.0003


@dataclass(frozen=True)
class Lighting:
    """The background's level in each band, as a quadratic surface."""

    surface: ndarray  # (6, bands)
    level: ndarray  # Its median, to which it is evened.
    is_glow: bool  # Things are brighter than it, as in fluorescence: it adds, and scales none.

    @classmethod
    def of(cls, image: Image) -> "Lighting | None":
        """`None` unless most of the image is a plain, unevenly lit background for some things."""
        counted, points, width = image.counted, image.points, image.shape[1]
        if points.width > MAX_BANDS or points.total < LEAST_PIXELS or min(image.shape) < 16:
            return None
        chosen = spread_over(len(counted) - 1, SAMPLE)
        places = counted.places_of(chosen), counted.places_of(chosen + 1)
        inside = np.maximum(*places) < len(points)
        if inside.sum() < SAMPLE / 20:
            return None
        rows, beside = (points.rows[each[inside]].astype(float) for each in places)
        y, x = np.divmod(chosen[inside], width) / np.array(image.shape)[:, None] - 0.5
        terms, greys = np.column_stack([y**0, y, x, y * y, x * y, x * x]), rows.mean(axis=1)

        # Least trimmed squares, from a level start: a step between two regions then stays a step.
        errors = np.abs(greys - np.median(greys))
        for _ in range(TRIMMINGS):
            kept = errors <= np.quantile(errors, BACKGROUND_SHARE)
            surface = np.linalg.lstsq(terms[kept], rows[kept])[0]
            fitted = terms @ surface.mean(axis=1)
            errors = np.abs(greys - fitted)
        noise = max(float(np.median(np.abs(greys - beside.mean(axis=1)))), image.scale.step / 2)
        rise, error = np.ptp(np.quantile(fitted[kept], [0.01, 0.99])), errors[kept].max()
        is_object = errors > OBJECT_DEVIATIONS * max(error, noise)
        if (
            rise <= LEAST_RISE * noise
            or error > max(PLAIN_OF_NOISE * noise, PLAIN_OF_RISE * rise)
            or is_object.mean() < LEAST_OBJECTS
        ):
            return None
        is_glow = bool((greys > fitted)[is_object].mean() > 0.5) or fitted.min() <= 0
        return cls(surface, np.median(terms[kept] @ surface, axis=0), is_glow)

    def evened(self, image: Image, whole: Shape) -> Image:
        """The image, which may be a part of one of shape `whole`, as it would be in even light."""
        rows = image.samples().astype(np.float32)
        x = (np.arange(image.shape[1])[:, None] + image.corner[1]) / whole[1] - 0.5
        one, by_y, by_x, by_yy, by_xy, by_xx = self.surface
        along, tilt = one + x * (by_x + x * by_xx), by_y + x * by_xy
        for line, samples in enumerate(rows, image.corner[0]):
            y = line / whole[0] - 0.5
            light = along + y * (tilt + y * by_yy)
            if self.is_glow:
                samples += self.level - light
            else:
                samples *= self.level / np.maximum(light, self.level / 10 + 1e-30)
        counted = Counted(Points(rows.reshape(-1, rows.shape[2])))
        if image.included is not None:
            counted = counted.only(image.included.ravel())
        return dataclasses.replace(image, counted=counted, outliers=image.outliers[:0])


def in_even_light(image: Image, lighting: Lighting | None, whole: Shape) -> Image:
    return image if lighting is None else lighting.evened(image, whole)
