"""An image's light, as the correction that takes it out."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy import ndarray

from glscluster.image.windows import Shape, Window

NODES = 33  # Along each side of a correction that varies over the image.


class Light(NamedTuple):
    """In even light, a sample would be `sample * gain + bias`.

    Both are [row, column, band], at nodes that are evenly spaced from edge to edge of the image.
    Between the nodes they are interpolated linearly.
    """

    gains: ndarray
    biases: ndarray

    @classmethod
    def even(cls, bands: int) -> "Light":
        """Return the correction that changes nothing."""
        return cls(np.ones((2, 2, bands)), np.zeros((2, 2, bands)))

    def then(self, gain: ndarray | float, bias: ndarray | float) -> "Light":
        """Return it followed by a `gain` and a `bias` that hold for the whole image."""
        return Light(self.gains * gain, self.biases * gain + bias)

    def at(self, places: ndarray) -> tuple[ndarray, ndarray]:
        """Return the gains and biases at `places`, which are shares of the height and width."""
        if len(self.gains) == 2:
            return self.gains[0, 0], self.biases[0, 0]
        size = len(self.gains)
        rows, down = between_nodes(places[:, 0], size)
        columns, across = between_nodes(places[:, 1], size)
        nodes = np.concatenate(self, axis=2).reshape(size * size, -1)
        first = rows * size + columns
        upper, lower = (
            nodes[left] + across[:, None] * (nodes[left + 1] - nodes[left])
            for left in (first, first + size)
        )
        gains, biases = np.hsplit(upper + down[:, None] * (lower - upper), 2)
        return gains, biases

    def over(self, window: Window, whole: Shape) -> tuple[ndarray, ndarray]:
        """Return the gains and biases of a `window` of an image of shape `whole`.

        Both are (height, width, bands) float32.
        """
        size = len(self.gains)
        (rows, down), (columns, across) = nodes_for(window, whole, size)
        nodes = np.concatenate(self, axis=2).astype(np.float32)
        lines = nodes[:, columns]
        lines += (nodes[:, columns + 1] - lines) * across[:, None]
        gains, biases = np.dsplit(
            lines[rows] + np.diff(lines, axis=0)[rows] * down[:, None, None], 2
        )
        return gains, biases


def nodes_for(window: Window, whole: Shape, nodes: int) -> list[tuple[ndarray, ndarray]]:
    """Return `between_nodes` for the rows and the columns of a `window` of the `whole` image."""
    return [
        between_nodes((np.arange(span.start, span.stop) + 0.5) / side, nodes)
        for span, side in zip(window, whole, strict=True)
    ]


def between_nodes(places: ndarray, nodes: int) -> tuple[ndarray, ndarray]:
    """Return the node before each of `places` from 0 to 1, and the share of the way to the next."""
    positions = places.clip(0, 1) * (nodes - 1)
    before = np.minimum(positions.astype(np.int64), nodes - 2)
    return before, (positions - before).astype(np.float32)


def conversion(source: Sequence[float], target: Sequence[float]) -> tuple[float, float]:
    """Return the gain and the bias that take one black and white to another."""
    if tuple(source) == tuple(target):
        return 1.0, 0.0
    gain = (target[1] - target[0]) / (source[1] - source[0])
    return gain, target[0] - source[0] * gain
