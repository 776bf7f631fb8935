"""The classes that several inputs share: fitted to marks or colours, named, and given scales."""

from contextlib import suppress
from functools import partial

import numpy as np
from numpy import ndarray

from glscluster.batch.sharing import Sharing
from glscluster.commands.classify.fitting import ClassFit, fit_shared_classes
from glscluster.commands.classify.labelling import labeller_for
from glscluster.commands.classify.model import Classes
from glscluster.commands.classify.options import ClassOptions, SharedClassOptions
from glscluster.commands.classify.scales import example_windows
from glscluster.image.preparing import NoPixelsError
from glscluster.image.source import ImageSource

MAX_EXAMPLE_IMAGES = 16
ENOUGH_PIXELS = 4_000_000
ENOUGH_MARKED_PIXELS = 1_000_000  # Classes from marks take three times as long to label.
GOLDEN_RATIO = (5**0.5 - 1) / 2  # Its multiples spread evenly, however few are taken.


def fit_named_classes(sharing: Sharing, options: SharedClassOptions) -> ClassFit | None:
    """Fit classes to all the inputs, as the `options` ask. Returns `None` if none can be read."""
    names = options.given_names
    if options.marks is not None:
        from glscluster.commands.classify.marks.fitting import fit_marked_classes

        return fit_marked_classes(sharing, options.only(ClassOptions), options.marks, names)
    fit = fit_shared_classes(sharing, options.only(ClassOptions))
    return fit._replace(classes=fit.classes.named(names)) if fit and names else fit


def with_folder_examples(classes: Classes, sharing: Sharing, options: ClassOptions) -> Classes:
    """Return the classes with examples from among the inputs. Any that fails is passed over."""
    inputs = [item for item in sharing.inputs if not item.error]
    order = np.argsort(np.arange(len(inputs)) * GOLDEN_RATIO % 1).argsort()
    chosen = [inputs[position] for position in order[:MAX_EXAMPLE_IMAGES]]
    chosen = [item._replace(reading=item.reading.opaque()) for item in chosen]
    sampler = partial(
        _examples_in, classes=classes, options=options, range_given=bool(sharing.reading.range)
    )
    examples: list[ndarray] = []
    count = 2
    enough = ENOUGH_MARKED_PIXELS if classes.marking else ENOUGH_PIXELS
    while chosen and sum(each.size for each in examples) < enough:
        some = Sharing(chosen[:count], sharing.reading, sharing.workers, lambda *_: None)
        examples += [each for _, found in some.samples(sampler, counting=False) for each in found]
        del chosen[:count]
        count = max(2, len(examples))
    return classes.with_examples(examples)


def _examples_in(
    source: ImageSource, classes: Classes, options: ClassOptions, range_given: bool
) -> list[ndarray]:
    image = source.sample
    palette = classes.palette.rescaled_to_image(
        image.scale, image.layout.width, range_given=range_given
    )
    labeller = labeller_for(classes, image, palette.scale, options)
    examples = []
    for window in example_windows(source):
        with suppress(NoPixelsError):
            examples.append(labeller.labels(source.read(window, counting=False), source.shape))
    return examples
