"""`.knnframe.json`: which files of a folder are a report's, and which job wrote them."""

import json
import os
import re
import zlib
from contextlib import suppress
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any, Self

import numpy as np
import pandas as pd

from knnframe.files import StrPath

MANIFEST = ".knnframe.json"
POINTS = "points"

_LARGEST_HASHED = 1 << 23
_UNHASHABLE = (np.object_, list, dict)


@dataclass
class Job:
    """What a report is known by. Settings are no part of it."""

    kind: str
    inputs: list[str]  # paths from the report's folder; for a frame, its name or its columns' hash
    label: str | None = None  # None if it was not written down, which equals no job of today
    rows: int | None = None  # the content hash of an input that has no path
    queries: str | int | None = None  # a path, a content hash or POINTS
    name: str = field(default="", compare=False)  # tells the job to a reader


@dataclass
class Manifest:
    job: Job
    files: dict[str, str]  # each one's fingerprint

    @classmethod
    def read(cls, folder: Path) -> Self | None:
        """What the last run wrote down, less the files that are gone; None if it is not ours."""
        with suppress(OSError, ValueError, KeyError, TypeError):
            noted = json.loads((folder / MANIFEST).read_bytes())
            present = [path for path in sorted(folder.iterdir()) if path.name in noted["files"]]
            files = {path.name: noted["files"][path.name] for path in present if path.is_file()}
            job = noted.get("job") or _job_of_first_release(folder, noted["inputs"])
            return cls(Job(**{"kind": noted["kind"], "inputs": noted["inputs"]} | job), files)
        return None

    def edited(self, folder: Path) -> list[str]:
        """The files that were changed since they were written."""
        return [name for name, was in self.files.items() if _fingerprint(folder / name) != was]


def write_manifest(folder: Path, job: Job) -> list[str]:
    """Write down the folder's files as this job's, and give their names."""
    files = {path.name: _fingerprint(path) for path in sorted(folder.iterdir())}
    details = asdict(job)
    noted = {"kind": details.pop("kind"), "inputs": details.pop("inputs"), "job": details}
    (folder / MANIFEST).write_text(json.dumps(noted | {"files": files}, indent=1) + "\n", "ascii")
    return list(files)


def _job_of_first_release(folder: Path, inputs: list[str]) -> dict[str, Any]:
    """Version 0.1.0 noted no queries, and a frame's label beside its columns' hash."""
    words = []
    with suppress(OSError, ValueError, KeyError, TypeError):
        summary = json.loads((folder / "summary.json").read_bytes())
        query = re.findall(r" --query ('[^']*'|\S+)", summary["command"] or "")
        words = [str(summary["label"]), *(Path(path.strip("'")).stem for path in query)]
    inputs = [re.sub(r"(?s)^(frame \w{8}) with label .*", r"\1", each) for each in inputs]
    return {"inputs": inputs, "name": "-".join([*words, "0.1.0"])}


def seen_from(folder: StrPath, path: StrPath) -> str:
    """A file's path from the report, which holds when both are moved or cloned together."""
    start, real = (os.path.realpath(Path(each).expanduser()) for each in (folder, path))
    with suppress(ValueError):  # no relative path leads to another drive
        real = os.path.relpath(real, start)
    return Path(real).as_posix()


def columns_hash(frame: pd.DataFrame) -> str:
    """What stands for an input without a name: a frame, or standard input."""
    columns = "\0".join(sorted(map(str, frame.columns))).encode(errors="replace")
    return f"frame {zlib.crc32(columns):08x}"


def content_hash(frame: pd.DataFrame) -> int:
    """A hash of the rows and their index, in any order. It adds up over batches."""
    by_name = sorted(frame.items(), key=lambda item: str(item[0]))
    # Objects and Arrow's nested values may be lists, which pandas cannot hash.
    columns = (c.map(str) if c.dtype.type in _UNHASHABLE else c for _, c in by_name)
    plain = pd.DataFrame(dict(enumerate(column.array for column in columns)), frame.index)
    return int((pd.util.hash_pandas_object(plain).to_numpy() >> 32).sum())


def _fingerprint(path: Path) -> str:
    """Small files are known by content, which survives a copy; large ones are not read again."""
    status = path.stat()
    if status.st_size > _LARGEST_HASHED:
        return f"{status.st_size} bytes, time {status.st_mtime_ns}"
    return f"{status.st_size} bytes, crc {zlib.crc32(path.read_bytes()):08x}"
