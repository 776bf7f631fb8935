"""`quantize` on a tree of assets, beside pngquant, oxipng and gifsicle.

Each subfolder holds one kind: PNGs, or animations. oxipng is its library, at its default level,
with `--strip safe --alpha`.
"""

import argparse
import base64
import io
import json
import os
import re
import shutil
import subprocess
import sys
import tempfile
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import numpy as np
from PIL import Image

import glscluster
from benchmarks.common import run_command, show, timed
from benchmarks.quantizing import psnr_over_black_and_white, ssimulacra
from glscluster.commands.quantize.encoding import COLOUR_CHUNKS
from glscluster.image.formats.opening import open_image
from glscluster.image.options import ReadingOptions
from glscluster.labels.png import file_of
from tests.image import animations

MAX_SSIMULACRA_PIXELS = 160_000  # It is slow, so it sees the middle of a larger image.

# Logs a digest of each frame of each file, with its time and the number of repeats.
PLAYER = """<script type=module>
const played = [];
for (const [type, text] of FILES) {
  const data = Uint8Array.from(atob(text), letter => letter.charCodeAt(0));
  const decoder = new ImageDecoder({type, data});
  await decoder.tracks.ready;
  await decoder.completed;
  const track = decoder.tracks.selectedTrack;
  const frames = [String(track.repetitionCount)];
  for (let frameIndex = 0; frameIndex < track.frameCount; frameIndex++) {
    const {image} = await decoder.decode({frameIndex});
    const size = [image.displayWidth, image.displayHeight];
    const context = new OffscreenCanvas(...size).getContext("2d");
    context.drawImage(image, 0, 0);
    const digest = await crypto.subtle.digest("SHA-1", context.getImageData(0, 0, ...size).data);
    frames.push([new Uint32Array(digest)[0], Math.round(image.duration / 1000)]);
    image.close();
  }
  played.push(frames);
}
console.log("PLAYED " + JSON.stringify(played) + " END");
</script>"""


def without_profile(path):
    """The tools treat colour profiles differently, so none of them is given one."""
    with open_image(path, ReadingOptions()) as opened:
        return file_of(each for each in opened.chunks_that_show() if each[0] not in COLOUR_CHUNKS)


def oxipng(png):
    import oxipng as library

    return library.optimize_from_memory(png, strip=library.StripChunks.safe(), optimize_alpha=True)


def pipeline(png):
    threads = os.environ | {"OMP_NUM_THREADS": "1"}
    return oxipng(run_command("pngquant", "-", input=png, env=threads).stdout)


def middle_over_grey(png):
    image = Image.open(io.BytesIO(png)).convert("RGBA")
    image = Image.alpha_composite(Image.new("RGBA", image.size, "grey"), image).convert("RGB")
    side = int(MAX_SSIMULACRA_PIXELS**0.5)
    left, top = (max(0, (each - side) // 2) for each in image.size)
    file = io.BytesIO()
    box = left, top, min(left + side, image.width), min(top + side, image.height)
    image.crop(box).save(file, "PNG", icc_profile=None)
    return file.getvalue()


def sizes(kinds, *, with_ssimulacra):
    rows = []
    for name, paths in kinds.items():
        found = []
        scores = []
        for png in map(without_profile, paths):
            ours = glscluster.quantize(png).content
            theirs = pipeline(png)
            found.append([len(ours), min(len(theirs), len(oxipng(png)))])
            score = [psnr_over_black_and_white(png, each) for each in (ours, theirs)]
            if with_ssimulacra:
                source, *results = map(middle_over_grey, (png, ours, theirs))
                score += [ssimulacra(source, each) for each in results]
            scores.append(score)
        ours, theirs = np.transpose(found)
        ratios = [np.mean(ours / theirs), ours.sum() / theirs.sum(), np.max(ours / theirs)]
        looks = [f"{mean:.1f}" for mean in np.mean(scores, axis=0)]
        rows.append([name, len(paths), *(f"{ratio:.3f}" for ratio in ratios), *looks])
    headers = ["Kind", "Files", "Mean ratio", "Of totals", "Worst", "PSNR", "pngquant's"]
    headers += ["SSIMULACRA 2", "pngquant's"] if with_ssimulacra else []
    show("Size over the smaller of oxipng, and pngquant then oxipng", headers, rows)


def speed(paths):
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch, "in")
        folder.mkdir()
        out = Path(scratch, "out")
        for number, path in enumerate(paths):
            shutil.copy(path, folder / f"{number}.png")

        def ours():
            shutil.rmtree(out, ignore_errors=True)
            run_command(sys.executable, "-m", "glscluster", "quantize", folder, "-o", out)

        def theirs():
            with ProcessPoolExecutor() as pool:
                for number, png in enumerate(pool.map(pipeline, map(Path.read_bytes, paths))):
                    (out / f"{number}.png").write_bytes(png)

        times = [timed(each, seconds=6)[0] for each in (ours, theirs)]
    row = [len(paths), *(f"{each:.2f}" for each in times), f"{times[1] / times[0]:.1f}"]
    show("One folder, on all cores", ["Files", "quantize, s", "Both, s", "Times faster"], [row])


def as_png_and_gif(content):
    """Return an animation's PNG and GIF, each with whether it should be exact."""
    result = glscluster.quantize(content, 256)
    with tempfile.TemporaryDirectory() as scratch:
        result.save(Path(scratch, "a.gif"))
        gif = Path(scratch, "a.gif").read_bytes()
    is_opaque = result.palette.alpha is None
    return (result.content, result.is_exact), (gif, result.is_exact and is_opaque)


def in_chromium(files):
    types = ["image/gif" if each.startswith(b"GIF") else "image/png" for each in files]
    texts = [base64.b64encode(each).decode() for each in files]
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as scratch:
        page = Path(scratch, "page.html")
        page.write_text(PLAYER.replace("FILES", json.dumps(list(zip(types, texts, strict=True)))))
        words = ["chromium", "--headless", "--disable-gpu", "--enable-logging=stderr"]
        words += ["--host-resolver-rules=MAP * ~NOTFOUND", f"--user-data-dir={scratch}/profile"]
        words += ["--no-sandbox"] if os.geteuid() == 0 else []  # It has none for root.
        with subprocess.Popen(
            [*words, page.as_uri()], stderr=subprocess.PIPE, text=True
        ) as browser:
            for line in browser.stderr:
                if found := re.search("PLAYED (.*) END|Uncaught.*", line):
                    browser.terminate()
                    return json.loads(found[1]) if found[1] else sys.exit(found[0])
    sys.exit("Chromium ended before it had played the files")


def animation_checks(paths):
    sources = [path.read_bytes() for path in paths]
    for seed in range(6):  # Every way of disposal and blending.
        for transparent in (False, True):
            sources.append(animations.as_gif(animations.pieces(seed, transparent=transparent)))
            drawn = list(animations.pieces(seed, transparent=transparent, replaces=True))
            sources.append(animations.as_apng(drawn, poster=seed == 5, indexed=seed % 2))
    results = list(map(as_png_and_gif, sources))

    gifs = [number for number, path in enumerate(paths) if path.suffix == ".gif"]
    theirs = np.array(
        [len(run_command("gifsicle", "-O3", "--no-comments", paths[n]).stdout) for n in gifs]
    )
    played = in_chromium([*sources, *(content for both in results for content, _ in both)])
    rows = []
    for column, name in enumerate(("PNG", "GIF")):
        ours = np.array([len(results[number][column][0]) for number in gifs])
        exact = [number for number, both in enumerate(results) if both[column][1]]
        alike = sum(played[n] == played[len(sources) + 2 * n + column] for n in exact)
        ratios = [np.mean(ours / theirs), ours.sum() / theirs.sum(), np.max(ours / theirs)]
        rows.append([name, *(f"{ratio:.2f}" for ratio in ratios), f"{alike} of {len(exact)}"])
    headers = ["Output", "Mean ratio", "Of totals", "Worst", "Exact ones that Chromium plays alike"]
    show(f"Size over gifsicle -O3's, {len(gifs)} GIFs", headers, rows)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("tree", type=Path, help="a folder with a subfolder for each kind")
    parser.add_argument("--only", choices=["sizes", "speed", "animations"])
    parser.add_argument("--ssimulacra", action="store_true", help="score with that too: slow")
    arguments = parser.parse_args()
    os.environ["RAYON_NUM_THREADS"] = "1"  # Files run side by side instead.
    kinds = {each.name: sorted(each.iterdir()) for each in sorted(arguments.tree.iterdir())}
    animated = kinds.pop("animations", [])
    if arguments.only in (None, "speed"):
        speed([path for paths in kinds.values() for path in paths])
    if arguments.only in (None, "sizes"):
        sizes(kinds, with_ssimulacra=arguments.ssimulacra)
    if arguments.only in (None, "animations") and animated:
        animation_checks(animated)


if __name__ == "__main__":
    main()
