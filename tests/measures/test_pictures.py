"""SSIM, FSIM, BDE and GCE equal their slow twins, and are defined or `None` for any image."""

import json
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from scipy.ndimage import distance_transform_edt, minimum_filter

import glscluster
from glscluster.image.options import ReadingOptions
from glscluster.image.source import read_image
from glscluster.measures import similarity
from glscluster.measures.agreement import Boundary
from glscluster.measures.pictures import PictureMeasures
from tests.measures import twins
from tests.samples import photo, save

pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning")


def luma(pixels):
    return pixels[..., :3] @ [0.299, 0.587, 0.114]


def segments(shape, count, seed):
    sites = np.random.default_rng(seed).random((count, 2, 1, 1)) * np.reshape(shape, (2, 1, 1))
    return ((np.indices(shape) - sites) ** 2).sum(axis=1).argmin(axis=0)


def measured(pixels, clustering, **options):
    metrics = glscluster.evaluate(pixels, clustering, **options).metrics
    json.dumps(metrics, allow_nan=False)
    return metrics


def assert_likeness(metrics, *pairs):
    for name, twin in (("ssim", twins.ssim), ("fsim", twins.fsim)):
        assert metrics[name] == pytest.approx(np.mean([twin(*pair) for pair in pairs]), abs=2e-5)


@pytest.mark.parametrize("shape", [(64, 90), (47, 61), (11, 30)])
def test_the_picture_is_measured_as_it_is_written(shape):
    pixels = photo()[: shape[0], : shape[1]]
    result = glscluster.cluster(pixels, k=4)
    assert "ssim" not in result.metrics
    assert_likeness(measured(pixels, result), (luma(pixels), luma(result.picture)))


@pytest.mark.parametrize("side", [40, 27, 20, 16])
def test_large_images_go_in_strips_and_blocks(side, monkeypatch):
    monkeypatch.setattr(similarity, "REDUCED_SIDE", side)
    monkeypatch.setattr(similarity, "PIXELS_PER_STRIP", 1)
    monkeypatch.setattr(similarity, "MIN_STRIP_ROWS", 17)
    image = luma(photo())[:79, :113]
    picture = image // 50 * 50
    own, other = image.astype(np.float32), picture.astype(np.float32)
    found = similarity.StructuralSimilarity(own, None), similarity.FeatureSimilarity(own, None)
    expected = twins.ssim(image, picture), twins.fsim(image, picture, side)
    assert [each.of(other) for each in found] == pytest.approx(expected, abs=2e-5)


@pytest.mark.parametrize(("bands", "white"), [(1, 65535), (3, 1.0), (6, 65535)])
def test_deep_samples_are_measured_on_the_usual_scale(bands, white):
    pixels = np.dstack([photo(), photo()[::-1]])[..., :bands] / 255 * white
    pixels = pixels.round().astype(np.uint16) if white > 1 else pixels
    result = glscluster.cluster(pixels, k=4)
    pair = [each / white * 255 for each in (pixels, result.centers[result.labels])]
    greys = [luma(each) if bands == 3 else each.mean(axis=2) for each in pair]
    assert_likeness(measured(pixels, result), greys)


def test_translucent_pixels_are_laid_over_black_and_over_white():
    pixels = np.dstack([photo(), np.maximum(photo()[::-1, :, 0], 90)])
    result = glscluster.cluster(pixels, k=5)

    def over(ground, rgba):
        return ground + (luma(rgba) - ground) * (rgba[..., 3] / 255)

    pairs = [(over(ground, pixels), over(ground, result.picture)) for ground in (0, 255)]
    assert_likeness(measured(pixels, result), *pairs)


def test_excluded_pixels_are_left_out():
    pixels = photo()
    labels, truth = (luma(pixels) // 64).astype(int), segments(pixels.shape[:2], 6, 0)
    cropped = measured(pixels[:, :90], labels[:, :90], truth=truth[:, :90])
    unlabelled = np.where(np.arange(pixels.shape[1]) < 90, truth, -1)
    assert measured(pixels, labels, truth=unlabelled)["bde"] == pytest.approx(cropped["bde"])
    labels[:, 90:] = -1
    masked = measured(pixels, labels, truth=truth)
    for name, margin in (("ssim", 1e-6), ("bde", 1e-6), ("fsim", 0.02)):
        assert masked[name] == pytest.approx(cropped[name], abs=margin)
    labels[::5, ::5] = -1
    assert measured(pixels, labels)["ssim"] is None


@pytest.mark.parametrize("shape", [(1, 1), (1, 40), (40, 10)])
def test_a_tiny_image_has_only_boundaries(shape):
    labels = segments(shape, 3, 0)
    metrics = measured(photo()[: shape[0], : shape[1]], labels, truth=labels)
    assert (metrics["ssim"], metrics["fsim"], metrics["bde"]) == (None, None, 0)


def test_flat_images_flat_pictures_and_strays():
    one_cluster = np.zeros(photo().shape[:2], int)
    flat = measured(np.full_like(photo(), 77), one_cluster)
    assert (flat["ssim"], flat["fsim"]) == (1, None)
    assert 0 < measured(photo(), one_cluster)["fsim"] < 0.6
    with_stray = photo() / 255
    with_stray[30, 30] = 1e15
    measured(with_stray, one_cluster)


@pytest.mark.parametrize("counts", [(5, 7), (1, 4), (40, 1), (1, 1)])
def test_bde_and_gce_are_averaged_over_the_references(counts):
    shape = 23, 31
    labels, truths = segments(shape, counts[0], 1), [segments(shape, counts[1], n) for n in (2, 3)]
    metrics = measured(photo()[:23, :31], labels, truth=truths)
    for name, twin in (("bde", twins.bde), ("gce", twins.gce)):
        assert metrics[name] == pytest.approx(np.mean([twin(labels, each) for each in truths]))


@pytest.mark.parametrize("wanted_share", [0.02, 1])
@pytest.mark.parametrize("share", [0, 0.002, 0.3])
def test_distances_equal_scipys(share, wanted_share):
    labels, wanted = np.random.default_rng(0).random((2, 70, 130)) < [[[share]], [[wanted_share]]]
    labels[69, 3] = True
    boundary = Boundary(labels, None)
    expected = distance_transform_edt(~boundary.marked)[wanted].mean()
    assert boundary.mean_distance_from(wanted) == pytest.approx(expected, rel=1e-7)


@pytest.mark.parametrize("side", [3, 11])
def test_whole_windows_equal_scipys(side):
    included = np.random.default_rng(0).random((40, 50)) > 0.01
    inner = slice(side // 2, -(side // 2))
    expected = minimum_filter(included, side)[inner, inner]
    np.testing.assert_array_equal(similarity.whole_windows(included, side), expected)


def test_threads_share_what_was_prepared():
    results = [glscluster.cluster(photo(), k=k) for k in (2, 3, 4, 5)] * 3
    arguments = [each.labels for each in results], [each.centers for each in results]
    measures = PictureMeasures(read_image(photo(), ReadingOptions()))
    with ThreadPoolExecutor(4) as pool:
        assert list(pool.map(measures.of, *arguments)) == list(map(measures.of, *arguments))


def test_evaluate_prints_them(call):
    save("cup.png", photo())
    save("truth.png", segments(photo().shape[:2], 5, 0).astype(np.uint8))
    command = "evaluate cup.png -k 2-3 --truth truth.png"
    own, against = call(command).out.split("Against the references")
    assert {"SSIM", "FSIM"} <= set(own.split())
    assert {"GCE", "BDE"} <= set(against.split())
    header = call(f"{command} --format csv").out.splitlines()[0]
    assert header.endswith("ssim,fsim,rand,adjusted_rand,voi,covering,gce,bde")
