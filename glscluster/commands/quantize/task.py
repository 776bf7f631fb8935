"""`quantize`: the smallest indexed PNG that still looks like the image."""

import dataclasses
import math
import os
from collections.abc import Collection, Container, Hashable
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import ClassVar

import numpy as np
from numpy import ndarray

from glscluster.commands.quantize.options import QuantizingOptions
from glscluster.commands.quantize.reducing import Reducer
from glscluster.errors import InputError, OptionError, OutputError, printable
from glscluster.files import Content, check_target, digest, identity, path_of, write_whole
from glscluster.image.colour.scale import Scale
from glscluster.image.colour.spaces import Space
from glscluster.image.formats.opening import open_image
from glscluster.image.formats.png import PngFile
from glscluster.image.image import Image
from glscluster.image.options import ReadingOptions
from glscluster.image.preparing import NoPixelsError
from glscluster.image.reading import decode, read_image
from glscluster.image.windows import Window
from glscluster.labels import png as pictures
from glscluster.labels.label_map import Labelling, with_alpha, with_alpha_if_needed
from glscluster.labels.records import Provenance, Record
from glscluster.labels.request import Request
from glscluster.labels.result import Result
from glscluster.labels.summary import Summary
from glscluster.measures.formulas import PEAK, Metrics
from glscluster.measures.tally import Tally
from glscluster.options import MOST_CLUSTERS
from glscluster.palette.fitting import Fit
from glscluster.palette.palette import Palette

DECIBELS_A_DOUBLING = 2.8  # Of the colours, in a photograph.
MOST_GUESSES = 5  # Then it bisects.


@dataclass(frozen=True)
class QuantizeRequest(Request[QuantizingOptions]):
    task: ClassVar[str] = "quantize"
    palette: Palette | None = None

    def with_palette(self, palette: Palette) -> "QuantizeRequest":
        """In the colours that show it."""
        self.options.check_goes_with_a_palette(len(palette))
        alpha = None if palette.alpha is None else palette.rgba[:-1, 3].astype(float)
        shown = Palette(palette.shown.astype(float), Scale(), names=palette.names, alpha=alpha)
        return dataclasses.replace(self, palette=shown)

    @cached_property
    def input_bytes(self) -> int | None:
        if path := path_of(self.source):
            return path.stat().st_size
        return len(self.source) if isinstance(self.source, bytes) else None

    def provenance(self) -> Provenance:
        made_with = digest(self.palette.rgba.tobytes()) if self.palette else None
        return dataclasses.replace(super().provenance(), palette=made_with)


@dataclass(frozen=True, eq=False, repr=False)
class Quantized(Result):
    """What `glscluster.quantize` returns."""

    request: QuantizeRequest
    labelling: Labelling
    image: Image  # With every pixel that shows at all, some of which the result may have cleared.

    @property
    def content(self) -> bytes:
        """The PNG file."""
        return self._original or self._indexed

    @property
    def is_unchanged(self) -> bool:
        """The source is a PNG that would only grow, so `content` has its very pixels."""
        return self._original is not None

    @property
    def picture(self) -> ndarray:
        if not self.is_unchanged:
            return super().picture
        has_alpha = self.image.layout.has_alpha or self.image.excluded_pixels > 0
        return self.image.shown(Scale())[..., : 3 + has_alpha]

    @cached_property
    def metrics(self) -> Metrics:
        """MSE and PSNR, of `content` and over all that showed in the source."""
        mse = 0.0 if self.is_unchanged else _mse(self.labelling, self.image)
        return {"mse": mse, "psnr": _decibels(mse) if mse else None}

    @property
    def notices(self) -> list[str]:
        if self.is_unchanged:
            return [*self.image.notices, "it is smaller as it is, so its pixels are kept"]
        return super().notices

    def summary(self) -> Summary:
        return super().summary() | Summary(
            method="quantize",
            seed=self.request.options.seed,
            metrics=self.metrics,
            bytes=len(self.content),
            input_bytes=self.request.input_bytes,
            unchanged=self.is_unchanged,
        )

    def save(self, path: str | os.PathLike[str], *, force: bool = False) -> None:
        """Write the PNG. Only `force` replaces a file that is not ours."""
        if (target := Path(path)).suffix.lower() != ".png":
            raise OptionError(f"{printable(target)} must end in .png")
        inputs = {identity(file) for file in self.request.input_files()}
        check_picture_target(target, self.content, inputs, force=force)
        write_whole(target, self.content)

    def png(self, record: Record) -> bytes:
        return self.content

    def companions(self, kinds: Collection[str], record: Record) -> dict[str, Content]:
        return {}

    @cached_property
    def _indexed(self) -> bytes:
        hardest = self.request.options.effort == "best"
        return pictures.smallest_png(
            self.labelling.pixel_values, self._colour_table, hardest=hardest
        )

    @cached_property
    def _original(self) -> bytes | None:
        """The source, if that is a smaller PNG and nothing was asked of it but to be small."""
        request, size = self.request, self.request.input_bytes
        if request.palette or size is None or size >= len(self._indexed):
            return None
        if request.reading.stored() or request.reading.mask is not None:
            plain = ReadingOptions(max_pixels=request.reading.max_pixels)
            whole = _as_shown(dataclasses.replace(request, reading=plain), "all")
            if not np.array_equal(whole.shown(Scale()), self.image.shown(Scale())):
                return None
        with open_image(request.source, request.reading) as opened:
            return opened.without_notes() if isinstance(opened, PngFile) else None


def check_picture_target(
    path: Path, content: bytes, inputs: Container[Hashable], *, force: bool
) -> None:
    """Refuse to replace an input or, without `force`, what `quantize` is not known to have made."""
    check_target(path, lambda _: True, inputs, force=True)
    if force or not os.path.lexists(path):
        return
    if not (path.is_file() and (path.read_bytes() == content or pictures.is_smallest_png(path))):
        raise OutputError(
            f"{printable(path)} exists; choose another name, or replace it with `force=True`"
        )


def quantize_image(request: QuantizeRequest) -> Quantized:
    try:
        image = _as_shown(request, "all")
        if request.palette is not None:
            return _with_given_palette(request, request.palette, image)
    except NoPixelsError:
        if request.reading.mask is not None or request.reading.ignore_color:
            raise
        return _blank(request)
    options, notices = request.options, []
    reducer = Reducer(image, options)
    if options.quality is None:
        labelling = reducer.reduced(options.k)
    else:
        labelling = _fewest_reaching(options.quality, reducer, options.k)
        if (reached := _decibels(_mse(labelling, image))) < options.quality:
            notices.append(f"{options.k} colours reach a PSNR of only {reached:.1f}")
    result = Quantized(request, labelling, Fit(labelling.palette, notices=notices), image)
    if options.given & {"k", "quality", "dither"} == {"k"} and result.is_unchanged:
        fit = Fit(result.palette, notices=["dithering would make it larger, so there is none"])
        return Quantized(request, reducer.labelling(fit.palette, dithering=False), fit, image)
    return result


def _with_given_palette(request: QuantizeRequest, palette: Palette, image: Image) -> Quantized:
    read, notices = with_alpha_if_needed(image, palette), []
    if palette.alpha is None and image.layout.has_alpha and "alpha" not in request.reading.given:
        read = _as_shown(request, "cut")
        notices.append("the palette is opaque, so opacity is cut at half")
    if len(palette) + (read.excluded_pixels > 0) > MOST_CLUSTERS:
        raise InputError("transparency needs an entry of its own; remove one colour")
    labelling = Reducer(read, request.options).labelling(palette)
    return Quantized(request, labelling, Fit(palette, notices=notices), image)


def _as_shown(request: QuantizeRequest, alpha: str) -> Image:
    """With 8-bit colours, as a PNG's palette has."""
    image = read_image(request.source, request.reading.inheriting({"alpha": alpha}))
    if image.scale.is_plain and image.points.rows.dtype == "uint8" and not image.composite:
        return image
    shown = read_image(
        image.shown(image.scale),
        ReadingOptions(alpha=alpha, max_pixels=len(image.counted), bands=None),
    )
    return dataclasses.replace(shown, notices=image.notices)


def _blank(request: QuantizeRequest) -> Quantized:
    """A wholly transparent image, such as a spacer, has nothing to fit."""
    shape = decode(request.source, request.reading).samples.shape[:2]
    clear = Palette(np.zeros((1, 3)), Scale(), alpha=np.zeros(1))
    image = with_alpha_if_needed(
        read_image(np.zeros(shape, np.uint8), ReadingOptions(max_pixels=math.prod(shape))), clear
    )
    image = dataclasses.replace(image, counted=image.counted.replaced(np.zeros((1, 4), np.uint8)))
    return Quantized(request, Labelling(image, clear, np.zeros(1, np.int32)), Fit(clear), image)


def _fewest_reaching(psnr: float, reducer: Reducer, most: int) -> Labelling:
    """More colours are nearly always better, and each trial says about how many are needed."""
    best = reducer.reduced(most)
    if (reached := _decibels(_mse(best, reducer.image))) < psnr:
        return best
    too_few, enough, latest, trials = reducer.fewest - 1, most, most, 0
    while enough - too_few > 1:
        guess = latest * 2 ** ((psnr - reached) / DECIBELS_A_DOUBLING)
        if trials >= MOST_GUESSES or reached == math.inf:
            guess = (too_few + enough) / 2
        latest, trials = min(max(round(guess), too_few + 1), enough - 1), trials + 1
        tried = reducer.reduced(latest)
        if (reached := _decibels(_mse(tried, reducer.image))) >= psnr:
            best, enough = tried, latest
        else:
            too_few = latest
    return best


def _mse(labelling: Labelling, image: Image) -> float:
    """Pixels of `image` that the labelling made transparent count as errors too."""
    tally = labelling.tally
    if (
        labelling.image.excluded_pixels > image.excluded_pixels
        or image.layout != labelling.image.layout
    ):
        pixels, values = image.cropped(Window.whole(image.shape)), labelling.pixel_values
        labels = values.ravel() if image.included is None else values[image.included]
        space, palette = Space("rgb", Scale(), has_alpha=True), labelling.palette
        tally = Tally.of(with_alpha(pixels).points, labels, palette.rgba.astype(float), space)
    return float(tally.distances[:, 2].sum() / tally.sizes.sum())


def _decibels(mse: float) -> float:
    return 10 * math.log10(3 * PEAK**2 / mse) if mse else math.inf
