"""Katz backoff with Good-Turing discounts. Unlike SRILM's, it discounts the unigrams too."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from tallygram.runtime.arrays import Floats, Ints
from tallygram.training.counting.levels import Level
from tallygram.training.smoothing.discounting import FALLBACK_DISCOUNTS, single_discount
from tallygram.training.smoothing.method import Estimate, Evidence, Method, Step, Working, smoothing

RELIABLE = 8  # Counts from here up are not discounted.


@dataclass
class Katz(Method):
    factors: Floats  # [order - 1, count], from 0 to RELIABLE

    def kept(self, level: Level) -> Floats:
        """d c(hw) / c(h), with c(h) + 1 where nothing would be left to back off with."""
        factor = self.factors[level.order - 1].take(level.counts, mode="clip")
        nothing_left = level.sum_by_context(factor < 1) == 0
        total = level.sum_by_context(level.counts) + nothing_left
        return factor * level.counts / total[level.context]

    def combine(self, level: Level, kept: Floats, lower: Floats) -> Estimate:
        """Back off: only the words not seen after h share its leftover."""
        unseen = 1.0 - level.sum_by_context(lower * (kept > 0))
        all_seen = unseen < 1e-10  # Then the seen words must share it after all.
        backoffs = self.leftover(level, kept) / np.where(all_seen, 1.0, unseen)
        shares = (kept == 0) | all_seen[level.context]
        return Estimate(level, kept + shares * backoffs[level.context] * lower, backoffs)

    def working(self, step: Step) -> Working:
        if not step.ngram_count:
            # The weight is the leftover, over the unseen words' probability in the shorter context.
            unseen = step.leftover / step.backoff
            return step.backing_off | {"backoff_formula": f"{step.leftover:g} / {unseen:g}"}
        factor = float(self.factors[step.order - 1].take(step.ngram_count, mode="clip"))
        # The denominator is c(h), or c(h) + 1.
        formula = f"{factor:g} × {step.ngram_count} / {factor * step.ngram_count / step.kept:.0f}"
        if step.probability > step.kept:
            formula += f" + {step.backoff:g} × {step.lower:g}"
        return {"formula": formula, "discount_factor": factor}

    def settings(self) -> dict[str, Any]:
        return {"discount_factors": self.factors[:, 1:RELIABLE].tolist()}


def good_turing_factors(n: Ints) -> Floats:
    """(r*/r - A) / (1 - A), from n[r], the number of n-grams seen r times."""
    r = np.arange(1, RELIABLE)
    with np.errstate(all="ignore"):
        common = RELIABLE * n[RELIABLE] / n[1]
        factors = ((r + 1) * n[r + 1] / (r * n[r]) - common) / (1 - common)
    (discount,) = single_discount(n) or FALLBACK_DISCOUNTS[:1]
    usable = (factors > 0) & (factors <= 1)
    return np.concatenate([[1.0], np.where(usable, factors, (r - discount) / r), [1.0]])


@smoothing(
    "p(w | h) = d c(h w) / c(h) if c(h w) > 0, else α(h) p(w | h′)",
    "The Good-Turing factor d discounts counts up to 7. The backoff weight α(h) is the probability "
    "that this frees after h, divided by the probability after h′ of the words never seen after h. "
    "Where no count is discounted, 1 is added to c(h) to free some.",
)
def katz(evidence: Evidence) -> Method:
    evidence.require_rare_ngrams()
    return Katz(np.array([good_turing_factors(n) for n in evidence.counts.survey.counts_of_counts]))
