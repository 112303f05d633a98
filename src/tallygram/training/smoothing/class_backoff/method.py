"""The model: interpolation as in Kneser-Ney, with other discounts and another end to the chain.

    p(w | h) = (a(hw) - D'(hw)) / Σ a(h·) + γ(h) p(w | h less its first word)

Below the bigrams comes q(w | v) if the bigram is listed, and else a multiple of the unigram.

A small network corrects Kneser-Ney's discount D of an n-gram with adjusted count a and features x:

    D' / (a - D') = D / (a - D) * exp(f(x))        f(x) = output · max(0, hidden x + bias)

Whatever f is, the new discount D' lies between 0 and a, so the model stays a distribution.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from tallygram.runtime.arrays import Array, Floats, Floats32
from tallygram.runtime.jit import allocating_kernel
from tallygram.training.counting.levels import Level
from tallygram.training.smoothing.class_backoff.listing import Lister
from tallygram.training.smoothing.discounting import Discounting
from tallygram.training.smoothing.method import Estimate, Method

FEATURES = 24
_MOST_DISCOUNTED = 0.999
_BLOCK = 256
_LIMIT = 8.0  # on f, for n-grams unlike any that the fit has seen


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
    """Gives each n-gram its features."""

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


@allocating_kernel
def _forward(x: Floats32, hidden: Floats32, bias: Floats32, output: Floats32, f: Floats32) -> None:
    """Add f(x) for each column of x. Unlike BLAS, it rounds the same wherever a column stands."""
    unit = np.zeros(_BLOCK, np.float32)
    for start in range(0, len(f), _BLOCK):
        out = f[start : start + _BLOCK]
        for j in range(len(bias)):
            for i in range(len(out)):
                unit[i] = bias[j]
            for feature in range(len(x)):
                weight, values = hidden[j, feature], x[feature, start : start + _BLOCK]
                for i in range(len(out)):
                    unit[i] += weight * values[i]
            weight = output[j]
            for i in range(len(out)):
                out[i] += weight * max(unit[i], np.float32(0))


@dataclass(frozen=True)
class Network:
    hidden: Floats32  # [unit, feature]
    bias: Floats32
    output: Floats32

    def __call__(self, features: Floats32) -> Floats32:
        corrections = np.zeros(features.shape[1], np.float32)
        _forward(features, self.hidden, self.bias, self.output, corrections)
        return corrections


def discounted_share(odds: Array, corrections: Array) -> Array:
    """D' / a."""
    odds = odds * np.exp(np.clip(corrections, -_LIMIT, _LIMIT))
    return odds / (1 + odds)


@dataclass
class ClassBackoff(Method):
    describer: Describer
    lister: Lister
    network: Network
    held_out_gain: float  # the share by which perplexity fell below Kneser-Ney's

    def __post_init__(self) -> None:
        self.extra_bigrams = self.lister.extras

    def kept(self, level: Level) -> Floats:
        """Unigrams are Kneser-Ney's, and so is the unigram probability of <unk>."""
        return self.describer.kneser_ney.kept(level)

    def settings(self) -> dict[str, Any]:
        return {"extra_bigrams": self.extra_bigrams, "held_out_gain": round(self.held_out_gain, 4)}

    def estimate_shard(
        self, levels: list[Level], unigrams: Floats, prune: Sequence[int]
    ) -> Iterator[Estimate]:
        listed = self.lister.listed(levels[0])
        below = unigrams
        for ngrams in self.describer.describe(levels, listed.ratios[listed.seen]):
            level, threshold = ngrams.level, prune[ngrams.level.order - 1]
            share = discounted_share(ngrams.odds.astype(float), self.network(ngrams.features))
            kept = np.where(level.counts > threshold, ngrams.frequency * (1 - share), 0.0)
            if level.order == 2:
                lower, factor = listed.backoff(unigrams, threshold)
                all_kept = np.zeros(len(lower))
                all_kept[listed.seen] = kept
                estimate = self.combine(listed.level, all_kept, lower)
                below = estimate.probabilities[listed.seen]
                yield replace(estimate, backoffs=estimate.backoffs * factor)
            else:
                estimate = self.combine(level, kept, below.take(level.suffix))
                below = estimate.probabilities
                yield estimate
