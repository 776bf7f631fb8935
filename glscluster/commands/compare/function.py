"""`glscluster.compare`."""

import os
import warnings
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Unpack

from glscluster.batch.matching import gather_inputs
from glscluster.commands.compare.comparison import run_study
from glscluster.commands.compare.options import StudyOptions
from glscluster.commands.compare.results import Study
from glscluster.errors import InputError, OptimizerError, OptionError
from glscluster.image.options import ReadingOptions
from glscluster.keywords import Method, SearchKeywords, sources_in
from glscluster.options import Source, sort_keywords
from glscluster.parallel.progress import Watcher
from glscluster.parallel.threads import thread_limit


class StudyKeywords(SearchKeywords, total=False):
    k: int | Iterable[int]
    runs: int
    methods: str | Sequence[Method] | Mapping[str, Method]
    rank_by: str | Sequence[str]
    objectives: str | Sequence[str]
    exact: bool
    against: Method | None


def compare(
    images: "Source | Iterable[Source]",
    output: str | os.PathLike[str] | None = None,
    *,
    truth: "Source | Sequence[Source]" = (),
    recursive: bool = False,
    resume: bool = False,
    force: bool = False,
    scheduler: str | None = None,
    jobs: int | None = None,
    **options: Unpack[StudyKeywords],
) -> Study:
    """Run the paper's study on files, folders or arrays. Files are written only with `output`.

    With `resume`, the study in `output` is finished, or grown by more runs, methods, objectives,
    values of `k` or images. It supplies the options that are not given.

    >>> import numpy as np, glscluster
    >>> image = np.random.default_rng(0).integers(256, size=(20, 20, 3), dtype=np.uint8)
    >>> study = glscluster.compare(image, methods=["de", "gls-egpc"], objectives=["cf2"], runs=2)
    >>> study, study.runs[0]["evaluations"]
    (Study(1 image(s), 2 methods, 4 runs), 2500)
    """
    design, reading = sort_keywords(options, StudyOptions, ReadingOptions)
    if resume and output is None:
        raise OptionError("`resume=True` needs the study's folder as `output=`")
    folder = None if output is None else Path(output)
    inputs = gather_inputs(
        sources_in(images), reading, sources_in(truth), recursive=recursive, skipped=folder
    )
    if not inputs:
        raise OptionError("there are no images to compare on")
    with thread_limit(jobs):
        study = run_study(
            inputs,
            design,
            reading,
            Watcher(),
            output=folder,
            resume=resume,
            force=force,
            scheduler=scheduler,
        )
    if study.failures and not study.records:
        raise OptimizerError("; ".join(study.failures.values()))
    for message in [*study.failures.values(), *study.samples.short_runs]:
        warnings.warn(message, RuntimeWarning, stacklevel=2)
    if not study.records:
        raise InputError("; ".join(f"{image}: {error}" for image, error in study.errors.items()))
    return study
