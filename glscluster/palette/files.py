"""Opening and saving palettes, in whichever format the name asks for."""

import dataclasses
import os
import re
from collections.abc import Callable, Container, Hashable, Iterable, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from numpy import ndarray

from glscluster.errors import InputError, OptionError, OutputError, printable
from glscluster.files import about, check_target, marked, read_error, write_whole
from glscluster.image.formats.opening import EXTENSIONS
from glscluster.palette import json_format, swatches
from glscluster.palette.decimal_rows import DecimalRows, parse_decimal_rows
from glscluster.palette.palette import Palette

MAX_TEXT_BYTES = 1_000_000
MAX_JSON_BYTES = 10_000_000  # Room for the most clusters in the most bands.

PaletteSource = (
    Palette | str | os.PathLike[str] | Sequence[str] | Sequence[Sequence[float]] | np.ndarray
)


class _Format(NamedTuple):
    read: Callable[[str], Palette]
    write: Callable[[Palette], str]
    max_bytes: int = MAX_TEXT_BYTES


JSON = _Format(json_format.from_json, json_format.as_json, MAX_JSON_BYTES)
HEX = _Format(swatches.from_hex, swatches.as_hex)
FORMATS = {
    ".json": JSON,
    ".gpl": _Format(swatches.from_gpl, swatches.as_gpl),
    ".css": _Format(swatches.from_css, swatches.as_css),
    ".hex": HEX,
}


def load_palette(source: PaletteSource) -> Palette:
    """Read a palette.

    Parameters
    ----------
    source
        A `.json`, `.gpl` or `.css` file; a text file of hex colours or of rows of numbers; hex
        colours, such as "f80,036" or a list of them; or centres as rows of numbers. Numbers are on
        an 8-bit scale.
    """
    found = _load(source)
    if isinstance(found, Palette):
        return found
    with about(source if isinstance(source, str | os.PathLike) else None, "the palette"):
        rows = found.values.repeat(3, axis=1) if found.values.shape[1] == 1 else found.values
        return dataclasses.replace(_palette_of_rows(rows), names=list(map(printable, found.names)))


def load_centres(source: PaletteSource) -> Palette | ndarray:
    """Read a `source` as `load_palette` does, but return text of numbers as rows, with no scale."""
    found = _load(source)
    return found if isinstance(found, Palette) else found.values


def _load(source: PaletteSource) -> Palette | DecimalRows:
    """Read a palette from any source, or the rows of a text that holds numbers."""
    if isinstance(source, Palette):
        return source
    if not isinstance(source, str | os.PathLike):
        if not isinstance(source, Sequence | np.ndarray):
            raise OptionError(
                "`palette=` must be a palette, a file, hex colours or rows of numbers"
            )
        if not all(isinstance(each, str) for each in source):
            with about(None, "the palette"):
                return _palette_of_rows(source)
        return _from_typed(",".join(map(str, source)), may_be_numbers=False)
    typed = os.fspath(source)
    is_numbers = re.fullmatch(r"[-+\d.,;\s]+", typed) is not None
    if not os.path.lexists(typed) and (is_numbers or not re.search(r"[./\\]", typed)):
        return _from_typed(typed, may_be_numbers=is_numbers)
    with about(typed, "the palette"):
        return _from_file(Path(typed))


def _from_typed(text: str, *, may_be_numbers: bool) -> Palette | DecimalRows:
    """Read hex colours, or rows of numbers with semicolons between the rows."""
    try:
        # On a command line, a bare list such as 111,222,333 has always meant hex colours.
        is_hex_list = re.fullmatch(r"\s*\d{3}([\s,]+\d{3})*[\s,]*", text)
        if may_be_numbers and not is_hex_list:
            rows = parse_decimal_rows(enumerate(text.split(";"), 1))
            if rows and rows.values.shape[1] > 1:
                return rows
        return swatches.from_typed(text)
    except InputError as error:
        raise OptionError(f"the palette: {error}") from error


def _from_file(path: Path) -> Palette | DecimalRows:
    """Read a file in the format of its extension, or else as plain text."""
    suffix = path.suffix.lower()
    if suffix in EXTENSIONS:
        raise InputError("it is an image; make a palette of it with cluster and `save_palette=`")
    file_format = FORMATS.get(suffix, HEX)
    text = read_text(path, file_format.max_bytes)
    rows = parse_decimal_rows(swatches.content_lines(text)) if file_format is HEX else None
    return rows or file_format.read(text)


def _palette_of_rows(rows: Iterable[Any]) -> Palette:
    """Check and return a palette of these centres."""
    return json_format.from_stored({"clusters": [{"center": _as_list(row)} for row in rows]})


def _as_list(row: object) -> object:
    """Return a row with NumPy's numbers as Python's, which is how JSON has them."""
    if not isinstance(row, Iterable):
        return row
    return [value.item() if isinstance(value, np.generic) else value for value in row]


def read_text(path: Path, max_bytes: int) -> str:
    """Return the UTF-8 text of the file at `path`, which may have at most `max_bytes`."""
    try:
        with path.open("rb") as file:
            content = file.read(max_bytes + 1)
    except OSError as error:
        raise read_error(error) from error
    if len(content) > max_bytes:
        raise InputError(f"it is over {max_bytes:,} bytes, too large for a palette")
    try:
        return content.decode("utf-8-sig")
    except UnicodeDecodeError as error:
        raise InputError("it is not UTF-8 text; save it as UTF-8") from error


def check_palette_target(path: Path, inputs: Container[Hashable] = (), *, force: bool) -> None:
    """Raise an error unless a palette may be saved at `path`.

    `inputs` holds the `identity` of each file that must never be replaced. With `force`, another
    program's file may be.
    """
    file_format = FORMATS.get(path.suffix.lower())
    if file_format is None:
        raise OptionError(
            f"a palette's name must end in {', '.join(FORMATS)}, not {printable(path)}"
        )
    # A list of hex colours has no room for a mark, so `save_palette` compares its colours.
    is_ours = Path.is_file if file_format is HEX else marked(swatches.MARK)
    check_target(path, is_ours, inputs, force=force)


def save_palette(palette: Palette, path: str | os.PathLike[str], *, force: bool = False) -> Palette:
    """Write a palette, and return it with any names that were typed into an earlier copy of it.

    Parameters
    ----------
    palette
        The palette, such as a result's.
    path
        A name that ends in `.json` (exact, for reuse), `.gpl`, `.css` or `.hex`.
    force
        Whether to replace another program's file, or another palette that has names.
    """
    path = Path(path)
    check_palette_target(path, force=force)
    file_format = FORMATS[path.suffix.lower()]
    if path.exists() and not force:
        earlier = load_palette(path)
        if _are_the_same(earlier, palette, file_format):
            if not any(palette.names):
                return dataclasses.replace(palette, names=earlier.names)
        elif file_format is HEX or any(earlier.names):
            held = "other colours with names" if any(earlier.names) else "other colours"
            raise OutputError(
                f"{printable(path)} holds {held}; "
                "choose another name, or replace it with `force=True`"
            )
    write_whole(path, file_format.write(palette).encode())
    return palette


def _are_the_same(one: Palette, other: Palette, file_format: _Format) -> bool:
    """Return whether two palettes are equal but for their names, as far as a format can tell."""
    if file_format is JSON:
        return one.id == other.id
    texts = [file_format.write(dataclasses.replace(each, names=())) for each in (one, other)]
    return texts[0] == texts[1]
