"""Fitting a palette: from pixels to points, through the paper's steps, and back to colours."""

import dataclasses
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy import ndarray

from glscluster.core.auto.choice import Choice
from glscluster.core.budget import sample_size
from glscluster.core.cloud import Cloud
from glscluster.core.labelling import at_exact_means, nearest, without_idle_centres
from glscluster.core.method import Solution, find_centres, find_chosen_centres, refine
from glscluster.errors import InputError
from glscluster.image.colour.display import Composite, told_apart
from glscluster.image.colour.scale import packed, rescaled
from glscluster.image.colour.spaces import Space
from glscluster.image.image import Image
from glscluster.image.options import ReadingOptions
from glscluster.measures.formulas import PEAK
from glscluster.optimizers.search import Search
from glscluster.options import MOST_CLUSTERS
from glscluster.palette.options import FittingOptions
from glscluster.palette.palette import Palette, darkest_first
from glscluster.palette.pooling import PixelSet
from glscluster.palette.surveying import choose_k_in

TRANSPARENT = np.zeros((1, 4))
MOST_RESTARTS = 3
NEARLY_OPAQUE = 240
ALIKE = 10  # A kept colour this near a centre stands in for it, however tight the cluster.


@dataclass(frozen=True)
class Fit:
    palette: Palette
    labels: ndarray | None = None  # Of the fitted points, where the fit found them on its way.
    search: Search | None = None
    unrefined: Palette | None = None  # The search's own centres, where k-means followed.
    k_scores: dict[int, float] = field(default_factory=dict)
    notices: list[str] = field(default_factory=list)
    guidance_rounds: int = 0  # How often GLS steered the search.


def fit_image(
    image: Image, options: FittingOptions, reading: ReadingOptions, has_excluded: bool | None = None
) -> Fit:
    """Fit a palette to one image, which was read with `reading`.

    `has_excluded` is for an image that is a sample, and may have missed the excluded pixels.
    """
    is_auto = options.k == "auto"
    has_few_colours = not is_auto and len(image.points) - len(image.strays) < int(options.k)
    pixels = PixelSet.of(image, surveyed=is_auto, with_strays=has_few_colours)
    if has_excluded is not None:
        pixels = dataclasses.replace(pixels, has_excluded=has_excluded)
    fitted = fit_pixels(pixels, options, reading)
    return fitted if pixels.points is image.points else dataclasses.replace(fitted, labels=None)


def fit_pixels(pixels: PixelSet, options: FittingOptions, reading: ReadingOptions) -> Fit:
    """Fit a palette to the pixels of one image or many, and note in it how they were read."""
    fitted = Fitter(pixels, options).fit(options)
    palette = with_reading(fitted.palette, reading)
    notices = list(fitted.notices)
    if not reading.range and palette.colors is None and not palette.scale.says_what_white_is:
        black, white = palette.scale.view
        notices.append(f"shown with {black:g} as black and {white:g} as white; `range=` sets those")
    return dataclasses.replace(fitted, palette=palette, notices=notices)


def with_reading(palette: Palette, reading: ReadingOptions) -> Palette:
    """Note in the palette the options that decide what its columns are."""
    noted: dict[str, Any] = {"bands": reading.bands, "icc": reading.icc}
    if reading.as_displayed:
        noted["as_displayed"] = True
    return dataclasses.replace(palette, reading=noted)


class Fitter:
    """Pixels laid out once, for any number of fits in one colour space and at one effort."""

    def __init__(self, pixels: PixelSet, options: FittingOptions, *, exact: bool = False) -> None:
        """With `exact`, searches see all the points themselves: no sample, and no cells."""
        layout, points = pixels.layout, pixels.points
        if layout.width != 3 and (options.color_space != "rgb" or options.keep):
            raise InputError(
                f"`color_space=` and `keep=` need a colour, and it has {layout.width} bands; "
                "choose three with `bands=`"
            )
        self.pixels, self.exact = pixels, exact
        self.space = Space(options.color_space, pixels.scale, has_alpha=layout.has_alpha)
        size = sample_size(options.effort, MOST_CLUSTERS if options.k == "auto" else options.k)
        self.sample = points if exact else points.sample(size)
        self.cloud = Cloud.of(self.sample, self.space)
        self.bounds = self.space.bounds(self.sample)
        self.box = self.space.box(self.bounds)
        # Where there is a transparent entry anyway, no centre is spent on what lies nearest to it.
        self._clear = TRANSPARENT if layout.has_alpha and pixels.has_excluded else None

    def fit(self, options: FittingOptions) -> Fit:
        kept = self._kept_rows(options)
        pinned = kept if self._clear is None else np.vstack([kept, self._clear])
        cloud = self._around(pinned)
        room = MOST_CLUSTERS - self.pixels.has_excluded
        if len(kept) > room:
            raise InputError(f"excluded pixels take an entry, so `keep=` has room for {room}")

        choice = None
        if options.k == "auto":
            choice = self._chosen(min(options.max_k, room), pinned, len(kept), options)
            wanted = min(choice.k + len(kept), options.max_k)
        else:
            wanted = options.k
        free, others = min(wanted, room) - len(kept), self._points_other_than(kept)

        if len(others) <= free:
            fitted = Fit(self._palette(np.vstack([others, kept])))
        elif choice and choice.k == free:
            solution = find_chosen_centres(cloud, choice, self.box, options)
            fitted = self._finished(solution, pinned, options)
        else:
            fitted = self.search(free, options, pinned)
        notice = _about_k(len(fitted.palette), wanted, room, len(others) + len(kept), options)
        return dataclasses.replace(
            fitted,
            k_scores=choice.losses.classes.scores if choice else {},
            notices=[*self.pixels.notices, *[notice] * bool(notice), *fitted.notices],
        )

    def search(self, k: int, options: FittingOptions, pinned: ndarray | None = None) -> Fit:
        """Run the method for k centres beside the `pinned` samples, however few the colours."""
        pinned = np.empty((0, self.sample.width)) if pinned is None else pinned
        solution = find_centres(self._around(pinned), k, self.box, options, exact=self.exact)
        return self._finished(solution, pinned, options)

    def _chosen(self, most: int, pinned: ndarray, kept: int, options: FittingOptions) -> Choice:
        """The image's own clusters, less those that one of the first `kept` pinned lies within."""
        assert self.pixels.survey is not None
        cloud = self._around(pinned[kept:])
        choice = choose_k_in(self.space, cloud, self.pixels.survey, most)
        if not kept:
            return choice
        centres = find_chosen_centres(cloud, choice, self.box, options).centres
        sizes, _, squares = cloud.tally(centres[None])[0].T
        reaches = np.maximum(squares / np.where(sizes > 0, sizes, 1), ALIKE**2)
        gaps = ((self.space.inward(pinned[:kept])[:, None] - centres) ** 2).sum(axis=2)
        closest = gaps.argmin(axis=1)
        is_needed = ~np.isin(range(choice.k), closest[gaps.min(axis=1) <= reaches[closest]])
        classes = choice.kept[is_needed[choice.k - len(choice.kept) :]]
        return choice._replace(k=int(is_needed.sum()), kept=classes)

    def _around(self, pinned: ndarray) -> Cloud:
        return self.cloud.around(self.space.inward(pinned)) if len(pinned) else self.cloud

    def _finished(self, solution: Solution, pinned: ndarray, options: FittingOptions) -> Fit:
        """Centres as samples, dark to light, none empty and, for 8 bits, none alike."""
        points, space = self.pixels.points, self.space

        def as_samples(centres: ndarray) -> ndarray:
            found = space.outward(centres[: len(centres) - len(pinned)])
            return np.vstack([found.clip(*self.bounds), pinned])

        def placed(found: ndarray) -> tuple[ndarray, ndarray, int]:
            centres, cloud = as_samples(found), self.cloud
            if space.is_linear and (options.ends_at_means or len(centres) == 1):
                centres = at_exact_means(self.sample, centres, space, solution.pinned, cloud=cloud)
            if space.has_alpha and options.ends_at_means:
                centres = self._solid_made_opaque(centres, len(pinned))
            if not len(pinned):
                centres = centres[darkest_first(centres, has_alpha=space.has_alpha)]
            identify = packed if self.pixels.scale.is_plain and centres.shape[1] <= 4 else None
            return without_idle_centres(points, centres, space, len(pinned), identify, cloud=cloud)

        centres, labels, moved = placed(solution.centres)
        if space.has_alpha and options.ends_at_means and solution.search is not None:
            # An empty centre may lie where no translucent colour does, and so has moved to one.
            served = np.unique(self.cloud.nearest(solution.centres)[0])
            moved += len(np.setdiff1d(np.arange(len(solution.centres) - solution.pinned), served))
        # A centre that was moved has work to do, so k-means has too.
        for _ in range(MOST_RESTARTS if options.ends_at_means else 0):
            if not moved or solution.pinned > len(pinned):
                break
            start = space.inward(centres[: len(centres) - len(pinned)])
            refined, _ = refine(self._around(pinned), start, options)
            centres, labels, moved = placed(np.vstack([refined, space.inward(pinned)]))

        shown = slice(None if self._clear is None else -1)
        unrefined = None
        if solution.unrefined is not None and options.refine:
            unrefined = Palette.of_rows(as_samples(solution.unrefined)[shown], space)
        notices = []
        if moved and not options.ends_at_means:
            notices.append(f"{moved} empty or repeated centre(s) moved to the worst-served colours")
        if (search := solution.search) and search.remaining:
            notices.append(
                f"{options.method} stopped after {search.spent:,} of {search.budget:,} evaluations"
            )
        is_in_order = not (moved or len(pinned))
        palette = self._palette(centres[shown])
        return Fit(
            palette,
            labels if is_in_order else None,
            solution.search,
            unrefined,
            notices=notices,
            guidance_rounds=len(solution.search.steering) if solution.search else 0,
        )

    def _solid_made_opaque(self, centres: ndarray, fixed: int) -> ndarray:
        """A few pixels of a soft edge must not let the background through a whole solid shape."""
        labels = nearest(self.sample, centres, self.space, cloud=self.cloud)
        votes = np.where(self.sample.rows[:, 3] == PEAK, 1, -1) * self.sample.all_weights()
        is_solid = (np.bincount(labels, votes, len(centres)) > 0) & (centres[:, 3] >= NEARLY_OPAQUE)
        is_solid[len(centres) - fixed :] = False
        return np.column_stack([centres[:, :3], np.where(is_solid, PEAK, centres[:, 3])])

    def _palette(self, rows: ndarray) -> Palette:
        order = darkest_first(rows, has_alpha=self.space.has_alpha)
        palette = Palette.of_rows(rows[order].astype(float), self.space)
        if self.pixels.layout.shown is None:
            return palette
        colours = Composite.of(self.pixels.points, self.pixels.layout.shown).shown(palette.centers)
        places = self.space.inward(palette.rows(with_alpha=self.space.has_alpha))
        sizes = np.bincount(self.cloud.nearest(places)[0], self.cloud.weights, len(palette))
        return dataclasses.replace(palette, colors=told_apart(colours, sizes))

    def _kept_rows(self, options: FittingOptions) -> ndarray:
        """The colours of `keep`, as samples."""
        width = self.pixels.points.width
        if not options.keep:
            return np.empty((0, width))
        rows = np.array([list(bytes.fromhex(code.ljust(8, "f"))) for code in options.keep], float)
        if width == 3 and rows[:, 3].min() < PEAK:
            raise InputError("`keep=` has a translucent colour, and the image has none")
        rows[:, :3] = rescaled(rows[:, :3], (0, PEAK), self.pixels.scale.view)
        return rows[:, :width]

    def _points_other_than(self, kept: ndarray) -> ndarray:
        rows = self.pixels.points.rows
        if not len(kept) or len(rows) > 2 * MOST_CLUSTERS:
            return rows
        kept = kept.astype(rows.dtype) if rows.dtype.kind == "f" else kept
        return rows[~(rows[:, None] == kept).all(axis=2).any(axis=1)]


def _about_k(k: int, wanted: int, room: int, distinct: int, options: FittingOptions) -> str:
    if k == distinct < wanted and options.k != "auto":
        return f"there are only {distinct} distinct colour(s), so k is {k}, not {wanted}"
    if k == room < wanted:
        return f"excluded pixels take one of the {MOST_CLUSTERS} palette entries, so k is {k}"
    if k < min(wanted, distinct):
        return f"its colours are too close, for their range, to make {wanted} clusters"
    if options.k == "auto" and k == options.max_k < distinct:
        return f"k came out at its limit of {k}; a higher `max_k=` may find more colours"
    return ""
