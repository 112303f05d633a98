"""Find the largest pruned model whose file is within a size, by writing candidates.

No formula gives the size of a compressed or compact file, and a limit must hold to the byte.
"""

from collections.abc import Callable

from tallygram.model.backoff import BackoffModel
from tallygram.runtime.errors import OptionError, option
from tallygram.runtime.progress import report

_CLOSE_ENOUGH = 0.99
_FIRST_GUESS = 32  # bytes for an n-gram: high, so that the first candidate is cheap
_SECANT_STEPS = 8


def largest_within(
    limit: int,
    most: int,
    candidate: Callable[[int], BackoffModel],
    file_size: Callable[[BackoffModel], int],
) -> BackoffModel:
    """A candidate has from 0 to `most` n-grams beside its words.

    Its size grows almost linearly with that number, so the search is by the secant method. If that
    does not converge, it falls back on bisection.
    """
    best = candidate(0)
    fitting, too_many, count, size = 0, most + 1, 0, file_size(best)
    if size > limit:
        raise OptionError(
            f"{option('max_size')} must be at least {size} bytes in this format, since every word "
            f"is kept. For fewer words, give {option('vocabulary')}."
        )
    aim, slope, best_size, steps = limit * (1 + _CLOSE_ENOUGH) / 2, float(_FIRST_GUESS), size, 0
    while fitting + 1 < too_many and best_size < _CLOSE_ENOUGH * limit:
        report("Fitting the size", best_size, limit)
        guess = min(count + round((aim - size) / slope), most) if slope > 0 else fitting
        if not fitting < guess < too_many or steps >= _SECANT_STEPS:
            guess = (fitting + too_many) // 2
        new_size = file_size(model := candidate(guess))
        slope, count, size, steps = (new_size - size) / (guess - count), guess, new_size, steps + 1
        if size <= limit:
            best, best_size, fitting = model, size, count
        else:
            too_many = count
    return best
