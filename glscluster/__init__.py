"""Fast, low-error colour clustering of images.

Names are loaded on first use, so that importing the package loads neither numba nor scikit-learn.
"""

import importlib
from typing import TYPE_CHECKING, Any

from glscluster.errors import GlsclusterError as GlsclusterError
from glscluster.errors import InputError as InputError
from glscluster.errors import OptimizerError as OptimizerError
from glscluster.errors import OptionError as OptionError
from glscluster.errors import OutputError as OutputError
from glscluster.errors import SchedulerError as SchedulerError
from glscluster.version import __version__ as __version__

if TYPE_CHECKING:
    from glscluster.commands.classify.files import load_classes as load_classes
    from glscluster.commands.classify.files import save_classes as save_classes
    from glscluster.commands.classify.function import classify as classify
    from glscluster.commands.classify.function import fit_classes as fit_classes
    from glscluster.commands.classify.model import Classes as Classes
    from glscluster.commands.classify.task import Classification as Classification
    from glscluster.commands.cluster.function import cluster as cluster
    from glscluster.commands.cluster.function import fit_palette as fit_palette
    from glscluster.commands.cluster.task import Clustering as Clustering
    from glscluster.commands.compare.function import compare as compare
    from glscluster.commands.compare.study import Study as Study
    from glscluster.commands.evaluate.function import evaluate as evaluate
    from glscluster.commands.evaluate.task import Evaluation as Evaluation
    from glscluster.commands.quantize.function import quantize as quantize
    from glscluster.commands.quantize.result import Quantized as Quantized
    from glscluster.commands.result import Result as Result
    from glscluster.commands.segment.function import segment as segment
    from glscluster.commands.segment.task import Segmentation as Segmentation
    from glscluster.estimator import GLSKMeans as GLSKMeans
    from glscluster.labels.objects.table import Objects as Objects
    from glscluster.optimizers.search import Optimizer as Optimizer
    from glscluster.optimizers.search import Population as Population
    from glscluster.optimizers.search import Search as Search
    from glscluster.optimizers.search import parameter as parameter
    from glscluster.palette.files import load_palette as load_palette
    from glscluster.palette.files import save_palette as save_palette
    from glscluster.palette.palette import Palette as Palette

# The module that defines each of those names.
_HOMES = {
    "cluster": "commands.cluster.function",
    "fit_palette": "commands.cluster.function",
    "Clustering": "commands.cluster.task",
    "classify": "commands.classify.function",
    "fit_classes": "commands.classify.function",
    "load_classes": "commands.classify.files",
    "save_classes": "commands.classify.files",
    "Classes": "commands.classify.model",
    "Classification": "commands.classify.task",
    "segment": "commands.segment.function",
    "Segmentation": "commands.segment.task",
    "quantize": "commands.quantize.function",
    "Quantized": "commands.quantize.result",
    "evaluate": "commands.evaluate.function",
    "Evaluation": "commands.evaluate.task",
    "compare": "commands.compare.function",
    "Study": "commands.compare.study",
    "Result": "commands.result",
    "Objects": "labels.objects.table",
    "Palette": "palette.palette",
    "load_palette": "palette.files",
    "save_palette": "palette.files",
    "GLSKMeans": "estimator",
    "Optimizer": "optimizers.search",
    "Population": "optimizers.search",
    "Search": "optimizers.search",
    "parameter": "optimizers.search",
}
__all__ = ["GlsclusterError", "InputError", "OptionError", "OutputError", "SchedulerError"]
__all__ += ["OptimizerError", "__version__", *_HOMES]


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'glscluster' has no attribute {name!r}")
    globals()[name] = getattr(importlib.import_module(f"glscluster.{_HOMES[name]}"), name)
    return globals()[name]


def __dir__() -> list[str]:
    return __all__
