"""`study.jsonl`: a line that says what study it is, and then a line for each finished run."""

import json
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from glscluster.commands.compare.options import OWN_STARTS, StudyOptions
from glscluster.commands.compare.runs import Run, groups_of
from glscluster.core.options import check_method
from glscluster.errors import InputError, OutputError, printable
from glscluster.files import check_version, write_whole, writing
from glscluster.image.options import ReadingOptions
from glscluster.optimizers.plugins import Plugin
from glscluster.version import __version__

MARK, VERSION = "glscluster study", 2
UNREADABLE = (ValueError, TypeError, LookupError, AttributeError, OverflowError, RecursionError)


@dataclass(frozen=True)
class Design:
    """All that decides a study's numbers."""

    options: StudyOptions
    reading: ReadingOptions
    images: dict[str, str | None]  # By name, a digest of each with its mask and references.

    def to_json(self) -> dict[str, Any]:
        return {
            "format": MARK,
            "version": VERSION,
            "program": __version__,
            "options": self.options.changes(),
            "reading": self.reading.stored(),
            "images": self.images,
        }

    @classmethod
    def from_json(cls, stored: dict[str, Any]) -> "Design":
        if stored["version"] == 1:
            # It listed every option, and had other defaults for the start and for alpha.
            options, reading = (
                {name: stored[name] for name in group.names() if name in stored}
                for group in (StudyOptions, ReadingOptions)
            )
            options["init"], reading["alpha"] = options["init"] or OWN_STARTS, "cut"
            stored = stored | {"options": options, "reading": reading}
        options, reading = stored["options"], stored["reading"]
        plugins = {name: Plugin.stored(text) for name, text in options.get("plugins", {}).items()}
        study = StudyOptions(**options | {"plugins": plugins})
        for method in study.methods:
            check_method("methods", method, plugins)
        return cls(study, ReadingOptions(**reading), dict(stored["images"]))


@dataclass(frozen=True)
class StoredStudy:
    design: Design
    runs: list[Run]

    def conflicts_with(self, design: Design) -> list[str]:
        """The names of whatever would change or drop any of the runs."""
        old, new = self.design.options, design.options
        # An image that has no runs, such as a broken file, may have been mended or removed since.
        images = {run.group.image for run in self.runs}
        methods = list({run.group.method for run in self.runs})  # Likewise one that failed.
        is_kept = {
            "k": {run.group.k for run in self.runs} <= set(new.k),
            "runs": old.runs <= new.runs,
            "methods": set(methods) <= set(new.methods),
            "objectives": set(old.objectives) <= set(new.objectives),
            "init": all(
                old.start_of(method) == new.start_of(method)
                for method in set(methods) & set(new.methods)
            ),
            "set": old.parameters_of(methods) == new.parameters_of(methods),
            **dict.fromkeys(("against", "rank_by", "plugins"), True),
            **{
                f"the code of {method}": old.plugin_of(method) == new.plugin_of(method)
                for method in sorted(set(methods) & set(new.methods))
            },
            "images": all(design.images.get(name) == self.design.images[name] for name in images),
        }
        before, after = (
            each.options.changes(without=is_kept) | each.reading.stored()
            for each in (self.design, design)
        )
        changed = [name for name in before | after if before.get(name) != after.get(name)]
        return [name for name, kept in is_kept.items() if not kept] + changed

    def additions_in(self, design: Design) -> list[str]:
        """The names of whatever a design without conflicts has more of."""
        old, new = self.design, design
        has_more = {
            "k": set(new.options.k) - set(old.options.k),
            "runs": new.options.runs > old.options.runs,
            "methods": set(new.options.methods) - set(old.options.methods),
            "objectives": set(new.options.objectives) - set(old.options.objectives),
            "images": new.images.keys() - old.images.keys(),
        }
        return [name for name, more in has_more.items() if more]


def read_study(path: Path) -> StoredStudy:
    """A line that a kill cut short is passed over, so its run is done again."""
    with writing(path), path.open("rb") as file:
        try:
            heading = json.loads(file.readline())
            check_version(heading, VERSION)
            design = Design.from_json(heading)
        except UNREADABLE as error:
            cause = error if isinstance(error, InputError) else "its first line is damaged"
            raise OutputError(
                f"{printable(path)}: {cause}; choose another `output=`, or start over with "
                "`force=True` and without `resume=True`"
            ) from error
        options, runs = design.options, []
        groups = set(groups_of(list(design.images), options))
        for line in file:
            with suppress(*UNREADABLE):
                stored = json.loads(line)
                # Version 1 had these two only in its first line.
                implied = {"k": options.k[0], "start": options.start_of(stored["method"])}
                run = Run.from_json(implied | stored)
                if run.group in groups and 0 <= run.number < options.runs:
                    runs.append(run)
    return StoredStudy(design, runs)


def write_study(path: Path, design: Design, runs: Iterable[Run]) -> None:
    lines = [design.to_json(), *(run.to_json() for run in runs)]
    write_whole(path, _encoded(lines), under_lock=True)


def append_runs(path: Path, runs: Iterable[Run]) -> None:
    with writing(path), path.open("ab") as file:
        file.write(_encoded([run.to_json() for run in runs]))


def _encoded(lines: list[dict[str, Any]]) -> bytes:
    return "".join(json.dumps(line) + "\n" for line in lines).encode()
