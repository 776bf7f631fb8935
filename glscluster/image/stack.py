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

    Attributes:
        paths: The files, in the order of their bands.
    """

    paths: tuple[Path, ...]

    @property
    def name(self) -> str:
        """The words that start every file's name, or else the name of the first one's folder."""
        words = [WORD.findall(path.stem) for path in self.paths]
        shared = "".join(words[0][: _shared_length(words)]).strip(SEPARATORS)
        return shared or self.paths[0].resolve().parent.name or "stack"

    @property
    def file_names(self) -> list[str]:
        """For each file, the words that tell it from the others: B02 for T33_B02_10m.tif."""
        words = [WORD.findall(path.stem) for path in self.paths]
        start = _shared_length(words)
        end = _shared_length([each[start:][::-1] for each in words])
        names = ["".join(each[start : len(each) - end]).strip(SEPARATORS) for each in words]
        if all(names) and len(set(names)) == len(names):
            return names
        stems = [path.stem for path in self.paths]
        return stems if len(set(stems)) == len(stems) else [os.fspath(p) for p in self.paths]


def _shared_length(names: list[list[str]]) -> int:
    """Count the words that start every one of the names."""
    count = 0
    for words in zip(*names, strict=False):
        if len(set(words)) > 1:
            break
        count += 1
    return count
