"""Find the weights with which a decoder makes the fewest word errors."""

from collections.abc import Callable
from dataclasses import dataclass
from itertools import product

import numpy as np

_ROUNDS = 4  # Each halves the steps, so the last are 0.05 for alpha and 0.25 for beta.


@dataclass(frozen=True)
class Tuning:
    """What `BeamSearchDecoderCTC.tune` chose, and the word error rates on the utterances given."""

    alpha: float
    beta: float
    word_error_rate_before: float
    word_error_rate_after: float


def word_errors(heard: str, said: str) -> int:
    """The fewest words to insert, delete or replace: Levenshtein's table, a row at a time."""
    truth = np.array(said.split(), str)
    row = columns = np.arange(len(truth) + 1)
    for word in heard.split():
        row = np.append(row[0] + 1, np.minimum(row[1:] + 1, row[:-1] + (truth != word)))
        row = np.minimum.accumulate(row - columns) + columns  # words that were not heard
    return int(row[-1])


def best_weights(error_rate: Callable[[float, float], float], alpha: float, beta: float) -> Tuning:
    """Search ever finer grids, each around the best point so far.

    The error rate is a step function of the weights, so it has no gradient to follow.
    """
    rates = {(alpha, beta): (before := error_rate(alpha, beta))}
    for halvings in range(_ROUNDS):
        steps = np.arange(-2, 3) / 2**halvings
        for point in product((alpha + 0.4 * steps).round(6).tolist(), (beta + 2 * steps).tolist()):
            if point[0] >= 0 and point not in rates:
                rates[point] = error_rate(*point)
        alpha, beta = min(rates, key=rates.__getitem__)  # In a tie, the earlier point stays.
    return Tuning(alpha, beta, before, rates[alpha, beta])
