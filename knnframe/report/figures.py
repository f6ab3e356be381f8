"""The figures. Each function draws on the Axes that it is given, and returns a caption."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
from matplotlib import colormaps
from matplotlib.axes import Axes
from matplotlib.colors import to_rgba_array
from matplotlib.ticker import NullLocator

from knnframe.errors import counted
from knnframe.evaluation import Run, Scores, views
from knnframe.evaluation.ranking import Ranking
from knnframe.report import confusion
from knnframe.report.canvas import add_legend, as_percent, figure_texts, plain_frame
from knnframe.report.document import Figure

# Okabe and Ito's colours, which colour-blind readers can tell apart, then two of Paul Tol's.
COLOURS = ("#0072b2", "#e69f00", "#009e73", "#cc79a7", "#56b4e9", "#d55e00", "#332288", "#999933")
GREY = "#c4c8cc"
INK = "#1c2128"

_MOST_CLASSES, _MOST_BARS, _MOST_LINES, _MOST_POINTS = 30, 15, 6, 400


def figures_of(run: Run, marks: views.Marks) -> dict[str, Figure]:
    """A run's figures by name. Nothing is computed until one is drawn."""
    figures = {
        "error_by_k": Figure(partial(draw_error_by_k, run), (7.5, 3.2)),
        "map": Figure(partial(draw_map, run, marks), (7.5, 4.8), "Map of the rows"),
    }
    if scores := run.scores:
        side = float(np.clip(2.4 + 0.3 * len(scores.classes), 3.4, 8.5))
        height = 1.1 + 0.26 * min(len(run.training.schema.names), _MOST_BARS)
        figures["confusion"] = Figure(partial(draw_confusion, scores), (side + 1, side))
        figures["importance"] = Figure(partial(draw_importance, run), (7.5, height))
    if ranking := run.ranking:
        curves = ranking, run.training.schema.classes.values.tolist()
        figures["roc"] = Figure(partial(draw_roc, *curves), (6.4, 3.6))
        figures["precision_recall"] = Figure(partial(draw_precision_recall, *curves), (6.4, 3.6))
        figures["calibration"] = Figure(partial(draw_calibration, ranking), (5.2, 3.6))
    return figures


def draw_confusion(scores: Scores, axes: Axes) -> str:
    matrix = confusion.excerpt(scores, _MOST_CLASSES)
    counts, size = matrix.to_numpy(), 10 if len(matrix) <= 12 else 8
    colours = _heat(counts, len(scores.classes) > _MOST_CLASSES)
    axes.imshow(colours, aspect="auto", interpolation="nearest")
    for row, column in np.argwhere((counts > 0) | (len(matrix) <= 12)).tolist():
        count, ink = counts[row, column], "white" if colours[row, column, 1] < 0.5 else INK
        style: dict[str, Any] = {"color": ink if count else GREY, "size": size - (size < 10)}
        text = _brief(count) if len(matrix) > 4 else f"{count:,}"
        axes.text(column, row, text, ha="center", va="center", in_layout=False, **style)
    across, literal = figure_texts(matrix.columns)
    down = across[: len(matrix)]
    is_crowded = len(across) * max(map(len, across)) > 32 + 2 * len(across)
    slant: Any = {"rotation": 45, "ha": "right", "rotation_mode": "anchor"} if is_crowded else {}
    axes.set_xticks(range(len(across)), across, size=size, **slant, **literal)
    axes.set_yticks(range(len(down)), down, size=size, **literal)
    axes.set(xlabel="predicted", ylabel="actual")
    axes.tick_params(length=0)
    axes.spines[:].set_color(GREY)
    caption = "Right answers are blue and mistakes orange; darker is a larger share of the row."
    if len(scores.classes) > _MOST_CLASSES:
        caption += (
            f" These are the {_MOST_CLASSES} classes that are confused most; the last row and "
            "column sum the others."
        )
    return caption


def _heat(counts: np.ndarray, has_others: bool) -> np.ndarray:
    # The square root lets a few mistakes show beside a full diagonal.
    shade = 0.87 * np.sqrt(counts / np.maximum(counts.sum(axis=1, keepdims=True), 1))
    is_right = np.eye(len(counts), counts.shape[1], dtype=np.bool_)[..., None]
    colours = np.where(is_right, colormaps["Blues"](shade), colormaps["Oranges"](shade))
    colours[counts == 0] = 1
    if has_others:  # their common cell holds right answers and mistakes alike
        colours[-1, len(counts) - 1] = to_rgba_array(GREY)
    return colours


def _brief(count: int) -> str:
    if count < 10_000:
        return str(count)
    return f"{count / 1e3:.0f}k" if count < 1e6 else f"{count / 1e6:.1f}M"


def draw_roc(ranking: Ranking, classes: Sequence[Any], axes: Axes) -> str:
    axes.plot([0, 1], [0, 1], "--", color=GREY)
    which = _draw_curves(ranking, classes, _roc_line, axes)
    _share_axes(axes, "other rows flagged", "rows found (recall)")
    return f"The ROC curve {which}; the dashes are chance. AUC is {ranking.auc:.3f}."


def draw_precision_recall(ranking: Ranking, classes: Sequence[Any], axes: Axes) -> str:
    which = _draw_curves(ranking, classes, _precision_line, axes, drawstyle="steps-pre")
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


def draw_importance(run: Run, axes: Axes) -> str:
    increases = run.importance["error_increase"].iloc[:_MOST_BARS]
    names, literal = figure_texts(increases.index, 30)
    axes.barh(range(len(names)), increases, color=COLOURS[0])
    axes.set_yticks(range(len(names)), names, **literal)
    axes.invert_yaxis()
    axes.set_xlabel("added to the error rate")
    as_percent(axes.xaxis)
    plain_frame(axes, "x")
    return "What shuffling each column of the held-out rows adds to their error rate."


def _draw_curves(
    ranking: Ranking, classes: Sequence[Any], line_of: Callable[..., Any], axes: Axes, **style: Any
) -> str:
    """Draw a line for each class; of many, for those that are ranked worst."""
    curves = dict(list(ranking.curves().dropna().groupby("code")))
    worst = sorted(curves, key=lambda code: np.trapezoid(*reversed(_roc_line(curves[code]))))
    lines, shown = [], sorted(worst[: len(COLOURS)])
    for code, colour in zip(shown, COLOURS, strict=False):
        points = np.unique(np.linspace(0, len(curves[code]) - 1, _MOST_POINTS).round())
        lines += axes.plot(*line_of(curves[code].iloc[points]), color=colour, **style)
    if lines:
        add_legend(axes, lines, [classes[code] for code in shown])
    if len(curves) > len(shown):
        return f"of the {len(shown)} classes that are ranked worst, each against the rest"
    return "of each class against the rest" if len(curves) > 1 else "of the positive class"


def _roc_line(curve: pd.DataFrame) -> tuple[np.ndarray, np.ndarray]:
    return np.append(0, curve["false_positive_rate"]), np.append(0, curve["recall"])


def _precision_line(curve: pd.DataFrame) -> tuple[np.ndarray, np.ndarray]:
    return np.append(0, curve["recall"]), np.append(curve["precision"].iloc[0], curve["precision"])


def _share_axes(axes: Axes, across: str, up: str) -> None:
    axes.set(xlabel=across, ylabel=up, xlim=(-0.01, 1.01), ylim=(-0.01, 1.01))
    as_percent(axes.xaxis)
    as_percent(axes.yaxis)
    plain_frame(axes, "both")


def draw_error_by_k(run: Run, axes: Axes) -> str:
    curve, k = views.error_by_k(run.fitted), run.model.k
    rates = curve.error_rate
    axes.plot(rates.index, rates, marker="o", markersize=3, color=COLOURS[0])
    if k in rates.index:
        ring = axes.plot(k, rates[k], "o", markersize=10, fillstyle="none", color=COLOURS[5])
        add_legend(axes, ring, [f"k={k}, in use"])
    _error_axes(axes, rates.index.max(), rates.max())
    rows = f"all {counted(curve.n_queries, 'labelled row')}"
    if curve.is_sample:
        rows = f"{curve.n_queries:,} rows among {curve.n_voters:,}"
    return (
        f"The error against k, by {curve.method} on {rows}. The curve is for comparing values of "
        "k, and is not the score."
    )


def draw_tuning(tuning: pd.DataFrame, axes: Axes) -> str:
    groups = list(tuning.groupby(["scale", "metric", "weights"], sort=False, observed=True))
    best, lines, score = groups[:_MOST_LINES], [], tuning.columns[-1]
    for (_, rows), colour in zip(best, COLOURS, strict=False):
        rows = rows.sort_values("k")
        lines += axes.plot(rows["k"], rows[score], marker="o", markersize=3, color=colour)
    add_legend(axes, lines, [", ".join(names) for names, _ in best], longest=40)
    highest = max(rows[score].max() for _, rows in best)
    _error_axes(axes, tuning["k"].max(), highest)
    axes.set_ylabel(title := score.replace("_", " "))
    which = "each combination" if len(groups) == len(best) else f"the {len(best)} best combinations"
    return f"The {title} against k, for {which} of scale, metric and weights."


def _error_axes(axes: Axes, largest_k: int, highest: float) -> None:
    if largest_k > 30:
        axes.set_xscale("log")
        ticks = [m * 10**e for e in range(9) for m in (1, 2, 5) if m * 10**e <= largest_k]
        axes.set_xticks(ticks, [f"{tick:,}" for tick in ticks])
        axes.xaxis.set_minor_locator(NullLocator())
    else:
        axes.set_xticks(range(1, largest_k + 1, 1 + (largest_k > 12)))
    axes.set(xlabel="k", ylabel="error rate", ylim=(0, 1.12 * highest or 0.01))
    as_percent(axes.yaxis)
    axes.locator_params(axis="y", steps=[1, 2, 5, 10])
    plain_frame(axes, "y")


def draw_map(run: Run, marks: views.Marks, axes: Axes) -> str:
    view, classes = views.map_of(run.fitted, marks), run.model.classes
    sizes = np.bincount(view.labels, minlength=len(classes))
    coloured = np.sort(np.argsort(-sizes, kind="stable")[: len(COLOURS)])
    colours = to_rgba_array([GREY] * len(classes))
    colours[coloured] = to_rgba_array(COLOURS[: len(coloured)])
    if regions := view.regions:
        tints = 1 - 0.2 * (1 - colours[regions.winner])
        axes.imshow(tints, origin="lower", extent=regions.extent, aspect="auto")
    dots: Any = {"s": np.clip(6000 / len(view.points), 9, 45), "linewidths": 0, "alpha": 0.85}
    groups = [(classes[code], view.labels == code, colours[code]) for code in coloured]
    if len(classes) > len(coloured):
        groups.append(("other classes", ~np.isin(view.labels, coloured), GREY))
    layers = [
        (name, axes.scatter(*view.points[rows].T, color=colour, zorder=2 - at / 100, **dots))
        for at, (name, rows, colour) in enumerate(groups)
    ]
    layers += _marks(view, axes)
    legend = add_legend(axes, [layer for _, layer in layers], [name for name, _ in layers])
    for dot in legend.legend_handles[: len(groups)]:
        dot.set_sizes([45])
    (across, down), literal = figure_texts(view.axes, 45)
    axes.set_xlabel(across, **literal)
    axes.set_ylabel(down, **literal)
    if view.kept_variance is not None:
        axes.set(xticks=[], yticks=[])
    axes.spines[:].set_color(GREY)
    return _map_caption(view)


def _marks(view: views.Map, axes: Axes) -> list[tuple[str, Any]]:
    kinds: list[tuple[str, np.ndarray, dict[str, Any]]] = [
        ("mistake", view.mistakes, {"marker": "x", "s": 32, "color": INK}),
        ("no label", view.unlabelled, {"marker": "*", "s": 110, "fc": "white", "ec": INK}),
    ]
    return [
        (name, axes.scatter(*points.T, linewidths=1.1, zorder=3, **style))
        for name, points, style in kinds
        if len(points)
    ]


def _map_caption(view: views.Map) -> str:
    n_labelled, n_mistakes, n_unlabelled = view.totals
    said = [f"Dots are {_some(len(view.points), n_labelled, 'labelled row')}."]
    if n_mistakes:
        said.append(f"× marks {_some(len(view.mistakes), n_mistakes, 'mistake')}.")
    if n_unlabelled:
        said.append(f"☆ marks {_some(len(view.unlabelled), n_unlabelled, 'unlabelled row')}.")
    if view.regions:
        voters = _some(view.regions.n_voters, n_labelled, "labelled row")
        said.append(f"The background is the class that wins there, by the vote of {voters}.")
    if view.kept_variance is not None and view.kept_variance < 0.995:
        said.append(
            f"The plane keeps {view.kept_variance:.0%} of the scaled rows' variance, so rows that "
            "look close may not be."
        )
    return " ".join(said)


def _some(count: int, total: int, noun: str) -> str:
    whole = f"the {noun}" if total == 1 else f"the {counted(total, noun)}"
    return whole if count == total else f"a sample of {count:,} of {whole}"
