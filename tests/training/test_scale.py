"""Training within a memory budget, on a cluster, and past 32 bits."""

import gzip
import os
import sys
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path

import numpy as np
import psutil
import pytest
from texts import markov_text

import tallygram
from tallygram.model.build.writer import Stretch
from tallygram.model.formats import output
from tallygram.rows.sources import Source
from tallygram.runtime import budget, progress
from tallygram.runtime.cluster import connect
from tallygram.runtime.depot import Parcel
from tallygram.runtime.files import InputFile
from tallygram.runtime.files.kinds import Stamp
from tallygram.runtime.memory_maps import SharedFile
from tallygram.text import blocks
from tallygram.training.counting import counter, grouping, shards
from tallygram.training.smoothing import METHODS
from tallygram.training.trainer import open_trainer

TEXT = markov_text(3000)


@pytest.fixture(scope="module")
def client():
    pytest.importorskip("distributed")
    with connect("local", 2) as connected:
        yield connected


@pytest.fixture
def small_pieces(monkeypatch):
    monkeypatch.setattr(blocks, "BLOCK_BYTES", 20_000)
    monkeypatch.setattr(counter, "SHARD_SIZE", 1800)
    monkeypatch.setattr(counter, "RUN_SIZE", 9000)


@pytest.fixture
def files(tmp_path_factory, monkeypatch):
    """The text in compressed parts. Even its small model is then filled in its file."""
    monkeypatch.setattr(output, "SMALL", 0)
    folder = tmp_path_factory.mktemp("parts")
    for n in range(30):
        lines = "\n".join(TEXT[100 * n : 100 * (n + 1)])
        (folder / f"{n:02}.txt.gz").write_bytes(gzip.compress(lines.encode()))
    return folder


def cells(model):
    return model._model.store.cells.array


@pytest.mark.parametrize("smoothing", METHODS)
def test_in_memory_on_disk_and_on_a_cluster_give_the_same_model(
    smoothing, client, small_pieces, tmp_path, monkeypatch
):
    expected = cells(tallygram.train(TEXT, 4, smoothing))
    np.testing.assert_array_equal(
        cells(tallygram.train(TEXT, 4, smoothing, client=client, temp_dir=tmp_path)), expected
    )
    monkeypatch.setattr(
        "tallygram.runtime.depot.Depot.shrink", lambda self, _: setattr(self, "quota", 0)
    )
    np.testing.assert_array_equal(
        cells(tallygram.train(TEXT, 4, smoothing, temp_dir=tmp_path)), expected
    )
    assert not list(tmp_path.iterdir())


def test_the_local_cluster_listens_on_loopback_only(client):
    processes = [psutil.Process(), *psutil.Process().children(recursive=True)]
    listening = [c.laddr.ip for p in processes for c in p.net_connections() if c.status == "LISTEN"]
    assert set(listening) == {"127.0.0.1"}


@contextmanager
def killing_a_worker(client, stage):
    client.wait_for_workers(2, timeout=60)
    victims = [min(client.run(os.getpid).values())]

    def kill_once(current, done, total):
        if current == stage and victims:
            psutil.Process(victims.pop()).kill()

    token = progress.listener.set(kill_once)
    try:
        yield
    finally:
        progress.listener.reset(token)
    assert not victims


def test_killing_a_worker_changes_no_filtered_file(client, files, tmp_path):
    def filtered(name, **how):
        summary = model.filter(files, output_dir=tmp_path / name, max_perplexity=limit, **how)
        paths = sorted((tmp_path / name).glob("[!.]*"))
        return summary, [gzip.decompress(path.read_bytes()) for path in paths]

    limit = (model := tallygram.train(TEXT, 2)).evaluate(TEXT).perplexity
    with killing_a_worker(client, "Reading"):
        summary, texts = filtered("cluster", client=client)
    assert (summary, texts) == filtered("threads", threads=1)
    assert len(texts) == 30 and 0 < summary["kept"] < len(TEXT)


@pytest.mark.parametrize("stage", ["Reading", "Sorting", "Counting", "Estimating"])
def test_killing_a_worker_changes_nothing(stage, client, small_pieces, files, tmp_path):
    with killing_a_worker(client, stage):
        model = tallygram.train(files, 4, client=client, output=tmp_path / "m.tally")
    np.testing.assert_array_equal(cells(model), cells(tallygram.train(TEXT, 4)))


@pytest.mark.parametrize("prune", [None, [0, 1, 1, 2]])
def test_workers_that_read_and_write_for_themselves_give_the_same_file(
    prune, client, small_pieces, files, tmp_path, caplog
):
    tallygram.train(TEXT, 4, prune=prune, threads=1).save(tmp_path / "one.tally")
    tallygram.train(files, 4, prune=prune, client=client, output=tmp_path / "many.tally")
    assert (tmp_path / "many.tally").read_bytes() == (tmp_path / "one.tally").read_bytes()
    assert "cannot see" not in caplog.text


def test_what_workers_cannot_see_passes_through_the_client(
    client, small_pieces, files, tmp_path, monkeypatch, caplog
):
    shared = SharedFile.of
    monkeypatch.setattr(SharedFile, "of", lambda *given: shared(*given)._replace(path="unseen"))
    found = InputFile.of  # To a worker, a file with another stamp is not the one that was named.
    monkeypatch.setattr(InputFile, "of", lambda *given: replace(found(*given), stamp=Stamp(999, 0)))
    model = tallygram.train(files, 4, client=client, output=tmp_path / "m.tally")
    np.testing.assert_array_equal(cells(model), cells(tallygram.train(TEXT, 4)))
    assert "cannot see these files" in caplog.text


@pytest.mark.parametrize("is_here", [True, False])
def test_only_workers_that_share_our_pages_write_the_models_file(
    is_here, client, small_pieces, files, tmp_path, monkeypatch
):
    if not is_here:  # The workers can open the file, but we seem to be another machine.
        read = Path.read_text
        monkeypatch.setattr(
            Path,
            "read_text",
            lambda p, *a, **k: "other" if p.name == "boot_id" else read(p, *a, **k),
        )
    got, get = [], Parcel.get
    monkeypatch.setattr(Parcel, "get", lambda parcel: got.append(value := get(parcel)) or value)
    model = tallygram.train(files, 4, client=client, output=tmp_path / "m.tally")
    was_sent = any(isinstance(value, list) and isinstance(value[0], Stretch) for value in got)
    assert was_sent != (is_here and sys.platform == "linux")
    np.testing.assert_array_equal(cells(model), cells(tallygram.train(TEXT, 4)))


def test_a_mistake_found_by_a_worker_reaches_the_user(client, tmp_path):
    (tmp_path / "t.txt").write_bytes(b"a\n\xff\n")
    with pytest.raises(tallygram.TallygramError, match="line 2"):
        tallygram.train(tmp_path / "t.txt", client=client, temp_dir=tmp_path)


def test_a_budget_that_is_too_small_is_refused_with_the_amount_needed():
    with pytest.raises(tallygram.TallygramError, match=r"needs at least \d+M"):
        tallygram.train(["a"], memory="50M")
    endless = (f"word{number}" for number in range(10**12))
    with pytest.raises(tallygram.TallygramError, match=r"a vocabulary of .* needs at least \d+M"):
        tallygram.train(endless, memory="300M")
    with pytest.raises(tallygram.OptionError, match="600M"):
        tallygram.train(["a"], memory="lots")


@pytest.mark.parametrize(
    ("listing", "files"),
    [
        (
            "0::/job/step\n",
            {
                "job/step/memory.max": "max",
                "job/memory.max": "500000000",
                "job/memory.stat": "anon 100000000\n",
            },
        ),
        (
            "4:cpu,memory:/gone\n",
            {
                "memory/memory.limit_in_bytes": "500000000",
                "memory/memory.stat": "total_rss 100000000\n",
            },
        ),
    ],
)
def test_a_containers_limit_is_respected(tmp_path, listing, files):
    for name, text in {
        "proc/self/cgroup": listing,
        **{f"sys/fs/cgroup/{k}": v for k, v in files.items()},
    }.items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(text)
    assert 400_000_000 <= budget.available_memory(tmp_path) <= 500_000_000


def test_counts_stay_right_past_32_bits(monkeypatch):
    """Every context is cut here, and each shard's part of it is weighted by 2^32."""
    original = grouping.PackedLevel.counts
    monkeypatch.setattr(counter, "SHARD_SIZE", 20)
    monkeypatch.setattr(
        grouping.PackedLevel, "counts", lambda *arguments: original(*arguments) << 32
    )
    with open_trainer(Source.of(["a b", "a b", "a c"] * 100), [0, 0], None) as trainer:
        assert trainer.counts.whole()[1].counts.tolist() == [
            n << 32 for n in (300, 200, 100, 200, 100)
        ]
        model = tallygram.LanguageModel(trainer.model("add-one"))
    assert model.probability("b", ["a"]) == pytest.approx(2 / 3)
    assert model.probability("a", ["a"]) == pytest.approx(1 / (300 << 32), rel=1e-5, abs=0)


def test_positions_stay_right_past_32_bits():
    # One context, cut at position 2^32 + 5. The text starts just before that.
    plan = shards.ShardPlan(
        np.array([[0, 0], [0, 0], [0, 0], [1, 2]], np.uint32),
        np.array([[-1, -1], [-1, -1], [3, 2**32 + 5]]),
    )
    ids = np.array([1, *[3] * 10, 2], np.uint32)
    assert shards.deal_windows([ids], 2**32, plan)[1].tolist() == [0, 1, 4, 11]
    assert shards.deal_windows([ids], 0, plan)[1].tolist() == [0, 1, 11, 11]
