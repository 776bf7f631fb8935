"""Digests of the user's code, by which a study knows that an optimiser has changed."""

import functools
import hashlib
import inspect
import types
from collections.abc import Iterator
from pathlib import Path
from typing import Any

PLAIN = (str, bytes, int, float, complex, types.NoneType)


def of_text(*parts: object) -> str:
    return hashlib.sha256(repr(parts).encode()).hexdigest()


def of_files(module: types.ModuleType, code: object) -> str:
    """Of the module's file, of the one that defines `code`, and of those beside that they use."""
    texts, waiting = {}, [module, inspect.getmodule(code)]
    folders = {path.parent for each in waiting if (path := _file_of(each))}
    while waiting:
        path = _file_of(each := waiting.pop())
        if path and path not in texts and not folders.isdisjoint(path.parents[:2]):
            texts[path] = path.read_bytes().replace(b"\r\n", b"\n")
            waiting += [inspect.getmodule(used) for used in list(vars(each).values())]
    return of_text(sorted(texts.values()))


def of_object(code: object) -> str:
    """For code with no file, as in a notebook: its instructions, constants and helpers."""
    return of_text(*_parts(code, getattr(code, "__module__", None), set()))


def _file_of(module: types.ModuleType | None) -> Path | None:
    """Our own code does not count: a checkout may lie beside the user's file."""
    name = getattr(module, "__file__", None)
    is_ours = getattr(module, "__name__", "").partition(".")[0] == "glscluster"
    return Path(name) if name and not is_ours and Path(name).is_file() else None


def _parts(value: Any, home: str | None, seen: set[int]) -> Iterator[object]:
    """Lists and dictionaries are left out, since they are often logs that grow as it runs."""
    if isinstance(value, PLAIN):
        yield value
    elif isinstance(value, tuple):
        for each in value:
            yield from _parts(each, home, seen)
    elif id(value) not in seen:
        seen.add(id(value))
        home = home if len(seen) > 2 else getattr(getattr(value, "func", value), "__module__", home)
        yield from _parts(_contents(value, home, is_first=len(seen) == 1), home, seen)


def _contents(value: Any, home: str | None, *, is_first: bool) -> tuple[Any, ...]:
    if isinstance(value, functools.partial):
        return value.func, value.args, *sorted(value.keywords.items())
    if isinstance(value, types.CodeType):
        return value.co_code, value.co_names, value.co_consts
    if isinstance(value, types.MethodType):
        return value.__func__, value.__self__
    if not is_first and getattr(value, "__module__", None) != home:
        return ()
    if isinstance(value, types.FunctionType):
        used = tuple(value.__globals__.get(name) for name in _names_in(value.__code__))
        cells = tuple(cell.cell_contents for cell in value.__closure__ or ())
        return (
            value.__code__,
            value.__defaults__,
            *(value.__kwdefaults__ or {}).items(),
            used,
            cells,
        )
    own = tuple(
        each
        for each in getattr(value, "__dict__", {}).items()
        if each[0][:2] != "__" or callable(each[1])
    )
    return own, value.__bases__ if isinstance(value, type) else type(value)


def _names_in(code: types.CodeType) -> list[str]:
    inner = (each for each in code.co_consts if isinstance(each, types.CodeType))
    return [*code.co_names, *(name for each in inner for name in _names_in(each))]
