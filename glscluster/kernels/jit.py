"""How every kernel is compiled."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from typing import Any, TypeVar, cast

import numba
from numba.core import event
from numba.core.caching import FunctionCache
from numba.core.runtime import rtsys
from numba.extending import intrinsic

Function = TypeVar("Function", bound=Callable[..., Any])

# Enough to vectorise sums, without assuming that infinities and NaN never occur.
FAST_MATH = {"reassoc", "contract", "nsz"}


class _QuickCache(FunctionCache):
    """Loads machine code without first importing numba's whole compiler, and SciPy with it.

    That is a third of a short command's time. A compilation still imports them for itself.
    """

    def load_overload(self, signature: Any, context: Any) -> Any:
        rtsys.initialize(context)
        with suppress(OSError):
            return self._load_overload(signature, context)

    def save_overload(self, signature: Any, code: Any) -> None:
        with suppress(OSError):  # A full disk is no reason to lose the result.
            super().save_overload(signature, code)


def kernel(function: Function) -> Function:
    """Compile on first use, free of the GIL, and keep the code on disk where that is possible."""
    compiled = numba.njit(function, nogil=True, fastmath=FAST_MATH, error_model="numpy")
    with suppress(RuntimeError):  # Neither the package's folder nor a home folder can be written.
        compiled.enable_caching()
        if hasattr(FunctionCache, "_load_overload"):
            compiled._cache = _QuickCache(function)
    return cast(Function, compiled)


def inlined(function: Function) -> Function:
    """A step of a kernel's inner loop: part of its callers, with no entry point of its own."""
    return cast(
        Function,
        numba.njit(
            function,
            fastmath=FAST_MATH,
            error_model="numpy",
            forceinline=True,
            no_cpython_wrapper=True,
            no_cfunc_wrapper=True,
        ),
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


@intrinsic
def count_bits(context: Any, word: Any) -> Any:
    """The number of ones in a uint64, by the processor's own instruction."""
    return numba.int64(numba.uint64), lambda _, builder, __, args: builder.ctpop(args[0])


@intrinsic
def lowest_bit(context: Any, word: Any) -> Any:
    """The position of the lowest one in a uint64."""
    return numba.int64(numba.uint64), lambda target, builder, _, args: builder.cttz(
        args[0], target.get_constant(numba.boolean, False)
    )
