import json
from pathlib import Path

import numpy as np
import pytest
import tifffile
from numpy.testing import assert_allclose, assert_array_equal
from PIL import Image

import glscluster
from tests.samples import BLUE, GREEN, RED, noisy, photo, rows, save, snapshot, stripes


def test_ten_images_share_their_numbers_in_any_order(ok):
    paths = [
        save(f"in/{n}.png", noisy(stripes(*[BLUE, RED, GREEN][n == 4 :], width=10 + n), n))
        for n in range(10)
    ]
    summaries = ok("cluster --shared-palette -o forward", *paths)
    ok("cluster --shared-palette -o backward", *paths[::-1])
    assert snapshot("forward") == snapshot("backward")
    assert len({row["palette_id"] for row in rows("forward/clusters.csv")}) == 1
    assert_allclose(
        [each["center"] for each in summaries[0]["clusters"]], [BLUE, RED, GREEN], atol=1
    )
    absent = summaries[4]["clusters"][0]
    assert (absent["pixels"], absent["fraction"], absent["mean"]) == (0, 0, None)


def test_a_shared_palette_is_a_fit_to_all_the_pixels():
    top, bottom = photo()[:30], photo()[30:]
    assert_array_equal(
        glscluster.fit_palette([top, bottom], 6).centers, glscluster.cluster(photo(), 6).centers
    )


def test_weighting_by_pixel_or_by_image():
    images = [stripes(0, width=30), stripes(100, width=10)]
    assert glscluster.fit_palette(images, 1).centers[0, 0] == 25
    assert glscluster.fit_palette(images, 1, weight_by="image").centers[0, 0] == pytest.approx(50)


def test_a_bad_file_does_not_stop_a_shared_palette(call):
    save("in/a.png", stripes(RED, BLUE))
    Path("in/b.png").touch()
    done = call("cluster in --shared-palette --format json")
    done.fails_with(1, "b.png", "empty")
    assert done.json[0]["k"] == 2


def test_depths_can_mix_when_both_say_what_white_is():
    shallow, deep = (
        stripes(RED, (250, 250, 250)),
        stripes(BLUE, (250, 250, 250)).astype(np.uint16) * 257,
    )
    palette = glscluster.fit_palette([shallow, deep], 3)
    assert glscluster.cluster(shallow, palette=palette).fractions.tolist() == [0, 0.5, 0.5]
    assert glscluster.cluster(deep, palette=palette).fractions.tolist() == [0.5, 0, 0.5]
    twelve_bits = stripes(100, 4000, dtype=np.uint16)
    with pytest.raises(glscluster.InputError, match="--range"):
        glscluster.cluster(twelve_bits, palette="000,fff")
    assert glscluster.cluster(
        twelve_bits, palette="000,fff", range=(0, 4095)
    ).fractions.tolist() == [0.5, 0.5]
    with pytest.raises(glscluster.InputError, match="unlike scales"):
        glscluster.fit_palette([shallow, twelve_bits], 2)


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


@pytest.mark.parametrize("suffix", [".json", ".gpl", ".css", ".hex"])
def test_every_written_palette_reads_back(tmp_path, suffix):
    palette = glscluster.cluster(photo(), 5).palette
    for _ in range(2):
        glscluster.save_palette(palette, tmp_path / f"p{suffix}")
    assert glscluster.load_palette(tmp_path / f"p{suffix}").hex == palette.hex


@pytest.mark.parametrize(
    "typed", ["FF8800,003366", "#f80,#036", " #FF8800, 0x003366 ,", "f80 036", ["f80", "#036"]]
)
def test_colours_as_typed(typed):
    assert glscluster.load_palette(typed).hex == ["#ff8800", "#003366"]


@pytest.mark.parametrize(
    "name, text, names",
    [
        ("p.hex", "\ufeffFF8800\r\n\r\n003366\r\n\r\n", ["", ""]),
        ("p.txt", "; comment\n# another\n  #f80  \r#036", ["", ""]),
        ("p.txt", "#ff8800, #003366", ["", ""]),
        ("p.hex", "ff8800 bed\n003366\tdeep sea", ["bed", "deep sea"]),
        ("p.csv", '"#ff8800","sand, dry"\r\n#003366;sea\r\n,\r\n', ["sand, dry", "sea"]),
        (
            "P.GPL",
            "\ufeffGIMP Palette\r\nColumns: 2\r\n#\r\n255 136   0\tsand\r\n  0  51 102\r\n",
            ["sand", ""],
        ),
        ("p.css", ":root{--sand:#F80;/* --old: #fff; */--sea: #003366}", ["sand", "sea"]),
        ("p.json", '["#f80", "003366"]', ["", ""]),
        (
            "p.json",
            '\ufeff{"clusters": [{"hex": "f80", "name": 1}, {"center": [0, 51, 102]}]}\r\n',
            ["1", ""],
        ),
    ],
)
def test_files_as_people_save_them(tmp_path, name, text, names):
    (tmp_path / name).write_bytes(text.encode())
    palette = glscluster.load_palette(tmp_path / name)
    assert (palette.hex, list(palette.names)) == (["#ff8800", "#003366"], names)


@pytest.mark.parametrize(
    "name, content, words",
    [
        ("p.hex", b"ff8800\nff88", "line 2"),
        ("p.hex", b"ff8800, 00336", "00336"),
        ("p.hex", b"\n\n", "0 colours"),
        ("p.hex", b"fff\n" * 257, "257 colours"),
        ("p.hex", "ff8800".encode("utf-16"), "UTF-8"),
        ("p.gpl", b"GIMP Palette\n300 0 0", "line 2"),
        ("p.json", b'{"clusters": [\n"f80",]}', "line 2"),
        ("p.json", b'{"version": 2, "clusters": ["f80"]}', "newer"),
        ("p.json", b'{"clusters": [{"hex": "f80", "center": [0, 0, 0]}]}', "different colours"),
        ("p.json", b'{"clusters": [{"hex": "f80", "Name": "sand"}]}', "'Name'"),
        ("p.json", b'{"clusters": [{"center": [0, NaN, 0]}]}', "three numbers"),
    ],
)
def test_a_bad_palette_names_the_cause(tmp_path, name, content, words):
    (tmp_path / name).write_bytes(content)
    with pytest.raises(glscluster.InputError, match=words):
        glscluster.load_palette(tmp_path / name)


def test_the_stored_formats_of_version_1_open(ok):
    stored = Path(__file__).parent / "stored" / "version-1"
    palette = glscluster.load_palette(stored / "palette.json")
    assert (palette.hex, palette.names[0]) == (["#1428c8", "#dc1e1e"], "water")
    (summary,) = ok("evaluate", stored / "source.png", stored / "clustered" / "source.png")
    assert (summary["centers"], summary["clusters"][0]["name"], summary["metrics"]["mse"]) == (
        "record",
        "water",
        0,
    )
    for table in ("metrics.csv", "clusters.csv"):
        Path(table).write_bytes((stored / "clustered" / table).read_bytes())
    ok("cluster -o . -k 2", save("in/new.png", photo()))
    assert rows("clusters.csv")[2:] == rows(stored / "clustered" / "clusters.csv")
    assert json.loads((stored / "palette.json").read_text())["version"] == 1


def test_a_palette_in_other_units_is_refused_or_keeps_its_id():
    dim = stripes(5, 10, 15)
    for fitted, other in (
        (dim.astype(np.uint16) * 257, dim),
        (dim / 20, dim * 9.5),
        (dim * 9.5, dim / 20),
    ):
        with pytest.raises(glscluster.InputError, match="--range"):
            glscluster.cluster(other, palette=glscluster.cluster(fitted, 3).palette)
    result = glscluster.cluster(photo(), 3)
    assert glscluster.cluster(photo() / 255, palette=result.palette).palette.id == result.palette.id
    assert_array_equal(glscluster.cluster(photo(), palette=result.centers).labels, result.labels)
