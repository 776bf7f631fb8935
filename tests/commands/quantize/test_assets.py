"""No asset is damaged, and what is said of each is true."""

import errno
import io
import os
import zlib
from pathlib import Path

import imagecodecs
import numpy as np
import pytest
import tifffile
from matplotlib import colormaps
from numpy.testing import assert_allclose, assert_array_equal
from PIL import Image, ImageDraw, ImageFont, PngImagePlugin

import glscluster
from glscluster.commands.quantize import fitting, packing
from glscluster.commands.quantize.folder import size_tables
from glscluster.terminal.drawing import draw_tables
from tests.commands.cluster.test_alpha import logo
from tests.commands.quantize.test_function import chunks, gradient, opaque, shown
from tests.image.animations import as_gif, in_pillow, pieces, played
from tests.samples import photo, save, snapshot


def png_of(pixels, **options):
    file = io.BytesIO()
    Image.fromarray(pixels).save(file, "PNG", **options)
    return file.getvalue()


def colour_count(content):
    return len(np.unique(shown(content).view(np.uint32)))


def chart():
    """A vivid map on white, with a pale legend over it and black text beside it."""
    down, across = np.mgrid[:150, :150] / 50 - 1.5
    image = Image.new("RGB", (260, 190), "white")
    image.paste(
        Image.fromarray(colormaps["turbo"](np.sin(4 * down * across) / 2 + 0.5, bytes=True))
    )
    draw = ImageDraw.Draw(image, "RGBA")
    draw.rectangle((90, 8, 144, 30), (255, 255, 255, 204))
    draw.text((170, 60), "0.75", "black", ImageFont.load_default(14))
    return np.asarray(image)


@pytest.mark.parametrize("kind", ["grey.png", "rgb.png", "rgb.tif", "narrow.png"])
def test_a_dark_deep_picture_stays_dark(tmp_path, kind):
    samples = (photo() if "rgb" in kind else photo()[..., 1]).astype(np.uint16) * 16
    samples = samples // 8 + 30000 if kind == "narrow.png" else samples
    imagecodecs.imwrite(tmp_path / kind, np.ascontiguousarray(samples))
    picture = shown(glscluster.quantize(tmp_path / kind).content)[..., :3]
    assert abs(picture.mean() - samples.mean() / 257) < 0.5


def test_deep_data_is_stretched_and_says_so(tmp_path):
    tifffile.imwrite(tmp_path / "a.tif", photo()[..., 1].astype(np.uint16) * 16)
    result = glscluster.quantize(tmp_path / "a.tif")
    assert abs(result.picture.mean() - photo()[..., 1].mean()) < 1
    assert "4095 as white" in result.notices[0] and not result.is_exact


@pytest.mark.parametrize(("dtype", "alpha"), [(np.uint8, 1), (np.uint16, 255)])
def test_a_nearly_invisible_png_stays_so(dtype, alpha):
    samples = np.insert(photo().astype(dtype), 3, alpha, axis=2)
    assert shown(glscluster.quantize(imagecodecs.png_encode(samples), 8).content)[..., 3].max() == 1


def test_only_what_lost_no_sample_is_called_exact(ok, call):
    grey = np.ascontiguousarray(photo()[..., 1])
    heights = grey * np.uint16(256) + np.random.default_rng(0).integers(0, 256, grey.shape, "u2")
    save("in/heights.png", heights), save("in/plain.png", grey * np.uint16(257))
    tifffile.imwrite("in/pages.tif", np.array([grey, grey]), photometric="minisblack")
    gamma = PngImagePlugin.PngInfo()
    gamma.add(b"gAMA", (100_000).to_bytes(4))
    save("in/linear.png", np.dstack([grey] * 3), pnginfo=gamma, compress_level=0)
    found = {Path(each["image"]).stem: each for each in ok("quantize in -k 256")}
    assert [name for name, each in found.items() if each["exact"]] == ["plain"]
    errors = shown(Path("quantized/heights.png").read_bytes())[..., 0] - heights / 257
    assert found["heights"]["metrics"]["mse"] == pytest.approx(3 * np.mean(errors**2))
    assert "rounded to 8 bits" in found["heights"]["notes"][0]
    table = call("quantize in -k 256").out
    assert [table.count(word) for word in ("exact", "one page", "as shown")] == [1, 1, 1]


@pytest.mark.parametrize("options", [{"k": 16}, {"k": 256}, {"k": 64, "dither": 1}])
def test_a_k_that_was_given_is_obeyed_though_the_file_grows(options):
    down, across = np.mgrid[:256, :256].astype(np.uint8)
    result = glscluster.quantize(
        png_of(np.dstack([down, across, down * 0]), optimize=True), **options
    )
    assert colour_count(result.content) <= options["k"] and not result.is_unchanged
    assert "larger than its source" in result.notices[0]


def test_a_given_k_is_not_resumed_from_a_picture_that_was_kept(ok):
    save("a.png", gradient(), optimize=True)
    assert ok("quantize a.png")[0]["unchanged"]
    assert not ok("quantize a.png -k 256 --resume")[0]["unchanged"]


@pytest.mark.parametrize("name", ["a.png", "a.jpg", "a.tif", "a.bmp"])
def test_the_dpi_is_kept(tmp_path, name):
    result = glscluster.quantize(save(tmp_path / name, photo(), dpi=(144, 288)), 16)
    assert_allclose(Image.open(io.BytesIO(result.content)).info["dpi"], (144, 288), atol=0.1)


def test_the_dpi_turns_with_the_image_and_stays_with_kept_pixels():
    exif = Image.Exif()
    exif[274] = 6
    turned = glscluster.quantize(png_of(photo(), dpi=(144, 288), exif=exif), 16)
    kept = glscluster.quantize(png_of(gradient(), dpi=(288, 144)))
    assert kept.is_unchanged
    for result in (turned, kept):
        assert_allclose(Image.open(io.BytesIO(result.content)).info["dpi"], (288, 144), atol=0.1)


def test_each_file_that_grows_is_said_to(ok, call):
    for name in "abcdef":
        save(f"in/{name}.jpg", photo())
    save("in/g.webp", photo()), save("in/h.png", photo())
    notes = [" ".join(each["notes"]) for each in ok("quantize in")]
    assert ["larger than its source, whose lossy" in each for each in notes] == [True] * 7 + [False]
    assert "7 files grew" in call("quantize in").out


@pytest.mark.parametrize("options", [{"k": 32}, {"k": 24, "dither": 1}])
def test_no_dot_is_far_from_its_colour(options):
    source = chart()
    picture = glscluster.quantize(source, **options).picture.astype(int)
    assert np.ptp(picture[10:29, 92:143], axis=2).max() < 70  # The legend is pale,
    assert np.ptp(picture[55:80, 165:210], axis=2).max() < 55  # and the text is grey.


@pytest.mark.parametrize("dither", [None, 1])
@pytest.mark.parametrize("k", [12, 14, 16, 24])
def test_dithering_takes_no_colour_much_farther_than_the_nearest(k, dither):
    def errors(amount):
        picture = glscluster.quantize(chart(), k, dither=amount).picture
        return np.linalg.norm(picture - chart().astype(float), axis=2)

    assert errors(dither).max() < 1.5 * errors(0).max()
    assert (errors(dither) - errors(0)).max() < 60


def test_a_shadow_ends_in_no_fringe_of_dots():
    shadow = np.zeros((40, 60, 4), np.uint8)
    shadow[..., 3] = np.arange(60)
    alpha = glscluster.quantize(shadow, palette="0000003c,000000ff").picture[..., 3]
    assert not alpha[:, :30].any()
    assert alpha[:, 31:].mean() > 40


def test_two_colours_can_still_be_mixed_in_any_proportion():
    ramp = np.full((100, 256), 255, np.uint8)
    ramp[40:] = np.arange(256)
    picture = glscluster.quantize(ramp, 2, keep="000,fff", dither=1).picture[40:, :, 0]
    assert_allclose(picture.reshape(60, 8, 32).mean(axis=(0, 2)), np.arange(16, 256, 32), atol=8)


@pytest.mark.parametrize("patch", [(135, 125, 80), (170, 120, 120), (140, 128, 125)])
def test_a_small_patch_of_another_hue_keeps_it(patch):
    rng = np.random.default_rng(0)
    fur = np.linspace((30, 15, 5), (240, 200, 160), 300) + rng.normal(0, 5, (200, 300, 3))
    fur[90:116, 140:166] += np.subtract(patch, fur[90:116, 140:166].mean(axis=(0, 1)))
    picture = glscluster.quantize(fur.clip(0, 255).astype(np.uint8), 16).picture
    assert_allclose(picture[90:116, 140:166].mean(axis=(0, 1)), patch, atol=7)


def test_equal_glyphs_of_a_drawing_get_equal_dots():
    source = chart().copy()
    source[120:145, 200:245] = source[55:80, 165:210]
    picture = glscluster.quantize(source, 32).picture
    assert (picture[120:145, 200:245] != picture[55:80, 165:210]).any(axis=2).sum() <= 2


@pytest.mark.parametrize(
    ("levels", "header"),
    [(range(256), (8, 0)), (range(0, 256, 17), (4, 0)), ((0, 255), (1, 0))],
)
def test_grey_needs_no_palette(levels, header):
    pixels = np.random.default_rng(0).choice(levels, (40, 48)).astype(np.uint8)
    content = glscluster.quantize(pixels).content
    assert tuple(content[24:26]) == header and "PLTE" not in chunks(content)
    assert_array_equal(shown(content)[..., 0], pixels)


def test_a_shuffled_palette_is_put_in_an_order_that_filters_can_use():
    rng = np.random.default_rng(0)
    walk = rng.integers(-1, 2, (100, 200)).cumsum(axis=1) + rng.integers(0, 200, (100, 1))
    source = png_of(rng.integers(0, 256, (256, 3), np.uint8)[walk % 256])
    indexed = io.BytesIO()
    Image.open(io.BytesIO(source)).quantize(256).save(indexed, "PNG", optimize=True)
    content = glscluster.quantize(source).content
    assert len(content) < 0.85 * indexed.tell()
    assert_array_equal(shown(content), shown(source))


@pytest.mark.parametrize("deep", [False, True])
def test_pixels_that_are_kept_are_packed_afresh(deep):
    samples = opaque(gradient()) * np.uint16(257) - np.uint16([0, 1, 0, 0]) if deep else gradient()
    source = imagecodecs.png_encode(samples, level=0)
    result = glscluster.quantize(source)
    assert result.is_unchanged and len(result.content) < len(source) / 50
    assert_array_equal(imagecodecs.png_decode(result.content), samples[..., :3])


def test_a_large_drawing_is_packed_exactly_and_about_as_well_as_libdeflate_can():
    image = Image.new("L", (500, 400), 255)
    for row in range(8):
        ImageDraw.Draw(image).text((20 * row, 45 * row), f"{3**row} apples and pears", 0)
    content = glscluster.quantize(image).content
    assert_array_equal(shown(content)[..., 0], image)
    packed = content[content.index(b"IDAT") + 4 : -16]
    assert len(packed) < 1.05 * len(imagecodecs.deflate_encode(zlib.decompress(packed), 11))


def test_filters_suit_the_whole_drawing_where_its_sampled_rows_are_blank():
    first_row = np.random.default_rng(0).integers(0, 256, 640)
    grey = (first_row + np.arange(480)[:, None]).astype(np.uint8)
    grey[packing.sample_rows(grey.shape)] = 255
    content = glscluster.quantize(grey).content
    assert_array_equal(Image.open(io.BytesIO(content)).convert("L"), grey)
    assert len(content) < len(imagecodecs.deflate_encode(grey, 12)) / 10


def test_a_screenshots_wallpaper_is_dithered_in_runs_that_pack_better(monkeypatch):
    down, across = np.mgrid[:300, :400]
    slopes = np.dstack([40 + across / 6, 60 + down / 4, 200 - (across + down) / 10])
    screen = np.random.default_rng(0).normal(slopes, 1).astype(np.uint8)
    screen[:, :150] = 240
    in_runs = glscluster.quantize(screen)
    monkeypatch.setattr(fitting, "DRAWING_RUN_BONUS", 0.0)
    plain = glscluster.quantize(screen)
    assert len(in_runs.content) < 0.9 * len(plain.content)
    assert in_runs.metrics["psnr"] > plain.metrics["psnr"] - 0.5


def test_an_array_with_hidden_colour_is_not_changed():
    pixels = np.full((4, 4, 4), (9, 9, 9, 0), np.uint8)
    glscluster.quantize(pixels)
    assert pixels[..., :3].all()


def test_a_shared_palette_is_the_same_in_every_file(ok, call):
    save("in/a.png", photo()), save("in/b.png", logo()), save("in/c.png", gradient(), optimize=True)
    Path("in/d.gif").write_bytes(as_gif(pieces(0)))
    Path("in/e.png").write_bytes(b"nonsense")
    call("quantize in -k 48 --shared-palette").fails_with(1, "e.png")
    files = [Image.open(path) for path in sorted(Path("quantized").glob("*.png"))]
    assert len({bytes(each.getpalette("RGBA")) for each in files}) == 1
    assert [len(each.getpalette()) for each in files] == [3 * 48] * 4 and files[3].n_frames == 7
    assert np.abs(np.asarray(files[0].convert("RGB")) - photo().astype(int)).mean() < 12
    call("quantize in --shared-palette --quality 30").fails_with(2, "--quality")


def test_in_place_replaces_what_gets_smaller_and_keeps_links_and_permissions(ok):
    for name in ("in/a.png", "real.png", "in/hard.png", "in/photo.jpg"):
        save(name, photo())
    Path("in/a.png").chmod(0o640)
    Path("in/link.png").symlink_to("../real.png")
    os.link("in/hard.png", "other-name.png")
    Path("in/b.gif").write_bytes(as_gif(pieces(1)))
    before = {path: path.read_bytes() for path in Path().rglob("*.*")}

    found = ok("quantize in --in-place")
    changed = [path for path in Path().rglob("*.*") if path.read_bytes() != before[path]]
    assert sorted(map(str, changed)) == ["in/a.png", "in/b.gif", "in/link.png", "real.png"]
    assert Path("in/link.png").is_symlink() and Path("in/a.png").stat().st_mode & 0o777 == 0o640
    assert "hard links" in found[2]["notes"][0]
    assert Path("in/b.gif").read_bytes().startswith(b"GIF")
    assert_array_equal(in_pillow(Path("in/b.gif").read_bytes())[0], played(pieces(1)))
    again = snapshot(".")
    ok("quantize in --in-place")
    assert snapshot(".") == again


def test_in_place_never_falls_under_the_quality(ok):
    save("a.png", photo())
    before = snapshot(".")
    (summary,) = ok("quantize a.png -k 8 --quality 45 --in-place")
    assert snapshot(".") == before and "of only" in summary["notes"][0]
    ok("quantize a.png --quality 30 --in-place")
    once = snapshot(".")
    ok("quantize a.png --quality 30 --in-place")
    assert snapshot(".") == once != before


def test_a_map_is_said_to_lose_its_place(ok):
    save("a.png", photo())
    Path("a.pgw").write_text("10\n0\n0\n-10\n500000\n4000000\n")
    assert "no georeferencing" in ok("quantize a.png")[0]["notes"][0]


def test_in_place_on_a_full_disk_leaves_the_old_file(call, monkeypatch):
    def full(_):
        raise OSError(errno.ENOSPC, "No space left on device")

    save("a.png", photo())
    before = snapshot(".")
    monkeypatch.setattr(os, "fsync", full)
    call("quantize a.png --in-place").fails_with(1, "a.png", "no space")
    assert snapshot(".") == before


@pytest.mark.parametrize(
    ("words", "status"),
    [("a.jpg", 1), ("jpeg.png", 1), ("a.png -o b.png", 2), ("a.png --page 1", 2), ("-", 2)],
)
def test_in_place_refuses_what_would_lose_something(call, words, status):
    save("a.png", photo())
    Path("jpeg.png").write_bytes(save("a.jpg", photo(), quality=100).read_bytes())
    before = snapshot(".")
    call(f"quantize {words} --in-place").fails_with(status, "--in-place")
    assert snapshot(".") == before


def test_the_function_works_in_place_on_a_path_only(tmp_path):
    result = glscluster.quantize(save(tmp_path / "a.png", photo()), 8, in_place=True)
    assert (tmp_path / "a.png").read_bytes() == result.content
    with pytest.raises(glscluster.InputError, match="in_place"):
        glscluster.quantize(result.content, in_place=True)


def test_the_table_has_a_line_for_each_image_at_80_columns(ok, capsys, monkeypatch):
    save("public/assets/images/a-rather-long-name@2x.png", photo())
    Path("public/assets/images/spinner.gif").write_bytes(as_gif(pieces(0)))
    summaries = ok("quantize public/assets/images")
    summaries[0] |= {"input_bytes": 12_345_678, "bytes": 2_345_678}
    monkeypatch.setenv("COLUMNS", "80")
    draw_tables(size_tables(summaries))
    lines = capsys.readouterr().out.splitlines()
    assert lines[2].split()[:2] == ["a-rather-long-name@2x.png", "1"] and "19%" in lines[2]
    assert "Names are within public/assets/images" in lines[5]
