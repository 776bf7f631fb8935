"""`GLSKMeans` beside scikit-learn and faiss, on points of 1 to 200 features."""

import importlib.util
from pathlib import Path
from statistics import geometric_mean
from typing import NamedTuple

import numpy as np
import tifffile
from PIL import Image
from sklearn.cluster import KMeans
from sklearn.datasets import make_blobs

import glscluster
from benchmarks import peers
from benchmarks.common import (
    load,
    mean_squared_error,
    numbers,
    parser_for,
    photo_paths,
    show,
    timed,
)

BLOBS = "blobs"
BLOB_WIDTHS = (2, 4, 8, 16, 32, 64)
POSITION_RANGE = 128  # Of the longer side, beside 255 for a channel.


class Case(NamedTuple):
    kind: str
    name: str
    rows: np.ndarray


def band_cases(folder):
    for path in sorted(folder.glob("*.tif")):
        image = tifffile.imread(path)
        yield Case("bands", path.stem, image.reshape(-1, image.shape[-1]))


def photo_cases(folder):
    for path in photo_paths(folder):
        pixels = load(path)
        places = np.indices(pixels.shape[:2]) * POSITION_RANGE / max(pixels.shape)
        with_position = np.dstack([pixels, *places]).astype(np.float32)
        yield Case("position", path.stem, with_position.reshape(-1, 5))
        yield Case("grey", path.stem, np.reshape(Image.fromarray(pixels).convert("L"), (-1, 1)))


def blob_cases(seed=0):
    """Yield blobs that lie well apart, and blobs that overlap."""
    for width in BLOB_WIDTHS:
        for count, deviation in ((20, 1.0), (50, 4.0)):
            rows, _ = make_blobs(
                20_000, width, centers=count, cluster_std=deviation, random_state=seed + width
            )
            yield Case(BLOBS, f"{count} in {width} dimensions", rows.astype(np.float32))


def contestants():
    def ours(effort):
        return lambda rows, k: peers.estimator(glscluster.GLSKMeans(k, 0, effort=effort), rows)

    def scikit_learn(rows, k):
        return peers.estimator(KMeans(k, n_init=10, random_state=0), peers.floats(rows))

    everyone = {"normal": ours("normal"), "fast": ours("fast"), "KMeans": scikit_learn}
    return everyone | ({"faiss": peers.faiss_kmeans} if importlib.util.find_spec("faiss") else {})


def measure(prepare, rows, k):
    """Return the seconds from the array to its labels, and the error."""
    seconds, (centres, labels) = timed(prepare(rows, k), seconds=0.2)
    return seconds, mean_squared_error(rows, centres, labels)


def report(results, ours, peer):
    """Print one contestant's ratios to a peer's, for each kind of case.

    `results` has, for each case and k, its kind and each contestant's seconds and error.
    """
    kinds = dict.fromkeys(kind for kind, _ in results)
    groups = {kind: {kind} for kind in kinds} | {"all images": kinds.keys() - {BLOBS}}
    rows = []
    for title, members in groups.items():
        ratios = [np.divide(each[ours], each[peer]) for kind, each in results if kind in members]
        times, errors = np.transpose(ratios)
        speed = f"{1 / geometric_mean(times):.1f} ({1 / times.max():.1f})"
        rows.append([title, len(ratios), f"{errors.mean():.4f}", f"{errors.max():.4f}", speed])
    headers = ["", "Fits", "Mean error", "Worst error", "Times faster (least)"]
    show(f'effort="{ours}" over {peer}', headers, rows)


def deep_colour(path, ks):
    """Time a photograph, and the same with random low bytes, so that its colours differ."""
    pixels = load(path)
    noise = np.random.default_rng(0).integers(256, size=pixels.shape, dtype=np.uint16)
    deep = pixels * np.uint16(256) + noise
    rows = []
    for k in ks:
        for image in (pixels, deep):
            glscluster.cluster(image[::4], k).labels  # noqa: B018 (compiles)
        plain, slow = (
            timed(lambda: glscluster.cluster(image, k).labels, seconds=1)[0]
            for image in (pixels, deep)
        )
        rows.append([k, f"{1000 * plain:.0f}", f"{1000 * slow:.0f}", f"{slow / plain:.1f}"])
    show(f"{path.name}, from array to labels", ["k", "8-bit ms", "16-bit ms", "Ratio"], rows)


def main():
    parser = parser_for(__doc__)
    parser.add_argument("-k", type=numbers, default=[4, 8, 16, 64])
    parser.add_argument("--bands", type=Path, help="a folder of TIFFs with many bands")
    parser.add_argument("--deep", type=Path, help="only time this large photo at 8 and 16 bits")
    arguments = parser.parse_args()
    if arguments.deep:
        deep_colour(arguments.deep, arguments.k)
        return

    bands = band_cases(arguments.bands) if arguments.bands else ()
    everyone = contestants()
    results = []
    for kind, _, rows in (*bands, *photo_cases(arguments.images), *blob_cases()):
        everyone["normal"](rows, 8)()  # Compiles.
        everyone["fast"](rows, 8)()
        for k in arguments.k:
            results.append((kind, {name: measure(run, rows, k) for name, run in everyone.items()}))
    report(results, "normal", "KMeans")
    if "faiss" in everyone:
        report(results, "fast", "faiss")


if __name__ == "__main__":
    main()
