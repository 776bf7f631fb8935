"""What a long task tells whoever is watching."""

from collections.abc import Callable, Iterator, Mapping
from contextlib import AbstractContextManager, contextmanager


class Watcher:
    """Hears nothing. The command's subclass prints."""

    def worded(self, message: str) -> str:
        """A message with its options spelled as this user would type them."""
        return message

    def begin(self, activity: str, steps: int) -> None: ...

    def advance(self, steps: int = 1) -> None: ...

    def notice(self, message: str) -> None: ...

    def failure(self, message: str) -> None: ...

    def k_scores(self, subject: str, scores: Mapping[int, float]) -> None: ...

    @contextmanager
    def part(self, activity: str, steps: int) -> Iterator[Callable[[], None]]:
        """One long step, which has steps of its own. Yields what to call after each."""
        yield lambda: None

    @contextmanager
    def listening(self) -> Iterator[None]:
        """Hear what any thread of this process is `reporting`."""
        _listeners.append(self)
        try:
            yield
        finally:
            _listeners.remove(self)


_listeners = [Watcher()]


def reporting(activity: str, steps: int) -> AbstractContextManager[Callable[[], None]]:
    """For a job, which may run on another machine and so holds no watcher."""
    return _listeners[-1].part(activity, steps)
