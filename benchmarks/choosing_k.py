"""How often `-k auto` is right on synthetic pictures, and how steady it is across resolutions."""

import numpy as np
from PIL import Image

import glscluster
from benchmarks.common import load, parser_for, photo_paths, show
from tests import scenes

KINDS = {
    "1 to 10 colours with noise, blur, shading and JPEG": (scenes.scene, 500),
    "Text and line art": (scenes.drawing, 100),
    "A 1% patch": (scenes.patch_scene, 100),
    "Pale, low contrast": (scenes.pale_scene, 100),
}


def chosen(pixels):
    return glscluster.cluster(pixels, effort="fast").k


def is_steady(pixels):
    picture = Image.fromarray(pixels)
    k = chosen(pixels)
    sizes = [(round(picture.width * scale), round(picture.height * scale)) for scale in (0.5, 2)]
    return [chosen(np.asarray(picture.resize(size))) == k for size in sizes]


def main():
    parser = parser_for(__doc__)
    parser.add_argument(
        "--first-seed", type=int, default=20_000, help="the constants were tuned below 1000"
    )
    arguments = parser.parse_args()
    rows = []
    for name, (make, count) in KINDS.items():
        made = map(make, range(arguments.first_seed, arguments.first_seed + count))
        rows.append([name, f"{sum(chosen(pixels) == k for pixels, k in made)} of {count}"])
    for name, pictures in (
        ("scenes", (scenes.scene(arguments.first_seed + n)[0] for n in range(100))),
        ("photos", map(load, photo_paths(arguments.images))),
    ):
        steady = np.array([is_steady(pixels) for pixels in pictures])
        rows.append(
            [f"The same k at half or twice the size: {name}", f"{steady.sum()} of {steady.size}"]
        )
    show("-k auto", ["", "Right"], rows)


if __name__ == "__main__":
    main()
