"""One run of `compare` beside mealpy: DE, 2,500 evaluations of CF2 at k = 3."""

import numpy as np

import glscluster
from benchmarks.common import load, parser_for, photo_paths, show, timed


def with_mealpy(pixels):
    from mealpy import DE, FloatVar

    channels = np.ascontiguousarray(pixels.reshape(-1, 3).T, np.float32)
    norms = (channels**2).sum(axis=0)

    def cf2(position):
        centres = position.reshape(3, 3).astype(np.float32)
        squared = (centres**2).sum(axis=1)[:, None] - 2 * centres @ channels
        least = squared.min(axis=0)
        members = (squared == least).astype(np.float32)
        sizes = members.sum(axis=1)
        gap = np.linalg.norm(centres - np.roll(centres, 1, axis=0), axis=1).min()
        if not sizes.all() or not gap:
            return 1e9
        radii = members @ np.sqrt(np.maximum(least + norms, 0)) / sizes
        return float((radii.max() + radii.mean()) / gap)

    problem = {
        "obj_func": cf2,
        "bounds": FloatVar([0] * 9, [255] * 9),
        "minmax": "min",
        "log_to": None,
    }
    return (
        DE.OriginalDE(epoch=49, pop_size=50, wf=0.8, cr=0.5).solve(problem, seed=0).target.fitness
    )


def with_glscluster(pixels):
    return glscluster.compare(pixels, methods="de", objectives="cf2", runs=1).runs[0]["search"][
        "cf2"
    ]


def main():
    rows = []
    for path in photo_paths(parser_for(__doc__).parse_args().images)[:3]:
        pixels = load(path)
        with_glscluster(pixels)
        ours, our_score = timed(lambda: with_glscluster(pixels))
        theirs, their_score = timed(lambda: with_mealpy(pixels))
        rows.append(
            [
                path.name,
                f"{1000 * ours:.1f}",
                f"{1000 * theirs:.0f}",
                f"{theirs / ours:.0f}",
                f"{our_score:.3f}",
                f"{their_score:.3f}",
            ]
        )
    show(__doc__, ["", "glscluster, ms", "mealpy, ms", "Times faster", "Our CF2", "Its CF2"], rows)


if __name__ == "__main__":
    main()
