"""`GLSKMeans` beside one start of `KMeans` and faiss, on embeddings and descriptors.

Times are wall times with all cores allowed, so run it on an idle machine. The peak is that of a
fresh process which loads the rows and fits them at both efforts.

faiss brings its own OpenBLAS, which may not know a new processor and then runs at a third of its
speed. The kernels in use are printed; `OPENBLAS_CORETYPE` chooses them.
"""

import sys
import tempfile
from pathlib import Path
from statistics import geometric_mean

import numpy as np
from sklearn.cluster import KMeans
from threadpoolctl import threadpool_info, threadpool_limits

import glscluster
from benchmarks import peers
from benchmarks.commands import time_and_peak
from benchmarks.common import load, numbers, parser_for, photo_paths, show, timed

PATCH = 16
BRIEF_SECONDS = 0.5  # Threads may cost a peer more than they save it in so short a fit.
PAIRS = {"normal": "KMeans", "fast": "faiss"}
FIT_FILE = """
import sys, numpy, glscluster
rows = numpy.load(sys.argv[1])
for effort in ("normal", "fast"):
    glscluster.GLSKMeans(int(sys.argv[2]), 0, effort=effort).fit(rows)
"""


def embeddings(count, width, rng):
    """Unit vectors with a decaying spectrum, in 400 overlapping topics of very unequal sizes."""
    spectrum = np.arange(1, width + 1) ** -0.5
    themes = rng.normal(size=(25, width)) * spectrum
    topics = themes[rng.integers(25, size=400)] * 0.6 + rng.normal(size=(400, width)) * spectrum / 2
    shares = 1 / np.arange(3, 403)
    topic = rng.choice(400, count, p=shares / shares.sum())
    spread = rng.uniform(0.6, 1.2, 400)[topic, None] * spectrum**0.8 * 0.7
    rows = topics[topic] + rng.normal(size=(count, width)) * spread + 2 * themes[0]
    rotation = np.linalg.qr(rng.normal(size=(width, width))).Q.astype(np.float32)
    rows = rows.astype(np.float32) @ rotation
    return rows / np.linalg.norm(rows, axis=1, keepdims=True)


def isotropic(count, width, rng):
    """200 faint clusters in noise, with no direction that matters more than another."""
    centres = rng.standard_normal((200, width), np.float32) * 0.35
    return centres[rng.integers(200, size=count)] + rng.standard_normal((count, width), np.float32)


def patches(photos, count, rng):
    """Squares of 16 by 16 pixels, which have 768 values."""
    rows = []
    for pixels in photos:
        windows = np.lib.stride_tricks.sliding_window_view(pixels, (PATCH, PATCH, 3))[:, :, 0]
        places = rng.integers(windows.shape[:2], size=(count // len(photos) + 1, 2))
        rows.append(windows[*places.T].reshape(len(places), -1))
    return rng.permutation(np.vstack(rows))[:count].astype(np.float32)


def sift(photos, count, rng):
    """SIFT descriptors at random places, which have 128 values."""
    import cv2

    rows = []
    for pixels in photos:
        places = rng.uniform(8, np.array(pixels.shape[1::-1]) - 8, (count // len(photos) + 1, 2))
        keypoints = [cv2.KeyPoint(x, y, 3, 0) for x, y in places]
        rows.append(cv2.SIFT_create().compute(pixels, keypoints)[1])
    return rng.permutation(np.vstack(rows))[:count]


def data_sets(folder):
    """Return, by name, functions from a random generator to the rows."""
    photos = [load(path) for path in photo_paths(folder)[:20]]
    return {
        "embeddings-768": lambda rng: embeddings(20_000, 768, rng),
        "sift-128": lambda rng: sift(photos, 100_000, rng),
        "isotropic-768": lambda rng: isotropic(20_000, 768, rng),
        "patches-768": lambda rng: patches(photos, 20_000, rng),
        "embeddings-128": lambda rng: embeddings(100_000, 128, rng),
        "isotropic-128": lambda rng: isotropic(100_000, 128, rng),
    }


def contestants(rows, k):
    """Return, by name, functions that fit the rows and return centres and labels."""
    return {
        "normal": peers.estimator(glscluster.GLSKMeans(k, 0), rows),
        "fast": peers.estimator(glscluster.GLSKMeans(k, 0, effort="fast"), rows),
        "KMeans": peers.estimator(KMeans(k, n_init=1, random_state=0), rows),
        "faiss": peers.faiss_kmeans(rows, k),
    }


def measure(fit, rows):
    """Return the seconds from the array to its labels, and the inertia."""
    seconds, (centres, labels) = timed(fit)
    return seconds, float(np.square(rows - centres[np.ravel(labels)]).sum(dtype=float))


def measure_at_best(fit, rows):
    """Measure on all cores and, if that is brief, on one as well; return the quicker."""
    result = measure(fit, rows)
    if result[0] > BRIEF_SECONDS:
        return result
    with threadpool_limits(1):
        return min(result, measure(fit, rows))


def peak_megabytes(rows, k):
    """Return the most memory that a process holds while it loads the rows and fits them."""
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder) / "rows.npy"
        np.save(path, rows)
        return time_and_peak(sys.executable, "-c", FIT_FILE, path, k)[1]


def main():
    parser = parser_for(__doc__)
    parser.add_argument("-k", type=numbers, default=[10, 100, 1000])
    parser.add_argument("--quick", action="store_true", help="the last k on two data sets only")
    parser.add_argument("--seed", type=int, default=0, help="of the data")
    arguments = parser.parse_args()

    for fit in contestants(embeddings(5000, 128, np.random.default_rng(0)), 20).values():
        fit()  # Loads each one's libraries.
    kernels = [pool["architecture"] for pool in threadpool_info() if "architecture" in pool]
    print(f"BLAS kernels: {', '.join(kernels)}\n")
    table = []
    speedups = []
    for position, (name, make) in enumerate(data_sets(arguments.images).items()):
        rows = make(np.random.default_rng(arguments.seed))
        for k in arguments.k[:-1] if arguments.quick and position >= 2 else arguments.k:
            fits = contestants(rows, k)
            line = [name, f"{k:,}"]
            for ours, peer in PAIRS.items():
                fits[ours]()  # Compiles whatever is missing.
                result = measure(fits[ours], rows)
                time, inertia = np.divide(result, measure_at_best(fits[peer], rows))
                line += [f"{result[0]:.3f}", f"{1 / time:.1f}", f"{inertia:.4f}"]
                speedups.append(1 / time)
            table.append([*line, f"{peak_megabytes(rows, k):.0f}"])
    normal, fast = (f"{geometric_mean(speedups[start::2]):.1f}" for start in (0, 1))
    table.append(["Geometric mean", "", "", normal, "", "", fast, "", ""])
    headers = ["Data", "k"]
    for ours, peer in PAIRS.items():
        headers += [f"{ours}, s", f"Times faster than {peer}", "Inertia over its"]
    show("Wide data", [*headers, "Peak MB"], table)


if __name__ == "__main__":
    main()
