from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import imagecodecs
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from PIL import GifImagePlugin, Image

from glscluster.errors import InputError
from glscluster.image.formats import animation
from glscluster.image.formats.opening import open_image
from glscluster.image.options import ReadingOptions
from glscluster.image.source import decode, read_header
from tests.image.animations import as_apng, as_gif, pieces, played
from tests.image.making import included, read, samples, write
from tests.samples import BLUE, RED

COUNT = 12
# Each frame changes one more row, so writers store only that.
FRAMES = np.array([[[RED if row <= n else BLUE] * 8 for row in range(COUNT)] for n in range(COUNT)])
FRAMES = FRAMES.astype(np.uint8)


def animated(name, frames=FRAMES, **options):
    first, *others = map(Image.fromarray, frames)
    first.save(name, save_all=True, append_images=others, lossless=True, **options)
    return name


def deep_png():
    return write("a.png", imagecodecs.apng_encode(FRAMES * np.uint16(257), delay=40))


def stream(path):
    with open_image(path, ReadingOptions()) as opened:
        return opened.animation()


@pytest.fixture
def decoded_frames(monkeypatch):
    """The index of every frame that is decoded."""
    indices = []
    remember = animation.Animation._remember

    def counting(self, index, frame):
        indices.append(index)
        remember(self, index, frame)

    monkeypatch.setattr(animation.Animation, "_remember", counting)
    return indices


@pytest.mark.parametrize("name", ["a.gif", "a.png", "a.webp", "deep"])
def test_reading_every_page_decodes_each_frame_once(name, decoded_frames):
    path = deep_png() if name == "deep" else animated(name)

    def page(number):
        assert read_header(path, ReadingOptions(page=number)).pages == COUNT
        return decode(path, ReadingOptions(page=number)).samples[..., :3]

    with ThreadPoolExecutor(4) as pool:
        found = list(pool.map(page, range(1, COUNT + 1)))
    assert_array_equal(found, FRAMES * np.uint16(257 if name == "deep" else 1))
    assert decoded_frames == list(range(COUNT))


def test_only_the_latest_frames_are_kept_and_earlier_ones_are_decoded_again(
    monkeypatch, decoded_frames
):
    monkeypatch.setattr(animation, "MAX_RECENT_BYTES", 2 * FRAMES[0].nbytes)
    path = animated("a.png")
    for page in (5, 4, 3, 4):
        assert_array_equal(samples(path, page=page), FRAMES[page - 1])
    assert decoded_frames == [0, 1, 2, 3, 4, 0, 1, 2, 3]


def test_a_file_that_changes_is_read_afresh():
    assert_array_equal(samples(animated("a.gif"), page=2), FRAMES[1])
    assert_array_equal(samples(animated("a.gif", FRAMES[5:]), page=2), FRAMES[6])


@pytest.mark.parametrize(
    "name, options, plays",
    [
        ("a.gif", {}, 1),
        ("a.gif", {"loop": 0}, 0),
        ("a.gif", {"loop": 2}, 3),
        ("a.png", {"loop": 2}, 2),
        ("a.webp", {"loop": 2}, 2),
        ("a.avif", {"quality": 100, "subsampling": "4:4:4", "speed": 10}, 0),
    ],
)
def test_frames_are_streamed_with_their_timing_and_looping(name, options, plays):
    source = stream(animated(name, FRAMES[:3], duration=[30, 50, 70], **options))
    frames = list(source.frames())
    assert [frame.milliseconds for frame in frames] == [30, 50, 70]
    assert_allclose([frame.pixels[..., :3] for frame in frames], FRAMES[:3], atol=2)
    assert source.plays == plays


def test_deep_frames_have_their_timing():
    assert {frame.milliseconds for frame in stream(deep_png()).frames()} == {40}


@pytest.mark.parametrize("name, disposal", [("a.gif", 2), ("a.png", 0), ("a.webp", 0)])
def test_a_later_frame_keeps_its_transparency(name, disposal):
    alpha = np.where(FRAMES[..., :1] == RED[0], 0, 255).astype(np.uint8)
    path = animated(name, np.concatenate([FRAMES, alpha], axis=3)[:4], disposal=disposal)
    assert_array_equal(included(path, page=3), alpha[2, ..., 0] > 0)


def test_a_damaged_frame_spoils_only_those_from_it_on():
    content = Path(animated("a.png")).read_bytes()
    path = write("cut.png", content[: content.rindex(b"fdAT") + 12])
    for _ in range(2):
        with pytest.raises(InputError, match="truncated"):
            read(path, page=COUNT)
    assert_array_equal(samples(path, page=COUNT - 1), FRAMES[-2])


def test_damaged_exif_does_not_stop_the_frames():
    path = animated("a.png", exif=b"Exif\0\0nonsense")
    assert_array_equal(samples(path, page=2), FRAMES[1])


def test_a_frame_that_outgrows_a_gif_is_clipped_and_held_to_the_limit():
    content = bytearray(Path(animated("a.gif", FRAMES[:2])).read_bytes())
    place = content.rindex(b",\0\0\1\0")  # Of the second frame: its left, top and width.
    content[place + 1 : place + 3] = (1000).to_bytes(2, "little")
    assert_array_equal(samples(write("b.gif", content), page=2), FRAMES[0])
    content[place + 5 : place + 7] = (2000).to_bytes(2, "little")
    with pytest.raises(InputError, match="2000x1"):
        read(write("c.gif", content), page=2, max_pixels=1000)


@pytest.mark.parametrize("transparent", [False, True])
@pytest.mark.parametrize("kind", ["gif", "png", "indexed", "poster"])
def test_frames_are_disposed_of_and_blended_as_in_a_browser(kind, transparent):
    for seed in range(6):
        drawn = list(pieces(seed, transparent=transparent, replaces=kind != "gif"))
        content = as_apng(drawn, poster=kind == "poster", indexed=kind == "indexed")
        frames = list(stream(as_gif(drawn) if kind == "gif" else content).frames())
        for frame, expected in zip(frames[kind == "poster" :], played(drawn), strict=True):
            assert_array_equal(Image.fromarray(frame.pixels).convert("RGBA"), expected)


def test_a_name_that_imageio_would_interpret_is_only_a_file():
    Path("a.zip").mkdir()
    for name in ("imageio:a.gif", "<bytes>.gif", "a.zip/a.gif"):
        assert_array_equal(samples(animated(name), page=2), FRAMES[1])
    assert GifImagePlugin.LOADING_STRATEGY == GifImagePlugin.LoadingStrategy.RGB_AFTER_FIRST
