"""The audit lists the rows whose neighbours contradict their label, and changes nothing."""

import numpy as np
import pandas as pd
import pytest

import knnframe as kf
from knnframe.evaluation import Audit
from knnframe.features import read_training
from knnframe.settings import Settings
from tests.classifier.oracle import ignore_notices

pytestmark = ignore_notices

FLIPPED = [f"r{at}" for at in (5, 77, 140, 141, 290)]


@pytest.fixture(scope="module")
def clean():
    rng = np.random.default_rng(0)
    classes = np.arange(300) % 3
    points = rng.normal(size=(300, 3)) + 7 * np.eye(3)[classes]
    table = pd.DataFrame(points, [f"r{at}" for at in range(300)], list("uvw"))
    return table.assign(label=np.array(list("abc"))[classes])


@pytest.fixture(scope="module")
def dirty(clean):
    wrong = clean["label"].map({"a": "b", "b": "c", "c": "a"})
    return clean.assign(label=wrong.where(clean.index.isin(FLIPPED), clean["label"]))


@pytest.mark.parametrize(
    "options", [{}, {"k": 7, "metric": "manhattan"}, {"metric": "cosine", "scale": "standard"}]
)
def test_flipped_labels_are_found_with_the_right_one(clean, dirty, options):
    before = dirty.copy()
    suspects = kf.audit(dirty, **options)
    assert list(suspects) == ["actual", "suggested", "agreement"]
    assert sorted(suspects.index) == sorted(FLIPPED)
    assert suspects["actual"].tolist() == dirty["label"][suspects.index].tolist()
    assert suspects["suggested"].tolist() == clean["label"][suspects.index].tolist()
    assert suspects["agreement"].is_monotonic_increasing
    pd.testing.assert_frame_equal(dirty, before)


def test_a_clean_table_has_no_suspect(clean):
    suspects = kf.audit(clean, witnesses=True)
    assert suspects.empty and list(suspects) == ["actual", "suggested", "agreement", "witnesses"]


def test_agreement_is_the_own_labels_share_without_the_row():
    train = pd.DataFrame({"x": np.arange(20) * 1.5, "label": [*"aaabbaaaaaaaaaabaaaa"]})
    train = pd.concat([train, train.assign(x=train["x"] + 99, label="b")], ignore_index=True)
    suspects = kf.audit(train, k=6, scale="none")
    assert suspects.index[0] == 15
    for row, agreement in suspects["agreement"].items():
        model = kf.fit(train.drop(index=row), k=6, scale="none")
        assert agreement == pytest.approx(model.probabilities(train.loc[row])["b"].item())
    assert suspects["agreement"].tolist() == pytest.approx([0, 1 / 6, 1 / 6])


def test_row_order_changes_neither_the_list_nor_its_order(dirty):
    pd.testing.assert_frame_equal(kf.audit(dirty), kf.audit(dirty.sample(frac=1, random_state=0)))


def test_witnesses_are_neighbours_with_the_suggested_label(dirty):
    for row in kf.audit(dirty, k=7, witnesses=True).itertuples():
        assert 4 <= len(row.witnesses) <= 7 and row.Index not in row.witnesses
        assert set(dirty["label"][row.witnesses]) == {row.suggested}


def test_the_neighbour_table_follows_the_suspects(dirty):
    settings = Settings.of({"k": 4, "id": "sku"})
    audit = Audit(read_training(dirty.reset_index(names="sku"), None, settings), settings)
    assert audit.neighbors["query_id"].tolist() == audit.ids.repeat(4).tolist()
    assert audit.ids.tolist() == [f"r{at}" for at in audit.suspects.index]


def test_rows_without_a_label_or_without_values_are_not_judged(dirty):
    train = dirty.copy()
    train.loc["r5", "label"] = None
    train.loc[["r77", "r0", "r1", "r2"], list("uvw")] = np.nan
    assert sorted(kf.audit(train, k=10).index) == sorted(FLIPPED[2:])


def test_a_small_class_is_not_suspect_for_being_small(clean):
    few = pd.DataFrame({"u": [19.0, 19.1, 19.2], "v": 0.5, "w": [0, 0.1, -0.1], "label": "d"})
    assert kf.audit(pd.concat([clean, few])).empty


def test_a_mistyped_label_is_suspect_though_it_is_a_class_of_its_own(clean):
    typed = clean.assign(label=clean["label"].mask(clean.index.isin(["r0", "r1"]), "aa"))
    assert kf.audit(typed)["suggested"].to_dict() == {"r0": "a", "r1": "b"}


def test_a_row_outvoted_by_its_own_copies_is_suspect():
    train = pd.DataFrame({"x": [0.5] * 12 + [9.5] * 12, "label": [*"a" * 11, *"b" * 13]})
    assert kf.audit(train).reset_index().values.tolist() == [[11, "b", "a", 0]]


@pytest.mark.parametrize("n", [2, 3, 4])
def test_the_smallest_tables_work(clean, n):
    assert set(kf.audit(clean[:n], "label").index) <= set(clean.index[:n])


def test_a_learned_scale_does_not_hide_the_wrong_labels_that_it_would_learn():
    points = np.random.default_rng(3).normal(size=(200, 40))
    points[:, :4] += np.where(np.arange(200) % 2, 1.5, -1.5)[:, None]
    flipped = np.arange(0, 200, 21)
    train = pd.DataFrame(points).assign(label=np.arange(200) % 2)
    train.loc[flipped, "label"] ^= 1
    suspects = kf.audit(train, scale="nonlinear", k=10, witnesses=True)
    assert set(flipped) <= set(suspects.index)
    for row in suspects.itertuples():
        assert len(row.witnesses) == round(10 * (1 - row.agreement))
