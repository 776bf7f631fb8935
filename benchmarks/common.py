"""Timing, images and printing for all the benchmarks."""

import argparse
import statistics
import subprocess
import time
from pathlib import Path

import numpy as np
from PIL import Image

from glscluster.reports.tables import Cell, Table, as_markdown

SAMPLES = Path(__file__).parent.parent / "sample_images"


def parser_for(description):
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("images", nargs="?", type=Path, default=SAMPLES, help="a folder of photos")
    return parser


def numbers(text):
    return [int(part) for part in text.split(",")]


def photo_paths(folder):
    return sorted(
        path for path in folder.iterdir() if path.suffix.lower() in (".png", ".jpg", ".jpeg")
    )


def load(path):
    return np.asarray(Image.open(path).convert("RGB"))


def timed(function, *, seconds=0.4):
    """The median time of as many calls as fit in `seconds`, and the first call's result."""
    time.sleep(0.15)  # The last contestant's OpenMP and BLAS threads spin for a while.
    times, results = [], []
    while sum(times) < seconds:
        started = time.perf_counter()
        result = function()
        times.append(time.perf_counter() - started)
        results = results or [result]
    return statistics.median(times), results[0]


def run_command(*words, **options):
    return subprocess.run(list(map(str, words)), check=True, capture_output=True, **options)


def mean_squared_error(pixels, centres, labels):
    rebuilt = np.asarray(centres, float)[np.ravel(labels)]
    return float(((pixels.reshape(rebuilt.shape) - rebuilt) ** 2).sum(axis=1).mean())


def show(title, headers, rows):
    print(
        as_markdown([Table(title, headers, [[Cell(str(text)) for text in row] for row in rows])]),
        flush=True,
    )
