"""The words that are listed after some contexts, in any store that can list."""

import numpy as np

from tallygram.model.stores.store import Followers, ListedCells
from tallygram.runtime.arrays import Floats, Floats32, Ids, Ints, offsets_of
from tallygram.runtime.jit import kernel, step


@kernel
def _bound(cells: ListedCells, n: int, states: Ints, starts: Ints, ends: Ints) -> None:
    for row in range(len(states)):
        starts[row], ends[row] = cells.followers(n, states[row, n])


@kernel
def _gather(
    cells: ListedCells, n: int, states: Ints, starts: Ints, offsets: Ints, words: Ids,
    log10_probabilities: Floats32, log10_backoffs: Floats32,
) -> None:  # fmt: skip
    for row in range(len(states)):
        first, end = offsets[row], offsets[row + 1]
        cells.spell(n, starts[row], states[row], words[first:end])
        for i in range(first, end):
            log10_probabilities[i] = cells.log10_probability(n, starts[row] + i - first)
        log10_backoffs[row] = cells.log10_backoff(n - 1, states[row, n])


def follower_ranges(cells: ListedCells, n: int, states: Ints) -> tuple[Ints, Ints]:
    """Where the entries after each state's last n words start, and how many they are."""
    starts, ends = np.empty((2, len(states)), np.int64)
    _bound(cells, n, states, starts, ends)
    return starts, ends - starts


def followers_of(cells: ListedCells, n: int, states: Ints) -> Followers:
    """Of each state's last n words, which must have a node. The store must have been checked."""
    starts, sizes = follower_ranges(cells, n, states)
    offsets = offsets_of(sizes)
    words, backoffs = np.empty(offsets[-1], np.uint32), np.empty(len(states), np.float32)
    probabilities = np.empty(len(words), np.float32)
    _gather(cells, n, states, starts, offsets, words, probabilities, backoffs)
    return Followers(offsets, words, probabilities, backoffs)


@step
def sum_backoffs(cells: ListedCells, state: Ints, backoffs: Floats) -> None:
    """At place n, the log10 weight of backing off from a state to its last n words."""
    total = 0.0
    for n in range(len(backoffs) - 1, -1, -1):
        backoffs[n] = total
        total += cells.log10_backoff(n - 1, state[n]) if n and state[n] >= 0 else 0.0


@kernel
def fill_distributions(cells: ListedCells, states: Ints, unigrams: Floats32, out: Floats32) -> None:
    """For each state, every word's log10 probability: longer contexts overwrite shorter ones."""
    words, backoffs = np.empty(len(unigrams), np.uint32), np.empty(cells.order())
    for row in range(len(states)):
        state, log10 = states[row], out[row]
        sum_backoffs(cells, state, backoffs)
        backoff = np.float32(backoffs[0])
        for word in range(len(log10)):
            log10[word] = unigrams[word] + backoff
        for n in range(1, cells.order()):
            if state[n] >= 0:
                start, end = cells.followers(n, state[n])
                listed = words[: end - start]
                cells.spell(n, start, state, listed)
                for i in range(len(listed)):
                    log10[listed[i]] = cells.log10_probability(n, start + i) + backoffs[n]
