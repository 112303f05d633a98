"""Draw among a state's most probable words, exactly, without ranking the vocabulary.

Words rank by probability, and equal ones by id. Each of a state's contexts has two sorted lists of
its followers, with running sums of their weights, which are made on first use:

- the *added* list ranks them by their own probability;
- the *subtracted* list ranks them by their probability in the shorter context. That context's lists
  have these words too, but they no longer count there.

So the number and the mass of all words down to some rank is a sum over these lists, with one binary
search in each.
"""

import numpy as np

from tallygram.model.continuations import read_followers
from tallygram.model.scorer import sum_backoffs
from tallygram.model.stores.store import ListedCells
from tallygram.runtime.arrays import Array, Floats, Ids, Ints
from tallygram.runtime.jit import allocating_kernel, signed, step
from tallygram.text.vocabulary import BOS

# The cache has two of these for each n-gram. A weight is relative to its list's first.
RANKED = np.dtype([("log10", np.float32), ("word", np.uint32), ("running_sum", np.float64)])
# One of a state's lists: where it lies in the cache, what to add to its log10 values, what to
# multiply its sums by, and whether it is added (1) or subtracted (-1).
LIST = np.dtype(
    [
        ("start", np.int64),
        ("end", np.int64),
        ("log10_backoff", np.float64),
        ("scale", np.float64),
        ("sign", np.int64),
    ]
)

_LEAST_MASS = 1e-6  # of the largest list's; below it, the subtractions have cost too many digits


@allocating_kernel
def _rank(words: Ids, log10: Floats, sharpness: float, ranked: Array) -> None:
    """A word's weight is its probability to the power 1 / temperature. This overwrites `log10`."""
    for i in range(len(words)):
        log10[i] = -log10[i] if words[i] > BOS else np.inf  # <unk> and <s> are never drawn.
    best_first, total = np.argsort(log10, kind="mergesort"), 0.0
    for i in range(len(words)):
        place = best_first[i]
        shortfall = log10[place] - log10[best_first[0]]
        total += np.exp(-shortfall * sharpness) if shortfall > 0 else 1.0
        ranked[i].log10, ranked[i].word = -log10[place], words[place]
        ranked[i].running_sum = total


@allocating_kernel
def _rank_followers(
    cells: ListedCells, n: int, state: Ints, sharpness: float, ranked: Array
) -> None:
    """Fill the added list, in the first half of `ranked`, and the subtracted one.

    The added list is written last, because its last sum tells other threads that both are there.
    """
    count = len(ranked) // 2
    words, log10, lower = np.empty(count, np.uint32), np.empty(count), np.empty(count)
    read_followers(cells, n, state, words, log10, lower)
    if n:
        _rank(words, lower, sharpness, ranked[count:])
    _rank(words, log10, sharpness, ranked[:count])


@allocating_kernel
def gather_lists(
    cells: ListedCells, state: Ints, sharpness: float, cache: Array, lists: Array
) -> int:
    """Describe a state's lists, ranking those that are new. Returns how many."""
    backoffs, count, base, highest = np.empty(cells.order()), 0, 0, -np.inf
    sum_backoffs(cells, state, backoffs)
    for n in range(cells.order()):
        start, end = signed(0), cells.size(n) if n == 0 else 0
        if n and state[n] >= 0:
            start, end = cells.followers(n, state[n])
        first, size, base = 2 * (base + start), end - start, base + cells.size(n)
        if size and cache[first + size - 1].running_sum == 0:
            _rank_followers(cells, n, state, sharpness, cache[first:][: 2 * size])
        for subtracted in range((2 if n else 1) if size else 0):
            own, count = lists[count], count + 1
            own.start, own.end = first + subtracted * size, first + (subtracted + 1) * size
            own.log10_backoff, own.sign = backoffs[n - subtracted], 1 - 2 * subtracted
            highest = max(highest, cache[own.start].log10 + own.log10_backoff)
    for i in range(count):
        best = cache[lists[i].start].log10 + lists[i].log10_backoff
        lists[i].scale = lists[i].sign * np.exp((best - highest) * sharpness)
    return count


@step
def _down_to(lists: Array, cache: Array, log10: float, word: int) -> tuple[int, float]:
    """How many words rank as high as this, and their mass."""
    count, mass = 0, 0.0
    for i in range(len(lists)):
        own = lists[i]
        low, high = own.start, own.end
        while low < high:
            middle = (low + high) >> 1
            value = cache[middle].log10 + own.log10_backoff
            is_above = (value > log10) | (value == log10) & (cache[middle].word <= word)
            low, high = (middle + 1, high) if is_above else (low, middle)
        count += own.sign * (low - own.start)
        mass += own.scale * cache[low - 1].running_sum if low > own.start else 0.0
    return count, mass


@step
def _first_reaching(lists: Array, cache: Array, count: float, mass: float) -> tuple[int, float]:
    """The best word down to which there is this count or this mass, and the mass there.

    If there is none, -1 and the whole mass.
    """
    best, best_word = -np.inf, signed(-1)
    for i in range(len(lists) - 1, -1, -1):  # The short lists first: they narrow the long ones.
        own = lists[i]
        low, high = own.start, own.end if own.sign > 0 else own.start
        while low < high:
            middle = (low + high) >> 1
            log10, word = cache[middle].log10 + own.log10_backoff, signed(cache[middle].word)
            reaches = log10 < best or (log10 == best and word >= best_word)
            if not reaches:
                words, weight = _down_to(lists, cache, log10, word)
                if reaches := words >= count or weight >= mass:
                    best, best_word = log10, word
            low, high = (low, middle) if reaches else (middle + 1, high)
    return best_word, _down_to(lists, cache, best, best_word)[1]


@step
def draw_ranked(lists: Array, cache: Array, top_k: float, top_p: float, random: float) -> int:
    """-1 if it cannot be done accurately. `top_k` may be infinite."""
    mass = _down_to(lists, cache, -np.inf, signed(-1))[1]
    if top_k < np.inf:
        mass = _first_reaching(lists, cache, top_k, np.inf)[1]
    if top_p < 1:
        mass = _first_reaching(lists, cache, np.inf, top_p * mass)[1]
    if not mass > _LEAST_MASS:
        return -1
    return _first_reaching(lists, cache, np.inf, max(random, 1e-9) * mass)[0]
