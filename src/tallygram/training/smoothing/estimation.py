"""Counts and a method in, a finished index out. Each shard fills its own stretch of the index."""

from collections.abc import Sequence
from functools import partial

import numpy as np

from tallygram.model.stores.flat import ENTRY_COUNT, NODE_COUNT, NgramIndex, lay_out
from tallygram.runtime.arrays import Floats, Floats32, Ids, Ints
from tallygram.runtime.depot import Parcel
from tallygram.runtime.jit import kernel
from tallygram.runtime.workers import Workers
from tallygram.text.vocabulary import BOS, EOS, MARKERS, Vocabulary
from tallygram.training.counting.counts import NgramCounts, Shard
from tallygram.training.smoothing.method import Estimate, Method

NEVER = -99.0  # ARPA's log10 probability for <s>, which is never predicted
_NO_NODES = 1 << 62


@kernel
def _pack(
    context: Ints, word: Ids, counts: Ints, probabilities: Ids, backoffs: Ids, first: int,
    threshold: int, next_threshold: int, entries: Ids, nodes: Ids,
) -> tuple[int, int]:  # fmt: skip
    """Write draft entries from n-gram `first` on, and their contexts' nodes. Return how many.

    An n-gram gets a node if it is frequent enough to have a follower that survives pruning. Its
    own shard knows that from its count, and its followers' shard from the sum of theirs.
    """
    entry = node = start = total = 0
    for i in range(first, len(word)):
        entries[entry, 0] = 2 * word[i] + ((counts[i] > next_threshold) & (word[i] != EOS))
        entries[entry, 1] = probabilities[i]
        entry += (counts[i] > threshold) | (threshold == 0)
        total += counts[i]
        nodes[node, 0], nodes[node, 1] = start, backoffs[context[i]]
        is_last = context[i] != (context[i + 1] if i + 1 < len(word) else -1)
        node += is_last & (total > threshold)
        start, total = (entry, 0) if is_last else (start, total)
    return entry, node


def _log10(values: Floats) -> Floats32:
    with np.errstate(divide="ignore"):
        return np.log10(values).astype(np.float32)


def _packed(estimate: Estimate, borrowed: int, prune: Sequence[int]) -> tuple[Ids, Ids]:
    level = estimate.level
    entries = np.empty((len(level), 2), np.uint32)
    nodes = np.empty((len(level.first_word), 2), np.uint32)
    entry_count, node_count = _pack(
        level.context, level.word, level.counts,
        np.minimum(_log10(estimate.probabilities), 0).view(np.uint32),
        _log10(estimate.backoffs).view(np.uint32), level.of_context(borrowed).start,
        prune[level.order - 1], [*prune, _NO_NODES][level.order], entries, nodes,
    )  # fmt: skip
    return entries[:entry_count], nodes[:node_count]


def _estimate_shard(
    shared: Parcel[tuple[Method, Floats]], prune: Sequence[int], shard: Shard
) -> list[tuple[Ids, Ids]]:
    method, unigrams = shared.get()
    estimates = method.estimate_shard(shard.levels, unigrams, prune)
    return [_packed(*pair, prune) for pair in zip(estimates, shard.borrowed, strict=True)]


def unigram_probabilities(counts: NgramCounts, method: Method, size: int) -> Floats:
    """The first `size` words survive. They share the leftover equally, <s> aside."""
    uniform = np.zeros(len(counts.unigrams))
    uniform[:size] = 1 / (size - 1)
    uniform[BOS] = 0.0
    kept = method.kept(counts.unigrams)
    kept[size:] = 0.0
    return method.combine(counts.unigrams, kept, uniform).probabilities


def blank_index(counts: NgramCounts, method: Method) -> tuple[Vocabulary, NgramIndex]:
    """The words that survive, and an index of the right shape that takes no memory."""
    vocabulary, survey, prune = counts.vocabulary, counts.survey, counts.prune
    if prune[0]:  # Words are sorted by frequency, so the pruned ones are the last.
        frequent = np.flatnonzero(counts.frequencies[len(MARKERS) :] > prune[0])
        vocabulary = vocabulary.select(frequent + len(MARKERS))
    ngrams = [len(vocabulary), *survey.ngrams[1:].tolist()]
    if method.extra_bigrams:
        ngrams[1] += method.extra_bigrams
    layout, cells = lay_out(ngrams, [*survey.contexts[1:].tolist(), 0])
    return vocabulary, NgramIndex(np.broadcast_to(np.uint32(0), cells), layout)


def estimate_index(
    counts: NgramCounts, method: Method, blank: NgramIndex, cells: Ids | None = None
) -> NgramIndex:
    if cells is None:
        cells = counts.depot.allocate(len(blank.cells))
    index, size, prune = NgramIndex(cells, blank.layout), len(blank.orders[0]), counts.prune
    unigrams = unigram_probabilities(counts, method, size)
    has_node = counts.frequencies[:size] > [*prune, _NO_NODES][1]
    has_node[EOS] = False
    index.orders[0].entries[::2] = 2 * np.arange(size) + has_node
    index.orders[0].log10_probabilities[:] = np.minimum(_log10(unigrams[:size]), 0)
    index.orders[0].log10_probabilities[BOS] = NEVER

    shared = counts.depot.put((method, unigrams))
    filled = np.zeros((counts.order, 2), np.int64)  # entries, and nodes of the order below
    for levels in counts.map("Estimating", partial(_estimate_shard, shared, prune)):
        for n, (entries, nodes) in enumerate(levels, 1):
            entry, node = filled[n].tolist()
            index.orders[n].entries[2 * entry : 2 * entry + entries.size] = entries.ravel()
            index.orders[n - 1].nodes[2 * node : 2 * node + nodes.size] = nodes.ravel()
            index.orders[n - 1].first_followers[node : node + len(nodes)] += np.uint32(entry)
            filled[n] += len(entries), len(nodes)
    counts.depot.release(shared)
    laid_out = np.column_stack([index.layout[1:, ENTRY_COUNT], index.layout[:-1, NODE_COUNT]])
    if (filled[1:] != laid_out).any():
        raise RuntimeError("the shards did not fill the index that their survey laid out")
    local = counts.workers if counts.workers.client is None else Workers.choose()
    return index.finish(local)
