"""What microscopes and their software record in a TIFF: pixel sizes, channel names, calibration.

A `series` is tifffile's: one image with all its channels, slices and time points, at full size.
"""

import functools
import math
import re
from contextlib import suppress
from typing import Any, NamedTuple
from xml.etree import ElementTree

from tifffile import RESUNIT

from glscluster.image.options import PixelSize, pixel_size_of

# What is raised by metadata that is malformed or lacks a part. The pixels are read without it.
UNREADABLE = (ValueError, TypeError, LookupError, ZeroDivisionError, ElementTree.ParseError)
UNCALIBRATED_UNITS = ("", "pixel", "pixels", "px", "reference frame")
SCREEN_DPI = 72  # A default of many programs, which ImageJ takes for no calibration.
IMAGEJ_STRAIGHT_LINE = 0  # The number of that calibration function.


class DeclaredSize(NamedTuple):
    """A pixel's sides, each in its own unit as the file spells it."""

    width: float
    height: float
    width_unit: str
    height_unit: str

    def unknown_unit(self) -> str | None:
        """Return a unit that is not known as a length, if there is one."""
        units = (self.width_unit, self.height_unit)
        return next((unit for unit in units if _micrometres_in(unit) is None), None)

    def area(self) -> PixelSize | None:
        """Return the pixel's area and shape, or `None` if a unit is unknown."""
        across = _micrometres_in(self.width_unit)
        down = _micrometres_in(self.height_unit)
        if across is None or down is None:
            return None
        return pixel_size_of(self.width, self.height * (down / across), self.width_unit)


def declared_size(series: Any) -> DeclaredSize | None:
    """Return the size of a pixel of `series`. A resolution for printing does not count."""
    slides = (_slide_size, _philips_size)
    for read in (_ome_size, _imagej_size, *slides, _fei_size, _zeiss_sem_size, _lsm_size):
        with suppress(*UNREADABLE):
            size = read(series)
            if size and size.width_unit.strip().lower() not in UNCALIBRATED_UNITS:
                return size
    return None


def channel_names(series: Any, directories: list[int]) -> list[str]:
    """Return the names that OME or ImageJ gives to channels, "" for each that has none.

    `directories` are the positions in the series of the channels of its first page.
    """
    with suppress(*UNREADABLE):
        if series.kind == "ome":
            channels = _ome_pixels(series).findall("{*}Channel")
            return [channel.get("Name", "").strip() for channel in channels]
        if series.kind == "imagej" and len(directories) > 1:  # Else a label is the slice's name.
            labels = series.parent.imagej_metadata["Labels"]
            return [_name_in_label(labels[position]) for position in directories]
    return []


def scale_and_offset(series: Any) -> tuple[float, float] | None:
    """Return ImageJ's linear calibration of `series`, by which it also stores signed samples."""
    with suppress(*UNREADABLE):
        metadata = series.parent.imagej_metadata
        if metadata["cf"] == IMAGEJ_STRAIGHT_LINE and metadata["c1"]:
            return float(metadata["c1"]), float(metadata["c0"])
    return None


def _micrometres_in(unit: str) -> float | None:
    """Return the length of a unit in micrometres, or `None` if it is unknown."""
    square = pixel_size_of(1, 1, unit)
    if square is None:
        return None
    return math.sqrt(square.area) * (1e6 if square.unit == "m2" else 1)


def _name_in_label(label: str) -> str:
    """Return a label's first line, unless it is only Bio-Formats' "c:1/3 z:1/9 - file"."""
    name = label.partition("\n")[0].strip()
    return "" if re.match(r"c:\d+/\d+", name) else name


def _ome_pixels(series: Any) -> ElementTree.Element:
    """Return the `Pixels` element that describes a series."""
    tiff = series.parent
    return _all_ome_pixels(tiff.ome_metadata)[tiff.series.index(series)]


@functools.lru_cache(maxsize=1)  # Every page of a long stack asks for it.
def _all_ome_pixels(xml: str) -> list[ElementTree.Element]:
    return ElementTree.fromstring(xml).findall("{*}Image/{*}Pixels")


def _ome_size(series: Any) -> DeclaredSize | None:
    """Return OME's physical size. Where only the width is given, pixels are square."""
    if series.kind != "ome":
        return None
    pixels = _ome_pixels(series).attrib
    down = "PhysicalSizeY" if "PhysicalSizeY" in pixels else "PhysicalSizeX"
    return DeclaredSize(
        float(pixels["PhysicalSizeX"]),
        float(pixels[down]),
        pixels.get("PhysicalSizeXUnit", "um"),
        pixels.get(f"{down}Unit", "um"),
    )


def _imagej_size(series: Any) -> DeclaredSize | None:
    """Return the size by the resolution tags, in the units of ImageJ's description."""
    first = series.keyframe
    if not (series.parent.is_imagej and "XResolution" in first.tags):
        return None
    metadata = series.parent.imagej_metadata
    width_unit = _unescaped(str(metadata["unit"]))
    height_unit = _unescaped(str(metadata.get("yunit", width_unit)))
    across, down = first.resolution
    if width_unit == "inch" and across == SCREEN_DPI:
        return None
    if width_unit == "um" and first.resolutionunit == RESUNIT.CENTIMETER:  # As ImageJ reads it.
        return DeclaredSize(1e4 / across, 1e4 / down, "um", "um")
    return DeclaredSize(1 / across, 1 / down, width_unit, height_unit)


def _unescaped(text: str) -> str:
    r"""Replace Java's escapes, such as `\u00B5`, by their characters."""
    return re.sub(r"\\u([0-9A-Fa-f]{4})", lambda match: chr(int(match[1], 16)), text)


def _slide_size(series: Any) -> DeclaredSize | None:
    """Return Aperio's microns a pixel, or another scanner's resolution in pixels a centimetre."""
    tiff = series.parent
    first = series.keyframe
    if tiff.is_svs and (match := re.search(r"\bMPP = ([\d.]+)", first.description)):
        return DeclaredSize(float(match[1]), float(match[1]), "um", "um")
    is_slide = tiff.is_ndpi or tiff.is_qpi or tiff.is_scn or tiff.is_bif
    if is_slide and "XResolution" in first.tags and first.resolutionunit == RESUNIT.CENTIMETER:
        across, down = first.resolution
        return DeclaredSize(10 / across, 10 / down, "mm", "mm")
    return None


def _philips_size(series: Any) -> DeclaredSize | None:
    """Return the spacing of a Philips slide's rows and columns, which it gives in millimetres."""
    xml = series.parent.philips_metadata
    if not xml:
        return None
    root = ElementTree.fromstring(xml)
    scan = "*/Array/DataObject[Attribute='WSI']"
    spacing = root.findtext(f"{scan}/Attribute[@Name='DICOM_PIXEL_SPACING']", "")
    height, width = map(float, spacing.replace('"', " ").split())
    return DeclaredSize(width, height, "mm", "mm")


def _fei_size(series: Any) -> DeclaredSize | None:
    """Return the size from an FEI (Thermo Fisher) electron microscope."""
    metadata = series.parent.fei_metadata
    if not metadata:
        return None
    for section in ("Scan", "EScan", "IScan"):  # Any beam's, the electrons' or the ions'.
        scan = metadata.get(section, {})
        if "PixelWidth" in scan:
            return _from_metres(scan["PixelWidth"], scan.get("PixelHeight", scan["PixelWidth"]))
    return None


def _zeiss_sem_size(series: Any) -> DeclaredSize | None:
    """Return the size from a Zeiss electron microscope, whose entries are (name, value, unit)."""
    metadata = series.parent.sem_metadata
    if not metadata:
        return None
    if "ap_image_pixel_size" in metadata:
        _, side, unit = metadata["ap_image_pixel_size"]
    elif "ap_width" in metadata:
        _, field_width, unit = metadata["ap_width"]
        side = field_width / series.keyframe.imagewidth
    else:  # The last choice, since it is the pixel of the screen, which may not be the file's.
        _, side, unit = metadata["ap_pixel_size"]
    return DeclaredSize(float(side), float(side), unit, unit)


def _lsm_size(series: Any) -> DeclaredSize | None:
    """Return the size from a Zeiss laser scanning microscope."""
    metadata = series.parent.lsm_metadata
    return _from_metres(metadata["VoxelSizeX"], metadata["VoxelSizeY"]) if metadata else None


def _from_metres(width: float, height: float) -> DeclaredSize:
    """Return a size in micrometres, so that a microscope's areas are not given in m²."""
    return DeclaredSize(1e6 * float(width), 1e6 * float(height), "um", "um")
