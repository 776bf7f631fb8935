"""Ctrl-C and kills."""

import json
import os
import signal
import subprocess
from pathlib import Path

from tests.processes import running, wait_until
from tests.samples import photo, rows, save


def test_an_interrupted_study_resumes_to_the_same_numbers(call, ok):
    def table(folder):
        return [row | {"seconds": ""} for row in rows(f"{folder}/runs.csv")]

    save("a.png", photo())
    study, stored = (
        "compare a.png --runs 60 --methods ga,gls-egpc --objectives cf2",
        Path("out/study.jsonl"),
    )
    with running(f"{study} -o out -j 2", stderr=subprocess.PIPE, start_new_session=True) as process:
        wait_until(lambda: stored.exists() and stored.read_text().count("\n") > 10)
        os.killpg(process.pid, signal.SIGINT)
        assert process.wait(30) == 130
        assert b"Traceback" not in process.stderr.read()
    kept = stored.read_text().splitlines()
    assert len(kept) < 121
    stored.write_text("\n".join(kept) + '\n{"cut sho')
    call(f"{study} -o out --resume --seed 1").fails_with(1, "other settings (seed)")
    ok(f"{study} -o out --resume")
    ok(f"{study} -o whole -j 1")
    assert table("out") == table("whole")
    times = [json.loads(line)["seconds"] for line in stored.read_text().splitlines()[1 : len(kept)]]
    assert times == [json.loads(line)["seconds"] for line in kept[1:]]


def test_workers_do_not_outlive_a_killed_study(call):
    save("a.png", photo())
    stored = Path("comparison/study.jsonl")
    with running("compare a.png --runs 500 -j 2", stderr=subprocess.PIPE) as process:
        wait_until(lambda: stored.exists() and stored.read_text().count("\n") > 10)
        process.kill()
        process.communicate(timeout=30)  # The pipe closes only when all who share it are gone.
    assert process.returncode == -signal.SIGKILL
