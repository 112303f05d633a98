"""The entropy of the next-word distribution at each position of a text."""

import numpy as np

from tallygram.model.backoff import BackoffModel, require_distribution
from tallygram.model.stores.flat import NgramIndex, find_ngrams
from tallygram.runtime.arrays import Array, Floats, Ids, Ints, offsets_of, ranges, stretches, sum_by
from tallygram.text.vocabulary import BOS

_FOLLOWERS_AT_ONCE = 1 << 20


def _moments(log10_probabilities: Array) -> Floats:
    """p and p log10 p."""
    finite = np.maximum(log10_probabilities.astype(np.float64), -300.0)
    probabilities = 10.0**finite
    return np.stack([probabilities, probabilities * finite])


def _follower_moments(index: NgramIndex, n: int, nodes: Ints, shorter: Ints) -> Floats:
    """Sums over each context's followers: of their moments there, and in the shorter context."""
    below, order = index.orders[n - 1], index.orders[n]
    starts = below.first_followers[nodes].astype(np.int64)
    sizes = below.first_followers[nodes + 1] - starts
    sums = np.zeros((4, len(nodes)))
    for part in stretches(offsets_of(sizes), _FOLLOWERS_AT_ONCE):
        entries, count = ranges(starts[part], sizes[part]), part.stop - part.start
        context = np.repeat(np.arange(count), sizes[part])
        suffixes = index.suffixes(n, shorter[part][context], order.decode(entries)[0])
        both = order.log10_probabilities[entries], below.log10_probabilities[suffixes]
        for row, values in enumerate(np.concatenate([_moments(each) for each in both])):
            sums[row, part] = sum_by(context, values, count)
    return sums


def next_word_entropy(model: BackoffModel, ids: Ids) -> Floats:
    """In bits, of the distribution that each token was predicted from.

    A context's sum of p log p is its followers' plus the backed-off rest of the shorter
    context's, so the cost is that of the distinct contexts, not of the vocabulary.
    """
    require_distribution(model.is_distribution, "an entropy")
    index = model.listed("asked for entropies")
    unigrams = _moments(np.delete(index.orders[0].log10_probabilities, BOS)).sum(axis=1)
    moments = np.repeat(unigrams[:, None], len(ids), axis=1)
    ending, shorter = find_ngrams(index.orders, ids[:, None])[1], np.zeros(len(ids), np.int64)
    for n in range(1, model.order):
        contexts = np.where(ids == BOS, -1, np.roll(ending, 1))
        active = np.flatnonzero(contexts >= 0)
        nodes, first, inverse = np.unique(contexts[active], return_index=True, return_inverse=True)
        sums = _follower_moments(index, n, nodes, shorter[active[first]])
        rest = moments[:, active[first]] - sums[2:]
        backoff, scaled_log = _moments(index.orders[n - 1].log10_backoffs[nodes])
        rest = np.stack([backoff * rest[0], backoff * rest[1] + scaled_log * rest[0]])
        moments[:, active] = (sums[:2] + rest)[:, inverse]
        ending, shorter = index.orders[n].find(index.orders[n - 1], contexts, ids)[1], contexts
    return np.maximum(-moments[1] * np.log2(10.0), 0.0)
