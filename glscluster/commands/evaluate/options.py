"""The options of `evaluate`: the keywords of its function, and the flags of its command."""

from collections.abc import Mapping
from dataclasses import KW_ONLY, replace
from typing import Any, Self

from glscluster.batch.options import FolderOptions, ReferenceOptions
from glscluster.errors import OptionError
from glscluster.image.options import ReadingOptions
from glscluster.options import (
    AUTO,
    MAX_CLUSTERS,
    Kind,
    TerminalOptions,
    ThreadOptions,
    comma_list,
    listed,
    number_list,
    option,
    option_group,
)
from glscluster.palette.options import FittingOptions

CENTRE_SOURCES = ("record", "means", "picture")


def _list_of_classes(name: str, value: Any) -> tuple[str, ...]:
    """Return each class's name or number, as text."""
    return tuple(map(str, listed(value)))


@option_group()
class EvaluateOptions(ReferenceOptions, FittingOptions, ReadingOptions, ThreadOptions):
    clustering: Any = option(
        None,
        Kind("CLUSTERING"),
        "A picture, an array of labels or a Result. Each distinct value or colour is a cluster, "
        "and no pixel is reassigned.",
    )
    _: KW_ONLY
    k: Any = option(
        AUTO,
        comma_list("N|N-M|N,M"),
        "With no clustering, cluster in memory for each of these.",
        flags="-k",
    )
    centers: Any = option(
        None,
        Kind("|".join([*CENTRE_SOURCES, "FILE"]), completions=CENTRE_SOURCES),
        "Where the centres come from. A palette, or rows of values in the image's units, needs no "
        "clustering: each pixel then goes to the nearest.",
        default_text="the record if there is one, else means",
    )
    class_: Any = option(
        (),
        comma_list("NAME|N,...", _list_of_classes),
        "The classes that a `truth=` mask marks.",
        flags="--class",
        default_text="all but background",
    )
    ks: tuple[Any, ...] = (AUTO,)  # All that were asked for as `k`, which keeps the first.

    @classmethod
    def asked(cls, keywords: Mapping[str, Any]) -> Self:
        """Make the options as a user gave them, with a list of values for `k`."""
        named = dict(keywords)
        if (asked := named.pop("k", None)) is not None:
            named["ks"] = _list_of_ks(asked)
            named["k"] = named["ks"][0]
        return super().asked(named)

    @property
    def has_own_centres(self) -> bool:
        """Whether `centers` gives the centres themselves, and not where to find them."""
        is_source = isinstance(self.centers, str) and self.centers in CENTRE_SOURCES
        return self.centers is not None and not is_source

    def fits(self) -> list[FittingOptions]:
        """Return the options of a fit for each k."""
        return [replace(self.only(FittingOptions), k=k) for k in self.ks]

    def check_all_apply(self, *, has_clustering: bool) -> None:
        """Refuse any option that would be ignored, or that cannot work at one of the `ks`."""
        if self.class_ and isinstance(self.truth, tuple | list) and not self.truth:
            raise OptionError("`class_=` needs `truth=`")
        if not has_clustering and self.centers is None:
            self.fits()
            return
        if not has_clustering and not self.has_own_centres:
            raise OptionError(f'`centers="{self.centers}"` needs a clustering to take them from')
        heeded = {"weights"} if has_clustering else {"weights", "color_space"}
        if ignored := self.only(FittingOptions).given - heeded:
            name = "k" if "k" in ignored else min(ignored)
            keyword = "refine=False" if name == "refine" and not self.refine else f"{name}="
            given = "a clustering" if has_clustering else "`centers=`"
            raise OptionError(f"with {given} nothing is fitted, so `{keyword}` does not apply")


@option_group(kw_only=True)
class EvaluateFlags(EvaluateOptions, FolderOptions, TerminalOptions):
    pass


def _list_of_ks(value: Any) -> tuple[Any, ...]:
    """Return the values of k among numbers, ranges such as "2-8", and "auto"."""
    ks: list[Any] = []
    for item in [value] if isinstance(value, range) else listed(value):
        if isinstance(item, str) and item.lower() == AUTO:
            ks.append(AUTO)
        else:
            ks += number_list("k", item, 1, MAX_CLUSTERS, MAX_CLUSTERS)
    if not ks:
        raise OptionError("`k=` must name at least one")
    return tuple(ks)
