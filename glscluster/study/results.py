"""A finished study, as users get it."""

import html
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from glscluster.options.study import StudyOptions
from glscluster.reports.tables import Table
from glscluster.study.runs import Run
from glscluster.study.samples import Samples
from glscluster.study.tables import study_tables


@dataclass(frozen=True, repr=False)
class Study:
    """What `glscluster.compare` returns."""

    options: StudyOptions
    records: list[Run]
    errors: dict[str, str]  # By image, for those that could not be studied at every k.

    @cached_property
    def runs(self) -> list[dict[str, Any]]:
        """A dictionary a run, as in the command's JSON."""
        return [run.summary() for run in self.records]

    @cached_property
    def samples(self) -> Samples:
        return Samples(self.options, self.records)

    @cached_property
    def tables(self) -> list[Table]:
        return study_tables(self.samples) if self.records else []

    def summary(self) -> dict[str, Any]:
        """The command's JSON object."""
        options = self.options
        settings = {name: getattr(options, name) for name in options.names()}
        settings["k"] = options.k[0] if len(options.k) == 1 else options.k
        settings["init"] = options.init or "uniform"
        errors = [{"image": image, "error": error} for image, error in self.errors.items()]
        return {"settings": settings, "runs": self.runs, "errors": errors}

    def __repr__(self) -> str:
        images, methods = len(self.samples.images), len(self.options.methods)
        return f"Study({images} image(s), {methods} methods, {len(self.records)} runs)"

    def _repr_html_(self) -> str:
        from glscluster.reports.pages import tables_as_html

        return tables_as_html(self.tables[:1]) + f"<code>{html.escape(repr(self))}</code>"
