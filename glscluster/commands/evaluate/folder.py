"""`evaluate` over files and folders: pairing each image with its clustering and references."""

from collections import defaultdict
from collections.abc import Sequence
from functools import partial
from pathlib import Path

from glscluster.batch.inputs import Input, NameMatcher, gather_inputs, shared_grids, walk
from glscluster.batch.request import sources_in
from glscluster.commands.evaluate.centres import centres_asked
from glscluster.commands.evaluate.options import EvaluateFlags
from glscluster.commands.evaluate.task import Scoring
from glscluster.errors import GlsclusterError, InputError, OptionError, printable
from glscluster.files import is_folder, path_digest
from glscluster.image.options import ReadingOptions
from glscluster.image.source import memory_needed
from glscluster.labels.records import read_record
from glscluster.labels.summary import Summary
from glscluster.parallel.limits import room_for
from glscluster.parallel.pool import open_pool
from glscluster.parallel.progress import Watcher


def evaluate_files(
    images: Sequence[Path], clustering: Path | None, options: EvaluateFlags, watcher: Watcher
) -> list[Summary]:
    """Return the JSON objects for each image. One that fails has an object with its error."""
    centres = centres_asked(options)
    reading = options.only(ReadingOptions)
    truths = sources_in(options.truth)
    inputs = gather_inputs(images, reading, truths, recursive=options.recursive, skipped=clustering)
    clusterings = Clusterings(clustering, inputs) if clustering else None

    def memory_of(image: Input) -> int:
        """Estimate the peak. SSIM and the references take about as much again as a clustering."""
        if image.error:
            return 0
        return 2 * memory_needed(image.source, image.reading, may_stream=False)

    def score(image: Input, has_numbered_masks: bool = False) -> list[Summary]:
        names = Summary(image=image.name)
        if image.error:
            return [names | Summary(error=image.error)]
        try:
            picture = clusterings.of(image) if clusterings else None
            with room_for(memory_of(image)):
                scoring = Scoring(
                    image.source, image.reading, image.truths, options, has_numbered_masks
                )
                evaluations = scoring.evaluate(picture, centres)
        except GlsclusterError as error:
            return [names | Summary(error=str(error))]
        if picture:
            names["clustering"] = printable(picture)
        return [names | evaluation.summary for evaluation in evaluations]

    scored = []
    watcher.begin("Evaluating", len(inputs))
    with open_pool(len(inputs)) as pool:
        for of_one_image in pool.map(score, inputs, memory_of):
            _report(of_one_image, watcher)
            scored.append(of_one_image)
            watcher.advance()
        # A mask with one object or none looks unnumbered, but its image's errors must count too.
        overlaps = [first.get("overlap", {}) for first, *_ in scored]
        unnumbered = [n for n, each in enumerate(overlaps) if each and "true_objects" not in each]
        if unnumbered and any("true_objects" in each for each in overlaps):
            again = [inputs[n] for n in unnumbered]
            rescored = pool.map(partial(score, has_numbered_masks=True), again, memory_of)
            for n, of_one_image in zip(unnumbered, rescored, strict=True):
                for summary, new in zip(scored[n], of_one_image, strict=False):
                    summary.update(new | Summary(notes=summary["notes"]))
    summaries = [summary for of_one_image in scored for summary in of_one_image]
    _note_shared_grids(inputs, summaries, watcher)
    return summaries


def _note_shared_grids(inputs: Sequence[Input], summaries: list[Summary], watcher: Watcher) -> None:
    """Mark the maps that cover the same ground, whose areas must not be added up."""
    for paths, note in shared_grids([image.path for image in inputs if not image.error]):
        watcher.notice(note)
        names = set(map(printable, paths))
        for summary in summaries:
            if summary["image"] in names:
                summary["shares_grid"] = True
                summary["notes"].append(watcher.worded(note))


def _report(summaries: list[Summary], watcher: Watcher) -> None:
    """Tell of one image's error or notes, and respell the options that they name as flags."""
    notes = [note for summary in summaries for note in summary.get("notes", ())]
    for note in dict.fromkeys(notes):
        watcher.notice(note, summaries[0]["image"])
    for summary in summaries:
        if "error" in summary:
            watcher.failure(f"{summary['image']}: {summary['error']}")
            summary["error"] = watcher.worded(summary["error"])
        summary["notes"] = [watcher.worded(note) for note in summary.get("notes", ())]


class Clusterings:
    """One picture, or a folder of them: ours are matched by their records, and others by name."""

    def __init__(self, path: Path, images: Sequence[Input]) -> None:
        self._path = path
        self._by_name: NameMatcher | None = None
        self._by_source: dict[str | None, dict[int, Path]] = defaultdict(dict)  # Then by page.
        if is_folder(path):
            self._by_name = NameMatcher([path], "clustering", images)
            for picture in walk(path, recursive=True):
                record = read_record(picture.path)
                if record and record.result:
                    self._by_source[record.job.path][record.job.page] = picture.path
        elif len(images) > 1:
            raise OptionError(
                f"a folder of images needs a folder of clusterings, and {printable(path)} is none"
            )

    def of(self, image: Input) -> Path:
        """Return the path of an image's clustering."""
        if self._by_name is None:
            return self._path
        pages = self._by_source.get(path_digest(*image.files))
        if not pages:
            return self._by_name.one(image, shareable=False)
        page = image.reading.page or min(pages)
        if page not in pages:
            raise InputError(f"there is no clustering of page {page} in {printable(self._path)}")
        return pages[page]
