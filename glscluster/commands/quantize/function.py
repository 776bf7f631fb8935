"""`glscluster.quantize`."""

from collections.abc import Sequence
from typing import Literal, Unpack

from glscluster.commands.quantize.options import QuantizingOptions
from glscluster.commands.quantize.task import Quantized, QuantizeRequest, quantize_image
from glscluster.files import about
from glscluster.image.options import ReadingOptions
from glscluster.keywords import ReadingKeywords
from glscluster.options import Source, sort_keywords
from glscluster.palette.files import PaletteSource, load_palette
from glscluster.parallel.threads import thread_limit


class QuantizingKeywords(ReadingKeywords, total=False):
    quality: float | None
    dither: float | None
    keep: str | Sequence[str]
    color_space: Literal["rgb", "lab", "oklab"]
    effort: Literal["fast", "normal", "best"]
    seed: int


def quantize(
    image: Source,
    k: int | None = None,
    *,
    palette: PaletteSource | None = None,
    jobs: int | None = None,
    **options: Unpack[QuantizingKeywords],
) -> Quantized:
    """Bring an image file, its bytes or an array down to an indexed PNG of k colours, or 256.

    >>> import numpy as np, glscluster
    >>> logo = np.array([[[255, 136, 0, 255], [0, 0, 0, 60], [9, 9, 9, 0]]], np.uint8)
    >>> result = glscluster.quantize(logo)
    >>> result.picture.tolist(), result.content[1:4]
    ([[[255, 136, 0, 255], [0, 0, 0, 60], [0, 0, 0, 0]]], b'PNG')
    """
    image = bytes(image) if isinstance(image, bytearray | memoryview) else image
    keywords = {**options} if k is None else {"k": k, **options}
    request = QuantizeRequest(image, *sort_keywords(keywords, QuantizingOptions, ReadingOptions))
    if palette is not None:
        request = request.with_palette(load_palette(palette))
    with thread_limit(jobs), about(image):
        return quantize_image(request)
