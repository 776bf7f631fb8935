"""From decoded samples to an image: bands, transparency, profile, scale and exclusions."""

import numpy as np
from numpy import ndarray

from glscluster.core.counting import Counted, count, count_as_three
from glscluster.core.points import Points
from glscluster.errors import InputError
from glscluster.image.colour.display import Composite
from glscluster.image.colour.profiles import changes_colours, colours_to_srgb, inks_to_srgb
from glscluster.image.colour.scale import Depth, Scale, as_bytes
from glscluster.image.decoded import Decoded
from glscluster.image.image import Image, Layout
from glscluster.image.options import ReadingOptions
from glscluster.image.strays import find_strays

FILL_VALUES = 1e30  # Floats this large stand for no data, like netCDF's 9.97e36 or GDAL's -3.4e38.
LEAST_ALPHA = {"all": 1, "soft": 16, "cut": 128}
MOST_COMPOSITE_CHANNELS, MULTISPECTRAL_BANDS = 7, 16
UNUSABLE_PROFILE = "its colour profile is damaged or is for other channels, and is ignored"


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
    """Without `counting`, pixels stay rows of their own unless a profile makes counting pay.

    A part of a scene takes its scale and its colours from the image that it is `like`.
    """
    bands = decoded.bands_in_use(reading.bands)
    samples, alpha = _with_alpha_apart(decoded, bands, reading, is_whole=like is None)
    if decoded.included is not None and not decoded.included.any():
        raise NoPixelsError("every pixel is transparent, NaN or marked as no data")
    if mask is not None:
        decoded.include_only(mask)
        if decoded.included is None or not decoded.included.any():
            raise NoPixelsError(
                "the mask leaves no pixel; the pixels to use must not be black in it"
            )

    profile = _profile_to_apply(decoded, len(bands), reading)
    is_colour = reading.bands is None and decoded.model in ("rgb", "cmyk")
    if is_colour and decoded.model == "cmyk":
        samples, profile, bands = inks_to_srgb(samples, decoded.white, profile), None, bands[:3]
    shown = _shown_columns(decoded, bands, reading)
    layout = Layout(
        Depth(decoded.white, is_colour), tuple(b + 1 for b in bands), shown, alpha is not None
    )
    counted = _counted(samples, alpha, decoded.included, counting or profile is not None)

    shape = samples.shape[0], samples.shape[1]

    def measured(counted: Counted) -> Image:
        if like:
            return Image(counted, shape, layout, like.extent, like.scale, like.strays[:0], [])
        extent, strays = find_strays(counted, shape[1], layout.depth, layout.width)
        scale = Scale.of(layout.depth, extent, reading.range)
        return Image(counted, shape, layout, extent, scale, strays, decoded.notices)

    if profile:
        rows, white = (
            counted.points.rows,
            decoded.white or max(measured(counted).scale.view[1], 1.0),
        )
        converted = colours_to_srgb(rows[:, :3], white, profile)
        counted = counted.replaced(
            np.hstack([converted, rows[:, 3:]]) if layout.has_alpha else converted
        )
    image = measured(counted)
    return (
        _without_ignored(image, reading, (like or image).composite)
        if reading.ignore_color
        else image
    )


def _with_alpha_apart(
    decoded: Decoded, bands: list[int], reading: ReadingOptions, *, is_whole: bool
) -> tuple[ndarray, ndarray | None]:
    """The bands' samples, and their alpha if any that is included is translucent."""
    samples = decoded.take(bands)
    if (
        samples.dtype.kind == "f"
        and not -FILL_VALUES < float(samples.min()) <= float(samples.max()) < FILL_VALUES
    ):
        for band in range(len(bands)):
            decoded.include_only(np.abs(samples[..., band]) < np.float64(FILL_VALUES))
    unused = decoded.samples.shape[2] - len(bands) - (decoded.alpha_band is not None)
    if unused > 0 and reading.bands is None:
        decoded.notices.append(f"{unused} further band(s) not used; choose them with `bands=`")
    alpha = None if decoded.alpha_band in bands else decoded.opacity()
    if alpha is None:
        return samples, None
    if (
        decoded.alpha_is_a_mask
        or reading.bands is not None
        or decoded.model in ("bands", "channels")
    ):
        decoded.include_only(alpha > 0)
        return samples, None
    if decoded.is_premultiplied:
        samples = decoded.unmultiplied(samples)
    visible = alpha >= LEAST_ALPHA[reading.alpha]
    if reading.alpha == "soft" and is_whole and not visible.any():
        visible = alpha > 0  # A faint image is all that there is to see.
    if not visible.all():
        decoded.include_only(visible)
    is_soft = reading.alpha != "cut" and ((alpha < 255) & visible).any()
    return samples, alpha if is_soft else None


def _profile_to_apply(decoded: Decoded, channels: int, reading: ReadingOptions) -> bytes | None:
    """Bands that were chosen are data, to which no profile applies."""
    if (
        not (decoded.profile and reading.icc)
        or reading.bands
        or decoded.model in ("bands", "channels")
    ):
        return None
    changes = changes_colours(decoded.profile, channels)
    if changes is None:
        decoded.notices.append(UNUSABLE_PROFILE)
    return decoded.profile if changes else None


def _shown_columns(
    decoded: Decoded, bands: list[int], reading: ReadingOptions
) -> tuple[int, ...] | None:
    count = len(bands)
    if reading.show is not None:
        if unused := [band for band in reading.show if band - 1 not in bands]:
            raise InputError(f"`show=` asks for band {unused[0]}, which is not among those in use")
        return tuple(bands.index(band - 1) for band in reading.show)
    if count <= 3:
        return None
    if decoded.model == "channels" and count <= MOST_COMPOSITE_CHANNELS:
        return tuple(range(count))
    if decoded.model in ("rgb", "channels"):
        return 0, 1, 2
    # Satellites count from blue upwards.
    return (2, 1, 0) if count <= MULTISPECTRAL_BANDS else (count // 2, count // 4, count // 8)


def _counted(
    samples: ndarray, alpha: ndarray | None, included: ndarray | None, counting: bool
) -> Counted:
    """One band is grey, in three equal columns. Two are red and green."""
    bands, flags = samples.shape[2], None if included is None else included.ravel()
    if bands == 1 and alpha is None and counting:
        return count_as_three(samples.reshape(-1, 1), flags)
    if bands < 3 or alpha is not None or not samples.flags.c_contiguous:
        # Band by band, since NumPy is slow to copy along a short axis.
        whole = np.zeros(
            (*samples.shape[:2], max(3, bands) + (alpha is not None)),
            samples.dtype.newbyteorder("="),
        )
        if bands > 4:
            whole[:] = samples
        for column in range(3 if bands == 1 else bands if bands <= 4 else 0):
            whole[..., column] = samples[..., column % bands]
        if alpha is not None:
            whole[..., 3] = alpha
        samples = whole
    rows = samples.reshape(-1, samples.shape[2])
    if counting:
        return count(rows, flags)
    return Counted(Points(rows)) if flags is None else Counted(Points(rows)).only(flags)


def _without_ignored(image: Image, reading: ReadingOptions, composite: Composite | None) -> Image:
    rows = image.points.rows
    shown = composite.shown(rows) if composite else as_bytes(image.scale.shown(rows[:, :3]))
    kept = np.ones(len(rows), bool)
    for colour, distance in reading.ignored():
        offsets = np.subtract(shown, colour, dtype=np.int32)
        kept &= np.einsum("nc,nc->n", offsets, offsets) > distance**2
    if not kept.any():
        raise NoPixelsError("`ignore_color=` leaves no pixel")
    return image.only(kept)
