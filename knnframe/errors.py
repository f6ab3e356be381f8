"""Refusals and notices, and the phrases that their messages share."""

import re
import warnings
from collections.abc import Callable, Iterable
from contextvars import ContextVar
from difflib import get_close_matches
from functools import wraps
from inspect import currentframe, signature

from knnframe.shell import command_line

#: Set by the command line, so that remedies name flags and not keyword arguments.
speaks_in_flags: ContextVar[bool] = ContextVar("speaks_in_flags", default=False)

#: Controls, line breaks, marks that reorder a line, and the undecodable bytes of a file's name.
_UNPRINTABLE = re.compile(
    "[\x00-\x1f\x7f-\x9f\u061c\u200e\u200f\u2028-\u202e\u2066-\u2069\ud800-\udfff]"
)


class KnnframeError(ValueError):
    """A refusal. Its message gives the place, the value and the remedy."""


class KnnframeWarning(UserWarning):
    """A notice about the data that does not stop the work."""


def notify(*messages: str) -> None:
    """Issue notices, attributed to the user's own line."""
    frame, level = currentframe(), 1
    while frame and frame.f_globals.get("__name__", "").startswith("knnframe."):
        frame, level = frame.f_back, level + 1
    for message in messages:
        warnings.warn(message, KnnframeWarning, stacklevel=level)


def refusing_unknown[**Keywords, Result](
    refusal: Callable[[str], KnnframeError],
) -> Callable[[Callable[Keywords, Result]], Callable[Keywords, Result]]:
    """Make a decorator that answers a misspelled keyword with a refusal, and not a TypeError."""

    def decorate(function: Callable[Keywords, Result]) -> Callable[Keywords, Result]:
        known = signature(function).parameters.keys()

        @wraps(function)
        def checked(*args: Keywords.args, **keywords: Keywords.kwargs) -> Result:
            for name in keywords.keys() - known:
                raise refusal(name)
            return function(*args, **keywords)

        return checked

    return decorate


def option(name: str, value: object = ...) -> str:
    """Spell a setting as the user would type it.

    >>> option("exclude", ["price"])
    "exclude=['price']"
    """
    if not speaks_in_flags.get():
        return f"{name}=..." if value is ... else f"{name}={value!r}"
    flag = name.replace("_", "-")
    if value is ... or value is True:
        return f"--{flag}"
    if value is False:
        return f"--no-{flag}"
    text = ",".join(map(str, value)) if isinstance(value, list) else str(value)
    return command_line([f"--{flag}", text])


def printable(text: object) -> str:
    r"""Spell out the characters that would act on a terminal or an editor in place of showing.

    >>> print(printable("\x1b[31mred\n"))
    \x1b[31mred\n
    """
    return _UNPRINTABLE.sub(lambda found: found[0].encode("unicode_escape").decode(), str(text))


def quoted(value: object, width: int = 60) -> str:
    """Put a user's value in quotes, shortened to about `width` characters."""
    text = str(value)
    return f'"{text}"' if len(text) <= width else f'"{text[:width]}..."'


def listed(values: Iterable[object], most: int = 8) -> str:
    """List a user's values, saying how many are left unsaid.

    >>> listed("abc", most=2)
    '"a", "b" and 1 more'
    """
    items = list(values)
    shown = ", ".join(quoted(item) for item in items[:most])
    return shown if len(items) <= most else f"{shown} and {len(items) - most:,} more"


def counted(count: int, noun: str, plural: str | None = None) -> str:
    """Put a number before a noun.

    >>> counted(1, "row"), counted(1200, "query", "queries")
    ('1 row', '1,200 queries')
    """
    return f"{count:,} {noun if count == 1 else plural or noun + 's'}"


def no_such_column(name: object, columns: Iterable[object], where: str) -> KnnframeError:
    """Make the refusal for a column that `where` does not have."""
    names = [str(column) for column in columns]
    close = get_close_matches(str(name), names, n=1)
    hint = f"Did you mean {quoted(close[0])}? " if close else ""
    present = f"The columns are {listed(names, 20)}." if names else "There are no columns at all."
    return KnnframeError(f"There is no column {quoted(name)} in {where}. {hint}{present}")
