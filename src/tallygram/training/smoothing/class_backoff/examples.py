"""Gather from the shards all that the probabilities of the held-out tokens depend on.

At each order, that is a token's own n-gram and the discounts of its context's followers. A few
followers, weighted, stand for them all, so that a text of any size gives a table of bounded size.
"""

from dataclasses import dataclass
from functools import partial

import numpy as np

from tallygram.runtime.arrays import Array, Floats, Floats32, Ids, Ints, offsets_of
from tallygram.training.counting.counts import Shard
from tallygram.training.counting.levels import Level, find_in_shard, find_windows
from tallygram.training.smoothing.class_backoff.features import FEATURES, Described, Describer
from tallygram.training.smoothing.class_backoff.listing import Lister
from tallygram.training.smoothing.class_backoff.remainder import Remainder

FOLLOWERS = 4
FEATURE_STEP = np.float32(1 / 512)  # Features are logarithms within ±64, and are kept in 16 bits.
_GOLDEN_RATIO = (5**0.5 - 1) / 2  # Its multiples spread evenly over [0, 1).


@dataclass(frozen=True)
class Examples:
    """A token has a slot for its own n-gram at each order, and then slots for the followers."""

    features: Array  # a row for each n-gram in some slot, in steps
    odds: Floats32
    rows: Array  # [token, order - 2, slot]
    weights: Floats32  # [token, order - 2, slot]: the frequency that it stands for, or 0
    unigram: Floats  # p(w) of each token
    by_class: Floats  # what its bigram backs off to instead


@dataclass(frozen=True)
class _Part:
    """What one level of one shard supplies."""

    tokens: Ints
    features: Array
    odds: Floats32
    rows: Ints
    weights: Floats


def gather_examples(
    text: Remainder, describer: Describer, lister: Lister, windows: Ids
) -> Examples:
    order, allocate = text.counts.order, text.counts.depot.allocate
    shape = len(windows), order - 1, 1 + FOLLOWERS
    rows, weights = allocate(shape, np.int32), allocate(shape, np.float32)
    # Room for the worst case: pages that are never written take no memory.
    features, odds = allocate((rows.size, FEATURES), np.int16), allocate(rows.size, np.float32)
    unigram = lister.unigrams[windows[:, 0]]
    by_class, filled = unigram.copy(), 0
    task = partial(_from_shard, describer, lister, windows)
    for parts, lower in text.map("Reading held-out text", task, order):
        by_class[parts[0].tokens] = lower
        for n, part in enumerate(parts):
            rows[part.tokens, n], weights[part.tokens, n] = part.rows + filled, part.weights
            new = slice(filled, filled + len(part.odds))
            features[new], odds[new], filled = part.features, part.odds, new.stop
    return Examples(features[:filled], odds[:filled], rows, weights, unigram, by_class)


def _from_shard(
    describer: Describer, lister: Lister, windows: Ids, shard: Shard
) -> tuple[list[_Part], Floats]:
    tokens, found = find_in_shard(shard.levels, windows)
    listed, parts = lister.listed(shard.levels[0]), []
    described = describer.describe(shard.levels, listed.ratios[listed.seen])
    for ngrams, (context, ngram), borrowed in zip(described, found, shard.borrowed, strict=True):
        own = context >= borrowed
        parts.append(_part(ngrams, tokens[own], context[own], ngram[own]))
    bigrams = windows[parts[0].tokens]
    context, bigram = find_windows([listed.level], bigrams)[0]
    lower, factor = listed.backoff(lister.unigrams)
    unlisted = factor[context] * lister.unigrams[bigrams[:, 0]]
    return parts, np.where(bigram >= 0, lower[bigram], unlisted)


def _part(ngrams: Described, tokens: Ints, context: Ints, ngram: Ints) -> _Part:
    followers, stands_for = _some_followers(ngrams.level, context, tokens * _GOLDEN_RATIO % 1)
    slots = np.column_stack([np.where(ngram >= 0, ngram, followers[:, 0]), followers])
    weights = ngrams.frequency[slots] * np.column_stack([ngram >= 0, stands_for])
    used, rows = np.unique(slots, return_inverse=True)
    features = np.rint(ngrams.features.take(used, axis=1).T / FEATURE_STEP).astype(np.int16)
    return _Part(tokens, features, ngrams.odds[used], rows.reshape(slots.shape), weights)


def _some_followers(level: Level, context: Ints, phase: Array) -> tuple[Ints, Floats]:
    """All of a context's followers, or a systematic sample, and how many each stands for."""
    start, end = level.offsets[context, None], level.offsets[context + 1, None]
    importance = np.sqrt(level.adjusted_counts).astype(np.int64)  # Discounts grow with counts.
    bounds, slots = offsets_of(importance), np.arange(FOLLOWERS)
    stride = (bounds[end] - bounds[start]) / FOLLOWERS
    points = bounds[start] + ((slots + phase[:, None]) * stride).astype(np.int64)
    sampled = np.searchsorted(bounds, points, "right") - 1
    is_few = end - start <= FOLLOWERS
    followers = np.minimum(np.where(is_few, start + slots, sampled), end - 1)
    return followers, np.where(is_few, start + slots < end, stride / importance[followers])
