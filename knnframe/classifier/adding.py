"""More labelled rows for a fitted classifier, under the distance that it already has."""

from collections.abc import Hashable
from contextlib import suppress
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from knnframe.classifier.fitted import Fitted
from knnframe.errors import counted, no_such_column, notify, quoted
from knnframe.features import Levels, Schema, Training
from knnframe.features.column import Column
from knnframe.features.encoders import CategoryEncoder
from knnframe.features.frames import as_frame, as_query_frame, name_of
from knnframe.features.label import read_classes
from knnframe.features.levels import MISSING, UNSEEN

_CAST_FAILURES = TypeError, ValueError, OverflowError, NotImplementedError


def with_rows(fitted: Fitted, data: Any) -> Fitted:
    """The same choices, scale and fills, with these rows after the others."""
    old = fitted.training.stripped(fitted.training.frame.columns.tolist())
    given = as_frame(as_query_frame(data, old.frame.columns))
    labelled = _labelled(given, old.schema)
    if len(labelled) == 0:
        return fitted
    n_rows = len(old) + old.n_unlabelled
    frame = _joined(old.frame, _aligned(given.iloc[labelled], old), len(labelled))
    if old.schema.id is None:
        frame.index = old.frame.index.append(_ids(given.index, old.frame.index, n_rows)[labelled])
    classes, labels = read_classes(frame, old.schema.label)
    categories = {name: frame[name] for name in _categories(old.schema)}
    schema = replace(old.schema.with_categories(categories), classes=classes)
    n_unlabelled = old.n_unlabelled + len(given) - len(labelled)
    positions = np.append(old.table_rows(old.positions), n_rows + labelled)
    known = {"n_unlabelled": n_unlabelled, "table_columns": old.table_columns} | old.medians()
    if len(classes) == len(old.schema.classes):
        # A threshold goes on cutting the same class, even if that is no longer the rarer.
        known["rarest_class"] = old.rarest_class
    training = Training(
        schema,
        frame,
        None,
        schema.encode(frame, fitted.settings.threads).values,
        labels,
        known=known,
        excerpted=positions if n_unlabelled else None,
    )
    choice = fitted.choice
    if scores := choice.scaling.scores:
        scaling = replace(choice.scaling, scores=scores.recoded(old.filled, training.filled))
        choice = replace(choice, scaling=scaling)
    return replace(fitted, training=training, choice=choice)


def _labelled(rows: pd.DataFrame, schema: Schema) -> np.ndarray:
    """Where the rows that have a label stand."""
    for name in (schema.label, schema.id, *schema.sources):
        if name is not None and schema.find(rows, name) is None:
            raise no_such_column(name, rows.columns, name_of(rows, "the rows to add"))
    is_labelled = schema.classes.codes(schema.column(rows, schema.label).cells) != MISSING
    if n_aside := int((~is_labelled).sum()):
        notify(f"Set aside {counted(n_aside, 'row')} with an empty {quoted(schema.label)}.")
    return np.flatnonzero(is_labelled)


def _categories(schema: Schema) -> dict[Hashable, CategoryEncoder]:
    return {each.name: each for each in schema.columns if isinstance(each, CategoryEncoder)}


def _aligned(rows: pd.DataFrame, old: Training) -> dict[Hashable, pd.Series]:
    """The columns under training's column names, with its spelling of classes and categories."""
    schema = old.schema
    # A bad cell is refused here, where its place in the user's file is still known.
    schema.encode(rows)
    found = {name: schema.find(rows, name) for name in old.frame.columns}
    columns = {name: rows[its] for name, its in found.items() if its is not None}
    columns[schema.label] = _respelled(columns[schema.label], schema.classes)
    for name, encoder in _categories(schema).items():
        if encoder.ordered and (is_new := encoder.levels.codes(columns[name]) == UNSEEN).any():
            raise Column(rows, found[name]).refusal(
                is_new, "has no place among the ordered categories. Fit anew on all the rows."
            )
        columns[name] = _respelled(columns[name], encoder.levels)
    return columns


def _respelled(cells: pd.Series, levels: Levels) -> pd.Series:
    codes, spelled = levels.codes(cells), cells.to_numpy(object, copy=True)
    spelled[codes == MISSING] = None
    spelled[codes >= 0] = levels.values.astype(object).to_numpy()[codes[codes >= 0]]
    return pd.Series(spelled, dtype=object)


def _joined(old: pd.DataFrame, new: dict[Hashable, pd.Series], n_new: int) -> pd.DataFrame:
    """The old rows and then the new, in which a column that is no feature may be absent."""
    columns = [
        _appended(cells, new[name] if name in new else cells.iloc[:0].reindex(range(n_new)))
        for name, cells in old.reset_index(drop=True).items()
    ]
    frame = pd.DataFrame(dict(enumerate(columns)), copy=False).set_axis(old.columns, axis="columns")
    frame.attrs = old.attrs
    return frame


def _appended(old: pd.Series, new: pd.Series) -> pd.Series:
    """One column in the old cells' dtype, unless that would change a new cell."""
    if isinstance(old.dtype, pd.CategoricalDtype):
        present = new.dropna().astype(object)
        old = old.cat.add_categories(present[~present.isin(old.cat.categories)].unique().tolist())
    if new.dtype != old.dtype:
        new = new.astype(object)
        with suppress(*_CAST_FAILURES), np.errstate(all="ignore"):
            cast, is_present = new.astype(old.dtype), new.notna()
            if (
                cast.notna().equals(is_present)
                and cast[is_present].tolist() == new.dropna().tolist()
            ):
                return pd.concat([old, cast], ignore_index=True)
        new = new.infer_objects()
    return pd.concat([old, new], ignore_index=True)


def _ids(new: pd.Index, old: pd.Index, n_rows: int) -> pd.Index:
    """Rows that are merely numbered from 0, as the old ones are, go on from the last of those."""
    is_numbered = isinstance(new, pd.RangeIndex) and new.start == 0 and new.name is None
    if not (is_numbered and old.dtype.kind in "iu" and old.isin(new).any()):
        return new
    first = max(n_rows, int(old.max()) + 1)
    return pd.RangeIndex(first, first + len(new), name=old.name)
