"""Sharing the cores: kernels release the GIL, so plain threads run them side by side."""

import functools
import os
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from contextvars import ContextVar
from typing import TypeVar

from glscluster.errors import OptionError
from glscluster.parallel.limits import available_cores

Item = TypeVar("Item")
Outcome = TypeVar("Outcome")

_limit: ContextVar[int | None] = ContextVar("thread_limit", default=None)


def allowed_threads() -> int:
    """Return the `thread_limit` in force, or else the available cores."""
    return _limit.get() or available_cores()


@contextmanager
def thread_limit(threads: int | None) -> Iterator[None]:
    """Let the work inside use this many threads; `None` keeps the limit in force."""
    if threads is not None and not (isinstance(threads, int) and threads >= 1):
        raise OptionError(f"`jobs=` must be a whole number of at least 1, not {threads!r}")
    token = _limit.set(threads or _limit.get())
    try:
        yield
    finally:
        _limit.reset(token)


@functools.cache
def _helpers(process_id: int) -> ThreadPoolExecutor:
    """Return this process's helper threads. A forked child needs its own: threads do not fork."""
    return ThreadPoolExecutor(available_cores(), thread_name_prefix="glscluster")


def thread_map(
    function: Callable[[Item], Outcome], items: Sequence[Item], *, worthwhile: bool = True
) -> list[Outcome]:
    """Return `function` of each item, in order, using the allowed threads and the caller's.

    Waking a thread costs about 0.1 ms, so pass `worthwhile=False` to do small work in place.
    """
    threads = min(allowed_threads(), len(items)) if worthwhile else 1
    if threads <= 1:
        return [function(item) for item in items]

    outcomes: dict[int, Outcome] = {}
    queue = enumerate(items)

    def drain() -> None:
        with thread_limit(1):  # The threads are all in use.
            for position, item in queue:
                outcomes[position] = function(item)

    helping = [_helpers(os.getpid()).submit(drain) for _ in range(threads - 1)]
    try:
        drain()
    finally:
        deque(queue, maxlen=0)  # After an error, the helpers start nothing more.
    for helper in helping:
        if not helper.cancel():
            helper.result()
    return [outcomes[position] for position in range(len(items))]


def slices(length: int, parts: int) -> list[slice]:
    """Return `range(length)` in at most `parts` nearly equal, non-empty pieces."""
    parts = max(1, min(parts, length))
    return [slice(length * part // parts, length * (part + 1) // parts) for part in range(parts)]


def chunks(length: int, size: int) -> list[slice]:
    """Return `range(length)` in pieces of this size, and a last one of what is left."""
    return [slice(start, min(start + size, length)) for start in range(0, length, size)]
