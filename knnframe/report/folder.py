"""When a new report may take a folder, and what becomes of the one that is there."""

import errno
import os
import re
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from itertools import count
from pathlib import Path

from knnframe.errors import KnnframeError, listed, option, quoted, speaks_in_flags
from knnframe.files import StrPath, explained, made
from knnframe.report import transaction
from knnframe.report.manifest import MANIFEST, POINTS, Job, Manifest, write_manifest
from knnframe.report.transaction import EARLIER

_LONGEST_NAME = 60


class ReportFolder:
    """The folder for a job's report. The job may still change until its files are written."""

    def __init__(self, path: StrPath, job: Job, overwrite: bool) -> None:
        self._path, self._job, self._overwrite = Path(path).expanduser(), job, overwrite
        self._shown = quoted(self._path, 200)
        self.kept: Path | None = None  # where another job's report was moved to

    @contextmanager
    def replaced(self, names: Iterable[str]) -> Iterator[Path]:
        """Give a place to write these files. They replace the earlier report once all are whole."""
        if "." in self._job.inputs:
            raise KnnframeError(
                f"{self._shown} is the input, and the next run would read a report there as data. "
                f"Keep the two apart: {_elsewhere()}."
            )
        with explained(self._path):
            _require_writable(self._path)
            with made(self._path), transaction.begin(self._path) as draft:
                self._check(names)
                yield draft
                # The folder may have changed during a long run.
                old = self._check(write_manifest(draft, self._job))
                keep_as = self._free_name(old.job) if old and self._keeps(old) else None
                transaction.commit(self._path, [*old.files, MANIFEST] if old else [], keep_as)
        self.kept = self._path / EARLIER / keep_as if keep_as else None

    def _check(self, names: Iterable[str]) -> Manifest | None:
        """Refuse unless these files may be written, and give the earlier report's manifest."""
        old = Manifest.read(self._path)
        ours = [MANIFEST, *old.files] if old else []
        strangers = (name for name in [*names, MANIFEST] if name not in ours)
        if taken := [name for name in strangers if os.path.lexists(self._path / name)]:
            raise KnnframeError(
                f"{self._shown} holds {listed(taken)}, which knnframe did not write and will not "
                f"replace. Move {'it' if len(taken) == 1 else 'them'}, or {_elsewhere()}."
            )
        if old and old.files and not self._overwrite:
            self._refuse_loss(old)
        for name in ours:
            _require_closed(self._path / name)
        return old

    def _keeps(self, old: Manifest) -> bool:
        is_worth_keeping = bool(old.files) and old.job != self._job and old.job.queries != POINTS
        return is_worth_keeping and not self._overwrite

    def _refuse_loss(self, old: Manifest) -> None:
        if old.job.inputs != self._job.inputs:
            paths = (self._path / str(each) for each in old.job.inputs[:1])
            named = (f", {quoted(path.resolve(), 200)}" for path in paths if os.path.lexists(path))
            problem = f"a report of another input{next(named, '')}"
        elif old.job.kind != self._job.kind:
            problem = f"a report of another kind, from {quoted(old.job.kind)}"
        elif self._keeps(old):
            return _require_writable(self._path / EARLIER)
        elif edited := old.edited(self._path):
            problem = f"a report that was changed since it was written, in {listed(edited)}"
        else:
            return None
        raise KnnframeError(
            f"{self._shown} holds {problem}. Replace it with {option('overwrite', True)}, or "
            f"{_elsewhere()}."
        )

    def _free_name(self, job: Job) -> str:
        """A name in `earlier` that is unused, or has only an untouched report of the same job."""
        stem = re.sub(r"[^\w.-]+", "_", str(job.name))[:_LONGEST_NAME].strip("._-") or "report"
        names = (stem if at == 1 else f"{stem}-{at}" for at in count(1))
        return next(name for name in names if _is_free(self._path / EARLIER / name, job))


def _is_free(place: Path, job: Job) -> bool:
    if not (kept := Manifest.read(place)):
        return not os.path.lexists(place)
    is_alone = {path.name for path in place.iterdir()} == {MANIFEST, *kept.files}
    return job.label is not None and kept.job == job and is_alone and not kept.edited(place)


def _elsewhere() -> str:
    return "choose another folder" + (f" with {option('out')}" if speaks_in_flags.get() else "")


def _require_writable(folder: Path) -> None:
    nearest = next((each for each in [folder, *folder.parents] if each.exists()), folder)
    if not nearest.is_dir():
        raise KnnframeError(
            f"{quoted(nearest, 200)} is a file, and a report needs a folder. "
            f"Move it, or {_elsewhere()}."
        )
    if not os.access(nearest, os.W_OK | os.X_OK):
        raise PermissionError(errno.EACCES, "")


def _require_closed(path: Path) -> None:
    """On Windows, a file that Excel has open can be neither opened for writing nor moved."""
    try:
        if os.access(path, os.W_OK):
            path.open("r+b").close()
    except PermissionError:
        raise KnnframeError(
            f"{quoted(path, 200)} is open in another program, such as Excel. Close it, or "
            f"{_elsewhere()}."
        ) from None
