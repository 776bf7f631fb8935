"""A labelled image, as users get it from `cluster`, `classify` and `segment`."""

import os
from abc import ABC, abstractmethod
from collections.abc import Set
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy import ndarray

from glscluster.batch.request import Request
from glscluster.files import TIFF_SUFFIXES, Content
from glscluster.image.options import PixelSize
from glscluster.labels import pictures, png
from glscluster.labels.assigning import tally_of
from glscluster.labels.label_map import LabelMap, PointLabels
from glscluster.labels.records import GEOJSON, LABEL_MAP, LABELS, MASKS, OVERLAY, Provenance, Record
from glscluster.labels.summary import Summary, describe
from glscluster.measures.formulas import CF1_WEIGHTS, Metrics, Weights
from glscluster.measures.tally import Tally
from glscluster.palette.json_format import scale_to_json
from glscluster.palette.palette import Palette

if TYPE_CHECKING:
    from glscluster.labels.objects.table import Objects


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Result:
    """A label for each pixel, and a centre for each label. Measures are worked out on first use.

    The functions make results. `record`, `encode`, `sidecars` and `previews` serve the commands.

    Attributes
    ----------
    palette : Palette
        The centres and their colours, to save or to label other images with.
    """

    request: Request[Any]
    label_map: LabelMap
    palette: Palette
    own_notices: list[str] = field(default_factory=list)  # Beside those of reading the image.
    streamed_tally: Tally | None = None  # A streamed image is measured while it is open.
    cf1_weights: Weights = CF1_WEIGHTS

    @property
    def k(self) -> int:
        """The number of labels."""
        return self.label_map.k

    @property
    def centers(self) -> ndarray:
        """(k, 3) sRGB, or (k, bands), in the image's own units."""
        return self.palette.centers

    @cached_property
    def labels(self) -> ndarray:
        """(height, width) int16, with -1 where a pixel is excluded."""
        return self.label_map.signed()

    @cached_property
    def metrics(self) -> Metrics:
        """MSE, PSNR, CF1, CF2, CF3, DB and entropy over the included pixels, or `None`."""
        return self._tally.metrics(self.cf1_weights)

    @property
    def counts(self) -> ndarray:
        """The pixels that have each label."""
        return self._tally.sizes.round().astype(np.int64)

    @property
    def fractions(self) -> ndarray:
        """Each label's share of the included pixels."""
        return self.counts / self.counts.sum()

    @property
    def areas(self) -> ndarray | None:
        """Each label's area in `area_unit`, where the size of a pixel is known."""
        return self.label_map.areas(self._tally.sizes)

    @property
    def area_unit(self) -> str | None:
        """Square metres, "m2", or square micrometres, "um2"."""
        placement = self.label_map.image.placement
        return placement.unit if placement else None

    @property
    def picture(self) -> ndarray:
        """The labels in their colours: uint8 RGB, or RGBA if pixels are translucent or excluded."""
        return pictures.in_colours(self.label_map, self.palette)

    @property
    def overlay(self) -> ndarray:
        """The image as uint8 RGBA with the labels outlined; a preview if it was read in parts."""
        return pictures.overlay(self.label_map, self.palette, self._parted_objects)

    def _overlay_for_display(self, step: int = 1) -> ndarray:
        """Return every `step`th pixel of the overlay, as files and reports show it."""
        return pictures.overlay(self.label_map, self.palette, self._parted_objects, step)

    @property
    def notices(self) -> list[str]:
        """What the command would note on standard error."""
        notices = self.label_map.image.notices + self.own_notices
        if self.label_map.is_streamed:
            notices.append("it is read in parts: its labels go in a TIFF, and a PNG is a preview")
        return notices

    def summary(self) -> Summary:
        """Return the command's JSON object, less the file names and the time."""
        summary = describe(self.label_map, self.palette, self._tally, self.cf1_weights)
        summary["notes"] = self.notices
        return summary

    def save(self, path: str | os.PathLike[str], *, force: bool = False) -> None:
        """Write the labels, with a record of how they were made.

        Parameters
        ----------
        path : str or path
            A `.png` for an indexed picture, or a `.tif` for a label map on the source's grid.
        force : bool, default False
            Replace a file that would otherwise be kept. An input is never replaced.
        """
        from glscluster.batch.outputs import save_picture

        suffixes = TIFF_SUFFIXES if self.label_map.is_streamed else (".png", *TIFF_SUFFIXES)
        save_picture(self, Path(path), suffixes=suffixes, force=force)

    def record(self, provenance: Provenance) -> Record:
        """Return the record that the picture carries: its `provenance`, and the summary."""
        placement = self.label_map.image.placement
        is_on_a_grid = placement is not None and not isinstance(placement, PixelSize)
        return Record(
            provenance,
            scale=scale_to_json(self.palette.scale),
            result=dict(self.summary()),
            has_map=is_on_a_grid or self.label_map.is_streamed,
            is_preview=self.label_map.is_streamed,
        )

    def encode(self, suffix: str, record: Record) -> Content:
        """Return the content of the picture's file, with `record`, in the format of `suffix`."""
        if suffix in TIFF_SUFFIXES:
            from glscluster.labels.tiff import LabelTiff

            placement = self.label_map.image.placement
            names = self.palette.names if any(self.palette.names) else ()
            return LabelTiff(self.label_map.pyramid(), self.palette.shown, placement, record, names)
        values = self.label_map.for_a_picture()
        if values.dtype != np.uint8:
            return png.grey_png(values, self._excluded_value, record)
        return png.indexed_png(values, pictures.colour_table(self.label_map, self.palette), record)

    def sidecars(self, suffixes: Set[str], record: Record) -> dict[str, Content]:
        """Return the files that go beside the picture of `record`, by what they add to its stem.

        They are those with these `suffixes`, and any that the image needs.
        """
        files: dict[str, Content] = {}
        if record.has_map or LABEL_MAP in suffixes:
            files[LABEL_MAP] = self.encode(".tif", record)
        if OVERLAY in suffixes:
            files[OVERLAY] = png.overlay_png(self._overlay_for_display(), record)
        if self.label_map.is_streamed:
            return files
        own_record = record.for_a_sidecar()
        if LABELS in suffixes:
            files[LABELS] = png.grey_png(self.label_map.read(), self._excluded_value, own_record)
        if MASKS in suffixes:
            for label in range(self.k):
                files[f"{MASKS}/{label}.png"] = png.mask_png(
                    self.label_map.read() == label, own_record
                )
        return files

    def previews(self) -> tuple[str, str]:
        """Return small pictures of the image before and after, as data addresses for a page."""
        before = pictures.image_preview(self.label_map.image, self.palette.scale)
        return before, pictures.labels_preview(self.label_map, self.palette)

    @property
    def _parted_objects(self) -> "Objects | None":
        """Those to outline, if they are not just the labels' pieces."""
        return None

    @cached_property
    def _tally(self) -> Tally:
        if self.streamed_tally is not None:
            return self.streamed_tally
        assert isinstance(self.label_map, PointLabels)
        return tally_of(self.label_map, self.palette)

    @property
    def _excluded_value(self) -> int | None:
        return self.k if self.label_map.may_exclude else None

    def __repr__(self) -> str:
        height, width = self.label_map.shape
        return f"{type(self).__name__}({width}x{height}, k={self.k}, mse={self.metrics['mse']:.4g})"

    def _repr_html_(self) -> str:
        return pictures.notebook_html(self.label_map, self.palette, self.fractions, repr(self))


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class OutlinedResult(Result, ABC):
    """A `Result` whose labels make objects, which are outlined in its previews and as GeoJSON."""

    def save(self, path: str | os.PathLike[str], *, force: bool = False) -> None:
        """Write the labels with a record of how they were made, or write the objects' outlines.

        Parameters
        ----------
        path : str or path
            A `.png` for an indexed picture, a `.tif` for a label map on the source's grid, or a
            `.geojson`. That is also written beside a picture, if `geojson=True` was asked for.
        force : bool, default False
            Replace a file that would otherwise be kept. An input is never replaced.
        """
        from glscluster.batch.outputs import save_picture

        path = Path(path)
        is_geojson = path.suffix.lower() == GEOJSON
        if not is_geojson:
            super().save(path, force=force)
        if is_geojson or self.request.options.geojson:
            outlines = path if is_geojson else path.with_suffix(GEOJSON)
            save_picture(self, outlines, suffixes=[GEOJSON], force=force)

    def encode(self, suffix: str, record: Record) -> Content:
        return self._geojson() if suffix == GEOJSON else super().encode(suffix, record)

    def sidecars(self, suffixes: Set[str], record: Record) -> dict[str, Content]:
        files = super().sidecars(suffixes, record)
        if GEOJSON in suffixes:
            files[GEOJSON] = self._geojson()
        return files

    def previews(self) -> tuple[str, str]:
        outlined = pictures.overlay_preview(self._overlay_for_display, self.label_map)
        return outlined, pictures.labels_preview(self.label_map, self.palette)

    @abstractmethod
    def _geojson(self) -> Content:
        """Return the objects' outlines and measures."""


def sidecars_asked(
    labels: bool, masks: bool, overlay: bool = False, geojson: bool = False
) -> set[str]:
    """Return the suffixes of the files that these flags ask for."""
    flags = {LABELS: labels, MASKS: masks, OVERLAY: overlay, GEOJSON: geojson}
    return {suffix for suffix, is_asked in flags.items() if is_asked}
