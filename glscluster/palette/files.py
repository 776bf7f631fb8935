"""Opening and saving palettes, in whichever format the name asks for."""

import dataclasses
import os
import re
from collections.abc import Callable, Container, Hashable, Iterable, Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np

from glscluster.errors import InputError, OptionError, OutputError, printable
from glscluster.files import about, check_target, marked, read_error, write_whole
from glscluster.image.reading import EXTENSIONS
from glscluster.palette import json_format as palette_json
from glscluster.palette import swatches
from glscluster.palette.json_format import scale_from_json as scale_from_json
from glscluster.palette.palette import Palette

MOST_BYTES = 1_000_000
MOST_JSON_BYTES = 10_000_000  # Room for the most clusters in the most bands.

PaletteSource = (
    Palette | str | os.PathLike[str] | Sequence[str] | Sequence[Sequence[float]] | np.ndarray
)


class Format(NamedTuple):
    read: Callable[[str], Palette]
    write: Callable[[Palette], str]
    most_bytes: int = MOST_BYTES


JSON = Format(palette_json.from_json, palette_json.as_json, MOST_JSON_BYTES)
HEX = Format(swatches.from_hex, swatches.as_hex)
FORMATS = {
    ".json": JSON,
    ".gpl": Format(swatches.from_gpl, swatches.as_gpl),
    ".css": Format(swatches.from_css, swatches.as_css),
    ".hex": HEX,
}


def load_palette(source: PaletteSource) -> Palette:
    """Read a palette's file, hex colours such as "f80,036", or centres as rows."""
    if isinstance(source, Palette):
        return source
    if not isinstance(source, str | os.PathLike):
        if not isinstance(source, Sequence | np.ndarray):
            raise OptionError(
                "`palette=` must be a palette, a file, hex colours or rows of numbers"
            )
        if not all(isinstance(each, str) for each in source):
            with about(None, "the palette"):
                return palette_json.from_stored([{"center": _as_list(row)} for row in source])
        source = ",".join(map(str, source))
    typed = os.fspath(source)
    if not os.path.lexists(typed) and not re.search(r"[./\\]", typed):
        try:
            return swatches.from_typed(typed)
        except InputError as error:
            raise OptionError(f"the palette: {error}") from error
    with about(typed, "the palette"):
        if Path(typed).suffix.lower() in EXTENSIONS:
            raise InputError(
                "it is an image; make a palette of it with cluster and `save_palette=`"
            )
        return _read(Path(typed))


def check_palette_target(path: Path, inputs: Container[Hashable] = (), *, force: bool) -> None:
    """`inputs` holds the `identity` of each file that must never be replaced."""
    if (its_format := FORMATS.get(path.suffix.lower())) is None:
        raise OptionError(
            f"a palette's name must end in {', '.join(FORMATS)}, not {printable(path)}"
        )
    # A list of hex colours has no room for a mark, so `save_palette` compares its colours.
    is_ours = Path.is_file if its_format is HEX else marked(swatches.MARK)
    check_target(path, is_ours, inputs, force=force)


def save_palette(palette: Palette, path: str | os.PathLike[str], *, force: bool = False) -> Palette:
    """Write `.json` (exact, for reuse), `.gpl`, `.css` or `.hex`, by the extension.

    Names typed into an earlier copy of the same palette are kept, and are in the one returned.
    """
    path = Path(path)
    check_palette_target(path, force=force)
    its_format = FORMATS[path.suffix.lower()]
    if path.exists() and not force:
        earlier = load_palette(path)
        if _are_the_same(earlier, palette, its_format):
            if not any(palette.names):
                return dataclasses.replace(palette, names=earlier.names)
        elif its_format is HEX or any(earlier.names):
            raise OutputError(
                f"{printable(path)} holds other colours{' with names' * any(earlier.names)}; "
                "choose another name, or replace it with `force=True`"
            )
    write_whole(path, its_format.write(palette).encode())
    return palette


def _are_the_same(one: Palette, other: Palette, its_format: Format) -> bool:
    """As far as the format can tell, and but for their names."""
    if its_format is JSON:
        return one.id == other.id
    return (
        len({its_format.write(dataclasses.replace(each, names=())) for each in (one, other)}) == 1
    )


def _as_list(row: object) -> object:
    """With NumPy's numbers as Python's, which is how JSON has them."""
    if not isinstance(row, Iterable):
        return row
    return [value.item() if isinstance(value, np.generic) else value for value in row]


def _read(path: Path) -> Palette:
    read, _, most_bytes = FORMATS.get(path.suffix.lower(), HEX)
    return read(read_text(path, most_bytes))


def read_text(path: Path, most_bytes: int) -> str:
    try:
        with path.open("rb") as file:
            content = file.read(most_bytes + 1)
    except OSError as error:
        raise read_error(error) from error
    if len(content) > most_bytes:
        raise InputError(f"it is over {most_bytes:,} bytes, too large for a palette")
    try:
        return content.decode("utf-8-sig")
    except UnicodeDecodeError as error:
        raise InputError("it is not UTF-8 text; save it as UTF-8") from error
