"""Windows of text in, the counted n-grams of each order out.

Contexts are sorted by their last word, then the one before, and so on. So an n-gram's siblings
are its neighbours, and its suffixes and predecessors lie in the same stretch of each order.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from tallygram.arrays import Array, Flags, Floats, Ids, Ints, Keys, locate
from tallygram.jit import kernel
from tallygram.vocabulary import BOS

U = np.uint64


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

    def __len__(self) -> int:
        return len(self.word)

    def sum_by_context(self, values: Array) -> Floats:
        return np.bincount(self.context, values, len(self.first_word)).astype(float, copy=False)

    @property
    def is_longest(self) -> Flags:
        """Whether no longer context is ever used for this n-gram's occurrences."""
        return np.asarray(self.predecessors == 0)

    @cached_property
    def adjusted_counts(self) -> Array:
        """Kneser-Ney's counts: predecessors, except where the context is the longest there is."""
        return np.where(self.is_longest, self.counts, self.predecessors)

    def of_context(self, context: int) -> slice:
        start, end = np.searchsorted(
            self.context, np.array([context, context + 1], self.context.dtype)
        )
        return slice(int(start), int(end))

    def keys(self) -> Ints:
        return _pairs(self.context, self.word)

    def parents(self, below: "Level") -> Array:
        """For each context, the context below that it is without its first word."""
        parents = np.empty(len(self.first_word), np.int64)
        parents[self.context] = below.context[self.suffix] if self.order > 2 else 0
        return parents

    def widened(self) -> "Level":
        """Levels are stored in 32 bits, but NumPy indexes and counts safely in 64."""
        return replace(
            self,
            context=self.context.astype(np.int64),
            counts=self.counts.astype(np.int64),
            predecessors=self.predecessors.astype(np.int64),
            suffix=self.suffix.astype(np.int64),
        )

    def as_top(self) -> "Level":
        return replace(self, predecessors=np.zeros_like(self.predecessors))


def _pairs(major: Array, minor: Array) -> Ints:
    return np.asarray(major.astype(np.int64) << 32 | minor)


@kernel
def _start(windows: Ids, keys: Keys, row_bits: int, rows: Ids, ngram_of_row: Ids) -> None:
    """Copy the windows to `rows` in the order of their keys, and key them by their last context word."""
    for row in range(len(keys)):
        source = keys[row] & U(0xFFFFFFFF)
        for column in range(windows.shape[1]):
            rows[row, column] = windows[source, column]
        ngram_of_row[row] = rows[row, 0]
        keys[row] = U(rows[row, 1]) << U(row_bits) | U(row)


@kernel
def _group(
    rows: Ids, keys: Keys, order: int, row_bits: int, word_bits: int, ngram_of_row: Ids, out: Ids
) -> tuple[int, int, int]:
    """Read one level off sorted keys: (context below, context's first word, row).

    Rows are in the order of their predicted words, so within a context those come sorted.
    `out` gets context, word, count and suffix of each n-gram, and first word of each context.
    `keys` gets the next level's keys. Returns the numbers of n-grams, contexts and keys.
    """
    ngrams = contexts = remaining = count = U(0)
    last_context = last_word = ~U(0)
    column = min(order, rows.shape[1] - 1)
    for i in range(len(keys)):
        context, row = keys[i] >> U(row_bits), keys[i] & ((U(1) << U(row_bits)) - U(1))
        first_word, word = context & ((U(1) << U(word_bits)) - U(1)), U(rows[row, 0])
        new_context = context != last_context
        new_ngram = new_context | (word != last_word)
        last_context, last_word = context, word
        # No branches: the same n-gram's fields are simply written again.
        contexts += U(new_context)
        ngrams += U(new_ngram)
        count = U(1) if new_ngram else count + U(1)
        this_context, ngram = contexts - U(1), ngrams - U(1)
        out[0, ngram], out[1, ngram], out[2, ngram] = this_context, word, count
        out[3, ngram], out[4, this_context] = ngram_of_row[row], first_word
        ngram_of_row[row] = ngram
        keys[remaining] = (this_context << U(word_bits) | U(rows[row, column])) << U(row_bits) | row
        remaining += U(first_word != BOS)
    return int(np.int64(ngrams)), int(np.int64(contexts)), int(np.int64(remaining))


def most_windows(vocabulary_size: int) -> int:
    """How many windows one shard can hold: two row numbers and a word must fit in 64 bits."""
    return 1 << (64 - vocabulary_size.bit_length()) // 2


def count_windows(windows: Ids, vocabulary_size: int) -> list[Level]:
    """Levels from order 2 up. A window is a predicted word, the one before it, and so on."""
    size, order = windows.shape
    if size > most_windows(vocabulary_size):
        raise OverflowError(f"a shard of {size} windows does not fit its sort keys")
    row_bits, word_bits = (size - 1).bit_length(), vocabulary_size.bit_length()
    keys = windows[:, 0].astype(U) << U(32) | np.arange(size, dtype=U)
    keys.sort()
    rows, ngram_of_row = np.empty_like(windows), np.empty(size, np.uint32)
    _start(windows, keys, row_bits, rows, ngram_of_row)
    out, levels = np.empty((5, size), np.uint32), list[Level]()
    for n in range(2, order + 1):
        keys.sort()
        ngrams, contexts, remaining = _group(rows, keys, n, row_bits, word_bits, ngram_of_row, out)
        keys = keys[:remaining]
        context, word, counts, suffix = out[:4, :ngrams].copy()
        if levels:
            levels[-1].predecessors[:] = np.bincount(suffix, minlength=len(levels[-1]))
        nothing = np.zeros(ngrams, np.uint32)
        levels.append(Level(n, context, word, counts, nothing, suffix, out[4, :contexts].copy()))
    return levels


def add_ngrams(levels: list[Level], order: int, context: Array, word: Array) -> Ints:
    """Make sure that widened levels, from order 2 up, list these n-grams, and say where.

    They must come sorted, with their contexts and suffixes listed. New ones count 0.
    """
    index = order - 2
    level, wanted = levels[index], _pairs(context, word)
    keys = level.keys()
    new = locate(keys, wanted) < 0
    places = np.searchsorted(keys, wanted[new])
    suffix = word[new]
    if order > 2:
        below = levels[index - 1]
        parent = below.context[level.suffix[np.searchsorted(level.context, context[new])]]
        suffix = np.searchsorted(below.keys(), _pairs(parent, word[new]))
    levels[index] = replace(
        level,
        context=np.insert(level.context, places, context[new]),
        word=np.insert(level.word, places, word[new]),
        counts=np.insert(level.counts, places, 0),
        predecessors=np.insert(level.predecessors, places, 0),
        suffix=np.insert(level.suffix, places, suffix),
    )
    if index + 1 < len(levels):
        shifts, above = np.bincount(places, minlength=len(level)).cumsum(), levels[index + 1]
        levels[index + 1] = replace(above, suffix=above.suffix + shifts[above.suffix])
    return np.asarray(np.searchsorted(keys, wanted) + new.cumsum() - new)


def find_windows(levels: Sequence[Level], windows: Ids) -> list[tuple[Ints, Ints]]:
    """For each level from the unigrams up, each window's context and n-gram there, or -1."""
    context, word = np.zeros(len(windows), np.int64), windows[:, 0]
    found = [(context, word.astype(np.int64))]
    for below, level in zip(levels, levels[1:], strict=False):
        contexts = _pairs(level.parents(below), level.first_word)
        context = locate(contexts, _pairs(context, windows[:, level.order - 1]))
        found.append((context, locate(level.keys(), _pairs(context, word))))
    return found
