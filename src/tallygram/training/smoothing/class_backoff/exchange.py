"""Cluster words by the exchange algorithm (Kneser and Ney, 1993).

With N(c, d) bigrams from class c to class d, each word in turn moves to the class that
maximises  Σ N(c, d) ln N(c, d) - Σ N(c, ·) ln N(c, ·) - Σ N(·, d) ln N(·, d).
Class backoff counts types, because its classes serve only where a bigram is new. A mixture
counts tokens.
"""

from collections.abc import Sequence
from functools import partial
from typing import NamedTuple

import numpy as np

from tallygram.runtime.arrays import Array, Floats32, Ids, Ints, offsets_of
from tallygram.runtime.jit import kernel, signed, step, unsigned, with_methods
from tallygram.runtime.progress import track
from tallygram.runtime.workers import Workers
from tallygram.text.vocabulary import BOS, MARKERS
from tallygram.training.counting.counts import NgramCounts, Shard

UNCLASSED = len(MARKERS)  # for rare and unseen words; below it, each marker is a class
_FIRST_FREE = UNCLASSED + 1

# The most frequent words that fit these bounds are clustered, so that time and memory are too.
MAX_WORDS = 100_000
MAX_BIGRAMS = 3_000_000
_WORDS_PER_CALL = 4096  # so that Ctrl-C is noticed
_FREQUENT = 8  # A word in fewer bigram types is not tried again once a pass has left it in place.
_MOST_CLASSES = 1 << 12
_MANTISSA_BITS, _BITS_OF_ONE = 23, int(np.float32(1).view(np.int32))
_CUBIC = np.array([0.10775074, -0.72038339, 2.09992118, -1.48678737], np.float32)
_LN_2 = np.log(2)
_MOST_WEIGHT = 2_000_000_000  # Sums of weights have 32 bits, so larger counts are scaled down.


class Graph(NamedTuple):
    """The bigram types that end in a frequent word. The last word stands for all the rare ones."""

    neighbours: Ids
    weights: Ids  # of each neighbour: the bigram's count, or 1
    offsets: Ints  # [0, word]: where its followers start; [1, word]: its predecessors

    @staticmethod
    def of(counts: NgramCounts, words: int, by_tokens: bool = False) -> "Graph":
        count = int(counts.unigrams.predecessors[:words].sum())
        neighbours, weights = counts.depot.allocate((2, 2 * count))
        degrees, filled = np.zeros((2, words + 1), np.int64), 0
        unit = 1 + int(counts.frequencies.sum()) // _MOST_WEIGHT
        for first, second, tokens in counts.up_to(2).map(
            "Collecting bigrams", partial(_bigrams, words)
        ):
            new = slice(filled, filled + len(second))
            neighbours[new], filled = second, new.stop
            weights[new] = -(-tokens // unit) if by_tokens else 1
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


def _bigrams(words: int, shard: Shard) -> tuple[Ids, Ids, Ints]:
    level = shard.levels[0]
    wanted = (level.context >= shard.borrowed[0]) & (level.word < words)
    first = np.minimum(level.first_word[level.context[wanted]], words)
    return first.astype(np.uint32), level.word[wanted], level.counts[wanted]


@step
def rough_ln(value: np.float32) -> np.float32:
    """The natural logarithm to within 0.0006, by a cubic in the mantissa. It can be vectorised."""
    bits, cubic = np.float32(value).view(np.int32), np.float32(_CUBIC[0])
    exponent = np.int32(bits - _BITS_OF_ONE >> _MANTISSA_BITS)
    mantissa = np.int32(bits & (1 << _MANTISSA_BITS) - 1 | _BITS_OF_ONE).view(np.float32)
    for power in range(1, len(_CUBIC)):
        cubic = cubic * mantissa + _CUBIC[power]
    return np.float32(exponent) * np.float32(_LN_2) + cubic


@step
def _growth(count: float, added: float) -> np.float32:
    """What n ln n gains when `added` joins `count`, less `added`, which every class would gain.

    That is added * ln(m), for a mean m of the counts before and after. This m is within 5% of it.
    """
    n, a = np.float32(count), np.float32(added)
    if_large, if_small = n + np.float32(0.5) * a, np.float32(1.25) * n + np.float32(1 / np.e) * a
    return a * rough_ln(if_large if if_large < if_small else if_small)


@with_methods
class _Neighbours(NamedTuple):
    """One word's bigrams, by the classes of its followers (side 0) and predecessors (side 1)."""

    weights: Ints  # [side, class]
    classes: Ints  # [side, i]: those that have weight
    kinds: Ints  # [side]: how many those are
    degree: Ints  # [side]: all the weight

    def gather(self, word: int, graph: Graph, classes: Ints) -> int:
        """Load a word's bigrams. Returns the weight of its *loops*, in which it follows itself.

        Only `degree` includes those.
        """
        loops = 0
        for side in range(2):
            for i in range(self.kinds[side]):
                self.weights[side, self.classes[side, i]] = 0
            kinds = degree = 0
            for i in range(graph.offsets[side, word], graph.offsets[side, word + 1]):
                other, weight = graph.neighbours[unsigned(i)], signed(graph.weights[unsigned(i)])
                d, degree = unsigned(classes[other]), degree + weight
                if other == word:
                    loops = weight
                    continue
                self.classes[side, unsigned(kinds)] = d
                kinds += self.weights[side, d] == 0
                self.weights[side, d] += weight
            self.kinds[side], self.degree[side] = kinds, degree
        return loops


@with_methods
class _ClassBigrams(NamedTuple):
    """The bigrams of class c with a follower (side 0) or predecessor (side 1) in class d."""

    counts: Array  # [side, d, c]
    unit_growth: Floats32  # each count's growth by 1, which is what most words add
    totals: Array  # [side, c]: the sums over d

    def change(self, side: int, d: int, c: int, weight: int) -> None:
        count = self.counts[side, d, c] + weight
        self.counts[side, d, c] = self.counts[1 - side, c, d] = count
        self.unit_growth[side, d, c] = self.unit_growth[1 - side, c, d] = _growth(count, signed(1))

    def join(self, c: int, neighbours: _Neighbours, loops: int, sign: int) -> None:
        """Put a word into a class, or with sign -1 take it out."""
        for side in range(2):
            self.totals[side, c] += sign * neighbours.degree[side]
            for d in neighbours.classes[side, : neighbours.kinds[side]]:
                self.change(side, d, c, sign * neighbours.weights[side, d])
        if loops:
            self.change(signed(0), c, c, sign * loops)

    def rate(self, neighbours: _Neighbours, gain: Floats32) -> None:
        """What each class would gain by a word that is in none. Its loops are left out."""
        gain[:] = 0
        for side in range(2):
            totals, degree = self.totals[side], neighbours.degree[side]
            for c in range(len(gain) if degree else 0):
                gain[c] -= _growth(totals[c], degree)
            for d in neighbours.classes[side, : neighbours.kinds[side]]:
                added = neighbours.weights[side, d]
                row, growths = self.counts[side, d], self.unit_growth[side, d]
                if added == 1:
                    for c in range(len(gain)):
                        gain[c] += growths[c]
                else:
                    for c in range(len(gain)):
                        gain[c] += _growth(row[c], added)
        for c in neighbours.classes[
            0, : neighbours.kinds[0]
        ]:  # Both sides may add to the same cell.
            own = self.counts[0, c, c]
            ahead = neighbours.weights[0, c]
            behind = neighbours.weights[1, c]
            if behind:
                gain[c] += _growth(own + ahead, behind) - _growth(own, behind)


@step
def _best_class(gain: Floats32, own: int) -> int:
    """The class that gains most, if that is more than the word's own.

    Positive floats sort as their bits do. So each lead is read as an integer, with the class in its
    lowest bits, and a plain maximum, which is vectorised, finds both.
    """
    best, usual = np.int32(0), gain[own]
    for c in range(unsigned(_FIRST_FREE), unsigned(len(gain))):
        lead = np.float32(gain[c] - usual).view(np.int32)
        best = max(best, np.int32(lead & -_MOST_CLASSES | signed(c)))
    return int(best) & _MOST_CLASSES - 1 if best >= _MOST_CLASSES else own


@kernel
def _exchange(
    words: Ints,
    graph: Graph,
    classes: Ints,
    bigrams: _ClassBigrams,
    neighbours: _Neighbours,
    gain: Floats32,
) -> None:
    """Move each of these words to its best class."""
    for word in words:
        loops, best = neighbours.gather(word, graph, classes), classes[word]
        for sign in (-1, 1):  # Take the word out, and then put it into the best class.
            if sign > 0:
                bigrams.rate(neighbours, gain)
                best = _best_class(gain, best)
            bigrams.join(best, neighbours, loops, sign)
        classes[word] = best


@kernel
def _unit_growths(counts: Array, out: Floats32) -> None:
    for i in range(len(counts)):
        out[i] = _growth(counts[i], signed(1))


def _cluster(graph: Graph, count: int, passes: int, start: Ints | None) -> Ints:
    """Each word's class, out of `count`. Unless `start` has them, they begin dealt out by rank."""
    ids, is_seen = np.arange(graph.offsets.shape[1] - 1), np.diff(graph.offsets[1]) > 0
    classes = np.where(ids < len(MARKERS), ids, _FIRST_FREE + ids % (count - _FIRST_FREE))
    if start is not None:
        start = start.take(ids, mode="clip")
        classes = np.where(start == UNCLASSED, classes, start)
    classes[~is_seen & (ids != BOS)] = UNCLASSED
    counts = np.empty((2, count, count), np.int32)
    counts[1] = graph.class_bigrams(classes, count)
    counts[0], unit_growth = counts[1].T, np.empty(counts.shape, np.float32)
    _unit_growths(counts.ravel(), unit_growth.ravel())
    bigrams = _ClassBigrams(counts, unit_growth, counts.sum(axis=1, dtype=np.int32))
    neighbours = _Neighbours(*np.zeros((2, 2, count + 1), np.int64), *np.zeros((2, 2), np.int64))
    words, gain = np.flatnonzero(classes >= _FIRST_FREE), np.empty(count, np.float32)
    is_frequent = np.diff(graph.offsets).sum(axis=0) >= _FREQUENT
    for _ in range(passes):
        before = classes[words]
        for first in range(0, len(words), _WORDS_PER_CALL):
            _exchange(
                words[first : first + _WORDS_PER_CALL], graph, classes, bigrams, neighbours, gain
            )
        words = words[is_frequent[words] | (classes[words] != before)]
    return classes


def cluster(
    graph: Graph,
    class_counts: Sequence[int],
    passes: int,
    earlier: Sequence[Ints],
    workers: Workers,
) -> list[Ints]:
    """A clustering for each number of classes, which must rise.

    Given the `earlier` clusterings of most of the same text, one pass updates them.
    """

    def one(k: int) -> Ints:
        return _cluster(graph, class_counts[k], *((1, earlier[k]) if earlier else (passes, None)))

    slowest_first = Workers(min(2, workers.count)).map(one, reversed(range(len(class_counts))))
    return list(track("Clustering", slowest_first, len(class_counts)))[::-1]
