import io
import os
import struct
import subprocess
import sys

import imagecodecs
import numpy as np
import pillow_heif
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from PIL import Image

from glscluster.errors import InputError
from glscluster.image.options import ReadingOptions
from glscluster.image.source import read_header
from tests.image.making import DEEP, PIXELS, chunk, included, read, samples, tiff, write
from tests.samples import BLUE, GREEN, RED, photo, save, stripes

pillow_heif.register_heif_opener()
SUFFIXES = ["png", "tif", "gif", "bmp", "webp", "avif", "jpg", "ppm", "heic", "jp2", "qoi"]


@pytest.mark.parametrize("suffix", [*SUFFIXES, "j2k", "ico"])
def test_each_format_is_known_by_its_content(suffix):
    pixels = stripes(BLUE, RED, GREEN, width=64, height=64)
    options = {"tif": {}, "ico": {"sizes": [(192, 64)]}}.get(suffix, {"quality": 98})
    path = save(f"a.{suffix}", pixels, **options).rename("a.other")
    assert_allclose(samples(path)[32, 32::64], [BLUE, RED, GREEN], atol=4)
    assert read_header(path, ReadingOptions()) == (64, 192, 3, 1, 1)


@pytest.mark.parametrize("name", ["http://example.invalid/a.png", "zip://a.png", "a.zip/x.png"])
def test_a_name_is_only_ever_a_file(name):
    with pytest.raises(InputError, match="no such file"):
        read(name)


@pytest.mark.parametrize("suffix", SUFFIXES)
@pytest.mark.parametrize("share", [0.02, 0.66, 0.95])
def test_a_truncated_file_says_so(suffix, share):
    content = save(f"a.{suffix}", photo()).read_bytes()
    with pytest.raises(InputError, match="truncated"):
        read(write("cut", content[: max(30, int(len(content) * share))]))


@pytest.mark.parametrize(
    "content, words",
    [
        (b"", "empty"),
        (b"hello, world", "not an image"),
        (b"%!PS-Adobe-3.0 EPSF-3.0", "not an image"),
        (b"II*\0\0\0\0\0", "truncated"),
    ],
)
def test_other_bad_files(content, words):
    with pytest.raises(InputError, match=words):
        read(write("a.png", content))


@pytest.mark.skipif(not hasattr(os, "mkfifo"), reason="there are no named pipes")
def test_a_pipe_or_a_folder_is_refused_at_once():
    os.mkfifo("a.png")
    for name, cause in (("a.png", "not a regular file"), (".", "it is a folder")):
        with pytest.raises(InputError, match=cause):
            read(name)


def test_an_oversized_image_is_refused_from_its_header():
    content = save("a.png", PIXELS).read_bytes()
    header = chunk(b"IHDR", struct.pack(">II", 30_000, 20_000) + content[24:29])
    with pytest.raises(InputError, match=r"30000x20000.*`max_pixels=`"):
        read(write("huge.png", content[:8] + header + content[33:]))
    for source in (tiff(DEEP), DEEP, Image.fromarray(PIXELS), save("a.jp2", PIXELS)):
        with pytest.raises(InputError, match="`max_pixels=`"):
            read(source, max_pixels=100)


def test_pillows_own_limit_neither_applies_nor_changes(monkeypatch):
    path = save("a.gif", PIXELS)
    monkeypatch.setattr(Image, "MAX_IMAGE_PIXELS", 10)
    assert_array_equal(samples(path), PIXELS)
    assert Image.MAX_IMAGE_PIXELS == 10


@pytest.mark.parametrize("suffix", ["tif", "gif", "png", "webp", "avif", "heic"])
def test_pages_and_frames(suffix):
    first, second = (Image.new("RGB", (64, 64), colour) for colour in (RED, BLUE))
    first.save(name := f"a.{suffix}", save_all=True, append_images=[second], lossless=True)
    assert "first of 2" in read(name).notices[0]
    assert read_header(name, ReadingOptions()).pages == 2
    assert read(name, page=2).notices == []
    assert_allclose(samples(name, page=2)[0, 0], BLUE, atol=3)
    with pytest.raises(InputError, match="only 2"):
        read(name, page=3)
    with pytest.raises(InputError, match="its last is 0"):
        read(name, level=1)


@pytest.mark.parametrize(
    "name, advice",
    [
        ("a.NC", "gdal_translate"),
        ("a.shp", "gdal_rasterize.*ogr2ogr"),
        ("a.hdr", "beside it"),
        ("a.txt", "reads$"),
    ],
)
def test_a_map_in_another_format_gets_advice(name, advice):
    with pytest.raises(InputError, match=f"not an image.*{advice}"):
        read(write(name, b"something else"))


def test_a_photograph_imports_no_library_that_it_does_not_need():
    program = (
        "import sys; from glscluster.image.source import decode, ReadingOptions\n"
        "for name in sys.argv[1:]: decode(name, ReadingOptions())\n"
        "print(*{'rasterio', 'tifffile', 'netpbmfile', 'pillow_heif', 'imageio', 'openslide',"
        " 'PIL.GifImagePlugin', 'glscluster.image.formats.animation'} & set(sys.modules))"
    )
    command = [sys.executable, "-c", program, save("a.jpg", PIXELS), save("a.png", PIXELS)]
    assert subprocess.check_output(command).split() == []
    assert subprocess.check_output([*command, tiff(PIXELS)]).split() == [b"tifffile"]


def test_an_open_pillow_image_is_read_as_its_file_is():
    assert_allclose(samples(Image.fromarray(PIXELS).convert("HSV")), PIXELS, atol=4)
    exif = Image.Exif()
    exif[274] = 6
    save("a.png", stripes(0, 90, 200), exif=exif, transparency=90)
    with Image.open("a.png") as image:
        for _ in ("before it is loaded", "and after"):
            assert_array_equal(samples(image), samples("a.png"))
            assert_array_equal(included(image), included("a.png"))
            image.load()


@pytest.mark.parametrize(
    "make",
    [
        lambda: write("a.png", imagecodecs.png_encode(DEEP)),
        lambda: io.BytesIO(imagecodecs.png_encode(DEEP)),
        lambda: tiff(DEEP),
        lambda: write("a.ppm", b"P6 20 12 65535\n" + DEEP.astype(">u2").tobytes()),
        lambda: write("a.jp2", imagecodecs.jpeg2k_encode(DEEP, reversible=True)),
    ],
)
def test_an_open_pillow_image_keeps_sixteen_bits_and_can_still_be_used(make):
    with Image.open(make()) as image:
        assert_array_equal(samples(image), DEEP)
        assert_allclose(np.asarray(image), DEEP / 257, atol=1)


@pytest.mark.parametrize("name", ["a.png", "a.tif", "a.gif"])
def test_an_open_pillow_image_is_read_at_its_frame_and_with_its_changes(name):
    first, second = (Image.new("RGB", (8, 8), colour) for colour in (RED, BLUE))
    first.save(name, save_all=True, append_images=[second])
    with Image.open(name) as image:
        image.seek(1)
        assert samples(image)[0, 0].tolist() == list(BLUE)
        image.paste(GREEN, (0, 0, 4, 4))
        assert samples(image)[0, ::4].tolist() == [list(GREEN), list(BLUE)]
