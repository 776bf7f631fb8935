"""Kills, full disks, rivals and other machines."""

import errno
import os
import random
import signal
import subprocess
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
from PIL import Image

from glscluster.files import FolderLock, write_whole
from glscluster.labels.records import read_record
from glscluster.parallel import dask
from tests.processes import dask_cluster, pictures, running, wait_until
from tests.samples import photo, rows, save, snapshot

BATCH = "cluster in -k 12 --labels --masks"


@pytest.fixture
def unbroken(ok):
    for number in range(40):
        save(f"in/{number // 2}.{'png' if number % 2 else 'bmp'}", photo()[number:])
    ok(f"{BATCH} -o unbroken")
    return snapshot("unbroken")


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
    Path("notes").touch()
    for command in ("cluster", "quantize", "compare"):
        call(f"{command} a.png -o notes").fails_with(1, "notes is a file, not a folder")


@pytest.mark.parametrize("name", ["SIGINT", "SIGTERM", "SIGHUP"])
def test_a_signal_leaves_tables_that_agree_with_the_pictures(unbroken, name):
    Path("unbroken").rename("out")
    with running(
        "cluster in -k 64 --effort best -o out --labels", stderr=subprocess.PIPE
    ) as process:
        wait_until(lambda: read_record(Path("out/10.png")).result["k"] == 64)
        process.send_signal(getattr(signal, name))
        assert process.wait(30) == 130
        assert b"Traceback" not in process.stderr.read()
    ks = {row["output"]: int(row["k"]) for row in rows("out/metrics.csv")}
    assert (len(ks), set(ks.values())) == (40, {12, 64})
    assert ks == {name: read_record(Path("out", name)).result["k"] for name in ks}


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
        monkeypatch.setattr(dask, "__version__", "99")
        call(f"cluster in --scheduler {address}").fails_with(1, "install 99")


def test_dask_without_a_scheduler_workers_or_the_extra(call, monkeypatch):
    save("a.png", photo())
    monkeypatch.setattr(dask, "WORKERLESS_SECONDS", 0.5)
    with dask_cluster(0) as (address, _):
        call(f"cluster a.png --scheduler {address}").fails_with(1, "no workers")
    monkeypatch.setattr(dask, "CONNECT_SECONDS", 1)
    call(f"cluster a.png --scheduler {address}").fails_with(1, "no Dask scheduler")
    monkeypatch.setitem(sys.modules, "distributed", None)
    call(f"cluster a.png --scheduler {address}").fails_with(1, "[dask]")


@pytest.mark.parametrize("command", ["cluster", "quantize"])
def test_a_run_waits_for_the_lock_of_a_folder_with_tables(ok, command):
    ok(f"{command} -k 2 -o warm", save("a.png", photo()))
    ok("cluster -k 2", save("b.png", photo()))
    run = threading.Thread(target=ok, args=[f"{command} a.png -k 2 -o clustered"])
    with FolderLock(Path("clustered")):
        run.start()
        run.join(1)
        assert not Path("clustered/a.png").exists()
    run.join()
    assert Path("clustered/a.png").exists()
    assert len(rows("clustered/metrics.csv")) == (2 if command == "cluster" else 1)


def test_rival_writers_of_one_file_both_succeed(tmp_path):
    with ThreadPoolExecutor(4) as threads:
        list(threads.map(lambda n: write_whole(tmp_path / "a", bytes([n]) * 9999), range(200)))
    assert [len(set(path.read_bytes())) for path in tmp_path.iterdir()] == [1]
