"""The reader of TIFF files that are neither plain maps nor OpenSlide's, through tifffile."""

from contextlib import suppress
from functools import cached_property
from typing import Any

from numpy import ndarray
from PIL.Image import Exif
from tifffile import COMPRESSION, PHOTOMETRIC

from glscluster.errors import InputError, printable
from glscluster.image.decoded import NOT_UPRIGHT, TRANSPOSED, Decoded, upright
from glscluster.image.formats.base import MAX_SEGMENT_BYTES, Header, OpenFile, OpenImage, check_size
from glscluster.image.formats.pillow import UNITS_PER_INCH, UNREADABLE, camera_profile
from glscluster.image.formats.tiff import colours, microscopes, segments
from glscluster.image.formats.tiff.pages import open_pages
from glscluster.image.options import PixelSize, ReadingOptions
from glscluster.image.windows import Shape, Window
from glscluster.parallel.threads import allowed_threads

# ModelPixelScale, ModelTiepoint, ModelTransformation, GeoKeyDirectory, GDAL's metadata, its
# no-data value, and RPCs.
MAP_TAGS = (33550, 33922, 34264, 34735, 42112, 42113, 50844)
LOSSY = (COMPRESSION.JPEG, COMPRESSION.OJPEG)


def has_map_tags(directory: Any) -> bool:
    """Return whether `directory` has tags that only GDAL reads."""
    return any(tag in directory.tags for tag in MAP_TAGS)


def gdal_prefix_of(directory: Any) -> str:
    """Return what GDAL needs before a file's path, to open `directory`."""
    return f"GTIFF_DIR:off:{directory.offset}:" if any(directory.treeindex) else ""


class TiffImage(OpenImage):
    """One page of a TIFF file, at one level."""

    gdal_driver = "GTiff"

    def __init__(self, file: OpenFile, reading: ReadingOptions) -> None:
        tiff, pages = open_pages(file)
        super().__init__(file, reading, len(pages))
        self._file = file
        self._lock = tiff.filehandle.lock  # Threads that read windows share the handle.
        self._page = pages[self.page]
        self._series = self._page.levels[0]
        self._first_page = next(page for page in pages if page.levels[0] is self._series)
        self.levels = len(self._page.levels)
        self._level = min(reading.level, self.levels - 1)  # `check` refuses one past the last.
        self._tags = self._page.directory(self._level).keyframe
        # Smaller levels often leave out the tags of the image as a whole.
        self._full_size_tags = self._page.directory(0).keyframe
        if self._tags.dtype is None or self._tags.dtype.kind not in "buif":
            raise InputError("its samples are not real numbers")

        self._is_palette = self._tags.photometric == PHOTOMETRIC.PALETTE
        self.is_lossy = self._tags.compression in LOSSY
        self.is_min_white = self._tags.photometric == PHOTOMETRIC.MINISWHITE
        self.gdal_prefix = gdal_prefix_of(self._page.directory(0))
        has_mask = any(series.keyframe.is_mask for series in tiff.series)
        self.has_map_tags = has_mask or has_map_tags(self._full_size_tags)

    @property
    def header(self) -> Header:
        return Header(*self._page.shape(self._level), self._tags.dtype.itemsize, self.pages)

    @property
    def segment_shape(self) -> Shape | None:
        tags = self._tags
        if (
            not self._page.can_read_windows
            or colours.needs_libtiff(tags)
            or (self._is_palette and tags.extrasamples)
            or self._orientation() in NOT_UPRIGHT
        ):
            return None
        height, width = segments.segment_shape(tags)
        segment_bytes = height * width * self.header.bands * self.header.itemsize
        return (height, width) if 0 < segment_bytes <= MAX_SEGMENT_BYTES else None

    def check(self, *, whole: bool = True) -> None:
        super().check(whole=whole)
        if whole:  # A volume's slices are all decoded at once.
            header = self.header
            check_size(header.width, header.height, self.reading.max_pixels, self._tags.imagedepth)
        self._page.check_is_complete(self._level)

    def _read(self, window: Window | None, *, indices: bool) -> Decoded:
        if window:
            decoded = self._describe(self._page.read_window(self._level, window))
        elif colours.needs_libtiff(self._tags):
            decoded = self._read_with_libtiff()
        else:
            decoded = self._describe(self._page.read(self._level, allowed_threads()))
        self._exclude_missing_segments(decoded, window or Window.whole(self.header.shape))

        as_colours = self.reading.bands is None
        if not self._is_palette:
            self._expand(decoded, colours.bit_depth(self._tags))
        elif as_colours and not indices and decoded.model == "grey":
            self._expand(decoded, 8, colours.palette(self._tags))
        if as_colours:
            colours.convert_to_rgb(decoded, self._tags)
        return decoded

    def _profile(self) -> bytes | None:
        with self._lock:
            return self._declared_profile

    def _dpi(self) -> tuple[float, float] | None:
        factor = UNITS_PER_INCH.get(self._tags.resolutionunit)
        if factor is None or "XResolution" not in self._tags.tags:
            return None
        across, down = self._tags.resolution
        return across * factor, down * factor

    def _orientation(self) -> object:
        return self._full_size_tags.tags.valueof("Orientation")

    def _pixel_size(self) -> PixelSize | None:
        with self._lock:
            full = self._declared_size and self._declared_size.area()
        if not full:
            return None
        full_height, full_width, _ = self._page.shape(0)
        down = full_height / self.header.height
        across = full_width / self.header.width
        aspect = full.aspect * across / down
        if self._orientation() in TRANSPOSED:
            aspect = 1 / aspect
        return PixelSize(full.area * (across * down), full.unit, aspect)

    def _read_with_libtiff(self) -> Decoded:
        """Return every pixel as 8-bit RGB."""
        from imagecodecs import tiff_decode

        directory = self._page.directory(self._level)
        if directory.is_subifd or self._tags.bitspersample != 8:
            raise InputError("its kind of YCbCr or JPEG cannot be read; save it as plain RGB")
        rgba = tiff_decode(self._file.read(), directory.index, asrgb=True)
        # libtiff has made the flips of the orientation, but no turn. Each flip undoes itself.
        flips = (self._tags.tags.valueof("Orientation", 1) - 1) % 4 + 1
        return Decoded.plain(upright(rgba, flips)[..., :3])

    def _describe(self, samples: ndarray) -> Decoded:
        """Describe what tifffile's samples are: a colour, bands or a microscope's channels."""
        with self._lock:
            is_ycbcr = self._decodes_to_ycbcr
        if is_ycbcr:
            colours.ycbcr_to_rgb(samples, self._tags.bitspersample)

        decoded = colours.as_stored(samples, self._tags)
        has_channel_axis = decoded.model == "bands" and "C" in self._series.axes
        if self._page.has_channel_directories or has_channel_axis:
            decoded.model = "channels"
            decoded.alpha_band = None
        self._add_microscope_metadata(decoded)
        return decoded

    def _add_microscope_metadata(self, decoded: Decoded) -> None:
        """Add channel names and calibration, and a note if the pixel size cannot be used."""
        with self._lock:
            names = self._channel_names
            calibration = microscopes.scale_and_offset(self._series)
            unknown_unit = self._declared_size and self._declared_size.unknown_unit()
        if unknown_unit and self.reading.pixel_size is None:
            decoded.notices.append(
                f'its pixel size is in "{printable(unknown_unit)}", which is no known length, '
                "so it has no areas; give one with `pixel_size=`"
            )
        becomes_rgb = decoded.model == "grey" and self._is_palette
        if becomes_rgb or decoded.model not in ("grey", "channels"):
            return
        bands = decoded.samples.shape[2]
        if len(names) == bands and any(names):
            decoded.band_names = names
        if calibration and decoded.white is not None:  # ImageJ calibrates only integers.
            scale, offset = calibration
            decoded.scales = [scale] * bands
            decoded.offsets = [offset] * bands

    def _exclude_missing_segments(self, decoded: Decoded, window: Window) -> None:
        """Exclude the tiles that a colour image leaves out, as scanners do where there is glass.

        In grey and in other bands a missing tile is zeros, which are then plausible values.
        """
        if decoded.model != "rgb" or self.has_map_tags or self._tags.imagedepth > 1:
            return
        with self._lock:
            is_stored = self._stored_segments
        if is_stored is not None:
            decoded.include_only(segments.flags_by_pixel(is_stored, self._tags, window))

    # These read the file when first used, so their callers hold the lock.

    @cached_property
    def _declared_profile(self) -> bytes | None:
        declared = colours.declared_profile(self._full_size_tags)
        if declared or "ExifTag" not in self._full_size_tags.tags:
            return declared
        with suppress(*UNREADABLE):  # With Pillow, since tifffile skips EXIF's innermost directory.
            exif = Exif()
            self._file.handle.seek(0)
            exif.load_from_fp(self._file.handle)
            return camera_profile(exif)
        return None

    @cached_property
    def _declared_size(self) -> microscopes.DeclaredSize | None:
        return microscopes.declared_size(self._series)

    @cached_property
    def _channel_names(self) -> list[str]:
        return microscopes.channel_names(self._series, self._first_page.positions)

    @cached_property
    def _decodes_to_ycbcr(self) -> bool:
        return colours.decodes_to_ycbcr(self._tags, self._series.parent.pages.first.software)

    @cached_property
    def _stored_segments(self) -> ndarray | None:
        return segments.stored_segments(self._page.directory(self._level))
