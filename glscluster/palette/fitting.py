"""Fitting a palette: from pixels to points, through the paper's steps, and back to colours."""

import dataclasses
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np
from numpy import ndarray

from glscluster.core.budget import sample_size
from glscluster.core.choosing_k.choice import AutoK
from glscluster.core.cloud import Cloud
from glscluster.core.labelling import at_exact_means, nearest, without_empty_clusters
from glscluster.core.method import Solution, find_centres, find_chosen_centres, refine
from glscluster.core.options import SearchOptions
from glscluster.errors import InputError, Note
from glscluster.image.colour.display import Composite, distinct_colours
from glscluster.image.colour.scale import packed
from glscluster.image.colour.spaces import Space
from glscluster.image.image import Image
from glscluster.image.options import ReadingOptions
from glscluster.measures.formulas import PEAK
from glscluster.optimizers.search import Search
from glscluster.options import MAX_CLUSTERS
from glscluster.palette.options import FittingOptions
from glscluster.palette.palette import NEARLY_OPAQUE, TRANSPARENT, Palette, darkest_first
from glscluster.palette.pooling import PixelSet

MAX_RESTARTS = 3  # Of k-means, after an empty centre was moved.
# A `keep` colour this near a centre replaces it, however tight the cluster.
MIN_CLUSTER_RADIUS = 10


@dataclass(frozen=True, eq=False)
class Fit:
    """A fitted palette, and what was learnt on the way to it."""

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
    # If there are too few other colours for k, the outliers get clusters.
    has_few_colours = not is_auto and len(image.points) - len(image.outliers) < int(options.k)
    pixels = PixelSet.of(image, surveyed=is_auto, with_outliers=has_few_colours)
    if has_excluded is not None:
        pixels = dataclasses.replace(pixels, has_excluded=has_excluded)
    fitted = fit_pixels(pixels, options, reading)
    return fitted if pixels.points is image.points else dataclasses.replace(fitted, labels=None)


def fit_pixels(pixels: PixelSet, options: FittingOptions, reading: ReadingOptions) -> Fit:
    """Fit a palette to the pixels of one image or many, and note in it how they were read."""
    fitted = Fitter(pixels, options).fit(options)
    palette = with_reading(fitted.palette, reading)
    notices = list(fitted.notices)
    if not reading.range and palette.colors is None and not palette.scale.has_known_range:
        black, white = palette.scale.view
        text = f"shown with {black:g} as black and {white:g} as white; `range=` sets those"
        notices.append(Note(text, kind="range"))
    return dataclasses.replace(fitted, palette=palette, notices=notices)


def with_reading(palette: Palette, reading: ReadingOptions) -> Palette:
    """Return the palette with a record of the options that decide what its columns are."""
    noted: dict[str, Any] = {"bands": reading.bands, "icc": reading.icc}
    if reading.as_displayed:
        noted["as_displayed"] = True
    return dataclasses.replace(palette, reading=noted)


class _Centres(NamedTuple):
    """Centres that are fit for a palette: none is empty, and no two are the same colour."""

    rows: ndarray  # As samples, with the pinned ones last.
    labels: ndarray  # For each of the points.
    moved: int  # How many were empty or repeated, and had to be moved.


class Fitter:
    """Pixels laid out once, for any number of fits in one colour space and at one effort.

    *Samples* are in the image's units, and the cloud is in those of the colour space. *Pinned*
    samples become centres exactly as they are: the `keep` colours, and the transparent entry.
    """

    def __init__(self, pixels: PixelSet, options: FittingOptions, *, exact: bool = False) -> None:
        """With `exact`, searches see all the points themselves: no sample, and no cells."""
        layout = pixels.layout
        if layout.width != 3 and (options.color_space != "rgb" or options.keep):
            raise InputError(
                f"`color_space=` and `keep=` need a colour, and it has {layout.width} bands; "
                "choose three with `bands=`"
            )
        self.pixels = pixels
        self.exact = exact
        self.space = Space(options.color_space, pixels.scale, has_alpha=layout.has_alpha)
        size = sample_size(options.effort, MAX_CLUSTERS if options.k == "auto" else options.k)
        self.sample = pixels.points if exact else pixels.points.sample(size)
        self.cloud = Cloud.of(self.sample, self.space)
        self._sample_bounds = self.space.bounds(self.sample)
        self.box = self.space.box(self._sample_bounds)
        self._no_samples = np.empty((0, self.sample.width))
        # Where there is a transparent entry anyway, no centre is spent on what lies nearest to it.
        needs_transparent = layout.has_alpha and pixels.has_excluded
        self._transparent = TRANSPARENT if needs_transparent else self._no_samples

    def fit(self, options: FittingOptions) -> Fit:
        """Fit k colours, of which `keep` gives some. An image with no more gets its own."""
        kept = self._kept_samples(options)
        pinned = np.vstack([kept, self._transparent])
        entries = MAX_CLUSTERS - self.pixels.has_excluded
        if len(kept) > entries:
            raise InputError(f"excluded pixels take an entry, so `keep=` has room for {entries}")

        solution = None
        k_scores: dict[int, float] = {}
        if options.k == "auto":
            solution = self._solve_for_auto_k(kept, min(options.max_k, entries), options)
            assert solution.choice is not None
            k_scores = solution.choice.scores
            wanted = min(solution.choice.k + len(kept), options.max_k)
        else:
            wanted = options.k

        free = min(wanted, entries) - len(kept)
        others = self._points_other_than(kept)
        if len(others) <= free:
            fitted = Fit(self._palette(np.vstack([others, kept])))
        elif solution and len(solution.centres) == free + len(pinned):
            fitted = self._as_fit(solution, pinned, options)
        else:
            fitted = self.search(free, options, pinned)
        distinct = len(others) + len(kept)
        about_k = _notices_on_k(len(fitted.palette), wanted, entries, distinct, options)
        notices = [*self.pixels.notices, *about_k, *fitted.notices]
        return dataclasses.replace(fitted, k_scores=k_scores, notices=notices)

    def search(self, k: int, options: FittingOptions, pinned: ndarray | None = None) -> Fit:
        """Run the method for k centres beside the `pinned` samples, however few the colours."""
        pinned = self._no_samples if pinned is None else pinned
        solution = find_centres(self._cloud_around(pinned), k, self.box, options, exact=self.exact)
        return self._as_fit(solution, pinned, options)

    def auto_k(self, max_k: int) -> AutoK:
        """Return a request to choose k for the cloud. Classes are judged in RGB, in any space."""
        assert self.pixels.survey is not None
        space = self.space
        rgb = space.in_rgb
        black, white = space.scale.range
        survey = self.pixels.survey.converted(rgb.inward, PEAK / (white - black))
        if space.name == rgb.name:
            return AutoK(survey, max_k)
        return AutoK(survey, max_k, to_survey=lambda rows: rgb.inward(space.outward(rows)))

    def _solve_for_auto_k(self, kept: ndarray, max_k: int, options: FittingOptions) -> Solution:
        """Find the image's own clusters. One that a `kept` colour lies within gives way to it."""
        cloud = self._cloud_around(self._transparent)
        solution = find_centres(cloud, self.auto_k(max_k), self.box, options)
        choice = solution.choice
        if not len(kept) or choice is None:
            return solution
        sizes, _, errors = cloud.tally(solution.centres[None])[0].T
        squared_radii = np.maximum(errors / np.where(sizes > 0, sizes, 1), MIN_CLUSTER_RADIUS**2)
        squared_gaps = ((self.space.inward(kept)[:, None] - solution.centres) ** 2).sum(axis=2)
        closest = squared_gaps.argmin(axis=1)
        replaced = closest[squared_gaps.min(axis=1) <= squared_radii[closest]]
        is_needed = ~np.isin(range(choice.k), replaced)
        # The centres of the classes that the search had to keep come last.
        classes = choice.kept[is_needed[choice.k - len(choice.kept) :]]
        fewer = choice._replace(k=int(is_needed.sum()), kept=classes)
        cloud = self._cloud_around(np.vstack([kept, self._transparent]))
        return find_chosen_centres(cloud, fewer, self.box, options)

    def _as_fit(self, solution: Solution, pinned: ndarray, options: FittingOptions) -> Fit:
        """Make a palette of a solution, with notes on how its search went."""
        centres, labels, moved = self._final_centres(solution, pinned, options)
        visible = slice(-len(self._transparent) or None)
        unrefined = None
        if solution.unrefined is not None and options.refine:
            rows = self._as_samples(solution.unrefined, pinned)
            unrefined = Palette.of_rows(rows[visible], self.space)
        notices: list[str] = []
        if moved and not options.ends_at_means:
            text = f"{moved} empty or repeated centre(s) moved to the worst-served colours"
            notices.append(Note(text, kind="moved"))
        search = solution.search
        if search and search.remaining:
            spent = f"{search.spent:,} of {search.budget:,} evaluations"
            notices.append(Note(f"{options.method} stopped after {spent}", kind="stopped"))
        is_in_order = not (moved or len(pinned))
        return Fit(
            self._palette(centres[visible]),
            labels if is_in_order else None,
            search,
            unrefined,
            notices=notices,
            guidance_rounds=len(search.steering) if search else 0,
        )

    def _final_centres(
        self, solution: Solution, pinned: ndarray, options: SearchOptions
    ) -> _Centres:
        """Turn a solution into samples. If a centre had to be moved, k-means runs again."""
        final = self._settled(solution.centres, solution.pinned, pinned, options)
        if not options.ends_at_means or solution.pinned > len(pinned):
            return final
        if self.space.has_alpha and solution.search is not None:
            # An empty centre may lie where no translucent colour does, and so has moved to one.
            served = self.cloud.nearest(solution.centres)[0]
            empty = np.setdiff1d(np.arange(len(solution.centres) - solution.pinned), served)
            final = final._replace(moved=final.moved + len(empty))
        for _ in range(MAX_RESTARTS):
            if not final.moved:
                break
            start = self.space.inward(final.rows[: len(final.rows) - len(pinned)])
            cloud = self._cloud_around(pinned)
            refined, _ = refine(cloud, start, options)
            final = self._settled(cloud.with_pinned(refined), solution.pinned, pinned, options)
        return final

    def _settled(
        self, found: ndarray, held: int, pinned: ndarray, options: SearchOptions
    ) -> _Centres:
        """Put centres at their exact means, but for the last `held`, and give each some points."""
        space = self.space
        centres = self._as_samples(found, pinned)
        if space.is_linear and (options.ends_at_means or len(centres) == 1):
            centres = at_exact_means(self.sample, centres, space, held, cloud=self.cloud)
        if space.has_alpha and options.ends_at_means:
            centres = self._solid_made_opaque(centres, len(pinned))
        if not len(pinned):
            centres = centres[darkest_first(centres, has_alpha=space.has_alpha)]
        # Two 8-bit colours that round alike would be one in the picture.
        is_8_bit_colour = space.scale.is_plain and centres.shape[1] == 3 + space.has_alpha
        identify = packed if is_8_bit_colour else None
        return _Centres(
            *without_empty_clusters(
                self.pixels.points, centres, space, len(pinned), identify, cloud=self.cloud
            )
        )

    def _solid_made_opaque(self, centres: ndarray, fixed: int) -> ndarray:
        """Make mostly opaque clusters wholly so, lest a soft edge let the background through."""
        labels = nearest(self.sample, centres, self.space, cloud=self.cloud)
        votes = np.where(self.sample.rows[:, 3] == PEAK, 1, -1) * self.sample.all_weights()
        is_solid = (np.bincount(labels, votes, len(centres)) > 0) & (centres[:, 3] >= NEARLY_OPAQUE)
        is_solid[len(centres) - fixed :] = False
        return np.column_stack([centres[:, :3], np.where(is_solid, PEAK, centres[:, 3])])

    def _cloud_around(self, pinned: ndarray) -> Cloud:
        """Return the cloud with centres fixed at these samples."""
        return self.cloud.around(self.space.inward(pinned)) if len(pinned) else self.cloud

    def _as_samples(self, centres: ndarray, pinned: ndarray) -> ndarray:
        """Convert centres from the space. The last ones become the `pinned` samples exactly."""
        free = self.space.outward(centres[: len(centres) - len(pinned)])
        return np.vstack([free.clip(*self._sample_bounds), pinned])

    def _palette(self, rows: ndarray) -> Palette:
        """Order centres from dark to light, and give false colours to those that need them."""
        has_alpha = self.space.has_alpha
        order = darkest_first(rows, has_alpha=has_alpha)
        palette = Palette.of_rows(rows[order].astype(float), self.space)
        if self.pixels.layout.shown is None:
            return palette
        colours = Composite.of(self.pixels.points, self.pixels.layout.shown).shown(palette.centers)
        places = self.space.inward(palette.rows(with_alpha=has_alpha))
        sizes = np.bincount(self.cloud.nearest(places)[0], self.cloud.weights, len(palette))
        return dataclasses.replace(palette, colors=distinct_colours(colours, sizes))

    def _kept_samples(self, options: FittingOptions) -> ndarray:
        """Return the colours of `keep` in the image's units."""
        if not options.keep:
            return self._no_samples
        rows = np.array([list(bytes.fromhex(code.ljust(8, "f"))) for code in options.keep], float)
        if not self.space.has_alpha and rows[:, 3].min() < PEAK:
            raise InputError("`keep=` has a translucent colour, and the image has none")
        rows[:, :3] = self.pixels.scale.samples_shown_as(rows[:, :3])
        return rows[:, : self.sample.width]

    def _points_other_than(self, kept: ndarray) -> ndarray:
        """Return the distinct samples that are not kept, or all if there are plenty anyway."""
        rows = self.pixels.points.rows
        if not len(kept) or len(rows) > 2 * MAX_CLUSTERS:
            return rows
        if rows.dtype.kind == "f":
            kept = kept.astype(rows.dtype)
        return rows[~(rows[:, None] == kept).all(axis=2).any(axis=1)]


def _notices_on_k(
    k: int, wanted: int, entries: int, distinct: int, options: FittingOptions
) -> list[str]:
    """Say why `k` is not the `wanted` number, given the palette's entries and the colours."""
    if k == distinct < wanted and options.k != "auto":
        return [f"there are only {distinct} distinct colour(s), so k is {k}, not {wanted}"]
    if k == entries < wanted:
        return [f"excluded pixels take one of the {MAX_CLUSTERS} palette entries, so k is {k}"]
    if k < min(wanted, distinct):
        return [f"its colours are too close, for their range, to make {wanted} clusters"]
    if options.k == "auto" and k == options.max_k < distinct:
        return [f"k came out at its limit of {k}; a higher `max_k=` may find more colours"]
    return []
