"""What version 0.2 wrote opens whole. Version 0.1's files are tested beside their readers."""

import json
import shutil
from pathlib import Path

import numpy as np
import pytest
import tifffile
from numpy.testing import assert_array_equal
from PIL import Image

import glscluster
from tests.samples import ROOT, rows


@pytest.fixture(autouse=True)
def stored(call):
    shutil.copytree(ROOT / "tests/stored/version-2", ".", dirs_exist_ok=True)


@pytest.mark.parametrize(
    ("source", "palette", "picture"),
    [("logo.png", "translucent.json", "logo.png"), ("scene.tif", "bands.json", "scene.png")],
)
def test_palettes_and_records_label_and_measure_as_they_did(ok, source, palette, picture):
    assert json.loads(Path(palette).read_text())["version"] == 2
    (again,) = ok(f"cluster in/{source} --palette {palette} -o again.png")
    assert_array_equal(Image.open("again.png"), Image.open(f"clustered/{picture}"))
    (scored,) = ok(f"evaluate in/{source} clustered/{picture}")
    (row,) = (row for row in rows("clustered/metrics.csv") if row["output"] == picture)
    assert scored["centers"] == "record"
    assert [again["metrics"]["mse"], scored["metrics"]["mse"]] == pytest.approx(
        [float(row["mse"])] * 2
    )


def test_a_label_map_opens_with_its_record(ok):
    assert_array_equal(
        tifffile.imread("clustered/scene.labels.tif"), Image.open("clustered/scene.png")
    )
    assert ok("evaluate in/scene.tif clustered/scene.labels.tif")[0]["centers"] == "record"


@pytest.mark.parametrize(
    ("words", "tables"),
    [
        ("cluster in/logo.png in/scene.tif -k 3", ["clustered/clusters.csv"]),
        ("segment in/cup.png --regions 4", ["segmented/regions.csv", "segmented/clusters.csv"]),
    ],
)
def test_a_folder_resumes_and_keeps_its_rows(ok, words, tables):
    before = [rows(table) for table in tables]
    assert {summary["seconds"] for summary in ok(f"{words} --resume")} == {None}
    assert [rows(table) for table in tables] == before


def test_a_folder_of_small_pngs_resumes(ok):
    assert ok("quantize in/cup.png -k 8 --resume")[0]["seconds"] is None


def test_a_study_with_a_plug_in_opens_without_its_code_and_grows():
    lines = Path("study/study.jsonl").read_text().splitlines()[1:]
    methods = "kmeans,de,search,pso"
    study = glscluster.compare("in/cup.png", "study", resume=True, methods=methods)
    for line in map(json.loads, lines):
        assert {name: line[name] for name in study.runs[0]} in study.runs
    assert len(study.runs) == len(lines) + 4 and np.isfinite(study.runs[-1]["search"]["fsim"])
