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
    from glscluster.api.classifying import classify as classify
    from glscluster.api.classifying import fit_classes as fit_classes
    from glscluster.api.clustering import cluster as cluster
    from glscluster.api.clustering import fit_palette as fit_palette
    from glscluster.api.comparing import compare as compare
    from glscluster.api.evaluating import evaluate as evaluate
    from glscluster.api.quantizing import quantize as quantize
    from glscluster.api.segmenting import segment as segment
    from glscluster.classes.model import Classes as Classes
    from glscluster.colour.palette import Palette as Palette
    from glscluster.estimator import GLSKMeans as GLSKMeans
    from glscluster.evaluation.scoring import Evaluation as Evaluation
    from glscluster.io.class_files import load_classes as load_classes
    from glscluster.io.class_files import save_classes as save_classes
    from glscluster.io.palette_files import load_palette as load_palette
    from glscluster.io.palette_files import save_palette as save_palette
    from glscluster.optimizers.parameters import parameter as parameter
    from glscluster.optimizers.search import Optimizer as Optimizer
    from glscluster.optimizers.search import Population as Population
    from glscluster.optimizers.search import Search as Search
    from glscluster.study.results import Study as Study
    from glscluster.tasks.result import Result as Result

_HOMES = {
    "cluster": "api.clustering",
    "fit_palette": "api.clustering",
    "classify": "api.classifying",
    "fit_classes": "api.classifying",
    "load_classes": "io.class_files",
    "save_classes": "io.class_files",
    "Classes": "classes.model",
    "segment": "api.segmenting",
    "quantize": "api.quantizing",
    "evaluate": "api.evaluating",
    "compare": "api.comparing",
    "load_palette": "io.palette_files",
    "save_palette": "io.palette_files",
    "GLSKMeans": "estimator",
    "Result": "tasks.result",
    "Palette": "colour.palette",
    "Evaluation": "evaluation.scoring",
    "Study": "study.results",
    "Optimizer": "optimizers.search",
    "Population": "optimizers.search",
    "Search": "optimizers.search",
    "parameter": "optimizers.parameters",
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
