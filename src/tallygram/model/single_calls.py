"""Score one sentence or one word. The call is most of the cost, so these kernels allocate nothing.

The same kernels serve backoff models and mixtures. Each kind of model supplies its own steps, with
the signatures of `scorer.score_word` and `scorer.score_into`, and the two arguments that these
take first: its `cells`, and an `extra`, which for a backoff model is `unlisted`.
"""

import threading
from collections.abc import Callable, Iterator
from functools import partial
from operator import not_
from typing import Any, NamedTuple

import numpy as np
import xxhash

from tallygram.model.scorer import STATE
from tallygram.model.stores.store import MAX_ORDER, SEARCH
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
from tallygram.text.scanner import ONE_SENTENCE, scan_ids_into, token_buffers
from tallygram.text.vocabulary import BOS, PADDING, Vocabulary

# A decoder's state is a row of 64-bit numbers: a mark that tells its model, and then the scorer's
# state. Each node is stored plus 1, so that a state of zeros means "no history" to any model.
new_state = bytearray(8 * (MAX_ORDER + 2)).copy

_USUAL_BYTES = 4096  # of a sentence; a longer one gets buffers of its own


class _Buffers(NamedTuple):
    """The scanner's and the scorer's arrays for one sentence."""

    keys: Keys
    spans: Ids
    sentences: Ints
    ids: Ids
    is_first: Flags
    scores: Floats
    matched: Bytes

    @staticmethod
    def for_bytes(size: int) -> "_Buffers":
        keys, spans, sentences = token_buffers(size)
        for_tokens = (np.empty(len(keys), kind) for kind in (np.uint32, bool, float, np.uint8))
        return _Buffers._make((keys, spans, sentences, *for_tokens))


class Kernels:
    """The kernels for one kind of model."""

    def __init__(self, score_word: Callable[..., Any], score_into: Callable[..., Any]) -> None:
        def advance(
            cells: Any, extra: Any, mark: int, before: bytearray, word: int, after: bytearray
        ) -> tuple[float, int]:
            state, size, has_history = on_stack(STATE).nodes, cells.order() + 1, False
            if load8(before, 0) != unsigned(mark) and load8(before, 0) != 0:
                raise ValueError("this state comes from another model")
            for n in range(size):
                state[n] = signed(load8(before, 8 + 8 * n)) - (n > 0)
            result = score_word(cells, extra, state, word)
            for n in range(size):
                store8(after, 8 + 8 * n, state[n] + (n > 0))
                has_history |= state[n] + (n > 0) != 0
            store8(after, 0, mark if has_history else 0)
            return result

        inlined = step(advance)

        def advance_alone(
            cells: Any, extra: Any, mark: int, before: bytearray, word: int, after: bytearray
        ) -> float:
            """Returning a tuple would cost a tenth of the call."""
            return inlined(cells, extra, mark, before, word, after)[0]

        def score_text(
            cells: Any, extra: Any, table: Keys, words: Bytes, searches: Array, own: _Buffers,
            data: bytes, rules: int, begin: bool, end: bool,
        ) -> tuple[float, int]:  # fmt: skip
            """The sum of the scores, and where they end in `own`. They start at 1, after <s>."""
            ids, is_one = own.ids, rules & ONE_SENTENCE != 0
            count = scan_ids_into(
                data, rules, table, words, own.keys, own.spans, own.sentences, ids
            )
            if count == 0:
                return np.nan, 0
            last, state = count - (not end), on_stack(STATE).nodes[: cells.order() + 1]
            for i in range(last):
                own.is_first[i] = (ids[i] == BOS and not is_one) or (i == 1 and not begin)
            score_into(
                cells, extra, ids[:last], own.is_first[:last], searches, state, own.scores,
                own.matched, None,
            )  # fmt: skip
            total = 0.0
            for i in range(1, last):
                total += own.scores[i] if ids[i] != BOS or is_one else 0.0
            return total, last

        self.advance, self.score_text = quick_call(advance), quick_call(score_text)
        self.advance_alone = quick_call(advance_alone)


class SingleCalls(threading.local):
    """A model's kernels with their first arguments bound, and each thread's own buffers."""

    def __init__(
        self, kernels: Kernels, cells: Any, extra: Any, vocabulary: Vocabulary, identity: Array
    ) -> None:
        """Models with equal `identity` accept each other's states, also in another process."""
        self._kernels, self._model, self._vocabulary = kernels, (cells, extra), vocabulary
        self._mark = xxhash.xxh32_intdigest(identity.tobytes()) >> 2 | 1
        self._buffers = _Buffers.for_bytes(_USUAL_BYTES)

    def _bound(self, function: Any, given: tuple[Any, ...], *example: Any) -> "partial[Any]":
        arguments = *self._model, *given
        return partial(compiled_for(function, *arguments, *example), *arguments)

    @lazy
    def advance(self) -> "partial[float]":
        """advance(before, word, after) gives a word's score, and writes the state after it.

        Any thread may call it.
        """
        return self._bound(
            self._kernels.advance_alone, (self._mark,), new_state(), BOS, new_state()
        )

    @lazy
    def advance_with_order(self) -> "partial[tuple[float, int]]":
        """`advance`, which also gives the order of the n-gram that matched."""
        return self._bound(self._kernels.advance, (self._mark,), new_state(), BOS, new_state())

    @lazy
    def _score_text(self) -> "partial[tuple[float, int]]":
        given = self._vocabulary.table, self._vocabulary.text, np.empty(1, SEARCH)
        return self._bound(self._kernels.score_text, given, self._buffers, PADDING, 0, True, True)

    def score(self, data: bytes, rules: int, begin: bool, end: bool) -> float:
        """The log10 probability of padded text: after <s> if `begin`, and with </s> if `end`.

        A blank text gives NaN, except under the rule ONE_SENTENCE.
        """
        own = self._buffers if len(data) <= _USUAL_BYTES else _Buffers.for_bytes(len(data))
        return self._score_text(own, data, rules, begin, end)[0]

    def each_score(self, data: bytes, begin: bool, end: bool) -> Iterator[tuple[float, int, bool]]:
        """For each word of a sentence: its score, the order that matched, and if it is unknown."""
        own = self._buffers if len(data) <= _USUAL_BYTES else _Buffers.for_bytes(len(data))
        words = slice(1, self._score_text(own, data, ONE_SENTENCE, begin, end)[1])
        unknown = map(not_, own.ids[words].tolist())  # Only the id of <unk> is false.
        return zip(own.scores[words].tolist(), own.matched[words].tobytes(), unknown, strict=True)
