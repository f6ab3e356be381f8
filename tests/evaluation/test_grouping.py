"""By default, no row is scored by its own patient, by its own copy, or by the future."""

import numpy as np
import pandas as pd
import pytest

import knnframe as kf
from benchmarks.intervals import coverage
from knnframe.features.grouping import group_hashes
from tests.classifier.oracle import ignore_notices

pytestmark = ignore_notices

PLAIN = {"label": "label", "k": 1, "scale": "standard"}


def noise(n, seed=0):
    rng = np.random.default_rng(seed)
    table = pd.DataFrame(rng.normal(size=(n, 4))).add_prefix("x")
    return table.assign(label=rng.permutation(np.resize(["a", "b"], n)))


def patients(n=80, seed=0):
    visits = noise(n, seed).assign(patient_id=[f"P{seed}-{at}" for at in range(n)])
    visits = visits.loc[np.repeat(range(n), 4)].reset_index(drop=True)
    return visits.assign(x0=visits["x0"] + np.arange(4 * n) / 1e4)


@pytest.mark.parametrize(
    "given",
    [
        {},
        {"folds": "loo"},
        {"features": ["x0", "x1"]},
        {"exclude": "patient_id"},
        {"id": "patient_id"},
    ],
)
def test_an_id_that_repeats_is_the_group(given):
    result = kf.evaluate(patients(), **PLAIN, **given)
    assert 0.35 < result.error_rate < 0.65
    assert 'Took "patient_id" as the group' in result.notices[0]
    assert result.model.columns["treatment"]["patient_id"] == "group"


def test_groups_left_out_one_at_a_time_share_their_automatic_choices():
    train = patients(30)
    near = kf.evaluate(train, label="label", folds="loo", scale="standard").neighbors
    assert near["query_id"].nunique() == 120
    assert (near["query_id"] // 4 != near["neighbor_id"] // 4).all()


@pytest.mark.parametrize(
    "others",
    [
        {"visit_id": np.arange(320) // 2},
        {"doctor_id": np.arange(320) % 97},
        {"hospital_id": np.arange(320) // 20},
    ],
)
def test_of_several_ids_the_group_is_the_one_that_the_label_follows(others):
    result = kf.evaluate(patients().assign(**others), **PLAIN)
    assert result.error_rate > 0.35 and 'grouped by "patient_id"' in repr(result)


@pytest.mark.parametrize("levels", [["patient_id"], ["patient_id", "visit"]])
def test_an_id_that_repeats_in_the_index_is_the_group(levels):
    rows = patients().assign(visit=np.arange(320) % 4)
    train, given = rows.set_index(levels), PLAIN | {"features": ["x0", "x1"]}
    assert kf.evaluate(train, **given).error_rate == kf.evaluate(rows, **given).error_rate > 0.35
    assert '160 test rows have a "patient_id"' in repr(
        kf.evaluate(train[::2], train[1::2], **given)
    )
    assert "patient_id" not in train.columns


def test_the_index_may_be_the_time():
    by_index = kf.evaluate(drifting().set_index("day"), time="day", **PLAIN)
    assert by_index.error_rate == kf.evaluate(drifting(), time="day", **PLAIN).error_rate


def test_over_time_the_rows_of_known_patients_are_scored_apart():
    train = patients().assign(day=np.random.default_rng(0).permutation(320))
    result = kf.evaluate(train, time="day", test_size=200, **PLAIN)
    is_known = train["patient_id"].isin(train.query("day < 120")["patient_id"])
    rows = result.predictions[~is_known[result.predictions.index]]
    honest = (rows["actual"] != rows["predicted"]).mean()
    assert f'{200 - len(rows)} test rows have a "patient_id" that training has' in repr(result)
    assert f"on the others the error rate is {honest:.1%}" in repr(result)
    assert kf.evaluate(train, time="day", group="patient_id", **PLAIN).error_rate > 0.35


def test_a_hold_out_counts_rows_unless_the_user_names_the_group():
    assert kf.evaluate(patients(), test_size=100, **PLAIN).n_evaluated == 100
    assert kf.evaluate(pd.concat([noise(100)] * 2), test_size=40, **PLAIN).n_evaluated == 40
    assert kf.evaluate(patients(), test_size=10, group="patient_id", **PLAIN).n_evaluated == 40


def test_what_a_patient_or_a_copy_repeats_does_not_give_the_label_away():
    train = patients().assign(town=[f"town {at // 4}" for at in range(320)])
    train = pd.concat([train, train.assign(x1=train["x1"] + 1)], ignore_index=True)
    for table in (train, pd.concat([noise(20)] * 40)):
        assert "label away" not in repr(kf.evaluate(table, **PLAIN))
    leaky = train.assign(outcome=train["label"])
    assert 'Column "outcome" alone gives the label away' in repr(kf.evaluate(leaky, **PLAIN))


@pytest.mark.parametrize(
    ("name", "spell", "is_group"),
    [
        ("patient", int, True),
        ("Customer", "C{}".format, True),
        ("subject", float, True),
        ("subject", "topic {}".format, False),
        ("customer", lambda number: number % 2, False),
    ],
)
def test_a_column_named_for_people_is_an_id_if_it_has_many(name, spell, is_group):
    train = patients().drop(columns="patient_id")
    train[name] = [spell(at // 4) for at in train.index]
    assert (kf.fit(train, **PLAIN).columns["treatment"][name] == "group") == is_group


def test_grouping_can_be_turned_off():
    assert kf.evaluate(patients(), group=False, **PLAIN).error_rate < 0.05


@pytest.mark.parametrize("n_ids", [9, 200])
def test_few_ids_and_ids_that_never_repeat_are_no_groups(n_ids):
    result = kf.evaluate(noise(200).assign(shop_id=np.arange(200) % n_ids), **PLAIN)
    assert "by 5-fold cross-validation." in repr(result)


def test_a_test_tables_known_groups_are_scored_apart():
    train, new = patients(), patients(40, seed=1)
    result = kf.evaluate(train[::2], pd.concat([train[1::4], new], ignore_index=True), **PLAIN)
    honest = kf.evaluate(train[::2], new, **PLAIN).error_rate
    said = '80 test rows have a "patient_id" that training has too; on the others the error rate'
    assert f"{said} is {honest:.1%}" in repr(result)


@pytest.mark.parametrize("dtype", ["int32", "int64", "Int64", "float32", "int64[pyarrow]"])
def test_a_group_is_the_same_in_a_batch_with_gaps_or_fractions(dtype):
    whole = group_hashes(pd.Series([5, -7], dtype=dtype), 0)
    mixed = group_hashes(pd.Series([5, -7, 5.5, np.inf, None, None]), 2)
    assert mixed[:2].tolist() == whole.tolist() and len(set(mixed)) == 6


COPIES = {
    "twice": lambda rows: [rows, rows],
    "through float32": lambda rows: [rows, rows.astype(dict.fromkeys(rows.columns[:4], "f4"))],
    "rounded": lambda rows: [rows, rows.round(2)],
    "half of them rounded": lambda rows: [rows, rows[:150].round(3)],
    "with a batch": lambda rows: [rows.assign(batch=1), rows.assign(batch=2)],
    "whole numbers, six times": lambda rows: [(rows.iloc[:, :4] * 30 // 1).join(rows["label"])] * 6,
    "oversampled": lambda rows: [
        rows.query("label == 'a'"),
        *[rows.query("label == 'b'")[:25]] * 6,
    ],
}


@pytest.mark.parametrize("copied", COPIES.values(), ids=COPIES)
def test_copies_share_a_fold(copied):
    train = pd.concat(copied(noise(300)), ignore_index=True)
    result = kf.evaluate(train, **PLAIN)
    assert result.balanced_accuracy < 0.62 and "with copies kept together" in repr(result)
    shuffled = kf.evaluate(train.sample(frac=1, random_state=0).iloc[:, ::-1], **PLAIN)
    assert shuffled.error_rate == result.error_rate


def test_copies_still_vote_in_leave_one_out():
    assert kf.evaluate(pd.concat([noise(30)] * 2), folds="loo", **PLAIN).error_rate == 0


def test_copies_do_not_steer_the_automatic_choice():
    rows = noise(300).assign(x0=lambda rows: rows["x0"] + (rows["label"] == "a"))
    train, given = pd.concat([rows] * 3), {"label": "label", "scale": "none", "weights": "uniform"}
    assert kf.fit(train, **given).k > 5 > kf.fit(train, group=False, **given).k


@pytest.mark.parametrize("are_related", [False, True])
def test_repeats_among_few_possible_rows_keep_voting(are_related):
    cells = np.random.default_rng(0).integers(9 if are_related else 3, size=(3, 400))
    train = pd.DataFrame((cells[[0, 0, 0]] if are_related else cells).T).astype("category")
    result = kf.evaluate(
        train.assign(label=cells[0] % 2 ^ (not are_related) * cells[1] % 2), **PLAIN
    )
    assert result.error_rate == 0 and "copies" not in repr(result)


@pytest.mark.parametrize(("width", "decimals"), [(1, 1), (2, 0), (2, 1), (4, 0), (4, 2)])
def test_other_rows_of_fewer_decimals_are_no_copies(width, decimals):
    train = pd.concat([noise(300), noise(300, seed=1).round(decimals)], ignore_index=True)
    assert "kept together" not in repr(kf.evaluate(train.iloc[:, -1 - width :], **PLAIN))


@pytest.mark.parametrize("endings", [[0, 0.99], [0, 0.5], [0, 0.49, 0.99], [0, 0.25, 0.5, 0.75]])
def test_prices_with_a_few_endings_are_no_rounded_copies(endings):
    train = pd.DataFrame({"price": np.add.outer(np.arange(200), endings).ravel()})
    assert "copies" not in repr(kf.evaluate(train.assign(label=train["price"] > 99), **PLAIN))


def test_rows_that_round_alike_and_differ_in_label_are_no_copies():
    random, places = np.random.default_rng(0), np.mgrid[:10, :30].reshape(2, -1).T
    resting = pd.DataFrame(places, columns=["aisle", "shelf"]).assign(tilt=0.0)
    train = pd.concat([resting, resting.assign(tilt=random.normal(0, 0.1, 300))], ignore_index=True)
    assert "copies" not in repr(kf.evaluate(train.assign(label=train.index >= 300), **PLAIN))


def test_rows_of_one_day_are_no_copies():
    days = np.random.default_rng(0).integers(300, size=500)
    train = pd.DataFrame({"day": pd.to_datetime(days, unit="D"), "label": days > 150})
    assert "copies" not in repr(kf.evaluate(train, features="day", **PLAIN))


def drifting(n=600, drift=6.0):
    rows = noise(n).assign(day=pd.Timestamp("2024-01-01") + pd.to_timedelta(np.arange(n) // 2, "D"))
    season = np.sin(np.arange(n) / 13)
    rows["x1"] = rows["x1"] / 50 + np.arange(n) / 100 if drift else rows["x1"]
    label = season > 0 if drift else rows["x0"] > 0
    return rows.assign(label=np.where(label, "a", "b"))[["day", "x0", "x1", "label"]]


@pytest.mark.parametrize("spell", [lambda day: day, lambda day: day.dt.strftime("%d/%m/%Y")])
@pytest.mark.parametrize(("split", "n_scored"), [({}, 500), ({"test_size": 0.2}, 120)])
def test_only_earlier_rows_vote_on_later_ones(split, n_scored, spell):
    train = drifting().sample(frac=1, random_state=0)
    result = kf.evaluate(train.assign(day=spell(train["day"])), time="day", **PLAIN, **split)
    near, days = result.neighbors, train["day"]
    assert (days[near["neighbor_id"]].to_numpy() < days[near["query_id"]].to_numpy()).all()
    assert sorted(result.predictions.index) == list(range(600 - n_scored, 600))
    assert result.model.features == ["x0", "x1"]


def test_automatic_choices_are_made_from_past_to_future():
    given = {"label": "label", "scale": "standard", "k": 3}
    assert kf.tune(drifting(), time="day", **given)["error_rate"][0] > 0.35
    assert kf.tune(drifting(), **given)["error_rate"][0] < 0.25


@pytest.mark.parametrize(
    ("change", "given", "message"),
    [
        ({"day": "soon"}, {}, "neither dates nor numbers"),
        ({"day": 3}, {}, "early enough"),
        ({"day": [None, *range(599)]}, {}, 'row 0, column "day".* is no time'),
        ({}, {"folds": "loo"}, "lets the future vote"),
    ],
)
def test_a_time_that_orders_nothing_is_refused(change, given, message):
    with pytest.raises(kf.KnnframeError, match=message):
        kf.evaluate(drifting().assign(**change), time="day", **PLAIN, **given)


@pytest.mark.parametrize("drift", [0, 6])
def test_the_report_gives_both_errors_where_time_matters(drift):
    said = " ".join(kf.evaluate(drifting(drift=drift), **PLAIN).notices)
    by_time = kf.evaluate(drifting(drift=drift), time="day", **PLAIN).error_rate
    assert (f'future by "day", these settings err on {by_time:.1%}' in said) == bool(drift)


def test_the_interval_holds_the_true_error_about_nineteen_times_in_twenty():
    cases = [(100, 4, 1, 0.0, 1, 2), (120, 3, 4, 0.0, 3, 2)]
    assert 0.93 <= np.mean([coverage(case, trials=100, seed=0) for case in cases]) <= 0.985
