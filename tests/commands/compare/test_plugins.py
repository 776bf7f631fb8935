"""The user's own optimisers, in a study and in `cluster`."""

import functools
import json
import os
import random
import sys
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pytest

import glscluster
from glscluster.commands.compare import report
from tests.processes import dask_cluster
from tests.samples import photo, save

MINE = """
from dataclasses import dataclass
import numpy as np
from glscluster import parameter

def search(score, lower, upper, evaluations, rng, size=7):
    print("chatter")
    while True:
        score(rng.uniform(lower, upper, (size, len(lower))))

@dataclass(frozen=True)
class Walk:
    step: float = parameter(0.05, 0, 1)

    def generations(self, search, population):
        while True:
            moved = search.rng.normal(population.positions, self.step * search.width)
            trials = search.evaluate(moved)
            population.replace(trials.scores < population.scores, trials)
            yield
"""
STUDY = "compare a.png --objectives cf2 --evaluations 400"
QUICK = {"objectives": "cf2", "runs": 2, "evaluations": 200, "population": 20}


@pytest.fixture(autouse=True)
def files(call, monkeypatch):
    monkeypatch.setattr(sys, "path", list(sys.path))
    save("a.png", photo())
    Path("mine.py").write_text(MINE)


def numbers(study):
    return [run | {"seconds": 0} for run in study["runs"]]


def random_search(score, lower, upper, evaluations, rng, size=7):
    while True:
        score(rng.uniform(lower, upper, (size, len(lower))))


def test_functions_and_classes_spend_the_budget_alike_in_any_process(ok):
    study = f"{STUDY} --runs 30 --methods de,mine.py:search,mine.py:Walk,gls-mine.py:Walk"
    one = ok(f"{study} -j 1 -o one")
    assert one["settings"]["methods"] == ["de", "search", "Walk", "gls-Walk"]
    assert {run["evaluations"] for run in one["runs"]} == {400}
    assert [run["start"] for run in one["runs"][::30]] == ["uniform", "own", "uniform", "uniform"]
    assert one["runs"][-1]["gls_exploit"] + one["runs"][-1]["gls_explore"] == 9
    assert numbers(ok(f"{study} -j 2 -o two")) == numbers(one)


def test_dask_workers_need_not_see_the_file(ok, monkeypatch):
    study = f"{STUDY} --runs 2 --methods mine.py:search,gls-mine.py:Walk"
    with monkeypatch.context() as elsewhere:
        elsewhere.chdir("/")
        with dask_cluster(1) as (address, _):
            elsewhere.undo()
            assert numbers(ok(f"{study} --scheduler {address}")) == numbers(ok(f"{study} -o here"))


def test_the_best_position_scored_is_kept_inside_the_box_and_the_budget():
    scored = []

    def greedy(score, lower, upper, evaluations, rng):
        upper *= 3
        while True:
            try:
                position = rng.uniform(lower, upper)
                scored.append((score(position), position.clip(0, 255)))
            except Exception:
                continue

    (run,) = glscluster.compare(photo(), methods=[greedy], **QUICK | {"runs": 1}).runs
    best, position = min(scored, key=lambda each: each[0])
    assert (len(scored), run["evaluations"], run["cell_score"]) == (200, 200, best)
    assert sorted(run["search_centers"]) == sorted(position.reshape(3, 3).tolist())


def raises(score, lower, upper, evaluations, rng):
    return 1 / 0


def exits(score, lower, upper, evaluations, rng):
    sys.exit("bye")


def idle(score, lower, upper, evaluations, rng):
    return lower


def nan(score, lower, upper, evaluations, rng):
    score(lower * np.nan)


def short(score, lower, upper, evaluations, rng):
    score(lower[1:])


class Yields:
    def generations(self, search, population):
        while True:
            yield


@pytest.mark.parametrize(
    ("method", "cause"),
    [
        (raises, r"ZeroDivisionError.*test_plugins.py, line \d+"),
        (exits, "SystemExit: bye"),
        (idle, "without scoring"),
        (nan, r"NaN \(test_plugins.py"),
        (short, r"shape \(8,\), not \(9,\)"),
        (Yields, "without scoring"),
    ],
)
def test_a_failure_is_named_and_the_other_runs_are_kept(method, cause):
    with pytest.warns(RuntimeWarning, match=cause):
        study = glscluster.compare(photo(), methods=["de", method], **QUICK)
    assert [run["method"] for run in study.runs] == ["de", "de"]
    assert list(study.failures) == [method.__name__] and study.tables
    with pytest.raises(glscluster.OptimizerError, match=cause):
        glscluster.cluster(photo(), 3, method=method)


def test_one_that_stops_early_is_marked_and_one_that_never_yields_is_stopped():
    def early(score, lower, upper, evaluations, rng):
        score(rng.uniform(lower, upper, (30, len(lower))))

    class Endless:
        def generations(self, search, population):
            while True:
                search.evaluate(search.uniform(7))

    with pytest.warns(RuntimeWarning, match="early stopped early in 2 run"):
        study = glscluster.compare(photo(), methods=[early, Endless], **QUICK)
    assert [run["evaluations"] for run in study.runs] == [30, 30, 200, 200]
    assert any("30 of 200" in note for note in study.tables[0].notes)


def test_a_mended_file_resumes_and_a_changed_one_is_another_study(call, ok):
    study = f"{STUDY} --runs 2 --methods de,mine.py:search --resume"
    Path("mine.py").write_text(MINE.replace('print("chatter")', "oops"))
    broken = call(f"{study} --format json")
    broken.fails_with(1, "search failed: NameError", "mine.py, line 7")
    Path("mine.py").write_text(MINE)
    mended = ok(study)["runs"]
    assert mended[:2] == broken.json["runs"] and len(mended) == 4
    Path("mine.py").write_text(MINE.replace("size=7", "size=8"))
    call(study).fails_with(1, "the code of search")
    grown = ok(f"{STUDY} --resume --methods de,search,v2=mine.py:search")["runs"]
    assert grown[:4] == mended and grown[4]["method"] == "v2"


def test_a_module_and_its_neighbours_count_as_its_code(call, ok, monkeypatch):
    Path("front_end.py").write_text("from mine import search")
    for name in ("mine", "front_end"):
        monkeypatch.delitem(sys.modules, name, raising=False)
    for spec in ("front_end:search", "front_end.py:search"):
        ok(f"{STUDY} --runs 1 --methods {spec} --force")
        Path("mine.py").write_text(Path("mine.py").read_text() + "#\n")
        call(f"{STUDY} --runs 1 --methods {spec} --resume").fails_with(1, "the code of search")


def test_a_changed_function_of_a_notebook_is_another_study():
    def made(size):
        exec(f"def helper(): return {size}\ndef f(s, l, u, e, r): s([l] * helper())", names := {})
        return names["f"]

    study = functools.partial(glscluster.compare, "a.png", "out", resume=True, **QUICK)
    assert study(methods=[made(200)]).runs == study(methods=[made(200)]).runs
    with pytest.raises(glscluster.OutputError, match="the code of f or a value"):
        study(methods=[made(199)])


def test_stored_files_never_load_code(call, ok):
    ok(f"{STUDY} --runs 1 --methods mine.py:search")
    ok("cluster a.png -k 3 --method mine.py:search")
    Path("mine.py").write_text("open('ran', 'w')")
    assert ok("compare a.png --resume")["runs"][0]["method"] == "search"
    call("compare a.png --resume --runs 2").fails_with(2, "never loads code")
    assert ok("evaluate a.png clustered/a.png")[0]["method"] == "search"
    stored = Path("comparison/study.jsonl")
    heading = json.loads(stored.read_text().splitlines()[0])
    heading["options"]["methods"] = ["mine.py:search"]
    stored.write_text(json.dumps(heading))
    call("compare a.png --resume").fails_with(1, "damaged")
    assert not Path("ran").exists()


def test_parameters_labels_and_cluster(ok):
    @dataclass
    class Still:
        def generations(self, search, population):
            while True:
                yield search.evaluate(population.positions)

    methods = {"nine": functools.partial(random_search, size=9), "still": Still()}
    runs = glscluster.compare("a.png", methods=methods, **QUICK).runs
    assert [run["method"] for run in runs[::2]] == ["nine", "still"]
    fit = "cluster a.png -k 3 --objective cf2 --evaluations 200 --no-refine --method"
    (single,) = ok(f"{fit} mine.py:search")
    assert [each["center"] for each in single["clusters"]] == runs[0]["search_centers"]
    steps = [ok(f"{fit} mine.py:Walk --set Walk.step={step}")[0]["metrics"] for step in (0, 0.1)]
    assert steps[1]["cf2"] < steps[0]["cf2"]


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        ("none.py:search", "no such file"),
        ("mine.py", "mine.py:search"),
        ("mine.py:nothing", "nothing called nothing"),
        ("mine.py:np", "no optimiser"),
        ("mine.py:parameter", "must take (score,"),
        ("no_such_module:f", "ModuleNotFoundError"),
        ("broken.py:f", "SyntaxError"),
        ("gls-mine.py:search", "only a class"),
        ("de=mine.py:search", "two methods are called de"),
        ("mine.py:Walk --set walk.step=2", "from 0 to 1"),
        ("mine.py:search --set search.no=2", "it has size"),
    ],
)
def test_a_wrong_name_is_refused_before_anything_runs(call, words, cause):
    Path("broken.py").write_text("def f(:")
    call(f"{STUDY} --methods {words}").fails_with(2, cause)
    assert not Path("comparison").exists()


@pytest.mark.parametrize("name", ["OriginalGWO", "OriginalABC", "L_SHADE"])
def test_mealpy_has_the_same_start_and_budget(name):
    pytest.importorskip("mealpy")
    study = functools.partial(glscluster.compare, photo(), methods=f"de,mealpy:{name}", **QUICK)
    own, _, theirs, _ = study().records
    assert theirs.trace.evaluations == 200
    start = own.trace.best_at(np.array([20]))[0]
    assert theirs.trace.best[-1] < start
    assert theirs.trace.best_at(np.array([24]))[0] <= start
    assert study().runs[2]["search"] == theirs.summary()["search"]


@pytest.mark.parametrize(
    "source",
    [
        "from helper import N\ndef f(s, l, u, e, r): s([l] * N)",
        "def f(s, l, u, e, r):\n    import helper\n    s([l] * helper.N)",
    ],
    ids=["at the top", "inside"],
)
def test_each_file_has_its_own_helpers_as_they_are_now(ok, call, monkeypatch, source):
    monkeypatch.setattr(sys, "dont_write_bytecode", True)
    for folder, count in (("one", 11), ("two", 22)):
        Path(folder).mkdir()
        Path(folder, "mine.py").write_text(source)
        Path(folder, "helper.py").write_text(f"N = {count}")
    study = f"{STUDY} --runs 1 -k 2,3 --methods a=one/mine.py:f,b=two/mine.py:f"
    assert [run["evaluations"] for run in ok(study)["runs"]] == [11, 22, 11, 22]
    Path("two/helper.py").write_text("N = 33")
    call(f"{study} --resume").fails_with(1, "the code of b", "--methods a,b,LABEL=")
    assert [run["evaluations"] for run in ok(f"{study} --force")["runs"]] == [11, 33, 11, 33]


SETTINGS = {}


@pytest.mark.parametrize(
    "read",
    [
        lambda: float(Path("spread.txt").read_text()),
        lambda: float(os.environ["SPREAD"]),
        lambda: SETTINGS["spread"],
    ],
    ids=["a file", "the environment", "a global"],
)
def test_a_change_to_a_value_that_it_reads_is_refused(monkeypatch, read):
    def gaussian(score, lower, upper, evaluations, rng):
        score(rng.normal(128, read(), (evaluations, len(lower))))

    def study(spread, runs):
        Path("spread.txt").write_text(str(spread))
        monkeypatch.setenv("SPREAD", str(spread))
        monkeypatch.setitem(SETTINGS, "spread", spread)
        options = QUICK | {"runs": runs, "methods": [gaussian]}
        return glscluster.compare("a.png", "out", resume=True, **options)

    monkeypatch.setattr(report, "write_report", lambda *_: None)
    first = study(40, runs=1)
    stored = Path("out/study.jsonl").read_bytes()
    for runs in (1, 2):
        with pytest.raises(glscluster.OutputError, match="gaussian or a value that it reads"):
            study(41, runs)
    assert Path("out/study.jsonl").read_bytes() == stored
    assert study(40, runs=2).runs[:1] == first.runs


def test_one_that_cannot_be_repeated_resumes_with_a_note(monkeypatch):
    def unseeded(score, lower, upper, evaluations, rng):
        score(np.random.default_rng().uniform(lower, upper, (evaluations, len(lower))))

    monkeypatch.setattr(report, "write_report", lambda *_: None)
    study = functools.partial(glscluster.compare, "a.png", "out", methods=[unseeded], **QUICK)
    first = study()
    again = study(resume=True)
    assert again.runs == first.runs and "another result each time" in again.notes[0]


@pytest.mark.parametrize("draw", [np.random.random, random.random], ids=["NumPy", "Python"])
def test_the_global_generators_follow_the_seed_on_any_thread_and_are_put_back(draw):
    def careless(score, lower, upper, evaluations, rng):
        while True:
            score([255 * draw() for _ in lower])

    def centres(seed):
        options = {"method": careless, "evaluations": 100, "refine": False}
        return glscluster.cluster(photo(), 2, seed=seed, **options).centers.tolist()

    def states():
        return random.getstate(), np.random.get_state()[1].tolist()  # noqa: NPY002

    before = states()
    alone = [centres(seed) for seed in range(4)]
    with ThreadPoolExecutor(4) as pool:
        assert list(pool.map(centres, range(4))) == alone
    assert alone[0] != alone[1] and states() == before
