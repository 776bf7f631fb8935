"""Declaring options. Each is one field, from which its flag, keyword, check and help follow.

Nothing that declares options imports NumPy, so that `--help` is quick.
"""

import dataclasses
import functools
import inspect
import json
import math
import numbers
import os
import re
import textwrap
import unicodedata
from collections.abc import Callable, Collection, Iterable, Mapping
from dataclasses import dataclass, field
from functools import partial
from inspect import Parameter
from pathlib import Path
from typing import (
    TYPE_CHECKING,
    Any,
    Concatenate,
    Literal,
    NamedTuple,
    ParamSpec,
    Self,
    TypeAlias,
    TypeVar,
    dataclass_transform,
)

from glscluster.errors import OptionError

if TYPE_CHECKING:
    from numpy.typing import ArrayLike

    from glscluster.image.formats.stacks import Stack

Source: TypeAlias = "str | os.PathLike[str] | bytes | ArrayLike | Stack"

AUTO = "auto"
MAX_CLUSTERS = 256  # The entries of a PNG's palette.
MAX_SEED = 2**63 - 1

Group = TypeVar("Group", bound="Options")
First = TypeVar("First")
Returned = TypeVar("Returned")
Keywords = ParamSpec("Keywords")


class Kind(NamedTuple):
    """A kind of value: how it is checked, and how it is typed after a flag."""

    metavar: str
    check: Callable[[str, Any], Any] | None = None  # From a name and a value to the value to keep.
    parse: Callable[[str], Any] = str  # Raises ValueError for text that is not like `example`.
    example: str = ""
    repeated: Literal["refused", "joined", "listed"] = "refused"  # If the flag is given again.
    completions: tuple[str, ...] = ()


class Declaration(NamedTuple):
    """The arguments of `option`."""

    default: Any
    kind: Kind
    help: str
    flags: str | None
    default_text: str | None
    section: str | None
    in_python: str


def option(
    default: Any,
    kind: Kind,
    help: str,
    *,
    flags: str | None = None,
    default_text: str | None = None,
    section: str | None = None,
    in_python: str = "",
) -> Any:
    """Declare a field of an `Options` class as something that users can set.

    `flags`, such as "-o --output", replaces the flag that follows from the field's name.
    `default_text` describes a default that is not a plain value. `section` moves the flag from
    its class's section of the help. `in_python` is added to the keyword's help, but not the flag's.
    """
    declaration = Declaration(default, kind, help, flags, default_text, section, in_python)
    metadata = {"declaration": declaration}
    if isinstance(default, dict):  # Which a dataclass refuses as a default.
        return field(default_factory=lambda: default, metadata=metadata)
    return field(default=default, metadata=metadata)


@dataclass_transform(frozen_default=True)
def option_group(*, kw_only: bool = False) -> Callable[[type[Group]], type[Group]]:
    """Make a class of `Options` a dataclass.

    It inherits its methods, since generating them for each group would slow every command's start.
    """

    def decorate(group: type[Group]) -> type[Group]:
        group.__doc__ = group.__doc__ or group.__name__  # Or `dataclass` would slowly write one.
        return dataclass(kw_only=kw_only, init=False, eq=False, repr=False)(group)

    return decorate


@option_group(kw_only=True)
class Options:
    """A frozen group of options. A function or a command inherits from the groups that it takes.

    A subclass's `section` titles its own flags in the help. Checks that involve several options go
    in `__post_init__`, after a call to this one.
    """

    given: frozenset[str] = frozenset()  # The options that the user named in this call.

    def __init__(self, *positional: Any, **keywords: Any) -> None:
        if positional:
            keywords = dict(**self.signature().bind(*positional).arguments, **keywords)
        if unknown := keywords.keys() - self._defaults().keys():
            raise TypeError(f"{type(self).__name__} has no option {min(unknown)!r}")
        vars(self).update(self._defaults(), **keywords)
        self.__post_init__()

    def __post_init__(self) -> None:
        values = vars(self)
        for name, declaration in self.declared().items():
            if values[name] is not declaration.default and declaration.kind.check:
                values[name] = declaration.kind.check(name, values[name])

    def __setattr__(self, name: str, value: Any) -> None:
        raise dataclasses.FrozenInstanceError(f"cannot assign to field {name!r}")

    def __eq__(self, other: object) -> bool:
        return type(other) is type(self) and self._values() == other._values()

    def __hash__(self) -> int:
        return hash(tuple(self._values().values()))

    def __repr__(self) -> str:
        return f"{type(self).__name__}({self._values()})"

    @classmethod
    @functools.cache
    def declared(cls) -> Mapping[str, Declaration]:
        """Return the options that users can set, with a class's own before those it inherits."""
        fields = {each.name: each for each in dataclasses.fields(cls) if each.metadata}
        found = {}
        for owner in cls.__mro__:
            for name in inspect.get_annotations(owner):
                if name in fields:
                    declaration = fields.pop(name).metadata["declaration"]
                    section = declaration.section or vars(owner).get("section")
                    found[name] = declaration._replace(section=section)
        return found

    @classmethod
    def signature(cls) -> inspect.Signature:
        """Return the parameters that make this group: any positional ones, and then keywords."""
        parameters = []
        for name, declaration in cls.declared().items():
            own = cls.__dataclass_fields__[name]
            kind = Parameter.KEYWORD_ONLY if own.kw_only else Parameter.POSITIONAL_OR_KEYWORD
            parameters.append(
                Parameter(name, kind, default=declaration.default, annotation=own.type)
            )
        return inspect.Signature(sorted(parameters, key=lambda parameter: parameter.kind))

    @classmethod
    def like(cls, name: str, **changes: Any) -> Any:
        """Declare one of this group's options again, perhaps with other arguments to `option`."""
        declaration = cls.__dataclass_fields__[name].metadata["declaration"]
        return option(**declaration._asdict() | changes)

    @classmethod
    def asked(cls, keywords: Mapping[str, Any]) -> Self:
        """Make the options as a user gave them in this call, not as a stored file has them."""
        return cls(**keywords, given=frozenset(keywords))

    def only(self, group: type[Group]) -> Group:
        """Return the part of these options that they inherit from `group`."""
        names = group.__dataclass_fields__
        part = object.__new__(group)  # The values are checked already.
        values = vars(self)
        vars(part).update({n: values[n] for n in names}, given=self.given.intersection(names))
        return part

    def inheriting(self, earlier: Mapping[str, Any]) -> Self:
        """Return these options, with those that were not given taken from a stored file."""
        names = (earlier.keys() & vars(self).keys()) - self.given - {"plugins"}
        return dataclasses.replace(self, **{n: earlier[n] for n in names}) if names else self

    def changes(self, *, without: Iterable[str] = ()) -> dict[str, Any]:
        """Return the options that differ from their defaults, as plain JSON.

        Stored files hold only these, so a release that adds an option changes none of them.
        """
        defaults = type(self)()._values()
        names = sorted(defaults.keys() - set(without))
        changed = {n: getattr(self, n) for n in names if getattr(self, n) != defaults[n]}
        return json.loads(json.dumps(changed, default=str))

    @classmethod
    @functools.cache
    def _defaults(cls) -> Mapping[str, Any]:
        return {
            each.name: each.default_factory() if callable(each.default_factory) else each.default
            for each in dataclasses.fields(cls)
        }

    def _values(self) -> dict[str, Any]:
        return {name: getattr(self, name) for name in self._defaults() if name != "given"}


def with_keywords_of(
    group: Callable[Keywords, Group],
) -> Callable[
    [Callable[[First, Group], Returned]], Callable[Concatenate[First, Keywords], Returned]
]:
    """Turn `function(first, options)` into one that takes each of the options as a keyword.

    Editors and `help()` show the keywords. They are described where the docstring has `{options}`.
    """
    options: Any = group
    declared = options.declared()
    keywords = options.signature().parameters.values()

    def decorate(function: Callable[[First, Group], Returned]) -> Any:
        own = inspect.signature(function)
        first, _ = own.parameters.values()
        signature = own.replace(parameters=[first, *keywords])

        @functools.wraps(function)
        def with_keywords(*positional: Any, **named: Any) -> Returned:
            if unknown := named.keys() - declared.keys() - {first.name}:
                known = ", ".join(declared)
                raise OptionError(f"there is no option {min(unknown)!r}; choose from {known}")
            given = signature.bind(*positional, **named).arguments
            return function(given.pop(first.name), options.asked(given))

        described = "\n".join(_described(each, declared[each.name]) for each in keywords)
        with_keywords.__doc__ = (inspect.getdoc(function) or "").replace("{options}", described)
        with_keywords.__signature__ = signature  # type: ignore[attr-defined]
        return with_keywords

    return decorate


def _described(keyword: Parameter, declaration: Declaration) -> str:
    """Describe a keyword in the NumPy style: its choices or its type, its default and its help."""
    choices = declaration.kind.completions
    if declaration.kind.metavar == "|".join(choices) and choices:
        accepted = f"{{{', '.join(map(repr, choices))}}}"
    else:  # Without the names of modules, and the quotes of a forward reference.
        accepted = re.sub(r"\b(\w+\.)+|^'|'$", "", inspect.formatannotation(keyword.annotation))
    default = declaration.default_text or repr(keyword.default)
    text = textwrap.fill(f"{declaration.help} {declaration.in_python}", 88, break_on_hyphens=False)
    return f"{keyword.name} : {accepted}, default {default}\n{textwrap.indent(text, '    ')}"


def integer(lowest: int, highest: int) -> Kind:
    """Make the kind for a whole number in this range."""
    return Kind("N", partial(whole_number, lowest=lowest, highest=highest), int)


def integer_or_auto(lowest: int, highest: int) -> Kind:
    """Make the kind for "auto" or a whole number in this range."""

    def check(name: str, value: Any) -> int | str:
        if isinstance(value, str) and value == AUTO:
            return AUTO
        return whole_number(name, value, lowest, highest, ", or auto")

    def parse(text: str) -> int | str:
        return AUTO if text.strip().lower() == AUTO else int(text)

    return Kind("N|auto", check, parse, "8 or auto")


def number(lowest: float, highest: float, metavar: str = "N") -> Kind:
    """Make the kind for any number in this range."""
    return Kind(metavar, partial(real_number, lowest=lowest, highest=highest), float)


def several_numbers(metavar: str, example: str) -> Kind:
    """Make the kind for as many finite numbers as `metavar` has parts between commas."""
    count = len(metavar.split(","))

    def check(name: str, values: Any) -> tuple[float, ...]:
        if (
            not isinstance(values, Collection)
            or len(values) != count
            or not all(isinstance(each, numbers.Real) and math.isfinite(each) for each in values)
        ):
            raise OptionError(f"`{name}=` must be {count} finite numbers, not {_short(values)}")
        return tuple(map(float, values))

    return Kind(metavar, check, lambda text: tuple(map(float, text.split(","))), example)


def choice(values: Iterable[str]) -> Kind:
    """Make the kind for one of these words."""
    choices = tuple(values)
    return Kind("|".join(choices), partial(one_of, choices=choices), str.lower, completions=choices)


def comma_list(metavar: str, check: Callable[[str, Any], Any] | None = None) -> Kind:
    """Make the kind for text with commas. Giving its flag again adds to the list."""
    return Kind(metavar, check, repeated="joined")


def path(metavar: str = "PATH") -> Kind:
    """Make the kind for a file or folder."""
    return Kind(metavar, parse=Path)


def whole_number(name: str, value: Any, lowest: int, highest: int, also: str = "") -> int:
    """Check that the option `name` is a whole number in range. `also` names what else it takes."""
    is_whole = isinstance(value, numbers.Integral) and not isinstance(value, bool)
    if not is_whole or not lowest <= value <= highest:
        span = f"from {lowest:,} to {highest:,}"
        raise OptionError(f"`{name}=` must be a whole number {span}{also}, not {_short(value)}")
    return int(value)


def real_number(name: str, value: Any, lowest: float, highest: float) -> float:
    """Check that the option `name` is a number in this range."""
    if not isinstance(value, numbers.Real) or not lowest <= float(value) <= highest:
        span = f"from {lowest:g} to {highest:g}"
        raise OptionError(f"`{name}=` must be a number {span}, not {_short(value)}")
    return float(value)


def one_of(name: str, value: Any, choices: Collection[str]) -> str:
    """Check that the option `name` is one of the `choices`."""
    if not isinstance(value, str) or value not in choices:
        raise OptionError(f"`{name}=` must be one of {', '.join(choices)}, not {_short(value)}")
    return value


def _check_switch(name: str, value: Any) -> bool:
    if not isinstance(value, bool):
        raise OptionError(f"`{name}=` must be True or False, not {_short(value)}")
    return value


# Its flag takes no value. One that is on by default gets --no-NAME.
SWITCH = Kind("", _check_switch)


def listed(value: Any) -> list[Any]:
    """Return the items of a collection or of text with commas, or else the one value."""
    if isinstance(value, str):
        return [item.strip() for item in value.split(",") if item.strip()]
    return list(value) if isinstance(value, Iterable) else [value]


NUMBER_OR_RANGE = re.compile(r"(\d{1,12})\s*-?\s*(\d{0,12})")


def number_list(name: str, value: Any, lowest: int, highest: int, most: int) -> tuple[int, ...]:
    """Return up to `most` whole numbers from one, a collection, or text like "4,3,2" or "1-6"."""
    found: list[int] = []
    items = value[: most + 1] if isinstance(value, range) else listed(value)
    for item in items:
        span = NUMBER_OR_RANGE.fullmatch(item) if isinstance(item, str) else None
        if span is None:
            found.append(whole_number(name, item, lowest, highest))
            continue
        first = whole_number(name, int(span[1]), lowest, highest)
        last = whole_number(name, int(span[2] or first), lowest, highest)
        if first > last:
            raise OptionError(f"`{name}=` must run from low to high, not {item}")
        found += range(first, last + 1)[: most + 1]
    if not 1 <= len(found) <= most:
        raise OptionError(f"`{name}=` must name 1 to {most:,} numbers")
    return tuple(found)


def parse_hex(text: str) -> tuple[int, ...] | None:
    """Return the channels of `#ff8800`, `FF8800`, `0xff8800`, `#f80` or `#ff880080`."""
    match = re.fullmatch(r"(?:#|0x)?([0-9a-f]{3}|[0-9a-f]{6}|[0-9a-f]{8})", text.strip(), re.I)
    if match is None:
        return None
    digits = match[1] if len(match[1]) > 3 else "".join(2 * digit for digit in match[1])
    return tuple(bytes.fromhex(digits))


def folded(name: object) -> str:
    """Return one spelling for names that differ only in case or in how accents are stored."""
    return unicodedata.normalize("NFC", str(name)).casefold()


def _short(value: Any) -> str:
    """Quote a wrong value in a message."""
    return " ".join(repr(value).split())[:60]


@option_group(kw_only=True)
class ThreadOptions(Options):
    """The options of every function and command."""

    section = "Running"

    jobs: int | None = option(
        None,
        Kind("N", parse=int),
        "The cores to use. It never changes a result.",
        flags="-j --jobs",
        default_text="all",
    )


@option_group(kw_only=True)
class TerminalOptions(ThreadOptions):
    """The options of every command."""

    section = "Running"

    format: str = option(
        "table", choice(["table", "json", "csv", "markdown", "latex"]), "What to print."
    )


def verbose_option() -> Any:
    """Declare -v, for a command that chooses k."""
    meaning = "Show the mixture's score for each number of classes."
    return option(False, SWITCH, meaning, flags="-v --verbose")
