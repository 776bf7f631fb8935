"""`classify` on files: a batch whose images all share one set of classes."""

import dataclasses
from collections.abc import Sequence
from operator import attrgetter
from pathlib import Path

from glscluster.batch.object_tables import is_object_table
from glscluster.batch.runner import Batch, BatchCommand
from glscluster.batch.sharing import Sharing
from glscluster.commands.classify.files import check_classes_target, load_classes, save_classes
from glscluster.commands.classify.model import Classes
from glscluster.commands.classify.options import OFF, ClassifyFlags, ClassOptions
from glscluster.commands.classify.shared import fit_named_classes, with_folder_examples
from glscluster.commands.classify.tables import LAYOUT
from glscluster.commands.classify.task import OBJECTS, ClassifyRequest, classify_image
from glscluster.commands.result import sidecars_asked
from glscluster.files import paths_of
from glscluster.image.options import ReadingOptions
from glscluster.labels.records import OBJECT_MAP
from glscluster.parallel.pool import Pool
from glscluster.parallel.progress import Watcher
from glscluster.terminal.printing import print_batch, watching

COMMAND = BatchCommand(task=classify_image, name="classify", activity="Classifying", layout=LAYOUT)


def classify_files(paths: Sequence[Path], options: ClassifyFlags) -> int:
    """Classify files and folders into the output folder, and return the exit status."""
    if is_object_table(options.output / "objects.csv"):  # A run must not drop their rows.
        options = dataclasses.replace(options, objects=True)
    request = ClassifyRequest(Path(), options.only(ClassOptions), options.only(ReadingOptions))
    if options.classes is not None:
        request = request.with_classes(load_classes(options.classes).named(options.given_names))
    sidecars = sidecars_asked(options.labels, options.masks, options.overlay, options.geojson)
    if options.objects:
        sidecars |= {OBJECTS, OBJECT_MAP} if options.labels else {OBJECTS}
    target = options.save_classes

    with watching(options.jobs, options.verbose) as watcher:
        batch = Batch(
            COMMAND,
            paths,
            request.reading,
            options,
            watcher,
            sidecars=sidecars,
            also_read=[options.classes, *_files_of(options.marks)],
        )
        if target:
            check_classes_target(Path(target), batch.protected, force=options.force)
        with batch.started() as pool:
            classes = request.classes
            is_shared = target or options.fits_first or len(batch.inputs) > 1
            if classes is None and is_shared:  # Else its job finds them.
                classes = _shared_classes(options, batch, pool, watcher)
            if classes and (target or options.objects):
                classes = _with_scales(classes, request, batch, pool)
            if classes and target:
                classes = save_classes(classes, target, force=options.force)
                request = _labelling_as_saved(request, classes, batch)
            if classes and classes.background and len(classes.palette) == 2:
                batch.note(
                    "beside a background, one class is always 100%; rename that to get cover"
                )
            request = dataclasses.replace(request, classes=classes and classes.without_examples())
            keep = attrgetter("k_scores") if options.verbose else None
            summaries = batch.run(request, pool, keep=keep)
        for name, k_scores in batch.kept.items():
            watcher.k_scores(name, k_scores)
    return print_batch(options, LAYOUT, summaries, "classified", watcher)


def _files_of(marks: object) -> list[Path]:
    """Return the file of `marks`, or all that their folder holds. No result may replace these."""
    return [file for path in paths_of(marks) for file in (path, *path.rglob("*"))]


def _with_scales(classes: Classes, request: ClassifyRequest, batch: Batch, pool: Pool) -> Classes:
    """Read from the inputs any scale of objects that the classes lack, so that all share it."""
    if classes.scales is None and request.options.split == OFF:
        if request.options.objects and "split" not in request.options.given:
            batch.note(
                "the classes were saved before objects were parted, so each connected piece "
                'counts, as it did; `split="auto"` parts them and leaves out debris'
            )
        return classes
    lacking = [number for number, scale in classes.object_scales().items() if scale is None]
    if not lacking:
        return classes
    sharing = Sharing(batch.inputs, request.reading, pool, batch.leave_out)
    classes = with_folder_examples(classes, sharing, request.options)
    scales = classes.object_scales()
    if request.classes is not None and any(scales[number] for number in lacking):
        batch.note(
            "the size of some classes' objects is read from these images; "
            "`save_classes=` keeps it for others"
        )
    return classes


def _labelling_as_saved(request: ClassifyRequest, saved: Classes, batch: Batch) -> ClassifyRequest:
    """Take on the settings that the saved file has kept from its earlier copy, and say so."""
    options = request.options.inheriting(saved.labelling)
    for name, value in saved.labelling.items():
        if value != getattr(request.options, name):
            batch.note(f"the classes: `{name}={value}` is kept from their file")
    return dataclasses.replace(request, options=options)


def _shared_classes(
    options: ClassifyFlags, batch: Batch, pool: Pool, watcher: Watcher
) -> Classes | None:
    sharing = Sharing(batch.inputs, options.only(ReadingOptions), pool, batch.leave_out, watcher)
    fit = fit_named_classes(sharing, options)
    if fit is None:
        return None
    for notice in fit.notices:
        batch.note(f"the classes: {notice}")
    watcher.k_scores("the classes", fit.k_scores)
    return fit.classes
