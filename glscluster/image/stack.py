"""Several files as the bands of one image. `formats/stacks.py` reads them."""

import os
import re
from dataclasses import dataclass
from pathlib import Path

# Names are compared a word at a time, so that B02 and B03 do not shrink to 2 and 3.
WORD = re.compile(r"[^\W_]+|[\W_]")
SEPARATORS = " _-."


@dataclass(frozen=True)
class Stack:
    """A source whose bands are those of several files.

    Attributes
    ----------
    paths
        The files, in the order of their bands.
    """

    paths: tuple[Path, ...]

    @property
    def name(self) -> str:
        """The words that start every file's name, or else the name of the first one's folder."""
        words = [WORD.findall(path.stem) for path in self.paths]
        shared = "".join(words[0][: _shared_length(words)]).strip(SEPARATORS)
        return shared or self.paths[0].resolve().parent.name or "stack"

    @property
    def band_names(self) -> list[str]:
        """For each file, the words that tell it from the others: B02 for T33_B02_10m.tif."""
        stems = [path.stem for path in self.paths]
        folders = [path.resolve().parent.name for path in self.paths]
        short = _differing_words(stems)
        if not any(name.isdigit() for name in short):  # Those would be taken for band numbers.
            stems = short if all(short) else stems
        for names in (stems, folders):
            if len(set(names)) == len(names):
                return names
        return [os.fspath(path) for path in self.paths]


def _differing_words(names: list[str]) -> list[str]:
    """Return the names, less the words that they share at either end."""
    words = [WORD.findall(name) for name in names]
    start = _shared_length(words)
    end = _shared_length([each[start:][::-1] for each in words])
    words = [each[start : len(each) - end] for each in words]
    follow_one_pattern = len({len(each) for each in words}) == 1
    if follow_one_pattern and len({tuple(each[:1]) for each in words}) == len(words):
        words = [each[:1] for each in words]  # B02 and B05, for B02_10m and B05_20m.
    return ["".join(each).strip(SEPARATORS) for each in words]


def _shared_length(names: list[list[str]]) -> int:
    """Count the words that start every one of the names."""
    count = 0
    for words in zip(*names, strict=False):
        if len(set(words)) > 1:
            break
        count += 1
    return count
