"""The cores and the memory that this process may use, and sharing that memory among jobs."""

import functools
import math
import os
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from glscluster.errors import InputError

CGROUP_LIST = Path("/proc/self/cgroup")
CGROUP_MOUNT = Path("/sys/fs/cgroup")
SMALL_JOB_BYTES = 50_000_000  # A job that needs no more is not counted.
PROCESS_BYTES = 200_000_000 + SMALL_JOB_BYTES  # A worker process's libraries, and a small job.
USABLE_SHARE = 0.7

_job_bytes = 0  # Reserved by the jobs that are running.
_process_bytes = 0  # Set aside for worker processes.
_changed = threading.Condition()


def available_cores() -> int:
    """Return the cores that this process may run on, or fewer under a container's CPU quota."""
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    return min([cores or 1, *_cpu_quotas()])


@functools.cache
def usable_memory() -> int:
    """Return the bytes that jobs may use: a share of what is free under the tightest limit.

    The limits are the machine's, those of control groups, and that of `ulimit -v`.
    """
    import psutil

    process = psutil.Process()
    used = process.memory_info()
    free = [psutil.virtual_memory().available]
    for limits in _cgroup_numbers("memory", "memory.max", "memory.limit_in_bytes"):
        free += [limit - used.rss for limit in limits]
    if hasattr(psutil, "RLIMIT_AS"):
        address_space, _ = process.rlimit(psutil.RLIMIT_AS)
        if address_space > 0:
            free.append(address_space - used.vms)
    return int(USABLE_SHARE * min(free))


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
def _cpu_quotas() -> list[int]:
    """Return each CPU quota on this process, in cores, rounded up.

    loky's `cpu_count` reads only the outermost group's, and is slow to import.
    """
    found = _cgroup_numbers("cpu", "cpu.max", "cpu.cfs_quota_us", "cpu.cfs_period_us")
    return [math.ceil(quota / period) for quota, period in found if quota > 0]  # -1 is no quota.


def _cgroup_numbers(controller: str, version_2: str, *version_1: str) -> Iterator[list[int]]:
    """Yield the numbers of a limit, for this process's Linux control group and each ancestor.

    The limit is in one file under version 2 of cgroups, and in one or more under version 1.
    """
    try:
        memberships = CGROUP_LIST.read_text(errors="surrogateescape")
    except OSError:
        return
    for line in memberships.splitlines():
        _, controllers, path = line.split(":", 2)
        if controllers and controller not in controllers.split(","):
            continue
        root = CGROUP_MOUNT / controller if controllers else CGROUP_MOUNT
        names = version_1 if controllers else [version_2]
        own = Path(path.lstrip("/"))
        for group in (own, *own.parents):
            with suppress(OSError, ValueError):  # With no limit, a file is missing or says "max".
                text = " ".join((root / group / name).read_text() for name in names)
                yield [int(word) for word in text.split()]
