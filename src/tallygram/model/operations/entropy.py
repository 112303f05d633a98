"""The entropy of the next-word distribution at each position of a text."""

from collections.abc import Callable
from functools import partial

import numpy as np

from tallygram.model.backoff import BackoffModel
from tallygram.model.continuations import read_followers
from tallygram.model.predictor import Predictor, require_distribution
from tallygram.model.stores.store import ListedCells
from tallygram.runtime.arrays import (
    Array,
    Floats,
    Ids,
    Ints,
    group_numbers,
    offsets_of,
    split_groups,
    sum_by,
)
from tallygram.runtime.errors import OptionError, option
from tallygram.runtime.jit import kernel
from tallygram.text.vocabulary import BOS

_FOLLOWERS_AT_ONCE = 1 << 20


def _moments(log10_probabilities: Array) -> Floats:
    """p and p log10 p."""
    finite = np.maximum(log10_probabilities.astype(np.float64), -300.0)
    probabilities = 10.0**finite
    return np.stack([probabilities, probabilities * finite])


@kernel
def _count_followers(cells: ListedCells, n: int, states: Ints, sizes: Ints) -> None:
    for row in range(len(states)):
        start, end = cells.followers(n, states[row, n])
        sizes[row] = end - start


@kernel
def _read(
    cells: ListedCells, n: int, states: Ints, offsets: Ints, words: Ids, log10: Floats,
    log10_backoffs: Floats,
) -> None:  # fmt: skip
    for row in range(len(states)):
        own = slice(offsets[row], offsets[row + 1])
        read_followers(cells, n, states[row], words[own], log10[0, own], log10[1, own])
        log10_backoffs[row] = cells.log10_backoff(n - 1, states[row, n])


def _longer_moments(
    cells: ListedCells, n: int, states: Ints, sizes: Ints, shorter: Floats
) -> Floats:
    """The moments' sums over all words after each state's last n words, from those after n - 1."""
    offsets, log10_backoffs = offsets_of(sizes), np.empty(len(states))
    log10, context = np.empty((2, offsets[-1])), group_numbers(offsets)
    _read(cells, n, states, offsets, np.empty(offsets[-1], np.uint32), log10, log10_backoffs)
    own, replaced = (
        np.stack([sum_by(context, moment, len(states)) for moment in _moments(row)])
        for row in log10
    )
    rest, (backoff, scaled_log) = shorter - replaced, _moments(log10_backoffs)
    return own + np.stack([backoff * rest[0], backoff * rest[1] + scaled_log * rest[0]])


def entropy_of(model: Predictor) -> Callable[[Ids], Floats]:
    if not isinstance(model, BackoffModel):
        raise OptionError(
            f"{option('entropy')} needs a backoff model, such as Kneser-Ney or class-backoff, and "
            f"cannot be used with {option('cache')}. For other models, compute the entropy in "
            "Python from `model.distribution`, which is much slower."
        )
    return partial(next_word_entropy, model)


def next_word_entropy(model: BackoffModel, ids: Ids) -> Floats:
    """In bits, of the distribution that each token was predicted from.

    A context's sum of p log p is its followers' plus the backed-off rest of the shorter
    context's, so the cost is that of the distinct contexts, not of the vocabulary.
    """
    require_distribution(model.is_distribution, "an entropy")
    cells = model.listed("asked for entropies").cells
    of_unigrams = _moments(model.distribution([ids[:0]])[0]).sum(axis=1)
    moments, states = np.repeat(of_unigrams[:, None], len(ids), axis=1), model.states(ids)
    for n in range(1, model.order):
        active = np.flatnonzero((states[:-1, n] >= 0) & (ids[1:] != BOS)) + 1
        _, first, inverse = np.unique(states[active - 1, n], return_index=True, return_inverse=True)
        contexts, distinct = states[active[first] - 1], moments[:, active[first]]
        _count_followers(cells, n, contexts, sizes := np.empty_like(first))
        for rows in split_groups(offsets_of(sizes), _FOLLOWERS_AT_ONCE):
            distinct[:, rows] = _longer_moments(
                cells, n, contexts[rows], sizes[rows], distinct[:, rows]
            )
        moments[:, active] = distinct[:, inverse]
    return np.maximum(-moments[1] * np.log2(10.0), 0.0)
