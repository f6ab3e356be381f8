import numpy as np
import pandas as pd
import pytest

import knnframe as kf
from knnframe.evaluation import Scores
from knnframe.report import confusion, wording
from tests.report.reading import blobs

pytestmark = pytest.mark.filterwarnings("ignore::knnframe.KnnframeWarning")


@pytest.mark.parametrize(
    ("k", "ties", "note"),
    [
        (1, "fair", ""),
        (4, "fair", ""),
        (2, "fair", "last place. All of them share that vote equally, listed or not."),
        (3, "fair", "last 2 places. All of them share those votes equally, listed or not."),
        (3, "first", "last 2 places. Earlier rows go first."),
    ],
)
def test_a_tie_is_explained_only_if_rows_were_left_off(k, ties, note):
    train = pd.DataFrame({"x": [0.5, 2, 2, -2, 9], "label": list("aabbb")})
    neighbors = kf.fit(train, k=k, scale="none", ties=ties).neighbors({"x": 0})
    start = "3 training rows are tied at distance 2.0000 for the "
    assert wording.tie_note(neighbors, ties) == (note and start + note)


def test_a_filled_value_is_marked_and_is_not_the_reason():
    train = pd.DataFrame({"x": [0.0, 1, 2, 90], "z": [0.0, 1, 2, 40], "label": list("aaab")})
    test = pd.DataFrame({"x": [np.nan], "z": [0.5], "label": ["a"]})
    assert ('What favours "a" over "b": z = 0.5. Missing, and filled in: x.') in kf.evaluate(
        train, test, k=1, scale="none"
    ).to_markdown()


def test_weighted_votes_are_shares_and_not_counts():
    report = kf.evaluate(blobs(), k=3, scale="none", weights="distance").to_markdown()
    assert "% of the vote" in report
    assert "of 3 votes" not in report


def test_an_excerpt_keeps_the_worst_classes_and_the_totals():
    counts = np.array([[5, 0, 0, 0, 1], [0, 5, 0, 4, 0], [0, 0, 9, 0, 0], [1, 3, 0, 5, 0]])
    cells = counts.nonzero()
    excerpt = confusion.excerpt(
        Scores(pd.Index(list("abcd")), *cells, counts[cells], 0, False, 1, None), 2
    )
    assert list(excerpt) == ["b", "d", "(others)", "(no prediction)"]
    assert excerpt.to_numpy().tolist() == [[5, 4, 0, 0], [3, 5, 1, 0], [0, 0, 14, 1]]


def test_an_evaluation_prints_its_verdict_and_its_matrix():
    result = kf.evaluate(blobs(["a", "b"], spread=0.01), k=1, scale="none", folds="loo")
    lines = repr(result).splitlines()
    assert lines[0] == "Error rate 0%: 0 of 24 rows wrong, by leave-one-out."
    assert ["a", "12", "0"] in [line.split() for line in lines]
