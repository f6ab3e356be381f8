"""Write any of knnframe's frames as CSV, Markdown or Parquet."""

from collections import deque
from collections.abc import Callable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import closing, contextmanager
from io import BytesIO
from pathlib import Path
from typing import Any, overload

import pandas as pd

from knnframe.errors import KnnframeError, listed, option, quoted
from knnframe.report.cells import flattened
from knnframe.report.delimited import TextFile
from knnframe.report.files import StrPath, replacing
from knnframe.search import available_cores
from knnframe.settings import FORMATS, refused

_SPELLINGS = {"markdown": "md", "pq": "parquet"}
_LEAST_ROWS_THREADED = 1 << 14

type Tabular = pd.DataFrame | pd.Series
type Add = Callable[[pd.DataFrame], None]


def write_table(frame: Tabular, path: StrPath, *, format: str | None = None) -> None:
    """Write a frame in `format`, by default the one that the path ends in.

    An index that says something becomes the first column. An earlier file at `path` stays whole
    until the new one is.
    """
    table, suffix = flattened(frame), Path(path).suffix[1:].lower()
    if format is None and _SPELLINGS.get(suffix, suffix) not in FORMATS:
        raise KnnframeError(
            f"The name {quoted(path, 200)} does not say which format to write. End it in one of "
            f"{listed('.' + each for each in FORMATS)}, or give {option('format')}."
        )
    format = checked_format(format or suffix)
    with replacing(path) as draft, table_file(draft, format) as add:
        add(table)


@overload
def to_csv(frame: Tabular, path: None = None) -> str: ...
@overload
def to_csv(frame: Tabular, path: StrPath) -> None: ...
def to_csv(frame: Tabular, path: StrPath | None = None) -> str | None:
    """Write CSV that is safe to open in a spreadsheet; without a path, return it.

    >>> print(to_csv(pd.DataFrame({"label": ["=1+1", "-1"]})), end="")
    label
    '=1+1
    -1
    """
    return _text_or_file(frame, path, "csv")


@overload
def to_markdown(frame: Tabular, path: None = None) -> str: ...
@overload
def to_markdown(frame: Tabular, path: StrPath) -> None: ...
def to_markdown(frame: Tabular, path: StrPath | None = None) -> str | None:
    """Write a Markdown table in which no cell is markup; without a path, return it."""
    return _text_or_file(frame, path, "md")


def to_parquet(frame: Tabular, path: StrPath) -> None:
    """Write a Parquet file that keeps the columns' types."""
    write_table(frame, path, format="parquet")


def checked_format(format: Any) -> str:
    """The format's file suffix."""
    if (known := _SPELLINGS.get(str(format), str(format))) not in FORMATS:
        raise refused("format", format, f"one of {listed(FORMATS)}")
    return known


def _text_or_file(frame: Tabular, path: StrPath | None, format: str) -> str | None:
    if path is not None:
        write_table(frame, path, format=format)
        return None
    buffer = BytesIO()
    with _fed(TextFile(buffer, format), None) as add:
        add(flattened(frame))
    return buffer.getvalue().decode("utf-8-sig")


@contextmanager
def table_file(path: Path, format: str, threads: int | None = None) -> Iterator[Add]:
    """Give a function that adds a frame's rows, without its index, to a new file."""
    if format == "parquet":
        from knnframe.report.parquet import ParquetFile

        file: Any = ParquetFile(path)
    else:
        file = TextFile(path.open("wb"), format)
    with closing(file), _fed(file, threads) as add:
        yield add


@contextmanager
def _fed(file: Any, threads: int | None) -> Iterator[Add]:
    """Work on a few pieces while the caller goes on. Each is collected after the one before."""
    threads = threads or available_cores()
    workers, most_waiting = (threads, 4 * threads) if file.is_parallel else (1, 1)
    waiting: deque[Future[None]] = deque()

    def work(task: Callable[[], Any], before: Future[None] | None) -> None:
        result = task()
        if before:
            before.result()
        file.collect(result)

    def wait(leaving: int) -> None:
        while len(waiting) > leaving:
            waiting.popleft().result()

    def add(frame: pd.DataFrame) -> None:
        for task in file.tasks(frame):
            if threads > 1 and len(frame) >= _LEAST_ROWS_THREADED:
                waiting.append(pool.submit(work, task, waiting[-1] if waiting else None))
                wait(most_waiting)
            else:
                wait(0)
                work(task, None)

    with ThreadPoolExecutor(workers) as pool:
        yield add
        wait(0)
