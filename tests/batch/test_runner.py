"""A command brings its own files, columns and tables. The batch needs no change for them."""

import re
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_array_equal
from PIL import Image

from glscluster.batch.plain import InPlaceOutput, PlainOutput
from tests.batch import toy
from tests.samples import ROOT, photo, rows, save


@pytest.fixture(autouse=True)
def inputs(call):
    save("in/a.png", photo(step=10))
    save("in/b.png", photo(step=9))


def test_the_batch_and_the_reports_import_no_command():
    package = ROOT / "glscluster"
    for path in [*package.glob("batch/*.py"), *package.glob("reports/*.py")]:
        assert not re.search(r"glscluster\.commands", path.read_text()), path


def test_its_columns_reach_the_table_and_its_layout_the_report():
    summaries = toy.run(report=Path("r.html"))
    assert [float(row["misfit"]) for row in rows("out/metrics.csv")] == [
        each["misfit"] for each in summaries
    ]
    assert "<h1>Toys</h1>" in Path("r.html").read_text()
    assert Path("r.html").read_text().count("<h3>Misfits</h3>") == 3


@pytest.mark.parametrize("output", ["out", "out/a.png"])
def test_a_sidecar_with_no_room_for_a_record_is_resumed_replaced_and_removed(output):
    def run(*sidecars):
        return toy.run("in/a.png", output, sidecars, resume=True)[0]

    sidecar = Path("out/a.geojson")
    run(".geojson")
    first = sidecar.read_bytes()
    assert run(".geojson")["seconds"] is None
    sidecar.unlink()
    assert run(".geojson")["seconds"] and sidecar.read_bytes() == first
    save("in/a.png", photo(step=7))
    assert run(".geojson")["seconds"] and sidecar.read_bytes() != first
    save("in/a.png", photo(step=8))
    run()
    assert not sidecar.exists()

    run(".geojson")
    sidecar.write_text("edited")
    assert "not known as a file that glscluster wrote" in run(".geojson")["error"]
    assert sidecar.read_text() == "edited"


def test_a_plain_picture_may_be_of_any_format():
    command = toy.COMMAND._replace(output=PlainOutput, suffixes=(".png", ".gif"))
    for step in (10, 7):
        save("in/a.png", photo(step=step))
        assert "error" not in toy.run("in/a.png", "x.gif", command=command)[0]
    assert Image.open("x.gif").format == "GIF"
    assert "another image" in toy.run("in/b.png", "x.gif", command=command)[0]["error"]


def test_only_a_command_that_works_in_place_replaces_its_inputs():
    Path("in/a.png").chmod(0o600)
    plain = toy.COMMAND._replace(output=PlainOutput)
    assert "is an input" in toy.run("in/a.png", "in", command=plain, force=True)[0]["error"]
    toy.run(command=plain._replace(output=InPlaceOutput))
    assert_array_equal(Image.open("in/a.png"), 255 - np.asarray(photo(step=10)))
    assert Path("in/a.png").stat().st_mode & 0o777 == 0o600
    assert sorted(map(str, Path().rglob("*"))) == ["in", "in/a.png", "in/b.png"]
