"""`evaluate` over files and folders: pairing each image with its clustering and references."""

import dataclasses
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from glscluster.errors import GlsclusterError, InputError, OptionError
from glscluster.files import path_digest, printable
from glscluster.images.picture import read_record
from glscluster.request import Request
from glscluster.settings import Reading, Settings
from glscluster.studies.counterparts import Counterparts, gather_inputs
from glscluster.studies.evaluation import Evaluation, evaluate_clustering, evaluate_each_k
from glscluster.studies.events import Watcher
from glscluster.studies.executors import open_pool
from glscluster.studies.memory import room_for
from glscluster.studies.sources import Input, walk


class Clusterings:
    """One picture, or a folder of them: ours are matched by their records, others by name."""

    def __init__(self, path: Path, images: Sequence[Input]) -> None:
        self.path, self._by_name = (
            path,
            Counterparts([path], "clustering", images) if path.is_dir() else None,
        )
        self._by_source: dict[str, Path] = {}
        for item in walk(path, recursive=True) if self._by_name else ():
            if (record := read_record(item.path)) and "result" in record:
                self._by_source[record["job"]["path"]] = item.path

    def of(self, image: Input) -> Path:
        if self._by_name is None:
            return self.path
        return self._by_source.get(path_digest(image.path)) or self._by_name.one(
            image, shareable=False
        )


def evaluate_files(
    images: Path,
    clustering: Path | None,
    ks: Sequence[Any],
    truths: Sequence[Path],
    centers: str | None,
    options: tuple[Settings, Reading],
    *,
    recursive: bool,
    watcher: Watcher,
) -> list[dict[str, Any]]:
    settings, reading = options
    inputs = gather_inputs([images], reading, truths, recursive=recursive, skipped=clustering)
    if clustering and len(inputs) > 1 and not clustering.is_dir():
        raise OptionError(
            f"a folder of images needs a folder of clusterings, and {printable(clustering)} is none"
        )
    clusterings = clustering and Clusterings(clustering, inputs)

    def evaluate(item: Input) -> list[Evaluation] | GlsclusterError:
        try:
            if item.error:
                raise InputError(item.error)
            request = Request(item.path, settings, item.reading)
            with room_for(item.path, reading):
                if not clusterings:
                    return evaluate_each_k(request, ks, item.truths)
                picture = clusterings.of(item)
                found = evaluate_clustering(request, picture, item.truths, centers)
            return [
                dataclasses.replace(
                    found, summary={"clustering": printable(picture)} | found.summary
                )
            ]
        except GlsclusterError as error:
            return error

    summaries: list[dict[str, Any]] = []
    watcher.begin("Evaluating", len(inputs))
    with open_pool(len(inputs)) as pool:
        for item, found in zip(inputs, pool.map(evaluate, inputs), strict=True):
            if isinstance(found, GlsclusterError):
                watcher.failure(f"{item.name}: {found}")
                summaries.append({"image": item.name, "error": str(found)})
            else:
                for notice in dict.fromkeys(notice for each in found for notice in each.notices):
                    watcher.notice(f"{item.name}: {notice}")
                summaries += ({"image": item.name} | each.summary for each in found)
            watcher.advance()
    return summaries
