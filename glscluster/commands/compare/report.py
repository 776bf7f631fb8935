"""Writing what a study found: its tables, its plots and its page."""

import dataclasses
import itertools
import re
from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from glscluster.batch.inputs import Input
from glscluster.commands.compare.folder import StudyFolder
from glscluster.commands.compare.plots import PlotJob, Preview, draw_plots, draw_rank_diagram
from glscluster.commands.compare.runs import convergence_csv, runs_csv
from glscluster.commands.compare.study import Study
from glscluster.commands.compare.tables import ranking_table, settings_sentence
from glscluster.files import digest
from glscluster.image.source import read_image
from glscluster.labels.pictures import data_address
from glscluster.parallel.pool import open_pool
from glscluster.parallel.progress import Watcher
from glscluster.reports.csv_files import encoded
from glscluster.reports.pages import render
from glscluster.reports.tables import as_latex_document, as_markdown

PLOT_SUFFIXES = ("png", "pdf")
MAX_STEM_LENGTH = 60
# Whatever does not fit in these is linked, so that the page opens quickly at any size.
MAX_PLOT_BYTES = 9_000_000
MAX_CELLS = 100_000
UNFOLDED_TABLES = 3


@dataclass(frozen=True)
class Plot:
    """A plot that has been written."""

    kind: str  # The template has a caption for each.
    stem: str  # The path of its files in the study's folder, less their suffixes.
    webp: bytes | None  # `None` if there is no room for it in the page.

    @property
    def address(self) -> str | None:
        """The picture as a data URL."""
        return data_address("webp", self.webp) if self.webp else None


def write_report(
    study: Study, inputs: Sequence[Input], folder: StudyFolder, watcher: Watcher
) -> None:
    """Write the tables, the plots and the page, and remove an earlier study's plots."""
    folder.write("runs.csv", encoded(runs_csv(study.records)))
    folder.write("convergence.csv", encoded(convergence_csv(study.records)))
    folder.write("tables.md", as_markdown(study.tables).encode())
    folder.write("tables.tex", as_latex_document(study.tables).encode())
    plots = _write_image_plots(study, inputs, folder, watcher)
    diagrams = _write_rank_diagrams(study, folder)
    folder.write("report.html", _page(study, diagrams, plots).encode())
    drawn = itertools.chain(diagrams, *plots.values())
    folder.keep_only_plots({f"{plot.stem}.{suffix}" for plot in drawn for suffix in PLOT_SUFFIXES})


def _write_rank_diagrams(study: Study, folder: StudyFolder) -> list[Plot]:
    """Write a diagram of each ranking, unless there is only one method."""
    if len(study.options.methods) < 2:
        return []
    diagrams = []
    for ranking in study.rankings:
        stem = f"plots/ranks-{ranking.measure}-{ranking.stage}"
        files = draw_rank_diagram(ranking)
        for suffix in PLOT_SUFFIXES:
            folder.write(f"{stem}.{suffix}", files[suffix])
        diagrams.append(Plot("ranks", stem, files["webp"]))
    return diagrams


def _write_image_plots(
    study: Study, inputs: Sequence[Input], folder: StudyFolder, watcher: Watcher
) -> dict[tuple[str, int], list[Plot]]:
    """Write the plots of each image at each k, and return them by image and k."""
    cases = study.grouped.cases
    stems = _file_stems(study.grouped.images)
    plots = defaultdict(list)
    watcher.begin("Drawing", len(cases))
    with open_pool(len(cases), processes=True) as pool:
        drawings = pool.map(draw_plots, _plot_jobs(study, inputs))
        for (image, k), drawn in zip(cases, drawings, strict=True):
            case = f"{stems[image]}-k{k}" if len(study.options.k) > 1 else stems[image]
            room_in_page = MAX_PLOT_BYTES / len(cases)
            for kind, files in drawn.items():
                stem = f"plots/{case}-{kind}"
                for suffix in PLOT_SUFFIXES:
                    folder.write(f"{stem}.{suffix}", files[suffix])
                room_in_page -= len(files["webp"])
                plots[image, k].append(
                    Plot(kind, stem, files["webp"] if room_in_page >= 0 else None)
                )
            watcher.advance()
    return plots


def _plot_jobs(study: Study, inputs: Sequence[Input]) -> Iterator[PlotJob]:
    """Yield a job for each image at each k. An image is read only when its turn comes."""
    by_name = {item.name: item for item in inputs}
    for name, cases in itertools.groupby(study.grouped.cases, lambda case: case[0]):
        preview = Preview.of(read_image(by_name[name].source, by_name[name].reading))
        for _, k in cases:
            yield PlotJob(study.grouped.only(name, k), preview)


def _file_stems(images: list[str]) -> dict[str, str]:
    """Return for each image a stem of its own that is safe anywhere, even in LaTeX."""
    stems = {
        image: re.sub(r"[^a-z0-9]+", "_", Path(image).stem.lower())[:MAX_STEM_LENGTH]
        for image in images
    }
    uses = Counter(stems.values())
    return {
        image: stem if uses[stem] == 1 else f"{stem}_{digest(image.encode())[:6]}"
        for image, stem in stems.items()
    }


def _page(
    study: Study, diagrams: Sequence[Plot], plots: Mapping[tuple[str, int], Sequence[Plot]]
) -> str:
    """Return `report.html`: the answer, the means over all images, and then each image, folded.

    `diagrams` has one for each ranking, unless there is only one method. `plots` is by image and k.
    """
    room = MAX_CELLS
    shown = []
    for tables in (study.image_tables[:1], study.image_tables[1:], study.measure_tables):
        room -= sum(len(table.rows) * len(table.headers) for table in tables)
        shown.append([table.split() for table in tables] if room >= 0 else [])
    first_table, more_tables, measure_tables = shown
    images = [
        {
            "name": image,
            "tables": [by_image[image] for by_image in first_table + more_tables],
            "measures": [by_image[image] for by_image in measure_tables],
            "plots": {k: plots[image, k] for k in study.options.k if (image, k) in plots},
        }
        for image in study.grouped.images
    ]
    rankings = []
    for ranking, diagram in itertools.zip_longest(study.rankings, diagrams):
        # The page itself states the headline and the settings.
        table = ranking_table(ranking, study.failures, headline=False)
        rankings.append((ranking, dataclasses.replace(table, settings=""), diagram))
    return render(
        "study.html",
        options=study.options,
        settings=settings_sentence(study.options),
        rankings=rankings,
        overall=study.overall_tables[:UNFOLDED_TABLES],
        folded=study.overall_tables[UNFOLDED_TABLES:],
        images=images,
        errors=study.errors | study.failures,
    )
