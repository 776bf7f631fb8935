"""Classes as linear functions of the logarithms of the samples."""

from typing import NamedTuple

import numpy as np
from numpy import ndarray

MAX_ERROR = 20.0  # In deviations, so that a few specks do not make an image a misfit.


class Logarithm(NamedTuple):
    """log(sample - black + offset), with a value of each for every band."""

    black: ndarray
    offset: ndarray

    def __call__(self, samples: ndarray) -> ndarray:
        """Return the logarithms of some rows of `samples`."""
        return np.log(np.maximum(samples + (self.offset - self.black), self.offset / 2))


class Discriminant(NamedTuple):
    """What tells classes apart, and how near to them pixels usually lie.

    Each method takes the `logs` of a sample's means, a row each.

    Attributes
    ----------
    weights
        A row a class. Its score is these times the logarithms, plus the last.
    means
        A row a class: the mean of its logarithms.
    whitening
        [band, axis], to the leading axes along which a class has a deviation of 1.
    """

    weights: ndarray
    means: ndarray
    whitening: ndarray

    def labels(self, logs: ndarray) -> ndarray:
        """Return the class of each row."""
        return (logs @ self.weights[:, :-1].T + self.weights[:, -1]).argmax(axis=1)

    def errors(self, logs: ndarray, weights: ndarray, images: ndarray) -> ndarray:
        """Return, for each image, the root mean square distance of its rows from their classes.

        Parameters
        ----------
        logs
            Of one image or of several.
        weights
            How much each row counts.
        images
            The number of each row's image.
        """
        offsets = (logs - self.means.take(self.labels(logs), axis=0)) @ self.whitening
        squares = np.einsum("na,na->n", offsets, offsets).clip(0, MAX_ERROR**2)
        totals = np.bincount(images, weights)
        # The 1 is a class's own spread, without which clean images would differ wildly.
        return np.sqrt(1 + np.bincount(images, weights * squares)[totals > 0] / totals[totals > 0])
