import io
import json
import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import tifffile
from numpy.testing import assert_array_equal
from PIL import Image

import glscluster
from glscluster.image import source as scenes
from tests.maps import land, save_map
from tests.materials import objects_scene
from tests.samples import BLUE, GREEN, RED, ROOT, noisy, photo, rows, save, snapshot, stripes

WHITE = (240, 240, 240)


@pytest.fixture
def fitted(ok):
    save("in/a.png", noisy(stripes(BLUE, RED, WHITE, WHITE, height=40)))
    save("in/b.png", noisy(stripes(GREEN, WHITE, GREEN, RED, height=40)))
    return ok("classify in --save-classes classes.json")


def name(*names):
    stored = json.loads(Path("classes.json").read_text())
    for each, text in zip(stored["classes"], names, strict=True):
        each["name"] = text
    Path("classes.json").write_text(json.dumps(stored), encoding="utf-8-sig")


def test_all_inputs_share_their_classes(ok, fitted):
    assert [[c["pixels"] for c in each["clusters"]] for each in fitted] == [
        [400, 400, 0, 800],
        [0, 400, 800, 400],
    ]
    before = snapshot("classified")
    assert [each["seconds"] for each in ok("classify in --classes classes.json --resume")] == [
        None
    ] * 2
    ok("classify in -j 1")
    assert snapshot("classified") == before
    in_python = glscluster.classify("in/b.png", classes=glscluster.fit_classes("in"))
    assert_array_equal(in_python.labels, Image.open("classified/b.png"))


def test_names_merge_and_the_background_is_left_out(call, ok, fitted):
    name("=blue", "Leaf", "leaf ", "Background")
    _, second = ok("classify in --classes classes.json --objects --overlay --report r.html")
    assert [(c["name"], c["fraction"], c["objects"]) for c in second["clusters"]] == [
        ("=blue", 0, 0),
        ("Leaf", 1, 2),
        ("Background", None, None),
    ]
    assert [row["name"] for row in rows("classified/objects.csv")] == ["'=blue", *["Leaf"] * 3]
    table = pd.read_csv("classified/clusters.csv")
    assert table.groupby("image").fraction.sum().tolist() == [1, 1]
    assert Image.open("classified/a.overlay.png").height > 40  # The legend is below it.
    assert all(part in Path("r.html").read_text() for part in ("<svg", "fit the classes worst"))
    assert "Leaf, objects" in call("classify in --classes classes.json --objects").out


def test_typed_names_are_never_lost(call, ok, fitted):
    name("a", "b", "c", "d")
    assert ok("classify in --save-classes classes.json")[0]["clusters"][1]["name"] == "b"
    call("classify in -k 2 --save-classes classes.json").fails_with(1, "with names", "--force")
    assert glscluster.load_classes("classes.json").names == list("abcd")


@pytest.mark.parametrize(
    "words, status, said",
    [
        ("--classes classes.json -k 3", 2, "4 classes"),
        ("--classes classes.json --brightness 1", 2, "--brightness"),
        ("--smooth -1", 2, "--smooth"),
        ("--save-classes c.txt", 2, ".json"),
        ("--classes in/a.png", 1, "UTF-8"),
        (f"--classes {ROOT}/tests/stored/version-1/palette.json", 1, "palette goes with"),
    ],
)
def test_wrong_calls(call, fitted, words, status, said):
    call(f"classify in {words}").fails_with(status, said)


@pytest.mark.parametrize(
    "change, said",
    [
        ({"version": 9}, "newer"),
        ({"offset": [0, 1]}, "not as it was"),
        ({"smooth": "x"}, "smooth"),
        ({"min_sise": 3}, "min_sise"),
        ({"light": "dim"}, "light"),
        ({"histogram": {}}, "not as it was"),
        ({"fill": 9}, "not as it was"),
    ],
)
def test_a_spoiled_file_of_classes_is_one_line(call, fitted, change, said):
    path = Path("classes.json")
    path.write_text(json.dumps(json.loads(path.read_text()) | change))
    call("classify in --classes classes.json").fails_with(1, "classes.json", said)


def test_a_scene_has_no_seams(ok, monkeypatch):
    monkeypatch.setattr(scenes, "WINDOW_PIXELS", 5000)
    monkeypatch.setattr(scenes, "MIN_TILE_SIDE", 32)
    tifffile.imwrite("a.tif", objects_scene(1)[0], tile=(32, 32))
    both = "classify a.tif --objects --overlay --min-size 3"
    (streamed,) = ok(f"{both} -k 3 --max-pixels 9 --save-classes c.json -o parts")
    (whole,) = ok(f"{both} --classes c.json -o whole")
    assert_array_equal(tifffile.imread("parts/a.labels.tif"), Image.open("whole/a.png"))
    assert [c["objects"] for c in streamed["clusters"]] == [c["objects"] for c in whole["clusters"]]
    pd.testing.assert_frame_equal(
        *(pd.read_csv(f"{each}/objects.csv") for each in ("parts", "whole"))
    )


def test_a_map_with_no_data(ok):
    pixels, covers = land()
    pixels[:10] = 0
    (summary,) = ok("classify --objects", save_map("scene.tif", pixels, nodata=0))
    labels = tifffile.imread("classified/scene.labels.tif")
    assert_array_equal(labels, np.where(pixels[..., 0] > 0, covers, 3))
    areas = pd.read_csv("classified/objects.csv").groupby("index").area.sum().tolist()
    assert areas == [cluster["area"] for cluster in summary["clusters"]]


def test_stored_classes_label_as_they_did(ok):
    shutil.copytree(ROOT / "tests/stored/version-2", ".", dirs_exist_ok=True)
    ok("classify in/cup.png --classes classes.json -o again")
    assert (
        np.not_equal(Image.open("again/cup.png"), Image.open("classified/cup.png")).mean() < 0.005
    )


def test_a_second_run_keeps_the_objects_and_notes_what_cannot_be_compared(call):
    for name in ("a", "b", "c"):
        save(f"in/{name}.png", photo()[ord(name) % 7 :])
    call("classify in -k 2 --objects")
    Path("in/c.png").unlink()
    done = call("classify in/a.png in/b.png -k 3 --format csv")
    assert set(pd.read_csv("classified/objects.csv").image) == {"in/a.png", "in/b.png", "in/c.png"}
    assert "1 picture of other" in done.err and "in/c.png: it is gone" in done.err
    assert pd.read_csv(io.StringIO(done.out)).fraction.sum() == pytest.approx(2)


def test_an_edited_setting_survives_saving_again(call, ok, fitted):
    path = Path("classes.json")
    path.write_text(json.dumps(json.loads(path.read_text()) | {"min_size": 7}))
    assert "--min-size" in call("classify in --save-classes classes.json").err
    assert json.loads(path.read_text())["min_size"] == 7
    ok("classify in --save-classes classes.json --min-size 3")
    assert json.loads(path.read_text())["min_size"] == 3


def test_the_overlay_tints_grey_classes_and_has_a_legend(ok):
    save("a.png", noisy(stripes((60,) * 3, (130,) * 3, WHITE, WHITE, width=60, height=40)))
    ok("classify a.png --overlay")
    drawn = np.asarray(Image.open("classified/a.overlay.png")).astype(int)
    dark, grey, largest = drawn[20, [30, 90, 180]]
    assert dark[2] > dark[0] + 50
    assert grey[0] > grey[2] + 50
    assert np.ptp(largest) == 0
    legend = drawn[40:].reshape(-1, 3).tolist()
    assert all(colour in legend for colour in ([0, 130, 200], [245, 130, 48]))
    assert min(map(max, legend)) < 80  # Its text.


def test_eight_classes_fit_80_columns_and_the_scores_are_of_the_k_returned(call):
    for step in (2, 3):
        save(f"a-folder-with-quite-a-long-name/image-{step}.png", photo("tissue.png", step=step))
    done = call("classify a-folder-with-quite-a-long-name --objects -v")
    assert max(map(len, done.out.splitlines())) <= 80
    rows_of_images = [line.split() for line in done.out.splitlines() if "image-2" in line]
    assert [len(cells) for cells in rows_of_images] == [9, 9]
    assert [line.split()[0] for line in done.err.splitlines() if "chosen" in line] == ["8"]


@pytest.mark.parametrize("folder", ["version-2/shaded", "version-3/shaded"])
def test_stored_classes_even_the_light_as_they_did(ok, folder):
    shutil.copytree(ROOT / "tests/stored" / folder, ".", dirs_exist_ok=True)
    ok("classify page.png --classes classes.json --save-classes again.json -o first")
    ok("classify page.png --classes again.json -o second")
    for each in ("first", "second"):
        assert_array_equal(Image.open(f"{each}/page.png"), Image.open("labels.png"))
