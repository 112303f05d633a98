"""Find the weights with which a decoder makes the fewest word errors."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cache
from itertools import product

import numpy as np

_ROUNDS = 4  # Each halves the steps, so the last are 0.05 for alpha and 0.25 for beta.


@dataclass(frozen=True)
class Tuning:
    """The weights that `BeamSearchDecoderCTC.tune` chose.

    Attributes
    ----------
    alpha : float
        The weight of the language model.
    beta : float
        What each word adds to a score.
    word_error_rate_before : float
        The word error rate on the given utterances, with the weights that the decoder had before.
    word_error_rate_after : float
        The word error rate on the same utterances, with the new weights.

    Examples
    --------
    >>> tallygram.train(["b"] * 9 + ["a"], 1, "add-one").save("ab.tally")
    >>> decoder = tallygram.ctc.build_ctcdecoder(["a", "b", ""], "ab.tally", alpha=0.0)
    >>> tuning = decoder.tune([[[0.6, 0.4, 0.0]]], ["b"])
    >>> tuning.word_error_rate_before, tuning.word_error_rate_after
    (1.0, 0.0)
    """

    alpha: float
    beta: float
    word_error_rate_before: float
    word_error_rate_after: float


def best_weights(
    transcribe: Callable[[float, float], list[str]], said: list[str], alpha: float, beta: float
) -> Tuning:
    """Search ever finer grids, each around the best point so far.

    The error rate is a step function of the weights, so it has no gradient to follow.
    """
    from nltk import edit_distance

    # Most transcripts are the same under most weights.
    word_errors = cache(lambda heard, truth: edit_distance(heard.split(), truth.split()))
    errors = cache(lambda weights: sum(map(word_errors, transcribe(*weights), said)))
    best = given = alpha, beta
    for halvings in range(_ROUNDS):
        steps = np.arange(-2, 3) / 2**halvings
        alphas, betas = (best[0] + 0.4 * steps).clip(0).round(6), best[1] + 2 * steps
        best = min(best, *product(alphas.tolist(), betas.tolist()), key=errors)
    words = len(" ".join(said).split())
    return Tuning(*best, errors(given) / words, errors(best) / words)
