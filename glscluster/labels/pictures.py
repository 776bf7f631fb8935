"""Showing a label map: in its colours, outlined on its image, and small for a page."""

import base64
import io
import math
from collections.abc import Callable
from typing import TYPE_CHECKING

import numpy as np
import PIL.Image
from numpy import ndarray

from glscluster.image.colour.scale import Scale
from glscluster.image.image import Image
from glscluster.labels import png
from glscluster.labels.label_map import LabelMap
from glscluster.palette.palette import LUMA, Palette

if TYPE_CHECKING:
    from glscluster.labels.objects.table import Objects

PREVIEW_SIDE = 480
SIDE_FOR_A_PIXEL = 1600  # Lines thicken with the image, so that they show when it fits a screen.
DARK_INK_SHARE = 0.15  # Of its colour at full strength.
MIN_BRIGHT_INK_LUMA = 170


def colour_table(label_map: LabelMap, palette: Palette) -> ndarray:
    """Return an RGBA row for each label, and a transparent one if pixels may be excluded."""
    return palette.rgba[: label_map.k + label_map.may_exclude]


def in_colours(label_map: LabelMap, palette: Palette) -> ndarray:
    """Return the labels as uint8 RGB, or as RGBA if some pixels are translucent or excluded."""
    has_alpha = label_map.may_exclude or palette.alpha is not None
    return palette.rgba[:, : 3 + has_alpha].take(label_map.read(), axis=0)


def overlay(
    label_map: LabelMap,
    palette: Palette,
    objects: "Objects | None" = None,
    step: int = 1,
    tints: ndarray | None = None,
) -> ndarray:
    """Return every `step`th pixel of the picture as uint8 RGBA, with its labels outlined.

    Any `objects` are outlined too, unless the image is streamed, and so is shown only as a preview.
    With `tints`, the image is grey, and each label's pixels take that share of its colour.
    """
    image = label_map.image
    values = label_map.for_a_picture()[::step, ::step]
    shown = image.shown(palette.scale, max(1, image.shape[0] // len(values)))
    if shown.shape[:2] != values.shape:
        rows = np.arange(values.shape[0]) * shown.shape[0] // values.shape[0]
        columns = np.arange(values.shape[1]) * shown.shape[1] // values.shape[1]
        shown = shown[np.ix_(rows, columns)]
    colours = palette.shown
    if tints is not None:
        shown = _tinted(shown, values, colours, tints)
    if objects is not None and not label_map.is_streamed:
        # Each object becomes a label of its own, in its class's colour.
        numbers = objects.labels[::step, ::step]
        values = np.where(numbers > 0, numbers - 1, values.astype(np.int32) + len(objects))
        colours = np.vstack([colours[objects.columns["index"]], colours])
    return outlined(shown, np.ascontiguousarray(values), colours)


def _tinted(rgba: ndarray, values: ndarray, colours: ndarray, tints: ndarray) -> ndarray:
    """Return a picture in grey, mixed with each label's colour. One more label is excluded."""
    greys = np.arange(256)[:, None]
    table = np.zeros((len(colours) + 1, 256, 4), np.uint8)
    table[:-1, :, :3] = greys + tints[:, None, None] * (colours[:, None] - greys)
    table[:-1, :, 3] = 255
    grey = np.asarray(PIL.Image.fromarray(rgba).convert("L"))
    return table.view(np.uint32).take(values * np.int32(256) + grey)[..., None].view(np.uint8)


def image_preview(image: Image, scale: Scale) -> str:
    """Return a small picture of the image, as a data URL."""
    step = max(1, max(image.shape) // (2 * PREVIEW_SIDE))
    return data_address("webp", preview_webp(image.shown(scale, step), PREVIEW_SIDE))


def labels_preview(label_map: LabelMap, palette: Palette) -> str:
    """Return a small picture of the labels in their colours, as a data URL."""
    values = label_map.for_a_picture()
    step = _preview_step(values)
    values = values[::step, ::step]
    if values.dtype == np.uint8:
        return data_address("png", png.indexed_png(values, colour_table(label_map, palette)))
    return data_address("webp", preview_webp(palette.rgba[values], max(values.shape)))


def overlay_preview(draw: Callable[[int], ndarray], label_map: LabelMap) -> str:
    """Return a small overlay as a data URL. It is drawn small, so that its lines still show.

    `draw` returns it with only every so many pixels.
    """
    drawn = draw(_preview_step(label_map.for_a_picture()))
    return data_address("webp", preview_webp(drawn, max(drawn.shape)))


def notebook_html(label_map: LabelMap, palette: Palette, fractions: ndarray, caption: str) -> str:
    """Return the picture with a swatch and a fraction for each label."""
    import html

    swatches = "".join(
        '<span style="display:inline-block;margin:.3em 1em 0 0;padding-left:.4em;'
        f'border-left:1.4em solid {code}">{html.escape(palette.name(index) or code)} '
        f"{fractions[index]:.1%}</span>"
        for index, code in enumerate(palette.hex)
    )
    address = labels_preview(label_map, palette)
    picture = f'<img src="{address}" alt="The labelled image" style="max-width:100%">'
    return f"<div>{picture}<div>{swatches}</div><code>{html.escape(caption)}</code></div>"


def preview_webp(rgba: ndarray, longest_side: int) -> bytes:
    """Return a picture as a lossy WebP file, shrunk to this side if it is larger."""
    preview = PIL.Image.fromarray(rgba)
    preview.thumbnail((longest_side, longest_side), PIL.Image.Resampling.BILINEAR)
    file = io.BytesIO()
    preview.save(file, "WEBP", quality=80, method=0)
    return file.getvalue()


def data_address(image_format: str, content: bytes) -> str:
    """Return a `data:` URL, by which a page can hold an image file."""
    return f"data:image/{image_format};base64,{base64.b64encode(content).decode()}"


def _preview_step(values: ndarray) -> int:
    """Return the step between the labels that a preview shows."""
    return math.ceil(max(values.shape) / (1.5 * PREVIEW_SIDE))


def outlined(rgba: ndarray, values: ndarray, colours: ndarray) -> ndarray:
    """Return the uint8 image with a double line along each border, which shows on any ground.

    `colours` has a row for each label. The darker of two labels is lined with a bright tint of its
    colour, and the lighter with a dark shade. Values with no row are excluded, and get no line.
    """
    k = len(colours)
    height, width = values.shape
    bright, dark = _inks(colours[:, :3].astype(float))
    ranks = (colours[:, :3] @ LUMA).argsort(kind="stable").argsort()
    drawn = np.array(rgba, order="C")
    flat = values.ravel()
    pixels = drawn.view(np.uint32).ravel()
    thickness = max(1, round(max(height, width) / SIDE_FOR_A_PIXEL))
    for step in (width, 1):  # Borders between rows, and then between columns.
        (before,) = (flat[:-step] != flat[step:]).nonzero()
        before = before if step == width else before[(before + 1) % width > 0]
        before = before[np.maximum(flat[before], flat[before + step]) < k]
        is_darker = ranks[flat[before]] < ranks[flat[before + step]]
        for places, away, is_bright in (
            (before, -step, is_darker),
            (before + step, step, ~is_darker),
        ):
            own = flat[places]
            ink = np.where(is_bright, bright[own], dark[own])
            pixels[places] = ink
            for depth in range(1, thickness):
                deeper = places + depth * away
                fits = (deeper >= 0) & (deeper < len(flat))
                fits &= step == width or deeper // width == places // width
                fits &= flat.take(deeper, mode="clip") == own
                pixels[deeper[fits]] = ink[fits]
    return drawn


def _inks(colours: ndarray) -> tuple[ndarray, ...]:
    """Return a bright tint and a dark shade of each colour, as opaque RGBA packed in uint32."""
    vivid = 255 * ((colours + 1) / (colours + 1).max(axis=1, keepdims=True)) ** 3
    luma = (vivid @ LUMA / LUMA.sum())[:, None]
    bright = vivid + (255 - vivid) * (MIN_BRIGHT_INK_LUMA - luma).clip(0) / (255 - luma).clip(1)
    inks = (np.insert(np.rint(ink), 3, 255, axis=1) for ink in (bright, DARK_INK_SHARE * vivid))
    return tuple(np.ascontiguousarray(ink, np.uint8).view(np.uint32).ravel() for ink in inks)
