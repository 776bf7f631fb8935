"""The options of `classify`: the keywords of its functions, and the flags of its command."""

import os
from collections.abc import Mapping, Sequence
from dataclasses import KW_ONLY
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal

from glscluster.batch.options import BatchOptions, SidecarOptions, geojson_option, overlay_option
from glscluster.errors import OptionError, printable
from glscluster.image.options import ReadingOptions
from glscluster.options import (
    MAX_CLUSTERS,
    SWITCH,
    Source,
    TerminalOptions,
    ThreadOptions,
    choice,
    comma_list,
    integer,
    integer_or_auto,
    listed,
    number,
    option,
    option_group,
    path,
    verbose_option,
)
from glscluster.palette.options import FittingOptions, PoolingOptions

if TYPE_CHECKING:
    from glscluster.commands.classify.files import ClassesSource

MAX_CLASSES = MAX_CLUSTERS - 1  # One value is kept for excluded pixels.
AUTO = "auto"
FIXED = "fixed"
OFF = "off"
UNMARKED_NAMES = ("max_k", "brightness", "weight_by")  # These mean nothing with marks.
# Saved classes are fitted already, so these cannot go with them.
FITTING_NAMES = (*UNMARKED_NAMES, "seed")


def _names(option: str, given: Any) -> dict[str, str]:
    """Check names for classes: a dict, or text such as "0=soil,1=leaf"."""
    pairs = list(given.items()) if isinstance(given, Mapping) else []
    if isinstance(given, str):
        pairs = [(each.partition("=")[0], each.partition("=")[2]) for each in listed(given)]
    if not pairs or not all(isinstance(name, str) and name.strip() for _, name in pairs):
        raise OptionError(f"`{option}=` must give each key a name, as in 0=soil,1=leaf")
    names = {str(key).strip(): printable(name.strip()) for key, name in pairs}
    if len(names) < len(set(pairs)):
        raise OptionError(f"`{option}=` names one key twice")
    return names


@option_group()
class ClassOptions(PoolingOptions):
    """How classes are found, and how pixels are given to them."""

    section = "Classes"

    k: int | Literal["auto"] = FittingOptions.like(
        "k", kind=integer_or_auto(1, MAX_CLASSES), help="The number of classes, from 1 to 255."
    )
    _: KW_ONLY
    objects: bool = option(
        False, SWITCH, "Count each class's objects, and measure them.", section="Options"
    )
    split: Literal["auto", "on", "off"] = option(
        AUTO,
        choice((AUTO, "on", OFF)),
        "Part objects that touch. auto does so for a class whose objects are mostly round.",
        section="Options",
    )
    geojson: bool = geojson_option()
    light: Literal["auto", "fixed"] | None = option(
        None,
        choice((AUTO, FIXED)),
        "Fit each image's exposure and shading and take them out, or compare samples as they are.",
        default_text="auto, but fixed for maps",
    )
    smooth: float = option(1.0, number(0, 10, "S"), "How much neighbours count; 0 is none.")
    min_size: int = option(
        0, integer(0, 10**9), "Pieces under this many pixels join their surroundings."
    )
    brightness: float | None = option(
        None,
        number(0, 1, "W"),
        "How much light and shade count beside hue and saturation, from 0 to 1.",
        default_text="as little as parts the classes",
    )
    max_k: int = FittingOptions.like("max_k", kind=integer(1, MAX_CLASSES), default=8)
    seed: int = FittingOptions.like("seed")

    def __post_init__(self) -> None:
        super().__post_init__()
        object.__setattr__(self, "objects", self.objects or self.geojson)

    @property
    def most(self) -> int:
        return self.max_k if self.k == "auto" else self.k


@option_group(kw_only=True)
class SharedClassOptions(ClassOptions, ReadingOptions, ThreadOptions):
    section = "Classes"

    marks: "Source | Sequence[Source | None] | None" = option(
        None,
        path("FILE|DIR"),
        "Learn the classes from examples on some of the images: paint, a label image or GeoJSON, "
        "matched by file stem.",
    )
    names: Mapping[str | int, str] | str | None = option(
        None,
        comma_list("KEY=NAME,...", _names),
        "Name the classes, by number or by a mark's hex colour or label value. In Python, a dict.",
    )

    def __post_init__(self) -> None:
        super().__post_init__()
        given = [name for name in ("classes", *UNMARKED_NAMES) if name in self.given]
        clashes = [name for name in given if getattr(self, name) is not None]
        if self.marks is not None and clashes:
            raise OptionError(f"`marks=` gives the classes, so it cannot go with `{clashes[0]}=`")

    @property
    def given_names(self) -> Mapping[Any, str]:
        """`names` by key, which may be none."""
        return self.names if isinstance(self.names, Mapping) else {}

    @property
    def fits_first(self) -> bool:
        """Whether the classes must be settled before even a single image is labelled."""
        return self.marks is not None or self.names is not None


@option_group(kw_only=True)
class ClassifyOptions(SharedClassOptions):
    section = "Classes"

    save_classes: str | os.PathLike[str] | None = option(
        None, path("FILE.json"), "Save the classes, to name and reuse."
    )
    classes: "ClassesSource | None" = option(
        None, path("FILE.json"), "Find no classes: label with these."
    )


@option_group(kw_only=True)
class ClassifyFlags(ClassifyOptions, SidecarOptions, BatchOptions, TerminalOptions):
    output: Path = BatchOptions.like("output", default=Path("classified"))
    overlay: bool = overlay_option()
    verbose: bool = verbose_option()
