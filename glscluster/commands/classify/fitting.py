"""Fitting classes: from a sample of some images to a model that labels any."""

import dataclasses
import math
from contextlib import suppress
from functools import partial
from typing import NamedTuple

from numpy import ndarray

from glscluster.batch.sharing import Sharing
from glscluster.commands.classify.files import LABELLING_KEYS
from glscluster.commands.classify.finding import find_materials
from glscluster.commands.classify.lighting import Lighting, in_even_light
from glscluster.commands.classify.model import Classes
from glscluster.commands.classify.neighbourhoods import Neighbourhoods, sample_neighbourhoods
from glscluster.commands.classify.options import ClassOptions
from glscluster.core.auto.classes import find_classes
from glscluster.core.points import Points
from glscluster.image.colour.display import Composite, distinct_colours
from glscluster.image.colour.spaces import Space
from glscluster.image.options import ReadingOptions
from glscluster.image.preparing import NoPixelsError
from glscluster.image.source import ImageSource
from glscluster.image.windows import Window
from glscluster.palette.fitting import with_reading
from glscluster.palette.palette import Palette, darkest_first
from glscluster.palette.pooling import PixelSet
from glscluster.palette.totals import stacked

SAMPLE, SAMPLE_VALUES, LEAST_SAMPLE = 24_000, 2_400_000, 1500


class ClassFit(NamedTuple):
    classes: Classes
    notices: list[str]
    k_scores: dict[int, float]


def fit_shared_classes(sharing: Sharing, options: ClassOptions) -> ClassFit | None:
    """Fit classes to the pooled pixels of all inputs. Returns `None` if none can be read."""
    opaque = [item._replace(reading=item.reading.opaque()) for item in sharing.inputs]
    sampler = partial(pixels_for_classes, images=len(opaque))
    pixels = dataclasses.replace(sharing, inputs=opaque).pooled(
        sampler, options.weight_by, counting=False
    )
    return None if pixels is None else fit_classes_to(pixels, options, sharing.reading)


def pixels_for_classes(found: ImageSource, images: int = 1) -> PixelSet:
    """Take an image's share of the sample, where there are this many images."""
    image = found.sample
    count = max(LEAST_SAMPLE, min(SAMPLE, SAMPLE_VALUES // image.points.width) // images)
    lighting = Lighting.of(image)
    image = in_even_light(image.without_outliers, lighting, image.shape)
    pixels = PixelSet.of(image, surveyed=True)
    if not found.is_streamed:
        return dataclasses.replace(pixels, points=sample_neighbourhoods(image, count))

    def sampled(window: Window) -> Points | None:
        with suppress(NoPixelsError):
            part = in_even_light(found.read(window, counting=False), lighting, found.shape)
            share = part.points.total / found.pixels_per_sample / image.points.total
            return sample_neighbourhoods(part, math.ceil(count * share))
        return None

    # The sample's pixels have lost their neighbours, so this takes a pass of its own.
    points = stacked([part for part in found.map(sampled, "Sampling") if part])
    points = Points(points.rows, points.all_weights() / found.pixels_per_sample)
    return dataclasses.replace(pixels, points=points, factor=found.pixels_per_sample)


def _flat_colours(pixels: PixelSet, options: ClassOptions) -> ndarray | None:
    assert pixels.survey is not None
    space = Space("rgb", pixels.scale)
    found = find_classes(
        pixels.survey.converted(space.inward, space.factor), max(options.most, options.max_k)
    )
    return space.outward(found.means) if found.are_flat else None


def fit_classes_to(pixels: PixelSet, options: ClassOptions, reading: ReadingOptions) -> ClassFit:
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
    members = dataclasses.replace(members, colors=distinct_colours(shown, shares))
    labelling = {name: getattr(options, name) for name in options.given & {*LABELLING_KEYS}}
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
    return ClassFit(classes, notices, found.k_scores)
