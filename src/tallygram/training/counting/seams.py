"""Join the contexts that a cut through a frequent word leaves in several shards.

Only a shard's first and last context of each order can be shared: those that a cut begins with.
Each shard hands in its part of them, and gets back the whole. The first of the shards owns it.

Say a cut falls within the context "a". One shard ends with a b (2) and a c (1), and the next starts
with a c (4). Both then hold a b (2) and a c (5), and the n-grams after those move up to make room.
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

    def as_level(self, order: int) -> Level:
        zeros = np.zeros(len(self.word), np.int64)
        return Level(order, zeros, self.word, self.counts, self.predecessors, zeros, zeros[:1])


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
        head, tail = shared_ends(shared, order)
        count = len(level.records)
        own = slice(
            shared[head].rows.stop if head else 0, shared[tail].rows.start if tail else count
        )
        before, after = (len(contexts[end].word) if end else 0 for end in (head, tail))
        middle = slice(before, before + own.stop - own.start)
        context, counts, suffix = np.empty((3, middle.stop + after), np.int64)
        word, predecessors = np.empty(len(counts), np.uint32), np.zeros(len(counts), np.int64)
        unpack(
            level.records[own], level.packing, int(before > 0), moved,
            levels[-1].predecessors if levels else moved,
            context[middle], word[middle], counts[middle], suffix[middle],
        )  # fmt: skip
        moved = np.arange(before - own.start, before - own.start + count)
        for end, start, number in (head, 0, 0), (tail, middle.stop, len(level.first_words) - 1):
            if not end:
                continue
            followers, starts[end] = contexts[end], start
            rows = slice(start, start + len(followers.word))
            context[rows], counts[rows] = number, followers.counts
            suffix[rows] = word[rows] = followers.word
            if shorter := end[:-1]:
                suffix[rows] = starts[shorter] + _places(contexts[shorter].word, followers.word)
            moved[shared[end].rows] = start + _places(followers.word, level.words(shared[end].rows))
        levels.append(Level(order, context, word, counts, predecessors, suffix, level.first_words))
    return levels


def shared_ends(shared: Mapping[Context, Place], order: int) -> tuple[Context, Context]:
    """A level's first context and its last. Each is () unless it is shared."""
    ends = [(key, place.is_first) for key, place in shared.items() if len(key) == order - 1]
    head = next((key for key, is_first in ends if is_first), ())
    return head, next((key for key, is_first in ends if not is_first), ())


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
