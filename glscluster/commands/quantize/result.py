"""What `quantize` is asked for, and the small PNG that it gives."""

import dataclasses
import os
from collections.abc import Set
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import ClassVar, Self

import numpy as np
from numpy import ndarray

from glscluster.commands.quantize.options import (
    QuantizeOptions,
    QuantizingOptions,
    ReadingForTheEye,
)
from glscluster.commands.quantize.packing import smallest_png
from glscluster.commands.request import Request
from glscluster.files import Content, digest, path_of
from glscluster.image.colour.scale import Scale
from glscluster.image.colour.spaces import Space
from glscluster.image.formats.opening import open_image
from glscluster.image.formats.png import PngFile
from glscluster.image.image import Image
from glscluster.image.options import ReadingOptions
from glscluster.image.reading import read_image
from glscluster.image.windows import Window
from glscluster.labels import pictures
from glscluster.labels.assigning import tally_of, with_alpha
from glscluster.labels.label_map import PointLabels
from glscluster.labels.records import Provenance, Record
from glscluster.labels.summary import Summary, describe
from glscluster.measures.formulas import CF1_WEIGHTS, Metrics, psnr
from glscluster.measures.tally import Tally
from glscluster.options import Source
from glscluster.palette.files import load_palette
from glscluster.palette.palette import Palette


@dataclass(frozen=True)
class QuantizeRequest(Request[QuantizingOptions]):
    command: ClassVar[str] = "quantize"

    may_stream: bool = False
    palette: Palette | None = None

    @classmethod
    def of(cls, source: Source, options: QuantizeOptions) -> Self:
        """Make the request. A palette is taken in the colours that show it."""
        request = cls(source, options.only(QuantizingOptions), options.only(ReadingForTheEye))
        if options.palette is None:
            return request
        palette = load_palette(options.palette)
        options.check_goes_with_a_palette(len(palette))
        alpha = None if palette.alpha is None else palette.rgba[:-1, 3].astype(float)
        shown = Palette(palette.shown.astype(float), Scale(), names=palette.names, alpha=alpha)
        return dataclasses.replace(request, palette=shown)

    @cached_property
    def input_bytes(self) -> int | None:
        """The size of the source, if it is a file."""
        if path := path_of(self.source):
            return path.stat().st_size
        return len(self.source) if isinstance(self.source, bytes) else None

    def provenance(self) -> Provenance:
        made_with = digest(self.palette.rgba.tobytes()) if self.palette else None
        return dataclasses.replace(super().provenance(), palette=made_with)


def read_as_shown(source: Source, reading: ReadingOptions) -> Image:
    """Read an image in 8-bit colours, such as a PNG's palette has."""
    image = read_image(source, reading)
    if image.scale.is_plain and image.points.rows.dtype == np.uint8 and not image.composite:
        return image
    plain = ReadingOptions(alpha=reading.alpha, max_pixels=len(image.counted))
    return dataclasses.replace(read_image(image.shown(image.scale), plain), notices=image.notices)


@dataclass(frozen=True, eq=False, repr=False)
class Quantized:
    """What `glscluster.quantize` returns: a PNG file in memory.

    Attributes
    ----------
    palette : Palette
        Its colours, but for the transparent one.
    """

    request: QuantizeRequest
    image: Image  # With every pixel that shows at all, some of which the labels may have cleared.
    label_map: PointLabels
    palette: Palette
    own_notices: list[str] = field(default_factory=list)

    @property
    def content(self) -> bytes:
        """The PNG file."""
        return self._original or self._indexed

    @property
    def is_unchanged(self) -> bool:
        """Whether the source is a PNG that would only grow, so that `content` has its pixels."""
        return self._original is not None

    @property
    def k(self) -> int:
        """The number of colours in `palette`."""
        return len(self.palette)

    @cached_property
    def labels(self) -> ndarray:
        """(height, width) int16: each pixel's colour in `palette`, or -1 if it is transparent."""
        return self.label_map.signed()

    @property
    def picture(self) -> ndarray:
        """The pixels of `content`, as uint8 RGB or RGBA."""
        if not self.is_unchanged:
            return pictures.in_colours(self.label_map, self.palette)
        has_alpha = self.image.layout.has_alpha or self.image.excluded_pixels > 0
        return self.image.shown(Scale())[..., : 3 + has_alpha]

    @property
    def metrics(self) -> Metrics:
        """MSE and PSNR of `content`, over all that showed in the source."""
        mse = 0.0 if self.is_unchanged else self.indexed_mse
        return {"mse": mse, "psnr": psnr(mse) if mse else None}

    @cached_property
    def indexed_mse(self) -> float:
        """The error of the labels, in which pixels that they made transparent count too."""
        image = self.image
        labelled = self.label_map.image
        if labelled.excluded_pixels == image.excluded_pixels and labelled.layout == image.layout:
            tally = self._tally
        else:
            values = self.label_map.read()
            labels = values.ravel() if image.included is None else values[image.included]
            points = with_alpha(image.cropped(Window.whole(image.shape))).points
            space = Space("rgb", Scale(), has_alpha=True)
            tally = Tally.of(points, labels, self.palette.rgba.astype(float), space)
        return float(tally.distances[:, 2].sum() / tally.sizes.sum())

    @property
    def notices(self) -> list[str]:
        """What the command would note on standard error."""
        if self.is_unchanged:
            return [*self.image.notices, "it is smaller as it is, so its pixels are kept"]
        return self.image.notices + self.own_notices

    def summary(self) -> Summary:
        """Return the command's JSON object, less the file names and the time."""
        return describe(self.label_map, self.palette, self._tally, CF1_WEIGHTS) | Summary(
            method="quantize",
            seed=self.request.options.seed,
            metrics=self.metrics,
            bytes=len(self.content),
            input_bytes=self.request.input_bytes,
            unchanged=self.is_unchanged,
            notes=self.notices,
        )

    def save(self, path: str | os.PathLike[str], *, force: bool = False) -> None:
        """Write the PNG.

        Parameters
        ----------
        path : str or path
            A name that ends in `.png`.
        force : bool, default False
            Replace a file that would otherwise be kept. An input is never replaced.
        """
        from glscluster.batch.saving import save_picture

        save_picture(
            self,
            self.request.provenance(),
            Path(path),
            suffixes=(".png",),
            inputs=self.request.input_files(),
            force=force,
            plain=True,
        )

    def record(self, provenance: Provenance) -> Record:
        return Record(provenance, result=dict(self.summary()))

    def encode(self, suffix: str, record: Record) -> Content:
        return self.content

    def sidecars(self, suffixes: Set[str], record: Record) -> dict[str, Content]:
        return {}

    def previews(self) -> tuple[str, str]:
        """Return small pictures of the image before and after, as data addresses for a page."""
        before = pictures.image_preview(self.image, Scale())
        return before, pictures.labels_preview(self.label_map, self.palette)

    @cached_property
    def _tally(self) -> Tally:
        return tally_of(self.label_map, self.palette)

    @cached_property
    def _indexed(self) -> bytes:
        colours = pictures.colour_table(self.label_map, self.palette)
        hardest = self.request.options.effort == "best"
        return smallest_png(self.label_map.read(), colours, hardest=hardest)

    @cached_property
    def _original(self) -> bytes | None:
        """The source, if that is a smaller PNG and nothing was asked of it but to be small."""
        request = self.request
        size = request.input_bytes
        if request.palette or size is None or size >= len(self._indexed):
            return None
        if request.reading.stored() or request.reading.mask is not None:
            plain = ReadingForTheEye(max_pixels=request.reading.max_pixels)
            whole = read_as_shown(request.source, plain)
            if not np.array_equal(whole.shown(Scale()), self.image.shown(Scale())):
                return None
        with open_image(request.source, request.reading) as opened:
            return opened.without_notes() if isinstance(opened, PngFile) else None

    def __repr__(self) -> str:
        height, width = self.image.shape
        return f"Quantized({width}x{height}, k={self.k}, {len(self.content):,} bytes)"

    def _repr_html_(self) -> str:
        return f'<img src="{pictures.data_address("png", self.content)}" alt="{self!r}">'
