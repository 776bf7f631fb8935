"""Small jobs move to worker processes, and nothing else changes."""

import os
import signal
import time

import psutil
import pytest

from glscluster.parallel import local, memory
from glscluster.parallel.executors import open_pool
from glscluster.parallel.threads import thread_limit
from tests.processes import running, wait_until
from tests.samples import photo, save, snapshot


@pytest.fixture
def eager(monkeypatch):
    """Returns the sizes of the process pools that were started."""
    counts, start = [], local.started_processes
    monkeypatch.setattr(local, "started_processes", lambda n: counts.append(n) or start(n))
    monkeypatch.setattr(local, "TRIAL_SECONDS", 0)
    monkeypatch.setattr(local, "START_SECONDS", -1e9)
    return counts


def where_each_ran(jobs):
    with thread_limit(2), open_pool(len(jobs)) as pool:
        return list(pool.map(lambda job: (job, os.getpid()), jobs, lambda job: job))


def test_large_jobs_stay_under_this_process_budget_and_order_is_kept(eager):
    jobs = [10**9 if number % 7 == 0 else number for number in range(60)]
    outcomes = where_each_ran(jobs)
    assert [job for job, _ in outcomes] == jobs
    assert {process for job, process in outcomes if job == 10**9} == {os.getpid()}
    assert outcomes[-1][1] != os.getpid()


def test_no_process_starts_for_a_few_jobs_or_without_memory(eager, monkeypatch):
    where_each_ran(range(10))
    monkeypatch.setattr(memory, "usable_memory", lambda: memory.PROCESS_BYTES)
    where_each_ran(range(60))
    assert eager == []


@pytest.mark.parametrize(
    "command", ["cluster --shared-palette --labels", "classify --objects", "segment", "quantize"]
)
def test_a_batch_has_the_same_bytes_in_processes(call, eager, command):
    for number in range(24):
        save(f"in/{number:02}.png", photo(step=10)[number:])
    save("in/20.png", photo()).write_bytes(b"damaged")
    for jobs in (1, 2):
        call(f"{command} in -j {jobs} -o out{jobs}").fails_with(1, "20.png")
    assert eager == [2] and snapshot("out1") == snapshot("out2")


@pytest.mark.skipif(os.name != "posix", reason="only there do workers watch their parent")
def test_workers_end_with_a_parent_that_is_killed(call):
    first = save("in/0.png", photo(step=20))
    for number in range(1, 3000):
        os.link(first, f"in/{number}.png")
    with running("cluster in -j 4") as process:
        parent = psutil.Process(process.pid)
        wait_until(lambda: len(parent.children()) >= 4)
        time.sleep(1)
        workers = parent.children()
        process.send_signal(signal.SIGKILL)

    def has_ended(worker):
        try:
            return worker.status() == psutil.STATUS_ZOMBIE
        except psutil.NoSuchProcess:
            return True

    wait_until(lambda: all(map(has_ended, workers)))
