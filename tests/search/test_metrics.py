"""The table of metrics."""

import numpy as np
import pytest

from knnframe import settings
from knnframe.errors import KnnframeError
from knnframe.search import METRICS, Distance, Index
from knnframe.search.metrics import Metric


def plain(metric, d):
    return Distance(metric, np.ones(d), np.zeros(d, bool))


def test_the_settings_offer_the_metrics_of_the_table():
    assert tuple(METRICS) == settings.METRICS


def test_an_unknown_metric_is_refused():
    with pytest.raises(KnnframeError, match=r'"hamming" is no metric.*"manhattan"'):
        plain("hamming", 2)


def test_a_new_metric_is_one_entry(monkeypatch):
    cubic = Metric(lambda gaps: np.cbrt((np.abs(gaps) ** 3).sum(axis=0)), lambda sizes: sizes**3)
    monkeypatch.setattr("knnframe.search.distance.METRICS", {"cubic": cubic})
    rows = np.random.default_rng(0).normal(size=(2000, 4))
    found = Index(rows, plain("cubic", 4)).search(rows[:300], 5)
    wanted = np.linalg.norm(rows - rows[:300, None], 3, axis=2).argsort(axis=1)[:, :5]
    np.testing.assert_array_equal(found.rows, wanted)


@pytest.mark.parametrize("size", [1, 1e-200, 1e200])
@pytest.mark.parametrize(
    ("metric", "shares"),
    [
        ("euclidean", [1 / 9, 4 / 9, 4 / 9]),
        ("manhattan", [0.2, 0.4, 0.4]),
        ("chebyshev", [0, 0.5, 0.5]),
        ("cosine", [1 / 9, 4 / 9, 4 / 9]),
    ],
)
def test_a_distance_splits_into_the_columns_parts(metric, shares, size):
    gaps = np.array([[1.0, -2, 2], [0, 0, 0]]) * size
    np.testing.assert_allclose(METRICS[metric].parts(gaps), [shares, [0, 0, 0]])
