"""The options that several commands share. Their values are checked in `glscluster.options`."""

from typing import Any

import click

from glscluster.core.options import DIRECT_METHODS, EFFORTS, METHODS, OPTIMIZERS, STARTS
from glscluster.image.options import ALPHA_MODES, MOST_PIXELS, ReadingOptions
from glscluster.measures.formulas import OBJECTIVES
from glscluster.palette.options import COLOR_SPACES, FittingOptions
from glscluster.terminal.parsing import (
    OWN_SECTION,
    PATH,
    Decorator,
    Parsed,
    choice,
    flag,
    list_option,
    numbers,
    option,
    repeatable,
    section,
)

METHOD_NAMES = (
    f"{', '.join(OPTIMIZERS)}, each also with gls- before it; {', '.join(DIRECT_METHODS)}; "
    "or your own, as FILE.py:NAME, package.module:NAME or mealpy:CLASS"
)
FORMATS = ("table", "json", "csv", "markdown", "latex")


def parse_k(text: str) -> int | str:
    return "auto" if text.strip().lower() == "auto" else int(text)


def _assignment(text: str) -> tuple[str, float]:
    key, value = text.split("=")
    return key.strip().lower(), float(value)


def _parameters(ctx: click.Context, param: click.Parameter, pairs: Any) -> dict[str, float]:
    if len(set(pairs)) > len(dict(pairs)):
        raise click.BadParameter("a parameter is given twice, with different values.", ctx, param)
    return dict(pairs)


K = Parsed("N|auto", parse_k, "8 or auto")


def complete_method(ctx: click.Context, param: click.Parameter, typed: str) -> list[str]:
    return [name for name in METHODS if name.startswith(typed)]


def output(default: str) -> Decorator:
    return option(
        "-o", "--output", type=PATH, default=default, help="A folder, or one picture's name."
    )


overlay = flag("--overlay", help="Also write the image with the labels outlined.")
labels = flag("--labels", help="Also write a grey label map.")
report = option(
    "--report", type=PATH, metavar="FILE.html", help="Also write a self-contained page."
)
companions = section(
    OWN_SECTION,
    labels,
    flag("--masks", help="Also write a black-and-white PNG for each label."),
    report,
)
verbose = flag("-v", "--verbose", help="Show the mixture's score for each number of classes.")
max_k = option("--max-k", type=int, default=FittingOptions.max_k, help="The most that auto picks.")
effort = choice("--effort", values=EFFORTS, default="normal", help="How long to search.")
seed = option("--seed", type=int, default=0, help="The same seed gives the same result.")
keep = list_option("--keep", metavar="HEX,HEX", help="Make these colours centres, exactly.")
palette = list_option("--palette", metavar="FILE|HEX,HEX", help="Fit nothing: use these colours.")
weights = option(
    "--weights",
    type=Parsed("W1,W2,W3", numbers, "0.3,0.3,0.4"),
    default="0.3,0.3,0.4",
    help="CF1's weights.",
)
parameters = option(
    "--set",
    type=Parsed("METHOD.NAME=VALUE", _assignment, "de.f=0.5"),
    callback=_parameters,
    help="A method's own parameter, such as de.f=0.5. Repeatable.",
)
fitting = section(
    "Fitting",
    max_k,
    keep,
    choice(
        "--color-space",
        values=COLOR_SPACES,
        default="rgb",
        help="Where distances are taken. Measures stay in RGB.",
    ),
    effort,
    seed,
    option(
        "--method",
        metavar="NAME",
        default=FittingOptions.method,
        help=f"One of {METHOD_NAMES}.",
        shell_complete=complete_method,
    ),
    choice("--objective", values=OBJECTIVES, default="mse", help="What the search minimises."),
    flag("--no-refine", help="Keep the search's centres: skip the closing k-means."),
    option("--population", type=int, default="by effort", help="Workers in the search."),
    option("--evaluations", type=int, default="by effort", help="The search's exact budget."),
    choice("--init", values=STARTS, default="its own way", help="How the method starts."),
    weights,
    parameters,
)

_choosing = (
    flag("-r", "--recursive", help="Look in subfolders too."),
    option(
        "--mask",
        type=PATH,
        metavar="FILE|DIR",
        help="Use only the pixels where the mask is not black. A folder is matched by file stem.",
    ),
    repeatable(
        "--ignore-color",
        metavar="HEX[:DIST]",
        help="Leave out this colour, and those within DIST of it. Repeatable.",
    ),
    list_option("--bands", metavar="4,3,2|1-6|all", help="The bands to use, from 1."),
    option("--show", metavar="4,3,2", help="The bands that pictures show."),
    list_option("--page", metavar="N|N-M|all", help="Pages, slices or frames, from 1."),
    option("--level", type=int, default=0, help="A pyramid's level; 0 is the largest."),
    option("--pixel-size", metavar="LENGTH", help="Such as 0.5um or 30m, for areas."),
    option(
        "--range",
        type=Parsed("LO,HI", numbers, "0,4095"),
        help="The sample values that mean black and white.",
    ),
    flag("--no-icc", help="Take samples raw, ignoring a colour profile."),
    option(
        "--max-pixels",
        type=Parsed("N", lambda text: int(float(text.replace(",", "")) // 1), "500000000"),
        default=f"{MOST_PIXELS:,}",
        help="The most pixels to read at once.",
    ),
)
reading_opaque = section("Reading", *_choosing)


def _reading(default_alpha: str) -> Decorator:
    meaning = (
        "Fit opacity with the colour (soft leaves out the faintest pixels), or cut it at half."
    )
    alpha = choice("--alpha", values=ALPHA_MODES, default=default_alpha, help=meaning)
    return section("Reading", *_choosing, alpha)


reading, reading_for_the_eye = _reading(ReadingOptions.alpha), _reading("all")

truth = repeatable(
    "--truth",
    type=PATH,
    metavar="FILE|DIR",
    help="A reference segmentation, or a .mat of several. Repeatable; a folder is matched by name.",
)

_running = (
    choice("--format", "form", values=FORMATS, default="table", help="What to print."),
    option("-j", "--jobs", type=int, default="all", help="The cores to use."),
)
running = section("Running", *_running)
running_into_a_folder = section(
    "Running",
    *_running,
    flag("--resume", help="Skip work that is already finished."),
    flag("--force", help="Replace files that would be kept. Never an input."),
    option("--scheduler", metavar="ADDRESS", help="Run on this Dask cluster (extra: dask)."),
)
