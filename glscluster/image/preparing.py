"""From decoded samples to an image: bands, exclusions, colour space, units and scale."""

from typing import NamedTuple

import numpy as np
from numpy import ndarray

from glscluster.core.counting import Counted, count, count_as_three
from glscluster.core.points import Points
from glscluster.errors import InputError, Note
from glscluster.image.colour.display import Composite
from glscluster.image.colour.profiles import changes_colours, colours_to_srgb, inks_to_srgb
from glscluster.image.colour.scale import MIN_USED_SHARE, Depth, Extent, Scale
from glscluster.image.decoded import Decoded
from glscluster.image.image import Image, Layout
from glscluster.image.options import MAX_SHOWN_BANDS, ReadingOptions
from glscluster.image.outliers import NO_OUTLIERS, find_outliers
from glscluster.measures.formulas import PEAK

# Floats this large stand for no data, like netCDF's 9.97e36 or GDAL's -3.4e38.
MIN_FILL_VALUE = 1e30
# For each `alpha=`, the opacity under which a pixel is excluded.
MIN_ALPHA = {"all": 1, "soft": 16, "cut": 128}
MAX_MULTISPECTRAL_BANDS = 16  # More are taken for a hyperspectral cube.
# A declared scale or offset beyond this, or a scale under its inverse, is a writer's mistake.
MAX_CALIBRATION = 1e18
# In counts. With a larger offset, float32 would no longer tell one count from the next.
MAX_FLOAT32_OFFSET = 2**20
HDR_WHITE_OF_BYTES = 65535  # 8-bit colours are taken to end at white, so HDR needs a deeper type.


class NoPixelsError(InputError):
    """Every pixel is excluded."""


def prepare(
    decoded: Decoded,
    reading: ReadingOptions,
    mask: ndarray | None = None,
    *,
    counting: bool = True,
    like: Image | None = None,
) -> Image:
    """Return the image that is to be clustered. `decoded` gains exclusions and notes on the way.

    `mask` is false where the user excludes a pixel. With `counting`, equal pixels are merged into
    weighted points. A window takes its scale and colours from `like`, a sample of the whole image.
    """
    # Choose the bands and the pixels.
    bands = decoded.bands_in_use(reading.bands)
    samples = _valid_samples(decoded, bands, reading)
    samples, alpha = _split_alpha(decoded, samples, bands, reading, is_whole=like is None)
    _apply_mask(decoded, mask)
    shape = samples.shape[0], samples.shape[1]

    profile = _profile_to_apply(decoded, len(bands), reading)
    if decoded.model == "cmyk" and reading.bands is None:
        samples = inks_to_srgb(samples, decoded.white, profile)
        profile = None
        bands = bands[:3]
    if decoded.shown_inverted and reading.as_displayed and bands == [0]:
        samples = samples.dtype.type(decoded.white or 1) - samples

    # Make points. A profile is quicker to apply to distinct colours, so those are always counted.
    layout = _layout(decoded, bands, reading, has_alpha=alpha is not None)
    counting = counting or profile is not None
    counted = _as_points(samples, alpha, decoded.included, layout.width, counting=counting)

    # Convert them to the declared units, or to sRGB.
    stored = counted.points.rows[:, : layout.width]
    saturated: float | None = decoded.white
    calibration = _calibration(decoded, bands, reading)
    if calibration:
        counted = _with_values(counted, calibration.apply(stored))
        layout = layout._replace(depth=calibration.depth(layout.depth))
        saturated = calibration.highest(decoded.white)
    elif decoded.hdr_to_srgb and reading.icc and not (reading.bands or reading.as_displayed):
        signal = np.divide(stored, decoded.white or 1, dtype=np.float32)
        white = HDR_WHITE_OF_BYTES if decoded.white == PEAK else decoded.white
        counted = _with_values(counted, decoded.hdr_to_srgb(signal) * np.float32(white or 1))
        layout = layout._replace(depth=layout.depth._replace(white=white))
    elif profile:
        level = decoded.white or _float_white(counted, shape[1], layout, reading, like)
        counted = _with_values(counted, colours_to_srgb(stored, level, profile))

    # Find black and white.
    if like:
        layout = like.layout._replace(has_alpha=layout.has_alpha)
        image = Image(counted, shape, layout, like.extent, like.scale, NO_OUTLIERS, [])
    else:
        extent, outliers = find_outliers(counted, shape[1], layout, saturated)
        is_map_or_bands = decoded.alpha_is_a_mask or decoded.model == "bands"
        if is_map_or_bands and not (reading.range or reading.as_displayed):
            layout = _stretched_if_long_tailed(layout, counted.points, extent)
        scale = Scale.of(layout.depth, extent, reading.range)
        image = Image(counted, shape, layout, extent, scale, outliers, decoded.notices)
    if reading.ignore_color:
        return _without_ignored_colours(image, reading, (like or image).composite)
    return image


def _valid_samples(decoded: Decoded, bands: list[int], reading: ReadingOptions) -> ndarray:
    """Return the samples of `bands`, and exclude pixels with no-data, NaN or a fill value."""
    samples = decoded.take(bands, reading.nodata)
    if samples.dtype.kind == "f":
        are_all_valid = (
            -MIN_FILL_VALUE < float(samples.min()) <= float(samples.max()) < MIN_FILL_VALUE
        )
        if not are_all_valid:
            for band in range(len(bands)):
                decoded.include_only(np.abs(samples[..., band]) < np.float64(MIN_FILL_VALUE))
    unused = decoded.samples.shape[2] - len(bands) - (decoded.alpha_band is not None)
    if unused > 0 and reading.bands is None:
        text = f"{unused} further band(s) not used; choose them with `bands=`"
        decoded.notices.append(Note(text, kind="unused bands"))
    return samples


def _split_alpha(
    decoded: Decoded, samples: ndarray, bands: list[int], reading: ReadingOptions, *, is_whole: bool
) -> tuple[ndarray, ndarray | None]:
    """Exclude transparent pixels. Return the colours, and alpha if any other is translucent."""
    alpha = None if decoded.alpha_band in bands else decoded.opacity()
    if alpha is None:
        return samples, None
    if decoded.alpha_is_a_mask or reading.bands is not None or not decoded.has_colour_meaning:
        decoded.include_only(alpha > 0)
        return samples, None
    if decoded.is_premultiplied:
        samples = decoded.unmultiplied(samples)
    visible = alpha >= MIN_ALPHA[reading.alpha]
    if reading.alpha == "soft" and is_whole and not visible.any():
        visible = alpha > 0  # A faint image is all that there is to see.
    if not visible.all():
        decoded.include_only(visible)
    is_translucent = reading.alpha != "cut" and ((alpha < PEAK) & visible).any()
    return samples, alpha if is_translucent else None


def _apply_mask(decoded: Decoded, mask: ndarray | None) -> None:
    """Exclude what the user's mask does. If no pixel is left, raise an error that says why."""
    valid = decoded.included
    if valid is not None and not valid.any():
        raise NoPixelsError("every pixel is transparent, NaN or marked as no data")
    if mask is None:
        return
    decoded.included = mask if valid is None else mask & valid
    kept = np.count_nonzero(decoded.included)
    if not kept:
        raise NoPixelsError("the mask leaves no pixel; the pixels to use must not be black in it")
    if kept == (mask.size if valid is None else np.count_nonzero(valid)):
        decoded.notices.append("the mask excludes no pixel; only its black or transparent ones do")


def _profile_to_apply(decoded: Decoded, channels: int, reading: ReadingOptions) -> bytes | None:
    """Return the ICC profile, if it changes the colours. Chosen bands are data, not colours."""
    if not (decoded.profile and reading.icc and decoded.has_colour_meaning) or reading.bands:
        return None
    changes = changes_colours(decoded.profile, channels)
    if changes is None:
        decoded.notices.append(
            "its colour profile is damaged or is for other channels, and is ignored"
        )
    return decoded.profile if changes else None


def _float_white(
    counted: Counted, image_width: int, layout: Layout, reading: ReadingOptions, like: Image | None
) -> float:
    """Return the value that a profile should take as white, in samples that are floats."""
    if like:
        return max(like.scale.view[1], 1.0)
    extent, _ = find_outliers(counted, image_width, layout, None)
    return max(Scale.of(layout.depth, extent, reading.range).view[1], 1.0)


def _layout(
    decoded: Decoded, bands: list[int], reading: ReadingOptions, *, has_alpha: bool
) -> Layout:
    """Return the description of the columns that `bands` will make."""
    is_colour = reading.bands is None and decoded.model in ("rgb", "cmyk")
    is_inverted = decoded.shown_inverted and bands == [0] and not reading.as_displayed
    is_padded = len(bands) == 2 and reading.as_displayed
    return Layout(
        Depth(decoded.white, is_colour, is_inverted),
        bands=tuple(band + 1 for band in bands),
        shown=_shown_columns(decoded, bands, reading),
        has_alpha=has_alpha,
        names=() if is_colour or is_padded else decoded.names_of(bands),
        is_padded=is_padded,
    )


def _shown_columns(
    decoded: Decoded, bands: list[int], reading: ReadingOptions
) -> tuple[int, ...] | None:
    """Return the columns of a false-colour picture, or `None` if the bands make a colour."""
    if reading.show is not None:
        return tuple(_column_of(band, decoded, bands) for band in reading.show)
    width = len(bands)
    if width == 2 and not reading.as_displayed:
        return 0, 1
    if decoded.model == "channels" and 3 < width <= MAX_SHOWN_BANDS:
        return tuple(range(width))
    named = decoded.named_as_rgb(bands)
    if width <= 3:  # In the user's own order, they make a colour whatever their names.
        is_colour = named == (0, 1, 2) or isinstance(reading.bands, tuple) or reading.as_displayed
        return None if is_colour else named
    if named:
        return named
    if decoded.model in ("rgb", "channels"):
        return 0, 1, 2
    if width <= MAX_MULTISPECTRAL_BANDS:
        return 2, 1, 0  # Satellites count from blue upwards.
    return width // 2, width // 4, width // 8


def _stretched_if_long_tailed(layout: Layout, points: Points, extent: Extent) -> Layout:
    """Return the layout, with a composite if nearly all of one or three float bands would be black.

    A radar's power is like that: a few reflectors are hundreds of times brighter than the ground.
    """
    depth = layout.depth
    if depth.white is not None or depth.is_colour or layout.shown is not None:
        return layout
    columns = tuple(range(layout.band_count))
    usual_high = Composite.of(points, columns).white.max()
    if usual_high - extent.low >= MIN_USED_SHARE * (extent.high - extent.low):
        return layout
    return layout._replace(shown=columns, depth=depth._replace(has_own_units=True))


def _column_of(band: int | str, decoded: Decoded, bands: list[int]) -> int:
    """Return the place among `bands` of one that `show=` names or numbers."""
    index = decoded.band_index(band, "show")
    if index not in bands:
        raise InputError(f"`show=` asks for band {band}, which is not among those in use")
    return bands.index(index)


def _as_points(
    samples: ndarray, alpha: ndarray | None, included: ndarray | None, width: int, *, counting: bool
) -> Counted:
    """Return the included pixels as points of `width` columns, and alpha if there is one."""
    flags = None if included is None else included.ravel()
    if samples.shape[2] == 1 and alpha is None and counting:
        return count_as_three(samples.reshape(-1, 1), flags)
    if samples.shape[2] < width or alpha is not None or not samples.flags.c_contiguous:
        samples = _in_columns(samples, alpha, width)
    rows = samples.reshape(-1, samples.shape[2])
    if counting:
        return count(rows, flags)
    counted = Counted(Points(rows))
    return counted if flags is None else counted.only(flags)


def _in_columns(samples: ndarray, alpha: ndarray | None, width: int) -> ndarray:
    """Return a contiguous copy with `width` bands, then alpha. Grey is repeated to fill them."""
    columns = width if alpha is None else width + 1
    copy = np.zeros((*samples.shape[:2], columns), samples.dtype.newbyteorder("="))
    if width > 4:
        copy[:] = samples
        return copy
    bands = [0] * width if samples.shape[2] == 1 else range(samples.shape[2])
    for column, band in enumerate(bands):  # NumPy is slow to copy along a short axis.
        copy[..., column] = samples[..., band]
    if alpha is not None:
        copy[..., width] = alpha
    return copy


def _with_values(counted: Counted, values: ndarray) -> Counted:
    """Return the points with other `values` in their first columns, and any alpha as it was."""
    alpha = counted.points.rows[:, values.shape[1] :]
    return counted.replaced(np.hstack([values, alpha]) if alpha.size else values)


class _Calibration(NamedTuple):
    """The scale and offset that a file declares for each band in use."""

    scales: ndarray
    offsets: ndarray

    def apply(self, rows: ndarray) -> ndarray:
        """Return stored samples as floats in the declared units."""
        # An offset is often a whole number of counts. Adding that first gives the same floats
        # for the same ground in a file that has no offset.
        shifts = self.offsets / self.scales
        is_large = np.abs(shifts).max() > MAX_FLOAT32_OFFSET
        dtype = np.result_type(rows, np.float64 if is_large else np.float32)
        values = np.add(rows, shifts.astype(dtype), dtype=dtype)
        values *= self.scales.astype(dtype)
        return values

    def depth(self, stored: Depth) -> Depth:
        """Return the depth of the values. Deep counts less a bias are still such counts."""
        are_counts = (self.scales == 1).all() and (self.offsets <= 0).all()
        if are_counts and stored.white != PEAK:
            return stored
        return stored._replace(white=None, has_own_units=True)

    def highest(self, white: int | None) -> float | None:
        """Return the value of a saturated sample, which the file stores as `white`."""
        if white is None:
            return None
        return float(self.apply(np.full((1, 1), white, np.float32)).max())


def _calibration(
    decoded: Decoded, bands: list[int], reading: ReadingOptions
) -> _Calibration | None:
    """Return the declared scales and offsets of `bands`, unless they change nothing."""
    stored_bands = decoded.samples.shape[2]
    if reading.as_displayed or not len(decoded.scales) == len(decoded.offsets) == stored_bands:
        return None
    scales = np.take(decoded.scales, bands).astype(float)
    offsets = np.take(decoded.offsets, bands).astype(float)
    if (scales == 1).all() and not offsets.any():
        return None
    sizes = np.abs(np.concatenate([scales, offsets]))
    if not (sizes.max() < MAX_CALIBRATION and np.abs(scales).min() > 1 / MAX_CALIBRATION):
        decoded.notices.append("its declared scale or offset is 0 or out of range, and is ignored")
        return None
    return _Calibration(scales, offsets)


def _without_ignored_colours(
    image: Image, reading: ReadingOptions, composite: Composite | None
) -> Image:
    """Exclude the pixels that a picture would show in, or near, one of `ignore_color`."""
    rows = image.points.rows
    shown = composite.shown(rows) if composite else image.scale.shown_bytes(rows[:, :3])
    kept = np.ones(len(rows), bool)
    for colour, distance in reading.ignored():
        differences = np.subtract(shown, colour, dtype=np.int32)
        kept &= np.einsum("nc,nc->n", differences, differences) > distance**2
    if not kept.any():
        raise NoPixelsError("`ignore_color=` leaves no pixel")
    return image.only(kept)
