"""A matrix of files that GDAL and vips write: our samples and exclusions must equal theirs.

Each file is read whole and, if its format allows, in windows that cut across its tiles. It needs
the commands `vips` and `gdal_translate`, built with libjpeg-turbo as Debian's are.
"""

import argparse
import itertools
import shutil
import sys
import tempfile
import warnings
from collections import Counter
from pathlib import Path
from typing import NamedTuple

import numpy as np
import rasterio
from rasterio.enums import ColorInterp

from benchmarks.common import run_command, show
from glscluster.errors import InputError
from glscluster.image.formats.opening import open_image
from glscluster.image.options import ReadingOptions
from glscluster.image.preparing import prepare
from glscluster.image.windows import Window, windows_over

SHAPE = (70, 90)  # No multiple of a tile or a strip.
WINDOW = (41, 53)
GRID = {"crs": "EPSG:32633", "transform": rasterio.Affine(10, 0, 4e5, 0, -10, 5e6)}
NO_DATA = 1
TYPES = ("uint8", "int8", "uint16", "int16", "uint32", "int32", "float32", "float64")
COMPRESSIONS = ("none", "deflate", "lzw", "zstd", "packbits", "lzma", "lerc", "jpeg", "webp")
TILES = {"tiled": True, "blockxsize": 32, "blockysize": 32}
LAYOUTS = {
    "strips": {"blockysize": 16},
    "band strips": {"blockysize": 16, "interleave": "band"},
    "tiles": TILES,
    "band tiles": TILES | {"interleave": "band"},
}
MASKS = ("none", "no-data", "NaN", "alpha", "internal", "external", "sparse")
VIPS_TYPES = {"uint8": "uchar", "uint16": "ushort", "int16": "short", "float32": "float"}


class Case(NamedTuple):
    """A file for GDAL to write."""

    driver: str
    dtype: str
    bands: int
    options: dict
    mask: str = "none"
    is_placed: bool = True
    is_scaled: bool = False
    overviews: str = "none"  # Or "internal", or "external".


class Reference(NamedTuple):
    """What the library that wrote a file reads from it."""

    values: np.ndarray  # (height, width, bands), without alpha, scaled as declared.
    included: np.ndarray
    level: int = 0
    tolerance: float = 0  # Only scaled values, which are kept in single precision, have one.


def make_pixels(dtype, bands, bits=None):
    """Return smooth ramps with a little noise, in which no sample is 0 or `NO_DATA`."""
    rng = np.random.default_rng(0)
    rows, columns = np.indices(SHAPE)
    waves = [np.sin(rows / (9 + band) + columns / (23 - 2 * band)) for band in range(bands)]
    shares = 0.5 + 0.4 * np.dstack(waves) + rng.uniform(-0.03, 0.03, (*SHAPE, bands))
    if bits:
        return np.rint(shares * (2**bits - 1)).astype(dtype)
    top = min(np.iinfo(dtype).max, 10**6) if np.dtype(dtype).kind in "iu" else 500
    return (shares * top).astype(dtype)


def kept_pixels():
    """Return a mask with one whole tile missing, and a patch that follows no tile."""
    kept = np.ones(SHAPE, bool)
    kept[:32, :32] = False
    kept[45:58, 37:71] = False
    return kept


def can_compress(compression, dtype, bands, layout):
    if compression == "webp":
        return dtype == "uint8" and bands in (3, 4) and "band" not in layout
    if compression == "jpeg":
        return dtype == "uint8" and (bands <= 4 or "band" in layout)
    return True


def can_mask(mask, dtype, bands):
    if mask == "alpha":
        return bands in (2, 4) and dtype in ("uint8", "uint16")
    return mask != "NaN" or dtype.startswith("float")


def gdal_cases():
    """Yield every case. The large factors are crossed; the small ones are drawn at random."""
    rng = np.random.default_rng(0)

    def drawn():
        is_placed, is_scaled = (rng.random(2) < (0.5, 0.25)).tolist()
        return {"is_placed": is_placed, "is_scaled": is_scaled}

    for dtype, bands, compression, layout in itertools.product(
        TYPES, (1, 2, 3, 4, 6), COMPRESSIONS, LAYOUTS
    ):
        if not can_compress(compression, dtype, bands, layout):
            continue
        masks = [mask for mask in MASKS if can_mask(mask, dtype, bands)]
        for mask in masks if dtype in ("uint8", "float32") else rng.choice(masks, 1).tolist():
            options = LAYOUTS[layout] | {"compress": compression}
            if compression in ("deflate", "lzw", "zstd") and rng.random() < 0.5:
                options["predictor"] = 3 if dtype.startswith("float") else 2
            if rng.random() < 0.2:
                options |= {"bigtiff": "yes", "endianness": "big"}
            overviews = str(rng.choice(["none", "internal", "external"], p=[0.7, 0.2, 0.1]))
            yield Case("GTiff", dtype, bands, options, mask, overviews=overviews, **drawn())
    for layout, is_placed in itertools.product(("strips", "tiles"), (True, False)):
        ycbcr = LAYOUTS[layout] | {"compress": "jpeg", "photometric": "ycbcr"}
        for mask in ("none", "no-data", "internal", "external", "sparse"):
            yield Case("GTiff", "uint8", 3, ycbcr, mask, is_placed)
        for bits, bands in itertools.product((1, 2, 4, 7, 10, 12, 15), (1, 3)):
            options = LAYOUTS[layout] | {"nbits": bits}
            yield Case(
                "GTiff", "uint8" if bits < 8 else "uint16", bands, options, "none", is_placed
            )
        yield Case("GTiff", "float32", 2, LAYOUTS[layout] | {"nbits": 16}, "NaN", is_placed)
    for dtype, bands, mask in itertools.product(TYPES, (1, 2, 3, 4, 6), MASKS[:4]):
        if not can_mask(mask, dtype, bands):
            continue
        if dtype in ("uint8", "uint16", "int16"):
            for reversible in (True, False):
                options = {"reversible": reversible, "quality": 100, "alpha": mask == "alpha"}
                yield Case("JP2OpenJPEG", dtype, bands, options, mask, **drawn())
        if dtype in ("uint8", "uint16") and bands <= 4 and (mask == "alpha") == (bands % 2 == 0):
            yield Case("PNG", dtype, bands, {}, mask, **drawn())
        if mask != "alpha" and dtype != "int8":
            interleave = str(rng.choice(["bsq", "bil", "bip"]))
            yield Case("ENVI", dtype, bands, {"interleave": interleave}, mask, **drawn())
        if mask != "alpha" and dtype != "float64":
            yield Case("EHdr", dtype, bands, {}, mask, **drawn())


def write_with_gdal(case, folder):
    """Write the case's file in the folder, and return its path."""
    suffix = {"GTiff": "tif", "JP2OpenJPEG": "jp2", "PNG": "png", "ENVI": "img", "EHdr": "bil"}
    path = folder / f"a.{suffix[case.driver]}"
    options = dict(case.options)
    bits = options.get("nbits") if case.dtype != "float32" else None
    pixels = make_pixels(case.dtype, case.bands, bits)
    kept = kept_pixels()
    if case.mask in ("no-data", "sparse"):
        pixels[~kept] = NO_DATA
        options["nodata"] = NO_DATA
    if case.mask == "sparse":
        options["sparse_ok"] = True
    if case.mask == "NaN":
        pixels[~kept] = np.nan
    if case.mask == "alpha":
        pixels[..., -1] = kept * np.iinfo(case.dtype).max
    if case.driver == "GTiff" and case.bands in (2, 4):
        options["alpha"] = "yes" if case.mask == "alpha" else "unspecified"
        options["photometric"] = "rgb" if case.bands == 4 else "minisblack"
    if case.is_placed:
        options |= GRID
    size = {"height": SHAPE[0], "width": SHAPE[1], "count": case.bands, "dtype": case.dtype}
    with rasterio.Env(GDAL_TIFF_INTERNAL_MASK=case.mask == "internal"):
        with rasterio.open(path, "w", driver=case.driver, **size, **options) as dataset:
            if case.is_scaled:
                dataset.scales = [0.01 * (band + 1) for band in range(case.bands)]
                dataset.offsets = [-3.5] * case.bands
            dataset.write(pixels.transpose(2, 0, 1))
            if case.mask in ("internal", "external"):
                dataset.write_mask(kept)
        if case.overviews != "none":
            is_external = case.overviews == "external"
            with rasterio.Env(TIFF_USE_OVR=is_external), rasterio.open(path, "r+") as dataset:
                dataset.build_overviews([3, 8])
    return path


def read_with_gdal(path, level=0):
    """Return the file's values as GDAL reads them, by its defaults and in one piece."""
    with rasterio.open(path) as dataset:
        bands = [n for n, kind in enumerate(dataset.colorinterp) if kind != ColorInterp.alpha]
        scales = np.take(dataset.scales, bands)
        offsets = np.take(dataset.offsets, bands)
        mask_flags = dataset.mask_flag_enums
        bits = int(dataset.tags(1, ns="IMAGE_STRUCTURE").get("NBITS", 8))
    with rasterio.open(path, **{"overview_level": level - 1} if level else {}) as dataset:
        stored = dataset.read()
        masks = dataset.read_masks()
        has_lost_mask = dataset.mask_flag_enums != mask_flags
    if has_lost_mask:  # An external overview has no copy of an internal mask.
        with rasterio.open(path) as dataset:
            masks = dataset.read_masks(out_shape=stored.shape)
    included = masks[bands].all(axis=0)
    for band in set(range(len(stored))) - set(bands):
        included &= stored[band] > 0
    values = stored[bands].transpose(1, 2, 0)
    if bits < 8:
        values = np.rint(values * (255 / (2**bits - 1)))
    values = values * scales + offsets
    included &= np.isfinite(values).all(axis=2)
    tolerance = 2 * np.finfo(np.float32).eps * np.nanmax(np.abs(values)) if offsets.any() else 0
    return Reference(values, included, level, tolerance)


def vips_cases():
    """Yield the type, the bands and the name, with vips's options, of each file for vips."""
    for dtype, bands in itertools.product(VIPS_TYPES, (1, 2, 3, 4)):
        is_picture = dtype in ("uint8", "uint16")
        if bands % 2 == 0 and not is_picture:
            continue
        compressions = ["none", "deflate", "lzw", "packbits"]
        if dtype == "uint8" and bands % 2:
            compressions += ["jpeg", "jpeg,Q=95"]
        for compression in compressions:
            tiles = "tile,tile-width=32,tile-height=32"
            for layout in ("tile-height=16", tiles, f"{tiles},pyramid", f"{tiles},bigtiff"):
                yield dtype, bands, f"a.tif[compression={compression},{layout}]"
        if is_picture:
            for name in ("a.png", "a.png[interlace]", "a.jp2[lossless]", "a.jp2[Q=95]"):
                yield dtype, bands, name
        if is_picture and bands % 2:
            yield dtype, bands, "a.ppm" if bands == 3 else "a.pgm"
            # Lossless only: vips 8.14 cannot read back the lossy tiles that it writes at this size.
            yield dtype, bands, f"a.tif[compression=jp2k,lossless,{tiles}]"
        if dtype == "uint8" and bands >= 3:
            yield dtype, bands, "a.webp[lossless]"
            yield dtype, bands, "a.webp[Q=80]"
        if dtype == "uint8" and bands % 2:
            for name in ("a.jpg[Q=80]", "a.jpg[Q=95]", "a.jpg[interlace]"):
                yield dtype, bands, name


def write_with_vips(dtype, bands, name, folder):
    """Write the file, and return its path."""
    pixels = make_pixels(dtype, bands)
    if bands % 2 == 0:
        pixels[..., -1] = kept_pixels() * np.iinfo(dtype).max
    pixels.tofile(folder / "in.raw")
    if dtype == "uint16":
        meaning = "rgb16" if bands > 2 else "grey16"
    else:
        meaning = "srgb" if bands > 2 else "b-w"
    source = (folder / "in.raw", folder / name, SHAPE[1], SHAPE[0], bands)
    run_command(
        "vips", "rawload", *source, "--format", VIPS_TYPES[dtype], "--interpretation", meaning
    )
    return folder / name.partition("[")[0]


def read_with_vips(path, dtype, bands):
    """Return the file's values as vips reads them."""
    run_command("vips", "rawsave", path, path.with_name("out.raw"))
    stored = np.fromfile(path.with_name("out.raw"), dtype).reshape(*SHAPE, -1)
    if bands % 2:
        return Reference(stored, np.ones(SHAPE, bool))
    return Reference(stored[..., :-1], stored[..., -1] > 0)


def difference(path, reference):
    """Return how our reading differs from the reference, or `None`; and if windows were read."""
    bands = tuple(range(1, reference.values.shape[2] + 1))
    reading = ReadingOptions(bands=bands, level=reference.level)
    try:
        with open_image(path, reading) as opened:
            shape = opened.header[:2]
            if shape != reference.included.shape:
                return f"its size is {shape}", False
            windows = [None]
            if opened.segment_shape:
                windows += windows_over(shape, WINDOW)
            for window in windows:
                image = prepare(opened.decode(window=window), reading, counting=False)
                found = compare(image, reference, window or Window.whole(shape))
                if found:
                    return f"{found}, read {'in windows' if window else 'whole'}", False
    except InputError as error:
        return str(error), False
    return None, len(windows) > 1


def compare(image, reference, window):
    """Return how an image differs from this window of the reference, or `None`."""
    included = np.ones(image.shape, bool) if image.included is None else image.included
    if not np.array_equal(included, reference.included[window]):
        return f"{np.sum(included != reference.included[window])} exclusions differ"
    expected = reference.values[window][included]
    ours = image.samples()[included][:, : expected.shape[1]]
    error = np.abs(ours.astype(float) - expected).max()
    if error > reference.tolerance:
        return f"samples differ by up to {error:g}"
    return None


def gdal_files(step):
    """Yield the writer, a description, the path and the references of every `step`th file."""
    for case in list(gdal_cases())[::step]:
        with tempfile.TemporaryDirectory() as folder:
            path = write_with_gdal(case, Path(folder))
            levels = (0,) if case.overviews == "none" else (0, 1, 2)
            decoded = path
            if case.options.get("photometric") == "ycbcr":
                # rasterio's libjpeg 9 upsamples chroma in another way than libjpeg-turbo does.
                decoded = path.with_name("decoded.tif")
                run_command("gdal_translate", path, decoded)
            references = [read_with_gdal(decoded, level) for level in levels]
            yield f"GDAL, {case.driver}", case, path, references


def vips_files(step):
    """Yield the same as `gdal_files`, for vips."""
    for dtype, bands, name in list(vips_cases())[::step]:
        with tempfile.TemporaryDirectory() as folder:
            path = write_with_vips(dtype, bands, name, Path(folder))
            references = [read_with_vips(path, dtype, bands)]
            yield f"vips, {path.suffix}", (dtype, bands, name), path, references


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--writer", choices=["gdal", "vips", "both"], default="both")
    parser.add_argument("--every", type=int, default=1, metavar="N", help="only every Nth file")
    arguments = parser.parse_args()
    for command in ("vips", "gdal_translate"):
        if not shutil.which(command):
            parser.error(f"there is no {command} command; Debian has libvips-tools and gdal-bin")
    warnings.simplefilter("ignore", rasterio.errors.NotGeoreferencedWarning)
    writers = {"gdal": [gdal_files], "vips": [vips_files], "both": [gdal_files, vips_files]}
    files = Counter()
    in_windows = Counter()
    equal = Counter()
    for writer in writers[arguments.writer]:
        for kind, description, path, references in writer(arguments.every):
            outcomes = [difference(path, reference) for reference in references]
            faults = [f"level {n}: {fault}" for n, (fault, _) in enumerate(outcomes) if fault]
            files[kind] += 1
            equal[kind] += not faults
            in_windows[kind] += outcomes[0][1]
            if faults:
                print(f"{description}: {faults[0]}", file=sys.stderr)
    rows = [[kind, files[kind], equal[kind], in_windows[kind]] for kind in files]
    rows.append(["All", files.total(), equal.total(), in_windows.total()])
    show("Against the reference readers", ["Written by", "Files", "Equal", "Also in windows"], rows)
    sys.exit(files != equal)


if __name__ == "__main__":
    main()
