"""Images too large for memory, beside decoding them once; a map beside the script it replaces."""

import argparse
import sys
import tempfile
import time
import warnings
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import imagecodecs
import numpy as np
import rasterio
import tifffile

from benchmarks.commands import time_and_peak
from benchmarks.common import load, run_command, show, timed
from glscluster.parallel.threads import available_cores

PROGRAM = (sys.executable, "-m", "glscluster")
TILE = 512
SCRIPT = """
import sys, rasterio
from sklearn.cluster import KMeans
with rasterio.open(sys.argv[1]) as source:
    bands, profile = source.read(), source.profile
rows = bands.reshape(len(bands), -1).T.astype("float32")
labels = KMeans(6, n_init=1, random_state=0).fit_predict(rows)
with rasterio.open(sys.argv[2], "w", **profile | {"count": 1, "dtype": "uint8"}) as target:
    target.write(labels.reshape(1, *bands.shape[1:]).astype("uint8"))
"""


def tiles_of(pixels, noise, encode, count=61):
    """Different tiles cut from the pixels, mirrored to be large enough, and with fresh noise."""
    rng = np.random.default_rng(0)
    mirrored = np.pad(pixels, [(0, TILE), (0, TILE), (0, 0)], "symmetric")
    for top, left in rng.integers(pixels.shape[:2], size=(count, 2)):
        tile = mirrored[top : top + TILE, left : left + TILE]
        yield encode(tile + rng.integers(noise, size=tile.shape, dtype=tile.dtype))


def write_tiled(path, shape, dtype, tiles, **options):
    count = -(-shape[0] // TILE) * -(-shape[1] // TILE)
    content = (tiles[n % len(tiles)] for n in range(count))
    tifffile.imwrite(
        path, content, shape=shape, dtype=dtype, tile=(TILE, TILE), bigtiff=True, **options
    )
    return path


def make_slide(path, photo, height, width):
    tiles = list(tiles_of(photo, 1, lambda tile: imagecodecs.jpeg8_encode(tile, 80)))
    options = {"compression": "jpeg", "photometric": "ycbcr", "subsampling": (2, 2)}
    return write_tiled(path, (height, width, 3), "u1", tiles, **options)


def make_scene(path, bands, side, count):
    """`bands` mixed into `count` of 12 bits or so, on a UTM grid."""
    mixing = np.random.default_rng(0).dirichlet(np.full(bands.shape[2], 0.3), count).T
    mixed = (bands @ mixing * (4000 / bands.max())).astype("u2")
    tiles = list(tiles_of(mixed, 16, imagecodecs.deflate_encode))
    options = {"compression": "zlib", "photometric": "minisblack", "planarconfig": "contig"}
    write_tiled(path, (side, side, count), "u2", tiles, **options)
    with warnings.catch_warnings(action="ignore"), rasterio.open(path, "r+") as file:
        file.crs, file.transform = "EPSG:32633", rasterio.Affine(10, 0, 4e5, 0, -10, 5e6)
    return path


def decoding_time(path):
    """Every tile once, on all cores, keeping none."""
    started = time.perf_counter()
    with tifffile.TiffFile(path) as tiff, ThreadPoolExecutor(available_cores()) as threads:
        page = tiff.pages.first
        spans = page.dataoffsets, page.databytecounts
        for batch in tiff.filehandle.read_segments(*spans, buffersize=1 << 25, flat=False):
            list(threads.map(lambda segment: page.decode(*segment)[2], batch))
    return time.perf_counter() - started


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--slide", type=Path, default=Path("sample_images/tissue.png"))
    parser.add_argument("--scene", type=Path, default=Path("sample_images/coffee.png"))
    parser.add_argument("--command", default="cluster")
    arguments = parser.parse_args()
    photo = load(arguments.slide)
    is_tiff = arguments.scene.suffix == ".tif"
    bands = tifffile.imread(arguments.scene) if is_tiff else load(arguments.scene)
    bands = np.moveaxis(bands, np.argmin(bands.shape), 2)
    with tempfile.TemporaryDirectory() as folder:
        work, rows = Path(folder), []
        command = (*PROGRAM, arguments.command, "-k", 6, "-o", work / "out")
        small = make_scene(work / "small.tif", bands, 4000, 6)
        for path in (small, make_slide(work / "warm.tif", photo, 600, 600)):
            run_command(*command, path, "--max-pixels", 10)
        for name, make in {
            "RGB slide, 0.5 gigapixels": lambda path: make_slide(path, photo, 20_000, 25_000),
            "RGB slide, 2 gigapixels": lambda path: make_slide(path, photo, 40_000, 50_000),
            "10,980 x 10,980 x 10 bands": lambda path: make_scene(path, bands, 10_980, 10),
        }.items():
            decoding = decoding_time(path := make(work / "large.tif"))
            reading, _ = timed(lambda: tifffile.imread(path, maxworkers=available_cores()).shape)
            seconds, peak = time_and_peak(*command, path)
            ratios = f"{seconds / reading:.1f}", f"{seconds / decoding:.1f}"
            rows.append([name, f"{seconds:.1f}", *ratios, f"{peak:.0f}"])
        headers = ["", "Seconds", "Over tifffile.imread", "Over decoding the tiles", "Peak MB"]
        show("Scenes", headers, rows)

        ours = min(time_and_peak(*command, small)[0] for _ in range(3))
        theirs, _ = time_and_peak(sys.executable, "-c", SCRIPT, small, work / "script.tif")
        row = ["4,000 x 4,000 x 6 bands", f"{ours:.2f}", f"{theirs:.1f}", f"{theirs / ours:.1f}"]
        show("A map", ["", "glscluster, s", "rasterio and KMeans, s", "Times faster"], [row])


if __name__ == "__main__":
    main()
