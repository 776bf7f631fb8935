"""The folder that a study leaves."""

import itertools
import json
import re
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from glscluster.batch.inputs import STUDY_FILE, Input
from glscluster.commands.compare.options import OWN_STARTS, StudyOptions
from glscluster.commands.compare.previews import Preview
from glscluster.commands.compare.report import MAX_PLOT_BYTES, Plot, study_page
from glscluster.commands.compare.runs import Run, convergence_csv, groups_of, runs_csv
from glscluster.commands.compare.study import Study
from glscluster.core.options import check_method
from glscluster.errors import InputError, OutputError, printable
from glscluster.files import (
    check_target,
    check_version,
    content_digest,
    digest,
    free_name,
    identity,
    marked,
    paths_of,
    write_whole,
    writing,
)
from glscluster.image.options import ReadingOptions
from glscluster.optimizers.plugins import Plugin
from glscluster.parallel.pool import open_pool
from glscluster.parallel.progress import Watcher
from glscluster.reports.csv_files import encoded
from glscluster.reports.tables import as_latex_document, as_markdown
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


MANIFEST = ".written.json"
SUCCESSOR_FILE = "study.next.jsonl"
PLOT_SUFFIXES = ("png", "pdf")
TOP_FILES = ("runs.csv", "convergence.csv", "tables.md", "tables.tex", "report.html")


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
        self._written = _read_manifest(root / MANIFEST)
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
        append_runs(self._path, runs)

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
        tags = (f"earlier-{n}" if n > 1 else "earlier" for n in itertools.count(1))
        copies = (self._root / f"study.{tag}.jsonl" for tag in tags)
        copy = next(copy for copy in copies if not copy.exists())
        with writing(copy):
            write_whole(copy, path.read_bytes())
        return printable(copy)

    def write_results(
        self, study: Study, previews: Mapping[str, Preview], watcher: Watcher
    ) -> None:
        """Write the tables, the plots and the page, and remove an earlier study's plots."""
        self._store(
            {
                "runs.csv": encoded(runs_csv(study.records)),
                "convergence.csv": encoded(convergence_csv(study.records)),
                "tables.md": as_markdown(study.tables).encode(),
                "tables.tex": as_latex_document(study.tables).encode(),
            }
        )
        plots = self._draw_images(study, previews, watcher)
        diagrams = self._draw_rankings(study)
        self._store({"report.html": study_page(study, diagrams, plots).encode()})

        drawn = itertools.chain(diagrams, *plots.values())
        plot_names = {f"{plot.stem}.{suffix}" for plot in drawn for suffix in PLOT_SUFFIXES}
        for name in self._written.keys() - {*TOP_FILES, *plot_names}:
            path = self._root / name
            is_plot = re.fullmatch(r"plots/[\w-]+\.(png|pdf)", name)
            if is_plot and identity(path) not in self._inputs:
                self._keep_if_edited(name)
                with writing(path):
                    path.unlink(missing_ok=True)
            del self._written[name]
        self._write_manifest()

    def _draw_rankings(self, study: Study) -> list[Plot]:
        """Write a diagram of each ranking, unless there is only one method."""
        from glscluster.commands.compare.plots import draw_rank_diagram

        if len(study.options.methods) < 2:
            return []
        diagrams = []
        for ranking in study.rankings:
            stem = f"plots/ranks-{ranking.measure}-{ranking.stage}"
            files = draw_rank_diagram(ranking)
            self._store({f"{stem}.{suffix}": files[suffix] for suffix in PLOT_SUFFIXES})
            diagrams.append(Plot("ranks", stem, files["webp"]))
        return diagrams

    def _draw_images(
        self, study: Study, previews: Mapping[str, Preview], watcher: Watcher
    ) -> dict[tuple[str, int], list[Plot]]:
        """Write the plots of each image at each k, and return them by those."""
        from glscluster.commands.compare.plots import PlotJob, draw_plots

        cases = study.grouped.cases
        stems = _file_stems(study.grouped.images)
        jobs = (PlotJob(study.grouped.only(image, k), previews[image]) for image, k in cases)
        plots = defaultdict(list)
        watcher.begin("Drawing", len(cases))
        with open_pool(len(cases), processes=True) as pool:
            for (image, k), drawn in zip(cases, pool.map(draw_plots, jobs), strict=True):
                case = f"{stems[image]}-k{k}" if len(study.options.k) > 1 else stems[image]
                room_in_page = MAX_PLOT_BYTES / len(cases)
                contents: dict[str, bytes] = {}
                for kind, files in drawn.items():
                    stem = f"plots/{case}-{kind}"
                    contents |= {f"{stem}.{suffix}": files[suffix] for suffix in PLOT_SUFFIXES}
                    room_in_page -= len(files["webp"])
                    webp = files["webp"] if room_in_page >= 0 else None
                    plots[image, k].append(Plot(kind, stem, webp))
                self._store(contents)
                watcher.advance()
        return plots

    def _check(self, name: str) -> None:
        """Refuse to replace an input or, without `force`, a file that no study wrote."""
        is_ours = name in self._written
        check_target(self._root / name, lambda _: is_ours, self._inputs, force=self._force)

    def _store(self, contents: dict[str, bytes]) -> None:
        """Write files by name, and list them in the manifest."""
        # Should a kill come between the manifest and a file, either form of that is known as ours.
        for name, content in contents.items():
            self._check(name)
            self._keep_if_edited(name)
            self._written[name] = [*self._written.get(name, ()), digest(content)]
        self._write_manifest()
        for name, content in contents.items():
            write_whole(self._root / name, content)
            del self._written[name][:-1]

    def _keep_if_edited(self, name: str) -> None:
        """Rename a file of ours that is no longer as it was written."""
        path = self._root / name
        digests = self._written.get(name)
        if digests and path.is_file() and content_digest(path) not in digests:
            with writing(path):
                kept = path.rename(free_name(path, "edited"))
            self._note(f"{printable(path)} was edited, and is kept as {printable(kept.name)}")

    def _write_manifest(self) -> None:
        write_whole(self._root / MANIFEST, json.dumps(self._written, sort_keys=True).encode())


def _first_line(path: Path) -> bytes:
    with writing(path), path.open("rb") as file:
        return file.readline()


def _read_manifest(path: Path) -> dict[str, list[str]]:
    """Return the files that a study wrote, with their digests. Version 1 listed only the names."""
    with suppress(OSError, *UNREADABLE):
        stored = json.loads(path.read_bytes())
        if isinstance(stored, dict):
            return {name: list(digests) for name, digests in stored.items()}
        present = [name for name in stored if (path.parent / name).is_file()]
        return {name: [content_digest(path.parent / name)] for name in present}
    return {}


def _file_stems(images: list[str]) -> dict[str, str]:
    """Return for each image a stem of its own that is safe anywhere, even in LaTeX."""
    stems = {image: re.sub(r"[^a-z0-9]+", "_", Path(image).stem.lower())[:60] for image in images}
    uses = Counter(stems.values())
    return {
        image: stem if uses[stem] == 1 else f"{stem}_{digest(image.encode())[:6]}"
        for image, stem in stems.items()
    }
