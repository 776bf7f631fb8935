"""Naming the user's own optimisers. Code is loaded only from what a call names, never a record."""

import functools
import importlib.util
import re
from collections.abc import Collection, Mapping
from dataclasses import dataclass
from pathlib import Path
from types import ModuleType
from typing import TYPE_CHECKING, Any

from glscluster.errors import OptionError, printable
from glscluster.files import reason
from glscluster.optimizers.catalogue import GUIDED
from glscluster.options import listed

if TYPE_CHECKING:
    from glscluster.optimizers.user_code import UserCode


@dataclass(frozen=True, eq=False)
class Plugin:
    """An optimiser that is not built in. Stored files hold only its `str`."""

    kind: str  # "function", "class" or "mealpy".
    digest: str | None = None  # Its name and a hash of its source. An object from Python has none.
    source: "UserCode | None" = None  # The file or module that holds it.
    code: Any = None  # Its name in `source`, or else the object itself. `None` once stored.

    def __str__(self) -> str:
        return f"{self.kind} {self.digest}" if self.digest else self.kind

    @property
    def is_installed(self) -> bool:
        """Whether it was named as mealpy:CLASS, and so changes only with an upgrade."""
        return self.source is None and self.digest is not None

    def load(self) -> Any:
        """Return the function, class or object."""
        return getattr(self.source.module(), self.code) if self.source else self.code

    def is_same_as(self, other: "Plugin") -> bool:
        """Return whether both name one function, class or object."""
        return self.digest == other.digest if self.digest else self.code is other.code


def named_methods(given: Any, built_in: Collection[str]) -> tuple[list[str], dict[str, Plugin]]:
    """Return the name of each method that a user asked for, and by name the plug-ins among them.

    `given` is one method, a list of them, or a mapping from labels to them. Each is a name,
    text such as "mine.py:search", or a function, class or object.
    """
    is_labelled = isinstance(given, Mapping)
    items = given.items() if is_labelled else [(None, item) for item in listed(given)]
    names: list[str] = []
    plugins: dict[str, Plugin] = {}
    for label, item in items:
        if isinstance(item, str) and ":" not in item:
            names.append(_plain_name(item, label, built_in))
            continue
        own_name, plugin = _from_text(item) if isinstance(item, str) else _from_object(item)
        name = str(label or own_name).removeprefix(GUIDED)
        if not re.fullmatch(r"\w[\w-]{0,59}", name):
            raise OptionError(f"{name!r} cannot be a method's name; use letters, digits, _ and -")
        if name in built_in or not plugins.setdefault(name, plugin).is_same_as(plugin):
            raise OptionError(
                f"two methods are called {name}; label one, as in other=mine.py:{name} "
                'or, in Python, {"other": function}'
            )
        is_guided = own_name.startswith(GUIDED) or str(label).startswith(GUIDED)
        names.append(GUIDED + name if is_guided else name)
    return names, plugins


def _plain_name(typed: str, label: str | None, built_in: Collection[str]) -> str:
    """Return the name of a built-in method, or of one that a stored study may know."""
    name = typed.strip()
    if name.endswith(".py"):
        raise OptionError(f"name the function or class in it too, as in {typed}:search")
    if label not in (None, typed):
        raise OptionError(f"only your own optimisers take labels; write {typed!r}: {typed!r}")
    return name.lower() if name.lower() in built_in else name


def _from_text(text: str) -> tuple[str, Plugin]:
    """Return the name and plug-in for `[LABEL=][gls-]FILE.py:NAME`, or the same with a module."""
    place, _, name = (part.strip() for part in text.rpartition(":"))
    label = ""
    prefix = ""
    if not Path(place).is_file() and (match := re.fullmatch(r"(?:([\w-]+)=)?(gls-)?(.*)", place)):
        label, prefix, place = match.groups("")
    is_guided = any(part.startswith(GUIDED) for part in (label, prefix, name))
    name = name.removeprefix(GUIDED)
    shown = (label or name).removeprefix(GUIDED)
    if place == "mealpy":
        plugin = Plugin("mealpy", digest=name, code=_mealpy_class(name))
    else:
        source = _user_code(place)
        if not hasattr(source.module(), name):
            raise OptionError(f"{printable(source.name)} has nothing called {name}")
        kind = _kind_of(getattr(source.module(), name), name)
        plugin = Plugin(kind, f"{name}:{source.digest()}", source, name)
    return (GUIDED + shown if is_guided else shown), plugin


def _user_code(place: str) -> "UserCode":
    """Return the file or module that was typed before the colon."""
    from glscluster.optimizers.user_code import UserCode

    if place.endswith(".py"):
        path = Path(place).expanduser().absolute()
        try:
            return UserCode(path.name, path.parent, path.read_bytes())
        except OSError as error:
            raise OptionError(f"{printable(place)}: {reason(error)}") from error
    if re.fullmatch(r"\w+(\.\w+)*", place):
        return UserCode(place, Path.cwd(), text=None)
    raise OptionError(f"{place!r} is neither a .py file nor a module, as in mine.py:search")


def _from_object(code: Any) -> tuple[str, Plugin]:
    """Return the name and plug-in for a function, class or object that was passed in Python."""
    inner = code.func if isinstance(code, functools.partial) else code
    name = getattr(inner, "__name__", type(inner).__name__).strip("<>")
    return name, Plugin(_kind_of(code, repr(code)[:60]), code=code)


def _kind_of(code: Any, name: str) -> str:
    """Return which of the three protocols an optimiser follows."""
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
    """Return mealpy's optimiser of this name."""
    from glscluster.optimizers.user_code import loading

    if importlib.util.find_spec("mealpy") is None:
        # It is no extra of ours, since it asks for an older NumPy than it needs.
        raise OptionError("mealpy is missing: pip install pandas; pip install --no-deps mealpy")
    with loading("mealpy"):
        import mealpy
    classes = {
        key: value
        for module in vars(mealpy).values()
        if isinstance(module, ModuleType)
        for key, value in vars(module).items()
        if isinstance(value, type) and mealpy.Optimizer in value.__mro__[1:]
    }
    if name not in classes:
        alike = [key for key in classes if name.lower() in key.lower()][:6]
        advice = f"; it has {', '.join(alike)}" if alike else ", such as OriginalGWO"
        raise OptionError(f"{name} is not one of mealpy's optimisers{advice}")
    return classes[name]
