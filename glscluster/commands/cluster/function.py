"""`glscluster.cluster` and `glscluster.fit_palette`."""

import dataclasses
from collections.abc import Iterable
from functools import partial
from typing import TYPE_CHECKING

from glscluster.batch.request import one_source, sources_in
from glscluster.commands.cluster.options import ClusterOptions, SharedPaletteOptions
from glscluster.commands.cluster.task import Clustering, ClusterRequest, cluster_image
from glscluster.files import about
from glscluster.image.options import ReadingOptions
from glscluster.image.source import ImageSource
from glscluster.options import Source, with_keywords_of
from glscluster.palette.files import load_palette
from glscluster.palette.fitting import Fit, fit_pixels
from glscluster.palette.options import FittingOptions
from glscluster.palette.palette import Palette
from glscluster.palette.pooling import PixelSet
from glscluster.parallel.threads import thread_limit

if TYPE_CHECKING:
    from glscluster.batch.sharing import Sharing

MAX_VALUES_PER_IMAGE = 1 << 20  # In a shared fit, of an image whose pixels nearly all differ.


@with_keywords_of(ClusterOptions)
def cluster(image: Source, options: ClusterOptions) -> Clustering:
    """Find the k colours that describe an image, by the method of Shahrian and Khalilian (2025).

    Parameters
    ----------
    image : path, bytes, array or Pillow image
        An array is (height, width) or (height, width, channels). With `stack`, several files or
        their folder.
    {options}

    Returns
    -------
    Clustering
        The centres, a label for each pixel, and their measures.

    Examples
    --------
    >>> import numpy as np, glscluster
    >>> image = np.array([[[250, 0, 0], [254, 0, 0]], [[0, 0, 90], [0, 0, 80]]], np.uint8)
    >>> result = glscluster.cluster(image, k=2)
    >>> result.palette.hex, result.labels.tolist(), result.metrics["mse"]
    (['#000055', '#fc0000'], [[1, 1], [0, 0]], 14.5)
    """
    reading = options.only(ReadingOptions)
    request = ClusterRequest(one_source(image, reading), options.only(FittingOptions), reading)
    if options.palette is not None:
        request = request.with_palette(load_palette(options.palette))
    with thread_limit(options.jobs), about(image):
        return cluster_image(request)


@with_keywords_of(SharedPaletteOptions)
def fit_palette(images: "Source | Iterable[Source]", options: SharedPaletteOptions) -> Palette:
    """Fit one palette to several images, so that cluster n is the same colour in each.

    Parameters
    ----------
    images : path, array, or several of them
        Files, folders or arrays.
    {options}

    Returns
    -------
    Palette
        To pass to `cluster` as `palette=`.

    Examples
    --------
    >>> import numpy as np, glscluster
    >>> dark, light = np.full((4, 4), 20, np.uint8), np.full((4, 4), 200, np.uint8)
    >>> palette = glscluster.fit_palette([dark, light], k=2)
    >>> glscluster.cluster(light, palette=palette).fractions.tolist()
    [0.0, 1.0]
    """
    from glscluster.batch.sharing import sharing_among

    reading = options.only(ReadingOptions)
    with thread_limit(options.jobs), sharing_among(sources_in(images), reading) as sharing:
        fit = fit_shared_palette(sharing, options.only(FittingOptions), options.weight_by)
    assert fit is not None
    return fit.palette


def fit_shared_palette(sharing: "Sharing", options: FittingOptions, weight_by: str) -> Fit | None:
    """Fit a palette to the pooled pixels of all inputs. Returns `None` if none can be read."""
    sampler = partial(_pixels_to_pool, surveyed=options.k == "auto")
    pixels = sharing.pooled(sampler, weight_by, counting=True)
    return None if pixels is None else fit_pixels(pixels, options, sharing.reading)


def _pixels_to_pool(source: ImageSource, *, surveyed: bool) -> PixelSet:
    """Return an image's pixels, or a sample. With `surveyed`, also what choosing k needs."""
    pixels = PixelSet.of(source.sample, surveyed=surveyed).sampled(MAX_VALUES_PER_IMAGE)
    return dataclasses.replace(
        pixels, has_excluded=source.may_exclude, factor=source.pixels_per_sample
    )
