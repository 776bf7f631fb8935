"""`glscluster.classify` and `glscluster.fit_classes`."""

import os
from collections.abc import Iterable
from typing import Literal, Unpack

from glscluster.commands.classify import files as class_files
from glscluster.commands.classify.files import ClassesSource
from glscluster.commands.classify.model import Classes
from glscluster.commands.classify.options import ClassOptions
from glscluster.commands.classify.task import Classification, ClassifyRequest, classify_image
from glscluster.commands.cluster.function import sharing
from glscluster.files import about
from glscluster.image.options import ReadingOptions
from glscluster.keywords import K, ReadingKeywords
from glscluster.options import Source, sort_keywords
from glscluster.parallel.threads import thread_limit


class ClassKeywords(ReadingKeywords, total=False):
    max_k: int
    brightness: float | None
    seed: int
    weight_by: Literal["pixel", "image"]
    smooth: float
    min_size: int
    objects: bool


def classify(
    image: Source,
    k: K = "auto",
    *,
    classes: ClassesSource | None = None,
    save_classes: str | os.PathLike[str] | None = None,
    jobs: int | None = None,
    **options: Unpack[ClassKeywords],
) -> Classification:
    """Find the materials in an image file or array or, with `classes`, label it with those.

    >>> import numpy as np, glscluster
    >>> image = np.full((40, 40, 3), (120, 100, 80), np.uint8)
    >>> image[5:15, 5:15] = image[20:30, 20:30] = (40, 140, 40)
    >>> result = glscluster.classify(image)
    >>> result.fractions.tolist(), result.objects.counts.tolist()
    ([0.125, 0.875], [2, 1])
    """
    given = sort_keywords({"k": k, **options}, ClassOptions, ReadingOptions)
    request = ClassifyRequest(image, *given)
    if classes is not None:
        request = request.with_classes(class_files.load_classes(classes))
    with thread_limit(jobs), about(image):
        result = classify_image(request)
    if save_classes is not None:
        class_files.save_classes(result.classes, save_classes)
    return result


def fit_classes(
    images: "Source | Iterable[Source]",
    k: K = "auto",
    *,
    jobs: int | None = None,
    **options: Unpack[ClassKeywords],
) -> Classes:
    """One set of classes for several files, folders or arrays, to pass as `classes=`."""
    finding, reading = sort_keywords({"k": k, **options}, ClassOptions, ReadingOptions)
    with sharing(images, reading, jobs) as shared:
        classes = shared.classes(finding)
    assert classes is not None
    return classes
