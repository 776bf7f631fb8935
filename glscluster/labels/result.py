"""A labelled image, as users get it."""

import dataclasses
import html
import math
import os
from collections.abc import Collection
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
from numpy import ndarray

from glscluster.batch.options import TIFF_SUFFIXES
from glscluster.errors import OptionError, printable
from glscluster.files import Content, check_target, identity, write_whole
from glscluster.image.image import EvenPixels
from glscluster.labels import png as pictures
from glscluster.labels.label_map import Labelling
from glscluster.labels.outlines import outlined
from glscluster.labels.records import Provenance, Record, read_record
from glscluster.labels.request import Request
from glscluster.labels.streaming import SceneLabelling
from glscluster.labels.summary import Summary, describe
from glscluster.labels.tiff import LabelTiff
from glscluster.measures.formulas import CF1_WEIGHTS, Metrics, Weights
from glscluster.palette.fitting import Fit
from glscluster.palette.palette import Palette

PREVIEW_SIDE = 480


@dataclass(frozen=True, eq=False, repr=False)
class Result:
    """A label for each pixel. Labels and measures are worked out on first use."""

    request: Request[Any]
    labelling: Labelling | SceneLabelling
    fit: Fit

    @property
    def palette(self) -> Palette:
        """The centres as a palette, to save or to label other images with."""
        return self.labelling.palette

    @property
    def k(self) -> int:
        return len(self.palette)

    @property
    def centers(self) -> ndarray:
        """(k, 3) sRGB, or (k, bands), in the image's own units and from dark to light."""
        return self.palette.centers

    @cached_property
    def labels(self) -> ndarray:
        """(height, width) int16 cluster numbers; -1 where a pixel is excluded."""
        return self.labelling.labels_by_pixel

    @cached_property
    def metrics(self) -> Metrics:
        """MSE, PSNR, CF1, CF2, CF3, DB and entropy over the included pixels, or `None`."""
        return self.labelling.tally.metrics(self._cf1_weights)

    @property
    def counts(self) -> ndarray:
        """The pixels in each cluster."""
        return self.labelling.tally.sizes.round().astype(np.int64)

    @property
    def fractions(self) -> ndarray:
        """Each cluster's share of the included pixels."""
        return self.counts / self.counts.sum()

    @property
    def areas(self) -> ndarray | None:
        """Of each cluster, in `area_unit`, where the size of a pixel is known."""
        return self.labelling.areas

    @property
    def area_unit(self) -> str | None:
        """Square metres, "m2", or square micrometres, "um2"."""
        return self.labelling.placement.unit if self.labelling.placement else None

    @property
    def picture(self) -> ndarray:
        """The clustered image as uint8 RGB, or RGBA if some pixels are translucent or excluded."""
        has_alpha = self._has_excluded or self.palette.alpha is not None
        return self.palette.rgba[:, : 3 + has_alpha].take(self.labels, axis=0)

    @property
    def overlay(self) -> ndarray:
        """The image as uint8 RGBA, with the labels outlined. A scene's is a preview."""
        return self._outlined(self.labelling.picture_values)

    @property
    def notices(self) -> list[str]:
        """What the command would say on standard error."""
        notices = self.labelling.image.notices + self.fit.notices
        if self.is_scene:
            notices.append("it is read in parts: its labels go in a TIFF, and a PNG is a preview")
        return notices

    def summary(self) -> Summary:
        """The command's JSON object, less the file names and the time."""
        return describe(self.labelling, self._cf1_weights)

    def save(self, path: str | os.PathLike[str], *, force: bool = False) -> None:
        """Write the picture as a PNG, or the label map as a TIFF, with its record.

        Only `force` replaces a file that is not ours.
        """
        target = Path(path)
        suffixes = TIFF_SUFFIXES if self.is_scene else (".png", *TIFF_SUFFIXES)
        if target.suffix.lower() not in suffixes:
            raise OptionError(f"{printable(target)} must end in {' or '.join(suffixes[:2])}")
        inputs = {identity(file) for file in self.request.input_files()}
        check_target(target, read_record, inputs, force=force)
        record = self.record(self.request.provenance())
        write_whole(
            target, self.png(record) if target.suffix.lower() == ".png" else self.tiff(record)
        )

    def record(self, provenance: Provenance) -> Record:
        scale, placement = dataclasses.asdict(self.palette.scale), self.labelling.placement
        is_on_a_grid = placement is not None and not isinstance(placement, EvenPixels)
        has_map = is_on_a_grid or self.is_scene
        summary = dict(self.summary())
        return Record(provenance, scale, summary, has_map=has_map, is_preview=self.is_scene)

    def png(self, record: Record) -> bytes:
        values = self.labelling.picture_values
        if values.dtype == np.uint8:
            return pictures.indexed_png(values, self._colour_table, record)
        return pictures.grey_png(values, self.k if self._has_excluded else None, record)

    def tiff(self, record: Record) -> LabelTiff:
        return LabelTiff(
            self.labelling.levels, self.palette.shown, self.labelling.placement, record
        )

    def companions(self, kinds: Collection[str], record: Record) -> dict[str, Content]:
        """The files that go beside the picture, by what their names add to its stem."""
        files: dict[str, Content] = {}
        if record.has_map or "map" in kinds:
            files[".labels.tif"] = self.tiff(record)
        if "overlay" in kinds:
            files[".overlay.png"] = pictures.overlay_png(self.overlay, record)
        if self.is_scene or not {"labels", "masks"} & set(kinds):
            return files
        values, mark = self.labelling.pixel_values, record.for_a_companion()
        if "labels" in kinds:
            excluded_value = self.k if self._has_excluded else None
            files[".labels.png"] = pictures.grey_png(values, excluded_value, mark)
        for cluster in range(self.k) if "masks" in kinds else ():
            files[f".masks/{cluster}.png"] = pictures.mask_png(values == cluster, mark)
        return files

    def previews(self) -> tuple[str, str]:
        """Small pictures of the image before and after, as data addresses for a page."""
        image = self.labelling.image
        step = max(1, max(image.shape) // (2 * PREVIEW_SIDE))
        before = pictures.preview_webp(image.shown(self.palette.scale, step), PREVIEW_SIDE)
        values = self.labelling.picture_values
        step = math.ceil(max(values.shape) / (1.5 * PREVIEW_SIDE))
        values = values[::step, ::step]
        if values.dtype == np.uint8:
            after = pictures.data_address("png", pictures.indexed_png(values, self._colour_table))
        else:
            shown = pictures.preview_webp(self.palette.rgba[values], max(values.shape))
            after = pictures.data_address("webp", shown)
        return pictures.data_address("webp", before), after

    def _small_overlay(self) -> str:
        """Outlined at the size of a preview, lest the lines shrink to nothing."""
        values = self.labelling.picture_values
        step = math.ceil(max(values.shape) / (1.5 * PREVIEW_SIDE))
        overlay = self._outlined(values[::step, ::step])
        return pictures.data_address("webp", pictures.preview_webp(overlay, max(overlay.shape)))

    def _outlined(self, values: ndarray) -> ndarray:
        image = self.labelling.image
        shown = image.shown(self.palette.scale, max(1, image.shape[0] // len(values)))
        if shown.shape[:2] != values.shape:
            sides = zip(shown.shape, values.shape, strict=False)
            shown = shown[np.ix_(*(np.arange(new) * old // new for old, new in sides))]
        return outlined(shown, np.ascontiguousarray(values), self.palette.shown)

    @property
    def _cf1_weights(self) -> Weights:
        return CF1_WEIGHTS

    @property
    def _has_excluded(self) -> bool:
        return self.is_scene or self.labelling.image.excluded_pixels > 0

    @property
    def is_scene(self) -> bool:
        return isinstance(self.labelling, SceneLabelling)

    @property
    def _colour_table(self) -> ndarray:
        return self.palette.rgba[: self.k + self._has_excluded]

    def __repr__(self) -> str:
        height, width = self.labelling.shape
        return f"Result({width}x{height}, k={self.k}, mse={self.metrics['mse']:.4g})"

    def _repr_html_(self) -> str:
        swatches = "".join(
            f'<span style="display:inline-block;margin:.3em 1em 0 0;padding-left:.4em;'
            f'border-left:1.4em solid {code}">{html.escape(self.palette.name(index) or code)} '
            f"{self.fractions[index]:.1%}</span>"
            for index, code in enumerate(self.palette.hex)
        )
        picture = (
            f'<img src="{self.previews()[1]}" alt="The clustered image" style="max-width:100%">'
        )
        return f"<div>{picture}<div>{swatches}</div><code>{self!r}</code></div>"
