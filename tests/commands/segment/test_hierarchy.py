"""What holds for the regions of any image."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from numpy.testing import assert_allclose, assert_array_equal
from PIL import Image
from skimage.measure import label

import glscluster
from glscluster.commands.segment import costs
from glscluster.commands.segment.downsampled import Downsampled
from glscluster.commands.segment.hierarchy import superpixels_with_drafts
from glscluster.commands.segment.kernels import CUES, merge_regions, workspace_for
from glscluster.commands.segment.merges import Merges
from glscluster.image.options import ReadingOptions
from glscluster.image.source import read_image
from tests.maps import land
from tests.samples import BLUE, RED, noisy, photo, save, snapshot, stripes, tallied


def assert_connected(labels, count):
    assert labels.max() + 1 == count == label(labels + 1, connectivity=1).max()


def assert_nested(coarse, fine):
    assert len(np.unique(fine.astype(int) * 10_000 + coarse)) == len(np.unique(fine))


@pytest.mark.parametrize("masked", [False, True])
@pytest.mark.parametrize("step", [1, 4])
def test_cuts_are_connected_exact_and_nested(step, masked):
    pixels = photo(step=step)
    y, x = np.indices(pixels.shape[:2]) * step
    mask = (
        (np.hypot(y - 200, x - 280) < 190) & ((x + y) // step % 40 != 0) | (y == 200)
        if masked
        else None
    )
    result = glscluster.segment(pixels, mask=mask)
    assert 3 <= result.k <= (150 if masked else 45)
    finer = result.cut(700).labels
    for count in (300, 40, 12):
        labels = result.cut(count).labels
        assert_connected(labels, count)
        assert_nested(labels, finer)
        finer = labels
    assert_array_equal(finer, glscluster.segment(pixels, 12, mask=mask, jobs=1).labels)
    assert_array_equal(finer >= 0, True if mask is None else mask)


@given(
    arrays(
        np.uint8, st.tuples(st.integers(1, 14), st.integers(1, 14), st.sampled_from([1, 3, 4, 5]))
    )
)
def test_any_small_image(pixels):
    pixels[0, 0, -1] = 255
    result = glscluster.segment(pixels, bands=None if pixels.shape[2] < 5 else "all")
    assert_connected(result.labels, result.k)


@pytest.mark.parametrize("shape", [(1, 1), (1, 5000), (200_000, 1), (300, 400)])
def test_a_flat_image_is_one_region(shape):
    assert glscluster.segment(np.full(shape, 77, np.uint8)).k == 1
    assert glscluster.segment(noisy(np.full(shape, 77), deviation=1)).k == 1 or min(shape) == 1


def test_a_line_of_two_colours_is_two_regions():
    line = stripes(RED, BLUE, width=333, height=1)
    assert glscluster.segment(line, 2).counts.tolist() == [333, 333]


def test_borders_lie_on_the_edges_at_full_size():
    y, x = np.indices((1500, 2000))
    disc = np.hypot(y - 700, x - 900) < 400
    result = glscluster.segment(noisy(np.where(disc[..., None], RED, BLUE)))
    assert (result.labels != disc).sum() < 800  # A third of a pixel along the rim; cells are 7.
    assert_allclose(result.centers, [BLUE, RED], atol=0.1)


def test_textures_of_one_mean_are_apart():
    pixels = noisy(np.full((200, 300), 128), deviation=np.repeat([2, 30], 150))
    assert (glscluster.segment(pixels, 2).labels == np.repeat([0, 1], 150)).mean() > 0.97


def test_size_and_depth_change_little():
    pixels = photo(step=1)
    own = glscluster.segment(pixels, 8).labels
    twice = glscluster.segment(pixels.repeat(2, axis=0).repeat(2, axis=1), 8).labels[::2, ::2]
    assert glscluster.evaluate(pixels, twice, truth=own).metrics["covering"] > 0.75
    assert (glscluster.segment(pixels.astype("u2") * 257, 8).labels == own).mean() > 0.99


def test_many_bands():
    bands, covers = land(40, 50)
    pieces = label(covers + 1, connectivity=1)
    assert_nested(covers, glscluster.segment(bands, pieces.max()).labels)


def test_detail_moves_the_count_and_impossible_counts_are_refused():
    counts = [glscluster.segment(photo(step=2), detail=detail).k for detail in (-2, 0, 2)]
    assert counts == sorted(set(counts))
    with pytest.raises(glscluster.InputError, match="1 to 6 regions, not 7"):
        glscluster.segment(np.zeros((2, 3), np.uint8), 7)
    with pytest.raises(glscluster.InputError, match="2 to"):
        glscluster.segment(stripes(RED, BLUE, RED), 1, ignore_color="1428c8")
    assert glscluster.segment(photo(step=1), 5000).k == 5000


def test_the_command(call, ok):
    save("in/a.png", photo(step=2))
    save("in/b.png", photo("cat.png", step=2))
    ok("segment in --regions 300 --overlay --report r.html -j 1 -o one")
    first, _ = ok("segment in --regions 300 --overlay -j 3")
    assert snapshot("one") == snapshot("segmented")
    labels = np.asarray(Image.open("segmented/a.png"))
    table = pd.read_csv("segmented/regions.csv").query("image == 'in/a.png'").sort_values("index")
    assert (labels.dtype, table.pixels.tolist()) == (
        np.uint16,
        np.bincount(labels.ravel()).tolist(),
    )
    assert tallied(ok("evaluate in/a.png segmented/a.png")[0]["metrics"]) == pytest.approx(
        first["metrics"]
    )
    assert "Regions" in call("segment in").out
    assert Image.open("segmented/a.png").mode == "P"
    assert not Path("segmented/a.overlay.png").exists()
    call("segment in --regions 3 --detail 1").fails_with(2, "--regions or --detail")


@pytest.fixture(scope="module")
def graph():
    image = read_image(photo(step=4), ReadingOptions(), counting=False)
    return superpixels_with_drafts(Downsampled.of(image, 10_000), 400, 0, costs.DRAFT).graph


@pytest.mark.parametrize("cue", CUES)
def test_every_cue_has_a_say_in_the_order_of_merging(graph, cue):
    workspace = workspace_for(graph)
    merge_regions(graph, costs.FINAL.weights, workspace, np.empty((0, 2), "i4"), np.empty(0, "f4"))
    assert workspace.cues[:, CUES.index(cue)].std() > 0.01
    for model in (costs.FINAL,) if cue == "drafts" else (costs.DRAFT, costs.FINAL):
        without = model.weights.copy()
        without[:, CUES.index(cue)] = 0
        pairs = Merges.of(graph, model.weights).pairs
        assert not np.array_equal(Merges.of(graph, without).pairs, pairs)


def test_two_bands():
    bands = np.zeros((40, 60, 2), np.float32)
    bands[:, 25:] = -12, -20
    assert glscluster.segment(bands, bands="all").counts.tolist() == [1000, 1400]
