"""However the work is divided, the model is the same."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from texts import markov_text, small_corpora

import tallygram
from tallygram.rows.sources import Source
from tallygram.training.counting import counter
from tallygram.training.smoothing import METHODS
from tallygram.training.trainer import open_trainer


def cells(text, shard_size, **options):
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(counter, "SHARD_SIZE", shard_size)
        return tallygram.train(text, **options)._model.store.cells.array


@given(small_corpora, st.integers(2, 6), st.integers(1, 12), st.sampled_from([None, [0, 1], [1]]))
def test_shards_of_any_size_give_the_same_model(sentences, order, size, prune):
    expected = cells(sentences, 1 << 17, order=order, prune=prune, threads=1)
    np.testing.assert_array_equal(
        cells(sentences, size, order=order, prune=prune, threads=3), expected
    )


@pytest.mark.parametrize("smoothing", METHODS)
def test_one_shard_or_many_for_every_method(smoothing):
    text = markov_text(3000)
    expected = cells(text, 1 << 17, order=4, smoothing=smoothing, threads=1)
    for size in (3200, 300):
        np.testing.assert_array_equal(
            cells(text, size, order=4, smoothing=smoothing, threads=2), expected
        )


def test_one_repeated_sentence_is_divided_evenly(monkeypatch):
    monkeypatch.setattr(counter, "SHARD_SIZE", 500)
    with open_trainer(Source.of(["a a a a"] * 5000), [0, 0, 0], None) as trainer:
        sizes = [s.levels.get()[0].counts(slice(None)).sum() for s in trainer.counts.shards]
        assert trainer.counts.whole()[2].counts.tolist() == [5000, 5000, 10000]
    assert max(sizes) < 1000


@given(small_corpora, st.integers(1, 4), st.integers(1, 30))
def test_counting_once_serves_lower_orders(sentences, order, size):
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(counter, "SHARD_SIZE", size)
        with open_trainer(Source.of(sentences), [0] * 5, None) as trainer:
            lower = trainer.model("kneser-ney", order).store.cells.array
    np.testing.assert_array_equal(lower, cells(sentences, 1 << 17, order=order))
