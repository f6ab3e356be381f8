"""summary.json: a report for programs, in strict JSON."""

import json
from collections.abc import Mapping
from math import isfinite
from typing import Any

import numpy as np
import pandas as pd

from knnframe.classifier import Model
from knnframe.evaluation import Audit, Findings, Scores
from knnframe.report.sections import Context
from knnframe.version import __version__

_MOST_CLASSES_WITH_ZEROS = 100
_MOST_RECORDS = 20


def to_json(summary: Mapping[str, Any]) -> str:
    """The text of summary.json."""
    return json.dumps(summary, indent=2, ensure_ascii=False, allow_nan=False) + "\n"


def of_run(findings: Findings, context: Context) -> dict[str, Any]:
    facts = _of_model(findings.model) | {"n_queries": findings.n_queries}
    if findings.scores is not None:
        facts |= {"protocol": findings.protocol} | _of_scores(findings.scores)
        facts |= {
            "n_copies": findings.n_copies,
            "error_rate_without_copies": findings.error_rate_without_copies,
            "fold_choices": _records(findings.fold_choices),
        }
    facts |= {
        "predicted_counts": findings.predicted_counts.to_dict(),
        "first_predictions": _records(findings.first_predictions),
    }
    return _finished(facts, findings.notices, context)


def of_tuning(tuning: pd.DataFrame, context: Context, notices: list[str]) -> dict[str, Any]:
    first, label = _records(tuning), context.training.schema.label
    facts = {"label": label, **first[0], "is_optimistic": True, "n_settings": len(tuning)}
    return _finished(facts | {"first_settings": first}, notices, context)


def of_audit(
    audit: Audit, suspects: pd.DataFrame, context: Context, notices: list[str]
) -> dict[str, Any]:
    facts = {"n_suspects": len(suspects), "first_suspects": _records(suspects)}
    return _finished(_of_model(audit.model) | facts, notices, context)


def _of_model(model: Model) -> dict[str, Any]:
    names = "label", "features", "classes", "k", "scale", "metric", "weights", "ties", "choice"
    return {name: getattr(model, name) for name in (*names, "n_train")}


def _of_scores(scores: Scores) -> dict[str, Any]:
    names = ["n_evaluated", "n_errors", "error_rate", "error_interval", "accuracy"]
    names += ["balanced_accuracy", "baseline_error_rate", "coverage"]
    return {name: getattr(scores, name) for name in names} | {
        "confusion": _confusion(scores),
        "per_class": scores.per_class.to_dict("index"),
    }


def _confusion(scores: Scores) -> dict[str, dict[str, int]]:
    """With many classes the zeros are left out, which would grow as their square."""
    names = [*map(str, scores.classes), scores.unanswered]
    is_listed = scores.counts > 0
    if len(scores.classes) <= _MOST_CLASSES_WITH_ZEROS:
        is_listed[:, :-1], is_listed[:, -1] = True, is_listed[:, -1].any()
    return {
        actual: {names[at]: row[at] for at in np.flatnonzero(listed)}
        for actual, row, listed in zip(names, scores.counts, is_listed, strict=False)
    }


def _records(frame: pd.DataFrame) -> list[dict[str, Any]]:
    return frame.iloc[:_MOST_RECORDS].to_dict("records")


def _finished(facts: dict[str, Any], notices: list[str], context: Context) -> dict[str, Any]:
    return _plain(facts | {"notices": notices, "command": context.command, "version": __version__})


def _plain(value: Any) -> Any:
    """Only what JSON has: text for keys and for other types, null for a missing number."""
    if isinstance(value, dict):
        return {str(key): _plain(each) for key, each in value.items()}
    if isinstance(value, list | tuple):
        return [_plain(each) for each in value]
    if isinstance(value, np.number | np.bool_):
        value = value.item()
    if isinstance(value, int | str) or (isinstance(value, float) and isfinite(value)):
        return value
    return None if pd.isna(value) else str(value)
