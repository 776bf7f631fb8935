"""Compiled kernels on disk.

numba's own cache misses an edit to a callee in another file, fails for good on a damaged file, and
can serve old code after a full disk. Here a file's name says all that its code was made from, and
a checksum says that it is whole. If nothing can be stored, a kernel is only compiled again.
"""

import functools
import hashlib
import os
import pickle
import re
import sys
from collections.abc import Callable, Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any

CHECKSUM_BYTES = 32
IMPORT_ROOT = Path(__file__).parents[2]
KERNEL_IMPORT = re.compile(r"from (glscluster[\w.]*\.(?:kernels|jit)[\w.]*) import")


class KernelFiles:
    """The files of one kernel. Each holds a `variant`, which is a text that says what it is for."""

    def __init__(self, function: Callable[..., Any]) -> None:
        self._folder, file_name = os.path.split(function.__code__.co_filename)
        self._name = f"{file_name.removesuffix('.py')}.{function.__name__}"
        self._sources = None  # Without its sources, nothing would tell that a kernel has changed.
        with suppress(OSError):
            # Read on import: by the first call, an upgrade may have replaced them.
            self._sources = _sources_digest(function.__code__.co_filename)

    def load(self, variant: str) -> bytes | None:
        """Return the stored code, or `None` if no file has it whole."""
        for path in self._paths(variant):
            with suppress(OSError):
                stored = path.read_bytes()
                checksum, code = stored[:CHECKSUM_BYTES], stored[CHECKSUM_BYTES:]
                if hashlib.sha256(code).digest() == checksum:
                    return code
        return None

    def save(self, variant: str, code: bytes) -> None:
        """Store code in the first folder that takes it, and delete what came from other sources."""
        for path in self._paths(variant):
            with suppress(OSError):
                path.parent.mkdir(parents=True, exist_ok=True)
                for earlier in path.parent.glob(f"{self._name}.*.kernel"):
                    if f".{self._sources}." not in earlier.name:
                        earlier.unlink(missing_ok=True)
                unfinished = path.with_suffix(f".{os.getpid()}.kernel")
                try:
                    unfinished.write_bytes(hashlib.sha256(code).digest() + code)
                    unfinished.replace(path)
                finally:
                    unfinished.unlink(missing_ok=True)
                return

    def _paths(self, variant: str) -> Iterator[Path]:
        """Yield where the code may lie: in `NUMBA_CACHE_DIR`, or by its source or in the home."""
        if self._sources is None:
            return
        own_variant = _digest(variant, sys.implementation.cache_tag)
        name = f"{self._name}.{self._sources}.{own_variant}.kernel"
        own_folder = f"glscluster_{_digest(self._folder)}"
        if chosen := os.environ.get("NUMBA_CACHE_DIR"):
            yield Path(chosen, own_folder, name)
            return
        yield Path(self._folder, "__pycache__", name)
        with suppress(RuntimeError):  # There is no home.
            users = os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache"
            yield Path(users, "numba", own_folder, name)


class DispatcherCache:
    """Stands in for the cache of a numba function. Only this class uses numba's internals.

    Any failure, such as from a change in those, only means compiling again. `settings` are
    whatever else may change the code that numba makes.
    """

    def __init__(self, files: KernelFiles, settings: object) -> None:
        self._files = files
        self._settings = settings

    def load_overload(self, signature: Any, context: Any) -> Any:
        """Return the stored function for these types of argument, or `None`."""
        with suppress(Exception):
            from numba.core.compiler import CompileResult
            from numba.core.runtime import rtsys

            if code := self._files.load(self._variant(signature, context)):
                # All that loading needs. numba would import its whole compiler, and SciPy with it.
                rtsys.initialize(context)
                return CompileResult._rebuild(context, *pickle.loads(code))
        return None

    def save_overload(self, signature: Any, compiled: Any) -> None:
        """Store a compiled function, unless it holds addresses in this process."""
        with suppress(Exception):
            from numba.core.serialize import dumps

            if not compiled.library.has_dynamic_globals:
                variant = self._variant(signature, compiled.target_context)
                self._files.save(variant, dumps(compiled._reduce()))

    def _variant(self, signature: Any, context: Any) -> str:
        processor = context.codegen().magic_tuple()
        return repr((list(map(_spelled, signature)), processor, self._settings))


def _spelled(numba_type: Any) -> tuple[Any, ...]:
    """Return a type's name, with the names and types of its fields if it is a tuple."""
    items = map(_spelled, getattr(numba_type, "types", ()))
    return str(numba_type), getattr(numba_type, "fields", ()), *items


@functools.cache
def _sources_digest(source: str) -> str:
    """Return a digest of a kernel file and of those that it imports from."""
    text = Path(source).read_text("utf-8")
    imported = (f"{name.replace('.', os.sep)}.py" for name in KERNEL_IMPORT.findall(text))
    return _digest(text, *(_sources_digest(f"{IMPORT_ROOT}{os.sep}{each}") for each in imported))


def _digest(*parts: object) -> str:
    return hashlib.sha256("\0".join(map(str, parts)).encode(errors="replace")).hexdigest()[:16]
