"""Pooling the pixels of many images, for one fit that they all share."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import partial
from typing import TypeVar

from glscluster.batch.inputs import Input, gather_inputs
from glscluster.errors import GlsclusterError, InputError, OptionError
from glscluster.image.options import ReadingOptions
from glscluster.image.source import ImageSource, memory_needed, open_source
from glscluster.options import Source
from glscluster.palette.pooling import PixelPool, PixelSet
from glscluster.parallel.limits import room_for
from glscluster.parallel.pool import Pool, open_pool
from glscluster.parallel.progress import Watcher

Sampled = TypeVar("Sampled")


@dataclass(frozen=True)
class Sharing:
    """Some inputs, and the workers that read them.

    A sampler takes what a fit needs from one open image. `counting` says whether the image's
    pixels are first counted by colour.
    """

    inputs: Sequence[Input]
    reading: ReadingOptions
    workers: Pool
    on_error: Callable[[int, str], None]  # Hears of each input that is left out, by its position.
    watcher: Watcher = field(default_factory=Watcher)

    def pooled(
        self, sampler: Callable[[ImageSource], PixelSet], weight_by: str, *, counting: bool
    ) -> PixelSet | None:
        """Pool what `sampler` takes from each input. Returns `None` if none can be read."""
        pool = PixelPool(self.reading.range)
        for name, sample in self.samples(sampler, counting=counting):
            if len(self.inputs) == 1:
                return sample
            pool.add(name, sample, weight_by=weight_by)
        self.leave_out(pool.rejected())
        return pool.total() if pool else None

    def samples(
        self, sampler: Callable[[ImageSource], Sampled], *, counting: bool
    ) -> Iterator[tuple[str, Sampled]]:
        """Yield the name of each input that can be read, and what `sampler` takes from it."""
        visits = [(item, sampler) for item in self.inputs]
        samples = self.visit(visits, "Gathering colours", counting=counting)
        for position, sample in enumerate(samples):
            if isinstance(sample, GlsclusterError):
                self.on_error(position, str(sample))
            else:
                yield self.inputs[position].name, sample

    def visit(
        self,
        visits: Sequence[tuple[Input, Callable[[ImageSource], Sampled]]],
        activity: str,
        *,
        counting: bool,
    ) -> Iterator[Sampled | GlsclusterError]:
        """Yield what each of the `visits` takes from its input with its sampler, or its error."""
        self.watcher.begin(activity, len(visits))
        jobs = ((item.absolute(), sampler) for item, sampler in visits)
        for sample in self.workers.map(partial(_sample, counting), jobs, _memory_needed):
            yield sample
            self.watcher.advance()

    def leave_out(self, errors: dict[str, str]) -> None:
        """Report the inputs of these names as failed."""
        for position, item in enumerate(self.inputs):
            if item.name in errors:
                self.on_error(position, errors[item.name])


@contextmanager
def sharing_among(sources: Sequence[Source], reading: ReadingOptions) -> Iterator[Sharing]:
    """Share a fit among a function's files, folders or arrays. One that fails is an error."""
    inputs = gather_inputs(sources, reading)
    if not inputs:
        raise OptionError("there are no images to fit")

    def refuse(position: int, error: str) -> None:
        raise InputError(f"{inputs[position].name}: {error}")

    with open_pool(len(inputs)) as pool:
        yield Sharing(inputs, reading, pool, refuse)


def _memory_needed(visit: tuple[Input, object]) -> int:
    """Return about how many bytes it takes to read the input of a `visit`."""
    item, _ = visit
    return 0 if item.error else memory_needed(item.source, item.reading)


def _sample(
    counting: bool, visit: tuple[Input, Callable[[ImageSource], Sampled]]
) -> Sampled | GlsclusterError:
    """Open an input, and return what its sampler takes from it, or else the error."""
    item, sampler = visit
    if item.error:
        return InputError(item.error)
    try:
        with (
            room_for(_memory_needed(visit)),
            open_source(item.source, item.reading, counting=counting) as source,
        ):
            return sampler(source)
    except GlsclusterError as error:
        return error
