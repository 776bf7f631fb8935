"""The paper's four steps, from a cloud of points to centres."""

from typing import NamedTuple

import numpy as np
from numpy import ndarray

from glscluster.core.auto.choice import Choice
from glscluster.core.budget import EFFORTS
from glscluster.core.cloud import MOST_STEPS, Cloud
from glscluster.core.components import MOST_COMPONENTS, components_that_matter, principal_axes
from glscluster.core.options import SearchOptions
from glscluster.core.regrouping import regrouped
from glscluster.core.searching import fit_directly, search_centres
from glscluster.optimizers.search import Search

# With this many values the last label changes take long and are worth nothing.
MANY_VALUES, THEIR_TOLERANCE = 400_000, 2e-5
LEAST_COMPONENTS = 8
MOST_LEFT_OUT = 0.25  # Of the error of a k-means++ start.


class Solution(NamedTuple):
    centres: ndarray  # Those that the cloud has pinned come last.
    pinned: int
    steps: int = 0  # Of the closing k-means.
    search: Search | None = None
    unrefined: ndarray | None = None  # The search's own centres.


class Stop(NamedTuple):
    """When the closing k-means ends, if labels still change."""

    steps: int = MOST_STEPS - 1  # `at_exact_means` takes one more.
    tolerance: float | None = None  # A step's relative gain. `None` leaves it to the effort.


USUAL_STOP = Stop()


def find_centres(
    cloud: Cloud,
    k: int,
    box: ndarray,
    options: SearchOptions,
    *,
    exact: bool = False,
    stop: Stop = USUAL_STOP,
) -> Solution:
    """Steps two to four, for k centres beside any that the cloud has pinned."""

    def with_pinned(centres: ndarray) -> ndarray:
        return np.concatenate([centres, cloud.pinned])

    pinned = len(cloud.pinned)
    if k == 0:
        return Solution(cloud.pinned, pinned)
    if k == 1 and not pinned:
        return Solution(cloud.kmeans(box[:1])[0], 0, steps=1)
    if not options.searches:
        return Solution(with_pinned(fit_directly(cloud, k, box, options)), pinned)
    if cloud.width > 3 and options.is_default_search and not (pinned or exact):
        return _along_principal_axes(cloud, k, options, stop)

    # 2. The optimiser, by default GPC steered by GLS, searches for k centres.
    search = search_centres(cloud, k, box, options, exact=exact)
    # 3. At the end of its budget it hands over the best that it found.
    found = search.best.reshape(k, cloud.width)
    # 4. k-means refines them.
    centres, steps = refine(cloud, found, options, stop) if options.refine else (found, 0)
    return Solution(with_pinned(centres), pinned, steps, search, with_pinned(found))


def find_chosen_centres(
    cloud: Cloud, choice: Choice, box: ndarray, options: SearchOptions
) -> Solution:
    """The same after step one, where a Gaussian mixture has chosen k and the classes to keep.

    Their centres are held in place for the search. k-means may move them, if it loses no class.
    """
    held = cloud.around(np.concatenate([choice.kept, cloud.pinned])) if len(choice.kept) else cloud
    solution = find_centres(held, choice.k - len(choice.kept), box, options)
    if len(choice.kept) and options.ends_at_means:
        moved, steps = refine(cloud, solution.centres[: choice.k], options)
        moved = np.concatenate([moved, cloud.pinned])
        if choice.holds_for(moved):
            return solution._replace(centres=moved, pinned=len(cloud.pinned), steps=steps)
    return solution


def refine(
    cloud: Cloud, centres: ndarray, options: SearchOptions, stop: Stop = USUAL_STOP
) -> tuple[ndarray, int]:
    is_large = len(cloud) * cloud.width > MANY_VALUES
    usual = max(EFFORTS[options.effort].tolerance, THEIR_TOLERANCE * is_large)
    return cloud.kmeans(centres, usual if stop.tolerance is None else stop.tolerance, stop.steps)


def _along_principal_axes(cloud: Cloud, k: int, options: SearchOptions, stop: Stop) -> Solution:
    """Squared error does not mind rotation, and boxes rule out most along the principal axes.

    Minor axes are left out until the last steps.
    """
    cells = cloud.cells(max(EFFORTS[options.effort].min_cells, 4 * k))
    middle = np.average(cells.rows, axis=0, weights=cells.weights)
    rng = np.random.default_rng(options.seed)
    axes = _axes_to_search(cells, middle, k, rng)
    turned = cloud if axes is None else cloud.projected(axes)
    search = search_centres(turned, k, turned.bounds, options)
    found = search.best.reshape(k, turned.width)
    start = found if options.effort == "fast" else regrouped(turned, found, rng)
    centres, steps = refine(turned, start, options, stop)
    if axes is not None:
        found, centres = (middle + (each - axes @ middle) @ axes for each in (found, centres))
    if turned.width < cloud.width:
        centres, steps = refine(cloud, centres, options, stop)
    return Solution(centres, 0, steps, search, found)


def _axes_to_search(
    cells: Cloud, middle: ndarray, k: int, rng: np.random.Generator
) -> ndarray | None:
    """`None` if the points spread along too many directions to leave any out."""
    centred, most = cells.rows - middle, min(LEAST_COMPONENTS + 4 * k, MOST_COMPONENTS)
    variances, axes = principal_axes(centred, cells.weights, most)
    if cells.width <= LEAST_COMPONENTS:
        return axes
    error = np.average(cells.nearest(cells.seed(k, rng))[1], weights=cells.weights)
    left_out = np.average((centred**2).sum(axis=1), weights=cells.weights) - variances.sum()
    if left_out > MOST_LEFT_OUT * error:
        return None
    return axes[: max(LEAST_COMPONENTS, components_that_matter(variances, error))]
