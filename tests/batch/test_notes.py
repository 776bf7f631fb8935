"""Each object of the JSON has every note about its image."""

from pathlib import Path

import numpy as np

from tests.samples import BLUE, RED, save, stripes


def test_notes_that_the_terminal_abridges_are_in_the_json_also_on_resuming(call, ok):
    for number in range(9):
        save(f"in/{number}.png", stripes(RED, BLUE, width=number + 1))
    Path("in/bad.png").touch()
    first = call("cluster in -k 5 --format json")
    notes = [each["notes"] for each in first.json]
    assert notes[0] and notes[:9] == [notes[0]] * 9 and notes[9] == []
    assert first.err.count(notes[0][0]) < 9

    resumed = call("cluster in -k 5 --resume --format json").json
    assert [each["seconds"] for each in resumed[:9]] == [None] * 9
    assert [each["notes"] for each in resumed] == notes


def test_the_notes_of_a_shared_fit_are_said_once_and_are_every_images(call):
    for number in range(2):
        save(f"in/{number}.png", stripes(RED, BLUE, width=number + 1))
    for resume in ("", "--resume"):
        done = call(f"cluster in -k 5 --shared-palette --format json {resume}")
        first, second = (each["notes"] for each in done.json)
        assert first == second and "shared palette" in first[0]
        assert done.err.count(first[0]) == 1


def test_notes_name_options_as_flags(ok):
    save("deep.tif", stripes(100, 3000, dtype=np.uint16))
    for resume in ("", "--resume"):
        assert any("--range" in note for note in ok(f"cluster deep.tif {resume}")[0]["notes"])
