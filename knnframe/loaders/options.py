"""What the user said about a file, checked once."""

from collections.abc import Hashable, Iterable, Mapping, Sequence
from dataclasses import dataclass, fields
from numbers import Integral
from typing import Any

from knnframe.errors import KnnframeError, option
from knnframe.loaders.text import folded

_SEPARATOR_NAMES = {"\\t": "\t", "tab": "\t", "\\s+": " ", "space": " ", "spaces": " "}
_PANDAS_NAMES = {
    "delimiter": "sep",
    "names": "columns",
    "usecols": "columns",
    "sheet_name": "sheet",
}


@dataclass(frozen=True)
class Options:
    """The options of `load`. None leaves the choice to the file's content."""

    label: Hashable | None = None
    columns: Sequence[Hashable] | None = None
    header: bool | None = None
    sep: str | None = None
    decimal: str | None = None
    encoding: str | None = None
    na_values: Any = None
    sheet: str | int | None = None
    text: Iterable[Hashable] | None = None
    threads: int | None = None

    def __post_init__(self) -> None:
        if self.decimal not in (None, ".", ","):
            raise KnnframeError(f'{option("decimal", self.decimal)} must be "." or ",".')
        if self.separator is not None and not _is_one_character(self.separator):
            raise KnnframeError(
                f'{option("sep", self.sep)} must be one ASCII character, "tab" or "spaces".'
            )
        if self.header == 0 and type(self.header) is int:
            # To pandas, header=0 says that the first row is the header.
            object.__setattr__(self, "header", True)
        if self.header not in (None, True, False) or type(self.header) is int:
            raise KnnframeError(
                f"header={self.header!r} must be True or False. Title rows are found without it."
            )
        if isinstance(self.columns, str):
            raise KnnframeError(f"columns={self.columns!r} must be a list of names.")
        names = [self.text] if isinstance(self.text, str) else self.text or ()
        object.__setattr__(self, "text", frozenset(map(folded, names)))
        if self.threads is not None and not (
            isinstance(self.threads, Integral) and self.threads > 0
        ):
            raise KnnframeError(f"{option('threads', self.threads)} must be a whole number from 1.")
        if self.encoding is not None:
            _check_encoding(self.encoding)

    @property
    def separator(self) -> str | None:
        """The separator as a character; a space stands for any run of blanks."""
        return _SEPARATOR_NAMES.get(self.sep or "", self.sep)

    def keeps_as_typed(self, name: Hashable) -> bool:
        """Whether a column is named in `text`."""
        return folded(name) in (self.text or ())

    def missing_in(self, name: Hashable) -> list[str] | None:
        """The user's own spellings of a missing value in one column, if any were given."""
        given = self.na_values.get(name) if isinstance(self.na_values, Mapping) else self.na_values
        if given is None:
            return None
        several = isinstance(given, Iterable) and not isinstance(given, str)
        return [str(value).strip() for value in (given if several else [given])]


def unknown_option(keyword: str) -> KnnframeError:
    """Make the refusal for a keyword that is no option, naming ours if it is pandas' word."""
    known = ", ".join(field.name for field in fields(Options))
    hint = f"Use {_PANDAS_NAMES[keyword]}. " if keyword in _PANDAS_NAMES else ""
    return KnnframeError(f"There is no option {keyword} in loading. {hint}The options are {known}.")


def _is_one_character(separator: str) -> bool:
    return len(separator) == 1 and separator.isascii() and separator not in '\0\r\n"'


def _check_encoding(encoding: str) -> None:
    try:
        "a".encode(encoding)
    except LookupError:
        raise KnnframeError(
            f"{option('encoding', encoding)} is not an encoding. Try utf-8, utf-16, gbk or cp1252."
        ) from None
