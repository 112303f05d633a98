"""A mixture's score of one sentence or one word. Its states hold the last words themselves."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
import xxhash

from tallygram.model.mixture.scorer import ROOM, mix_ids, mix_into
from tallygram.model.mixture.views import Parts
from tallygram.model.single_calls import SingleCalls, new_state
from tallygram.model.stores.store import MAX_ORDER, SEARCH, Store
from tallygram.runtime.arrays import Array
from tallygram.runtime.jit import (
    compiled_for,
    load8,
    on_stack,
    quick_call,
    signed,
    store8,
    unsigned,
)
from tallygram.runtime.lazy import lazy
from tallygram.text.scanner import ONE_SENTENCE
from tallygram.text.vocabulary import BOS, Vocabulary

_COLUMNS = {"scores": np.float64, "ids": np.uint32, "matched": np.uint8, "is_first": np.uint8}
_WINDOW = np.dtype([(name, kind, MAX_ORDER) for name, kind in _COLUMNS.items()])


@quick_call
def _advance(
    parts: Parts, work: tuple[Array, Array], mark: int, before: bytearray, word: int,
    after: bytearray,
) -> tuple[float, int]:  # fmt: skip
    """After its mark, a state has the id plus 1 of the last word, of the one before, and so on."""
    if load8(before, 0) != unsigned(mark) and load8(before, 0) != 0:
        raise ValueError("this state comes from another model")
    window, order, last = on_stack(_WINDOW), parts.stores[0].order(), 0
    for back in range(order - 1, 0, -1):
        known = load8(before, 8 * back) - unsigned(1)
        if known < unsigned(parts.symbols.shape[1]):
            window.ids[last], window.is_first[last], last = known, False, last + 1
    window.ids[last], window.is_first[last] = word, False
    ids, is_first = window.ids[: last + 1], window.is_first[: last + 1]
    mix_into(parts, work[0], work[1], ids, is_first, signed(last), window.scores, window.matched)
    for back in range(1, order):
        store8(after, 8 * back, ids[last + 1 - back] + 1 if back <= last + 1 else 0)
    store8(after, 0, mark)
    return window.scores[last], signed(window.matched[last])


def new_work() -> tuple[Array, Array]:
    return np.empty(1, ROOM), np.empty(1, SEARCH)


class MixtureCalls(SingleCalls):
    def __init__(self, words: Store, vocabulary: Vocabulary, parts: Parts) -> None:
        super().__init__(words, 0.0, vocabulary)
        self._parts = parts

    @lazy
    def advance_with_order(self) -> "partial[tuple[float, int]]":
        """It keeps the GIL, so any thread may use these arrays."""
        mark = xxhash.xxh32_intdigest(self._parts.gate.tobytes()) >> 2 | 1
        given = self._parts, new_work(), mark
        return partial(compiled_for(_advance, *given, new_state(), BOS, new_state()), *given)

    @lazy
    def advance(self) -> "partial[float]":
        both = self.advance_with_order
        return partial(lambda *arguments: both.func(*arguments)[0], *both.args)

    @lazy
    def _score_text(self) -> Callable[..., tuple[float, int]]:
        scan, given, own = super()._score_text, (self._parts, *new_work()), self._room
        mix = compiled_for(mix_ids, *given, own.ids, own.is_first, 1, own.scores, own.matched)

        def score_text(room: Any, data: bytes, rules: int, *ends: bool) -> tuple[float, int]:
            total, last = scan(room, data, rules, *ends)
            if last > 1:
                mix(*given, room.ids[:last], room.is_first, 1, room.scores, room.matched)
                is_predicted = bool(rules & ONE_SENTENCE) or room.ids[1:last] != BOS
                total = float(np.add.reduce(room.scores[1:last], where=is_predicted))
            return total, last

        return score_text
