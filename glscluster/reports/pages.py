"""Self-contained HTML pages. The templates escape all text."""

import base64
import functools
from collections.abc import Container, Hashable, Mapping, Sequence
from pathlib import Path
from typing import Any

from glscluster.errors import OutputError, printable
from glscluster.files import check_target, marked
from glscluster.reports.charts import spectra
from glscluster.reports.image_tables import Summary, name_of
from glscluster.reports.layouts import Layout
from glscluster.reports.tables import Table
from glscluster.version import __version__

PAGE_MARK = '<meta name="generator" content="glscluster'


def check_page_target(path: Path, title: str, inputs: Container[Hashable], *, force: bool) -> None:
    """Call `check_target` for a report. Another `title` marks that of another command."""
    check_target(path, marked(PAGE_MARK), inputs, force=force)
    if not force and path.exists() and not marked(f"<title>{title}</title>")(path):
        raise OutputError(
            f"{printable(path)} is another command's report; "
            "choose another name, or replace it with `force=True`"
        )


def batch_page(
    layout: Layout, summaries: Sequence[Summary], previews: Mapping[str, tuple[str, str]]
) -> str:
    """Return the report of a batch's `summaries`, with two `previews` for each image's name."""
    done = [each for each in summaries if "error" not in each]
    is_several = len(done) > 1
    images = [
        {
            "name": name_of(each),
            "previews": zip(previews[name_of(each)], layout.captions, strict=True),
            "tables": layout.tables([each]),
            "chart": spectra(each),
        }
        for each in done
    ]
    return render(
        "batch.html",
        heading=layout.title,
        errors={name_of(each): each["error"] for each in summaries if "error" in each},
        overview=layout.tables(done) if is_several else [],
        trend=layout.chart(done) if is_several and layout.chart else None,
        review=layout.review(done) if is_several and layout.review else None,
        sizes=layout.sizes(done) if done and layout.sizes else None,
        images=images,
    )


def tables_as_html(tables: Sequence[Table]) -> str:
    """Return `tables` as a fragment of HTML, for a notebook."""
    return "".join(map(_environment().get_template("parts.html").module.table, tables))


def render(template: str, **values: Any) -> str:
    """Fill in the `template` of this name with these `values`."""
    page = _environment().get_template(template)
    return str(page.render(mark=PAGE_MARK, version=__version__, **values))


@functools.cache
def _environment() -> Any:
    import jinja2

    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("glscluster.reports"),
        autoescape=True,
        trim_blocks=True,
        undefined=jinja2.StrictUndefined,
    )
    environment.filters["base64"] = lambda content: base64.b64encode(content).decode()
    return environment
