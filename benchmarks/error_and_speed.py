"""Error and time, array to labels, beside every peer in one run."""

from pathlib import Path
from statistics import geometric_mean

import numpy as np

from benchmarks import peers
from benchmarks.common import (
    load,
    mean_squared_error,
    numbers,
    parser_for,
    photo_paths,
    show,
    timed,
)

# Each peer, and the effort of ours that it is held against.
RIVALRIES = {peers.REFERENCE: "normal", "OpenCV": "normal", "faiss": "fast"}


def measure(contestants, photos, k):
    """Return, by contestant, each photo's seconds and its MSE over the better reference's."""
    seconds = {name: [] for name in contestants}
    errors = {name: [] for name in contestants}
    for pixels in photos:
        for name, prepare in contestants.items():
            time, (centres, labels) = timed(prepare(pixels, k))
            seconds[name].append(time)
            errors[name].append(mean_squared_error(pixels, centres, labels))
    best = np.min([errors[name] for name in (peers.REFERENCE, "bkmeans") if name in errors], axis=0)
    return {name: (np.array(seconds[name]), np.array(errors[name]) / best) for name in contestants}


def report(results_by_k):
    """Print the tables of speed beside the peers, of error and of time."""
    headers = ["", *(f"k = {k}" for k in results_by_k)]
    seconds = {}
    errors = {}
    for results in results_by_k.values():
        for name, (its_seconds, its_errors) in results.items():
            seconds.setdefault(name, []).append(its_seconds.mean())
            errors.setdefault(name, []).append(100 * (its_errors.mean() - 1))

    rows = []
    for peer, effort in RIVALRIES.items():
        if peer in seconds:
            ratios = np.divide(seconds[peer], seconds[f"glscluster {effort}"])
            cells = map(rounded, [*ratios, geometric_mean(ratios)])
            rows.append([f"Effort {effort}, beside {peer}", *cells])
    show("Times faster", [*headers, "Geometric mean"], rows)
    rows = [[name, *(f"{each:+z.2f}" for each in values)] for name, values in errors.items()]
    show("Error, in per cent", headers, rows)
    rows = [[name, *(rounded(1000 * each) for each in values)] for name, values in seconds.items()]
    show("Time, in milliseconds", headers, rows)


def rounded(value):
    return f"{value:.1f}" if value < 20 else f"{value:,.0f}"


def plot(results_by_k, path):
    from matplotlib.figure import Figure

    from glscluster.commands.compare.plots import COLOURS, MARKERS

    figure = Figure(figsize=(12, 7), layout="constrained")
    axes = list(figure.subplots(2, len(results_by_k) // 2 + 1, squeeze=False).flat)
    for axis, (k, results) in zip(axes, results_by_k.items(), strict=False):
        points = {
            name: (1000 * time.mean(), 100 * (error.mean() - 1))
            for name, (time, error) in results.items()
        }
        own = [points.pop(name) for name in list(points) if name.startswith("glscluster")]
        axis.plot(
            *zip(*own, strict=True), "o-", color=COLOURS[0], label="glscluster: fast, normal, best"
        )
        for n, (name, point) in enumerate(points.items()):
            axis.plot(*point, MARKERS[1 + n], color=COLOURS[1 + n % 6], markersize=8, label=name)
        axis.set(
            title=f"k = {k}",
            xscale="log",
            xlabel="Milliseconds",
            ylabel="Error above the better peer",
        )
        axis.set_yscale("symlog", linthresh=1)
        axis.set_ylim(-2, 1000)
        axis.yaxis.set_major_formatter("{x:g}%")
        axis.grid(alpha=0.25)
    for spare in axes[len(results_by_k) :]:
        spare.axis("off")
    axes[-1].legend(*axes[0].get_legend_handles_labels(), loc="center", frameon=False)
    figure.savefig(path, dpi=90)


def main():
    parser = parser_for(__doc__)
    parser.add_argument("-k", type=numbers, default=[3, 8, 16, 64, 256])
    parser.add_argument("--only", help="the peers to run besides scikit-learn, with commas")
    parser.add_argument("--plot", type=Path, help="where to save error against time")
    arguments = parser.parse_args()

    contestants, missing = peers.available()
    if arguments.only is not None:
        kept = ("glscluster", peers.REFERENCE, *filter(None, arguments.only.split(",")))
        contestants = {name: each for name, each in contestants.items() if name.startswith(kept)}
    photos = [load(path) for path in photo_paths(arguments.images)]
    for name, prepare in contestants.items():
        prepare(photos[0][:120, :120], 8)()
        if name.startswith("glscluster"):
            prepare(photos[0], max(arguments.k))()  # Compiles what only a larger fit needs.
    print(f"{len(photos)} photos. Not installed: {', '.join(missing) or 'none'}.\n")
    results_by_k = {k: measure(contestants, photos, k) for k in arguments.k}
    report(results_by_k)
    if arguments.plot:
        plot(results_by_k, arguments.plot)


if __name__ == "__main__":
    main()
