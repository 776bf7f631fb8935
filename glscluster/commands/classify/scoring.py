"""Giving every pixel a class, by its own samples and by its neighbours'."""

import math

import numpy as np
from numpy import ndarray

from glscluster.commands.classify.kernels import SURE, score_classes, vote
from glscluster.commands.classify.lighting import Lighting, in_even_light
from glscluster.commands.classify.model import Classes
from glscluster.core.kernels.blocks import SAME_ORDER, empty_blocks, lay_out
from glscluster.core.points import for_kernels, spread_over
from glscluster.image.colour.scale import Scale, rescaled
from glscluster.image.image import Image
from glscluster.image.windows import Shape, Window, windows_over
from glscluster.jit.lanes import BLOCK
from glscluster.labels import pieces
from glscluster.parallel.threads import thread_map

EVIDENCE_A_NAT = 7.5
ROUNDS = 6
TILE, VALUES_A_TILE = 256, 1 << 21
EXPOSURE_SAMPLE, EXPOSURES = 4000, (0.1, 10.0)


class Scorer:
    """Classes, suited to the units and the exposure of one image."""

    def __init__(
        self, classes: Classes, image: Image, scale: Scale, smooth: float, min_size: int
    ) -> None:
        """`scale` is that of the classes, as it stands in the image's units."""
        self._classes, self.k = classes, len(classes.palette)
        self._rounds = math.ceil(ROUNDS * max(1, smooth)) if smooth else 0
        self._min_size = min_size
        self.reach = self._rounds + pieces.reach(min_size)  # Of what can sway a pixel's label.
        self._support = math.ceil(SURE / 2 * min(1, smooth))
        self._weights = (classes.weights * EVIDENCE_A_NAT / max(1, smooth)).astype(np.float32)
        self._views = scale.view, classes.members.scale.view
        self._logarithm, self._lighting = classes.logarithm, Lighting.of(image)
        if classes.is_colour:
            # In less light the offset must be less too, or every colour would seem paler.
            offset = classes.logarithm.offset * self._exposure(image)
            self._logarithm = classes.logarithm._replace(offset=offset)

    def labels(self, image: Image, whole: Shape) -> ndarray:
        """(height, width) uint8, with k for an excluded pixel. It may be a part of the `whole`."""
        image = in_even_light(image, self._lighting, whole)
        labels, included = np.empty(image.shape, np.uint8), image.included
        side = min(TILE, math.isqrt(VALUES_A_TILE // (image.points.width + self.k)))

        def label(window: Window) -> None:
            outer = window.grown(self._rounds + 1)
            known = outer.within(Window.whole(image.shape))
            samples, inside = image.samples(*known), known.within(outer)
            limits = np.zeros(outer.shape, np.uint8)
            limits[inside] = (
                self._support if included is None else included[known] * np.uint8(self._support)
            )
            limits[[0, -1]] = limits[:, [0, -1]] = 0
            padded = np.zeros((*outer.shape, samples.shape[2]), samples.dtype)
            padded[inside] = samples
            labels[window] = self._voted(padded, limits)[window.within(outer)]

        thread_map(label, windows_over(image.shape, (side, side)))
        if included is not None:
            labels[~included] = self.k
        return pieces.without_small_pieces(labels, self.k, self._min_size)

    def _voted(self, samples: ndarray, limits: ndarray) -> ndarray:
        evidence = self._evidence(samples.reshape(limits.size, -1))
        support, best, labels = np.empty((3, limits.size), np.uint8)
        rounds, totals = self._rounds, np.empty_like(evidence)
        vote(evidence, limits.ravel(), limits.shape[1], rounds, totals, support, best, labels)
        return labels.reshape(limits.shape)

    def _evidence(self, rows: ndarray) -> ndarray:
        (own, fitted), (black, offset) = self._views, self._logarithm
        blocks = empty_blocks(len(rows), rows.shape[1], np.float32)
        origin = rescaled(black - offset, fitted, own)
        lay_out(for_kernels(rows), SAME_ORDER, origin, np.ptp(fitted) / np.ptp(own), blocks)
        logs = blocks.values
        np.log(np.fmax(logs, (offset / 2).astype(np.float32)[:, None], out=logs), out=logs)
        evidence = np.empty((self.k, len(logs) * BLOCK), np.uint8)
        scores = np.empty((self.k + 1, BLOCK), np.float32)
        score_classes(logs, self._weights, self._classes.merged_as, scores, evidence)
        return evidence

    def _exposure(self, image: Image) -> float:
        """How much brighter its pixels are than the means of their classes."""
        places = image.counted.places_of(spread_over(len(image.counted), EXPOSURE_SAMPLE))
        rows = rescaled(image.points.rows[places[places < len(image.points)]], *self._views)
        weights, black = self._classes.weights, self._logarithm.black
        members = (self._logarithm(rows) @ weights[:, :-1].T + weights[:, -1]).argmax(axis=1)
        expected = (self._classes.members.centers[members] - black).sum(axis=1)
        ratios = (rows - black).sum(axis=1)[expected > 0] / expected[expected > 0]
        return float(np.clip(np.median(ratios), *EXPOSURES)) if len(ratios) else 1.0
