"""Join the contexts that a cut through a frequent word leaves in several shards.

Say a cut falls within the context "a". One shard ends with a b (2) and a c (1), and the next starts
with a c (4). We call "a" *shared*. Each shard hands in its own followers of it, `join` adds them
up, and from then on both shards are opened with a b (2) and a c (5) in place of their own. So each
can be estimated alone. The first of them *owns* the context, and only its estimate is written.

Contexts are sorted, so in each order only a shard's first and last context can be shared.
"""

from collections.abc import Iterable, Mapping, Sequence
from typing import NamedTuple

import numpy as np

from tallygram.runtime.arrays import Ids, Ints
from tallygram.text.vocabulary import BOS
from tallygram.training.counting.grouping import PackedLevel, unpack
from tallygram.training.counting.levels import Level

Context = tuple[int, ...]  # last word first
Shared = dict[Context, slice]  # a shard's shared contexts, and their rows in its packed levels

_MERGE_ABOVE = 1 << 19  # followers that wait to be added up


class Followers(NamedTuple):
    """The n-grams of one context, or those that one shard has of it."""

    word: Ids
    counts: Ints
    predecessors: Ints

    def as_level(self, order: int) -> Level:
        zeros = np.zeros(len(self.word), np.int64)
        return Level(order, zeros, *self, zeros, zeros[:1])


def shared_contexts(levels: Sequence[PackedLevel], cuts: Ints) -> Shared:
    """Those that match the cut before the shard, and those that match the cut after it."""
    shared = {}
    for cut, end in zip(cuts.tolist(), (0, -1), strict=False):
        for length, level in enumerate(levels, 1):
            if not len(level.records) or level.first_words[end] != cut[length - 1]:
                break
            shared[tuple(cut[:length])] = level.rows_at_end(is_last=end < 0)
            if cut[length - 1] == BOS:
                break
    return shared


def shared_ends(shared: Shared, order: int) -> list[Context]:
    """A level's first context and its last. Each is () unless it is shared."""
    by_is_last = {rows.start > 0: key for key, rows in shared.items() if len(key) == order - 1}
    return [by_is_last.get(is_last, ()) for is_last in (False, True)]


def own_followers(levels: Sequence[PackedLevel], shared: Shared) -> dict[Context, Followers]:
    """A shard's own followers of each shared context, before any predecessor is counted."""
    followers = {}
    for context, rows in shared.items():
        level = levels[len(context) - 1]
        counts = level.counts(rows)
        followers[context] = Followers(level.words(rows), counts, np.zeros_like(counts))
    return followers


def open_levels(
    packed: Sequence[PackedLevel], shared: Shared, followers: Mapping[Context, Followers]
) -> tuple[list[Level], dict[Context, Ints]]:
    """Unpack a shard's levels, with `followers` in place of its own for the shared contexts.

    Predecessors are counted from the unshared contexts only. So for each shared context this also
    returns its slice of its level's `predecessors`, which the caller collects or completes.
    """
    levels, start_of, shared_predecessors = list[Level](), dict[Context, int](), {}
    moved_below = predecessors_below = np.empty(0, np.int64)
    for order, level in enumerate(packed, 2):
        first, last = shared_ends(shared, order)
        size = len(level.records)
        # The unshared n-grams move from the packed rows `source` to the unpacked rows `target`.
        source = slice(shared[first].stop if first else 0, shared[last].start if last else size)
        before, after = (len(followers[end].word) if end else 0 for end in (first, last))
        target = slice(before, before + source.stop - source.start)
        context, counts, suffix = np.empty((3, target.stop + after), np.int64)
        word, predecessors = np.empty(len(counts), np.uint32), np.zeros(len(counts), np.int64)
        unpack(
            level.records[source], level.fields, int(before > 0), moved_below, predecessors_below,
            context[target], word[target], counts[target], suffix[target],
        )  # fmt: skip
        moved = np.arange(before - source.start, before - source.start + size)  # by packed row

        for end, start, number in (first, 0, 0), (last, target.stop, len(level.first_words) - 1):
            if not end:
                continue
            words, start_of[end] = followers[end].word, start
            rows = slice(start, start + len(words))
            context[rows], word[rows], counts[rows] = number, words, followers[end].counts
            shorter = end[:-1]  # It is shared too. A bigram's suffix is simply its word.
            suffix[rows] = (
                start_of[shorter] + _places(followers[shorter].word, words) if shorter else words
            )
            moved[shared[end]] = start + _places(words, level.words(shared[end]))
            shared_predecessors[end] = predecessors[rows]
        levels.append(Level(order, context, word, counts, predecessors, suffix, level.first_words))
        moved_below, predecessors_below = moved, predecessors
    return levels, shared_predecessors


def _places(words: Ids, some: Ids) -> Ints:
    """Where some of these sorted words are."""
    return np.arange(len(words)) if len(some) == len(words) else np.searchsorted(words, some)


def join(shards: Iterable[dict[Context, Followers]]) -> dict[Context, Followers]:
    """Add up the shards' followers, and count the predecessors that shared contexts supply."""
    collected: dict[Context, list[Followers]] = {}
    for shard in shards:
        for context, followers in shard.items():
            waiting = collected.setdefault(context, [])
            waiting.append(followers)
            if sum(len(each.word) for each in waiting[1:]) > _MERGE_ABOVE:
                waiting[:] = [_sum(waiting)]
    whole = {context: _sum(waiting) for context, waiting in collected.items()}
    for context, followers in whole.items():
        if len(context) > 1:
            shorter = whole[context[:-1]]
            shorter.predecessors[_places(shorter.word, followers.word)] += 1
    return whole


def _sum(terms: Sequence[Followers]) -> Followers:
    words, *columns = map(np.concatenate, zip(*terms, strict=True))
    distinct, places = np.unique(words, return_inverse=True)
    totals = np.zeros((2, len(distinct)), np.int64)
    for total, column in zip(totals, columns, strict=True):
        np.add.at(total, places, column)
    return Followers(distinct, *totals)
