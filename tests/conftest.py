import json
import uuid
from typing import NamedTuple

import pytest
from hypothesis import settings

from glscluster.batch import folder
from glscluster.cli import main

settings.register_profile("quick", max_examples=40, deadline=None, derandomize=True, database=None)
settings.load_profile("quick")


class Call(NamedTuple):
    status: int
    out: str
    err: str

    @property
    def json(self):
        return json.loads(self.out, parse_constant=pytest.fail)

    def fails_with(self, status, *words):
        """One line, which has all the words."""
        errors = [line for line in self.err.splitlines() if line.startswith("error: ")]
        assert (self.status, len(errors)) == (status, 1), self.err
        assert all(word in errors[0] for word in words), errors[0]
        assert "Traceback" not in self.err


@pytest.fixture(autouse=True)
def user_cache(tmp_path_factory, monkeypatch):
    """The folder that stands for the user's cache. Each test has its own."""
    path = tmp_path_factory.getbasetemp() / "caches" / uuid.uuid4().hex
    monkeypatch.setattr(folder, "user_cache", lambda: path)
    return path


@pytest.fixture
def call(tmp_path, monkeypatch, capsys):
    """Runs a command in an empty folder. The first argument is split at spaces."""
    monkeypatch.chdir(tmp_path)

    def run(words, *more):
        status = main([*words.split(), *map(str, more)])
        return Call(status, *capsys.readouterr())

    return run


@pytest.fixture
def ok(call):
    """Runs a command that must succeed, and returns its JSON."""

    def run(words, *more):
        done = call(words, *more, "--format", "json")
        assert done.status == 0, done.err
        return done.json

    return run
