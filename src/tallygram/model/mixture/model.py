"""The mixture as a predictor."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, NoReturn

import numpy as np

from tallygram.model.backoff import BackoffModel
from tallygram.model.mixture.scorer import POSITIONS, mix_distribution, mix_ids
from tallygram.model.mixture.single_calls import MixtureCalls, new_work
from tallygram.model.mixture.views import Parts, View, feature_count
from tallygram.model.origin import Origin
from tallygram.model.stored import NOT_ONE_LIST, StoredModel
from tallygram.model.stores.store import ListedStore
from tallygram.runtime.arrays import Array, Bytes, Flags, Floats, Floats32, Ids
from tallygram.runtime.errors import TallygramError
from tallygram.runtime.lazy import lazy
from tallygram.text.tokenizers import Tokenizer
from tallygram.text.vocabulary import BOS, EOS, Vocabulary


@dataclass(frozen=True, eq=False)
class Mixture(StoredModel):
    vocabulary: Vocabulary
    store: ListedStore
    views: Sequence[View]
    gate: Floats32
    tokenizer: Tokenizer = field(default_factory=Tokenizer)
    settings: dict[str, Any] = field(default_factory=dict)
    origin: Origin | None = None

    unlisted_log10_backoff = 0.0

    @property
    def arrays(self) -> list[Array]:
        return [*super().arrays, *(each for view in self.views for each in view.arrays), self.gate]

    def listed(self, purpose: str) -> NoReturn:
        name = self.origin.path if self.origin else "this model"
        raise TallygramError(f"{name} cannot be {purpose}. {NOT_ONE_LIST}")

    def with_stores(self, convert: Callable[[ListedStore], ListedStore]) -> "Mixture":
        self._check_stores()
        views = [replace(view, store=convert(view.store)) for view in self.views]
        return replace(self, store=convert(self.store), views=views)

    def _check_stores(self) -> None:
        self._check_file()
        for store in (self.store, *(view.store for view in self.views)):
            store.check()

    @lazy
    def word_model(self) -> BackoffModel:
        return BackoffModel(self.vocabulary, self.store, origin=self.origin)

    @lazy
    def _parts(self) -> Parts:
        return Parts.of(self.store, self.views, self.gate)

    @lazy
    def single_calls(self) -> MixtureCalls:
        return MixtureCalls(self.store, self.vocabulary, self._parts)

    def _score(
        self, ids: Ids, is_first: Flags, work: tuple[Array, Array], first: int = 0
    ) -> tuple[Floats, Bytes]:
        self._check_file()  # A file that was cut short would kill the process.
        scores, matched = np.empty(len(ids)), np.empty(len(ids), np.uint8)
        mix_ids(self._parts, *work, ids, is_first, first, scores, matched)
        self._check_file()
        return scores, matched

    def score(self, ids: Ids) -> tuple[Floats, Bytes]:
        scores, matched = self._score(ids, is_first := ids == BOS, new_work())
        np.putmask(scores, is_first, 0.0)
        return scores, matched

    def score_ngrams(self, words: Ids) -> Floats:
        rows = words[:, -self.order :].astype(np.uint32, order="C")
        is_first, width = np.zeros(rows.size, bool), rows.shape[1]
        is_first[::width] = True
        return self._score(rows.ravel(), is_first, new_work())[0][width - 1 :: width]

    def distribution(self, contexts: Sequence[Ids]) -> Floats32:
        rows, work = self.word_model.distribution(contexts), new_work()
        self._check_stores()
        for row, context in zip(rows, contexts, strict=True):
            ids = np.append(context, EOS).astype(np.uint32)[-self.order :]
            self._score(ids, np.zeros(len(ids), bool), work, len(ids) - 1)
            probabilities = np.exp(row * np.log(np.float32(10)))
            mix_distribution(self._parts, work[0], len(ids) - 1, probabilities)
            with np.errstate(divide="ignore"):
                np.log10(probabilities, out=row)
        rows[:, BOS] = -np.inf
        return rows

    def examine(self, ids: Ids) -> Iterator[tuple[Floats32, Floats32]]:
        """For the tokens but <s>, a batch at a time: the gate's features, and each slot's q / p."""
        slots, work = self._parts.slots, new_work()
        room, stride = work[0][0], POSITIONS - self.order
        for first in range(0, len(ids), stride):
            lead = min(first, self.order)
            batch = ids[first - lead : first + stride]
            self._score(batch, batch == BOS, work)
            places = lead + np.flatnonzero(batch[lead:] != BOS)
            ratios = room["q"][: len(slots), places] / 10 ** room["scores"][places]
            yield room["features"][: feature_count(self.gate), places].T, ratios.T
