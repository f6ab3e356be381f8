"""The model file: the training rows as Parquet, and all else in its metadata."""

import os
import zlib
from dataclasses import replace
from pathlib import Path
from typing import Any

import pyarrow as pa
import pyarrow.parquet as pq

from knnframe.classifier.fitted import Fitted
from knnframe.classifier.stored_rows import read_frame, to_table
from knnframe.classifier.stored_values import UnknownType, from_json, to_json
from knnframe.errors import KnnframeError, option, quoted, speaks_in_flags
from knnframe.features import Training
from knnframe.files import StrPath, replacing, require_new
from knnframe.loaders.provenance import reading_of, remember
from knnframe.version import __version__

FORMAT_VERSION = 1

_VERSION, _RELEASE, _MODEL, _CHECKSUM = (
    b"knnframe." + name for name in (b"format", b"release", b"model", b"checksum")
)
_PARQUET = b"PAR1"
#: The checksum is this mark and eight hexadecimal digits, which cover every other byte.
_CRC, _DIGITS = b"crc32:", 8
_FACTS = ("n_unlabelled", "table_columns", "ids_are_unique", "class_sizes", "is_complete")
_STATISTICS = ("rarest_class", "n_missing", "extremes", "moments")


def save(fitted: Fitted, path: StrPath, overwrite: bool) -> None:
    """Write the file whole, or leave what was there."""
    require_new(path, overwrite)
    training = fitted.training.stripped(fitted.settings.keep)
    try:
        table, notes = to_table(training.frame)
        model = to_json(_description(fitted, training) | {"rows": notes})
        with replacing(path) as draft:
            _write(table, model, draft)
    except (UnknownType, pa.ArrowNotImplementedError, pa.ArrowTypeError) as error:
        raise KnnframeError(
            f"A model file cannot hold one of this table's types ({error}). Convert those values "
            f"to text or numbers, or take their column out of {option('keep')}, and fit again."
        ) from error


def _description(fitted: Fitted, training: Training) -> dict[str, Any]:
    facts = {name: getattr(training, name) for name in (*_FACTS, *_STATISTICS)}
    return {
        "settings": fitted.settings,
        "schema": training.schema,
        "choice": fitted.choice,
        "known": facts | training.medians(),
        "excerpted": training.excerpted,
        "reading": reading_of(training.frame),
    }


def _write(table: pa.Table, model: str, path: Path) -> None:
    with path.open("r+b") as file:
        with pq.ParquetWriter(file, table.schema) as writer:
            writer.write_table(table)
            blank = _CRC + b"0" * _DIGITS
            writer.add_key_value_metadata(
                {_VERSION: str(FORMAT_VERSION), _RELEASE: __version__, _MODEL: model}
                | {_CHECKSUM: blank}
            )
        file.flush()
        with pa.memory_map(str(path)) as mapped:
            place, digits = _checksum(mapped.read_buffer())
        file.seek(place)
        file.write(digits)
        file.flush()
        os.fsync(file.fileno())


def _checksum(content: pa.Buffer) -> tuple[int, bytes]:
    """Where the checksum's digits stand, and what they should be."""
    footer = _footer(content)
    mark = footer.index(_CRC, footer.rindex(_CHECKSUM))
    place = len(content) - len(footer) + mark + len(_CRC)
    return place, b"%08x" % zlib.crc32(content[place + _DIGITS :], zlib.crc32(content[:place]))


def _footer(content: pa.Buffer) -> bytes:
    """Parquet ends in its metadata, four bytes of their length, and its mark."""
    length = int.from_bytes(content[-8:-4].to_pybytes(), "little")
    return content[-(length + 8) :].to_pybytes()


def is_meant_as_model(path: StrPath, has_label: bool) -> bool:
    """A Parquet file is trained on only if its label is named, and never if it is a model."""
    if not Path(path).expanduser().is_file():
        return False
    content = _content(path)
    return _has_mark(content) and (not has_label or _has_our_keys(content))


def _has_mark(content: pa.Buffer) -> bool:
    """Whether a file starts or ends as Parquet does."""
    return _PARQUET in (content[:4].to_pybytes(), content[-4:].to_pybytes())


def _has_our_keys(content: pa.Buffer) -> bool:
    footer = _footer(content)
    return _MODEL in footer or _CHECKSUM in footer


def load(path: StrPath, threads: int | None = None) -> Fitted:
    """Read a model file, or say why not. `threads` takes the place of the stored setting."""
    content, name = _content(path), quoted(path, 200)
    if not _has_mark(content):
        raise _foreign(name)
    try:
        return _fitted(content, _verified(content, name), threads)
    except UnknownType as error:
        raise _newer(name, f"it holds a {quoted(error)}") from error
    except KnnframeError:
        raise
    except (OSError, ValueError, LookupError, TypeError, pa.ArrowException) as error:
        raise _damaged(name) from error


def _content(path: StrPath) -> pa.Buffer:
    if not isinstance(path, str | os.PathLike):
        raise KnnframeError(f"A model file's path is needed here, not a {type(path).__name__}.")
    try:
        # Python's own open gives the plainer reasons, as for a folder.
        with (file := Path(path).expanduser()).open("rb"), pa.memory_map(str(file)) as mapped:
            return mapped.read_buffer()
    except OSError as error:
        cause = error.strerror or error
        raise KnnframeError(f"Could not read {quoted(path, 200)}: {cause}.") from error


def _verified(content: pa.Buffer, name: str) -> dict[str, Any]:
    metadata = pq.read_metadata(content).metadata or {}
    if not _has_our_keys(content):
        raise _foreign(name)
    if (version := int(metadata[_VERSION])) > FORMAT_VERSION:
        raise _newer(name, f"its format is version {version}, and this reads {FORMAT_VERSION}")
    if metadata[_CHECKSUM] != _CRC + _checksum(content)[1]:
        raise _damaged(name)
    return from_json(metadata[_MODEL])


def _fitted(content: pa.Buffer, model: dict[str, Any], threads: int | None) -> Fitted:
    schema, settings = model["schema"], model["settings"]
    settings = replace(settings, threads=threads or settings.threads)
    categories = [each.name for each in schema.columns if each.n_levels]
    frame, coded = read_frame(content, model["rows"], {schema.label, *categories})
    values = schema.encode(coded, settings.threads).values
    labels = schema.classes.codes(coded[schema.label])
    remember(frame, **model["reading"])
    training = Training(
        schema, frame, None, values, labels, known=model["known"], excerpted=model["excerpted"]
    )
    return Fitted(training, settings, model["choice"])


def _foreign(name: str) -> KnnframeError:
    return KnnframeError(
        f"{name} is not a knnframe model. Make one with Model.save or `knnframe fit`."
        + f" To train on it instead, give {option('label')}." * speaks_in_flags.get()
    )


def _damaged(name: str) -> KnnframeError:
    return KnnframeError(
        f"{name} is damaged: it is not as it was saved. Restore a copy, or fit the model again."
    )


def _newer(name: str, sign: str) -> KnnframeError:
    return KnnframeError(
        f"{name} was saved by a newer knnframe than {__version__}: {sign}. Upgrade knnframe."
    )
