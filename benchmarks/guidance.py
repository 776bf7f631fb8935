"""Does GLS help the enhanced GPC? `gls-egpc` beside `egpc` at equal budgets."""

import numpy as np

import glscluster
from benchmarks.common import load, parser_for, photo_paths, show

PAPER_BUDGET = {"refine": False, "population": 50, "evaluations": 2500}
CASES = [("mse", k, {}) for k in (8, 16, 64, 256)] + [
    (name, 3, PAPER_BUDGET) for name in ("cf1", "cf2", "cf3", "db")
]


def main():
    parser = parser_for(__doc__)
    parser.add_argument("--seeds", type=int, default=10)
    arguments = parser.parse_args()
    photos, rows = [load(path) for path in photo_paths(arguments.images)], []
    for objective, k, budget in CASES:
        changes, branches = [], np.zeros(2)
        for pixels in photos:
            for seed in range(arguments.seeds):
                guided, plain = (
                    glscluster.cluster(
                        pixels, k, method=method, objective=objective, seed=seed, **budget
                    )
                    for method in ("gls-egpc", "egpc")
                )
                changes.append(100 * np.log(guided.metrics[objective] / plain.metrics[objective]))
                for firing in guided.fit.search.steering:
                    branches += firing.exploited, firing.explored
        error = np.std(changes, ddof=1) / np.sqrt(len(changes))
        rows.append(
            [
                objective.upper(),
                k,
                f"{np.mean(changes):+.3f}% ± {error:.3f}",
                f"{branches[0] / branches.sum():.0%}",
            ]
        )
    show(
        "gls-egpc against egpc",
        ["Objective", "k", "Change with GLS ± standard error", "Stones exploited"],
        rows,
    )


if __name__ == "__main__":
    main()
