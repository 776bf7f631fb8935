"""Real files' traps, on files made here."""

import io
import struct
import sys
import zlib

import imagecodecs
import numpy as np
import pillow_heif
import pytest
import tifffile
from numpy.testing import assert_allclose, assert_array_equal
from PIL import Image, ImageCms, ImageOps, PngImagePlugin

import glscluster
from glscluster import InputError, cluster
from tests.samples import BLUE, GREEN, RED, photo, save, stripes, wide_gamut_profile

PIXELS = stripes(BLUE, RED, GREEN)
DEEP = stripes((1000, 2000, 3001), (40000, 50001, 60002), dtype=np.uint16)


@pytest.fixture(autouse=True)
def in_an_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def write(name, content):
    with open(name, "wb") as file:  # noqa: PTH123
        file.write(content)
    return name


def tiff(pixels, **options):
    tifffile.imwrite("a.tif", pixels, **options)
    return "a.tif"


def with_alpha(pixels, alpha):
    return np.dstack([pixels, np.broadcast_to(alpha, pixels.shape[:2]).astype(pixels.dtype)])


@pytest.mark.parametrize(
    "name", ["a.png", "a.tif", "a.gif", "a.bmp", "a.webp", "a.avif", "a.jpg", "a.ppm", "a.heic"]
)
def test_each_format(name):
    pillow_heif.register_heif_opener()
    pixels = stripes(BLUE, RED, GREEN, width=64, height=64)
    assert_allclose(cluster(save(name, pixels, quality=98), 3).centers, [BLUE, RED, GREEN], atol=4)


def test_heic_without_its_extra_names_it(monkeypatch):
    monkeypatch.setitem(sys.modules, "pillow_heif", None)
    with pytest.raises(InputError, match=r"\[heic\]"):
        cluster(write("a.heic", b"\0\0\0\x18ftypheic\0\0\0\0mif1heic"), 2)


@pytest.mark.parametrize("name", ["http://127.0.0.1:9/a.png", "imageio:chelsea.png", "a.zip/x.png"])
def test_a_name_is_only_ever_a_file(name):
    with pytest.raises(InputError, match="no such file"):
        cluster(name, 2)


@pytest.mark.parametrize("suffix", [".png", ".jpg", ".tif", ".gif", ".bmp", ".webp", ".avif"])
def test_a_truncated_file_says_so(suffix):
    content = save("a" + suffix, photo()).read_bytes()
    with pytest.raises(InputError, match="truncated"):
        cluster(write("cut" + suffix, content[: len(content) * 2 // 3]), 2)


@pytest.mark.parametrize("content, words", [(b"", "empty"), (b"hello, world", "not an image")])
def test_other_bad_files(content, words):
    with pytest.raises(InputError, match=f"a.png: .*{words}"):
        cluster(write("a.png", content), 2)


def test_an_oversized_image_is_refused_from_its_header():
    content = save("a.png", PIXELS).read_bytes()
    header = b"IHDR" + struct.pack(">II", 30_000, 20_000) + content[24:29]
    write("huge.png", content[:12] + header + struct.pack(">I", zlib.crc32(header)) + content[33:])
    with pytest.raises(InputError, match=r"30000x20000.*--max-pixels"):
        cluster("huge.png", 2)
    with pytest.raises(InputError, match="--max-pixels"):
        cluster(tiff(DEEP), 2, max_pixels=100)


def test_pillows_own_limit_neither_applies_nor_changes(monkeypatch):
    monkeypatch.setattr(Image, "MAX_IMAGE_PIXELS", 10)
    assert cluster(save("a.png", PIXELS), 3).k == 3
    assert Image.MAX_IMAGE_PIXELS == 10


@pytest.mark.parametrize("name", ["a.png", "a.tif", "a.webp"])
def test_what_is_hidden_under_alpha_is_excluded_and_stays_transparent(name):
    pixels = stripes(RED, BLUE, GREEN, GREEN)
    pixels[:, 30:] = np.random.default_rng(0).integers(256, size=(12, 10, 3))
    result = cluster(
        save(name, with_alpha(pixels, np.repeat([255, 128, 127, 0], 10)), lossless=True), 2
    )
    assert_array_equal(result.centers, [BLUE, RED])
    assert result.labels[0, ::10].tolist() == [1, 0, -1, -1]
    result.save("out.png")
    assert np.asarray(Image.open("out.png").convert("RGBA"))[0, ::10, 3].tolist() == [
        255,
        255,
        0,
        0,
    ]


def test_fractions_are_of_the_included_pixels():
    canvas = np.zeros((100, 100, 4), np.uint8)
    canvas[:30, :30], canvas[50:60, :30] = (0, 0, 255, 255), (255, 136, 0, 255)
    summary = cluster(save("a.png", canvas)).summary()
    assert [each["fraction"] for each in summary["clusters"]] == [0.75, 0.25]
    assert summary["excluded_pixels"] == 8800


@pytest.mark.parametrize("name", ["a.png", "a.gif"])
def test_a_transparent_palette_entry(name):
    picture = Image.fromarray(stripes(0, 1, 2))
    picture.putpalette([*BLUE, *RED, *GREEN])
    picture.save(name, transparency=2)
    assert_array_equal(cluster(name, 3).centers, [BLUE, RED])


@pytest.mark.parametrize(
    "pixels",
    [
        np.full((9, 9, 3), 255, np.uint8),
        np.full((1, 1, 3), 255, np.uint8),
        with_alpha(stripes((255,) * 3, (0,) * 3), np.repeat([255, 0], 10)),
    ],
)
@pytest.mark.parametrize("k", ["auto", 4])
def test_one_colour_is_one_cluster_with_null_measures(pixels, k):
    result = cluster(save("a.png", pixels), k)
    assert result.palette.hex == ["#ffffff"]
    assert result.metrics == {"mse": 0, "entropy": 0} | dict.fromkeys(
        ["psnr", "cf1", "cf2", "cf3", "db"]
    )


def test_a_fully_transparent_image_is_an_error():
    with pytest.raises(InputError, match="transparent"):
        cluster(save("a.png", with_alpha(PIXELS, 0)))


def test_257_colours_make_256_clusters_or_255_beside_transparency():
    pixels = np.column_stack([np.arange(257) % 256, np.arange(257) // 256, np.zeros(257)]).astype(
        np.uint8
    )[None]
    result = cluster(pixels, 256)
    assert len(set(result.palette.hex)) == len(np.unique(result.labels)) == 256
    result = cluster(with_alpha(pixels, 255 * (np.arange(257) > 0)), 256)
    result.save("out.png")
    assert (result.k, Image.open("out.png").info["transparency"]) == (255, 255)
    assert "255" in result.notices[0]


def test_an_image_with_fewer_colours_than_k_comes_back_unchanged():
    pixels = stripes(BLUE, RED, GREEN, (1, 2, 3))
    srgb = ImageCms.ImageCmsProfile(ImageCms.createProfile("sRGB")).tobytes()
    result = cluster(save("a.png", pixels, icc_profile=srgb), 8)
    assert_array_equal(result.picture, pixels)
    assert "only 4" in result.notices[0]


def test_one_grey_picture_in_five_forms():
    grey = photo()[..., 1]
    order = np.random.default_rng(0).permutation(256).astype(np.uint8)
    shuffled = Image.fromarray(np.argsort(order).astype(np.uint8)[grey])
    shuffled.putpalette(order.repeat(3).tobytes())
    shuffled.save("p.png")
    plain = cluster(save("l.png", grey), 4)
    for path in (
        save("la.png", with_alpha(grey, 255)),
        save("rgb.png", np.dstack([grey] * 3)),
        save("16.png", grey.astype(np.uint16) * 257),
        "p.png",
    ):
        other = cluster(path, 4)
        assert_array_equal(other.labels, plain.labels)
        assert other.metrics == pytest.approx(plain.metrics)
        assert other.palette.hex == plain.palette.hex


@pytest.mark.parametrize("name", ["a.jpg", "a.tif"])
def test_cmyk_yellow_is_yellow(name):
    Image.new("RGB", (16, 16), (255, 229, 44)).convert("CMYK").save(name)
    assert_allclose(cluster(name, 1).centers, [(255, 229, 44)], atol=2)


@pytest.mark.parametrize("name", ["a.png", "a.tif"])
def test_twelve_bits_in_sixteen_keep_their_values_and_can_be_seen(name):
    result = cluster(save(name, stripes(447, 1500, 4000, dtype=np.uint16)))
    assert result.centers[:, 0].tolist() == [447, 1500, 4000]
    assert result.palette.hex == ["#1c1c1c", "#5d5d5d", "#f9f9f9"]


def test_deep_measures_scale_by_bit_depth_or_by_the_range_given():
    pixels = stripes(0, 514, dtype=np.uint16)
    assert cluster(pixels, 1).metrics["mse"] == pytest.approx(3)
    assert cluster(pixels, 1, range=(0, 2570)).metrics["mse"] == pytest.approx(3 * 25.5**2)
    assert cluster(stripes(-40.0, 60.0, dtype=float), 1).metrics["mse"] == pytest.approx(
        3 * 127.5**2
    )


@pytest.mark.parametrize(
    "make",
    [
        lambda: write("a.png", imagecodecs.png_encode(DEEP)),
        lambda: write("a.png", imagecodecs.png_encode(with_alpha(DEEP, 65535))),
        lambda: tiff(DEEP, compression="lzw"),
        lambda: tiff(DEEP, byteorder=">"),
        lambda: tiff(np.moveaxis(DEEP, 2, 0), photometric="rgb", planarconfig="separate"),
        lambda: tiff(with_alpha(DEEP, 0), photometric="rgb", extrasamples=["unspecified"]),
        lambda: tiff(with_alpha(65535 - DEEP, 0), photometric="separated"),
    ],
)
def test_sixteen_bit_colour_keeps_every_bit(make):
    assert_array_equal(cluster(make(), 2).centers, DEEP[0, ::10])


def test_tiff_tags_are_obeyed():
    grey = stripes(1000, 60000, dtype=np.uint16)
    assert_array_equal(
        cluster(tiff(grey, photometric="miniswhite"), 2).centers[:, 0], [5535, 64535]
    )
    turned = cluster(tiff(grey, extratags=[(274, "H", 1, 6)]), 2).labels
    assert_array_equal(turned, np.rot90(grey > 1000, -1))
    premultiplied = with_alpha(stripes((30000, 15000, 0), dtype=np.uint16), 49151)
    assert_allclose(
        cluster(tiff(premultiplied, photometric="rgb", extrasamples=["assocalpha"]), 1).centers,
        [[40000, 20000, 0]],
        atol=1,
    )
    colormap = np.zeros((3, 256), np.uint16)
    colormap[:, :2] = np.transpose([BLUE, RED]) * 257
    assert_array_equal(
        cluster(tiff(stripes(0, 1), photometric="palette", colormap=colormap), 2).centers,
        [BLUE, RED],
    )


def test_nan_and_nodata_are_excluded():
    pixels = stripes(0.25, 0.75, np.nan, -9999, np.inf, dtype=np.float32)
    result = cluster(tiff(pixels, extratags=[(42113, "s", 0, "-9999")]), 4)
    assert result.labels[0, ::10].tolist() == [0, 1, -1, -1, -1]
    assert result.palette.hex == ["#404040", "#bfbfbf"]


def test_a_multiband_tiff_needs_bands():
    path = tiff(
        stripes(range(10, 70, 10), range(110, 170, 10)),
        photometric="minisblack",
        planarconfig="contig",
    )
    with pytest.raises(InputError, match=r"6 bands.*--bands"):
        cluster(path, 2)
    with pytest.raises(InputError, match="only 6"):
        cluster(path, 2, bands=[7])
    for bands, first in (([4, 3, 2], [40, 30, 20]), ([6], [60, 60, 60]), ([1, 2], [10, 20, 0])):
        assert cluster(path, 2, bands=bands).centers[0].tolist() == first


@pytest.mark.parametrize("name", ["a.tif", "a.gif", "a.png"])
def test_pages_and_frames(name):
    first, second = (Image.new("RGB", (8, 8), colour) for colour in (RED, BLUE))
    first.save(name, save_all=True, append_images=[second])
    assert "first of 2" in cluster(name, 1).notices[0]
    chosen = cluster(name, 1, page=2)
    assert (chosen.centers.tolist(), chosen.notices) == ([list(BLUE)], [])
    with pytest.raises(InputError, match="only 2"):
        cluster(name, 1, page=3)


@pytest.mark.parametrize("orientation", range(9))
@pytest.mark.parametrize(
    "name, mode",
    [
        ("a.png", "RGB"),
        ("a.png", "P"),
        ("a.png", "L"),
        ("a.png", "I;16"),
        ("a.tif", "RGB"),
        ("a.webp", "RGB"),
    ],
)
def test_exif_orientation(orientation, name, mode):
    values = np.arange(6, dtype=np.uint8).reshape(2, 3)
    exif = Image.Exif()
    exif[274] = orientation
    Image.fromarray(values * 40).convert(mode).save(name, exif=exif, lossless=True)
    Image.fromarray(values).save("expected.png", exif=exif)
    assert_array_equal(cluster(name, 6).labels, ImageOps.exif_transpose(Image.open("expected.png")))


def test_a_rotated_photo_lines_up_with_an_upright_mask():
    exif = Image.Exif()
    exif[274] = 6
    save("a.jpg", stripes(RED, BLUE, width=32), exif=exif, quality=100, subsampling=0)
    top = np.zeros((64, 12), np.uint8)
    top[:32] = 1
    assert_allclose(cluster("a.jpg", 1, mask=save("mask.png", top)).centers, [RED], atol=2)
    with pytest.raises(InputError, match=r"mask.*64x12.*12x64"):
        cluster("a.jpg", 1, mask=top.T)


def test_a_mask_saved_as_jpeg_is_the_clean_mask():
    y, x = np.mgrid[:80, :120]
    disc = ((y - 40) ** 2 + (x - 50) ** 2 < 900).astype(np.uint8) * 255
    assert_array_equal(cluster(photo(), 2, mask=save("mask.jpg", disc)).labels >= 0, disc > 0)


def test_ignored_colours():
    pixels = stripes(RED, (255, 255, 255), (252, 251, 255))
    assert cluster(pixels, 3).k == 3
    assert cluster(pixels, 3, ignore_color="fff").k == 2
    assert cluster(pixels, 3, ignore_color="#FFFFFF:4.9").k == 2
    assert cluster(pixels, 3, ignore_color="#FFFFFF:5").labels[0, ::10].tolist() == [0, -1, -1]
    with pytest.raises(InputError, match="leaves no pixel"):
        cluster(pixels, 3, ignore_color="fff:999")


def test_a_profile_is_converted_as_imagecms_does_unless_refused():
    pixels, profile = stripes((60, 80, 160), (170, 110, 70)), wide_gamut_profile()
    expected = np.asarray(
        ImageCms.profileToProfile(
            Image.fromarray(pixels), io.BytesIO(profile), ImageCms.createProfile("sRGB")
        )
    )[0, ::10]
    assert np.abs(expected - pixels[0, ::10].astype(int)).max() > 10
    assert_allclose(
        cluster(save("a.png", pixels, icc_profile=profile), 2).centers, expected, atol=1
    )
    assert_allclose(
        cluster(tiff(pixels.astype(np.uint16) * 257, iccprofile=profile), 2).centers / 257,
        expected,
        atol=1,
    )
    assert_array_equal(cluster("a.png", 2, icc=False).centers, pixels[0, ::10])


def test_a_grey_profile_applies_and_a_damaged_one_is_noticed():
    linear = imagecodecs.cms_profile("gray", gamma=1.0)
    assert_allclose(cluster(save("a.png", stripes(55), icc_profile=linear), 1).centers, 128, atol=1)
    result = cluster(save("b.png", PIXELS, icc_profile=wide_gamut_profile()[:140]), 3)
    assert_array_equal(result.picture, PIXELS)
    assert "ICC" in result.notices[0]


def test_every_error_is_of_one_family():
    kinds = (
        glscluster.InputError,
        glscluster.OptionError,
        glscluster.OutputError,
        glscluster.SchedulerError,
    )
    assert all(issubclass(kind, glscluster.GlsclusterError) for kind in kinds)


@pytest.mark.parametrize(
    "options",
    [{"compression": name} for name in ("jpeg2000", "webp", "lerc", "zstd", "png")]
    + [{"bigtiff": True, "byteorder": ">"}],
)
def test_tiffs_that_pillow_cannot_decode(options):
    assert_array_equal(cluster(tiff(PIXELS, **options), 3).picture, PIXELS)


def test_a_png_with_a_long_history():
    text = PngImagePlugin.PngInfo()
    text.add_itxt("XML:com.adobe.xmp", "x" * 1_200_000, zip=True)
    assert cluster(save("a.png", PIXELS, pnginfo=text), 3).k == 3


def test_floats_that_overshoot_or_hold_8_bit_values_keep_their_colours():
    for floats in (PIXELS.astype(np.float32), np.where(PIXELS == 220, 1.05, PIXELS / 255)):
        assert cluster(floats, 3).palette.hex[0] == "#1428c8"
    nearly = cluster(stripes(0.5, 1.0000001, dtype=np.float32), 1)
    assert nearly.metrics["mse"] == pytest.approx(3 * 63.75**2)


def test_fill_values_are_excluded_and_large_floats_do_not_overflow():
    pixels = stripes(1e20, 5e20, 9.96921e36, -3.4e38, dtype=np.float32)
    assert cluster(pixels).labels[0, ::10].tolist() == [0, 1, -1, -1]


def test_an_open_pillow_image_is_read_as_its_file_is():
    assert_allclose(cluster(Image.fromarray(PIXELS).convert("HSV"), 3).picture, PIXELS, atol=4)
    exif = Image.Exif()
    exif[274] = 6
    save("a.png", stripes(0, 90, 200), exif=exif, transparency=90)
    assert_array_equal(cluster(Image.open("a.png"), 3).labels, cluster("a.png", 3).labels)


def test_lossy_and_inverted_masks():
    box = np.pad(np.full((30, 50), 255, np.uint8), [(23, 27), (33, 37)])
    for mask in (
        save("m.webp", box),
        save("m.avif", box),
        save("exact.webp", box // 255, lossless=True),
    ):
        assert_array_equal(cluster(photo(), 2, mask=mask).labels >= 0, box > 0)
    with pytest.raises(InputError, match="min-is-white"):
        cluster(photo(), 2, mask=tiff(box > 0))
