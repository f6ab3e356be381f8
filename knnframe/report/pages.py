"""A document as Markdown, as one self-contained page of HTML, or as HTML for a notebook."""

import re
from collections.abc import Iterable, Sequence

lazy from jinja2 import Environment, PackageLoader, StrictUndefined

from knnframe.report.delimited import markdown_header, markdown_row
from knnframe.report.document import Block, Bullets, Code, Figure, Heading, Paragraph, Table
from knnframe.report.escaping import MARKDOWN, visible
lazy from knnframe.report.canvas import as_svg


def as_html(blocks: Sequence[Block], template: str = "page.html") -> str:
    """HTML that loads and runs nothing. `fragment.html` takes its look from a notebook."""
    environment = Environment(
        loader=PackageLoader(__package__),
        autoescape=True,
        finalize=lambda value: visible(value) if type(value) is str else value,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        keep_trailing_newline=True,
    )
    kinds = [(type(block).__name__, block) for block in blocks]
    figures = {at: as_svg(each, at) for at, each in enumerate(blocks) if isinstance(each, Figure)}
    return environment.get_template(template).render(blocks=kinds, figures=figures)


def as_markdown(blocks: Iterable[Block]) -> str:
    """Write out all but the figures."""
    return "\n\n".join(filter(None, map(_block, blocks))) + "\n"


def _block(block: Block) -> str:
    match block:
        case Heading(text, level):
            return f"{'#' * level} {_line(text)}"
        case Paragraph(text, is_verdict):
            return f"**{_line(text)}**" if is_verdict else _line(text)
        case Bullets(items):
            return "\n".join(f"- {_line(item)}" for item in items)
        case Table():
            return _table(block)
        case Code(text):
            fence = max(["``", *re.findall("`+", text)], key=len) + "`"
            return f"{fence}\n{visible(text)}\n{fence}"
    return ""


def _line(text: str) -> str:
    """Outside a table, more marks count: those that open a list, a quote or a heading."""
    line = re.sub(r"^[>+\-]|#|(?<=\d)[.)](?= )", _outside_table, MARKDOWN.text(text))
    return "&#10;" if line == "<br>" else line  # a tag alone would open a block of HTML


def _outside_table(mark: re.Match[str]) -> str:
    before = mark.string[: mark.start()]
    is_harmless = before.endswith("&") if mark[0] == "#" else before and not before.isdecimal()
    return mark[0] if is_harmless else f"\\{mark[0]}"


def _table(table: Table) -> str:
    lines = [markdown_header(table.header, table.is_number)]
    for row, texts in enumerate(table.rows):
        cells = enumerate(map(MARKDOWN.text, texts))
        lines.append(
            markdown_row([f"**{c}**" if (row, at) in table.strong else c for at, c in cells])
        )
    return "".join(lines).rstrip("\n")
