"""Relative frequencies as they are: maximum likelihood, and stupid backoff (Brants et al.)."""

import numpy as np

from tallygram.runtime.arrays import Floats
from tallygram.training.counting.levels import Level
from tallygram.training.smoothing.method import Estimate, Evidence, Method, smoothing


class MaximumLikelihood(Method):
    """A context that was never seen has no frequencies, so the longest one seen stands in."""

    def kept(self, level: Level) -> Floats:
        """c(hw) / c(h)."""
        return level.counts / level.sum_by_context(level.counts)[level.context]

    def leftover(self, level: Level, kept: Floats) -> Floats:
        """Exactly zero, unless n-grams were pruned."""
        return level.sum_by_context(level.counts * (kept == 0)) / level.sum_by_context(level.counts)


class StupidBackoff(MaximumLikelihood):
    unlisted_backoff = 0.4

    def combine(self, level: Level, kept: Floats, lower: Floats) -> Estimate:
        """c(hw) / c(h) if that is not zero, and else 0.4 times the shorter context's score."""
        return Estimate(level, kept, np.full(len(level.first_word), self.unlisted_backoff))


@smoothing(
    "p(w | h) = c(h w) / c(h)",
    "The longest context that was seen stands in for an unseen one.",
    grid="all",
    lost_in_arpa="its zero probabilities",
)
def mle(evidence: Evidence) -> Method:
    return MaximumLikelihood()


@smoothing(
    "S(w | h) = c(h w) / c(h) if c(h w) > 0, else 0.4 S(w | h′)",
    "A score, not a probability.",
    grid="all",
    lost_in_arpa="that its scores are not probabilities",
)
def stupid_backoff(evidence: Evidence) -> Method:
    return StupidBackoff()
