"""Fast, low-error colour clustering of images.

Names are loaded on first use, so that importing the package loads neither numba nor scikit-learn.
"""

import importlib
from typing import TYPE_CHECKING, Any

from glscluster.errors import GlsclusterError, InputError, OptionError, OutputError, SchedulerError
from glscluster.version import __version__

if TYPE_CHECKING:
    from glscluster.api import cluster, compare, evaluate, fit_palette
    from glscluster.estimator import GLSKMeans
    from glscluster.images.palette import Palette
    from glscluster.images.palette_files import load_palette, save_palette
    from glscluster.result import Result
    from glscluster.studies.evaluation import Evaluation
    from glscluster.studies.study import Study

__all__ = [
    "Evaluation",
    "GLSKMeans",
    "GlsclusterError",
    "InputError",
    "OptionError",
    "OutputError",
    "Palette",
    "Result",
    "SchedulerError",
    "Study",
    "__version__",
    "cluster",
    "compare",
    "evaluate",
    "fit_palette",
    "load_palette",
    "save_palette",
]


def __getattr__(name: str) -> Any:
    if name not in __all__:
        raise AttributeError(f"module 'glscluster' has no attribute {name!r}")
    module = importlib.import_module(
        "glscluster.estimator" if name == "GLSKMeans" else "glscluster.api"
    )
    globals()[name] = getattr(module, name)
    return globals()[name]


def __dir__() -> list[str]:
    return __all__
