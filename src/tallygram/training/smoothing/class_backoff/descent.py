"""Fit the network to held-out tokens, by the gradient of their likelihood.

At each order, a token's probability depends on the discount of its own n-gram, and on those of its
context's followers. A few followers, weighted, stand for them all. So what is gathered from the
shards is a table of bounded size, for a text of any size.
"""

from functools import partial
from typing import NamedTuple

import numpy as np

from tallygram.runtime.arrays import Array, Floats, Floats32, Ids, Ints, offsets_of
from tallygram.training.counting.counts import NgramCounts, Shard
from tallygram.training.counting.levels import Level, find_in_shard, find_windows
from tallygram.training.smoothing.ascent import Ascent, Scale
from tallygram.training.smoothing.class_backoff.listing import Lister
from tallygram.training.smoothing.class_backoff.method import (
    FEATURES,
    Described,
    Describer,
    Network,
    discounted_share,
)

FOLLOWERS = 4
FEATURE_STEP = np.float32(1 / 512)  # Features are logarithms within ±64, and are kept in 16 bits.
_GOLDEN_RATIO = (5**0.5 - 1) / 2  # Its multiples spread evenly over [0, 1).
UNITS = 24
MINIBATCH = 512
# With all parameters at their prior of 0, the discounts are Kneser-Ney's.
ASCENT = Ascent("Fitting discounts", MINIBATCH, epochs=3, rate=0.035, decay=8.0)
_IS_FOLLOWER = np.array([0] + [1] * FOLLOWERS, np.float32)  # of the slots


class TokenTable(NamedTuple):
    """A token has a slot for its own n-gram at each order, and then slots for the followers."""

    features: Array  # a row for each n-gram in some slot, in steps
    odds: Floats32
    rows: Array  # [token, order - 2, slot]
    weights: Floats32  # [token, order - 2, slot]: the frequency that it stands for, or 0
    unigram: Floats  # p(w) of each token
    by_class: Floats  # what its bigram backs off to instead


class _Found(NamedTuple):
    """What one level of one shard supplies."""

    tokens: Ints
    features: Array
    odds: Floats32
    rows: Ints
    weights: Floats


def gather_table(
    counts: NgramCounts, describer: Describer, lister: Lister, windows: Ids
) -> TokenTable:
    order, allocate = counts.order, counts.depot.allocate
    shape = len(windows), order - 1, 1 + FOLLOWERS
    rows, weights = allocate(shape, np.int32), allocate(shape, np.float32)
    # Enough for the worst case. Pages that are never written take no memory.
    features, odds = allocate((rows.size, FEATURES), np.int16), allocate(rows.size, np.float32)
    unigram = lister.unigrams[windows[:, 0]]
    by_class, filled = unigram.copy(), 0
    task = partial(_from_shard, describer, lister, windows)
    for by_order, lower in counts.map("Reading held-out text", task):
        by_class[by_order[0].tokens] = lower
        for n, found in enumerate(by_order):
            rows[found.tokens, n], weights[found.tokens, n] = found.rows + filled, found.weights
            new = slice(filled, filled + len(found.odds))
            features[new], odds[new], filled = found.features, found.odds, new.stop
    return TokenTable(features[:filled], odds[:filled], rows, weights, unigram, by_class)


def _from_shard(
    describer: Describer, lister: Lister, windows: Ids, shard: Shard
) -> tuple[list[_Found], Floats]:
    tokens, found = find_in_shard(shard.levels, windows)
    listed, by_order = lister.listed(shard.levels[0]), []
    described = describer.describe(shard.levels, listed.ratios[listed.seen])
    for ngrams, (context, ngram), borrowed in zip(described, found, shard.borrowed, strict=True):
        own = context >= borrowed
        by_order.append(_found_in(ngrams, tokens[own], context[own], ngram[own]))
    bigrams = windows[by_order[0].tokens]
    context, bigram = find_windows([listed.level], bigrams)[0]
    lower, factor = listed.backoff(lister.unigrams)
    unlisted = factor[context] * lister.unigrams[bigrams[:, 0]]
    return by_order, np.where(bigram >= 0, lower[bigram], unlisted)


def _found_in(ngrams: Described, tokens: Ints, context: Ints, ngram: Ints) -> _Found:
    followers, stands_for = _some_followers(ngrams.level, context, tokens * _GOLDEN_RATIO % 1)
    slots = np.column_stack([np.where(ngram >= 0, ngram, followers[:, 0]), followers])
    weights = ngrams.frequency[slots] * np.column_stack([ngram >= 0, stands_for])
    used, rows = np.unique(slots, return_inverse=True)
    features = np.rint(ngrams.features.take(used, axis=1).T / FEATURE_STEP).astype(np.int16)
    return _Found(tokens, features, ngrams.odds[used], rows.reshape(slots.shape), weights)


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


class _Minibatch:
    """Some tokens, and the n-grams in their slots."""

    def __init__(self, table: TokenTable, tokens: Ints) -> None:
        self.weights = table.weights.take(tokens, axis=0)
        self.slots = np.flatnonzero(self.weights > 0)
        rows = table.rows.take(tokens, axis=0).take(self.slots)
        self.features = table.features.take(rows, axis=0).astype(np.float32)
        self.features *= FEATURE_STEP
        self.odds = table.odds.take(rows)

    def likelihood(self, corrections: Array, lowest: Floats) -> tuple[Floats, Floats32]:
        """Each token's probability, and the slope of its logarithm in each n-gram's correction."""
        shares = np.zeros_like(self.weights)
        shares.ravel()[self.slots] = discounted_share(self.odds, corrections)
        taken = self.weights * shares
        kept = self.weights[:, :, 0] - taken[:, :, 0]
        leftover = np.where(self.weights[:, :, 1] > 0, taken @ _IS_FOLLOWER, 1)
        probabilities = [lowest]
        for n in range(kept.shape[1]):
            probabilities.append(kept[:, n] + leftover[:, n] * probabilities[n])
        slopes, influence = taken * (1 - shares), 1 / probabilities[-1]
        for n in reversed(range(kept.shape[1])):
            slopes[:, n, 0] *= -influence
            slopes[:, n, 1:] *= (influence * probabilities[n])[:, None]
            influence = influence * leftover[:, n]
        return probabilities[-1], slopes.take(self.slots)


def _network(parameters: Floats32, scale: Scale) -> Network:
    hidden = parameters[:, :FEATURES] * scale.inverse_deviation
    return Network(hidden, parameters[:, -2] - hidden @ scale.mean, parameters[:, -1].copy())


def _gradient(batch: _Minibatch, lowest: Floats, network: Network, scale: Scale) -> Floats32:
    units = network.hidden @ batch.features.T  # A row for each unit: NumPy is slow on short rows.
    units += network.bias[:, None]
    active = (units > 0).astype(np.float32)
    units *= active
    slopes = batch.likelihood(network.output @ units, lowest)[1]
    by_bias = active @ slopes
    active *= slopes
    by_hidden = (active @ batch.features - np.outer(by_bias, scale.mean)) * scale.inverse_deviation
    inner = np.column_stack([by_hidden, by_bias]) * network.output[:, None]
    return np.column_stack([inner, units @ slopes]) / np.float32(len(lowest))


def fit_network(table: TokenTable, tokens: Ints) -> Network:
    random = np.random.default_rng(0)
    scale = Scale.of(_Minibatch(table, random.choice(tokens, 8 * MINIBATCH)).features)
    # A row for each unit: its weights, its bias, and its output weight, which starts at 0.
    parameters = random.normal(0, FEATURES**-0.5, (UNITS, FEATURES + 2)).astype(np.float32)
    parameters[:, -1] = 0

    def gradient_on(chosen: Ints) -> Floats32:
        network = _network(parameters, scale)
        return _gradient(_Minibatch(table, chosen), table.by_class[chosen], network, scale)

    ASCENT.run(parameters, gradient_on, random.permutation(tokens))
    return _network(parameters, scale)


def log_gains(table: TokenTable, network: Network, tokens: Ints) -> Floats:
    """For each token, the natural log of its probability over that under Kneser-Ney."""
    gains = []
    for chosen in np.array_split(tokens, 1 + len(tokens) // MINIBATCH):
        batch = _Minibatch(table, chosen)
        corrections = network(np.ascontiguousarray(batch.features.T))
        fitted = batch.likelihood(corrections, table.by_class[chosen])[0]
        plain = batch.likelihood(np.zeros_like(corrections), table.unigram[chosen])[0]
        gains.append(np.log(fitted / plain))
    return np.concatenate(gains)
