import shutil
import subprocess
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import glscluster
from glscluster.commands.compare import report
from glscluster.commands.compare.options import StudyOptions
from glscluster.reports.tables import as_text
from tests import naive
from tests.samples import BLUE, GREEN, RED, photo, save, stripes

SMALL = "--runs 4 --methods kmeans,de,gls-egpc --objectives cf2"


def test_a_study_and_its_files(ok):
    name = save("<b>&50%_$x$#虎.png", photo())
    runs = ok(f"compare {SMALL} --seed 7", name, "--truth", save("t.png", photo()[..., 0] // 90))[
        "runs"
    ]
    assert [run["seed"] for run in runs] == [7, 8, 9, 10] * 3
    assert [run["evaluations"] for run in runs] == [None] * 4 + [2500] * 8
    assert (runs[0]["objective"], runs[0]["search"]) == (None, None)
    assert runs[-1]["search"]["cf2"] < runs[-1]["refined"]["cf2"]
    assert runs[-1]["cell_score"] == pytest.approx(runs[-1]["search"]["cf2"], rel=0.03)

    table = pd.read_csv("comparison/runs.csv")
    assert table.refined_rand.tolist() == pytest.approx([run["refined"]["rand"] for run in runs])
    assert (table.gls_exploit > 0).tolist() == [False] * 8 + [True] * 4
    assert pd.read_csv("comparison/convergence.csv").groupby(
        ["method", "run"]
    ).best.last().tolist() == pytest.approx(table.cell_score[4:].tolist())
    de = table.search_cf2[table.method == "de"]
    assert f"{de.mean():.4f} ± {de.std():.4f}" in Path("comparison/tables.md").read_text()
    assert (
        len(list(Path("comparison/plots").glob("*.png")))
        == len(list(Path("comparison/plots").glob("*.pdf")))
        == 6
    )
    page = Path("comparison/report.html").read_text()
    assert "&lt;b&gt;&amp;50%" in page and "<b>" not in page and "://" not in page
    assert r"\&50\%\_\$x\$\#{[}U+864E{]}" in Path("comparison/tables.tex").read_text()
    if shutil.which("pdflatex"):
        subprocess.run(
            ["pdflatex", "-halt-on-error", "tables.tex"],
            cwd="comparison",
            check=True,
            capture_output=True,
        )


@pytest.mark.parametrize("method", ["de", "gls-egpc"])
def test_a_seed_reproduces_its_run_alone(method):
    run = glscluster.compare(photo(), methods=["ga", method], objectives="cf1,cf2", runs=3).runs[-1]
    (alone,) = glscluster.compare(
        photo(), methods=method, objectives="cf2", runs=1, seed=run["seed"]
    ).runs
    assert alone["search"] == run["search"]
    single = glscluster.cluster(
        photo(),
        3,
        method=method,
        objective="cf2",
        seed=run["seed"],
        population=50,
        evaluations=2500,
        init=run["start"],
        refine=False,
    )
    assert single.centers.tolist() == run["search_centers"]


def test_exact_searches_score_the_exact_colours():
    (run,) = glscluster.compare(photo(), methods="ga", objectives="db", runs=1, exact=True).runs
    assert run["cell_score"] == pytest.approx(run["search"]["db"], rel=1e-5)


def test_the_default_method_wins_before_k_means():
    study = glscluster.compare(photo("cat.png"), runs=4, objectives="cf1,cf3", jobs=1)
    assert [cell.text for cell in study.tables[0].rows[0][:2]] == ["gls-egpc", "1.00"]


def test_other_studies_and_foreign_files_are_kept(call, ok):
    save("a.png", photo())
    study = "compare a.png --runs 1 --methods kmeans"
    ok(study)
    call(f"{study} -k 4").fails_with(1, "other settings (k)", "--force")
    save("a.png", photo()[1:])
    call(f"{study} --resume").fails_with(1, "images")
    Path("mine").mkdir()
    Path("mine/report.html").write_text("mine")
    call(f"{study} -o mine").fails_with(1, "report.html")
    ok("compare --runs 1 --methods kmeans --force", save("b.png", photo()))
    assert {path.name[0] for path in Path("comparison/plots").iterdir()} == {"b"}


def test_a_bad_image_does_not_stop_the_study(call):
    save("a.png", photo())
    done = call("compare missing.png a.png --runs 1 --methods fcm --format json")
    done.fails_with(1, "missing.png")
    assert [run["image"] for run in done.json["runs"]] == ["a.png"]
    for words in (
        "-k 1",
        "--methods nothing",
        "--against fcm",
        "--runs 0",
        "--set gpc-sum.angle=3",
        "--objectives psnr",
    ):
        call(f"compare a.png {words}").fails_with(2)


@pytest.mark.parametrize("runs, words", [(1, "Too few runs"), (4, "identical")])
def test_ties_and_too_few_runs_get_a_sentence(runs, words):
    study = glscluster.compare(
        stripes(RED, GREEN, BLUE),
        methods="kmeans,egpc,gls-egpc",
        objectives="mse,cf1",
        runs=runs,
        evaluations=100,
    )
    text = as_text(study.tables)
    assert words in text and "all methods tie" in text
    assert "nan" not in text.lower()


def test_a_study_resumes_once_a_broken_file_is_gone(call, ok):
    save("in/a.png", photo())
    Path("in/b.png").touch()
    first = call("compare in --runs 1 --methods kmeans --format json").json
    Path("in/b.png").unlink()
    assert ok("compare in --runs 1 --methods kmeans --resume")["runs"] == first["runs"]
    assert [each["image"] for each in ok("cluster . -r -k 2")] == ["in/a.png"]


def first_scores(study):
    return {run.group.method: run.trace.best[0] for run in study.records if run.trace}


@pytest.mark.parametrize("bands", [3, 6])
@pytest.mark.parametrize("init", [None, "uniform", "kmeans++"])
def test_every_search_starts_from_the_same_population(init, bands):
    image = np.dstack([photo(), photo()[::-1]])[..., :bands]
    study = glscluster.compare(
        image, methods="de,pso,gls-gpc,egpc,gls-egpc", objectives="mse", runs=1, init=init
    )
    assert len(set(first_scores(study).values())) == 1
    assert {run["start"] for run in study.runs} == {init or "uniform"}


@pytest.mark.parametrize(
    "init, words",
    [
        (None, "Start: uniform for every search; kmeans++ for kmeans."),
        ("uniform", "Start: uniform for every method."),
        ("own", "Start: uniform for de; kmeans++ for kmeans, gls-egpc."),
    ],
)
def test_each_table_names_the_start(init, words):
    study = glscluster.compare(photo(), methods="kmeans,de,gls-egpc", runs=1, init=init)
    assert all(words in table.settings for table in study.tables)


def test_several_k_are_the_studies_of_each(ok):
    study = f"compare {save('a.png', photo())} --runs 1 --objectives cf2"
    both = ok(f"{study} -k 5 -k 3 --methods kmeans --methods de")
    assert both["settings"]["k"] == [3, 5]
    assert [len(run["refined_centers"]) for run in both["runs"]] == [3, 3, 5, 5]
    alone = glscluster.compare("a.png", k=5, runs=1, objectives="cf2", methods="kmeans,de")
    assert [run["refined"] for run in alone.runs] == [run["refined"] for run in both["runs"][2:]]
    assert pd.read_csv("comparison/runs.csv").k.tolist() == [3, 3, 5, 5]
    assert pd.read_csv("comparison/convergence.csv").k.unique().tolist() == [3, 5]
    assert {"a-k3-boxes.png", "a-k5-boxes.png"} < {
        plot.name for plot in Path("comparison/plots").iterdir()
    }


def test_a_k_that_an_image_cannot_fill_leaves_the_lower_ones():
    study = glscluster.compare(stripes(RED, GREEN, BLUE), k=range(2, 6), methods="de", runs=1)
    assert {run["k"] for run in study.runs} == {2, 3}
    assert "fewer than k = 4" in study.errors["image 1"]


@pytest.mark.parametrize(
    "words, cause",
    [
        ("--evaluations 1000000000", "10,000,000"),
        ("-k 3,256 --population 2000", "50,000"),
        ("--runs 99999999999", "10,000"),
        ("--runs 10000 -k 2-9", "1,000,000"),
        ("-k 2-99999999999", "256"),
        ("--population 100 --evaluations 60", "--evaluations"),
        (f"--seed {2**63 - 2}", "--seed"),
        ("--set de.nothing=1", "no parameter"),
        ("--runs 2 --runs 3", "twice"),
        ("--against de --against ga", "twice"),
        ("--page 1-3", "--page"),
    ],
)
def test_limits_and_clashes_are_refused_before_anything_is_written(call, words, cause):
    call(f"compare {words}", save("a.png", photo())).fails_with(2, cause)
    assert not Path("comparison").exists()


def translucent():
    alpha = np.linspace(0, 255, 120).astype(np.uint8)
    return np.dstack([photo(), np.tile(alpha, (80, 1))])


@pytest.mark.parametrize(
    "image, width",
    [
        (photo()[..., 0], 3),
        (np.dstack([photo(), photo()[::-1]]).astype(np.uint16) * 257, 6),
        (translucent(), 4),
        (np.random.default_rng(0).random((40, 40, 3), np.float32), 3),
    ],
    ids=["grey", "bands", "translucent", "float"],
)
def test_any_samples_are_studied_and_measured_as_evaluate_does(tmp_path, image, width):
    study = glscluster.compare(
        image, tmp_path, methods="fcm,de,gls-egpc", objectives="cf2", runs=1, evaluations=300
    )
    for run in study.runs:
        stage = "search" if run["search"] else "refined"
        centres = np.array(run[f"{stage}_centers"])
        assert centres.shape == (3, width)
        if width == 4:  # The mean of the squared errors over black and over white.
            pixels = image[image[..., 3] >= 16].astype(float)
            squared = sum(
                naive.squared_distances(*(over(rows, ground) for rows in (pixels, centres))) / 2
                for ground in (0, 255)
            )
            assert run[stage]["mse"] == pytest.approx(squared.min(axis=1).mean())
        scores = glscluster.evaluate(image, centers=centres).metrics
        assert scores == pytest.approx({name: run[stage][name] for name in scores})
    assert (tmp_path / "plots/image_1-pictures.png").exists()


def over(rgba, ground):
    return rgba[:, :3] * rgba[:, 3:] / 255 + ground * (1 - rgba[:, 3:] / 255)


def test_exact_sees_every_point_of_an_image_that_is_otherwise_sampled():
    image = np.random.default_rng(0).random((600, 600, 3), np.float32)
    options = {"methods": "de", "objectives": "mse", "population": 5, "evaluations": 10}
    (run,) = glscluster.compare(image, runs=1, exact=True, **options).runs
    assert run["cell_score"] == pytest.approx(run["search"]["mse"], rel=1e-5)


def test_edited_files_are_kept_under_another_name(call):
    study = f"compare {save('a.png', photo())} --runs 1 --methods kmeans --resume"
    call(study)
    for edit, tag in (("mine", "edited"), ("mine again", "edited-2")):
        for name in ("runs.csv", "tables.tex"):
            Path("comparison", name).write_text(edit)
        assert f"kept as runs.{tag}.csv" in call(study).err
        assert Path(f"comparison/tables.{tag}.tex").read_text() == edit
    assert len(pd.read_csv("comparison/runs.csv")) == 1
    assert "edited" not in call(study).err
    Path("comparison/runs.csv").write_text("once more")
    (note,) = call(f"{study} --format json").json["notes"]
    assert "kept as runs.edited-3.csv" in note


def test_restarts_of_k_means_have_the_budget_of_a_search_and_are_a_default():
    assert "kmeans-restarts" in StudyOptions().methods
    options = {"k": 24, "objectives": "mse", "runs": 3, "evaluations": 400}
    study = glscluster.compare(photo(), methods="kmeans,kmeans-restarts", **options)
    assert {(run["start"], run["evaluations"]) for run in study.runs[3:]} == {("kmeans++", 400)}
    once, restarted = study.grouped.values("refined")[0].mean(axis=1)
    assert restarted < once


def test_a_curve_shows_what_a_smaller_budget_would_reach():
    def trace(evaluations):
        options = {"k": 8, "objectives": "mse", "runs": 1, "evaluations": evaluations}
        return glscluster.compare(photo(), methods="gls-egpc", **options).records[0].trace

    short, long = trace(1000), trace(2500)
    assert long.best[0] > 1.2 * long.best[-1]
    assert long.best_at(np.array([1000]))[0] == pytest.approx(short.best[-1], rel=0.05)


def test_a_stack_is_studied_by_band_names_without_its_no_data_and_resumes(ok, monkeypatch):
    monkeypatch.setattr(report, "write_report", lambda *_: None)
    for name, band in zip(("B2", "B3", "B4"), np.moveaxis(photo(), 2, 0), strict=True):
        save(f"scene/a_{name}.png", band)
    study = "compare scene --methods kmeans --runs"
    (run,) = ok(f"{study} 1 --stack --bands B4,B2 --nodata 9")["runs"]
    kept = photo()[..., [2, 0]].reshape(-1, 2).astype(float)
    kept = kept[(kept != 9).all(axis=1)]
    squared = naive.squared_distances(kept, np.array(run["refined_centers"]))
    assert len(kept) < 9600 and run["refined"]["mse"] == pytest.approx(squared.min(axis=1).mean())
    assert ok(f"{study} 2 --resume")["runs"][0] == run
