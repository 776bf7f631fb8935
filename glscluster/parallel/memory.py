"""Letting only as many images be worked on at once as memory can hold."""

import functools
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from glscluster.errors import InputError

NEGLIGIBLE = 50_000_000
PROCESS_BYTES = 200_000_000 + NEGLIGIBLE  # Its libraries, and a small job.
USABLE_SHARE = 0.7
CONTAINER_LIMITS = ("/sys/fs/cgroup/memory.max", "/sys/fs/cgroup/memory/memory.limit_in_bytes")

_reserved, _set_aside, _changed = 0, 0, threading.Condition()


@contextmanager
def room_for(needed: int) -> Iterator[None]:
    """Wait until this many bytes fit beside the work in hand, or until there is none."""
    global _reserved
    needed = needed if needed > NEGLIGIBLE else 0
    with _changed:
        _changed.wait_for(
            lambda: not (needed and _reserved) or _set_aside + _reserved + needed <= usable_memory()
        )
        _reserved += needed
    try:
        yield
    except MemoryError as error:
        raise InputError(
            "there is not enough memory for it; try a lower `jobs=`, or a smaller copy"
        ) from error
    finally:
        with _changed:
            _reserved -= needed
            _changed.notify_all()


def processes_that_fit() -> int:
    """In half of the budget."""
    return usable_memory() // 2 // PROCESS_BYTES


@contextmanager
def room_for_processes(count: int) -> Iterator[None]:
    """Take their share from the budget."""
    global _set_aside
    _set_aside += count * PROCESS_BYTES
    try:
        yield
    finally:
        _set_aside -= count * PROCESS_BYTES


@functools.cache
def usable_memory() -> int:
    import psutil

    process, limits = psutil.Process(), [psutil.virtual_memory().available]
    for name in CONTAINER_LIMITS:
        with suppress(OSError, ValueError):  # No such file, or "max".
            limits.append(int(Path(name).read_text()) - process.memory_info().rss)
    if hasattr(psutil, "RLIMIT_AS") and (cap := process.rlimit(psutil.RLIMIT_AS)[0]) > 0:
        limits.append(cap - process.memory_info().vms)
    return int(USABLE_SHARE * min(limits))
