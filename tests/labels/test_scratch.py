import io
import pickle

import pytest

from glscluster.errors import OutputError
from glscluster.labels import scratch
from glscluster.labels.scratch import ScratchFile


@pytest.fixture(autouse=True)
def little_memory(monkeypatch):
    monkeypatch.setattr(scratch, "MAX_BYTES_IN_MEMORY", 4)


def test_bytes_come_back_from_the_disk_and_from_a_pickle(tmp_path):
    stored = ScratchFile(tmp_path)
    first = stored.append(b"one")
    assert stored.read((0, 1)) == b"o"
    second = stored.append(b"two")
    for each in (stored, pickle.loads(pickle.dumps(stored))):
        file = io.BytesIO()
        each.write(file)
        assert (each.read(second), each.read(first), file.getvalue()) == (b"two", b"one", b"onetwo")


def test_a_folder_that_cannot_be_written_is_named(tmp_path):
    with pytest.raises(OutputError, match="missing"):
        ScratchFile(tmp_path / "missing").append(b"too long")
