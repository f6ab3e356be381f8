"""Users' words in a figure: never mathematics, of a length that fits, in a font that has them."""

import re
from collections.abc import Iterable
from contextlib import suppress
from functools import lru_cache
from typing import Any

import matplotlib
from matplotlib.font_manager import FontProperties, findfont, fontManager, get_font

from knnframe.errors import listed, notify
from knnframe.report.escaping import visible
from knnframe.report.wording import shown

# Plain Chinese faces go before the serif and Japanese ones that have the same characters.
_PREFERRED = re.compile("Sans (CJK )?SC|PingFang SC|Hiragino Sans GB|YaHei$|SimHei|Sans CJK")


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
