import io
import itertools
import tracemalloc
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_array_equal
from PIL import Image, ImageCms

import glscluster
from glscluster.commands.quantize import animating, reading
from tests.commands.cluster.test_alpha import logo, psnr
from tests.image.animations import as_apng, as_gif, in_pillow, pieces, played
from tests.samples import photo, save


def animated(frames, form="PNG", **options):
    file = io.BytesIO()
    first, *others = map(Image.fromarray, frames)
    first.save(file, form, save_all=True, append_images=others, **options)
    return file.getvalue()


def written(content, suffix, **options):
    return glscluster.quantize(content, **options).encode(suffix, None)


def moving_square(count=5):
    frames = np.array([photo()] * count)
    for number, frame in enumerate(frames):
        frame[10:20, 5 * number : 5 * number + 10] = (250, 220, 0)
    return frames


@pytest.mark.parametrize("suffix", [".png", ".gif"])
@pytest.mark.parametrize("transparent", [False, True])
@pytest.mark.parametrize("make", [as_gif, as_apng])
def test_few_colours_play_back_exactly_after_any_disposal_and_blending(make, transparent, suffix):
    for seed in range(6):
        drawn = list(pieces(seed, transparent=transparent, replaces=make is as_apng))
        content = written(make(drawn), suffix, k=5)
        frames, times = in_pillow(content)
        assert_array_equal(frames, played(drawn))
        assert times == [20, 30, 40, 50, 60, 70, 80]
        assert Image.open(io.BytesIO(content)).info["loop"] == (3 if suffix == ".png" else 2)


@given(st.integers(0, 999), st.sampled_from([2, 3, 17, 256]), st.sampled_from([0.02, 0.5, 1]))
def test_a_gif_holds_any_labels_also_once_its_dictionary_is_full(seed, k, changing):
    rng = np.random.default_rng(seed)
    table = np.column_stack([np.arange(k), rng.integers(0, 256, (k, 2)), [255] * k]).astype("u1")
    frames = rng.integers(0, k, (3, 110, 120)).astype(np.uint8)
    frames[:, 80:] %= 2
    for before, frame in itertools.pairwise(frames):
        np.copyto(frame, before, where=rng.random(frame.shape) > changing)
    content = animating.encode_gif(((frame, 50) for frame in frames), table, plays=0)
    assert_array_equal(in_pillow(content)[0], table[frames])


@pytest.mark.parametrize("suffix", [".png", ".gif"])
@pytest.mark.parametrize("noise", [0, 1])
def test_nothing_shimmers_and_only_what_moves_is_stored(suffix, noise):
    source = moving_square()
    noisy = source + np.random.default_rng(0).integers(-noise, noise + 1, source.shape)
    content = written(animated(noisy.clip(0, 255).astype(np.uint8)), suffix, k=32)
    frames, _ = in_pillow(content)
    assert (frames[1:, 20:] != frames[0, 20:]).mean() <= 0.002 * noise
    assert np.abs(frames[-1, 10:20, 20:30, :3] - np.array([250, 220, 0])).max() < 12
    assert len(np.unique(frames.view(np.uint32))) <= 32
    assert len(content) < 1.25 * len(written(source[0], suffix, k=32))


def test_what_lies_between_two_changes_is_not_stored_again():
    frames = np.array([photo()] * 5)
    frames[1::2, :3, :3] = frames[1::2, -3:, -3:] = (0, 0, 255)
    assert len(written(animated(frames), ".png", k=16)) < 1.3 * len(written(photo(), ".png", k=16))


def test_a_slow_fade_is_followed_and_its_error_is_that_of_all_frames():
    source = np.array([photo() // 2 + 2 * step for step in range(12)])
    result = glscluster.quantize(animated(source), 64)
    frames, _ = in_pillow(result.content)
    assert abs(frames[-1, ..., :3].mean() - source[-1].mean()) < 3
    expected = psnr(np.vstack(np.insert(source, 3, 255, axis=3)), np.vstack(frames))
    assert result.metrics["psnr"] == pytest.approx(expected)


def test_soft_transparency_moves_without_leaving_a_trail():
    source = np.array([np.roll(logo(), 9 * step, axis=1) for step in range(4)])
    frames, _ = in_pillow(glscluster.quantize(animated(source), 128).content)
    assert min(map(psnr, source, frames)) > 45
    assert not frames[source[..., 3] == 0].any()


def test_a_poster_stays_one_and_is_no_frame_of_a_gif():
    drawn = list(pieces(0))
    source = as_apng(drawn, poster=True)
    content = written(source, ".png")
    assert Image.open(io.BytesIO(content)).info["default_image"]
    assert_array_equal(in_pillow(content)[0][1:], played(drawn))
    assert_array_equal(in_pillow(written(source, ".gif"))[0], played(drawn))


@pytest.mark.parametrize(("loop", "plays"), [({}, 1), ({"loop": 0}, 0)])
def test_a_gif_plays_as_often_as_it_did(loop, plays):
    source = animated(moving_square(2), "GIF", **loop)
    assert Image.open(io.BytesIO(written(source, ".png"))).info["loop"] == plays
    assert Image.open(io.BytesIO(written(source, ".gif", k=8))).info.get("loop") == loop.get("loop")


@pytest.mark.parametrize(("each", "delays"), [(100 / 3, [30, 40, 30]), (50 / 3, [20, 20, 20])])
def test_a_gif_keeps_time_and_has_no_delay_that_browsers_would_lengthen(each, delays):
    frames = [(np.full((2, 2), number % 2, np.uint8), each) for number in range(3)]
    content = animating.encode_gif(
        iter(frames), np.array([[0, 0, 0, 255], [255] * 4], np.uint8), plays=0
    )
    assert in_pillow(content)[1] == delays


def test_every_frame_is_upright_and_in_srgb():
    exif = Image.Exif()
    exif[274] = 6
    profile = ImageCms.ImageCmsProfile(ImageCms.createProfile("sRGB")).tobytes()
    source = played(list(pieces(1)))
    webp = animated(source, "WEBP", lossless=True, exif=exif, icc_profile=profile, duration=40)
    frames, times = in_pillow(glscluster.quantize(webp).content)
    assert_array_equal(frames, np.rot90(source, -1, (1, 2)))
    assert set(times) == {40}


def test_frames_are_streamed_up_to_a_limit(monkeypatch):
    monkeypatch.setattr(reading, "MAX_CACHED_FRAME_BYTES", 0)
    frames = np.zeros((150, 200, 200), np.uint8)
    frames[range(150), range(150)] = 255
    source = animated(frames)
    glscluster.quantize(animated(frames[:2]))
    tracemalloc.start()
    assert glscluster.quantize(source).frames == 150
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 2 * frames.size  # Half of what they take as RGBA.
    with pytest.raises(glscluster.InputError, match=r"200x200x150.*max_pixels"):
        glscluster.quantize(source, max_pixels=1_000_000)


def test_the_command_writes_animations_and_gifs_and_takes_one_page(ok, call):
    drawn = list(pieces(2))
    Path("a.gif").write_bytes(as_gif(drawn))
    (summary,) = ok("quantize a.gif")
    assert (summary["frames"], summary["exact"], summary["output"]) == (7, True, "quantized/a.png")
    ok("quantize quantized/a.png -o b.gif")
    assert_array_equal(in_pillow(Path("b.gif").read_bytes())[0], played(drawn))
    ok("quantize quantized/a.png --page 3 -o c.png")
    assert_array_equal(in_pillow(Path("c.png").read_bytes())[0], played(drawn)[2:3])

    (summary,) = ok("quantize -o d.gif", save("logo.png", logo()))
    assert "cut at half" in summary["notes"][0] and not summary["exact"]
    (still,), _ = in_pillow(Path("d.gif").read_bytes())
    assert_array_equal(still[..., 3] > 0, logo()[..., 3] >= 128)

    Path("cut.png").write_bytes(as_apng(drawn)[:-40])
    call("quantize cut.png").fails_with(1, "cut.png", "truncated")
