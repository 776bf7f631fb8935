"""Small inputs that the tests make for themselves."""

import csv
from pathlib import Path

import imagecodecs
import numpy as np
from PIL import Image

from glscluster.measures.formulas import MEASURES

ROOT = Path(__file__).parent.parent
RED, GREEN, BLUE = (220, 30, 30), (30, 200, 60), (20, 40, 200)


def photo(name="coffee.png", step=5):
    return np.asarray(Image.open(ROOT / "sample_images" / name).convert("RGB"))[
        ::step, ::step
    ].copy()


def stripes(*colours, dtype=np.uint8, width=10, height=12):
    return np.array(colours, dtype).repeat(width, axis=0)[None].repeat(height, axis=0)


def noisy(pixels, seed=0, deviation=3):
    noise = np.random.default_rng(seed).normal(0, deviation, pixels.shape)
    return (pixels + noise).round().clip(0, 255).astype(np.uint8)


def save(path, pixels, **options):
    path = Path(path)
    path.parent.mkdir(parents=True, exist_ok=True)
    Image.fromarray(pixels).save(path, **options)
    return path


def rows(path):
    with Path(path).open(encoding="utf-8-sig", newline="") as file:
        return list(csv.DictReader(file))


def tallied(metrics):
    """Those of `evaluate`'s measures that every command reports."""
    return {name: metrics[name] for name in MEASURES}


def snapshot(folder):
    """Every visible file's bytes, but the rows of `metrics.csv` without their times."""
    folder = Path(folder)
    files = {
        path.relative_to(folder).as_posix(): path.read_bytes()
        for path in folder.rglob("*")
        if path.is_file() and path.name != ".glscluster.lock"
    }
    if "metrics.csv" in files:
        files["metrics.csv"] = [row | {"seconds": ""} for row in rows(folder / "metrics.csv")]
    return files


def wide_gamut_profile():
    """Adobe RGB's primaries and gamma."""
    return imagecodecs.cms_profile("adobergb")
