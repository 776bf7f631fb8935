"""How a command shows its results, on a terminal and in a report."""

from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, NamedTuple

from glscluster.reports.csv_files import summaries_csv
from glscluster.reports.image_tables import Summary
from glscluster.reports.tables import Table

if TYPE_CHECKING:
    from glscluster.reports.charts import Chart


class Layout(NamedTuple):
    """A command's tables and charts. Each function takes the objects of its JSON.

    Attributes
    ----------
    title
        The report's.
    captions
        Those of an image's two previews.
    tables
        For one image, or for several. It is given none that failed.
    chart
        Shown in a report of several images.
    review
        A table that follows that chart.
    csv
        What `--format csv` prints.
    sizes
        Gives a table and a chart of the objects, if there are any, for a report.
    """

    title: str
    captions: tuple[str, str]
    tables: Callable[[Sequence[Summary]], list[Table]]
    chart: "Callable[[Sequence[Summary]], Chart | None] | None" = None
    review: Callable[[Sequence[Summary]], Table] | None = None
    csv: Callable[[Sequence[Summary]], str] = summaries_csv
    sizes: "Callable[[Sequence[Summary]], tuple[Table, Chart] | None] | None" = None

    def tables_of(self, summaries: Sequence[Summary]) -> list[Table]:
        """Return the tables of those `summaries` that did not fail."""
        done = [summary for summary in summaries if "error" not in summary]
        return self.tables(done) if done else []
