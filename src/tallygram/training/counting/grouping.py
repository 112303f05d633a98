"""Windows of text in, the n-grams of each order out, packed into eight bytes each.

A window is a predicted word, the one before it, and so on. Each order takes one sort: the rows
of a context are divided by the word before that context.
"""

from dataclasses import dataclass

import numpy as np

from tallygram.runtime.arrays import Ids, Ints, Keys
from tallygram.runtime.jit import kernel, prefetch, signed, step, unsigned
from tallygram.runtime.sorting import sorted_keys
from tallygram.text.vocabulary import BOS

_LOOKAHEAD = 24
_ONE = unsigned(1)


@step
def _low(value: np.uint64, bits: int) -> np.uint64:
    return value & ((_ONE << unsigned(bits)) - _ONE)


@kernel
def _start(windows: Ids, keys: Keys, row_bits: int, rows: Ids) -> None:
    """Copy the windows to `rows` in the order of their keys, and key them by their second word.

    From here on, that word's column holds the row's n-gram of the order below.
    """
    for row in range(len(keys)):
        ahead = np.uint32(keys[min(row + _LOOKAHEAD, len(keys) - 1)])
        prefetch(windows, ahead * windows.shape[1])
        source = np.uint32(keys[row])
        for column in range(2, windows.shape[1]):
            rows[row, column] = windows[source, column]
        rows[row, 0] = rows[row, 1] = windows[source, 0]
        keys[row] = unsigned(windows[source, 1]) << unsigned(row_bits) | unsigned(row)


@kernel
def _group(
    rows: Ids,
    keys: Keys,
    order: int,
    row_bits: int,
    word_bits: int,
    records: Keys,
    first_words: Ids,
) -> tuple[int, int, int]:
    """Read one order's records off sorted keys: (context below, context's first word, row).

    Rows are in the order of their predicted words, so within a context those come sorted.
    `keys` gets the next order's keys. Returns the numbers of n-grams, contexts and keys.
    """
    ngram = context = last_context = last_word = ~unsigned(0)
    remaining = record = unsigned(0)
    column, shift = unsigned(min(order, rows.shape[1] - 1)), unsigned(row_bits)
    for i in range(len(keys)):
        prefetch(
            rows,
            signed(_low(keys[unsigned(min(i + _LOOKAHEAD, len(keys) - 1))], row_bits))
            * rows.shape[1],
        )
        context_key, row = keys[i] >> shift, _low(keys[i], row_bits)
        first_word, word = _low(context_key, word_bits), unsigned(rows[row, 0])
        new_context = unsigned(context_key != last_context)
        new_ngram = new_context | unsigned(word != last_word)
        last_context, last_word = context_key, word
        context += new_context
        ngram += new_ngram
        # A unigram's place is its word, so bigrams need not say where their suffixes are.
        suffix = unsigned(rows[row, 1]) if order > 2 else unsigned(0)
        fresh = ((word << _ONE | new_context) << shift | suffix) << shift
        # Without branches: a repeated n-gram's record is simply written again.
        repeated = new_ngram - _ONE
        records[ngram] = record = (record + _ONE) & repeated | fresh & ~repeated
        first_words[context], rows[row, 1] = first_word, ngram
        keys[remaining] = (
            context << unsigned(word_bits) | unsigned(rows[row, column])
        ) << shift | row
        remaining += unsigned(first_word != BOS)
    return signed(ngram + _ONE), signed(context + _ONE), signed(remaining)


@kernel
def unpack(
    records: Keys,
    row_bits: int,
    first_context: int,
    moved: Ints,
    below: Ints,
    out: Ints,
    word: Ids,
    at: int,
) -> None:
    """Write whole contexts' n-grams from place `at` on: context, count and suffix in `out`.

    The order below has been moved to the places `moved`, and its predecessors are counted in
    `below`. For bigrams, both are empty.
    """
    context, shift = first_context - 1, unsigned(row_bits)
    for i in range(len(records)):
        record, place = records[i], unsigned(at + i)
        context += signed(record >> shift >> shift & _ONE)
        suffix = word[place] = record >> shift >> shift >> _ONE
        if len(below):
            suffix = unsigned(moved[_low(record >> shift, row_bits)])
            below[suffix] += 1
        out[0, place], out[1, place], out[2, place] = context, _low(record, row_bits) + _ONE, suffix


@dataclass(frozen=True)
class PackedLevel:
    records: Keys  # from the high bits down: word, whether it starts a context, suffix, count - 1
    row_bits: int
    first_words: Ids

    def words(self, rows: slice) -> Ids:
        return (self.records[rows] >> unsigned(2 * self.row_bits + 1)).astype(np.uint32)

    def counts(self, rows: slice) -> Ints:
        return (self.records[rows].view(np.int64) & (1 << self.row_bits) - 1) + 1

    def end_context(self, is_last: bool) -> slice:
        """The n-grams of the first context, or of the last."""
        starts = np.flatnonzero(self.records & unsigned(1 << 2 * self.row_bits) != 0)
        bounds = (
            [*starts[-1:].tolist(), len(self.records)]
            if is_last
            else [*starts[:2].tolist(), len(self.records)]
        )
        return slice(*bounds[:2])


def most_windows(vocabulary_size: int) -> int:
    """How many windows one shard can hold: two row numbers and a word must fit in 63 bits."""
    return 1 << (63 - vocabulary_size.bit_length()) // 2


def count_windows(windows: Ids, vocabulary_size: int) -> list[PackedLevel]:
    """Levels from order 2 up."""
    size, order = windows.shape
    if size > most_windows(vocabulary_size):
        raise OverflowError(f"a shard of {size} windows does not fit its sort keys")
    row_bits, word_bits = (size - 1).bit_length(), vocabulary_size.bit_length()
    keys = windows[:, 0].astype(np.uint64) << unsigned(32) | np.arange(size, dtype=np.uint64)
    keys = sorted_keys(keys, 32)
    rows, records, first_words = (
        np.empty_like(windows),
        np.empty_like(keys),
        np.empty(size, np.uint32),
    )
    _start(windows, keys, row_bits, rows)
    levels = []
    for n in range(2, order + 1):
        keys = sorted_keys(keys, row_bits)
        ngrams, contexts, remaining = _group(
            rows, keys, n, row_bits, word_bits, records, first_words
        )
        keys = keys[:remaining]
        levels.append(PackedLevel(records[:ngrams].copy(), row_bits, first_words[:contexts].copy()))
    return levels
