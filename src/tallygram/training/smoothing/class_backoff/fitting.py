"""Set up class backoff: learn without the held-out text, check on it, then use all the counts.

The network is fitted to the likelihood of the held-out tokens. At each order, a token's probability
depends on the discount of its own n-gram, and on those of its context's followers. A few followers,
weighted, stand for them all. So the table that is gathered from the shards has a bounded size.
"""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from functools import partial
from typing import NamedTuple, cast

import numpy as np

from tallygram.runtime.arrays import Array, Floats, Floats32, Ids, Ints, offsets_of
from tallygram.runtime.errors import notify
from tallygram.text.vocabulary import BOS
from tallygram.training.corpus import Corpus, windows_at
from tallygram.training.counting.counts import NgramCounts, Shard
from tallygram.training.counting.levels import Level, find_windows, following
from tallygram.training.smoothing.ascent import Ascent, Scale, proven_gain, to_fit_and_to_check
from tallygram.training.smoothing.class_backoff.exchange import Graph, cluster, words_to_cluster
from tallygram.training.smoothing.class_backoff.listing import (
    CLASS_COUNTS,
    PASSES,
    ClassModel,
    Lister,
)
from tallygram.training.smoothing.class_backoff.method import (
    FEATURES,
    ClassBackoff,
    Described,
    Describer,
    Network,
    discounted_share,
)
from tallygram.training.smoothing.discounting import Discounting, kneser_ney
from tallygram.training.smoothing.method import Evidence, Method, smoothing, unigram_probabilities

EXTRA_NGRAMS = 0.5
HELD_OUT_NGRAMS = 500_000  # tokens times orders
MIN_TOKENS = 500
FOLLOWERS = 4
FEATURE_STEP = np.float32(1 / 512)  # Features are logarithms within ±64, and are kept in 16 bits.
_GOLDEN_RATIO = (5**0.5 - 1) / 2  # Its multiples spread evenly over [0, 1).
UNITS = 24
MINIBATCH = 512
# With all parameters at their prior of 0, the discounts are Kneser-Ney's.
ASCENT = Ascent("Fitting discounts", MINIBATCH, epochs=3, rate=0.035, decay=8.0)
_IS_FOLLOWER = np.array([0] + [1] * FOLLOWERS, np.float32)  # by place


@smoothing(
    "p(w | h) = (a(h w) − D(h w)) / Σ a(h ·) + γ(h) p(w | h′)",
    "Kneser-Ney with a fitted discount for each n-gram. Bigrams back off to word classes.",
    parameters=("extra_ngrams",),
    fitted=True,
    grid="named",
)
def class_backoff(evidence: Evidence) -> Method:
    plain = cast(Discounting, kneser_ney.set_up(evidence))
    if evidence.counts.order == 1:
        return use_instead(plain, "Order 1 has no context to back off from")
    if (held_out := held_out_sentences(evidence)) is None:
        return use_instead(plain, "There is too little new held-out text to fit class backoff")
    with without(evidence, held_out) as rest:
        # As many unseen bigrams are listed as the whole text will get.
        counts = replace(rest.counts, survey=evidence.counts.survey)
        fit = Fit.of(replace(rest, counts=counts), plain, held_out)
        if rest is not evidence:
            counts.depot.release(*(shard.levels for shard in counts.shards))
    if fit is None:
        return use_instead(plain, "Class backoff shows no gain on held-out text")
    return fit.method if rest is evidence else fit.on_all(evidence, plain)


def use_instead(method: Method, reason: str) -> Method:
    has_classes = isinstance(method, ClassBackoff)
    notify(f"{reason}: using {'class backoff' if has_classes else 'Kneser-Ney'}.")
    method.substitute_name = "class-backoff" if has_classes else "kneser-ney"
    return method


def held_out_sentences(evidence: Evidence) -> Corpus | None:
    """None if they are too few, or would leave too little."""
    counts, text = evidence.counts, evidence.fitting_text
    held_out = text.new_sentences(HELD_OUT_NGRAMS // max(4, counts.order - 1))
    is_most = text.dev is None and 2 * len(held_out.ids) > counts.frequencies.sum()
    return None if is_most or len(held_out.ids) - len(held_out) < MIN_TOKENS else held_out


@contextmanager
def without(evidence: Evidence, held_out: Corpus) -> Iterator[Evidence]:
    """The text counted again without the held-out sentences, unless they come from --dev.

    Discounts and weights depend on the size of the text, so a sample of it would not do.
    """
    if evidence.fitting_text.dev is not None:
        yield evidence
        return
    rest = evidence.fitting_text.without(held_out)
    yield Evidence(rest.count(evidence.counts.prune), evidence.parameters, rest)
    rest.text.release(rest.depot)


def _prepare(
    evidence: Evidence, plain: Discounting, earlier: Sequence[Ints] = ()
) -> tuple[Describer, Lister, list[Ints]]:
    """All of the method but its network, and the clusterings that it is based on."""
    counts, share = evidence.counts, evidence.parameters.extra_ngrams
    words = len(earlier[0]) - 1 if earlier else words_to_cluster(counts.unigrams.predecessors)
    graph = Graph.of(counts, words)
    clusterings = cluster(graph, CLASS_COUNTS, PASSES, earlier, counts.workers)
    unigrams = unigram_probabilities(counts, plain, len(counts.vocabulary))
    lister = Lister(ClassModel.of(graph, clusterings, unigrams), unigrams)
    del graph
    if not counts.prune[1]:  # Where seen bigrams are dropped, unseen ones have no place.
        wanted = (EXTRA_NGRAMS if share is None else share) * counts.survey.ngrams.sum()
        lister = lister.choosing(counts, int(wanted))
    return Describer.of(plain, counts.unigrams, unigrams), lister, clusterings


class Fit(NamedTuple):
    """Class backoff on a text that lacks the held-out sentences."""

    method: ClassBackoff
    clusterings: list[Ints]

    @staticmethod
    def of(evidence: Evidence, plain: Discounting, held_out: Corpus) -> "Fit | None":
        """None if it shows no gain.

        Unknown words count like any others, so the fit cannot gain by taking mass from <unk>.
        """
        windows = windows_at(
            held_out.ids, np.flatnonzero(held_out.ids != BOS), evidence.counts.order
        )
        describer, lister, clusterings = _prepare(evidence, plain)
        table = _gather_table(evidence.counts, describer, lister, windows)
        to_fit, to_check = to_fit_and_to_check(len(windows))
        network = _fit_network(table, to_fit)
        if (gain := proven_gain(_log_gains(table, network, to_check))) is None:
            return None
        return Fit(ClassBackoff(describer, lister, network, gain), clusterings)

    def on_all(self, evidence: Evidence, plain: Discounting) -> ClassBackoff:
        describer, lister, _ = _prepare(evidence, plain, self.clusterings)
        return replace(self.method, describer=describer, lister=lister)


class _TokenTable(NamedTuple):
    """All that the held-out tokens' probabilities depend on.

    At each order, a token has one place for its own n-gram, and then some for its context's
    followers.
    """

    features: Array  # a row for each n-gram that is in some place, in units of FEATURE_STEP
    odds: Floats32
    rows: Array  # [token, order - 2, place]
    weights: Floats32  # [token, order - 2, place]: the frequency that it stands for, or 0
    unigram: Floats  # p(w) of each token
    by_class: Floats  # what its bigram backs off to instead


class _LevelTable(NamedTuple):
    """What one level of one shard adds to the table, for the tokens whose context it owns."""

    tokens: Ints
    features: Array
    odds: Floats32
    rows: Ints
    weights: Floats


def _gather_table(
    counts: NgramCounts, describer: Describer, lister: Lister, windows: Ids
) -> _TokenTable:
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
    return _TokenTable(features[:filled], odds[:filled], rows, weights, unigram, by_class)


def _from_shard(
    describer: Describer, lister: Lister, windows: Ids, shard: Shard
) -> tuple[list[_LevelTable], Floats]:
    tokens = following(shard.levels, windows[:, 1])
    found = find_windows(shard.levels, windows[tokens])
    listed, by_order = lister.listed(shard.levels[0]), []
    described = describer.describe(shard.levels, listed.ratios[listed.seen])
    for ngrams, (context, ngram), borrowed in zip(described, found, shard.borrowed, strict=True):
        own = context >= borrowed
        by_order.append(_level_table(ngrams, tokens[own], context[own], ngram[own]))
    bigrams = windows[by_order[0].tokens]
    context, bigram = find_windows([listed.level], bigrams)[0]
    lower, factor = listed.backoff(lister.unigrams)
    unlisted = factor[context] * lister.unigrams[bigrams[:, 0]]
    return by_order, np.where(bigram >= 0, lower[bigram], unlisted)


def _level_table(ngrams: Described, tokens: Ints, context: Ints, ngram: Ints) -> _LevelTable:
    followers, stands_for = _some_followers(ngrams.level, context, tokens * _GOLDEN_RATIO % 1)
    places = np.column_stack([np.where(ngram >= 0, ngram, followers[:, 0]), followers])
    weights = ngrams.frequency[places] * np.column_stack([ngram >= 0, stands_for])
    used, rows = np.unique(places, return_inverse=True)
    features = np.rint(ngrams.features.take(used, axis=1).T / FEATURE_STEP).astype(np.int16)
    return _LevelTable(tokens, features, ngrams.odds[used], rows.reshape(places.shape), weights)


def _some_followers(level: Level, context: Ints, phase: Array) -> tuple[Ints, Floats]:
    """All of a context's followers, or a systematic sample, and how many each stands for."""
    start, end = level.offsets[context, None], level.offsets[context + 1, None]
    importance = np.sqrt(level.adjusted_counts).astype(np.int64)  # Discounts grow with counts.
    bounds, places = offsets_of(importance), np.arange(FOLLOWERS)
    stride = (bounds[end] - bounds[start]) / FOLLOWERS
    points = bounds[start] + ((places + phase[:, None]) * stride).astype(np.int64)
    sampled = np.searchsorted(bounds, points, "right") - 1
    is_few = end - start <= FOLLOWERS
    followers = np.minimum(np.where(is_few, start + places, sampled), end - 1)
    return followers, np.where(is_few, start + places < end, stride / importance[followers])


class _Minibatch:
    """Some tokens, and the n-grams in their places."""

    def __init__(self, table: _TokenTable, tokens: Ints) -> None:
        self.weights = table.weights.take(tokens, axis=0)
        self.places = np.flatnonzero(self.weights > 0)
        rows = table.rows.take(tokens, axis=0).take(self.places)
        self.features = table.features.take(rows, axis=0).astype(np.float32)
        self.features *= FEATURE_STEP
        self.odds = table.odds.take(rows)

    def likelihood(self, corrections: Array, lowest: Floats) -> tuple[Floats, Floats32]:
        """Each token's probability, and the slope of its logarithm in each n-gram's correction."""
        shares = np.zeros_like(self.weights)
        shares.ravel()[self.places] = discounted_share(self.odds, corrections)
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
        return probabilities[-1], slopes.take(self.places)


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


def _fit_network(table: _TokenTable, tokens: Ints) -> Network:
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


def _log_gains(table: _TokenTable, network: Network, tokens: Ints) -> Floats:
    """For each token, the natural log of its probability over that under Kneser-Ney."""
    gains = []
    for chosen in np.array_split(tokens, 1 + len(tokens) // MINIBATCH):
        batch = _Minibatch(table, chosen)
        corrections = network(np.ascontiguousarray(batch.features.T))
        fitted = batch.likelihood(corrections, table.by_class[chosen])[0]
        plain = batch.likelihood(np.zeros_like(corrections), table.unigram[chosen])[0]
        gains.append(np.log(fitted / plain))
    return np.concatenate(gains)
