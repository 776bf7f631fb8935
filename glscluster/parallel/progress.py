"""What a long task tells whoever is watching."""

from collections.abc import Mapping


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
