"""The wait for the compiler: saying that it has begun, and keeping it out of reported times."""

import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager


class _Compilation:
    """A context to compile in, which may be entered again from inside or by another thread."""

    def __init__(self) -> None:
        self.announcements: list[Callable[[], None]] = []
        self._lock = threading.Lock()
        self._depth = 0
        self._began = 0.0
        self._seconds = 0.0

    def __enter__(self) -> None:
        with self._lock:
            announcements = self.announcements.copy()
            self.announcements.clear()
            if not self._depth:
                self._began = time.perf_counter()
            self._depth += 1
        for announce in announcements:
            announce()

    def __exit__(self, *_: object) -> None:
        with self._lock:
            self._depth -= 1
            if not self._depth:
                self._seconds += time.perf_counter() - self._began

    def clock(self) -> float:
        with self._lock:
            return (self._began if self._depth else time.perf_counter()) - self._seconds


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
