"""How every kernel is compiled. numba is imported only when there is something to compile."""

import functools
import os
import sys
import threading
from collections.abc import Callable
from contextlib import suppress
from typing import Any, TypeVar, cast

from glscluster.jit.waiting import compilation

Function = TypeVar("Function", bound=Callable[..., Any])

OPTIONS: dict[str, Any] = {
    # Enough to vectorise sums, without assuming that infinities and NaN never occur.
    "fastmath": {"reassoc", "contract", "nsz"},
    "error_model": "numpy",
    "no_cfunc_wrapper": True,
    # Kernels allocate nothing, so they need not count references: that halves the time to compile.
    "_nrt": False,
}
# numba's other settings may change the code that it makes, so they are left to numba.
NEUTRAL_SETTINGS = {"NUMBA_CACHE_DIR", "NUMBA_NUM_THREADS", "NUMBA_THREADING_LAYER"}
# Machine code is stored only on the platform where it is tested.
STORES_MACHINE_CODE = (
    sys.platform == "linux"
    and os.uname().machine == "x86_64"
    and sys.implementation.name == "cpython"
    and object.__basicsize__ == 16  # A 64-bit build with the GIL.
    and {name for name in os.environ if name.startswith("NUMBA_")} <= NEUTRAL_SETTINGS
    and not os.path.exists(".numba_config.yaml")  # noqa: PTH110
)

_first_calls = threading.RLock()


def kernel(function: Function) -> Function:
    """Compile on first use, free of the GIL, and keep the code on disk where that is possible.

    A kernel takes arrays, numbers and tuples of them, by position.
    """
    return cast(Function, Kernel(function, nogil=True))


def inlined(function: Function) -> Function:
    """Compile a step of a kernel into its callers."""
    return cast(Function, Kernel(function, forceinline=True))


class Kernel:
    """A function that gets its machine code when it is first called with each set of types.

    A call goes straight to the code that was loaded last. That passes arguments of other types on
    to the code before it, and in the end to `_first_call`.
    """

    # As a slot, `__call__` is each instance's own, and a call runs no Python.
    __slots__ = ("__call__", "__dict__")

    def __init__(self, function: Callable[..., Any], **options: bool) -> None:
        functools.update_wrapper(self, function)
        self.function = function
        self.options = OPTIONS | options
        self._loaded: dict[str, Callable[..., Any]] = {}
        self.__call__: Callable[..., Any] = self._first_call

    @functools.cached_property
    def callee(self) -> Any:
        """numba's function with no entry for Python, which compiled code calls."""
        return _numba().njit(self.function, no_cpython_wrapper=True, **self.options)

    @functools.cached_property
    def ordinary(self) -> Any:
        """numba's function as it is usually made, with numba's own cache."""
        compiled = _numba().njit(self.function, **self.options)
        if compiled is not self.function:  # Which it is with NUMBA_DISABLE_JIT.
            with suppress(RuntimeError):  # No folder can be written.
                compiled.enable_caching()
        return compiled

    def _first_call(self, *arguments: Any) -> Any:
        """Load or compile the code for these arguments, and run it."""
        if not STORES_MACHINE_CODE:
            with _first_calls:
                self.__call__ = self.ordinary
            return self.ordinary(*arguments)
        from glscluster.jit.machine_code import describe, emit, link, load, save

        description = describe(arguments)
        with _first_calls:
            if description not in self._loaded and "?" not in description:
                code = load(self.function, description)
                if code is None:
                    with compilation.running():
                        code = emit(self.callee, arguments)
                    save(self.function, description, code)
                entry = link(code, arguments)
                self._loaded[description] = entry(self._leave_to_numba)
                self.__call__ = entry(self.__call__)
        return self._loaded.get(description, self._leave_to_numba)(*arguments)

    def _leave_to_numba(self, *arguments: Any) -> Any:
        """Run the function in numba's ordinary way, where stored code cannot serve."""
        with _first_calls:
            ordinary = self.ordinary
        return ordinary(*arguments)

    def __reduce__(self) -> str:
        return self.function.__qualname__  # Pickled by name, as a function is.


@functools.cache
def _numba() -> Any:
    """Import numba, and teach it about kernels and lanes."""
    import numba
    from numba.core import event
    from numba.extending import typeof_impl

    from glscluster.jit.vectors import define_lanes

    class Listener(event.Listener):
        def on_start(self, _: Any) -> None:
            compilation.start()

        def on_end(self, _: Any) -> None:
            compilation.end()

    event.register("numba:compile", Listener())
    typeof_impl.register(Kernel)(lambda called, _: numba.typeof(called.callee))
    define_lanes()
    return numba
