"""Each class's evidence at every pixel of a window, from a classifier and a pyramid."""

import numpy as np
from numpy import ndarray

from glscluster.commands.classify.marks.classifier import Classifier
from glscluster.commands.classify.marks.kernels import score_blocks, weigh_evidence
from glscluster.commands.classify.marks.pyramid import Grid, Pyramid
from glscluster.core.kernels.blocks import aligned
from glscluster.image.windows import Window
from glscluster.jit.lanes import BLOCK

STRIP_PLACES = 8192  # Small enough for its planes to stay in the cache.


class Scorer:
    """A classifier, laid out for the kernels.

    It scores level 1 of the pyramid, which has a quarter of the pixels. Each pixel then adds its
    own difference from that level, so borders and thin lines are as sharp as in the image.

    Parameters
    ----------
    classifier
        What to score with.
    gain
        The evidence that one nat gives.
    most
        The evidence of a pixel's best class.
    """

    def __init__(self, classifier: Classifier, gain: float, most: int) -> None:
        centres = classifier.centres
        distances = np.column_stack([-2 * centres, 1 + (centres**2).sum(axis=1)])
        self._embedding = np.ascontiguousarray(classifier.embedding, np.float32)
        self._distances = np.ascontiguousarray(distances, np.float32)
        self._weights = np.ascontiguousarray(classifier.weights * gain, np.float32)
        self._sharpening = np.ascontiguousarray(classifier.sharpening * gain, np.float32)
        self._most = most

    def evidence(self, pyramid: Pyramid, window: Window) -> ndarray:
        """Return [class, pixel] uint8, for a `window` that is a whole number of blocks wide."""
        rows = range(window.rows.start // 2 - 1, window.rows.stop // 2 + 2)
        columns = range(window.columns.start // 2 - 1, window.columns.stop // 2 + 2)
        columns = range(columns.start, columns.stop + -len(columns) % BLOCK)
        scores = self._coarse_scores(pyramid, rows, columns)

        height, width = window.shape
        top = window.rows.start - 2 * rows.start
        left = window.columns.start - 2 * columns.start
        grid = Grid.over(range(top, top + height), range(left, left + width), 2, scores.shape[1:])
        blocks = aligned((height * width // BLOCK, len(scores), BLOCK), np.float32)
        grid.interpolate(scores, slice(None), blocks, 0)
        evidence = np.empty((len(scores), height * width), np.uint8)
        weigh_evidence(
            blocks, pyramid.channels, window.corner, width, self._sharpening, self._most, evidence
        )
        return evidence

    def _coarse_scores(self, pyramid: Pyramid, rows: range, columns: range) -> ndarray:
        """Return [class, row, column] at level 1, less what the pixels' own channels will add."""
        classes, channels = self._sharpening.shape
        terms = aligned((self._weights.shape[1] - 1, BLOCK), np.float32)
        scores = aligned((len(rows) * len(columns) // BLOCK, classes, BLOCK), np.float32)
        done = 0
        for blocks in pyramid.strips(rows, columns, 1 + STRIP_PLACES // len(columns)):
            own = scores[done : done + len(blocks)]
            score_blocks(blocks, self._embedding, self._distances, self._weights, terms, own)
            own -= self._sharpening @ blocks[:, :channels]
            done += len(blocks)
        planes = np.ascontiguousarray(scores.swapaxes(0, 1))
        return planes.reshape(classes, len(rows), len(columns))
