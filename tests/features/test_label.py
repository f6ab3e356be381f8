"""Guessing the label, and reading its classes."""

import numpy as np
import pandas as pd
import pytest

import knnframe as kf
from tests.classifier.oracle import ignore_notices

ROWS = np.arange(90)
CELLS = {
    "measure": ROWS / 7 + 0.01,
    "score": ROWS * 7 % 61 * 3,
    "grade": ROWS % 3,
    "pairs": ROWS // 2,
    "grade as text": (ROWS % 3).astype(str),
    "text": np.array(["p", "q"])[ROWS % 2],
    "many texts": [f"kind {n % 60}" for n in ROWS],
    "hour": [f"{n % 12}:00" for n in ROWS],
}


def table(**kinds):
    return pd.DataFrame({"x": ROWS / 11} | {name: CELLS[kind] for name, kind in kinds.items()})


@pytest.mark.parametrize(
    ("kinds", "label"),
    [
        ({"Class": "grade", "sex": "text"}, "Class"),
        ({"target": "pairs", "sex": "text"}, "target"),
        ({"y": "grade", "sex": "text"}, "y"),
        ({"y": "grade", "Target": "many texts"}, "Target"),
        ({"y": "measure", "quality": "grade"}, "quality"),
        ({"rooms": "grade", "kind": "text"}, "kind"),
        ({"rooms": "grade as text", "kind": "text"}, "kind"),
        ({"store_id": "grade", "hour": "hour", "quality": "grade"}, "quality"),
    ],
)
def test_a_guess_is_said_first(kinds, label):
    with pytest.warns(kf.KnnframeWarning) as said:
        assert kf.fit(table(**kinds), k=1, scale="none").label == label
    assert str(said[0].message).startswith(f'Took "{label}" as the label')


@pytest.mark.parametrize(
    ("kinds", "message"),
    [
        ({"y": "measure", "cut": "text", "color": "text"}, 'could be the label: "cut", "color"'),
        ({"a": "grade", "b": "grade"}, 'could be the label: "a", "b"'),
        ({"target": "measure"}, "No column"),
        ({"target": "score"}, "No column"),
        ({"hour": "hour"}, "No column"),
    ],
)
def test_an_unclear_label_is_refused(kinds, message):
    with pytest.raises(kf.KnnframeError, match=f"{message}.* Name it with label="):
        kf.fit(table(**kinds))


@ignore_notices
def test_without_a_header_the_last_candidate_is_the_label(tmp_path):
    table(a="grade", b="grade").to_csv(tmp_path / "rows.csv", header=False, index=False)
    assert kf.fit(kf.load(tmp_path / "rows.csv"), k=1, scale="none").label == "x3"


@pytest.mark.parametrize(
    ("labels", "message"),
    [("a", 'only one class, "a"'), (None, "is empty"), (CELLS["measure"], "holds measurements")],
)
def test_a_label_without_classes_is_refused(labels, message):
    with pytest.raises(kf.KnnframeError, match=message):
        kf.fit(table().assign(v=labels), "v")


def test_labels_are_kept_as_typed():
    labels = ["01", "1", "1.1", "1.10", "NA", "None"]
    model = kf.fit(table()[:6].assign(label=labels), k=1, scale="none")
    assert model.classes == model.predict(table()[:6]).tolist() == labels


def test_a_number_and_its_text_in_one_column_are_one_class():
    model = kf.fit(table()[:4].assign(label=[1, "1", "2", 2.0]), k=1, scale="none")
    assert model.classes == [1, 2]


def test_rows_with_an_empty_label_are_set_aside():
    with pytest.warns(kf.KnnframeWarning, match='Set aside 3 rows with an empty "label"'):
        model = kf.fit(table()[:5].assign(label=[None, "a", "", "b", "?"]), k=2, scale="none")
    assert (model.n_train, model.classes) == (2, ["a", "b"])
    assert model.neighbors([0.0])["neighbor_id"].tolist() == [1, 3]


@pytest.mark.parametrize("twin", ["OWNER", "Owner ", "Owner.", "Ｏwner"])
def test_classes_that_are_probably_one_get_a_notice(twin):
    with pytest.warns(kf.KnnframeWarning, match="differ only in letter case") as said:
        model = kf.fit(table()[:3].assign(label=["Owner", twin, "Tenant"]), k=1, scale="none")
    assert len(model.classes) == 3
    assert f'"{twin}"' in str(said[0].message) and "Tenant" not in str(said[0].message)


def test_many_flags_do_not_hide_the_last_column_among_the_candidates():
    train = table(**{f"soil {n}": "grade" for n in range(40)}, cover="grade")
    with pytest.raises(kf.KnnframeError, match='could be the label: "cover", "soil 0"'):
        kf.fit(train)


def test_an_empty_column_called_label_is_never_passed_over_for_another():
    with pytest.raises(kf.KnnframeError, match=r'"Label" .* is empty'):
        kf.fit(table(sex="text").assign(Label=None))


@pytest.mark.parametrize("narrow", ["float32", "Float32", "float32[pyarrow]"])
@pytest.mark.parametrize("repeats", [1, 10])
def test_floats_of_two_widths_that_print_alike_are_one_class(narrow, repeats):
    wide = pd.DataFrame({"x": [0.5, 9.5] * repeats, "label": [0.1, 0.0001] * repeats})
    tables = wide, wide.astype({"label": narrow})
    for train, test in (tables, tables[::-1]):
        result = kf.evaluate(train, test, label="label", k=1, scale="none")
        assert result.confusion.to_numpy().tolist() == [[repeats, 0], [0, repeats]]
        assert result.predictions["actual"].tolist() == result.predictions["predicted"].tolist()


def numbered(labels):
    return pd.DataFrame({"x": np.arange(len(labels)) / 7, "v": labels})


PRICES = np.random.default_rng(0).lognormal(7.8, 1, 3000).astype(int)


@pytest.mark.parametrize(
    "labels", [PRICES, [f"${n:,}" for n in PRICES], np.arange(3000) % 250 / 100]
)
def test_a_measurement_is_refused_with_the_remedy(labels):
    with pytest.raises(kf.KnnframeError, match=r"holds measurements.* Cut it into bands"):
        kf.fit(numbered(labels), "v")


@ignore_notices
def test_declared_classes_are_never_taken_for_a_measurement():
    options, n_classes = {"k": 1, "scale": "none"}, len(set(PRICES))
    assert len(kf.fit(numbered(PRICES), "v", categorical="v", **options).classes) == n_classes
    assert len(kf.fit(numbered(pd.Categorical(PRICES)), "v", **options).classes) == n_classes


@ignore_notices
@pytest.mark.parametrize(
    "labels",
    [
        np.random.default_rng(0).integers(0, 3000, 9000),
        np.random.default_rng(0).integers(0, 3000, 9000) * 977,
        np.arange(500),
        np.arange(900) % 10 / 2,
    ],
)
def test_numbers_that_repeat_or_count_through_are_classes(labels):
    assert len(kf.fit(numbered(labels), "v", k=1, scale="none").classes) == len(set(labels))
