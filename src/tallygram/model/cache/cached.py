"""Any predictor, mixed with the votes of the document so far."""

from collections.abc import Sequence

import numpy as np

from tallygram.model.cache.votes import REACH
from tallygram.model.cache.weights import weighted_polls
from tallygram.model.predictor import Predictor, require_distribution
from tallygram.runtime.arrays import Bytes, Floats, Floats32, Ids, Ints
from tallygram.runtime.errors import option
from tallygram.text.vocabulary import BOS, UNK


class Cached(Predictor):
    """p(w) = (the base's p(w) + the sum of each poll's weight × w's share) / (1 + the weights)."""

    has_cache = True

    def __init__(self, base: Predictor) -> None:
        require_distribution(base.is_distribution, f"a mixture with {option('cache', True)}")
        self.base, self.vocabulary, self.tokenizer = base, base.vocabulary, base.tokenizer
        self.settings, self.origin = {**base.settings, "cache": True}, base.origin

    @property
    def without_cache(self) -> Predictor:
        return self.base

    @property
    def order(self) -> int:
        return self.base.order

    @property
    def is_distribution(self) -> bool:
        return True

    @property
    def digest(self) -> str:
        return f"{self.base.digest}+cache"

    def context_of(self, ids: Sequence[int] | Ids) -> Ids:
        return np.array(ids[-REACH:], np.uint32)

    def score(self, ids: Ids) -> tuple[Floats, Bytes]:
        """As one document."""
        return self.score_documents(ids, np.zeros(len(ids), np.int64), np.empty(0, np.int64))

    def score_documents(self, ids: Ids, documents: Ints, unseen: Ints) -> tuple[Floats, Bytes]:
        scores, matched = self.base.score_fragments(ids, unseen)
        mass, total = np.exp(scores * np.log(10)), np.ones(len(ids))
        for poll, weights in weighted_polls(ids, documents, scores, matched):
            mass += weights * poll.shares
            total += weights
        with np.errstate(divide="ignore"):
            return np.where(total > 1, np.log10(mass / total), scores), matched

    def score_ngrams(self, words: Ids) -> Floats:
        """An n-gram on its own has no document."""
        return self.base.score_ngrams(words)

    def _votes_after(self, context: Ids) -> Floats:
        """For each word, the sum of the polls' weights times its shares."""
        context = self.context_of(context)
        is_open = not len(context) or context[0] != BOS
        ids = np.concatenate([[BOS], context[int(not is_open) :], [UNK]]).astype(np.uint32)
        own = self.base.score_fragments(ids, np.flatnonzero([is_open]))
        votes = np.zeros(len(self.vocabulary))
        for poll, weights in weighted_polls(ids, np.zeros(len(ids), np.int64), *own):
            words, shares = poll.last_voters(ids)
            np.add.at(votes, words, weights[-1] * shares)
        return votes

    def score_after(self, context: Ids, words: Ids) -> Floats:
        votes = self._votes_after(context)
        own = self.base.score_after(self.base.context_of(context), words)
        return _mixed(own, votes[words], votes.sum())

    def distribution(self, contexts: Sequence[Ids]) -> Floats32:
        rows = self.base.distribution(list(map(self.base.context_of, contexts)))
        for row, context in zip(rows, contexts, strict=True):
            votes = self._votes_after(context)
            row[:] = _mixed(row.astype(np.float64), votes, votes.sum())
        return rows


def _mixed(log10: Floats, votes: Floats, all_votes: float) -> Floats:
    with np.errstate(divide="ignore"):
        return np.log10((np.exp(log10 * np.log(10)) + votes) / (1 + all_votes))


def with_cache(model: Predictor, wanted: bool = True) -> Predictor:
    return Cached(model) if wanted and not model.has_cache else model
