"""The n-grams of one order, most frequent first, and in alphabetical order among equals.

Until it is spelled out, an n-gram is a row of numbers that sorts that way: the complement of its
count in two halves, and then each word's place in the alphabet.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from tallygram.rows.columns import Columns
from tallygram.runtime.arrays import Array, Ids, Ints, offsets_of
from tallygram.runtime.budget import Budget
from tallygram.runtime.depot import Depot, Parcel
from tallygram.runtime.errors import require_whole_number
from tallygram.text.strings import Strings
from tallygram.text.vocabulary import BOS, EOS, Vocabulary, gather_lines
from tallygram.training.counting.counts import NgramCounts, Shard
from tallygram.training.frequencies.ranking import Part, merged, sorted_rows

MERGED_AT_ONCE = 1 << 18  # rows, unless there are very many
_WORDS_SPELLED_AT_ONCE = 1 << 16
_SORTED_BYTES = 16  # A vocabulary's text has as many spare ones at its end.
_BYTES_PER_COLUMN = 48  # of a row being merged, and of those queued behind it


@dataclass(frozen=True)
class Selection:
    top: int | None = None
    min_count: int = 0
    markers: bool = False

    def __post_init__(self) -> None:
        require_whole_number("top", self.top, 1)
        require_whole_number("min_count", self.min_count, 0)

    def among(self, first_words: Array, last_words: Array, counts: Ints) -> Ints:
        """The places of the n-grams that may be listed."""
        wanted = counts >= max(1, self.min_count)
        if not self.markers:
            wanted &= (first_words != BOS) & (last_words != EOS)
        if self.top is not None and self.top < len(rivals := counts[wanted]):
            rivals = np.minimum(rivals, 1 << 16)  # A histogram is quicker than a partition.
            wanted &= (
                counts >= np.flatnonzero(np.bincount(rivals)[::-1].cumsum()[::-1] >= self.top)[-1]
            )
        return np.flatnonzero(wanted)


def _rows(counts: Ints, words: list[Array]) -> Ids:
    rows = np.empty((len(counts), 2 + len(words)), np.uint32)
    for column, values in zip(rows.T, [~counts >> 32, ~counts, *words], strict=True):
        column[:] = values
    return rows


def _part_of_shard(selection: Selection, ranks: Parcel[Ids], depot: Depot, shard: Shard) -> Part:
    top, rank = shard.levels[-1], ranks.get()
    own = slice(top.of_context(shard.borrowed[-1]).start, None)
    first_words = top.first_word.take(top.context[own])
    counts = top.counts if (is_listed := top.survivors(0)) is None else top.counts * is_listed
    places = own.start + selection.among(first_words, top.word[own], counts[own])
    counts, words = top.counts[places], []
    for level in reversed(shard.levels):
        words.append(rank[level.first_word[level.context[places]]])
        places = level.suffix[places]
    return Part.of(_rows(counts, [*words, rank[places]]), depot, selection.top)


def _spelled(vocabulary: Vocabulary, alphabet: Ints, rows: Ids) -> Columns:
    ids = alphabet[rows[:, 2:]].ravel()
    starts, ends = vocabulary.offsets[ids], vocabulary.offsets[ids + 1]
    text = np.frombuffer(gather_lines(vocabulary.text, starts, ends - 1), np.uint8).copy()
    word_ends = offsets_of(ends - starts)[1:].reshape(len(rows), rows.shape[1] - 2) - 1
    text[word_ends[:, :-1]] = ord(" ")
    counts = ~(rows[:, 0].astype(np.int64) << 32 | rows[:, 1])
    return {"ngram": Strings.of(text.tobytes().decode().split("\n")[:-1]), "count": counts}


def _alphabet(vocabulary: Vocabulary) -> Ints:
    """The ids in the order of their words' code points.

    Their first bytes are sorted as numbers. Only the few longer words are compared in Python.
    """
    starts, sizes = vocabulary.offsets[:-1], np.diff(vocabulary.offsets) - 1
    first_bytes = sliding_window_view(vocabulary.text, _SORTED_BYTES)[starts]
    first_bytes *= np.tri(_SORTED_BYTES + 1, _SORTED_BYTES, -1, np.uint8).take(
        sizes, 0, mode="clip"
    )
    rows = np.zeros((len(starts), _SORTED_BYTES // 4 + 2), np.uint32)
    rows[:, :-2], rows[:, -1] = first_bytes.view(">u4"), np.arange(len(rows))
    long = np.flatnonzero(sizes > _SORTED_BYTES)
    words = gather_lines(vocabulary.text, starts[long], (starts + sizes)[long]).split(b"\n")
    rows[long[sorted(range(len(long)), key=words.__getitem__)], -2] = np.arange(1, len(long) + 1)
    return sorted_rows(rows)[:, -1].astype(np.int64)


def ranked_ngrams(counts: NgramCounts, selection: Selection, budget: Budget) -> Iterator[Columns]:
    """Those of the highest order that was counted, in at least one batch."""
    depot, order, alphabet = counts.depot, counts.order, _alphabet(counts.vocabulary)
    rank, words = np.empty(len(alphabet), np.uint32), np.arange(len(alphabet))
    rank[alphabet] = words
    if order == 1:
        words = selection.among(words, words, counts.frequencies)
        parts = [Part.of(_rows(counts.frequencies[words], [rank[words]]), depot, selection.top)]
    else:
        ranks = depot.put(rank)
        parts = list(counts.map("Ranking", partial(_part_of_shard, selection, ranks, depot)))
        depot.release(ranks)
    # Each merge reads from every part, so many rows need large merges.
    size = max(MERGED_AT_ONCE, int(counts.survey.ngrams[-1]) // 64)
    size = min(size, budget.per_worker(counts.workers) // (_BYTES_PER_COLUMN * (order + 2)))
    left, step = selection.top or 1 << 62, _WORDS_SPELLED_AT_ONCE // order
    for rows in merged(parts, counts.workers, size):
        starts = range(0, max(1, min(left, len(rows))), step)
        pieces = [rows[:left][start : start + step] for start in starts]
        yield from counts.workers.local.map(partial(_spelled, counts.vocabulary, alphabet), pieces)
        if (left := left - len(rows)) <= 0:
            return
    depot.release(*(part.rows for part in parts))
