"""Relative frequencies as they are: maximum likelihood, and stupid backoff (Brants et al.)."""

import numpy as np

from tallygram.runtime.arrays import Floats
from tallygram.training.counting.levels import Level
from tallygram.training.smoothing.method import Estimate, Evidence, Method, Step, Working, smoothing


class MaximumLikelihood(Method):
    """A context that was never seen has no frequencies, so the longest one seen stands in."""

    def kept(self, level: Level) -> Floats:
        """c(hw) / c(h)."""
        return level.counts / level.sum_by_context(level.counts)[level.context]

    def leftover(self, level: Level, kept: Floats) -> Floats:
        """Exactly zero, unless n-grams were pruned."""
        return level.sum_by_context(level.counts * (kept == 0)) / level.sum_by_context(level.counts)


class TextbookLikelihood(MaximumLikelihood):
    """After a context that was never seen, every word has probability zero."""

    has_lower_orders = False

    def kept(self, level: Level) -> Floats:
        return super().kept(level) * level.is_longest

    def leftover(self, level: Level, kept: Floats) -> Floats:
        return np.zeros(len(level.first_word))

    def working(self, step: Step) -> Working:
        return {"formula": step.frequency if step.total else "0"}


class StupidBackoff(MaximumLikelihood):
    unlisted_backoff = 0.4

    def combine(self, level: Level, kept: Floats, lower: Floats) -> Estimate:
        """c(hw) / c(h) if that is not zero, and else 0.4 times the shorter context's score."""
        return Estimate(level, kept, np.full(len(level.first_word), self.unlisted_backoff))

    def working(self, step: Step) -> Working:
        return super().working(step) if step.ngram_count or step.order == 1 else step.backing_off


@smoothing(
    "p(w | h) = c(h w) / c(h)",
    "If h was never seen, a shorter context stands in for it. Under the textbook's conventions, "
    "the probability is then 0.",
    grid="all",
    lost_in_arpa="its zero probabilities",
)
def mle(evidence: Evidence) -> Method:
    return TextbookLikelihood() if evidence.parameters.textbook else MaximumLikelihood()


@smoothing(
    "S(w | h) = c(h w) / c(h) if c(h w) > 0, else 0.4 S(w | h′)",
    "A score, not a probability.",
    grid="all",
    lost_in_arpa="that its scores are not probabilities",
)
def stupid_backoff(evidence: Evidence) -> Method:
    return StupidBackoff()
