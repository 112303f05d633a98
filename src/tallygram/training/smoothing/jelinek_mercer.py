"""Jelinek-Mercer: p(w | h) = weight * c(hw) / c(h) + (1 - weight) * p(w | shorter h).

This is Chen and Goodman's baseline, with one weight an order and not one for each bucket of counts.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np

from tallygram.runtime.arrays import Floats
from tallygram.runtime.depot import Depot
from tallygram.runtime.errors import OptionError, option
from tallygram.training.counting.levels import Level
from tallygram.training.smoothing.held_out import HeldOut
from tallygram.training.smoothing.method import Evidence, Method, Step, Working, smoothing

_DEFAULT_WEIGHT = 0.5


@dataclass
class JelinekMercer(Method):
    weights: list[float]  # by order

    def kept(self, level: Level) -> Floats:
        total = level.sum_by_context(level.counts)
        return self.weights[level.order - 1] * level.counts / total[level.context]

    def working(self, step: Step) -> Working:
        weight = self.weights[step.order - 1]
        formula = f"{weight:g} × {step.frequency} + (1 − {weight:g}) × {step.lower:g}"
        return {"formula": formula, "weight": weight}

    def settings(self) -> dict[str, Any]:
        # In the textbook, nothing lies below the unigrams for them to share their weight with.
        return {"weights": [1.0, *self.weights[1:]] if self.textbook else self.weights}


def fit_weights(held_out: HeldOut, outcomes: int, depot: Depot) -> list[float]:
    """Expectation-maximisation: of the tokens that reach an order, what share stop there?"""
    counts, totals = held_out.counts, held_out.totals
    seen = depot.allocate(counts.shape, bool)
    frequencies, stops = depot.allocate((2, *counts.shape), float)
    for n in range(len(counts)):
        seen[n], frequencies[n] = totals[n] > 0, counts[n] / np.maximum(totals[n], 1)
    weights = np.full(len(counts), _DEFAULT_WEIGHT)
    for _ in range(200):
        reach = np.ones(counts.shape[1])
        for n in reversed(range(len(counts))):
            stops[n] = reach * weights[n] * frequencies[n]
            reach *= 1 - weights[n] * seen[n]
        reached = reach / outcomes
        share = 1 / (reached + stops.sum(axis=0))
        previous = weights.copy()
        for n in range(len(counts)):
            reached += stops[n]
            # One made-up token each way keeps a weight away from 0 and 1.
            weights[n] = ((stops[n] * share).sum() + 1) / ((reached * share * seen[n]).sum() + 2)
        if np.abs(weights - previous).max() < 1e-4:
            break
    return weights.tolist()


def _check_weights(weights: list[float], order: int, name: str) -> None:
    if len(weights) not in (1, order):
        raise OptionError(
            f"{option('weights')} takes one weight, or one for each of {order} orders"
        )
    # The margin is for weights such as 0.33, 0.33, 0.33.
    if len(weights) > 1 and abs(sum(weights) - 1) < 0.011 and name == "jelinek-mercer":
        raise OptionError(
            f"{option('weights', weights)} sum to 1, so they can be read in two ways. For flat "
            f"weights, as in λ1 p(w) + λ2 p(w | v), give {option('smoothing', 'interpolation')}. "
            "Under jelinek-mercer, each order takes its weight and leaves the rest to the order "
            f"below. If you mean that, give {option('smoothing', 'recursive-interpolation')}."
        )
    if max(weights) == 1:
        raise OptionError(
            f"{option('weights')} must each be below 1, or unseen words would get probability zero."
        )


@smoothing(
    "p(w | h) = λ c(h w) / c(h) + (1 − λ) p(w | h′)",
    "Each order has its own weight λ, and leaves the rest to the order below.",
    parameters=("weights",),
    fitted=True,
    fitted_unless="weights",
    check_weights=_check_weights,
)
def jelinek_mercer(evidence: Evidence) -> Method:
    order, given = evidence.counts.order, evidence.parameters.weights
    if given is not None:
        return JelinekMercer([float(weight) for weight in list(given) * order][:order])
    if (held_out := evidence.held_out(f"weights of {_DEFAULT_WEIGHT}")) is None:
        return JelinekMercer([_DEFAULT_WEIGHT] * order)
    return JelinekMercer(fit_weights(held_out, evidence.outcomes, evidence.counts.depot))
