"""`glscluster.compare`."""

import warnings
from collections.abc import Iterable

from glscluster.batch.request import sources_in
from glscluster.commands.compare.options import CompareOptions
from glscluster.commands.compare.runner import run_study
from glscluster.commands.compare.study import Study
from glscluster.errors import InputError, OptimizerError
from glscluster.options import Source, with_keywords_of
from glscluster.parallel.progress import Watcher
from glscluster.parallel.threads import thread_limit


@with_keywords_of(CompareOptions)
def compare(images: "Source | Iterable[Source]", options: CompareOptions) -> Study:
    """Run every method on every image, many times and on equal terms, and rank the methods.

    With `resume`, the study in `output` is finished, or grown by more runs, methods, objectives,
    values of `k` or images. It supplies the options that are not given.

    Parameters
    ----------
    images
        A file, a folder or an array, or several.
    {options}

    Returns
    -------
    Study
        The runs, rankings and tables. A method that failed is left out, with a warning.

    Examples
    --------
    >>> import numpy as np, glscluster
    >>> image = np.random.default_rng(0).integers(256, size=(20, 20, 3), dtype=np.uint8)
    >>> study = glscluster.compare(image, methods=["de", "gls-egpc"], objectives=["cf2"], runs=2)
    >>> study, study.runs[0]["evaluations"]
    (Study(1 image(s), 2 methods, 4 runs), 2500)
    """
    with thread_limit(options.jobs):
        study = run_study(sources_in(images), options, Watcher())
    if study.failures and not study.records:
        raise OptimizerError("; ".join(study.failures.values()))
    if not study.records:
        raise InputError("; ".join(f"{image}: {error}" for image, error in study.errors.items()))
    for message in [*study.failures.values(), *study.grouped.early_stops]:
        warnings.warn(message, RuntimeWarning, stacklevel=3)
    return study
