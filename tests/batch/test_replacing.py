"""Nothing is replaced unless its successor is complete, and is the same job's."""

import io
import shutil
import sys
from pathlib import Path

import pytest
from PIL import Image

import glscluster
from glscluster import files
from glscluster.batch import folder, manifest
from glscluster.errors import OutputError
from tests.samples import photo, rows, save, snapshot

RUNS = {
    "cluster": "cluster a.png -k 3 --labels",
    "classify": "classify a.png -k 2 --objects",
    "segment": "segment a.png --regions 3",
    "quantize": "quantize a.png -k 8",
}


@pytest.fixture(autouse=True)
def inputs(call):
    save("a.png", photo(step=10))
    save("b.png", photo(step=9))


@pytest.mark.parametrize("output", ["out", "out/a.png"])
@pytest.mark.parametrize(
    ("first", "second"),
    [
        ("classify", "segment"),
        ("classify", "cluster"),
        ("segment", "classify"),
        ("cluster", "quantize"),
        ("quantize", "cluster"),
    ],
)
def test_another_commands_results_need_force(call, ok, first, second, output):
    ok(f"{RUNS[first]} -o {output}")
    before = snapshot("out")
    call(f"{RUNS[second]} -o {output}").fails_with(1, "a.png", first, "--force")
    assert snapshot("out") == before

    ok(f"{RUNS[second]} -o {output} --force")
    ok(f"{RUNS[second]} -o {output.replace('out', 'fresh')}")
    shown = {name for name in snapshot("out") if not name.startswith(".")}
    tables = {"metrics.csv", "clusters.csv"}
    assert shown - tables == {name for name in snapshot("fresh") if name[0] != "."} - tables
    if "metrics.csv" in shown:
        assert len(rows("out/metrics.csv")) == (second != "quantize")


def test_another_command_may_add_other_images_to_a_folder(ok):
    ok(f"{RUNS['classify']} -o out")
    objects = Path("out/objects.csv").read_bytes()
    ok("cluster b.png -k 2 -o out")
    assert Path("out/objects.csv").read_bytes() == objects
    assert [row["image"] for row in rows("out/metrics.csv")] == ["a.png", "b.png"]


@pytest.mark.parametrize(
    ("command", "name"), [("quantize", "x.png"), ("cluster", "x.png"), ("cluster", "x.tif")]
)
def test_a_named_picture_belongs_to_its_source(call, ok, command, name):
    ok(f"{command} a.png -k 4 -o {name}")
    ok(f"{command} a.png -k 5 -o {name}")
    save("a.png", photo(step=8))
    ok(f"{command} a.png -k 5 -o {name}")
    before = snapshot(".")
    call(f"{command} b.png -k 5 -o {name}").fails_with(1, name, "another image", "--force")
    assert snapshot(".") == before
    ok(f"{command} b.png -k 5 -o {name} --force")
    call(f"{command} a.png -k 5 -o {name}").fails_with(1, "another image")


@pytest.mark.parametrize("command", ["cluster", "quantize"])
def test_so_does_one_from_a_pipe(call, monkeypatch, command):
    def piped(name, k):
        monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(Path(name).read_bytes())))
        return call(f"{command} - -k {k} -o x.png")

    assert piped("a.png", 4).status == piped("a.png", 5).status == 0
    assert call(f"{command} a.png -k 6 -o x.png").status == 0
    piped("b.png", 5).fails_with(1, "another image", "--force")


@pytest.mark.parametrize("function", [glscluster.cluster, glscluster.quantize])
@pytest.mark.parametrize(
    "sources", [("a.png", "b.png"), ("a.png", photo(step=9)), (photo(step=10), "b.png")]
)
def test_and_one_that_is_saved_from_python(function, sources):
    first, second = sources
    function(first, 4).save("x.png")
    function(first, 5).save("x.png")
    before = Path("x.png").read_bytes()
    with pytest.raises(OutputError, match="another image"):
        function(second, 5).save("x.png")
    assert Path("x.png").read_bytes() == before
    function(second, 5).save("x.png", force=True)


@pytest.mark.parametrize("function", [glscluster.cluster, glscluster.quantize])
def test_an_arrays_picture_gives_way_to_another_arrays_but_not_to_another_commands(function):
    function(photo(step=10), 4).save("x.png")
    function(photo(step=9), 4).save("x.png")
    assert Image.open("x.png").size[::-1] == photo(step=9).shape[:2]
    with pytest.raises(OutputError, match="is a result of"):
        glscluster.segment(photo(step=9)).save("x.png")


@pytest.mark.parametrize(
    "words",
    [
        "quantize a.png -o out/x.png -k",
        "quantize a.png -o out/x.gif -k",
        "classify a.png --objects --geojson -o out/x.png -k",
    ],
)
def test_a_named_picture_leaves_no_hidden_file_and_is_still_known(call, ok, user_cache, words):
    ok(words, 2)
    ok(words, 3)
    assert not list(Path("out").glob(".*"))
    shutil.rmtree(user_cache)
    call(words, 2).fails_with(1, "--force")


def test_a_named_picture_is_known_after_its_project_is_moved_and_edited(ok):
    ok("quantize -k 4 -o old/x.png", save("old/a.png", photo(step=10)))
    Path("old").rename("new")
    ok("quantize -k 4 -o new/x.png", save("new/a.png", photo(step=8)))


def test_the_users_cache_is_bounded_and_need_not_be_writable(ok, user_cache, monkeypatch):
    monkeypatch.setattr(folder, "MAX_CACHED_RECEIPTS", 0)
    ok("quantize a.png -k 4 -o x.png")
    assert user_cache.exists() and not list(user_cache.glob("*/*/*"))
    shutil.rmtree(user_cache)
    user_cache.touch()
    ok("quantize a.png -k 4 -o y.png")


def test_quantize_onto_its_own_source_points_to_in_place(call):
    call("quantize a.png -o .").fails_with(1, "a.png", "is an input", "--in-place")


@pytest.mark.parametrize("name", ["a.labels.png", "a.overlay.png", "a.masks/0.png"])
@pytest.mark.parametrize("command", ["quantize", "cluster"])
def test_a_picture_that_is_named_like_a_sidecar_is_not_taken_for_one(ok, command, name):
    ok(f"{command} b.png -k 4 -o out/{name}")
    before = Path("out", name).read_bytes()
    ok(f"{command} a.png -k 4 -o out/a.png")
    ok(f"{command} a.png -k 5 -o out/a.png --force")
    assert Path("out", name).read_bytes() == before


@pytest.mark.parametrize("again", ["in/day/a.png", "in/day", "in/day -r"])
def test_part_of_a_tree_that_is_run_again_replaces_its_own_pictures(ok, again):
    save("in/day/a.png", photo(step=10))
    ok("cluster in -r -k 3 -o out")
    assert ok(f"cluster {again} -k 4 -o out")[0]["output"] == "out/day/a.png"
    assert [(row["output"], row["k"]) for row in rows("out/metrics.csv")] == [("day/a.png", "4")]
    Path("in/day/a.png").rename("in/a.png")
    assert ok("cluster in -r -k 3 -o out")[0]["output"] == "out/a.png"


def test_a_failed_write_leaves_the_picture_and_all_its_sidecars(call, ok, monkeypatch):
    ok("classify a.png -k 4 --masks --overlay -o x.png")
    before = snapshot(".")

    def failing_last(file, content):
        if len(list(Path().rglob("*.part"))) == 3:  # Two masks, and then the picture.
            raise PermissionError(13, "Permission denied")
        file.write(content)

    monkeypatch.setattr(files, "write_content", failing_last)
    call("classify a.png -k 2 -o x.png").fails_with(1, "cannot write x.png")
    assert snapshot(".") == before


@pytest.mark.parametrize(
    "words",
    [
        "quantize a.png -k 4 -o out",
        "quantize a.png -k 4 -o out --resume",
        "quantize a.png -k 4 -o out/x.png",
        "cluster a.png -k 4 -o out --resume",
        "cluster a.png -k 4 -o out/x.png",
        "cluster a.png -k 4 --report out/r.html",
    ],
)
def test_the_next_run_removes_what_a_kill_left(ok, words):
    ok(words)
    Path("out/.0123456789abcdef.part").write_bytes(b"\x89PNG")
    Path("out/.download.part").touch()
    ok(words)
    assert [path.name for path in Path("out").glob("*.part")] == [".download.part"]


def test_a_write_outlasts_a_rival_that_removes_its_unfinished_file():
    class Swept:
        def write(self, file):
            files.remove_parts(Path("out"))
            file.write(b"whole")

    files.write_whole(Path("out/a"), Swept())
    assert snapshot("out") == {"a": b"whole"}


def test_a_kill_between_the_manifest_and_a_plain_picture_leaves_it_ours(call, ok, monkeypatch):
    def killed(*_, **__):
        raise KeyboardInterrupt

    ok("quantize a.png -k 4")
    with monkeypatch.context() as patch:
        patch.setattr(folder, "write_together", killed)
        assert call("quantize a.png -k 5").status == 130
    assert ok("quantize a.png -k 5 --resume")[0]["seconds"]


def test_the_manifest_of_plain_pictures_does_not_grow_without_end(ok, monkeypatch):
    monkeypatch.setattr(manifest, "MIN_OBSOLETE_LINES_TO_COMPACT", 3)
    for k in range(2, 9):
        ok(f"quantize a.png -k {k} -o out")
    assert len(Path("out/.glscluster.index").read_text().splitlines()) == 2


def test_what_gdal_kept_beside_a_label_map_goes_with_it(ok):
    ok("cluster a.png -k 3 -o x.tif")
    stale = [Path(f"x.tif{suffix}") for suffix in (".aux.xml", ".ovr", ".msk")]
    for path in stale:
        path.write_text("stale")
    ok("cluster a.png -k 4 -o x.tif")
    assert not any(path.exists() and path.read_text() == "stale" for path in stale)


def test_a_report_is_replaced_only_by_the_same_command_with_something_to_show(call, ok):
    ok("classify a.png -k 2 --report r.html")
    ok("classify a.png -k 3 --report r.html")
    page = Path("r.html").read_bytes()
    call("cluster a.png --report r.html").fails_with(1, "r.html", "--force")
    call("classify missing.png --report r.html").fails_with(1, "missing.png")
    assert Path("r.html").read_bytes() == page


def test_a_label_maps_class_names_are_written_beside_it_and_go_with_them(ok):
    Path("named.hex").write_text("000000 soil\nffffff sky\n")
    ok("cluster a.png --palette named.hex -o x.tif")
    assert "soil" in Path("x.tif.aux.xml").read_text()
    ok("cluster a.png -k 2 -o x.tif")
    assert not Path("x.tif.aux.xml").exists()
