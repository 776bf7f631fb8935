"""`glscluster.segment`."""

from glscluster.batch.request import one_source
from glscluster.commands.segment.options import RegionOptions, SegmentOptions
from glscluster.commands.segment.task import Segmentation, SegmentRequest, segment_image
from glscluster.files import about
from glscluster.image.options import ReadingOptions
from glscluster.options import Source, with_keywords_of
from glscluster.parallel.threads import thread_limit


@with_keywords_of(SegmentOptions)
def segment(image: Source, options: SegmentOptions) -> Segmentation:
    """Cut a photograph into the connected regions that it is made of.

    Parameters
    ----------
    image : path, bytes, array or Pillow image
        An array is (height, width) or (height, width, channels). With `stack`, several files or
        their folder.
    {options}

    Returns
    -------
    Segmentation
        A region's number for each pixel, and the regions' measures.

    Examples
    --------
    >>> import numpy as np, glscluster
    >>> image = np.full((60, 90, 3), (90, 140, 220), np.uint8)
    >>> image[30:] = (60, 120, 40)
    >>> result = glscluster.segment(image)
    >>> result.counts.tolist(), result.cut(5).k
    ([2700, 2700], 5)
    """
    reading = options.only(ReadingOptions)
    request = SegmentRequest(one_source(image, reading), options.only(RegionOptions), reading)
    with thread_limit(options.jobs), about(image):
        return segment_image(request)
