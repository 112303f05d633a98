"""The one way in which a search asks a model: a state and a word in, a score and a state out.

A state is a row of integers, which `forget` empties. Hypotheses whose states are equal get the
same score for whatever follows, so a search may merge them.
"""

from typing import NamedTuple, Protocol

import numpy as np

from tallygram.model.backoff import BackoffModel
from tallygram.model.mixture.model import Mixture
from tallygram.model.mixture.scorer import mix_into
from tallygram.model.mixture.single_calls import new_work
from tallygram.model.mixture.views import Parts
from tallygram.model.predictor import Predictor
from tallygram.model.scorer import forget, score_word
from tallygram.model.stores.store import MAX_ORDER, Cells
from tallygram.runtime.arrays import Array, Ints
from tallygram.runtime.jit import kernel, on_stack, with_methods

# This stands for the log10 of zero, so that sums stay finite and hypotheses can still be ranked.
IMPOSSIBLE = -1e6


class Stepper(Protocol):
    """A model as searches see it: a NamedTuple `with_methods` of these names."""

    def order(self) -> int: ...

    def advance(self, state: Ints, word: int) -> float:
        """A word's log10 probability after a state, which becomes the state after that word."""


@with_methods
class BackoffStepper(NamedTuple):
    cells: Cells
    unlisted_log10_backoff: float

    def order(self) -> int:
        return self.cells.order()

    def advance(self, state: Ints, word: int) -> float:
        return score_word(self.cells, self.unlisted_log10_backoff, state, word)[0]


_COLUMNS = {"scores": np.float64, "ids": np.uint32, "matched": np.uint8, "is_first": np.uint8}
_WINDOW = np.dtype([(name, kind, MAX_ORDER) for name, kind in _COLUMNS.items()])


@with_methods
class MixtureStepper(NamedTuple):
    """Place n of its state holds the word that is n places back, or -1."""

    parts: Parts
    rooms: Array
    searches: Array

    def order(self) -> int:
        return self.parts.stores[0].order()

    def advance(self, state: Ints, word: int) -> float:
        window, count = on_stack(_WINDOW), 0
        state[0] = word
        for back in range(self.order() - 1, -1, -1):
            if state[back] >= 0:
                window.ids[count], window.is_first[count] = state[back], False
                count += 1
            state[back] = state[back - 1] if back else 0
        mix_into(
            self.parts, self.rooms, self.searches, window.ids[:count], window.is_first[:count],
            count - 1, window.scores, window.matched,
        )  # fmt: skip
        return window.scores[count - 1]


@with_methods
class NoModel(NamedTuple):
    """Every word gets the same score."""

    score: float = 0.0

    def order(self) -> int:
        return 1

    def advance(self, state: Ints, word: int) -> float:
        return self.score


def stepper_of(model: Predictor) -> Stepper:
    """For a backoff model or a mixture. It may hold working arrays, so threads do not share it."""
    if model.origin:
        model.origin.check()  # A file that was cut short would kill the process.
    if isinstance(model, Mixture):
        return MixtureStepper(model._parts, *new_work())
    assert isinstance(model, BackoffModel)
    return BackoffStepper(model.store.cells, model._unlisted)


@kernel
def states_after(stepper: Stepper, words: Ints) -> Ints:
    """What a search starts from: a table whose one row is the state after these words."""
    states = np.empty((1, stepper.order() + 1), np.int64)
    forget(states[0])
    for word in words:
        stepper.advance(states[0], word)
    return states
