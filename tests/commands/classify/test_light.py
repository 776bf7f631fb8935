"""Exposure, shading and casts are taken out, and nothing else is."""

import json
from pathlib import Path

import numpy as np
import pytest
import tifffile
from numpy.testing import assert_array_equal
from scipy import ndimage

import glscluster
from glscluster.commands.classify.exposure import Histogram, Levels
from glscluster.commands.classify.shared_light import Tones, fit_shared_light
from glscluster.image import source
from tests.maps import land, save_map
from tests.materials import as_bytes, blobs, discs, lit, painted
from tests.samples import photo, rows, save

PAPER = (235, 235, 235)


@pytest.fixture
def rng():
    return np.random.default_rng(0)


def covers(images, index=1, **options):
    """The number of shared classes, and one's share of each image."""
    classes = glscluster.fit_classes(images, **options)
    results = [glscluster.classify(image, classes=classes) for image in images]
    return len(classes), [result.fractions[index] for result in results]


def test_exposures_that_differ_more_than_the_materials_are_matched(rng):
    truths = (0.3, 0.5, 0.7, 0.5)
    gains = (0.7, 1.0, 1.3, 0.85)
    images = [
        as_bytes(gain * painted(rng, blobs(rng, cover), (120, 140)))
        for cover, gain in zip(truths, gains, strict=True)
    ]
    assert covers(images) == (2, pytest.approx(truths, abs=0.02))
    assert covers(images, k=2, light="fixed")[1] != pytest.approx(truths, abs=0.2)


@pytest.mark.parametrize("greys", [(70, 170), (140, 110)])
def test_covers_from_none_to_all_are_kept(rng, greys):
    truths = np.array([0, 0.03, 0.25, 0.5, 0.8, 1])
    images = [
        as_bytes(rng.uniform(0.95, 1.05) * painted(rng, blobs(rng, cover), greys, noise=6))
        for cover in truths
    ]
    assert covers(images, int(greys[1] > greys[0])) == (2, pytest.approx(truths, abs=0.02))


def test_dim_and_bright_exposures_of_a_dark_field_share_a_class_and_a_control_is_empty(rng):
    cells = discs(9)
    images = [
        as_bytes(painted(rng, cells, greys, blur=0, noise=1.5))
        for greys in ((4, 70), (14, 190), (10, 120), (9, 9))
    ]
    assert covers(images) == (2, pytest.approx([cells.mean()] * 3 + [0], abs=0.002))


@pytest.mark.parametrize("order", [1, -1])
def test_black_and_grey_on_one_paper_are_two_classes(rng, order):
    inks = (200, 30, 30), (35, 165, 45), (60, 60, 60), (150, 150, 150)
    images = [painted(rng, discs(8), (PAPER, ink), blur=0, noise=2) for ink in inks]
    images.append(images[0] * np.linspace(1, 0.7, 160)[:, None])
    centres = glscluster.fit_classes(map(as_bytes, images[::order])).members.centers
    assert centres == pytest.approx(np.array([inks[2], *inks[:2], inks[3], PAPER]), abs=12)


@pytest.mark.parametrize("light", [0.6, 0.8])
def test_saved_classes_hold_in_less_light(rng, light):
    alloy = as_bytes(painted(rng, blobs(rng, 0.5), (150, 180), blur=2, noise=8))
    for pixels in (photo("tissue.png", step=2), alloy):
        first = glscluster.classify(pixels)
        later = glscluster.classify(lit(pixels, light), classes=first.classes)
        assert later.fractions == pytest.approx(first.fractions, abs=0.02)


def test_pages_of_unlike_tints_have_one_ink_and_one_paper(rng):
    ink = discs(7)
    tints = (190, 160, 115), (175, 165, 125), (195, 150, 120), (180, 160, 105)
    pages = [as_bytes(painted(rng, ink, (1, 0.5), 0, 0.01)[..., None] * tint) for tint in tints]
    assert covers(pages, 0) == (2, pytest.approx([ink.mean()] * 4, abs=0.002))


def test_slides_of_unlike_stain_strength_share_their_classes(rng):
    truth = np.maximum(blobs(rng, 0.6, size=12), 2 * discs(7, pitch=32))
    colours = np.array([(240, 238, 240), (220, 160, 200), (130, 90, 170)]) / 255
    strengths = (0.8, 1, 1.25, 0.9)
    slides = [as_bytes(painted(rng, truth, 255 * colours**each, noise=3)) for each in strengths]
    assert covers(slides, 0) == (3, pytest.approx([np.mean(truth == 2)] * 4, abs=0.01))


def test_another_material_of_the_same_brightness_is_no_cast(rng):
    truth = np.where(blobs(rng, 0.5), 1, 2 * discs(9))
    warm, cool = (144, 130, 116), (116, 130, 144)
    images = [painted(rng, truth, (PAPER, ink, (30,) * 3), 0, 2) for ink in (warm, warm, cool)]
    centres = glscluster.fit_classes(map(as_bytes, images)).members.centers
    assert len(centres) == 4
    assert np.abs(centres - cool).max(axis=1).min() < 2


def test_an_image_of_one_material_is_not_tinted_to_match_the_others(rng):
    def tones(truth, colours):
        return Tones.of(painted(rng, truth, colours).reshape(-1, 3), np.ones(3))

    skies = [tones(blobs(rng, cover), ((60, 90, 150), (200,) * 3)) for cover in (0.4, 0.6)]
    light, _ = fit_shared_light(skies, is_fixed=False)
    gain, bias = light.correction(tones(np.zeros((160, 160)), [(190, 200, 210)]))
    red, _, blue = np.array([190, 200, 210]) * gain + bias
    assert blue - red > 15


def test_a_dimmed_micrograph_is_not_matched_to_a_scale_bar(rng):
    alloy = rng.normal(150, 6, 20_000)
    scale_bar = rng.normal(90, 3.6, 100)
    histogram = Histogram.of([Levels.of(np.append(alloy, scale_bar))])
    gain, black = histogram.exposure_of(Levels.of(0.6 * alloy))
    assert 150 * gain + black == pytest.approx(90, abs=1)


@pytest.mark.parametrize("ramp", [0, 0.3])
def test_a_material_that_fills_half_the_frame_is_no_shading(rng, ramp):
    truth = np.indices((200, 300))[1] < 180
    light = 1 + ramp * np.linspace(-0.5, 0.5, 200)[:, None]
    result = glscluster.classify(as_bytes(light * painted(rng, truth, (100, 125), blur=1)))
    assert result.fractions == pytest.approx([0.4, 0.6], abs=0.005)


def test_faint_patches_are_not_levelled(rng):
    truth = blobs(rng, 0.5, size=20, shape=(256, 256))
    texture = ndimage.gaussian_filter(rng.normal(0, 21, truth.shape), 2)
    labels = glscluster.classify(as_bytes(painted(rng, truth, (120, 135)) + texture), 2).labels
    assert (labels == truth).mean() > 0.95


@pytest.mark.parametrize("is_haze", [False, True])
def test_patchy_light_is_taken_out(rng, is_haze):
    things = discs(6, pitch=32, shape=(320, 320))
    patches = ndimage.gaussian_filter(rng.normal(size=things.shape), 30)
    patches = (patches - patches.min()) / np.ptp(patches)
    if is_haze:
        pixels = painted(rng, things, (20, 70), blur=0, noise=2) + 80 * patches
    else:
        pixels = painted(rng, things, (230, 130), blur=0, noise=2) * (1 - 0.55 * patches)
    labels = glscluster.classify(as_bytes(pixels)).labels
    assert_array_equal(labels, things == is_haze)


@pytest.mark.filterwarnings("error::RuntimeWarning")
def test_a_black_frame_and_absurd_units_raise_no_warning(rng):
    black = np.zeros((90, 120))
    black[4, 4] = 1
    halves = rng.normal(size=black.shape) + 8 * (np.arange(120) >= 60)
    classes = glscluster.fit_classes([black, halves, halves * 1e-20], 2)
    assert glscluster.classify(halves, classes=classes).fractions == pytest.approx(0.5, abs=0.01)


def test_light_is_fixed_for_maps_and_is_saved(ok):
    ok("classify --save-classes map.json", save_map("map.tif", land()[0]))
    assert json.loads(Path("map.json").read_text())["light"] == "fixed"
    save("a.png", photo())
    save("dark.png", lit(photo(), 0.6))
    (first,) = ok("classify a.png -k 3 --light fixed --save-classes c.json")
    (fixed,) = ok("classify dark.png --classes c.json")
    assert fixed["clusters"][0]["fraction"] > first["clusters"][0]["fraction"] + 0.05
    usual, dark = ok("classify a.png dark.png --classes c.json --light auto -o evened")
    shares = [each["clusters"][0]["fraction"] for each in (usual, dark)]
    assert shares[1] == pytest.approx(shares[0], abs=0.03)
    assert dark["clusters"][2]["mean"][0] < 0.7 * usual["clusters"][2]["mean"][0]


def test_an_image_with_another_material_is_named(call, ok, rng):
    for name, ink in {"a": (200, 30, 30), "b": (200, 30, 30), "odd": (30, 60, 200)}.items():
        save(f"{name}.png", as_bytes(painted(rng, discs(8), (PAPER, ink))))
    ok("classify a.png --save-classes c.json")
    done = call("classify b.png odd.png --classes c.json -o later")
    assert "odd.png: the classes fit it badly" in done.err
    assert "b.png" not in done.err
    usual, odd = (float(row["misfit"]) for row in rows("later/metrics.csv"))
    assert usual == pytest.approx(1, abs=0.15)
    assert odd > 3


def test_a_shaded_image_gets_the_same_labels_in_parts(ok, rng, monkeypatch):
    monkeypatch.setattr(source, "WINDOW_PIXELS", 5000)
    monkeypatch.setattr(source, "MIN_TILE_SIDE", 32)
    monkeypatch.setattr(source, "SAMPLE_PIXELS", 20_000)
    truth = blobs(rng, 0.3, shape=(200, 230)) + 2 * discs(9, shape=(200, 230))
    light = np.linspace(0.7, 1.1, 230)
    pixels = as_bytes(light * painted(rng, truth, (130, 70, 200, 200), blur=1.5, noise=9))
    tifffile.imwrite("a.tif", pixels, tile=(32, 32))
    ok("classify a.tif -k 3 --max-pixels 9 --save-classes c.json")
    labels = tifffile.imread("classified/a.labels.tif")
    assert_array_equal(labels, glscluster.classify("a.tif", classes="c.json").labels)
    assert (labels == np.array([1, 0, 2, 2])[truth]).mean() > 0.93
