"""A small class borrows from a larger one in its language, lest it lose for knowing less of that.

p(w | h) = (1 - share) own(w | h) + share lender(w | h), with unknown words spelled in both.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from tallygram.model.predictor import Predictor
from tallygram.runtime.arrays import Floats
from tallygram.tasks.evaluation import ScoredBlock, bits_of
from tallygram.text.vocabulary import MARKERS, UNK, split_lines

_LARGEST_SHARE = 0.3
_LIKE_SIZE = 1.25  # Up to this ratio of vocabularies, nothing is borrowed.
# The share of one vocabulary that a larger holds: in a related language, and in the same one.
_COMMON_WORDS = 0.35, 0.5


class Loan(NamedTuple):
    lender: int
    share: float


def _share(own: Predictor, lender: Predictor) -> float:
    ratio = len(lender.vocabulary) / len(own.vocabulary)
    # An alphabet's size and overlap tell neither the amount of text nor the language.
    is_of_words = own.tokenizer.name != "chars" and own.vocabulary.has_spellings
    if ratio <= _LIKE_SIZE or own.tokenizer != lender.tokenizer or not is_of_words:
        return 0.0
    is_common = lender.vocabulary.look_up(*split_lines(own.vocabulary.lines))[len(MARKERS) :] != UNK
    kinship = np.interp(is_common.sum() / max(len(is_common), 1), _COMMON_WORDS, (0, 1))
    excess = float(kinship) * (ratio - _LIKE_SIZE)
    return _LARGEST_SHARE * excess / (1 + excess)


def loans_among(models: Sequence[Predictor]) -> list[Loan]:
    """For each model, the best that another offers. Its share may be 0."""
    shares = [[_share(own, lender) for lender in models] for own in models]
    return [Loan(int(np.argmax(offers)), max(offers)) for offers in shares]


def bits_saved(own: ScoredBlock, lender: ScoredBlock, share: float) -> Floats:
    """For each sentence. It is negative where the lender is the worse."""
    mine, sizes = own.coded_scores, np.diff(own.tokens.offsets)
    # A word with a no-break space is one token only for a model that knows it.
    is_alike, theirs = sizes == (their_sizes := np.diff(lender.tokens.offsets)), mine.copy()
    theirs[np.repeat(is_alike, sizes)] = lender.coded_scores[np.repeat(is_alike, their_sizes)]
    with np.errstate(invalid="ignore"):
        # What its own model holds impossible stays so.
        lead = np.where(mine > -np.inf, bits_of(mine - theirs), 0.0)
    saved = np.logaddexp2(np.log2(1 - share), np.log2(share) + lead)
    return np.add.reduceat(saved, own.tokens.offsets[:-1])
