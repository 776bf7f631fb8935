"""Where pictures go: a folder with tables, or one file that the user names."""

import os
import re
from abc import ABC, abstractmethod
from collections import Counter
from collections.abc import Hashable, Sequence, Set
from contextlib import AbstractContextManager, nullcontext
from pathlib import Path
from typing import TYPE_CHECKING, Any

from glscluster.batch.folder import OutputFolder
from glscluster.batch.inputs import Input, gather_inputs, note_once, with_pages
from glscluster.batch.jobs import Outcome, Target, TaskResult, contents_of
from glscluster.batch.manifest import Entry
from glscluster.batch.options import BatchOptions
from glscluster.batch.tables import Tables
from glscluster.errors import OptionError, printable
from glscluster.files import (
    TIFF_SUFFIXES,
    FolderLock,
    check_not_input,
    identity,
    is_folder,
    names_in,
    paths_of,
)
from glscluster.image.formats.opening import EXTENSIONS
from glscluster.image.options import ReadingOptions
from glscluster.labels.records import LASTING_SIDECARS, OVERLAY
from glscluster.options import folded
from glscluster.parallel.progress import Watcher
from glscluster.reports.tables import counted

if TYPE_CHECKING:
    from glscluster.batch.runner import BatchCommand

Summary = dict[str, Any]  # One image's object in the command's JSON.

PICTURE_SUFFIXES = (".png", *TIFF_SUFFIXES)
TAG_DIGITS = 8
PAGE_AND_TAG = re.compile(rf"(-page\d+)?(-[0-9a-f]{{{TAG_DIGITS}}})?")


class Output(ABC):
    """Where one run of a batch writes. The batch calls these methods in the order that they have.

    `sidecars` are the suffixes of the files that are wanted beside each picture.
    """

    def __init__(
        self, command: "BatchCommand", options: BatchOptions, watcher: Watcher, sidecars: Set[str]
    ) -> None:
        self.command = command
        self.options = options
        self.watcher = watcher
        self.sidecars = sidecars

    @abstractmethod
    def find_inputs(self, paths: Sequence[Path], reading: ReadingOptions) -> list[Input]:
        """Return the images to work on, among the files and folders that the user named."""

    def open(self, inputs: Sequence[Input], protected: Set[Hashable]) -> None:  # noqa: B027
        """Get ready for these `inputs`. No file whose `identity` is `protected` is replaced."""

    @abstractmethod
    def target_of(self, item: Input) -> Target:
        """Return what this image's job is to make. An `OutputError` fails the image at once."""

    @abstractmethod
    def store(self, item: Input, outcome: Outcome) -> Path:
        """Write what the job of this image made, and return the picture's path."""

    def store_error(self, item: Input, message: str) -> None:  # noqa: B027
        """Keep the reason why this image failed, if there is a place for it."""

    def close(self, summaries: Sequence[Summary]) -> None:  # noqa: B027
        """End the run. There is one of the `summaries` for each input, or none after a stop."""


class FolderOutput(Output):
    """A folder, or one picture in it. Subclasses name the pictures, and say if there are tables."""

    def __init__(
        self, command: "BatchCommand", options: BatchOptions, watcher: Watcher, sidecars: Set[str]
    ) -> None:
        super().__init__(command, options, watcher, sidecars)
        self.named = named_picture(options.output, command.suffixes)
        root = self.named.parent if self.named else options.output
        self.folder = OutputFolder(root, force=options.force, is_own=not self.named)
        self.tables = Tables(self.folder, watcher.notice)
        self.inputs: Sequence[Input] = ()
        self.page_counts: Counter[Path] = Counter()
        self.lock: AbstractContextManager[None] = nullcontext()  # Until `open` finds tables.
        self._searched: set[Path] = set()
        self._subfolders: set[str] = set()  # Those that pictures will lie in, in lower case.
        self._entries: dict[tuple[Path, int], Entry] = {}

    @abstractmethod
    def keeps_tables(self) -> bool:
        """Return whether this run writes the folder's tables."""

    @abstractmethod
    def name_picture(self, item: Input) -> Path:
        """Return the path in the folder for the picture of this image."""

    def picture_of(self, item: Input) -> Path:
        """Return the picture that the user named, or else the image's own."""
        return self.named or self.name_picture(item)

    def is_a_folder(self, picture: Path) -> bool:
        """Return whether a folder has this name, or will have: d.png/ may lie beside d.jpg."""
        return folded(picture) in self._subfolders or is_folder(picture)

    def entry_of(self, item: Input) -> Entry:
        """Return the manifest's entry for this image, as yet without a picture or an error."""
        page = item.reading.page or 1
        if (item.path, page) not in self._entries:
            ids = self.folder.manifest.ids_of(*item.files)
            self._entries[item.path, page] = Entry(
                str(item.path), page, *ids, is_stack=bool(item.stack)
            )
        return self._entries[item.path, page]

    def find_inputs(self, paths: Sequence[Path], reading: ReadingOptions) -> list[Input]:
        """Return each page of each image, passing over the output folder."""
        options = self.options
        self._searched = {path.resolve() for path in paths if is_folder(path)}
        files = gather_inputs(paths, reading, recursive=options.recursive, skipped=options.output)
        files = self.without_own_pictures(files, paths)
        parents = {folder for item in files for folder in item.relative.parents}
        self._subfolders = {folded(self.folder.root / folder) for folder in parents}
        inputs = [page for item in files for page in with_pages(item, options.pages)]
        if self.named and len(inputs) > 1:
            raise OptionError(
                f"`output=` names one picture, but there are {len(inputs)}; name a folder"
            )
        return inputs

    def without_own_pictures(self, files: list[Input], paths: Sequence[Path]) -> list[Input]:
        """Drop the earlier results that a search of `paths` could not know by their records."""
        return files

    def open(self, inputs: Sequence[Input], protected: Set[Hashable]) -> None:
        """Follow moved sources, refuse another command's results, and clear up after kills."""
        self.inputs = inputs
        self.page_counts = Counter(item.path for item in inputs)
        folder = self.folder
        folder.inputs = protected
        folder.has_tables = self.keeps_tables()
        if folder.has_tables or folder.manifest.has_tables:  # Runs rewrite such a manifest.
            self.lock = FolderLock(folder.root)
        with self.lock:  # This shows at once whether the folder can be written.
            notes = self._open_tables() if folder.has_tables else []
            folder.remove_leftovers(folder.root)
            if any(not name.startswith(".") for name in names_in(folder.root)):
                for picture in (self.picture_of(item) for item in inputs if not item.error):
                    folder.check_command(picture, self.command.name)
                    folder.remove_leftovers(picture.parent)
            if folder.has_tables:
                folder.manifest.write()
        for note, image in notes:
            self.watcher.notice(note, image)

    def _open_tables(self) -> list[tuple[str, str]]:
        """Bring the tables' list of sources up to date. Returns each note with its image."""
        self.tables.open(self.sidecars)
        if not self.folder.manifest.entries:
            return []
        from glscluster.batch.moves import follow_sources

        ids = {item.path: self.entry_of(item).ids for item in self.inputs}
        return follow_sources(self.folder, ids, self._searched, recursive=self.options.recursive)

    def close(self, summaries: Sequence[Summary]) -> None:
        """Write the tables, if the folder has any, and tidy the manifest."""
        if not self.folder.has_tables:
            self.folder.manifest.compact()
            return
        with self.lock:
            self.folder.manifest.read()  # Another run may have added to it.
            if summaries:
                self._drop_outdated(summaries)
            self.tables.write(with_objects=True)

    def _drop_outdated(self, summaries: Sequence[Summary]) -> None:
        """Unlist the pictures that this run did not replace, though their sources have changed."""
        sources = {self.entry_of(item).source_id: item.source for item in self.inputs}
        summary_of = {
            self.entry_of(item).source_id: summary
            for item, summary in zip(self.inputs, summaries, strict=True)
        }
        note = "its source has changed, so it leaves the tables"
        for entry in self.tables.drop_outdated(sources):
            self.watcher.notice(note, printable(entry.picture))
            summary_of[entry.source_id]["notes"].append(f"{printable(entry.picture)}: {note}")


class TabledOutput(FolderOutput):
    """A folder of pictures that carry their records, with sidecars, and tables of them all.

    The folder grows over many runs, so a picture keeps its name, and a later namesake gets a tag.
    """

    def __init__(
        self, command: "BatchCommand", options: BatchOptions, watcher: Watcher, sidecars: Set[str]
    ) -> None:
        super().__init__(command, options, watcher, sidecars)
        self._sidecar_endings = (*LASTING_SIDECARS, OVERLAY, *sidecars)
        self._spellings: dict[Path, dict[str, str]] = {}

    def keeps_tables(self) -> bool:
        """Return true, but for a named picture in a folder that has no tables yet."""
        return not self.named or self.tables.exist()

    def target_of(self, item: Input) -> Target:
        """Ask for the sidecars that are wanted, and for those that the picture already has."""
        folder = self.folder
        picture = self.picture_of(item)
        check_not_input(picture, folder.inputs)
        sidecars = self.sidecars | folder.lasting_sidecars(picture)
        return Target(
            suffix=picture.suffix,
            sidecars=sidecars,
            finished=folder.finished_record(picture, sidecars) if self.options.resume else None,
            scratch=folder.root if folder.has_tables and not self.options.scheduler else None,
        )

    def store(self, item: Input, outcome: Outcome) -> Path:
        """Write the picture and its sidecars, unless they stand, and list it in the tables."""
        folder = self.folder
        entry = self.entry_of(item)
        with self.lock:
            picture = self.picture_of(item)  # Another source may have taken its name meanwhile.
            if outcome.contents is not None:
                folder.store(picture, outcome.contents, outcome.record, entry)
                self._spellings_in(picture.parent).setdefault(folded(picture.name), picture.name)
            if folder.has_tables:
                is_named = bool(self.named) and picture != folder.manifest.picture_of(entry)
                listed = entry._replace(picture=folder.manifest.name_of(picture), is_named=is_named)
                self.tables.add(listed, outcome.seconds)
        return picture

    def store_error(self, item: Input, message: str) -> None:
        """Give the failed image a row in the tables."""
        if self.folder.has_tables:
            with self.lock:
                self.tables.add(self.entry_of(item)._replace(error=message))

    def close(self, summaries: Sequence[Summary]) -> None:
        super().close(summaries)
        if self.folder.has_tables:
            self._note_other_palettes(summaries)

    def name_picture(self, item: Input) -> Path:
        """Return the picture that the image has; else its own name, with a tag if that is taken."""
        manifest = self.folder.manifest
        entry = self.entry_of(item)
        listed = manifest.picture_of(entry)
        if listed and self._mirrors(listed, item):
            return listed
        simple = self.folder.root / item.relative.with_suffix(".png")
        if manifest.owner_of(simple) == (entry.source_id, entry.page):
            return simple

        if self.page_counts[item.path] > 1:
            choices = [with_page(simple, entry.page)]
        elif item.reading.page:
            choices = [simple, with_page(simple, entry.page)]
        else:
            choices = [simple]
        tagged = with_tag(choices[-1], entry.source_id)
        for picture in (tagged, *choices):
            if self._is_unlisted_picture_of(picture, entry):
                return picture
        return next(filter(self._is_free, choices), tagged)

    def _mirrors(self, picture: Path, item: Input) -> bool:
        """Return whether `picture` is named after the image, but for any page and tag.

        It may mirror more of the image's folders than this run would, as when one subfolder or
        one file of an earlier run is done again.
        """
        stem = item.relative.stem
        if not (picture.stem.startswith(stem) and PAGE_AND_TAG.fullmatch(picture.stem, len(stem))):
            return False
        folders = picture.parts[len(self.folder.root.parts) : -1]
        own_folders = item.relative.parts[:-1]
        if len(folders) <= len(own_folders):
            return folders == own_folders
        return Path(os.path.abspath(item.path)).parent.parts[-len(folders) :] == folders  # noqa: PTH100

    def _is_unlisted_picture_of(self, picture: Path, entry: Entry) -> bool:
        """Return whether its record names this source, as after a kill or a lost manifest."""
        record = self.folder.record_of(picture)
        if record is None or self.folder.manifest.owner_of(picture):
            return False
        return (record.job.path or "").startswith(entry.source_id) and record.job.page == entry.page

    def _is_free(self, picture: Path) -> bool:
        """Return whether no folder or picture of ours has this name, and no sidecar could."""
        name = folded(picture.name)
        spelling = self._spellings_in(picture.parent).get(name, picture.name)
        if spelling != picture.name or name.endswith(self._sidecar_endings):
            return False
        return not self.is_a_folder(picture) and self.folder.record_of(picture) is None

    def _spellings_in(self, folder: Path) -> dict[str, str]:
        """Return its names by their lower case: they may be copied to a disk that ignores case."""
        if folder not in self._spellings:
            self._spellings[folder] = {folded(name): name for name in names_in(folder)}
        return self._spellings[folder]

    def _note_other_palettes(self, summaries: Sequence[Summary]) -> None:
        """Warn where rows that were meant to be compared stand beside some that cannot be."""
        done = [summary for summary in summaries if "palette_id" in summary]
        palette_ids = {summary["palette_id"] for summary in done}
        if len(palette_ids) != 1:
            return
        if len(summaries) == 1:
            record = self.folder.record_of(self.picture_of(self.inputs[0]))
            if record is None or record.job.palette is None:  # It was fitted to this image alone.
                return
        if others := sum(each not in palette_ids for each in self.tables.palette_ids()):
            note = (
                f"the tables also hold {counted(others, 'picture')} of other clusters or "
                "classes; compare only rows of one palette_id, or choose another `output=`"
            )
            note_once(self.watcher, note, done)


def with_page(picture: Path, page: int) -> Path:
    """Return stack-page002.png for stack.png."""
    return picture.with_stem(f"{picture.stem}-page{page:03}")


def with_tag(picture: Path, source_id: str) -> Path:
    """Return a name such as tiger-3fa81c09.png for tiger.png."""
    return picture.with_stem(f"{picture.stem}-{source_id[:TAG_DIGITS]}")


def named_picture(output: Path, suffixes: Sequence[str] = PICTURE_SUFFIXES) -> Path | None:
    """Return `output` if it names a picture, or `None` if it names a folder.

    The name of an image that has none of these `suffixes` is an `OptionError`.
    """
    suffix = output.suffix.lower()
    if (suffix not in EXTENSIONS and suffix not in suffixes) or is_folder(output):
        return None
    if suffix not in suffixes:
        kinds = " or a ".join(suffixes[:2])
        raise OptionError(f"`output=` must be a folder or a {kinds}, not {printable(output)}")
    return output


def save_picture(
    result: TaskResult,
    path: Path,
    *,
    suffixes: Sequence[str] = PICTURE_SUFFIXES,
    force: bool = False,
    plain: bool = False,
) -> None:
    """Write the picture of a `result` from Python or a pipe, with no tables and no sidecars.

    `path` must end in one of the `suffixes`. `force` replaces a file that this command did not
    make from this source. `plain` says that the picture carries no record.
    """
    if path.suffix.lower() not in suffixes:
        raise OptionError(f"{printable(path)} must end in {' or '.join(suffixes[:2])}")
    request = result.request
    folder = OutputFolder(path.parent, force=force, is_own=False)
    folder.inputs = set(map(identity, request.input_files()))
    record = result.record(request.provenance())
    files = paths_of(request.source)
    entry = Entry("", record.job.page, *(folder.manifest.ids_of(*files) if files else ("", "")))
    contents = contents_of(result, record, path.suffix, sidecars=None)
    folder.store(path, contents, record, entry, plain=plain, keep_sidecars=True)
    folder.manifest.compact()
