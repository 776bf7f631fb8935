"""Letting only as many images be worked on at once as memory can hold."""

import functools
import threading
from collections.abc import Iterator
from contextlib import contextmanager

from glscluster.errors import InputError
from glscluster.parallel.cgroups import memory_limits

SMALL_JOB_BYTES = 50_000_000  # A job that needs no more is not counted.
PROCESS_BYTES = 200_000_000 + SMALL_JOB_BYTES  # A worker process's libraries, and a small job.
USABLE_SHARE = 0.7

_job_bytes = 0  # Reserved by the jobs that are running.
_process_bytes = 0  # Set aside for worker processes.
_changed = threading.Condition()


@contextmanager
def room_for(needed: int) -> Iterator[None]:
    """Wait until `needed` bytes fit beside the running jobs, or none runs, and reserve them.

    A `MemoryError` inside becomes an `InputError`.
    """
    global _job_bytes
    if needed <= SMALL_JOB_BYTES:
        needed = 0

    def fits() -> bool:
        if not needed or not _job_bytes:
            return True
        return _process_bytes + _job_bytes + needed <= usable_memory()

    with _changed:
        _changed.wait_for(fits)
        _job_bytes += needed
    try:
        yield
    except MemoryError as error:
        raise InputError(
            "there is not enough memory for it; try a lower `jobs=`, or a smaller copy"
        ) from error
    finally:
        with _changed:
            _job_bytes -= needed
            _changed.notify_all()


def processes_that_fit() -> int:
    """Return how many worker processes fit in half of the usable memory."""
    return usable_memory() // 2 // PROCESS_BYTES


@contextmanager
def room_for_processes(count: int) -> Iterator[None]:
    """Set aside the memory of `count` worker processes, so that jobs here do not count on it."""
    global _process_bytes
    _process_bytes += count * PROCESS_BYTES
    try:
        yield
    finally:
        _process_bytes -= count * PROCESS_BYTES


@functools.cache
def usable_memory() -> int:
    """Return the bytes that jobs may use: a share of what is free under the tightest limit.

    The limits are the machine's, those of control groups, and that of `ulimit -v`.
    """
    import psutil

    process = psutil.Process()
    used = process.memory_info()
    free = [psutil.virtual_memory().available]
    free += [limit - used.rss for limit in memory_limits()]
    if hasattr(psutil, "RLIMIT_AS"):
        address_space, _ = process.rlimit(psutil.RLIMIT_AS)
        if address_space > 0:
            free.append(address_space - used.vms)
    return int(USABLE_SHARE * min(free))
