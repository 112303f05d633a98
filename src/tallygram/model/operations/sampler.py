"""Draw words from a backoff model, exactly, without forming the distribution.

Choose one of the history's contexts in proportion to its followers' backed-off mass, and then a
follower. If a longer context lists that word, its probability was settled there: draw again.
"""

import numpy as np

from tallygram.model.operations.ranks import LIST, draw_ranked, gather_lists
from tallygram.model.scorer import forget, score_word, sum_backoffs
from tallygram.model.stores.store import ListedCells
from tallygram.runtime.arrays import Array, Floats, Ids, Ints
from tallygram.runtime.jit import allocating_kernel, signed, step
from tallygram.text.vocabulary import BOS, EOS

_TRIES = 64
_LN_10 = float(np.log(10.0))

# The cache has one of these for each n-gram: the running sum of the weights of its context's
# followers. A context's first follower also has the log of their total.
SUMMED = np.dtype([("running_sum", np.float64), ("log_total", np.float64)])


@step
def _followers(cells: ListedCells, n: int, state: Ints) -> tuple[int, int]:
    # <unk> and <s> are never drawn.
    return cells.followers(n, state[n]) if n else (signed(EOS), cells.size(n))


@step
def _log_mass(cells: ListedCells, n: int, state: Ints, sharpness: float, cache: Array) -> float:
    """The log of the total weight of the followers of a state's last n words."""
    start, end = _followers(cells, n, state)
    if start == end:
        return -np.inf
    if cache[end - 1].running_sum == 0:
        highest, total = -1e30, 0.0
        for entry in range(start, end):
            highest = max(highest, cells.log10_probability(n, entry))
        for entry in range(start, end):
            total += np.exp((cells.log10_probability(n, entry) - highest) * sharpness)
            if entry == end - 1:  # The last sum tells other threads that all is written.
                cache[start].log_total = np.log(total) + highest * sharpness
            cache[entry].running_sum = total
    return cache[start].log_total


@step
def _weigh_contexts(
    cells: ListedCells, state: Ints, sharpness: float, cache: Array, weights: Floats
) -> bool:
    """Write the running sum of the backed-off masses, by length. False if there is none."""
    highest, total, base = -np.inf, 0.0, 0
    sum_backoffs(cells, state, weights)
    for n in range(len(weights)):
        backoff, weights[n] = sharpness * weights[n], -np.inf
        if n == 0 or state[n] >= 0:
            weights[n] = backoff + _log_mass(cells, n, state, sharpness, cache[base:])
            highest = max(highest, weights[n])
        base += cells.size(n)
    for n in range(len(weights)):
        weights[n] = total = total + np.exp(weights[n] - highest)
    return 1 <= total <= len(weights)


@step
def _draw(
    cells: ListedCells, state: Ints, weights: Floats, cache: Array, random: Floats, word: Ids
) -> int:
    """Choose a context's length, which is returned, and write one of its followers."""
    n = base = signed(0)
    while n + 1 < len(weights) and weights[n] <= random[0] * weights[-1]:
        base += cells.size(n)
        n += 1
    low, high = _followers(cells, n, state)
    target, high = random[1] * cache[base + high - 1].running_sum, high - 1
    while low < high:
        middle = (low + high) >> 1
        is_later = cache[base + middle].running_sum <= target
        low, high = (middle + 1, high) if is_later else (low, middle)
    cells.spell(n, low, state, word)
    return n


@allocating_kernel
def _state_after(cells: ListedCells, history: Ids) -> Ints:
    state = np.empty(cells.order() + 1, np.int64)
    forget(state)
    for word in history[-cells.order() :]:
        score_word(cells, 0.0, state, signed(word))
    return state


@allocating_kernel
def extend(
    cells: ListedCells, temperature: float, cache: Array, random: Floats, ids: Ids, length: int
) -> tuple[int, int]:
    """Add words to ids[:length] until </s>, or until `ids` is full. The store must be checked.

    Returns the new length and how many random numbers were used. It stops early if those run
    out, or if draws keep being refused.
    """
    state, used = _state_after(cells, ids[:length]), signed(0)
    after, weights = np.empty_like(state), np.empty(cells.order())
    while length < len(ids) and ids[length - 1] != EOS and used + 2 * _TRIES <= len(random):
        word, drawn = ids[length : length + 1], False
        has_mass = _weigh_contexts(cells, state, _LN_10 / temperature, cache, weights)
        for _ in range(_TRIES if has_mass else 0):
            n = _draw(cells, state, weights, cache, random[used:], word)
            used += 2
            for place in range(len(state)):
                after[place] = state[place]
            drawn = word[0] > BOS and score_word(cells, 0.0, after, signed(word[0]))[1] == n + 1
            if drawn:
                break
        if not drawn:
            break
        state, after, length = after, state, length + 1
    return length, used


@allocating_kernel
def extend_ranked(
    cells: ListedCells, temperature: float, cache: Array, top_k: float, top_p: float,
    random: Floats, ids: Ids, length: int,
) -> tuple[int, int]:  # fmt: skip
    """`extend`, among the most probable words only."""
    state, used = _state_after(cells, ids[:length]), signed(0)
    lists = np.empty(2 * cells.order(), LIST)
    while length < len(ids) and ids[length - 1] != EOS and used + 1 < len(random):
        count = gather_lists(cells, state, _LN_10 / temperature, cache, lists)
        drawn = draw_ranked(lists[:count], cache, top_k, top_p, random[used])
        if drawn <= BOS:
            break
        ids[length], length, used = drawn, length + 1, used + 1
        score_word(cells, 0.0, state, drawn)
    return length, used
