"""Find given phrases, of any lengths, in a text of ids.

All places of the text advance together, a word at a time, each with a hash of its words so far.
A small sieve says whether some phrase may start or end like that, so most places drop out after two
or three words. What may be a whole phrase is then compared word by word: a hash decides nothing.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from tallygram.runtime.arrays import Bytes, Ids, Ints, Keys
from tallygram.runtime.jit import kernel, signed, step, unsigned
from tallygram.text.scanner import UNK_KEY
from tallygram.text.tokens import Tokens
from tallygram.text.vocabulary import MISSING, UNK, scramble

_GOES_ON, _ENDS = 1, 2  # the two bits that a hash has in the sieve
_LARGEST_SIEVE = 1 << 27  # A crowded one costs only time.
_FREE = -1


class Phrases(NamedTuple):
    """Phrase i is words[starts[i] : starts[i] + sizes[i]]. They may overlap, and recur."""

    words: Ids
    starts: Ints
    sizes: Ints
    longest: int
    originals: Ints  # for each phrase, the first with the same words
    sieve: Bytes
    table: Ints  # the originals, by hash

    @staticmethod
    def of(words: Ids, starts: Ints, sizes: Ints) -> "Phrases":
        sieve = np.zeros(min(_power_of_two(int(sizes.sum()) // 2), _LARGEST_SIEVE), np.uint8)
        table = np.full(_power_of_two(2 * len(sizes)), _FREE, np.int64)
        originals = np.empty(len(sizes), np.int64)
        phrases = Phrases(words, starts, sizes, int(sizes.max(initial=0)), originals, sieve, table)
        _enter(phrases)
        return phrases

    def find(self, text: Ids) -> Iterator[tuple[Ints, Ints]]:
        """For each length in turn: where phrases start, in order, and which originals they are."""
        places, hashes = np.arange(len(text), dtype=np.int64), np.zeros(len(text), np.uint64)
        answers, found = np.empty(len(text), np.uint8), np.empty((len(text), 2), np.int64)
        for size in range(1, self.longest + 1):
            places = places[: np.searchsorted(places, len(text) - size, "right")]
            _ask_sieve(self.sieve, text[size - 1 :], places, hashes, answers)
            count = _confirm(self, text, size, places, hashes, answers, found)
            yield found[:count, 0].copy(), found[:count, 1].copy()
            if not len(places := places[: _keep_going(places, hashes, answers)]):
                return


def matchable(tokens: Tokens, ids: Ids) -> Ids:
    """A word that no phrase has is not the <unk> that a phrase may write."""
    return ids + ((ids == UNK) & (tokens.keys != UNK_KEY)) * np.uint32(MISSING - UNK)


def _power_of_two(above: int) -> int:
    return 1 << above.bit_length()


@step
def _extended(state: np.uint64, word: int) -> np.uint64:
    return unsigned(scramble(state + unsigned(word) + unsigned(1)))


@step
def _in_sieve(sieve: Bytes, state: np.uint64) -> tuple[np.uint64, int]:
    """A hash's byte, and where its two bits are in that."""
    return state & unsigned(len(sieve) - 1), 2 * signed(state >> unsigned(62))


@step
def _is_phrase(phrases: Phrases, phrase: int, text: Ids, start: int, size: int) -> bool:
    if phrases.sizes[phrase] != size:
        return False
    same, own_start = 0, phrases.starts[phrase]
    while same < size and phrases.words[own_start + same] == text[start + same]:
        same += 1
    return same == size


@step
def _slot(phrases: Phrases, state: np.uint64, text: Ids, start: int, size: int) -> int:
    """Where the table has these words of a text, or the free slot where they belong."""
    table = phrases.table
    slot = signed(state & unsigned(len(table) - 1))
    while table[slot] != _FREE and not _is_phrase(phrases, table[slot], text, start, size):
        slot = (slot + 1) & (len(table) - 1)
    return int(slot)


@kernel
def _enter(phrases: Phrases) -> None:
    """Fill `sieve`, `table` and `originals`."""
    for phrase in range(len(phrases.sizes)):
        start, size, state = phrases.starts[phrase], phrases.sizes[phrase], unsigned(0)
        for depth in range(size):
            state = _extended(state, phrases.words[start + depth])
            byte, shift = _in_sieve(phrases.sieve, state)
            phrases.sieve[byte] |= (_ENDS if depth == size - 1 else _GOES_ON) << shift
        slot = _slot(phrases, state, phrases.words, start, size)
        if phrases.table[slot] == _FREE:
            phrases.table[slot] = phrase
        phrases.originals[phrase] = phrases.table[slot]


@kernel
def _ask_sieve(sieve: Bytes, words: Ids, places: Ints, hashes: Keys, answers: Bytes) -> None:
    """Extend each place's hash by its word. On its own, this loop lets cache misses overlap."""
    for i in range(len(places)):
        hashes[i] = _extended(hashes[i], words[unsigned(places[i])])
        byte, shift = _in_sieve(sieve, hashes[i])
        answers[i] = sieve[byte] >> shift


@kernel
def _confirm(
    phrases: Phrases, text: Ids, size: int, places: Ints, hashes: Keys, answers: Bytes, found: Ints
) -> int:
    """A row of `found` gets a place and the phrase of this size that starts there. How many?"""
    count = 0
    for i in range(len(places)):
        if answers[i] & _ENDS:
            phrase = phrases.table[_slot(phrases, hashes[i], text, places[i], size)]
            found[count, 0], found[count, 1] = places[i], phrase
            count += phrase != _FREE
    return count


@kernel
def _keep_going(places: Ints, hashes: Keys, answers: Bytes) -> int:
    """Move the places where a phrase may go on to the front, and return how many."""
    count = 0
    for i in range(len(places)):
        places[unsigned(count)], hashes[unsigned(count)] = places[i], hashes[i]
        count += answers[i] & _GOES_ON
    return count
