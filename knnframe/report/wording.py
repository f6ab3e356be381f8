"""The number formats and sentences that several kinds of report share. All is plain text."""

from collections.abc import Iterable
from numbers import Integral, Real
from typing import Any

import numpy as np
import pandas as pd

from knnframe.classifier import Model
from knnframe.errors import counted, quoted
from knnframe.evaluation import Findings
from knnframe.features import Training
from knnframe.settings import Settings

SETTINGS = ("k", "scale", "metric", "weights")
_SAID_IF_GIVEN = ("feature_weights", "class_weights", "min_vote_share", "positive", "threshold")


def percent(share: float) -> str:
    """A share in per cent. Only none is 0%, and only all is 100%.

    >>> percent(1 / 6), percent(0.00002), percent(0.9999), percent(1)
    ('16.7%', '0.002%', '99.99%', '100%')
    """
    if pd.isna(share):
        return ""
    if min(share, 1 - share) < 1e-12:
        return f"{abs(share):.0%}"
    return f"{share:.{max(1, -int(np.floor(np.log10(100 * min(share, 1 - share)) + 1e-9)))}%}"


def number(value: float) -> str:
    """A distance or another measurement, to four decimals, or four digits if it is small.

    >>> number(13.45362), number(9.5), number(0.000012345)
    ('13.4536', '9.5000', '1.234e-05')
    """
    if pd.isna(value):
        return ""
    return f"{value:.4f}" if value == 0 or 0.01 <= abs(value) < 1e9 else f"{value:.4g}"


def shown(value: Any) -> str:
    """A label, an id or a cell as the user would write it; nothing for a missing one."""
    if pd.isna(value) is True:
        return ""
    if isinstance(value, Real) and not isinstance(value, Integral):
        return str(value).removesuffix(".0")
    return str(value)


def cell(value: Any) -> str:
    """A value of a feature, to seven digits or, if it is large, to two decimals.

    >>> cell(0.1 + 0.2), cell(-0.15233863582), cell(1.7e9 + 2.5)
    ('0.3', '-0.1523386', '1700000002.5')
    """
    if not isinstance(value, float) or np.isnan(value):
        return shown(value)
    return f"{value:.7g}" if abs(value) < 1e5 else f"{round(value, 2):.15g}"


def named(value: Any) -> str:
    """A label in quotes."""
    return quoted(shown(value))


def counts(values: Iterable[int]) -> list[str]:
    return [f"{value:,}" for value in values]


def joined(parts: list[str]) -> str:
    """A list as a sentence has it: a, b and c."""
    return " and ".join(filter(None, [", ".join(parts[:-1]), *parts[-1:]]))


def sizes(training: Training) -> str:
    """A table's numbers of rows, features and classes."""
    rows, schema = counted(len(training) + training.n_unlabelled, "row"), training.schema
    classes = counted(len(schema.classes), "class", "classes")
    return f"{rows}, {counted(len(schema.names), 'feature')}, {classes}"


def model_line(model: Model, settings: Settings) -> str:
    """All the settings that shape a model's answers."""
    changed = settings.changed()
    more = (f", {name}={changed[name]}" for name in _SAID_IF_GIVEN if name in changed)
    return f"{settings_line(model)}, ties={model.ties}{''.join(more)}"


def settings_line(settings: Model | Any) -> str:
    """The settings of a model, or of a row of a table that has them as columns."""
    return ", ".join(f"{name}={getattr(settings, name)}" for name in SETTINGS)


def fold_line(findings: Findings) -> str:
    """Where the folds chose otherwise than the final model; nothing if they all agree with it."""
    said = []
    for name in SETTINGS:
        chosen = list(dict.fromkeys(findings.fold_choices[name].tolist()))
        if set(chosen) - {getattr(findings.model, name)}:
            is_range = name == "k" and len(chosen) > 1
            values = (
                f"{min(chosen)} to {max(chosen)}" if is_range else " or ".join(map(str, chosen))
            )
            said.append(f"{name}={values}")
    return f"Scored with {', '.join(said)}." if said else ""


def tie_note(neighbors: pd.DataFrame, ties: str) -> str:
    """Explain one query's neighbour table if more rows are tied for its last places than fit."""
    n_tied = neighbors["n_tied"].to_numpy()
    n_places = int((n_tied > 1).sum())
    if n_tied[-1] <= max(1, n_places):
        return ""
    distance = number(neighbors["distance"].iloc[-1])
    outcome = "share those votes equally" if n_places > 1 else "share that vote equally"
    return (
        f"{n_tied[-1]:,} training rows are tied at distance {distance} "
        f"for the last {'place' if n_places == 1 else f'{n_places:,} places'}. "
        + (f"All of them {outcome}, listed or not." if ties == "fair" else "Earlier rows go first.")
    )
