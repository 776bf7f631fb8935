import numpy as np
import pytest
from scipy.io import savemat

from glscluster import InputError
from glscluster.labels import berkeley

LABELS = np.arange(1, 16, dtype=np.uint16).reshape(3, 5)


def save_references(path, references, compressed=True):
    cells = np.empty((1, len(references)), object)
    cells[0] = [{"Boundaries": np.ones(3, bool), "Segmentation": each} for each in references]
    savemat(path, {"other": 1, "groundTruth": cells}, do_compression=compressed)
    return path


@pytest.mark.parametrize("compressed", [False, True])
@pytest.mark.parametrize("first", [LABELS, LABELS * 1.0, np.ones((1, 2), np.uint8)])
def test_each_reference_is_read(tmp_path, first, compressed):
    path = save_references(tmp_path / "a.mat", [first, LABELS // 4], compressed)
    found = berkeley.read_segmentations(path, 15)
    assert [each.tolist() for each in found] == [first.tolist(), (LABELS // 4).tolist()]


@pytest.mark.parametrize(
    "variables",
    [
        {"segs": LABELS},
        {"groundTruth": LABELS},
        {"groundTruth": np.empty((0, 0), object)},
        {"groundTruth": np.array([{"Boundaries": LABELS}])},
        {"groundTruth": np.array([{"Segmentation": "text"}])},
        {"groundTruth": np.array([{"Segmentation": {"Segmentation": LABELS}}])},
    ],
)
def test_another_kind_of_matlab_file_is_refused(tmp_path, variables):
    savemat(tmp_path / "a.mat", variables)
    with pytest.raises(InputError, match="BSDS500"):
        berkeley.read_segmentations(tmp_path / "a.mat", 15)


@pytest.mark.parametrize("compressed", [False, True])
def test_damage_anywhere_is_at_worst_an_input_error(tmp_path, compressed):
    path = save_references(tmp_path / "a.mat", [LABELS, LABELS], compressed)
    whole = path.read_bytes()
    for place in range(120, len(whole) - 8):
        path.write_bytes(whole[:place])
        with pytest.raises(InputError):
            berkeley.read_segmentations(path, 15)
        path.write_bytes(whole[:place] + bytes([whole[place] ^ 0xFF]) + whole[place + 1 :])
        try:
            found = berkeley.read_segmentations(path, 15)
        except InputError:
            continue
        assert [each.shape for each in found] == [LABELS.shape] * 2


@pytest.mark.parametrize(
    "references, cause", [([np.zeros((400, 400))], "too much"), ([LABELS] * 101, "over 100")]
)
def test_a_huge_file_is_refused(tmp_path, monkeypatch, references, cause):
    monkeypatch.setattr(berkeley, "SPARE_BYTES", 100_000)
    with pytest.raises(InputError, match=cause):
        berkeley.read_segmentations(save_references(tmp_path / "a.mat", references), 15)
