"""The classifier that marks give, a radial basis network on a pyramid's planes, and its JSON."""

import math
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy import ndarray

from glscluster.commands.classify.marks.pyramid import plane_names

MAX_SHIFT = 0.12  # Of an image's own scale from the folder's: its median, in logarithms,
MAX_STRETCH = 1.5  # and its range, as a factor.


class Channels(NamedTuple):
    """What the pyramid is made of: a few combinations of the bands' logarithms."""

    axes: ndarray  # [channel, band]. The first channel has a deviation of 1 in the fitted images.
    middle: ndarray  # Each channel's median in a usual image.
    spread: ndarray  # The width of its range there.

    def scale_of(self, logs: ndarray) -> tuple[ndarray, ndarray]:
        """Return the `middle` and the `spread` of the image that these `logs` are a sample of.

        They stay near the folder's, since an image of one material says nothing of its stain.
        """
        middle, width = median_and_range(logs @ self.axes.T)
        reach = MAX_SHIFT * np.linalg.norm(self.axes, axis=1)
        return (
            middle.clip(self.middle - reach, self.middle + reach),
            width.clip(self.spread / MAX_STRETCH, self.spread * MAX_STRETCH),
        )


def median_and_range(rows: ndarray) -> tuple[ndarray, ndarray]:
    """Return each column's median, and the width of all but its outermost 2%."""
    count = len(rows)
    low, middle, high = np.sort(rows, axis=0)[[count // 100, count // 2, -1 - count // 100]]
    return middle, high - low


class Classifier(NamedTuple):
    """Scores for each class, in nats. Each matrix has a row for each output, ending in its bias."""

    channels: Channels
    embedding: ndarray  # From the pyramid's planes to a point with a few axes.
    centres: ndarray  # [centre, axis]: points that stand for the kinds of pixel in the images.
    weights: ndarray  # From `basis_values` a point to the scores.
    sharpening: ndarray  # [class, channel]: what a pixel's difference from its neighbours adds.

    def scores(self, planes: ndarray) -> ndarray:
        """Return the scores as [pixel, class], given features as [pixel, plane]."""
        terms = basis_values(transformed(planes, self.embedding), self.centres)
        return transformed(terms, self.weights)


class Marking(NamedTuple):
    """What classes keep of the marks that they were fitted to."""

    classifier: Classifier
    keys: Sequence[Sequence[str]]  # The hex colours, label values or names of each class's marks.
    agreement: ndarray  # Each class's recall on marks that were left out; NaN if it has one stroke.


def transformed(rows: ndarray, matrix: ndarray) -> ndarray:
    """Return the outputs of a `matrix` whose last column is a bias, for each of `rows`."""
    return rows @ matrix[:, :-1].T + matrix[:, -1]


def squared_distances(points: ndarray, centres: ndarray) -> ndarray:
    """Return the squared Euclidean distances, as [point, centre]."""
    distances = points @ (-2 * centres.T)
    distances += (points**2).sum(axis=1)[:, None]
    distances += (centres**2).sum(axis=1)
    return distances


def nearness(points: ndarray, centres: ndarray) -> ndarray:
    """Return [point, centre]: the rational quadratic kernel, which is 1 at a centre."""
    return 1 / (1 + squared_distances(points, centres)) ** 2


def basis_values(points: ndarray, centres: ndarray) -> ndarray:
    """Return each point's coordinates, and then its `nearness` to each centre."""
    return np.hstack([points, nearness(points, centres)])


def marking_to_json(marking: Marking) -> tuple[dict[str, Any], list[dict[str, Any]]]:
    """Return what all the classes share, and what each has of its own."""
    classifier = marking.classifier
    shared = classifier.channels._asdict()
    shared |= {"embedding": classifier.embedding, "centres": classifier.centres}
    columns = marking.keys, marking.agreement.tolist(), classifier.weights, classifier.sharpening
    return {key: array.tolist() for key, array in shared.items()}, [
        {
            "keys": list(keys),
            "agreement": None if math.isnan(agreement) else agreement,
            "weights": weights.tolist(),
            "sharpening": sharpening.tolist(),
        }
        for keys, agreement, weights, sharpening in zip(*columns, strict=True)
    ]


def marking_from_json(
    shared: dict[str, Any],
    listed: Sequence[dict[str, Any]],
    bands: int,
    numbers: Callable[..., ndarray],
) -> Marking:
    """Undo `marking_to_json`, for images of so many `bands`.

    `numbers(values, *shape)` returns an array, or raises `ValueError` if they have another shape.
    """
    count = len(shared["axes"])
    axes = len(shared["embedding"])
    centres = len(shared["centres"])
    channels = Channels(
        numbers(shared["axes"], count, bands),
        numbers(shared["middle"], count),
        numbers(shared["spread"], count),
    )
    if channels.spread.min() <= 0:
        raise ValueError
    classifier = Classifier(
        channels,
        numbers(shared["embedding"], axes, len(plane_names(count)) + 1),
        numbers(shared["centres"], centres, axes),
        numbers([each["weights"] for each in listed], len(listed), axes + centres + 1),
        numbers([each["sharpening"] for each in listed], len(listed), count),
    )
    keys = [[str(key) for key in each["keys"]] for each in listed]
    agreement = np.array([each["agreement"] for each in listed], float).reshape(len(listed))
    return Marking(classifier, keys, agreement)
