"""How every kernel is compiled."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from typing import Any, TypeVar, cast

import numba
from numba.core import event

Function = TypeVar("Function", bound=Callable[..., Any])

OPTIONS: dict[str, Any] = {
    # Enough to vectorise sums, without assuming that infinities and NaN never occur.
    "fastmath": {"reassoc", "contract", "nsz"},
    "error_model": "numpy",
    "no_cfunc_wrapper": True,
    # Kernels allocate nothing, so they need not count references: that halves the time to compile.
    "_nrt": False,
}


def kernel(function: Function) -> Function:
    """Compile on first use, free of the GIL, and keep the code on disk where that is possible."""
    compiled = numba.njit(function, nogil=True, **OPTIONS)
    if compiled is function:  # NUMBA_DISABLE_JIT is set.
        return function
    try:
        from glscluster.jit.cache import KernelCache
    except ImportError:
        with suppress(RuntimeError):  # No folder can be written.
            compiled.enable_caching()
    else:
        compiled._cache = KernelCache(function)
    return cast(Function, compiled)


def inlined(function: Function) -> Function:
    """Compile a step of a kernel into its callers, with no entry point of its own."""
    return cast(
        Function, numba.njit(function, forceinline=True, no_cpython_wrapper=True, **OPTIONS)
    )


@contextmanager
def announcing_compilation(announce: Callable[[], None]) -> Iterator[None]:
    """Call `announce` once, when the first kernel turns out not to be in the cache."""
    pending = [announce]

    class Listener(event.Listener):
        def on_start(self, _: Any) -> None:
            if pending:
                pending.pop()()

        def on_end(self, _: Any) -> None: ...

    with event.install_listener("numba:compile", Listener()):
        yield
