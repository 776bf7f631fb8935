import shutil
import subprocess
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy import stats

import glscluster
from glscluster.reports import statistics
from glscluster.reports.formats import as_text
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
        == 4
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
        refine=False,
    )
    assert single.centers.tolist() == run["search_centers"]


def test_exact_searches_score_the_exact_colours():
    (run,) = glscluster.compare(photo(), methods="ga", objectives="db", runs=1, exact=True).runs
    assert run["cell_score"] == pytest.approx(run["search"]["db"], rel=1e-5)


def test_the_default_method_wins_before_k_means():
    study = glscluster.compare(photo("cat.png"), runs=4, objectives="cf1,cf3", jobs=1)
    assert all(row[-1].best for row in study.tables[0].rows)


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
        "--methods pso",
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


def test_holm_by_hand():
    assert statistics.holm([0.04, 0.01, 0.03, 0.6]) == pytest.approx([0.09, 0.04, 0.09, 0.6])


def test_contrasts_and_ranks():
    rng = np.random.default_rng(0)
    reference, worse = rng.normal(0, 1, 20), rng.normal(1, 1, 20)
    first, second = statistics.contrasts(reference, [worse, reference])
    assert first.p == pytest.approx(2 * stats.mannwhitneyu(worse, reference).pvalue)
    assert (first.a12, second) == ((reference[:, None] < worse).mean(), (1, 0.5))
    means = np.array([[1, 2, 3], [1, 3, 2], [1, 2, np.nan], [1, 2, 2 + 1e-9]])
    ranks, verdict = statistics.friedman(means)
    assert ranks.tolist() == [1, 2.375, 2.625]
    assert "over 4 problems" in verdict


def test_a_study_resumes_once_a_broken_file_is_gone(call, ok):
    save("in/a.png", photo())
    Path("in/b.png").touch()
    first = call("compare in --runs 1 --methods kmeans --format json").json
    Path("in/b.png").unlink()
    assert ok("compare in --runs 1 --methods kmeans --resume")["runs"] == first["runs"]
    assert [each["image"] for each in ok("cluster . -r -k 2")] == ["in/a.png"]
