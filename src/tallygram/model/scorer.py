"""The backoff rule, over any store: word ids in, the log10 probability of each out.

A word gets the probability of the longest listed n-gram that ends in it, times the backoff
weights of its longer contexts. A batch of positions goes through the orders together: wherever
an n-gram is found and the one before it is a context, the two make an n-gram to seek next.

A *state* holds the contexts after some words: at place n, the node of the last n of them.
"""

import numpy as np

from tallygram.model.stores.store import BATCH, MAX_ORDER, SEARCH, Cells, Search
from tallygram.runtime.arrays import Array, Bytes, Flags, Floats, Ids, Ints
from tallygram.runtime.jit import kernel, on_stack, signed, step, unsigned

# The empty context needs no node, so a state's place 0 is free. Stupid backoff counts there how
# many words came before.
WORDS_BEFORE = 0
STATE = np.dtype([("nodes", np.int64, (MAX_ORDER + 1,))])  # for `on_stack`


@step
def forget(state: Ints) -> None:
    for n in range(len(state)):
        state[n] = -1
    state[WORDS_BEFORE] = 0


@step
def _settle_order(
    cells: Cells, n: int, search: Search, count: int, is_first: Flags, unlisted: float,
    state: Ints, scores: Floats, matched: Bytes,
) -> int:  # fmt: skip
    """Score what was found at one order. Queue the next order's look-ups, and return how many.

    A word whose n-gram was found gets its probability, in place of any shorter one's. A word that
    has a context of this length, but no n-gram with it, pays that context's backoff weight.
    """
    queued = signed(0)
    # The node of the latest n-gram that was found is the context of the position after it.
    context, next_at = state[n + 1], signed(0)
    for i in range(count):
        at, entry = search.position[i], search.entry[i]
        if entry < 0:
            scores[unsigned(at)] += cells.log10_backoff(n - 1, search.context[i]) - unlisted
            continue
        scores[unsigned(at)], matched[unsigned(at)] = cells.log10_probability(n, entry), n + 1
        if context >= 0 and not is_first[unsigned(next_at)]:
            if next_at == at:
                slot, queued = unsigned(queued), queued + 1
                search.position[slot], search.context[slot] = at, context
                search.label[slot] = search.label[i]
            else:  # Nothing was found there, so no longer n-gram can be listed.
                scores[unsigned(next_at)] += cells.log10_backoff(n, context) - unlisted
        context, next_at = search.node[i], at + 1
    if context >= 0 and next_at < len(is_first) and not is_first[next_at]:
        scores[next_at] += cells.log10_backoff(n, context) - unlisted
    state[n + 1] = context if next_at == len(is_first) else -1
    return queued


@step
def score_batch(
    cells: Cells, unlisted: float, ids: Ids, is_first: Flags, searches: Array, state: Ints,
    scores: Floats, matched: Bytes, states: Ints | None,
) -> None:  # fmt: skip
    """Score up to BATCH words after a state, and leave there the state after them.

    A word that `is_first` has no history. `matched` gets the order of each word's longest n-gram,
    and `states`, if given, the nodes of each word's state. `unlisted` is the log10 backoff
    of a context that has no node, which is 0 except under stupid backoff.
    """
    search, count = searches[0], len(ids)
    for i in range(count):
        search.position[i], search.label[i] = i, ids[i]
    for n in range(cells.order()):
        cells.find(n, search, count)
        if states is not None:
            for i in range(count):
                states[search.position[i], n + 1] = search.node[i]
        count = _settle_order(cells, n, search, count, is_first, unlisted, state, scores, matched)
    for i in range(len(ids) if unlisted else 0):
        history = 0 if is_first[i] else min(state[WORDS_BEFORE], cells.order() - 1)
        scores[i] += unlisted * (history + 1 - matched[i])
        state[WORDS_BEFORE] = history + 1


# A search with one slot, and the scorer's arrays for one word.
_ONE_WORD = np.dtype(
    [(column, np.int64, (1,)) for column in SEARCH.names or ()]
    + [("scores", np.float64, (1,)), ("ids", np.uint32, (1,))]
    + [("matched", np.uint8, (1,)), ("is_first", np.uint8, (1,))]
)


@step
def score_word(cells: Cells, unlisted: float, state: Ints, word: int) -> tuple[float, int]:
    """A batch of one: its score, and the order that matched."""
    for n in range(1, cells.order()):
        if state[n] >= 0:
            cells.expect(n, state[n], word)
    one = on_stack(_ONE_WORD)
    one.ids[0], one.is_first[0] = word, False
    score_batch(
        cells, unlisted, one.ids, one.is_first, (one,), state, one.scores, one.matched, None
    )
    return one.scores[0], signed(one.matched[0])


def _score_all(
    cells: Cells, unlisted: float, ids: Ids, is_first: Flags, searches: Array, state: Ints,
    scores: Floats, matched: Bytes, states: Ints | None,
) -> None:  # fmt: skip
    """`score_batch` for any number of words, from no history."""
    forget(state)
    for start in range(0, len(ids), BATCH):
        rows = slice(start, start + BATCH)
        batch = ids[rows], is_first[rows], searches, state, scores[rows], matched[rows]
        if states is None:
            score_batch(cells, unlisted, *batch, None)
        else:
            score_batch(cells, unlisted, *batch, states[rows])


score_into, _score_ids = step(_score_all), kernel(_score_all)  # for other kernels, and for Python


def score_ids(
    cells: Cells, unlisted: float, ids: Ids, is_first: Flags, states: Ints | None
) -> tuple[Floats, Bytes]:
    scores, matched = np.empty(len(ids), np.float64), np.empty(len(ids), np.uint8)
    searches, state = np.empty(1, SEARCH), np.empty(MAX_ORDER + 1, np.int64)
    _score_ids(cells, unlisted, ids, is_first, searches, state, scores, matched, states)
    return scores, matched


@step
def sum_backoffs(cells: Cells, state: Ints, backoffs: Floats) -> None:
    """At place n, the log10 weight of backing off from a state to its last n words."""
    total = 0.0
    for n in range(len(backoffs) - 1, -1, -1):
        backoffs[n] = total
        total += cells.log10_backoff(n - 1, state[n]) if n and state[n] >= 0 else 0.0
