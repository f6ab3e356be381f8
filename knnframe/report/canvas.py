"""What the figures have in common: their sheet, their style, and fonts for users' words."""

import re
import warnings
from collections.abc import Iterable, Sequence
from contextlib import suppress
from functools import lru_cache
from io import StringIO
from typing import Any, Literal

import matplotlib.style
from matplotlib import figure as figures
from matplotlib.axes import Axes
from matplotlib.axis import Axis
from matplotlib.font_manager import FontProperties, findfont, fontManager, get_font
lazy from matplotlib import pyplot

from knnframe.errors import listed, notify
from knnframe.report.document import Figure
from knnframe.report.escaping import visible
from knnframe.report.wording import shown

# Plain Chinese faces go before the serif and Japanese ones that have the same characters.
_PREFERRED = re.compile("Sans (CJK )?SC|PingFang SC|Hiragino Sans GB|YaHei$|SimHei|Sans CJK")


def drawn(figure: Figure, axes: Axes | None) -> Axes:
    """Draw on these Axes, or else on a new figure that a notebook or `plt.show` will show."""
    if axes is None:
        axes = pyplot.subplots(figsize=figure.inches, layout="constrained")[1]
    figure.draw(axes)
    return axes


def as_svg(figure: Figure, number: int) -> tuple[str, str]:
    """An <svg> element and its caption. Text stays text, so the reader's own fonts show it."""
    style: list[Any] = ["default", {"svg.fonttype": "none", "svg.hashsalt": f"figure{number}"}]
    with matplotlib.style.context(style), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing|Matplotlib currently does not support")
        sheet, svg = figures.Figure(figure.inches, layout="constrained"), StringIO()
        caption = figure.draw(sheet.add_subplot())
        sheet.savefig(
            svg, format="svg", metadata=dict.fromkeys(["Creator", "Date", "Format", "Type"])
        )
    text = svg.getvalue()
    return text[text.index("<svg") :], caption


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


def figure_texts(values: Iterable[Any], longest: int = 24) -> tuple[list[str], dict[str, Any]]:
    """The values as texts, and the properties to draw them with."""
    texts = [_short(value, longest) for value in values]
    usual = findfont(FontProperties())
    fonts, lacking = _fonts_for(frozenset("".join(texts)) - {"\n"}, usual)
    # Text that stays text in an SVG is drawn by the reader's own fonts.
    if lacking and matplotlib.rcParams["svg.fonttype"] != "none":
        notify(
            f"No font that matplotlib knows has {listed(sorted(lacking))}, so the figure shows "
            "their codes. Install one, such as Noto Sans CJK, and delete the font list in "
            f"{matplotlib.get_cachedir()}."
        )
        codes = {ord(each): each.encode("unicode_escape").decode() for each in lacking}
        texts = [text.translate(codes) for text in texts]
    families = [*matplotlib.rcParams["font.family"], *fonts]
    return texts, {"parse_math": False, "usetex": False, "fontfamily": families}


def _short(value: Any, longest: int) -> str:
    """Long names often differ only in their ends."""
    text = visible(shown(value))
    return text if len(text) <= longest else f"{text[: longest - 9]}…{text[-8:]}"


@lru_cache
def _fonts_for(characters: frozenset[str], usual: str) -> tuple[list[str], frozenset[str]]:
    """The fonts for the characters that the usual one lacks, and the characters that all lack."""
    names, lacking = [], _lacked_by(usual, characters)
    upright = (f for f in fontManager.ttflist if f.style == "normal" and "Last" not in f.name)
    for font in sorted(upright, key=lambda f: (not _PREFERRED.search(f.name), f.name)):
        if lacking and (left := _lacked_by(font.fname, lacking)) != lacking:
            names.append(font.name)
            lacking = left
    return names, lacking


def _lacked_by(path: str, characters: frozenset[str]) -> frozenset[str]:
    with suppress(OSError, RuntimeError):  # the list of fonts outlives their files
        font = get_font(path)
        return frozenset(each for each in characters if not font.get_char_index(ord(each)))
    return characters
