"""Join the contexts that a cut through a frequent word leaves in several shards.

Only a shard's first and last context of each order can be shared: those that a cut begins with.
Each shard hands in its part of them, and gets back the whole. The first of the shards owns it.
"""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from tallygram.runtime.arrays import Array, Ints
from tallygram.text.vocabulary import BOS
from tallygram.training.counting.grouping import PackedLevel, unpack
from tallygram.training.counting.levels import Level

Context = tuple[int, ...]  # last word first

_MERGE_ABOVE = 1 << 19


@dataclass(frozen=True)
class Followers:
    """The n-grams of one context, or some of them."""

    word: Array
    counts: Array
    predecessors: Array


@dataclass(frozen=True)
class Place:
    """Where a shard has its part of a shared context."""

    is_first: bool  # or else last
    rows: slice


def shared_contexts(levels: Sequence[PackedLevel], cuts: Ints) -> dict[Context, Place]:
    """The contexts that may be shared across a shard's two cuts."""
    shared = {}
    for cut, end in zip(cuts.tolist(), (0, -1), strict=False):
        for depth, level in enumerate(levels, 1):
            if not len(level.records) or level.first_words[end] != cut[depth - 1]:
                break
            rows = level.end_context(is_last=end < 0)
            shared[tuple(cut[:depth])] = Place(rows.start == 0, rows)
            if cut[depth - 1] == BOS:
                break
    return shared


def own_parts(
    levels: Sequence[PackedLevel], shared: Mapping[Context, Place]
) -> dict[Context, Followers]:
    """A shard's part of each shared context, before any predecessor is counted."""
    parts = {}
    for context, place in shared.items():
        level = levels[len(context) - 1]
        counts = level.counts(place.rows)
        parts[context] = Followers(level.words(place.rows), counts, np.zeros_like(counts))
    return parts


def open_levels(
    packed: Sequence[PackedLevel],
    shared: Mapping[Context, Place],
    contexts: Mapping[Context, Followers],
) -> list[Level]:
    """Unpack levels, with these followers in place of the shard's own for the shared contexts.

    The predecessors that unshared contexts supply are counted into the result.
    """
    levels: list[Level] = []
    moved, starts = np.empty(0, np.int64), dict[Context, int]()
    for order, level in enumerate(packed, 2):
        ends = {place.is_first: key for key, place in shared.items() if len(key) == order - 1}
        count, last_context = len(level.records), len(level.first_words) - 1
        first = shared[ends[True]].rows.stop if True in ends else 0
        last = shared[ends[False]].rows.start if False in ends else count
        head, tail = (len(contexts[ends[end]].word) if end in ends else 0 for end in (True, False))
        size = head + last - first + tail
        out, word = np.empty((3, size), np.int64), np.empty(size, np.uint32)
        predecessors, below = np.zeros(size, np.int64), levels[-1].predecessors if levels else moved
        unpack(
            level.records[first:last], level.row_bits, int(head > 0), moved, below, out, word, head
        )
        moved = np.arange(head - first, head - first + count)
        for is_first, context in ends.items():
            followers, own = contexts[context], shared[context].rows
            start = starts[context] = 0 if is_first else size - tail
            rows = slice(start, start + len(followers.word))
            out[0, rows], out[1, rows] = 0 if is_first else last_context, followers.counts
            out[2, rows] = word[rows] = followers.word
            if order > 2:
                parent = context[:-1]
                out[2, rows] = starts[parent] + _places(contexts[parent].word, followers.word)
            moved[own] = start + _places(followers.word, level.words(own))
        levels.append(Level(order, out[0], word, out[1], predecessors, out[2], level.first_words))
    return levels


def _places(words: Array, some: Array) -> Array:
    return np.arange(len(words)) if len(some) == len(words) else np.searchsorted(words, some)


def rows_of(levels: Sequence[Level], context: Context, place: Place) -> tuple[Level, slice]:
    level = levels[len(context) - 1]
    return level, level.of_context(0 if place.is_first else len(level.first_word) - 1)


def join(shards: Iterable[dict[Context, Followers]]) -> dict[Context, Followers]:
    """Add up the parts, and count the predecessors that the shared contexts themselves supply."""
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
    np.add.at(totals[0], places, np.concatenate([part.counts for part in parts]))
    np.add.at(totals[1], places, np.concatenate([p.predecessors for p in parts]))
    return Followers(word, totals[0], totals[1])
