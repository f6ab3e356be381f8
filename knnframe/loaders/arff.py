"""Weka's ARFF files: declarations, then comma-separated data with two kinds of quote."""

import re
from dataclasses import dataclass

from knnframe.errors import KnnframeError
from knnframe.loaders.columns import Role
from knnframe.loaders.dialect import Dialect, unix_text
from knnframe.loaders.grid import Layout, Record

_QUOTED = r"""'(?:[^'\\\n]|\\.)*'|"(?:[^"\\\n]|\\.)*\""""
_ATTRIBUTE = re.compile(rf"(?im)^[ \t]*@attribute\s+({_QUOTED}|[^\s{{]+)\s*(\{{|\w+)")
_DATA_LINE = re.compile(r"(?im)^[ \t]*@data[ \t]*(?:%.*)?$")
_QUOTED_OR_COMMENT = re.compile(rf"(?m)(?<![^,\t\n]) *({_QUOTED}) *|%.*")
_ROLES: dict[str, Role] = {"{": "category", "string": "text", "date": "text"}


@dataclass(frozen=True)
class ArffDialect(Dialect):
    """Cells in either kind of quote, with backslashes, and comments from `%` to the line's end."""

    def rewritten(self, block: bytes) -> bytes:
        def standard(match: re.Match[str]) -> str:
            return '"' + _unquoted(match[1]).replace('"', '""') + '"' if match[1] else ""

        if not any(sign in block for sign in b"'\"%"):
            return block
        return _QUOTED_OR_COMMENT.sub(standard, unix_text(block)).encode()


def is_arff(head: bytes) -> bool:
    """Whether the first line that is not a comment declares a relation."""
    return re.match(rb"(?:\s|%[^\r\n]*+)*+@relation\s", head, re.IGNORECASE) is not None


def read_declarations(head: bytes, name: str) -> tuple[Dialect, Layout, dict[int, Role]]:
    """Find how to read the data, where it starts, and the columns that are not numbers."""
    top, *rest = _DATA_LINE.split(unix_text(head), maxsplit=1)
    if not rest or not (attributes := _ATTRIBUTE.findall(top)):
        raise KnnframeError(f"{name} lacks its @attribute or @data lines. Export it again.")
    data = _QUOTED_OR_COMMENT.sub("", rest[0])
    if data.lstrip().startswith("{"):
        raise KnnframeError(f"{name} is a sparse ARFF file. Save it as dense ARFF or as CSV.")
    names = [_unquoted(spelling) for spelling, _ in attributes]
    return (
        ArffDialect("\t" if "\t" in data and "," not in data else ","),
        Layout(Record(1, names), top.count("\n") + 2, len(names), len(names), marks_are_data=True),
        {at: _ROLES.get(kind.lower(), "number") for at, (_, kind) in enumerate(attributes)},
    )


def _unquoted(text: str) -> str:
    return re.sub(r"\\(.)", r"\1", text[1:-1]) if text[0] in "'\"" else text
