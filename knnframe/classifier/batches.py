"""Queries that come as one table, or as a stream of tables that count as one."""

from collections.abc import Iterable, Iterator
from itertools import chain, islice
from typing import Any, NamedTuple

from knnframe.classifier.fitted import Fitted
from knnframe.errors import notify
from knnframe.features import Oddities, Queries, Training, read_queries


class QueryBatch(NamedTuple):
    """One table of a stream."""

    queries: Queries
    first_row: int  # how many queries came before
    ids_may_repeat: bool  # the same for the whole stream, since a table cannot gain columns midway

    @classmethod
    def of_own_rows(cls, training: Training) -> QueryBatch:
        """Every training row, as a query that is not its own neighbour."""
        return cls(Queries.leaving_out(training), 0, not training.ids_are_unique)


def read_batches(
    frames: Iterable[Any], fitted: Fitted, oddities: Oddities, *, is_one_file: bool
) -> Iterator[QueryBatch]:
    """Encode each table, and let go of it before the next.

    Only a file is read ahead, to tell whether its ids are unique. A user's stream may repeat any
    id, wait for its next table, or fill the same one again.
    """
    later, first_row, may_repeat = iter(frames), 0, True
    ahead = list(islice(later, 2)) if is_one_file else []
    for data in chain((ahead.pop(0) for _ in range(len(ahead))), later):
        queries = read_queries(data, fitted.training, oddities, fitted.settings.threads)
        if is_one_file and first_row == 0:
            may_repeat = queries.ids_may_repeat(has_later_batch=bool(ahead))
        yield QueryBatch(queries, first_row, may_repeat)
        first_row += len(queries)


def announced_batches(
    frames: Iterable[Any], fitted: Fitted, *, is_one_file: bool = False
) -> Iterator[QueryBatch]:
    """`read_batches`, which at the end says what was odd about them all."""
    oddities = Oddities()
    yield from read_batches(frames, fitted, oddities, is_one_file=is_one_file)
    notify(*oddities.notices())


def announced_queries(data: Any, fitted: Fitted) -> Queries:
    """Encode queries in any accepted form, and say what is odd about them."""
    oddities = Oddities()
    queries = read_queries(data, fitted.training, oddities, fitted.settings.threads)
    notify(*oddities.notices())
    return queries


def file_layout(training: Training) -> dict[str, Any]:
    """How `loaders.stream_queries` is to read a file of queries."""
    like, schema = training.frame, training.schema
    if lacking := [name for name in training.table_columns if name not in like.columns]:
        # A file without a header may have the columns that a stored model left behind.
        like = like.reindex(columns=training.table_columns).astype(dict.fromkeys(lacking, "str"))
    return {"like": like, "label": schema.label, "features": schema.sources}
