import numpy as np
import pytest
import tifffile
from PIL import Image

from glscluster import InputError
from glscluster.labels.reading import read_labels

LABELS = np.array([[2, 0, 1], [1, 2, 2]], np.uint8)


def read(source, shape=LABELS.shape, **details):
    return read_labels(source, shape, 10**6, **details)


@pytest.mark.parametrize("options", [{}, {"bigtiff": True}, {"compression": "zstd"}])
def test_a_palette_tiff_gives_its_indices_even_where_colours_repeat(tmp_path, options):
    tifffile.imwrite(tmp_path / "a.tif", LABELS, colormap=np.zeros((3, 256), np.uint16), **options)
    found = read(tmp_path / "a.tif")
    assert (found.partition.numbers.tolist(), found.values.tolist()) == (LABELS.tolist(), [0, 1, 2])


@pytest.mark.parametrize(
    "labels",
    [
        LABELS.tolist(),
        LABELS.ravel().astype(np.int64) * 70_000,
        LABELS.astype(np.uint16) + 300,
        LABELS / 7,
        np.dstack([LABELS * 0, LABELS * 0, LABELS]),
        Image.fromarray(LABELS).convert("P"),
    ],
    ids=["lists", "flat", "deep", "floats", "colours", "Pillow"],
)
def test_classes_are_numbered_in_the_order_of_their_values(labels):
    assert read(labels).partition.numbers.tolist() == LABELS.tolist()


@pytest.mark.parametrize(
    "labels",
    [
        np.where(LABELS == 2, -7, LABELS.astype(int)),
        np.where(LABELS == 2, np.nan, LABELS),
        np.dstack([LABELS, np.where(LABELS == 2, 100, 255).astype(np.uint8)]),
    ],
    ids=["negative", "NaN", "transparent"],
)
def test_excluded_pixels_take_the_number_after_the_last_class(labels):
    classes = read(labels).partition
    assert (classes.numbers.tolist(), classes.size) == (LABELS.tolist(), 2)


def test_a_reference_may_have_more_segments_than_a_clustering():
    segments = np.arange(9000).reshape(90, 100)
    assert read(segments, segments.shape, is_reference=True).partition.size == 9000
    with pytest.raises(InputError, match="8,192"):
        read(segments, segments.shape)
    with pytest.raises(InputError, match="over 65,536"):
        read(np.arange(90_000).reshape(300, 300), (300, 300), is_reference=True)
