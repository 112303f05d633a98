"""Describe each n-gram by the numbers from which the network sets its discount."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from tallygram.runtime.arrays import Array, Floats, Floats32
from tallygram.training.counting.levels import Level
from tallygram.training.smoothing.discounting import Discounting

FEATURES = 24
_MOST_DISCOUNTED = 0.999


@dataclass(frozen=True)
class Described:
    level: Level
    features: Floats32  # a row for each feature, a column for each n-gram
    frequency: Floats  # a(hw) / Σ a(h·), for adjusted counts a
    odds: Floats32  # Kneser-Ney's D / (a - D), which the network corrects


def _ln(values: Array) -> Floats32:
    return np.log(np.maximum(values.astype(np.float32), np.float32(1e-12)))


@dataclass(frozen=True)
class Describer:
    kneser_ney: Discounting
    unigrams: Floats
    ln_counts: Floats32  # of each word
    ln_repeats: Floats32  # its count over its predecessors

    @staticmethod
    def of(kneser_ney: Discounting, level: Level, unigrams: Floats) -> "Describer":
        ln_counts = _ln(level.counts + 1)
        return Describer(kneser_ney, unigrams, ln_counts, ln_counts - _ln(level.predecessors + 1))

    def describe(self, levels: list[Level], class_ratios: Floats32) -> Iterator[Described]:
        """Levels from order 2 up. `class_ratios` has r(v, w) for each bigram."""
        ln_ratio, lower = _ln(class_ratios), self.unigrams.take(levels[0].word) * class_ratios
        of_suffix = [np.zeros(len(lower), np.float32)] * 4
        for level, above in zip(levels, [*levels[1:], None], strict=True):
            a, context = level.adjusted_counts, level.context
            total, followers = level.sum_by_context(a), np.diff(level.offsets)
            ln_a, ln_lower, ln_total = _ln(a), _ln(lower), _ln(total).take(context)
            ln_followers, ln_repeats = _ln(followers).take(context), _ln(level.counts) - ln_a
            of_context: list[Array] = [
                level.sum_by_context(a == 1) / followers,
                _ln(level.sum_by_context(level.counts) / total),
                _ln(level.sum_by_context(lower)),
                self.ln_counts.take(level.first_word),
                self.ln_repeats.take(level.first_word),
            ]
            columns = [
                a == 1, a == 2, ln_a, ln_repeats, ln_lower, ln_ratio, ln_total,
                ln_total - ln_followers, *of_suffix,
                self.ln_counts.take(level.word), self.ln_repeats.take(level.word),
                *(values.astype(np.float32).take(context) for values in of_context),
                level.is_longest, level.order == 2, level.order == 3, level.order == 4,
                above is None,
            ]  # fmt: skip
            features = np.empty((FEATURES, len(level)), np.float32)
            for row, column in zip(features, columns, strict=True):
                row[:] = column
            frequency, kept = a / total.take(context), self.kneser_ney.kept(level)
            discounted = np.minimum(1 - kept / frequency, _MOST_DISCOUNTED).astype(np.float32)
            yield Described(level, features, frequency, discounted / (1 - discounted))
            if above is not None:
                lower = self.kneser_ney.combine(level, kept, lower).probabilities.take(above.suffix)
                ln_ratio, *of_suffix = (
                    values.take(above.suffix)
                    for values in (ln_ratio, ln_a, ln_repeats, ln_total, ln_total - ln_followers)
                )
