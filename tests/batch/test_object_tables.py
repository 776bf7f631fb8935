"""`objects.csv` is a true view of the pictures that the folder lists."""

import dataclasses
import shutil
from pathlib import Path

import pandas as pd
import pytest

import glscluster
from glscluster.batch.options import BatchOptions
from glscluster.batch.runner import Batch
from glscluster.commands.cluster.task import ClusterRequest, cluster_image
from glscluster.errors import OutputError
from glscluster.image.options import ReadingOptions
from glscluster.labels.objects import measure_objects
from glscluster.labels.result import Result
from glscluster.palette.options import FittingOptions
from glscluster.parallel.progress import Watcher
from tests.maps import land, save_map
from tests.samples import photo, save

TABLE = Path("out/objects.csv")
NAME = '=1+1, "blé" %s'


class WithObjects(Result):
    def companions(self, kinds, record):
        files = super().companions(kinds, record)
        if "objects" in kinds:
            palette = dataclasses.replace(self.palette, names=[NAME] * self.k)
            named = dataclasses.replace(self.labelling, palette=palette)
            files[".objects.csv"] = measure_objects(named).stored(record)
        return files


def task(request):
    result = cluster_image(request)
    return WithObjects(request, result.labelling, result.fit)


def run(source="in", k=2, output="out", **options):
    options = BatchOptions(output=Path(output), **{"objects": True} | options)
    batch = Batch([Path(source)], ReadingOptions(), options, Watcher())
    with batch.started() as pool:
        template = ClusterRequest(Path(), FittingOptions(k=k), ReadingOptions())
        return batch.run(task, template, pool, "")


def assert_lists(*images, table=TABLE):
    listed = pd.read_csv(table)
    assert listed.image.unique().tolist() == list(images)
    assert set(listed.name) == {f"'{NAME}"}
    for image, rows in listed.groupby("image"):
        own = pd.DataFrame(measure_objects(glscluster.cluster(image, k=2).labelling).columns)
        own = own.drop(columns="name")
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
    assert TABLE.read_bytes().startswith(b"\xef\xbb\xbfimage,page,output,object,index,name,pixels,")
    Path("in/a.png").rename("in/z.png")
    save("in/b.png", photo(step=7))
    Path("in/c.png").unlink()
    run(resume=True)
    assert_lists("in/b.png", "in/z.png")
    Path("out/z.png").unlink()
    run("in/b.png")
    assert_lists("in/b.png")


def test_images_of_unlike_columns_share_it():
    save_map("in/aa, map.tif", land()[0])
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
    run("in/a.png", k=3, objects=False)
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
    with pytest.raises(OutputError, match="not a file that glscluster wrote"):
        run()
    assert TABLE.read_text() == "mine"


def test_a_named_picture_has_its_table_beside_it():
    run("in/a.png", output="one.png")
    assert_lists("in/a.png", table="one.objects.csv")
    run("in/a.png", output="one.png", objects=False)
    assert sorted(path.name for path in Path().iterdir()) == ["in", "one.png"]
