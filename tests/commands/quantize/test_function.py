import io
import struct
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_array_equal
from PIL import Image, PngImagePlugin
from scipy.ndimage import uniform_filter

import glscluster
from glscluster.commands.quantize import task
from tests.commands.cluster.test_alpha import logo, psnr
from tests.samples import photo, save, snapshot


def shown(content):
    return np.array(Image.open(io.BytesIO(content)).convert("RGBA"))


def opaque(pixels):
    return np.insert(pixels, 3, 255, axis=2)


def chunks(content):
    start, names = 8, []
    while start < len(content):
        size, name = struct.unpack_from(">I4s", content, start)
        start, names = start + size + 12, [*names, name.decode()]
    return names


def gradient(height=300, width=256):
    down, across = np.mgrid[:height, :width]
    return np.dstack([across, 40 + down / 2, 255 - across / 2]).astype(np.uint8)


@given(st.integers(1, 256), st.integers(1, 40), st.booleans(), st.integers(0, 99))
def test_an_image_of_at_most_k_colours_comes_back_exactly(k, width, translucent, seed):
    rng = np.random.default_rng(seed)
    colours = rng.integers(0, 256, (k, 4), np.uint8)
    colours[:, 3] = rng.choice([0, 1, 9, 128, 250, 255], k) if translucent else 255
    pixels = colours[rng.integers(k, size=(20, width))]
    expected = pixels * (pixels[..., 3:] > 0)
    assert_array_equal(shown(glscluster.quantize(pixels, k).content), expected)


@pytest.mark.parametrize(("k", "bits"), [(2, 1), (4, 2), (16, 4), (17, 8)])
def test_the_file_holds_only_the_picture_in_as_few_bits_as_will_do(k, bits):
    result = glscluster.quantize(photo(), k)
    assert (chunks(result.content), result.content[24]) == (["IHDR", "PLTE", "IDAT", "IEND"], bits)
    assert_array_equal(shown(result.content), opaque(result.picture))


@pytest.mark.parametrize(("k", "least"), [(16, 38), (64, 46), (256, 60)])
def test_a_soft_shadow_survives_and_transparency_is_one_of_the_k(k, least):
    picture = shown(glscluster.quantize(logo(), k).content)
    assert psnr(logo(), picture) > least
    assert len(np.unique(picture.reshape(-1, 4), axis=0)) <= k
    assert not picture[logo()[..., 3] == 0, 3].any()


def test_a_gradient_is_dithered_so_that_it_has_no_bands_and_no_seams():
    def blurred_error(**options):
        errors = glscluster.quantize(gradient(), 32, **options).picture - gradient().astype(float)
        return np.abs(uniform_filter(errors, (6, 6, 1)))[:, 50:-50].mean(axis=(1, 2))

    dithered = blurred_error()[50:-50]
    assert dithered.mean() < 0.35 * blurred_error(dither=0)[50:-50].mean()
    assert dithered.max() < 2 * np.median(dithered)


@pytest.mark.parametrize("dither", [None, 1])
def test_flat_and_kept_colours_are_exact_and_free_of_noise(dither):
    pixels = gradient()
    pixels[:80], pixels[100:103, 100:103] = (247, 248, 250), (255, 136, 1)
    picture = glscluster.quantize(pixels, 12, keep="ff8801", dither=dither).picture
    assert (picture[:80] == (247, 248, 250)).all()
    assert (picture[100:103, 100:103] == (255, 136, 1)).all()


def test_no_error_crosses_a_transparent_gap_and_hidden_colour_changes_nothing():
    pixels, palette = opaque(gradient(60)), "000,fff,f00,00f"
    pixels[:, 120, 3] = 0
    other = pixels.copy()
    other[:, :121, :3] = 255 - other[:, :121, :3]
    one, two = (glscluster.quantize(each, palette=palette, dither=1) for each in (pixels, other))
    assert_array_equal(one.picture[:, 120:], two.picture[:, 120:])
    other[:, :120] = pixels[:, :120]
    assert glscluster.quantize(other, 8).content == glscluster.quantize(pixels, 8).content


def test_a_wholly_transparent_image_stays_so():
    result = glscluster.quantize(np.full((5, 7, 4), (9, 9, 9, 0), np.uint8))
    assert_array_equal(shown(result.content), np.zeros((5, 7, 4)))


@pytest.mark.parametrize("quality", [25, 33])
def test_quality_takes_the_fewest_colours_that_reach_it(quality):
    result = glscluster.quantize(photo(), quality=quality)
    fewer = glscluster.quantize(photo(), result.k - 1)
    written = psnr(opaque(photo()), shown(result.content))
    assert written >= quality > psnr(opaque(photo()), shown(fewer.content))
    assert result.metrics["psnr"] == pytest.approx(written)


@pytest.mark.parametrize("quality", [28, 33])
def test_a_large_image_is_searched_on_a_sample_and_still_reaches_it(monkeypatch, quality):
    pixels = photo(step=1)
    heights = []
    labelling = task.Labelling

    def counting(counted, ditherer):
        heights.append(counted.image.shape[0])
        return labelling(counted, ditherer)

    monkeypatch.setattr(task, "MAX_UNSAMPLED_PIXELS", 0)
    monkeypatch.setattr(task, "SAMPLE_PIXELS", 60_000)
    monkeypatch.setattr(task, "Labelling", counting)
    result = glscluster.quantize(pixels, quality=quality)
    assert quality <= psnr(opaque(pixels), shown(result.content)) < quality + 0.5
    assert heights.count(len(pixels)) <= 3 < len(heights)


def test_a_quality_out_of_reach_is_noted():
    assert "reach a PSNR of only" in glscluster.quantize(photo(), 4, quality=50).notices[0]


def test_a_png_never_grows_and_loses_its_notes(ok):
    notes, exif = PngImagePlugin.PngInfo(), Image.Exif()
    notes.add_text("Author", "a secret")
    exif.update({274: 6, 271: "a secret camera"})
    source = save("smooth.png", gradient(), pnginfo=notes, exif=exif, optimize=True)
    (summary,) = ok("quantize smooth.png")
    content = Path("quantized/smooth.png").read_bytes()
    assert summary["unchanged"] and summary["bytes"] == len(content) < source.stat().st_size
    assert b"secret" not in content and Image.open(io.BytesIO(content)).getexif() == {274: 6}
    assert_array_equal(shown(content), opaque(gradient()))


def test_deep_colour_is_quantized_as_it_is_shown():
    deep = glscluster.quantize(photo().astype(np.uint16) * 257, 32)
    assert deep.content == glscluster.quantize(photo(), 32).content


def test_a_folder_has_the_same_bytes_at_any_number_of_jobs_and_no_tables(ok):
    save("in/a.png", photo(step=2)), save("in/a.jpg", photo()), save("in/b.png", logo())
    ok("quantize in -j 1 -o one"), ok("quantize in -j 3 -o three")
    assert snapshot("one") == snapshot("three")
    assert [path.suffix for path in Path("one").glob("[!.]*")] == [".png"] * 3
    assert Path("one/b.png").read_bytes() == glscluster.quantize("in/b.png").content


def test_it_replaces_and_resumes_its_own_files_and_no_others(ok, call):
    save("a.png", photo())
    for target in ("out", "named.png"):
        ok(f"quantize a.png -k 8 -o {target} --effort best")
        assert ok(f"quantize a.png -k 40 -o {target}")[0]["k"] == 40
    assert ok("quantize a.png -k 40 -o out --resume")[0]["seconds"] is None
    assert ok("quantize a.png -k 41 -o out --resume")[0]["seconds"]
    Image.fromarray(photo()).quantize(8).save("out/a.png")
    theirs = snapshot(".")
    call("quantize a.png -o out/a.png").fails_with(1, "--force")
    call("quantize a.png -o . --force").fails_with(1, "is an input")
    call("quantize named.png -o named.png --force").fails_with(1, "is an input")
    assert snapshot(".") == theirs


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ("--dither 2", "from 0 to 1"),
        ("-k 257", "from 1 to 256"),
        ("-o a.tif", ".png"),
        ("--palette 000,fff --quality 30", "fits nothing"),
    ],
)
def test_a_wrong_call(call, options, words):
    save("a.png", photo())
    call(f"quantize a.png {options}").fails_with(2, words)


def test_names_follow_the_sources_also_after_a_move(ok, call, monkeypatch):
    save("site/in/hero.jpg", photo()), save("site/in/hero.png", logo())
    for project in ("site", "moved"):
        Path("site").rename(project)
        save(f"{project}/in/hero.png", logo(shadow=len(project) * 40))
        outputs = [each["output"] for each in ok(f"quantize {project}/in -o {project}/out")]
        assert outputs == [f"{project}/out/hero.jpg.png", f"{project}/out/hero.png"]
    call("quantize -o moved/out", save("else/hero.png", photo())).fails_with(1, "another image")


def test_a_second_run_into_the_sources_folder_passes_over_its_own_pictures(ok):
    save("in/a.jpg", photo())
    for k in (8, 9):
        assert [each["k"] for each in ok(f"quantize in -o in -k {k}")] == [k]


def test_a_named_translucent_picture_is_replaced(ok):
    save("a.png", logo())
    assert [ok(f"quantize a.png -k {k} -o b.png")[0]["k"] for k in (16, 8)] == [15, 7]


@pytest.mark.parametrize("options", [{"k": 5}, {"quality": 36}, {"palette": "e63946,fff"}])
def test_the_psnr_counts_what_was_made_transparent(options):
    result, shows = glscluster.quantize(logo(), **options), logo()[..., 3] > 0
    written = psnr(logo()[shows], shown(result.content)[shows])
    assert result.metrics["psnr"] == pytest.approx(written) and written >= options.get("quality", 0)


@pytest.mark.parametrize("options", [{"icc": False}, {"alpha": "cut"}, {"dither": 1}])
def test_a_kept_png_is_described_as_it_is(tmp_path, options):
    source = save(tmp_path / "a.png", gradient(), optimize=True)
    result = glscluster.quantize(bytearray(source.read_bytes()), **options)
    assert result.is_unchanged and result.metrics == {"mse": 0, "psnr": None}
    assert_array_equal(result.picture, gradient())
    assert not glscluster.quantize(source, bands="3,2,1").is_unchanged
