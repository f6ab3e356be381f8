"""A file for each class, as one labelled table."""

import os
import re
from collections.abc import Hashable, Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from itertools import chain
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
from pandas.api.types import infer_dtype, is_float_dtype, is_numeric_dtype

from knnframe.errors import KnnframeError, counted, listed, notify, option, quoted, refusing_unknown
from knnframe.loaders.folders import entries, is_table
from knnframe.loaders.frames import respellings
from knnframe.loaders.markers import names_a_label
from knnframe.loaders.options import Options, unknown_option
from knnframe.loaders.provenance import (
    describe,
    has_header,
    notices,
    remember,
    source_name,
    units_of,
)
from knnframe.loaders.source import PathLike, Source, expanded, name_of, reading
from knnframe.loaders.tables import find_table, read_table
from knnframe.loaders.text import folded, tidy

type Sources = PathLike | Iterable[PathLike] | Mapping[Any, PathLike]

_USE_QUERY = "To classify one file by another, name one alone and give the other to --query."
_names_training = re.compile(r"(?:^|[^a-z])train(?:ing)?(?:[^a-z]|set|data|$)").search
_names_queries = re.compile(
    r"(?:^|[^a-z])(?:test|valid|quer[yi]|new|unlabel|unknown|holdout|dev)"
).search


@refusing_unknown(unknown_option)
def load_classes(
    sources: Sources,
    columns: Sequence[Hashable] | None = None,
    *,
    label: Hashable | None = None,
    header: bool | None = None,
    sep: str | None = None,
    decimal: str | None = None,
    encoding: str | None = None,
    na_values: Any = None,
    sheet: str | int | None = None,
    text: Iterable[Hashable] | None = None,
    threads: int | None = None,
) -> pd.DataFrame:
    """Read a file for each class, as one labelled table.

    Parameters
    ----------
    sources : path, list of paths or mapping
        A folder of class files, the files, or `{class: path}`. Without a mapping, a file's stem
        is its class.
    columns : list of str, optional
        Names for the columns; or, if the headers have them all, the columns to keep.
    label : str, default "label"
        The name of the new column of classes.
    header, sep, decimal, encoding, na_values, sheet, text, threads : optional
        As in `load`, for each file.

    Returns
    -------
    DataFrame
        The features and a categorical label, indexed by file and line.

    Examples
    --------
    >>> goods = load_classes("data/products", columns=["price", "rating"])
    >>> goods.loc["零食.txt:2"].to_dict()
    {'price': 1.0, 'rating': 20, 'label': '零食'}
    """
    options = Options(
        None, columns, header, sep, decimal, encoding, na_values, sheet, text, threads
    )
    label = "label" if label is None else label
    classes, title = _find_classes(sources)
    files = [_read(source, options) for source in classes.values()]
    _check_unlabelled(files, list(classes), label)
    said: list[str] = []
    frame = pd.concat(_aligned(list(_without_remarks(files, said))))
    said += _labelled_shape(frame, title)
    for notice in said:
        notify(notice)
    codes = np.repeat(np.arange(len(files)), list(map(len, files)))
    frame[label] = pd.Categorical.from_codes(codes, pd.Index(list(classes)))
    choices = "; ".join(list(dict.fromkeys(describe(file) or "" for file in files))[:3])
    return remember(
        frame,
        name=title,
        header=any(map(has_header, files)),
        choices=f"{counted(len(files), 'class file')}: {choices}",
        notices=[notice for file in files for notice in notices(file)] + said,
        units={name: unit for file in files for name, unit in units_of(file).items()},
        classes=True,
    )


def _read(source: Source, options: Options) -> pd.DataFrame:
    frame, lines = read_table(source, options, "feature")
    return frame.set_axis(f"{source.name}:" + pd.Index(pa.array(lines).cast(pa.string()), "str"))


def _find_classes(sources: Sources) -> tuple[dict[Hashable, Source], str]:
    """Find each class's file, and a name for them all."""
    title = None
    if isinstance(sources, str | os.PathLike):
        title, sources = name_of(expanded(sources)), _files_in(sources)
    if isinstance(sources, Mapping):
        names, files = list(sources), [find_table(path) for path in sources.values()]
    else:
        paths = ([given] if is_table(given) else _files_in(given) for given in sources)
        files = [find_table(path) for path in chain.from_iterable(paths)]
        names = [stem(file.name) for file in files]
    if not files:
        raise KnnframeError(
            f"There are no class files in {title or 'the list'}. Give a file for each class."
        )
    if title and all(re.match(r"part[-._]\d|.*_part_\d|\w+=", file.name) for file in files):
        raise KnnframeError(
            f"{title} holds the parts of one table, not a file for each class. "
            "Read Parquet parts with load, and join other parts into one file."
        )
    seen: dict[Hashable, Source] = {}
    for name, file in zip(names, files, strict=True):
        if seen.setdefault(name, file) is not file:
            raise KnnframeError(
                f"{seen[name].path} and {file.path} would both be the class {quoted(name)}. "
                f"Rename one. {_USE_QUERY}"
            )
    if len({file.name for file in files}) < len(files):
        files = [
            replace(file, name=f"{name}/{file.name}")
            for name, file in zip(names, files, strict=True)
        ]
    title = title or ", ".join([file.name for file in files[:3]] + ["..."] * (len(files) > 3))
    return dict(zip(names, files, strict=True)), title


def _files_in(path: PathLike) -> Sequence[PathLike]:
    with reading(str(path)):
        folder = expanded(path)
        return list(filter(is_table, entries(folder))) if folder.is_dir() else [path]


def stem(name: str) -> str:
    """A file's name without its extension and that of its compression."""
    return tidy(Path(re.sub(r"(?i)\.(?:gz|bz2|xz|zst|zip)$", "", name)).stem)


def _check_unlabelled(files: list[pd.DataFrame], classes: list[Hashable], label: Hashable) -> None:
    """Refuse tables that hold their own classes, which the files' names would overrule."""
    stems = [stem(source_name(file) or "").lower() for file in files]
    are_splits = any(map(_names_training, stems)) and any(map(_names_queries, stems))
    for file, own_class in zip(files, classes, strict=True):
        for name, column in file.items():
            first = column.iloc[0]
            is_own_class = isinstance(first, str) and folded(first) == folded(own_class)
            is_suspect = are_splits or is_own_class
            repeats = is_suspect and not is_float_dtype(column) and column.nunique() < len(column)
            if repeats or folded(name) == folded(label) or names_a_label(name):
                raise KnnframeError(
                    f"{source_name(file)} seems to have a label column of its own, {quoted(name)}, "
                    f"but several files are read as one class each ({listed(classes, 4)}). If they "
                    f"are classes, choose the features with {option('columns')}. {_USE_QUERY}"
                )


def _labelled_shape(frame: pd.DataFrame, title: str) -> Iterator[str]:
    """Give notice of the shape that a labelled table has: numbers, then one column of words."""
    *others, last = (column for _, column in frame.items())
    is_wordy = bool(others) and infer_dtype(last) == "string" and all(map(is_numeric_dtype, others))
    if is_wordy and 2 * last.nunique() <= len(last):
        yield (
            f"In {title}, each file is a class and the column {quoted(last.name)} is a feature. If "
            "that column is the label, name one file alone and give the other to --query."
        )


def _without_remarks(files: list[pd.DataFrame], said: list[str]) -> Iterator[pd.DataFrame]:
    """Drop a column of remarks that not every file has: text that is constant or mostly empty."""
    shared = set.intersection(*(set(map(folded, file.columns)) for file in files))
    are_named = all(map(has_header, files))
    for file in files:
        own = (name for name in file.columns if are_named and folded(name) not in shared)
        if remarks := [name for name in own if _is_remark(file[name])]:
            said.append(f"{source_name(file)}: {listed(remarks)} is skipped, as others lack it.")
        yield file.drop(columns=remarks)


def _is_remark(column: pd.Series) -> bool:
    is_constant = infer_dtype(column) == "string" and column.nunique() == 1 < len(column)
    return is_constant or 2 * column.count() < len(column)


def _aligned(files: list[pd.DataFrame]) -> list[pd.DataFrame]:
    """Give every file the same columns, each of one kind."""
    model = next(filter(has_header, files), files[0])
    files = [_with_columns_of(model, file) for file in files]
    for name in model.columns:
        # A column that is text in some files is so in all, as it would be in one table.
        if any(file[name].dtype == "str" and file[name].count() for file in files):
            for file in (file for file in files if is_numeric_dtype(file[name])):
                file[name] = pa.array(file[name]).cast(pa.string()).to_pandas().array
    return files


def _with_columns_of(model: pd.DataFrame, file: pd.DataFrame) -> pd.DataFrame:
    """Match columns by name if the file has a header, else by position."""
    names, width = model.columns, len(file.columns)
    if has_header(file):
        renamed = file.rename(columns=respellings(file.columns, names))
        if set(renamed.columns) == set(names):
            return renamed
        raise KnnframeError(
            f"{source_name(file)} has the columns {listed(file.columns)}, but {source_name(model)} "
            f"has {listed(names)}. Make the headers agree, or choose or rename the columns with "
            f"{option('columns')}. {_USE_QUERY}"
        )
    if width != len(names):
        raise KnnframeError(
            f"{source_name(file)} has {counted(width, 'column')}, but {source_name(model)} has "
            f"{len(names):,}. Class files need the same columns. {_USE_QUERY}"
        )
    return file.set_axis(names, axis=1)
