import io
import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal
from PIL import Image

import glscluster
from glscluster.images.picture import read_record
from tests.samples import BLUE, GREEN, RED, photo, rows, save, snapshot, stripes

NAMES = [
    "=1+1.png",
    "[red]a.png",
    "<b>&.png",
    "50%_a#.png",
    "café.png",
    "虎.png",
    'a,"b".png',
    ":smile:.png",
]


def test_one_photo(call, ok):
    save("a.png", photo())
    (summary,) = ok("cluster a.png -k 4")
    expected = glscluster.cluster("a.png", 4)
    assert summary["output"] == "clustered/a.png"
    assert (summary["width"], summary["height"], summary["method"]) == (120, 80, "gls-egpc")
    assert summary["metrics"] == expected.metrics
    assert_array_equal(Image.open("clustered/a.png"), expected.labels)
    assert float(rows("clustered/metrics.csv")[0]["mse"]) == expected.metrics["mse"]
    clusters = pd.read_csv("clustered/clusters.csv")
    assert clusters.pixels.tolist() == expected.counts.tolist()
    assert clusters.mean_g.tolist() == pytest.approx(expected.centers[:, 1])

    expected.save("python.png")
    assert Path("python.png").read_bytes() == Path("clustered/a.png").read_bytes()
    shown = call("cluster a.png -v")
    assert all(word in shown.out for word in ("#", "%", "MSE", "PSNR", "CF1", "CF2", "CF3", "DB"))
    assert "<- chosen" in shown.err


def test_the_record_holds_no_time_and_no_folder(ok):
    save("secret/a.png", photo())
    ok("cluster secret/a.png -k 2 -o private")
    record = read_record(Path("private/a.png"))
    assert (record["version"], record["job"]["settings"]["k"]) == (1, 2)
    assert not any(word in str(record) for word in ("secret", "private", "seconds"))


def test_a_shaped_objective_is_shown_before_and_after(call, ok):
    save("a.png", photo())
    (summary,) = ok("cluster a.png -k 3 --objective cf2 --effort fast")
    (unrefined,) = ok("cluster a.png -k 3 --objective cf2 --effort fast --no-refine")
    assert summary["search"]["cf2"] == pytest.approx(unrefined["metrics"]["cf2"])
    assert summary["search"]["cf2"] < summary["metrics"]["cf2"]
    assert "search" in call("cluster a.png -k 3 --objective cf2 --effort fast").out


@pytest.mark.parametrize(
    "words",
    [
        "-k 0",
        "-k 257",
        "-k many",
        "--method pso",
        "--set de.f",
        "--weights 1,2",
        "-j 0",
        "--seed -1",
        "--frobnicate",
        "-o out.jpg",
        "--report r.txt",
        "--save-palette p.doc",
        "--max-pixels inf",
        "--palette f00 --shared-palette",
    ],
)
def test_a_wrong_call_is_one_line_and_writes_nothing(call, words):
    save("a.png", photo())
    call(f"cluster a.png {words}").fails_with(2)
    assert not Path("clustered").exists()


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
    assert len(rows("clustered/metrics.csv")) == 2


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

    save("out/a.png", photo())
    call("cluster a.png -o out").fails_with(1, "--force")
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


def test_awkward_names_stay_text(call, ok, monkeypatch):
    for name in NAMES:
        save(name, stripes(RED, BLUE))
    monkeypatch.setenv("COLUMNS", "20")
    shown = call("cluster --report r.html", *NAMES).out
    assert all(name in shown for name in NAMES)
    assert "\x1b" not in shown
    for table in ("metrics", "clusters"):
        assert set(pd.read_csv(f"clustered/{table}.csv").image) == {"'=1+1.png", *NAMES[1:]}
    before = snapshot("clustered")
    assert (
        pd.read_csv(io.StringIO(call("cluster --format csv", *NAMES).out)).image[0] == "'=1+1.png"
    )
    assert snapshot("clustered") == before
    page = Path("r.html").read_text()
    assert "&lt;b&gt;&amp;.png" in page and "<b>" not in page and "://" not in page
    latex = call("cluster --format latex", *NAMES).out
    assert r"50\%\_a\#.png" in latex and r"\textless{}b\textgreater{}\&.png" in latex
    assert r"\<b\>\&.png" in call("cluster --format markdown", *NAMES).out


@pytest.mark.skipif(sys.platform != "linux", reason="other systems refuse such names")
def test_names_with_control_characters_or_stray_bytes(call):
    save("in/a\x1b[2J\n.png", stripes(RED))
    save(os.fsdecode(b"in/caf\xe9.png"), stripes(BLUE))
    done = call("cluster in --report r.html")
    assert done.status == 0
    assert [row["image"] for row in rows("clustered/metrics.csv")] == [
        r"in/a\x1b[2J\n.png",
        r"in/caf\xe9.png",
    ]
    assert "\x1b" not in done.out


@pytest.mark.parametrize("width", [50, 80])
def test_a_terminal_gets_swatches_and_whole_numbers(call, monkeypatch, width):
    name = save("a_name_that_is_rather_long_for_a_narrow_terminal.png", photo())
    numbers = call("cluster -k 3", name).out.splitlines()[-1].split()[1:-2]
    monkeypatch.setattr(sys.stdout, "isatty", lambda: True)
    monkeypatch.setenv("TERM", "xterm-256color")
    monkeypatch.setenv("COLUMNS", str(width))
    monkeypatch.delenv("NO_COLOR", raising=False)
    shown = call("cluster -k 3", name).out
    assert "█" in shown
    assert all(number in shown for number in numbers)
    monkeypatch.setenv("NO_COLOR", "1")
    assert "[38;" not in call("cluster -k 3", name).out


def test_help_and_import_load_nothing_heavy():
    code = (
        "import sys, glscluster; from glscluster.cli.main import main\n"
        "for words in ('--version', '-h', 'cluster -h', 'compare -h', 'evaluate -h'):\n"
        "    main(words.split())\n"
        "assert not {'numba', 'sklearn', 'numpy'} & set(sys.modules)\n"
        "glscluster.cluster([[1, 2, 3]], 2)\n"
        "assert not {'sklearn', 'matplotlib', 'scipy.stats'} & set(sys.modules)"
    )
    subprocess.run([sys.executable, "-c", code], check=True, capture_output=True)


def test_shell_completion():
    asking = {
        "_GLSCLUSTER_COMPLETE": "bash_complete",
        "COMP_WORDS": "glscluster cluster --method gls-g",
        "COMP_CWORD": "3",
    }
    done = subprocess.run(
        [sys.executable, "-m", "glscluster"],
        env=os.environ | asking,
        capture_output=True,
        text=True,
        check=True,
    )
    assert "plain,gls-goa" in done.stdout.split()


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
