"""Studies that are opened again: finished, grown, or kept from harm."""

import json
import shutil
from pathlib import Path

import pytest

import glscluster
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


def test_a_version_1_study_grows_on_its_own_terms(ok, version_1):
    save("in/b.png", photo())
    more = "--runs 3 --methods kmeans,de,ga,gls-egpc --set ga.crossover=0.5"
    runs = ok(f"compare in/cup.png in/b.png {more} -o study --resume")["runs"]
    assert len(runs) == 24 and holds(rows("study/runs.csv"), version_1)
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
    assert (stored["version"], stored["program"]) == (2, glscluster.__version__)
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
    "change, cause", [({"version": 3}, "newer glscluster"), ({"runs": "x"}, "damaged")]
)
def test_a_study_that_cannot_be_read_is_kept(call, ok, version_1, change, cause):
    Path("study/study.jsonl").write_text(json.dumps(heading("study") | change))
    for words in ("", "--resume"):
        call(f"{FIRST} -o study {words}").fails_with(1, cause)
    ok("compare in/cup.png --runs 1 --methods kmeans -o study --force")
