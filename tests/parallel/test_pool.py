"""Small jobs move to worker processes, and nothing else changes."""

import multiprocessing
import os
import signal
import subprocess
import sys
import time
from pathlib import Path

import psutil
import pytest

import glscluster
from glscluster.parallel import limits
from glscluster.parallel import pool as pools
from glscluster.parallel.pool import open_pool
from glscluster.parallel.threads import thread_limit
from tests.processes import running, wait_until
from tests.samples import photo, save, snapshot


@pytest.fixture
def eager(monkeypatch):
    """Returns the sizes of the process pools that were started."""
    counts = []
    start = pools.started_processes
    monkeypatch.setattr(pools, "started_processes", lambda n: counts.append(n) or start(n))
    monkeypatch.setattr(pools, "can_fork", lambda ended=None: False)
    monkeypatch.setattr(pools, "MANY_JOBS", 20)
    monkeypatch.setattr(pools, "LONG_SECONDS", 1e9)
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
    monkeypatch.setattr(limits, "usable_memory", lambda: limits.PROCESS_BYTES)
    where_each_ran(range(60))
    with thread_limit(2), open_pool(2, processes=True) as pool:
        assert set(pool.map(lambda _: os.getpid(), range(2))) == {os.getpid()}
    assert eager == []


def test_no_process_starts_for_large_jobs_alone(eager):
    where_each_ran([10**9] * 60)
    assert eager == []


def test_a_slow_batch_of_few_jobs_moves_unless_it_is_half_done(eager, monkeypatch):
    monkeypatch.setattr(pools, "LONG_SECONDS", -1)
    where_each_ran(range(12))
    assert eager == []
    assert where_each_ran(range(18))[-1][1] != os.getpid()


FORKING = """
import errno, os, threading
from glscluster.parallel.pool import open_pool
from glscluster.parallel.threads import thread_limit
{first}
inherited = []
def job(number):
    import __main__
    if number == 0:
        __main__.inherited.append(os.getpid())
    return os.getpid() != __main__.inherited[0]
with thread_limit(2), open_pool(20) as pool:
    print(sum(pool.map(job, range(20), lambda number: 10**9 * (number == 7))))
"""
REFUSED_SECOND_FORK = """
forks = [os.fork]
def fork():
    if not forks:
        raise OSError(errno.EAGAIN, "no more")
    return forks.pop()()
os.fork = fork
"""


@pytest.mark.skipif(sys.platform != "linux", reason="only there are workers forked")
@pytest.mark.parametrize(
    ("first", "in_workers"),
    [
        ("", 18),
        ("threading.Thread(target=threading.Event().wait, daemon=True).start()", 0),
        (REFUSED_SECOND_FORK, 0),
    ],
    ids=["alone", "beside a thread", "at a limit"],
)
def test_workers_are_forked_after_the_first_job_where_that_is_safe(first, in_workers):
    program = [sys.executable, "-c", FORKING.format(first=first)]
    done = subprocess.run(program, capture_output=True, text=True, timeout=60)
    assert done.stdout == f"{in_workers}\n", done.stderr


def in_a_daemon(image):
    study = glscluster.compare(image, k=2, methods=["de", "ga"], runs=30, evaluations=100, jobs=2)
    with thread_limit(2), open_pool(2, processes=True) as pool:
        processes = set(pool.map(lambda _: os.getpid(), range(2)))
    processes |= {process for _, process in where_each_ran(range(2 * pools.MANY_JOBS))}
    return len(study.runs), processes == {os.getpid()}


def test_a_daemonic_process_uses_threads():
    with multiprocessing.get_context("spawn").Pool(1) as daemons:
        runs, stayed = daemons.apply(in_a_daemon, [photo(step=20)])
    assert runs >= 60 and stayed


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
    with running(f"{command} in -j 2 -o forked") as process:
        assert process.wait() == 1
    assert snapshot("forked") == snapshot("out1")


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


LOGGING_OPTIMISER = """
log = open("log.txt", "w")

def search(objective, lower, upper, budget, rng):
    log.write("called")
    objective(lower[None])
"""


def test_a_file_that_a_users_optimiser_leaves_open_is_written(call):
    save("a.png", photo(step=20))
    Path("mine.py").write_text(LOGGING_OPTIMISER)
    with running("cluster a.png -k 2 --method mine.py:search") as process:
        assert process.wait() == 0
    assert Path("log.txt").read_text() == "called"


@pytest.mark.skipif(sys.platform != "linux", reason="only there are workers forked")
def test_a_forked_worker_that_is_killed_is_one_error(call):
    first = save("in/0.png", photo(step=20))
    for number in range(1, 400):
        os.link(first, f"in/{number}.png")
    with running("cluster in -j 2", stderr=subprocess.PIPE, text=True) as process:
        wait_until(lambda: len(list(Path("clustered").glob("*.png"))) > 2)
        for worker in psutil.Process(process.pid).children():
            worker.kill()
        assert process.wait(60) == 1
        (line,) = process.stderr.read().splitlines()
    assert "a worker process was killed" in line


def test_a_killed_worker_process_is_one_line():
    with (
        pytest.raises(glscluster.GlsclusterError, match="killed"),
        thread_limit(2),
        open_pool(2, processes=True) as pool,
    ):
        list(pool.map(os._exit, [1]))
