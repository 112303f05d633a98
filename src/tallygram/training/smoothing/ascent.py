"""Fit a small network: maximise the likelihood of held-out tokens by Adam (Kingma and Ba, 2015)."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from tallygram.runtime.arrays import Floats, Floats32, Ints
from tallygram.runtime.progress import track

_MIN_STEPS = 200
# Of every eight runs of 50 tokens, one is kept out of the fit, so that it can check the result.
_CHECK_EVERY, _CHECK_RUN = 8, 50


@dataclass(frozen=True)
class Scale:
    """A fit sees features with mean 0 and deviation about 1."""

    mean: Floats32
    inverse_deviation: Floats32

    @staticmethod
    def of(typical: Floats32) -> "Scale":
        return Scale(typical.mean(axis=0), 1 / np.maximum(typical.std(axis=0), np.float32(0.3)))


@dataclass(frozen=True)
class Ascent:
    stage: str
    batch: int
    epochs: int
    rate: float
    decay: float  # weight decay: a prior of 0 for all parameters, worth so many tokens

    def run(
        self, parameters: Floats32, gradient_on: Callable[[Ints], Floats32], shuffled: Ints
    ) -> None:
        """Improve the parameters in place. A gradient is the mean over some of the tokens."""
        mean, square = np.zeros_like(parameters), np.zeros_like(parameters)
        steps = max(_MIN_STEPS, self.epochs * len(shuffled) // self.batch)
        for step in track(self.stage, range(1, steps + 1), steps):
            places = np.arange((step - 1) * self.batch, step * self.batch)
            gradient = gradient_on(shuffled[places % len(shuffled)])
            gradient -= self.decay / len(shuffled) * parameters
            mean += 0.1 * (gradient - mean)
            square += 0.01 * (gradient**2 - square)
            rate = self.rate * (1 - step / steps) * (1 - 0.99**step) ** 0.5 / (1 - 0.9**step)
            parameters += rate * mean / (np.sqrt(square) + 1e-8)


def to_fit_and_to_check(tokens: int) -> tuple[Ints, Ints]:
    is_check = np.arange(tokens) // _CHECK_RUN % _CHECK_EVERY == 0
    return np.flatnonzero(~is_check), np.flatnonzero(is_check)


def proven_gain(log_gains: Floats) -> float | None:
    """The share by which perplexity falls, if that is more than its standard error."""
    if not log_gains.mean() > log_gains.std() / np.sqrt(len(log_gains)):
        return None
    return float(1 - np.exp(-log_gains.mean()))
