"""Limits are read from a tree of control groups that each test makes."""

import os

import psutil
import pytest

from glscluster.parallel import cgroups, memory
from glscluster.parallel.threads import available_cores

GIGABYTE = 10**9


@pytest.fixture
def groups(tmp_path, monkeypatch):
    """Returns a function that sets this process's groups, and the files of the tree."""

    def forget():
        cgroups.cpu_quotas.cache_clear()
        memory.usable_memory.cache_clear()

    def make(memberships, files):
        if memberships is not None:
            cgroups.MEMBERSHIPS.write_text(memberships)
        for name, text in files.items():
            (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
            (tmp_path / name).write_text(f"{text}\n")
        forget()

    monkeypatch.setattr(cgroups, "MEMBERSHIPS", tmp_path / "memberships")
    monkeypatch.setattr(cgroups, "MOUNT", tmp_path)
    monkeypatch.setattr(os, "sched_getaffinity", lambda _: range(64), raising=False)
    yield make
    forget()


@pytest.mark.parametrize(
    "memberships, files, cores",
    [
        (None, {}, 64),
        ("0::/", {"cpu.max": "max 100000"}, 64),
        ("0::/", {"cpu.max": "250000 100000"}, 3),
        ("0::/", {"cpu.max": "10000 100000"}, 1),
        ("0::/", {"cpu.max": "9000000 100000"}, 64),
        ("0::/a/b:c", {"a/cpu.max": "400000 100000", "a/b:c/cpu.max": "800000 100000"}, 4),
        ("2:cpu,cpuacct:/docker/a", {"cpu/cpu.cfs_quota_us": 50, "cpu/cpu.cfs_period_us": 10}, 5),
        ("2:cpu:/a\n0::/", {"cpu/a/cpu.cfs_quota_us": -1, "cpu/a/cpu.cfs_period_us": 10}, 64),
    ],
)
def test_the_tightest_cpu_quota_is_obeyed(groups, memberships, files, cores):
    groups(memberships, files)
    assert available_cores() == cores


@pytest.mark.parametrize(
    "memberships, files",
    [
        ("0::/", {"memory.max": "LIMIT"}),
        ("0::/job/step", {"job/step/memory.max": "LIMIT", "other/memory.max": "1"}),
        ("0::/job/step", {"job/memory.max": "LIMIT", "job/step/memory.max": "max"}),
        ("4:memory:/job\n3:cpu:/", {"memory/job/memory.limit_in_bytes": "LIMIT"}),
        ("4:memory:/docker/a", {"memory/memory.limit_in_bytes": "LIMIT"}),
    ],
)
def test_the_tightest_memory_limit_is_obeyed(groups, memberships, files):
    free = GIGABYTE // 4
    limit = str(psutil.Process().memory_info().rss + free)
    groups(memberships, {name: text.replace("LIMIT", limit) for name, text in files.items()})
    assert memory.usable_memory() == pytest.approx(memory.USABLE_SHARE * free, rel=0.1)
