"""One run of `compare` beside mealpy: DE, 2,500 evaluations of CF2 at k = 3."""

import numpy as np

import glscluster
from benchmarks.common import load, parser_for, photo_paths, show, timed

RUNS = 50  # A study reads each image once, for all its runs.


def cf2(radii, centres):
    """Return CF2 of three centres, from their clusters' mean distances."""
    gap = np.linalg.norm(centres - np.roll(centres, 1, axis=0), axis=1).min()
    return float((radii.max() + radii.mean()) / gap) if gap and np.isfinite(radii).all() else 1e9


def broadcasting(pixels):
    """Return the vectorised objective as it is usually written."""
    rows = pixels.reshape(-1, 3).astype(np.float32)

    def objective(position):
        centres = position.reshape(3, 3).astype(np.float32)
        distances = np.linalg.norm(rows[:, None] - centres, axis=2)
        labels = distances.argmin(axis=1)
        return cf2(
            np.bincount(labels, distances.min(axis=1), 3) / np.bincount(labels, None, 3), centres
        )

    return objective


def matrix_products(pixels):
    """Return our fastest objective in NumPy: channel-major, float32, on BLAS."""
    channels = np.ascontiguousarray(pixels.reshape(-1, 3).T, np.float32)
    norms = (channels**2).sum(axis=0)

    def objective(position):
        centres = position.reshape(3, 3).astype(np.float32)
        squared = (centres**2).sum(axis=1)[:, None] - 2 * centres @ channels
        least = squared.min(axis=0)
        members = (squared == least).astype(np.float32)
        return cf2(members @ np.sqrt(np.maximum(least + norms, 0)) / members.sum(axis=1), centres)

    return objective


def with_mealpy(objective):
    from mealpy import DE, FloatVar

    problem = {"obj_func": objective, "bounds": FloatVar([0] * 9, [255] * 9), "log_to": None}
    with np.errstate(invalid="ignore"):
        DE.OriginalDE(epoch=49, pop_size=50, wf=0.8, cr=0.5).solve(problem, seed=0)


def with_glscluster(pixels):
    glscluster.compare(pixels, methods="de", objectives="cf2", runs=RUNS, jobs=1)


def main():
    photos = [load(path) for path in photo_paths(parser_for(__doc__).parse_args().images)[:2]]
    with_glscluster(photos[0])
    with_mealpy(matrix_products(photos[0][:20, :20]))
    ours = np.mean([timed(lambda: with_glscluster(pixels))[0] for pixels in photos]) / RUNS
    rows = [["glscluster.compare, with k-means and exact measures", f"{1000 * ours:.0f}", "1"]]
    for make in (broadcasting, matrix_products):
        theirs = np.mean([timed(lambda: with_mealpy(make(pixels)))[0] for pixels in photos])
        rows.append(
            [
                f"mealpy, {make.__name__.replace('_', ' ')}",
                f"{1000 * theirs:.0f}",
                f"{theirs / ours:.0f}",
            ]
        )
    show("DE, 2,500 evaluations of CF2", ["", "ms", "Time over ours"], rows)


if __name__ == "__main__":
    main()
