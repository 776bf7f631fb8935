"""Giving each colour the number of its nearest centre, and what follows from those labels."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy import ndarray

from glscluster.clustering.cloud import Cloud
from glscluster.clustering.colours import Colours
from glscluster.clustering.scoring import score_clustering
from glscluster.images.palette import Palette, darkest_first
from glscluster.images.spaces import Space
from glscluster.kernels.tallies import cluster_means, empty_clusters, squared_error
from glscluster.measures import Metrics, Weights


@dataclass(frozen=True)
class Labelling:
    colours: Colours
    palette: Palette
    labels: ndarray  # One for each colour.

    @classmethod
    def nearest(cls, colours: Colours, palette: Palette, cloud: Cloud | None = None) -> "Labelling":
        """`cloud` spares converting the colours to the palette's space again."""
        space = palette.space
        cloud = cloud or Cloud(space.points(colours.samples), colours.weights)
        return cls(colours, palette, cloud.nearest(space.points(palette.centers.T).T)[0])

    @property
    def means(self) -> ndarray:
        """Each cluster's mean colour, NaN if it is empty."""
        return self._sums[:, :3]

    @property
    def sizes(self) -> ndarray:
        return self._sums[:, 3]

    @property
    def squared_error(self) -> float:
        """The weighted sum of squared distances, in the samples' own units."""
        colours, centres = self.colours, np.array(self.palette.centers, float, order="C")
        return squared_error(colours.samples, colours.weights, self.labels, centres)

    def metrics(self, cf1_weights: Weights) -> Metrics:
        scale, colours = self.palette.scale, self.colours
        points, centres = scale.levels(colours.samples), scale.levels(self.palette.centers)
        return score_clustering(points, colours.weights, self.labels, centres, cf1_weights)

    @cached_property
    def _sums(self) -> ndarray:
        colours = self.colours
        return cluster_means(colours.samples, colours.weights, self.labels, len(self.palette))


def finish(
    colours: Colours, cloud: Cloud, space: Space, points: ndarray, *, are_means: bool
) -> tuple[Labelling, int]:
    """Centres in the image's units, dark to light, none empty and, for 8 bits, none alike.

    Also returns how many had to be moved for that.
    """

    def labelled(centres: ndarray) -> Labelling:
        return Labelling.nearest(
            colours, Palette(darkest_first(centres), space.scale, space.name), cloud
        )

    if len(points) == len(colours):
        labelling = labelled(colours.samples.T.astype(float))
    else:
        labelling = labelled(space.samples(points.T).T.clip(*space.sample_range(colours.samples)))
        if are_means and space.name == "rgb" and not space.scale.is_plain:
            # Scaling to 0-255 and back would turn a centre of 447 into 446.99998.
            means = labelling.means
            labelling = labelled(np.where(np.isnan(means), labelling.palette.centers, means))

    # A centre set on a colour of its own is never faulty again, so this ends within k rounds.
    moved = 0
    while len(faulty := _faulty(labelling)):
        centres = labelling.palette.centers.copy()
        places = _worst_served(labelling, cloud, len(faulty))
        if not len(places) or moved > 2 * len(points):  # Colours too close for float32 to part.
            return labelled(np.delete(centres, faulty, axis=0)), moved
        centres[faulty[: len(places)]] = colours.samples.T[places]
        labelling, moved = labelled(centres), moved + len(places)
    return labelling, moved


def _faulty(labelling: Labelling) -> ndarray:
    """The centres that hold no colour, or show as the same 8-bit colour as a truer one."""
    palette = labelling.palette
    faulty = empty_clusters(labelling.labels, len(palette))
    if palette.scale.is_plain and len(set(palette.hex)) < len(palette):
        codes = _packed(palette.shown.T)
        order = np.lexsort((np.abs(palette.centers - palette.shown).sum(axis=1), faulty, codes))
        faulty[order[1:]] |= codes[order[1:]] == codes[order[:-1]]
    return np.flatnonzero(faulty)


def _worst_served(labelling: Labelling, cloud: Cloud, count: int) -> ndarray:
    """The colours farthest from their centres, one from a cluster, that no centre yet shows."""
    palette = labelling.palette
    labels, errors = cloud.nearest(palette.space.points(palette.centers.T).T)
    if palette.scale.is_plain:
        errors[np.isin(_packed(labelling.colours.samples), _packed(palette.shown.T))] = 0
    worst = np.zeros(len(palette), errors.dtype)
    np.maximum.at(worst, labels, errors)
    places = np.flatnonzero((errors == worst[labels]) & (errors > 0))
    places = places[np.unique(labels[places], return_index=True)[1]]
    return places[np.argsort(-errors[places], kind="stable")[:count]]


def _packed(channels: ndarray) -> ndarray:
    red, green, blue = channels.astype(np.int32)
    return red << 16 | green << 8 | blue
