"""Score `classify` on labelled folders, or fit the rule for k's column `materials` to them.

Each folder holds `images/`, and `truth/` with a PNG of each stem that is 0 outside the thing.
"""

import argparse
from pathlib import Path
from unittest import mock

import numpy as np
from PIL import Image

import glscluster
from benchmarks.common import show
from benchmarks.fit_k import search
from glscluster.commands.classify import finding
from tests import materials, scenes


def overlap(paths):
    """The number of classes, and the intersection over union of their best union with the truth."""
    classes = glscluster.fit_classes(paths)
    sizes = hits = 0
    for path in paths:
        labels = glscluster.classify(path, classes=classes).labels + 1
        truth = np.asarray(Image.open(path.parents[1] / "truth" / f"{path.stem}.png")) > 0
        sizes += np.bincount(labels.ravel(), minlength=len(classes) + 1)[1:]
        hits += np.bincount(labels[truth], minlength=len(classes) + 1)[1:]
    order = np.argsort(-hits / np.maximum(sizes, 1))
    inside = hits[order].cumsum()
    return len(classes), (inside / (sizes[order].cumsum() + inside[-1] - inside)).max()


def counted_scenes():
    """Pictures whose number of classes is known. Without them, more classes would always win."""
    noisy = [(pixels, truth.max() + 1) for pixels, truth in map(materials.objects_scene, range(12))]
    makers = scenes.scene, scenes.pale_scene, scenes.dot_scene
    return noisy + [make(seed) for make in makers for seed in range(6)]


def loss(values, sets, counted):
    """What is lacking, with these constants, of full overlap and of every k right."""
    rule = finding.MATERIALS._replace(**values)
    rule = rule._replace(temperature=min(rule.temperature, 1))
    with mock.patch.object(finding, "MATERIALS", rule):
        wrong = np.mean([len(glscluster.fit_classes([pixels])) != k for pixels, k in counted])
        return 1 - np.mean([overlap(paths)[1] for paths in sets]) + wrong / 4


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folders", nargs="+", type=Path)
    parser.add_argument("--fit", type=int, metavar="GENERATIONS", help="on every second image")
    arguments = parser.parse_args()
    sets = {folder.name: sorted((folder / "images").iterdir()) for folder in arguments.folders}

    scores = {name: overlap(paths) for name, paths in sets.items()}
    rows = [[name, str(k), f"{score:.3f}"] for name, (k, score) in scores.items()]
    rows.append(["Mean", "", f"{np.mean([score for _, score in scores.values()]):.3f}"])
    show("Labelled folders", ["", "Classes", "Intersection over union"], rows)
    if arguments.fit:
        halves = [paths[::2] for paths in sets.values()]
        counted = counted_scenes()
        start = finding.MATERIALS._asdict()
        best = search(lambda values: loss(values, halves, counted), start, arguments.fit)
        rows = [[name, f"{start[name]:.3g}", f"{value:.3g}"] for name, value in best.items()]
        rows.append(["Loss", *(f"{loss(each, halves, counted):.3f}" for each in (start, best))])
        show("The column `materials`", ["", "Now", "Fitted"], rows)


if __name__ == "__main__":
    main()
