"""The limits that Linux control groups set, as containers, systemd and Slurm use them.

A limit on any ancestor of this process's group binds it too. Without such groups there is none.
"""

import functools
import math
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

MEMBERSHIPS = Path("/proc/self/cgroup")
MOUNT = Path("/sys/fs/cgroup")


@functools.cache
def cpu_quotas() -> list[int]:
    """Return each CPU quota on this process, in cores, rounded up.

    loky's `cpu_count` reads only the outermost group's, and is slow to import.
    """
    quotas = []
    for group in _groups("cpu"):
        version_1 = _numbers(group / "cpu.cfs_quota_us") + _numbers(group / "cpu.cfs_period_us")
        match _numbers(group / "cpu.max") or version_1:
            case [quota, period] if quota > 0:  # Version 1 has -1 for no quota.
                quotas.append(math.ceil(quota / period))
    return quotas


def memory_limits() -> list[int]:
    """Return each limit on this process's memory, in bytes."""
    limits = []
    for group in _groups("memory"):
        limits += _numbers(group / "memory.max") + _numbers(group / "memory.limit_in_bytes")
    return limits


def _groups(controller: str) -> Iterator[Path]:
    """Yield the folders of this process's group and its ancestors, for one controller.

    In a container some may not exist, since its own group is mounted as the root.
    """
    lines = []
    with suppress(OSError):
        lines = MEMBERSHIPS.read_text(errors="surrogateescape").splitlines()
    for line in lines:
        _, controllers, path = line.split(":", 2)
        group = Path(path.lstrip("/"))
        if not controllers:  # Version 2 has one tree for all controllers.
            yield from (MOUNT / each for each in (group, *group.parents))
        elif controller in controllers.split(","):
            yield from (MOUNT / controller / each for each in (group, *group.parents))


def _numbers(file: Path) -> list[int]:
    """Return the numbers in a file, or none if it is missing or says "max" for no limit."""
    try:
        return [int(word) for word in file.read_bytes().split()]
    except (OSError, ValueError):
        return []
