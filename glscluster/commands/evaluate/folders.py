"""`evaluate` over files and folders: pairing each image with its clustering and references."""

from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from glscluster.batch.inputs import Input, is_folder, walk
from glscluster.batch.matching import NameMatcher
from glscluster.commands.cluster.task import ClusterRequest
from glscluster.commands.evaluate.centres import Centres
from glscluster.commands.evaluate.scoring import (
    Evaluation,
    evaluate_centres,
    evaluate_clustering,
    evaluate_each_k,
)
from glscluster.errors import GlsclusterError, InputError, OptionError, printable
from glscluster.files import path_digest
from glscluster.image.source import memory_needed
from glscluster.labels.records import read_record
from glscluster.labels.summary import Summary
from glscluster.palette.options import FittingOptions
from glscluster.parallel.executors import open_pool
from glscluster.parallel.memory import room_for
from glscluster.parallel.progress import Watcher


class Clusterings:
    """One picture, or a folder of them: ours are matched by their records, others by name."""

    def __init__(self, path: Path, images: Sequence[Input]) -> None:
        self.path = path
        self._by_name = NameMatcher([path], "clustering", images) if is_folder(path) else None
        if self._by_name is None and len(images) > 1:
            raise OptionError(
                f"a folder of images needs a folder of clusterings, and {printable(path)} is none"
            )
        self._by_source: dict[str | None, dict[int, Path]] = defaultdict(dict)  # Then by page.
        for item in walk(path, recursive=True) if self._by_name else ():
            if (record := read_record(item.path)) and record.result:
                self._by_source[record.job.path][record.job.page] = item.path

    def of(self, image: Input) -> Path:
        if self._by_name is None:
            return self.path
        if not (pages := self._by_source.get(path_digest(image.path))):
            return self._by_name.one(image, shareable=False)
        page = image.reading.page or min(pages)
        if page not in pages:
            raise InputError(f"there is no clustering of page {page} in {printable(self.path)}")
        return pages[page]


def evaluate_files(
    inputs: Sequence[Input],
    clustering: Path | None,
    centres: Centres | None,
    ks: Sequence[Any],
    options: FittingOptions,
    watcher: Watcher,
) -> list[Summary]:
    """Score each image's `clustering`, or else the `centres`, or else a fit for each of `ks`."""
    clusterings = clustering and Clusterings(clustering, inputs)

    def score(item: Input) -> list[Evaluation]:
        request = ClusterRequest(item.source, options, item.reading)
        if clusterings:
            picture = clusterings.of(item)
            found = evaluate_clustering(request, picture, item.truths, centres)
            return [
                Evaluation(Summary(clustering=printable(picture)) | found.summary, found.notices)
            ]
        if centres is None or isinstance(centres, str):
            return evaluate_each_k(request, ks, item.truths)
        return [evaluate_centres(request, centres, item.truths)]

    def memory_of(item: Input) -> int:
        """SSIM and the references take about as much again as a clustering."""
        return 0 if item.error else 2 * memory_needed(item.path, item.reading, may_stream=False)

    def score_or_fail(item: Input) -> list[Evaluation] | str:
        try:
            with room_for(memory_of(item)):
                return item.error or score(item)
        except GlsclusterError as error:
            return str(error)

    summaries: list[Summary] = []
    watcher.begin("Evaluating", len(inputs))
    with open_pool(len(inputs)) as pool:
        for item, found in zip(inputs, pool.map(score_or_fail, inputs, memory_of), strict=True):
            if isinstance(found, str):
                watcher.failure(f"{item.name}: {found}")
                summaries.append(Summary(image=item.name, error=watcher.worded(found)))
            else:
                for notice in dict.fromkeys(notice for each in found for notice in each.notices):
                    watcher.notice(f"{item.name}: {notice}")
                summaries += (Summary(image=item.name) | each.summary for each in found)
            watcher.advance()
    return summaries
