"""`objects.csv` is a true view of the pictures that the folder lists."""

import shutil
import tracemalloc
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from glscluster.errors import OutputError
from glscluster.files import write_whole
from glscluster.labels.objects import rows as object_rows
from tests.batch import toy
from tests.samples import photo, save

TABLE = Path("out/objects.csv")


def run(source="in", output="out", *, objects=True, overlay=False, **options):
    wanted = {".objects.csv": objects, ".overlay.png": overlay}
    return toy.run(source, output, [suffix for suffix in wanted if wanted[suffix]], **options)


def assert_lists(*images, table=TABLE):
    listed = pd.read_csv(table)
    assert listed.image.unique().tolist() == list(images)
    assert set(listed.name) == {f"'{toy.NAME}"}
    for image, rows in listed.groupby("image"):
        own = pd.DataFrame(toy.columns_of(image)).drop(columns="name")
        found = rows[own.columns].reset_index(drop=True)
        pd.testing.assert_frame_equal(found, own, check_dtype=False, rtol=1e-10)


@pytest.fixture(autouse=True)
def inputs(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for number, name in enumerate("abc"):
        save(f"in/{name}.png", photo(step=10)[number:])


def test_it_follows_moves_edits_and_deletions():
    run()
    assert_lists("in/a.png", "in/b.png", "in/c.png")
    assert TABLE.read_bytes().startswith(b"\xef\xbb\xbfimage,page,output,object,index,name,")
    Path("in/a.png").rename("in/z.png")
    save("in/b.png", photo(step=7))
    Path("in/c.png").unlink()
    run(resume=True)
    assert_lists("in/b.png", "in/z.png")
    Path("out/z.png").unlink()
    run("in/b.png")
    assert_lists("in/b.png")


def test_images_of_unlike_columns_share_it():
    save("in/aa, map.tif", photo(step=10)[..., 0])
    run()
    assert_lists("in/a.png", "in/aa, map.tif", "in/b.png", "in/c.png")


def test_resuming_makes_only_the_rows_that_are_missing_or_cut():
    run(objects=False)
    assert not TABLE.exists()
    assert all(each["seconds"] for each in run(resume=True))
    before, rows = TABLE.read_bytes(), Path("out/.glscluster.rows/objects/b.png.rows")
    rows.write_bytes(rows.read_bytes()[:-9])
    assert [each["seconds"] is None for each in run(resume=True)] == [True, False, True]
    assert TABLE.read_bytes() == before


def test_what_a_run_no_longer_makes_is_removed():
    run(overlay=True)
    run("in/a.png", objects=False)
    assert_lists("in/b.png", "in/c.png")
    assert sorted(p.name for p in Path("out").glob("*.overlay.png")) == [
        "b.overlay.png",
        "c.overlay.png",
    ]
    run(objects=False)
    assert not [*Path("out").glob("objects*"), *Path("out").rglob("*.png.rows")]


@pytest.mark.parametrize("objects", [True, False])
def test_an_edited_table_is_kept(objects):
    run()
    TABLE.write_bytes(edited := TABLE.read_bytes() + b"a note\n")
    run(objects=objects)
    assert Path("out/objects.edited.csv").read_bytes() == edited
    assert TABLE.exists() == objects


def test_it_outlasts_a_lost_index_and_a_moved_project(monkeypatch):
    run()
    Path("out/.glscluster.index").unlink()
    save("in/d.png", photo(step=9))
    run(resume=True)
    for name in ("in", "out"):
        shutil.move(name, f"elsewhere/{name}")
    monkeypatch.chdir("elsewhere")
    assert not any(each["seconds"] for each in run(resume=True))
    assert_lists("in/a.png", "in/b.png", "in/c.png", "in/d.png")
    assert not Path("out/objects.edited.csv").exists()


def test_anothers_file_of_that_name_is_left_alone():
    TABLE.parent.mkdir()
    TABLE.write_text("mine")
    run(objects=False)
    with pytest.raises(OutputError, match="not known as a file that glscluster wrote"):
        run()
    assert TABLE.read_text() == "mine"


def test_a_named_picture_has_its_table_beside_it():
    run("in/a.png", output="one.png")
    assert_lists("in/a.png", table="one.objects.csv")
    run("in/a.png", output="one.png", objects=False)
    assert sorted(path.name for path in Path().glob("[!.]*")) == ["in", "one.png"]


def test_an_edited_table_beside_a_named_picture_is_kept():
    run("in/a.png", output="one.png")
    table = Path("one.objects.csv")
    table.write_bytes(edited := table.read_bytes() + b"a note\n")
    assert "one.objects.csv" in run("in/a.png", output="one.png")[0]["error"]
    run("in/a.png", output="one.png", objects=False)
    assert table.read_bytes() == edited


@pytest.mark.parametrize(("output", "table"), [("out", TABLE), ("one.png", "one.objects.csv")])
def test_many_rows_are_the_same_when_they_are_streamed(monkeypatch, output, table):
    monkeypatch.setattr(object_rows, "MAX_ROWS_AS_BYTES", 2)
    monkeypatch.setattr(object_rows, "ROWS_AT_ONCE", 3)
    run("in/a.png", output)
    assert_lists("in/a.png", table=table)


def test_the_text_of_many_rows_is_never_all_in_memory(monkeypatch):
    monkeypatch.setattr(object_rows, "MAX_ROWS_AS_BYTES", 1000)
    monkeypatch.setattr(object_rows, "ROWS_AT_ONCE", 200)
    columns = {"object": np.arange(30_000), "area": np.arange(30_000) / 7}
    tracemalloc.start()
    write_whole(Path("rows"), object_rows.stored_rows(columns, "link"))
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < Path("rows").stat().st_size / 3
