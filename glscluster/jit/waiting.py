"""The wait for the compiler: saying that it has begun, and keeping it out of reported times."""

import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager


class _Compilation:
    """Counts the time in which this process compiles anything, on any thread."""

    def __init__(self) -> None:
        self.announcements: list[Callable[[], None]] = []
        self._lock = threading.Lock()
        self._running = 0
        self._began = 0.0
        self._seconds = 0.0

    def start(self) -> None:
        """Note that a function is being compiled, and make the announcements that are waiting."""
        with self._lock:
            announcements = self.announcements.copy()
            self.announcements.clear()
        for announce in announcements:
            announce()
        with self._lock:
            if not self._running:
                self._began = time.perf_counter()
            self._running += 1

    def end(self) -> None:
        """Note that a function is compiled. numba may report one whose start we missed."""
        with self._lock:
            if self._running == 1:
                self._seconds += time.perf_counter() - self._began
            self._running = max(0, self._running - 1)

    @contextmanager
    def running(self) -> Iterator[None]:
        """Count the block as compiling."""
        self.start()
        try:
            yield
        finally:
            self.end()

    def clock(self) -> float:
        """Return `time.perf_counter`, less all the time spent compiling."""
        with self._lock:
            return (self._began if self._running else time.perf_counter()) - self._seconds


compilation = _Compilation()


def work_clock() -> float:
    """Return seconds on a clock like `time.perf_counter`, which stands still during compiling."""
    return compilation.clock()


@contextmanager
def announcing_compilation(announce: Callable[[], None]) -> Iterator[None]:
    """Call `announce` once, when the first kernel turns out not to be in the cache."""
    compilation.announcements.append(announce)
    try:
        yield
    finally:
        if announce in compilation.announcements:
            compilation.announcements.remove(announce)
