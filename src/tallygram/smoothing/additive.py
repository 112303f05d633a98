"""Add-k smoothing: p(w | h) = (c(hw) + k) / (c(h) + k V), over V possible outcomes."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from tallygram.arrays import Floats
from tallygram.counting.levels import Level
from tallygram.smoothing.method import Evidence, Method


@dataclass
class AddK(Method):
    k: float
    outcomes: int

    def kept(self, level: Level) -> Floats:
        """Only the longest context keeps anything, so its leftover is spread uniformly."""
        total = level.sum_by_context(level.counts)[level.context]
        return np.where(level.is_longest, level.counts / (total + self.k * self.outcomes), 0.0)

    def settings(self) -> dict[str, Any]:
        return {"k": self.k}


def add_one(evidence: Evidence) -> Method:
    return AddK(1.0, len(evidence.counts.vocabulary) - 1)  # <s> is never predicted.
