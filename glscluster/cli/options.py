"""The options that several commands share. Their values are checked in `settings`, not here."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

import click

from glscluster.measures import OBJECTIVES
from glscluster.methods import METHOD_NAMES
from glscluster.settings import COLOR_SPACES, EFFORTS, MOST_PIXELS, STARTS, Settings

Decorator = Callable[[Any], Any]

PATH = click.Path(path_type=Path, readable=False)
FORMATS = ("table", "json", "csv", "markdown", "latex")


class Parsed(click.ParamType):
    """A value that a function parses, with an example for the message when it cannot."""

    def __init__(self, name: str, parse: Callable[[str], Any], example: str) -> None:
        self.name, self.parse, self.example = name, parse, example

    def get_metavar(self, param: click.Parameter, ctx: click.Context) -> str:
        return self.name

    def convert(self, value: Any, param: click.Parameter | None, ctx: click.Context | None) -> Any:
        try:
            return self.parse(value) if isinstance(value, str) else value
        except ValueError:
            self.fail(f"{value!r} is not like {self.example}.", param, ctx)


def listed(kind: Callable[[str], Any]) -> Callable[[str], tuple[Any, ...]]:
    return lambda text: tuple(kind(part) for part in text.split(","))


def parse_k(text: str) -> int | str:
    return "auto" if text.strip().lower() == "auto" else int(text)


def _assignment(text: str) -> tuple[str, float]:
    key, value = text.split("=")
    return key.strip().lower(), float(value)


def choice(*names: Any, **details: Any) -> Decorator:
    """An option whose default, shown in the help, is that of the `Settings` field of its name."""
    details.setdefault("default", getattr(Settings, names[0][2:].replace("-", "_"), None))
    values = click.Choice(list(details.pop("values")), case_sensitive=False)
    return click.option(*names, type=values, show_default=True, **details)


def group(*options: Decorator) -> Decorator:
    def apply(command: Any) -> Any:
        for option in reversed(options):
            command = option(command)
        return command

    return apply


searching = group(
    click.option(
        "--weights",
        type=Parsed("W1,W2,W3", listed(float), "0.3,0.3,0.4"),
        default="0.3,0.3,0.4",
        show_default=True,
        help="CF1's weights.",
    ),
    click.option(
        "--set",
        "set",
        multiple=True,
        type=Parsed("METHOD.NAME=VALUE", _assignment, "de.f=0.5"),
        callback=lambda _, __, pairs: dict(pairs),
        help="A method's own parameter, such as de.f=0.5. Repeatable.",
    ),
    choice("--init", values=STARTS, help="How a method starts.  [default: its own way]"),
    click.option(
        "--seed",
        type=int,
        default=0,
        show_default=True,
        help="The same seed gives the same result.",
    ),
)

fitting = group(
    click.option(
        "--max-k",
        type=int,
        default=Settings.max_k,
        show_default=True,
        help="The largest k that auto tries.",
    ),
    choice(
        "--method", values=METHOD_NAMES, metavar="NAME", help=f"One of {', '.join(METHOD_NAMES)}."
    ),
    choice("--objective", values=OBJECTIVES, help="What the search minimises."),
    click.option(
        "--no-refine",
        "refine",
        flag_value=False,
        default=True,
        help="Keep the search's centres: skip the closing k-means.",
    ),
    choice("--effort", values=EFFORTS, help="How long to search."),
    click.option("--population", type=int, help="Workers in the search.  [default: by effort]"),
    click.option(
        "--evaluations", type=int, help="The search's exact budget.  [default: by effort]"
    ),
    searching,
    choice(
        "--color-space",
        values=COLOR_SPACES,
        help="Where distances are taken. Measures stay in RGB.",
    ),
)

reading = group(
    click.option("-r", "--recursive", is_flag=True, help="Look in subfolders too."),
    click.option(
        "--mask",
        type=PATH,
        metavar="FILE|DIR",
        help="Use only the pixels where the mask is not black. A folder is matched by file stem.",
    ),
    click.option(
        "--ignore-color",
        multiple=True,
        metavar="HEX[:DIST]",
        help="Leave out this colour, and those within DIST of it. Repeatable.",
    ),
    click.option(
        "--bands",
        type=Parsed("N,N,N", listed(int), "4,3,2"),
        help="The one to three bands that are the colour, from 1.",
    ),
    click.option("--page", type=int, help="The page or frame to read, from 1."),
    click.option(
        "--range",
        "range",
        type=Parsed("LO,HI", listed(float), "0,4095"),
        help="The sample values that mean black and white.",
    ),
    click.option(
        "--no-icc",
        "icc",
        flag_value=False,
        default=True,
        help="Take samples raw, ignoring a colour profile.",
    ),
    click.option(
        "--max-pixels",
        type=Parsed("N", lambda text: int(float(text.replace(",", "")) // 1), "500000000"),
        default=MOST_PIXELS,
        show_default=True,
        help="Refuse larger images.",
    ),
)

truth = click.option(
    "--truth",
    multiple=True,
    type=PATH,
    metavar="FILE|DIR",
    help="A reference segmentation. Repeatable; a folder is matched by name.",
)

running = group(
    choice("--format", "form", values=FORMATS, default="table", help="What to print."),
    click.option("-j", "--jobs", type=int, help="Threads in all.  [default: the cores available]"),
)

lasting = group(
    click.option("--resume", is_flag=True, help="Skip work that is already finished."),
    click.option("--force", is_flag=True, help="Replace files that would be kept. Never an input."),
    click.option("--scheduler", metavar="ADDRESS", help="Run on this Dask cluster (extra: dask)."),
)
