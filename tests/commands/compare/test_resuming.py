"""Studies that are opened again: finished, grown, or kept from harm."""

import json
import shutil
from pathlib import Path

import pytest

import glscluster
from glscluster.commands.compare import report
from glscluster.commands.compare.folder import Design, StudyFolder
from tests.samples import ROOT, photo, rows, save

FIRST = "compare in/cup.png --runs 2 --methods kmeans,de,gls-egpc --objectives cf2"


@pytest.fixture
def version_1(call):
    for folder in ("in", "study"):
        shutil.copytree(ROOT / "tests/stored/version-1" / folder, folder)
    return rows("study/runs.csv")


def holds(table, earlier):
    return all(any(row.items() <= each.items() for each in table) for row in earlier)


def heading(folder):
    return json.loads(Path(folder, "study.jsonl").read_text().partition("\n")[0])


def test_a_version_1_study_resumes_with_no_run_done_again(ok, version_1):
    convergence = rows("study/convergence.csv")
    runs = ok(f"{FIRST} --evaluations 400 -o study --resume")["runs"]
    assert [run["start"] for run in runs[::2]] == ["kmeans++", "uniform", "kmeans++"]
    assert len(runs) == 6 and holds(rows("study/runs.csv"), version_1)
    assert holds(rows("study/convergence.csv"), convergence)
    assert not list(Path("study").rglob("*edited*"))
    assert not Path("study/.written.json").exists()
    ok("compare in/cup.png -o study --resume")


def test_a_version_1_study_grows_on_its_own_terms(ok, version_1):
    save("in/b.png", photo())
    more = "--runs 3 --methods kmeans,de,ga,gls-egpc --set ga.crossover=0.5"
    runs = ok(f"compare in/cup.png in/b.png {more} -o study --resume")["runs"]
    assert len(runs) == 24 and holds(rows("study/runs.csv"), version_1[:4])
    # Its gls-egpc was another optimiser than today's.
    assert not holds(rows("study/runs.csv"), version_1[4:5])
    earlier = (ROOT / "tests/stored/version-1/study/study.jsonl").read_bytes()
    assert Path("study/study.earlier.jsonl").read_bytes() == earlier
    assert {run["evaluations"] for run in runs} == {None, 400}
    assert {run["start"] for run in runs if run["method"] == "gls-egpc"} == {"kmeans++"}
    assert ok("compare in/cup.png in/b.png -o study --resume")["runs"] == runs


@pytest.mark.parametrize(
    "words, cause",
    [
        ("--resume --init uniform", "(init)"),
        ("--resume --evaluations 2500", "(evaluations)"),
        ("--resume --alpha soft", "(alpha)"),
        ("--resume --set de.f=0.1", "(set)"),
        ("--resume --runs 1", "(runs)"),
        ("--resume --methods de,ga", "(methods)"),
        ("--resume --objectives cf1", "(objectives)"),
        ("--resume -k 4 --force", "(k)"),
        ("--resume --mask in/cup.png", "(images)"),
        ("", "other settings"),
    ],
)
def test_nothing_changes_or_drops_a_finished_run(call, version_1, words, cause):
    before = Path("study/study.jsonl").read_bytes()
    call(f"compare in/cup.png -o study {words}").fails_with(1, cause)
    assert Path("study/study.jsonl").read_bytes() == before


def test_a_grown_study_is_the_one_made_at_once(call, ok):
    def numbers(study):
        return [run | {"seconds": 0} for run in study["runs"]]

    study = f"compare {save('a.png', photo())} --evaluations 200 --seed 4"
    ok(f"{study} --runs 1 --methods de --objectives cf2")
    larger = f"{study} --runs 2 --methods kmeans,de --objectives cf1,cf2 -k 2,3"
    call(larger).fails_with(1, "k, runs, methods, objectives", "add to it with --resume")
    assert numbers(ok(f"{larger} --resume")) == numbers(ok(f"{larger} -o whole"))


def test_only_options_that_differ_from_their_defaults_are_stored(tmp_path):
    glscluster.compare(photo(), tmp_path, methods="kmeans", runs=1, k=3, seed=0, icc=True)
    stored = heading(tmp_path)
    assert (stored["version"], stored["program"]) == (3, glscluster.__version__)
    assert (stored["options"], stored["reading"]) == ({"methods": ["kmeans"], "runs": 1}, {})


@pytest.mark.parametrize(
    "damage", ['{"cut sho', "[" * 100_000, '{"method": "de"}', "null"], ids=len
)
def test_a_damaged_line_costs_only_its_own_run(ok, version_1, damage):
    lines = Path("study/study.jsonl").read_text().splitlines()
    lines[2] = damage
    Path("study/study.jsonl").write_text("\n".join(lines))
    assert len(ok("compare in/cup.png -o study --resume")["runs"]) == 6
    assert holds(rows("study/runs.csv"), version_1[:1] + version_1[2:])


@pytest.mark.parametrize(
    "change, cause", [({"version": 4}, "newer glscluster"), ({"runs": "x"}, "damaged")]
)
def test_a_study_that_cannot_be_read_is_kept(call, ok, version_1, change, cause):
    Path("study/study.jsonl").write_text(json.dumps(heading("study") | change))
    for words in ("", "--resume"):
        call(f"{FIRST} -o study {words}").fails_with(1, cause)
    ok("compare in/cup.png --runs 1 --methods kmeans -o study --force")


QUICK = "compare a.png --methods de,ga --objectives cf2 --evaluations 100 --runs 2"


@pytest.fixture
def stopped(call, monkeypatch):
    """Runs a study that is interrupted after its first job. No study writes tables or plots."""
    save("a.png", photo())
    monkeypatch.setattr(report, "write_report", lambda *_: None)
    add = StudyFolder.add

    def add_and_stop(folder, runs):
        add(folder, runs)
        raise KeyboardInterrupt

    def run(words):
        with monkeypatch.context() as patch:
            patch.setattr(StudyFolder, "add", add_and_stop)
            assert call(words).status == 130

    return run


@pytest.mark.parametrize("words", ["", "--force", "--force -k 4"])
def test_a_finished_study_outlives_a_successor_that_is_stopped(ok, stopped, words):
    finished = ok(QUICK)["runs"]
    before = Path("comparison/study.jsonl").read_bytes()
    stopped(f"{QUICK} {words}")
    assert Path("comparison/study.jsonl").read_bytes() == before
    assert ok(f"{QUICK} -k 3 --resume")["runs"] == finished
    assert not Path("comparison/study.next.jsonl").exists()


def test_a_stopped_successor_resumes_and_then_takes_over(ok, stopped):
    ok(QUICK)
    stopped(f"{QUICK} --force -k 4")
    first_run = json.loads(Path("comparison/study.next.jsonl").read_text().splitlines()[1])
    runs = ok("compare a.png --resume")["runs"]
    assert runs[0]["seconds"] == first_run["seconds"] and [run["k"] for run in runs] == [4] * 4
    assert heading("comparison")["options"]["k"] == [4]


def test_runs_whose_successors_fail_are_kept(call, ok, stopped):
    Path("mine.py").write_text("def f(s, l, u, e, r): s([l + int(open('n').read())] * e)")
    study = "compare a.png --objectives mse --runs 1 --methods"
    Path("n").write_text("1")
    ok(f"{study} de,mine.py:f")
    before = Path("comparison/study.jsonl").read_bytes()
    Path("n").unlink()
    call(f"{study} de,mine.py:f --resume").fails_with(1, "in repeating a finished run")
    call(f"{study} mine.py:f --force").fails_with(1, "f failed")
    assert Path("comparison/study.jsonl").read_bytes() == before
    assert "study.earlier.jsonl" in call(f"{study} de,mine.py:f").err
    assert Path("comparison/study.earlier.jsonl").read_bytes() == before


def test_a_built_in_method_that_has_changed_is_run_again_and_never_mixed(ok, stopped):
    fresh = ok(f"{QUICK} -o fresh")["runs"]
    ok(f"{QUICK} --set de.f=0.3")
    # As if an earlier release had had that value as its default.
    path = Path("comparison/study.jsonl")
    path.write_text(path.read_text().replace('"de.f": 0.3', ""))
    before = path.read_text()
    earlier = ok("compare a.png --resume")["runs"]
    assert earlier[0]["search"] != fresh[0]["search"]

    grown = ok("compare a.png --resume --runs 3")
    assert [run["search"] for run in grown["runs"][:2]] == [run["search"] for run in fresh[:2]]
    assert grown["runs"][3:5] == earlier[2:]
    assert "results of de," in grown["notes"][0]
    copy = Path("comparison/study.earlier.jsonl").read_text()
    assert copy.splitlines()[1:] == before.splitlines()[1:]


def test_a_version_2_study_keeps_the_default_methods_of_its_time():
    stored = (ROOT / "tests/stored/version-2/study/study.jsonl").read_text()
    first_line = json.loads(stored.partition("\n")[0]) | {"options": {}}
    methods = Design.from_json(first_line).options.methods
    assert len(methods) == 8 and "kmeans-restarts" not in methods


def test_a_version_3_study_opens_without_its_plug_in(ok, monkeypatch):
    shutil.copytree(ROOT / "tests/stored/version-2/in", "in")
    shutil.copytree(ROOT / "tests/stored/version-3/study", "study")
    monkeypatch.setattr(report, "write_report", lambda *_: None)
    before = Path("study/study.jsonl").read_text().splitlines()[1:]
    assert len(ok("compare in/cup.png -o study --resume")["runs"]) == 6
    assert Path("study/study.jsonl").read_text().splitlines()[1:] == before
