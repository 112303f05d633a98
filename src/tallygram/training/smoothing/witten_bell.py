"""Interpolated Witten-Bell: a context that has had many different followers expects more."""

from tallygram.runtime.arrays import Floats
from tallygram.training.counting.levels import Level
from tallygram.training.smoothing.method import Evidence, Method, Step, Working, smoothing


class WittenBell(Method):
    def kept(self, level: Level) -> Floats:
        """c(hw) / (c(h) + distinct words seen after h)."""
        total = level.sum_by_context(level.counts)
        followers = level.sum_by_context(level.counts > 0)
        return level.counts / (total + followers)[level.context]

    def working(self, step: Step) -> Working:
        followers = len(step.followers)
        above = f"{step.ngram_count} + {followers} × {step.lower:g}"
        return {"formula": f"({above}) / ({step.total} + {followers})", "followers": followers}


@smoothing("p(w | h) = (c(h w) + T(h) p(w | h′)) / (c(h) + T(h))")
def witten_bell(evidence: Evidence) -> Method:
    return WittenBell()
