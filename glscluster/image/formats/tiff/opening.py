"""Which library reads a TIFF: GDAL for maps, OpenSlide for some slides, and else tifffile."""

from contextlib import suppress
from functools import partial
from typing import Any

from tifffile import COMPRESSION, EXTRASAMPLE, PHOTOMETRIC, PLANARCONFIG, TiffFile

from glscluster.image.formats.base import OpenFile, OpenImage
from glscluster.image.formats.sidecars import has_map_sidecar
from glscluster.image.formats.tiff import segments
from glscluster.image.formats.tiff.colours import JPEG2000, declared_profile
from glscluster.image.formats.tiff.file import LOSSY, TiffImage, gdal_prefix_of, has_map_tags
from glscluster.image.options import ReadingOptions

# tifffile's marks that a plain TIFF may have. Any other is that of an instrument or a program.
PLAIN_FLAGS = {"geotiff", "gdal", "shaped", "multipage"}
GREYS = (PHOTOMETRIC.MINISBLACK, PHOTOMETRIC.MINISWHITE)
COLOURS = (PHOTOMETRIC.RGB, PHOTOMETRIC.YCBCR)


def open_tiff(file: OpenFile, reading: ReadingOptions) -> OpenImage:
    """Open a TIFF with the library that its first directory calls for."""
    file.handle.seek(0)
    # The flags keep tifffile from loading every directory of these formats.
    tiff = TiffFile(file.handle, name="image.tif", is_lsm=False, is_ndpi=False, is_scanimage=False)
    pages = _pages_for_gdal(tiff, file)
    if pages:
        return _open_with_gdal(file, reading, pages)
    if file.path and tiff.pages and _needs_openslide(tiff.pages.first):
        from glscluster.image.formats.slides import NoSlideError, SlideImage, TrestleSlide

        with suppress(NoSlideError):  # Such as a fluorescence slide, whose channels we can read.
            first = tiff.pages.first
            if _is_trestle(first) and _has_every_rgb_tile(first) and not reading.level:
                return TrestleSlide(file, reading, first)
            return SlideImage(file, reading)
    return TiffImage(file, reading)


def _needs_openslide(first: Any) -> bool:
    """Return whether a first directory is that of a colour slide with a layout of its own."""
    if first.samplesperpixel != 3 or first.bitspersample != 8:
        return False
    if first.is_svs:
        return first.compression in JPEG2000
    return first.is_ndpi or first.is_scn or first.is_bif or _is_trestle(first)


def _is_trestle(first: Any) -> bool:
    return first.software.startswith("MedScan")


def _has_every_rgb_tile(page: Any) -> bool:
    """Return whether no tile is missing, and tifffile decodes each to interleaved RGB."""
    is_rgb = page.photometric == PHOTOMETRIC.RGB and page.planarconfig == PLANARCONFIG.CONTIG
    return (is_rgb or _is_ycbcr_jpeg(page)) and segments.stored_segments(page) is None


def _pages_for_gdal(tiff: Any, file: OpenFile) -> list[Any]:
    """Return the file's full-size directories if GDAL is to read it, and otherwise none."""
    if not tiff.pages:
        return []
    first = tiff.pages.first
    is_plain = first.flags <= PLAIN_FLAGS and not (first.is_reduced or first.is_mask)
    if not is_plain or first.photometric not in (*GREYS, *COLOURS, PHOTOMETRIC.PALETTE):
        return []  # GDAL would cut CMYK and Lab to 8 bits, and ignore their profiles.
    if _only_gdal_decodes(first):
        return [page for page in tiff.pages if not (page.is_reduced or page.is_mask)]
    if "ExifTag" in first.tags:
        return []  # A camera's picture, whose colour space may be named only there.
    has_mask = False
    for page in tiff.pages:
        has_mask |= page.is_mask
        if page.index and not (page.is_reduced or page.is_mask):
            return []  # GDAL gives later pages no masks or overviews, and knows no channels.
    is_map = has_map_tags(first) or has_mask or (file.path and has_map_sidecar(file.path))
    return [first] if is_map else []


def _only_gdal_decodes(page: Any) -> bool:
    """Return whether tifffile would drop LERC's masks, or take JPEG bands for a colour."""
    if page.compression == COMPRESSION.JPEG:
        return page.photometric in GREYS and page.samplesperpixel > 1
    return page.compression == COMPRESSION.LERC


def _is_ycbcr_jpeg(page: Any) -> bool:
    """Return whether it is stored as orthophotos are: 8-bit colour, in JPEG tiles or strips."""
    is_ycbcr = page.photometric == PHOTOMETRIC.YCBCR and page.planarconfig == PLANARCONFIG.CONTIG
    is_plain = page.bitspersample == 8 and page.samplesperpixel == 3
    return is_ycbcr and is_plain and page.compression == COMPRESSION.JPEG


def _open_with_gdal(file: OpenFile, reading: ReadingOptions, pages: list[Any]) -> OpenImage:
    """Open the chosen one of these directories as a map."""
    from glscluster.image.formats.maps import FormatTraits, MapImage

    page = pages[min(reading.page or 1, len(pages)) - 1]  # `MapImage` refuses one past the last.
    segments.check_is_complete(page)
    traits = FormatTraits(
        "GTiff",
        prefix=gdal_prefix_of(page),
        pages=len(pages),
        is_rgb=page.photometric in COLOURS,
        has_palette=page.photometric == PHOTOMETRIC.PALETTE,
        is_min_white=page.photometric == PHOTOMETRIC.MINISWHITE,
        is_premultiplied=EXTRASAMPLE.ASSOCALPHA in page.extrasamples,
        is_lossy=page.compression in LOSSY,
        profile=declared_profile(page),
        orientation=page.tags.valueof("Orientation"),
    )
    if _is_ycbcr_jpeg(page):
        # The libjpeg in rasterio's wheels is four times slower than imagecodecs' libjpeg-turbo,
        # which gives the samples of a GDAL that is built with it.
        page.parent.filehandle.set_lock(True)
        traits = traits._replace(read_window=partial(segments.read_window, page))
    return MapImage(file, reading, traits)
