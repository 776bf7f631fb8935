"""The folder that a study leaves: its runs, tables, plots and report."""

import itertools
import json
import re
from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from contextlib import suppress
from pathlib import Path

from glscluster.batch.inputs import STUDY_FILE, Input
from glscluster.commands.compare.csv_files import convergence_csv, runs_csv
from glscluster.commands.compare.previews import Preview
from glscluster.commands.compare.report import PLOT_BYTES, Plot, study_page
from glscluster.commands.compare.results import Study
from glscluster.commands.compare.runs import Run
from glscluster.commands.compare.stored import (
    MARK,
    UNREADABLE,
    Design,
    StoredStudy,
    append_runs,
    read_study,
    write_study,
)
from glscluster.errors import OutputError, printable
from glscluster.files import (
    check_target,
    content_digest,
    digest,
    identity,
    marked,
    path_of,
    set_aside,
    write_whole,
    writing,
)
from glscluster.parallel.executors import open_pool
from glscluster.parallel.progress import Watcher
from glscluster.reports.csv_files import encoded
from glscluster.reports.formats import as_latex_document, as_markdown

MANIFEST = ".written.json"
PLOT_SUFFIXES = ("png", "pdf")
TOP_FILES = ("runs.csv", "convergence.csv", "tables.md", "tables.tex", "report.html")


class StudyFolder:
    """No file is lost unasked: not an input, another's file, an edit, or another study."""

    def __init__(
        self, root: Path, inputs: Sequence[Input], watcher: Watcher, *, resume: bool, force: bool
    ) -> None:
        self.root, self.path = root, root / STUDY_FILE
        self._watcher, self._resume, self._force = watcher, resume, force
        sources = (s for each in inputs for s in (each.source, each.reading.mask, *each.truths))
        self._inputs = {identity(path) for source in sources if (path := path_of(source))}
        self._written = _read_manifest(root / MANIFEST)
        for name in TOP_FILES:
            self._check(name)
        check_target(self.path, marked(MARK), self._inputs, force=force)
        is_kept = (resume or not force) and marked(MARK)(self.path)
        self.stored: StoredStudy | None = read_study(self.path) if is_kept else None

    def runs_kept_by(self, design: Design) -> list[Run]:
        """Those that need not be done again."""
        if not (self.stored and self.stored.runs):
            return []
        self._check_same_study(self.stored, design)
        return self.stored.runs if self._resume else []

    def rewrite(self, design: Design, runs: Sequence[Run]) -> None:
        write_study(self.path, design, runs)

    def add(self, runs: Sequence[Run]) -> None:
        append_runs(self.path, runs)

    def write_results(self, study: Study, previews: Mapping[str, Preview]) -> None:
        self._store(
            {
                "runs.csv": encoded(runs_csv(study.records)),
                "convergence.csv": encoded(convergence_csv(study.records)),
                "tables.md": as_markdown(study.tables).encode(),
                "tables.tex": as_latex_document(study.tables).encode(),
            }
        )
        plots, diagrams = self._draw_images(study, previews), self._draw_rankings(study)
        self._store({"report.html": study_page(study, diagrams, plots).encode()})
        drawn = itertools.chain(diagrams, *plots.values())
        plot_names = {f"{plot.stem}.{suffix}" for plot in drawn for suffix in PLOT_SUFFIXES}
        # An earlier study's plots would pass for this one's.
        for name in self._written.keys() - {*TOP_FILES, *plot_names}:
            path = self.root / name
            if (
                re.fullmatch(r"plots/[\w-]+\.(png|pdf)", name)
                and identity(path) not in self._inputs
            ):
                self._keep_if_edited(name)
                with writing(path):
                    path.unlink(missing_ok=True)
            del self._written[name]
        self._write_manifest()

    def _check_same_study(self, stored: StoredStudy, design: Design) -> None:
        held = f"{printable(self.root)} holds a study with other settings"
        otherwise = "choose another `output=`, or start over with `force=True`"
        if conflicts := stored.conflicts_with(design):
            otherwise += " and without `resume=True`" * self._resume
            if any(each.startswith("the code of") for each in conflicts):
                earlier = ",".join(stored.design.options.methods)
                otherwise += f', or resume with `methods="{earlier},LABEL=FILE.py:NAME"`'
            raise OutputError(f"{held} ({', '.join(conflicts)}); {otherwise}")
        if not self._resume and (additions := stored.additions_in(design)):
            raise OutputError(
                f"{held} ({', '.join(additions)}); add to it with `resume=True`, {otherwise}"
            )

    def _draw_rankings(self, study: Study) -> list[Plot]:
        from glscluster.commands.compare.plots import files_of
        from glscluster.commands.compare.rank_diagram import rank_diagram

        diagrams = []
        for each in study.rankings if len(study.options.methods) > 1 else ():
            stem, files = f"plots/ranks-{each.measure}-{each.stage}", files_of(rank_diagram(each))
            self._store({f"{stem}.{suffix}": files[suffix] for suffix in PLOT_SUFFIXES})
            diagrams.append(Plot("ranks", stem, files["webp"]))
        return diagrams

    def _draw_images(
        self, study: Study, previews: Mapping[str, Preview]
    ) -> dict[tuple[str, int], list[Plot]]:
        from glscluster.commands.compare.plots import PlotJob, draw_plots

        samples, has_several_k = study.samples, len(study.options.k) > 1
        stems, plots = _stems(samples.images), defaultdict(list)
        jobs = (PlotJob(samples.only(image, k), previews[image]) for image, k in samples.cases)
        self._watcher.begin("Drawing", len(samples.cases))
        with open_pool(len(samples.cases), processes=True) as pool:
            for (image, k), drawn in zip(samples.cases, pool.map(draw_plots, jobs), strict=True):
                case = f"{stems[image]}-k{k}" if has_several_k else stems[image]
                room, written = PLOT_BYTES / len(samples.cases), dict[str, bytes]()
                for kind, files in drawn.items():
                    stem = f"plots/{case}-{kind}"
                    written |= {f"{stem}.{suffix}": files[suffix] for suffix in PLOT_SUFFIXES}
                    room -= len(files["webp"])
                    plots[image, k].append(Plot(kind, stem, files["webp"] if room >= 0 else None))
                self._store(written)
                self._watcher.advance()
        return plots

    def _check(self, name: str) -> None:
        is_ours = name in self._written
        check_target(self.root / name, lambda _: is_ours, self._inputs, force=self._force)

    def _store(self, files: dict[str, bytes]) -> None:
        # Should a kill come between the manifest and a file, either form of that is known as ours.
        for name, content in files.items():
            self._check(name)
            self._keep_if_edited(name)
            self._written[name] = [*self._written.get(name, ()), digest(content)]
        self._write_manifest()
        for name, content in files.items():
            write_whole(self.root / name, content, under_lock=True)
            del self._written[name][:-1]

    def _keep_if_edited(self, name: str) -> None:
        path, digests = self.root / name, self._written.get(name)
        if digests and path.is_file() and content_digest(path) not in digests:
            self._watcher.notice(set_aside(path))

    def _write_manifest(self) -> None:
        manifest = json.dumps(self._written, sort_keys=True).encode()
        write_whole(self.root / MANIFEST, manifest, under_lock=True)


def _read_manifest(path: Path) -> dict[str, list[str]]:
    """The files that glscluster wrote, with their digests. Version 1 listed only the names."""
    with suppress(OSError, *UNREADABLE):
        stored = json.loads(path.read_bytes())
        if isinstance(stored, dict):
            return {name: list(digests) for name, digests in stored.items()}
        present = (name for name in stored if (path.parent / name).is_file())
        return {name: [content_digest(path.parent / name)] for name in present}
    return {}


def _stems(images: list[str]) -> dict[str, str]:
    """File names that are safe everywhere, `\\includegraphics` included, and all different."""
    stems = {image: re.sub(r"[^a-z0-9]+", "_", Path(image).stem.lower())[:60] for image in images}
    uses = Counter(stems.values())
    return {
        image: stem if uses[stem] == 1 else f"{stem}_{digest(image.encode())[:6]}"
        for image, stem in stems.items()
    }
