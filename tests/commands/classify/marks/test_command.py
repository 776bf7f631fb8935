"""`classify --marks` and `--names`, from painting to a second folder."""

import json
from pathlib import Path

import numpy as np
import pytest
import tifffile
from numpy.testing import assert_array_equal
from PIL import Image
from rasterio.transform import from_origin

import glscluster
from glscluster.image import source as scenes
from tests.maps import save_map
from tests.samples import BLUE, RED, ROOT, noisy, rows, save, snapshot, stripes
from tests.strokes import as_layer, discs, flattened, strokes_on

NAMES = "--names 0000ff=background,00ff00=smooth,#F00=rough"
FIT = f"classify in --marks marks {NAMES} --save-classes classes.json"


@pytest.fixture
def painted(call):
    for seed, name in enumerate("abc"):
        save(f"in/{name}.png", discs(seed)[0])
    save("marks/a.png", as_layer(strokes_on(discs(0)[1])))


def test_paint_fit_add_a_stroke_and_apply(ok, call, painted):
    first = ok(f"{FIT} --objects --overlay --report report.html")
    assert [(c["name"], c["hex"], c["objects"]) for c in first[1]["clusters"]] == [
        ("background", "#0000ff", None),
        ("smooth", "#00ff00", 4),
        ("rough", "#ff0000", 5),
    ]
    assert "agreement with the marks when whole strokes" in first[0]["notes"][0]
    assert "Where more marks would help most" in Path("report.html").read_text()
    assert float(rows("classified/metrics.csv")[0]["agreement"]) > 0.9

    before = snapshot("classified")
    assert {each["seconds"] for each in ok(f"{FIT} --objects --overlay --resume -j 1")} == {None}
    assert snapshot("classified") == before

    pixels, truth = discs(1)
    save("marks/b.png", flattened(pixels, as_layer(strokes_on(truth), softness=1)))
    again = call(f"{FIT} --resume")
    assert "3 classified" in again.err and "whole images are left out" in again.err

    save("more/c.png", discs(2)[0])
    ok("classify more --classes classes.json -o second")
    assert_array_equal(Image.open("second/c.png"), Image.open("classified/c.png"))
    (renamed,) = ok("classify more --classes classes.json --names ff0000=grainy -o third")
    assert renamed["clusters"][2]["name"] == "grainy"
    call("classify in --marks marks --seed 1 --save-classes classes.json").fails_with(
        1, "with names"
    )


@pytest.mark.parametrize(
    ("name", "marks", "words"),
    [
        ("b.png", np.ones((20, 30), np.uint8), ["b.png", "30x20", "192x192"]),
        ("z.png", np.ones((192, 192), np.uint8), ["z.png", "no image is named z"]),
        ("a.png", np.eye(192, dtype=np.uint8), ["the marks marks/a.png", "only one class"]),
        ("a.png", np.zeros((192, 192, 4), np.uint8), ["a.png", "0 classes"]),
        ("a.tif", np.ones((192, 192), np.uint8), ["a.tif"]),
    ],
)
def test_bad_marks_are_named_and_nothing_is_labelled(call, painted, name, marks, words):
    save(f"marks/{name}", marks)
    call("classify in --marks marks").fails_with(1, *words)
    assert not list(Path("classified").glob("*.png"))


@pytest.mark.parametrize(
    ("more", "status", "words"),
    [
        ("--marks nowhere", 1, "nowhere"),
        ("--marks marks --names ffff00=a", 2, "0000ff, 00ff00, ff0000"),
        ("--marks marks --names ff0000", 2, "give each key a name"),
        ("--marks marks --names 2=a,ff0000=b", 2, "both 'a' and 'b'"),
        ("--marks marks --max-k 3", 2, "--max-k"),
        ("--marks marks --classes c.json", 2, "--classes"),
    ],
)
def test_options_that_cannot_work(call, painted, more, status, words):
    call(f"classify in {more}").fails_with(status, words)


def test_no_result_replaces_the_marks(call, painted):
    before = Path("marks/a.png").read_bytes()
    call("classify in/a.png --marks marks -o marks/a.png --force").fails_with(1, "never replaced")
    assert Path("marks/a.png").read_bytes() == before


def test_names_need_no_marks(ok):
    pixels = noisy(stripes(BLUE, RED, RED, height=40))
    (summary,) = ok("classify -k 2 --names 1=brick", save("a.png", pixels))
    assert [each["name"] for each in summary["clusters"]] == ["", "brick"]
    result = glscluster.classify(pixels, 2, names={0: "background"})
    assert np.isnan(result.fractions[0]) and result.uncertainty is None


def test_a_map_in_parts_has_no_seams(ok, monkeypatch):
    pixels, truth = discs(side=576)
    bands = np.dstack([pixels, pixels[..., :2] // 2]).astype(np.uint16) + 1
    bands[200:300, 240:270] = 0
    save_map("map.tif", bands, tiled=True, blockxsize=80, blockysize=80, nodata=0)
    save("marks.png", strokes_on(truth))
    (whole,) = ok("classify map.tif --marks marks.png --labels -o whole")
    monkeypatch.setattr(scenes, "WINDOW_PIXELS", 100_000)
    (parts,) = ok("classify map.tif --marks marks.png --labels -o parts --max-pixels 200000")
    found, wanted = (tifffile.imread(f"{each}/map.labels.tif") for each in ("parts", "whole"))
    assert (wanted == truth).mean() > 0.96
    assert (found != wanted).sum() <= 3  # Rounding.
    assert parts["uncertainty"] == pytest.approx(whole["uncertainty"], abs=1e-4)
    assert parts["clusters"][1]["area"] > 0


def test_maps_share_one_layer_of_shapes_and_refuse_marks_of_other_ground(ok, call):
    pixels = noisy(stripes(BLUE, RED, RED, height=40))
    Path("tiles").mkdir()
    for number in range(3):
        save_map(f"tiles/{number}.tif", pixels, transform=from_origin(1000 * number, 40, 1, 1))
    lines = [("water", 5), ("brick", 20), ("water", 1005), ("brick", 9020), ("brick", 9025)]
    features = [
        {
            "properties": {"class": name},
            "geometry": {"type": "LineString", "coordinates": [[x, 5], [x, 35]]},
        }
        for name, x in lines
    ]
    Path("layer.geojson").write_text(json.dumps({"features": features}))
    for inputs in ("tiles", "tiles/0.tif"):
        brick, _ = ok(f"classify {inputs} --marks layer.geojson")[-1]["clusters"]
        assert (brick["name"], brick["fraction"]) == ("brick", pytest.approx(2 / 3, abs=0.02))

    other = "classified/1.labels.tif"
    call(f"classify tiles/0.tif --marks {other} -o other").fails_with(1, "other ground")
    call(f"evaluate tiles/0.tif --truth {other}").fails_with(1, "other ground")
    call(f"evaluate tiles/0.tif {other} --centers means").fails_with(1, "other ground")
    save("tiles/plain.png", pixels)
    call("classify tiles --marks layer.geojson").fails_with(1, "only maps can share")


def test_notes_name_only_a_few_of_many_classes():
    pixels, _ = discs()
    marks = np.zeros(pixels.shape[:2], np.uint8)
    marks[10:130:10, 20:40] = np.arange(1, 13)[:, None]
    notes = glscluster.classify(pixels, marks=marks).notices
    assert any(note.endswith("7, 8 and 4 more") for note in notes)


def test_marks_belong_to_one_page_unless_they_have_pages(ok):
    scenes = [discs(seed) for seed in range(2)]
    tifffile.imwrite("stack.tif", np.array([pixels for pixels, _ in scenes]), photometric="rgb")
    marks = np.array([strokes_on(truth) for _, truth in scenes])
    for name, own, left_out in (("one", marks[0], "strokes"), ("both", marks, "images")):
        tifffile.imwrite(f"{name}.tif", own, photometric="minisblack")
        first, _ = ok(f"classify stack.tif --page all --marks {name}.tif -o {name}")
        assert first["agreement"] > 0.9 and f"whole {left_out}" in first["notes"][0]


STORED = ROOT / "tests/stored/version-3/marked.classes.json"


def test_stored_classes_from_marks_still_label():
    pixels, truth = discs(5)
    result = glscluster.classify(pixels, classes=STORED)
    assert result.names == ["background", "smooth", "rough"]
    assert (result.labels == truth).mean() > 0.96


@pytest.mark.parametrize(
    "spoil",
    [
        lambda stored: stored.pop("marks"),
        lambda stored: stored["marks"]["centres"].pop(),
        lambda stored: stored["marks"]["embedding"][0].pop(),
        lambda stored: stored["classes"][0].pop("marks"),
    ],
)
def test_spoilt_classes_are_refused(call, painted, spoil):
    stored = json.loads(STORED.read_text())
    spoil(stored)
    Path("classes.json").write_text(json.dumps(stored))
    call("classify in --classes classes.json").fails_with(1, "classes.json", "not as it was saved")
