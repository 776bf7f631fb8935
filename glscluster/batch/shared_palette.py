"""One palette for many images: a fit to their pooled pixels."""

import dataclasses
from collections.abc import Callable, Sequence

from glscluster.errors import GlsclusterError, InputError
from glscluster.io.files import path_of
from glscluster.io.inputs import Input
from glscluster.io.scenes import Scene, memory_needed, open_source
from glscluster.options.checks import one_of
from glscluster.options.fitting import WEIGHTINGS, FittingOptions
from glscluster.options.reading import ReadingOptions
from glscluster.parallel.memory import room_for
from glscluster.parallel.pool import Pool
from glscluster.parallel.progress import Watcher
from glscluster.pixels.pooling import PixelPool, PixelSet
from glscluster.tasks.cluster import with_reading
from glscluster.tasks.fitting import Fit, fit
from glscluster.tasks.result import scale_notices

VALUES_AN_IMAGE = 1 << 20  # What an image adds at most, where nearly all its pixels differ.


def fit_shared_palette(
    inputs: Sequence[Input],
    options: FittingOptions,
    reading: ReadingOptions,
    weight_by: str,
    workers: Pool,
    on_error: Callable[[int, str], None],
    watcher: Watcher | None = None,
) -> Fit | None:
    """`on_error` hears of each input that is left out, by its position. `None` if all are."""
    one_of("weight_by", weight_by, WEIGHTINGS)
    watcher, pooled = watcher or Watcher(), PixelPool(reading.range)
    watcher.begin("Gathering colours", len(inputs))
    jobs = ((item._replace(path=item.path.absolute()), options.k == "auto") for item in inputs)
    for position, found in enumerate(workers.map(_pixels_of, jobs)):
        try:
            if isinstance(found, GlsclusterError):
                raise found
            pooled.add(inputs[position].name, found, weight_by=weight_by)
        except GlsclusterError as error:
            on_error(position, str(error))
        watcher.advance()
    if not pooled:
        return None
    fitted = fit(pooled.total(), options)
    for notice in fitted.notices + scale_notices(fitted.palette, reading):
        watcher.notice(f"the shared palette: {notice}")
    watcher.k_scores("the shared palette", fitted.k_scores)
    return dataclasses.replace(fitted, palette=with_reading(fitted.palette, reading), labels=None)


def _pixels_of(job: tuple[Input, bool]) -> PixelSet | GlsclusterError:
    item, surveyed = job
    if item.error:
        return InputError(item.error)
    path = path_of(item.source)
    try:
        with (
            room_for(memory_needed(path, item.reading) if path else 0),
            open_source(item.source, item.reading) as found,
        ):
            image = found.sample if isinstance(found, Scene) else found
            pixels = PixelSet.of(image, surveyed=surveyed).sampled(VALUES_AN_IMAGE)
            if isinstance(found, Scene):
                return dataclasses.replace(pixels, has_excluded=True, factor=found.pixels_a_sample)
            return pixels
    except GlsclusterError as error:
        return error
