"""The mixture as a predictor."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import NoReturn

import numpy as np

from tallygram.model.backoff import BackoffModel
from tallygram.model.mixture.scorer import (
    POSITIONS,
    Work,
    mix_distribution,
    mix_ids,
    mix_sentence,
    mix_word,
    new_work,
)
from tallygram.model.mixture.views import MixtureCells, View, feature_count
from tallygram.model.single_calls import Kernels, SingleCalls
from tallygram.model.stored import NOT_ONE_LIST, StoredModel
from tallygram.model.stores.store import ListedStore
from tallygram.runtime.arrays import Array, Bytes, Flags, Floats, Floats32, Ids
from tallygram.runtime.errors import TallygramError
from tallygram.runtime.lazy import lazy
from tallygram.text.vocabulary import BOS, EOS

_KERNELS = Kernels(mix_word, mix_sentence)


@dataclass(frozen=True, eq=False, kw_only=True)
class Mixture(StoredModel):
    views: Sequence[View]
    gate: Floats32

    @property
    def arrays(self) -> list[Array]:
        return [*super().arrays, *(each for view in self.views for each in view.arrays), self.gate]

    def listed(self, purpose: str) -> NoReturn:
        name = self.origin.path if self.origin else "this model"
        raise TallygramError(f"{name} cannot be {purpose}. {NOT_ONE_LIST}")

    def with_stores(self, convert: Callable[[ListedStore], ListedStore]) -> "Mixture":
        views = [replace(view, store=convert(view.store)) for view in self._checked_views()]
        return replace(self, store=convert(self.word_model.listed("converted")), views=views)

    def _checked_views(self) -> Sequence[View]:
        self._check_file()
        for view in self.views:
            view.store.check()
        return self.views

    @lazy
    def word_model(self) -> BackoffModel:
        return BackoffModel(self.vocabulary, self.store, origin=self.origin)

    @lazy
    def cells(self) -> MixtureCells:
        return MixtureCells.of(self.store, self.views, self.gate)

    @lazy
    def single_calls(self) -> SingleCalls:
        """Those kernels keep the GIL, so all threads may share one set of working arrays."""
        return SingleCalls(_KERNELS, self.cells, new_work(), self.vocabulary, self.gate)

    def _scores(self, ids: Ids, is_first: Flags, out: Work | None) -> tuple[Floats, Bytes]:
        scores, matched = np.empty(len(ids)), np.empty(len(ids), np.uint8)
        mix_ids(self.cells, *(out or new_work()), ids, is_first, 0, scores, matched)
        return scores, matched

    def distribution(self, contexts: Sequence[Ids]) -> Floats32:
        rows, work = self.word_model.distribution(contexts), new_work()
        self._checked_views()
        for row, context in zip(rows, contexts, strict=True):
            ids = np.append(context, EOS).astype(np.uint32)[-self.order :]
            self._checked_scores(ids, np.zeros(len(ids), bool), work)
            probabilities = np.exp(row * np.log(np.float32(10)))
            mix_distribution(self.cells, work[0], len(ids) - 1, probabilities)
            with np.errstate(divide="ignore"):
                np.log10(probabilities, out=row)
        rows[:, BOS] = -np.inf
        return rows

    def examine(self, ids: Ids) -> Iterator[tuple[Floats32, Floats32]]:
        """For the tokens but <s>, a batch at a time: the gate's features, and each slot's q / p."""
        slots, work = self.cells.slots, new_work()
        found, stride = work[0][0], POSITIONS - self.order
        for first in range(0, len(ids), stride):
            lead = min(first, self.order)
            batch = ids[first - lead : first + stride]
            self._checked_scores(batch, batch == BOS, work)
            places = lead + np.flatnonzero(batch[lead:] != BOS)
            ratios = found["q"][: len(slots), places] / 10 ** found["scores"][places]
            yield found["features"][: feature_count(self.gate), places].T, ratios.T
