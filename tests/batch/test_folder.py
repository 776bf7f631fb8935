import os
from pathlib import Path

import numpy as np
from numpy.testing import assert_array_equal
from PIL import Image

from tests.samples import BLUE, GREEN, RED, photo, rows, save, snapshot, stripes


def test_the_same_bytes_at_any_thread_count_alone_or_in_a_batch(ok):
    for number in range(4):
        save(f"in/{number}.png", photo()[number:])
    ok("cluster in -k 20 -j 1 -o one")
    ok("cluster in -k 20 -j 3 -o three")
    ok("cluster in/2.png -k 20 -o alone.png")
    assert snapshot("one") == snapshot("three")
    assert Path("alone.png").read_bytes() == Path("one/2.png").read_bytes()
    assert not Path("metrics.csv").exists()


def test_an_untidy_folder(call):
    for name, colour in (("A.JPG", RED), ("a.png", GREEN), ("a.jpg", BLUE)):
        save(f"in/{name}", stripes(colour))
    save("in/really-png.jpg", stripes(RED), format="PNG")
    Path("in/._a.jpg").write_bytes(b"\0\5\26\7")
    Path("in/notes.txt").write_text("hello")
    Path("in/empty.png").touch()
    Path("in/cut.jpg").write_bytes(save("whole.jpg", photo()).read_bytes()[:1500])
    for _ in range(2):
        done = call("cluster in -r -k 1 -o in/out --format json")
        assert done.status == 1
        assert [Path(each["image"]).name for each in done.json] == [
            "A.JPG",
            "a.jpg",
            "a.png",
            "cut.jpg",
            "empty.png",
            "really-png.jpg",
        ]
        assert [each["error"] for each in done.json if "error" in each] == [
            "the file is truncated",
            "the file is empty",
        ]
        assert (
            len({path.name.lower() for path in Path("in/out").glob("*.png")})
            == len(list(Path("in/out").glob("*.png")))
            == 4
        )
        assert len(rows("in/out/metrics.csv")) == 6
    assert len(call("cluster in -r -k 1 -o elsewhere --format json").json) == 6
    save("in/empty.png", stripes(RED))
    call("cluster in -k 1 -o in/out")
    assert [row["image"] for row in rows("in/out/metrics.csv") if row["error"]] == ["in/cut.jpg"]


def test_two_days_with_one_name_both_last(ok):
    save("day1/IMG_0001.jpg", stripes(RED))
    save("day2/IMG_0001.jpg", stripes(BLUE))
    first, second = (ok(f"cluster {day} -k 1")[0]["output"] for day in ("day1", "day2"))
    assert first == "clustered/IMG_0001.png" != second
    assert [row["image"] for row in rows("clustered/clusters.csv")] == [
        "day2/IMG_0001.jpg",
        "day1/IMG_0001.jpg",
    ]
    Path(first).unlink()
    assert ok("cluster day2 -k 1")[0]["output"] == second
    assert [row["image"] for row in rows("clustered/metrics.csv")] == ["day2/IMG_0001.jpg"]


def test_subfolders_are_mirrored_and_a_loop_of_links_ends(call, ok):
    save("in/deep/er/a.png", stripes(RED))
    Path("in/deep/loop").symlink_to("..")
    Path("in/deep/self").symlink_to(".")
    call("cluster in").fails_with(1, "-r")
    assert [each["output"] for each in ok("cluster in -r")] == ["clustered/deep/er/a.png"]


def test_inputs_and_foreign_files_are_kept(call, ok):
    original = save("a.png", photo()).read_bytes()
    os.link("a.png", "link.png")
    for target in (".", "a.png", "link.png"):
        call(f"cluster a.png -o {target} --force").fails_with(1, "is an input")
    call(f"cluster {save('b.png', photo())} --mask a.png -o a.png --force").fails_with(
        1, "is an input"
    )
    assert Path("a.png").read_bytes() == original

    save("taken/a.png", photo())
    call("cluster a.png -o taken").fails_with(1, "--force")
    save("out/a.png", photo())
    Path("out/metrics.csv").write_text("mine,too\n1,2\n")
    call("cluster b.png -o out").fails_with(1, "metrics.csv", "--force")
    Path("page.html").write_text("mine")
    call("cluster b.png --report page.html").fails_with(1, "page.html", "--force")
    assert (Path("out/a.png").read_bytes(), Path("out/metrics.csv").read_text()) == (
        original,
        "mine,too\n1,2\n",
    )
    ok("cluster a.png -o out --force")
    assert len(rows("out/metrics.csv")) == 1


def test_companions_match_the_picture_and_never_go_stale(ok):
    save("a.png", photo())
    ok("cluster a.png -k 5 --labels --masks --ignore-color 000:40")
    Path("clustered/a.masks/notes.txt").write_text("mine")
    assert Image.open("clustered/a.labels.png").info["transparency"] == 5
    ok("cluster a.png -k 3")
    labels = np.asarray(Image.open("clustered/a.png"))
    assert Image.open("clustered/a.labels.png").mode == "L"
    assert_array_equal(Image.open("clustered/a.labels.png"), labels)
    assert sorted(path.name for path in Path("clustered/a.masks").iterdir()) == [
        "0.png",
        "1.png",
        "2.png",
        "notes.txt",
    ]
    assert_array_equal(Image.open("clustered/a.masks/2.png"), labels == 2)
    assert ok("cluster", save("a.labels.png", photo()))[0]["output"] != "clustered/a.labels.png"


def test_masks_in_a_folder_go_by_stem(call):
    save("in/a.png", stripes(RED, BLUE))
    save("in/b.png", stripes(RED, BLUE))
    save("masks/a.tif", stripes(255, 0))
    done = call("cluster in --mask masks --format json")
    done.fails_with(1, "b.png", "no mask")
    assert done.json[0]["clusters"][0]["center"] == list(RED)


def test_resume_skips_only_what_is_truly_finished(ok):
    def redone(more=""):
        return [
            each["seconds"] is not None
            for each in ok(f"cluster in -k 3 --labels --mask m.png --resume {more}")
        ]

    for name in "abcd":
        save(f"in/{name}.png", photo())
    save("m.png", photo()[..., 0])
    assert redone() == [True] * 4
    finished, times = snapshot("clustered"), rows("clustered/metrics.csv")
    assert redone() == [False] * 4
    assert rows("clustered/metrics.csv") == times
    Path("clustered/clusters.csv").unlink()
    Path("clustered/metrics.csv").unlink()
    Path("clustered/a.labels.png").unlink()
    Path("clustered/b.png").write_bytes(finished["b.png"][:-200])
    assert redone() == [True, True, False, False]
    assert snapshot("clustered") == finished
    save("in/c.png", photo()[::-1])
    assert redone() == [False, False, True, False]
    save("m.png", photo()[..., 2])
    assert redone() == [True] * 4
    assert redone("--seed 1") == [True] * 4


def test_a_project_that_has_moved_keeps_its_pictures_and_rows(ok, monkeypatch):
    save("old/in/a.png", photo())
    save("old/in/a.bmp", photo()[1:])
    monkeypatch.chdir("old")
    before = [each["output"] for each in ok("cluster in -k 2")]
    monkeypatch.chdir("..")
    monkeypatch.chdir(Path("old").rename("new"))
    for _ in range(2):
        assert [each["output"] for each in ok("cluster in -k 2 --resume")] == before
    assert len(rows("clustered/metrics.csv")) == 2
