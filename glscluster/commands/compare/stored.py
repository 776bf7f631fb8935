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

MARK = "glscluster study"
VERSION = 3
UNREADABLE = (ValueError, TypeError, LookupError, AttributeError, OverflowError, RecursionError)
VERSION_2_METHODS = ["kmeans", "ga", "de", "abc", "goa", "gpc", "gls-gpc", "gls-egpc"]


@dataclass(frozen=True)
class Design:
    """All that decides a study's numbers."""

    options: StudyOptions
    reading: ReadingOptions
    images: dict[str, str | None]  # By name, a digest of each with its mask and references.

    def to_json(self) -> dict[str, Any]:
        """Return the file's first line."""
        return {
            "format": MARK,
            "version": VERSION,
            "program": __version__,
            "options": self.options.changes() | {"methods": self.options.methods},
            "reading": self.reading.stored(),
            "images": self.images,
        }

    @classmethod
    def from_json(cls, heading: dict[str, Any]) -> "Design":
        """Return the design in a first line of any version."""
        if heading["version"] == 1:
            heading = _from_version_1(heading)
        if heading["version"] == 2:
            heading = _from_version_2(heading)
        texts = heading["options"].get("plugins", {})
        plugins = {name: Plugin(*text.split(" ", 1)) for name, text in texts.items()}
        options = StudyOptions(**heading["options"] | {"plugins": plugins})
        for method in options.methods:
            check_method("methods", method, plugins)
        return cls(options, ReadingOptions(**heading["reading"]), dict(heading["images"]))


@dataclass(frozen=True)
class StoredStudy:
    path: Path
    design: Design
    runs: list[Run]


def read_study(path: Path) -> StoredStudy:
    """Read a study's file. A line that a kill cut short is skipped, so its run is done again."""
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
        options = design.options
        groups = set(groups_of(design.images, options))
        runs = []
        for line in file:
            with suppress(*UNREADABLE):
                stored = json.loads(line)
                # Version 1 had these two only in its first line.
                implied = {"k": options.k[0], "start": options.start_of(stored["method"])}
                run = Run.from_json(implied | stored)
                if run.group in groups and 0 <= run.number < options.runs:
                    runs.append(run)
    return StoredStudy(path, design, runs)


def write_study(path: Path, design: Design, runs: Iterable[Run]) -> None:
    """Write a study's file, which takes the place of any other only once it is whole."""
    lines = [design.to_json(), *(run.to_json() for run in runs)]
    write_whole(path, _encoded(lines))


def append_runs(path: Path, runs: Iterable[Run]) -> None:
    with writing(path), path.open("ab") as file:
        file.write(_encoded([run.to_json() for run in runs]))


def _encoded(lines: list[dict[str, Any]]) -> bytes:
    return "".join(json.dumps(line) + "\n" for line in lines).encode()


def _from_version_1(heading: dict[str, Any]) -> dict[str, Any]:
    """Upgrade a first line that listed every option, with other defaults for start and alpha."""
    options = {name: heading[name] for name in StudyOptions.declared() if name in heading}
    reading = {name: heading[name] for name in ReadingOptions.declared() if name in heading}
    options["init"] = options["init"] or OWN_STARTS
    reading["alpha"] = "cut"
    return heading | {"version": 2, "options": options, "reading": reading}


def _from_version_2(heading: dict[str, Any]) -> dict[str, Any]:
    """Upgrade a first line that left out the default methods, and had other digests of code."""
    options = {"methods": VERSION_2_METHODS} | heading["options"]
    plugins = options.get("plugins", {})
    options["plugins"] = {name: text.split()[0] for name, text in plugins.items()}
    # Its runs were made on a map's raw counts, so any further ones must be.
    reading = heading["reading"] | {"as_displayed": True}
    return heading | {"version": 3, "options": options, "reading": reading}
