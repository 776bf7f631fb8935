"""Synthetic pictures whose colours are known."""

import io

import numpy as np
from PIL import Image, ImageDraw, ImageFont
from scipy.ndimage import gaussian_filter

WIDTH, HEIGHT = 360, 240


def distinct_colours(rng, k, gap, low=15, high=240):
    colours = []
    while len(colours) < k:
        colour = rng.uniform(low, high, 3)
        if all(np.linalg.norm(colour - other) >= gap for other in colours):
            colours.append(colour)
    return np.array(colours)


def regions(rng, k, scale):
    """Voronoi patches or soft blobs, with every class on at least 2% of the pixels."""
    y, x = np.mgrid[: int(HEIGHT * scale), : int(WIDTH * scale)] / scale
    while True:
        sites = rng.random((k * rng.integers(1, 4), 2)) * (HEIGHT, WIDTH)
        wobble = rng.uniform(0, 15)
        wy, wx = y + wobble * np.sin(x / 23), x + wobble * np.sin(y / 19)
        labels = np.argmin([(wy - sy) ** 2 + (wx - sx) ** 2 for sy, sx in sites], axis=0) % k
        if np.bincount(labels.ravel(), minlength=k).min() > 0.02 * labels.size:
            return labels


def photographed(rng, picture, noise, blur, shading, quality):
    y, x = np.mgrid[-1 : 1 : picture.shape[0] * 1j, -1 : 1 : picture.shape[1] * 1j]
    angle = rng.uniform(0, 2 * np.pi)
    light = 1 + shading * (np.cos(angle) * x + np.sin(angle) * y)
    picture = gaussian_filter(picture * light[..., None], (blur, blur, 0))
    pixels = (picture + rng.normal(0, noise, picture.shape)).round().clip(0, 255).astype(np.uint8)
    if quality is None:
        return pixels
    jpeg = io.BytesIO()
    Image.fromarray(pixels).save(jpeg, "JPEG", quality=quality)
    return np.asarray(Image.open(jpeg))


def scene(seed, scale=1):
    """A picture with noise, blur, shading and JPEG in random amounts, and its k from 1 to 10."""
    rng, k = np.random.default_rng(seed), 1 + seed % 10
    colours = distinct_colours(rng, k, gap=50)
    noise, blur, shading = rng.uniform(0, 10), rng.uniform(0, 2), rng.uniform(0, 0.12)
    quality = [None, 95, 85, 70][rng.integers(4)]
    picture = colours[regions(rng, k, scale)]
    return photographed(rng, picture, noise, blur * scale, shading, quality), k


def pale_scene(seed):
    """Two to four colours as little as 12 levels apart, all near white."""
    rng, k = np.random.default_rng(seed), 2 + seed % 3
    picture = distinct_colours(rng, k, gap=12, low=220, high=245)[regions(rng, k, 1)]
    return photographed(rng, picture, rng.uniform(0.5, 2), 1, 0.004, [None, 95][seed % 2]), k


def patch_scene(seed):
    """One to four large colours, and another on 1% of the pixels."""
    rng, k = np.random.default_rng(seed), 2 + seed % 4
    labels = regions(rng, k - 1, 1)
    top, left = rng.integers(200, size=2)
    labels[top : top + 29, left : left + 30] = k - 1
    picture = distinct_colours(rng, k, gap=70)[labels]
    return photographed(rng, picture, rng.uniform(1, 8), 1, 0.06, [None, 90][seed // 4 % 2]), k


def drawing(seed):
    """Anti-aliased text or thin lines, in one or two inks on paper."""
    rng, inks = np.random.default_rng(seed), 1 + seed % 2
    palette = [(20, 20, 25), [(200, 30, 30), (30, 70, 200)][rng.integers(2)]][:inks]
    oversampling = int(rng.choice([1, 3]))
    size = np.array([WIDTH, HEIGHT]) * oversampling
    page = Image.new("RGB", tuple(size), (250, 248, 240))
    pen = ImageDraw.Draw(page)
    if seed // 2 % 2:
        height = int(rng.integers(11, 26)) * oversampling
        for line, top in enumerate(range(4, size[1] - height, int(1.4 * height))):
            words = "Sphinx of black quartz, judge my vow. " * 3
            pen.text((6, top), words, palette[line % inks], ImageFont.load_default(height))
    else:
        for line in range(24):
            ends = (rng.random((2, 2)) * size).ravel().tolist()
            pen.line(ends, palette[line % inks], int(rng.integers(1, 3)) * oversampling)
    picture = np.asarray(page.reduce(oversampling), float)
    quality = [None, None, 92][rng.integers(3)]
    return photographed(rng, picture, rng.choice([0, 3]), 0, 0, quality), 1 + inks


def dot_scene(seed):
    """Two to five large colours, and another in a disc on 0.05% to 0.4% of the pixels."""
    rng, k = np.random.default_rng(seed), 3 + seed % 4
    labels, (y, x) = regions(rng, k - 1, 1), np.mgrid[:HEIGHT, :WIDTH]
    down, across = rng.uniform(20, 220, 2)
    area = 0.0005 * 8 ** rng.random() * labels.size
    labels[np.pi * ((y - down) ** 2 + (x - across) ** 2) < area] = k - 1
    picture = distinct_colours(rng, k, gap=90)[labels]
    return photographed(rng, picture, rng.choice([0, 3]), 0.4, 0, None), k


def field(seed, ground=(85, 85, 80), things=(55, 125, 50)):
    """Rough ground in sun and shade, with 4% of it covered in another hue; and that cover."""
    rng = np.random.default_rng(seed)
    cover, clods, grit = (gaussian_filter(rng.normal(size=(HEIGHT, WIDTH)), s) for s in (6, 4, 1))
    mask = cover > np.quantile(cover, 0.96)
    light = 1 + 0.3 * clods / clods.std() + 0.1 * grit / grit.std()
    light = np.where(mask, (1 + light) / 2, light)
    picture = np.where(mask[..., None], things, ground) * light[..., None]
    return photographed(rng, picture, 2, 0.5, 0, None), mask


def blank(seed):
    """One colour with noise, shading and JPEG, or grey counts of photons."""
    if seed % 4:
        return scene(10 * seed)
    rng = np.random.default_rng(seed)
    return rng.poisson(np.geomspace(2, 2000, 7)[seed % 7], (HEIGHT, WIDTH)).astype(np.uint16), 1


def dusty_scene(seed):
    """Two to five colours, and three specks of one to four pixels that are no classes."""
    rng = np.random.default_rng(seed)
    k = 2 + seed % 4
    colours = distinct_colours(rng, k + 3, gap=70)
    picture = colours[regions(rng, k, 1)]
    for colour in colours[k:]:
        top, left = rng.integers(200, size=2)
        picture[top : top + rng.integers(1, 3), left : left + rng.integers(1, 3)] = colour
    return photographed(rng, picture, 3, 0, 0, None), k


def page(mark, colour):
    """A page with a navy bar, black text, and one small `mark` of another colour; and its mask."""
    picture = Image.new("RGB", (900, 600), "white")
    pen = ImageDraw.Draw(picture)
    pen.font = ImageFont.load_default(15)
    pen.rectangle((0, 0, 900, 60), (30, 50, 90))
    for top in range(100, 500, 22):
        pen.text((220, top), "Sphinx of black quartz, judge my vow. " * 2, (30, 30, 30))
    unmarked = np.asarray(picture, int)
    if mark == "button":
        pen.rounded_rectangle((600, 530, 680, 557), 6, colour)
        pen.text((615, 536), "Buy now", "white")
    elif mark == "dot":
        pen.ellipse((300, 540, 320, 560), colour)  # 0.06% of the page.
    elif mark == "line":
        pen.line((200, 580, 880, 510), colour, 2)
    else:
        pen.text((600, 536), mark, colour)
    pixels = np.asarray(picture)
    return pixels, np.abs(pixels - unmarked).sum(axis=2) > 200


def spots(side, count, background, peak, dtype, seed=0):
    """A few soft spots in counts of photons, and where they are over a quarter of their peak."""
    rng = np.random.default_rng(seed)
    light = np.zeros((side, side))
    light[tuple(rng.integers(20, side - 20, (2, count)))] = 1
    light = gaussian_filter(light, 3)
    light /= light.max()
    return rng.poisson(background + peak * light).astype(dtype), light > 0.25


def map_scene(seed):
    """Four stripes of flat colour, and a smooth disc of a fifth on 0.06% of the picture."""
    rng = np.random.default_rng(seed)
    *colours, rare = distinct_colours(rng, 5, gap=80).astype(np.uint8)
    picture = Image.fromarray(np.tile(np.repeat(colours, 450, axis=0), (1200, 1, 1)))
    left, top = rng.integers(50, 1100, 2).tolist()
    ImageDraw.Draw(picture).ellipse((left, top, left + 40, top + 40), tuple(rare.tolist()))
    return np.asarray(picture.reduce(3)), 5


def lit_wall(seed):
    """One colour in 16 bits, under light that changes by up to a tenth, along a line or a curve."""
    rng = np.random.default_rng(seed)
    y, x = np.mgrid[-1:1:200j, -1:1:200j]
    angle = rng.uniform(0, 2 * np.pi)
    change = np.cos(angle) * x + np.sin(angle) * y if seed % 2 else 1 - x * x - y * y
    light = 1 + rng.uniform(0.02, 0.1) * change
    return (rng.uniform(10_000, 50_000, 3) * light[..., None]).astype(np.uint16), 1


def with_sticker(pixels, colour):
    """The picture with a square of this colour on 0.1% of it, and the square's mask."""
    mask = np.zeros(pixels.shape[:2], bool)
    side = round((0.001 * mask.size) ** 0.5)
    mask[40 : 40 + side, 40 : 40 + side] = True
    return np.where(mask[..., None], np.array(colour, np.uint8), pixels), mask


def overlap(labels, mask):
    """The intersection over union of the mask with the clusters that lie mostly in it."""
    flat = labels.ravel()
    found = (2 * np.bincount(flat, mask.ravel()) > np.bincount(flat))[labels]
    return (found & mask).sum() / (found | mask).sum()
