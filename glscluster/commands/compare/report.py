"""A study's page: the answer, the means over all images, and then each image, folded."""

import dataclasses
import itertools
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from glscluster.commands.compare.study import Study
from glscluster.commands.compare.tables import ranking_table, terms_of
from glscluster.labels.pictures import data_address
from glscluster.reports.pages import render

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


def study_page(
    study: Study, diagrams: Sequence[Plot], plots: Mapping[tuple[str, int], Sequence[Plot]]
) -> str:
    """Return the text of `report.html`.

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
        # The page itself states the headline and the terms.
        table = ranking_table(ranking, study.failures, headline=False)
        rankings.append((ranking, dataclasses.replace(table, terms=""), diagram))
    return render(
        "study.html",
        options=study.options,
        terms=terms_of(study.options),
        rankings=rankings,
        overall=study.overall_tables[:UNFOLDED_TABLES],
        folded=study.overall_tables[UNFOLDED_TABLES:],
        images=images,
        errors=study.errors | study.failures,
    )
