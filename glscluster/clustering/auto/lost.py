"""Finding a class that centres of least error would lose.

Squared error spends centres on the shades of what is large, before anything that is small or that
differs mostly in hue. The eye does the opposite.
"""

from numpy import ndarray

from glscluster.clustering.auto.classes import Classes
from glscluster.clustering.auto.hues import Hues
from glscluster.clustering.auto.patches import Patches
from glscluster.clustering.auto.survey import Survey


class Losses:
    """A survey and its classes, to be held against one set of centres after another."""

    def __init__(self, survey: Survey, classes: Classes) -> None:
        self.classes = classes
        self._hues = None if classes.are_flat else Hues(survey, classes.spread)
        self._patches = Patches(survey, classes)

    def merged_class(self, centres: ndarray) -> ndarray | None:
        """The mean of a flat class whose nearest centre is nearer still to another class."""
        if not self.classes.are_flat:
            return None
        gaps = ((self.classes.means[:, None] - centres) ** 2).sum(axis=2)
        owners = gaps.argmin(axis=0)[gaps.argmin(axis=1)]
        merged = (self.classes.means[own] for own, owner in enumerate(owners) if owner != own)
        return next(merged, None)

    def missing_class(self, centres: ndarray) -> ndarray | None:
        """The mean of a hue or of a patch that no centre stands for."""
        hue = None if self._hues is None else self._hues.missing(centres)
        return self._patches.missing(centres) if hue is None else hue
