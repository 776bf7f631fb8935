"""The tables are a true view of the folder, and nothing that a person typed is lost."""

import errno
import fcntl
import os
import re
import shutil
from pathlib import Path

import numpy as np
import pytest
import tifffile

from tests.samples import ROOT, photo, rows, save, snapshot

RUN = "cluster in -k 2"


@pytest.fixture
def done(ok):
    for number, name in enumerate("abc"):
        save(f"in/{name}.png", photo(step=10)[number:])
    ok(RUN)


def images(folder="clustered"):
    """Those that have rows of results. The two tables must agree."""
    listed = [row["image"] for row in rows(f"{folder}/metrics.csv") if not row["error"]]
    assert listed == [r["image"] for r in rows(f"{folder}/clusters.csv") if r["index"] == "0"]
    return sorted(listed)


@pytest.mark.parametrize("resume", ["", "--resume"])
def test_a_renamed_input_counts_once(ok, done, resume):
    Path("in/a.png").rename("in/z.png")
    ok(f"{RUN} {resume}")
    assert images() == ["in/b.png", "in/c.png", "in/z.png"]
    Path("in/z.png").rename("y.png")
    ok(f"cluster y.png -k 2 {resume}")
    assert images() == ["in/b.png", "in/c.png", "y.png"]


def test_a_renamed_folder_counts_once_even_with_edits(ok, done):
    save("in/d.png", photo(step=9))
    ok(RUN)
    Path("in").rename("monday")
    save("monday/a.png", photo(step=7))
    Path("monday/d.png").unlink()
    outputs = [each["output"] for each in ok("cluster monday -k 2 --resume")]
    assert outputs == [f"clustered/{name}.png" for name in "abc"]
    assert images() == ["monday/a.png", "monday/b.png", "monday/c.png"]


@pytest.mark.parametrize("move", [shutil.move, shutil.copytree])
def test_a_moved_project_with_an_edited_image_counts_once(ok, done, monkeypatch, move):
    for name in ("in", "clustered"):
        move(name, f"elsewhere/{name}")
    monkeypatch.chdir("elsewhere")
    save("in/a.png", photo(step=7))
    assert [each["seconds"] is None for each in ok(f"{RUN} --resume")] == [False, True, True]
    assert images() == ["in/a.png", "in/b.png", "in/c.png"]


def test_one_source_reached_two_ways_counts_once(ok, done):
    ok("cluster . -r -k 2")
    ok("cluster -k 2", Path("in/a.png").absolute())
    assert len(images()) == 3


def test_a_copy_counts_beside_its_original(ok, done):
    shutil.copytree("in", "copy")
    ok("cluster copy -k 2")
    assert len(images()) == 6


def test_folders_run_from_inside_keep_their_rows_though_a_frame_is_the_same(ok, done, monkeypatch):
    for number, name in enumerate("abc"):
        save(f"next/{name}.png", photo(step=10)[10 * number :])
    for folder in ("in", "../next"):
        monkeypatch.chdir(folder)
        ok("cluster . -k 2 -o ../both")
    assert len(images("../both")) == 6


def test_a_deleted_input_leaves_only_when_its_folder_is_run_again(call, ok, done):
    save("other/x.png", photo(step=7))
    Path("in/a.png").unlink()
    ok("cluster other -k 2")
    assert len(images()) == 4
    shutil.rmtree("other")
    assert "in/a.png: it is gone" in call(RUN).err
    assert images() == ["in/b.png", "in/c.png", "other/x.png"]
    assert Path("clustered/a.png").exists()


def test_a_damaged_input_leaves_but_a_mistaken_option_costs_nothing(call, done):
    assert call(f"{RUN} --bands 9").status == 1
    assert len(images()) == 3
    Path("in/a.png").write_bytes(Path("in/a.png").read_bytes()[:300])
    assert "leaves the tables" in call(RUN).err
    assert images() == ["in/b.png", "in/c.png"]
    assert [row["image"] for row in rows("clustered/metrics.csv") if row["error"]] == ["in/a.png"]
    assert Path("clustered/a.png").exists()


def test_pages_stand_side_by_side_until_their_file_changes(ok):
    def pages():
        return {row["page"]: row["output"] for row in rows("clustered/metrics.csv")}

    stack = np.random.default_rng(0).integers(256, size=(3, 20, 30), dtype=np.uint8)
    tifffile.imwrite("s.tif", stack, photometric="minisblack")
    for page in ("", "--page 1", "--page 2", "--page 2"):
        ok(f"cluster s.tif -k 2 {page}")
    assert pages() == {"1": "s.png", "2": "s-page002.png"}
    assert [each["page"] for each in ok("cluster s.tif -k 2 --page all")] == [1, 2, 3]
    assert [row["page"] for row in rows("clustered/clusters.csv")].count("3") == 2
    tifffile.imwrite("s.tif", stack[::-1], photometric="minisblack")
    ok("cluster s.tif -k 2 --page 2")
    assert pages() == {"2": "s-page002.png"}


EDITS = {
    "a name": lambda text: text.replace(",0,,", ",0,soil,").replace("gls-egpc", "mine"),
    "a mean row": lambda text: text + "Mean,,,,,0.5\n",
    "semicolons and decimal commas": lambda t: re.sub(r"\.(?=\d)", ",", t.replace(",", ";")),
    "another column": lambda text: text.replace("\n", ",notes\n"),
    "another encoding": lambda text: text + "café\n",
    "a deleted row": lambda text: text[: text.rindex("\n", 0, -1) + 1],
}


@pytest.mark.parametrize("table", ["metrics", "clusters"])
@pytest.mark.parametrize("edit", EDITS)
def test_an_edited_table_is_kept_and_the_run_goes_on(call, done, table, edit):
    path = Path(f"clustered/{table}.csv")
    for name in ("edited", "edited-2"):
        path.write_bytes(edited := EDITS[edit](path.read_text()).encode("cp1252"))
        again = call("cluster in/a.png -k 2")
        assert (again.status, f"kept as {table}.{name}.csv" in again.err) == (0, True)
        assert path.with_suffix(f".{name}.csv").read_bytes() == edited
        assert len(images()) == 3
    assert "kept as" not in call(RUN).err


def test_a_table_that_is_open_elsewhere_does_not_stop_the_batch(call, done, monkeypatch):
    replace = Path.replace

    def refusing(path, target):
        if target.name == "metrics.csv":
            raise PermissionError(errno.EACCES, "Permission denied")
        return replace(path, target)

    save("in/d.png", photo(step=7))
    with monkeypatch.context() as patch:
        patch.setattr(Path, "replace", refusing)
        blocked = call(RUN)
    assert (blocked.status, "metrics.new.csv" in blocked.err) == (0, True)
    assert len(rows("clustered/metrics.new.csv")) == 4
    call(f"{RUN} --resume")
    assert len(images()) == 4
    assert len(list(Path("clustered").glob("*.csv"))) == 2


@pytest.mark.parametrize("code", [errno.ENOLCK, errno.ENOSYS, errno.EOPNOTSUPP])
def test_a_file_system_without_locks(ok, done, monkeypatch, code):
    def no_locks(*_):
        raise OSError(code, os.strerror(code))

    monkeypatch.setattr(fcntl, "flock", no_locks)
    assert len(ok(f"{RUN} -o out")) == len(images("out")) == 3


def test_a_file_system_without_inode_numbers(call, ok, done, monkeypatch):
    stat = Path.stat

    def unnumbered(path, **options):
        mode, _, *rest = stat(path, **options)
        return os.stat_result((mode, 0, *rest))

    monkeypatch.setattr(Path, "stat", unnumbered)
    assert len(ok(RUN)) == 3
    call("cluster in/a.png -o in --force").fails_with(1, "is an input")


def test_pipes_and_links_to_the_folder_itself_are_skipped(ok, done):
    os.mkfifo("in/pipe.png")
    Path("in/again").symlink_to(".")
    Path("in/above").symlink_to("..")
    save("outside.png", photo())
    assert [each["output"] for each in ok(f"{RUN} -r")] == [f"clustered/{n}.png" for n in "abc"]


@pytest.mark.parametrize("edit", [None, *EDITS])
def test_a_folder_of_the_first_release_resumes_and_grows(call, edit):
    for name in ("in", "batch"):
        shutil.copytree(ROOT / "tests/stored/version-1" / name, name)
    before = snapshot("batch")
    if edit:
        table = Path("batch/metrics.csv")
        table.write_bytes(EDITS[edit](table.read_text()).encode("cp1252"))
    save("in/new.png", photo(step=10))
    resumed = call("cluster in -k 3 --labels --masks -o batch --resume --format json")
    assert [each.get("seconds", "failed") for each in resumed.json][:3] == [None, None, "failed"]
    assert images("batch") == ["in/cup.png", "in/deep.tif", "in/new.png"]
    after = snapshot("batch")
    assert all(after[name] == before[name] for name in before if name.endswith(".png"))
    assert ("metrics.edited.csv" in after) == (edit not in (None, "a deleted row"))
    assert "clusters.edited.csv" not in after
    if not edit:
        grown = dict(after["metrics.csv"][0].items() - before["metrics.csv"][0].items())
        assert {column for column, value in grown.items() if value} == {"page", "source_id"}
        assert len(after["metrics.csv"]) == 4


def test_two_folders_that_share_half_their_frames_are_two(ok, monkeypatch):
    for day in (1, 2):
        save(f"{day}/blank.png", photo(step=20))
        save(f"{day}/sample.png", photo(step=20)[day:])
    for folder in ("1", "../2"):
        monkeypatch.chdir(folder)
        ok("cluster . -k 2 -o ../both")
    assert len(images("../both")) == 4


def test_naming_an_images_own_picture_adds_no_row(ok, done):
    for _ in range(2):
        ok("cluster in/a.png -k 3 -o clustered/a.png")
        ok(RUN)
        assert len(images()) == 3
        Path("clustered/a.png").unlink()
        ok("cluster in/b.png -k 2")


def test_a_rename_is_followed_from_another_working_folder(ok, done, monkeypatch):
    monkeypatch.chdir("in")
    ok("cluster . -k 2 -o ../clustered")
    monkeypatch.chdir("..")
    Path("in/a.png").rename("in/z.png")
    ok(RUN)
    assert images() == ["in/b.png", "in/c.png", "in/z.png"]


@pytest.mark.parametrize("content", [None, b"", bytes(500), b"5", b'{"image":"x"}', b"\xff\xfe1"])
def test_a_lost_or_damaged_index_is_made_again(call, ok, done, content):
    ok("cluster in/a.png -k 3 -o clustered/a_k3.png")
    index = Path("clustered/.glscluster.index")
    index.unlink() if content is None else index.write_bytes(content)
    assert call("cluster in/b.png -k 2").err == ""
    assert images() == ["in/a.png", "in/a.png", "in/b.png", "in/c.png"]


def test_an_error_row_lasts_until_its_source_is_next_tried(call):
    Path("in").mkdir()
    call(RUN)
    call("cluster --page 9", save("in/a.png", photo(step=20)))
    assert len(rows("clustered/metrics.csv")) == 2
    call(RUN)
    assert [row["error"] for row in rows("clustered/metrics.csv")] == [""]
