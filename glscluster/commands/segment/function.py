"""`glscluster.segment`."""

from typing import Unpack

from glscluster.commands.segment.options import RegionOptions
from glscluster.commands.segment.task import Segmentation, SegmentRequest, segment_image
from glscluster.files import about
from glscluster.image.options import ReadingOptions
from glscluster.keywords import ReadingKeywords
from glscluster.options import Source, sort_keywords
from glscluster.parallel.threads import thread_limit


class RegionKeywords(ReadingKeywords, total=False):
    detail: float
    seed: int


def segment(
    image: Source,
    regions: int | None = None,
    *,
    jobs: int | None = None,
    **options: Unpack[RegionKeywords],
) -> Segmentation:
    """Cut an image file or array into connected regions: this many, or as many as it shows.

    >>> import numpy as np, glscluster
    >>> image = np.full((60, 90, 3), (90, 140, 220), np.uint8)
    >>> image[30:] = (60, 120, 40)
    >>> result = glscluster.segment(image)
    >>> result.counts.tolist(), result.cut(5).k
    ([2700, 2700], 5)
    """
    given = sort_keywords({"regions": regions, **options}, RegionOptions, ReadingOptions)
    with thread_limit(jobs), about(image):
        return segment_image(SegmentRequest(image, *given))
