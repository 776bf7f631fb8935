"""The measures against a user's masks and numbered objects."""

import numpy as np
import pytest

import glscluster
from glscluster.commands.evaluate.tables import evaluation_tables
from tests.samples import save
from tests.shapes import discs, photographed

SHAPE = (90, 120)
TRUTH = np.zeros(SHAPE, np.uint8)
for number, place in enumerate([(20, 20), (20, 41), (60, 30), (60, 80)], 1):
    TRUTH[discs(SHAPE, [place], 12)] = 10 * number
SEEN = (TRUTH > 0) & (TRUTH < 40) | discs(SHAPE, [(20, 100)], 2.5)  # One is missed, for a speck.


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def test_each_measure_on_a_row_of_pixels():
    found = np.array([[1, 1, 1, 0, 2, 2, 0, 3, 0, 0]])
    truth = np.array([[5, 5, 0, 0, 0, 7, 0, 0, 0, 0]])
    image = np.arange(10, dtype=np.uint8)[None]
    metrics = glscluster.evaluate(image, found, truth=truth).metrics
    assert list(metrics.items())[-5:] == [
        *{"iou": 3 / 6, "dice": 6 / 9, "cover_error": 3 / 10}.items(),
        *{"object_f1": 2 / 5, "count_error": 1 / 2}.items(),  # An IoU of just a half is no match.
    ]
    one = glscluster.evaluate(image, found, truth=truth > 0, class_=[2, 3]).metrics
    assert (one["iou"], one["object_f1"], one["count_error"]) == (1 / 5, 0, 0)
    masked = glscluster.evaluate(image, found, truth=truth, mask=image < 7).metrics
    assert (masked["iou"], masked["count_error"]) == (3 / 5, 0)


@pytest.mark.parametrize(("value", "iou"), [(0, None), (255, 0)])
def test_a_blank_mask_is_a_mask(value, iou):
    truth = np.full(SHAPE, value, np.uint8)
    assert glscluster.evaluate(TRUTH, 0 * TRUTH, truth=truth).metrics["iou"] == iou


def test_the_objects_of_a_black_and_white_mask_are_its_pieces():
    truth = np.where(TRUTH == 40, np.nan, TRUTH > 0)  # The first two touch; the last is excluded.
    overlap = glscluster.evaluate(TRUTH, TRUTH, truth=truth).summary["overlap"]
    assert (overlap["found_objects"], overlap["true_objects"]) == (3, 2)
    metrics = glscluster.evaluate(TRUTH, TRUTH > 0, truth=TRUTH > 0).metrics
    assert (metrics["object_f1"], metrics["count_error"]) == (1, 0)


def test_a_mask_may_be_in_colour():
    truth = (TRUTH > 0)[..., None] * np.uint8([255, 0, 0])
    assert glscluster.evaluate(TRUTH, TRUTH > 0, truth=truth).metrics["iou"] == 1


@pytest.mark.parametrize(("flags", "found"), [("--objects", 3), ("", 3), ("--split off", 2)])
def test_a_folder_is_scored_by_its_parted_objects_less_debris(ok, flags, found):
    for name, mask in ("a", SEEN), ("b", TRUTH > 0):
        save(f"in/{name}.png", photographed(mask))
        save(f"truth/{name}.png", TRUTH)
    ok(f"classify in -k 2 {flags}")
    summaries = ok("evaluate in classified --truth truth --class 1")
    assert summaries[0]["overlap"]["found_objects"] == found
    names = [row[0].text for row in evaluation_tables(summaries)[-1].rows]
    assert names[-2:] == ["Mean of 2", "Pooled"]
    (note,) = ok("evaluate in classified --truth truth")[0]["notes"]
    assert note.endswith("need --class")


@pytest.mark.parametrize("true_objects", [0, 1])
def test_a_control_among_numbered_masks_counts_its_false_objects(ok, true_objects):
    for name, truth in ("a", TRUTH), ("control", TRUTH * (10 * true_objects == TRUTH)):
        save(f"in/{name}.png", photographed(SEEN))
        save(f"found/{name}.png", TRUTH)
        save(f"truth/{name}.png", truth)
    summaries = ok("evaluate in found --truth truth")
    assert summaries[1]["metrics"]["object_f1"] == 2 * true_objects / (4 + true_objects)
    *_, found, true = evaluation_tables(summaries)[-1].rows[-1]
    assert (found.text, true.text) == ("8", str(4 + true_objects))


def test_labels_with_no_background_get_a_note():
    (note,) = glscluster.evaluate(TRUTH, TRUTH + 1, truth=TRUTH).notices
    assert "every pixel for foreground" in note
    assert not glscluster.evaluate(TRUTH, TRUTH, truth=TRUTH).notices


def test_the_rows_of_a_sweep_say_their_k(ok):
    save("a.png", photographed(SEEN))
    save("truth.png", TRUTH)
    table = evaluation_tables(ok("evaluate a.png -k 2-3 --truth truth.png --class 1"))[-1]
    assert [row[1].text for row in table.rows] == ["2", "3"]


def test_classes_are_chosen_by_name_and_are_all_but_the_background_by_default():
    image = photographed(SEEN)
    classes = glscluster.fit_classes(image, k=2).named(["Background", "Cell"])
    result = glscluster.classify(image, classes=classes)
    metrics = glscluster.evaluate(image, result, truth=TRUTH).metrics
    assert (metrics["object_f1"], metrics["count_error"]) == (6 / 7, 1 / 4)
    assert glscluster.evaluate(image, result, truth=TRUTH, class_="cell").metrics == metrics
    with pytest.raises(glscluster.InputError, match="no class 'dog'; choose from Background, Cell"):
        glscluster.evaluate(image, result, truth=TRUTH, class_="dog")
    with pytest.raises(glscluster.InputError, match="all else is 0"):
        glscluster.evaluate(image, result, truth=TRUTH + 1, class_="cell")
    with pytest.raises(glscluster.OptionError, match="needs `truth=`"):
        glscluster.evaluate(image, result, class_="cell")
