import errno
import itertools
import os
import re
import shutil
import signal
import subprocess
import sys
from pathlib import Path

import pandas as pd
import pytest

import knnframe as kf
from knnframe.evaluation import Audit
from knnframe.report import manifest, transaction
from knnframe.report.auditing import write_audit
from knnframe.report.classification import write_run
from knnframe.report.folder import ReportFolder
from knnframe.report.manifest import MANIFEST, POINTS, Job, seen_from
from knnframe.report.writing import ReportOptions
from tests.report.reading import blobs, contents, run_of

posix_only = pytest.mark.skipif(sys.platform == "win32", reason="needs fork, limits and locks")

OLD = {"report.md": "old", "summary.json": "old", "a.csv": "old"}
NEW = {"report.md": "new", "summary.json": "new", "a.md": "new"}


def folder_for(path, inputs=("in.csv",), overwrite=False, queries=None):
    job = Job("classify", [seen_from(path, each) for each in inputs], "y", None, queries, "y-job")
    return ReportFolder(path, job, overwrite)


def put(path, files, *given, **options):
    with folder_for(path, *given, **options).replaced(files) as draft:
        for name, text in files.items():
            (draft / name).write_text(text)


def visible(path):
    return {name: data.decode() for name, data in contents(path).items() if name != MANIFEST}


def names_in(path):
    return sorted(each.name for each in path.iterdir())


def never_asked():
    pytest.fail("the work began")
    yield


def test_a_rerun_leaves_no_stale_table_and_keeps_the_users_files(tmp_path):
    (tmp_path / "notes.txt").write_text("mine")
    put(tmp_path, OLD)
    put(tmp_path, NEW)
    assert visible(tmp_path) == NEW | {"notes.txt": "mine"}
    assert all(path.is_file() and not path.is_symlink() for path in tmp_path.iterdir())


def test_the_current_folder_takes_a_report(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    put(".", OLD)
    put(".", NEW)
    assert visible(Path()) == NEW


@pytest.mark.parametrize("name", ["report.md", "neighbors.csv", MANIFEST])
def test_a_file_of_the_users_is_never_replaced(tmp_path, name):
    (tmp_path / name).write_text("mine")
    with pytest.raises(kf.KnnframeError, match=f'"{name}", which knnframe did not write'):
        write_run(run_of(blobs(), never_asked()), ReportOptions(tmp_path, overwrite=True))
    assert contents(tmp_path) == {name: b"mine"}


def test_a_file_that_appears_during_the_run_is_kept(tmp_path):
    with (
        pytest.raises(kf.KnnframeError, match="did not write"),
        folder_for(tmp_path, overwrite=True).replaced([]) as draft,
    ):
        (draft / "report.md").write_text("ours")
        (tmp_path / "report.md").write_text("mine")
    assert visible(tmp_path) == {"report.md": "mine"}


@pytest.mark.parametrize("largest_hashed", [0, 100])
def test_an_edited_report_needs_overwrite(tmp_path, monkeypatch, largest_hashed):
    monkeypatch.setattr(manifest, "_LARGEST_HASHED", largest_hashed)
    put(tmp_path, OLD)
    put(tmp_path, OLD)
    (tmp_path / "a.csv").write_text("odd")
    os.utime(tmp_path / "a.csv", (0, 0))
    with pytest.raises(kf.KnnframeError, match=r'changed since .* "a\.csv".*overwrite=True'):
        put(tmp_path, NEW)
    put(tmp_path, NEW, overwrite=True)
    assert visible(tmp_path) == NEW


def test_a_report_of_another_input_needs_overwrite(tmp_path):
    put(tmp_path, OLD, [__file__])
    with pytest.raises(kf.KnnframeError, match=re.escape(f'another input, "{__file__}"')):
        put(tmp_path, NEW, ["2025/in.csv"])
    put(tmp_path, NEW, ["2025/in.csv"], overwrite=True)
    assert visible(tmp_path) == NEW


def test_a_report_whose_files_were_deleted_is_in_nobodys_way(tmp_path):
    put(tmp_path, OLD)
    for name in OLD:
        (tmp_path / name).unlink()
    put(tmp_path, NEW, ["other.csv"])
    assert visible(tmp_path) == NEW


def write(folder, *frames, label="label", k=1, overwrite=False):
    kf.evaluate(*frames, label=label, k=k, scale="none").write(folder, overwrite=overwrite)


def kept_in(folder):
    return [contents(path) for path in sorted(folder.glob("earlier/*"))]


def test_the_same_frames_replace_their_report_and_another_table_is_refused(tmp_path):
    write(tmp_path, blobs(), blobs(rows=2))
    write(tmp_path, blobs().iloc[::-1, ::-1], blobs(rows=2), k=3)
    assert kept_in(tmp_path) == []
    with pytest.raises(kf.KnnframeError, match="another input"):
        write(tmp_path, blobs(columns="uv"))


@pytest.mark.parametrize(
    ("frames", "label"),
    [([0], "label"), ([0, 2], "label"), ([2, 1], "label"), ([0, 1], "side")],
    ids=["no test rows", "other test rows", "other training rows", "another label"],
)
def test_another_job_on_frames_keeps_the_earlier_report(tmp_path, frames, label):
    tables = [blobs(rows=n).assign(side=lambda table: table["y"] > 0) for n in (12, 6, 8)]
    write(tmp_path, *tables[:2])
    before = contents(tmp_path)
    with pytest.warns(kf.KnnframeWarning, match="report is kept in .*earlier"):
        write(tmp_path, *(tables[at] for at in frames), label=label)
    assert kept_in(tmp_path) == [before]
    write(tmp_path, *tables[:2], overwrite=True)
    assert kept_in(tmp_path) == [before]


def test_frames_with_lists_have_a_content_hash():
    hashes = [manifest.content_hash(pd.DataFrame({"x": [[1], [n]]})) for n in (2, 2, 3)]
    assert hashes[0] == hashes[1] != hashes[2]


def test_a_kept_report_gives_way_only_to_its_own_job_and_only_if_untouched(tmp_path):
    for queries in ["jan", "feb", "jan", "feb"]:
        put(tmp_path, {"a.csv": queries}, queries=queries)
    assert [files["a.csv"] for files in kept_in(tmp_path)] == [b"jan", b"feb"]
    (tmp_path / "earlier/y-job-2/a.csv").write_text("edited")
    put(tmp_path, NEW, queries="jan")
    assert [files["a.csv"] for files in kept_in(tmp_path)] == [b"jan", b"edited", b"feb"]


def test_answers_to_points_are_not_kept(tmp_path):
    put(tmp_path, OLD, queries=POINTS)
    put(tmp_path, NEW, queries="jan")
    assert kept_in(tmp_path) == []


def test_an_audit_does_not_quietly_replace_predictions(tmp_path):
    write_run(run := run_of(blobs()), ReportOptions(tmp_path))
    with pytest.raises(kf.KnnframeError, match='another kind, from "classify"'):
        write_audit(Audit(run.training, run.settings), ReportOptions(tmp_path))


def test_a_copied_project_still_owns_its_report(tmp_path):
    put(tmp_path / "a/report", OLD, [tmp_path / "a/in.csv"])
    shutil.copytree(tmp_path / "a", tmp_path / "b", copy_function=shutil.copy)
    (tmp_path / "b/report/summary.json").unlink()
    put(tmp_path / "b/report", NEW, [tmp_path / "b/in.csv"])
    assert visible(tmp_path / "b/report") == NEW


def test_a_failed_first_run_leaves_no_folder(tmp_path):
    with pytest.raises(kf.KnnframeError, match="share no class"):
        write_run(run_of(blobs(), [blobs(["p", "q"])]), ReportOptions(tmp_path / "reports/x"))
    assert not list(tmp_path.iterdir())


def test_a_file_in_the_folders_place_is_refused(tmp_path):
    (tmp_path / "file").touch()
    with pytest.raises(kf.KnnframeError, match="is a file, and a report needs a folder"):
        put(tmp_path / "file/report", NEW)


@posix_only
def test_a_second_run_is_kept_out(tmp_path):
    with folder_for(tmp_path).replaced([]) as draft:
        (draft / "report.md").write_text("first")
        with pytest.raises(kf.KnnframeError, match="Another run is writing"):
            put(tmp_path, NEW)
    assert visible(tmp_path) == {"report.md": "first"}


def is_stopped_at(step, path, sent, queries):
    """Write the new report in a child that gets a signal before its `step`-th call on a file."""
    if (child := os.fork()) == 0:
        steps, code = itertools.count(), 1

        def stop(event, _):
            if (event == "open" or event.startswith("os.")) and next(steps) == step:
                signal.raise_signal(sent)

        try:
            signal.signal(signal.SIGINT, signal.default_int_handler)
            sys.addaudithook(stop)
            put(path, NEW, queries=queries)
            code = 0
        finally:
            os._exit(code)
    return os.waitpid(child, 0)[1] != 0


@posix_only
@pytest.mark.filterwarnings("ignore:.*multi-threaded:DeprecationWarning")
@pytest.mark.parametrize("name", ["SIGKILL", "SIGINT"])
@pytest.mark.parametrize(
    ("earlier", "queries"), [(OLD, None), ({}, None), (OLD, "jan")], ids=["rerun", "first", "other"]
)
def test_a_stop_at_any_moment_leaves_one_whole_report(tmp_path, name, earlier, queries):
    mine, seen = {"notes.txt": "mine"}, []
    for step in itertools.count():
        (path := tmp_path / str(step)).mkdir()
        if earlier:
            put(path, earlier)
        before = contents(path)
        (path / "notes.txt").write_text("mine")
        if not is_stopped_at(step, path, getattr(signal, name), queries):
            break
        if name == "SIGKILL":
            with transaction.begin(path):
                pass
        seen.append(visible(path))
        assert seen[-1] in (earlier | mine, NEW | mine)
        assert set(names_in(path)) <= {*seen[-1], MANIFEST, "earlier"}
        assert kept_in(path) == ([before] if queries and seen[-1] == NEW | mine else [])
    assert earlier | mine in seen
    assert NEW | mine in seen


def test_a_file_open_in_excel_is_named_before_the_work(tmp_path, monkeypatch):
    def open_(path, mode="r", *more, real=Path.open, **options):
        if path.name == "predictions.csv" and "+" in mode:
            raise PermissionError(errno.EACCES, "in use")
        return real(path, mode, *more, **options)

    write_run(run_of(blobs()), ReportOptions(tmp_path))
    monkeypatch.setattr(Path, "open", open_)
    with pytest.raises(kf.KnnframeError, match=r'predictions\.csv" is open in another program'):
        write_run(run_of(blobs(), never_asked()), ReportOptions(tmp_path, overwrite=True))


def test_a_file_held_open_elsewhere_leaves_the_earlier_report(tmp_path, monkeypatch):
    def replace(source, target, real=Path.replace):
        if tmp_path / "summary.json" in (source, target):
            raise PermissionError(errno.EACCES, "in use")
        return real(source, target)

    put(tmp_path, OLD)
    monkeypatch.setattr(Path, "replace", replace)
    with pytest.raises(kf.KnnframeError, match=r"Could not write .*: Permission denied"):
        put(tmp_path, NEW)
    assert visible(tmp_path) == OLD
    assert names_in(tmp_path) == sorted([*OLD, MANIFEST])


FULL_DISK = """
import resource, sys
import knnframe as kf
from tests.report.reading import blobs

result = kf.evaluate(blobs(rows=2000), k=5, scale="none")
resource.setrlimit(resource.RLIMIT_FSIZE, (200_000, 200_000))
for format in ("csv", "md", "parquet"):
    try:
        result.write(sys.argv[1], format)
    except kf.KnnframeError as error:
        print(error)
"""


@posix_only
def test_a_full_disk_leaves_the_earlier_report_whole(tmp_path, pytestconfig):
    kf.evaluate(blobs(), k=1, scale="none").write(tmp_path)
    before = contents(tmp_path)
    command = [sys.executable, "-B", "-c", FULL_DISK, tmp_path]
    done = subprocess.run(command, capture_output=True, text=True, cwd=pytestconfig.rootpath)
    assert done.stdout.count("Free some space, or write somewhere else.") == 3, done.stderr
    assert contents(tmp_path) == before
    assert names_in(tmp_path) == sorted(before)
