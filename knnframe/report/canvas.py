"""Where figures are drawn: on a user's Axes, or into SVG for the page."""

import warnings
from io import StringIO
from typing import Any

import matplotlib
from matplotlib import figure as figures
from matplotlib.axes import Axes
lazy from matplotlib import pyplot

from knnframe.report.document import Figure


def drawn(figure: Figure, axes: Axes | None) -> Axes:
    """Draw on these Axes, or else on a new figure that a notebook or `plt.show` will show."""
    if axes is None:
        axes = pyplot.subplots(figsize=figure.inches, layout="constrained")[1]
    figure.draw(axes)
    return axes


def as_svg(figure: Figure, number: int) -> tuple[str, str]:
    """An <svg> element and its caption. Text stays text, so the reader's own fonts show it."""
    style: Any = {
        key: value for key, value in matplotlib.rcParamsDefault.items() if key != "backend"
    }
    style |= {"svg.fonttype": "none", "svg.hashsalt": f"figure{number}"}
    with matplotlib.rc_context(style), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing|Matplotlib currently does not support")
        sheet, svg = figures.Figure(figure.inches, layout="constrained"), StringIO()
        caption = figure.draw(sheet.add_subplot())
        sheet.savefig(
            svg, format="svg", metadata=dict.fromkeys(["Creator", "Date", "Format", "Type"])
        )
    text = svg.getvalue()
    return text[text.index("<svg") :], caption
