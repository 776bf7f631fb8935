"""What a command says of compiling, and what it leaves out of its times."""

import json
import pickle
import sys
import time

from glscluster.commands.cluster import task
from glscluster.errors import Note
from glscluster.jit.compiling import compilation
from glscluster.terminal.printing import COMPILING, watching
from tests.samples import photo, save


def test_compiling_is_announced_once_and_only_in_a_terminal(capsys, monkeypatch):
    for is_terminal in (False, True):
        monkeypatch.setattr(sys.stderr, "isatty", lambda answer=is_terminal: answer)
        with watching(jobs=1):
            for _ in range(2):
                with compilation.running():
                    pass
        assert capsys.readouterr().err.count(COMPILING) == is_terminal


def test_an_images_seconds_leave_out_compiling(call, monkeypatch):
    now = [time.perf_counter()]
    fit_image = task.fit_image

    def slow_fit(*arguments):
        with compilation.running():
            now[0] += 100
        now[0] += 2
        return fit_image(*arguments)

    monkeypatch.setattr(time, "perf_counter", lambda: now[0])
    monkeypatch.setattr(task, "fit_image", slow_fit)
    save("a.png", photo(step=20))
    (summary,) = json.loads(call("cluster a.png -k 2 --format json").out)
    assert summary["seconds"] == 2


def test_notes_are_abridged_by_their_kind_and_not_by_how_they_read(capsys):
    with watching(jobs=1) as watcher:
        for number in range(9):
            watcher.notice("it is grey", f"{number}.png")
            watcher.notice(pickle.loads(pickle.dumps(Note(f"peak {number}", "peak"))), "a.png")
            watcher.notice(f"misfit {number}", "a.png")
    shown = capsys.readouterr().err
    assert [shown.count(word) for word in ("grey", "peak", "misfit", "more notes")] == [5, 5, 9, 2]
    assert "note: 4.png: it is grey" in shown
