"""N-grams that were counted elsewhere in, the levels of a single shard out.

A list of counts may lack lower orders, or its rare n-grams. What is missing of a lower order is
summed from the order above. What is missing after a context is its *remainder*: if "a" has the
count 5 and its only listed follower is "a b" with 3, the remainder is 2. It is kept as the n-gram
"a <s>", which no text can have, and which the estimator treats as pruned. So c(h) stays true.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from tallygram.runtime.arrays import Ids, Ints, sum_by
from tallygram.runtime.errors import TallygramError, option
from tallygram.text.vocabulary import BOS, EOS, ID_BITS
from tallygram.training.counting.counts import Shard, StoredShard
from tallygram.training.counting.levels import Level
from tallygram.training.text import TrainingText


class NgramTable(NamedTuple):
    words: Ids  # a row for each n-gram, which may be repeated
    counts: Ints

    @property
    def order(self) -> int:
        return self.words.shape[1]


def _merged(*tables: NgramTable) -> tuple[Ids, list[Ints], Iterator[Ints]]:
    """The distinct n-grams, sorted as in a `Level`. For each table, its places and sums there."""
    words = np.concatenate([table.words for table in tables])
    places = np.zeros(len(words), np.int64)
    for column in (*words.T[-2::-1], words[:, -1]):
        keys, places = np.unique(places << ID_BITS | column, return_inverse=True)
    distinct = np.empty_like(words[: len(keys)])
    distinct[places] = words
    own = np.split(places, np.cumsum([len(table.words) for table in tables[:-1]]))
    pairs = zip(own, tables, strict=True)
    return distinct, own, (sum_by(at, t.counts, len(keys)).astype(np.int64) for at, t in pairs)


def completed(listed: Sequence[NgramTable]) -> list[NgramTable]:
    """A table for each order from 1 up, with remainders, and with every prefix and suffix."""
    highest = max(table.order for table in listed)
    tables = [NgramTable(np.empty((0, highest + 1), np.uint32), np.empty(0, np.int64))]
    for order in range(highest, 0, -1):
        longer, times = tables[0]
        own = [table for table in listed if table.order == order]
        words, _, sums = _merged(
            NgramTable(longer[:, :-1], times), NgramTable(longer[:, 1:], times), *own
        )
        as_prefix, as_suffix = next(sums), next(sums)
        counts = np.maximum(np.maximum(as_prefix, as_suffix), sum(sums))
        if order < highest:
            is_cut = (counts > as_prefix) & (words[:, -1] != EOS)
            remainders = np.insert(words[is_cut], order, BOS, axis=1)
            tables[0] = NgramTable(
                np.vstack([longer, remainders]), np.append(times, (counts - as_prefix)[is_cut])
            )
        tables.insert(0, NgramTable(words[counts > 0], counts[counts > 0]))
    return tables


@dataclass(frozen=True)
class CountedText(TrainingText):
    """A text of which only the counts are known."""

    tables: Sequence[NgramTable]  # `completed`, with ids in order of first sight

    def each_piece(self) -> Iterator[Ids]:
        raise TallygramError(
            "this needs sentences, and count files have none. add-k, interpolation and "
            f"jelinek-mercer can be fitted on {option('dev')} text, or be given {option('k')} or "
            f"{option('weights')}. class-backoff, mixture, lab and compare need the text itself."
        )

    def levels(self) -> list[Level]:
        """From order 2 up. Words that became <unk> make some n-grams one."""
        levels = list[Level]()
        suffixes: list[NgramTable] = []
        for listed, times in self.tables[:0:-1]:
            words, places, sums = _merged(NgramTable(self.renumbering[listed], times), *suffixes)
            counts, predecessors = next(sums), np.zeros(len(words), np.int64)
            is_new = np.append(True, (words[1:, :-1] != words[:-1, :-1]).any(axis=1))
            if levels:
                levels[0].suffix[:] = places[1]
                # The words before an n-gram may all have been cut off, but there was one.
                predecessors = np.maximum(
                    np.bincount(places[1], None, len(words)), words[:, 0] != BOS
                )
            last = words[:, -1].copy()
            level = Level(
                words.shape[1], is_new.cumsum() - 1, last, counts, predecessors,
                last.astype(np.int64), words[is_new, 0], has_remainders=BOS in last,
            )  # fmt: skip
            levels.insert(0, level)
            suffixes = [NgramTable(words[:, 1:], counts)]
        return levels


class OnlyShard(StoredShard):
    """Its parcel holds levels that were never packed."""

    def open(self, order: int) -> Shard:
        *lower, top = self.levels.get()[: order - 1]
        return Shard([*lower, top.as_top()], [0] * (order - 1))  # type: ignore[list-item, attr-defined]
