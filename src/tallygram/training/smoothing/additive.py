"""Add-k smoothing: p(w | h) = (c(hw) + k) / (c(h) + k K), over K possible outcomes."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from tallygram.runtime.arrays import Floats
from tallygram.training.counting.levels import Level
from tallygram.training.smoothing.held_out import HeldOut
from tallygram.training.smoothing.method import Evidence, Method, Step, Working, smoothing

_DEFAULT_K = 0.1


@dataclass
class AddK(Method):
    k: float
    outcomes: int
    has_lower_orders = False

    def kept(self, level: Level) -> Floats:
        """Only the longest context keeps anything, so its leftover is spread uniformly."""
        total = level.sum_by_context(level.counts)[level.context]
        return np.where(level.is_longest, level.counts / (total + self.k * self.outcomes), 0.0)

    def leftover(self, level: Level, kept: Floats) -> Floats:
        """1 - the sum of what is kept, without the rounding that would lose a tiny k."""
        total = level.sum_by_context(level.counts)
        dropped = level.sum_by_context(level.counts * (kept == 0))
        return (dropped + self.k * self.outcomes) / (total + self.k * self.outcomes)

    def working(self, step: Step) -> Working:
        added = self.outcomes if self.k == 1 else f"{self.k:g} × {self.outcomes}"
        return {
            "formula": f"({step.ngram_count} + {self.k:g}) / ({step.total} + {added})",
            "numerator": step.ngram_count + self.k,
            "denominator": step.total + self.k * self.outcomes,
        }

    def settings(self) -> dict[str, Any]:
        return {"k": self.k}


@smoothing("p(w | h) = (c(h w) + 1) / (c(h) + K)", needs_whole_context=True)
def add_one(evidence: Evidence) -> Method:
    return AddK(1.0, evidence.outcomes)


def fit_k(held_out: HeldOut, outcomes: int) -> float:
    """The k under which the held-out text is most likely, by ever finer grids."""
    counts, totals, history = held_out.counts, held_out.totals, held_out.history
    longest = np.minimum(history, len(counts) - 1), np.arange(len(history))
    # The likelihood depends only on how many tokens have each count and each total.
    (count, with_count), (total, with_total) = (
        np.unique(values[longest], return_counts=True) for values in (counts, totals)
    )
    low, high = 1e-7, 10.0
    for _ in range(6):
        grid = np.geomspace(low, high, 17)[:, None]
        likelihood = (
            np.log(count + grid) @ with_count - np.log(total + grid * outcomes) @ with_total
        )
        best = int(likelihood.argmax())
        low, high = grid[max(best - 1, 0), 0], grid[min(best + 1, 16), 0]
    return float(grid[best, 0])


@smoothing(
    "p(w | h) = (c(h w) + k) / (c(h) + k K)",
    parameters=("k",),
    fitted=True,
    fitted_unless="k",
    needs_whole_context=True,
)
def add_k(evidence: Evidence) -> Method:
    k = evidence.parameters.k
    if k is None:
        held_out = evidence.held_out(f"k = {_DEFAULT_K}")
        k = _DEFAULT_K if held_out is None else fit_k(held_out, evidence.outcomes)
    return AddK(float(k), evidence.outcomes)
