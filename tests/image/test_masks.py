"""Masks, headers and memory: what the reader does for every format."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from PIL import Image
from rasterio import Affine

from glscluster.errors import InputError
from glscluster.image.options import ReadingOptions
from glscluster.image.source import memory_needed, open_source
from tests.image.making import DEEP, PIXELS, included, read, tiff, with_alpha, write
from tests.maps import save_map
from tests.samples import BLUE, RED, photo, save, stripes

BOX = np.pad(np.full((30, 50), 255, np.uint8), [(23, 27), (33, 37)])


@pytest.fixture(autouse=True)
def in_an_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.mark.parametrize(
    "make",
    [
        lambda: BOX > 0,
        lambda: np.where(BOX, 0.25, np.nan),
        lambda: with_alpha(np.full_like(BOX, 255), BOX),
        lambda: np.dstack([0 * BOX, 0 * BOX, BOX]),
        lambda: save("m.jpg", BOX),
        lambda: save("m.webp", BOX),
        lambda: save("m.avif", BOX),
        lambda: save("m.webp", BOX // 255, lossless=True),
        lambda: Image.fromarray(BOX).convert("CMYK"),
    ],
)
def test_a_mask_keeps_what_is_neither_black_nor_transparent(make):
    assert_array_equal(included(photo(), mask=make()), BOX > 0)


@pytest.mark.parametrize("max_pixels", [10**6, 100])
@pytest.mark.parametrize(
    "transform, is_same_ground",
    [
        (Affine(10, 0, 500_005, 0, -10, 5e6), True),
        (Affine(10, 0, 501_200, 0, -10, 5e6), False),
        (Affine(20, 0, 500_000, 0, -20, 5e6), False),
        (Affine(10, 0, 500_000, 0, 10, 5e6 - 800), False),
    ],
)
def test_a_mask_that_is_a_map_must_lie_on_its_image(transform, is_same_ground, max_pixels):
    save_map("a.tif", photo(), transform=Affine(10, 0, 500_000, 0, -10, 5e6))
    save_map("m.tif", BOX[..., None], transform=transform)
    opening = open_source("a.tif", ReadingOptions(mask="m.tif", max_pixels=max_pixels))
    if is_same_ground:
        with opening as source:
            assert_array_equal(source.sample.included, BOX > 0)
    else:
        with pytest.raises(InputError, match=r"mask .*: it is a map of other ground"), opening:
            pass


def test_a_mask_that_excludes_nothing_gets_a_note():
    classes = Image.fromarray(BOX // 255)
    classes.putpalette([*BLUE, *RED])
    assert "excludes no pixel" in read(photo(), mask=classes).notices[0]
    assert "excludes no pixel" in read(with_alpha(photo(), BOX), mask=BOX).notices[0]
    assert read(photo(), mask=BOX).notices == []


def test_a_faint_part_of_a_lossless_mask_counts_however_large_its_profile():
    mask = BOX.copy()
    mask[:10] = 1
    path = save("m.webp", mask, lossless=True, icc_profile=bytes(9000))
    assert_array_equal(included(photo(), mask=path), mask > 0)


def test_a_rotated_photo_lines_up_with_an_upright_mask():
    exif = Image.Exif()
    exif[274] = 6
    save("a.jpg", stripes(RED, BLUE, width=32), exif=exif, quality=100, subsampling=0)
    top = np.zeros((64, 12), np.uint8)
    top[:32] = 1
    assert_allclose(read("a.jpg", mask=save("mask.png", top)).points.rows, [RED], atol=2)
    with pytest.raises(InputError, match=r"mask.*64x12.*12x64"):
        read("a.jpg", mask=top.T)


def test_masks_that_cannot_be_used():
    with pytest.raises(InputError, match=r"the mask a\.tif.*min-is-white"):
        read(photo(), mask=tiff(BOX > 0))
    with pytest.raises(InputError, match="leaves no pixel"):
        read(photo(), mask=0 * BOX)


def test_memory_grows_with_the_samples_and_is_nothing_for_what_is_refused():
    options = ReadingOptions()
    shallow = memory_needed(save("a.png", PIXELS[:, :20]), options)
    assert PIXELS[:, :20].nbytes < shallow < memory_needed(tiff(DEEP), options)
    assert memory_needed("a.png", ReadingOptions(max_pixels=10)) == 0
    assert memory_needed("a.png", ReadingOptions(page=2)) == 0
    assert memory_needed(write("b.png", b"text"), options) == memory_needed("none", options) == 0
