"""Labelling with a palette that was saved, typed or fitted to another image."""

import shutil
from pathlib import Path

import numpy as np
import pytest
import tifffile
from numpy.testing import assert_array_equal
from PIL import Image

import glscluster
from tests.samples import BLUE, RED, ROOT, photo, rows, save, stripes


@pytest.mark.parametrize("space", ["rgb", "oklab"])
def test_a_saved_palette_gives_tomorrow_the_same_numbers_and_names(ok, space):
    save("a.png", photo())
    fit = (
        f"cluster a.png -k 4 --color-space {space} --shared-palette --save-palette p.json -o today"
    )
    (today,) = ok(fit)
    Path("p.json").write_text(
        Path("p.json").read_text().replace('"name": ""', '"name": "=crème"', 1),
        encoding="utf-8-sig",
    )
    (tomorrow,) = ok("cluster a.png --palette p.json -o tomorrow")
    assert (tomorrow["metrics"], tomorrow["palette_id"]) == (today["metrics"], today["palette_id"])
    assert_array_equal(Image.open("today/a.png"), Image.open("tomorrow/a.png"))
    assert rows("tomorrow/clusters.csv")[0]["name"] == "'=crème"
    assert ok(fit)[0]["clusters"][0]["name"] == "=crème"


def test_typed_names_are_not_lost_to_another_fit(call, ok):
    save("a.png", photo())
    ok("cluster a.png -k 2 --save-palette p.json")
    ok("cluster a.png -k 3 --save-palette p.json")
    named = Path("p.json").read_text().replace('"name": ""', '"name": "cup"', 1)
    Path("p.json").write_text(named)
    call("cluster a.png -k 4 --save-palette p.json").fails_with(1, "with names", "--force")
    call("cluster a.png --palette p.json --save-palette p.json --force").fails_with(
        1, "is an input"
    )
    assert Path("p.json").read_text() == named
    call("cluster a.png --save-palette q.json", save("b.png", photo())).fails_with(
        2, "--shared-palette"
    )


def test_a_palette_keeps_its_scale_and_its_bands(ok):
    def bands(*values):
        return np.dstack(
            [np.zeros((12, 10 * len(values), 3), np.uint16), stripes(*values, dtype=np.uint16)]
        )

    for name, values in (("a.tif", (400, 4000)), ("b.tif", (390, 410))):
        tifffile.imwrite(name, bands(*values), photometric="rgb", extrasamples=["unspecified"])
    (first,) = ok("cluster a.tif --bands 4 --save-palette p.json")
    (second,) = ok("cluster b.tif --palette p.json")
    assert [each["hex"] for each in second["clusters"]] == [
        each["hex"] for each in first["clusters"]
    ]
    assert second["clusters"][0]["mean"] == [400, 400, 400]


def test_a_given_palette_keeps_its_order_and_its_unused_colours(ok):
    (summary,) = ok("cluster --palette fff,f00,00f", save("a.png", stripes(RED, BLUE, BLUE, BLUE)))
    assert [each["fraction"] for each in summary["clusters"]] == [0, 0.25, 0.75]


def test_the_stored_formats_of_version_1_open(ok):
    stored = ROOT / "tests" / "stored" / "version-1"
    palette = glscluster.load_palette(stored / "palette.json")
    assert (palette.hex, palette.names[0]) == (["#1428c8", "#dc1e1e"], "water")
    (summary,) = ok("evaluate", stored / "source.png", stored / "clustered" / "source.png")
    assert (summary["centers"], summary["clusters"][0]["name"], summary["metrics"]["mse"]) == (
        "record",
        "water",
        0,
    )
    shutil.copytree(stored / "clustered", ".", dirs_exist_ok=True)
    ok("cluster -o . -k 2", save("in/new.png", photo()))
    earlier = rows(stored / "clustered" / "clusters.csv")
    for row, before in zip(rows("clusters.csv")[2:], earlier, strict=True):
        assert row.items() >= before.items()


def test_a_palette_of_another_depth_needs_a_clear_white():
    dim = stripes(5, 10, 15)
    palette = glscluster.cluster(dim.astype(np.uint16) * 257, 3).palette
    with pytest.raises(glscluster.InputError, match="`range=`"):
        glscluster.cluster(dim, palette=palette)


def test_a_palette_keeps_its_id_in_other_units():
    result = glscluster.cluster(photo(), 3)
    assert glscluster.cluster(photo() / 255, palette=result.palette).palette.id == result.palette.id
    assert_array_equal(glscluster.cluster(photo(), palette=result.centers).labels, result.labels)


@pytest.mark.parametrize("extra", [slice(1), slice(3)], ids=["alpha", "six bands"])
def test_a_palette_with_alpha_or_many_bands_labels_alike_once_saved(tmp_path, extra):
    pixels = np.dstack([photo(), photo()[::-1, :, extra]])
    fitted = glscluster.cluster(pixels, 5)
    glscluster.save_palette(fitted.palette, tmp_path / "p.json")
    result = glscluster.cluster(pixels, palette=tmp_path / "p.json")
    assert_array_equal(result.picture, fitted.picture)
