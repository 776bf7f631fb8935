"""How every kernel is compiled, and the time that it takes. numba is imported only if need be."""

import functools
import os
import sys
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any, TypeVar, cast

from glscluster.jit.cache import DispatcherCache, KernelFiles

Function = TypeVar("Function", bound=Callable[..., Any])

OPTIONS: dict[str, Any] = {
    # Enough to vectorise sums, without assuming that infinities and NaN never occur.
    "fastmath": {"reassoc", "contract", "nsz"},
    "error_model": "numpy",
    "no_cfunc_wrapper": True,
    # Kernels allocate nothing, so they need not count references: that halves the time to compile.
    "_nrt": False,
}
NEUTRAL_SETTINGS = {"NUMBA_CACHE_DIR", "NUMBA_NUM_THREADS", "NUMBA_THREADING_LAYER"}
# numba's other settings may change the code that it makes.
SETTINGS = {
    name: os.environ[name]
    for name in sorted(os.environ)
    if name.startswith("NUMBA_") and name not in NEUTRAL_SETTINGS
}
# Kernels run without numba only on the platform, and with the settings, that are tested.
STORES_MACHINE_CODE = (
    sys.platform == "linux"
    and os.uname().machine == "x86_64"
    and sys.implementation.name == "cpython"
    and object.__basicsize__ == 16  # A 64-bit build with the GIL.
    and not SETTINGS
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
        self.files = KernelFiles(function)
        self._loaded: dict[str, Callable[..., Any]] = {}
        self.__call__: Callable[..., Any] = self._first_call

    @functools.cached_property
    def dispatcher(self) -> Any:
        """numba's function, as it is usually called from Python."""
        numba = _numba()
        compiled = numba.njit(self.function, **self.options)
        if compiled is not self.function:  # Which it is with NUMBA_DISABLE_JIT.
            compiled._cache = DispatcherCache(self.files, (numba.__version__, SETTINGS))
        return compiled

    @functools.cached_property
    def callee(self) -> Any:
        """numba's function, as compiled code calls it. It has no needless entry for Python."""
        if STORES_MACHINE_CODE or "forceinline" in self.options:
            return _numba().njit(self.function, no_cpython_wrapper=True, **self.options)
        return self.dispatcher

    def _first_call(self, *arguments: Any) -> Any:
        """Load or compile the code for these arguments, and run it."""
        if not STORES_MACHINE_CODE:
            return self._call_through_numba(*arguments)
        from glscluster.jit.machine_code import emit, link, variant_for

        variant = variant_for(arguments)
        if variant is None:
            return self._call_through_numba(*arguments)
        with _first_calls:
            if variant not in self._loaded:
                code = self.files.load(variant)
                if code is None:
                    with compilation.running():
                        code = emit(self.callee, arguments)
                    self.files.save(variant, code)
                with_code = link(code, arguments)
                self._loaded[variant] = with_code(self._call_through_numba)
                self.__call__ = with_code(self.__call__)
        return self._loaded[variant](*arguments)

    def _call_through_numba(self, *arguments: Any) -> Any:
        """Run the function in numba's ordinary way, where machine code alone cannot serve."""
        with _first_calls:
            dispatcher = self.dispatcher
            if not STORES_MACHINE_CODE:
                self.__call__ = dispatcher
        return dispatcher(*arguments)

    def __reduce__(self) -> str:
        return self.function.__qualname__  # Pickled by name, as a function is.


class Compilation:
    """Counts the time in which any thread of this process compiles. Compilations may nest."""

    def __init__(self) -> None:
        self._announcements: list[Callable[[], None]] = []
        self._lock = threading.Lock()
        self._depth = 0
        self._began = 0.0
        self._seconds = 0.0

    def work_clock(self) -> float:
        """Return seconds as `time.perf_counter` does, but stand still during compiling."""
        with self._lock:
            return (self._began if self._depth else time.perf_counter()) - self._seconds

    @contextmanager
    def announcing(self, announce: Callable[[], None]) -> Iterator[None]:
        """Call `announce` once, when the first kernel in the block turns out not to be on disk."""
        self._announcements = [announce]
        try:
            yield
        finally:
            self._announcements = []

    @contextmanager
    def running(self) -> Iterator[None]:
        """Count the block as compiling."""
        self.start()
        try:
            yield
        finally:
            self.end()

    def start(self) -> None:
        """Note that a function is being compiled."""
        with self._lock:
            announcements = self._announcements
            self._announcements = []
            if not self._depth:
                self._began = time.perf_counter()
            self._depth += 1
        for announce in announcements:
            announce()

    def end(self) -> None:
        """Note that a function is compiled. numba may report one whose start we missed."""
        with self._lock:
            if self._depth == 1:
                self._seconds += time.perf_counter() - self._began
            self._depth = max(0, self._depth - 1)


compilation = Compilation()
work_clock = compilation.work_clock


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
