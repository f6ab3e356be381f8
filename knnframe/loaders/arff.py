"""The declarations at the top of Weka's ARFF files. The data below them is comma-separated."""

import re

from knnframe.errors import KnnframeError
from knnframe.loaders.decoding import count_lines
from knnframe.loaders.dialect import Dialect
from knnframe.loaders.layout import Layout, Record

_ATTRIBUTE = re.compile(
    r"""^[ \t]*@attribute\s+(?:'((?:[^'\\]|\\.)*)'|"([^"]*)"|([^\s{]+))\s*(\S)""",
    re.IGNORECASE | re.MULTILINE,
)


def is_arff(head: bytes) -> bool:
    """Whether the first line that is not a comment declares a relation."""
    return re.match(rb"(?:\s|%[^\r\n]*+)*+@relation\s", head, re.IGNORECASE) is not None


def read_declarations(head: bytes, name: str) -> tuple[Dialect, Layout, list[int]]:
    """Find how to read the data, where it starts, and which columns are declared categories."""
    marker = re.search(rb"[\r\n][ \t]*@data[ \t]*(?:\r\n|\r|\n|$)", head, re.IGNORECASE)
    top = head[: marker.end()] if marker else b""
    attributes = _ATTRIBUTE.findall(top.decode().replace("\r", "\n"))
    if not attributes:
        raise KnnframeError(f"{name} lacks its @attribute or @data lines. Export it again.")
    data = re.sub(rb"(?m)^%.*", b"", head[len(top) :])
    if data.lstrip().startswith(b"{"):
        raise KnnframeError(f"{name} is a sparse ARFF file. Save it as dense ARFF or as CSV.")
    names = [re.sub(r"\\(.)", r"\1", "".join(spellings)) for *spellings, _ in attributes]
    quote = re.search(rb"""['"]""", data)
    separator = "\t" if b"\t" in data and b"," not in data else ","
    return (
        Dialect(separator, quote[0].decode() if quote else "'", has_escapes=True),
        Layout(Record(1, names), count_lines(top) + 1, len(names), len(names)),
        [at for at, (*_, kind) in enumerate(attributes) if kind == "{"],
    )
