"""Whether a stored study is the one that is asked for, and whether its runs still hold.

No fingerprint of an optimiser could cover all that it reads, so stored runs are repeated instead.
"""

from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np
from numpy import ndarray

from glscluster.batch.inputs import Input
from glscluster.commands.compare.folder import Design, StoredStudy
from glscluster.commands.compare.options import StudyOptions
from glscluster.commands.compare.runs import (
    SEARCH,
    Failure,
    Run,
    RunJob,
    StudyImage,
    do_runs,
    groups_of,
)
from glscluster.errors import OptionError, OutputError, printable
from glscluster.image.source import read_image
from glscluster.optimizers.catalogue import GUIDED

TOLERANCE = 1e-5  # Another processor may round a search's float32 sums differently.
START_OVER = "choose another `output=`, or start over with `force=True`"


@dataclass
class Repeats:
    """What repeating some of a study's runs showed, as lists of methods."""

    outdated: list[str] = field(default_factory=list)  # A library's, which has since changed.
    unrepeatable: list[str] = field(default_factory=list)  # No two of its runs are alike.


def check_same_study(stored: StoredStudy, design: Design, *, resume: bool) -> None:
    """Refuse a design that would change or drop a stored run or, without `resume`, add to them."""
    if not stored.runs:
        return
    settings = _changed_settings(stored, design)
    edited = _edited_methods(stored, design.options)
    if settings or edited:
        raise _refusal(stored, settings, edited, resume=resume)
    additions = _additions(stored.design, design)
    if additions and not resume:
        raise OutputError(
            f"{printable(stored.path.parent)} holds a study with other settings "
            f"({', '.join(additions)}); add to it with `resume=True`, {START_OVER}"
        )


def repeat_runs(stored: StoredStudy, design: Design, inputs: Sequence[Input]) -> Repeats:
    """Repeat a run of each method at each k and objective, and refuse a user's that has changed.

    A built-in method is repeated only if it has runs to do, since otherwise nothing can be mixed.
    """
    options = design.options
    unfinished = _unfinished_methods(stored, design)
    for method in options.methods:
        if method in unfinished and options.lacks_code_of(method):
            raise OptionError(
                f"{method} has runs to do, and a study never loads code by itself; name it "
                f"again among all the `methods=`, as in mine.py:{method.removeprefix(GUIDED)}"
            )

    readable = {each.name: each for each in inputs if not each.error}
    first_runs: dict[tuple[int, str, str | None], Run] = {}
    for run in stored.runs:
        image, k, method, objective = run.group
        if image in readable and (method in unfinished or _is_users(method, options)):
            first_runs.setdefault((k, method, objective), run)
    images = {
        name: StudyImage.of(read_image(readable[name].source, readable[name].reading))
        for name in {run.group.image for run in first_runs.values()}
    }

    repeats = Repeats()
    for run in first_runs.values():
        method = run.group.method
        if method in repeats.outdated or method in repeats.unrepeatable:
            continue
        job = RunJob(images[run.group.image], options, run.group, [run.number])
        again = _repeated(job)
        if _is_same_run(run, again):
            continue
        if not _is_same_run(again, _repeated(job)):
            repeats.unrepeatable.append(method)
        elif _is_users(method, options):
            raise _refusal(stored, settings=[], methods=[method], resume=True)
        else:
            repeats.outdated.append(method)
    return repeats


def _is_users(method: str, options: StudyOptions) -> bool:
    """Return whether this call gives code for the method that its user could have changed."""
    plugin = options.plugin_of(method)
    return plugin is not None and plugin.code is not None and not plugin.is_installed


def _unfinished_methods(stored: StoredStudy, design: Design) -> set[str]:
    """Return the methods that have runs to do."""
    finished = {run.key for run in stored.runs}
    readable = [name for name, digest in design.images.items() if digest]
    return {
        group.method
        for group in groups_of(readable, design.options)
        if any((group, number) not in finished for number in range(design.options.runs))
    }


def _repeated(job: RunJob) -> Run:
    """Do one stored run again. It once succeeded, so a failure now is an error."""
    outcome = do_runs(job)
    if isinstance(outcome, Failure):
        raise OutputError(
            f"{outcome.cause}, in repeating a finished run; mend it, or keep its finished runs "
            f"by giving only the name {job.group.method} in `methods=`"
        )
    return outcome[0]


def _is_same_run(old: Run, new: Run) -> bool:
    """Return whether two runs took the same course, and ended at the same centres."""
    if not _is_close(old.at(SEARCH).centers, new.at(SEARCH).centers):
        return False
    if old.trace is None or new.trace is None:
        return True
    counts = [(run.evaluations, run.exploited, run.explored) for run in (old.trace, new.trace)]
    compared = slice(None) if old.trace.is_exact else slice(-1, None)
    return counts[0] == counts[1] and _is_close(old.trace.best[compared], new.trace.best[compared])


def _is_close(old: ndarray, new: ndarray) -> bool:
    return old.shape == new.shape and np.allclose(old, new, TOLERANCE, atol=0, equal_nan=True)


def _changed_settings(stored: StoredStudy, design: Design) -> list[str]:
    """Return the names of the settings that would change or drop any of the stored runs."""
    old = stored.design.options
    new = design.options
    # An image or a method that failed has no runs, and may have been mended or removed since.
    images = {run.group.image for run in stored.runs}
    methods = list({run.group.method for run in stored.runs})
    still_there = set(methods) & set(new.methods)
    is_kept = {
        "k": {run.group.k for run in stored.runs} <= set(new.k),
        "runs": old.runs <= new.runs,
        "methods": len(still_there) == len(methods),
        "objectives": set(old.objectives) <= set(new.objectives),
        "init": all(old.start_of(method) == new.start_of(method) for method in still_there),
        "set": old.parameters_of(methods) == new.parameters_of(methods),
        "images": all(design.images.get(name) == stored.design.images[name] for name in images),
    }
    changed = [name for name, kept in is_kept.items() if not kept]

    # Every other option must be equal, but for those that only choose what the tables show.
    before = old.changes() | stored.design.reading.stored()
    after = new.changes() | design.reading.stored()
    exempt = {*is_kept, "plugins", "as_displayed", "against", "rank_by"}
    others = [name for name in before | after if name not in exempt]
    return changed + [name for name in others if before.get(name) != after.get(name)]


def _edited_methods(stored: StoredStudy, options: StudyOptions) -> list[str]:
    """Return the methods with stored runs whose files now have another text."""
    edited = []
    for method in dict.fromkeys(run.group.method for run in stored.runs):
        old = stored.design.options.plugin_of(method)
        new = options.plugin_of(method)
        if old and new and old.digest and new.digest and old.digest != new.digest:
            edited.append(method)
    return edited


def _additions(old: Design, new: Design) -> list[str]:
    """Return the names of whatever the new design has more of."""
    has_more = {
        "k": set(new.options.k) - set(old.options.k),
        "runs": new.options.runs > old.options.runs,
        "methods": set(new.options.methods) - set(old.options.methods),
        "objectives": set(new.options.objectives) - set(old.options.objectives),
        "images": new.images.keys() - old.images.keys(),
    }
    return [name for name, more in has_more.items() if more]


def _refusal(
    stored: StoredStudy, settings: list[str], methods: list[str], *, resume: bool
) -> OutputError:
    """Return the error for a study whose `settings`, or the code of whose `methods`, differ."""
    causes = settings + [f"the code of {method} or a value that it reads" for method in methods]
    advice = f"{START_OVER} and without `resume=True`" if resume else START_OVER
    if methods:
        earlier = ",".join(stored.design.options.methods)
        advice += f', or resume with `methods="{earlier},LABEL=FILE.py:NAME"`'
    folder = printable(stored.path.parent)
    return OutputError(
        f"{folder} holds a study with other settings ({', '.join(causes)}); {advice}"
    )
