"""`cluster` on files: a batch, with a palette that may be given, shared or saved."""

import dataclasses
from collections import Counter
from collections.abc import Hashable, Sequence, Set
from pathlib import Path
from typing import Any

from glscluster.batch.runner import Batch, BatchCommand
from glscluster.commands.cluster.options import ClusterFlags
from glscluster.commands.cluster.task import Clustering, ClusterRequest, cluster_image
from glscluster.commands.result import sidecars_asked
from glscluster.core.method import make_optimizer
from glscluster.errors import OptionError
from glscluster.files import identity, paths_of
from glscluster.image.options import ReadingOptions
from glscluster.palette.options import FittingOptions
from glscluster.palette.palette import Palette, describe_width
from glscluster.parallel.pool import Pool
from glscluster.reports.image_tables import ReportLayout, name_of, palette_tables
from glscluster.terminal.pipes import run_piped
from glscluster.terminal.printing import print_batch, watching

LAYOUT = ReportLayout("Colour clusters", ("Before", "After"), palette_tables)
COMMAND = BatchCommand(task=cluster_image, name="cluster", activity="Clustering", layout=LAYOUT)


def cluster_files(paths: Sequence[Path], options: ClusterFlags) -> int:
    """Cluster files and folders into the output folder, and return the exit status."""
    request = _request(options)
    searches = options.is_default_search and request.palette is None
    with watching(options.jobs, options.verbose, searches=searches) as watcher:
        # The palette of a single image is known only by fitting it, even if its picture stands.
        must_fit = bool(options.save_palette) and not (options.shared_palette or request.palette)
        batch = Batch(
            COMMAND,
            paths,
            request.reading,
            dataclasses.replace(options, resume=options.resume and not must_fit),
            watcher,
            sidecars=sidecars_asked(options.labels, options.masks),
            also_read=[options.palette],
        )
        if must_fit and len(batch.inputs) > 1:
            raise OptionError("`save_palette=` with several inputs needs `shared_palette=True`")
        _check_palette_target(options, batch.protected)
        with batch.started() as pool:
            if options.shared_palette:
                request = _with_shared_palette(request, options, batch, pool)
            elif request.palette:
                _save_if_asked(request.palette, options)
            keep = _palette_and_scores if must_fit or options.verbose else None
            summaries = batch.run(request, pool, keep=keep)
        for name, (palette, k_scores) in batch.kept.items():
            watcher.k_scores(name, k_scores)
            if must_fit:
                _save_if_asked(palette, options)
        _note_unlike_bands(summaries, batch)
        palette_ids = {each["palette_id"] for each in summaries if "palette_id" in each}
        if len(palette_ids) > 1 and request.palette is None:
            watcher.notice("cluster numbers are per image; --shared-palette makes them comparable")
    return print_batch(options, LAYOUT, summaries, "clustered", watcher)


def cluster_piped(path: Path, options: ClusterFlags) -> int:
    """Cluster one image that comes from standard input or goes to standard output."""
    read = [file for each in (path, options.mask, options.palette) for file in paths_of(each)]
    _check_palette_target(options, set(map(identity, read)))
    with watching(options.jobs, options.verbose) as watcher:
        piped = run_piped(COMMAND, _request(options), path, options, watcher)
        watcher.k_scores(piped.name, piped.result.fit.k_scores)
    _save_if_asked(piped.result.palette, options)
    return piped.deliver(options)


def _request(options: ClusterFlags) -> ClusterRequest:
    """Make the request that is copied for each image, with any palette that was given."""
    # A wrong parameter is a wrong call, not each image's error.
    make_optimizer(options.method, options.set, options.plugins)
    request = ClusterRequest(Path(), options.only(FittingOptions), options.only(ReadingOptions))
    if options.palette is None:
        return request
    from glscluster.palette.files import load_palette

    return request.with_palette(load_palette(options.palette))


def _with_shared_palette(
    request: ClusterRequest, options: ClusterFlags, batch: Batch, pool: Pool
) -> ClusterRequest:
    """Fit one palette to all inputs, and return the request to label with it."""
    from glscluster.batch.sharing import Sharing
    from glscluster.commands.cluster.function import fit_shared_palette

    sharing = Sharing(batch.inputs, request.reading, pool, batch.leave_out, batch.watcher)
    fit = fit_shared_palette(sharing, request.options, options.weight_by)
    if fit is None:
        return request
    for notice in fit.notices:
        batch.note(f"the shared palette: {notice}")
    batch.watcher.k_scores("the shared palette", fit.k_scores)
    palette = _save_if_asked(fit.palette, options)
    return dataclasses.replace(
        request, palette=palette, is_shared=True, guidance_rounds=fit.guidance_rounds
    )


def _check_palette_target(options: ClusterFlags, inputs: Set[Hashable]) -> None:
    """Refuse, before any work, a palette file that may not be written. `inputs` are identities."""
    if options.save_palette is not None:
        from glscluster.palette.files import check_palette_target

        check_palette_target(options.save_palette, inputs, force=options.force)


def _save_if_asked(palette: Palette, options: ClusterFlags) -> Palette:
    """Save the palette if asked, and return it with any names typed into an earlier copy."""
    if options.save_palette is None:
        return palette
    from glscluster.palette.files import save_palette

    return save_palette(palette, options.save_palette, force=options.force)


def _palette_and_scores(result: Clustering) -> tuple[Palette, dict[int, float]]:
    """Return what a worker sends back of a result, beside its files."""
    return result.palette, result.fit.k_scores


def _note_unlike_bands(summaries: Sequence[dict[str, Any]], batch: Batch) -> None:
    """Name the images that have another number of bands than most."""
    finished = [each for each in summaries if "clusters" in each]
    widths = [len(each["clusters"][0]["center"]) for each in finished]
    if len(set(widths)) <= 1:
        return
    usual, _ = Counter(widths).most_common(1)[0]
    example = name_of(finished[widths.index(usual)])
    for summary, width in zip(finished, widths, strict=True):
        if width != usual:
            note = f"it has {describe_width(width)}, and {example} has {describe_width(usual)}"
            batch.note(note, summary)
