"""The user's own optimisers. Code is loaded here alone, and only from what a call names."""

import functools
import importlib
import re
import sys
import traceback
import types
from collections.abc import Collection, Iterator, Mapping
from contextlib import contextmanager, redirect_stdout
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Literal

from glscluster.errors import GlsclusterError, OptionError, one_line, printable
from glscluster.options.checks import listed
from glscluster.options.fingerprints import of_files, of_object, of_text

GUIDED = "gls-"
Kind = Literal["function", "class", "mealpy"]


@dataclass(frozen=True)
class Address:
    """Where a worker finds the code. A file's text travels along, so it need not see the file."""

    home: str
    name: str
    folder: str  # Of the modules that it may import.
    text: bytes | None = field(default=None, repr=False)

    def load(self) -> Any:
        if self.home != "mealpy":
            if not hasattr(module := self.module(), self.name):
                raise OptionError(f"{printable(self.home)} has nothing called {self.name}")
            return getattr(module, self.name)
        if self.name not in (classes := _mealpy_classes()):
            alike = [name for name in classes if self.name.lower() in name.lower()][:6]
            advice = f"; it has {', '.join(alike)}" if alike else ", such as OriginalGWO"
            raise OptionError(f"{self.name} is not one of mealpy's optimisers{advice}")
        return classes[self.name]

    def module(self) -> types.ModuleType:
        if self.folder not in sys.path:
            sys.path.append(self.folder)
        with _loading(self.home):
            if self.text is None:
                return importlib.import_module(self.home)
            return _run_file(str(Path(self.folder, Path(self.home).name)), self.text)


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
            plain = item.strip().lower()
            names.append(plain if plain in built_in else item.strip())
            continue
        prefix, name, plugin = _from_text(item) if isinstance(item, str) else _from_object(item)
        name = str(label or name)
        if not re.fullmatch(r"\w[\w-]{0,59}", name) or name.startswith(GUIDED):
            raise OptionError(f"{name!r} cannot be a method's name; use letters, digits, _ and -")
        if name in built_in or plugins.setdefault(name, plugin) != plugin:
            raise OptionError(
                f"two methods are called {name}; label one, as in other=mine.py:{name} "
                'or, in Python, {"other": function}'
            )
        names.append(prefix + name)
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


def _from_text(text: str) -> tuple[str, str, Plugin]:
    """[LABEL=][gls-]FILE.py:NAME, or a module in place of the file."""
    home, _, name = (part.strip() for part in text.rpartition(":"))
    label, is_guided = None, name.startswith(GUIDED)
    if not Path(home).is_file() and (match := re.fullmatch(r"(?:([\w-]+)=)?(gls-)?(.*)", home)):
        label, is_guided, home = match[1], is_guided or bool(match[2]), match[3]
    name = name.removeprefix(GUIDED)
    if home.endswith(".py"):
        try:
            path = Path(home).expanduser().absolute()
            address = Address(home, name, str(path.parent), path.read_bytes())
        except OSError as error:
            raise OptionError(f"{printable(home)}: {str(error.strerror).lower()}") from error
    elif re.fullmatch(r"\w+(\.\w+)*", home):
        address = Address(home, name, str(Path.cwd()))
    else:
        raise OptionError(f"{text!r} must be like mine.py:search or package.module:search")
    code = address.load()
    module = sys.modules[code.__module__] if home == "mealpy" else address.module()
    plugin = Plugin(_kind_of(code, name), of_text(name, of_files(module, code)), address)
    return GUIDED * is_guided, label or name, plugin


def _from_object(code: Any) -> tuple[str, str, Plugin]:
    inner = code.func if isinstance(code, functools.partial) else code
    name = getattr(inner, "__name__", type(inner).__name__).strip("<>")
    return "", name, Plugin(_kind_of(code, repr(code)[:60]), of_object(code), code)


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


@functools.cache
def _run_file(path: str, text: bytes) -> types.ModuleType:
    module = types.ModuleType(f"glscluster_plugin_{of_text(path, text)[:12]}")
    module.__file__ = path
    sys.modules[module.__name__] = module  # Dataclasses look for it there.
    exec(compile(text, path, "exec"), vars(module))
    return module


@functools.cache
def _mealpy_classes() -> dict[str, type]:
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
