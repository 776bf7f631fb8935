"""Compiled kernels on disk. This is the only file that relies on numba's internals.

numba's own cache keeps an index beside the code, and the two part ways when the disk fills. It
also misses a change to a callee in another file, and fails for good on a truncated file. Here a
file's name says all that its code was made from, and a checksum says that it is whole.
"""

import functools
import hashlib
import os
import pickle
import re
import sys
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any

import numba
from numba.core.caching import CompileResultCacheImpl, NullCache
from numba.core.runtime import rtsys
from numba.core.serialize import dumps

CHECKSUM_BYTES = 32
PACKAGES = Path(__file__).parents[2]
KERNEL_IMPORT = re.compile(r"^from (glscluster[\w.]*\.(?:kernels|jit)[\w.]*) import", re.MULTILINE)


@functools.cache
def _sources_digest(module: str) -> str:
    """Return a digest of a kernel file, those that it imports from, and the compiler's version."""
    source = (PACKAGES / f"{module.replace('.', '/')}.py").read_text("utf-8")
    imported = KERNEL_IMPORT.findall(source)
    parts = numba.__version__, sys.implementation.cache_tag, source, *map(_sources_digest, imported)
    return hashlib.sha256(repr(parts).encode()).hexdigest()[:12]


class KernelCache(NullCache):
    """Stores one function's compiled code: a file for each signature and processor."""

    def __init__(self, function: Callable[..., Any]) -> None:
        self._function = function
        self._module = function.__module__

    def load_overload(self, signature: Any, context: Any) -> Any:
        """Return the stored code for this signature, or `None` if it must be compiled."""
        # Any failure, a damaged file or a change in numba, only means compiling again.
        with suppress(Exception):
            stored = self._path(signature, context.codegen()).read_bytes()
            checksum = stored[:CHECKSUM_BYTES]
            code = stored[CHECKSUM_BYTES:]
            if hashlib.sha256(code).digest() == checksum:
                # All that loading needs. numba would import its whole compiler, and SciPy with it.
                rtsys.initialize(context)
                return self._numba_cache.rebuild(context, pickle.loads(code))
        return None

    def save_overload(self, signature: Any, compiled: Any) -> None:
        """Store compiled code, and delete what was compiled from other sources."""
        with suppress(Exception):  # A full or read-only disk is no reason to lose the result.
            path = self._path(signature, compiled.codegen)
            code = dumps(self._numba_cache.reduce(compiled))
            for earlier in path.parent.glob(f"{self._name}.*.kernel"):
                if _sources_digest(self._module) not in earlier.name:
                    earlier.unlink(missing_ok=True)
            unfinished = path.with_suffix(f".{os.getpid()}.kernel")
            unfinished.write_bytes(hashlib.sha256(code).digest() + code)
            unfinished.replace(path)

    @functools.cached_property
    def _numba_cache(self) -> Any:
        """numba's helper that finds a writable folder, and turns code into plain data and back."""
        return CompileResultCacheImpl(self._function)

    @property
    def _name(self) -> str:
        return f"{self._module.rpartition('.')[2]}.{self._function.__name__}"

    def _path(self, signature: Any, codegen: Any) -> Path:
        """Return the file for this signature, on this processor, from these sources."""
        variant = hashlib.sha256(repr((signature, codegen.magic_tuple())).encode()).hexdigest()[:16]
        name = f"{self._name}.{_sources_digest(self._module)}.{variant}.kernel"
        return Path(self._numba_cache.locator.get_cache_path(), name)
