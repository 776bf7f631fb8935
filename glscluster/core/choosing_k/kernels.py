"""The kernels of the rule for k: fitting mixtures of every size, and surveying an image.

A point is extended by a leading 1, and given as its *terms*: the products of every two of its
coordinates. A component is its *moments*, the weighted sums of those, as a symmetric matrix. So two
components merge by addition, and a log-density is a weighted sum of a point's terms.

An image is `places`, which holds each pixel's index into `rows`; a place past the last row is
excluded. Empty `places` mean that the rows are the pixels.
"""

from typing import NamedTuple

import numpy as np
from numpy import ndarray

from glscluster.core.kernels.kmeans import add_to, clear
from glscluster.jit.compiling import inlined, kernel
from glscluster.jit.lanes import Lanes, group, minimum, repeated, row, sqrt, store, total

WARM_UP_STEPS = 2  # Of EM, for a mixture that is larger than any that is wanted.
# Runnalls' bound on the cost of a merger is right for components that coincide. Those that lie far
# apart also save the entropy of their shares. A merger is credited with this much of it.
SAVED_ENTROPY = 0.6

# The steps down and across to one of each pair of opposite neighbours. The next neighbours come
# first, and the diagonal ones lie further off, to see a blurred edge.
DOWN = (0, 1, 2, 2)
ACROSS = (1, 0, 2, -2)
NEXT_PAIRS = 2


class Problem(NamedTuple):
    """The points in blocks, and what EM minimises on them."""

    terms: ndarray  # [block, term, point]
    weights: ndarray  # [block, point]; they sum to one.
    background_costs: ndarray  # [block, point]: of belonging to no component.
    temperature: float  # Memberships follow exp(-cost / temperature).
    width_charge: float  # Added to a point's cost, times its squared distance from the mean.
    max_steps: int
    tolerance: float  # Times k squared: large mixtures are slow, and seldom decide anything.


class Workspace(NamedTuple):
    """Scratch arrays, since kernels allocate nothing."""

    inverse: ndarray  # [i, j]
    coefficients: ndarray  # [component, term]
    memberships: ndarray  # [component, point of a block]
    sums: ndarray  # [component, term, lane]
    costs: ndarray  # [component]


@inlined
def exponential(x: Lanes) -> Lanes:
    """Return exp(x) for x <= 0, to about 1e-9: a series for x / 256, squared eight times."""
    t = minimum(0 - x, 40.0) * (-1 / 256)  # Any smaller would soon be subnormal, and slow.
    power = 1 + t * (1 + t * (1 / 2 + t * (1 / 6 + t * (1 / 24 + t * (1 / 120)))))
    for _ in range(8):
        power = power * power
    return power


@inlined
def logarithm(x: Lanes) -> Lanes:
    """Return log(x) for x from 1 to some hundreds: eight times a series for its eighth root."""
    eighth = sqrt(sqrt(sqrt(x)))
    t = (eighth - 1) / (eighth + 1)
    square = t * t
    return t * (16 + square * (16 / 3 + square * (16 / 5 + square * (16 / 7))))


@inlined
def _invert(moments: ndarray, one: int, other: int, inverse: ndarray) -> float:
    """Invert two components' joint moments, per weight, and return the log-determinant.

    That is also their joint covariance's. A component joined with itself is that component.
    """
    size = len(inverse)
    per_weight = 1 / (moments[one, 0, 0] + moments[other, 0, 0])
    for i in range(size):
        for j in range(size):
            inverse[i, j] = (moments[one, i, j] + moments[other, i, j]) * per_weight
    determinant = 1.0
    for pivot in range(size):  # Gauss-Jordan, in place.
        determinant *= inverse[pivot, pivot]
        scale = 1 / inverse[pivot, pivot]
        inverse[pivot, pivot] = 1.0
        for j in range(size):
            inverse[pivot, j] *= scale
        for i in range(size):
            if i != pivot:
                factor = inverse[i, pivot]
                inverse[i, pivot] = 0.0
                for j in range(size):
                    inverse[i, j] -= factor * inverse[pivot, j]
    return np.log(determinant)


@inlined
def _set_coefficients(problem: Problem, moments: ndarray, c: int, workspace: Workspace) -> None:
    """Work out what each term adds to a point's cost in component `c`, over the temperature."""
    form = workspace.inverse
    log_determinant = _invert(moments, c, c, form)
    # The quadratic form of an extended point is its squared Mahalanobis distance plus one.
    form[0, 0] += log_determinant - 1 - 2 * np.log(moments[c, 0, 0])
    charge = 2 * problem.width_charge
    for i in range(1, len(form)):
        mean = moments[c, 0, i] / moments[c, 0, 0]
        form[0, 0] += charge * mean * mean
        form[0, i] -= charge * mean
        form[i, i] += charge
    term = 0
    for i in range(len(form)):
        for j in range(i, len(form)):
            workspace.coefficients[c, term] = (
                form[i, j] * (0.5 if i == j else 1.0) / problem.temperature
            )
            term += 1


@inlined
def _expect(problem: Problem, k: int, workspace: Workspace) -> float:
    """Share the points among k components, add their terms up, and return the misfit."""
    terms = problem.terms
    misfit = 0.0
    clear(workspace.sums[:k])
    for block in range(len(terms)):
        background = row(problem.background_costs, block) * (1 / problem.temperature)
        lowest = background
        for c in range(k):
            costs = repeated(lowest, 0.0)
            for term in range(terms.shape[1]):
                costs += row(terms, block, term) * workspace.coefficients[c, term]
            store(workspace.memberships, costs, c)
            lowest = minimum(costs, lowest)
        whole = exponential(lowest - background)
        for c in range(k):
            store(workspace.memberships, exponential(lowest - row(workspace.memberships, c)), c)
            whole += row(workspace.memberships, c)
        scale = row(problem.weights, block) / whole
        for c in range(k):
            share = row(workspace.memberships, c) * scale
            for term in range(terms.shape[1]):
                add_to(workspace.sums, c, term, share * row(terms, block, term))
        misfit += total(row(problem.weights, block) * (lowest - logarithm(whole)))
    return problem.temperature * misfit


@inlined
def _expect_and_maximise(
    problem: Problem, moments: ndarray, steps: int, workspace: Workspace
) -> float:
    """Run EM in place, and return the misfit at its last E-step."""
    misfit = np.inf
    for _ in range(steps):
        for c in range(len(moments)):
            _set_coefficients(problem, moments, c, workspace)
        previous = misfit
        misfit = _expect(problem, len(moments), workspace)
        for c in range(len(moments)):
            term = 0
            for i in range(moments.shape[1]):
                for j in range(i, moments.shape[1]):
                    moments[c, i, j] = moments[c, j, i] = total(group(workspace.sums, c, term))
                    term += 1
        if previous - misfit < problem.tolerance * len(moments) ** 2:
            break
    return misfit


@inlined
def _joint_cost(
    problem: Problem, moments: ndarray, one: int, other: int, workspace: Workspace
) -> float:
    """Return the cost of two components as one, less a part that no merger changes."""
    half = 0.5 if one == other else 1.0
    weight = (moments[one, 0, 0] + moments[other, 0, 0]) * half
    explained = 0.0
    for i in range(1, moments.shape[1]):
        explained += ((moments[one, 0, i] + moments[other, 0, i]) * half) ** 2 / weight
    entropy = _invert(moments, one, other, workspace.inverse) / 2 - SAVED_ENTROPY * np.log(weight)
    return weight * entropy - problem.width_charge * explained


@inlined
def _merge_closest(problem: Problem, moments: ndarray, workspace: Workspace) -> None:
    """Merge the two components that add least to the misfit. The last entry is then unused."""
    kept = 0
    dropped = 1
    smallest = np.inf
    for one in range(len(moments)):
        workspace.costs[one] = _joint_cost(problem, moments, one, one, workspace)
        for other in range(one):
            apart = workspace.costs[one] + workspace.costs[other]
            loss = _joint_cost(problem, moments, one, other, workspace) - apart
            if loss < smallest:
                kept = other
                dropped = one
                smallest = loss
    for i in range(moments.shape[1]):
        for j in range(moments.shape[1]):
            moments[kept, i, j] += moments[dropped, i, j]
            moments[dropped, i, j] = moments[len(moments) - 1, i, j]


@kernel
def descend(
    problem: Problem, moments: ndarray, workspace: Workspace, mixtures: ndarray, misfits: ndarray
) -> None:
    """Fit the mixture of these `moments`, merge two components, and so on down to one.

    For each k that they have space for, `mixtures[k - 1, :k]` get the moments and `misfits[k - 1]`
    the misfit.
    """
    for k in range(len(moments), 0, -1):
        is_wanted = k <= len(misfits)
        steps = problem.max_steps if is_wanted else WARM_UP_STEPS
        misfit = _expect_and_maximise(problem, moments[:k], steps, workspace)
        if is_wanted:
            misfits[k - 1] = misfit
            for c in range(k):
                for i in range(moments.shape[1]):
                    for j in range(moments.shape[1]):
                        mixtures[k - 1, c, i, j] = moments[c, i, j]
        if k > 1:
            _merge_closest(problem, moments[:k], workspace)


@kernel
def group_by_farthest(
    rows: ndarray, weights: ndarray, max_groups: int, errors: ndarray, labels: ndarray
) -> int:
    """Label the rows by a deterministic k-means++, and return the number of groups.

    The first seed is the heaviest row, and each next one the row of most weighted squared error.
    `errors` is scratch space, full of infinities.
    """
    seed = 0
    for i in range(len(rows)):
        if weights[i] > weights[seed]:
            seed = i
    for label in range(max_groups):
        worst = 0
        for i in range(len(rows)):
            error = 0.0
            for axis in range(rows.shape[1]):
                error += weights[i] * (rows[i, axis] - rows[seed, axis]) ** 2
            if error < errors[i]:
                errors[i] = error
                labels[i] = label
            if errors[i] > errors[worst]:
                worst = i
        if errors[worst] == 0:
            return label + 1
        seed = worst
    return max_groups


@kernel
def estimate_density(values: ndarray, weights: ndarray, rows: ndarray, densities: ndarray) -> None:
    """Sum, for each of the `rows`, the points' weights over (1 + their squared distance) ** 4.

    The points are `values[block, axis, point]` and `weights[block, point]`.
    """
    for i in range(len(rows)):
        density = repeated(row(weights, 0), 0.0)
        for block in range(len(values)):
            divisor = repeated(density, 1.0)
            for axis in range(rows.shape[1]):
                offsets = row(values, block, axis) - rows[i, axis]
                divisor += offsets * offsets
            divisor = minimum(divisor * divisor, 1e10)  # Lest the quotient be subnormal, and slow.
            density += row(weights, block) / (divisor * divisor)
        densities[i] = total(density)


@inlined
def _place(places: ndarray, pixel: int) -> np.uint64:
    """Return the index of a pixel's row."""
    return np.uint64(places[np.uint64(pixel)] if len(places) else pixel)


@inlined
def _neighbour(
    rows: ndarray, places: ndarray, shape: tuple, y: int, x: int, instead: np.uint64
) -> np.uint64:
    """Return the row of a pixel, or `instead` if it is excluded or outside the image."""
    if not (0 <= y < shape[0] and 0 <= x < shape[1]):
        return instead
    place = _place(places, y * shape[1] + x)
    return place if place < len(rows) else instead


@inlined
def _squared_depth(one_squared: float, other_squared: float, product: float) -> float:
    """Return the square of how far the shorter of two offsets runs against the longer.

    The arguments are their squared lengths and dot product. It is negative if they agree.
    """
    return -product * abs(product) / max(one_squared, other_squared, 1e-30)


@kernel
def probe_sites(
    rows: ndarray,
    places: ndarray,
    axes: tuple,
    shape: tuple,
    lattice: tuple[ndarray, ndarray],
    reach: int,
    values: ndarray,
    found: ndarray,
) -> None:
    """Compare the pixels on a `lattice` of lines and columns with neighbours, in steps of `reach`.

    `values[line, column]` gets a pixel's samples, or NaN if it is excluded. `found[:, line,
    column]` gets three squared distances:

    - Its *depth* is how far it lies between two opposite neighbours, from the nearer: a blend on an
      edge is deep, and the core of a stroke is not. It may be deep in chroma alone, which JPEG
      blurs more than brightness.
    - Its *contrast* is from the most different next neighbour.
    - Its *roughness* is from the mean of the four next neighbours.
    """
    width = len(axes) or rows.shape[1]
    for line, y in enumerate(lattice[0]):
        for column, x in enumerate(lattice[1]):
            here = _place(places, y * shape[1] + x)
            if here >= len(rows):
                for axis in range(width):
                    values[line, column, axis] = np.nan
                continue
            depth = contrast = roughness = 0.0
            for axis in range(width):
                values[line, column, axis] = 0.0  # For now, the sum of the next ones' offsets.
            for pair in range(len(DOWN)):
                down = reach * DOWN[pair]
                across = reach * ACROSS[pair]
                one = _neighbour(rows, places, shape, y + down, x + across, here)
                other = _neighbour(rows, places, shape, y - down, x - across, here)
                one_squared = other_squared = product = one_sum = other_sum = 0.0
                for axis in range(width):
                    to_one = np.float64(rows[one, axis]) - rows[here, axis]
                    to_other = np.float64(rows[other, axis]) - rows[here, axis]
                    one_squared += to_one * to_one
                    other_squared += to_other * to_other
                    product += to_one * to_other
                    one_sum += to_one
                    other_sum += to_other
                    if pair < NEXT_PAIRS:
                        values[line, column, axis] += to_one + to_other
                in_chroma = _squared_depth(
                    one_squared - one_sum * one_sum / width,
                    other_squared - other_sum * other_sum / width,
                    product - one_sum * other_sum / width,
                )
                depth = max(depth, in_chroma, _squared_depth(one_squared, other_squared, product))
                if pair < NEXT_PAIRS:
                    contrast = max(contrast, one_squared, other_squared)
            for axis in range(width):
                roughness += (values[line, column, axis] / 4) ** 2
                values[line, column, axis] = rows[here, axis]
            found[0, line, column] = depth
            found[1, line, column] = contrast
            found[2, line, column] = roughness


@kernel
def measure_drift(values: ndarray, axes: tuple, lag: int, drifts: ndarray) -> None:
    """Give each site its squared distance from the second nearest of the four at this `lag`.

    Two of them lie on its own side of an edge. Without two that are not NaN, it gets infinity.
    """
    lines, columns = drifts.shape
    width = len(axes) or values.shape[2]
    for line in range(lines):
        for column in range(columns):
            nearest = second = np.inf
            for down, across in ((0, lag), (0, -lag), (lag, 0), (-lag, 0)):
                if not (0 <= line + down < lines and 0 <= column + across < columns):
                    continue
                y = np.uint64(line + down)
                x = np.uint64(column + across)
                squared = 0.0
                for axis in range(width):
                    squared += (values[y, x, axis] - values[line, column, axis]) ** 2
                beaten = nearest if squared < nearest else squared
                second = beaten if beaten < second else second
                nearest = squared if squared < nearest else nearest
            drifts[line, column] = second
