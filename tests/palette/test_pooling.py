"""One palette for many images."""

import itertools
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import glscluster
from glscluster.core.points import Points
from glscluster.palette.pooling import PointSum
from tests.samples import BLUE, GREEN, RED, noisy, photo, rows, save, snapshot, stripes

CAT = photo("cat.png")


def test_ten_images_share_their_numbers_in_any_order(ok):
    paths = [
        save(f"in/{n}.png", noisy(stripes(*[BLUE, RED, GREEN][n == 4 :], width=10 + n), n))
        for n in range(10)
    ]
    summaries = ok("cluster --shared-palette -o forward", *paths)
    ok("cluster --shared-palette -o backward", *paths[::-1])
    assert snapshot("forward") == snapshot("backward")
    assert len({row["palette_id"] for row in rows("forward/clusters.csv")}) == 1
    assert_allclose(
        [each["center"] for each in summaries[0]["clusters"]], [BLUE, RED, GREEN], atol=1
    )
    absent = summaries[4]["clusters"][0]
    assert (absent["pixels"], absent["fraction"], absent["mean"]) == (0, 0, None)


def test_a_shared_palette_is_a_fit_to_all_the_pixels():
    top, bottom = photo()[:30], photo()[30:]
    assert_array_equal(
        glscluster.fit_palette([top, bottom], 6).centers, glscluster.cluster(photo(), 6).centers
    )


def test_weighting_by_pixel_or_by_image():
    images = [stripes(0, width=30), stripes(100, width=10)]
    assert glscluster.fit_palette(images, 1).centers[0, 0] == 25
    assert glscluster.fit_palette(images, 1, weight_by="image").centers[0, 0] == pytest.approx(50)


def test_a_bad_file_does_not_stop_a_shared_palette(call):
    save("in/a.png", stripes(RED, BLUE))
    Path("in/b.png").touch()
    done = call("cluster in --shared-palette --format json")
    done.fails_with(1, "b.png", "empty")
    assert done.json[0]["k"] == 2


def test_depths_can_mix_when_both_say_what_white_is():
    shallow, deep = (
        stripes(RED, (250, 250, 250)),
        stripes(BLUE, (250, 250, 250)).astype(np.uint16) * 257,
    )
    palette = glscluster.fit_palette([shallow, deep], 3)
    assert glscluster.cluster(shallow, palette=palette).fractions.tolist() == [0, 0.5, 0.5]
    assert glscluster.cluster(deep, palette=palette).fractions.tolist() == [0.5, 0, 0.5]
    twelve_bits = stripes(100, 4000, dtype=np.uint16)
    with pytest.raises(glscluster.InputError, match="`range=`"):
        glscluster.cluster(twelve_bits, palette="000,fff")
    assert glscluster.cluster(
        twelve_bits, palette="000,fff", range=(0, 4095)
    ).fractions.tolist() == [0.5, 0.5]
    with pytest.raises(glscluster.InputError, match="scales may differ"):
        glscluster.fit_palette([shallow, twelve_bits], 2)


@pytest.mark.parametrize("k", ["auto", 3])
@pytest.mark.parametrize(
    "one, other",
    [
        (CAT / 255, CAT),
        (CAT, CAT / 255),
        (CAT.astype(np.uint16) * 257, CAT.astype(np.float32)),
    ],
)
def test_the_same_picture_in_two_usual_scales_gets_the_same_fractions(one, other, k):
    alone = glscluster.cluster(one, k)
    for palette in (alone.palette, glscluster.fit_palette([one, other], k)):
        first, second = (glscluster.cluster(each, palette=palette) for each in (one, other))
        assert_allclose(first.fractions, second.fractions, atol=1e-3)
        assert_allclose(first.fractions, alone.fractions, atol=0.05)
        assert second.notices == []


def test_an_image_far_from_the_others_is_named(call):
    grey = CAT[..., 1].astype(np.uint16)
    for name, factor in (("a", 16), ("b", 15), ("bright", 257)):
        save(f"in/{name}.png", grey * factor)
    done = call("cluster in --shared-palette -k 3")
    (note,) = [line for line in done.err.splitlines() if "the others" in line]
    assert (done.status, "bright.png" in note) == (0, True)


@pytest.mark.parametrize("fitted, other", [(16, 257), (257, 16)])
def test_an_image_far_from_a_palette_gets_a_note(fitted, other):
    deep = CAT.astype(np.uint16)
    palette = glscluster.cluster(deep * fitted, 3).palette
    assert glscluster.cluster(deep * fitted, palette=palette).notices == []
    (note,) = glscluster.cluster(deep * other, palette=palette).notices
    assert "count as they are" in note


def test_floats_in_their_own_units_are_not_rescaled_by_chance():
    faint, bright = stripes(0.2, 0.9, dtype=float), stripes(0.9, 5000.5, dtype=float)
    palette = glscluster.fit_palette([faint, bright], 3)
    assert_allclose(palette.centers[:, 0], [0.2, 0.9, 5000.5])


@pytest.mark.parametrize(
    "images",
    [
        [CAT / 256, CAT[::2] * 0.99, CAT[10:]],
        [CAT.astype(np.uint16) * 4 + 30_000, CAT[..., 0].astype(np.uint16) * 4 + 30_000],
        [CAT, np.dstack([CAT, CAT[..., 0]])],
    ],
    ids=["three scales", "colour and grey", "opaque and translucent"],
)
def test_unlike_images_pool_alike_in_any_order(images):
    assert glscluster.fit_palette(images).id == glscluster.fit_palette(images[::-1]).id


def test_images_must_have_the_same_number_of_bands():
    with pytest.raises(glscluster.InputError, match="6 bands"):
        glscluster.fit_palette([CAT, np.dstack([CAT, CAT])], 2)


@pytest.mark.parametrize("room", [600, 1 << 21])
def test_bytes_and_floats_add_up_alike_in_any_order(room):
    rng = np.random.default_rng(0)
    parts = [
        Points(rng.integers(0, 50, (3000, 3), dtype=np.uint8)),
        Points(rng.uniform(100, 150, (1000, 3)).astype(np.float32)),
        Points(rng.integers(200, 250, (2000, 3), dtype=np.uint8)),
    ]
    results = []
    for order in itertools.permutations(parts):
        totals = PointSum(room)
        for part in order:
            totals.add(part)
        results.append(totals.total())

    first = results[0]
    by_part = np.bincount(first.rows[:, 0].astype(int) // 100, first.weights)
    assert by_part[[0, 2]].tolist() == [3000, 2000]
    assert by_part[1] == pytest.approx(1000, rel=0.15)
    for other in results[1:]:
        assert np.array_equal(other.rows, first.rows)
        assert np.array_equal(other.weights, first.weights)
