"""Where plain pictures go. They are for publishing, so they carry no record and start no tables."""

import os
from collections.abc import Hashable, Sequence, Set
from pathlib import Path

from glscluster.batch.inputs import Input, gather_inputs
from glscluster.batch.jobs import Outcome, Target
from glscluster.batch.outputs import FolderOutput, Output, with_page, with_tag
from glscluster.errors import OutputError
from glscluster.files import identity, remove_parts, replace_in_place, writing
from glscluster.image.options import ReadingOptions
from glscluster.labels.records import Record, parse_record
from glscluster.options import folded


class PlainOutput(FolderOutput):
    """A folder of pictures that are served by name, so each name follows from its source's alone.

    Of hero.png and hero.jpg, the PNG keeps its name and the other becomes hero.jpg.png.
    """

    def keeps_tables(self) -> bool:
        """Return whether `force` could replace a picture that another command's tables list."""
        return self.options.force and self.tables.exist()

    def without_own_pictures(self, files: list[Input], paths: Sequence[Path]) -> list[Input]:
        """Drop the files that a search found and that the manifest lists as our pictures."""
        if not self.folder.manifest.receipts:
            return files
        typed = set(paths)
        others = [item for item in files if item.path in typed or not self._is_ours(item.path)]
        return others or [Input(paths[0], Path(), "no images in this folder but earlier results")]

    def open(self, inputs: Sequence[Input], protected: Set[Hashable]) -> None:
        self._pictures = self._pictures_of(inputs)
        super().open(inputs, protected)

    def name_picture(self, item: Input) -> Path:
        """Return the image's picture, with its page unless that is the first and only one."""
        picture = self._pictures[item.path]
        page = item.reading.page or 1
        return with_page(picture, page) if page > 1 or self.page_counts[item.path] > 1 else picture

    def target_of(self, item: Input) -> Target:
        """Ask for the picture alone, unless it would replace its own source."""
        picture = self.picture_of(item)
        if (found := identity(picture)) is not None and found == identity(item.path):
            raise OutputError(
                "it is an input, which only `in_place=True` replaces; or choose another `output=`"
            )
        finished = self._finished_record(picture) if self.options.resume else None
        return Target(picture.suffix, finished=finished)

    def store(self, item: Input, outcome: Outcome) -> Path:
        """Write the picture, unless it stands, and keep its record for `resume`."""
        picture = self.picture_of(item)
        if outcome.contents is None:
            return picture
        entry = self.entry_of(item)
        with self.lock:
            self.folder.store(picture, outcome.contents, outcome.record, entry, plain=True)
            if not self.named:
                self.folder.store_result(picture, outcome.record)
        return picture

    def _pictures_of(self, inputs: Sequence[Input]) -> dict[Path, Path]:
        """Return the picture of each source. No two differ only in case, and PNGs choose first."""
        pictures: dict[Path, Path] = {}
        taken: set[str] = set()
        root = self.folder.root
        for item in sorted(inputs, key=lambda item: item.relative.suffix.lower() != ".png"):
            if item.error or item.path in pictures:
                continue
            simple = item.relative.with_suffix(".png")
            choices = [simple]
            if item.relative != simple:
                choices.append(Path(f"{item.relative}.png"))
            free = (each for each in choices if folded(each) not in taken)
            name = next((each for each in free if not self.is_a_folder(root / each)), None)
            if name is None:
                name = with_tag(simple, self.entry_of(item).relative_id)
            taken.add(folded(name))
            pictures[item.path] = root / name
        return pictures

    def _is_ours(self, path: Path) -> bool:
        """Return whether a file that a search found is a plain picture in the output folder."""
        root = self.folder.root
        if not path.absolute().is_relative_to(root.absolute()):
            return False
        inside = root / path.absolute().relative_to(root.absolute())
        return self.folder.manifest.receipt_of(inside) is not None

    def _finished_record(self, picture: Path) -> Record | None:
        """Return the whole record of a picture, if both are still as they were written."""
        short = self.folder.record_of(picture)
        try:
            whole = parse_record(self.folder.result_path(picture).read_text(errors="replace"))
        except OSError:
            return None
        return (
            whole
            if short and whole and whole.result and short.job_digest == whole.job_digest
            else None
        )


class InPlaceOutput(Output):
    """Each picture replaces its source, and nothing else is written."""

    def find_inputs(self, paths: Sequence[Path], reading: ReadingOptions) -> list[Input]:
        """Return each file once, less those that a search found in formats that we cannot write."""
        typed = set(paths)
        found: dict[str, Input] = {}
        for item in gather_inputs(paths, reading, recursive=self.options.recursive):
            is_writable = item.path.suffix.lower() in self.command.suffixes
            if is_writable or item.error or item.path in typed:
                found.setdefault(os.path.realpath(item.path), item)
        return list(found.values()) or [Input(paths[0], Path(), "no PNG or GIF in this folder")]

    def open(self, inputs: Sequence[Input], protected: Set[Hashable]) -> None:
        """Remove what killed runs left beside the inputs."""
        for folder in {Path(os.path.realpath(item.path)).parent for item in inputs}:
            remove_parts(folder)

    def target_of(self, item: Input) -> Target:
        return Target(item.path.suffix)

    def store(self, item: Input, outcome: Outcome) -> Path:
        """Put the picture in its source's place, unless their bytes are the same."""
        assert outcome.contents is not None
        content = outcome.contents[item.path.suffix]
        with writing(item.path):
            is_same = item.path.read_bytes() == content
        if not is_same:
            replace_in_place(item.path, content)
        return item.path
