"""The whole command beside OpenCV and scikit-learn scripts; growth and memory."""

import compileall
import itertools
import statistics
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
PICTURE_COMMANDS = ("cluster", "classify", "segment", "quantize")
IMPORTS = "import numpy, PIL.Image, click, rich.console, rich.table"
# With the settings that `peers.py` gives OpenCV.
OPENCV_SCRIPT = """import sys, cv2
image = cv2.imread(sys.argv[1])
rows, stop = image.reshape(-1, 3).astype("float32"), (3, 100, 0.2)
_, labels, centres = cv2.kmeans(rows, 8, None, stop, 1, cv2.KMEANS_PP_CENTERS)
cv2.imwrite(sys.argv[2] + "/out.png", centres.astype("uint8")[labels].reshape(image.shape))
"""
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


def in_turns(commands, work, rounds):
    """The median seconds of each command, run in turns so that a busy moment slows all alike.

    Each gets a new folder as its last argument.
    """
    times = {name: [] for name in commands}
    for _ in range(rounds):
        for name, words in commands.items():
            folder = tempfile.mkdtemp(dir=work)
            started = time.perf_counter()
            run_command(*words, folder)
            times[name].append(time.perf_counter() - started)
    return {name: statistics.median(each) for name, each in times.items()}


def one_photo(work, photo):
    ours = {name: (*PROGRAM[:-1], name, photo, "-o") for name in PICTURE_COMMANDS}
    in_turns(ours, work, 1)  # Compiles whatever is missing.
    peers = {
        "Importing NumPy, Pillow, click and rich": (sys.executable, "-c", IMPORTS),
        "A script of cv2.kmeans at k = 8": (sys.executable, "-c", OPENCV_SCRIPT, photo),
    }
    times = in_turns(ours | peers, work, 15)
    rows = [
        [name, f"{seconds:.3f}", *(f"{seconds / times[peer]:.2f}" for peer in peers)]
        for name, seconds in times.items()
    ]
    show("One small photo", ["", "Seconds", "Times the imports", "Times the script"], rows)


def beside_the_script(work, cases):
    rows = []
    for name, sources in cases.items():
        run_command(*PROGRAM, sources[0], "-o", tempfile.mkdtemp(dir=work))  # Compiles.
        ours = in_turns({name: (*PROGRAM, *sources, "-o")}, work, 5)[name]
        theirs, _ = timed(lambda: run_command(*SCRIPT, work, *sources), seconds=3)
        rows.append([name, f"{ours:.2f}", f"{theirs:.2f}", f"{theirs / ours:.1f}"])
    show("Beside the KMeans script", ["", "glscluster, s", "Script, s", "Times faster"], rows)


def growth(work, paths, small, large):
    few, many = (
        small_photos(paths, work / f"tiny{count}", count, (160, 120)) for count in (200, 2000)
    )
    rows = []
    for name, *words in (
        ("200 small photos", small),
        ("The same, --resume with nothing to do", small, "--resume"),
        ("200 thumbnails", few),
        ("2,000 thumbnails", many),
        ("200 thumbnails, --shared-palette", few, "--shared-palette"),
        ("2,000 thumbnails, --shared-palette", many, "--shared-palette"),
        ("16 megapixels, -k 8", enlarged(large, work / "16.jpg", 16), "-k", 8),
        ("160 megapixels, -k 8", enlarged(large, work / "160.jpg", 160), "-k", 8),
    ):
        seconds, peak = time_and_peak(*PROGRAM, *words, "-o", work / f"{words[0].stem}-out")
        rows.append([name, f"{seconds:.2f}", f"{peak:.0f}"])
    cold = ("env", f"NUMBA_CACHE_DIR={work / 'cache'}")
    seconds, peak = time_and_peak(*cold, *PROGRAM, photo_paths(small)[0], "-o", work / "first")
    rows.append(["The first run, which compiles", f"{seconds:.2f}", f"{peak:.0f}"])
    show("Growth", ["", "Seconds", "Peak MB"], rows)


def main():
    parser = parser_for(__doc__)
    parser.add_argument("--large", type=Path, help="a large photo; by default one is enlarged")
    parser.add_argument("--quick", action="store_true", help="only small photos, in under a minute")
    arguments = parser.parse_args()
    paths = photo_paths(arguments.images)
    compileall.compile_dir(Path(glscluster.__file__).parent, quiet=1)  # As pip does for the peers.
    with tempfile.TemporaryDirectory() as name:
        work = Path(name)
        small = small_photos(paths, work / "small", 200)
        photos = photo_paths(small)
        one_photo(work, photos[0])
        cases = {"One small photo": photos[:1], "200 small photos": photos}
        if arguments.quick:
            beside_the_script(work, cases)
            return
        large = arguments.large or paths[0]
        beside_the_script(work, cases | {"12 megapixels": [enlarged(large, work / "12.jpg", 12)]})
        growth(work, paths, small, large)


if __name__ == "__main__":
    main()
