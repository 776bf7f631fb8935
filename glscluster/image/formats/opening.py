"""From a source to an open image: the choice of format, and its failures in plain words."""

import dataclasses
import io
import logging
import re
import stat
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from pkgutil import resolve_name
from typing import IO, Any

from glscluster.errors import GlsclusterError, InputError, one_line
from glscluster.files import path_of, read_error
from glscluster.image.formats.base import OpenFile, OpenImage
from glscluster.image.formats.sidecars import raw_header
from glscluster.image.options import ReadingOptions
from glscluster.options import Source

# How a file starts, and what opens it, whose module is imported only then.
FORMATS = {
    rb"\xff\xd8\xff": "jpeg:JpegFile",
    rb"\x89PNG": "png:PngFile",
    rb"II[*+]\0|MM\0[*+]": "tiff.opening:open_tiff",
    rb"RIFF....WEBP": "pillow:WebpFile",
    rb"....ftyp(....){0,12}avi[fs]": "heif:AvifFile",
    rb"....ftyp(he[iv][cxms]|m[is]f1)": "heif:HeicImage",
    rb"\0\0\0\x0cjP  |\xff\x4f\xff\x51": "jpeg2000:open_jpeg2000",
    rb"P[1-6f]\s": "pillow:PnmFile",
    rb"BM": "pillow:BmpFile",
    rb"GIF8": "pillow:GifFile",
    rb"\0\0\x01\0": "pillow:IcoFile",
    rb"qoif": "pillow:QoiFile",
}
SIGNATURE_BYTES = 64

DICOM = ".dcm"
MIRAX = ".mrxs"
# These start like other formats: MIRAX as its thumbnail's JPEG, the others perhaps as a TIFF.
DISGUISED_SLIDES = (MIRAX, DICOM, ".ndpi")
# Which files in a folder are images. A file that is named is recognised by its content.
EXTENSIONS = frozenset(
    {".jpg", ".jpeg", ".jpe", ".jfif", ".mpo", ".png", ".apng", ".gif", ".bmp", ".ico", ".qoi"}
    | {".webp", ".avif", ".heic", ".heif", ".jp2", ".pbm", ".pgm", ".ppm", ".pnm"}
    | {".tif", ".tiff", ".bsq", ".bil", ".bip"}
    | {".svs", ".ndpi", ".scn", ".bif", ".avs", ".vms", ".vmu", ".svslide", MIRAX, DICOM}
)
# Bare samples can start like any format, so with these suffixes a header file has the last word.
RAW_SUFFIXES = (".bsq", ".bil", ".bip", ".img", ".dat", ".raw", ".bin", ".flt", ".envi", "")
# What to do with a map's file that is in no format of ours, by its suffix.
ADVICE = {
    ".vrt .img .nc .hdf .h5 .grib .grb .asc .grd .ecw .sid .ntf .rst .sdat": (
        "gdal_translate can make a GeoTIFF of it"
    ),
    ".gpkg": "gdal_translate can make a GeoTIFF of its pixels",
    ".shp .gpkg .kml .fgb .geojson": "gdal_rasterize can make a GeoTIFF of its shapes",
    ".shp .gpkg .kml .fgb": "for marks, ogr2ogr can make GeoJSON",
    ".hdr": "if it is the header of a raw scene, give the file of samples beside it",
}

# Pillow cuts the deep samples of these formats, or drops their colour space.
READ_AGAIN = ("PNG", "TIFF", "PPM", "JPEG2000", "AVIF", "HEIF")
WITHOUT_TILES = ("AVIF", "HEIF")  # These list none to load, but let go of their file once loaded.

# Without a handler, the decoders' remarks on harmless oddities would go to standard error.
for _decoder in ("tifffile", "imagecodecs"):
    logging.getLogger(_decoder).addHandler(logging.NullHandler())


@contextmanager
def open_image(source: Source, reading: ReadingOptions) -> Iterator[OpenImage]:
    """Open a path, a file's bytes, a Pillow image, a `Stack` or an array, and read no pixel.

    Whatever a decoder raises inside the block becomes an `InputError`.
    """
    path = path_of(source)
    if path or isinstance(source, bytes) or hasattr(source, "getexif"):
        from glscluster.image.formats.pillow import without_pillows_limits

        with without_pillows_limits(), as_input_errors():
            if path:
                with _open_regular_file(path) as handle:
                    yield _from_file(OpenFile(handle, path), reading)
            elif isinstance(source, bytes):
                yield _from_file(OpenFile(io.BytesIO(source), None), reading)
            else:
                yield _from_pillow(source, reading)
    elif hasattr(source, "open_files"):  # A `Stack`, whose module few runs need.
        with source.open_files(reading) as stacked:
            yield stacked
    else:
        from glscluster.image.formats.arrays import ArrayImage

        yield ArrayImage(source, reading)


@contextmanager
def as_input_errors() -> Iterator[None]:
    """Turn whatever a decoder raises on a damaged file into an `InputError`."""
    try:
        yield
    except (GlsclusterError, MemoryError):
        raise
    except SyntaxError as error:  # Pillow's, for a header that it cannot read. It tells no more.
        raise InputError("the file is damaged or truncated") from error
    except Exception as error:
        detail = one_line(error)
        if "truncated" in detail.lower():
            raise InputError("the file is truncated") from error
        raise InputError(f"the file is damaged or truncated ({detail})") from error


def one_file_per_slide(paths: Iterable[Path]) -> Iterator[Path]:
    """Yield `paths`, but of the DICOM files only the first of each slide.

    A DICOM slide is a file for each level and label, and any of them opens the whole slide.
    """
    seen = set()
    for path in paths:
        if path.suffix.lower() != DICOM or not path.is_file():
            yield path
            continue
        from glscluster.image.formats.slides import dicom_series

        series = dicom_series(path)
        if series is not None and series not in seen:
            seen.add(series)
            yield path


def _opener_for(file: OpenFile) -> Callable[[OpenFile, ReadingOptions], OpenImage] | None:
    """Return what opens files that start as this one does, or `None` if nothing does."""
    start = file.read(SIGNATURE_BYTES)
    for signature, name in FORMATS.items():
        if re.match(signature, start, re.DOTALL):
            return resolve_name(f"{__package__}.{name}")
    return None


def _from_file(file: OpenFile, reading: ReadingOptions) -> OpenImage:
    """Open a file in the format that its first bytes, or the files beside it, call for."""
    opener = _opener_for(file)
    suffix = file.path.suffix.lower() if file.path else ""
    if file.path and (opener is None or suffix in RAW_SUFFIXES):
        header_path = raw_header(file.path)
        if header_path:
            from glscluster.image.formats.maps import open_raw

            return open_raw(file, header_path, reading)
    if file.path and (opener is None or suffix in DISGUISED_SLIDES):
        from glscluster.image.formats.slides import NoSlideError, SlideImage, is_slide

        try:
            return SlideImage(file, reading)
        except NoSlideError:
            if suffix == MIRAX or (opener is None and is_slide(file.path)):
                raise
    if opener is None:
        advice = "".join(f"; {text}" for kinds, text in ADVICE.items() if suffix in kinds.split())
        unknown = f"not an image in a format that glscluster reads{advice}"
        raise InputError(unknown if file.read(1) else "it is empty")
    image = opener(file, reading)
    if reading.level and image.levels == image.pages == 1 and image.gdal_driver and image.is_map:
        from glscluster.image.formats.maps import FormatTraits, MapImage

        # GDAL may know of overviews that the format does not, as in a .ovr beside a PNG.
        traits = FormatTraits(image.gdal_driver, has_palette=True, profile=image.profile())
        return MapImage(file, reading, traits)
    return image


def _from_pillow(image: Any, reading: ReadingOptions) -> OpenImage:
    """Open a Pillow image. One that is not yet loaded is read from its file, at its frame."""
    from glscluster.image.formats.pillow import PillowImage

    if image.format in READ_AGAIN and image.fp and (image.tile or image.format in WITHOUT_TILES):
        path = Path(image.filename) if isinstance(image.filename, str) else Path()
        file = OpenFile(image.fp, path if path.is_file() else None)
        opener = _opener_for(file)
        if opener:
            opened = opener(file, reading)
            if reading.page or image.tell() == opened.page:
                return opened
            if opened.pages == image.n_frames:
                return opener(file, dataclasses.replace(reading, page=image.tell() + 1))
    return PillowImage(image, reading)


def _open_regular_file(path: Path) -> IO[bytes]:
    """Open a file for reading, but no folder, and no pipe or device, which could block."""
    try:
        status = path.stat()
        if stat.S_ISDIR(status.st_mode):
            raise InputError("it is a folder; pass its files one at a time")
        if not stat.S_ISREG(status.st_mode):
            raise InputError("not a regular file")
        if not status.st_size:
            raise InputError("the file is empty")
        return path.open("rb")
    except OSError as error:
        raise read_error(error) from error
