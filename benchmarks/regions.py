"""`segment` beside its peers, on the third of the photographs that no fit has seen."""

import argparse
import sys
from pathlib import Path

import numpy as np
from PIL import Image

import glscluster
from benchmarks.commands import time_and_peak
from benchmarks.common import load, show, timed
from benchmarks.fit_regions import split
from benchmarks.region_peers import PEERS

MEASURES = ("rand", "voi", "covering")


def quality(paths, truth, methods):
    rows = []
    for name, segment in methods.items():
        scores, times = [], []
        for path in paths:
            pixels = load(path)
            seconds, labels = timed(lambda: segment(pixels), seconds=0.05)
            metrics = glscluster.evaluate(pixels, labels, truth=truth / f"{path.stem}.mat").metrics
            scores.append([metrics[measure] for measure in MEASURES])
            times.append(seconds)
        means = (f"{each:.3f}" for each in np.mean(scores, axis=0))
        rows.append([name, *means, f"{1000 * np.median(times):.0f}"])
    show(f"{len(paths)} photographs", ["", "Rand", "VOI", "Covering", "ms"], rows)


def steadiness(paths):
    """How well the regions at another size cover those at the photograph's own."""
    coverings = {0.5: [], 2: []}
    for path in paths:
        photo = Image.open(path).convert("RGB")
        own = glscluster.segment(photo).labels
        for factor, found in coverings.items():
            resized = photo.resize([round(side * factor) for side in photo.size])
            labels = Image.fromarray(glscluster.segment(resized).labels.astype("i4"))
            labels = np.asarray(labels.resize(photo.size, Image.Resampling.NEAREST))
            found.append(glscluster.evaluate(photo, labels, truth=own).metrics["covering"])
    show(
        "Other sizes",
        ["Size", "Covering"],
        [[str(f), f"{np.mean(c):.2f}"] for f, c in coverings.items()],
    )


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("images", type=Path)
    parser.add_argument("truth", type=Path, help="a folder of BSDS500's .mat files")
    parser.add_argument("--large", type=Path, help="a large JPEG")
    parser.add_argument("--peers", nargs="*", default=list(PEERS))
    arguments = parser.parse_args()
    _, paths = split(arguments.images)
    methods = {"glscluster": lambda pixels: glscluster.segment(pixels).labels}
    for name in arguments.peers:
        methods[name] = lambda pixels, peer=PEERS[name]: peer.segment(pixels, **peer.best)
    methods["glscluster"](load(paths[0]))
    quality(paths, arguments.truth, methods)
    steadiness(paths)
    if large := arguments.large:
        pixels, code = load(large), f"import glscluster; glscluster.segment({str(large)!r}).labels"
        ours, _ = timed(lambda: glscluster.segment(pixels).labels, seconds=2)
        decoding, _ = timed(lambda: Image.open(large).load(), seconds=2)
        _, peak = time_and_peak(sys.executable, "-c", code)
        print(f"{large.name}: {ours / decoding:.2f} of the time of decoding it, in {peak:.0f} MB")


if __name__ == "__main__":
    main()
