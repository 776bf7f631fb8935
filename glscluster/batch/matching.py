"""The files that go with an image of the same stem: its mask, clustering or references."""

import dataclasses
import re
from collections import Counter, defaultdict
from collections.abc import Container, Iterable, Sequence
from pathlib import Path

from glscluster.batch.inputs import Input, find_inputs, is_folder, walk
from glscluster.errors import InputError, OptionError, printable
from glscluster.files import path_of
from glscluster.image.options import ReadingOptions
from glscluster.image.reading import EXTENSIONS
from glscluster.labels import berkeley
from glscluster.options import Source, folded


class NameMatcher:
    """No image ever borrows a file that could be another's."""

    def __init__(
        self,
        paths: Sequence[Path],
        role: str,
        images: Sequence[Input],
        suffixes: Container[str] = EXTENSIONS,
    ) -> None:
        self.role, self.place = role, ", ".join(map(printable, paths))
        self._stems = Counter(_stem(image) for image in images)
        self._bare_stems = Counter(folded(image.relative.stem) for image in images)
        self._by_stem: dict[str, list[Path]] = defaultdict(list)
        self._numbered: dict[str, list[Path]] = defaultdict(list)
        for path in paths:
            for item in (
                walk(path, recursive=True, suffixes=suffixes)
                if is_folder(path)
                else [Input(path, Path(path.name))]
            ):
                if item.error:
                    raise InputError(f"{item.name}: {item.error}")
                stem = _stem(item)
                self._by_stem[stem].append(item.path)
                if stem not in self._stems and stem not in self._bare_stems:
                    self._numbered[re.sub(r"[-_]\d+$", "", stem)].append(item.path)

    def one(self, image: Input, *, shareable: bool) -> Path:
        """With `shareable`, `a.png` and `a.jpg` may have the same one."""
        matches = self._matching(self._by_stem, image) or self._missing(image)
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
        """Those with its stem or, failing that, with its stem and a number: `tiger_1.png`."""
        return (
            self._matching(self._by_stem, image)
            or self._matching(self._numbered, image)
            or self._missing(image)
        )

    def _matching(self, index: dict[str, list[Path]], image: Input) -> list[Path]:
        """In the same subfolder or, if no other image has its name, at the top."""
        bare = folded(image.relative.stem)
        return index.get(_stem(image)) or (
            index.get(bare, []) if self._bare_stems[bare] == 1 else []
        )

    def _missing(self, image: Input) -> list[Path]:
        wanted = printable(image.relative.with_suffix(""))
        raise InputError(f"there is no {self.role} named {wanted}.* in {self.place}")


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
    """The images, each with its own mask and references, or with the error of lacking them.

    One mask file is every image's. Reference files are all one image's; folders, and the
    references of several images, go by name.
    """
    mask, truth_paths = path_of(reading.mask), [path for t in truths if (path := path_of(t))]
    others = [path for path in (mask, skipped, *truth_paths) if path]
    images = find_inputs(sources, recursive=recursive, skipped=others)
    masks = NameMatcher([mask], "mask", images) if mask and is_folder(mask) else None
    by_name = len(truths) > 0 and (len(images) > 1 or any(map(is_folder, truth_paths)))
    if by_name and len(truth_paths) < len(truths):
        raise OptionError("the references of several images go by name, so they must be files")
    suffixes = {*EXTENSIONS, berkeley.SUFFIX}
    references = NameMatcher(truth_paths, "reference", images, suffixes) if by_name else None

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
