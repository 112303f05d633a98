"""The entropy of the next-word distribution at each position of a text."""

from collections.abc import Callable
from functools import partial

import numpy as np

from tallygram.model.backoff import BackoffModel
from tallygram.model.predictor import Predictor, require_distribution
from tallygram.model.stores.continuations import follower_ranges, followers_of
from tallygram.runtime.arrays import (
    Array,
    Floats,
    Ids,
    Ints,
    group_numbers,
    offsets_of,
    stretches,
    sum_by,
)
from tallygram.runtime.errors import OptionError
from tallygram.text.vocabulary import BOS

_FOLLOWERS_AT_ONCE = 1 << 20


def _moments(log10_probabilities: Array) -> Floats:
    """p and p log10 p."""
    finite = np.maximum(log10_probabilities.astype(np.float64), -300.0)
    probabilities = 10.0**finite
    return np.stack([probabilities, probabilities * finite])


def _longer_moments(
    model: BackoffModel, unigrams: Array, contexts: Ids, states: Ints, shorter: Floats
) -> Floats:
    """Sums over all words after some contexts, from those after each without its first word."""
    listed = followers_of(model.store.cells, contexts.shape[1], states)
    owner = group_numbers(listed.offsets)
    if contexts.shape[1] == 1:
        lower = unigrams[listed.words]
    else:
        lower = model.score_ngrams(np.column_stack([contexts[owner, 1:], listed.words]))
    own, replaced = (
        np.stack([sum_by(owner, moment, len(contexts)) for moment in _moments(log10)])
        for log10 in (listed.log10_probabilities, lower)
    )
    rest, (backoff, scaled_log) = shorter - replaced, _moments(listed.log10_backoffs)
    return own + np.stack([backoff * rest[0], backoff * rest[1] + scaled_log * rest[0]])


def entropy_of(model: Predictor) -> Callable[[Ids], Floats]:
    if not isinstance(model, BackoffModel):
        raise OptionError(
            "--entropy needs a backoff model without --cache, such as Kneser-Ney or class-backoff. "
            "Otherwise each token needs a sum over all words, which `model.distribution` gives."
        )
    return partial(next_word_entropy, model)


def next_word_entropy(model: BackoffModel, ids: Ids) -> Floats:
    """In bits, of the distribution that each token was predicted from.

    A context's sum of p log p is its followers' plus the backed-off rest of the shorter
    context's, so the cost is that of the distinct contexts, not of the vocabulary.
    """
    require_distribution(model.is_distribution, "an entropy")
    cells = model.listed("asked for entropies").cells
    unigrams = model.distribution([ids[:0]])[0]
    moments, states = (
        np.repeat(_moments(unigrams).sum(axis=1)[:, None], len(ids), axis=1),
        model.states(ids),
    )
    for n in range(1, model.order):
        active = np.flatnonzero((states[:-1, n] >= 0) & (ids[1:] != BOS)) + 1
        _, first, inverse = np.unique(states[active - 1, n], return_index=True, return_inverse=True)
        places, distinct = active[first], np.empty((2, len(first)))
        sizes = follower_ranges(cells, n, states[places - 1])[1]
        for part in stretches(offsets_of(sizes), _FOLLOWERS_AT_ONCE):
            at = places[part]
            contexts = ids[at[:, None] + np.arange(-n, 0)]
            distinct[:, part] = _longer_moments(
                model, unigrams, contexts, states[at - 1], moments[:, at]
            )
        moments[:, active] = distinct[:, inverse]
    return np.maximum(-moments[1] * np.log2(10.0), 0.0)
