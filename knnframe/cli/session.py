"""What the commands share: reading, notices, the report's place, and its summary."""

import json
import shutil
import sys
import warnings
from collections.abc import Iterable, Iterator
from contextlib import ExitStack
from os.path import normpath
from pathlib import Path
from typing import Any, Self

import pandas as pd

from knnframe import jobs, loaders
from knnframe.cli import flags
from knnframe.cli.invocation import Invocation
from knnframe.cli.progress import ProgressBar
from knnframe.cli.values import trimmed_items
from knnframe.errors import KnnframeWarning, counted
from knnframe.report.terminal import Terminal
from knnframe.report.wording import sizes
from knnframe.report.writing import ReportOptions, Written, to_json
from knnframe.shell import until_reader_leaves

_NARROWEST, _WIDEST = 40, 120


def terminal() -> Terminal:
    """The user's screen."""
    width = max(_NARROWEST, min(_WIDEST, shutil.get_terminal_size().columns))
    return Terminal(width, getattr(sys.stdout, "encoding", None) or "utf-8")


def check_loading(invocation: Invocation) -> None:
    """Refuse a bad value of a loader's flag, before any file is opened."""
    loaders.Options(**invocation.among(flags.LOADING))


class Session(ExitStack):
    """One command under way. `read` and `notices` grow as its files are read."""

    def __init__(self, invocation: Invocation) -> None:
        super().__init__()
        self.invocation, self._given = invocation, invocation.given
        self.label = invocation.given.get("label")
        self.loading = invocation.among(flags.LOADING)
        self.loading["threads"] = self._given.get("threads")
        self.progress = ProgressBar()
        self.read: list[str] = []
        self.notices: list[str] = []

    def __enter__(self) -> Self:
        self.callback(self.progress.close)
        self.enter_context(warnings.catch_warnings(action="always", category=KnnframeWarning))
        warnings.showwarning = self._note
        return self

    def _note(self, message: Warning | str, category: type[Warning], *_: Any, **__: Any) -> None:
        """Other libraries' warnings are not for users."""
        if issubclass(category, KnnframeWarning) and str(message) not in self.notices:
            self.notices.append(str(message))

    def load(self, inputs: list[str] | None = None) -> pd.DataFrame:
        """The input, or these of its files: one table, or a class for each file."""
        first, *others = inputs = inputs or self.invocation.inputs
        options: dict[str, Any] = self.loading | {"label": self.label, "text": self._code_columns()}
        if not others and loaders.is_table(first):
            return loaders.load(first, **options)
        return loaders.load_classes(inputs if others else first, **options)

    def _code_columns(self) -> list[str]:
        """The columns whose cells stay as typed. A comma may or may not be part of a name."""
        lists = self._given.get("categorical", ())
        names = [self._given[role] for role in ("id", "group") if role in self._given]
        return [*names, *lists, *(name for text in lists for name in trimmed_items(text))]

    @property
    def queries_for(self) -> jobs.QueriesFor | None:
        """None if no queries were given."""
        return self._queries if self.invocation.among(flags.QUERIES) else None

    def _queries(self, layout: dict[str, Any]) -> Iterator[Any]:
        """The batches of rows to classify."""
        if "point" in self._given:
            return iter([self._given["point"]])
        options = self.loading | layout | {"text": self._code_columns()}
        return self._logged(loaders.load_queries(self._given["query"], **options))

    def count_queries(self) -> int | None:
        """How many rows there are to classify, if that is known."""
        if "query" in self._given:
            return loaders.count_rows(self._given["query"])
        return len(self._given.get("point", ()))

    def _logged(self, batches: Iterable[pd.DataFrame]) -> Iterator[pd.DataFrame]:
        n_rows, line = 0, ""
        for batch in batches:
            n_rows += len(batch)
            line = _described(batch, counted(n_rows, "query", "queries"))
            yield batch
        self.read.append(line)

    def begin(self, doing: str, training: Any, n_rows: int | None = None) -> None:
        """Note what the training table turned out to be, and start the work on it."""
        self.read.append(_described(training.frame, sizes(training)))
        self.progress.stage(doing, n_rows or None)

    def report_options(self, suffix: str = "") -> ReportOptions:
        """By default, a report's folder has the input's name and `suffix`."""
        first = self.invocation.inputs[0]
        name = "stdin" if first == "-" else Path(normpath(Path(first).absolute())).name
        stem = loaders.stem(name).strip(". ") or "table"
        return ReportOptions(
            self._given.get("out") or Path("reports", stem + suffix),
            command=self.invocation.command,
            inputs=self.invocation.inputs,
            query_file=self._given.get("query"),
            has_points="point" in self._given,
            read=self.read,
            notices=self.notices,
            **self.invocation.among(flags.WRITING),
        )

    def show(self, written: Written) -> None:
        """End with the summary of a report."""
        self.progress.close()
        screen = terminal()
        footer = [f"Kept   the earlier job's report in {written.kept}"] if written.kept else []
        if "json" in self._given:
            sys.stderr.writelines(f"{screen.safe(line)}\n" for line in footer)
            lines = to_json(written.summary).split("\n")[:-1]
            if any(screen.safe(line) != line for line in lines):
                # JSON's own escapes keep the meaning, where the terminal's would not.
                lines = [json.dumps(written.summary, indent=2)]
        else:
            footer += [f"Report {page}" for page in written.pages]
            lines = screen.summary(written.report, self.read, footer)
        with until_reader_leaves():
            print(*lines, sep="\n")


def _described(frame: pd.DataFrame, sizes: str) -> str:
    choices = loaders.describe(frame)
    return f"{loaders.source_name(frame)}: {sizes}" + (f" ({choices})" if choices else "")
