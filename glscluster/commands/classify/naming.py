"""`names=`: naming classes by their numbers, or by how they were marked."""

import re
from collections.abc import Mapping, Sequence
from typing import Any

from glscluster.errors import OptionError, printable
from glscluster.options import folded, parse_hex

# A soft brush or a colour profile leaves a paint this far from the colour that was picked.
MAX_COLOUR_DISTANCE = 48


def names_for(
    marks: Sequence[Sequence[str]], current: Sequence[str], names: Mapping[Any, str]
) -> list[str]:
    """Return each class's name once these `names` are given.

    Parameters
    ----------
    marks
        For each class, the hex colours, label values or names by which it was marked, if any.
    current
        Each class's name so far, which it keeps unless it is given another.
    names
        By key. A number is a label value where the marks have those, and else a class number.
    """
    given: dict[int, str] = {}
    for key, name in names.items():
        number = _class_of(str(key), marks)
        if folded(given.setdefault(number, name)) != folded(name):
            raise OptionError(f"`names=` calls one class both {given[number]!r} and {name!r}")
    return [given.get(number, name) for number, name in enumerate(current)]


def _class_of(key: str, marks: Sequence[Sequence[str]]) -> int:
    """Return the number of the class that a `key` stands for."""
    known = {folded(own): number for number, keys in enumerate(marks) for own in keys}
    colours = {own: bytes.fromhex(own) for own in known if re.fullmatch("[0-9a-f]{6}", own)}
    if not any(own.isdecimal() for own in known.keys() - colours):
        known |= {str(number): number for number in range(len(marks))}
    if folded(key) in known:
        return known[folded(key)]
    colour = parse_hex(key)
    if colour and colours:
        distances = {
            own: max(abs(a - b) for a, b in zip(paint, colour, strict=False))
            for own, paint in colours.items()
        }
        nearest = min(distances, key=distances.__getitem__)
        if distances[nearest] <= MAX_COLOUR_DISTANCE:
            return known[nearest]
    choices = ", ".join(keys[0] for keys in marks if keys) or f"0 to {len(marks) - 1}"
    raise OptionError(f"`names=` has {printable(key)}, but the classes are {printable(choices)}")
