"""Scores of sentences in, figures with 95% intervals out, by a paired bootstrap."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from tallygram.runtime.arrays import Array, Floats, Ints
from tallygram.tasks.evaluation import Units, perplexity_of

RESAMPLES = 2000
MOST_UNITS = 5000
_DRAWS_AT_ONCE = 1 << 20
_NORMAL = 1.959964  # the normal distribution's 97.5th percentile
_ROUNDING = 1e-6  # Models hold float32: a smaller gap in the log10 of a figure is no difference.


class Figure(NamedTuple):
    """A figure to rank by. It depends on the ratio of two sums over the sentences."""

    terms: Callable[[Units], tuple[Array, Array]]
    log10_of_ratio: Callable[[Floats], Floats]  # the log10 of the figure, from that ratio
    least: float  # of that log10, for any probabilities


FIGURES = {
    "perplexity": Figure(lambda s: (s.log10_probability, s.words + 1), np.negative, 0),
    "spelled_perplexity": Figure(
        lambda s: (s.spelled_log10_probability, s.words + 1), np.negative, 0
    ),
    "bits_per_byte": Figure(lambda s: (s.bits, s.text_bytes), np.log10, -np.inf),
}


@dataclass(frozen=True)
class Estimate:
    """The intervals are None if there is only one unit to resample."""

    value: float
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
    generator, sums = np.random.default_rng(seed), []
    if len(totals) > MOST_UNITS:  # Sums of random groups vary as the units do, and cost less.
        groups = generator.permutation(len(totals)) % MOST_UNITS
        totals = np.column_stack([np.bincount(groups, column) for column in totals.T])
    units = len(totals)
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


def estimate(figure: Figure, models: Sequence[Units], units: Ints, seed: int) -> list[Estimate]:
    """Each model has a finite score for each sentence; `units` numbers the sentences' lines.

    All models see the same draws, so a difference can be clear although intervals overlap.
    """
    totals = np.column_stack([np.bincount(units, t) for each in models for t in figure.terms(each)])

    def log10_figures(sums: Floats) -> Floats:
        return figure.log10_of_ratio(sums[..., ::2] / sums[..., 1::2])

    observed = log10_figures(totals.sum(axis=0))
    best = int(observed.argmin())
    gap = observed - observed[best]
    values, ratios = (perplexity_of(-log10, 1).tolist() for log10 in (observed, gap))
    if len(totals) < 2:
        return [Estimate(v, None, r, None, None) for v, r in zip(values, ratios, strict=True)]
    drawn = log10_figures(_resampled_totals(totals, seed))
    bounds = np.maximum(_bounds(observed, drawn, len(totals)), np.minimum(observed, figure.least))
    gaps = _bounds(gap, drawn - drawn[:, [best]], len(totals))
    intervals, ratio_intervals = (perplexity_of(-log10.T, 1).tolist() for log10 in (bounds, gaps))
    differs = (gaps[0] > _ROUNDING).tolist()
    return list(map(Estimate, values, intervals, ratios, ratio_intervals, differs))
