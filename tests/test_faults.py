"""Kills, full disks, rivals and other machines."""

import errno
import os
import random
import signal
import socket
import subprocess
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from pathlib import Path

import pytest
from PIL import Image

from glscluster import GlsclusterError
from glscluster.files import write_whole
from glscluster.settings import Reading
from glscluster.studies import memory, remote
from glscluster.studies.executors import open_pool
from glscluster.studies.folder import locked
from glscluster.threads import thread_limit
from tests.samples import photo, rows, save, snapshot

BATCH = "cluster in -k 12 --labels --masks"


@pytest.fixture
def unbroken(ok):
    for number in range(40):
        save(f"in/{number // 2}.{'png' if number % 2 else 'bmp'}", photo()[number:])
    ok(f"{BATCH} -o unbroken")
    return snapshot("unbroken")


@contextmanager
def running(words, module="glscluster", **options):
    command = [sys.executable, "-m", module, *words.split()]
    with subprocess.Popen(
        command, stdout=subprocess.DEVNULL, **{"stderr": subprocess.DEVNULL} | options
    ) as process:
        try:
            yield process
        finally:
            process.kill()


def wait_until(condition):
    deadline = time.monotonic() + 120
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.002)


def pictures(folder):
    return len(list(Path(folder).glob("*.labels.png")))


def test_a_batch_killed_at_20_moments_resumes_to_the_same_bytes(ok, unbroken):
    moments = random.Random(0)
    for _ in range(20):
        before = pictures("out")
        with running(f"{BATCH} -o out --resume") as process:
            wait_until(lambda: pictures("out") > before or process.poll() is not None)  # noqa: B023
            time.sleep(moments.uniform(0, 0.004))
        for path in Path("out").rglob("*.png"):
            Image.open(path).load()
    ok(f"{BATCH} -o out --resume")
    assert snapshot("out") == unbroken


def test_a_full_disk_stops_the_batch_and_resume_finishes_it(call, ok, unbroken, monkeypatch):
    replace, writes = Path.replace, iter(range(10**6))

    def filling_up(path, target):
        if next(writes) > 100:
            raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))
        return replace(path, target)

    with monkeypatch.context() as patch:
        patch.setattr(Path, "replace", filling_up)
        call(f"{BATCH} -o out").fails_with(1, "no space left", "--resume")
    assert not list(Path("out").rglob("*.part"))
    ok(f"{BATCH} -o out --resume")
    assert snapshot("out") == unbroken


def test_a_folder_that_cannot_be_written(call):
    save("a.png", photo())
    call("cluster a.png -o a.png/out").fails_with(1, "cannot write")


def test_ctrl_c_keeps_the_rows_of_what_is_done(unbroken):
    with running(
        "cluster in -k 64 --effort best -o out --labels", stderr=subprocess.PIPE
    ) as process:
        wait_until(lambda: pictures("out") > 1)
        process.send_signal(signal.SIGINT)
        assert process.wait(30) == 130
        assert b"Traceback" not in process.stderr.read()
    assert 1 <= len(rows("out/metrics.csv")) < 40


def test_two_runs_into_one_folder_lose_nothing(call):
    for day in (1, 2):
        for number in range(60):
            save(f"day{day}/{number}.png", photo()[day:])
    with running("cluster day1 -k 3") as first, running("cluster day2 -k 3") as second:
        assert (first.wait(120), second.wait(120)) == (0, 0)
    table = rows("clustered/metrics.csv")
    assert (
        len({row["output"] for row in table}) == len(list(Path("clustered").glob("*.png"))) == 120
    )
    assert all(
        Image.open(Path("clustered", row["output"])).height == 80 - int(row["image"][3])
        for row in table
    )
    assert len(rows("clustered/clusters.csv")) == 360


@pytest.mark.parametrize("images_that_fit, most_at_once", [(0.5, 1), (2.5, 2)])
def test_large_images_wait_for_memory(tmp_path, monkeypatch, images_that_fit, most_at_once):
    path = save(tmp_path / "a.png", photo())
    monkeypatch.setattr(memory, "NEGLIGIBLE", 0)
    monkeypatch.setattr(
        memory, "usable_memory", lambda: images_that_fit * memory.memory_needed(path, Reading())
    )
    inside, counts = [], []

    def work():
        with memory.room_for(path, Reading()):
            inside.append(None)
            time.sleep(0.2)
            counts.append(len(inside))
            inside.pop()

    threads = [threading.Thread(target=work) for _ in range(4)]
    for action in (threading.Thread.start, threading.Thread.join):
        for thread in threads:
            action(thread)
    assert (len(counts), max(counts)) == (4, most_at_once)


def free_address():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return f"tcp://127.0.0.1:{probe.getsockname()[1]}"


@contextmanager
def dask_cluster(workers):
    from distributed import Client

    address, quiet = (
        free_address(),
        "--no-dashboard --dashboard-address 127.0.0.1:0 --host 127.0.0.1",
    )
    with ExitStack() as stack:
        stack.enter_context(
            running(f"scheduler --port {address.rpartition(':')[2]} {quiet}", "dask")
        )
        started = [
            stack.enter_context(
                running(f"worker {address} --nthreads 1 --no-nanny {quiet}", "dask")
            )
            for _ in range(workers)
        ]
        with Client(address, timeout=60, set_as_default=False) as client:
            if workers:
                client.wait_for_workers(workers, timeout=60)
        yield address, started


def test_dask_gives_the_same_bytes_even_when_a_worker_dies(call, ok, unbroken, monkeypatch):
    def without_times(study):
        return [run | {"seconds": 0} for run in study["runs"]]

    study = "compare in/0.png --runs 2 --methods de,kmeans --objectives cf1"
    with dask_cluster(2) as (address, workers):
        assert without_times(ok(f"{study} --scheduler {address} -o there")) == without_times(
            ok(study)
        )
        with running(f"{BATCH} -o out --scheduler {address}") as process:
            wait_until(lambda: pictures("out") > 10)
            workers[0].kill()
            assert process.wait(120) == 0
        assert snapshot("out") == unbroken

        # This path leads to the file only in this process, as if on another machine.
        with Path("in/0.png").open("rb") as file:
            if sys.platform == "linux":
                os.dup2(file.fileno(), 900)
                call(f"cluster /proc/self/fd/900 --scheduler {address}").fails_with(
                    1, "share the file system"
                )
                os.close(900)
        monkeypatch.setattr(remote, "__version__", "99")
        call(f"cluster in --scheduler {address}").fails_with(1, "install 99")


def test_dask_without_a_scheduler_workers_or_the_extra(call, monkeypatch):
    save("a.png", photo())
    monkeypatch.setattr(remote, "WORKERLESS_SECONDS", 0.5)
    with dask_cluster(0) as (address, _):
        call(f"cluster a.png --scheduler {address}").fails_with(1, "no workers")
    monkeypatch.setattr(remote, "CONNECT_SECONDS", 1)
    call(f"cluster a.png --scheduler {address}").fails_with(1, "no Dask scheduler")
    monkeypatch.setitem(sys.modules, "distributed", None)
    call(f"cluster a.png --scheduler {address}").fails_with(1, "[dask]")


def test_an_interrupted_study_resumes_to_the_same_numbers(call, ok):
    def table(folder):
        return [row | {"seconds": ""} for row in rows(f"{folder}/runs.csv")]

    save("a.png", photo())
    study, journal = (
        "compare a.png --runs 60 --methods ga,gls-egpc --objectives cf2",
        Path("out/study.jsonl"),
    )
    with running(f"{study} -o out -j 2", stderr=subprocess.PIPE, start_new_session=True) as process:
        wait_until(lambda: journal.exists() and journal.read_text().count("\n") > 10)
        os.killpg(process.pid, signal.SIGINT)
        assert process.wait(30) == 130
        assert b"Traceback" not in process.stderr.read()
    kept = journal.read_text().splitlines()
    assert len(kept) < 121
    journal.write_text("\n".join(kept) + '\n{"cut sho')
    call(f"{study} -o out --resume --seed 1").fails_with(1, "other settings (seed)")
    ok(f"{study} -o out --resume")
    ok(f"{study} -o whole -j 1")
    assert table("out") == table("whole")
    assert journal.read_text().splitlines()[: len(kept)] == kept


def test_a_killed_worker_process_is_one_line():
    with (
        pytest.raises(GlsclusterError, match="killed"),
        thread_limit(2),
        open_pool(2, processes=True) as pool,
    ):
        list(pool.map(os._exit, [1]))


def test_rival_writers_of_one_file_both_succeed(tmp_path):
    with ThreadPoolExecutor(4) as threads:
        list(threads.map(lambda n: write_whole(tmp_path / "a", bytes([n]) * 9999), range(200)))
    assert [len(set(path.read_bytes())) for path in tmp_path.iterdir()] == [1]


def test_a_run_waits_for_the_folders_lock(ok):
    ok("cluster -k 2 -o warm", save("a.png", photo()))
    run = threading.Thread(target=ok, args=["cluster a.png -k 2"])
    with locked(Path("clustered")):
        run.start()
        run.join(1)
        assert not Path("clustered/a.png").exists()
    run.join()
    assert len(rows("clustered/metrics.csv")) == 1


def test_workers_do_not_outlive_a_killed_study(call):
    save("a.png", photo())
    journal = Path("comparison/study.jsonl")
    with running("compare a.png --runs 500 -j 2", stderr=subprocess.PIPE) as process:
        wait_until(lambda: journal.exists() and journal.read_text().count("\n") > 10)
        process.kill()
        process.communicate(timeout=30)  # The pipe closes only when all who share it are gone.
    assert process.returncode == -signal.SIGKILL
