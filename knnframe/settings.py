"""The model's settings, defined once for the library, the command line and scikit-learn."""

from collections.abc import Hashable, Iterable, Mapping
from dataclasses import dataclass, field, fields
from difflib import get_close_matches
from math import isfinite
from numbers import Integral, Real
from typing import Any, Self

from knnframe.errors import KnnframeError, listed, option, quoted

SCALES = ("none", "standard", "minmax", "relevance", "learned", "nonlinear")
METRICS = ("euclidean", "manhattan", "chebyshev", "cosine")
WEIGHTS = ("uniform", "distance", "kernel")
CHOICES = {
    "scale": ("auto", *SCALES),
    "metric": (*METRICS, "auto"),
    "weights": (*WEIGHTS, "auto"),
    "ties": ("fair", "first"),
}
COLUMN_LISTS = ("features", "exclude", "categorical", "place", "keep")
DEFAULT_FOLDS = 5
FORMATS = ("csv", "md", "parquet")


def _setting(default: Any, meaning: str) -> Any:
    return field(default=default, metadata={"help": meaning})


@dataclass(frozen=True, kw_only=True)
class Settings:
    """What the user asked for, checked. `Model` holds what is in force."""

    k: int | str = _setting("auto", "How many neighbours vote: auto, a whole number or half.")
    scale: str = _setting("auto", "How columns are put on one scale.")
    metric: str = _setting("euclidean", "The distance between two rows.")
    weights: str | None = _setting(
        None, "How votes fall with distance; uniform if k is given, else chosen."
    )
    ties: str = _setting("fair", "Tied rows share a vote, or the earlier row takes it.")
    features: tuple[Hashable, ...] | None = _setting(None, "Use exactly these columns.")
    exclude: tuple[Hashable, ...] | None = _setting(None, "Leave these columns out.")
    categorical: tuple[Hashable, ...] | None = _setting(None, "Treat these columns as categories.")
    place: tuple[Hashable, ...] | None = _setting(
        None, "The latitude and the longitude, which count as one point on the globe."
    )
    id: Hashable | None = _setting(None, "The column that names the rows.")
    group: Hashable | None = _setting(None, "Rows that share this column's value share a fold.")
    time: Hashable | None = _setting(
        None, "Score later rows by earlier ones, in this column's order."
    )
    keep: tuple[Hashable, ...] | None = _setting(
        None, "Further columns that a stored model carries."
    )
    feature_weights: Mapping[Hashable, float] | None = _setting(
        None, "Multiply these columns' scaled differences."
    )
    class_weights: Mapping[Hashable, float] | str | None = _setting(
        None, "Multiply these classes' votes; or balanced."
    )
    min_vote_share: float | None = _setting(None, "Give no prediction below this vote share.")
    positive: Hashable | None = _setting(
        None, "The class of interest, of two; by default the rarer."
    )
    threshold: float | None = _setting(None, "Predict the positive class from this probability up.")
    threads: int | None = _setting(None, "How many cores to use; all by default.")

    @classmethod
    def of(cls, given: Mapping[str, Any]) -> Self:
        """Check the keyword arguments of a public call; None stands for the default."""
        return cls(
            **{
                name: _checked(name, value)
                for name, value in given.items()
                if value is not None or name not in SETTING_NAMES
            }
        )

    @property
    def group_column(self) -> Hashable | None:
        """The column that `group` names; False names none."""
        return None if self.group is False else self.group

    @property
    def non_features(self) -> list[Hashable]:
        """The columns that are named for something else."""
        named = self.id, self.group_column, self.time, *(self.exclude or ())
        return [name for name in named if name is not None]

    def changed(self) -> dict[str, Any]:
        """The settings that differ from their defaults."""
        values = ((each, getattr(self, each.name)) for each in fields(self))
        return {each.name: value for each, value in values if value != each.default}


SETTING_NAMES = [each.name for each in fields(Settings)]
_KNOWN_ELSEWHERE_AS = {"n_neighbors": "k", "n_jobs": "threads"}


def is_count(value: object, least: int = 1) -> bool:
    """Whether `value` is a whole number from `least` up; True is none."""
    return isinstance(value, Integral) and not isinstance(value, bool) and int(value) >= least


def refused(name: str, value: object, wanted: str) -> KnnframeError:
    """Make the refusal of a setting's value."""
    return KnnframeError(f"{option(name, value)} is not valid. Give {wanted}.")


def unknown_setting(name: str) -> KnnframeError:
    """Make the refusal of a name that is no setting."""
    close = get_close_matches(_KNOWN_ELSEWHERE_AS.get(name, name), SETTING_NAMES, n=1)
    hint = f"Did you mean {close[0]}?" if close else f"They are {', '.join(SETTING_NAMES)}."
    return KnnframeError(f"{quoted(name)} is not one of the settings. {hint}")


def _checked(name: str, value: Any) -> Any:
    if name not in SETTING_NAMES:
        raise unknown_setting(name)
    if name in CHOICES and not (isinstance(value, str) and value in CHOICES[name]):
        raise refused(name, value, f"one of {listed(CHOICES[name])}")
    if name in ("k", "threads"):
        return _count(name, value)
    if name in COLUMN_LISTS:
        return _column_names(name, value)
    if name in ("id", "group", "time") and not isinstance(value, Hashable):
        raise KnnframeError(
            f"{option(name)} takes one column's name, not a {type(value).__name__}."
        )
    if name == "positive" and not isinstance(value, Hashable):
        raise refused(name, value, "one class")
    if name in ("feature_weights", "class_weights"):
        return _weights(name, value)
    if name in ("min_vote_share", "threshold") and not (
        isinstance(value, Real) and 0 <= float(value) <= 1
    ):
        raise refused(name, value, "a share from 0 to 1")
    return value


def _column_names(name: str, value: Any) -> tuple[Hashable, ...]:
    names = list(value) if isinstance(value, Iterable) and not isinstance(value, str) else [value]
    for each in names:
        if not isinstance(each, Hashable):
            raise KnnframeError(
                f"{option(name)} takes names of columns, and holds a {type(each).__name__}."
            )
    return tuple(dict.fromkeys(names))


def _count(name: str, value: Any) -> int | str:
    words = ("auto", "half") if name == "k" else ()
    if isinstance(value, str) and value in words:
        return value
    if isinstance(value, float) and value.is_integer():
        value = int(value)
    if not is_count(value):
        also = f", or one of {listed(words)}" if words else ""
        raise refused(name, value, f"a whole number from 1 up{also}")
    return int(value)


def _weights(name: str, value: Any) -> dict[Hashable, float] | str:
    if name == "class_weights" and isinstance(value, str) and value == "balanced":
        return value
    if not hasattr(value, "items"):
        also = ', or "balanced"' if name == "class_weights" else ""
        raise refused(name, value, f"a mapping from names to weights{also}")
    may_be_zero = name == "feature_weights"
    for key, weight in value.items():
        is_number = isinstance(weight, Real) and isfinite(weight)
        if not (is_number and (weight > 0 or (may_be_zero and weight == 0))):
            raise KnnframeError(
                f"{option(name)} gives {quoted(key)} the weight {weight!r}. "
                f"Give a finite number, {'0 or more' if may_be_zero else 'above 0'}."
            )
    return {key: float(weight) for key, weight in value.items()}
