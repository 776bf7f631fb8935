"""Round objects are parted where they touch, other shapes stay whole, and specks do not count."""

import numpy as np
import pandas as pd
import pytest
import tifffile
from numpy.testing import assert_allclose, assert_array_equal
from scipy import ndimage

from glscluster.image import source as scenes
from glscluster.image.options import ReadingOptions
from glscluster.labels.label_map import PointLabels
from glscluster.labels.objects import scale as scales
from glscluster.labels.objects import table as measuring
from glscluster.labels.objects import watershed
from glscluster.labels.objects.pieces import Pieces
from glscluster.labels.objects.scale import ObjectScale, estimate_scale
from glscluster.labels.objects.table import ObjectRules, measure_objects
from tests.shapes import clumps, discs, lattice, letters, photographed, rods

SHAPE = (200, 260)


def objects_in(mask, image=None, split="auto", scale=None, **reading):
    image = photographed(mask) if image is None else image
    rules = ObjectRules.of({1: scale or estimate_scale([mask])}, split, [0])
    with scenes.open_source(image, ReadingOptions()) as whole:
        label_map = PointLabels.of_pixels(whole.sample, 2, mask.astype(int))
    with scenes.open_source(image, ReadingOptions(**reading)) as source:
        return measure_objects(label_map, source, ["", ""], rules)


def count(mask, *arguments, **keywords):
    return objects_in(mask, *arguments, **keywords).counts[1]


def pieces_in(mask):
    return ndimage.label(mask, np.ones((3, 3)))[1]


def blotches(shape=SHAPE, sigma=3, level=0.0):
    return ndimage.gaussian_filter(np.random.default_rng(0).normal(size=shape), sigma) > level


@pytest.mark.parametrize("mask", [blotches(), ~discs(SHAPE, [(90, 20)], 4), blotches((1, 80))])
def test_depths_are_scipys(mask):
    depths = watershed.depths(Pieces.of(mask, [False]), mask.shape)
    assert_allclose(depths, ndimage.distance_transform_edt(mask), rtol=1e-6)


@pytest.mark.parametrize("radius", [5, 9, 24])
@pytest.mark.parametrize(("size", "apart"), [(1, 0), (2, 1.5), (2, 1.9), (3, 1.9), (4, 1.7)])
def test_discs_that_touch_are_counted_at_any_size(radius, size, apart):
    mask, true = clumps(SHAPE, radius, size, apart)
    found = objects_in(mask)
    assert found.counts[1] == len(found) == true
    assert_array_equal(found.labels > 0, mask)
    assert np.ptp(found.columns["pixels"]) < 0.35 * found.columns["pixels"].mean()
    assert count(mask, split="off") == true / size


def test_a_small_gap_among_discs_is_no_hole_in_one_object():
    mask, true = clumps(SHAPE, 15, 3, 1.8)
    assert count(mask) == true


def test_discs_packed_from_edge_to_edge_are_counted():
    places = [(19 * 0.866 * row, 19 * (n + row % 2 / 2)) for row in range(13) for n in range(14)]
    assert count(discs((200, 250), places, 10)) == pytest.approx(len(places), rel=0.04)


def test_a_round_colony_of_discs_is_not_one_disc():
    places = [(19 * 0.866 * row, 19 * (n + row % 2 / 2)) for row in range(13) for n in range(14)]
    colony = [(y, x) for y, x in places if np.hypot(y - 99, x - 114) < 75]
    assert count(discs((200, 250), colony, 10)) == len(colony)


@pytest.mark.parametrize(("size", "hole"), [(1, 0.85), (2, 0.6), (2, 0.2)])
def test_rings_are_counted_and_their_holes_are_not_in_their_areas(size, hole):
    mask, true = clumps(SHAPE, 16, size, 1.85, hole)
    found = objects_in(mask)
    assert found.counts[1] == true
    assert found.columns["pixels"].sum() == mask.sum()


def test_a_wreath_of_discs_is_no_ring():
    wreath, true = clumps((130, 260), 10, 14, 1.7)
    singles, more = clumps((130, 260), 10, 1)
    assert count(np.vstack([wreath, singles])) == true + more


@pytest.mark.parametrize(("length", "width"), [(24, 10), (40, 4), (60, 12)])
@pytest.mark.parametrize("split", ["auto", "on"])
def test_rods_are_counted(length, width, split):
    mask, true = rods(SHAPE, length, width)
    assert count(mask, split=split) == true


@pytest.mark.parametrize(("small", "large"), [(4, 20), (5, 38), (8, 22)])
@pytest.mark.parametrize("size", [1, 2])
def test_discs_of_two_very_different_sizes_are_counted(small, large, size):
    few, true = clumps((70, 300), small, size)
    big, more = clumps((150, 300), large, size)
    assert count(np.vstack([few, big])) == true + more


def sprigs():
    """Return stems with leaves along them."""
    mask = np.zeros(SHAPE, bool)
    for top in (30, 100, 165):
        mask[top - 2 : top + 2, 10:250] = True
        for left in range(25, 240, 36):
            mask[top - 24 : top + 24, left : left + 5] = True
            mask |= discs(SHAPE, [(top - 18, left + 2)], 6)
    return mask


@pytest.mark.parametrize("mask", [letters(24), letters(40, 2), sprigs(), blotches()])
def test_other_shapes_stay_whole(mask):
    assert not estimate_scale([mask]).is_round
    assert len(objects_in(mask)) == pieces_in(mask)


def test_any_class_is_parted_if_asked():
    assert len(objects_in(blotches(), split="on")) > pieces_in(blotches())


@pytest.mark.parametrize("seed", range(4))
def test_the_ground_between_objects_is_not_round(seed):
    places = np.random.default_rng(seed).random((70, 2)) * 500
    assert not estimate_scale([~discs((500, 500), places, 16)]).is_round
    assert not estimate_scale([~discs((300, 400), lattice((300, 400), 50 + 5 * seed), 9)]).is_round


def test_dim_lines_part_objects_whose_shape_does_not():
    middles = [(30, 30), (30, 52), (49, 41)]
    mask = discs((80, 80), middles, 14)
    y, x = np.ogrid[:80, :80]
    nearest = np.min([np.hypot(y - row, x - column) for row, column in middles], axis=0)
    domes = (mask * (220 - 0.6 * nearest**2)).astype("u1")
    scale = ObjectScale(14, 550, True)
    assert (count(mask, domes, scale=scale), count(mask, scale=scale)) == (3, 1)


def test_a_dim_band_does_not_cut_an_ellipse_even_in_a_clump():
    y, x = np.ogrid[:90, :130]
    ellipse = np.hypot((y - 45) / 16, (x - 45) / 30) <= 1
    image = 200 * (1 - 0.6 * np.exp(-((x - 45) ** 2) / 20))
    scale = ObjectScale(16, 1000, True)
    for mask, true in (ellipse, 1), (ellipse | discs((90, 130), [(45, 89)], 16), 2):
        assert count(mask, (mask * image).astype("u1"), scale=scale) == true


def test_a_bud_on_a_thread_is_no_object():
    mask = discs((80, 80), [(40, 25)], 20) | discs((80, 80), [(40, 60)], 7)
    mask[40, 25:60] = True
    assert len(objects_in(mask, scale=ObjectScale(20, 1250, True))) == 1


def test_specks_keep_their_rows_and_are_not_counted():
    mask, true = clumps((100, 260), 14, 2)
    specks = discs((100, 260), lattice((100, 260), 14), 1.5)
    found = objects_in(np.vstack([mask, specks]))
    assert (found.counts[1], found.debris[1]) == (true, pieces_in(specks))
    assert_array_equal(found.columns["debris"], found.columns["top"] >= 100)


def test_only_true_specks_are_debris_among_shapes_of_no_usual_size():
    mask = np.pad(sprigs(), ((0, 30), (0, 0)))
    mask[205:209, 20:45] = mask[205:207, 80:82] = True
    assert objects_in(mask).columns["debris"].tolist() == [False] * 4 + [True]


def test_a_sliver_at_the_edge_may_be_a_whole_object():
    mask = discs((80, 120), [(40, 40), (40, -15)], 20) | discs((80, 120), [(40, 90)], 6)
    found = objects_in(mask, scale=ObjectScale(20, 1250, True))
    assert found.columns["debris"].tolist() == [False, False, True]


def test_a_large_mask_gives_the_same_scale_from_fewer_pixels(monkeypatch):
    for radius in (6, 45):
        mask = np.tile(clumps((190, 190), radius, 2)[0], (4, 4))
        whole = estimate_scale([mask])
        monkeypatch.setattr(scales, "MAX_SAMPLED_PIXELS", 30_000)
        assert estimate_scale([mask]) == pytest.approx(whole, rel=0.06)
        monkeypatch.undo()


@pytest.mark.parametrize("mask", [np.ones((9, 9), bool), np.eye(1, dtype=bool), blotches((1, 50))])
def test_any_mask_can_be_parted(mask):
    assert objects_in(mask, split="on").columns["pixels"].sum() == mask.sum()
    assert estimate_scale([mask & False]) is None


@pytest.mark.parametrize("storage", [{"tile": (16, 16)}, {"rowsperstrip": 4}, None])
def test_windows_leave_no_seams(tmp_path, monkeypatch, storage):
    mask = discs(SHAPE, np.random.default_rng(1).random((130, 2)) * SHAPE, 6)
    tifffile.imwrite(path := tmp_path / "discs.tif", photographed(mask), **storage or {})
    whole = objects_in(mask)
    monkeypatch.setattr(scenes, "WINDOW_PIXELS", 5000)
    monkeypatch.setattr(scenes, "MIN_TILE_SIDE", 16)
    monkeypatch.setattr(measuring, "MIN_WINDOW_SIDE", 16)
    monkeypatch.setattr(measuring, "CONTEXT_RADII", 12 if storage else 7)
    in_parts = objects_in(mask, path, **({"max_pixels": 10} if storage else {}))
    assert len(whole) > pieces_in(mask)
    assert_array_equal(in_parts.labels, whole.labels)
    pd.testing.assert_frame_equal(pd.DataFrame(in_parts.columns), pd.DataFrame(whole.columns))
