"""Imports point down the layers and never round a circle; each library stays where it belongs."""

import ast
import re
import subprocess
import sys
from collections import Counter
from graphlib import TopologicalSorter
from pathlib import Path

import pytest

PACKAGE = Path(__file__).parents[1] / "knnframe"
LAYERS = ["cli", "sklearn", "jobs", "api", "dask", "report", "evaluation", "classifier", "features"]
LAYERS += ["search", "loaders"]
SHARED = ["extras", "files", "limits", "threads", "settings", "errors", "shell", "names", "version"]
ENTRANCES = ["__init__", "__main__"]
FILES = set(PACKAGE.rglob("*.py"))
IMPORTS_BY_NAME = re.compile(r"(import_module|__import__)$")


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
        elif isinstance(node, ast.Call) and IMPORTS_BY_NAME.search(ast.unparse(node.func)):
            # A name that is computed would hide an import from these tests.
            yield ast.literal_eval(node.args[0])


def file_of(name):
    """The package's file that defines a dotted name."""
    place = PACKAGE.parent.joinpath(*name.split("."))
    paths = (place.with_suffix(".py"), place / "__init__.py")
    return next(filter(FILES.__contains__, paths), None) or file_of(name.rpartition(".")[0])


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
    return inner & {*LAYERS, *SHARED}


def test_every_part_has_its_place(imports):
    assert set(imports) <= {*LAYERS, *SHARED, *ENTRANCES}


@pytest.mark.parametrize("part", LAYERS + SHARED)
def test_imports_point_down(imports, part):
    order = LAYERS + SHARED
    allowed = order[order.index(part) :]
    assert parts_among(imports[part]) <= set(allowed)


def test_no_file_leads_back_to_itself():
    graph = {
        path: {file_of(name) for name in imports_of(path) if name.split(".")[0] == "knnframe"}
        for path in FILES
    }
    assert len(list(TopologicalSorter(graph).static_order())) == len(FILES)


def test_only_the_api_calls_the_dask_adapter(imports):
    callers = {part for part, names in imports.items() if "dask" in parts_among(names)}
    assert callers == {"api", "dask"}


def test_the_command_line_reaches_the_classifier_only_through_the_api(imports):
    assert parts_among(imports["cli"]) <= {"cli", "jobs", "api", "report", "loaders", *SHARED}


def test_each_class_has_a_name_of_its_own():
    nodes = (node for path in FILES for node in ast.walk(ast.parse(path.read_text("utf-8"))))
    names = Counter(node.name.lstrip("_") for node in nodes if isinstance(node, ast.ClassDef))
    assert [name for name, n in names.items() if n > 1] == []


def test_the_search_and_the_loaders_know_nothing_of_each_other(imports):
    assert parts_among(imports["search"]) <= {"search", "errors", "limits", "threads"}
    assert parts_among(imports["loaders"]) <= {"loaders", "errors", "limits", "threads"}
    assert not {name.split(".")[0] for name in imports["search"]} & {"pandas", "pyarrow"}


@pytest.mark.parametrize(
    ("library", "homes"),
    [
        ("numba", {"search"}),
        ("llvmlite", {"search"}),
        ("sklearn", {"sklearn", "features"}),
        ("dask", {"dask"}),
        ("distributed", {"dask"}),
        ("matplotlib", {"report"}),
        ("click", {"cli"}),
        ("scipy", {"sklearn", "features"}),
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
    sizes = {path: path.read_bytes().count(b"\n") for path in FILES}
    assert [path.name for path, size in sizes.items() if size > 400] == []
