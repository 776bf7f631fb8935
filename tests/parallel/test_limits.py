"""Limits are read from a tree of control groups that each test makes."""

import os
import threading
import time

import psutil
import pytest

from glscluster.parallel import limits
from glscluster.parallel.limits import available_cores

GIGABYTE = 10**9


@pytest.fixture
def groups(tmp_path, monkeypatch):
    """Returns a function that sets this process's groups, and the files of the tree."""

    def forget():
        limits._cpu_quotas.cache_clear()
        limits.usable_memory.cache_clear()

    def make(memberships, files):
        if memberships is not None:
            limits.CGROUP_LIST.write_text(memberships)
        for name, text in files.items():
            (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
            (tmp_path / name).write_text(f"{text}\n")
        forget()

    monkeypatch.setattr(limits, "CGROUP_LIST", tmp_path / "memberships")
    monkeypatch.setattr(limits, "CGROUP_MOUNT", tmp_path)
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
    assert limits.usable_memory() == pytest.approx(limits.USABLE_SHARE * free, rel=0.1)


@pytest.mark.parametrize("images_that_fit, most_at_once", [(0.5, 1), (2.5, 2)])
def test_large_images_wait_for_memory(monkeypatch, images_that_fit, most_at_once):
    monkeypatch.setattr(limits, "usable_memory", lambda: images_that_fit * 10**9)
    inside, counts = [], []

    def work():
        with limits.room_for(10**9):
            inside.append(None)
            time.sleep(0.2)
            counts.append(len(inside))
            inside.pop()

    threads = [threading.Thread(target=work) for _ in range(4)]
    for action in (threading.Thread.start, threading.Thread.join):
        for thread in threads:
            action(thread)
    assert (len(counts), max(counts)) == (4, most_at_once)
