"""`classify` against masks, known objects and reference classes; and its speed."""

import sys
import tempfile
from pathlib import Path

import numpy as np
from PIL import Image
from sklearn.metrics import normalized_mutual_info_score

import glscluster
from benchmarks.commands import small_photos, time_and_peak
from benchmarks.common import load, parser_for, photo_paths, run_command, show, timed
from tests import materials
from tests.materials import count_objects, half_shaded, lit, matched, objects_scene, vignetted

PROGRAM = (sys.executable, "-m", "glscluster", "classify")
SCRIPT = """
import sys, pathlib, imageio.v3 as iio, numpy as np, pandas as pd
from scipy.ndimage import median_filter
from skimage.measure import label, regionprops_table
from sklearn.cluster import KMeans
paths, tables = sorted(pathlib.Path(sys.argv[1]).iterdir()), []
sample = np.concatenate([iio.imread(path).reshape(-1, 3)[::100] for path in paths])
model = KMeans(3, n_init=1, random_state=0).fit(sample.astype("f4"))
wanted = "area centroid bbox perimeter axis_major_length axis_minor_length intensity_mean".split()
for path in paths:
    image = iio.imread(path)
    classes = model.predict(image.reshape(-1, 3).astype("f4")).reshape(image.shape[:2])
    classes = median_filter(classes.astype("u1"), 5)
    iio.imwrite(pathlib.Path(sys.argv[2], path.stem + ".png"), classes)
    tables.append(pd.DataFrame(regionprops_table(label(classes + 1), image, wanted)))
pd.concat(tables).to_csv(pathlib.Path(sys.argv[2], "objects.csv"))
"""


def plants_in(labels, mask):
    """The classes that lie mostly in the mask."""
    return (2 * np.bincount(labels.ravel(), mask.ravel()) > np.bincount(labels.ravel()))[labels]


def field(folder):
    photos = [load(path) for path in photo_paths(folder / "images")]
    masks = [load(path)[..., 0] > 0 for path in photo_paths(folder / "masks")]

    def found(images, **options):
        results = [glscluster.classify(image, **options) for image in images]
        return [plants_in(each.labels, mask) for each, mask in zip(results, masks, strict=True)]

    rows = []
    for name, light in {"Even": np.copy, "Half shaded": half_shaded, "Vignette": vignetted}.items():
        images = list(map(light, photos))
        for way, options in {
            "together, k = 2": {"classes": glscluster.fit_classes(images, 2)},
            "one by one, k = 2": {"k": 2},
            "together, auto": {"classes": glscluster.fit_classes(images)},
        }.items():
            pairs = list(zip(found(images, **options), masks, strict=True))
            overlap = np.mean([(ours & mask).sum() / (ours | mask).sum() for ours, mask in pairs])
            error = np.mean([abs(ours.mean() - mask.mean()) for ours, mask in pairs])
            rows.append([f"{name}, {way}", f"{overlap:.3f}", f"{100 * error:.2f}"])
    show("Plants on soil", ["", "Intersection over union", "Error in cover, points"], rows)
    classes = glscluster.fit_classes(photos, 2)
    covers = [
        np.mean(found([lit(p, g) for p in photos], classes=classes), (1, 2)) for g in (1, 0.5, 1.3)
    ]
    print(f"Most change at 50% and 130% light: {100 * np.abs(covers[1:] - covers[0]).max():.2f}\n")


def noisy_scenes(seeds=range(1000, 1060)):
    rows = []
    for pixels, truth in map(objects_scene, seeds):
        k = int(truth.max()) + 1
        ours, plain = (
            matched(glscluster.classify(pixels, k).labels, truth),
            glscluster.cluster(pixels, k).labels,
        )
        wrong = (ours != truth).mean()
        rows.append(
            [
                wrong <= (matched(plain, truth) != truth).mean() / 4,
                wrong < materials.best_majority_error(plain, truth),
                abs(count_objects(ours) / count_objects(truth) - 1) <= 0.02,
                (ours == truth)[-26:][truth[-26:] > 0].mean() > 0.9,
                glscluster.classify(pixels).k == k,
            ]
        )
    names = (
        "A quarter of k-means's wrong pixels",
        "Fewer than its best majority filter",
        "Count within 2%",
        "Lines survive",
        "auto finds k",
    )
    show(
        "Noisy scenes",
        ["", f"Of {len(rows)}"],
        zip(names, map(str, np.sum(rows, axis=0)), strict=True),
    )


def speed(paths, large):
    if large:
        pixels = load(large)
        glscluster.classify(pixels)
        decoding, _ = timed(lambda: Image.open(large).load(), seconds=2)
        times = [
            timed(lambda: glscluster.classify(pixels, k).labels, seconds=2)[0]
            for k in (2, "auto", 8)
        ]
        show(
            "Array to labels, over decoding the JPEG",
            ["k = 2", "auto", "k = 8"],
            [[f"{each / decoding:.2f}" for each in times]],
        )
    with tempfile.TemporaryDirectory() as work:
        few, many = (small_photos(paths, Path(work, str(n)), n) for n in (100, 1000))
        command = (*PROGRAM, "-k", 3, "--objects", "-o")
        run_command(*command, Path(work, "warm"), few)
        (ours, peak), (_, most) = (
            time_and_peak(*command, f"{each}-out", each) for each in (few, many)
        )
        theirs, _ = time_and_peak(sys.executable, "-c", SCRIPT, few, work)
    print(f"100 photographs: {ours:.1f} s, {theirs / ours:.1f} times faster than the script")
    print(f"Peak memory: {peak:.0f} MB for 100, {most:.0f} MB for 1,000")


def main():
    parser = parser_for(__doc__)
    parser.add_argument("--field", type=Path, help="a folder that holds images/ and masks/")
    parser.add_argument("--bands", type=Path, nargs=2, help="a scene, and its classes from 1")
    parser.add_argument("--large", type=Path, help="a large JPEG")
    arguments = parser.parse_args()
    if arguments.field:
        field(arguments.field)
    if arguments.bands:
        truth = np.asarray(Image.open(arguments.bands[1]))
        labels = glscluster.classify(arguments.bands[0], int(truth.max())).labels
        score = normalized_mutual_info_score(truth[truth > 0], labels[truth > 0])
        print(f"Normalised mutual information: {score:.3f}\n")
    noisy_scenes()
    speed(photo_paths(arguments.images), arguments.large)


if __name__ == "__main__":
    main()
