"""Which tables and charts each command's results get, on a terminal and in a report."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

from glscluster.commands.classify.tables import class_tables, fractions_chart, worst_fits
from glscluster.reports.charts import Chart
from glscluster.reports.image_tables import Summary, cluster_tables, region_tables, size_tables
from glscluster.reports.tables import Table


class ReportLayout(NamedTuple):
    title: str
    captions: tuple[str, str]  # Of an image's two previews.
    tables: Callable[[Sequence[Summary]], list[Table]]  # Of one image, or of several.
    chart: Callable[[Sequence[Summary]], Chart | None] = lambda _: None  # Of several, in a page,
    review: Callable[[Sequence[Summary]], Table] | None = None  # as is this.


CLUSTERS = ReportLayout("Colour clusters", ("Before", "After"), cluster_tables)
BY_METHOD = {
    "quantize": ReportLayout("Quantized", ("Before", "After"), size_tables),
    "regions": ReportLayout("Regions", ("Outlined", "Mean colours"), region_tables),
    "classes": ReportLayout(
        "Classes", ("Outlined", "Classes"), class_tables, fractions_chart, worst_fits
    ),
}


def layout_of(done: Sequence[Summary]) -> ReportLayout:
    return BY_METHOD.get(done[0]["method"], CLUSTERS) if done else CLUSTERS


def image_tables(summaries: Sequence[Summary]) -> list[Table]:
    done = [summary for summary in summaries if "error" not in summary]
    # `evaluate` scores a picture alike, whichever command made it.
    layout = CLUSTERS if any("centers" in summary for summary in done) else layout_of(done)
    return layout.tables(done) if done else []
