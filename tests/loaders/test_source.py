import gzip
import inspect
import io
import os
import subprocess
import sys
import threading
import zipfile

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from knnframe import KnnframeError
from knnframe.loaders import count_rows, load, load_classes, place
from tests.loaders.helpers import cells

TEXT = b"a,b\n\n1,x\n2,y\n"
TABLE = {"a": [1, 2], "b": ["x", "y"]}


def test_standard_input(monkeypatch):
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(gzip.compress(TEXT))))
    assert count_rows("-") is None
    frame = load("-")
    assert cells(frame) == TABLE
    assert place(frame, 1) == "standard input, line 4"


@pytest.mark.skipif(not hasattr(os, "mkfifo"), reason="needs named pipes")
def test_a_pipe(tmp_path):
    os.mkfifo(pipe := tmp_path / "pipe")
    threading.Thread(target=pipe.write_bytes, args=[TEXT], daemon=True).start()
    assert cells(load(pipe)) == TABLE


def test_the_home_folder(write, monkeypatch):
    for name in ("HOME", "USERPROFILE"):
        monkeypatch.setenv(name, str(write(TEXT).parent))
    assert cells(load("~/t.csv")) == TABLE


@pytest.mark.parametrize("encoding", ["gbk", "utf-16", "utf-8-sig"])
def test_the_encoding_is_found_however_late_it_shows(write, small_head, encoding):
    frame = load(write("a,b\n" + "1,x\n" * 30_000 + "2,好瓜\n3,坏瓜\n", encoding=encoding))
    assert frame.shape == (30_002, 2)
    assert cells(frame.tail(3)) == {"a": [1, 2, 3], "b": ["x", "好瓜", "坏瓜"]}


@pytest.mark.parametrize("shift", range(7))
def test_utf_8_is_found_though_the_head_ends_inside_a_character(write, small_head, shift):
    frame = load(write("a" * shift + "n,k\r" + "1,好é\r" * 200))
    assert set(frame["k"]) == {"好é"}


@pytest.mark.parametrize("word", ["„groß“", "NESCAFÉ® à 2 €", "«\xa0thé\xa0»"])
def test_windows_1252_that_spells_utf_8_by_chance_is_no_mix(write, word):
    frame = load(write(f"n,k\n1,Müller\n2,{word}\n3,Genève\n", encoding="cp1252"))
    assert frame["k"][1] == word


def test_one_thread_starts_no_other(write, small_head, monkeypatch):
    monkeypatch.delattr("knnframe.threads.ThreadPoolExecutor.submit")
    monkeypatch.setattr("knnframe.loaders.columns._CELLS_A_TASK", 1)
    assert load(write("a,b\n" + "1,x\n" * 3000), threads=1).shape == (3000, 2)


def zipped():
    with zipfile.ZipFile(data := io.BytesIO(), "w") as archive:
        archive.writestr("t.csv", TEXT)
    return data.getvalue()


@pytest.mark.parametrize(
    ("content", "options", "message"),
    [
        (gzip.compress(TEXT * 50)[:-12], {}, "cut short or damaged"),
        (zipped(), {}, "Unpack a zip archive"),
        (b'[{"a": 1}]', {}, "not a table"),
        (b"<html><table>", {}, "not a table"),
        (bytes(range(256)) * 8, {}, "not a table"),
        ("1,é\n".encode() * 30_000 + b"2,\xe9\n", {}, "is not UTF-8 throughout"),
        ("1,é\n".encode() + b"2,\xe9\n", {}, "may mix two encodings"),
        (b"1,\xe9\n" * 30_000 + "2,“a”\n".encode(), {}, "may mix two encodings"),
        (TEXT.decode().encode("utf-16-le"), {}, "name its encoding"),
        (b"1,\xe9\n", {"encoding": "utf-8"}, "is not UTF-8 throughout"),
        (TEXT, {"encoding": "klingon"}, "is not an encoding"),
        (TEXT, {"sep": "::"}, "must be one ASCII character"),
        (TEXT, {"decimal": ";"}, "must be"),
        (TEXT, {"header": 3}, "must be True or False"),
        (TEXT, {"threads": 0}, "must be a whole number"),
        (TEXT, {"delimiter": ";"}, "no option delimiter in loading. Use sep"),
        (b"1," * 100_001, {}, "columns, and the limit is 100,000"),
        (b"x" * 2**25, {}, "line longer than the limit"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_bad_file_or_option_is_refused(write, content, options, message):
    with pytest.raises(KnnframeError, match=message):
        load(write(content), **options)


@pytest.mark.parametrize("function", [load, load_classes])
def test_the_signature_shows_only_real_options(function):
    assert "**" not in str(inspect.signature(function))


def test_a_missing_file_and_a_folder_are_refused(tmp_path):
    with pytest.raises(KnnframeError, match="There is no file"):
        load(tmp_path / "gone.csv")
    with pytest.raises(KnnframeError, match="load_classes"):
        load(tmp_path)


@pytest.mark.skipif(sys.platform != "linux", reason="caps the address space")
@pytest.mark.parametrize("name", ["t.csv", "t.csv.gz", "t.parquet"])
def test_a_file_too_large_for_a_memory_cap_is_refused(tmp_path, name):
    zeros = pa.table(dict.fromkeys("abcdefgh", np.zeros(10**6, np.int8)))
    if name == "t.parquet":
        pq.write_table(pa.concat_tables([zeros] * 4), tmp_path / name)
    else:
        text = b"0,0,0,0,0,0,0,0\n" * 2 * 10**6
        (tmp_path / name).write_bytes(gzip.compress(text, 1) if name.endswith("gz") else text)
    script = (
        "import resource, sys; from knnframe.loaders import load;"
        "cap = int(open('/proc/self/statm').read().split()[0]) * resource.getpagesize() + 2**28;"
        "resource.setrlimit(resource.RLIMIT_AS, (cap, cap)); load(sys.argv[1])"
    )
    run = subprocess.run(
        [sys.executable, "-c", script, tmp_path / name], capture_output=True, text=True, check=False
    )
    assert f"KnnframeError: Reading {name} would take about" in run.stderr


def test_a_plain_file_imports_no_other_formats_library():
    script = (
        "import sys; from knnframe.loaders import load; load('data/two_class_train.csv');"
        "print({'chardet', 'python_calamine', 'pyarrow.parquet'} & set(sys.modules))"
    )
    assert subprocess.check_output([sys.executable, "-c", script], text=True) == "set()\n"
