"""`glscluster.cluster` and `glscluster.fit_palette`."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from typing import Any, Literal, Unpack

from glscluster.batch.matching import gather_inputs
from glscluster.batch.sharing import Sharing
from glscluster.commands.cluster.task import ClusterRequest, cluster_image
from glscluster.errors import InputError, OptionError
from glscluster.files import about
from glscluster.image.options import ReadingOptions
from glscluster.keywords import FittingKeywords, K, sources_in
from glscluster.labels.result import Result
from glscluster.options import Source, sort_keywords
from glscluster.palette.files import PaletteSource, load_palette
from glscluster.palette.options import FittingOptions
from glscluster.palette.palette import Palette
from glscluster.parallel.executors import open_pool
from glscluster.parallel.threads import thread_limit


def cluster(
    image: Source,
    k: K = "auto",
    *,
    palette: PaletteSource | None = None,
    jobs: int | None = None,
    **options: Unpack[FittingKeywords],
) -> Result:
    """Cluster the colours of an image file, or of a (height, width[, channels]) array.

    With `palette` (a `Palette`, a file or hex colours) nothing is fitted. `jobs` limits the
    threads, and never changes the result. The method is that of Shahrian and Khalilian (2025).

    >>> import numpy as np, glscluster
    >>> image = np.array([[[250, 0, 0], [254, 0, 0]], [[0, 0, 90], [0, 0, 80]]], np.uint8)
    >>> result = glscluster.cluster(image, k=2)
    >>> result.palette.hex, result.labels.tolist(), result.metrics["mse"]
    (['#000055', '#fc0000'], [[1, 1], [0, 0]], 14.5)
    """
    request = ClusterRequest(
        image, *sort_keywords({"k": k, **options}, FittingOptions, ReadingOptions)
    )
    if palette is not None:
        request = request.with_palette(load_palette(palette))
    with thread_limit(jobs), about(image):
        return cluster_image(request)


def fit_palette(
    images: "Source | Iterable[Source]",
    k: K = "auto",
    *,
    weight_by: Literal["pixel", "image"] = "pixel",
    jobs: int | None = None,
    **options: Unpack[FittingKeywords],
) -> Palette:
    """One palette for several files, folders or arrays, to pass to `cluster` as `palette=`.

    >>> import numpy as np, glscluster
    >>> dark, light = np.full((4, 4), 20, np.uint8), np.full((4, 4), 200, np.uint8)
    >>> palette = glscluster.fit_palette([dark, light], k=2)
    >>> glscluster.cluster(light, palette=palette).fractions.tolist()
    [0.0, 1.0]
    """
    fitting, reading = sort_keywords({"k": k, **options}, FittingOptions, ReadingOptions)
    with sharing(images, reading, jobs) as shared:
        palette = shared.palette(fitting, weight_by)
    assert palette is not None
    return palette


@contextmanager
def sharing(images: Any, reading: ReadingOptions, jobs: int | None) -> Iterator[Sharing]:
    """In Python, an image that fails is an error."""
    inputs = gather_inputs(sources_in(images), reading)
    if not inputs:
        raise OptionError("there are no images to fit")

    def refuse(position: int, error: str) -> None:
        raise InputError(f"{inputs[position].name}: {error}")

    with thread_limit(jobs), open_pool(len(inputs)) as pool:
        yield Sharing(inputs, reading, pool, refuse)
