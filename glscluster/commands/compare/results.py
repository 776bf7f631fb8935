"""A finished study, as users get it."""

import html
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from glscluster.commands.compare.options import OBJECTIVE, StudyOptions
from glscluster.commands.compare.overall_tables import (
    every_rank_table,
    means_table,
    ranking_table,
    time_table,
)
from glscluster.commands.compare.ranking import Ranking
from glscluster.commands.compare.runs import SEARCH, STAGES, Run
from glscluster.commands.compare.samples import Samples
from glscluster.commands.compare.tables import measure_table, objective_table, tests_table
from glscluster.measures.formulas import OBJECTIVES
from glscluster.reports.tables import Table

MOST_BRIEF_BLOCKS = 9


@dataclass(frozen=True, repr=False)
class Study:
    """What `glscluster.compare` returns."""

    options: StudyOptions
    records: list[Run]
    errors: dict[str, str]  # By image, for those that could not be studied at every k.
    failures: dict[str, str]  # By method, for those that failed and so are left out.

    @cached_property
    def runs(self) -> list[dict[str, Any]]:
        """A dictionary a run, as in the command's JSON."""
        return [run.summary() for run in self.records]

    @cached_property
    def samples(self) -> Samples:
        return Samples(self.options, self.records)

    @cached_property
    def rankings(self) -> list[Ranking]:
        measures = self.options.rank_by if self.records else ()
        return [Ranking(self.samples, stage, each) for each in measures for stage in STAGES]

    @cached_property
    def tables(self) -> list[Table]:
        """The answer first, then the means over all images, and then each image."""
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
        """As much as suits a terminal."""
        if not self.records:
            return []
        is_small = len(self.samples.blocks) <= MOST_BRIEF_BLOCKS
        values = (
            objective_table(self.samples, SEARCH) if is_small else means_table(self.samples, SEARCH)
        )
        return [values, *self.ranking_tables]

    @cached_property
    def ranking_tables(self) -> list[Table]:
        return [ranking_table(each, self.failures) for each in self.rankings]

    @cached_property
    def overall_tables(self) -> list[Table]:
        samples, measures = self.samples, (OBJECTIVE, *self._other_measures)
        means = [means_table(samples, stage, each) for each in measures for stage in STAGES]
        ranks = [every_rank_table(samples, stage) for stage in STAGES]
        return [*means[: len(STAGES)], *ranks, *means[len(STAGES) :], time_table(samples)]

    @cached_property
    def image_tables(self) -> list[Table]:
        tests = (tests_table(each) for each in self.rankings if each.contrasts)
        return [*(objective_table(self.samples, stage) for stage in STAGES), *tests]

    @cached_property
    def measure_tables(self) -> list[Table]:
        return [
            measure_table(self.samples, s, each) for each in self._other_measures for s in STAGES
        ]

    @property
    def _other_measures(self) -> list[str]:
        """A cost function is shown only where it was minimised, unless it is ranked by."""
        shown = {"mse", "db", *self.options.rank_by}
        return [name for name in self.samples.measures if name in shown or name not in OBJECTIVES]

    def summary(self) -> dict[str, Any]:
        """The command's JSON object."""
        options = self.options
        settings = {name: getattr(options, name) for name in options.names()}
        settings["k"] = options.k[0] if len(options.k) == 1 else options.k
        settings["init"] = options.init or "uniform"
        errors = [{"image": image, "error": error} for image, error in self.errors.items()]
        errors += [{"method": method, "error": error} for method, error in self.failures.items()]
        ranks = [
            {"measure": each.measure, "stage": each.stage}
            | {"mean_ranks": dict(zip(each.methods, each.mean_ranks.tolist(), strict=True))}
            for each in self.rankings
        ]
        return {"settings": settings, "ranks": ranks, "runs": self.runs, "errors": errors}

    def __repr__(self) -> str:
        images, methods = len(self.samples.images), len(self.options.methods)
        failed = f", failed: {', '.join(self.failures)}" * bool(self.failures)
        return f"Study({images} image(s), {methods} methods, {len(self.records)} runs{failed})"

    def _repr_html_(self) -> str:
        from glscluster.reports.pages import tables_as_html

        return tables_as_html(self.ranking_tables[:1]) + f"<code>{html.escape(repr(self))}</code>"
