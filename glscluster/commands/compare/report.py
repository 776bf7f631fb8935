"""A study's page: the answer, the means over all images, and then each image, folded."""

import dataclasses
import itertools
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from glscluster.commands.compare.cells import terms_of
from glscluster.commands.compare.results import Study
from glscluster.labels.png import data_address
from glscluster.reports.pages import render
from glscluster.reports.tables import Table

# Whatever does not fit in these is linked, so that the page opens quickly at any size.
PLOT_BYTES, MOST_CELLS = 9_000_000, 100_000
TABLES_IN_THE_OPEN = 3


@dataclass(frozen=True)
class Plot:
    kind: str
    stem: str  # Its files in the study's folder, less their endings.
    webp: bytes | None  # `None` if there is no room for it in the page.

    @property
    def address(self) -> str | None:
        return (self.webp and data_address("webp", self.webp)) or None


def study_page(
    study: Study, diagrams: Sequence[Plot], plots: Mapping[tuple[str, int], Sequence[Plot]]
) -> str:
    """`diagrams` has one for each ranking, unless there is only one method."""
    room, shown = MOST_CELLS, []
    for tables in (study.image_tables[:1], study.image_tables[1:], study.measure_tables):
        room -= sum(len(table.rows) * len(table.headers) for table in tables)
        shown.append([_by_image(table) for table in tables if room >= 0])
    images = [
        {
            "name": image,
            "tables": [each[image] for each in (*shown[0], *shown[1])],
            "measures": [each[image] for each in shown[2]],
            "plots": {k: plots[image, k] for k in study.options.k if (image, k) in plots},
        }
        for image in study.samples.images
    ]
    return render(
        "study.html",
        options=study.options,
        terms=terms_of(study.options),
        rankings=[
            (ranking, dataclasses.replace(table, notes=table.notes[1:], terms=""), diagram)
            for ranking, table, diagram in itertools.zip_longest(
                study.rankings, study.ranking_tables, diagrams
            )
        ],
        overall=study.overall_tables[:TABLES_IN_THE_OPEN],
        folded=study.overall_tables[TABLES_IN_THE_OPEN:],
        images=images,
        errors=study.errors | study.failures,
    )


def _by_image(table: Table) -> dict[str, Table]:
    """Less its first column, and less the notes that count runs over all the images."""
    rows = defaultdict(list)
    for row in table.rows:
        rows[row[0].text].append(row[1:])
    notes = [note for note in table.notes if "run(s)" not in note]
    return {
        image: Table(table.title, table.headers[1:], own, table.labels - 1, notes)
        for image, own in rows.items()
    }
