"""Centres as rows of decimal numbers, as spreadsheets, NumPy and MATLAB write them."""

import re
from collections.abc import Iterable
from typing import NamedTuple

import numpy as np
from numpy import ndarray

from glscluster.errors import InputError
from glscluster.measures.formulas import PEAK
from glscluster.options import parse_hex

NUMBER = re.compile(r"[-+]?(\d+([.,]\d*)?|\.\d+)([eE][-+]?\d+)?", re.ASCII)
BAND_NAME = re.compile(r"[bB]\d\d")  # Such as B04, which is a hex colour too.
CHANNEL_NAME = re.compile(r"\b(?:red|green|blue|[rgb])\b")
# The start of a header whose first column numbers the rows. pandas gives that one no title.
INDEX_HEADER = re.compile(r"""["']*([,;]|(index|cluster|class|label|id)\b)""", re.IGNORECASE)
TWO_READINGS = (
    "may be hex colours or decimal values; put # before a hex colour, or .0 after a value"
)


class DecimalRows(NamedTuple):
    """Centres in no particular units."""

    values: ndarray  # A row a centre.
    names: list[str]  # One for each row, "" where it has none.


class _Line(NamedTuple):
    number: int
    text: str
    values: list[str]  # Empty unless the line is numbers, perhaps with a name before or after.
    name: str


def parse_decimal_rows(lines: Iterable[tuple[int, str]]) -> DecimalRows | None:
    """Return the rows of numbers, after any title and header, or `None` if they are hex colours.

    `lines` are the number and the text of each line that is neither blank nor a comment.
    """
    split = [_split(number, text) for number, text in lines if text.strip(" \t,;[]\"'")]
    if len(split) > 1 and re.fullmatch(r"[,;]0([,;]\d+)*", split[0].text):
        split[0] = split[0]._replace(values=[])  # pandas numbers its columns.
    rows = [line for line in split if line.values]
    others = [line for line in split if not line.values]
    if not rows or any(_starts_with_hex(line.text) for line in others) or _are_hex(rows):
        return None
    first = rows[0]
    width = len(first.values)
    for line in split[split.index(first) :]:
        if len(line.values) != width:
            raise _error(
                line, f"and line {first.number}, {first.text[:40]!r}, must have as many numbers"
            )
    if width > 1 and len(rows) > 1 and first.values == [str(index) for index in range(width)]:
        raise _error(first, "may be a header or a centre; delete it, or write 0 as 0.0")
    if _starts_with_row_numbers(rows):
        if not (others and INDEX_HEADER.match(others[-1].text)):
            raise _error(first, "may start with the row's number; delete those, or add .0 to them")
        rows = [row._replace(values=row.values[1:]) for row in rows]
    _check_channel_order(others)
    _check_decimal_commas(rows)
    values = np.array([[float(value.replace(",", ".")) for value in row.values] for row in rows])
    if not np.isfinite(values).all():
        raise _error(rows[np.isfinite(values).all(axis=1).argmin()], "is out of range")
    return DecimalRows(values, [row.name for row in rows])


def _split(number: int, text: str) -> _Line:
    """Find the numbers of a line, and the name before or after them."""
    fields = _fields(text)
    places = [place for place, field in enumerate(fields) if _is_number(field)]
    if not places:
        return _Line(number, text, [], "")
    before = fields[: places[0]]
    stop = next((place for place in range(places[0], len(fields)) if place not in places), None)
    values = fields[places[0] : stop]
    after = fields[places[0] + len(values) :]
    # Not a row: a title such as "Run 3", a hex colour, or a row with a mistyped number.
    is_title = bool(before) and (len(values) < 2 or bool(after))
    if is_title or _starts_with_hex(" ".join(before)) or (after and after[0][0].isdigit()):
        return _Line(number, text, [], "")
    return _Line(number, text, values, " ".join(before + after))


def _fields(text: str) -> list[str]:
    """Split a line. A comma between digits is a decimal one if something else parts the numbers."""
    text = re.sub(r"""[][()"']""", " ", text).strip(" \t,;")
    words = [word.strip(",") for word in re.split(r"[\s;]+", text) if word.strip(",")]
    numbers = sum(bool(NUMBER.fullmatch(word)) for word in words)
    if numbers > 1 and not re.search(r",\s|\s,", text):
        return words
    return [field for word in words for field in word.split(",") if field]


def _is_number(field: str) -> bool:
    """Return whether it is a number. Words such as 00336 and 12e456 are meant as hex."""
    if re.fullmatch(r"0\d{3,}", field) or (re.fullmatch(r"\d+[eE]\d+", field) and parse_hex(field)):
        return False
    return bool(NUMBER.fullmatch(field))


def _starts_with_hex(text: str) -> bool:
    """Return whether the first word is a hex colour that cannot be a number or a band's name."""
    word = next(iter(_fields(text)), "")
    return parse_hex(word) is not None and not _is_number(word) and not BAND_NAME.fullmatch(word)


def _are_hex(rows: list[_Line]) -> bool:
    """Return whether rows of digits are hex colours, such as 336699. Refuse what may be either."""
    if all(re.fullmatch(r"\d{6}|\d{8}", row.values[0]) for row in rows):
        return True
    values = [value for row in rows for value in row.values]
    if not all(parse_hex(value) for value in values):
        return False
    if any(len(value) > 3 for value in values):
        return True
    if all(len(row.values) == 3 for row in rows) and max(map(int, values)) <= PEAK:
        return False
    if any(value.startswith("0") for value in values):
        return True
    raise _error(rows[0], TWO_READINGS)


def _starts_with_row_numbers(rows: list[_Line]) -> bool:
    """Return whether the first of several columns counts up from 0 or from 1."""
    if len(rows) < 2 or len(rows[0].values) < 2:
        return False
    column = [row.values[0] for row in rows]
    return any(column == [str(start + step) for step in range(len(rows))] for start in (0, 1))


def _check_channel_order(headers: list[_Line]) -> None:
    """Refuse a header that has red, green and blue in another order, such as OpenCV's."""
    for line in headers:
        initials = [word[0] for word in CHANNEL_NAME.findall(line.text.lower())]
        if sorted(initials) == ["b", "g", "r"] and initials != ["r", "g", "b"]:
            raise _error(line, "must have red, green and blue in that order, or be deleted")


def _check_decimal_commas(rows: list[_Line]) -> None:
    """Refuse commas that may all part thousands, as in 1,234."""
    with_commas = [(row, value) for row in rows for value in row.values if "," in value]
    if with_commas and all(re.fullmatch(r"-?[1-9]\d{0,2},\d{3}", each) for _, each in with_commas):
        row, value = with_commas[0]
        raise InputError(
            f"line {row.number}: {value} may be {value.replace(',', '')} or "
            f"{value.replace(',', '.')}; write it as one of those"
        )


def _error(line: _Line, problem: str) -> InputError:
    """Return an error that quotes a line."""
    return InputError(f"line {line.number}: {line.text[:40]!r} {problem}")
