"""The backoff model that every smoothing method, file format and operation shares."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from tallygram.model.continuations import fill_distributions
from tallygram.model.scorer import score_ids, score_into, score_word
from tallygram.model.single_calls import Kernels, SingleCalls
from tallygram.model.stored import StoredModel
from tallygram.model.stores.flat import Shape
from tallygram.model.stores.store import ListedStore, Store
from tallygram.runtime.arrays import Bytes, Flags, Floats, Floats32, Ids, Ints, offsets_of
from tallygram.runtime.errors import TallygramError
from tallygram.runtime.lazy import lazy
from tallygram.text.tokenizers import Tokenizer
from tallygram.text.vocabulary import BOS, Vocabulary

_KERNELS = Kernels(score_word, score_into)


class BackoffModel(StoredModel):
    """p(w | h) is listed, or else is backoff(h) * p(w | h less its first word)."""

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
        return float(np.float32(self.unlisted_log10_backoff))  # rounded as the listed ones are

    @lazy
    def single_calls(self) -> SingleCalls:
        cells = self.store.cells  # A node is safe to read in any store that has the same layout.
        return SingleCalls(_KERNELS, cells, self._unlisted, self.vocabulary, cells.layout)

    def _scores(self, ids: Ids, is_first: Flags, out: Ints | None) -> tuple[Floats, Bytes]:
        return score_ids(self.store.cells, self._unlisted, ids, is_first, out)

    def distribution(self, contexts: Sequence[Ids]) -> Floats32:
        if not (isinstance(self.store, ListedStore) and self.is_distribution and contexts):
            return super().distribution(contexts)
        cells, ends = self.listed("listed").cells, offsets_of(np.array(list(map(len, contexts))))
        is_first, states = np.zeros(ends[-1] + 1, bool), np.full((ends[-1] + 1, self.order + 1), -1)
        is_first[ends] = True
        self._checked_scores(np.concatenate(contexts), is_first[:-1], states[1:])
        rows = np.empty((len(contexts), len(self.vocabulary)), np.float32)
        # Row i of `states` is the state after i words, so row 0 serves an empty context.
        fill_distributions(cells, states[ends[1:] * (np.diff(ends) > 0)], self._unigrams, rows)
        rows[:, BOS] = -np.inf
        return rows

    @lazy
    def _unigrams(self) -> Floats32:
        return super().distribution([np.empty(0, np.uint32)])[0]

    def states(self, ids: Ids) -> Ints:
        """A row for the state after each token: in column n, the node of the last n words."""
        states = np.full((len(ids), self.order + 1), -1)
        self._checked_scores(ids, ids == BOS, states)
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
        return BackoffModel(
            self.vocabulary, store, self.tokenizer, self.settings, self.unlisted_log10_backoff
        )
