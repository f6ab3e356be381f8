"""Parts that several kinds of report have."""

from collections.abc import Hashable, Iterable, Iterator, Mapping, Sequence
from typing import Any, NamedTuple

import pandas as pd

from knnframe.classifier import Model
from knnframe.errors import counted, listed, quoted
from knnframe.evaluation.views import values_of
from knnframe.features import Training
from knnframe.loaders import source_name
from knnframe.report import listings, wording
from knnframe.report.document import Block, Bullets, Code, Heading, Paragraph, Table, table
from knnframe.report.wording import shown
from knnframe.version import __version__

MOST_NEIGHBORS = 15
MOST_VALUES = 4
_MOST_COLUMNS = 40


class Context(NamedTuple):
    """What a report says of its own making."""

    training: Training
    command: str | None = None
    read: Sequence[str] = ()
    format: str | None = None  # of the tables beside it, if it has any

    def full(self, name: str) -> str:
        """Where the reader finds the whole of a table."""
        return f"{name}.{self.format}" if self.format else f"the evaluation's {name} table"

    @property
    def noun(self) -> str:
        """What stands before a row's id in a heading."""
        return "Row" if self.training.schema.id is None else listings.row_noun(self.training)

    @property
    def naming(self) -> str:
        """Say what the ids are, where a reader could take them for a spreadsheet's row numbers."""
        index = self.training.frame.index
        is_counter = isinstance(index, pd.RangeIndex) and (index.start, index.step) == (0, 1)
        return "Rows are numbered from 0." if is_counter and self.training.schema.id is None else ""


def title(action: str, context: Context) -> Heading:
    label, source = context.training.schema.label, source_name(context.training.frame)
    return Heading(f"{action} {quoted(label)}{f' in {source}' if source else ''}", 1)


def opening(verdict: str, details: Sequence[str], notices: list[str]) -> Iterator[Block]:
    """A guessed label, the verdict, and all that might change how far it is believed."""
    guess, others = wording.split_guess(notices)
    yield from map(Paragraph, guess)
    yield Paragraph(verdict, is_verdict=True)
    yield Bullets(details)
    if others:
        yield Heading("Notices")
        yield Bullets(others)


def neighbor_blocks(
    neighbors: pd.DataFrame, own: Mapping[Hashable, Any], ties: str, context: Context
) -> Iterator[Block]:
    """One query's neighbours, with their values under its `own`, and what the table leaves out."""
    first = neighbors.iloc[:MOST_NEIGHBORS]
    listing = listings.of_neighbors(first)
    if own and (theirs := values_of(context.training, first, list(own))) is not None:
        listing = _with_values(listing, own, theirs)
    yield listing
    yield from left_to(len(neighbors) - len(first), "neighbour", context.full("neighbors"))
    yield Paragraph(wording.tie_note(neighbors, ties))


def _with_values(listing: Table, own: Mapping[Hashable, Any], theirs: list[list[Any]]) -> Table:
    rows = zip([["", "this row", "", "", ""], *listing.rows], [own.values(), *theirs], strict=True)
    return Table(
        [*listing.header, *map(str, own)],
        [[*row, *map(wording.cell, values)] for row, values in rows],
        [*listing.is_number, *map(pd.api.types.is_number, own.values())],
        frozenset({(0, 1)}),
    )


def left_to(count: int, noun: str, place: str, plural: str | None = None) -> Iterator[Block]:
    """Say how much of a table is not shown, and where it is."""
    if count > 0:
        more = counted(count, f"more {noun}", plural and f"more {plural}")
        yield Paragraph(f"{more} {'is' if count == 1 else 'are'} in {place}.")


def model_blocks(model: Model, context: Context, more: Iterable[Block] = ()) -> Iterator[Block]:
    """The settings in force, what was read, and each column's treatment."""
    yield Heading("The model")
    settings = f"Nearest neighbours with {wording.model_line(model)}."
    yield Paragraph(" ".join(filter(None, [settings, model.choice])))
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


def counts(values: Iterable[int]) -> list[str]:
    return [f"{value:,}" for value in values]
