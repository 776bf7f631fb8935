"""`cluster` on one image: fit a palette to it or take one, and label it by the nearest centre."""

import dataclasses
from dataclasses import dataclass
from typing import ClassVar, Self

from glscluster.batch.request import Request
from glscluster.commands.result import Result
from glscluster.errors import InputError, OptionError
from glscluster.files import digest
from glscluster.image.options import ReadingOptions
from glscluster.image.source import ImageSource, open_source
from glscluster.image.windows import Window
from glscluster.labels.assigning import label_fitted, label_nearest, label_source
from glscluster.labels.label_map import PointLabels
from glscluster.labels.records import Provenance
from glscluster.labels.summary import Summary, describe_search
from glscluster.options import MAX_CLUSTERS
from glscluster.palette.fitting import Fit, fit_image
from glscluster.palette.options import FittingOptions
from glscluster.palette.palette import Palette, in_colour_space
from glscluster.palette.pooling import mismatch_notices


@dataclass(frozen=True, eq=False, repr=False)
class ClusterRequest(Request[FittingOptions]):
    """A request to cluster one image."""

    command: ClassVar[str] = "cluster"

    palette: Palette | None = None  # Label with this, and fit nothing.
    is_shared: bool = False  # The palette was fitted with `options`, to this image among others.
    guidance_rounds: int = 0  # How often GLS steered the search for a shared palette.

    def with_palette(self, palette: Palette) -> Self:
        """Return a request to read and label the image like those that the palette came from."""
        options = self.options
        palette = in_colour_space(palette, options)
        if options.k not in ("auto", len(palette)):
            raise OptionError(f"k is {options.k}, but the palette has {len(palette)} colours")
        if options.keep:
            raise OptionError("`palette=` fits nothing, so it cannot go with `keep=`")
        reading = self.reading.inheriting(palette.reading)
        return dataclasses.replace(self, palette=palette, reading=reading)

    def provenance(self) -> Provenance:
        """Return what a picture's record says that it was made from, with any palette's digest."""
        palette = self.palette
        if palette is None:
            return super().provenance()
        colours = () if palette.colors is None else (palette.hex,)
        made_with = repr((palette.id, list(palette.names), self.is_shared, *colours))
        return dataclasses.replace(super().provenance(), palette=digest(made_with.encode()))


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Clustering(Result):
    """What `glscluster.cluster` returns: a `Result` whose clusters go from dark to light."""

    request: ClusterRequest
    fit: Fit

    def summary(self) -> Summary:
        """Return the command's JSON object, less the file names and the time."""
        if self.request.palette is not None and not self.request.is_shared:
            return super().summary() | Summary(method="palette")
        return super().summary() | describe_search(self.label_map, self.fit, self.request.options)


def cluster_image(request: ClusterRequest) -> Clustering:
    """Read the image, settle its palette, and give each pixel the nearest centre."""
    reading = _reading_for(request)
    with open_source(request.source, reading, may_stream=request.may_stream) as source:
        if request.palette is None:
            fit = fit_image(source.sample, request.options, reading, source.may_exclude)
        else:
            fit = _with_given_palette(request, request.palette, source)

        def label(window: Window) -> PointLabels:
            image = source.read(window)
            if image is source.sample:
                return label_fitted(image, fit)
            return label_nearest(image, fit.palette, source.sample.excluded_pixels > 0)

        label_map, tally = label_source(source, fit.palette, label, request.scratch)
    return Clustering(
        request=request,
        label_map=label_map,
        palette=fit.palette,
        own_notices=fit.notices,
        streamed_tally=tally,
        cf1_weights=request.options.weights,
        fit=fit,
    )


def _reading_for(request: ClusterRequest) -> ReadingOptions:
    """Return the reading options. With an opaque palette, a translucent pixel counts by colour."""
    if request.palette is None or request.palette.alpha is not None or request.is_shared:
        return request.reading
    return request.reading.inheriting({"alpha": "cut"})


def _with_given_palette(request: ClusterRequest, palette: Palette, source: ImageSource) -> Fit:
    """Put the palette into the image's units, with a note if it seems not to suit them."""
    if len(palette) + source.may_exclude > MAX_CLUSTERS:
        raise InputError(
            f"excluded pixels need an entry of their own, and the palette has all {MAX_CLUSTERS}; "
            "remove one colour"
        )
    image = source.sample
    range_given = bool(request.reading.range)
    palette = palette.rescaled_to_image(image.scale, image.layout.width, range_given=range_given)
    return Fit(
        palette, notices=mismatch_notices(palette, image), guidance_rounds=request.guidance_rounds
    )
