"""`evaluate` over files and folders: pairing each image with its clustering and references."""

import dataclasses
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from glscluster.errors import GlsclusterError, InputError, OptionError
from glscluster.files import content_digest, path_digest, printable
from glscluster.images.picture import read_record
from glscluster.request import Request
from glscluster.settings import Reading, Settings
from glscluster.studies.evaluation import Evaluation, evaluate_clustering, evaluate_each_k
from glscluster.studies.events import Watcher
from glscluster.studies.executors import open_pool
from glscluster.studies.memory import room_for
from glscluster.studies.sources import Counterparts, Input, Masks, References, find_inputs


class Clusterings:
    """One picture, or a folder of them: ours are matched by their records, others by name."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self._folder = Counterparts([path], "clustering") if path.is_dir() else None
        self._owners: dict[Path, str] = {}
        for file in self._folder.files if self._folder else ():
            record = read_record(file)
            if record and "result" in record:
                self._owners[file] = record["job"]["path"]
        self._by_owner = {owner: file for file, owner in self._owners.items()}

    def of(self, image: Input) -> Path:
        if self._folder is None:
            return self.path
        if own := self._by_owner.get(path_digest(image.path)):
            return own
        found = self._folder.one(image)
        record = read_record(found) if found in self._owners else None
        # The folders may have moved since, so the content decides.
        if record and record["job"]["content"] not in (None, content_digest(image.path)):
            raise InputError(f"{printable(found)} was made from another image")
        return found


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
    masks = Masks(reading)
    skipped = [*masks.places, *truths, *([clustering] if clustering else [])]
    inputs = find_inputs([images], recursive=recursive, skipped=skipped)
    if clustering and len(inputs) > 1 and not clustering.is_dir():
        raise OptionError(
            f"a folder of images needs a folder of clusterings, and {printable(clustering)} is none"
        )
    clusterings, references = (
        clustering and Clusterings(clustering),
        References(truths, len(inputs)),
    )

    def evaluate(item: Input) -> list[Evaluation] | GlsclusterError:
        try:
            if item.error:
                raise InputError(item.error)
            request = Request(item.path, settings, masks.reading_for(item, reading))
            with room_for(item.path, reading):
                if not clusterings:
                    return evaluate_each_k(request, ks, references.of(item))
                picture = clusterings.of(item)
                found = evaluate_clustering(request, picture, references.of(item), centers)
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
