"""The options of commands alone, which say what is printed."""

from typing import Any

from glscluster.options import SWITCH, ThreadOptions, choice, option, option_group

FORMATS = ("table", "json", "csv", "markdown", "latex")


@option_group(kw_only=True)
class TerminalOptions(ThreadOptions):
    section = "Running"

    format: str = option("table", choice(FORMATS), "What to print.")


def verbose_option() -> Any:
    meaning = "Show the mixture's score for each number of classes."
    return option(False, SWITCH, meaning, flags="-v --verbose")
