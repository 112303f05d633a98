"""Join the contexts that a cut through a frequent word leaves in several shards.

Only a shard's first and last context of each order can be shared: those that a cut begins with.
Each shard hands in its part of them, and gets back the whole. The first of the shards owns it.
"""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import numpy as np

from tallygram.arrays import Array, Ints
from tallygram.counting.levels import Level, add_ngrams
from tallygram.vocabulary import BOS

Context = tuple[int, ...]  # last word first

_MERGE_ABOVE = 1 << 19


@dataclass(frozen=True)
class Followers:
    """The n-grams of one context, or some of them."""

    word: Array
    counts: Array
    predecessors: Array


def shared_contexts(levels: Sequence[Level], cuts: Ints) -> dict[Context, int]:
    """The contexts that may be shared across a shard's two cuts, with their numbers in it."""
    shared = {}
    for cut, end in zip(cuts.tolist(), (0, -1), strict=False):
        for depth, level in enumerate(levels, 1):
            if not len(level) or level.first_word[end] != cut[depth - 1]:
                break
            shared[tuple(cut[:depth])] = end % len(level.first_word)
            if cut[depth - 1] == BOS:
                break
    return shared


def parts_of(levels: Sequence[Level], shared: dict[Context, int]) -> dict[Context, Followers]:
    """This shard's part of each shared context. Shared predecessors are left for `join` to count."""
    parts, starts = {}, dict[Context, int]()
    for context in sorted(shared, key=len):
        level = levels[len(context) - 1]
        rows = level.of_context(shared[context])
        starts[context] = rows.start
        arrays = level.word[rows], level.counts[rows], level.predecessors[rows]
        parts[context] = Followers(*(array.copy() for array in arrays))
        if len(context) > 1:
            parts[context[:-1]].predecessors[level.suffix[rows] - starts[context[:-1]]] -= 1
    return parts


def join(shards: Iterable[dict[Context, Followers]]) -> dict[Context, Followers]:
    collected: dict[Context, list[Followers]] = {}
    for parts in shards:
        for context, part in parts.items():
            waiting = collected.setdefault(context, [])
            waiting.append(part)
            if sum(len(each.word) for each in waiting[1:]) > _MERGE_ABOVE:
                waiting[:] = [_sum(waiting)]
    whole = {context: _sum(parts) for context, parts in collected.items()}
    for context, followers in whole.items():
        if len(context) > 1:
            shorter = whole[context[:-1]]
            shorter.predecessors[np.searchsorted(shorter.word, followers.word)] += 1
    return whole


def _sum(parts: Sequence[Followers]) -> Followers:
    word, places = np.unique(np.concatenate([part.word for part in parts]), return_inverse=True)
    totals = np.zeros((2, len(word)), np.int64)
    np.add.at(totals[0], places, np.concatenate([part.counts for part in parts], dtype=np.int64))
    np.add.at(totals[1], places, np.concatenate([p.predecessors for p in parts], dtype=np.int64))
    return Followers(word, totals[0], totals[1])


def complete(levels: list[Level], order: int, context: int, whole: Followers) -> None:
    """Put the whole of a shared context into widened levels. Shorter contexts must come first."""
    places = add_ngrams(levels, order, np.full(len(whole.word), context), whole.word)
    levels[order - 2].counts[places] = whole.counts
    levels[order - 2].predecessors[places] = whole.predecessors
