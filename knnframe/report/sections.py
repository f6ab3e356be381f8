"""Parts that several kinds of report have."""

from collections.abc import Container, Hashable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import pandas as pd

from knnframe.classifier import Model
from knnframe.errors import counted, listed, option, quoted
from knnframe.evaluation.views import values_of
from knnframe.features import Training
from knnframe.loaders import source_name
from knnframe.report import wording
from knnframe.report.document import Block, Bullets, Code, Heading, Paragraph, Table, table
from knnframe.report.wording import number, percent, shown
from knnframe.settings import Settings
from knnframe.version import __version__

MOST_VALUES, MOST_NEIGHBORS = 4, 15
#: A neighbour table is not written if it is past both of these. With a small k it stays in
#: proportion to the queries, however many they are.
MOST_NEIGHBOR_ROWS, LARGE_K = 5_000_000, 30

_MOST_COLUMNS = 40


@dataclass
class Context:
    """What a report says of its own making."""

    training: Training
    command: str | None = None
    read: Sequence[str] = ()
    format: str | None = None  # of the tables beside it, if it has any
    omission: str | None = None  # why the neighbour table is not among them

    def place_of(self, name: str) -> str:
        """Where the reader finds the whole of a table."""
        if name == "neighbors" and self.omission:
            return "the neighbour table, which was too large to write"
        return f"{name}.{self.format}" if self.format else f"the evaluation's {name} table"

    def rest_of(self, name: str, count: int, noun: str, plural: str | None = None) -> Paragraph:
        """Say how much of a table is not shown, if any, and where it is."""
        more = counted(count, f"more {noun}", plural and f"more {plural}")
        said = f"{more} {'is' if count == 1 else 'are'} in {self.place_of(name)}."
        return Paragraph(said if count > 0 else "")

    def admits_neighbors(self, n_rows: int, k: int) -> bool:
        """Whether to write a neighbour table of this size. If not, the report will say so."""
        if n_rows > MOST_NEIGHBOR_ROWS and k > LARGE_K:
            self.omission = (
                f"The neighbour table was not written: it has {n_rows:,} rows, and the limit for "
                f"a k above {LARGE_K} is {MOST_NEIGHBOR_ROWS:,}. To get it, lower {option('k')}, "
                f"or take up to {MOST_NEIGHBOR_ROWS // k:,} rows at a time, as "
                "queries or in Model.neighbors."
            )
        return self.omission is None

    def title(self, action: str) -> str:
        label, source = self.training.schema.label, source_name(self.training.frame)
        return f"{action} {quoted(label)}{f' in {source}' if source else ''}"

    @property
    def guess(self) -> str | None:
        return self.training.schema.label_notice

    @property
    def naming(self) -> str:
        """Say what the ids are, where a reader could take them for a spreadsheet's row numbers."""
        index = self.training.frame.index
        is_counter = isinstance(index, pd.RangeIndex) and (index.start, index.step) == (0, 1)
        return "Rows are numbered from 0." if is_counter and self.training.schema.id is None else ""

    def row_heading(self, row_id: Any, text: str) -> Heading:
        return Heading(f"{self._id_name('Row')} {shown(row_id)}: {text}", 3)

    def row_table(
        self, ids: Iterable[Any], columns: Mapping[str, list[str]], numbers: Container[str]
    ) -> Table:
        """A table of the user's rows under their ids, without the columns that are empty."""
        filled = {name: texts for name, texts in columns.items() if any(texts)}
        listing = table({"": map(shown, ids)} | filled, numbers)
        return listing._replace(header=[self._id_name("row"), *filled])

    def _id_name(self, default: str) -> str:
        return default if self.training.schema.id is None else str(self.training.schema.id)


def neighbor_table(neighbors: pd.DataFrame) -> Table:
    """Some of one query's neighbours."""
    columns = {
        "rank": map(str, neighbors["neighbor_rank"].tolist()),
        "neighbour": map(shown, neighbors["neighbor_id"].tolist()),
        "class": map(shown, neighbors["neighbor_label"].tolist()),
        "distance": map(number, neighbors["distance"].tolist()),
        "vote": map(percent, neighbors["vote"].tolist()),
    }
    return table(columns, numbers={"rank", "distance", "vote"})


def neighbor_blocks(
    neighbors: pd.DataFrame,
    own: Mapping[Hashable, Any],
    ties: str,
    context: Context,
    most: int = MOST_NEIGHBORS,
) -> Iterator[Block]:
    """One query's neighbours, with their values under its `own`, and what the table leaves out."""
    first = neighbors.iloc[:most]
    listing = neighbor_table(first)
    if own and (theirs := values_of(context.training, first, list(own))) is not None:
        listing = _with_values(listing, own, theirs)
    yield listing
    yield context.rest_of("neighbors", len(neighbors) - len(first), "neighbour")
    yield Paragraph(wording.tie_note(neighbors, ties))


def _with_values(listing: Table, own: Mapping[Hashable, Any], theirs: list[list[Any]]) -> Table:
    rows = zip([["", "this row", "", "", ""], *listing.rows], [own.values(), *theirs], strict=True)
    return Table(
        [*listing.header, *map(str, own)],
        [[*row, *map(wording.cell, values)] for row, values in rows],
        [*listing.is_number, *map(pd.api.types.is_number, own.values())],
        frozenset({(0, 1)}),
    )


def first_of(listing: Table, n_rows: int) -> list[Block]:
    """For a screen, the first rows of a table that has `n_rows`."""
    n_more = n_rows - len(listing.rows)
    return [listing, Paragraph(f"... and {n_more:,} more" if n_more else "")] if n_rows else []


def model_facts(model: Model) -> dict[str, Any]:
    names = "label", "features", "classes", *wording.SETTINGS, "ties", "choice", "n_train"
    return {name: getattr(model, name) for name in names}


def model_blocks(
    model: Model, settings: Settings, context: Context, more: Iterable[Block] = ()
) -> Iterator[Block]:
    """The settings in force, what was read, and each column's treatment."""
    yield Heading("The model")
    line = f"Nearest neighbours with {wording.model_line(model, settings)}."
    yield Paragraph(" ".join(filter(None, [line, model.choice])))
    yield from more
    yield from data_blocks(context)
    columns = model.columns
    first = columns.iloc[:_MOST_COLUMNS]
    numbers = {
        "missing": ("" if pd.isna(n) else f"{n:,.0f}" for n in first["n_missing"].tolist()),
        "distance per unit": ("" if pd.isna(x) else f"{x:.3g}" for x in first["per_unit"]),
    }
    words = {"column": map(str, first.index), "treatment": first["treatment"].tolist()}
    yield table({**words, **numbers}, numbers)
    if len(columns) > len(first):
        yield Paragraph(f"These are the first {len(first)} of {len(columns):,} columns.")


def data_blocks(context: Context) -> Iterator[Block]:
    training = context.training
    classes = listed(map(shown, training.schema.classes.values))
    yield Heading("The data")
    yield Bullets([*(context.read or [f"{wording.sizes(training)}."]), f"Classes: {classes}."])


def closing(context: Context) -> Iterator[Block]:
    if context.command:
        yield Heading("To repeat this")
        yield Code(context.command)
    yield Paragraph(f"Written by knnframe {__version__}.")
