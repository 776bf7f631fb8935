"""Draws the picture at the top of the README, from the samples."""

from matplotlib.figure import Figure
from PIL import Image, ImageOps

import glscluster
from benchmarks.common import SAMPLES

TARGET = SAMPLES.parent / "docs" / "commands.jpg"


def main():
    cat, coffee, tissue = (SAMPLES / f"{name}.png" for name in ("cat", "coffee", "tissue"))
    rocket = SAMPLES / "rocket.jpg"
    panels = [
        ("cluster -k 16", rocket, glscluster.cluster(rocket, 16, icc=False).picture),
        ("classify -k 5", tissue, glscluster.classify(tissue, 5).picture),
        ("segment", coffee, glscluster.segment(coffee).picture),
        ("quantize -k 64", cat, glscluster.quantize(cat, 64).picture),
    ]
    figure = Figure(figsize=(12, 4.3), layout="constrained")
    for axes, (title, source, result) in zip(figure.subplots(2, 4).T, panels, strict=True):
        axes[0].set_title(title, family="monospace", size=14)
        for axis, picture in zip(axes, (Image.open(source), Image.fromarray(result)), strict=True):
            axis.imshow(ImageOps.fit(picture.convert("RGB"), (450, 300)))
            axis.set_axis_off()
    figure.savefig(TARGET, dpi=120, pil_kwargs={"quality": 85})


if __name__ == "__main__":
    main()
