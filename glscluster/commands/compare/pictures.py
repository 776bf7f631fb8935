"""The measures that look at every pixel. They take longer than a run, so they follow the runs."""

import dataclasses
from collections.abc import Sequence

from numpy import ndarray

from glscluster.batch.inputs import Input
from glscluster.commands.compare.runs import Run, Stage
from glscluster.core.labelling import nearest
from glscluster.image.colour.spaces import Space
from glscluster.image.reading import bytes_needed, read_header, read_image
from glscluster.labels.label_map import Labelling
from glscluster.labels.reading import read_references
from glscluster.measures.formulas import Metrics
from glscluster.measures.pictures import PictureMeasures
from glscluster.palette.palette import Palette
from glscluster.parallel.memory import room_for
from glscluster.parallel.threads import thread_map


def with_picture_measures(source: Input, runs: Sequence[Run]) -> list[Run]:
    """Runs of one image. After k-means many have the same centres, which are measured once."""
    image = read_image(source.source, source.reading)
    references = read_references(source.truths, image, source.reading.max_pixels)
    measures = PictureMeasures(image, references)
    space = Space("rgb", image.scale, has_alpha=image.layout.has_alpha)
    needed = 2 * bytes_needed(read_header(source.source, source.reading))

    def measure(centres: ndarray) -> Metrics:
        with room_for(needed):
            labels = nearest(image.points, centres, space)
            return measures.of(Labelling(image, Palette.of_rows(centres, space), labels))

    stages = (stage for run in runs for stage in (run.search, run.refined) if stage)
    distinct = {stage.centers.tobytes(): stage.centers for stage in stages}
    found = dict(zip(distinct, thread_map(measure, list(distinct.values())), strict=True))

    def filled(stage: Stage) -> Stage:
        return dataclasses.replace(stage, metrics=stage.metrics | found[stage.centers.tobytes()])

    return [
        dataclasses.replace(
            run, refined=filled(run.refined), search=run.search and filled(run.search)
        )
        for run in runs
    ]
