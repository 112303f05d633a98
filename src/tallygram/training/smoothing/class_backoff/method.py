"""The model: interpolation as in Kneser-Ney, with other discounts and another end to the chain.

    p(w | h) = (a(hw) - D(hw)) / Σ a(h·) + γ(h) p(w | h less its first word)

Below the bigrams comes q(w | v) if the bigram is listed, and else a multiple of the unigram.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from tallygram.runtime.arrays import Floats
from tallygram.training.counting.levels import Level
from tallygram.training.smoothing.class_backoff.features import Describer
from tallygram.training.smoothing.class_backoff.listing import Lister
from tallygram.training.smoothing.class_backoff.network import Network, discounted_share
from tallygram.training.smoothing.method import Estimate, Method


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
