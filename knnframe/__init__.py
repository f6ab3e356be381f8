"""Exact, fast, explainable k-nearest-neighbour classification for pandas."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from knnframe.errors import KnnframeError, KnnframeWarning
from knnframe.version import __version__ as __version__

if TYPE_CHECKING:
    from knnframe import report
    from knnframe.classifier import Model, fit, tune
    from knnframe.evaluation import audit
    from knnframe.loaders import load, load_classes
    from knnframe.report import Evaluation, evaluate

__all__ = [
    "Evaluation",
    "KnnframeError",
    "KnnframeWarning",
    "Model",
    "audit",
    "evaluate",
    "fit",
    "load",
    "load_classes",
    "report",
    "tune",
]

_HOMES = {
    "Evaluation": "report",
    "Model": "classifier",
    "audit": "evaluation",
    "evaluate": "report",
    "fit": "classifier",
    "load": "loaders",
    "load_classes": "loaders",
    "tune": "classifier",
}


def __getattr__(name: str) -> Any:
    # Names load on first use, so that `knnframe --help` never waits for pandas.
    if name in ("report", "sklearn"):
        return import_module(f"knnframe.{name}")
    if name not in _HOMES:
        raise AttributeError(f"module 'knnframe' has no attribute {name!r}")
    globals()[name] = getattr(import_module(f"knnframe.{_HOMES[name]}"), name)
    return globals()[name]


def __dir__() -> list[str]:
    return __all__
