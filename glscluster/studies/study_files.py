"""The folder that a comparison leaves: runs, convergence, tables, plots and the report."""

import json
import os
import re
from contextlib import suppress
from pathlib import Path

import numpy as np
from numpy import ndarray

from glscluster.clustering.colours import Indexed
from glscluster.files import check_not_an_input, digest, identity, not_ours, write_whole
from glscluster.images.palette import Palette, rgba_table
from glscluster.images.spaces import Space
from glscluster.labelling import Labelling
from glscluster.reports.csv_files import convergence_csv, encoded, runs_csv
from glscluster.reports.formats import as_latex_document, as_markdown
from glscluster.reports.pages import study_page
from glscluster.studies.events import Watcher
from glscluster.studies.executors import open_pool
from glscluster.studies.study import Study

MANIFEST = ".written.json"
TOP_FILES = ("runs.csv", "convergence.csv", "tables.md", "tables.tex", "report.html")


class StudyFolder:
    """A manifest lists the files that glscluster wrote here. No other is replaced unasked."""

    def __init__(self, root: Path, inputs: list[Path], *, force: bool) -> None:
        self.root, self.force = root, force
        self.inputs = {identity(path) for path in inputs}
        self.ours: set[str] = set()
        with suppress(OSError, ValueError):
            self.ours = set(json.loads((root / MANIFEST).read_bytes()))
        for name in TOP_FILES:
            self._check(name)

    def write(
        self, study: Study, previews: dict[str, tuple[Indexed, Space]], watcher: Watcher
    ) -> None:
        from glscluster.reports.plots import PlotJob, draw_plots

        self._store(
            {
                "runs.csv": encoded(runs_csv(study.records)),
                "convergence.csv": encoded(convergence_csv(study.records)),
                "tables.md": as_markdown(study.tables).encode(),
                "tables.tex": as_latex_document(study.tables).encode(),
            }
        )
        images, samples = study.samples.images, study.samples
        jobs = (
            PlotJob(samples.only(image), _pictures(study, image, *previews[image]))
            for image in images
        )
        shown: dict[str, dict[str, bytes]] = {}
        current = set(TOP_FILES)
        watcher.begin("Drawing", len(images))
        with open_pool(len(images), processes=True) as pool:
            for image, stem, plots in zip(
                images, _stems(images), pool.map(draw_plots, jobs), strict=True
            ):
                files = {
                    f"plots/{stem}-{kind}.{suffix}": content
                    for (kind, suffix), content in plots.items()
                }
                self._store(files)
                current |= files.keys()
                shown[image] = {
                    kind: content for (kind, suffix), content in plots.items() if suffix == "png"
                }
                watcher.advance()
        self._store(
            {"report.html": study_page(study.plan, study.tables, shown, study.errors).encode()}
        )
        for name in self.ours - current:  # An earlier study's plots would pass for this one's.
            if (
                re.fullmatch(r"plots/[\w-]+\.(png|pdf)", name)
                and identity(self.root / name) not in self.inputs
            ):
                (self.root / name).unlink(missing_ok=True)
        self.ours = current
        self._store({})

    def _check(self, name: str) -> None:
        check_not_an_input(self.root / name, self.inputs)
        if os.path.lexists(self.root / name) and name not in self.ours and not self.force:
            raise not_ours(self.root / name)

    def _store(self, files: dict[str, bytes]) -> None:
        for name in files:
            self._check(name)
        self.ours |= files.keys()
        write_whole(self.root / MANIFEST, json.dumps(sorted(self.ours)).encode(), under_lock=True)
        for name, content in files.items():
            write_whole(self.root / name, content, under_lock=True)


def _stems(images: list[str]) -> list[str]:
    """File names that are safe everywhere, `\\includegraphics` included, and all different."""
    stems = [re.sub(r"[^a-z0-9]+", "_", Path(image).stem.lower())[:60] for image in images]
    return [
        stem if stems.count(stem) == 1 else f"{stem}_{digest(image.encode())[:6]}"
        for stem, image in zip(stems, images, strict=True)
    ]


def _pictures(
    study: Study, image: str, preview: Indexed, space: Space
) -> dict[tuple[str, str], ndarray]:
    """The image, and each method's median run at each stage, as RGBA by (row, column)."""

    def painted(shown: ndarray) -> ndarray:
        return rgba_table(shown)[preview.places]

    pictures = {("", ""): painted(space.scale.shown_bytes(preview.colours.samples).T)}
    for row, method, centres in study.samples.typical_centres(image):
        palette = Palette(np.array(centres), space.scale)
        pictures[row, method] = painted(
            palette.shown[Labelling.nearest(preview.colours, palette).labels]
        )
    return pictures
