"""Novelty marks rows of a new kind, and about one ordinary row in twenty."""

import numpy as np
import pandas as pd
import pytest

import knnframe as kf
from knnframe.classifier import novelty

pytestmark = pytest.mark.filterwarnings("ignore::knnframe.KnnframeWarning")


def numbers(random, n_rows):
    return pd.DataFrame(random.normal(size=(n_rows, 4)) * [1, 10, 100, 1000]).add_prefix("x")


def ratings(random, n_rows):
    return pd.DataFrame(random.binomial(6, 0.4, size=(n_rows, 3))).add_prefix("x")


def categories(random, n_rows, width=4):
    cells = random.choice([*"abcd"], (n_rows, width), p=[0.5, 0.25, 0.15, 0.1])
    return pd.DataFrame(cells).add_prefix("x")


def many_categories(random, n_rows):
    return categories(random, n_rows, 9)


def half_zeros(random, n_rows):
    return (numbers(random, n_rows) + 5000).mul(random.random(n_rows) < 0.5, axis=0)


def fitted(rows, **settings):
    labelled = rows.assign(label=np.arange(len(rows)) % 2)
    return kf.fit(labelled, "label", **{"k": 1, "scale": "standard"} | settings)


@pytest.mark.parametrize(
    ("draw", "copies"),
    [(each, 1) for each in (numbers, ratings, categories, many_categories, half_zeros)]
    + [(numbers, 2), (numbers, 8), (categories, 8), (many_categories, 8)],
)
def test_about_a_twentieth_of_ordinary_queries_is_marked(draw, copies):
    random = np.random.default_rng(1)
    model = fitted(pd.concat([draw(random, 1200)] * copies, ignore_index=True))
    assert 0.03 < (model.novelty(draw(random, 2000)) > 0.95).mean() < 0.075


def test_it_is_the_share_of_rows_that_lie_nearer_to_their_neighbours():
    random = np.random.default_rng(1)
    rows, queries = numbers(random, 80), numbers(random, 30).rename(index=str)

    def nearest(points):
        gaps = (points.to_numpy()[:, None] - rows.to_numpy()) / rows.std(ddof=0).to_numpy()
        return np.sort(np.linalg.norm(gaps, axis=2))

    own, theirs = nearest(rows)[:, 1:6].mean(axis=1), nearest(queries)[:, :5].mean(axis=1)
    expected = pd.Series((own < theirs[:, None]).mean(axis=1), queries.index, name="novelty")
    pd.testing.assert_series_equal(fitted(rows).novelty(queries), expected)


def test_a_species_that_training_lacks_is_marked(examples):
    penguins = kf.load(examples / "penguins.parquet").dropna()
    is_gentoo = penguins["species"] == "Gentoo"
    model = kf.fit(penguins[~is_gentoo], "species")
    assert (model.novelty(penguins[is_gentoo]) > 0.95).all()


def test_a_new_category_is_marked_and_an_empty_query_is_not_judged():
    model = fitted(categories(np.random.default_rng(0), 500, width=2))
    found = model.novelty([["a", "new"], ["a", "a"], [None, None]])
    assert found[0] == 1 and found[1] == 0 and np.isnan(found[2])


def test_rows_that_are_all_alike_find_any_other_novel():
    assert fitted(pd.DataFrame({"x": [2.5] * 4})).novelty([[2.5], [3.0]]).tolist() == [0, 1]


def test_labels_orders_and_other_queries_play_no_part(monkeypatch):
    monkeypatch.setattr(novelty, "_MOST_COMPARED", 100)
    random = np.random.default_rng(2)
    rows, queries = (
        ratings(random, n).join(numbers(random, n).round(-3).add_prefix("_")) for n in (300, 20)
    )
    expected = fitted(rows).novelty(queries)
    shuffled = rows.sample(frac=1, random_state=0).iloc[:, ::-1]
    model = kf.fit(shuffled.assign(label=rows["x0"] > 2), "label", scale="relevance", metric="auto")
    pd.testing.assert_series_equal(model.novelty(queries), expected)
    assert [model.novelty(queries[at : at + 1]).item() for at in range(20)] == expected.tolist()
