"""Clusters as they are in use: they grow, and they are not ours."""

import os
import stat

import pytest

import tallygram
from tallygram.runtime import allocator, cluster, workers
from tallygram.runtime.depot import Depot
from tallygram.runtime.workers import Workers


@pytest.fixture
def empty_cluster():
    distributed = pytest.importorskip("distributed")
    options = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0", "threads_per_worker": 1}
    with distributed.LocalCluster(n_workers=0, **options) as local:
        yield local


@pytest.mark.dask
def test_an_adaptive_cluster_starts_its_workers_for_our_tasks(empty_cluster):
    empty_cluster.adapt(minimum=0, maximum=1, interval="100ms")
    with cluster.connect(empty_cluster.scheduler_address) as client:
        assert list(Workers.choose(client=client).map(abs, [-1, -2])) == [1, 2]


@pytest.mark.dask
def test_workers_that_arrive_later_get_their_share_of_tasks(empty_cluster):
    taken = []
    with pytest.importorskip("distributed").Client(empty_cluster) as client:
        chosen = Workers.choose(client=client)
        empty_cluster.scale(2)
        client.wait_for_workers(2)
        next(chosen.map(abs, (taken.append(n) or n for n in range(100))))
    assert len(taken) == 8


@pytest.mark.dask
def test_a_worker_is_checked_for_its_version_and_keeps_its_settings(empty_cluster, monkeypatch):
    empty_cluster.scale(1)
    with cluster.connect(empty_cluster.scheduler_address) as client:
        client.wait_for_workers(1)
        client.run(lambda: setattr(allocator, "suppress", None))  # `keep_freed_memory` now fails.
        assert list(Workers.choose(client=client).map(abs, [-1])) == [1]
        monkeypatch.setattr(workers, "__version__", "9.9", raising=False)
        with pytest.raises(tallygram.TallygramError, match="Install the same"):
            Workers.choose(client=client).run(abs, [-1])


@pytest.mark.posix
def test_another_user_can_enter_the_temporary_folder_but_cannot_find_it(tmp_path):
    with Depot(tmp_path) as depot:
        inner = os.path.dirname(depot.path("a"))
        modes = [stat.S_IMODE(os.stat(path).st_mode) for path in (os.path.dirname(inner), inner)]
    assert modes == [0o711, 0o777] and not os.listdir(tmp_path)
