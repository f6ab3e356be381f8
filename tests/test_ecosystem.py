"""Other libraries' tables are taken as a DataFrame is, and the extras stay optional."""

import subprocess
import sys

import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from pyarrow import feather

import knnframe as kf

SETTINGS = {"k": 5, "scale": "standard"}
FORMS = {
    "polars": pl.from_pandas,
    "lazy polars": lambda frame: pl.from_pandas(frame).lazy(),
    "arrow table": pa.Table.from_pandas,
    "arrow batch": lambda frame: pa.Table.from_pandas(frame).combine_chunks().to_batches()[0],
}
CALLS = {
    "predict": lambda train, test: fitted(train).predict(test).to_frame(),
    "classify": lambda train, test: fitted(train).classify(test),
    "probabilities": lambda train, test: fitted(train).probabilities(test),
    "neighbors": lambda train, test: fitted(train).neighbors(test, columns=["island"]),
    "explain": lambda train, test: fitted(train).explain(test),
    "folds": lambda train, _: kf.evaluate(train, label="species", **SETTINGS).predictions,
    "test": lambda train, test: kf.evaluate(train, test, label="species", **SETTINGS).predictions,
    "tune": lambda train, _: kf.tune(train, "species", k=[1, 5], scale="standard"),
    "audit": lambda train, _: kf.audit(train, "species", k=5, scale="none"),
}


def fitted(train):
    return kf.fit(train, "species", **SETTINGS)


@pytest.fixture(scope="module")
def birds(examples):
    table = pd.read_parquet(examples / "penguins.parquet")
    return table[1::2].reset_index(drop=True), table[::20].reset_index(drop=True)


@pytest.mark.parametrize("form", FORMS)
@pytest.mark.parametrize("call", CALLS)
def test_a_table_gives_what_its_dataframe_gives(birds, form, call):
    found, expected = CALLS[call](*map(FORMS[form], birds)), CALLS[call](*birds)
    assert len(expected)
    pd.testing.assert_frame_equal(found, expected)


def as_polars_stores_it(frame, kind):
    table = pl.from_pandas(frame).cast(dict.fromkeys(["species", "island", "sex"], pl.String))
    return table.cast({pl.String: kind}).to_arrow(compat_level=pl.CompatLevel.newest())


def through_feather(table, path):
    feather.write_feather(table, path)
    return kf.load(path)


STORAGES = {
    "arrow table": lambda table, _: table,
    "arrow dtypes": lambda table, _: table.to_pandas(types_mapper=pd.ArrowDtype),
    "feather": through_feather,
}


@pytest.mark.parametrize("kind", [pl.String, pl.Categorical])
@pytest.mark.parametrize("storage", STORAGES)
@pytest.mark.parametrize("call", ["neighbors", "explain", "test"])
def test_polars_own_arrow_types_are_ordinary_text(birds, kind, storage, call, tmp_path):
    stored = [STORAGES[storage](as_polars_stores_it(each, kind), tmp_path / "t") for each in birds]
    found, expected = CALLS[call](*stored), CALLS[call](*birds)
    assert kf.report.to_csv(found) == kf.report.to_csv(expected)


@pytest.mark.filterwarnings("ignore::knnframe.KnnframeWarning")
@pytest.mark.parametrize("make", [pl.DataFrame, pa.table])
@pytest.mark.parametrize("labels", [(1, 2), (2**60 + 1, 2**60 + 2), (False, True), ("01", "1.10")])
def test_labels_beside_a_null_come_back_as_given(make, labels):
    train = make({"size": [0.0, 9.0, 5.0], "label": [*labels, None]})
    predicted = kf.fit(train, "label", k=1, scale="none").predict([[1.0], [8.0]]).tolist()
    assert [(type(each), each) for each in predicted] == [(type(each), each) for each in labels]


def without(libraries, script, *arguments):
    """Run a script where these libraries cannot be imported."""
    hidden = f"import sys; sys.modules.update(dict.fromkeys({libraries!r}))\n"
    command = [sys.executable, "-c", hidden + script, *arguments]
    return subprocess.run(command, capture_output=True, text=True)


def test_everything_else_works_without_the_extras_and_each_names_its_install_command(
    examples, tmp_path
):
    script = """
from knnframe.cli import run
words = ["classify", sys.argv[1], "--out", sys.argv[2]]
print(run(words), run([*words, "--scheduler", "local"]))
try:
    import knnframe.sklearn
except ImportError as error:
    print(error)
"""
    hidden = ["sklearn", "scipy", "dask", "distributed", "polars"]
    done = without(hidden, script, examples / "two_class_train.csv", tmp_path / "out")
    codes, message = done.stdout.splitlines()[-2:]
    assert codes == "0 1"
    assert message.startswith("This needs scikit-learn")
    assert message.endswith('pip install ".[sklearn]"')
    assert 'pip install ".[dask]"' in " ".join(done.stderr.split())
    assert "Traceback" not in done.stderr
