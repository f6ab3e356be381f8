"""Imports point down the list of layers only, and each heavy library stays where it belongs."""

import ast
import subprocess
import sys
from pathlib import Path

import pytest

PACKAGE = Path(__file__).parents[1] / "knnframe"
LAYERS = ["cli", "report", "evaluation", "classifier", "features", "search", "loaders"]
ADAPTERS = ["sklearn", "dask"]
SHARED = ["allocator", "dispatch", "limits", "threads", "settings", "errors", "version"]
ENTRANCES = ["__init__", "__main__"]


def imports_of(path):
    """The dotted names that a file imports anywhere, inside functions too."""
    package = path.relative_to(PACKAGE.parent).parent.parts
    for node in ast.walk(ast.parse(path.read_text("utf-8"))):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            base = package[: len(package) + 1 - node.level] if node.level else ()
            for alias in node.names:
                yield ".".join(filter(None, [*base, node.module, alias.name]))


@pytest.fixture(scope="module")
def imports():
    """What each top-level part of the package imports."""
    found = {}
    for path in PACKAGE.rglob("*.py"):
        part = path.relative_to(PACKAGE).parts[0].removesuffix(".py")
        found.setdefault(part, set()).update(imports_of(path))
    return found


def parts_among(names):
    inner = {name.split(".")[1] for name in names if name.startswith("knnframe.")}
    return inner & {*LAYERS, *ADAPTERS, *SHARED}


def test_every_part_has_its_place(imports):
    assert set(imports) <= {*LAYERS, *ADAPTERS, *SHARED, *ENTRANCES}


@pytest.mark.parametrize("part", LAYERS + SHARED)
def test_imports_point_down(imports, part):
    order = LAYERS + SHARED
    allowed = order[order.index(part) :] + ["dask"] * (part == "cli")
    assert parts_among(imports[part]) <= set(allowed)


def test_the_search_and_the_loaders_know_nothing_of_each_other(imports):
    assert parts_among(imports["search"]) <= {"search", "errors", "limits", "threads"}
    assert parts_among(imports["loaders"]) <= {"loaders", "errors", "limits", "threads"}
    assert not {name.split(".")[0] for name in imports["search"]} & {"pandas", "pyarrow"}


@pytest.mark.parametrize(
    ("library", "homes"),
    [
        ("numba", {"search"}),
        ("llvmlite", {"search"}),
        ("sklearn", {"sklearn"}),
        ("dask", {"dask"}),
        ("distributed", {"dask"}),
        ("matplotlib", {"report"}),
        ("typer", {"cli"}),
        ("scipy", {"sklearn"}),
        ("polars", set()),
    ],
)
def test_a_library_is_imported_only_where_it_belongs(imports, library, homes):
    users = {p for p, names in imports.items() if any(n.split(".")[0] == library for n in names)}
    assert users <= homes


def test_a_small_job_loads_no_heavy_library(examples):
    script = (
        "import sys, knnframe as kf; assert 'pandas' not in sys.modules;"
        "kf.evaluate(kf.load(sys.argv[1])).to_markdown(); print(*sys.modules)"
    )
    command = [sys.executable, "-c", script, examples / "two_class_train.csv"]
    loaded = set(subprocess.run(command, capture_output=True, text=True, check=True).stdout.split())
    assert "pandas" in loaded
    assert not loaded & {"numba", "sklearn", "dask", "matplotlib", "jinja2", "polars"}


def test_no_file_grows_past_400_lines():
    sizes = {path: path.read_bytes().count(b"\n") for path in PACKAGE.rglob("*.py")}
    assert [path.name for path, size in sizes.items() if size > 400] == []
