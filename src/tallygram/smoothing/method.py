"""What a smoothing method is, and the step that turns any of them into a backoff model."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np

from tallygram.arrays import Floats
from tallygram.counting.counts import NgramCounts
from tallygram.counting.levels import Level
from tallygram.smoothing.held_out import Sampler


@dataclass(frozen=True)
class Parameters:
    """Free parameters that the user gave."""

    k: float | None = None
    discount: float | None = None
    weights: Sequence[float] | None = None


@dataclass(frozen=True)
class Evidence:
    """What a method may set its parameters from. The test text is not among it."""

    counts: NgramCounts
    parameters: Parameters
    sampler: Sampler


@dataclass(frozen=True)
class Estimate:
    level: Level
    probabilities: Floats  # of each n-gram
    backoffs: Floats  # of each context


class Method:
    unlisted_backoff: ClassVar[float] = 1.0  # the weight of a context that was never seen
    extra_bigrams: int = 0  # how many `estimate_shard` lists, over all shards, that were never seen

    def kept(self, level: Level) -> Floats:
        """The probability mass that each n-gram keeps. The rest goes to the shorter context."""
        raise NotImplementedError

    def settings(self) -> dict[str, Any]:
        """The parameters in use, as plain JSON for the model file."""
        return {}

    def combine(self, level: Level, kept: Floats, lower: Floats) -> Estimate:
        """Interpolate: p(w | h) = kept(hw) + leftover(h) * p(w | h less its first word)."""
        leftover = leftover_mass(level, kept)
        return Estimate(level, kept + leftover[level.context] * lower, leftover)

    def estimate(self, level: Level, lower: Floats, threshold: int) -> Estimate:
        """`lower` is each n-gram's probability in the shorter context."""
        kept = self.kept(level)
        if threshold:
            kept = np.where(level.counts > threshold, kept, 0.0)
        return self.combine(level, kept, lower)

    def estimate_shard(
        self, levels: list[Level], unigrams: Floats, prune: Sequence[int]
    ) -> Iterator[Estimate]:
        """Estimate levels from order 2 up."""
        below = unigrams
        for level in levels:
            estimate = self.estimate(level, below[level.suffix], prune[level.order - 1])
            below = estimate.probabilities
            yield estimate


def leftover_mass(level: Level, kept: Floats) -> Floats:
    return np.maximum(1.0 - level.sum_by_context(kept), 0.0)
