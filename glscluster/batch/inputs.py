"""From the files and folders that a user names to a list of images, each with its own mask."""

import dataclasses
import os
import re
from collections import Counter, defaultdict
from collections.abc import Container, Hashable, Iterable, Iterator, Mapping, Sequence, Set
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

from glscluster.errors import InputError, OptionError, printable
from glscluster.files import identity, is_folder, path_digest, path_of, reason
from glscluster.image.formats.opening import EXTENSIONS, one_file_per_slide
from glscluster.image.options import ReadingOptions
from glscluster.image.source import read_header
from glscluster.labels.records import can_carry_record, read_record
from glscluster.options import Source, folded
from glscluster.parallel.progress import Watcher
from glscluster.reports.tables import counted

if TYPE_CHECKING:
    from glscluster.image.formats.stacks import Stack

STUDY_FILE = "study.jsonl"  # Marks a folder whose pictures are our plots.
REFERENCE_SUFFIXES = {*EXTENSIONS, ".mat"}  # BSDS500's segmentations are MATLAB files.
# What annotation tools and data sets add to an image's stem: a_mask.tif goes with a.tif.
ROLE_ENDING = re.compile(r"[-_.](masks?|labels?|marks|truth|gt|seg|segmentation)$")
NUMBER_ENDING = re.compile(r"[-_]\d+$")


class Input(NamedTuple):
    """One image to work on."""

    path: Path  # As typed. For an array or a stack it is only a name, such as "image 1".
    relative: Path  # To the folder that was named; for a file that was named, its name.
    error: str | None = None
    reading: ReadingOptions = ReadingOptions()  # With its own mask and page.
    truths: "Sequence[Source]" = ()  # Its reference segmentations.
    array: "Source | None" = None
    stack: "Stack | None" = None  # The files that are its bands, if there are several.

    @property
    def name(self) -> str:
        """What messages and tables call it."""
        return printable(self.path)

    @property
    def files(self) -> tuple[Path, ...]:
        """Its one file, or those of its bands."""
        return self.stack.paths if self.stack else (self.path,)

    @property
    def source(self) -> Source:
        """What to read. Paths are absolute, since a worker may have another working folder."""
        if self.array is not None:
            return self.array
        return self.stack or self.path.absolute()

    def absolute(self) -> "Input":
        """Return a copy that can be sent to a worker."""
        return self._replace(path=self.path.absolute())


def gather_inputs(
    sources: "Iterable[Source]",
    reading: ReadingOptions,
    truths: "Sequence[Source]" = (),
    *,
    recursive: bool = False,
    skipped: Path | None = None,
) -> list[Input]:
    """Return the images, each with its own mask and references, or with the error of lacking them.

    Parameters
    ----------
    sources
        Files, folders and arrays.
    reading
        With `stack`, the sources are the bands of one image. A `mask` that is a file is every
        image's; a folder of masks goes by name.
    truths
        Reference segmentations. Files are all one image's; folders, and the references of several
        images, go by name.
    recursive
        Whether to search subfolders too.
    skipped
        A file or folder that a search passes over, such as the output.
    """
    mask = path_of(reading.mask)
    truth_paths = [path for path in map(path_of, truths) if path]
    others = [path for path in (mask, skipped, *truth_paths) if path]
    if reading.stack:
        images = [find_stack(sources, recursive=recursive, skipped=others)]
    else:
        images = find_inputs(sources, recursive=recursive, skipped=others)

    masks = NameMatcher([mask], "mask", images) if mask and is_folder(mask) else None
    references = None
    if len(truths) > 0 and (len(images) > 1 or any(map(is_folder, truth_paths))):
        if len(truth_paths) < len(truths):
            raise OptionError("the references of several images go by name, so they must be files")
        references = NameMatcher(truth_paths, "reference", images, REFERENCE_SUFFIXES)

    def matched(image: Input) -> Input:
        """Return the image with its own mask and references, or with the error of lacking them."""
        if image.error:
            return image
        try:
            own_mask = masks.one(image, shareable=True) if masks else mask
            own_truths = references.all(image) if references else truths
        except InputError as error:
            return image._replace(error=str(error))
        own = dataclasses.replace(reading, mask=own_mask.absolute()) if own_mask else reading
        return image._replace(reading=own, truths=own_truths)

    return [matched(image._replace(reading=reading)) for image in images]


def find_inputs(
    sources: "Iterable[Source]", *, recursive: bool = False, skipped: Iterable[Path] = ()
) -> list[Input]:
    """Return the images among `sources` in the order given, each once.

    A folder's are sorted by name, without our own pictures or what is `skipped`.
    """
    left_out = {identity(path) for path in skipped} - {None}
    found: dict[Hashable, Input] = {}
    for number, source in enumerate(sources, 1):
        path = path_of(source)
        if path is None:
            name = Path(f"image {number}")
            found[number] = Input(name, name, array=source)
            continue
        inputs = [Input(path, Path(path.name))]
        if is_folder(path):
            inside = list(walk(path, recursive=recursive, left_out=left_out))
            inputs = [item for item in inside if not _carries_record(item.path)]
            if not inputs:
                hint = "" if recursive else "; `recursive=True` looks in its subfolders too"
                if inside:
                    hint = " but glscluster's own pictures, which are read only if they are named"
                inputs = [Input(path, Path(), f"no images in this folder{hint}")]
        for item in inputs:
            found.setdefault(path_digest(item.path), item)
    return list(found.values())


def find_stack(
    sources: "Iterable[Source]", *, recursive: bool = False, skipped: Iterable[Path] = ()
) -> Input:
    """Return the one image whose bands are the files that `find_inputs` finds.

    The numbers in the names of a folder's files are compared by value, so B2 comes before B10.
    """
    from glscluster.image.formats.stacks import Stack

    typed = list(map(path_of, sources))
    paths = [path for path in typed if path]
    if not paths or len(paths) < len(typed):
        raise OptionError("`stack=True` takes files and folders; stack arrays with NumPy")
    skipped = list(skipped)
    bands: dict[str, Input] = {}
    for path in paths:
        found = find_inputs([path], recursive=recursive, skipped=skipped)
        for item in sorted(found, key=lambda item: _natural_order(item.relative)):
            if item.error:
                return item
            bands.setdefault(path_digest(item.path), item)
    stack = Stack(tuple(item.path.absolute() for item in bands.values()))
    name = paths[0] if len(paths) == 1 else Path(f"{paths[0]} + {len(paths) - 1} more")
    return Input(name, Path(f"{stack.name}.stack"), stack=stack)


def walk(
    folder: Path,
    *,
    recursive: bool,
    left_out: Set[Hashable] = frozenset(),
    root: Path | None = None,
    suffixes: Container[str] = EXTENSIONS,
) -> Iterator[Input]:
    """Yield by name the files in `folder` that have these `suffixes`, with paths from `root`.

    Files and folders whose `identity` is `left_out` are passed over.
    """
    root = root or folder
    left_out = {*left_out, identity(folder)}  # A link back to it would never end.
    try:
        paths = sorted(path for path in folder.iterdir() if not path.name.startswith("."))
    except OSError as error:
        yield Input(folder, Path(), reason(error))
        return
    for path in one_file_per_slide(paths):
        if identity(path) in left_out:
            continue
        if not is_folder(path):
            # A broken link is an image that failed. A pipe or a device is none.
            is_special = os.path.exists(path) and not path.is_file()  # noqa: PTH110
            if path.suffix.lower() in suffixes and not is_special:
                yield Input(path, path.relative_to(root))
        elif recursive and not os.path.lexists(path / STUDY_FILE) and not _leads_up(path, root):
            yield from walk(path, recursive=True, left_out=left_out, root=root, suffixes=suffixes)


def with_pages(item: Input, pages: Sequence[int] | str | None) -> list[Input]:
    """Return a copy of `item` for each of these `pages`, or for "all" that it has."""
    if pages is None or item.error:
        return [item]
    if isinstance(pages, str):
        try:
            first = dataclasses.replace(item.reading, page=1)
            pages = range(1, read_header(item.stack or item.path, first).pages + 1)
        except InputError as error:
            return [item._replace(error=str(error))]
    return [item._replace(reading=dataclasses.replace(item.reading, page=page)) for page in pages]


def shared_grids(paths: Sequence[Path]) -> list[tuple[list[Path], str]]:
    """Return each group of maps among `paths` that cover the same ground, with a note on it."""
    if len(paths) < 2:
        return []
    from glscluster.image.formats.stacks import footprint_of

    by_footprint = defaultdict(list)
    for path in paths:
        if footprint := footprint_of(path):
            by_footprint[footprint].append(path)
    note = (
        "{} and {} lie on one grid, so their areas are not added up; "
        "if they are the bands of one image, use `stack=True`"
    )
    return [
        (group, note.format(printable(group[0]), counted(len(group) - 1, "other file")))
        for group in by_footprint.values()
        if len(group) > 1
    ]


def note_shared_grids(summaries: Mapping[Path, Sequence[Any]], watcher: Watcher) -> None:
    """Mark the JSON objects of the maps that cover the same ground, and tell of them."""
    for paths, note in shared_grids(list(summaries)):
        marked = [summary for path in paths for summary in summaries[path]]
        for summary in marked:
            summary["shares_grid"] = True
        note_once(watcher, note, marked)


def note_once(watcher: Watcher, note: str, summaries: Sequence[Any]) -> None:
    """Show a `note` once, and put it in each of these JSON objects."""
    watcher.notice(note)
    worded = watcher.worded(note)
    for summary in summaries:
        summary["notes"].append(worded)


def _natural_order(path: Path) -> list[str | int]:
    """Return a key under which the numbers in names sort by value."""
    parts = re.split(r"([0-9]+)", str(path.with_suffix("")) if path.name else "")
    return [int(part) if position % 2 else part for position, part in enumerate(parts)]


def _leads_up(path: Path, root: Path) -> bool:
    """Return whether `path` is a link to a folder that holds `root`."""
    return path.is_symlink() and root.resolve().is_relative_to(path.resolve())


def _carries_record(path: Path) -> bool:
    """Return whether the file is one of our own pictures or sidecars."""
    return can_carry_record(path) and read_record(path) is not None


class NameMatcher:
    """Finds the file of each of the `images` among `paths`, by its stem, or that and "_mask".

    No image ever borrows one that could be another's. Messages call it by its `role`, such as
    "mask". Folders are searched for these `suffixes`.
    """

    def __init__(
        self,
        paths: Sequence[Path],
        role: str,
        images: Sequence[Input],
        suffixes: Container[str] = EXTENSIONS,
    ) -> None:
        self.role = role
        self.place = ", ".join(map(printable, paths))
        self._stems = Counter(_stem(image) for image in images)
        self._bare_stems = Counter(folded(image.relative.stem) for image in images)
        self._by_stem: dict[str, list[Path]] = defaultdict(list)
        self._with_role: dict[str, list[Path]] = defaultdict(list)
        self._numbered: dict[str, list[Path]] = defaultdict(list)
        for path in paths:
            if is_folder(path):
                for item in walk(path, recursive=True, suffixes=suffixes):
                    self.add(item)
            else:
                self.add(Input(path, Path(path.name)))

    def one(self, image: Input, *, shareable: bool) -> Path:
        """Return the file of `image`. If it is `shareable`, a.png and a.jpg may have the same."""
        matches = self._named_after(image)
        if not shareable and 0 < len(matches) < self._stems[_stem(image)]:
            raise InputError(
                f"{printable(matches[0])} could also be another image's {self.role}; rename one"
            )
        same_name = [path for path in matches if path.name == image.path.name]
        same_stem = [path for path in matches if path.stem == image.path.stem]
        return self._only(same_name or same_stem or matches, image)

    def all(self, image: Input) -> list[Path]:
        """Return the files with the stem of `image`, or else with a number too, or else its one.

        The image may lie among them, and is not its own reference.
        """
        own = identity(image.path)
        for index in (self._by_stem, self._numbered):
            if matches := [path for path in self._matching(index, image) if identity(path) != own]:
                return matches
        return [self._only(self._matching(self._with_role, image), image)]

    def has(self, image: Input) -> bool:
        """Return whether any file is named after `image`."""
        return bool(self._named_after(image))

    def add(self, item: Input) -> None:
        """Take one more file into account."""
        if item.error:
            raise InputError(f"{item.name}: {item.error}")
        stem = _stem(item)
        self._by_stem[stem].append(item.path)
        if stem not in self._stems and stem not in self._bare_stems:
            self._with_role[ROLE_ENDING.sub("", stem)].append(item.path)
            self._numbered[NUMBER_ENDING.sub("", stem)].append(item.path)

    def _named_after(self, image: Input) -> list[Path]:
        """Return the files with the stem of `image`. If that is only itself, a_mask.* is meant."""
        matches = self._matching(self._by_stem, image)
        if all(identity(path) == identity(image.path) for path in matches):
            return self._matching(self._with_role, image) or matches
        return matches

    def _matching(self, index: dict[str, list[Path]], image: Input) -> list[Path]:
        """Return the image's files in `index`: in its own subfolder, or else at the top.

        The top counts only if no image in another subfolder has the same stem.
        """
        if matches := index.get(_stem(image)):
            return matches
        bare = folded(image.relative.stem)
        return index.get(bare, []) if self._bare_stems[bare] == 1 else []

    def _only(self, matches: list[Path], image: Input) -> Path:
        """Return the one match of `image`, or raise `InputError` if there are none or several."""
        if not matches:
            stem = printable(image.relative.with_suffix(""))
            raise InputError(
                f"there is no {self.role} named {stem}.* or {stem}_mask.* in {self.place}"
            )
        if len(matches) > 1:
            names = " and ".join(printable(path.name) for path in matches)
            raise InputError(f"{names} could each be its {self.role}; keep only one")
        return matches[0]


def _stem(item: Input) -> str:
    """Return the relative path of `item` without its suffix, and in lower case."""
    return folded(item.relative.parent / item.relative.stem)
