"""What classes from marks get right."""

import numpy as np
import pytest
from numpy.testing import assert_array_equal
from scipy import ndimage

import glscluster
from glscluster.commands.classify.marks import training
from glscluster.errors import InputError, OptionError
from tests.maps import land
from tests.materials import lit, vignetted
from tests.strokes import discs, mosaic, strokes_on


@pytest.fixture(scope="module")
def classes():
    pixels, truth = discs()
    return glscluster.fit_classes([pixels, discs(1)[0]], marks=[strokes_on(truth), None])


def right(pixels, truth, **options):
    return (glscluster.classify(pixels, **options).labels == truth).mean()


@pytest.mark.parametrize("seed", [0, 1])
def test_four_textures_of_one_grey(seed):
    pixels, truth = mosaic(seed, 256)
    assert right(pixels, truth, marks=strokes_on(truth, 3)) > 0.96


@pytest.mark.parametrize("light", [lambda p: p, lambda p: lit(p, 0.6), vignetted])
def test_classes_carry_over_to_other_images_in_other_light(classes, light):
    pixels, truth = discs(2)
    assert right(light(pixels), truth, classes=classes) > 0.96


def test_lines_one_pixel_wide_keep_their_width():
    truth = np.zeros((128, 128), np.uint8)
    truth[10::15] = truth[:, 8::25] = 1
    pixels = np.uint8(
        200 - 120 * truth.astype(int) + np.random.default_rng(0).normal(0, 8, truth.shape)
    )
    marks = (truth + 1) * (np.arange(128) < 50)[:, None] * (np.arange(128) < 40)
    assert right(pixels, truth, marks=marks) > 0.995


def test_a_grey_between_two_others_is_no_rim_around_them():
    _, truth = discs()
    greys = np.array([220, 30, 120])[truth] + np.random.default_rng(0).normal(0, 8, truth.shape)
    assert right(np.uint8(greys.clip(0, 255)), truth, marks=strokes_on(truth)) > 0.98


def test_faint_stripes_are_told_by_their_direction():
    rng = np.random.default_rng(0)
    y, x = np.indices((192, 192))
    truth = np.uint8(x >= 96)
    mottle = ndimage.gaussian_filter(rng.normal(0, 300, x.shape), 5)
    pixels = np.uint8(128 + 8 * np.sin(np.where(truth, x, y)) + mottle + rng.normal(0, 5, x.shape))
    assert right(pixels, truth, marks=strokes_on(truth, 2)) > 0.95


def test_a_hue_is_judged_beside_the_rest_of_its_image():
    def stained(seed, cast):
        truth = np.uint8(discs(seed)[1] > 0)
        redness = cast + 8 * ndimage.zoom(truth[:64, :64], 3, order=0)
        noise = np.random.default_rng(seed).normal(0, 2, (*truth.shape, 3))
        return np.uint8(128 + redness[..., None] * np.array([1, 0, -1]) + noise), np.uint8(
            redness > cast
        )

    scenes = [stained(seed, cast) for seed, cast in enumerate((2, 4, 10))]
    marks = [strokes_on(truth) for _, truth in scenes[:2]]
    classes = glscluster.fit_classes([pixels for pixels, _ in scenes], marks=[*marks, None])
    assert right(*scenes[2], classes=classes) > 0.95


def test_unmarked_pixels_show_which_class_is_common(monkeypatch):
    truth = np.uint8(discs()[1] == 1)
    pixels = np.uint8(np.random.default_rng(0).normal(100.0 + 6 * truth, 20))
    pixels = ndimage.gaussian_filter(pixels, 2)
    options = {"marks": strokes_on(truth, 8), "smooth": 0}
    informed = right(pixels, truth, **options)
    monkeypatch.setattr(training, "PRIOR_POWER", 0)
    assert informed > right(pixels, truth, **options) + 0.002


def test_bands_from_a_few_single_pixels():
    bands, covers = land()
    marks = (covers + 1) * (np.random.default_rng(0).random(covers.shape) < 0.01)
    assert right(bands, covers, marks=marks) > 0.97


def test_a_wrong_stroke_counts_little_and_is_named():
    pixels, truth = discs()
    marks = strokes_on(truth, 8)
    marks[62:66, 40:90] = 2
    result = glscluster.classify(pixels, marks=marks)
    assert not result.labels[62:66, 40:90].any()
    (note,) = (note for note in result.notices if "look like another class" in note)
    assert note.startswith("1 stroke") and "y=6" in note


def test_agreement_tells_classes_from_guesses(classes):
    pixels, _ = discs()
    halves = (np.arange(192) // 8 % 2)[:, None].repeat(192, axis=1)
    guessed = glscluster.fit_classes(pixels, marks=strokes_on(halves, 15, length=6))
    assert guessed.agreement < 0.7 and classes.agreement > 0.9


def test_whole_images_are_left_out_where_each_class_is_on_two():
    (one, truth), (other, other_truth) = discs(), discs(1)
    swapped = np.array([0, 2, 1])[other_truth]
    same, unlike = (
        glscluster.fit_classes([one, other], marks=[strokes_on(truth), strokes_on(each)]).agreement
        for each in (other_truth, swapped)
    )
    assert same > 0.9 and unlike < 0.45


def test_single_strokes_cannot_be_checked():
    pixels, truth = discs()
    marks = np.zeros_like(truth)
    marks[2:5, 20:60], marks[30:33, 25:38] = 1, 2
    result = glscluster.classify(pixels, marks=marks)
    assert result.classes.agreement is None
    assert any("add one of 1, 2" in note for note in result.notices)


def test_an_image_between_the_classes_is_the_most_uncertain(classes):
    pixels, truth = discs(2)
    smooth = np.array([(200, 195, 180), (120, 90, 140), (120, 90, 140)])[truth]
    between = np.uint8(
        smooth + np.random.default_rng(0).normal(0, 8, (*truth.shape, 1)) * (truth > 0)[..., None]
    )
    usual, odd = (glscluster.classify(each, classes=classes) for each in (pixels, between))
    assert odd.uncertainty > 2 * usual.uncertainty


def test_excluded_pixels_sway_no_label(classes):
    pixels, truth = discs(2)
    mask = np.ones(truth.shape, bool)
    mask[:, 90:100] = mask[20:30] = False
    black, white = (
        glscluster.classify(
            np.where(mask[..., None], pixels, np.uint8(fill)), classes=classes, mask=mask
        )
        for fill in (0, 255)
    )
    assert_array_equal(black.labels, white.labels)
    assert (black.labels == truth)[mask].mean() > 0.96


@pytest.mark.parametrize("shape", [(1, 2), (2, 70), (67, 3)])
@pytest.mark.parametrize("contrast", [0, 200])
def test_tiny_and_blank_images(shape, contrast):
    truth = (np.arange(np.prod(shape)) >= np.prod(shape) / 2).reshape(shape).astype(np.uint8)
    assert right(truth * np.uint8(contrast), truth, marks=truth + 1) >= (0.95 if contrast else 0.4)


def test_names_go_by_mark_and_merge(classes):
    pixels, truth = discs(2)
    named = classes.named({1: "background", "2": "cell", 3: "Cell"})
    assert named.names == ["background", "cell", "Cell"]
    assert right(pixels, truth > 0, classes=named) > 0.98
    with pytest.raises(OptionError, match="has 0, but the classes are 1, 2, 3"):
        classes.named({0: "a"})


def test_marks_that_cannot_work_are_refused():
    pixels, truth = discs()
    marks = strokes_on(truth)
    with pytest.raises(InputError, match="all of 3 is on excluded pixels"):
        glscluster.classify(pixels, marks=marks, mask=truth < 2)
    with pytest.raises(OptionError, match="a list with one for each"):
        glscluster.fit_classes([pixels, pixels], marks=marks)
    with pytest.raises(OptionError, match="k is 2, but the marks have 3"):
        glscluster.classify(pixels, 2, marks=marks)
