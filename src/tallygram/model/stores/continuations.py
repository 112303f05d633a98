"""The words that are listed after some contexts, in any store that can list."""

import numpy as np

from tallygram.model.stores.store import Followers, ListedCells
from tallygram.runtime.arrays import Floats32, Ids, Ints, offsets_of
from tallygram.runtime.jit import kernel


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
