"""The scales of classes' objects, which are read from labelled examples of the fitted images."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy import ndarray

from glscluster.image.source import ImageSource
from glscluster.image.windows import Window, windows_over
from glscluster.labels.objects.scale import ObjectScale, estimate_scale
from glscluster.parallel.threads import thread_map

Group = tuple[int, ...]  # The members that make one class.

EXAMPLE_SIDE = 768  # Of a streamed image's examples.
STREAMED_EXAMPLES = 8
MAX_UNNAMED_CLASSES = 12
MAX_UNNAMED_SHARE = 2 / 3


@dataclass(frozen=True, eq=False)
class ObjectScales:
    """The scale of each group of members that is, or may come to be, one class.

    Attributes
    ----------
    known
        Those that are saved, or have been surveyed. It is `None` for a group with no pixels.
    examples
        Labels to survey for any other group. They are not saved.
    labels
        The label that each member has in the `examples`.
    """

    known: dict[Group, ObjectScale | None] = field(default_factory=dict)
    examples: Sequence[ndarray] = ()
    labels: Sequence[int] = ()

    def of(self, groups: Sequence[Group]) -> list[ObjectScale | None]:
        """Return each group's scale, or `None` if there is nothing to read it from."""
        new = [group for group in groups if group not in self.known and self._shows(group)]
        self.known.update(zip(new, thread_map(self._survey, new), strict=True))
        return [self.known.get(group) for group in groups]

    def to_json(self, groups: Sequence[Group], shares: ndarray) -> list[dict[str, Any]]:
        """Return the scales of these `groups`, and of those that later names are likely to make.

        Those are each member, and the darkest or the lightest few, unless by their `shares` they
        are most of the images.
        """
        members = tuple(range(len(shares))) if len(shares) <= MAX_UNNAMED_CLASSES else ()
        likely = [each for n in members for each in ((n,), members[: n + 1], members[n:])]
        likely = [group for group in likely if shares[list(group)].sum() <= MAX_UNNAMED_SHARE]
        self.of(list({*groups, *likely}))
        known = sorted(self.known.items())
        return [{"classes": list(group), **scale._asdict()} for group, scale in known if scale]

    @classmethod
    def from_json(cls, stored: Iterable[dict[str, Any]]) -> "ObjectScales":
        """Read what `to_json` returned. Raises `ValueError` or the like if it has been spoilt."""
        known: dict[Group, ObjectScale | None] = {}
        for each in stored:
            scale = ObjectScale(float(each["radius"]), float(each["pixels"]), each["is_round"])
            if not (0 < scale.radius < 1e6 and 0 < scale.pixels < 1e13):
                raise ValueError
            if not isinstance(scale.is_round, bool):
                raise TypeError
            known[tuple(map(int, each["classes"]))] = scale
        return cls(known)

    def _shows(self, group: Group) -> bool:
        """Return whether the examples tell this group from the other members."""
        if not self.examples:
            return False
        own = [self.labels[member] for member in group]
        return np.isin(self.labels, own).sum() == len(group)

    def _survey(self, group: Group) -> ObjectScale | None:
        own = {self.labels[member] for member in group}
        return estimate_scale([np.any([each == n for n in own], axis=0) for each in self.examples])


def example_windows(source: ImageSource) -> list[Window]:
    """Return the whole of an image in memory, or some windows where a streamed one is busy."""
    if not source.is_streamed:
        return [Window.whole(source.shape)]
    sample = source.sample

    def spread(window: Window) -> float:
        spans = zip(window, sample.shape, source.shape, strict=True)
        place = (slice(s.start * n // side, -(-s.stop * n // side)) for s, n, side in spans)
        return float(sample.samples(*place).std(axis=(0, 1), dtype=float).sum())

    windows = windows_over(source.shape, (EXAMPLE_SIDE, EXAMPLE_SIDE))
    spreads = np.array([spread(window) for window in windows])
    # By the running total, so that each is as likely as it is busy.
    totals = np.cumsum(spreads**2)
    marks = (np.arange(STREAMED_EXAMPLES) + 0.5) / STREAMED_EXAMPLES * totals[-1]
    return [windows[position] for position in np.unique(totals.searchsorted(marks))]
