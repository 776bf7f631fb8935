"""Why Aperio's JPEG slides are read with tifffile, and those in JPEG 2000 with OpenSlide.

A picture is tiled into a slide of each kind, which both readers then read in windows.
"""

import argparse
import tempfile
import time
from pathlib import Path

import numpy as np
import tifffile
from PIL import Image

from glscluster.image.formats.base import OpenFile
from glscluster.image.formats.slides import SlideImage
from glscluster.image.formats.tiff.file import TiffImage
from glscluster.image.options import ReadingOptions
from glscluster.image.windows import windows_over

SIDE = 3840
TILE = (240, 240)
WINDOW = (1920, 1920)
COMPRESSIONS = {
    "JPEG": {"compression": "jpeg", "compressionargs": {"level": 70, "outcolorspace": "rgb"}},
    "JPEG 2000": {"compression": 33005, "compressionargs": {"level": 35, "reversible": False}},
}


def read_in_windows(reader, path):
    """Return the processor's seconds, and the samples of each window."""
    with path.open("rb") as handle:
        opened = reader(OpenFile(handle, path), ReadingOptions())
        start = time.process_time()
        windows = windows_over((SIDE, SIDE), WINDOW)
        parts = [opened.decode(window=window).samples for window in windows]
        return time.process_time() - start, parts


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("picture", type=Path)
    with Image.open(parser.parse_args().picture) as picture:
        pixels = np.asarray(picture.convert("RGB"))[:SIDE, :SIDE]
    height, width, _ = pixels.shape
    pixels = np.pad(pixels, [(0, SIDE - height), (0, SIDE - width), (0, 0)], mode="wrap")

    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "slide.svs")
        for name, options in COMPRESSIONS.items():
            tags = {"description": "Aperio Image Library\n|MPP = 0.5", "metadata": None}
            tifffile.imwrite(path, pixels, tile=TILE, subsampling=(1, 1), **tags, **options)
            our_seconds, ours = read_in_windows(TiffImage, path)
            their_seconds, theirs = read_in_windows(SlideImage, path)
            print(
                f"{name}: tifffile {our_seconds:.2f} s, OpenSlide {their_seconds:.2f} s, "
                f"same samples: {np.array_equal(ours, theirs)}"
            )


if __name__ == "__main__":
    main()
