"""Sorting, filling in and copying, in pieces so small that every seam is met."""

import random
from functools import partial

import numpy as np
import pytest
from texts import listed_ngrams, listings_of, markov_text

import tallygram
from tallygram.model.build import links, runs
from tallygram.model.build.builder import IndexBuilder
from tallygram.model.stores import store, walk
from tallygram.model.stores.store import Listing
from tallygram.runtime.depot import Depot
from tallygram.runtime.resources import Workspace
from tallygram.runtime.workers import Workers


def use_small_pieces(monkeypatch):
    for module in (links, runs, store, walk):
        monkeypatch.setattr(module, "CHUNK", 16)
    monkeypatch.setattr(runs, "_SAMPLES", 4)


@pytest.mark.parametrize("seed", range(4))
def test_shuffled_ngrams_get_their_missing_parts_by_backing_off(seed, monkeypatch, tmp_path):
    use_small_pieces(monkeypatch)
    chance, given = random.Random(seed), {}
    index = IndexBuilder(
        [12, 30, 0, 10**9], Workspace(Workers(1 + seed % 2), Depot(tmp_path, quota=0))
    )
    for order, count in enumerate([0, 50 * seed, 100, 200], 1):
        drawn = (tuple(chance.choices(range(12), k=order)) for _ in range(count))
        ngrams = list(dict.fromkeys(drawn)) if order > 1 else [(word,) for word in range(12)]
        given |= {ngram: (-chance.random(), -chance.random() * (order < 4)) for ngram in ngrams}
        values = np.array([given[ngram] for ngram in ngrams], np.float32).reshape(-1, 2)
        listing = Listing(np.array(ngrams, np.uint32).reshape(-1, order), *values.T)
        index.add(partial(listing.__getitem__, rows) for rows in store.chunks(len(listing), 7))

    def values_of(ngram):
        if ngram in given:
            return given[ngram]
        return given.get(ngram[:-1], (0, 0))[1] + values_of(ngram[1:])[0], 0

    result, built = index.finish(), {}
    for listing in listings_of(result):
        values = zip(listing.log10_probabilities, listing.log10_backoffs, strict=True)
        built.update(zip(map(tuple, listing.words.tolist()), values, strict=True))
    assert len(built) == sum(result.counts)
    assert set(built) == {g[i:j] for g in given for j in range(len(g) + 1) for i in range(j)}
    for ngram, values in built.items():
        assert values == pytest.approx(values_of(ngram), abs=1e-5)


def test_the_size_of_the_pieces_changes_no_result(monkeypatch):
    model, other = tallygram.train(markov_text(150), 4), tallygram.train(markov_text(50, seed=1))

    def results():
        made = (
            model.prune(max_ngrams=len(listed_ngrams(model)) // 2),
            model.prune(vocabulary=model.vocabulary[3:30]),
            tallygram.mix([model, other], [0.5, 0.5]),
        )
        return [each._model.store.cells.array.tobytes() for each in made]

    expected = results()
    use_small_pieces(monkeypatch)
    assert results() == expected
