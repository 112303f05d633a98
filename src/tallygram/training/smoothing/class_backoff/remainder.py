"""The counts that a text would have without some of its sentences, with no second counting.

Discounts depend on the size of the text, so they are fitted against all of it but the held-out
sentences, and not against a sample.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from tallygram.runtime.arrays import Flags, Ids, Ints
from tallygram.training.counting.counts import NgramCounts, Result, Shard
from tallygram.training.counting.levels import Level, find_in_shard


@dataclass(frozen=True)
class Removal:
    windows: Ids
    vanishes: Flags  # [order - 2, token]: marks one token for each n-gram that has no other source

    def apply(self, task: Callable[[Shard], Result], shard: Shard) -> Result:
        if not len(self.windows):
            return task(shard)
        tokens, found = find_in_shard(shard.levels, self.windows)
        levels, borrowed, moved = [], [], None
        for n, (level, (_, ngram)) in enumerate(zip(shard.levels, found, strict=True)):
            if n + 1 < len(found):
                lost = _tally(ngram[self.vanishes[n + 1, tokens]], level)
                level = replace(level, predecessors=level.predecessors - lost)
            counts = level.counts - _tally(ngram, level)
            rows, has_rows = np.flatnonzero(counts), level.sum_by_context(counts) > 0
            suffix = level.suffix[rows] if moved is None else moved[level.suffix[rows]]
            levels.append(
                Level(
                    level.order, (has_rows.cumsum() - 1)[level.context[rows]], level.word[rows],
                    counts[rows], level.predecessors[rows], suffix, level.first_word[has_rows],
                )
            )  # fmt: skip
            borrowed.append(int(has_rows[: shard.borrowed[n]].sum()))
            moved = (counts > 0).cumsum() - 1
        return task(Shard(levels, borrowed))


@dataclass(frozen=True)
class Remainder:
    counts: NgramCounts  # Its unigrams are already reduced; shards are as they are opened.
    removal: Removal

    @staticmethod
    def whole(counts: NgramCounts) -> "Remainder":
        return Remainder(counts, Removal(np.empty((0, 2), np.uint32), np.empty((1, 0), bool)))

    @staticmethod
    def without(counts: NgramCounts, windows: Ids) -> "Remainder":
        """`windows` are those of whole sentences that were counted."""
        vanishes = np.zeros((counts.order - 1, len(windows)), bool)
        for by_order in counts.map("Holding out", partial(_vanishing, windows)):
            for flags, tokens in zip(vanishes, by_order, strict=True):
                flags[tokens] = True
        unigrams, words = counts.unigrams, windows[:, 0].astype(np.int64)
        unigrams = replace(
            unigrams,
            counts=unigrams.counts - _tally(words, unigrams),
            predecessors=unigrams.predecessors - _tally(words[vanishes[0]], unigrams),
        )
        return Remainder(replace(counts, unigrams=unigrams), Removal(windows, vanishes))

    def map(self, stage: str, task: Callable[[Shard], Result], order: int) -> Iterator[Result]:
        return self.counts.up_to(order).map(stage, partial(self.removal.apply, task))


def _tally(ngrams: Ints, level: Level) -> Ints:
    return np.bincount(ngrams[ngrams >= 0], minlength=len(level))


def _vanishing(windows: Ids, shard: Shard) -> list[Ints]:
    tokens, found = find_in_shard(shard.levels, windows)
    vanishing = []
    for level, (_, ngram) in zip(shard.levels, found, strict=True):
        rows, first, copies = np.unique(ngram[ngram >= 0], return_index=True, return_counts=True)
        vanishing.append(tokens[ngram >= 0][first[copies == level.counts[rows]]])
    return vanishing
