"""The figures of the probabilities and of the columns. Each function returns a caption."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes

from knnframe.evaluation.ranking import Ranking
from knnframe.report.fonts import figure_texts
from knnframe.report.style import COLOURS, GREY, add_legend, as_percent, plain_frame

_MOST_POINTS = 400
_MOST_BARS = 15


def draw_roc(ranking: Ranking, classes: Sequence[Any], axes: Axes) -> str:
    axes.plot([0, 1], [0, 1], "--", color=GREY)
    which = _draw_curves(ranking, classes, ("false_positive_rate", "recall"), axes)
    _share_axes(axes, "other rows flagged", "rows found (recall)")
    return f"The ROC curve {which}; the dashes are chance. AUC is {ranking.auc:.3f}."


def draw_precision_recall(ranking: Ranking, classes: Sequence[Any], axes: Axes) -> str:
    which = _draw_curves(ranking, classes, ("recall", "precision"), axes)
    _share_axes(axes, "rows found (recall)", "flagged rows that are right (precision)")
    return f"Precision against recall {which}, as the threshold falls."


def draw_calibration(ranking: Ranking, axes: Axes) -> str:
    bins = ranking.calibration()
    axes.plot([0, 1], [0, 1], "--", color=GREY)
    axes.plot(bins["probability"], bins["share"], color=COLOURS[0])
    sizes = 12 + 150 * np.sqrt(bins["n"] / bins["n"].max())
    axes.scatter(bins["probability"], bins["share"], sizes, COLOURS[0], zorder=3, clip_on=False)
    _share_axes(axes, "probability given", "share that came true")
    return "On the dashes, probabilities can be quoted as they are. Larger dots have more rows."


def draw_importance(importance: pd.DataFrame, axes: Axes) -> str:
    increases = importance["error_increase"].iloc[:_MOST_BARS]
    names, literal = figure_texts(increases.index, 30)
    axes.barh(range(len(names)), increases, color=COLOURS[0])
    axes.set_yticks(range(len(names)), names, **literal)
    axes.invert_yaxis()
    axes.set_xlabel("added to the error rate")
    as_percent(axes.xaxis)
    plain_frame(axes, "x")
    return "What shuffling each column of the held-out rows adds to their error rate."


def _draw_curves(
    ranking: Ranking, classes: Sequence[Any], names: tuple[str, str], axes: Axes
) -> str:
    """Draw a line for each class; of many, for those that are ranked worst."""
    curves = [each for _, each in ranking.curves().groupby("code")]
    worst = sorted(curves, key=lambda curve: np.trapezoid(*_with_origin(curve).T[::-1]))
    lines, shown = [], sorted(worst[: len(COLOURS)], key=lambda curve: curve["code"].iloc[0])
    for curve, colour in zip(shown, COLOURS, strict=False):
        curve = curve.iloc[np.unique(np.linspace(0, len(curve) - 1, _MOST_POINTS).round())]
        if names[1] == "recall":
            lines += axes.plot(*_with_origin(curve).T, color=colour)
        else:
            steps = np.append(0, curve["recall"]), curve["precision"].iloc[[0, *range(len(curve))]]
            lines += axes.plot(*steps, color=colour, drawstyle="steps-pre")
    if lines:
        add_legend(axes, lines, [classes[curve["code"].iloc[0]] for curve in shown])
    if len(curves) > len(shown):
        return f"of the {len(shown)} classes that are ranked worst, each against the rest"
    return "of each class against the rest" if len(curves) > 1 else "of the positive class"


def _with_origin(curve: pd.DataFrame) -> np.ndarray:
    return np.vstack([[0, 0], curve[["false_positive_rate", "recall"]]])


def _share_axes(axes: Axes, across: str, up: str) -> None:
    axes.set(xlabel=across, ylabel=up, xlim=(-0.01, 1.01), ylim=(-0.01, 1.01))
    as_percent(axes.xaxis)
    as_percent(axes.yaxis)
    plain_frame(axes, "both")
