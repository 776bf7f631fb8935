"""A finished study, as users get it."""

import html
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from glscluster.commands.compare import tables
from glscluster.commands.compare.options import StudyOptions
from glscluster.commands.compare.ranking import GroupedRuns, Ranking
from glscluster.commands.compare.runs import SEARCH, STAGES, Run
from glscluster.commands.compare.tables import ImageTable
from glscluster.measures.formulas import OBJECTIVES
from glscluster.reports.tables import Table

MAX_BLOCKS_IN_A_TERMINAL = 9


@dataclass(frozen=True, repr=False)
class Study:
    """What `glscluster.compare` returns. A notebook shows it as its first ranking.

    `runs` and `summary()` give the results as plain data, and `tables` as a paper shows them.

    Attributes
    ----------
    options
        The study's settings, without any method that failed.
    records
        The runs as objects, with the course of each search.
    errors
        By image, why it could not be studied, or not at every k.
    failures
        By method, why it failed. Such a method is left out of the results.
    notes
        Every note about the images, the runs and the folder.
    """

    options: StudyOptions
    records: list[Run]
    errors: dict[str, str]
    failures: dict[str, str]
    notes: list[str]

    @cached_property
    def runs(self) -> list[dict[str, Any]]:
        """A dictionary for each run, as in the command's JSON."""
        return [run.summary() for run in self.records]

    @cached_property
    def grouped(self) -> GroupedRuns:
        """The runs by problem and method."""
        return GroupedRuns(self.options, self.records)

    @cached_property
    def rankings(self) -> list[Ranking]:
        """The ranks and tests by each measure of `rank_by`, before and after k-means."""
        if not self.records:
            return []
        measures = self.options.rank_by
        return [Ranking(self.grouped, stage, measure) for measure in measures for stage in STAGES]

    @cached_property
    def tables(self) -> list[Table]:
        """Every table: the rankings, then the means over all images, and then each image."""
        if not self.records:
            return []
        return [
            *self.ranking_tables,
            *self.overall_tables,
            *self.image_tables,
            *self.measure_tables,
        ]

    @property
    def brief_tables(self) -> list[Table]:
        """The tables that suit a terminal: the objective values and the rankings."""
        if not self.records:
            return []
        if len(self.grouped.blocks) <= MAX_BLOCKS_IN_A_TERMINAL:
            return [tables.objective_table(self.grouped, SEARCH), *self.ranking_tables]
        return [tables.means_table(self.grouped, SEARCH), *self.ranking_tables]

    @cached_property
    def ranking_tables(self) -> list[Table]:
        """A table for each of `rankings`."""
        return [tables.ranking_table(ranking, self.failures) for ranking in self.rankings]

    @cached_property
    def overall_tables(self) -> list[Table]:
        """The means over all images, the mean ranks by every measure, and the times."""
        grouped = self.grouped
        found = [tables.means_table(grouped, stage) for stage in STAGES]
        found += [tables.every_rank_table(grouped, stage) for stage in STAGES]
        for measure in self._other_measures:
            found += [tables.means_table(grouped, stage, measure) for stage in STAGES]
        return [*found, tables.time_table(grouped)]

    @cached_property
    def image_tables(self) -> list[ImageTable]:
        """The objective values on each image, and then the rank-sum tests."""
        values = [tables.objective_table(self.grouped, stage) for stage in STAGES]
        tests = [tables.rank_sum_table(ranking) for ranking in self.rankings if ranking.contrasts]
        return values + tests

    @cached_property
    def measure_tables(self) -> list[ImageTable]:
        """The other measures on each image."""
        return [
            tables.measure_table(self.grouped, stage, measure)
            for measure in self._other_measures
            for stage in STAGES
        ]

    @property
    def _other_measures(self) -> list[str]:
        """The measures with tables of their own. CF1 to CF3 have none, unless ranked by."""
        shown = {"mse", "db", *self.options.rank_by}
        return [name for name in self.grouped.measures if name in shown or name not in OBJECTIVES]

    def summary(self) -> dict[str, Any]:
        """Return the command's JSON object: `settings`, `ranks`, `runs`, `errors` and `notes`."""
        options = self.options
        settings = {name: getattr(options, name) for name in options.declared()}
        settings["k"] = options.k[0] if len(options.k) == 1 else options.k
        settings["init"] = options.init or "uniform"
        errors = [{"image": image, "error": error} for image, error in self.errors.items()]
        errors += [{"method": method, "error": error} for method, error in self.failures.items()]
        ranks = [
            {
                "measure": ranking.measure,
                "stage": ranking.stage,
                "mean_ranks": dict(zip(ranking.methods, ranking.mean_ranks.tolist(), strict=True)),
            }
            for ranking in self.rankings
        ]
        return {
            "settings": settings,
            "ranks": ranks,
            "runs": self.runs,
            "errors": errors,
            "notes": self.notes,
        }

    def __repr__(self) -> str:
        parts = [
            f"{len(self.grouped.images)} image(s)",
            f"{len(self.options.methods)} methods",
            f"{len(self.records)} runs",
        ]
        if self.failures:
            parts.append(f"failed: {', '.join(self.failures)}")
        return f"Study({', '.join(parts)})"

    def _repr_html_(self) -> str:
        from glscluster.reports.pages import tables_as_html

        return tables_as_html(self.ranking_tables[:1]) + f"<code>{html.escape(repr(self))}</code>"
