"""The tables of `segment`, from the objects of its JSON."""

from collections.abc import Sequence

from glscluster.reports.image_tables import Layout, Summary, bar_of, colours_table, name_of
from glscluster.reports.tables import Cell, Table, duration

MAX_LISTED_REGIONS = 40


def region_tables(summaries: Sequence[Summary]) -> list[Table]:
    """Return the regions of one image if they are few, or else a row for each of `summaries`."""
    if len(summaries) == 1 and summaries[0]["k"] <= MAX_LISTED_REGIONS:
        return [colours_table(summaries[0], "Region")]
    rows = [
        [Cell(name_of(each)), bar_of(each), Cell(f"{each['k']:,}"), Cell(duration(each["seconds"]))]
        for each in summaries
    ]
    return [Table("", ["Image", "", "Regions", "Time"], rows, labels=2)]


LAYOUT = Layout("Regions", ("Outlined", "Mean colours"), region_tables)
