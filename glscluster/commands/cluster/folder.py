"""`cluster` on files: a batch, with a palette that may be given, shared or saved."""

import dataclasses
from collections import Counter
from collections.abc import Sequence
from pathlib import Path

from glscluster.batch.jobs import Outcome, Task
from glscluster.batch.options import BatchOptions
from glscluster.batch.runner import Batch
from glscluster.batch.sharing import Sharing
from glscluster.commands.cluster.options import ClusterFlags
from glscluster.commands.cluster.task import ClusterRequest, cluster_image
from glscluster.core.methods import build
from glscluster.errors import OptionError
from glscluster.files import identity, path_of
from glscluster.image.options import ReadingOptions
from glscluster.labels.result import Result
from glscluster.labels.summary import Summary
from glscluster.palette.files import check_palette_target, load_palette, save_palette
from glscluster.palette.options import FittingOptions
from glscluster.palette.palette import Palette, describe_width
from glscluster.parallel.progress import Watcher
from glscluster.reports.image_tables import name_of


def cluster_files(
    paths: Sequence[Path],
    options: BatchOptions,
    palettes: ClusterFlags,
    fitting: FittingOptions,
    reading: ReadingOptions,
    watcher: Watcher,
) -> list[Summary]:
    template, target = _template(palettes, fitting, reading), palettes.save_palette
    batch = Batch(paths, template.reading, options, watcher, also_read=[palettes.palette])
    if target:
        if len(batch.inputs) > 1 and not (palettes.shared_palette or template.palette):
            raise OptionError("`save_palette=` with several inputs needs `shared_palette=True`")
        check_palette_target(target, batch.protected, force=options.force)

    def saved(palette: Palette) -> Palette:
        """With any names that were typed into an earlier copy."""
        return save_palette(palette, target, force=options.force) if target else palette

    def save_own(outcome: Outcome) -> None:
        assert outcome.palette is not None
        saved(outcome.palette)

    with batch.started() as pool:
        if palettes.shared_palette:
            sharing = Sharing(batch.inputs, reading, pool, batch.leave_out, watcher)
            if shared := sharing.palette(fitting, palettes.weight_by):
                template = dataclasses.replace(template, palette=saved(shared), is_shared=True)
        elif template.palette:
            saved(template.palette)
        on_outcome = save_own if target and template.palette is None else None
        summaries = batch.run(cluster_image, template, pool, "Clustering", on_outcome)
    _name_unlike_bands(summaries, watcher)
    return summaries


def cluster_task(
    palettes: ClusterFlags, fitting: FittingOptions, reading: ReadingOptions, force: bool
) -> tuple[Task, ClusterRequest]:
    """For one image, outside a batch."""

    def cluster_and_save(request: ClusterRequest) -> Result:
        result = cluster_image(request)
        if target := palettes.save_palette:
            read = [*request.input_files(), *filter(None, [path_of(palettes.palette)])]
            check_palette_target(target, set(map(identity, read)), force=force)
            save_palette(result.palette, target, force=force)
        return result

    return cluster_and_save, _template(palettes, fitting, reading)


def _template(
    palettes: ClusterFlags, fitting: FittingOptions, reading: ReadingOptions
) -> ClusterRequest:
    # A wrong parameter is a wrong call, not each image's error.
    build(fitting.method, fitting.set, fitting.plugins)
    template = ClusterRequest(Path(), fitting, reading)
    return (
        template
        if palettes.palette is None
        else template.with_palette(load_palette(palettes.palette))
    )


def _name_unlike_bands(summaries: Sequence[Summary], watcher: Watcher) -> None:
    widths = {
        name_of(each): len(each["clusters"][0]["center"]) for each in summaries if "k" in each
    }
    for usual, _ in Counter(widths.values()).most_common(1):
        other = next(name for name, width in widths.items() if width == usual)
        for name in (name for name, width in widths.items() if width != usual):
            own, its = describe_width(widths[name]), describe_width(usual)
            watcher.notice(f"{name}: it has {own}, and {other} has {its}")
