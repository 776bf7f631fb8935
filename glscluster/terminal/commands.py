"""Making a Click command from declared options, with each obeyed or refused."""

import importlib
import re
from collections.abc import Callable, Collection, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from glscluster.options import SWITCH, Declaration, Kind, Options
from glscluster.version import __version__

if TYPE_CHECKING:
    from click.shell_completion import CompletionItem

PATH = click.Path(path_type=Path, readable=False)
OWN_SECTION = "Options"
LAST_SECTIONS = ("Fitting", "Searching", "Reading", "Running")
NUMBER_NAMES: dict[object, str] = {int: "a whole number", float: "a number"}
SHORT_FLAGS = {"k": "-k", "output": "-o", "jobs": "-j", "recursive": "-r", "pages": "--page"}


class Program(click.Group):
    """Imports a command only when it is called: the function NAME in `commands/NAME/command.py`."""

    def __init__(self, names: Sequence[str], help: str) -> None:
        settings = {"help_option_names": ["-h", "--help"], "max_content_width": 100}
        super().__init__(help=help, context_settings=settings)
        click.version_option(__version__, prog_name="glscluster")(self)
        self.names = names

    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(self.names)

    def get_command(self, ctx: click.Context, name: str) -> click.Command | None:
        if name not in self.names:
            return None
        return getattr(importlib.import_module(f"glscluster.commands.{name}.command"), name)


def command(
    group: type[Options], *, without: Collection[str] = ()
) -> Callable[[Callable[..., int]], click.Command]:
    """Make `function(arguments..., options)` a command, with a flag for each of the options.

    The options named in `without` get no flag.
    """

    def decorate(function: Callable[..., int]) -> click.Command:
        made = click.command(cls=Command, no_args_is_help=True)(function)
        made.group = group
        names = group.signature().parameters
        made.params += [Flag(name, group.declared()[name]) for name in names if name not in without]
        return made

    return decorate


class Command(click.Command):
    """Passes the flags that were typed as one object, and shows its help in sections."""

    group: type[Options]

    def invoke(self, ctx: click.Context) -> Any:
        flags = [each for each in self.params if isinstance(each, Flag)]
        typed = {flag.keyword: ctx.params.pop(flag.keyword) for flag in flags}
        given = {name: value for name, value in typed.items() if value is not None}
        ctx.params["options"] = self.group.asked(given)
        return super().invoke(ctx)

    def format_options(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        sections: dict[str, list[tuple[str, str]]] = {OWN_SECTION: []}
        for each in self.get_params(ctx):
            if isinstance(each, click.Option) and (record := each.get_help_record(ctx)):
                sections.setdefault(getattr(each, "section", OWN_SECTION), []).append(record)
        own_titles = [title for title in sections if title not in LAST_SECTIONS]
        for title in [*own_titles, *LAST_SECTIONS]:
            if title in sections:
                with formatter.section(title):
                    formatter.write_dl(sections[title], col_max=26)


class Flag(click.Option):
    """The flag of one declared option. Its value is `None` unless it was typed."""

    def __init__(self, keyword: str, declaration: Declaration) -> None:
        default = declaration.default
        self.keyword = keyword
        self.kind = declaration.kind
        self.section = declaration.section or OWN_SECTION
        self._is_negated = default is True
        meaning = with_flags(declaration.help)
        spelling = "--" + keyword.replace("_", "-")
        if self._is_negated:
            meaning = f"Do not {meaning[0].lower()}{meaning[1:]}"
            spelling = spelling.replace("--", "--no-")
        names = [*(declaration.flags or spelling).split(), keyword]
        if self.kind is SWITCH:
            super().__init__(names, is_flag=True, help=meaning, callback=self._switched)
            return
        if declaration.default_text or isinstance(default, str | int | float | Path):
            meaning += f"  [default: {declaration.default_text or default}]"
        kind = Parsed(self.kind)
        super().__init__(names, type=kind, multiple=True, help=meaning, callback=self._combined)

    def _switched(self, ctx: click.Context, param: click.Parameter, is_typed: bool) -> bool | None:
        """Return the option's value if the flag was typed."""
        return not self._is_negated if is_typed else None

    def _combined(self, ctx: click.Context, param: click.Parameter, values: tuple[Any, ...]) -> Any:
        """Make one value of all that were typed for this flag."""
        if not values:
            return None
        if self.kind.repeated == "listed":
            return values
        if self.kind.repeated == "joined":
            return ",".join(values)
        if any(value != values[0] for value in values[1:]):
            raise click.BadParameter("it is given twice, with different values.", ctx, param)
        return values[0]


class Parsed(click.ParamType):
    """A `Kind` of value, as Click's type."""

    def __init__(self, kind: Kind) -> None:
        self.name = kind.metavar
        self.kind = kind

    def get_metavar(self, param: click.Parameter, ctx: click.Context) -> str:
        return self.name

    def convert(self, value: Any, param: click.Parameter | None, ctx: click.Context | None) -> Any:
        try:
            return self.kind.parse(value) if isinstance(value, str) else value
        except ValueError:
            expected = NUMBER_NAMES.get(self.kind.parse) or f"like {self.kind.example}"
            self.fail(f"{value!r} is not {expected}.", param, ctx)

    def shell_complete(
        self, ctx: click.Context, param: click.Parameter, incomplete: str
    ) -> "list[CompletionItem]":
        from click.shell_completion import CompletionItem

        if self.kind.parse is Path:
            return PATH.shell_complete(ctx, param, incomplete)
        words = self.kind.completions
        return [CompletionItem(word) for word in words if word.startswith(incomplete)]


def with_flags(message: str) -> str:
    """Respell the options that a message names: `max_k=` is --max-k, `icc=False` is --no-icc."""

    def as_flag(match: re.Match[str]) -> str:
        name, value = match.groups()
        prefix = "--no-" if value == "False" else "--"
        flag = SHORT_FLAGS.get(name) or prefix + name.removesuffix("_").replace("_", "-")
        return flag if value in ("", "True", "False") else flag + " " + value.strip('"')

    return re.sub(r"`([a-z_]+)=([^`]*)`", as_flag, message)
