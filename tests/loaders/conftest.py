import pytest

from knnframe.loaders import delimited, queries


@pytest.fixture
def write(tmp_path):
    """Write a file with exactly the given text or bytes."""

    def write(content, name="t.csv", encoding="utf-8"):
        path = tmp_path / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content if isinstance(content, bytes) else content.encode(encoding))
        return path

    return write


@pytest.fixture
def small_head(monkeypatch):
    """Make a few hundred rows count as a large file, whose head is only a part of it."""
    monkeypatch.setattr(delimited, "_HEAD_BYTES", 256)
    monkeypatch.setattr(delimited, "_BLOCK_BYTES", 2048)


@pytest.fixture
def batch_rows(monkeypatch, small_head):
    return lambda rows: monkeypatch.setattr(queries, "BATCH_ROWS", rows)
