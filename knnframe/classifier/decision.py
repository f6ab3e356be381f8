"""What the user wants of a decision: the class of interest, and what each mistake costs."""

from collections.abc import Hashable, Iterable

import numpy as np

from knnframe.errors import KnnframeError, listed, option, quoted
from knnframe.features import Levels, Training
from knnframe.settings import Settings


def class_weights(training: Training, settings: Settings) -> np.ndarray | None:
    """What each class's votes are multiplied by; None if all count alike."""
    given, classes = settings.class_weights, training.schema.classes
    if not given:
        return None
    if isinstance(given, str):
        return 1.0 / np.maximum(training.class_sizes, 1)
    weights = np.ones(len(classes))
    weights[_codes(given, classes, "class_weights")] = list(given.values())
    return weights


def positive_class(training: Training, settings: Settings) -> int | None:
    """The code of the class of interest; None if there are more than two."""
    classes = training.schema.classes
    if len(classes) == 2 and settings.positive is None:
        return training.rarest_class
    if len(classes) == 2:
        return int(_codes([settings.positive], classes, "positive")[0])
    for name in ("threshold", "positive"):
        if getattr(settings, name) is not None:
            raise KnnframeError(
                f"{option(name)} needs two classes, and there are {len(classes):,}: "
                f"{listed(classes.values)}. Merge the others, or use {option('class_weights')}."
            )
    return None


def mistake_costs(training: Training, settings: Settings) -> np.ndarray | None:
    """What missing a row of each class costs, for the decision to be the best; None if the same."""
    costs, positive = class_weights(training, settings), positive_class(training, settings)
    if settings.threshold is None:
        return costs
    odds = np.where(np.arange(2) == positive, 1 - settings.threshold, settings.threshold)
    return odds if costs is None else odds * costs


def costs_of(codes: np.ndarray, costs: np.ndarray) -> np.ndarray:
    """The cost of each of these classes. One that training lacks has the mean cost."""
    is_known = (codes >= 0) & (codes < len(costs))
    return np.where(is_known, costs.take(codes, mode="clip"), costs.mean())


def _codes(names: Iterable[Hashable], classes: Levels, setting: str) -> np.ndarray:
    codes = classes.codes_of(names)
    if (codes < 0).any():
        raise KnnframeError(
            f"{option(setting)} names {quoted(list(names)[codes.argmin()])}, which is not a class. "
            f"The classes are {listed(classes.values, 20)}."
        )
    return codes
