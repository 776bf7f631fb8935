"""One step of fuzzy c-means."""

from numpy import ndarray

from glscluster.core.kernels.blocks import Blocks, width_of
from glscluster.core.kernels.nearest import squared_distances
from glscluster.jit.compiling import inlined, kernel
from glscluster.jit.lanes import BLOCK, as_float64, repeated, row, store, total


@inlined
def _raise(table: ndarray, line: int, exponent: float) -> None:
    if exponent != 1:
        for i in range(BLOCK):
            table[line, i] **= exponent


@kernel
def fuzzy_sums(
    blocks: Blocks, weights: ndarray, places: ndarray, m: float, shares: ndarray, sums: ndarray
) -> None:
    """Add up the points, and last their weights, each times its membership to the power m.

    `shares[centre, point]` is room for a block's memberships.
    """
    width = width_of(blocks)
    for block in range(len(blocks.values)):
        whole = repeated(row(shares, 0), 0.0)
        for centre in range(len(sums)):
            squared = as_float64(squared_distances(blocks, block, places, centre))
            store(shares, 1 / (squared + 1e-24), centre)
            _raise(shares, centre, 1 / (m - 1))
            whole += row(shares, centre)
        for centre in range(len(sums)):
            store(shares, row(shares, centre) / whole, centre)
            _raise(shares, centre, m / 2)
            pull = row(shares, centre) * row(shares, centre) * as_float64(row(weights, block))
            for axis in range(width):
                sums[centre, axis] += total(pull * as_float64(row(blocks.values, block, axis)))
            sums[centre, width] += total(pull)
