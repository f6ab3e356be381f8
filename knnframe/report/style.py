"""What the figures have in common."""

from collections.abc import Sequence
from typing import Any, Literal

from matplotlib.axes import Axes
from matplotlib.axis import Axis

from knnframe.report.fonts import figure_texts

# Okabe and Ito's colours, which colour-blind readers can tell apart, then two of Paul Tol's.
COLOURS = ("#0072b2", "#e69f00", "#009e73", "#cc79a7", "#56b4e9", "#d55e00", "#332288", "#999933")
GREY = "#c4c8cc"
INK = "#1c2128"


def as_percent(axis: Axis) -> None:
    axis.set_major_formatter(lambda share, _: f"{100 * share:g}%")


def plain_frame(axes: Axes, grid: Literal["x", "y", "both"]) -> None:
    axes.grid(axis=grid, color="#e8eaed")
    axes.set_axisbelow(True)
    axes.spines[["top", "right"]].set_visible(False)


def add_legend(axes: Axes, handles: Sequence[Any], values: Sequence[Any], longest: int = 24) -> Any:
    names, literal = figure_texts(values, longest)
    # The names are set afterwards, because a legend drops those that start with an underscore.
    place: dict[str, Any] = {"loc": "upper left", "bbox_to_anchor": (1, 1), "frameon": False}
    legend = axes.legend(handles, ["-"] * len(names), **place)
    for text, name in zip(legend.get_texts(), names, strict=True):
        text.set(text=name, **literal)
    return legend
