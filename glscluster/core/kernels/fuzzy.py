"""One step of fuzzy c-means."""

from numpy import ndarray

from glscluster.core.kernels.blocks import Blocks, width_of
from glscluster.core.kernels.nearest import squared_distances
from glscluster.jit.compiling import inlined, kernel
from glscluster.jit.lanes import BLOCK, as_float64, repeated, row, store, total


@inlined
def _raise_to_power(table: ndarray, line: int, exponent: float) -> None:
    """Raise `table[line]` to a power, in place."""
    if exponent != 1:
        for i in range(BLOCK):
            table[line, i] **= exponent


@kernel
def fuzzy_sums(
    blocks: Blocks, weights: ndarray, places: ndarray, m: float, memberships: ndarray, sums: ndarray
) -> None:
    """Add up the points in `sums[centre]`, each times its weight and its membership to the m.

    The last column gets the total of those factors. `places[axis, centre]` has the centres, and
    `memberships[centre, point]` is a scratch array for one block.
    """
    width = width_of(blocks)
    for block in range(len(blocks.values)):
        total_membership = repeated(row(memberships, 0), 0.0)
        for centre in range(len(sums)):
            squared = as_float64(squared_distances(blocks, block, places, centre))
            store(memberships, 1 / (squared + 1e-24), centre)
            _raise_to_power(memberships, centre, 1 / (m - 1))
            total_membership += row(memberships, centre)
        for centre in range(len(sums)):
            store(memberships, row(memberships, centre) / total_membership, centre)
            _raise_to_power(memberships, centre, m / 2)
            pull = (
                row(memberships, centre)
                * row(memberships, centre)
                * as_float64(row(weights, block))
            )
            for axis in range(width):
                sums[centre, axis] += total(pull * as_float64(row(blocks.values, block, axis)))
            sums[centre, width] += total(pull)
