import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from numpy.testing import assert_allclose, assert_array_equal
from PIL import Image
from sklearn.cluster import KMeans
from sklearn.metrics import davies_bouldin_score

import glscluster
from glscluster import Palette
from glscluster.core.options import METHODS
from tests import naive
from tests.samples import BLUE, RED, photo, save, stripes

SHAPES = st.tuples(st.integers(1, 12), st.integers(1, 12), st.just(3))
IMAGES = arrays(np.uint8, SHAPES) | arrays(
    np.uint8, SHAPES, elements=st.integers(0, 2), fill=st.nothing()
)


def assert_sound(pixels, result, k):
    rows, labels = pixels.reshape(-1, 3), result.labels.ravel()
    assert (
        result.k
        == len(set(labels))
        == len(set(result.palette.hex))
        == min(k, len(np.unique(rows, axis=0)))
    )
    assert (np.diff(result.centers @ [299, 587, 114]) >= -1e-6).all()
    space = result.palette.space()
    distances = naive.squared_distances(space.inward(rows), space.inward(result.centers))
    assert_allclose(
        distances[np.arange(len(rows)), labels], distances.min(axis=1), rtol=1e-4, atol=1e-3
    )


@given(
    IMAGES,
    st.integers(1, 20),
    st.sampled_from(METHODS),
    st.sampled_from(["mse", "cf1", "db"]),
    st.booleans(),
    st.sampled_from(["rgb", "lab"]),
)
def test_any_image_gets_exactly_k_distinct_clusters_and_nearest_labels(
    pixels, k, method, objective, refine, space
):
    before = pixels.copy()
    result = glscluster.cluster(
        pixels,
        k,
        method=method,
        objective=objective,
        refine=refine,
        color_space=space,
        evaluations=60,
        population=6,
    )
    assert_sound(pixels, result, k)
    assert_array_equal(pixels, before)


@given(IMAGES, st.integers(1, 8))
def test_the_order_of_the_pixels_does_not_matter(pixels, k):
    shuffled = np.random.default_rng(0).permutation(pixels.reshape(-1, 3))[None]
    assert_array_equal(
        glscluster.cluster(pixels, k).centers, glscluster.cluster(shuffled, k).centers
    )


@pytest.mark.parametrize(
    "options", [{"k": 40}, {"k": 16, "objective": "cf1", "effort": "fast"}, {}]
)
def test_threads_change_nothing(options):
    one, many = (glscluster.cluster(photo(step=3), jobs=jobs, **options) for jobs in (1, 4))
    assert_array_equal(one.centers, many.centers)
    assert one.metrics == many.metrics


def test_measures_equal_a_plain_computation_from_the_written_png(tmp_path):
    result = glscluster.cluster(photo(), 5, weights=(0.1, 0.2, 0.7))
    result.save(tmp_path / "out.png")
    labels, rows = np.asarray(Image.open(tmp_path / "out.png")).ravel(), photo().reshape(-1, 3)
    assert result.metrics == pytest.approx(
        naive.measures(rows, labels, result.centers, (0.1, 0.2, 0.7)), rel=1e-12
    )
    assert result.metrics["db"] == pytest.approx(davies_bouldin_score(rows, labels), rel=1e-9)
    assert_array_equal(result.picture, np.asarray(Image.open(tmp_path / "out.png").convert("RGB")))


@pytest.mark.parametrize("k", [3, 8, 32])
@pytest.mark.parametrize("name", ["cat.png", "tissue.png"])
def test_the_error_is_no_higher_than_that_of_ten_starts(name, k):
    rows = photo(name).reshape(-1, 3).astype(float)
    theirs = KMeans(k, n_init=10, random_state=0).fit(rows).inertia_ / len(rows)
    assert glscluster.cluster(photo(name), k).metrics["mse"] <= 1.002 * theirs


@pytest.mark.parametrize("objective", ["cf1", "cf2", "cf3", "db"])
def test_direct_minimisation_beats_k_means_and_a_long_de_run(objective):
    def value(**options):
        return glscluster.cluster(photo(), 3, objective=objective, **options).metrics[objective]

    ours = value(refine=False)
    assert ours < value()
    assert ours < 1.01 * value(refine=False, method="de", evaluations=20_000)


def test_an_empty_centre_is_moved_with_a_notice():
    result = glscluster.cluster(photo(), 30, method="gpc", refine=False, evaluations=50)
    assert_sound(photo(), result, 30)
    assert "worst-served" in result.notices[0]


@pytest.mark.parametrize("space", ["lab", "oklab"])
def test_colour_spaces_leave_the_measures_in_rgb(space):
    rows = photo().reshape(-1, 3)
    result = glscluster.cluster(photo(), 6, color_space=space)
    assert_sound(photo(), result, 6)
    assert result.metrics == pytest.approx(
        naive.measures(rows, result.labels.ravel(), result.centers)
    )
    assert result.metrics["mse"] > glscluster.cluster(photo(), 6).metrics["mse"]


@pytest.mark.parametrize(
    "convert, unit",
    [
        (lambda pixels: pixels / 255, 1 / 255),
        (lambda pixels: pixels.astype(np.uint16) * 257, 257),
        (lambda pixels: pixels.astype(">u2") * 257, 257),
        (lambda pixels: pixels.astype(int), 1),
        (lambda pixels: pixels.astype(np.uint32), 1),
        (lambda pixels: pixels.tolist(), 1),
        (np.asfortranarray, 1),
        (Image.fromarray, 1),
    ],
)
def test_arrays_of_any_type_give_centres_in_their_own_units(convert, unit):
    plain, other = glscluster.cluster(photo(), 3), glscluster.cluster(convert(photo()), 3)
    assert_allclose(other.centers / unit, plain.centers, atol=0.2)
    assert other.metrics["mse"] == pytest.approx(plain.metrics["mse"], rel=1e-4)


def test_a_pillow_palette_image_gives_its_colours_and_a_masked_array_its_mask():
    pixels = stripes(RED, BLUE)
    assert_array_equal(
        glscluster.cluster(Image.fromarray(pixels).quantize(2), 2).centers, [BLUE, RED]
    )
    hidden = np.ma.masked_array(pixels, np.broadcast_to(pixels[..., :1] == RED[0], pixels.shape))
    assert_array_equal(glscluster.cluster(hidden, 2).centers, [BLUE])


@pytest.mark.parametrize(
    "options, words",
    [
        ({"k": 0}, "1 to 256"),
        ({"k": 2.5}, "whole number"),
        ({"method": "swarm"}, "gls-egpc"),
        ({"colour": 1}, "no option 'colour'"),
        ({"set": {"de.f": 0.5}}, "no method in use"),
        ({"set": {"de.g": 0.5}, "method": "de"}, "it has f, cr"),
        ({"set": {"de.cr": 7}, "method": "de"}, "from 0 to 1"),
        ({"population": 10, "evaluations": 5}, "from 10 "),
        ({"weights": (1, float("nan"), 0)}, "finite"),
        ({"range": (5, 5)}, "low to high"),
        ({"ignore_color": "white"}, "HEX"),
        ({"jobs": 0}, "at least 1"),
        ({"k": 3, "palette": "f00,00f"}, "2 colours"),
        ({"color_space": "rgb", "palette": Palette(np.eye(3), color_space="lab")}, "fitted in lab"),
    ],
)
def test_a_wrong_option_is_named(options, words):
    with pytest.raises(glscluster.OptionError, match=words):
        glscluster.cluster(photo(), **options)


@pytest.mark.parametrize(
    "image",
    [
        np.zeros(5),
        np.zeros((500, 3)),
        np.zeros((0, 4, 3)),
        np.zeros((3, 40, 50)),
        None,
        [[1], [1, 2]],
        np.full((2, 2), np.nan),
        "no such.png",
    ],
)
def test_a_wrong_image_is_an_input_error(image):
    with pytest.raises(glscluster.InputError):
        glscluster.cluster(image, 2)


def test_saving_never_replaces_the_input_or_a_foreign_file(tmp_path):
    source, other = save(tmp_path / "a.png", photo()), save(tmp_path / "b.png", photo())
    result = glscluster.cluster(source, 2)
    with pytest.raises(glscluster.OutputError, match="is an input"):
        result.save(source, force=True)
    with pytest.raises(glscluster.OutputError, match="force=True"):
        result.save(other)
    assert source.read_bytes() == other.read_bytes()
    result.save(other, force=True)
    result.save(other)
    assert Image.open(other).mode == "P"


def test_a_result_has_a_short_repr_and_a_notebook_view():
    result = glscluster.cluster(
        stripes(RED, BLUE),
        palette=glscluster.Palette(np.array([RED, BLUE], float), names=["<b>", ""]),
    )
    assert repr(result) == "Clustering(20x12, k=2, mse=0)"
    assert all(
        part in result._repr_html_() for part in ("data:image/png", "&lt;b&gt; 50.0%", "#1428c8")
    )


@pytest.mark.parametrize("method", ["de", "gpc", "ga"])
def test_k_means_goes_on_after_an_empty_centre_is_moved(method):
    rng = np.random.default_rng(0)
    bands = rng.random((40, 40, 1)) * np.linspace(100, 900, 30) + rng.normal(0, 5, (40, 40, 30))
    result = glscluster.cluster(bands, 8, method=method, evaluations=100)
    means = [bands[result.labels == cluster].mean(axis=0) for cluster in range(8)]
    assert_allclose(result.centers, means, atol=0.5)
