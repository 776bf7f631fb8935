"""`classify` on files: a batch whose images all share one set of classes."""

import dataclasses
from collections.abc import Sequence
from pathlib import Path

from glscluster.batch.object_tables import is_object_table
from glscluster.batch.options import BatchOptions
from glscluster.batch.runner import Batch
from glscluster.batch.sharing import Sharing
from glscluster.commands.classify.files import check_classes_target, load_classes, save_classes
from glscluster.commands.classify.options import ClassOptions
from glscluster.commands.classify.task import ClassifyRequest, classify_image
from glscluster.image.options import ReadingOptions
from glscluster.labels.summary import Summary
from glscluster.parallel.progress import Watcher


def classify_files(
    paths: Sequence[Path],
    options: BatchOptions,
    finding: ClassOptions,
    reading: ReadingOptions,
    watcher: Watcher,
    source: Path | None,
    target: Path | None,
) -> list[Summary]:
    """The classes are read from `source`, or else found; and are saved in `target`."""
    if is_object_table(options.output / "objects.csv"):  # A run must not drop their rows.
        options = dataclasses.replace(options, objects=True)
        finding = dataclasses.replace(finding, objects=True)
    template = ClassifyRequest(Path(), finding, reading)
    if source:
        template = template.with_classes(load_classes(source))
    batch = Batch(paths, template.reading, options, watcher, also_read=[source])
    if target:
        check_classes_target(target, batch.protected, force=options.force)
    with batch.started() as pool:
        classes = template.classes
        if classes is None and (target or len(batch.inputs) > 1):  # Else its job finds them.
            classes = Sharing(batch.inputs, reading, pool, batch.leave_out, watcher).classes(
                finding
            )
        if classes and target:
            classes = save_classes(classes, target, force=options.force)
        if classes and classes.background and len(classes.palette) == 2:
            watcher.notice(
                "beside a background, one class is always 100%; rename that to get cover"
            )
        template = dataclasses.replace(template, classes=classes)
        return batch.run(classify_image, template, pool, "Classifying")
