"""The files that go with an image of the same stem: its mask, clustering or references."""

import dataclasses
import re
from collections import Counter, defaultdict
from collections.abc import Container, Iterable, Sequence
from pathlib import Path

from glscluster.batch.inputs import Input, find_inputs, find_stack, walk
from glscluster.errors import InputError, OptionError, printable
from glscluster.files import is_folder, path_of
from glscluster.image.formats.extensions import EXTENSIONS
from glscluster.image.options import ReadingOptions
from glscluster.options import Source, folded

REFERENCE_SUFFIXES = {*EXTENSIONS, ".mat"}  # BSDS500's segmentations are MATLAB files.


class NameMatcher:
    """Finds the file of each of the `images` among `paths`, by its stem.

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
        self._numbered: dict[str, list[Path]] = defaultdict(list)
        for path in paths:
            if is_folder(path):
                for item in walk(path, recursive=True, suffixes=suffixes):
                    self.add(item)
            else:
                self.add(Input(path, Path(path.name)))

    def one(self, image: Input, *, shareable: bool) -> Path:
        """Return the file of `image`. If it is `shareable`, a.png and a.jpg may have the same."""
        matches = self._matching(self._by_stem, image)
        if not matches:
            raise self._missing(image)
        if not shareable and len(matches) < self._stems[_stem(image)]:
            raise InputError(
                f"{printable(matches[0])} could also be another image's {self.role}; rename one"
            )
        same_name = [path for path in matches if path.name == image.path.name]
        same_stem = [path for path in matches if path.stem == image.path.stem]
        matches = same_name or same_stem or matches
        if len(matches) > 1:
            names = " and ".join(printable(path.name) for path in matches)
            raise InputError(f"{names} could each be its {self.role}; keep only one")
        return matches[0]

    def all(self, image: Input) -> list[Path]:
        """Return the files with the stem of `image` or else with a number too: tiger_1.png."""
        matches = self._matching(self._by_stem, image) or self._matching(self._numbered, image)
        if not matches:
            raise self._missing(image)
        return matches

    def has(self, image: Input) -> bool:
        """Return whether any file has the stem of `image`."""
        return bool(self._matching(self._by_stem, image))

    def add(self, item: Input) -> None:
        """Take one more file into account."""
        if item.error:
            raise InputError(f"{item.name}: {item.error}")
        stem = _stem(item)
        self._by_stem[stem].append(item.path)
        if stem not in self._stems and stem not in self._bare_stems:
            self._numbered[re.sub(r"[-_]\d+$", "", stem)].append(item.path)

    def _matching(self, index: dict[str, list[Path]], image: Input) -> list[Path]:
        """Look in the image's own subfolder and then, if no other has its name, at the top."""
        if matches := index.get(_stem(image)):
            return matches
        bare = folded(image.relative.stem)
        return index.get(bare, []) if self._bare_stems[bare] == 1 else []

    def _missing(self, image: Input) -> InputError:
        wanted = printable(image.relative.with_suffix(""))
        return InputError(f"there is no {self.role} named {wanted}.* in {self.place}")


def _stem(item: Input) -> str:
    return folded(item.relative.parent / item.relative.stem)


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
