"""On two worker processes, every answer is that of one process."""

import gc
import os
import signal
import time
from itertools import chain

import cloudpickle
import dask
import dask.dataframe as dd
import numpy as np
import pandas as pd
import psutil
import pytest
from distributed import Client, Event, get_worker

import knnframe as kf
from tests.dask.tables import SETTINGS, UNEVEN, assert_same, cut, mixed, without_case_tables

TRAIN, QUERIES = mixed(240, 1), mixed(60, 2)
NUMBERED_ANEW = QUERIES.set_axis(np.arange(60) % 20)
QUERY_EDGES = (0, 25)
CALLS = {
    "predict": {},
    "classify": {},
    "probabilities": {},
    "neighbors": {"columns": ["colour"], "all_ties": True},
    "explain": {},
}


def test_the_tables_have_ties_across_partitions_and_tied_votes():
    model = kf.fit(TRAIN, "kind", **SETTINGS)
    tied = model.neighbors(QUERIES, all_ties=True).query("neighbor_rank >= 7")
    homes = np.searchsorted(UNEVEN, TRAIN.index.get_indexer(tied["neighbor_id"]), side="right")
    assert (pd.Series(homes).groupby(tied["query_id"].to_numpy()).nunique() > 1).sum() > 20
    assert model.classify(QUERIES)["vote_tied"].any()


@pytest.mark.parametrize("ties", ["fair", "first"])
@pytest.mark.parametrize("partitioned", ["queries", "training", "both"])
def test_every_method_gives_the_frame_of_one_process(client, partitioned, ties):
    plain = kf.fit(TRAIN, "kind", ties=ties, **SETTINGS)
    train = TRAIN if partitioned == "queries" else cut(TRAIN, UNEVEN)
    queries = QUERIES if partitioned == "training" else cut(QUERIES, QUERY_EDGES)
    model = kf.fit(train, "kind", ties=ties, **SETTINGS)
    for method in CALLS if ties == "fair" else ["classify", "neighbors"]:
        found, expected = (
            getattr(each, method)(rows, **CALLS[method])
            for each, rows in ((model, queries), (plain, QUERIES))
        )
        if partitioned != "training":
            assert np.all(found.dtypes == found.partitions[2].compute().dtypes)
            found = found.compute()
        if partitioned != "training" and "query_id" in expected:
            found = found.drop(columns=["query_row", "neighbor_row"], errors="ignore")
        assert_same(found.set_axis(expected.index) if "query_id" in expected else found, expected)


@pytest.mark.parametrize("train", [TRAIN, cut(TRAIN, (100,))], ids=["copied", "partitioned"])
def test_results_are_lazy_and_line_up_with_the_queries(client, train):
    def refuse(part):
        raise AssertionError("computed")

    model, queries = kf.fit(train, "kind", **SETTINGS), dd.from_pandas(QUERIES, npartitions=3)
    unreadable = queries.map_partitions(refuse, meta=queries._meta)
    assert isinstance(model.predict(unreadable), dd.Series)
    assert isinstance(model.neighbors(unreadable), dd.DataFrame)
    with pytest.raises(kf.KnnframeError, match='no column "size"'):
        model.classify(unreadable.drop(columns="size"))
    assert_lines_up(model, queries)
    assert_lines_up(model, cut(NUMBERED_ANEW, (20, 40)))


def assert_lines_up(model, queries):
    joined = queries.assign(guess=model.predict(queries)).compute()
    assert len(joined) == len(QUERIES)
    assert joined["guess"].tolist() == model.predict(joined).tolist()


def test_without_a_cluster_the_model_is_a_plain_one():
    model = kf.fit(cut(TRAIN, UNEVEN), "kind", **SETTINGS)
    assert type(model) is kf.Model
    assert_same(model.classify(QUERIES), kf.fit(TRAIN, "kind", **SETTINGS).classify(QUERIES))
    assert_lines_up(model, cut(NUMBERED_ANEW, (20, 40)))


@pytest.mark.parametrize("method", ["classify", "neighbors"])
@pytest.mark.parametrize("train", [TRAIN, cut(TRAIN, (100,))], ids=["copied", "partitioned"])
def test_a_lazy_result_outlives_its_model_and_its_queries(client, train, method):
    queries = dd.from_pandas(QUERIES, npartitions=2).persist()
    lazy = getattr(kf.fit(train, "kind", **SETTINGS), method)(queries)
    del queries
    gc.collect()
    client.submit(len, ()).result()
    expected = getattr(kf.fit(TRAIN, "kind", **SETTINGS), method)(QUERIES)
    assert_same(lazy.compute().set_axis(expected.index), expected)


@pytest.mark.parametrize("method", ["neighbors", "explain"])
def test_queries_that_each_partition_numbers_from_0_are_told_apart(client, method):
    answer = getattr(kf.fit(TRAIN, "kind", **SETTINGS), method)
    found = answer(cut(NUMBERED_ANEW, (20, 40))).compute().reset_index(drop=True)
    assert found["query_row"].iloc[-1] == 59
    assert_same(found, answer(NUMBERED_ANEW))


def test_a_workers_refusal_and_notice_reach_the_client(client):
    model = kf.fit(TRAIN, "kind", **SETTINGS)
    with pytest.raises(kf.KnnframeError, match='Partition 1, row 2090, column "weight": inf'):
        model.predict(cut(QUERIES.assign(weight=[0] * 30 + [np.inf] * 30), (30,))).compute()
    with pytest.warns(kf.KnnframeWarning, match='not seen in training, such as "blue"'):
        model.predict(cut(QUERIES.assign(colour="blue"), (30,))).compute()


@pytest.mark.parametrize("partitioned", ["test", "train", "both"])
def test_evaluate_gives_the_report_of_one_process(client, partitioned):
    train = TRAIN if partitioned == "test" else cut(TRAIN, (0, 3, 100))
    test = QUERIES if partitioned == "train" else cut(QUERIES, QUERY_EDGES)
    found = kf.evaluate(train, test, label="kind", **SETTINGS)
    expected = kf.evaluate(TRAIN, QUERIES, label="kind", **SETTINGS)
    for table in ("predictions", "neighbors", "confusion"):
        assert_same(getattr(found, table), getattr(expected, table))
    assert without_case_tables(found.to_markdown()) == without_case_tables(expected.to_markdown())
    assert_same(found.model.predict(QUERIES), expected.model.predict(QUERIES))


def test_the_model_reaches_each_worker_once(client, tmp_path):
    class Tracer:
        """Leaves a line wherever it is unpickled. It travels in a column that is no feature."""

        def __reduce__(self):
            return arrive, ()

    def arrive():
        with (tmp_path / str(os.getpid())).open("a") as log:
            log.write("arrived\n")
        return Tracer()

    def slowly(part):
        time.sleep(0.02)
        return part

    model = kf.fit(TRAIN.assign(tracer=Tracer()), "kind", exclude="tracer", **SETTINGS)
    queries = dd.from_pandas(QUERIES, npartitions=20)
    queries = queries.map_partitions(slowly, meta=queries._meta)
    for method in (model.predict, model.classify, model.neighbors):
        method(queries).compute()
    logs = [tmp_path / str(pid) for pid in client.run(os.getpid).values()]
    assert [log.read_text() for log in logs] == ["arrived\n"] * 2


def test_training_rows_never_come_to_the_client(client, monkeypatch):
    def make(seed):
        values = np.random.default_rng(seed).normal(size=(25_000, 4))
        return pd.DataFrame(values, columns=list("abcd")).assign(kind=values[:, 0] > 0)

    def measured(*args, **kwargs):
        results = gather(*args, **kwargs)
        sizes.append(len(cloudpickle.dumps(results)))
        return results

    sizes, gather = [], Client.gather
    monkeypatch.setattr(Client, "gather", measured)
    model = kf.fit(dd.from_map(make, range(4), meta=make(0)[:0]), "kind", k=3, scale="standard")
    assert model.neighbors(make(2)[:5])["distance"].tolist()[::3] == [0] * 5
    assert 0 < max(sizes) < make(0).memory_usage().sum()


def test_the_cluster_listens_on_loopback_only(client):
    pids = [os.getpid(), *client.run(os.getpid).values()]
    sockets = chain.from_iterable(psutil.Process(pid).net_connections() for pid in pids)
    assert {each.laddr.ip for each in sockets if each.status == "LISTEN"} == {"127.0.0.1"}


def test_killing_a_worker_midway_changes_no_result(client):
    def once_killed(part):
        """The first worker to get here stops, and is killed while the job is under way."""
        if not Event("reached").is_set():
            get_worker().log_event("victim", os.getpid())
            Event("reached").set()
            time.sleep(60)
        return part

    parts = cut(QUERIES, (10, 20, 30, 40)).to_delayed()
    parts[2] = dask.delayed(once_killed)(parts[2])
    queries = dd.from_delayed(parts, QUERIES[:0], verify_meta=False)
    models = [kf.fit(train, "kind", **SETTINGS) for train in (TRAIN, cut(TRAIN, UNEVEN))]
    running = client.compute([model.classify(queries) for model in models])
    assert Event("reached").wait(30)
    while not (events := client.get_events("victim")):
        time.sleep(0.01)
    victim = events[0][1]
    assert victim in client.run(os.getpid).values()
    assert not any(future.done() for future in running)
    os.kill(victim, getattr(signal, "SIGKILL", signal.SIGTERM))
    for found in client.gather(running):
        assert_same(found, models[0].classify(QUERIES))
    assert_same(models[1].neighbors(QUERIES), models[0].neighbors(QUERIES))
