"""A stream of tables is answered as the one table that they make."""

import io
from itertools import chain

import pandas as pd
import pytest

import knnframe as kf

TRAIN = pd.DataFrame(
    {"x": [0.0, 1, 2, 7, 8, 9], "colour": [*"rgrgrg"], "label": [*"aaabbb"]}, index=[*"uvwxyz"]
)
QUERIES = "x,colour\n1.5,r\n8,g\n,r\n4,g\n6,r\n"


def chunks(text=QUERIES, **options):
    return pd.read_csv(io.StringIO(text), chunksize=2, **options)


@pytest.fixture(scope="module")
def model():
    return kf.fit(TRAIN, k=3, scale="standard")


@pytest.mark.parametrize("method", ["predict", "classify", "probabilities", "novelty"])
def test_each_chunk_gets_its_rows_of_the_whole_result(model, method):
    pieces = list(getattr(model, method)(chunks()))
    assert list(map(len, pieces)) == [2, 2, 1]
    assert pd.concat(pieces).equals(getattr(model, method)(pd.concat(chunks())))


@pytest.mark.parametrize("method", ["neighbors", "explain"])
def test_query_row_runs_through_chunks_whose_ids_repeat(model, method):
    text = "name,x,colour\np,1,r\nq,8,g\np,4,r\n"
    joined = pd.concat(getattr(model, method)(chunks(text, index_col="name")), ignore_index=True)
    whole = getattr(model, method)(pd.concat(chunks(text, index_col="name")))
    pd.testing.assert_frame_equal(joined, whole)
    assert joined["query_row"].unique().tolist() == [0, 1, 2]


def test_chunks_of_two_files_can_be_told_apart(model):
    table = pd.concat(model.neighbors(chain(chunks(), chunks())))
    assert table["query_row"].unique().tolist() == [*range(10)]


def test_a_table_is_answered_before_the_next_is_asked_for(model):
    def refilled():
        table = pd.DataFrame({"x": [0.0], "colour": ["r"]})
        for x in (0.0, 9.0, 1.0):
            table.loc[0, "x"] = x
            yield table

    assert [each.item() for each in model.predict(refilled())] == ["a", "b", "a"]


def test_what_is_odd_is_counted_over_all_chunks(model):
    with pytest.warns(kf.KnnframeWarning, match="3 queries have a category not seen") as said:
        list(model.predict(chunks("x,colour\n1,blue\n2,blue\n3,blue\n")))
    assert len(said) == 1


def test_classify_adds_the_probabilities_and_the_novelty(model):
    queries = pd.concat(chunks()).set_axis([0, 0, 1, 1, 2])
    parts = model.classify(queries), model.probabilities(queries).add_prefix("p_")
    expected = pd.concat([*parts, model.novelty(queries)], axis="columns")
    table = model.classify(queries, probabilities=True, novelty=True)
    pd.testing.assert_frame_equal(table, expected)


def test_a_stored_model_takes_another_number_of_threads(tmp_path):
    kf.fit(TRAIN, k=3, threads=8).save(tmp_path / "model")
    assert kf.load_model(tmp_path / "model")._fitted.settings.threads == 8
    assert kf.load_model(tmp_path / "model", threads=1)._fitted.settings.threads == 1
    with pytest.raises(kf.KnnframeError, match="threads=0 is not valid"):
        kf.load_model(tmp_path / "model", threads=0)
