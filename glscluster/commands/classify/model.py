"""A set of classes: all that is needed to label any image alike."""

import dataclasses
import hashlib
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np
from numpy import ndarray

from glscluster.commands.classify.discriminant import Discriminant, Logarithm
from glscluster.commands.classify.marks.classifier import Marking
from glscluster.commands.classify.options import AUTO, OFF
from glscluster.commands.classify.scales import Group, ObjectScales
from glscluster.commands.classify.shared_light import SharedLight
from glscluster.errors import OptionError, printable
from glscluster.labels.objects.scale import ObjectScale
from glscluster.options import folded, parse_hex
from glscluster.palette.palette import Palette

BACKGROUND = "background"
MIN_RIM_CONTRAST = 7.0  # In deviations within a class.
# A soft brush or a colour profile leaves a paint this far from the colour that was picked.
MAX_COLOUR_DISTANCE = 48


@dataclass(frozen=True, eq=False)
class Classes:
    """Class n is the same material in every image that these label.

    Attributes
    ----------
    members
        Each class's mean, colour and name, before those of one name are merged.
    shares
        Each member's share of the pixels that they were fitted to.
    logarithm
        What is taken of the samples, once their light is evened.
    discriminant
        What scores the logarithms.
    is_colour
        Whether the bands are red, green and blue.
    labelling
        The options that were saved with them, such as `smooth`.
    light
        "auto" if each image's light is fitted and taken out, or else "fixed".
    shared_light
        What an image's exposure and cast are matched to; `None` if they are of version 1.
    usual_error
        The median of `discriminant.errors` over the images that they were fitted to.
    fill
        The member that holds the pixels of exactly its value, such as padding, and no others.
    scales
        Those of their objects; `None` if they were saved before objects were parted.
    marking
        If they came from marks: the classifier that labels in place of `discriminant`.
    """

    members: Palette
    shares: ndarray
    logarithm: Logarithm
    discriminant: Discriminant
    is_colour: bool
    labelling: Mapping[str, Any] = field(default_factory=dict)
    light: str = AUTO
    shared_light: SharedLight | None = None
    usual_error: float | None = None
    fill: int | None = None
    scales: ObjectScales | None = field(default_factory=ObjectScales)
    marking: Marking | None = None

    def __len__(self) -> int:
        return len(self.members)

    def __repr__(self) -> str:
        shown = (name or code for name, code in zip(self.names, self.members.hex, strict=True))
        return f"Classes({', '.join(shown)})"

    @property
    def weights(self) -> ndarray:
        """A row a member. Its score is these times the logarithms, plus the last."""
        return self.discriminant.weights

    @property
    def names(self) -> list[str]:
        """Each member's name, or "" if it has none."""
        return [self.members.name(index) for index in range(len(self))]

    @property
    def agreement(self) -> float | None:
        """The share of marks that came out right when left out of the fit, as a mean over classes.

        It is `None` without marks, or if no class has a second stroke.
        """
        if self.marking is None or np.isnan(self.marking.agreement).all():
            return None
        return float(np.nanmean(self.marking.agreement))

    def named(self, names: Sequence[str] | Mapping[Any, str]) -> "Classes":
        """Return them with other names. Those of one name become one class.

        Parameters
        ----------
        names : sequence or dict
            One for each; or some, by class number or by a mark's hex colour or label value.
        """
        if isinstance(names, Mapping):
            keys = self.marking.keys if self.marking else [()] * len(self)
            names = names_for(keys, self.names, names)
        if isinstance(names, str) or len(names) != len(self):
            raise OptionError(f"there must be a name for each of the {len(self)} classes")
        members = dataclasses.replace(self.members, names=[str(name).strip() for name in names])
        return dataclasses.replace(self, members=members)

    def with_examples(self, examples: Sequence[ndarray]) -> "Classes":
        """Return them with `examples` of their labels, from which to read any scale they lack."""
        known = self.scales.known.items() if self.scales else ()
        scales = ObjectScales({g: s for g, s in known if s}, examples, self.merged_as.tolist())
        return dataclasses.replace(self, scales=scales)

    def without_examples(self) -> "Classes":
        """Return them with only the scales that are known by now, which are light to send."""
        return dataclasses.replace(self, scales=self.scales and ObjectScales(self.scales.known))

    def object_scales(self) -> dict[int, ObjectScale | None]:
        """Return the scale of each merged class but the background, where it can be had."""
        groups = self.groups
        scales = (self.scales or ObjectScales()).of(list(groups.values()))
        return dict(zip(groups, scales, strict=True))

    @property
    def groups(self) -> dict[int, Group]:
        """The members of each merged class but the background."""
        numbers = sorted({*self.merged_as.tolist()} - {*self.background})
        return {n: tuple(np.flatnonzero(self.merged_as == n).tolist()) for n in numbers}

    @property
    def saved_options(self) -> dict[str, Any]:
        """`labelling`, and for classes with no scales the `split` that they used to count with."""
        return ({"split": OFF} if self.scales is None else {}) | dict(self.labelling)

    @cached_property
    def id(self) -> str:
        """Equal for classes that score alike, whatever their names."""
        parts = [*self.logarithm, self.weights, self.members.centers]
        if self.marking:
            parts.append(self.marking.classifier.weights)
        return hashlib.sha256(repr([part.tolist() for part in parts]).encode()).hexdigest()

    @cached_property
    def merged_as(self) -> ndarray:
        """Each member's number in pictures and tables. Names match in any case."""
        numbers: dict[str | int, int] = {}
        keys = (folded(name) or index for index, name in enumerate(self.names))
        return np.array([numbers.setdefault(key, len(numbers)) for key in keys])

    @cached_property
    def palette(self) -> Palette:
        """The classes once merged. Each has the colour of its largest member."""
        shares = (self.merged_as == np.unique(self.merged_as)[:, None]) * self.shares
        largest, members = shares.argmax(axis=1), self.members
        merging = repr((self.id, self.merged_as.tolist(), self.background)).encode()
        return dataclasses.replace(
            members,
            centers=shares / shares.sum(axis=1, keepdims=True) @ members.centers,
            colors=members.shown[largest],
            names=[members.name(first) for first in (shares > 0).argmax(axis=1)],
            origin="p" + hashlib.sha256(merging).hexdigest()[:11],
        )

    @cached_property
    def blends(self) -> ndarray:
        """[one member, another, a third]: whether a blend of the two may be taken for the third."""
        k = len(self)
        centres = self.members.centers
        one, other = np.indices((k, k))
        table = np.zeros((k, k, k), bool)
        for share in np.linspace(0.1, 0.9, 17):
            mixed = (centres[one] * share + centres[other] * (1 - share)).reshape(k * k, -1)
            table[one, other, self.discriminant.labels(self.logarithm(mixed)).reshape(k, k)] = True
        # Between classes that noise or texture confuses, a third is a shade and not a rim.
        places = self.discriminant.means @ self.discriminant.whitening
        table[np.linalg.norm(places[:, None] - places, axis=2) < MIN_RIM_CONTRAST] = False
        if self.fill is not None:
            table[self.fill] = False
            table[:, self.fill] = False
        return table

    @property
    def background(self) -> list[int]:
        """The number of the merged class of that name, if there is one."""
        named = zip(self.names, self.merged_as.tolist(), strict=True)
        return sorted({number for name, number in named if name.casefold() == BACKGROUND})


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
