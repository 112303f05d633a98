"""Interpolated modified Kneser-Ney (Chen and Goodman), with KenLM's conventions."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from tallygram.arrays import Floats, Ints
from tallygram.counting.levels import Level
from tallygram.errors import notify
from tallygram.smoothing.method import Evidence, Method

FALLBACK_DISCOUNTS = (0.5, 1.0, 1.5)


@dataclass
class KneserNey(Method):
    discounts: Floats  # [order - 1, adjusted count], the last column serving all higher counts

    def kept(self, level: Level) -> Floats:
        """(a(hw) - D) / sum of a(h.), for adjusted counts a."""
        adjusted = level.adjusted_counts
        discount = self.discounts[level.order - 1].take(adjusted, mode="clip")
        return np.asarray((adjusted - discount) / level.sum_by_context(adjusted)[level.context])

    def settings(self) -> dict[str, Any]:
        return {"discounts": self.discounts[:, 1:].tolist()}


def modified_discounts(n: Ints) -> tuple[float, ...] | None:
    """D1, D2 and D3+ from n[k], the number of n-grams that count k. None where they fail."""
    if not n[1:4].all():
        return None
    y = n[1] / (n[1] + 2 * n[2])
    discounts = tuple(float(k - (k + 1) * y * n[k + 1] / n[k]) for k in (1, 2, 3))
    return discounts if all(0 < d <= k for k, d in enumerate(discounts, 1)) else None


def kneser_ney(evidence: Evidence) -> KneserNey:
    survey = evidence.counts.survey
    found = [modified_discounts(n) for n in survey.adjusted_counts_of_counts]
    if failed := [str(order) for order, discounts in enumerate(found, 1) if discounts is None]:
        notify(
            f"Kneser-Ney's discounts cannot be estimated from this text at order "
            f"{', '.join(failed)}: using 0.5, 1 and 1.5 there."
        )
    return KneserNey(np.array([(0.0, *(discounts or FALLBACK_DISCOUNTS)) for discounts in found]))
