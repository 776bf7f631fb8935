"""`glscluster.quantize`."""

from glscluster.batch.request import one_source
from glscluster.commands.quantize.options import QuantizeOptions
from glscluster.commands.quantize.request import QuantizeRequest
from glscluster.commands.quantize.result import Quantized
from glscluster.commands.quantize.task import quantize_image
from glscluster.files import about, replace_in_place
from glscluster.options import Source, with_keywords_of
from glscluster.parallel.threads import thread_limit


@with_keywords_of(QuantizeOptions)
def quantize(image: Source, options: QuantizeOptions) -> Quantized:
    """Bring an image or an animation down to a small PNG that still looks like it.

    Parameters
    ----------
    image : path, bytes, array or Pillow image
        An array is (height, width) or (height, width, channels).
    {options}

    Returns
    -------
    Quantized
        The PNG's bytes, its colours and its error.

    Examples
    --------
    >>> import numpy as np, glscluster
    >>> logo = np.array([[[255, 136, 0, 255], [0, 0, 0, 60], [9, 9, 9, 0]]], np.uint8)
    >>> result = glscluster.quantize(logo)
    >>> result.picture.tolist(), result.content[1:4]
    ([[[255, 136, 0, 255], [0, 0, 0, 60], [0, 0, 0, 0]]], b'PNG')
    """
    source = bytes(image) if isinstance(image, bytearray | memoryview) else image
    request = QuantizeRequest.of(one_source(source, options), options)
    with thread_limit(options.jobs), about(image):
        result = quantize_image(request)
        if options.in_place and result.content != request.input_content():
            replace_in_place(request.input_files()[0], result.content)
        return result
