"""Linear interpolation with flat weights: λ1 p(w) + λ2 p(w | v) + λ3 p(w | u v), and so on.

Each p is a relative frequency. A context that was never seen adds 0, as it does in students' code,
so after such a context the probabilities sum to less than 1.

As a backoff model, an n-gram holds the sum of the terms up to its own order, and every backoff
weight is 1.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np

from tallygram.runtime.arrays import Floats
from tallygram.runtime.errors import OptionError, option
from tallygram.training.counting.levels import Level
from tallygram.training.smoothing.held_out import HeldOut
from tallygram.training.smoothing.method import Estimate, Evidence, Method, Step, Working, smoothing


@dataclass
class Interpolation(Method):
    weights: list[float]  # from the unigrams up
    has_plain_unigrams = False  # They have a weight, under any conventions.

    def _weight(self, order: int, is_longest: Any) -> Any:
        """Near a sentence's start, the textbook pads the context with more <s>.

        That changes no frequency, so the longest n-gram there takes the higher orders' weights too.
        """
        return self.weights[order - 1] + is_longest * sum(self.weights[order:])

    def kept(self, level: Level) -> Floats:
        frequencies = level.counts / level.sum_by_context(level.counts)[level.context]
        return self._weight(level.order, level.is_longest) * frequencies

    def leftover(self, level: Level, kept: Floats) -> Floats:
        """The lower orders' terms are weighted already, and are simply added."""
        return np.ones(len(level.first_word))

    def estimate_unigrams(self, level: Level, uniform: Floats) -> Estimate:
        return Estimate(level, self.kept(level), np.zeros(1))

    def working(self, step: Step) -> Working:
        weight = self._weight(step.order, step.is_longest)
        lower = f" + {step.lower:g}" * (step.order > 1)
        return {"formula": f"{weight:g} × {step.frequency}{lower}", "weight": weight}

    def settings(self) -> dict[str, Any]:
        return {"weights": self.weights}


def fit_flat_weights(held_out: HeldOut) -> list[float]:
    """Expectation-maximisation: each order's weight is its share of the held-out probability."""
    order = len(held_out.counts)
    frequencies = held_out.counts / np.maximum(held_out.totals, 1)
    longest = np.minimum(np.arange(order)[:, None], held_out.history)
    # An unknown word has probability zero under any weights, so it has no say in them.
    frequencies = np.take_along_axis(frequencies, longest, 0)[:, frequencies[0] > 0]
    weights = np.full(order, 1 / order)
    for _ in range(200):
        # One made-up token for each order keeps its weight above 0.
        shares = weights * (frequencies / (weights @ frequencies)).sum(axis=1) + 1
        previous, weights = weights, shares / shares.sum()
        if np.abs(weights - previous).max() < 1e-5:
            break
    return weights.tolist()


def _check_weights(weights: list[float], order: int, name: str) -> None:
    if len(weights) != order or abs(sum(weights) - 1) > 1e-6:
        raise OptionError(
            f"interpolation takes a weight for each of its {order} orders, from the unigrams up, "
            f"and they must sum to 1. For order 3: {option('weights', [0.1, 0.3, 0.6])}"
        )


@smoothing(
    "p(w | … u v) = λ₁ c(w) / N + λ₂ c(v w) / c(v) + λ₃ c(u v w) / c(u v) + …",
    "N is the number of training tokens, with </s>. A context that was never seen adds 0. "
    "At a sentence's start, the longest n-gram also takes the weights of the higher orders.",
    parameters=("weights",),
    fitted=True,
    fitted_unless="weights",
    check_weights=_check_weights,
    grid="named",
    needs_whole_context=True,
)
def interpolation(evidence: Evidence) -> Method:
    order, given = evidence.counts.order, evidence.parameters.weights
    if given is not None:
        # `compare` also trains lower orders. Their top order takes the weights of those above it.
        return Interpolation([*map(float, given[: order - 1]), float(sum(given[order - 1 :]))])
    held_out = evidence.held_out("equal weights")
    return Interpolation([1 / order] * order if held_out is None else fit_flat_weights(held_out))
