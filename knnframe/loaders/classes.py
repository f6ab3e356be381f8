"""A file for each class, as one labelled table."""

import os
import re
from collections.abc import Hashable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import chain
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from pandas.api.types import infer_dtype, is_float_dtype, is_numeric_dtype

from knnframe.errors import KnnframeError, counted, listed, notify, option, quoted, refusing_unknown
from knnframe.loaders.folders import entries, is_table
from knnframe.loaders.frames import find_name
from knnframe.loaders.markers import names_a_label
from knnframe.loaders.options import Options, unknown_option
from knnframe.loaders.provenance import describe, has_header, notices, remember, units_of
from knnframe.loaders.source import PathLike, Source, expanded, name_of, reading
from knnframe.loaders.spelling import folded, tidy
from knnframe.loaders.tables import find_table, read_table

type Sources = PathLike | Iterable[PathLike] | Mapping[Any, PathLike]

_LABEL = "label"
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
    header : bool, optional
        Whether the files start with names.
    sep : str, optional
        The separator: one character, "tab" or "spaces".
    decimal : {".", ","}, optional
        The decimal mark.
    encoding : str, optional
        The text's encoding.
    na_values : str, list or mapping, optional
        More cells that are missing, in all columns or by column.
    sheet : str or int, optional
        Each workbook's sheet, by name or by position from 0.
    text : list of str, optional
        Columns to keep as typed, such as ids and codes.
    threads : int, optional
        The most threads to use. By default, one for each core.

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
    label = _LABEL if label is None else label
    classes, title = _find_classes(sources)
    files = [_read(source, options) for source in classes.values()]
    _check_unlabelled(files, list(classes), label)
    said: list[str] = []
    frame = pd.concat(_aligned(_without_remarks(files, said)), ignore_index=True)
    said += _labelled_shape(frame, title)
    for notice in said:
        notify(notice)
    codes = np.repeat(np.arange(len(files)), [len(file.frame) for file in files])
    frame[label] = pd.Categorical.from_codes(codes, pd.Index(list(classes)))
    frame.index = pd.Index(pa.chunked_array([file.ids() for file in files]).to_pandas())
    choices = "; ".join(list(dict.fromkeys(describe(file.frame) or "" for file in files))[:3])
    return remember(
        frame,
        name=title,
        header=any(file.is_named for file in files),
        choices=f"{counted(len(files), 'class file')}: {choices}",
        notices=[notice for file in files for notice in notices(file.frame)] + said,
        units={name: unit for file in files for name, unit in units_of(file.frame).items()},
        classes=True,
    )


@dataclass(frozen=True)
class _ClassFile:
    name: str
    frame: pd.DataFrame
    lines: np.ndarray
    is_named: bool

    def ids(self) -> pa.Array:
        return pc.binary_join_element_wise(self.name, pa.array(self.lines).cast(pa.string()), ":")


def _read(source: Source, options: Options) -> _ClassFile:
    frame, lines = read_table(source, options, "feature")
    return _ClassFile(source.name, frame, lines, has_header(frame))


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
                "Rename one; or, to classify one by the other, give that one to --query."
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


def _check_unlabelled(files: list[_ClassFile], classes: list[Hashable], label: Hashable) -> None:
    """Refuse tables that hold their own classes, which the files' names would overrule."""
    stems = [stem(file.name).lower() for file in files]
    are_splits = any(map(_names_training, stems)) and any(map(_names_queries, stems))
    for file, own_class in zip(files, classes, strict=True):
        for name, column in file.frame.items():
            named = folded(name) == folded(label) or names_a_label(name)
            first = column.iloc[0]
            is_own_class = isinstance(first, str) and folded(first) == folded(own_class)
            if named or ((are_splits or is_own_class) and _looks_like_classes(column)):
                raise KnnframeError(
                    f"{file.name} seems to have a label column of its own, {quoted(name)}, but "
                    f"several files are read as one class each ({listed(classes, 4)}). To classify "
                    "one file by another, name the labelled file alone and give the other to "
                    f"--query. If they are classes, choose the features with {option('columns')}."
                )


def _looks_like_classes(column: pd.Series) -> bool:
    return not is_float_dtype(column) and column.nunique() < len(column)


def _labelled_shape(frame: pd.DataFrame, title: str) -> Iterator[str]:
    """Give notice of the shape that a labelled table has: numbers, then one column of words."""
    *others, last = (column for _, column in frame.items())
    is_wordy = bool(others) and infer_dtype(last) == "string" and all(map(is_numeric_dtype, others))
    if is_wordy and 2 * last.nunique() <= len(last):
        yield (
            f"In {title}, each file is a class and the column {quoted(last.name)} is a feature. If "
            "that column is the label, name one file alone and give the other to --query."
        )


def _without_remarks(files: list[_ClassFile], said: list[str]) -> list[_ClassFile]:
    """Drop a column of remarks that not every file has: text that is constant or mostly empty."""
    if not all(file.is_named for file in files):
        return files
    shared = set.intersection(*({folded(name) for name in file.frame} for file in files))
    kept = []
    for file in files:
        own = (file.frame[name] for name in file.frame if folded(name) not in shared)
        if remarks := [column.name for column in own if _is_remark(column)]:
            said.append(f"{file.name}: {listed(remarks)} is skipped, as other class files lack it.")
        kept.append(replace(file, frame=file.frame.drop(columns=remarks)) if remarks else file)
    return kept


def _is_remark(column: pd.Series) -> bool:
    is_constant = infer_dtype(column) == "string" and column.nunique() == 1 < len(column)
    return is_constant or 2 * column.count() < len(column)


def _aligned(files: list[_ClassFile]) -> list[pd.DataFrame]:
    """Give every file the same columns: by name if it has a header, else by position."""
    model = next((file for file in files if file.is_named), files[0])
    frames = [_with_columns_of(model, file) for file in files]
    for name in model.frame.columns:
        columns = (frame[name] for frame in frames)
        words = [column for column in columns if not is_numeric_dtype(column) and column.count()]
        # A column that is text in some files is so in all, as it would be in one table.
        if words and all(infer_dtype(column) == "string" for column in words):
            for frame in frames:
                if is_numeric_dtype(frame[name]):
                    frame[name] = pa.array(frame[name]).cast(pa.string()).to_pandas().array
    return frames


def _with_columns_of(model: _ClassFile, file: _ClassFile) -> pd.DataFrame:
    names, frame = model.frame.columns, file.frame
    if not file.is_named and frame.shape[1] != len(names):
        raise KnnframeError(
            f"{file.name} has {counted(frame.shape[1], 'column')}, but {model.name} has "
            f"{len(names):,}. Class files need the same columns. If one holds labelled rows and "
            "the other rows to classify, name the first alone and give the other to --query."
        )
    if not file.is_named or frame.columns.equals(names):
        return frame.set_axis(names, axis=1)
    found = [find_name(name, dict(enumerate(frame.columns))) for name in names]
    if None in found or not len(set(found)) == len(found) == frame.shape[1]:
        raise KnnframeError(
            f"{file.name} has the columns {listed(frame.columns)}, but {model.name} has "
            f"{listed(names)}. Make the headers agree, or choose or rename the columns with "
            f"{option('columns')}. To classify one file by another, give that one to --query."
        )
    return frame.iloc[:, found].set_axis(names, axis=1)
