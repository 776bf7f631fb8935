"""One palette, or one set of classes, for many images: a fit to their pooled pixels."""

import dataclasses
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import partial

from glscluster.batch.inputs import Input
from glscluster.commands.classify.model import Classes
from glscluster.commands.classify.options import ClassOptions
from glscluster.commands.cluster.task import scale_notices, with_reading
from glscluster.errors import GlsclusterError, InputError
from glscluster.image.image import Image
from glscluster.image.options import ReadingOptions
from glscluster.image.source import Scene, memory_needed, open_source
from glscluster.options import one_of
from glscluster.palette.fitting import Fit, fit
from glscluster.palette.options import WEIGHTINGS, FittingOptions
from glscluster.palette.palette import Palette
from glscluster.palette.pooling import PixelPool, PixelSet
from glscluster.parallel.memory import room_for
from glscluster.parallel.pool import Pool
from glscluster.parallel.progress import Watcher

VALUES_AN_IMAGE = 1 << 20  # What an image adds at most, where nearly all its pixels differ.

Sampling = Callable[[Image | Scene], PixelSet]


@dataclass(frozen=True)
class Sharing:
    """Each fit gives `None` if no input can be read."""

    inputs: Sequence[Input]
    reading: ReadingOptions
    workers: Pool
    on_error: Callable[[int, str], None]  # Hears of each input that is left out, by its position.
    watcher: Watcher = field(default_factory=Watcher)

    def palette(self, options: FittingOptions, weight_by: str) -> Palette | None:
        sampling = partial(_for_a_palette, surveyed=options.k == "auto")
        if (pixels := self._pooled(self.inputs, sampling, weight_by, counting=True)) is None:
            return None
        fitted = fit(pixels, options)
        self._tell("the shared palette", fitted, scale_notices(fitted.palette, self.reading))
        return with_reading(fitted.palette, self.reading)

    def classes(self, options: ClassOptions) -> Classes | None:
        from glscluster.commands.classify.fitting import fit_classes, pixels_for_classes

        inputs = [item._replace(reading=item.reading.opaque()) for item in self.inputs]
        sampling = partial(pixels_for_classes, images=len(inputs))
        if (pixels := self._pooled(inputs, sampling, options.weight_by, counting=False)) is None:
            return None
        classes, fitted = fit_classes(pixels, options, self.reading)
        self._tell("the classes", fitted, [])
        return classes

    def _pooled(
        self, inputs: Sequence[Input], sampling: Sampling, weight_by: str, *, counting: bool
    ) -> PixelSet | None:
        one_of("weight_by", weight_by, WEIGHTINGS)
        self.watcher.begin("Gathering colours", len(inputs))
        pooled, absolute = (
            PixelPool(self.reading.range),
            (i._replace(path=i.path.absolute()) for i in inputs),
        )
        for position, found in enumerate(
            self.workers.map(partial(_sampled, sampling, counting), absolute, memory_of_input)
        ):
            try:
                if isinstance(found, GlsclusterError):
                    raise found
                if len(inputs) == 1:
                    return found
                pooled.add(inputs[position].name, found, weight_by=weight_by)
            except GlsclusterError as error:
                self.on_error(position, str(error))
            self.watcher.advance()
        return pooled.total() if pooled else None

    def _tell(self, subject: str, fitted: Fit, notices: list[str]) -> None:
        for notice in fitted.notices + notices:
            self.watcher.notice(f"{subject}: {notice}")
        self.watcher.k_scores(subject, fitted.k_scores)


def memory_of_input(item: Input) -> int:
    return 0 if item.error else memory_needed(item.source, item.reading)


def _sampled(sampling: Sampling, counting: bool, item: Input) -> PixelSet | GlsclusterError:
    if item.error:
        return InputError(item.error)
    try:
        with (
            room_for(memory_of_input(item)),
            open_source(item.source, item.reading, counting=counting) as found,
        ):
            return sampling(found)
    except GlsclusterError as error:
        return error


def _for_a_palette(found: Image | Scene, *, surveyed: bool) -> PixelSet:
    image = found.sample if isinstance(found, Scene) else found
    pixels = PixelSet.of(image, surveyed=surveyed).sampled(VALUES_AN_IMAGE)
    if isinstance(found, Scene):
        return dataclasses.replace(pixels, has_excluded=True, factor=found.pixels_a_sample)
    return pixels
