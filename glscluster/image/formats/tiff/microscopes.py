"""The size of a pixel, as microscopes and slide scanners write it in a TIFF."""

import math
import re
from contextlib import suppress
from typing import Any
from xml.etree import ElementTree

from tifffile import RESUNIT

from glscluster.image.options import PixelArea, area_of


def pixel_area(series: Any) -> PixelArea | None:
    """At full size. In any other file a resolution is for printing, and says nothing of it."""
    tiff, first = series.parent, series.keyframe
    with suppress(ValueError, KeyError, IndexError, ZeroDivisionError, ElementTree.ParseError):
        if series.kind == "ome":
            images = ElementTree.fromstring(tiff.ome_metadata).findall("{*}Image/{*}Pixels")
            return _ome_area(images[tiff.series.index(series)].attrib)
        if tiff.is_svs and (match := re.search(r"\bMPP = ([\d.]+)", first.description)):
            return area_of(float(match[1]), float(match[1]), "um")
        if "XResolution" not in first.tags:
            return None
        width, height = (1 / pixels for pixels in first.resolution)
        if tiff.is_imagej:
            return area_of(width, height, str(tiff.imagej_metadata["unit"]))
        is_slide = tiff.is_ndpi or tiff.is_qpi or tiff.is_scn or tiff.is_bif
        if is_slide and first.resolutionunit == RESUNIT.CENTIMETER:
            return area_of(10 * width, 10 * height, "mm")
    return None


def _ome_area(sizes: dict[str, str]) -> PixelArea | None:
    """Each side has a unit of its own, so this is the geometric mean of the squares on them."""

    def square(name: str) -> PixelArea | None:
        return area_of(float(sizes[name]), float(sizes[name]), sizes.get(f"{name}Unit", "um"))

    across = square("PhysicalSizeX")
    down = square("PhysicalSizeY") if "PhysicalSizeY" in sizes else across
    if not (across and down and across.unit == down.unit):
        return None
    return PixelArea(math.sqrt(across.area * down.area), across.unit)
