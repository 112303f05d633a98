"""Kernels for one sentence or one word, where the cost of the call is most of the time."""

import numpy as np

from tallygram.model.scorer import score_batch, score_ids
from tallygram.model.stores.store import MAX_ORDER, Cells
from tallygram.runtime.arrays import Array, Bytes, Floats, Ids, Keys
from tallygram.runtime.jit import kernel, load8, quick_call, signed, store8, unsigned
from tallygram.text.scanner import ONE_SENTENCE, scan_text
from tallygram.text.vocabulary import BOS, EOS, UNK, look_up

# A decoder's state is its model's mark and the scorer's state, plus 1 so that zeros are no history.
STATE_BYTES = 8 * (MAX_ORDER + 2)

# The scorer's arrays for a batch of one word, kept from call to call.
ONE_WORD = np.dtype(
    [
        ("state", np.int64, MAX_ORDER + 1), ("scores", np.float64, 1), ("ids", np.uint32, 1),
        ("matched", np.uint8, 1), ("is_first", np.uint8, 1),
    ]
)  # fmt: skip


@quick_call
def advance(
    cells: Cells, unlisted: float, mark: int, searches: Array, one_word: Array, before: bytearray,
    word: int, after: bytearray,
) -> float:  # fmt: skip
    """A word's log10 probability after a state. `one_word` gets the order that matched."""
    own, size = one_word[0], cells.order() + 1
    if load8(before, 0) != unsigned(mark) and load8(before, 0) != 0:
        raise ValueError("this state comes from another model")
    for n in range(size):
        own.state[n] = signed(load8(before, 8 + 8 * n)) - (n > 0)
    own.ids[0] = word
    score_batch(
        cells, unlisted, own.ids, own.is_first, searches, own.state, own.scores, own.matched,
        None,
    )  # fmt: skip
    has_history = False
    for n in range(size):
        store8(after, 8 + 8 * n, own.state[n] + (n > 0))
        has_history |= own.state[n] + (n > 0) != 0
    store8(after, 0, mark if has_history else 0)
    return own.scores[0]


@kernel
def score_last(cells: Cells, unlisted: float, packed_ids: bytes) -> float:
    """The score of the last of a few words, without the cost of handing arrays to Python."""
    ids = np.frombuffer(packed_ids, np.uint32).copy()
    return score_words(cells, unlisted, ids, signed(-1))[0][-1]


@kernel
def score_words(cells: Cells, unlisted: float, ids: Ids, restart: int) -> tuple[Floats, Bytes]:
    """`score_ids`, where the word `restart` has no history and is not predicted."""
    is_first = np.empty(len(ids), np.bool_)
    for i in range(len(ids)):
        is_first[i] = ids[i] == restart
    scores, matched = score_ids(cells, unlisted, ids, is_first, None)
    for i in range(len(ids)):
        scores[i] = 0.0 if is_first[i] else scores[i]
    return scores, matched


@kernel
def sentence_ids(table: Keys, words: Bytes, data: bytes, rules: int, begin: bool, end: bool) -> Ids:
    """Scan and look up padded text in one call.

    Under the rule ONE_SENTENCE, a blank text is a sentence too, and `begin` and `end` say
    whether it has its <s> and </s>.
    """
    text = np.frombuffer(data, np.uint8)
    keys, spans, _ = scan_text(text, rules, table, words)
    ids = np.empty(max(2, len(keys)), np.uint32)
    ids[0], ids[1] = BOS, EOS
    look_up(table, words, text, keys, spans, signed(UNK), ids[: len(keys)])
    return ids[1 - begin : len(ids) - 1 + end] if len(keys) or rules & ONE_SENTENCE else ids[:0]


@kernel
def score_sentence(
    cells: Cells, unlisted: float, table: Keys, words: Bytes, data: bytes, rules: int, begin: bool,
    end: bool,
) -> float:  # fmt: skip
    """The sum over `sentence_ids`. NaN if there is no sentence."""
    ids = sentence_ids(table, words, data, rules, begin, end)
    scores, _ = score_words(cells, unlisted, ids, -1 if rules & ONE_SENTENCE else BOS)
    total = 0.0 if len(ids) or rules & ONE_SENTENCE else np.nan
    for i in range(begin, len(scores)):
        total += scores[i]
    return total
