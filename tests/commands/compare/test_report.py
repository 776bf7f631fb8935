"""Ranks on any measure, and what a study leaves for a paper."""

import re
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import glscluster
from glscluster.commands.compare import report
from glscluster.commands.compare.plots import alike_spans
from glscluster.commands.compare.statistics import critical_difference
from tests.samples import photo, save

STUDY = "compare in --runs 6 --methods goa,de,gls-egpc --objectives mse --evaluations 300 -k 3,4"


@pytest.fixture
def images(call):
    for name in ("cat.png", "coffee.png"):
        save(f"in/{name}", photo(name))


@pytest.mark.parametrize(("blocks", "methods", "expected"), [(14, 4, 1.25), (30, 7, 1.64)])
def test_the_critical_difference_is_demsars(blocks, methods, expected):
    """From his table of q: 2.569 for four methods, and 2.949 for seven."""
    assert critical_difference(blocks, methods) == pytest.approx(expected, abs=0.006)


def test_bars_join_the_longest_stretches_within_the_difference():
    assert alike_spans(np.array([1, 1.5, 2, 2.9, 5]), 1) == [(1, 2), (2, 2.9)]


def test_ranks_wins_and_extremes_follow_from_the_runs(ok, images):
    study = ok(f"{STUDY} --rank-by fsim,objective")
    runs = pd.read_csv("comparison/runs.csv")
    assert runs.search_fsim.notna().all()
    means = runs.pivot_table("search_fsim", ["image", "k"], "method").round(4)
    expected = means.rank(axis=1, ascending=False).mean().to_dict()
    assert study["ranks"][0] == {"measure": "fsim", "stage": "search", "mean_ranks": expected}

    tables = glscluster.compare("in", "comparison", resume=True).tables
    by_label = {
        table.label: [[cell.text for cell in row] for row in table.rows] for table in tables
    }
    assert len(by_label) == len(tables)
    assert ["goa", "4", "0", "0"] in [[r[0], *r[3:]] for r in by_label["ranks-objective-search"]]
    first = runs[(runs.image == "in/cat.png") & (runs.k == 3) & (runs.method == "goa")].search_mse
    shown = [float(row[4]) for row in by_label["objective-search"][:3]]
    assert shown == pytest.approx([first.mean(), first.min(), first.max()], rel=1e-3)


@pytest.mark.parametrize(
    "tested, other, verdict, a12, record",
    [("gls-egpc", "goa", "better", "1.00", "1 0 0"), ("goa", "gls-egpc", "worse", "0.00", "0 0 1")],
)
def test_tests_read_from_the_side_of_the_method_under_test(tested, other, verdict, a12, record):
    options = {"methods": "goa,gls-egpc", "objectives": "mse", "runs": 8, "evaluations": 300}
    study = glscluster.compare(photo(), against=tested, **options)
    tables = {table.label: table for table in study.tables}
    ranks = tables["ranks-objective-search"]
    assert ranks.headers[3:] == [f"{tested} wins", "Ties", f"{tested} loses"]
    assert [" ".join(cell.text for cell in row[3:]) for row in ranks.rows] == [record, record]
    tests = tables["tests-objective-search"]
    assert tests.headers[3:] == ["Against", f"{tested} is", "p", "A12"]
    assert [cell.text for cell in tests.rows[0][3:]] == [other, verdict, "<0.001", a12]


def test_an_images_own_tables_leave_out_the_notes_that_count_over_all_images():
    def early(score, lower, upper, evaluations, rng):
        score(rng.uniform(lower, upper))

    with pytest.warns(RuntimeWarning):
        study = glscluster.compare(photo(), methods=[early], objectives="mse", runs=1)
    table = study.image_tables[0]
    assert "stopped early" in table.notes[-1] and study.notes[0] in table.notes[-1]
    assert table.split()["image 1"].notes == table.notes[:1]


def test_pictures_of_the_first_runs_are_measured_and_resuming_adds_the_rest(ok, images):
    runs = ok(STUDY)["runs"]
    assert [run["search"]["ssim"] is None for run in runs[:6]] == [False] * 3 + [True] * 3
    assert "the first 3 of 6 run" in Path("comparison/tables.md").read_text()
    last = ok("compare in --resume --rank-by ssim")["runs"][5]
    assert last["seconds"] == runs[5]["seconds"]
    alone = glscluster.evaluate("in/cat.png", centers=last["search_centers"]).metrics
    assert last["search"]["ssim"] == pytest.approx(alone["ssim"])


def test_the_page_starts_with_the_answer_and_the_files_suit_a_publisher(call, images):
    done = call(STUDY)
    page, latex = (Path("comparison", name).read_text() for name in ("report.html", "tables.tex"))
    assert page.index("gls-egpc ranks first") < page.index("<table") < page.index("in/cat.png")
    assert "gls-egpc ranks first" in done.out
    for target in re.findall(r'href="([^"#:]+)"', page):
        assert Path("comparison", target).is_file()
    captions = re.findall(r"\\caption.*", latex)
    assert all(
        "k = 3, 4; 300 evaluations" in each and "Start: uniform" in each for each in captions
    )
    assert len(set(re.findall(r"\\label.*", latex))) == len(captions)
    assert not any(b"/Type3" in each.read_bytes() for each in Path().glob("comparison/plots/*.pdf"))


def test_what_does_not_fit_in_the_page_is_linked(ok, images, monkeypatch):
    monkeypatch.setattr(report, "MAX_PLOT_BYTES", 0)
    monkeypatch.setattr(report, "MAX_CELLS", 200)
    ok(STUDY)
    page = Path("comparison/report.html").read_text()
    assert page.count("<img") == 2 and 'href="plots/cat-k3-boxes.png"' in page
    assert page.count('href="tables.md"') == 2


def test_ranking_by_agreement_needs_references(call, images):
    call(f"{STUDY} --rank-by bde").fails_with(2, "--truth")
