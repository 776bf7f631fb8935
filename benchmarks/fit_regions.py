"""Fit the weights in `commands/segment/costs.py` to photographs and their segmentations.

At several stages of the merging, each border is an example of whether people keep its two regions
apart. A logistic regression on its cues gives the weights, and the limit is then the cost at which
the measures are best. Every third photograph is left out, for `benchmarks.regions` to score.
"""

import argparse
import re
from pathlib import Path
from typing import NamedTuple

import numpy as np
from scipy.special import xlogy
from sklearn.linear_model import LogisticRegression

from benchmarks.common import load, photo_paths
from glscluster.commands.segment import costs, hierarchy, kernels
from glscluster.commands.segment.downsampled import Downsampled, middles_of
from glscluster.commands.segment.merges import Merges
from glscluster.image.options import ReadingOptions
from glscluster.image.source import read_image
from glscluster.labels.berkeley import read_segmentations

STAGES, EXAMPLES_A_STAGE = (700, 350, 170, 80, 40, 20, 10, 5), 150
VIEWS = np.s_[:, :], np.s_[5:-3, -8:2:-1], np.s_[2:-6, 7:]  # Each falls otherwise on the grid.
LIMITS = np.arange(-1, 3, 0.05)


class Case(NamedTuple):
    graph: kernels.Graph
    tables: list  # For each reference: the share of the image in each superpixel and segment.


def split(folder):
    """The photographs for tuning, and those held out."""
    paths = photo_paths(folder)
    return [path for path in paths if path not in paths[2::3]], paths[2::3]


def cases_of(paths, truth, draft):
    for path in paths:
        pixels, references = load(path), read_segmentations(truth / f"{path.stem}.mat", 10**8)
        for view in VIEWS:
            image = read_image(pixels[view], ReadingOptions(), counting=False)
            found = hierarchy.superpixels_with_drafts(
                Downsampled.of(image, hierarchy.CELLS), hierarchy.SUPERPIXELS, 0, draft
            )
            middles = np.ix_(*map(middles_of, image.shape, found.labels.shape))
            yield Case(
                found.graph, [_table(found.labels, each[view][middles]) for each in references]
            )


def _table(labels, segments):
    table = np.zeros((labels.max() + 1, segments.max() + 1), np.float32)
    np.add.at(table, (labels, segments), np.float32(1 / labels.size))
    return table


def _summed(table, regions):
    sums = np.zeros((regions.max() + 1, table.shape[1]))
    np.add.at(sums, regions, table)
    return sums


def examples(case, weights):
    """Cues; how much of the cost in information that a merge could have, it has; and that cost."""
    merges = Merges.of(case.graph, weights)
    for stage in STAGES:
        graph, done = kernels.Graph(*map(np.copy, case.graph)), merges.leaves - stage
        workspace, regions = kernels.workspace_for(graph), merges.cut(stage)
        kernels.merge_regions(
            graph, weights, workspace, merges.pairs[:done].copy(), np.empty(done, "f4")
        )
        left = np.flatnonzero(graph.ends[:, 0] >= 0)
        left = left[:: 1 + len(left) // EXAMPLES_A_STAGE]
        sides = [_summed(table, regions)[regions[graph.ends[left]].T] for table in case.tables]
        stake = _mixing(*sides[0].sum(axis=2))
        gain = np.mean([_mixing(*each).sum(axis=1) for each in sides], axis=0)
        yield workspace.cues[left], (1 - gain / stake).clip(0, 1), stake / stake.sum()


def _mixing(one, other):
    return xlogy(one + other, one + other) - xlogy(one, one) - xlogy(other, other)


def fitted_weights(cases, weights, *, with_drafts):
    rows = [each for case in cases for each in examples(case, weights)]
    cues, apart, stakes = map(np.concatenate, zip(*rows, strict=True))
    cues[:, kernels.CUES.index("drafts")] *= with_drafts
    terms = np.tile(np.hstack([cues, cues * cues[:, -1:]]), (2, 1))
    model = LogisticRegression(C=3000 / stakes.sum(), solver="newton-cholesky")
    model.fit(
        terms, np.repeat([1, 0], len(cues)), np.concatenate([apart * stakes, (1 - apart) * stakes])
    )
    return model.coef_.reshape(2, -1).round(3).astype(np.float32)


def merit(tables, regions):
    """Twice the Rand index, plus covering, less a quarter of the variation of information."""
    merits = []
    for table in tables:
        table = _summed(table, regions)
        rows, columns = table.sum(axis=1, keepdims=True), table.sum(axis=0)
        rand = 1 + 2 * (table**2).sum() - (rows**2).sum() - (columns**2).sum()
        voi = (
            xlogy(rows, rows).sum() + xlogy(columns, columns).sum() - 2 * xlogy(table, table).sum()
        )
        covering = columns @ (table / (rows + columns - table)).max(axis=0)
        merits.append(2 * rand + covering - voi / np.log(2) / 4)
    return np.mean(merits)


def fitted(cases, start, *, with_drafts):
    weights, merits = fitted_weights(cases, start.weights, with_drafts=with_drafts), []
    for case in cases[:: len(VIEWS)] + cases[1 :: len(VIEWS)]:
        merges = Merges.of(case.graph, weights)
        counts = np.minimum([merges.count_at(limit) for limit in LIMITS], 40)
        known = {count: merit(case.tables, merges.cut(count)) for count in set(counts)}
        merits.append([known[count] for count in counts])
    smoothed = np.convolve(np.mean(merits, axis=0), np.hanning(9), "same")
    return costs.MergeCostModel(weights, round(float(LIMITS[smoothed.argmax()]), 2))


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("images", type=Path)
    parser.add_argument("truth", type=Path, help="a folder of BSDS500's .mat files")
    arguments = parser.parse_args()
    paths, _ = split(arguments.images)
    draft = fitted(
        list(cases_of(paths, arguments.truth, costs.DRAFT)), costs.DRAFT, with_drafts=False
    )
    final = fitted(list(cases_of(paths, arguments.truth, draft)), costs.FINAL, with_drafts=True)
    source = Path(costs.__file__)
    lines = [re.split(r"(?<=# fmt: off\n)", source.read_text())[0]]
    for name, (weights, limit) in {"DRAFT": draft, "FINAL": final}.items():
        rows = (
            f'    "{cue}": ({own:.3f}, {change:.3f}),\n'
            for cue, (own, change) in zip(kernels.CUES, weights.T, strict=True)
        )
        lines += [f"{name} = _model({limit}, {{\n", *rows, "})\n"]
    source.write_text("".join(lines))


if __name__ == "__main__":
    main()
