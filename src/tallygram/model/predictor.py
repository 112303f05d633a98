"""What evaluation, rows, documents and comparison need of a model, whatever kind it is."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import Any

import numpy as np

from tallygram.model.origin import Origin
from tallygram.model.single_calls import SingleCalls
from tallygram.runtime.arrays import Bytes, Floats, Floats32, Ids, Ints
from tallygram.runtime.errors import TallygramError, option
from tallygram.runtime.lazy import lazy
from tallygram.text.tokenizers import Tokenizer
from tallygram.text.vocabulary import BOS, Vocabulary


class Predictor(ABC):
    vocabulary: Vocabulary
    tokenizer: Tokenizer
    settings: dict[str, Any]  # how it was made; plain JSON
    origin: Origin | None  # the file that it was read from
    has_cache = False  # whether its scores depend on the whole document so far

    @property
    def without_cache(self) -> "Predictor":
        return self

    @lazy
    def single_calls(self) -> SingleCalls | None:
        """Quick calls for one sentence or one word. Without them, callers score a batch."""
        return None

    @property
    @abstractmethod
    def order(self) -> int:
        """One more than the number of words that it looks back."""

    @property
    @abstractmethod
    def is_distribution(self) -> bool: ...

    @property
    @abstractmethod
    def digest(self) -> str:
        """A hash of all that decides its scores."""

    @abstractmethod
    def score(self, ids: Ids) -> tuple[Floats, Bytes]:
        """Each token's log10 probability (0 for <s>), and the order of the n-gram that matched."""

    @abstractmethod
    def score_ngrams(self, words: Ids) -> Floats:
        """For rows of word ids, the log10 probability of the last after the others."""

    def score_fragments(self, ids: Ids, unseen: Ints) -> tuple[Floats, Bytes]:
        """`score`, as if the <s> at each of the places `unseen` were not there."""
        scores, matched = self.score(ids)
        places = unseen
        for length in range(1, self.order if len(unseen) else 0):
            places = places[places + 1 < len(ids)] + 1
            if not len(places := places[ids[places] != BOS]):
                break
            scores[places] = self.score_ngrams(ids[places[:, None] + np.arange(1 - length, 1)])
            matched[places] = np.minimum(matched[places], length)
        return scores, matched

    def score_documents(self, ids: Ids, documents: Ints, unseen: Ints) -> tuple[Floats, Bytes]:
        """`documents` has, for each token, the place where its document starts."""
        return self.score_fragments(ids, unseen)

    def context_of(self, ids: Sequence[int] | Ids) -> Ids:
        """As many of the last ids as matter."""
        context = list(ids[max(0, len(ids) + 1 - self.order) :])
        while BOS in context[1:]:
            del context[0]
        return np.array(context, np.uint32)

    def score_after(self, context: Ids, words: Ids) -> Floats:
        return self.score_ngrams(np.column_stack([np.tile(context, (len(words), 1)), words]))

    def distribution(self, contexts: Sequence[Ids]) -> Floats32:
        """For each context, a row with every word's log10 probability. That of <s> is -inf.

        A context has fewer words than the order, and <s> only as its first.
        """
        words = np.arange(len(self.vocabulary), dtype=np.uint32)
        rows = np.empty((len(contexts), len(words)), np.float32)
        for row, context in zip(rows, contexts, strict=True):
            row[:] = self.score_after(context, words)
        rows[:, BOS] = -np.inf
        return rows


def require_distribution(is_distribution: bool, purpose: str) -> None:
    if not is_distribution:
        raise TallygramError(
            f"stupid backoff's scores are not probabilities, so they cannot give {purpose}. "
            f"Train with another {option('smoothing')}."
        )
