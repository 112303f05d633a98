"""The words that are listed after a state's contexts, in any store that can list them."""

import numpy as np

from tallygram.model.scorer import STATE, score_word, sum_backoffs
from tallygram.model.stores.store import ListedCells
from tallygram.runtime.arrays import Floats, Floats32, Ids, Ints
from tallygram.runtime.jit import allocating_kernel, on_stack, signed, step


@step
def read_followers(
    cells: ListedCells, n: int, state: Ints, words: Ids, log10_probabilities: Floats,
    log10_lower: Floats,
) -> None:  # fmt: skip
    """Write all the words that are listed after a state's last n words, and their probabilities.

    `log10_lower` gets their probabilities after the last n - 1 words, unless n is 0.
    """
    start = cells.followers(n, state[n])[0] if n else 0
    cells.spell(n, start, state, words)
    shorter = on_stack(STATE).nodes[: len(state)]
    for i in range(len(words)):
        log10_probabilities[i] = cells.log10_probability(n, start + i)
        if n:
            for length in range(len(state)):
                shorter[length] = state[length] if length < n else -1
            log10_lower[i] = score_word(cells, 0.0, shorter, signed(words[i]))[0]


@allocating_kernel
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
