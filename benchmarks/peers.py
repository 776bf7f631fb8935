"""Each contestant takes (height, width, 3) uint8 pixels and k, and returns a function to time.

That function returns centres and labels. Casting to float32 is left out of the peers' times.
"""

import importlib.util
import io
import shutil

import numpy as np
from PIL import Image
from sklearn.cluster import KMeans

import glscluster
from benchmarks.common import run_command

REFERENCE = "scikit-learn, 10 starts"


def floats(pixels):
    return pixels.reshape(-1, pixels.shape[-1]).astype(np.float32)


def ours(effort):
    def prepare(pixels, k):
        def run():
            result = glscluster.cluster(pixels, k, effort=effort)
            return result.centers, result.labels

        return run

    return prepare


def estimator(model, rows):
    return lambda: (model.fit(rows).cluster_centers_, model.labels_)


def scikit_learn(pixels, k):
    return estimator(KMeans(k, n_init=10, random_state=0), floats(pixels))


def scikit_learn_distinct(pixels, k):
    def run():
        packed = pixels.reshape(-1, 3) @ np.array([1 << 16, 1 << 8, 1], np.int32)
        codes, places, counts = np.unique(packed, return_inverse=True, return_counts=True)
        colours = (codes[:, None] >> [16, 8, 0] & 255).astype(np.float32)
        model = KMeans(k, n_init=10, random_state=0).fit(colours, sample_weight=counts)
        return model.cluster_centers_, model.labels_[places]

    return run


def breathing(pixels, k):
    from bkmeans import BKMeans

    rows = floats(pixels)

    def run():
        model = BKMeans(n_clusters=k, random_state=0).fit(rows)
        return model.cluster_centers_, model.predict(rows)

    return run


def opencv(pixels, k):
    import cv2

    rows = floats(pixels)
    stop = (cv2.TERM_CRITERIA_EPS + cv2.TERM_CRITERIA_MAX_ITER, 100, 0.2)
    cv2.setRNGSeed(0)

    def run():
        _, labels, centres = cv2.kmeans(rows, k, None, stop, 1, cv2.KMEANS_PP_CENTERS)
        return centres, labels

    return run


def faiss_kmeans(pixels, k):
    import faiss

    rows = floats(pixels)

    def run():
        model = faiss.Kmeans(rows.shape[1], k)
        model.train(rows)
        return model.centroids, model.index.search(rows, 1)[1]

    return run


def from_indexed(picture):
    return np.reshape(picture.getpalette(), (-1, 3)), np.asarray(picture)


def pillow(method):
    def prepare(pixels, k):
        picture = Image.fromarray(pixels)
        return lambda: from_indexed(picture.quantize(k, method, dither=Image.Dither.NONE))

    return prepare


def program(*words):
    """Return a contestant that runs a program through pipes, start-up and PNG included."""

    def prepare(pixels, k):
        png = io.BytesIO()
        Image.fromarray(pixels).save(png, "PNG", compress_level=0)
        command = [word.format(k=k) for word in words]
        return lambda: from_indexed(
            Image.open(io.BytesIO(run_command(*command, input=png.getvalue()).stdout))
        )

    return prepare


def available():
    """Return the contestants that are installed, and the names of those that are not."""
    has = importlib.util.find_spec
    everyone = {
        "glscluster fast": (True, ours("fast")),
        "glscluster normal": (True, ours("normal")),
        "glscluster best": (True, ours("best")),
        REFERENCE: (True, scikit_learn),
        "scikit-learn, distinct colours": (True, scikit_learn_distinct),
        "bkmeans": (has("bkmeans"), breathing),
        "OpenCV": (has("cv2"), opencv),
        "faiss": (has("faiss"), faiss_kmeans),
        "Pillow, median cut": (True, pillow(Image.Quantize.MEDIANCUT)),
        "Pillow, octree": (True, pillow(Image.Quantize.FASTOCTREE)),
        "pngquant": (shutil.which("pngquant"), program("pngquant", "--nofs", "{k}", "-")),
        "ImageMagick": (
            shutil.which("magick"),
            program("magick", "png:-", "+dither", "-kmeans", "{k}", "png8:-"),
        ),
    }
    missing = [name for name, (installed, _) in everyone.items() if not installed]
    return {name: prepare for name, (installed, prepare) in everyone.items() if installed}, missing
