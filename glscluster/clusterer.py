"""Carrying out a request: read the image, then fit a palette to it or label it with one."""

import time

from glscluster.clustering.choose_k import survey
from glscluster.errors import InputError
from glscluster.images.reading import Image, read_image
from glscluster.labelling import Labelling
from glscluster.pipeline import Fit, fit
from glscluster.request import Request
from glscluster.result import Result
from glscluster.settings import MOST_CLUSTERS, Reading


def cluster_image(request: Request, image: Image | None = None) -> Result:
    """`image` spares reading the source again."""
    started = time.perf_counter()
    image = image or read_image(request.source, request.reading)
    has_excluded = image.excluded_pixels > 0
    if request.palette is None:
        fitted = fit(
            image.colours,
            image.scale,
            request.settings,
            lambda: survey(image.indexed),
            has_excluded=has_excluded,
        )
        remembering(fitted, request.reading)
    elif len(request.palette) + has_excluded > MOST_CLUSTERS:
        raise InputError(
            f"excluded pixels need an entry of their own, and the palette has all {MOST_CLUSTERS}; "
            "remove one colour"
        )
    else:
        range_given = request.reading.range is not None
        palette = request.palette.suited_to(
            image.scale, image.colours.samples, range_given=range_given
        )
        fitted = Fit(Labelling.nearest(image.colours, palette))
    return Result(request, image, fitted, time.perf_counter() - started)


def remembering(fitted: Fit, reading: Reading) -> Fit:
    """Note in the palette the options that decide what its three channels are."""
    fitted.labelling.palette.reading.update(bands=reading.bands, icc=reading.icc)
    return fitted
