"""`glscluster.classify` and `glscluster.fit_classes`."""

import dataclasses
from collections.abc import Iterable

from glscluster.batch.request import one_source, sources_in
from glscluster.batch.sharing import sharing_among
from glscluster.commands.classify.files import load_classes, save_classes
from glscluster.commands.classify.model import Classes
from glscluster.commands.classify.options import ClassifyOptions, ClassOptions, SharedClassOptions
from glscluster.commands.classify.shared import fit_named_classes, with_folder_examples
from glscluster.commands.classify.task import Classification, ClassifyRequest, classify_image
from glscluster.files import about
from glscluster.image.options import ReadingOptions
from glscluster.options import Source, with_keywords_of
from glscluster.parallel.threads import thread_limit


@with_keywords_of(ClassifyOptions)
def classify(image: Source, options: ClassifyOptions) -> Classification:
    """Find the materials in an image, and give each pixel to one.

    Parameters
    ----------
    image : path, bytes, array or Pillow image
        An array is (height, width) or (height, width, channels). With `stack`, several files or
        their folder.
    {options}

    Returns
    -------
    Classification
        The classes, a label for each pixel, and each class's fraction, area and objects.

    Examples
    --------
    >>> import numpy as np, glscluster
    >>> image = np.full((40, 40, 3), (120, 100, 80), np.uint8)
    >>> image[5:15, 5:15] = image[20:30, 20:30] = (40, 140, 40)
    >>> result = glscluster.classify(image)
    >>> result.fractions.tolist(), result.objects.counts.tolist()
    ([0.125, 0.875], [2, 1])
    """
    reading = options.only(ReadingOptions)
    request = ClassifyRequest(one_source(image, reading), options.only(ClassOptions), reading)
    notices: list[str] = []
    if options.classes is not None:
        request = request.with_classes(load_classes(options.classes).named(options.given_names))
    elif options.fits_first:
        with thread_limit(options.jobs), sharing_among(sources_in(image), reading) as sharing:
            fit = fit_named_classes(sharing, options)
            assert fit is not None
            classes, notices, _ = fit
            if options.save_classes is not None:
                classes = with_folder_examples(classes, sharing, request.options)
        request = dataclasses.replace(request, classes=classes)
    with thread_limit(options.jobs), about(image):
        result = classify_image(request)
    result.own_notices[:0] = notices
    if options.save_classes is not None:
        save_classes(result.classes, options.save_classes)
    return result


@with_keywords_of(SharedClassOptions)
def fit_classes(images: "Source | Iterable[Source]", options: SharedClassOptions) -> Classes:
    """Find one set of classes for several images, or learn them from marks on some.

    Parameters
    ----------
    images : path, array, or several of them
        Files, folders or arrays.
    {options}

    Returns
    -------
    Classes
        To name, to save, and to pass to `classify` as `classes=`.
    """
    reading = options.only(ReadingOptions)
    with thread_limit(options.jobs), sharing_among(sources_in(images), reading) as sharing:
        fit = fit_named_classes(sharing, options)
        assert fit is not None
        return with_folder_examples(fit.classes, sharing, options.only(ClassOptions))
