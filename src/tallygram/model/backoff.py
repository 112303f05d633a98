"""The backoff model that every smoothing method, file format and operation shares."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from tallygram.model.origin import Origin
from tallygram.model.scorer import score_ids
from tallygram.model.single_calls import SingleCalls
from tallygram.model.stored import StoredModel
from tallygram.model.stores.continuations import fill_distributions
from tallygram.model.stores.flat import Shape
from tallygram.model.stores.store import ListedStore, Store
from tallygram.runtime.arrays import Bytes, Flags, Floats, Floats32, Ids, Ints, offsets_of
from tallygram.runtime.errors import TallygramError
from tallygram.runtime.lazy import lazy
from tallygram.text.tokenizers import Tokenizer
from tallygram.text.vocabulary import BOS, Vocabulary


@dataclass(frozen=True, eq=False)
class BackoffModel(StoredModel):
    """p(w | h) is listed, or else is backoff(h) * p(w | h less its first word)."""

    vocabulary: Vocabulary
    store: Store
    tokenizer: Tokenizer = field(default_factory=Tokenizer)
    settings: dict[str, Any] = field(default_factory=dict)
    unlisted_log10_backoff: float = 0.0  # not 0 only under stupid backoff
    origin: Origin | None = None

    def listed(self, purpose: str) -> ListedStore:
        if not isinstance(self.store, ListedStore):
            raise TallygramError(
                f"{self.origin.path if self.origin else 'the model'} is a KenLM probing file, "
                f"which holds hashes and not n-grams: it can score text, but cannot be {purpose}. "
                "Use the ARPA file that it was built from."
            )
        self._check_file()
        self.store.check()
        return self.store

    @lazy
    def _unlisted(self) -> float:
        return float(np.float32(self.unlisted_log10_backoff))  # as the listed ones are rounded

    @lazy
    def single_calls(self) -> SingleCalls:
        return SingleCalls(self.store, self._unlisted, self.vocabulary)

    def _score(self, ids: Ids, is_first: Flags, states: Ints | None = None) -> tuple[Floats, Bytes]:
        self._check_file()  # A file that was cut short would kill the process.
        result = score_ids(self.store.cells, self._unlisted, ids, is_first, states)
        self._check_file()
        return result

    def score(self, ids: Ids) -> tuple[Floats, Bytes]:
        scores, matched = self._score(ids, is_first := ids == BOS)
        np.putmask(scores, is_first, 0.0)
        return scores, matched

    def match_ngrams(self, words: Ids) -> tuple[Floats, Bytes]:
        """`score_ngrams`, and how many of each row's last words are a listed n-gram."""
        rows = words[:, -self.order :].astype(np.uint32, order="C")
        is_first, width = np.zeros(rows.size, bool), rows.shape[1]
        is_first[::width] = True
        scores, matched = self._score(rows.ravel(), is_first)
        return scores[width - 1 :: width], matched[width - 1 :: width]

    def score_ngrams(self, words: Ids) -> Floats:
        return self.match_ngrams(words)[0]

    def distribution(self, contexts: Sequence[Ids]) -> Floats32:
        if not (isinstance(self.store, ListedStore) and self.is_distribution and contexts):
            return super().distribution(contexts)
        cells, ends = self.listed("listed").cells, offsets_of(np.array(list(map(len, contexts))))
        is_first, states = np.zeros(ends[-1] + 1, bool), np.full((ends[-1] + 1, self.order + 1), -1)
        is_first[ends] = True
        self._score(np.concatenate(contexts), is_first[:-1], states[1:])
        rows = np.empty((len(contexts), len(self.vocabulary)), np.float32)
        # The first row stands for no context.
        fill_distributions(cells, states[ends[1:] * (np.diff(ends) > 0)], self._unigrams, rows)
        rows[:, BOS] = -np.inf
        return rows

    @lazy
    def _unigrams(self) -> Floats32:
        return super().distribution([np.empty(0, np.uint32)])[0]

    def states(self, ids: Ids) -> Ints:
        """A row for the state after each token: in column n, the node of the last n words."""
        states = np.full((len(ids), self.order + 1), -1)
        self._score(ids, ids == BOS, states)
        return states


@dataclass(frozen=True)
class Outline:
    """A model that is planned: all but its n-grams."""

    vocabulary: Vocabulary
    shape: Shape
    tokenizer: Tokenizer
    settings: dict[str, Any]
    unlisted_log10_backoff: float

    def filled(self, store: Store) -> BackoffModel:
        described = self.tokenizer, self.settings, self.unlisted_log10_backoff
        return BackoffModel(self.vocabulary, store, *described)
