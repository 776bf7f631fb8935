"""Finding, and importing, a user's file or module together with the modules beside it."""

import ast
import functools
import importlib
import sys
import threading
import types
from collections import defaultdict
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path

from glscluster.optimizers.fingerprints import of_text

_lock = threading.RLock()
_in_use: list["UserCode"] = []  # The one whose neighbours `import` finds, if any.
_imported: dict["UserCode", dict[str, types.ModuleType]] = defaultdict(dict)


@dataclass(frozen=True)
class UserCode:
    """A file's text travels along, so a worker need not see the file."""

    name: str  # Of the file, or of the module.
    folder: str
    text: bytes | None = field(repr=False)  # `None` for a module.
    neighbours: tuple[str, ...]  # The modules in `folder` that it imports, directly or not.
    digest: str

    @classmethod
    def of_file(cls, path: Path) -> "UserCode":
        text = path.read_bytes()
        texts = _neighbours(path.parent, list(_imports_in(text, "")))
        return cls(path.name, str(path.parent), text, tuple(texts), _digest({"": text} | texts))

    @classmethod
    def of_module(cls, name: str) -> "UserCode":
        texts = _neighbours(Path.cwd(), [name])
        return cls(name, str(Path.cwd()), None, tuple(texts), _digest(texts))

    def module(self) -> types.ModuleType:
        with _lock:
            self._take_over_imports()
            if self.text is None:
                return importlib.import_module(self.name)
            return _run_file(self)

    def _take_over_imports(self) -> None:
        """Two optimisers may have helpers of one name, and a helper may have been edited."""
        if _in_use == [self] and self.folder in sys.path:
            return
        for other in _in_use:
            loaded = (name for name in other.neighbours if name in sys.modules)
            _imported[other] = {name: sys.modules.pop(name) for name in loaded}
            with suppress(ValueError):
                sys.path.remove(other.folder)
        for name in self.neighbours:
            sys.modules.pop(name, None)
        sys.modules.update(_imported[self])
        sys.path.insert(0, self.folder)
        importlib.invalidate_caches()
        _in_use[:] = [self]


@functools.cache
def _run_file(code: UserCode) -> types.ModuleType:
    module = types.ModuleType(f"glscluster_plugin_{code.digest[:12]}")
    module.__file__ = str(Path(code.folder, code.name))
    sys.modules[module.__name__] = module  # Dataclasses look for it there.
    exec(compile(code.text or b"", module.__file__, "exec"), vars(module))
    return module


def _neighbours(folder: Path, wanted: list[str]) -> dict[str, bytes]:
    """By name, the text of each of these modules that is in the folder, and of what they import."""
    texts: dict[str, bytes] = {}
    while wanted:
        parts = (name := wanted.pop()).split(".")
        if name in texts or not all(parts) or parts[0] == "glscluster":
            continue
        wanted.append(package := name.rpartition(".")[0])
        plain, inner = (
            folder.joinpath(*parts).with_suffix(".py"),
            folder.joinpath(*parts, "__init__.py"),
        )
        if inner.is_file() or plain.is_file():
            texts[name] = (inner if inner.is_file() else plain).read_bytes()
            wanted += _imports_in(texts[name], name if inner.is_file() else package)
    return texts


def _imports_in(text: bytes, package: str) -> Iterator[str]:
    """Whatever may be a module that it imports, also inside functions."""
    try:
        nodes = ast.walk(ast.parse(text))
    except (SyntaxError, ValueError):  # Loading it will say so.
        return
    for node in nodes:
        if isinstance(node, ast.Import):
            yield from (each.name for each in node.names)
        elif isinstance(node, ast.ImportFrom):
            base = package.rsplit(".", node.level - 1)[0] if node.level else ""
            yield from (
                ".".join(filter(None, (base, node.module, each.name))) for each in node.names
            )


def _digest(texts: dict[str, bytes]) -> str:
    return of_text(sorted((name, text.replace(b"\r\n", b"\n")) for name, text in texts.items()))
