"""The counted n-grams of one order, as smoothing methods see them.

Contexts are sorted by their last word, then the one before, and so on. So an n-gram's siblings
are its neighbours, and its suffixes and predecessors lie in the same shard.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from tallygram.runtime.arrays import Array, Flags, Floats, Ids, Ints, locate
from tallygram.runtime.jit import kernel, unsigned
from tallygram.runtime.lazy import lazy
from tallygram.text.vocabulary import BOS


@dataclass(frozen=True)
class Level:
    """The n-grams of one order, sorted by context and then by word, in aligned arrays."""

    order: int
    context: Array  # the number of each n-gram's context
    word: Array  # the word that it predicts
    counts: Array
    predecessors: Array  # distinct words seen before it; 0 at the top order, or if it starts <s>
    suffix: Array  # where it is in the level below, without its first word
    first_word: Array  # one for each context
    has_remainders: bool = False  # of counts that were cut off: see `tables`

    def __len__(self) -> int:
        return len(self.word)

    def sum_by_context(self, values: Array) -> Floats:
        sums = np.zeros(len(self.first_word))
        _add_by_context(
            self.context,
            values if values.dtype == np.int64 else values.astype(float, copy=False),
            sums,
        )
        return sums

    def survivors(self, threshold: int) -> Flags | None:
        """Which n-grams the model lists. None stands for all."""
        if self.has_remainders:
            return (self.counts > threshold) & (self.word != BOS)
        return self.counts > threshold if threshold else None

    @property
    def is_longest(self) -> Flags:
        """Whether no longer context is ever used for this n-gram's occurrences."""
        return np.asarray(self.predecessors == 0)

    @lazy
    def adjusted_counts(self) -> Array:
        """Kneser-Ney's counts: predecessors, except where the context is the longest there is."""
        return np.where(self.is_longest, self.counts, self.predecessors)

    def of_context(self, context: int) -> slice:
        start, end = np.searchsorted(
            self.context, np.array([context, context + 1], self.context.dtype)
        )
        return slice(int(start), int(end))

    @lazy
    def offsets(self) -> Ints:
        """Where each context's n-grams start, and where the last one's end."""
        offsets = np.zeros(len(self.first_word) + 1, np.int64)
        _mark_ends(self.context, offsets[1:])
        return offsets

    def keys(self) -> Ints:
        return _pairs(self.context, self.word)

    def parents(self, below: "Level") -> Array:
        """For each context, the context below that it is without its first word."""
        parents = np.empty(len(self.first_word), np.int64)
        parents[self.context] = below.context[self.suffix] if self.order > 2 else 0
        return parents

    def as_top(self) -> "Level":
        return replace(self, predecessors=np.zeros_like(self.predecessors))


@kernel
def _add_by_context(context: Ints, values: Array, sums: Floats) -> None:
    for i in range(len(context)):
        sums[unsigned(context[i])] += values[i]


@kernel
def _mark_ends(context: Ints, ends: Ints) -> None:
    """Every context has an n-gram."""
    for i in range(len(context)):
        ends[unsigned(context[i])] = i + 1


def _pairs(major: Array, minor: Array) -> Ints:
    return np.asarray(major.astype(np.int64) << 32 | minor)


def find_windows(levels: Sequence[Level], windows: Ids) -> list[tuple[Ints, Ints]]:
    """For each level, the number of each window's context and the row of its n-gram, or -1.

    The levels start with the unigrams or with the bigrams.
    """
    context, word = np.zeros(len(windows), np.int64), windows[:, 0]
    found = []
    for below, level in zip([levels[0], *levels], levels, strict=False):
        if level.order == 1:
            found.append((context, word.astype(np.int64)))
            continue
        contexts = _pairs(level.parents(below), level.first_word)
        context = locate(contexts, _pairs(context, windows[:, level.order - 1]))
        found.append((context, locate(level.keys(), _pairs(context, word))))
    return found


def following(levels: list[Level], previous: Ids) -> Ints:
    """Which of some tokens follow a word that belongs to a shard."""
    words = levels[0].first_word
    return np.flatnonzero((previous >= words[:1].sum()) & (previous <= words[-1:].sum()))
