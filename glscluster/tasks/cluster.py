"""`cluster`: read an image, fit a palette to it or take one, and label it by the nearest centre."""

import dataclasses

from glscluster.colour.palette import Palette
from glscluster.errors import InputError
from glscluster.io.scenes import Scene, open_source
from glscluster.options.checks import MOST_CLUSTERS
from glscluster.options.reading import ReadingOptions
from glscluster.pixels.image import Image
from glscluster.pixels.pooling import PixelSet, far_from
from glscluster.pixels.windows import Window
from glscluster.tasks.fitting import Fit, fit
from glscluster.tasks.labelling import Labelling
from glscluster.tasks.request import Request
from glscluster.tasks.result import Result
from glscluster.tasks.streaming import label_scene


def cluster_image(request: Request, image: Image | None = None) -> Result:
    """`image` spares reading the source again."""
    if image is None:
        reading = _reading_for(request)
        with open_source(request.source, reading, may_stream=request.may_stream) as found:
            if isinstance(found, Scene):
                return _cluster_scene(request, found)
            image = found
    fitted = _palette_for(request, image, has_excluded=image.excluded_pixels > 0)
    if fitted.labels is None:
        return Result(request, Labelling.nearest(image, fitted.palette), fitted)
    return Result(request, Labelling(image, fitted.palette, fitted.labels), fitted)


def _cluster_scene(request: Request, scene: Scene) -> Result:
    # Pixels that the sample missed may be excluded, so an entry is kept for them.
    fitted = _palette_for(request, scene.sample, has_excluded=True)

    def label(window: Window) -> Labelling:
        return Labelling.nearest(
            scene.read(window), fitted.palette, scene.sample.excluded_pixels > 0
        )

    return Result(request, label_scene(scene, fitted.palette, label, request.scratch), fitted)


def _palette_for(request: Request, image: Image, *, has_excluded: bool) -> Fit:
    if request.palette is not None:
        palette = _suited(request.palette, image, request.reading, has_excluded)
        return Fit(palette, notices=far_from(palette, image))
    k = request.options.k
    needs_strays = k != "auto" and len(image.points) - len(image.strays) < k
    pixels = PixelSet.of(image, surveyed=k == "auto", with_strays=needs_strays)
    fitted = fit(dataclasses.replace(pixels, has_excluded=has_excluded), request.options)
    labels = fitted.labels if pixels.points is image.points else None
    palette = with_reading(fitted.palette, request.reading)
    return dataclasses.replace(fitted, palette=palette, labels=labels)


def with_reading(palette: Palette, reading: ReadingOptions) -> Palette:
    """Note in the palette the options that decide what its columns are."""
    return dataclasses.replace(palette, reading={"bands": reading.bands, "icc": reading.icc})


def _reading_for(request: Request) -> ReadingOptions:
    """Opaque colours cannot show opacity, so they label a translucent pixel by its colour."""
    if request.palette is None or request.palette.alpha is not None or request.is_shared:
        return request.reading
    return request.reading.inheriting({"alpha": "cut"})


def _suited(palette: Palette, image: Image, reading: ReadingOptions, has_excluded: bool) -> Palette:
    if len(palette) + has_excluded > MOST_CLUSTERS:
        raise InputError(
            f"excluded pixels need an entry of their own, and the palette has all {MOST_CLUSTERS}; "
            "remove one colour"
        )
    return palette.suited_to(image.scale, image.layout.width, range_given=bool(reading.range))
