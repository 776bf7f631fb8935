"""Digests of the user's code, by which a study knows that an optimiser has changed."""

import dis
import functools
import hashlib
import itertools
import sys
import types
from collections.abc import Iterator
from contextlib import suppress
from typing import Any

PLAIN = (str, bytes, int, float, complex, types.NoneType)


def of_text(*parts: object) -> str:
    return hashlib.sha256(repr(parts).encode()).hexdigest()


def of_object(code: object) -> str:
    """For code with no file, as in a notebook: its instructions, and the values that they use."""
    return of_text(*_parts(code, set()))


def _parts(value: Any, seen: set[int]) -> Iterator[object]:
    if isinstance(value, PLAIN):
        yield value
    elif isinstance(value, tuple):
        for each in value:
            yield from _parts(each, seen)
    elif id(value) not in seen:
        seen.add(id(value))
        yield from _parts(_contents(value), seen)


def _contents(value: Any) -> tuple[Any, ...]:
    if isinstance(value, list | dict):
        return tuple(value.items() if isinstance(value, dict) else value)
    if hasattr(value, "dtype") and not isinstance(value, type):
        return str(value.dtype), value.tobytes() if hasattr(value, "tobytes") else None
    if isinstance(value, functools.partial):
        return value.func, value.args, value.keywords
    if isinstance(value, types.CodeType):
        return value.co_code, value.co_names, value.co_consts
    if isinstance(value, types.MethodType):
        return value.__func__, value.__self__
    if _is_installed(value):
        name = getattr(value, "__name__", type(value).__name__)
        return name, getattr(value, "parameters", None)  # Those of one of mealpy's optimisers.
    if isinstance(value, types.FunctionType):
        return value.__code__, value.__defaults__, value.__kwdefaults__, *_used_by(value)
    members = getattr(value, "__dict__", {}).items()
    own = [
        each
        for each in members
        if not each[0].startswith("__") or each[0] in ("__init__", "__call__")
    ]
    return *own, value.__bases__ if isinstance(value, type) else type(value)


def _used_by(function: types.FunctionType) -> Iterator[Any]:
    """Its globals and closure, less the counters that it sets and the logs that it appends to."""
    steps = list(_instructions(function.__code__))
    changed = {step.argval for step in steps if step.opname in ("STORE_GLOBAL", "STORE_DEREF")}
    pairs = itertools.pairwise(steps)
    changed |= {one.argval for one, other in pairs if other.argval in ("append", "extend")}
    names = list(dict.fromkeys(step.argval for step in steps if isinstance(step.argval, str)))
    values = {name: function.__globals__[name] for name in names if name in function.__globals__}
    for name, cell in zip(function.__code__.co_freevars, function.__closure__ or (), strict=True):
        with suppress(ValueError):  # It is not yet bound.
            values[name] = cell.cell_contents
    for value in (value for name, value in values.items() if name not in changed):
        is_own_module = isinstance(value, types.ModuleType) and not _is_installed(value)
        yield tuple(map(vars(value).get, names)) if is_own_module else value


def _instructions(code: types.CodeType) -> Iterator[dis.Instruction]:
    yield from dis.get_instructions(code)
    for inner in code.co_consts:
        if isinstance(inner, types.CodeType):
            yield from _instructions(inner)


def _is_installed(value: Any) -> bool:
    """Whether it is a library's, Python's or ours, and so stands for itself by name."""
    name = (
        value.__name__
        if isinstance(value, types.ModuleType)
        else getattr(value, "__module__", None)
    )
    top = str(name or type(value).__module__).partition(".")[0]
    if isinstance(value, types.FunctionType) and "__file__" not in value.__globals__:
        return False
    is_library = "-packages" in (getattr(sys.modules.get(top), "__file__", None) or "")
    return top != "__main__" and (is_library or top in (*sys.stdlib_module_names, "glscluster"))
