"""Exact, fast, explainable k-nearest-neighbour classification for pandas."""

from knnframe.errors import KnnframeError, KnnframeWarning
from knnframe.version import __version__ as __version__

# These load on first use, so that `knnframe --help` never waits for pandas.
lazy import knnframe.report as report
lazy import knnframe.sklearn as sklearn  # noqa: F401
lazy from knnframe.api import audit, evaluate, fit, load_model, neighbors, tune
lazy from knnframe.classifier import Model
lazy from knnframe.loaders import load, load_classes
lazy from knnframe.report.evaluation import Evaluation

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
    "load_model",
    "neighbors",
    "report",
    "tune",
]
