"""The whole command beside a scikit-learn script; large images; growth and peak memory."""

import compileall
import itertools
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
from PIL import Image, ImageOps

import glscluster
from benchmarks.common import load, parser_for, photo_paths, run_command, show, timed

PROGRAM = (sys.executable, "-m", "glscluster", "cluster")
SCRIPT = (sys.executable, Path(__file__).with_name("kmeans_script.py"))
# A child's peak starts at its parent's size, so a small parent stands between.
PEAK_OF_CHILD = (
    "import resource, subprocess, sys;"
    "subprocess.run(sys.argv[1:], check=True, capture_output=True);"
    "print(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)"
)


def small_photos(paths, folder, count, size=(481, 321)):
    """Different crops of the photos, as JPEGs."""
    folder.mkdir()
    rng, photos = np.random.default_rng(0), [Image.fromarray(load(path)) for path in paths]
    for number, photo in zip(range(count), itertools.cycle(photos)):
        crop = ImageOps.fit(photo, size, bleed=rng.uniform(0, 0.1), centering=tuple(rng.random(2)))
        crop.save(folder / f"{number:04}.jpg", quality=92)
    return folder


def enlarged(path, target, megapixels):
    photo = Image.open(path).convert("RGB")
    factor = (megapixels * 1e6 / (photo.width * photo.height)) ** 0.5
    photo.resize((round(photo.width * factor), round(photo.height * factor))).save(
        target, quality=92
    )
    return target


def time_and_peak(*words):
    """Seconds, and megabytes (Linux reports kilobytes)."""
    started = time.perf_counter()
    peak = int(run_command(sys.executable, "-c", PEAK_OF_CHILD, *words).stdout) * 1024 / 1e6
    return time.perf_counter() - started, peak


def beside_the_script(work, small, large):
    rows = []
    for name, sources, k in (
        ("One small photo, -k auto", photo_paths(small)[:1], "auto"),
        *(
            (
                f"{Image.open(path).width * Image.open(path).height / 1e6:.0f} megapixels, -k 8",
                [path],
                8,
            )
            for path in large
        ),
        ("200 small photos, -k auto", photo_paths(small), "auto"),
    ):
        ours, _ = timed(
            lambda: run_command(*PROGRAM, *sources, "-k", k, "-o", tempfile.mkdtemp(dir=work)),
            seconds=7,
        )
        theirs, _ = timed(lambda: run_command(*SCRIPT, work, *sources), seconds=12)
        rows.append([name, f"{ours:.2f}", f"{theirs:.2f}", f"{theirs / ours:.1f}"])
    show("The whole command", ["", "glscluster, s", "Script, s", "Times faster"], rows)


def beside_decoding(large):
    rows = []
    for path in large:
        pixels = load(path)
        decoding, _ = timed(lambda: Image.open(path).load(), seconds=2)
        few, many = (
            timed(lambda: glscluster.cluster(pixels, k).labels, seconds=2)[0] for k in (8, 256)
        )
        rows.append(
            [
                f"{pixels.size / 3e6:.0f} megapixels",
                *(f"{1000 * time:.0f}" for time in (few, many, decoding)),
            ]
        )
    show(
        "Array to labels, in ms",
        ["", "k = 8", "k = 256", "Pillow decoding the JPEG"],
        rows,
    )


def growth(work, paths, small, large):
    few, many = (
        small_photos(paths, work / f"tiny{count}", count, (160, 120)) for count in (200, 2000)
    )
    rows = []
    for name, *words in (
        ("200 small photos, -k auto", small),
        ("The same, --resume with nothing to do", small, "--resume"),
        ("200 thumbnails", few),
        ("2,000 thumbnails", many),
        ("200 thumbnails, --shared-palette", few, "--shared-palette"),
        ("2,000 thumbnails, --shared-palette", many, "--shared-palette"),
        ("16 megapixels, -k 8", enlarged(large[0], work / "16.jpg", 16), "-k", 8),
        ("160 megapixels, -k 8", enlarged(large[0], work / "160.jpg", 160), "-k", 8),
    ):
        seconds, peak = time_and_peak(*PROGRAM, *words, "-o", work / f"{words[0].stem}-out")
        rows.append([name, f"{seconds:.2f}", f"{peak:.0f}"])
    started = time.perf_counter()
    cold = os.environ | {"NUMBA_CACHE_DIR": str(work / "cache")}
    subprocess.run(
        [*PROGRAM, photo_paths(small)[0], "-o", work / "first"],
        env=cold,
        check=True,
        capture_output=True,
    )
    rows.append(["The first run, which compiles", f"{time.perf_counter() - started:.2f}", ""])
    show("Growth", ["", "Seconds", "Peak MB"], rows)


def main():
    parser = parser_for(__doc__)
    parser.add_argument(
        "--large",
        type=Path,
        help="a folder of JPEGs of 12 to 16 megapixels; by default a photo is enlarged",
    )
    arguments = parser.parse_args()
    paths = photo_paths(arguments.images)
    compileall.compile_dir(Path(glscluster.__file__).parent, quiet=1)  # As pip does for the peers.
    with tempfile.TemporaryDirectory() as name:
        work = Path(name)
        small = small_photos(paths, work / "small", 200)
        large = (
            photo_paths(arguments.large)
            if arguments.large
            else [enlarged(paths[0], work / "12.jpg", 12)]
        )
        run_command(*PROGRAM, large[0], "-o", work / "warm")
        beside_the_script(work, small, large)
        beside_decoding(large)
        growth(work, paths, small, large)


if __name__ == "__main__":
    main()
