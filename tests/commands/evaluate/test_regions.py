"""What scoring regions needs: covering, BSDS500's references, and a folder's mean."""

import json
from pathlib import Path

import numpy as np
import pytest
from PIL import Image, PngImagePlugin

import glscluster
from glscluster.labels.records import RECORD_KEY, Provenance, Record
from tests.commands.evaluate.test_task import TRUTHS
from tests.labels.test_berkeley import save_references
from tests.samples import photo, rows, save, tallied


def slow_covering(labels, truth):
    regions = [labels == value for value in np.unique(labels)]
    return sum(
        segment.mean() * max((segment & each).sum() / (segment | each).sum() for each in regions)
        for segment in (truth == value for value in np.unique(truth))
    )


@pytest.fixture
def folders(call):
    for folder in ("in", "truth"):
        Path(folder).mkdir()
    for name, pixels, truths in (("a", photo(), TRUTHS), ("b", photo()[::-1], TRUTHS[:1])):
        save(f"in/{name}.png", pixels)
        save_references(f"truth/{name}.mat", truths)


def test_covering_is_of_the_references_by_the_result(folders):
    labels = photo()[..., 1] // 30
    metrics = glscluster.evaluate(photo(), labels, truth="truth/a.mat").metrics
    assert metrics == glscluster.evaluate(photo(), labels, truth=TRUTHS).metrics
    assert metrics["covering"] == pytest.approx(np.mean([slow_covering(labels, t) for t in TRUTHS]))


def test_a_folder_has_a_mean_row_for_each_k(call, ok, folders):
    command = "evaluate in -k 2,3 --truth truth"
    summaries, lines = ok(command), call(command).out.splitlines()
    means = [line.split() for line in lines if "Mean of 2" in line]
    assert (len(summaries), len(means)) == (4, 4)  # The last two are against the references.
    for mean, alike in zip(means[2:], (summaries[::2], summaries[1::2]), strict=True):
        covering = np.mean([each["metrics"]["covering"] for each in alike])
        assert f"{covering:.4f}" in mean and str(alike[0]["k"]) in mean
    assert "Mean of" not in call("evaluate in/a.png -k 2,3").out


def test_a_bad_reference_is_one_error(call, folders):
    Path("truth/a.mat").write_text("no MATLAB")
    call("evaluate in/a.png -k 2 --truth truth").fails_with(1, "a.mat", "no MATLAB file")
    save_references("truth/a.mat", [TRUTHS[0].T])
    call("evaluate in/a.png -k 2 --truth truth").fails_with(1, "a.mat", "80x120")


def test_a_study_stored_without_covering_grows(ok, folders):
    study = "compare in/a.png --truth truth --methods kmeans --objectives cf2 -o study"
    (run,) = ok(f"{study} --runs 1")["runs"]
    scored = glscluster.evaluate("in/a.png", centers=run["refined_centers"], truth=TRUTHS)
    assert run["refined"]["covering"] == pytest.approx(scored.metrics["covering"])
    assert "Covering" in Path("study/tables.md").read_text()

    stored = Path("study/study.jsonl")
    heading, line = map(json.loads, stored.read_text().splitlines())
    del line["refined"]["covering"]
    stored.write_text(f"{json.dumps(heading)}\n{json.dumps(line)}\n")
    ok(f"{study} --runs 2 --resume")
    assert [bool(row["refined_covering"]) for row in rows("study/runs.csv")] == [False, True]
    tables = Path("study/tables.md").read_text()
    assert "VOI" in tables and "Covering" not in tables


def test_thousands_of_regions_are_scored_around_their_means(ok):
    labels = np.minimum(np.arange(80 * 120), 5000).reshape(80, 120).astype(np.uint16)
    text = PngImagePlugin.PngInfo()
    text.add_text(
        RECORD_KEY, Record(Provenance(task="segment"), {}, {"method": "regions"}).as_text()
    )
    Image.fromarray(labels).save("regions.png", pnginfo=text, transparency=5000)
    (summary,) = ok("evaluate", save("a.png", photo()), "regions.png")
    assert (summary["k"], summary["method"], summary["centers"]) == (5000, "regions", "means")
    assert (summary["excluded_pixels"], summary["metrics"]["mse"]) == (4600, 0)


def test_classes_with_a_background_are_scored(call, ok):
    ok("classify", save("a.png", photo()), "-k", "3", "--save-classes", "found.json")
    classes = json.loads(Path("found.json").read_text())
    classes["classes"][0]["name"] = "background"
    Path("named.json").write_text(json.dumps(classes))
    (made,) = ok("classify a.png --classes named.json -o out")
    (summary,) = ok("evaluate a.png out/a.png")
    assert made["clusters"][0]["fraction"] is None
    assert tallied(summary["metrics"]) == pytest.approx(made["metrics"])
    assert "Share" in call("evaluate a.png out/a.png").out
