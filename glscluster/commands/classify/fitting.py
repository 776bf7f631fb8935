"""Fitting classes: from a sample of some images to a model that labels any."""

import dataclasses
import math
from contextlib import suppress

from numpy import ndarray

from glscluster.commands.classify.files import LABELLING_KEYS
from glscluster.commands.classify.finding import find_materials
from glscluster.commands.classify.lighting import Lighting, in_even_light
from glscluster.commands.classify.model import Classes
from glscluster.commands.classify.neighbourhoods import Neighbourhoods, sample_neighbourhoods
from glscluster.commands.classify.options import ClassOptions
from glscluster.commands.cluster.task import with_reading
from glscluster.core.auto.classes import find_classes
from glscluster.core.points import Points
from glscluster.image.colour.display import Composite, told_apart
from glscluster.image.colour.spaces import Space
from glscluster.image.image import Image
from glscluster.image.options import ReadingOptions
from glscluster.image.preparing import NoPixelsError
from glscluster.image.source import Scene
from glscluster.image.windows import Window
from glscluster.palette.fitting import Fit
from glscluster.palette.palette import Palette, darkest_first
from glscluster.palette.pooling import PixelSet
from glscluster.palette.totals import stacked

SAMPLE, SAMPLE_VALUES, LEAST_SAMPLE = 24_000, 2_400_000, 1500


def pixels_for_classes(found: Image | Scene, images: int = 1) -> PixelSet:
    """Its share of the sample, where there are this many images."""
    image = found.sample if isinstance(found, Scene) else found
    count = max(LEAST_SAMPLE, min(SAMPLE, SAMPLE_VALUES // image.points.width) // images)
    lighting = Lighting.of(image)
    image = in_even_light(image.without_strays, lighting, image.shape)
    pixels = PixelSet.of(image, surveyed=True)
    if not isinstance(found, Scene):
        return dataclasses.replace(pixels, points=sample_neighbourhoods(image, count))

    def sampled(window: Window) -> Points | None:
        with suppress(NoPixelsError):
            part = in_even_light(found.read(window, counting=False), lighting, found.shape)
            share = part.points.total / found.pixels_a_sample / image.points.total
            return sample_neighbourhoods(part, math.ceil(count * share))
        return None

    # The sample's pixels have lost their neighbours, so this takes a pass of its own.
    points = stacked([part for part in found.map(sampled, "Sampling") if part])
    points = Points(points.rows, points.all_weights() / found.pixels_a_sample)
    return dataclasses.replace(pixels, points=points, factor=found.pixels_a_sample)


def _flat_colours(pixels: PixelSet, options: ClassOptions) -> ndarray | None:
    assert pixels.survey is not None
    space = Space("rgb", pixels.scale)
    found = find_classes(
        pixels.survey.converted(space.inward, space.factor), max(options.most, options.max_k)
    )
    return space.outward(found.means) if found.are_flat else None


def fit_classes(
    pixels: PixelSet, options: ClassOptions, reading: ReadingOptions
) -> tuple[Classes, Fit]:
    layout = pixels.layout
    sample = Neighbourhoods.of(pixels.points.sample(SAMPLE))
    is_colour = layout.depth.is_colour or len(layout.bands) == 1
    found = find_materials(sample, _flat_colours(pixels, options), options, is_colour=is_colour)
    order = darkest_first(found.centres)
    members = with_reading(Palette(found.centres[order], pixels.scale, "rgb"), reading)
    shown = members.shown
    if layout.shown is not None:
        shown = Composite.of(Points(sample.pixels, sample.weights), layout.shown).shown(
            members.centers
        )
    shares = found.shares[order]
    members = dataclasses.replace(members, colors=told_apart(shown, shares))
    labelling = {name: getattr(options, name) for name in LABELLING_KEYS}
    classes = Classes(
        members, found.logarithm, found.weights[order], shares, layout.depth.is_colour, labelling
    )
    notices = list(pixels.notices)
    if options.k != "auto" and len(classes) < options.k:
        notices.append(f"only {len(classes)} class(es) can be told apart, not {options.k}")
    elif options.k == "auto" and len(classes) == options.max_k:
        notices.append(
            f"k came out at its limit of {options.max_k}; a higher `max_k=` may find more"
        )
    return classes, Fit(classes.palette, k_scores=found.k_scores, notices=notices)
