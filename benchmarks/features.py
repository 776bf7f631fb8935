"""Every feature through Python and through the command, on a small and a large image."""

import sys
import tempfile
from pathlib import Path

import numpy as np
import tifffile
from PIL import Image, ImageOps

import glscluster
from benchmarks.common import load, parser_for, photo_paths, run_command, show, timed
from tests.samples import wide_gamut_profile

OPTIONS = {
    "plain": {},
    "-k auto": {"k": "auto"},
    "-k 256": {"k": 256},
    "--objective cf2": {"objective": "cf2"},
    **{f"--method {name}": {"method": name} for name in ("gls-gpc", "kmeans", "fcm")},
    "--palette": {"k": "auto", "palette": "000,f00,0f0,00f,ff0,f0f,0ff,fff"},
    "--ignore-color": {"ignore_color": "fff:30"},
    "--color-space oklab": {"color_space": "oklab"},
}


def make_files(pixels, folder):
    """The same picture in several forms, as uncompressed files where there is a choice."""
    folder.mkdir()
    rng, picture = np.random.default_rng(0), Image.fromarray(pixels)
    deep = (pixels.astype(np.uint16) << 8) + rng.integers(256, size=pixels.shape, dtype=np.uint16)
    picture.save(folder / "plain.jpg", quality=92)
    picture.save(folder / "ICC profile.jpg", quality=92, icc_profile=wide_gamut_profile())
    picture.convert("CMYK").save(folder / "CMYK.jpg", quality=92)
    picture.convert("L").point(lambda grey: 255 * (grey > 60)).save(folder / "mask.png")
    picture.quantize(8).save(folder / "clustering.png")
    tifffile.imwrite(folder / "16-bit grey.tif", deep[..., 1])
    tifffile.imwrite(folder / "16-bit colour, all distinct.tif", deep)
    tifffile.imwrite(folder / "float, from 8 bits.tif", pixels / np.float32(255), photometric="rgb")
    tifffile.imwrite(
        folder / "8-bit noise.tif", rng.integers(256, size=pixels.shape, dtype=np.uint8)
    )
    tifffile.imwrite(
        folder / "six bands.tif",
        np.dstack([deep, deep[::-1]]),
        photometric="minisblack",
        planarconfig="contig",
    )
    alpha = np.linspace(0, 255, picture.width).astype(np.uint8)
    Image.fromarray(np.insert(pixels, 3, alpha, axis=2)).save(folder / "translucent.tif")


def cases(folder):
    """A name, a function or `None`, and the command's words."""
    plain, mask, clustering = folder / "plain.jpg", folder / "mask.png", folder / "clustering.png"
    others = sorted(set(folder.glob("*.*")) - {plain, mask, clustering})
    runs = [
        (name, plain, options) for name, options in (OPTIONS | {"--mask": {"mask": mask}}).items()
    ]
    for name, path, options in runs + [(path.stem, path, {}) for path in others]:
        options = {"k": 8} | options
        words = [
            word
            for key, value in options.items()
            for word in ("-k" if key == "k" else f"--{key.replace('_', '-')}", value)
        ]
        yield (
            name,
            lambda path=path, options=options: glscluster.cluster(path, **options).labels,
            ["cluster", path, *words],
        )
    yield (
        "--shared-palette",
        lambda: glscluster.cluster(plain, palette=glscluster.fit_palette(plain, 8)).labels,
        ["cluster", plain, "-k", 8, "--shared-palette"],
    )
    yield "--labels --masks", None, ["cluster", plain, "-k", 8, "--labels", "--masks"]
    yield "--report", None, ["cluster", plain, "-k", 8, "--report", folder / "out" / "report.html"]
    tasks = {
        "classify": lambda: glscluster.classify(plain).labels,
        "classify --objects": lambda: glscluster.classify(plain).objects.columns,
        "segment": lambda: glscluster.segment(plain).labels,
        "segment --overlay": lambda: glscluster.segment(plain).overlay,
        "quantize": lambda: glscluster.quantize(plain).content,
        "quantize --quality 32": lambda: glscluster.quantize(plain, quality=32).content,
    }
    for name, function in tasks.items():
        yield name, function, [*name.split(), plain]
    translucent = folder / "translucent.tif"
    yield (
        "quantize, translucent",
        lambda: glscluster.quantize(translucent).content,
        ["quantize", translucent],
    )
    yield (
        "evaluate --truth",
        lambda: glscluster.evaluate(plain, clustering, truth=mask),
        ["evaluate", plain, clustering, "--truth", mask],
    )
    yield (
        "evaluate -k 2-8",
        lambda: glscluster.evaluate(plain, k=range(2, 9)),
        ["evaluate", plain, "-k", "2-8"],
    )


def time_case(function, words, work):
    def command():
        output = ["-o", tempfile.mkdtemp(dir=work)] if words[0] != "evaluate" else []
        run_command(sys.executable, "-m", "glscluster", *words, *output)

    command()
    if function:
        function()
    return [f"{1000 * timed(function)[0]:.0f}" if function else "", f"{timed(command)[0]:.2f}"]


def main():
    parser = parser_for(__doc__)
    parser.add_argument("--large", type=Path, help="a large photo; by default one is enlarged")
    arguments = parser.parse_args()
    first = photo_paths(arguments.images)[0]
    small = np.asarray(ImageOps.fit(Image.fromarray(load(first)), (481, 321)))
    large = np.asarray(ImageOps.fit(Image.fromarray(load(arguments.large or first)), (4000, 3000)))
    rows = {}
    with tempfile.TemporaryDirectory() as work:
        for size, pixels in (("small", small), ("large", large)):
            make_files(pixels, Path(work, size))
            for name, function, words in cases(Path(work, size)):
                rows.setdefault(name, [name]).extend(time_case(function, words, work))
    headers = ["", "481x321: Python, ms", "Command, s", "4000x3000: Python, ms", "Command, s"]
    show("Every feature", headers, rows.values())


if __name__ == "__main__":
    main()
