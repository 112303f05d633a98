"""The one way in which a search asks a model: a state and a word in, a score and a state out.

A state is a row of integers, which `forget` empties. Hypotheses whose states are equal get the
same score for whatever follows, so a search may merge them.
"""

from typing import NamedTuple, Protocol

import numpy as np

from tallygram.model.backoff import BackoffModel
from tallygram.model.mixture.model import Mixture
from tallygram.model.mixture.scorer import Work, mix_word, new_work
from tallygram.model.mixture.views import MixtureCells
from tallygram.model.predictor import Predictor
from tallygram.model.scorer import forget, score_word
from tallygram.model.stores.store import Cells
from tallygram.runtime.arrays import Ints
from tallygram.runtime.jit import allocating_kernel, with_methods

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


@with_methods
class MixtureStepper(NamedTuple):
    cells: MixtureCells
    work: Work

    def order(self) -> int:
        return self.cells.order()

    def advance(self, state: Ints, word: int) -> float:
        return mix_word(self.cells, self.work, state, word)[0]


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
        return MixtureStepper(model.cells, new_work())
    assert isinstance(model, BackoffModel)
    return BackoffStepper(model.store.cells, model._unlisted)


@allocating_kernel
def states_after(stepper: Stepper, words: Ints) -> Ints:
    """What a search starts from: a table whose one row is the state after these words."""
    states = np.empty((1, stepper.order() + 1), np.int64)
    forget(states[0])
    for word in words:
        stepper.advance(states[0], word)
    return states
