import dask
import pytest
from distributed import Client

from knnframe.dask import reading
from knnframe.dask.cluster import local_cluster


@pytest.fixture(scope="package")
def cluster():
    """Two worker processes on loopback."""
    with local_cluster(2) as started:
        yield started


@pytest.fixture
def client(cluster):
    with Client(cluster) as connected:
        connected.wait_for_workers(2, timeout=60)
        yield connected


@pytest.fixture
def in_process(monkeypatch):
    """The same graphs without a cluster, which is quick enough for many cases."""
    monkeypatch.setattr(reading, "current_client", object)
    with dask.config.set(scheduler="synchronous"):
        yield


@pytest.fixture(autouse=True)
def small_shards(monkeypatch):
    """Search each partition apart, as those of a large table are."""
    monkeypatch.setattr(reading, "SHARD_BYTES", 8)
