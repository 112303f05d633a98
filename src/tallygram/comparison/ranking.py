"""Measured models in, their ranks and 95% intervals out, by a paired bootstrap."""

import math
from collections.abc import Sequence
from operator import attrgetter, itemgetter
from typing import Any

import numpy as np

from tallygram.comparison.measuring import RANKING, Measurement, TokenizedTest
from tallygram.runtime.arrays import Array, Floats
from tallygram.tasks.evaluation import perplexity_of

RESAMPLES = 2000
MOST_UNITS = 5000
_RESAMPLES_AT_ONCE = 200
_NORMAL = 1.959964  # the normal distribution's 97.5th percentile
_ROUNDING = 1e-6  # Models hold float32: a smaller gap in the log10 of a figure is no difference.

# Each figure that can rank models comes from the ratio of two sums over the sentences.
_SUMS = {
    "perplexity": attrgetter("log10_probability", "events"),
    "spelled_perplexity": attrgetter("spelled_log10_probability", "events"),
    "bits_per_byte": attrgetter("bits", "text_bytes"),
}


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


def resampled_sums(totals: Array, seed: int) -> Floats:
    """For each resample, the column sums of as many rows as there are, drawn with replacement."""
    generator, sums = np.random.default_rng(seed), []
    # The sums of random groups of rows vary just as the rows' do, and are cheaper to resample.
    if len(totals) > MOST_UNITS:
        groups = generator.permutation(len(totals)) % MOST_UNITS
        totals = np.column_stack([np.bincount(groups, column) for column in totals.T])
    units = len(totals)
    for _ in range(RESAMPLES // _RESAMPLES_AT_ONCE):
        draws = generator.integers(units, size=(_RESAMPLES_AT_ONCE, units))
        times_drawn = np.array([np.bincount(draw, minlength=units) for draw in draws], float)
        sums.append(times_drawn @ totals)
    return np.concatenate(sums)


def _bounds(observed: Floats, resampled: Floats, units: int) -> Floats:
    """Percentiles, widened as a t interval is: with few units, plain ones are far too narrow."""
    widening = student_t(units - 1) / _NORMAL * math.sqrt(units / (units - 1))
    return observed + widening * (np.percentile(resampled, [2.5, 97.5], axis=0) - observed)


def interval_key(figure: str) -> str:
    return "interval" if figure == "perplexity" else f"{figure}_interval"


def rank(measured: Sequence[Measurement], figure: str, test: TokenizedTest, seed: int) -> None:
    """Write ranks and intervals into the models' rows. A model that lacks the figure gets none.

    All models see the same draws, so a difference can be clear although two intervals overlap.
    """
    for model in measured:
        model.row.update(dict.fromkeys([*RANKING, interval_key(figure)]))
    ranked = [model for model in measured if model.row[figure] is not None]
    if not ranked:
        return
    ranked.sort(key=lambda model: model.row[figure])
    # The sentences of a dialogue depend on each other, so the unit that is drawn is a line. A test
    # of one line has only its sentences to draw.
    units = np.cumsum(test.starts_a_line) - 1
    if not units.any():
        units = np.arange(len(units))
    terms = [term for model in ranked for term in _SUMS[figure](model.sentences)]
    totals = np.column_stack([np.bincount(units, term) for term in terms])

    def log10_figures(sums: Floats) -> Floats:
        ratios = sums[..., ::2] / sums[..., 1::2]
        return np.log10(ratios) if figure == "bits_per_byte" else -ratios

    observed = log10_figures(totals.sum(axis=0))
    gaps = observed - observed[0]
    for place, model in enumerate(ranked):
        model.row.update(rank=place + 1, ratio_to_best=10 ** gaps[place].item())
    if len(totals) == 1:
        return
    drawn = log10_figures(resampled_sums(totals, seed))
    bounds = _bounds(observed, drawn, len(totals))
    if figure != "bits_per_byte":  # Widening must not take a perplexity below 1.
        bounds = np.maximum(bounds, np.minimum(observed, 0))
    gap_bounds = _bounds(gaps, drawn - drawn[:, :1], len(totals))
    for model, own, gap in zip(ranked, bounds.T, gap_bounds.T, strict=True):
        model.row[interval_key(figure)] = perplexity_of(-own, 1).tolist()
        model.row["ratio_interval"] = perplexity_of(-gap, 1).tolist()
        model.row["differs_from_best"] = bool(gap[0] > _ROUNDING)


def spelled_figure(measured: Sequence[Measurement]) -> str:
    """The figure that charges for unknown words: bits per byte, unless the tokenizer loses text."""
    has_bits = any(model.row["bits_per_byte"] is not None for model in measured)
    return "bits_per_byte" if has_bits else "spelled_perplexity"


def rank_on_one_vocabulary(
    measured: Sequence[Measurement], test: TokenizedTest, seed: int
) -> dict[str, Any]:
    """Rank models that know the same words. Return the figures that they have in common.

    Perplexity ranks them, unless the lowest owes its lead to the probability that it gives <unk>.
    """
    rank(measured, "perplexity", test, seed)
    spelled, first = spelled_figure(measured), measured[0].row
    rows = [model.row for model in measured if model.row[spelled] is not None and model.row["rank"]]
    lead_is_unfair = (
        first["oov"] and rows and min(rows, key=itemgetter(spelled, "rank"))["rank"] > 1
    )
    if lead_is_unfair:
        rank(measured, spelled, test, seed)
    return {
        "tokenizer": first["tokenizer"],
        "test_words": int(measured[0].sentences.words.sum()),
        "test_oov": first["oov"],
        "oov_rate": first["oov_rate"],
        "ranked_by": spelled if lead_is_unfair else "perplexity",
    }


def figures_of(measured: Sequence[Measurement], test: TokenizedTest, seed: int) -> dict[str, Any]:
    """The figures that every comparison has."""
    return {
        "test_lines": int(test.starts_a_line.sum()),
        "test_sentences": len(test.corpus),
        "test_sentences_in_train": None,
        "seed": seed,
        "resamples": RESAMPLES,
        "models": [model.row for model in measured],
    }
