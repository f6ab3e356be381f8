"""Vectors, text, dates and places give the same answers in partitions as in a frame."""

import dask
import pytest

import knnframe as kf
from tests.dask.tables import assert_same, cut
from tests.features.test_blocks import ALL, MIXED

pytestmark = [
    pytest.mark.usefixtures("in_process"),
    pytest.mark.filterwarnings("ignore::knnframe.KnnframeWarning"),
]


@pytest.mark.parametrize("scale", ["standard", "relevance"])
def test_partitions_give_the_answers_of_a_frame(scale):
    train = MIXED.assign(vector=MIXED["vector"].mask(MIXED.index == 3))
    expected = kf.fit(train, "label", k=3, scale=scale, **ALL)
    with dask.config.set({"dataframe.convert-string": False}):
        parts = cut(train, [7, 30])
        found = kf.fit(parts, "label", k=3, scale=scale, **ALL)
        assert_same(found.neighbors(train[:9]), expected.neighbors(train[:9]))
        assert_same(expected.classify(parts).compute(), expected.classify(train))
