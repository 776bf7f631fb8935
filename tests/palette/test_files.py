import dataclasses
import os

import numpy as np
import pytest
from numpy.testing import assert_array_equal

from glscluster.errors import InputError, OptionError, OutputError
from glscluster.files import identity
from glscluster.image.colour.scale import Scale
from glscluster.palette.files import check_palette_target, load_palette, save_palette
from glscluster.palette.palette import Palette
from tests.samples import ROOT

SUFFIXES = [".json", ".gpl", ".css", ".hex"]
ORANGE_AND_NAVY = ["#ff8800", "#003366"]
OPAQUE = Palette(np.array([[10.25, 20, 30], [200, 100.75, 0]]), color_space="oklab")
TRANSLUCENT = dataclasses.replace(OPAQUE, alpha=np.array([127.75, 255]))
SIX_BANDS = Palette(
    np.arange(12.0).reshape(2, 6) * 1000 / 3,
    Scale("16-bit", (0.0, 65535.0), (0.0, 4095.0)),
    reading={"bands": (1, 2, 3, 4, 5, 7), "icc": True},
    colors=np.array([[255, 136, 0], [0, 51, 102]], np.uint8),
)


@pytest.fixture
def read(tmp_path):
    def read(name, content):
        (tmp_path / name).write_bytes(content if isinstance(content, bytes) else content.encode())
        return load_palette(tmp_path / name)

    return read


@pytest.mark.parametrize("palette", [OPAQUE, TRANSLUCENT, SIX_BANDS])
@pytest.mark.parametrize("suffix", SUFFIXES)
def test_every_written_palette_reads_back(tmp_path, suffix, palette):
    for _ in range(2):
        save_palette(palette, tmp_path / f"p{suffix}")
    found = load_palette(tmp_path / f"p{suffix}")
    assert found.hex == palette.hex
    assert_array_equal(found.rgba[:2, 3], 255 if suffix == ".gpl" else palette.rgba[:2, 3])


@pytest.mark.parametrize(
    "palette",
    [
        OPAQUE,
        TRANSLUCENT,
        SIX_BANDS,
        dataclasses.replace(OPAQUE, colors=SIX_BANDS.colors),
        dataclasses.replace(OPAQUE, scale=Scale(is_inverted=True)),
        dataclasses.replace(SIX_BANDS, centers=np.eye(2), reading={"bands": ("VV", 2)}),
    ],
)
def test_json_is_exact(tmp_path, palette):
    save_palette(palette, tmp_path / "p.json")
    found = load_palette(tmp_path / "p.json")
    assert (found.id, found.hex, found.reading) == (palette.id, palette.hex, palette.reading)


def test_json_holds_the_most_clusters_in_the_most_bands(tmp_path):
    palette = load_palette(np.random.default_rng(0).normal(size=(256, 1024)) * 1e-5)
    save_palette(palette, tmp_path / "p.json")
    assert load_palette(tmp_path / "p.json").id == palette.id
    assert len(set(palette.hex)) == 256


@pytest.mark.parametrize(
    "name, its_id, codes, bands",
    [
        ("palette", "p70441e484c3", ["#1428c8", "#dc1e1e"], None),
        ("deep", "pfc9c3a07d28", ["#303030", "#a0a0a0", "#d2d2d2"], None),
        ("two-bands", "pd51697249e9", ["#063500", "#29b100", "#96e300"], (3, 1)),
    ],
)
def test_version_1_opens_whole(tmp_path, name, its_id, codes, bands):
    path = ROOT / "tests" / "stored" / "version-1" / f"{name}.json"
    palette = load_palette(path)
    assert (palette.id, palette.hex, palette.reading["bands"]) == (its_id, codes, bands)
    save_palette(palette, tmp_path / "again.json")
    again = load_palette(tmp_path / "again.json")
    assert (again.id, again.names, again.reading) == (its_id, palette.names, palette.reading)
    assert again.reading["as_displayed"]


@pytest.mark.parametrize(
    "typed",
    [
        "FF8800,003366",
        "#f80,#036",
        " #FF8800, 0x003366 ,",
        "f80 036",
        ["f80", "#036"],
        [(255, 136, 0), (0, 51, 102)],
        np.array([(255, 136, 0), (0, 51, 102)], np.uint8),
    ],
)
def test_colours_as_typed(typed):
    assert load_palette(typed).hex == ORANGE_AND_NAVY


@pytest.mark.parametrize("typed", ["f80,navy", "", 7, [[1]], [1, 2, 3], [[1, 2, [3]]]])
def test_what_is_no_palette_is_refused(typed):
    with pytest.raises((InputError, OptionError), match="palette"):
        load_palette(typed)


@pytest.mark.parametrize(
    "name, text, names",
    [
        ("p.hex", "\ufeffFF8800\r\n\r\n003366\r\n\r\n", ["", ""]),
        ("p.txt", "; comment\n# another\n  #f80  \r#036", ["", ""]),
        ("p.txt", "#ff8800, #003366", ["", ""]),
        ("p.txt", "; paint.net Palette File\nFFFF8800\nFF003366", ["", ""]),
        ("p.hex", "ff8800 bed\n003366\tdeep sea", ["bed", "deep sea"]),
        ("p.csv", '"#ff8800","sand, dry"\r\n#003366;sea\r\n,\r\n', ["sand, dry", "sea"]),
        (
            "P.GPL",
            "\ufeffGIMP Palette\r\nColumns: 2\r\n#\r\n255 136   0\tsand\r\n  0  51 102\r\n",
            ["sand", ""],
        ),
        ("p.css", ":root{--sand:#F80;/* --old: #fff; */--sea: #003366}", ["sand", "sea"]),
        ("p.css", "--sand: #f80;\n--sea: #036;", ["sand", "sea"]),
        ("p.css", "@media print { a { --sand: #f80; b { --sea: #036 } } }", ["sand", "sea"]),
        ("p.json", '["#f80", "003366"]', ["", ""]),
        ("p.json", '[{"hex": "f80", "name": "a\\ud83d"}, "036"]', ["a\\ud83d", ""]),
        ("p.json", '[{"hex": "f80", "name": "a\\u0000\\nb"}, "036"]', ["a\\x00\\nb", ""]),
        (
            "p.json",
            '\ufeff{"clusters": [{"hex": "f80", "name": 1}, {"center": [0, 51, 102]}]}\r\n',
            ["1", ""],
        ),
    ],
)
def test_files_as_people_save_them(read, tmp_path, name, text, names):
    palette = read(name, text)
    assert (palette.hex, list(palette.names), palette.alpha) == (ORANGE_AND_NAVY, names, None)
    for suffix in SUFFIXES:
        save_palette(palette, tmp_path / f"again{suffix}")


@pytest.mark.parametrize(
    "value",
    [
        "rgb(255, 136, 0)",
        "rgb(100% 53.3% 0%)",
        "#f80 !important",
        "hsl(32 100% 50%)",
        "oklch(74.42% 0.1812 56.46)",
        "lab(69.4 41.65 75.64)",
        "#f80; --font-weight: 700; --gap: 4px; --z: 100000",
        "#f80; --alias: var(--a); --none: transparent; --text: currentColor; --odd: color()",
        '#f80; --label: "a; --b: #fff;"; --shadow: 0 0 2px #000; --empty: ; color: #fff',
    ],
)
def test_css_gives_just_its_colours(read, value):
    assert read("p.css", f":root {{ --a: {value}; --b: #036 }}").hex == ORANGE_AND_NAVY


@pytest.mark.parametrize(
    "name, text",
    [
        ("p.hex", "ff880080\n003366"),
        ("p.css", "a { --a: rgb(255 136 0 / 50.2%); --b: #036f }"),
        ("p.gpl", "GIMP Palette\nChannels: RGBA\n#\n255 136 0 128 sand\n0 51 102 255"),
        ("p.json", '["#ff880080", "036"]'),
    ],
)
def test_alpha_is_read(read, name, text):
    assert read(name, text).rgba[:2].tolist() == [[255, 136, 0, 128], [0, 51, 102, 255]]


@pytest.mark.parametrize(
    "name, content, words",
    [
        ("p.hex", "ff8800\nff88", "line 2"),
        ("p.hex", "ff8800, 00336", "00336"),
        ("p.hex", "\n\n", "no colours"),
        ("p.hex", "fff\n" * 257, "over 256 colours"),
        ("p.hex", "fff," * 200_000, "over 256 colours"),
        ("p.hex", "ffffff," * 200_000, "too large"),
        ("p.hex", "ff8800".encode("utf-16"), "UTF-8"),
        ("p.gpl", "GIMP Palette\n300 0 0", "line 2"),
        ("p.css", "a {\n--a: #ff880 }", "line 2"),
        ("p.css", "a { --a: color(display-p3 1 0 0) }", "display-p3"),
        ("p.css", "a { --a: rgb(1e999 0 0) }", "out of range"),
        ("p.css", "a{" * 5000, "no colours"),
        ("p.json", '{"clusters": [\n"f80",]}', "line 2"),
        ("p.json", "[" * 100_000, "nested"),
        ("p.json", '{"a":' * 100_000, "nested"),
        ("p.json", '{"version": 4, "clusters": ["f80"]}', "newer"),
        ("p.json", '[{"hex": "f80", "center": [0, 0, 0]}]', "different colours"),
        ("p.json", '[{"hex": "f80", "Name": "sand"}]', "'Name'"),
        ("p.json", '[{"hex": "f80", "alpha": 300}]', "from 0 to 255"),
        ("p.json", '[{"center": [0, NaN, 0]}]', "three numbers"),
        ("p.json", '[{"center": [0, 0, 1' + "0" * 5000 + "]}]", "three numbers"),
        ("p.json", '[{"center": [1, 2, 3, 4]}, "f80"]', "numbers of bands"),
    ],
    ids=lambda value: str(value)[:30],
)
def test_a_bad_palette_names_the_cause(read, name, content, words):
    with pytest.raises(InputError, match=words):
        read(name, content)


@pytest.mark.parametrize("suffix", [".json", ".gpl"])
def test_names_are_kept_by_the_same_palette_and_guarded_from_another(tmp_path, suffix):
    path = tmp_path / f"p{suffix}"
    save_palette(SIX_BANDS, path)
    save_palette(dataclasses.replace(OPAQUE, names=["sea", ""]), path)
    assert save_palette(OPAQUE, path).name(0) == "sea"
    with pytest.raises(OutputError, match="with names"):
        save_palette(SIX_BANDS, path)
    assert load_palette(path).name(0) == "sea"
    save_palette(SIX_BANDS, path, force=True)
    assert load_palette(path).hex == SIX_BANDS.hex


@pytest.mark.parametrize("suffix", SUFFIXES)
def test_another_programs_file_and_an_input_are_left_alone(tmp_path, suffix):
    path = tmp_path / f"p{suffix}"
    path.write_text("ff0000\n")
    with pytest.raises(OutputError, match="force=True"):
        save_palette(OPAQUE, path)
    with pytest.raises(OutputError, match="is an input"):
        check_palette_target(path, {identity(path)}, force=True)
    assert path.read_text() == "ff0000\n"


@pytest.mark.skipif(not hasattr(os, "mkfifo"), reason="needs named pipes")
def test_a_named_pipe_is_no_target(tmp_path):
    os.mkfifo(tmp_path / "p.hex")
    with pytest.raises(OutputError):
        save_palette(OPAQUE, tmp_path / "p.hex")
