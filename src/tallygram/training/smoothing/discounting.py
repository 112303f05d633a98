"""Interpolated discounting: absolute, Kneser-Ney, and modified Kneser-Ney as KenLM has it."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from tallygram.runtime.arrays import Array, Floats, Ints
from tallygram.runtime.errors import notify
from tallygram.training.counting.levels import Level
from tallygram.training.smoothing.method import Evidence, Method, Step, Working, smoothing

FALLBACK_DISCOUNTS = (0.5, 1.0, 1.5)
_ADJUSTED = (
    "For the longest n-gram, a is its count. For a shorter one, a is its continuation count: the "
    "number of distinct words seen before it. The denominator adds up a over the words after h."
)


@dataclass
class Discounting(Method):
    discounts: list[Sequence[float]]  # by order, for counts 1, 2, ...; the last serves the rest
    kneser_ney: bool

    def counts_in(self, level: Level) -> Array:
        """Kneser-Ney counts an n-gram's predecessors, not its occurrences."""
        return level.adjusted_counts if self.kneser_ney else level.counts

    def kept(self, level: Level) -> Floats:
        """(c(hw) - D) / c(h)."""
        counts = self.counts_in(level)
        discount = np.array([0.0, *self.discounts[level.order - 1]]).take(counts, mode="clip")
        return (counts - discount) / level.sum_by_context(counts).take(level.context)

    def working(self, step: Step) -> Working:
        discounts = np.array(self.discounts[step.order - 1])
        discount = float(discounts.take(step.ngram_count - 1, mode="clip"))
        # How many of the context's followers pay each of the discounts.
        payers = np.bincount(np.minimum(step.followers, len(discounts)) - 1)
        taken = " + ".join(f"{d:g} × {n}" for d, n in zip(discounts, payers, strict=False) if n)
        own = f"max({step.ngram_count} − {discount:g}, 0) / {step.total}"
        return {
            "formula": f"{own} + {step.backoff:g} × {step.lower:g}",
            "discount": discount,
            "backoff": step.backoff,
            "backoff_formula": f"({taken}) / {step.total}",
        }

    def settings(self) -> dict[str, Any]:
        return {"discounts": [list(discounts) for discounts in self.discounts]}


def single_discount(n: Ints) -> Sequence[float] | None:
    """Ney's estimate from n[k], the number of n-grams that count k. None where it fails."""
    return [float(n[1] / (n[1] + 2 * n[2]))] if n[1] and n[2] else None


def modified_discounts(n: Ints) -> Sequence[float] | None:
    """Chen and Goodman's D1, D2 and D3+."""
    if not n[1:4].all():
        return None
    y = n[1] / (n[1] + 2 * n[2])
    discounts = [float(k - (k + 1) * y * n[k + 1] / n[k]) for k in (1, 2, 3)]
    return discounts if all(0 < d <= k for k, d in enumerate(discounts, 1)) else None


def _estimated(
    counts_of_counts: Ints,
    formula: Callable[[Ints], Sequence[float] | None],
    fallback: Sequence[float],
) -> list[Sequence[float]]:
    found = [formula(n) for n in counts_of_counts]
    failed = [str(order) for order, discounts in enumerate(found, 1) if discounts is None]
    # Characters and bytes are too few for the unigrams' estimate, however long the text.
    if failed not in ([], ["1"]):
        notify(
            f"This text is too small or repetitive to estimate discounts at order "
            f"{', '.join(failed)}. The usual values are used instead "
            f"({', '.join(f'{d:g}' for d in fallback)}), and the model is still valid."
        )
    return [discounts or fallback for discounts in found]


def _one_discount(evidence: Evidence, counts_of_counts: Ints) -> list[Sequence[float]]:
    if (given := evidence.parameters.discount) is not None:
        return [[float(given)]] * evidence.counts.order
    evidence.require_rare_ngrams()
    return _estimated(counts_of_counts, single_discount, FALLBACK_DISCOUNTS[:1])


@smoothing(
    "p(w | h) = (max(c(h w) − D, 0) + D T(h) p(w | h′)) / c(h)",
    "The discount D is the same for all n-grams of one order.",
    parameters=("discount",),
)
def absolute(evidence: Evidence) -> Discounting:
    discounts = _one_discount(evidence, evidence.counts.survey.counts_of_counts)
    return Discounting(discounts, kneser_ney=False)


@smoothing(
    "p(w | h) = (max(a(h w) − D, 0) + D T(h) p(w | h′)) / Σ a(h ·)",
    _ADJUSTED,
    parameters=("discount",),
)
def kneser_ney_single(evidence: Evidence) -> Discounting:
    evidence.require_rare_ngrams()
    discounts = _one_discount(evidence, evidence.counts.survey.adjusted_counts_of_counts)
    return Discounting(discounts, kneser_ney=True)


@smoothing(
    "p(w | h) = (a(h w) − D) / Σ a(h ·) + γ(h) p(w | h′)",
    f"{_ADJUSTED} Each order has three discounts D: for a = 1, for a = 2, and for a = 3 or more. "
    "The backoff weight γ(h) is the probability that they take from the words seen after h.",
)
def kneser_ney(evidence: Evidence) -> Discounting:
    evidence.require_rare_ngrams()
    counts_of_counts = evidence.counts.survey.adjusted_counts_of_counts
    discounts = _estimated(counts_of_counts, modified_discounts, FALLBACK_DISCOUNTS)
    return Discounting(discounts, kneser_ney=True)
