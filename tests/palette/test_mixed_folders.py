"""Any mix of depths, types and sizes, in any order, gives one result or names a file."""

import re
from pathlib import Path

import numpy as np
import pytest
import tifffile
from numpy.testing import assert_allclose

import glscluster
from tests.samples import BLUE, GREEN, RED, noisy, stripes

# From 8-bit colour to the samples of a file.
DEPTHS = {
    "8-bit": lambda pixels: pixels,
    "16-bit": lambda pixels: pixels.astype(np.uint16) * 257,
    "12-bit": lambda pixels: pixels.astype(np.uint16) * 16,
    "signed": lambda pixels: pixels.astype(np.int16) * 20 - 1000,
    "unit": lambda pixels: pixels / np.float32(256),
    "whole": lambda pixels: pixels.astype(np.float32),
    "kelvin": lambda pixels: pixels / 3 + 1000,
}
BANDS = {
    "grey": [0],
    "colour": [0, 1, 2],
    "alpha": [0, 1, 2, 0],
    "two": [0, 1],
    "five": [0, 1, 2, 0, 1],
}
# Most draws are of ordinary pictures, so that many folders can be pooled whole.
DEPTH_DRAWS = [*DEPTHS, *["8-bit", "16-bit", "unit"] * 3]
BAND_DRAWS = [*BANDS, *["grey", "colour"] * 5]


@pytest.fixture(autouse=True)
def in_an_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def write(name, depth="8-bit", bands="colour", *, seed=0, size=(24, 8)):
    picture = noisy(stripes(BLUE, RED, (120, 240, 250), height=size[0], width=size[1]), seed)
    samples = DEPTHS[depth](picture[..., BANDS[bands]])
    if bands in ("colour", "alpha"):
        tifffile.imwrite(name, samples, photometric="rgb")
    elif bands == "grey":
        tifffile.imwrite(name, samples[..., 0])
    else:
        tifffile.imwrite(name, samples, photometric="minisblack", planarconfig="contig")
    return name


def random_folder(seed):
    """Return the files of a folder, in two orders."""
    rng = np.random.default_rng(seed)
    names = [
        write(
            f"image{index}.tif",
            rng.choice(DEPTH_DRAWS),
            rng.choice(BAND_DRAWS),
            seed=index,
            size=rng.integers(1, (40, 14)),
        )
        for index in range(rng.integers(2, 6))
    ]
    return names, [*rng.permutation(names[1:]).tolist(), names[0]]


def fitted_or_refused(fit, names, k):
    try:
        return fit(names, k).id
    except glscluster.InputError as error:
        assert re.fullmatch(r"image\d\.tif: [^\n]+", str(error))
        return None


@pytest.mark.parametrize("fit", [glscluster.fit_palette, glscluster.fit_classes])
def test_any_mix_fits_alike_in_any_order_or_names_a_file(fit):
    outcomes = []
    for seed in range(24):
        names, shuffled = random_folder(seed)
        k = "auto" if seed % 4 == 0 else 3
        outcomes.append(fitted_or_refused(fit, names, k))
        assert fitted_or_refused(fit, shuffled, k) == outcomes[-1], seed
    assert 6 <= outcomes.count(None) <= 18


@pytest.mark.parametrize("command", ["cluster --shared-palette", "classify"])
@pytest.mark.parametrize("seed", range(100, 106))
def test_a_command_labels_any_mix_alike_in_any_order(call, command, seed):
    outcomes = []
    for index, names in enumerate(random_folder(seed)):
        done = call(f"{command} -k 3 --format json -o out{index}", *names)
        by_name = {Path(each["image"]).name: each for each in done.json}
        failed = sorted(name for name, each in by_name.items() if "error" in each)
        errors = [line for line in done.err.splitlines() if line.startswith("error: ")]
        assert sorted(line.split(": ")[1] for line in errors) == failed
        assert len(failed) < len(by_name) == len(names)
        outcomes.append({name: each.get("clusters") for name, each in by_name.items()})
    assert outcomes[0] == outcomes[1]


@pytest.mark.parametrize("command", ["cluster --shared-palette", "classify"])
@pytest.mark.parametrize(
    "usual, odd, words",
    [
        (("8-bit", "colour"), ("8-bit", "five"), "5 bands"),
        (("8-bit", "five"), ("8-bit", "colour"), "5 bands"),
        (("8-bit", "colour"), ("12-bit", "colour"), "16-bit"),
        (("12-bit", "grey"), ("8-bit", "grey"), "8-bit"),
        (("16-bit", "grey"), ("kelvin", "grey"), "float"),
    ],
)
def test_the_odd_file_fails_by_name_though_it_is_first(call, command, usual, odd, words):
    others = [write("b.tif", *usual, seed=1), write("c.tif", *usual, seed=2)]
    done = call(f"{command} -k 3 --format json -o mixed", write("a.tif", *odd), *others)
    done.fails_with(1, "a.tif", words)
    alone = call(f"{command} -k 3 --format json -o alone", *others)
    for mixed, expected in zip(done.json[1:], alone.json, strict=True):
        assert [each["pixels"] for each in mixed["clusters"]] == [24 * 8] * 3
        centres = [[each["center"] for each in one["clusters"]] for one in (mixed, expected)]
        assert_allclose(*centres, rtol=1e-6)


@pytest.mark.parametrize(
    "command, option", [("cluster --shared-palette", "palette"), ("classify", "classes")]
)
@pytest.mark.parametrize("dark, bright", [(0.6, 150), (0.6, 3000), (100, 40_000)])
def test_an_empty_control_shares_the_units_of_other_floats(ok, command, option, dark, bright):
    rng = np.random.default_rng(0)
    for name in ("cells-1.tif", "cells-2.tif", "empty.tif"):
        samples = np.full((48, 48), float(dark))
        if name != "empty.tif":
            samples[12:36, 12:36] = bright
        tifffile.imwrite(name, (samples * rng.normal(1, 0.05, samples.shape)).astype(np.float32))
    together = ok(f"{command} -k 2 --save-{option} s.json cells-1.tif cells-2.tif empty.tif")
    later = ok(f"{command.split()[0]} --{option} s.json empty.tif -o later")
    cells = [each["clusters"][1]["fraction"] for each in together + later]
    assert_allclose(cells, [0.25, 0.25, 0, 0], atol=0.01)


def test_floats_on_another_scale_get_a_note_and_range_rescales_them():
    picture = stripes(RED, GREEN, (250, 250, 250))
    palette = glscluster.cluster(picture * 1.0, 3).palette
    (note,) = glscluster.cluster(picture / 255, palette=palette).notices
    assert "count as they are" in note
    result = glscluster.cluster(picture / 255, palette=palette, range=(0, 1))
    assert_allclose(result.fractions, 1 / 3)


def test_a_dim_deep_image_stays_with_the_others_of_its_depth():
    images = [stripes(0, 255), stripes(0, 65535, dtype="u2"), stripes(0, 4000, dtype="u2")]
    assert glscluster.fit_palette(images, 3).centers[:, 0].tolist() == [0, 4000, 65535]
