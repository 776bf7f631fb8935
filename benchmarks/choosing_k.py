"""How often `-k auto` is right on synthetic pictures, how steady it is, and what it keeps.

`fit_k` sees every second image of a folder, so the two halves are reported apart.
"""

import argparse
from pathlib import Path

import numpy as np
from PIL import Image

import glscluster
from benchmarks.common import SAMPLES, load, photo_paths, show
from tests import scenes

KINDS = {
    "1 to 10 colours with noise, blur, shading and JPEG": (scenes.scene, 500),
    "Text and line art": (scenes.drawing, 100),
    "A 1% patch": (scenes.patch_scene, 100),
    "A dot of 0.05% to 0.4%": (scenes.dot_scene, 100),
    "Pale, low contrast": (scenes.pale_scene, 100),
    "Blank": (scenes.blank, 100),
    "Specks of up to 4 pixels, which are no class": (scenes.dusty_scene, 100),
}
HALVES = {"fitted": slice(0, None, 2), "left out": slice(1, None, 2)}


def synthetic(first_seed):
    rows = []
    for name, (make, count) in KINDS.items():
        made = map(make, range(first_seed, first_seed + count))
        right = sum(glscluster.cluster(pixels).k == k for pixels, k in made)
        rows.append([name, f"{right} of {count}"])
    show("The true k", ["", "Right"], rows)


def ks_of_copies(pixels):
    """Return k for the picture, at half and twice its size, and flipped, transposed and cropped."""
    picture = Image.fromarray(pixels)
    sizes = [(round(picture.width * scale), round(picture.height * scale)) for scale in (0.5, 2)]
    turned = [pixels[::-1], pixels[:, ::-1], pixels.swapaxes(0, 1)]
    cropped = [pixels[1:, 1:], pixels[:-1, :-1]]
    copies = [pixels, *map(picture.resize, sizes), *turned, *cropped]
    return [glscluster.cluster(copy).k for copy in copies]


def count(flags):
    return f"{flags.sum()} of {flags.size}"


def steadiness(folders):
    rows = []
    for folder in folders:
        everything = np.array([ks_of_copies(load(path)) for path in photo_paths(folder)])
        for name, half in HALVES.items():
            ks = everything[half, 0]
            changes = np.abs(everything[half, 1:] - ks[:, None])
            span = f"{ks.min()} to {ks.max()}, median {np.median(ks):g}"
            is_steady = ~changes[:, 2:].any(axis=1)
            by_size = [count(changes[:, :2] <= most) for most in (0, 1)]
            rows.append([f"{folder.name}, {name}", span, count(is_steady), *by_size])
    headers = ["", "k", "One k when turned or cropped", "The same at another size", "Within one"]
    show("Photographs", headers, rows)


def field(folder):
    paths = photo_paths(folder / "images")
    masks = [load(folder / "masks" / path.name)[..., 0] > 127 for path in paths]
    rows = []
    for way, palette in (("Each alone", None), ("Shared palette", glscluster.fit_palette(paths))):
        results = [glscluster.cluster(path, palette=palette) for path in paths]
        overlaps = [scenes.overlap(r.labels, mask) for r, mask in zip(results, masks, strict=True)]
        for name, half in HALVES.items():
            ks = ", ".join(map(str, sorted({result.k for result in results[half]})))
            figures = [f"{summary(overlaps[half]):.3f}" for summary in (min, np.mean)]
            rows.append([f"{way}, {name}", ks, *figures])
    show("Plants in fields", ["", "k", "Lowest IoU", "Mean IoU"], rows)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("photos", nargs="*", type=Path, default=[SAMPLES], help="folders of photos")
    parser.add_argument("--field", type=Path, help="a folder with images/ and their masks/")
    parser.add_argument(
        "--first-seed", type=int, default=20_000, help="the constants were fitted below 1000"
    )
    arguments = parser.parse_args()
    synthetic(arguments.first_seed)
    steadiness(arguments.photos)
    if arguments.field:
        field(arguments.field)


if __name__ == "__main__":
    main()
