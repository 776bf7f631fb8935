"""`cluster`: read an image, fit a palette to it or take one, and label it by the nearest centre."""

import dataclasses
from dataclasses import dataclass
from typing import ClassVar, Self

from glscluster.errors import InputError, OptionError
from glscluster.files import digest
from glscluster.image.image import Image
from glscluster.image.options import ReadingOptions
from glscluster.image.source import Scene, open_source
from glscluster.image.windows import Window
from glscluster.labels.label_map import Labelling
from glscluster.labels.records import Provenance
from glscluster.labels.request import Request
from glscluster.labels.result import Result
from glscluster.labels.streaming import label_scene
from glscluster.labels.summary import Summary
from glscluster.measures.formulas import Weights
from glscluster.options import MOST_CLUSTERS
from glscluster.palette.fitting import Fit, fit
from glscluster.palette.options import FittingOptions
from glscluster.palette.palette import Palette
from glscluster.palette.pooling import PixelSet, far_from


@dataclass(frozen=True)
class ClusterRequest(Request[FittingOptions]):
    task: ClassVar[str] = "cluster"
    palette: Palette | None = None  # Label with this, and fit nothing.
    is_shared: bool = False  # The palette was fitted with `options`, to this image among others.

    def with_palette(self, palette: Palette) -> Self:
        """Read and label the image as those were that the palette came from."""
        options = self.options
        if palette.color_space is None:
            palette = dataclasses.replace(palette, color_space=options.color_space)
        if "color_space" in options.given and options.color_space != palette.color_space:
            raise OptionError(
                f"the palette was fitted in {palette.color_space}, not in {options.color_space}"
            )
        if options.k not in ("auto", len(palette)):
            raise OptionError(f"k is {options.k}, but the palette has {len(palette)} colours")
        if options.keep:
            raise OptionError("`palette=` fits nothing, so it cannot go with `keep=`")
        return dataclasses.replace(
            self, palette=palette, reading=self.reading.inheriting(palette.reading)
        )

    def provenance(self) -> Provenance:
        if (palette := self.palette) is None:
            return super().provenance()
        colours = () if palette.colors is None else (palette.hex,)
        made_with = repr((palette.id, list(palette.names), self.is_shared, *colours))
        return dataclasses.replace(super().provenance(), palette=digest(made_with.encode()))


@dataclass(frozen=True, eq=False, repr=False)
class Clustering(Result):
    """What `glscluster.cluster` returns."""

    request: ClusterRequest

    @property
    def notices(self) -> list[str]:
        is_fitted = self.request.palette is None
        return super().notices + scale_notices(self.palette, self.request.reading) * is_fitted

    def summary(self) -> Summary:
        summary, options = super().summary(), self.request.options
        if self.request.palette is None or self.request.is_shared:
            summary |= Summary(
                method=options.method, objective=options.objective, seed=options.seed
            )
        else:
            summary["method"] = "palette"
        if self.fit.unrefined is not None and options.objective != "mse" and not self.is_scene:
            before = Labelling.nearest(self.labelling.image, self.fit.unrefined)
            summary["search"] = before.tally.metrics(options.weights)
        summary["clusters"] = summary.pop("clusters")
        return summary

    @property
    def _cf1_weights(self) -> Weights:
        return self.request.options.weights


def cluster_image(request: ClusterRequest, image: Image | None = None) -> Clustering:
    """`image` spares reading the source again."""
    if image is None:
        reading = _reading_for(request)
        with open_source(request.source, reading, may_stream=request.may_stream) as found:
            if isinstance(found, Scene):
                return _cluster_scene(request, found)
            image = found
    fitted = _palette_for(request, image, has_excluded=image.excluded_pixels > 0)
    if fitted.labels is None:
        return Clustering(request, Labelling.nearest(image, fitted.palette), fitted)
    return Clustering(request, Labelling(image, fitted.palette, fitted.labels), fitted)


def _cluster_scene(request: ClusterRequest, scene: Scene) -> Clustering:
    # Pixels that the sample missed may be excluded, so an entry is kept for them.
    fitted = _palette_for(request, scene.sample, has_excluded=True)

    def label(window: Window) -> Labelling:
        return Labelling.nearest(
            scene.read(window), fitted.palette, scene.sample.excluded_pixels > 0
        )

    return Clustering(request, label_scene(scene, fitted.palette, label, request.scratch), fitted)


def _palette_for(request: ClusterRequest, image: Image, *, has_excluded: bool) -> Fit:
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


def scale_notices(palette: Palette, reading: ReadingOptions) -> list[str]:
    """Which scale was taken, where the samples' own values chose it."""
    if reading.range or palette.colors is not None or palette.scale.says_what_white_is:
        return []
    black, white = palette.scale.view
    return [f"shown with {black:g} as black and {white:g} as white; `range=` sets those"]


def _reading_for(request: ClusterRequest) -> ReadingOptions:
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
