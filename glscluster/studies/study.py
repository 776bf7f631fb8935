"""A finished comparison."""

import html
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from glscluster.plan import Plan
from glscluster.reports.samples import Samples
from glscluster.reports.study_tables import study_tables
from glscluster.reports.tables import Table
from glscluster.studies.runs import Run

LONG_FIELDS = ("convergence", "steering")


@dataclass(frozen=True, repr=False)
class Study:
    """What `glscluster.compare` returns."""

    plan: Plan
    records: list[Run]  # The runs, each with its convergence and steering too.
    errors: dict[str, str]  # By image, for those that could not be studied.

    @cached_property
    def runs(self) -> list[Run]:
        """A dictionary a run, as in the command's JSON."""
        return [{key: run[key] for key in run if key not in LONG_FIELDS} for run in self.records]

    @cached_property
    def samples(self) -> Samples:
        return Samples(self.plan, self.records)

    @cached_property
    def tables(self) -> list[Table]:
        return study_tables(self.samples) if self.records else []

    def summary(self) -> dict[str, Any]:
        errors = [{"image": image, "error": error} for image, error in self.errors.items()]
        return {"settings": vars(self.plan), "runs": self.runs, "errors": errors}

    def __repr__(self) -> str:
        images, methods = len(self.samples.images), len(self.plan.methods)
        return f"Study({images} image(s), {methods} methods, {len(self.records)} runs)"

    def _repr_html_(self) -> str:
        from glscluster.reports.pages import tables_as_html

        return tables_as_html(self.tables[:1]) + f"<code>{html.escape(repr(self))}</code>"
