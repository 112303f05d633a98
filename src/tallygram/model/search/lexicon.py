"""What a beam search must know of a word while it is spelled: can it become one, and which?

A *prefix table* holds every beginning of some words, under the key of its bytes. The value is the
length of the shortest word that begins so. A beginning of that very length is a word itself.
"""

from collections.abc import Iterable

import numpy as np

from tallygram.model.formats.kenlm_words import (
    HashedVocabulary,
    _find_hashes,
    _hash_words,
    hash_words,
)
from tallygram.model.search.bookkeeping import EMPTY_KEY, extended, new_table, set_default
from tallygram.runtime.arrays import Bytes, Ids, Ints, Keys
from tallygram.runtime.jit import kernel, on_stack, signed, step, unsigned
from tallygram.text.vocabulary import UNK, Vocabulary, as_lines, split_lines

_NEWLINE = 10
LONGEST_WORD = 256  # bytes. Anything longer is unknown to the model.
_ONE_TOKEN = np.dtype(
    [("keys", "u8", (1,)), ("hashes", "u8", (1,)), ("spans", "u4", (1, 2)), ("ids", "u4", (1,))]
)
_SPELLED_OUT = unsigned(1 << 63)  # the key of a token whose bytes must be read from its span

WordIndex = tuple[Keys, Ids, Ints]


@kernel
def _add_prefixes(table: Ints, lines: Bytes, lengths: Ints) -> None:
    key, word = EMPTY_KEY, 0
    for byte in lines:
        if byte == _NEWLINE:
            key, word = EMPTY_KEY, word + 1
        else:
            key = extended(key, signed(byte))
            set_default(table, key, lengths[word])


def prefix_table(words: Iterable[str]) -> Ints:
    shortest_first = sorted(words, key=len)
    lines = np.frombuffer(as_lines(shortest_first), np.uint8)
    table = new_table(len(lines))
    _add_prefixes(table, lines, np.array(list(map(len, shortest_first)), np.int64))
    return table


def word_index(vocabulary: Vocabulary) -> WordIndex:
    """Words by KenLM's hashes of them, because those are all that some files have."""
    if not isinstance(vocabulary, HashedVocabulary):
        vocabulary = HashedVocabulary("", hash_words(*split_lines(vocabulary.lines)))
    return vocabulary._sorted


@step
def id_of(index: WordIndex, text: Bytes, start: int) -> int:
    """Of the word that is text[start:LONGEST_WORD]."""
    token = on_stack(_ONE_TOKEN)
    token.keys[0], token.ids[0] = _SPELLED_OUT, UNK
    token.spans[0, 0], token.spans[0, 1] = start, LONGEST_WORD
    _hash_words(text, token.keys, token.spans, token.hashes)
    _find_hashes(*index, token.hashes, token.ids)
    return signed(token.ids[0])
