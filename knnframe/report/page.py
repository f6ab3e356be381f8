"""A document as HTML: one self-contained page, or a fragment for a notebook."""

from collections.abc import Iterable
from functools import cache
from pathlib import Path

from jinja2 import Environment, FileSystemLoader, StrictUndefined

from knnframe.report.document import Block
from knnframe.report.escaping import visible
lazy from knnframe.report.canvas import as_svg


def render_page(blocks: Iterable[Block]) -> str:
    """A page that loads nothing and runs nothing."""
    return _render("page.html", blocks, as_svg=as_svg)


def render_fragment(blocks: Iterable[Block]) -> str:
    """Blocks that take their look from the notebook around them."""
    return _render("fragment.html", blocks)


def _render(template: str, blocks: Iterable[Block], **functions: object) -> str:
    kinds = [(type(block).__name__, block) for block in blocks]
    return _environment().get_template(template).render(blocks=kinds, **functions)


@cache
def _environment() -> Environment:
    return Environment(
        loader=FileSystemLoader(Path(__file__).with_name("templates")),
        autoescape=True,
        finalize=lambda value: visible(value) if type(value) is str else value,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        keep_trailing_newline=True,
    )
