from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from PIL import Image, ImageDraw, ImageFilter

import glscluster
from glscluster.core.options import METHODS
from tests.samples import photo, save, stripes

SPACES = ["rgb", "lab", "oklab"]


def logo(shadow=150):
    """A red disc with a smooth edge, a white square in it, and a soft shadow."""
    shade, under = Image.new("L", (100, 100)), Image.new("RGBA", (100, 100))
    ImageDraw.Draw(shade).ellipse((25, 27, 82, 85), fill=shadow)
    under.putalpha(shade.filter(ImageFilter.GaussianBlur(5)))
    shape = Image.new("RGBA", (400, 400))
    ImageDraw.Draw(shape).ellipse((70, 70, 300, 300), fill="#e63946")
    ImageDraw.Draw(shape).rectangle((140, 140, 231, 231), fill="white")
    return np.array(Image.alpha_composite(under, shape.reduce(4)))


def over_black_and_white(pixels):
    alpha = pixels[..., 3:] / 255
    return np.concatenate([pixels[..., :3] * alpha + back * (1 - alpha) for back in (0, 255)], -1)


def psnr(one, other):
    squares = (over_black_and_white(one) - over_black_and_white(other)) ** 2
    return 10 * np.log10(255**2 / squares.mean())


def read(path):
    with Image.open(path) as image:
        return np.array(image.convert("RGBA"))


@pytest.mark.parametrize("space", SPACES)
@pytest.mark.parametrize("k", [4, 16, "auto"])
def test_the_psnr_is_that_of_the_written_picture(ok, k, space):
    save("logo.png", pixels := logo())
    (summary,) = ok(f"cluster logo.png -k {k} --color-space {space} -o out.png")
    picture = read("out.png")
    shown = picture[..., 3] > 0
    assert summary["excluded_pixels"] == (~shown).sum()
    assert summary["metrics"]["psnr"] == pytest.approx(psnr(pixels[shown], picture[shown]), abs=0.1)
    assert psnr(pixels, picture) > (36 if k == 16 else 26)


@pytest.mark.parametrize("alpha", [5, 16, 128, 250])
def test_a_uniformly_translucent_image_has_the_colours_of_the_opaque_one(alpha):
    colours = photo()
    result = glscluster.cluster(np.insert(colours, 3, alpha, axis=2), k=4)
    assert (result.picture[..., 3] == alpha).all()
    assert_allclose(result.centers, glscluster.cluster(colours, k=4).centers, atol=2)


def test_hidden_colour_changes_nothing():
    pixels, painted = logo(), logo()
    painted[pixels[..., 3] < 16, :3] = 0, 255, 0
    assert_array_equal(*(glscluster.cluster(each, k=8).picture for each in (pixels, painted)))


@pytest.mark.parametrize("space", SPACES)
def test_a_cut_out_has_no_dark_fringe(space):
    pixels = logo(shadow=0)
    pixels[pixels[..., 3] > 0, :3] = 250, 220, 90
    centres = glscluster.cluster(pixels, k=4, color_space=space).centers
    assert_allclose(centres, [[250, 220, 90]] * 4, atol=6)


@pytest.mark.parametrize("space", SPACES)
@pytest.mark.parametrize("k", [1, 2, 4, 16])
def test_solid_shapes_stay_opaque_and_get_no_holes(k, space):
    pixels = logo()
    picture = glscluster.cluster(pixels, k=k, color_space=space).picture
    assert picture[pixels[..., 3] == 255, 3].min() == 255


def test_clusters_go_from_dark_to_light_whatever_their_opacity():
    colours = [0, 0, 255, 255], [90, 90, 90, 255], [0, 255, 0, 40]
    assert glscluster.cluster(stripes(*colours), k=3).palette.rgba[:3].tolist() == list(colours)


@pytest.mark.parametrize(
    "options",
    [{"method": name} for name in METHODS] + [{"objective": name} for name in ("cf1", "db")],
    ids=str,
)
def test_every_search_finds_the_shadow(options):
    pixels = logo()
    result = glscluster.cluster(pixels, k=5, effort="fast", **options)
    assert result.counts.min() > 0
    assert psnr(pixels, result.picture) > 26


def test_sixteen_bits_give_the_same_picture():
    pixels = logo()
    shallow, deep = (glscluster.cluster(each, k=4) for each in (pixels, pixels * np.uint16(257)))
    assert_allclose(shallow.picture, deep.picture, atol=1)


def test_grey_with_alpha(ok):
    Image.fromarray(logo()).convert("LA").save("grey.png")
    ok("cluster grey.png -k 16 -o out.png")
    assert np.ptp(read("out.png")[..., :3], axis=2).max() == 0
    assert psnr(read("grey.png"), read("out.png")) > 36


@pytest.mark.parametrize("suffix", ["json", "hex", "css"])
def test_a_saved_palette_carries_alpha(ok, suffix):
    save("logo.png", logo())
    ok(f"cluster logo.png -k 6 -o first.png --save-palette saved.{suffix}")
    ok(f"cluster logo.png --palette saved.{suffix} -o second.png")
    first, second = read("first.png"), read("second.png")
    assert (first != second).any(axis=2).mean() <= (0 if suffix == "json" else 0.01)


@pytest.mark.parametrize("shadow", [0, 150])
def test_evaluate_agrees(ok, shadow):
    save("logo.png", logo(shadow))
    (made,) = ok("cluster logo.png -k 2 -o out.png")
    (scored,) = ok("evaluate logo.png out.png")
    assert scored["metrics"]["psnr"] == pytest.approx(made["metrics"]["psnr"])


def test_a_palette_shared_by_translucent_and_opaque_images(ok):
    save("in/logo.png", pixels := logo())
    save("in/photo.png", photo())
    ok("cluster in -k 24 --shared-palette -o out")
    first, second = (read(next(Path("out").glob(f"{name}*.png"))) for name in ("logo", "photo"))
    assert psnr(pixels, first) > 33
    assert second[..., 3].min() == 255
