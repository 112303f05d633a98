"""Score one sentence or one word. The call is most of the cost, so these allocate nothing."""

import threading
from collections.abc import Callable, Iterator
from functools import partial
from operator import not_
from typing import Any, NamedTuple

import numpy as np
import xxhash

from tallygram.model.scorer import score_into, score_word
from tallygram.model.stores.store import MAX_ORDER, SEARCH, Cells, Store
from tallygram.runtime.arrays import Array, Bytes, Flags, Floats, Ids, Ints, Keys
from tallygram.runtime.jit import (
    compiled_for,
    load8,
    on_stack,
    quick_call,
    signed,
    step,
    store8,
    unsigned,
)
from tallygram.runtime.lazy import lazy
from tallygram.text.scanner import ONE_SENTENCE, scan_ids_into, scanning_room
from tallygram.text.vocabulary import BOS, PADDING, Vocabulary

# A decoder's state is its model's mark and the scorer's state, plus 1 so that zeros are no history.
new_state = bytearray(8 * (MAX_ORDER + 2)).copy

_USUAL_BYTES = 4096  # of a sentence; a longer one gets a room of its own

_STATE = np.dtype([("nodes", np.int64, (MAX_ORDER + 1,))])


@step
def _advance(
    cells: Cells, unlisted: float, mark: int, before: bytearray, word: int, after: bytearray
) -> tuple[float, int]:
    state, size, has_history = on_stack(_STATE).nodes, cells.order() + 1, False
    if load8(before, 0) != unsigned(mark) and load8(before, 0) != 0:
        raise ValueError("this state comes from another model")
    for n in range(size):
        state[n] = signed(load8(before, 8 + 8 * n)) - (n > 0)
    result = score_word(cells, unlisted, state, word)
    for n in range(size):
        store8(after, 8 + 8 * n, state[n] + (n > 0))
        has_history |= state[n] + (n > 0) != 0
    store8(after, 0, mark if has_history else 0)
    return result


@quick_call
def _advance_with_order(
    cells: Cells, unlisted: float, mark: int, before: bytearray, word: int, after: bytearray
) -> tuple[float, int]:
    return _advance(cells, unlisted, mark, before, word, after)


@quick_call
def _advance_alone(
    cells: Cells, unlisted: float, mark: int, before: bytearray, word: int, after: bytearray
) -> float:
    """A tuple would cost a tenth of the call."""
    return _advance(cells, unlisted, mark, before, word, after)[0]


class _Room(NamedTuple):
    """The scanner's and the scorer's arrays."""

    keys: Keys
    spans: Ids
    sentences: Ints
    ids: Ids
    is_first: Flags
    scores: Floats
    matched: Bytes
    state: Ints

    @staticmethod
    def for_bytes(size: int) -> "_Room":
        keys, spans, sentences = scanning_room(size)
        for_tokens = (np.empty(len(keys), kind) for kind in (np.uint32, bool, float, np.uint8))
        return _Room._make((keys, spans, sentences, *for_tokens, np.empty(MAX_ORDER + 1, np.int64)))


@quick_call
def _score_text(
    cells: Cells, unlisted: float, table: Keys, words: Bytes, searches: Array, room: _Room,
    data: bytes, rules: int, begin: bool, end: bool,
) -> tuple[float, int]:  # fmt: skip
    """The sum of the scores, and where they end in the room. They start at 1, after <s>."""
    ids, is_one, state = room.ids, rules & ONE_SENTENCE != 0, room.state[: cells.order() + 1]
    count = scan_ids_into(data, rules, table, words, room.keys, room.spans, room.sentences, ids)
    if count == 0:
        return np.nan, 0
    last = count - (not end)
    for i in range(last):
        room.is_first[i] = (ids[i] == BOS and not is_one) or (i == 1 and not begin)
    score_into(
        cells, unlisted, ids[:last], room.is_first[:last], searches, state, room.scores,
        room.matched, None,
    )  # fmt: skip
    total = 0.0
    for i in range(1, last):
        total += room.scores[i] if ids[i] != BOS or is_one else 0.0
    return total, last


class SingleCalls(threading.local):
    """A model's kernels with their first arguments bound, and each thread's own arrays."""

    def __init__(self, store: Store, unlisted: float, vocabulary: Vocabulary) -> None:
        self._store, self._unlisted, self._vocabulary = store, unlisted, vocabulary

    @lazy
    def _room(self) -> _Room:
        return _Room.for_bytes(_USUAL_BYTES)

    def _bound(self, function: Any, given: tuple[Any, ...], *example: Any) -> Any:
        arguments = self._store.cells, self._unlisted, *given
        return partial(compiled_for(function, *arguments, *example), *arguments)

    def _stepping(self, function: Any) -> Any:
        # A node is safe wherever the layout is the same, in this process or another.
        mark = xxhash.xxh32_intdigest(self._store.cells.layout.tobytes()) >> 2 | 1
        return self._bound(function, (mark,), new_state(), BOS, new_state())

    @lazy
    def advance(self) -> "partial[float]":
        """advance(before, word, after): a word's score, and the state that it leads to.

        It uses no arrays of this thread, so any may call it.
        """
        return self._stepping(_advance_alone)

    @lazy
    def advance_with_order(self) -> Callable[[bytearray, int, bytearray], tuple[float, int]]:
        return self._stepping(_advance_with_order)

    @lazy
    def _score_text(self) -> Callable[..., tuple[float, int]]:
        given = self._vocabulary.table, self._vocabulary.text, np.empty(1, SEARCH)
        return self._bound(_score_text, given, self._room, PADDING, 0, True, True)

    def score(self, data: bytes, rules: int, begin: bool, end: bool) -> float:
        """Of padded text, with its first <s> and its last </s> if so asked.

        A blank text gives NaN, except under the rule ONE_SENTENCE.
        """
        room = self._room if len(data) <= _USUAL_BYTES else _Room.for_bytes(len(data))
        return self._score_text(room, data, rules, begin, end)[0]

    def each_score(self, data: bytes, begin: bool, end: bool) -> Iterator[tuple[float, int, bool]]:
        """For each word of a sentence: its score, the order that matched, and if it is unknown."""
        room = self._room if len(data) <= _USUAL_BYTES else _Room.for_bytes(len(data))
        words = slice(1, self._score_text(room, data, ONE_SENTENCE, begin, end)[1])
        unknown = map(not_, room.ids[words].tolist())  # Only the id of <unk> is false.
        return zip(room.scores[words].tolist(), room.matched[words].tobytes(), unknown, strict=True)
