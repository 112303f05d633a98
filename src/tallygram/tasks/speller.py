"""Words in, a distribution over all strings of bytes out: a Witten-Bell 4-gram of their bytes.

A word ends with a line end, which no word holds. Contexts are found by their hash alone. Two
that collide share their counts, so the probabilities still sum to 1, and scoring never searches.
"""

from typing import NamedTuple

import numpy as np

from tallygram.runtime.arrays import Array, Bytes, Floats, Floats32, Ids
from tallygram.runtime.jit import kernel, step, unsigned
from tallygram.text.vocabulary import MARKERS, split_lines

ORDER = 4
MOST_WORDS = 20_000
_LONGEST_WORD = 40  # bytes; longer ones are not learnt from
_NOVELTY = 3.0  # how many counts each distinct follower sends to the shorter context

_END = 10
_START = 0x0A0A0A0A  # the history of a word's first byte
_SLOT_BITS, _MOST_ROWS, _MOST_COUNT = 18, 1 << 15, (1 << 16) - 1
_UNSEEN = 0  # the row of every context that was never seen
_MIXER = unsigned(0x9E3779B97F4A7C15)


class Speller(NamedTuple):
    """p(byte | context) = counts[row, byte] per_count[row] + leftover[row] p(byte | shorter)."""

    rows: Array  # by a context's slot
    counts: Array
    per_count: Floats32
    leftover: Floats32

    @staticmethod
    def of(lines: bytes) -> "Speller":
        """From a vocabulary's lines. With none, every byte costs 8 bits, and so does the end."""
        rows, counts = np.zeros(1 << _SLOT_BITS, np.uint16), np.zeros((_MOST_ROWS, 256), np.uint16)
        totals, followers = np.zeros((2, _MOST_ROWS), np.float32)
        _count_ngrams(*_sample(lines), rows, counts, totals, followers)
        novel = np.float32(_NOVELTY) * np.maximum(followers, 1)
        return Speller(rows, counts, 1 / (totals + novel), novel / (totals + novel))

    def score(self, text: Bytes, spans: Ids) -> Floats:
        """The log10 probability of each of these pieces of a text."""
        scores = np.empty(len(spans))
        _score_words(*self, text, spans, scores)
        return scores


def _sample(lines: bytes) -> tuple[Bytes, Ids]:
    """Most distinct words are rare, as unknown ones are, so any will do.

    Choosing by hash gives the same speller in whatever order a file lists the words.
    """
    text, keys, spans = split_lines(lines)
    is_usable = spans[:, 1] - spans[:, 0] <= _LONGEST_WORD
    is_usable[: len(MARKERS)] = False
    words, hashes = np.flatnonzero(is_usable), keys * _MIXER
    if len(words) > MOST_WORDS:
        words = words[np.argpartition(hashes[words], MOST_WORDS)[:MOST_WORDS]]
    return text, spans[words[np.argsort(hashes[words])]]


@step
def _slot(history: np.uint64, length: int) -> np.uint64:
    """Where to find the context made of the history's last `length` bytes."""
    marker = unsigned(1) << unsigned(8 * length)
    context = history & (marker - unsigned(1)) | marker
    return unsigned(context * _MIXER >> unsigned(64 - _SLOT_BITS))


@kernel
def _count_ngrams(
    text: Bytes, spans: Ids, rows: Array, counts: Array, totals: Floats32, followers: Floats32
) -> None:
    """Each span is followed by a line end. Short contexts go first, in case rows run out."""
    used = _UNSEEN + 1
    for length in range(ORDER):
        for word in range(len(spans)):
            history = unsigned(_START)
            for position in range(spans[word, 0], spans[word, 1] + 1):
                byte, slot = text[position], _slot(history, length)
                if rows[slot] == _UNSEEN and used < len(counts):
                    rows[slot] = used
                    used += 1
                row = rows[slot]
                if row != _UNSEEN and counts[row, byte] < _MOST_COUNT:
                    followers[row] += counts[row, byte] == 0
                    counts[row, byte] += 1
                    totals[row] += 1
                history = history << unsigned(8) | unsigned(byte)


@kernel
def _score_words(
    rows: Array, counts: Array, per_count: Floats32, leftover: Floats32, text: Bytes, spans: Ids,
    scores: Floats,
) -> None:  # fmt: skip
    for word in range(len(spans)):
        history, end = unsigned(_START), spans[word, 1]
        score, product = 0.0, 1.0
        for position in range(spans[word, 0], end + 1):
            byte = unsigned(text[unsigned(position)] if position < end else _END)
            probability = 1 / 256
            for length in range(ORDER):
                row = rows[_slot(history, length)]
                probability = counts[row, byte] * per_count[row] + leftover[row] * probability
            product *= probability
            if product < 1e-250:  # One logarithm a word is enough, unless it would underflow.
                score, product = score + np.log10(product), 1.0
            history = history << unsigned(8) | byte
        scores[word] = score + np.log10(product)
