"""Scores of sentences in, perplexities with 95% intervals out, by a paired bootstrap."""

import math
from dataclasses import dataclass

import numpy as np

from tallygram.runtime.arrays import Array, Floats, Ints
from tallygram.tasks.evaluation import perplexity_of

RESAMPLES = 2000
_DRAWS_AT_ONCE = 1 << 20
_NORMAL = 1.959964  # the normal distribution's 97.5th percentile
_ROUNDING = 1e-6  # Models hold float32: a smaller gap in log10 perplexity is no difference.


@dataclass(frozen=True)
class Estimate:
    """The intervals are None if there is only one unit to resample."""

    perplexity: float
    interval: list[float] | None
    ratio_to_best: float
    ratio_interval: list[float] | None
    differs_from_best: bool | None


def student_t(degrees: int) -> float:
    """The 97.5th percentile: exact up to two degrees of freedom, and then Fisher's expansion."""
    if degrees <= 2:
        return math.tan(0.475 * math.pi) if degrees == 1 else 0.95 / math.sqrt(2 * 0.975 * 0.025)
    z = _NORMAL
    terms = (
        z,
        (z**3 + z) / 4,
        (5 * z**5 + 16 * z**3 + 3 * z) / 96,
        (3 * z**7 + 19 * z**5 + 17 * z**3 - 15 * z) / 384,
        (79 * z**9 + 776 * z**7 + 1482 * z**5 - 1920 * z**3 - 945 * z) / 92160,
    )
    return sum(term / degrees**power for power, term in enumerate(terms))


def _resampled_totals(totals: Array, seed: int) -> Floats:
    """For a row of totals a unit, their sums over each draw of as many units, with replacement."""
    generator, units, sums = np.random.default_rng(seed), len(totals), []
    batch = max(1, _DRAWS_AT_ONCE // units)
    for done in range(0, RESAMPLES, batch):
        size = min(batch, RESAMPLES - done)
        drawn = generator.integers(units, size=(size, units)) + units * np.arange(size)[:, None]
        times_drawn = np.bincount(drawn.ravel(), minlength=size * units).reshape(size, units)
        sums.append(times_drawn.astype(np.float64) @ totals)
    return np.concatenate(sums)


def _bounds(observed: Floats, resampled: Floats, units: int) -> Floats:
    """Percentiles, widened as a t interval is: with few units, plain ones are far too narrow."""
    widening = student_t(units - 1) / _NORMAL * math.sqrt(units / (units - 1))
    return observed + widening * (np.percentile(resampled, [2.5, 97.5], axis=0) - observed)


def estimate(log10: list[Floats], events: Ints, units: Ints, seed: int) -> list[Estimate]:
    """Each model has a finite score for each sentence; `units` numbers the sentences' lines.

    All models see the same draws, so a difference can be clear although intervals overlap.
    """
    totals = np.column_stack([np.bincount(units, column) for column in (*log10, events)])
    sums = totals.sum(axis=0)
    entropy = -sums[:-1] / sums[-1]  # log10 perplexity
    best = int(entropy.argmin())
    gap = entropy - entropy[best]
    perplexities, ratios = (perplexity_of(-values, 1).tolist() for values in (entropy, gap))
    if len(totals) < 2:
        return [Estimate(p, None, r, None, None) for p, r in zip(perplexities, ratios, strict=True)]
    drawn = _resampled_totals(totals, seed)
    entropies = -drawn[:, :-1] / drawn[:, -1:]
    bounds = np.maximum(_bounds(entropy, entropies, len(totals)), np.minimum(entropy, 0))
    gaps = _bounds(gap, entropies - entropies[:, [best]], len(totals))
    intervals, ratio_intervals = (perplexity_of(-values.T, 1).tolist() for values in (bounds, gaps))
    differs = (gaps[0] > _ROUNDING).tolist()
    return list(map(Estimate, perplexities, intervals, ratios, ratio_intervals, differs))
