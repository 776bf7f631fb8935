"""`quantize` beside pngquant at its defaults: looks, size and time."""

import io
import itertools
import os
import shutil
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
from PIL import Image

import glscluster
from benchmarks.common import parser_for, photo_paths, run_command, show, timed

FOLDER_IMAGES = 200


def as_png(path):
    file = io.BytesIO()
    Image.open(path).save(file, "PNG", icc_profile=None)
    return file.getvalue()


def both(png, k):
    return glscluster.quantize(png, k).content, run_command("pngquant", k, "-", input=png).stdout


def ssimulacra(png, result):
    from ssimulacra2 import compute_ssimulacra2

    return compute_ssimulacra2(io.BytesIO(png), io.BytesIO(result))


def psnr_over_black_and_white(png, result):
    def composed(content):
        rgba = np.asarray(Image.open(io.BytesIO(content)).convert("RGBA"), float)
        alpha = rgba[..., 3:] / 255
        return np.dstack([rgba[..., :3] * alpha + back * (1 - alpha) for back in (0, 255)])

    return 10 * np.log10(255**2 / max(((composed(png) - composed(result)) ** 2).mean(), 0.01))


def looks(title, paths, ks, score):
    rows = []
    for k in ks:
        pairs = [(png, both(png, k)) for png in map(as_png, paths)]
        scores = np.array([[score(png, each) for each in results] for png, results in pairs])
        sizes = np.array([[len(each) for each in results] for _, results in pairs])
        gains, ratios = scores[:, 0] - scores[:, 1], sizes[:, 0] / sizes[:, 1]
        means = (f"{mean:.1f}" for mean in scores.mean(axis=0))
        gain = f"{gains.mean():+.2f} ({gains.min():+.1f})"
        rows.append([k, *means, gain, f"{ratios.mean():.2f} ({ratios.max():.2f})"])
    headers = ["k", "quantize", "pngquant", "Gain (least)", "Size over pngquant's (most)"]
    show(f"{title}, {len(paths)} images", headers, rows)


def time_both(folder, out):
    """pngquant runs once for each file, as many at a time as there are cores."""

    def ours():
        shutil.rmtree(out, ignore_errors=True)
        run_command(sys.executable, "-m", "glscluster", "quantize", folder, "-o", out)

    def theirs():
        def one(path):
            run_command("pngquant", "--force", "-o", out / path.name, path, env=threads)

        paths = photo_paths(folder)
        threads = os.environ | ({"OMP_NUM_THREADS": "1"} if len(paths) > 1 else {})
        with ThreadPoolExecutor(os.cpu_count()) as pool:
            list(pool.map(one, paths))

    times = [timed(each, seconds=5)[0] for each in (ours, theirs)]
    return [*(f"{each:.2f}" for each in times), f"{times[1] / times[0]:.1f}"]


def speed(photos, large):
    cases = {"One photograph": photos[:1]}
    cases[f"{FOLDER_IMAGES} photographs"] = itertools.islice(itertools.cycle(photos), FOLDER_IMAGES)
    cases |= {path.name: [path] for path in large}
    rows = []
    for name, paths in cases.items():
        with tempfile.TemporaryDirectory() as scratch:
            (folder := Path(scratch, "in")).mkdir()
            for number, path in enumerate(paths):
                (folder / f"{number}.png").write_bytes(as_png(path))
            rows.append([name, *time_both(folder, Path(scratch, "out"))])
    show("The whole command, from PNG", ["", "quantize, s", "pngquant, s", "Times faster"], rows)


def main():
    parser = parser_for(__doc__)
    parser.add_argument("--icons", type=Path, help="a folder of translucent PNGs")
    parser.add_argument("--large", type=Path, nargs="*", default=[], help="large photographs")
    parser.add_argument("--only", choices=["looks", "speed"])
    arguments = parser.parse_args()
    photos = photo_paths(arguments.images)
    if arguments.only != "speed":
        if arguments.icons:
            icons = photo_paths(arguments.icons)
            looks("PSNR over black and white", icons, (16, 64, 256), psnr_over_black_and_white)
        looks("SSIMULACRA 2", photos, (32, 256), ssimulacra)
    if arguments.only != "looks":
        speed(photos, arguments.large)


if __name__ == "__main__":
    main()
