"""A command's checked arguments, and the line that repeats it."""

from collections.abc import Hashable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Self

from knnframe import shell
from knnframe.cli import values
from knnframe.cli.flags import RIVALS, SETTINGS, Flag
from knnframe.errors import KnnframeError, option
from knnframe.settings import COLUMN_LISTS


@dataclass(frozen=True)
class Invocation:
    """What the user asked for: the checked values of the flags that were given."""

    inputs: list[str]
    given: dict[str, Any]
    command: str  # repeats the run when pasted into a shell

    @classmethod
    def of(
        cls, name: str, inputs: Sequence[str], flags: Sequence[Flag], typed: Mapping[str, Any]
    ) -> Self:
        used = [flag for flag in flags if _was_given(flag, typed[flag.name])]
        given = {flag.name: flag.read(typed[flag.name]) for flag in used}
        for one, other in RIVALS:
            if one in given and other in given:
                raise KnnframeError(f"Give either {option(one)} or {option(other)}, not both.")
        if "" in (paths := [*inputs, given.get("query")]):
            raise KnnframeError("A file's name is empty. Check the variable that should hold it.")
        if paths.count("-") > 1:
            raise KnnframeError("Standard input can be read only once. Save one table as a file.")
        inputs = [path for each in inputs for path in shell.expanded(each)]
        if "query" in given and len(matches := shell.expanded(given["query"])) == 1:
            given["query"] = matches[0]
        words = ["knnframe", name, *map(_as_argument, inputs)]
        words += [word for flag in used for word in _words(flag, typed[flag.name])]
        return cls(inputs, given, shell.command_line(words))

    def among(self, flags: Iterable[Flag]) -> dict[str, Any]:
        """The values of those of `flags` that were given."""
        return {flag.name: self.given[flag.name] for flag in flags if flag.name in self.given}

    def settings(
        self, columns: Iterable[Hashable], flags: Iterable[Flag] = SETTINGS
    ) -> dict[str, Any]:
        """The model's settings for a table with these columns."""
        given = self.among(flags)
        if given.pop("no_group", False):
            given["group"] = False
        return {
            name: values.column_names(value, columns) if name in COLUMN_LISTS else value
            for name, value in given.items()
        }


def _was_given(flag: Flag, typed: Any) -> bool:
    return typed not in (None, (), []) and (typed is not False or flag.has_opposite)


def _as_argument(path: str) -> str:
    return f"./{path}" if path.startswith("-") and path != "-" else path


def _words(flag: Flag, typed: Any) -> list[str]:
    if not flag.shapes_report:
        return []
    if flag.metavar is None:
        return [option(flag.name, typed)]
    texts = typed if flag.is_repeatable else [typed]
    return [word for text in texts for word in (flag.spelling, text)]
