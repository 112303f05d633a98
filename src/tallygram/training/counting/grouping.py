"""Windows of text in, the n-grams of each order out, packed into eight bytes each.

A window is a predicted word, the one before it, and so on. Windows are first sorted into rows by
their predicted word. Then each order takes one stable sort, which divides the rows of a context by
the word before that context. So equal n-grams become neighbours. In "x a c", "y a b", "x a b":

    row  window   bigram key     trigram key
    0    b a y    (0, a, row 0)  (context "a", y, row 0)   sorted: x a b, x a c, y a b
    1    b a x    (0, a, row 1)  (context "a", x, row 1)
    2    c a x    (0, a, row 2)  (context "a", x, row 2)
"""

from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from tallygram.runtime.arrays import Ids, Ints, Keys
from tallygram.runtime.jit import kernel, prefetch, signed, unsigned, with_methods
from tallygram.runtime.sorting import sorted_by_column, sorted_keys
from tallygram.text.vocabulary import BOS

_LOOKAHEAD = 24
_ONE = unsigned(1)
_WORD, _SUFFIX = 0, 1  # columns of a row: the predicted word, and its n-gram of the order below


@with_methods
class BitFields(NamedTuple):
    """Fields in 64 bits, from the high ones down. The methods take one value or an array.

    a sort key:  the context less its first word | that first word | row
    a record:    predicted word | whether it starts a context | suffix | count - 1
    """

    row_bits: np.uint64  # also those of a suffix and of a count
    word_bits: np.uint64

    def sort_key(self, shorter_context: Any, first_word: Any, row: Any) -> Any:
        return (shorter_context << self.word_bits | unsigned(first_word)) << self.row_bits | row

    def row_of(self, key: Any) -> Any:
        return key & (_ONE << self.row_bits) - _ONE

    def context_of(self, key: Any) -> Any:
        return key >> self.row_bits

    def first_word_of(self, key: Any) -> Any:
        return key >> self.row_bits & (_ONE << self.word_bits) - _ONE

    def new_record(self, word: Any, starts_context: Any, suffix: Any) -> Any:
        return ((word << _ONE | starts_context) << self.row_bits | suffix) << self.row_bits

    def word_of(self, record: Any) -> Any:
        return record >> self.row_bits + self.row_bits + _ONE

    def starts_context(self, record: Any) -> Any:
        return record >> self.row_bits + self.row_bits & _ONE

    def suffix_of(self, record: Any) -> Any:
        return self.row_of(record >> self.row_bits)

    def count_of(self, record: Any) -> Any:
        return self.row_of(record) + _ONE


@kernel
def _start(windows: Ids, keys: Keys, fields: BitFields, rows: Ids) -> None:
    """Copy the windows to `rows` in the order of their keys, which become the bigrams' keys."""
    for row in range(len(keys)):
        ahead = np.uint32(keys[min(row + _LOOKAHEAD, len(keys) - 1)])
        prefetch(windows, ahead * windows.shape[1])
        source = np.uint32(keys[row])
        for column in range(2, windows.shape[1]):
            rows[row, column] = windows[source, column]
        # A unigram's place is its word, so bigrams need not say where their suffixes are.
        rows[row, _WORD], rows[row, _SUFFIX] = windows[source, 0], 0
        keys[row] = fields.sort_key(unsigned(0), windows[source, 1], unsigned(row))


@kernel
def _group(
    rows: Ids, keys: Keys, order: int, fields: BitFields, records: Keys, first_words: Ids
) -> tuple[int, int, int]:
    """Read one order's records off its sorted keys, which become the next order's.

    Returns the numbers of n-grams, contexts and keys. A row ends once it has reached <s>.
    """
    ngram = context = last_context = last_word = ~unsigned(0)
    remaining = record = unsigned(0)
    word_before = unsigned(min(order, rows.shape[1] - 1))
    for i in range(len(keys)):
        ahead = fields.row_of(keys[unsigned(min(i + _LOOKAHEAD, len(keys) - 1))])
        prefetch(rows, signed(ahead) * rows.shape[1])
        key = keys[i]
        row, first_word = fields.row_of(key), fields.first_word_of(key)
        word = unsigned(rows[row, _WORD])
        new_context = unsigned(fields.context_of(key) != last_context)
        new_ngram = new_context | unsigned(word != last_word)
        last_context, last_word = fields.context_of(key), word
        context += new_context
        ngram += new_ngram
        fresh = fields.new_record(word, new_context, unsigned(rows[row, _SUFFIX]))
        # Without branches: a repeated n-gram's record is written again, with one more count.
        if_repeated = new_ngram - _ONE
        records[ngram] = record = (record + _ONE) & if_repeated | fresh & ~if_repeated
        first_words[context], rows[row, _SUFFIX] = first_word, ngram
        keys[remaining] = fields.sort_key(context, rows[row, word_before], row)
        remaining += unsigned(first_word != BOS)
    return signed(ngram + _ONE), signed(context + _ONE), signed(remaining)


@kernel
def unpack(
    records: Keys, fields: BitFields, first_context: int, moved: Ints, predecessors_below: Ints,
    contexts: Ints, words: Ids, counts: Ints, suffixes: Ints,
) -> None:  # fmt: skip
    """Write whole contexts' n-grams to the last four arrays, and count them as predecessors.

    `moved` maps the packed rows of the order below to its unpacked ones, and `predecessors_below`
    is by the latter. For bigrams both are empty, and a suffix is simply the word.
    """
    context = first_context - 1
    for i in range(len(records)):
        record = records[i]
        context += signed(fields.starts_context(record))
        suffix = words[i] = fields.word_of(record)
        if len(predecessors_below):
            suffix = unsigned(moved[fields.suffix_of(record)])
            predecessors_below[suffix] += 1
        contexts[i], counts[i], suffixes[i] = context, fields.count_of(record), suffix


@dataclass(frozen=True)
class PackedLevel:
    records: Keys
    fields: BitFields
    first_words: Ids  # of each context

    def words(self, rows: slice) -> Ids:
        return self.fields.word_of(self.records[rows]).astype(np.uint32)

    def counts(self, rows: slice) -> Ints:
        return self.fields.count_of(self.records[rows]).view(np.int64)

    def rows_at_end(self, is_last: bool) -> slice:
        """The n-grams of the first context, or of the last."""
        starts = np.flatnonzero(self.fields.starts_context(self.records) != 0)
        bounds = [*(starts[-1:] if is_last else starts[:2]).tolist(), len(self.records)]
        return slice(*bounds[:2])


def most_windows(vocabulary_size: int) -> int:
    """How many windows one shard can hold: two row numbers and a word must fit in 63 bits."""
    return 1 << (63 - vocabulary_size.bit_length()) // 2


def count_windows(windows: Ids, vocabulary_size: int) -> list[PackedLevel]:
    """Count the n-grams in one shard's windows, from order 2 up."""
    size, order = windows.shape
    if size > most_windows(vocabulary_size):
        raise OverflowError(f"a shard of {size} windows does not fit its sort keys")
    row_bits, word_bits = (size - 1).bit_length(), vocabulary_size.bit_length()
    keys = sorted_by_column(windows, 0)
    rows, fields = np.empty_like(windows), BitFields(unsigned(row_bits), unsigned(word_bits))
    _start(windows, keys, fields, rows)
    levels = []
    for n in range(2, order + 1):
        keys = sorted_keys(keys, row_bits)
        records, first_words = np.empty_like(keys), np.empty(len(keys), np.uint32)
        ngrams, contexts, remaining = _group(rows, keys, n, fields, records, first_words)
        keys = keys[:remaining]
        levels.append(PackedLevel(records[:ngrams], fields, first_words[:contexts]))
    return levels
