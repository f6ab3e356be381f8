"""Vectors, text, dates and places: each is one feature, however many numbers it makes."""

from datetime import time

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

import knnframe as kf
from knnframe.cli import run
from knnframe.features import read_training
from knnframe.settings import Settings
from tests.classifier.oracle import ignore_notices

pytestmark = ignore_notices

RNG = np.random.default_rng(0)
N = 60
LABELS = np.array(["a", "b"])[np.arange(N) % 2]
POINTS = (RNG.normal(size=(N, 5)) * [9, 1, 1, 1, 0.1]).round(3)
TOPICS = ["my card was lost or stolen", "what is the exchange rate"]
MIXED = pd.DataFrame(
    {
        "x": RNG.normal(size=N),
        "vector": list(POINTS),
        "note": [f"{TOPICS[n % 2]} on day {n}" for n in range(N)],
        "day": [f"{n % 28 + 1}/{n % 12 + 1}/2023 {n % 24}:30" for n in range(N)],
        "clock": [f"{n % 24}:{n:02}" for n in range(N)],
        "lat": RNG.uniform(-90, 90, N),
        "lon": RNG.uniform(-180, 180, N),
        "label": LABELS,
    }
)
FEATURES = ["x", "vector", "note", "day", "clock", "place"]
ALL = {"features": FEATURES, "place": ("lat", "lon")}


def nearest(cells, queries, **options):
    """Each query's distance to each row of a table of one column."""
    train = pd.DataFrame({"v": cells, "label": LABELS[: len(cells)]})
    model = kf.fit(train, k=len(cells), features=["v"], **{"scale": "none"} | options)
    found = model.neighbors(pd.DataFrame({"v": queries}))
    return found.pivot_table("distance", "query_id", "neighbor_id").to_numpy()


@pytest.mark.parametrize("scale", ["auto", "standard", "relevance", "learned", "nonlinear"])
def test_a_block_is_one_feature_everywhere(scale, tmp_path):
    model = kf.fit(MIXED, k=3, scale=scale, feature_weights={"vector": 2, "place": 0}, **ALL)
    assert model.features == FEATURES
    assert model.columns.index.tolist() == [*FEATURES, "label"]
    reasons = model.explain(MIXED[:1]).set_index("feature")
    assert reasons.index.tolist() == FEATURES
    assert reasons["value"]["place"] == (MIXED["lat"][0], MIXED["lon"][0])
    assert reasons["value"]["vector"] == "[{:g}, {:g}, {:g}, ...]".format(*POINTS[0])
    assert reasons["distance_share"]["place"] == 0
    assert reasons["distance_share"].sum() == pytest.approx(1)
    assert scale != "learned" or model.linear_map.index[:2].tolist() == ["x", "vector[0]"]
    model.save(tmp_path / "model.parquet")
    loaded = kf.load_model(tmp_path / "model.parquet")
    pd.testing.assert_frame_equal(loaded.neighbors(MIXED), model.neighbors(MIXED), check_exact=True)
    assert loaded.add(MIXED[:2]).neighbors(MIXED[:1])["distance"].tolist()[:2] == [0, 0]


@pytest.mark.parametrize("name", ["vector", "note", "day", "clock", "lon"])
def test_a_missing_block_is_filled_and_counted_once(name):
    holed = MIXED.assign(**{name: MIXED[name].mask(MIXED.index < 2)})
    model = kf.fit(holed, k=3, scale="standard", **ALL)
    assert model.columns["n_missing"].sum() == 2
    assert model.classify(holed[:3])["n_missing"].tolist() == [1, 1, 0]
    assert model.explain(holed[:1])["filled"].sum() == 1
    assert model.predict(dict.fromkeys(MIXED.columns)).isna().all()


def test_order_and_batches_change_no_bit_of_an_encoding():
    training = read_training(MIXED, "label", Settings.of(ALL))
    shuffled = read_training(MIXED.iloc[::-1, ::-1], "label", Settings.of(ALL))
    assert np.array_equal(shuffled.values[::-1], training.values)
    for size in (1, 7, 25):
        batches = [training.schema.encode(MIXED[at : at + size]).values for at in range(0, N, size)]
        assert np.array_equal(np.vstack(batches), training.values)


def test_blocks_go_through_folds_and_into_the_report():
    result = kf.evaluate(MIXED, label="label", k=3, scale="relevance", **ALL)
    assert result.error_rate < 0.1
    assert result.importance.index[0] == "note" and len(result.importance) == len(FEATURES)
    assert "vector of 5 numbers" in result.to_markdown()
    assert result.to_markdown().count("place at lat and lon") == 1


def test_the_command_line_takes_every_kind(tmp_path, capsys):
    MIXED.to_parquet(tmp_path / "train.parquet")
    MIXED.drop(columns="label").to_csv(tmp_path / "new.csv", index=False)
    job = ["classify", str(tmp_path / "train.parquet"), "--k=1", "--scale=standard"]
    flags = [f"--features={','.join(FEATURES)}", "--place=lat,lon", f"--out={tmp_path / 'all'}"]
    assert run([*job, *flags, f"--query={tmp_path / 'new.csv'}"]) == 0
    assert pd.read_csv(tmp_path / "all/predictions.csv")["predicted"].tolist() == LABELS.tolist()
    point = f"--point={POINTS[1].tolist()},{MIXED['x'][1]}"
    assert run([*job, "--features=vector,x", point, f"--out={tmp_path / 'one'}"]) == 0
    assert 'Predicted "b"' in capsys.readouterr().out


@pytest.mark.parametrize("vectors", [list(POINTS / 7), (POINTS / 7).tolist()])
def test_vectors_written_to_csv_read_back(vectors, tmp_path):
    train = pd.DataFrame({"v": vectors, "label": LABELS})
    kf.report.to_csv(train, tmp_path / "rows.csv")
    model = kf.fit(kf.load(tmp_path / "rows.csv"), k=1, scale="none")
    assert model.neighbors(train)["distance"].max() == 0


def as_arrow(points, kind):
    return pa.table({"v": pa.array(points.tolist(), kind), "label": LABELS})


@pytest.mark.parametrize(
    "train",
    [
        pd.DataFrame({"v": list(POINTS), "label": LABELS}),
        pd.DataFrame({"v": POINTS.tolist(), "label": LABELS}),
        pd.DataFrame({"v": map(str, POINTS.tolist()), "label": LABELS}),
        pd.DataFrame({"v": map(str, POINTS), "label": LABELS}),
        pd.DataFrame({"v": map(tuple, POINTS.tolist()), "label": LABELS}),
        pd.DataFrame({"v": [str(tuple(point)) for point in POINTS.tolist()], "label": LABELS}),
        pd.DataFrame({"v": [str(list(point)) for point in POINTS], "label": LABELS}),
        pd.DataFrame({"v": list(POINTS[:, None]), "label": LABELS}),
        pd.DataFrame({"v": map(str, POINTS[:, None]), "label": LABELS}),
        as_arrow(POINTS, pa.list_(pa.float64())),
        as_arrow(POINTS, pa.list_(pa.float64(), 5)).to_pandas(types_mapper=pd.ArrowDtype),
        pl.DataFrame({"v": POINTS, "label": LABELS}),
    ],
)
@pytest.mark.parametrize("scale", ["standard", "relevance"])
def test_vectors_are_used_by_default_and_keep_their_geometry(train, scale):
    found = kf.fit(train, k=N, scale=scale).neighbors(train)
    gaps = np.linalg.norm(POINTS[found["query_id"]] - POINTS[found["neighbor_id"]], axis=1)
    np.testing.assert_allclose(found["distance"], gaps / np.sqrt(POINTS.var(axis=0).sum()))


def test_every_form_of_a_query_may_hold_vectors():
    alone = kf.fit(MIXED, k=1, scale="none", features=["vector"])
    one, two = POINTS[1], POINTS[1:3]
    for query in (
        one,
        one.tolist(),
        [one],
        [[one]],
        {"vector": one},
        [str(one)],
        {"vector": str(one)},
    ):
        assert alone.neighbors(query)["neighbor_id"].tolist() == [1]
    for query in (two, two.tolist(), {"vector": two}, MIXED["vector"][1:3]):
        assert alone.neighbors(query)["neighbor_id"].tolist() == [1, 2]
    for features in (["vector", "x"], ["x", "vector"]):
        mixed, row = kf.fit(MIXED, k=1, scale="none", features=features), MIXED[features].iloc[1]
        for query in (row, row.to_dict(), row.tolist(), [row.tolist()]):
            assert mixed.neighbors(query)["neighbor_id"].tolist() == [1]


def test_a_wide_vector_does_not_drown_a_column():
    noise = list(RNG.normal(size=(N, 384)))
    train = pd.DataFrame({"v": noise, "x": (LABELS == "a") + 0.5, "label": LABELS})
    assert kf.evaluate(train, label="label", k=5, scale="standard").error_rate == 0


@pytest.mark.parametrize("form", [list, str])
@pytest.mark.parametrize(
    ("cell", "problem"),
    [([1, 2], "has 2 numbers, but .* 5"), ([1, 2, "x", 4, 5], "is not a list of numbers")],
)
def test_a_bad_vector_is_refused_with_its_row(form, cell, problem):
    cells = [form(cell if at == 7 else point) for at, point in enumerate(POINTS.tolist())]
    with pytest.raises(kf.KnnframeError, match=f'row 7, column "v": .* {problem}'):
        kf.fit(pd.DataFrame({"v": cells, "label": LABELS}))


def test_a_list_of_lists_among_vectors_is_refused_with_its_row():
    train = pd.DataFrame({"v": [[1, 2], [3, 4], [[5, 6], [7, 8]]], "label": list("aba")})
    with pytest.raises(kf.KnnframeError, match=r"row 2, .* not a list of numbers"):
        kf.fit(train, "label", k=1)


def test_a_blank_cell_is_a_missing_vector():
    train = pd.DataFrame({"v": ["[1, 2]", "[3, 4]", " "], "label": list("aba")})
    assert kf.fit(train, "label", k=1).columns["n_missing"]["v"] == 1


@pytest.mark.parametrize("cells", [["(1,200)", "(3,400)"], [("a", 1), ("b", 2)]])
def test_other_things_in_brackets_are_no_vectors(cells):
    model = kf.fit(pd.DataFrame({"v": cells * 2, "label": list("abab")}), "label", k=1)
    assert "vector" not in model.columns["treatment"]["v"]


def test_lists_of_many_lengths_are_left_out():
    train = MIXED[["x", "label"]].assign(basket=[[*range(1 + n % 5)] for n in range(N)])
    assert kf.fit(train, k=1, scale="none").features == ["x"]


def test_text_stays_out_unless_it_is_named_or_alone():
    beside = kf.fit(MIXED[["x", "note", "label"]], k=3, scale="none")
    assert beside.features == ["x"] and "text by its words" in beside.notices[0]
    alone = kf.fit(MIXED[["note", "label"]], k=3, scale="none")
    assert alone.notices == []
    assert alone.predict([["crad got STOLLEN"], ["exchnge rates?"]]).tolist() == ["a", "b"]
    assert alone.classify(["§§§"])["n_missing"].item() == 1


def test_chinese_needs_no_spaces():
    notes = [
        f"{'我的银行卡丢了怎么办' if n % 2 else '今天的汇率是多少呢'}第{n}次" for n in range(N)
    ]
    model = kf.fit(pd.DataFrame({"note": notes, "label": LABELS}), k=3, scale="none")
    assert model.predict([["卡丢了"], ["请问汇率"]]).tolist() == ["b", "a"]


DAYS = pd.to_datetime(["2024-03-04", "2024-03-25", "2023-12-31"])


@pytest.mark.parametrize(
    "spelling",
    [
        *("%d/%m/%Y", "%m/%d/%y", "%d.%m.%Y", "%Y/%m/%d", "%Y%m%d", "%d-%b-%y", "%a, %d %B %Y"),
        *("%B %d, %Y", "%d/%m/%Y %I:%M %p", "%Y-%m-%dT%H:%M:%SZ", "%Y年%m月%d日"),
        *("%a, %d %b %Y %H:%M:%S GMT", "%a %b %d %H:%M:%S %Y", "%a %b %d %H:%M:%S +0000 %Y"),
        *("%d/%b/%Y:%H:%M:%S +0000", "%Y%m%dT%H%M%SZ", "%Y-%b-%d", "%b-%d-%Y %H:%M"),
    ],
)
@pytest.mark.parametrize("scale", ["none", "minmax"])
def test_under_a_plain_scale_a_date_in_any_spelling_is_days(spelling, scale):
    cells, unit = DAYS.strftime(spelling), 1 if scale == "none" else 85
    train = pd.DataFrame({"date": cells, "label": list("aba")})
    model = kf.fit(train, k=3, features=["date"], scale=scale)
    for query in ([cells[0]], ["2024-03-04"], [DAYS[0]]):
        np.testing.assert_allclose(model.neighbors(query)["distance"] * unit, [0, 21, 64])


@pytest.mark.parametrize(
    ("cells", "query", "message"),
    [
        (["03/04/2024", "05/06/2024"], "2024-01-01", "row 0, .* day or with the month"),
        (["2024-03-04", "2024-03-25"], "03/04/2024", "day or with the month"),
        (["25/03/2024", "26/03/2024"], "03/25/2024", "not a date such as 31/12/2024"),
        (["25/03/2024", "26/03/2024", "03/27/2024"], "2024-01-01", "row 2, .* not a date"),
        (["2024-03-04", "2024-03-25"], "today", "not a date"),
        (["18:30", "19:00"], "25:61", "not a time of day"),
    ],
)
def test_a_doubtful_date_is_refused(cells, query, message):
    with pytest.raises(kf.KnnframeError, match=message):
        nearest(cells, [query])


def test_a_month_with_its_year_is_a_date():
    assert nearest(["12/2023", "3/2024"], ["01/2024"]).tolist() == [[31, 60]]


def test_one_querys_time_zone_or_spelling_says_nothing_of_the_next():
    queries = ["2024-03-04T12:00+06:00", "2024-03-04 12:00", "5 Mar 2024 6:00 pm", "26/03/2024"]
    assert nearest(DAYS, queries)[:, 0].tolist() == [0.25, 0.5, 1.75, 22]


@pytest.mark.parametrize(
    "rule",
    [lambda t: t.day_of_week >= 5, lambda t: abs(t.hour - 12) > 7, lambda t: t.month % 11 == 1],
)
def test_a_learned_scale_finds_the_cycle_that_matters(rule):
    when = pd.to_datetime(np.random.default_rng(0).uniform(0, 9000, 500).round(2), unit="D")
    train = pd.DataFrame({"when": when, "label": rule(when)})
    model = kf.fit(train[:400], features=["when"], k=3, scale="relevance")
    assert (model.predict(train[400:]) != train["label"][400:]).mean() < 0.05


@pytest.mark.parametrize(
    "cells", [["23:30", "12:00"], ["11:30 PM", "12:00 PM"], ["23.30.00", "12.00.00"]]
)
def test_a_time_of_day_is_a_cycle(cells):
    gaps = nearest(cells, ["00:30", time(22, 30)])
    np.testing.assert_allclose(gaps[:, 0], 1, rtol=0.01)


@pytest.mark.parametrize("scale", ["auto", "standard", "minmax", "relevance"])
def test_places_come_in_great_circle_order(scale):
    train = MIXED[["lon", "lat", "label"]]
    model = kf.fit(train, "label", k=N, scale=scale, place=("lat", "lon"))
    for point in [(-16.8, -179.9), (89.9, 10), (-90, 0), (0, 180)]:
        (lat, lon), (lats, lons) = np.radians(point), np.radians(train[["lat", "lon"]].T).to_numpy()
        cosines = np.sin(lat) * np.sin(lats) + np.cos(lat) * np.cos(lats) * np.cos(lons - lon)
        assert model.neighbors(point)["neighbor_id"].tolist() == np.argsort(-cosines).tolist()


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"place": ("lon", "lat")}, r'row \d+, column "lon": .* is not a latitude'),
        ({"place": "lat"}, "the latitude, then the longitude"),
        ({"place": ("lat", "lon"), "metric": "manhattan"}, "Give euclidean"),
    ],
)
def test_a_bad_place_is_refused(options, message):
    with pytest.raises(kf.KnnframeError, match=message):
        kf.fit(MIXED[["lat", "lon", "label"]], "label", **options)
