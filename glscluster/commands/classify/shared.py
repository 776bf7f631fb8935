"""The classes that several inputs share: from their marks or from their colours, and named."""

from glscluster.batch.sharing import Sharing
from glscluster.commands.classify.fitting import ClassFit, fit_shared_classes
from glscluster.commands.classify.options import ClassOptions, SharedClassOptions


def fit_named_classes(sharing: Sharing, options: SharedClassOptions) -> ClassFit | None:
    """Fit classes to all the inputs, as the `options` ask. Returns `None` if none can be read."""
    names = options.given_names
    if options.marks is not None:
        from glscluster.commands.classify.marks.fitting import fit_marked_classes

        return fit_marked_classes(sharing, options.only(ClassOptions), options.marks, names)
    fit = fit_shared_classes(sharing, options.only(ClassOptions))
    return fit._replace(classes=fit.classes.named(names)) if fit and names else fit
