import io
import json
import sys
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_array_equal
from PIL import Image

import glscluster
from glscluster.cli import main
from tests.samples import photo, save


@pytest.fixture
def piped(tmp_path, monkeypatch, capsysbinary):
    monkeypatch.chdir(tmp_path)

    def run(words, content=b"", terminal=None):
        monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(content)))
        if terminal:
            monkeypatch.setattr(getattr(sys, terminal), "isatty", lambda: True)
        status, (out, err) = main(words.split()), capsysbinary.readouterr()
        return status, out, err.decode()

    return run


@pytest.mark.parametrize("name", ["a.png", "a.jpg", "a.tif", "a.webp"])
@pytest.mark.parametrize("command", ["cluster", "quantize"])
def test_a_pipe_gives_what_a_file_does_and_leaves_nothing(piped, command, name):
    source = save(name, photo())
    status, out, err = piped(f"{command} - -k 5 -o -", source.read_bytes())
    assert (status, err, list(Path().iterdir())) == (0, "", [source])
    picture = np.asarray(Image.open(io.BytesIO(out)).convert("RGB"))
    assert_array_equal(picture, getattr(glscluster, command)(name, 5).picture)


def test_either_end_may_be_a_file_and_tables_keep_out_of_the_picture(piped):
    content = save("a.png", photo()).read_bytes()
    _, out, err = piped("quantize a.png -o - --format json")
    assert json.loads(err)[0]["bytes"] == len(out)
    assert piped("quantize - -o b.png", content)[0] == piped("quantize -", content)[0] == 0
    assert Path("b.png").read_bytes() == Path("quantized/stdin.png").read_bytes() == out
    assert piped("cluster - -k 3 -o - --save-palette p.json", content)[0] == 0
    assert len(glscluster.load_palette("p.json")) == 3


@pytest.mark.parametrize(
    ("words", "content", "terminal", "status", "cause"),
    [
        ("quantize a.png -o -", b"", "stdout", 2, "terminal"),
        ("cluster a.png -o -", b"", "stdout", 2, "terminal"),
        ("quantize - -o b.png", b"", "stdin", 2, "terminal"),
        ("quantize a.png a.png -o -", b"", None, 2, "one image"),
        ("cluster - --masks", b"", None, 2, "--masks"),
        ("quantize - -o -", b"", None, 1, "standard input: it is empty"),
        ("quantize - -o -", b"hello", None, 1, "not an image"),
        ("quantize - -o -", b"\x89PNG\r\n\x1a\n\0", None, 1, "damaged"),
    ],
)
def test_what_cannot_work_is_one_line_and_no_bytes(piped, words, content, terminal, status, cause):
    save("a.png", photo())
    done = piped(words, content, terminal)
    assert done[:2] == (status, b"")
    assert cause in done[2] and done[2].count("\n") == 1
