"""The user's own optimisers. Code is loaded here alone, and only from what a call names."""

import functools
import importlib.util
import inspect
import re
import sys
import traceback
import types
from collections.abc import Collection, Iterator, Mapping
from contextlib import contextmanager, redirect_stdout, suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Literal

from glscluster.errors import GlsclusterError, OptionError, one_line, printable
from glscluster.optimizers.fingerprints import of_object, of_text
from glscluster.optimizers.user_code import UserCode
from glscluster.options import listed

GUIDED = "gls-"
Kind = Literal["function", "class", "mealpy"]


@dataclass(frozen=True)
class Address:
    """Where any process finds the code."""

    home: UserCode | None  # `None` for mealpy.
    name: str

    def load(self) -> Any:
        if self.home is None:
            return _mealpy_class(self.name)
        with _loading(self.home.name):
            module = self.home.module()
        if not hasattr(module, self.name):
            raise OptionError(f"{printable(self.home.name)} has nothing called {self.name}")
        return getattr(module, self.name)


@dataclass(frozen=True)
class Plugin:
    """Stored files hold only its `str`, from which nothing can be loaded."""

    kind: Kind
    fingerprint: str
    code: Any = field(default=None, compare=False)  # An `Address` or the object; `None` if stored.

    def __str__(self) -> str:
        return f"{self.kind} {self.fingerprint}"

    @classmethod
    def stored(cls, text: str) -> "Plugin":
        kind, fingerprint = text.split()
        return cls(kind, fingerprint)  # type: ignore[arg-type]

    def load(self) -> Any:
        return self.code.load() if isinstance(self.code, Address) else self.code


def named_methods(given: Any, built_in: Collection[str]) -> tuple[list[str], dict[str, Plugin]]:
    """The name of each method that a user asked for, and the plug-ins among them."""
    names, plugins = [], dict[str, Plugin]()
    is_labelled = isinstance(given, Mapping)
    for label, item in given.items() if is_labelled else ((None, each) for each in listed(given)):
        if isinstance(item, str) and ":" not in item:
            if item.strip().endswith(".py"):
                raise OptionError(f"name the function or class in it too, as in {item}:search")
            if label not in (None, item):
                raise OptionError(f"only your own optimisers take labels; write {item!r}: {item!r}")
            plain = item.strip().lower()
            names.append(plain if plain in built_in else item.strip())
            continue
        shown, plugin = _from_text(item) if isinstance(item, str) else _from_object(item)
        is_guided = shown.startswith(GUIDED) or str(label).startswith(GUIDED)
        name = str(label or shown).removeprefix(GUIDED)
        if not re.fullmatch(r"\w[\w-]{0,59}", name):
            raise OptionError(f"{name!r} cannot be a method's name; use letters, digits, _ and -")
        if name in built_in or plugins.setdefault(name, plugin) != plugin:
            raise OptionError(
                f"two methods are called {name}; label one, as in other=mine.py:{name} "
                'or, in Python, {"other": function}'
            )
        names.append(GUIDED + name if is_guided else name)
    return names, plugins


def failure_of(error: BaseException) -> str:
    """What went wrong in the user's code, and the last line of it that was reached."""
    frames = traceback.extract_tb(error.__traceback__)
    outside = [each for each in frames if not re.search(r"^<frozen|importlib", each.filename)]
    outside = [
        each for each in outside if Path(__file__).parents[1] not in Path(each.filename).parents
    ]
    last = next((each for each in outside[::-1] if "-packages" not in each.filename), None)
    last = last or (outside[-1] if outside else None)
    where = f" ({printable(Path(last.filename).name)}, line {last.lineno})" if last else ""
    kind = "" if isinstance(error, GlsclusterError) else f"{type(error).__name__}: "
    return f"{kind}{one_line(error)}{where}"


def _from_text(text: str) -> tuple[str, Plugin]:
    """[LABEL=][gls-]FILE.py:NAME, or a module in place of the file."""
    home, _, name = (part.strip() for part in text.rpartition(":"))
    label, prefix = None, None
    if not Path(home).is_file() and (match := re.fullmatch(r"(?:([\w-]+)=)?(gls-)?(.*)", home)):
        label, prefix, home = match.groups()
    is_guided = any(str(each).startswith(GUIDED) for each in (label, prefix, name))
    address = Address(_home_of(home), name.removeprefix(GUIDED))
    code, digest = address.load(), address.home and address.home.digest
    if not home.endswith(".py"):  # It may be installed anywhere.
        digest = of_text(digest, _source_of(code))
    plugin = Plugin(_kind_of(code, address.name), of_text(address.name, digest), address)
    shown = (label or name).removeprefix(GUIDED)
    return GUIDED + shown if is_guided else shown, plugin


def _home_of(typed: str) -> UserCode | None:
    if typed == "mealpy":
        return None
    try:
        if typed.endswith(".py"):
            return UserCode.of_file(Path(typed).expanduser().absolute())
        if re.fullmatch(r"\w+(\.\w+)*", typed):
            return UserCode.of_module(typed)
    except OSError as error:
        raise OptionError(f"{printable(typed)}: {str(error.strerror).lower()}") from error
    raise OptionError(f"{typed!r} is neither a .py file nor a module, as in mine.py:search")


def _source_of(code: Any) -> str | None:
    """The text of the module that defines it."""
    with suppress(OSError, TypeError):
        return inspect.getsource(inspect.getmodule(code))  # type: ignore[arg-type]
    return None


def _from_object(code: Any) -> tuple[str, Plugin]:
    inner = code.func if isinstance(code, functools.partial) else code
    name = getattr(inner, "__name__", type(inner).__name__).strip("<>")
    return name, Plugin(_kind_of(code, repr(code)[:60]), of_object(code), code)


def _kind_of(code: Any, name: str) -> Kind:
    if hasattr(code, "generations"):
        return "class"
    if hasattr(code, "solve") and hasattr(code, "evolve"):
        return "mealpy"
    if callable(code) and not isinstance(code, type):
        return "function"
    raise OptionError(
        f"{name} is no optimiser: write a function of (score, lower, upper, evaluations, rng), "
        "or a class with a method generations(search, population)"
    )


def _mealpy_class(name: str) -> type:
    if name not in (classes := _mealpy_classes()):
        alike = [each for each in classes if name.lower() in each.lower()][:6]
        advice = f"; it has {', '.join(alike)}" if alike else ", such as OriginalGWO"
        raise OptionError(f"{name} is not one of mealpy's optimisers{advice}")
    return classes[name]


@functools.cache
def _mealpy_classes() -> dict[str, type]:
    if importlib.util.find_spec("mealpy") is None:
        # It is no extra of ours, since it asks for an older NumPy than it needs.
        raise OptionError("mealpy is missing: pip install pandas; pip install --no-deps mealpy")
    with _loading("mealpy"):
        mealpy = importlib.import_module("mealpy")
    modules = (each for each in vars(mealpy).values() if isinstance(each, types.ModuleType))
    return {
        name: each
        for module in modules
        for name, each in vars(module).items()
        if isinstance(each, type) and mealpy.Optimizer in each.__mro__[1:]
    }


@contextmanager
def _loading(home: str) -> Iterator[None]:
    try:
        with redirect_stdout(sys.stderr):  # Standard output is for results.
            yield
    except (Exception, SystemExit) as error:
        raise OptionError(f"{printable(home)} cannot be loaded: {failure_of(error)}") from error
