"""Limits on a file, set well above real use, so that a wrong file is refused quickly."""

from knnframe.errors import KnnframeError
from knnframe.limits import require_memory

MOST_COLUMNS = 100_000
LONGEST_LINE = 16 * 2**20

_REMEDY = (
    "Save fewer rows or columns, or train on a smaller file and pass this one to --query, "
    "which reads it in batches."
)


def check_width(name: str, width: int) -> None:
    """Refuse a table with more columns than the limit."""
    if width > MOST_COLUMNS:
        raise KnnframeError(
            f"{name} has {width:,} columns, and the limit is {MOST_COLUMNS:,}. "
            "Check that it has a line for each row, or save fewer columns."
        )


def check_room(name: str, size: float) -> None:
    """Refuse a file whose reading takes `size` bytes, if the process has no room for them."""
    require_memory(int(size), f"Reading {name}", _REMEDY)


def too_large(name: str) -> KnnframeError:
    """Make the refusal for a file that filled the memory all the same."""
    return KnnframeError(f"{name} is too large for the memory available. {_REMEDY}")
