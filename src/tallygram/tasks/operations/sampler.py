"""Draw words from a backoff model, exactly, without forming the distribution.

Choose one of the history's contexts in proportion to its followers' backed-off mass, and then a
follower. If a longer context lists that word, its probability was settled there: draw again.
"""

import mmap

import numpy as np

from tallygram.model.stores.flat import (
    CONTEXT,
    ENTRIES,
    ENTRY,
    ENTRY_COUNT,
    FIND_ROWS,
    FIRST_KEYS,
    NODE,
    NODES,
    WORD,
    find_in_order,
    word_of,
)
from tallygram.runtime.arrays import Floats, Ids, Ints
from tallygram.runtime.jit import as_float, kernel, signed, step
from tallygram.text.vocabulary import BOS, EOS

_TRIES = 64
_LN_10 = float(np.log(10.0))


def empty_cache(layout: Ints) -> Floats:
    """Room for two numbers an n-gram. Only the pages of contexts that are visited take memory."""
    return np.frombuffer(mmap.mmap(-1, 16 * int(layout[:, ENTRY_COUNT].sum())), np.float64)


@step
def _followers(cells: Ids, layout: Ints, n: int, node: int) -> tuple[int, int]:
    if n == 0:
        return signed(EOS), layout[0, ENTRY_COUNT]  # <unk> and <s> are never drawn.
    cell = layout[n - 1, NODES] + 2 * node
    return signed(cells[cell]), signed(cells[cell + 2])


@step
def _log_mass(entries: Ids, start: int, end: int, sharpness: float, cache: Floats) -> float:
    """The log of some followers' total weight. The cache gets their running sum, and that log."""
    if start == end:
        return -np.inf
    if cache[2 * end - 2] == 0:
        highest, total = -1e30, 0.0
        for entry in range(start, end):
            highest = max(highest, as_float(entries[2 * entry + 1]))
        for entry in range(start, end):
            total += np.exp((as_float(entries[2 * entry + 1]) - highest) * sharpness)
            if entry == end - 1:  # before the last sum, which tells other threads that all is there
                cache[2 * start + 1] = np.log(total) + highest * sharpness
            cache[2 * entry] = total
    return cache[2 * start + 1]


@step
def _advance(cells: Ids, layout: Ints, nodes: Ints, word: int, work: Ints, after: Ints) -> int:
    """Write the contexts that follow a word. Return the length of the longest that lists it."""
    longest = 0
    for n in range(len(layout)):
        after[n + 1] = -1
        if nodes[n] >= 0:
            work[CONTEXT], work[WORD] = nodes[n], word
            find_in_order(cells, layout, n, signed(1), work)
            longest, after[n + 1] = n if work[ENTRY] >= 0 else longest, work[NODE]
    return longest


@step
def _draw(
    cells: Ids, layout: Ints, nodes: Ints, weights: Floats, cache: Floats, u: float, v: float
) -> tuple[int, int]:
    """A context's length, by the running sum `weights`, and one of its followers."""
    n = base = signed(0)
    while n + 1 < len(layout) and weights[n] <= u * weights[-1]:
        base += layout[n, ENTRY_COUNT]
        n += 1
    low, high = _followers(cells, layout, n, nodes[n])
    target, high = v * cache[2 * (base + high - 1)], high - 1
    while low < high:
        middle = (low + high) >> 1
        low, high = (middle + 1, high) if cache[2 * (base + middle)] <= target else (low, middle)
    key = signed(cells[layout[n, ENTRIES] + 2 * low])
    return n, word_of(cells[layout[n, FIRST_KEYS] :], key, signed(0), layout[0, ENTRY_COUNT] - 1)


@kernel
def extend(
    cells: Ids,
    layout: Ints,
    temperature: float,
    cache: Floats,
    random: Floats,
    ids: Ids,
    length: int,
) -> tuple[int, int]:
    """Add words to ids[:length] until </s>, or until `ids` is full. The index must be checked.

    Returns the new length and how many random numbers were used. It stops early if those run
    out, or if draws keep being refused.
    """
    order, sharpness, used = len(layout), _LN_10 / temperature, 0
    work, weights = np.empty(FIND_ROWS, np.int64), np.empty(order, np.float64)
    nodes, after = np.empty(order + 1, np.int64), np.empty(order + 1, np.int64)
    for n in range(order + 1):
        nodes[n] = after[n] = -1 if n else 0
    for i in range(max(0, length - order + 1), length):
        _advance(cells, layout, nodes, signed(ids[i]), work, after)
        nodes, after = after, nodes
    while length < len(ids) and ids[length - 1] != EOS and used + 2 * _TRIES <= len(random):
        backoff, highest, total, base = 0.0, -np.inf, 0.0, len(cache) >> 1
        for n in range(order - 1, -1, -1):
            weights[n], base = -np.inf, base - layout[n, ENTRY_COUNT]
            if nodes[n] >= 0:
                start, end = _followers(cells, layout, n, nodes[n])
                mass = _log_mass(
                    cells[layout[n, ENTRIES] :], start, end, sharpness, cache[2 * base :]
                )
                weights[n], highest = backoff + mass, max(highest, backoff + mass)
                if n:
                    backoff += sharpness * as_float(cells[layout[n - 1, NODES] + 2 * nodes[n] + 1])
        for n in range(order):
            weights[n] = total = total + np.exp(weights[n] - highest)
        drawn = False
        for _ in range(_TRIES if 1 <= total <= order else 0):
            n, word = _draw(cells, layout, nodes, weights, cache, random[used], random[used + 1])
            used += 2
            if word > BOS and _advance(cells, layout, nodes, word, work, after) == n:
                drawn, ids[length] = True, word
                break
        if not drawn:
            break
        nodes, after, length = after, nodes, length + 1
    return length, used
