"""Folders that earlier releases wrote open, resume and grow."""

import json
import shutil
from pathlib import Path

import pytest

from glscluster.labels.records import read_record
from tests.samples import ROOT, photo, rows, save, snapshot


@pytest.fixture(autouse=True)
def stored(call):
    shutil.copytree(ROOT / "tests/stored/version-2", ".", dirs_exist_ok=True)
    save("in/new.png", photo(step=10))


def test_records_kept_beside_plain_pictures_move_into_the_manifest(call, ok):
    before = Path("quantized/cup.png").read_bytes()
    old, new = ok("quantize in/cup.png in/new.png -k 8 --resume")
    assert (old["seconds"], old["bytes"], old["notes"]) == (None, len(before), [])
    assert new["seconds"] and Path("quantized/cup.png").read_bytes() == before
    assert not Path("quantized/.glscluster.records").exists()

    call("quantize", save("else/cup.png", photo(step=9))).fails_with(1, "another image")
    save("in/cup.png", photo(step=8))
    assert ok("quantize in/cup.png -k 9")[0]["k"] == 9


@pytest.mark.parametrize(
    ("words", "folder", "table"),
    [
        ("classify --classes classes.json", "classified", "objects.csv"),
        ("segment --regions 4", "segmented", "regions.csv"),
        ("cluster -k 3", "clustered", "clusters.csv"),
    ],
)
def test_a_folder_grows_and_its_tables_are_still_known_as_ours(call, ok, words, folder, table):
    before = rows(f"{folder}/{table}")
    ok(f"{words} in/new.png")
    after = [row for row in rows(f"{folder}/{table}") if row["image"] != "in/new.png"]
    assert [{name: row[name] for name in before[0]} for row in after] == before
    assert len(rows(f"{folder}/{table}")) > len(before)
    assert not list(Path(folder).glob("*.edited.*"))
    heading = Path(folder, ".glscluster.index").read_text().splitlines()[0]
    assert json.loads(heading)["version"] == 2


def test_an_edited_table_of_an_earlier_release_is_kept(ok):
    table = Path("classified/objects.csv")
    table.write_bytes(edited := table.read_bytes() + b"a note\n")
    ok("classify --classes classes.json in/new.png --objects")
    assert Path("classified/objects.edited.csv").read_bytes() == edited


def test_an_earlier_releases_results_are_safe_from_another_command(call):
    before = snapshot("classified")
    call("segment in/cup.png -o classified").fails_with(1, "classify", "--force")
    assert snapshot("classified") == before


def test_a_table_beside_a_named_picture_goes_on_being_replaced(ok):
    shutil.copy("classified/cup.png", "x.png")
    shutil.copy("classified/objects.csv", "x.objects.csv")
    assert read_record(Path("x.png")).version == 2
    ok("classify in/cup.png -k 2 --objects -o x.png")
    assert {row["output"] for row in rows("x.objects.csv")} == {"x.png"}


def test_a_manifest_of_a_later_release_is_refused(call):
    Path("clustered/.glscluster.index").write_text('{"version": 99}')
    call("cluster in/new.png").fails_with(1, ".glscluster.index", "newer")


@pytest.mark.parametrize(
    ("words", "folder"),
    [
        ("cluster in/cup.png in/scene.tif -k 3 --labels", "clustered"),
        ("segment in/cup.png --regions 4 --overlay", "segmented"),
        ("quantize in/cup.png -k 8", "quantized"),
    ],
)
def test_folders_with_records_of_version_3_resume(ok, monkeypatch, words, folder):
    monkeypatch.chdir(shutil.copytree(ROOT / "tests/stored/version-3/folders", "third"))
    before = snapshot(folder)
    assert {each["seconds"] for each in ok(f"{words} --resume")} == {None}
    after = snapshot(folder)
    assert after.keys() == before.keys()
    assert all(after[name] == before[name] for name in before if name.endswith((".png", ".tif")))
