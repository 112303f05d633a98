"""Cluster words by the exchange algorithm (Kneser and Ney, 1993).

With N(c, d) bigrams from class c to class d, each word in turn moves to the class that
maximises  Σ N(c, d) ln N(c, d) - Σ N(c, ·) ln N(c, ·) - Σ N(·, d) ln N(·, d).
Class backoff counts types, because its classes serve only where a bigram is new. A mixture
counts tokens.
"""

from dataclasses import dataclass
from functools import partial

import numpy as np

from tallygram.runtime.arrays import Array, Floats, Floats32, Ids, Ints, offsets_of
from tallygram.runtime.jit import kernel, signed, step, unsigned
from tallygram.text.vocabulary import BOS, MARKERS
from tallygram.training.counting.counts import Shard
from tallygram.training.smoothing.class_backoff.remainder import Remainder

UNCLASSED = len(MARKERS)  # for rare and unseen words; below it, each marker is a class
_FIRST_FREE = UNCLASSED + 1

# The most frequent words that fit these bounds are clustered, so that time and memory are too.
MAX_WORDS = 100_000
MAX_BIGRAMS = 3_000_000
_WORDS_PER_CALL = 4096
_TABLE_SIZE = 1 << 16


@dataclass(frozen=True)
class Graph:
    """The bigram types that end in a frequent word. The last word stands for all the rare ones."""

    neighbours: Ids
    weights: Ids  # of each neighbour: the bigram's count, or 1
    offsets: Ints  # [0, word]: where its followers start; [1, word]: its predecessors

    @staticmethod
    def of(text: Remainder, words: int, by_tokens: bool = False) -> "Graph":
        count = int(text.counts.unigrams.predecessors[:words].sum())
        neighbours, weights = text.counts.depot.allocate((2, 2 * count))
        degrees, filled = np.zeros((2, words + 1), np.int64), 0
        for first, second, counts in text.map("Collecting bigrams", partial(_bigrams, words), 2):
            new = slice(filled, filled + len(second))
            neighbours[new], weights[new], filled = second, counts if by_tokens else 1, new.stop
            np.add.at(degrees[0], first, 1)
            np.add.at(degrees[1], second, 1)
        offsets = np.stack([offsets_of(degrees[0]), offsets_of(degrees[1]) + filled])
        _list_predecessors(neighbours, weights, offsets[0], offsets[1].copy())
        return Graph(neighbours, weights, offsets)

    def class_bigrams(self, classes: Ints, count: int) -> Ints:
        """N(c, d)."""
        bigrams = np.zeros((count, count), np.int64)
        _count_class_bigrams(self.neighbours, self.weights, self.offsets[0], classes, bigrams)
        return bigrams


@kernel
def _list_predecessors(neighbours: Ids, weights: Ids, followers: Ints, next_place: Ints) -> None:
    for word in range(len(followers) - 1):
        for i in range(followers[word], followers[word + 1]):
            place = next_place[neighbours[i]]
            neighbours[place], weights[place] = word, weights[i]
            next_place[neighbours[i]] += 1


@kernel
def _count_class_bigrams(
    neighbours: Ids, weights: Ids, followers: Ints, classes: Ints, out: Ints
) -> None:
    for word in range(len(followers) - 1):
        for i in range(followers[word], followers[word + 1]):
            out[classes[word], classes[neighbours[i]]] += weights[i]


def words_to_cluster(predecessors: Ints) -> int:
    fitting = int(np.searchsorted(predecessors[:MAX_WORDS].cumsum(), MAX_BIGRAMS, "right"))
    return max(fitting, len(MARKERS))


def _bigrams(words: int, shard: Shard) -> tuple[Ids, Ids, Ids]:
    level = shard.levels[0]
    wanted = (level.context >= shard.borrowed[0]) & (level.word < words)
    first = np.minimum(level.first_word[level.context[wanted]], words)
    return first.astype(np.uint32), level.word[wanted], level.counts[wanted].astype(np.uint32)


@step
def _growth(count: int, added: int, table: Floats) -> float:
    """What n ln n gains when `added` joins `count`."""
    if count + added < len(table):
        return table[unsigned(count + added)] - table[unsigned(count)]
    return (count + added) * np.log(count + added) - count * np.log(max(count, 1))


@kernel
def _exchange(
    words: Ints, neighbours: Ids, weights: Ids, offsets: Ints, classes: Ints, counts: Array,
    totals: Ints, unit_growth: Floats32, table: Floats,
) -> None:  # fmt: skip
    """Move each of these words to its best class.

    counts[side, d, c] has the bigrams of class c with a follower (side 0) or predecessor (side 1)
    in class d, and `totals` their sums over d. `unit_growth` keeps each count's growth by 1.
    A word that follows itself is left out of the choice, but not out of the counts.
    """
    size = counts.shape[1]
    links, linked = np.zeros((2, size), np.int64), np.zeros((2, size), np.int64)
    kinds, degree, gain = np.zeros(2, np.int64), np.zeros(2, np.int64), np.zeros(size, np.float32)
    for word in words:
        loops, best = 0, classes[word]
        for side in range(2):
            kinds[side], degree[side] = 0, 0
            for i in range(offsets[side, word], offsets[side, word + 1]):
                d, weight = classes[neighbours[i]], signed(weights[i])
                degree[side] += weight
                if neighbours[i] == word:
                    loops = weight
                    continue
                if links[side, d] == 0:
                    linked[side, kinds[side]] = d
                    kinds[side] += 1
                links[side, d] += weight
        for sign in (-1, 1):  # Take the word out, and then put it into the best class.
            if sign > 0:
                for c in range(size):
                    ahead, behind, own = links[0, c], links[1, c], counts[0, c, c]
                    gain[c] = -_growth(totals[0, c], degree[0], table)
                    gain[c] -= _growth(totals[1, c], degree[1], table)
                    if ahead and behind:  # Both sides add to the same cell.
                        gain[c] += _growth(own + ahead, behind, table) - _growth(own, behind, table)
                for side in range(2):
                    for k in range(kinds[side]):
                        d = linked[side, k]
                        added, row, growths = links[side, d], counts[side, d], unit_growth[side, d]
                        if added == 1:
                            for c in range(size):
                                gain[c] += growths[c]
                        else:
                            for c in range(size):
                                gain[c] += _growth(row[c], added, table)
                for c in range(_FIRST_FREE, size):
                    best = c if gain[c] > gain[best] else best
            for side in range(2):
                totals[side, best] += sign * degree[side]
                counts[side, best, best] += sign * loops
                unit_growth[side, best, best] = _growth(counts[side, best, best], 1, table)
                for k in range(kinds[side]):
                    d = linked[side, k]
                    counts[side, d, best] += sign * links[side, d]
                    counts[1 - side, best, d] += sign * links[side, d]
                    growth = _growth(counts[side, d, best], 1, table)
                    unit_growth[side, d, best] = unit_growth[1 - side, best, d] = growth
                    if sign > 0:
                        links[side, d] = 0
        classes[word] = best


def _n_log_n(n: Array) -> Floats:
    return n * np.log(np.maximum(n, 1))


def cluster(graph: Graph, count: int, passes: int, start: Ints | None = None) -> Ints:
    """Each word's class, out of `count`. Unless `start` has them, they begin dealt out by rank."""
    ids, is_seen = np.arange(graph.offsets.shape[1] - 1), np.diff(graph.offsets[1]) > 0
    classes = np.where(ids < len(MARKERS), ids, _FIRST_FREE + ids % (count - _FIRST_FREE))
    if start is not None:
        classes = np.where(start == UNCLASSED, classes, start)
    classes[~is_seen & (ids != BOS)] = UNCLASSED
    counts = np.empty((2, count, count), np.int32)
    counts[1] = graph.class_bigrams(classes, count)
    counts[0], unit_growth = counts[1].T, np.empty(counts.shape, np.float32)
    for row, growths in zip(counts.swapaxes(0, 1), unit_growth.swapaxes(0, 1), strict=True):
        growths[:] = _n_log_n(row + 1) - _n_log_n(row)
    totals, table = counts.sum(axis=1, dtype=np.int64), _n_log_n(np.arange(_TABLE_SIZE))
    edges = graph.neighbours, graph.weights, graph.offsets
    movable = np.flatnonzero(classes >= _FIRST_FREE)
    for _ in range(passes):
        for first in range(0, len(movable), _WORDS_PER_CALL):
            words = movable[first : first + _WORDS_PER_CALL]
            _exchange(words, *edges, classes, counts, totals, unit_growth, table)
    return classes
