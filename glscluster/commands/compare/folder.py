"""A study's folder, and `study.jsonl` in it: a line for the design, and then one for each run."""

import json
import re
from collections.abc import Callable, Iterable, Iterator, Sequence, Set
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from glscluster.batch.inputs import STUDY_FILE, Input
from glscluster.batch.manifest import Manifest, Receipt
from glscluster.commands.compare.options import OWN_STARTS, StudyOptions
from glscluster.commands.compare.runs import Run, groups_of
from glscluster.commands.compare.study import Study
from glscluster.core.options import check_method
from glscluster.errors import InputError, OutputError, printable
from glscluster.files import (
    check_target,
    check_version,
    content_digest,
    free_name,
    identity,
    marked,
    paths_of,
    remove_parts,
    write_together,
    write_whole,
    writing,
)
from glscluster.image.options import ReadingOptions
from glscluster.optimizers.plugins import Plugin
from glscluster.version import __version__

MARK = "glscluster study"
VERSION = 3
SUCCESSOR_FILE = "study.next.jsonl"
TOP_FILES = ("runs.csv", "convergence.csv", "tables.md", "tables.tex", "report.html")
PLOT_NAME = re.compile(r"plots/[\w-]+\.(png|pdf)")
OLD_MANIFEST = ".written.json"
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
    """A study as it was read from the file at `path`."""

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
    write_whole(path, _json_lines(lines))


def _json_lines(lines: list[dict[str, Any]]) -> bytes:
    return "".join(json.dumps(line) + "\n" for line in lines).encode()


class StudyFolder:
    """A study's files. None is lost unasked: not an input, another's file, an edit, or a run.

    A study that is to replace another collects its runs in `study.next.jsonl`, and takes the name
    `study.jsonl` only when it is finished.
    """

    def __init__(
        self, root: Path, inputs: Sequence[Input], note: Callable[[str], None], *, force: bool
    ) -> None:
        self._root = root
        self._note = note
        self._force = force
        self._current = root / STUDY_FILE
        self._successor = root / SUCCESSOR_FILE
        self._manifest = Manifest(root)
        self._manifest.read()
        for receipt in _old_receipts(root / OLD_MANIFEST):
            self._manifest.receipts.setdefault(receipt.file, {})[receipt.digest] = receipt
        sources = [s for each in inputs for s in (each.source, each.reading.mask, *each.truths)]
        self._inputs = {identity(path) for source in sources for path in paths_of(source)}
        for name in TOP_FILES:
            self._check(name)
        for path in (self._current, self._successor):
            check_target(path, marked(MARK), self._inputs, force=force)

    def stored_studies(self) -> Iterator[StoredStudy]:
        """Yield the studies in the folder, in the order in which `resume` should try them.

        An unfinished successor comes first, unless it only does the same study again.
        """
        paths = [path for path in (self._successor, self._current) if marked(MARK)(path)]
        if len(paths) == 2 and _first_line(self._successor) == _first_line(self._current):
            paths.reverse()
        return map(read_study, paths)

    def start(self, design: Design) -> None:
        """Begin a study from nothing, beside any that is there."""
        self.resume(self._successor if self._current.exists() else self._current, design, [])

    def resume(self, path: Path, design: Design, runs: Sequence[Run]) -> None:
        """Go on with the study in the file at `path`, which is to keep these runs."""
        self._path = path
        self._design = design
        write_study(path, design, runs)

    def add(self, runs: Sequence[Run]) -> None:
        """Store runs that have just finished."""
        with writing(self._path), self._path.open("ab") as file:
            file.write(_json_lines([run.to_json() for run in runs]))

    def finish(self, runs: Sequence[Run], study: Study) -> None:
        """Make these runs, which are all that could be done, the folder's study."""
        is_successor = self._path == self._successor
        if runs or not is_successor:
            if is_successor and (study.failures or study.errors) and self._current.is_file():
                copy = self.keep_copy(self._current)
                self._note(f"some runs could not be done, so the earlier study is kept in {copy}")
            write_study(self._current, self._design, runs)
        with writing(self._successor):
            self._successor.unlink(missing_ok=True)

    def keep_copy(self, path: Path) -> str:
        """Copy a study's file to a name that is free, and return that name."""
        copy = free_name(self._current, "earlier")
        with writing(copy):
            write_whole(copy, path.read_bytes())
        return printable(copy)

    def write(self, name: str, content: bytes) -> None:
        """Write a table, a plot or the page. An edited one is kept under another name."""
        self._check(name)
        self._manifest.write_listed(name, content, self._note)

    def keep_only_plots(self, names: Set[str]) -> None:
        """Remove the plots that an earlier study left and this one lacks, and tidy the manifest."""
        manifest = self._manifest
        for name in manifest.receipts.keys() - names:
            is_picture = any(receipt.record for receipt in manifest.receipts[name].values())
            is_input = identity(self._root / name) in self._inputs
            if PLOT_NAME.fullmatch(name) and not is_picture and not is_input:
                manifest.remove_listed(name, self._note)
        manifest.read()  # `quantize` may have added to it, without the lock.
        manifest.drop_obsolete_receipts()
        manifest.write()
        write_together({}, remove=[self._root / OLD_MANIFEST])
        remove_parts(self._root / "plots")

    def _check(self, name: str) -> None:
        """Refuse to replace an input or, without `force`, a file that no study wrote."""
        is_ours = name in self._manifest.receipts
        check_target(self._root / name, lambda _: is_ours, self._inputs, force=self._force)


def _first_line(path: Path) -> bytes:
    with writing(path), path.open("rb") as file:
        return file.readline()


def _old_receipts(path: Path) -> list[Receipt]:
    """Return what the manifest of a study of version 1 or 2 lists. The first had only the names."""
    with suppress(OSError, *UNREADABLE):
        stored = json.loads(path.read_bytes())
        if isinstance(stored, dict):
            return [Receipt(name, each) for name, digests in stored.items() for each in digests]
        present = [name for name in stored if (path.parent / name).is_file()]
        return [Receipt(name, content_digest(path.parent / name)) for name in present]
    return []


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
