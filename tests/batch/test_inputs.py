"""Finding the images, and the files that go with each by name."""

from pathlib import Path

import pytest

from glscluster.batch.inputs import gather_inputs
from glscluster.image.options import ReadingOptions
from tests.samples import BLUE, RED, save, stripes

pytestmark = pytest.mark.usefixtures("call")


def touch(names):
    for name in map(Path, names.split()):
        name.parent.mkdir(exist_ok=True)
        name.touch()


def partners(images="in", folder="truth"):
    """Each image's mask and references, or its error."""
    found = gather_inputs([images], ReadingOptions(mask=folder), [folder])
    return [
        each.error or [each.reading.mask.name, *(t.name for t in each.truths)] for each in found
    ]


@pytest.mark.parametrize("name", ["a_mask.tif", "A-GT.png", "a.labels.png", "a_Segmentation.png"])
def test_a_stem_may_end_in_a_word_for_its_role(name):
    touch(f"in/a.tif truth/{name} truth/ab_mask.tif truth/a_2_mask.tif truth/a_old.tif")
    assert partners() == [[name, name]]


def test_the_very_stem_comes_first():
    touch("in/a.tif truth/a.png truth/a_mask.png")
    assert partners() == [["a.png", "a.png"]]


def test_no_file_is_borrowed_or_guessed():
    touch("in/a.tif in/a_seg.tif in/b.tif truth/a_seg.png truth/b_mask.png truth/b_gt.png")
    missing, own, doubtful = partners()
    assert "there is no mask named a.* or a_mask.* in truth" in missing
    assert own == ["a_seg.png", "a_seg.png"]
    assert "b_gt.png and b_mask.png could each be" in doubtful


def test_an_image_is_not_its_own_reference():
    touch("in/a.tif in/a_masks.tif in/b.tif")
    a, b = gather_inputs(["in/a.tif", "in/b.tif"], ReadingOptions(mask="in"), ["in"])
    assert a.truths == [Path("in/a_masks.tif")] and a.reading.mask.name == "a_masks.tif"
    assert "there is no reference" in b.error


def test_a_folder_of_our_own_pictures_says_why_it_is_passed_over(call, ok):
    ok("cluster -k 2", save("a.png", stripes(RED, BLUE)))
    call("cluster clustered -o again").fails_with(1, "glscluster's own pictures")


@pytest.mark.parametrize("command", ["cluster", "quantize"])
def test_a_folder_may_have_the_name_of_a_picture(ok, command):
    save("in/d.bmp", stripes(RED, BLUE))
    save("in/d.png/e.bmp", stripes(BLUE, RED))
    first, again = ([each["output"] for each in ok(f"{command} in -r -k 2 -o out")] for _ in "12")
    assert first == again and first[1] == str(Path("out/d.png/e.png"))
    assert all(Path(output).is_file() for output in first)
