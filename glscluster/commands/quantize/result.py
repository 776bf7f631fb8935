"""The small PNG or GIF that `quantize` gives."""

import dataclasses
import os
from collections.abc import Set
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
from numpy import ndarray

from glscluster.commands.quantize.colours import as_rgba
from glscluster.commands.quantize.encoding import Encoded
from glscluster.commands.quantize.labelling import Labelling
from glscluster.commands.quantize.request import FORMATS, QuantizeRequest
from glscluster.files import Content
from glscluster.image.colour.scale import Scale
from glscluster.labels import pictures, png
from glscluster.labels.records import Provenance, Record
from glscluster.labels.summary import Cluster
from glscluster.measures.formulas import Metrics, psnr
from glscluster.palette.palette import Palette, translucent


class Quantized:
    """What `glscluster.quantize` returns: a PNG file in memory.

    Of an animation, `labels` and `picture` are those of the first frame.

    Attributes
    ----------
    content : bytes
        The file.
    is_unchanged : bool
        Whether `content` has the source's own pixels, since a palette would have done no good.
    frames : int
        How many `content` has.
    notices : list of str
        What the command would note on standard error.
    """

    def __init__(
        self, request: QuantizeRequest, labelling: Labelling, encoded: Encoded, notices: list[str]
    ) -> None:
        image = labelling.image
        self.request = request
        self.content, self.is_unchanged = encoded
        self.frames = image.frame_count - (image.has_poster and request.format == "GIF")
        self.notices = notices if self.is_unchanged else [*image.first_frame.notices, *notices]
        self._labelling = labelling
        self._source = image
        self._input_bytes = request.input_bytes()  # Now, since the result may replace that file.
        table = labelling.table
        # `palette` leaves out the transparent entry, unless there is no other.
        self._first_entry = int(table[0, 3] == 0 and len(table) > 1)

    @cached_property
    def palette(self) -> Palette:
        """Its colours, but for the transparent one."""
        rows = self._labelling.table[self._first_entry :].astype(float)
        given = self.request.palette
        if given is not None and len(given) == len(rows):
            return given
        space = None if given else self._labelling.ditherer.space.name
        return Palette(rows[:, :3], Scale(), space, alpha=translucent(rows[:, 3]))

    @property
    def k(self) -> int:
        """The number of colours in `palette`."""
        return len(self.palette)

    @cached_property
    def labels(self) -> ndarray:
        """(height, width) int16: each pixel's colour in `palette`, or -1 if it is transparent."""
        return self._labelling.first_labels.astype(np.int16) - self._first_entry

    @property
    def picture(self) -> ndarray:
        """The pixels of `content`, as uint8 RGB or RGBA."""
        if self.is_unchanged:
            pixels = self._source.first_frame.pixels
            is_opaque = pixels[..., 3:].min(initial=255) == 255
            return pixels[..., : 3 if is_opaque else 4].copy()
        table = self._labelling.table
        channels = 3 if table[:, 3].min() == 255 else 4
        return table[:, :channels].take(self._labelling.first_labels, axis=0)

    @property
    def metrics(self) -> Metrics:
        """MSE and PSNR of `content`, over all that showed in the source."""
        mse = 0.0 if self.is_unchanged else self._labelling.mse
        return {"mse": mse, "psnr": psnr(mse) if mse else None}

    @property
    def is_exact(self) -> bool:
        """Whether `content` has every visible sample of the source, or of the page asked for."""
        source = self._source
        lacks_pages = source.reading.page is None and self.frames < source.pages
        is_changed = source.first_frame.is_converted or lacks_pages or self.metrics["mse"]
        return self.is_unchanged or not is_changed

    def summary(self) -> dict[str, Any]:
        """Return the command's JSON object, less the file names and the time."""
        height, width = self._source.shape
        return {
            "width": width,
            "height": height,
            "k": self.k,
            "method": "quantize",
            "objective": None,
            "seed": self.request.options.seed,
            "color_space": self.palette.color_space or "rgb",
            "palette_id": self.palette.id,
            "excluded_pixels": int(self._labelling.totals.sums[: self._first_entry, 3].sum()),
            "metrics": self.metrics,
            "clusters": self._clusters(),
            "frames": self.frames,
            "pages": self._source.pages,
            "bytes": len(self.content),
            "input_bytes": self._input_bytes,
            "unchanged": self.is_unchanged,
            "exact": self.is_exact,
            "notes": self.notices,
        }

    def save(self, path: str | os.PathLike[str], *, force: bool = False) -> None:
        """Write the picture.

        Parameters
        ----------
        path : str or path
            A name that ends in `.png` or `.gif`. For a GIF, the source is quantized afresh.
        force : bool, default False
            Replace a file that would otherwise be kept. An input is never replaced.
        """
        from glscluster.batch.outputs import save_picture

        save_picture(self, Path(path), suffixes=tuple(FORMATS), force=force, plain=True)

    def record(self, provenance: Provenance) -> Record:
        """Return what a folder keeps for `--resume`: the `provenance`, and the summary."""
        return Record(provenance, result=self.summary())

    def encode(self, suffix: str, record: Record) -> Content:
        """Return the file for `suffix`, with no `record`. Another format is quantized afresh."""
        if FORMATS[suffix] == self.request.format:
            return self.content
        from glscluster.commands.quantize.task import quantize_image

        request = dataclasses.replace(self.request, suffix=suffix, in_place=False)
        return quantize_image(request).content

    def sidecars(self, suffixes: Set[str], record: Record) -> dict[str, Content]:
        """Return no files, whatever the `suffixes` and the `record`: the picture stands alone."""
        return {}

    def previews(self) -> tuple[str, str]:
        """Return small pictures of the image before and after, as data addresses for a page."""
        step = 1 + max(self._source.shape) // (2 * pictures.PREVIEW_SIDE)
        small = as_rgba(self._source.first_frame.pixels[::step, ::step])
        before = pictures.data_address("webp", pictures.preview_webp(small, pictures.PREVIEW_SIDE))
        if self.is_unchanged:
            return before, before
        table = self._labelling.table
        after = png.indexed_png(self._labelling.first_labels[::step, ::step], table)
        return before, pictures.data_address("png", after)

    def _clusters(self) -> list[Cluster]:
        """Describe each colour of the palette, as `cluster` does."""
        palette = self.palette
        sums = self._labelling.totals.sums[self._first_entry :]
        total = max(1, int(sums[:, 3].sum()))
        means = (sums[:, :3] / sums[:, 3:].clip(1)).round(3).tolist()
        columns = palette.hex, palette.centers.tolist(), means, sums[:, 3].tolist()
        clusters: list[Cluster] = [
            {
                "index": index,
                "name": palette.name(index),
                "hex": code,
                "center": centre,
                "mean": mean if size else None,
                "pixels": size,
                "fraction": size / total,
            }
            for index, (code, centre, mean, size) in enumerate(zip(*columns, strict=True))
        ]
        if palette.alpha is not None:
            for cluster, alpha in zip(clusters, palette.alpha.tolist(), strict=True):
                cluster["alpha"] = alpha
        return clusters

    def __repr__(self) -> str:
        height, width = self._source.shape
        frames = f", {self.frames} frames" if self.frames > 1 else ""
        return f"Quantized({width}x{height}{frames}, k={self.k}, {len(self.content):,} bytes)"

    def _repr_html_(self) -> str:
        address = pictures.data_address(str(self.request.format).lower(), self.content)
        return f'<img src="{address}" alt="{self!r}">'
