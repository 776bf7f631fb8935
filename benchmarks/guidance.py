"""Does GLS help? `gls-egpc` beside `egpc` and `kmeans-restarts`, at equal budgets."""

import numpy as np

import glscluster
from benchmarks.common import load, numbers, parser_for, photo_paths, show

PAPER_BUDGET = {"refine": False, "population": 50, "evaluations": 2500}
RIVALS = ("egpc", "kmeans-restarts")


def change(ours, theirs):
    """Format the mean log ratio of two lists of scores, in per cent, with its standard error."""
    changes = 100 * np.log(np.divide(ours, theirs))
    return f"{changes.mean():+.3f}% ± {changes.std(ddof=1) / np.sqrt(len(changes)):.3f}"


def measure(photos, seeds, objective, k, budget):
    """Return the table's row for one objective and k."""
    scores = {method: [] for method in ("gls-egpc", *RIVALS)}
    rounds = []  # Of each guided search.
    for pixels in photos:
        for seed in range(seeds):
            for method, its_scores in scores.items():
                result = glscluster.cluster(
                    pixels, k, method=method, objective=objective, seed=seed, **budget
                )
                its_scores.append(result.metrics[objective])
                if method == "gls-egpc":
                    rounds.append(result.fit.search.steering)
    exploited = sum(each.exploited for search in rounds for each in search)
    explored = sum(each.explored for search in rounds for each in search)
    return [
        objective.upper(),
        k,
        f"{np.mean([bool(search) for search in rounds]):.0%}",
        f"{exploited / (exploited + explored):.0%}",
        *(change(scores["gls-egpc"], scores[rival]) for rival in RIVALS),
    ]


def main():
    parser = parser_for(__doc__)
    parser.add_argument("--seeds", type=int, default=10)
    parser.add_argument("-k", type=numbers, default=[2, 3, 8, 16, 64, 256], help="under MSE")
    arguments = parser.parse_args()
    photos = [load(path) for path in photo_paths(arguments.images)]
    cases = [("mse", k, {}) for k in arguments.k]
    cases += [(objective, 3, PAPER_BUDGET) for objective in ("cf1", "cf2", "cf3", "db")]
    rows = [measure(photos, arguments.seeds, *case) for case in cases]
    headers = ["Objective", "k", "Searches steered", "Stones exploited"]
    show("gls-egpc's change ± standard error", headers + [f"From {name}" for name in RIVALS], rows)


if __name__ == "__main__":
    main()
