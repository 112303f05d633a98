"""The weight of each poll, beside the model's weight of 1, is exp(coefficients · cues).

The *cues* are features of the earlier tokens only, so the result is still a distribution.
"""

from collections.abc import Iterator

import numpy as np

from tallygram.model.cache.votes import VOTES, Poll, polls
from tallygram.runtime.arrays import Array, Bytes, Floats, Floats32, Ids, Ints
from tallygram.text.vocabulary import BOS

# From benchmarks/cache.py --fit. A row for each poll, and a column for each cue.
COEFFICIENTS = np.array([
    #   1  votes  words   poll's record  last token's
    #                     long  short  score  order  is <s>
    [-6.30,  0.84, -0.16,  0.60,  1.09, -0.30, -0.27, -0.30],
    [-2.22,  0.53, -0.16,  0.99,  0.88, -0.19, -0.65,  0.85],
    [ 0.43,  0.79, -0.46,  0.83,  0.72,  0.26, -1.27,  0.00],
    [-0.91,  0.47, -0.72,  0.54,  1.79, -0.21, -0.05,  0.00],
    [-5.71,  0.54, -0.30,  0.52,  0.92, -0.86,  0.33,  0.00],
], np.float32)  # fmt: skip

_LEAST_SCORE = -7


def _log(values: Array) -> Floats32:
    return np.log(np.maximum(values, 1, dtype=np.float32))


def polls_and_cues(
    ids: Ids, documents: Ints, scores: Floats, matched: Bytes
) -> Iterator[tuple[Poll, list[Array]]]:
    """`scores` and `matched` are the model's own."""
    probabilities = np.exp(scores * np.log(10))
    # How well the model knew the token before tells how sure it is of the next.
    of_last_token = [
        np.roll(np.maximum(scores, _LEAST_SCORE, dtype=np.float32), 1),
        np.roll(_log(matched), 1),
        np.roll(ids == BOS, 1),
    ]
    for poll in polls(ids, documents):
        votes = _log(poll.totals) - np.log(np.float32(VOTES[0]))
        records = np.log(poll.records(probabilities, documents))
        yield poll, [np.ones_like(votes), votes, _log(poll.choices), *records, *of_last_token]


def weighted_polls(
    ids: Ids, documents: Ints, scores: Floats, matched: Bytes
) -> Iterator[tuple[Poll, Floats32]]:
    """A poll has no weight where nothing votes."""
    found = polls_and_cues(ids, documents, scores, matched)
    for row, (poll, cues) in zip(COEFFICIENTS, found, strict=True):
        # Not a matrix product, whose rounding may depend on a token's place in the block.
        exponent = sum(coefficient * cue for coefficient, cue in zip(row, cues, strict=True))
        yield poll, np.exp(exponent) * (poll.totals > 0)
