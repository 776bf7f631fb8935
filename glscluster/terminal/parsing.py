"""How options are declared, so that each is obeyed or refused, and help comes in sections."""

from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Any

import click
from click.core import ParameterSource

Decorator = Callable[[Any], Any]

PATH = click.Path(path_type=Path, readable=False)
OWN_SECTION = "Options"
SHORT_NAMES = {"k": "-k", "output": "-o", "jobs": "-j", "recursive": "-r"}


class Command(click.Command):
    """Passes on only the options that were typed. Their defaults belong to `glscluster.options`."""

    def __init__(self, *arguments: Any, **details: Any) -> None:
        super().__init__(*arguments, **details)
        self.no_args_is_help = True

    def invoke(self, ctx: click.Context) -> Any:
        for each in self.params:
            is_typed = ctx.get_parameter_source(each.name or "") is ParameterSource.COMMANDLINE
            if isinstance(each, click.Option) and not is_typed:
                ctx.params.pop(each.name or "", None)
        return super().invoke(ctx)

    def format_options(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        sections: dict[str, list[tuple[str, str]]] = {}
        for each in self.get_params(ctx):
            if isinstance(each, click.Option) and (record := each.get_help_record(ctx)):
                sections.setdefault(getattr(each, "section", OWN_SECTION), []).append(record)
        for title, records in sections.items():
            with formatter.section(title):
                formatter.write_dl(records, col_max=26)


class Option(click.Option):
    section = OWN_SECTION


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


def option(*names: str, help: str, default: object = None, **details: Any) -> Decorator:
    """An option with one value: a second, different one is refused. `default` is for the help."""

    def only_value(ctx: click.Context, param: click.Parameter, values: tuple[Any, ...]) -> Any:
        if any(value != values[0] for value in values[1:]):
            raise click.BadParameter("it is given twice, with different values.", ctx, param)
        return values[0] if values else None

    help += "" if default is None else f"  [default: {default}]"
    details.setdefault("callback", only_value)
    return click.option(*names, cls=Option, multiple=True, help=help, **details)


def repeatable(*names: str, **details: Any) -> Decorator:
    """Passed on as a tuple."""
    return option(*names, callback=None, **details)


def list_option(*names: str, **details: Any) -> Decorator:
    """Text with commas. Giving it again adds to the list."""
    return option(*names, callback=lambda _, __, texts: ",".join(texts), **details)


def choice(*names: str, values: Iterable[str], **details: Any) -> Decorator:
    return option(*names, type=click.Choice(list(values), case_sensitive=False), **details)


def flag(*names: str, help: str) -> Decorator:
    """`--no-icc` passes `icc=False`."""
    if not names[0].startswith("--no-"):
        return click.option(*names, cls=Option, is_flag=True, help=help)
    keyword = names[0].removeprefix("--no-").replace("-", "_")
    return click.option(
        *names, keyword, cls=Option, is_flag=True, callback=lambda _, __, on: not on, help=help
    )


def section(title: str, *options: Decorator) -> Decorator:
    def apply(function: Any) -> Any:
        for each in reversed(options):
            function = each(function)
            function.__click_params__[-1].section = title
        return function

    return apply


def numbers(text: str) -> tuple[float, ...]:
    return tuple(map(float, text.split(",")))
