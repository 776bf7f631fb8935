"""Images too large for memory, beside decoding them once; a map beside the script it replaces."""

import argparse
import itertools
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
from glscluster.image.formats.grids import Grid
from glscluster.labels.records import Provenance, Record
from glscluster.labels.tiff import LabelTiff
from glscluster.labels.tiles import LabelTiles
from glscluster.parallel.limits import available_cores

PROGRAM = (sys.executable, "-m", "glscluster")
TILE = 512
GRID = {"crs": "EPSG:32633", "transform": rasterio.Affine(10, 0, 4e5, 0, -10, 5e6)}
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
    """Yield encoded tiles cut from the mirrored pixels, each with fresh noise."""
    rng = np.random.default_rng(0)
    mirrored = np.pad(pixels, [(0, TILE), (0, TILE), (0, 0)], "symmetric")
    for top, left in rng.integers(pixels.shape[:2], size=(count, 2)):
        tile = mirrored[top : top + TILE, left : left + TILE]
        yield encode(tile + rng.integers(noise, size=tile.shape, dtype=tile.dtype))


def write_tiled(path, shape, dtype, tiles, **options):
    """Write a TIFF that cycles through these encoded tiles, and return its path."""
    count = -(-shape[0] // TILE) * -(-shape[1] // TILE)
    content = (tiles[n % len(tiles)] for n in range(count))
    tifffile.imwrite(
        path, content, shape=shape, dtype=dtype, tile=(TILE, TILE), bigtiff=True, **options
    )
    return path


def load_bands(path):
    """Return a photograph's or a TIFF's samples as (height, width, bands)."""
    bands = tifffile.imread(path) if path.suffix == ".tif" else load(path)
    return np.moveaxis(bands, np.argmin(bands.shape), 2)


def place(path):
    """Put the TIFF on a UTM grid, which makes it a map, and return its path."""
    with warnings.catch_warnings(action="ignore"), rasterio.open(path, "r+") as dataset:
        dataset.crs = GRID["crs"]
        dataset.transform = GRID["transform"]
    return path


def make_slide(path, photo, side):
    """Write a square of JPEG tiles cut from the photograph."""
    tiles = list(tiles_of(photo, 1, lambda tile: imagecodecs.jpeg8_encode(tile, 80)))
    options = {"compression": "jpeg", "photometric": "ycbcr", "subsampling": (2, 2)}
    return write_tiled(path, (side, side, 3), "u1", tiles, **options)


def make_scene(path, bands, side, count):
    """Write a map of `count` bands of about 12 bits, which are mixtures of `bands`."""
    mixing = np.random.default_rng(0).dirichlet(np.full(bands.shape[2], 0.3), count).T
    mixed = (bands @ mixing * (4000 / bands.max())).astype("u2")
    tiles = list(tiles_of(mixed, 16, imagecodecs.deflate_encode))
    options = {"compression": "zlib", "photometric": "minisblack", "planarconfig": "contig"}
    return place(write_tiled(path, (side, side, count), "u2", tiles, **options))


def decoding_time(path):
    """Return the seconds that tifffile takes to decode every tile once, on all cores."""
    started = time.perf_counter()
    with tifffile.TiffFile(path) as tiff, ThreadPoolExecutor(available_cores()) as threads:
        page = tiff.pages.first
        spans = page.dataoffsets, page.databytecounts
        for batch in tiff.filehandle.read_segments(*spans, buffersize=1 << 25, flat=False):
            list(threads.map(lambda segment: page.decode(*segment)[2], batch))
    return time.perf_counter() - started


def run_scenes(arguments, work):
    """Time the command on each large image, beside decoding it and beside any baseline."""
    photo = load(arguments.slide)
    bands = load_bands(arguments.scene)
    programs = {"out": PROGRAM}
    if arguments.baseline:
        path_setting = f"PYTHONPATH={arguments.baseline}"
        programs["old"] = ("env", path_setting, sys.executable, "-P", "-m", "glscluster")
    # A low limit makes even a shrunk image stream.
    options = (arguments.command, "-k", 6, "--max-pixels", 1000)
    commands = [(*program, *options, "-o", work / name) for name, program in programs.items()]
    warm_up = (make_scene(work / "a.tif", bands, 600, 10), make_slide(work / "b.tif", photo, 600))
    for command, path in itertools.product(commands, warm_up):
        run_command(*command, path)

    rows = []
    for name, side, make in (
        ("RGB slide", 22_400, lambda path, side: make_slide(path, photo, side)),
        ("RGB slide", 44_800, lambda path, side: make_slide(path, photo, side)),
        ("JPEG orthophoto", 22_400, lambda path, side: place(make_slide(path, photo, side))),
        ("Scene of 10 bands", 10_980, lambda path, side: make_scene(path, bands, side, 10)),
    ):
        side //= arguments.shrink
        path = make(work / "large.tif", side)
        decoding = decoding_time(path)
        seconds, peak = time_and_peak(*commands[0], path)
        row = [f"{name}, {side:,} x {side:,}", f"{seconds:.1f}", f"{peak:.0f}"]
        row.append(f"{seconds / decoding:.1f}")
        if arguments.baseline:
            row.append(f"{seconds / time_and_peak(*commands[1], path)[0]:.2f}")
        rows.append(row)
    headers = ["", "Seconds", "Peak MB", "Over decoding the tiles", "Over the baseline"]
    show("Scenes", headers[: len(rows[0])], rows)


def run_script(arguments, work):
    """Time the command on a map that is read whole, beside the usual script."""
    side = 4000 // arguments.shrink
    path = make_scene(work / "whole.tif", load_bands(arguments.scene), side, 6)
    command = (*PROGRAM, arguments.command, "-k", 6, "-o", work / "whole", path)
    ours = min(time_and_peak(*command)[0] for _ in range(3))
    theirs, _ = time_and_peak(sys.executable, "-c", SCRIPT, path, work / "script.tif")
    row = [f"{side:,} x {side:,} x 6 bands", f"{ours:.2f}", f"{theirs:.1f}", f"{theirs / ours:.1f}"]
    show("A map", ["", "glscluster, s", "rasterio and KMeans, s", "Times faster"], [row])


def run_writers(arguments, work):
    """Time our writing of a label map, with its overviews, beside GDAL's."""
    side = 8192 // arguments.shrink
    bands = load_bands(arguments.scene).sum(axis=2)
    labels = np.digitize(bands, np.quantile(bands, np.arange(1, 6) / 6)).astype("u1")
    labels = np.pad(labels, [(0, side)] * 2, "symmetric")[:side, :side].copy()
    colours = np.zeros((6, 3), "u1")
    grid = Grid(GRID["crs"], GRID["transform"], labels.shape)

    def ours():
        levels = LabelTiles.of(labels).with_overviews()
        with (work / "ours.tif").open("wb") as file:
            LabelTiff(levels, colours, grid, Record(Provenance())).write(file)
        return len(levels)

    def gdals():
        profile = {"width": side, "height": side, "count": 1, "dtype": "uint8", "nodata": 6}
        profile |= {"compress": "deflate", "zlevel": 1, "tiled": True, "num_threads": "all_cpus"}
        with rasterio.open(work / "gdal.tif", "w", **profile, **GRID) as dataset:
            dataset.write(labels, 1)
            dataset.build_overviews([4**level for level in range(1, level_count)])

    our_seconds, level_count = timed(ours)
    gdal_seconds, _ = timed(gdals)
    with rasterio.open(work / "ours.tif") as written:
        assert np.array_equal(written.read(1), labels)
    row = [f"{side:,} x {side:,}", f"{our_seconds:.3f}", f"{gdal_seconds:.3f}"]
    show("Writing a label map", ["", "glscluster, s", "GDAL, s"], [row])


def main():
    parts = {"scenes": run_scenes, "script": run_script, "writers": run_writers}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--slide", type=Path, default=Path("sample_images/tissue.png"))
    parser.add_argument("--scene", type=Path, default=Path("sample_images/coffee.png"))
    parser.add_argument("--command", default="cluster")
    parser.add_argument("--baseline", type=Path, help="a checkout of another version, to time too")
    parser.add_argument("--shrink", type=int, default=1, help="divide every side by this")
    parser.add_argument("--only", choices=parts)
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        for name in [arguments.only] if arguments.only else parts:
            parts[name](arguments, Path(folder))


if __name__ == "__main__":
    main()
