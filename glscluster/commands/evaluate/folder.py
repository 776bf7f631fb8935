"""`evaluate` over files and folders: pairing each image with its clustering and references."""

from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path

from glscluster.batch.inputs import Input, NameMatcher, gather_inputs, note_shared_grids, walk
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

    def score(image: Input) -> list[Summary]:
        names = Summary(image=image.name)
        if image.error:
            return [names | Summary(error=image.error)]
        try:
            picture = clusterings.of(image) if clusterings else None
            with room_for(memory_of(image)):
                scoring = Scoring(image.source, image.reading, image.truths, options)
                evaluations = scoring.evaluate(picture, centres)
        except GlsclusterError as error:
            return [names | Summary(error=str(error))]
        if picture:
            names["clustering"] = printable(picture)
        return [names | evaluation.summary for evaluation in evaluations]

    summaries = []
    by_path = {}
    watcher.begin("Evaluating", len(inputs))
    with open_pool(len(inputs)) as pool:
        for image, of_one_image in zip(inputs, pool.map(score, inputs, memory_of), strict=True):
            _report(of_one_image, watcher)
            summaries += of_one_image
            if not image.error:
                by_path[image.path] = of_one_image
            watcher.advance()
    note_shared_grids(by_path, watcher)
    return summaries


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
