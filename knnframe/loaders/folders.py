"""Whether a folder is one table in parts or a file for each class, and what it holds."""

import re
from pathlib import Path
from urllib.parse import unquote

import pyarrow as pa
lazy import pyarrow.dataset as ds

from knnframe.loaders.source import PathLike, expanded, reading

#: The names that Spark, Dask, Arrow, DuckDB, Polars, Hive and Redshift give to a table's parts.
_PART_NAME = re.compile(
    r"(?i)^(?:part|chunk|shard|batch|data)[-_. ]?\d|_part_\d|0\d{4}|[0-9a-f]{16}"
)
_NOT_DATA = re.compile(r"[._]|~\$|(?:readme|licen[cs]e)(?:\.\w+)?$|thumbs\.db$|desktop\.ini$", re.I)


def is_table(path: PathLike) -> bool:
    """Whether a path is one table: a file, or a folder of Parquet parts. Otherwise it has classes.

    Parquet files are parts if they are named as programs name parts, if any lie in sub-folders, or
    in a folder called `*.parquet`. So `cats.parquet` and `dogs.parquet` are classes.
    """
    folder = expanded(path).absolute()
    if not folder.is_dir() or is_delta_table(folder):
        return True
    with reading(str(path)):
        own = [entry for entry in entries(folder) if entry.is_file()]
        if not all(map(_is_parquet, own)):
            return False
        files = parts(folder)
        if not files or not all(map(_is_parquet, files)):
            return False
    has_part_names = all(_PART_NAME.search(file.name) for file in own)
    return has_part_names or len(own) < len(files) or folder.suffix.lower() in (".parquet", ".pq")


def is_delta_table(folder: Path) -> bool:
    """Whether a log says which of a folder's files still count."""
    return (folder / "_delta_log").is_dir()


def entries(folder: Path) -> list[Path]:
    """What a folder holds, without its README, hidden files and programs' own files."""
    # Paths sort without regard to letter case on Windows, and names alike everywhere.
    names = sorted(entry.name for entry in folder.iterdir())
    return [folder / name for name in names if not _NOT_DATA.match(name)]


def parts(folder: Path) -> dict[Path, dict[str, str | None]]:
    """The files under a folder, part 2 before part 10, each with its `key=value` folders."""
    names = (path.name.partition("=")[0] for path in sorted(folder.rglob("*=*/"), key=_natural))
    keys = pa.schema(dict.fromkeys(map(unquote, names), pa.string()))
    dataset = ds.dataset(folder, keys, partitioning=ds.partitioning(keys, flavor="hive"))
    found = {Path(part.path): part.partition_expression for part in dataset.get_fragments()}
    files = sorted((file for file in found if not _NOT_DATA.match(file.name)), key=_natural)
    return {file: ds.get_partition_keys(found[file]) for file in files}


def _natural(path: Path) -> list[str]:
    return [re.sub(r"\d+", lambda digits: digits[0].zfill(20), name) for name in path.parts]


def _is_parquet(file: Path) -> bool:
    if file.suffix.lower() in (".parquet", ".pq"):
        return True
    with file.open("rb") as stream:
        return stream.read(4) == b"PAR1"
