"""A `Marking` as plain JSON: a part for the heading of saved classes, and a part for each class."""

import math
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from numpy import ndarray

from glscluster.commands.classify.marks.classifier import Channels, Classifier, Marking
from glscluster.commands.classify.marks.pyramid import plane_names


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
