"""From the method's centres to ones fit for a palette: samples, none of them empty or repeated."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy import ndarray

from glscluster.core.cloud import Cloud
from glscluster.core.labelling import at_exact_means, nearest, without_empty_clusters
from glscluster.core.method import Solution, refine
from glscluster.core.options import SearchOptions
from glscluster.core.points import Points
from glscluster.image.colour.scale import packed
from glscluster.image.colour.spaces import Space
from glscluster.measures.formulas import PEAK
from glscluster.palette.palette import darkest_first

MAX_RESTARTS = 3
NEARLY_OPAQUE = 240


class FinalCentres(NamedTuple):
    centres: ndarray  # As samples, with the pinned ones last.
    labels: ndarray  # For each of the points.
    moved: int  # How many were empty or repeated, and had to be moved.


@dataclass(frozen=True)
class Finaliser:
    """The points that centres were found for, in each of their forms."""

    points: Points
    sample: Points  # Those of them that the search saw.
    cloud: Cloud  # The sample, in `space`.
    space: Space
    bounds: ndarray  # The lowest and the highest samples that a centre may have.

    def finalise_centres(
        self, solution: Solution, pinned: ndarray, options: SearchOptions
    ) -> FinalCentres:
        """Turn a solution into samples, beside the `pinned` ones that it was found around."""
        final = self._placed(solution.centres, solution.pinned, pinned, options)
        if not options.ends_at_means:
            return final
        moved = final.moved
        if self.space.has_alpha and solution.search is not None:
            # An empty centre may lie where no translucent colour does, and so has moved to one.
            served = self.cloud.nearest(solution.centres)[0]
            moved += len(np.setdiff1d(np.arange(len(solution.centres) - solution.pinned), served))
        final = final._replace(moved=moved)
        # A centre that was moved has work to do, so k-means has too.
        for _ in range(MAX_RESTARTS):
            if not final.moved or solution.pinned > len(pinned):
                break
            start = self.space.inward(final.centres[: len(final.centres) - len(pinned)])
            cloud = self.around(pinned)
            refined, _ = refine(cloud, start, options)
            final = self._placed(cloud.with_pinned(refined), solution.pinned, pinned, options)
        return final

    def around(self, pinned: ndarray) -> Cloud:
        """Return the cloud with centres fixed at these samples."""
        return self.cloud.around(self.space.inward(pinned)) if len(pinned) else self.cloud

    def as_samples(self, centres: ndarray, pinned: ndarray) -> ndarray:
        """Convert centres from the space. The last ones become the `pinned` samples exactly."""
        free = self.space.outward(centres[: len(centres) - len(pinned)])
        return np.vstack([free.clip(*self.bounds), pinned])

    def _placed(
        self, found: ndarray, held: int, pinned: ndarray, options: SearchOptions
    ) -> FinalCentres:
        """Put centres at their exact means, but for the last `held`, and give each some points."""
        space = self.space
        centres = self.as_samples(found, pinned)
        if space.is_linear and (options.ends_at_means or len(centres) == 1):
            centres = at_exact_means(self.sample, centres, space, held, cloud=self.cloud)
        if space.has_alpha and options.ends_at_means:
            centres = self._solid_made_opaque(centres, len(pinned))
        if not len(pinned):
            centres = centres[darkest_first(centres, has_alpha=space.has_alpha)]
        # Two 8-bit colours that round alike would be one in the picture.
        is_8_bit_colour = space.scale.is_plain and centres.shape[1] == 3 + space.has_alpha
        identify = packed if is_8_bit_colour else None
        return FinalCentres(
            *without_empty_clusters(
                self.points, centres, space, len(pinned), identify, cloud=self.cloud
            )
        )

    def _solid_made_opaque(self, centres: ndarray, fixed: int) -> ndarray:
        """Make mostly opaque clusters wholly so, lest a soft edge let the background through."""
        labels = nearest(self.sample, centres, self.space, cloud=self.cloud)
        votes = np.where(self.sample.rows[:, 3] == PEAK, 1, -1) * self.sample.all_weights()
        is_solid = (np.bincount(labels, votes, len(centres)) > 0) & (centres[:, 3] >= NEARLY_OPAQUE)
        is_solid[len(centres) - fixed :] = False
        return np.column_stack([centres[:, :3], np.where(is_solid, PEAK, centres[:, 3])])
