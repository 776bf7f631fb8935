"""The base of every group of options, and the checks of single values."""

import dataclasses
import itertools
import json
import math
import numbers
import os
import re
import unicodedata
from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, Self, TypeAlias

from glscluster.errors import OptionError

if TYPE_CHECKING:
    from numpy.typing import ArrayLike

Source: TypeAlias = "str | os.PathLike[str] | bytes | ArrayLike"

MOST_CLUSTERS = 256  # The entries of a PNG's palette.


@dataclass(frozen=True, kw_only=True)
class Options:
    """Fields are named after the keywords, and the flags, that set them."""

    given: frozenset[str] = field(default=frozenset(), compare=False, repr=False)

    @classmethod
    def names(cls) -> list[str]:
        return [name for name in cls.__dataclass_fields__ if name not in ("given", "plugins")]

    @classmethod
    def asked(cls, keywords: Mapping[str, Any]) -> Self:
        """As a user gave them in this call. Options from a stored file never come this way."""
        return cls(**keywords, given=frozenset(keywords))

    def inheriting(self, earlier: Mapping[str, Any]) -> Self:
        """These options, with those that were not given taken from a palette or a record."""
        taken = {
            name: earlier[name] for name in self.names() if name in earlier.keys() - self.given
        }
        return dataclasses.replace(self, **taken) if taken else self

    def changes(self, *, without: Iterable[str] = ()) -> dict[str, Any]:
        """The options that differ from their defaults, as plain JSON.

        Stored files hold only these, so a release that adds an option changes none of them.
        """
        defaults, names = type(self)(), sorted(vars(self).keys() - {"given", *without})
        changed = {n: getattr(self, n) for n in names if getattr(self, n) != getattr(defaults, n)}
        return json.loads(json.dumps(changed, default=str))

    def _store(self, name: str, value: Any) -> None:
        """Put a checked value back into the frozen dataclass."""
        object.__setattr__(self, name, value)


def sort_keywords(keywords: Mapping[str, Any], *groups: type[Options]) -> Any:
    """One object of each group, from the keywords that are its fields."""
    names = [group.names() for group in groups]
    known = list(itertools.chain(*names))
    if unknown := sorted(keywords.keys() - known):
        raise OptionError(f"there is no option {unknown[0]!r}; choose from {', '.join(known)}")
    own = [{n: keywords[n] for n in keywords if n in each} for each in names]
    return [group.asked(its) for group, its in zip(groups, own, strict=True)]


def whole_number(name: str, value: Any, lowest: int, highest: int, also: str = "") -> int:
    is_whole = isinstance(value, numbers.Integral) and not isinstance(value, bool)
    if not is_whole or not lowest <= value <= highest:
        span = f"from {lowest:,} to {highest:,}"
        raise OptionError(f"`{name}=` must be a whole number {span}{also}, not {_short(value)}")
    return int(value)


def real_number(name: str, value: Any, lowest: float, highest: float) -> float:
    if not isinstance(value, numbers.Real) or not lowest <= float(value) <= highest:
        span = f"from {lowest:g} to {highest:g}"
        raise OptionError(f"`{name}=` must be a number {span}, not {_short(value)}")
    return float(value)


def finite_numbers(name: str, values: Any, count: int) -> tuple[float, ...]:
    if (
        not isinstance(values, Collection)
        or len(values) != count
        or not all(isinstance(value, numbers.Real) and math.isfinite(value) for value in values)
    ):
        raise OptionError(f"`{name}=` must be {count} finite numbers, not {_short(values)}")
    return tuple(float(value) for value in values)


def one_of(name: str, value: Any, choices: Collection[str]) -> None:
    if not isinstance(value, str) or value not in choices:
        raise OptionError(f"`{name}=` must be one of {', '.join(choices)}, not {_short(value)}")


def check_flag(name: str, value: Any) -> None:
    if not isinstance(value, bool):
        raise OptionError(f"`{name}=` must be True or False, not {_short(value)}")


def listed(value: Any) -> list[Any]:
    """The items of a collection or of text with commas, or else the one value."""
    if isinstance(value, str):
        return [item.strip() for item in value.split(",") if item.strip()]
    return list(value) if isinstance(value, Iterable) else [value]


def number_list(name: str, value: Any, lowest: int, highest: int, most: int) -> tuple[int, ...]:
    """Whole numbers, from one, a collection, or text such as "4,3,2" or "1-6"."""
    found: list[int] = []
    for item in value[: most + 1] if isinstance(value, range) else listed(value):
        if isinstance(item, str) and (span := re.fullmatch(r"(\d{1,12})\s*-?\s*(\d{0,12})", item)):
            first, last = int(span[1]), whole_number(name, int(span[2] or span[1]), lowest, highest)
            if first > last:
                raise OptionError(f"`{name}=` must run from low to high, not {item}")
            found += range(whole_number(name, first, lowest, highest), last + 1)[: most + 1]
        else:
            found.append(whole_number(name, item, lowest, highest))
    if not 1 <= len(found) <= most:
        raise OptionError(f"`{name}=` must name 1 to {most:,} numbers")
    return tuple(found)


def parse_hex(text: str) -> tuple[int, ...] | None:
    """The channels of `#ff8800`, `FF8800`, `0xff8800`, `#f80` or, with alpha, `#ff880080`."""
    match = re.fullmatch(r"(?:#|0x)?([0-9a-f]{3}|[0-9a-f]{6}|[0-9a-f]{8})", text.strip(), re.I)
    if match is None:
        return None
    digits = match[1] if len(match[1]) > 3 else "".join(2 * digit for digit in match[1])
    return tuple(bytes.fromhex(digits))


def folded(name: object) -> str:
    """Equal for names that differ only in case or in how accents are stored, as on some disks."""
    return unicodedata.normalize("NFC", str(name)).casefold()


def _short(value: Any) -> str:
    return " ".join(repr(value).split())[:60]
