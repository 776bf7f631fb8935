"""What a long task tells whoever is watching."""

from collections.abc import Callable, Iterator, Mapping
from contextlib import AbstractContextManager, contextmanager


class Watcher:
    """Receives a task's progress and messages, and ignores them. The command's subclass prints."""

    def worded(self, message: str) -> str:
        """Return a message with its options spelled as this user would type them."""
        return message

    def begin(self, activity: str, steps: int) -> None:
        """Start an activity of so many steps."""

    def advance(self, steps: int = 1) -> None:
        """Count some steps of the activity as done."""

    def notice(self, message: str, subject: str = "") -> None:
        """Tell the user something that is no failure. `subject` names the image, if any."""

    def failure(self, message: str) -> None:
        """Tell the user that one input failed, while the task goes on."""

    def k_scores(self, subject: str, scores: Mapping[int, float]) -> None:
        """Show the mixture's score at each k, for the image or folder named by `subject`."""

    @contextmanager
    def part(self, activity: str, steps: int) -> Iterator[Callable[[], None]]:
        """Start one long step that has steps of its own. Yields what to call after each."""
        yield lambda: None

    @contextmanager
    def listening(self) -> Iterator[None]:
        """Receive what any thread of this process is `reporting`."""
        _listeners.append(self)
        try:
            yield
        finally:
            _listeners.remove(self)


_listeners = [Watcher()]


def reporting(activity: str, steps: int) -> AbstractContextManager[Callable[[], None]]:
    """Report a long step to the listening watcher. Yields what to call after each of its steps.

    This is for jobs, which may run on another machine and so hold no watcher.
    """
    return _listeners[-1].part(activity, steps)
