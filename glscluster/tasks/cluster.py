"""`cluster`: read an image, fit a palette to it or take one, and label it by the nearest centre."""

import dataclasses

from glscluster.colour.palette import Palette
from glscluster.errors import InputError
from glscluster.io.images import read_image
from glscluster.options.checks import MOST_CLUSTERS
from glscluster.options.reading import ReadingOptions
from glscluster.pixels.image import Image
from glscluster.pixels.pooling import PixelSet, far_from
from glscluster.tasks.fitting import Fit, fit
from glscluster.tasks.labelling import Labelling
from glscluster.tasks.request import Request
from glscluster.tasks.result import Result


def cluster_image(request: Request, image: Image | None = None) -> Result:
    """`image` spares reading the source again."""
    image = image or read_image(request.source, _reading_for(request))
    if request.palette is not None:
        palette = _suited(request.palette, image, request.reading)
        fitted = Fit(palette, notices=far_from(palette, image))
        return Result(request, Labelling.nearest(image, fitted.palette), fitted)

    k = request.options.k
    needs_strays = k != "auto" and len(image.points) - len(image.strays) < k
    pixels = PixelSet.of(image, surveyed=k == "auto", with_strays=needs_strays)
    fitted = fit(pixels, request.options)
    palette = with_reading(fitted.palette, request.reading)
    if fitted.labels is None or pixels.points is not image.points:
        return Result(request, Labelling.nearest(image, palette), fitted)
    return Result(request, Labelling(image, palette, fitted.labels), fitted)


def with_reading(palette: Palette, reading: ReadingOptions) -> Palette:
    """Note in the palette the options that decide what its columns are."""
    return dataclasses.replace(palette, reading={"bands": reading.bands, "icc": reading.icc})


def _reading_for(request: Request) -> ReadingOptions:
    """Opaque colours cannot show opacity, so they label a translucent pixel by its colour."""
    if request.palette is None or request.palette.alpha is not None or request.is_shared:
        return request.reading
    return request.reading.inheriting({"alpha": "cut"})


def _suited(palette: Palette, image: Image, reading: ReadingOptions) -> Palette:
    if len(palette) + (image.excluded_pixels > 0) > MOST_CLUSTERS:
        raise InputError(
            f"excluded pixels need an entry of their own, and the palette has all {MOST_CLUSTERS}; "
            "remove one colour"
        )
    return palette.suited_to(image.scale, image.layout.width, range_given=bool(reading.range))
