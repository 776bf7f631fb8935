import io
import os
import subprocess
import sys
from pathlib import Path

import pandas as pd
import pytest
from numpy.testing import assert_array_equal
from PIL import Image

import glscluster
from glscluster.labels.records import read_record
from tests.samples import BLUE, RED, photo, rows, save, snapshot, stripes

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
    assert (record.version, record.job.settings) == (3, {"k": 2})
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
        "--method swarm",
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
        "--palette f00 --keep 00f",
        "-k 3 -k 5",
        "--seed 0 --seed 1",
        "--method de --set de.f=0.5 --set de.f=0.6",
        "--method de --set de.g=1",
        "--evaluations 1000000000",
        "-k 256 --population 2000",
        "--page 1-999999999",
    ],
)
def test_a_wrong_call_is_one_line_and_writes_nothing(call, words):
    save("a.png", photo())
    call(f"cluster a.png {words}").fails_with(2)
    assert not Path("clustered").exists()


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
        "import sys, glscluster; from glscluster.cli import main\n"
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


def test_switches_are_on_unless_they_are_switched_off(ok):
    save("a.png", photo())
    for flags, changes in (("", {}), ("--no-icc --no-refine", {"icc": False, "refine": False})):
        ok(f"cluster a.png {flags}")
        job = read_record(Path("clustered/a.png")).job
        assert job.settings | job.reading == changes


def test_a_repeated_list_is_joined_and_a_repeated_value_is_harmless(ok):
    (summary,) = ok("cluster -k 2 -k 2 --palette f00 --palette 00f", save("a.png", photo()))
    assert [cluster["hex"] for cluster in summary["clusters"]] == ["#ff0000", "#0000ff"]


def test_messages_name_flags_here_and_keywords_in_python(call):
    save("a.png", photo())
    done = call("cluster a.png --max-pixels 10 --format json")
    done.fails_with(1, "--max-pixels")
    assert "--max-pixels" in done.json[0]["error"]
    assert "--max-pixels" in rows("clustered/metrics.csv")[0]["error"]
    with pytest.raises(glscluster.InputError, match="max_pixels=") as caught:
        glscluster.cluster("a.png", max_pixels=10)
    assert "--" not in str(caught.value)


def test_the_record_is_small_beside_an_icon(ok):
    ok("cluster -k 256", save("a.png", photo(step=10)))
    content = Path("clustered/a.png").read_bytes()
    text = Image.open("clustered/a.png").info["glscluster"]
    assert len(content) < len(text) / 2
    assert f'"program":"{glscluster.__version__}"' in text
