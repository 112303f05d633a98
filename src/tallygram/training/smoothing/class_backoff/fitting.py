"""Set up class backoff: learn without the held-out text, check on it, then use all the counts."""

from dataclasses import dataclass
from typing import cast

import numpy as np

from tallygram.runtime.arrays import Ids
from tallygram.runtime.errors import notify
from tallygram.text.vocabulary import BOS
from tallygram.training.corpus import Corpus, windows_at
from tallygram.training.smoothing.ascent import proven_gain, to_fit_and_to_check
from tallygram.training.smoothing.class_backoff.classes import ClassModel, Clusterings
from tallygram.training.smoothing.class_backoff.descent import fit_network, log_gains
from tallygram.training.smoothing.class_backoff.examples import gather_examples
from tallygram.training.smoothing.class_backoff.features import Describer
from tallygram.training.smoothing.class_backoff.listing import Lister
from tallygram.training.smoothing.class_backoff.method import ClassBackoff
from tallygram.training.smoothing.class_backoff.remainder import Remainder
from tallygram.training.smoothing.discounting import Discounting, kneser_ney
from tallygram.training.smoothing.method import Evidence, Method, smoothing, unigram_probabilities

EXTRA_NGRAMS = 0.5
HELD_OUT_NGRAMS = 500_000  # tokens times orders
MIN_TOKENS = 500


@smoothing(
    "p(w | h) = (a(h w) − D(h w)) / Σ a(h ·) + γ(h) p(w | h′)",
    "Kneser-Ney with a fitted discount for each n-gram. Bigrams back off to word classes.",
    parameters=("extra_ngrams",),
    fitted=True,
    grid="named",
)
def class_backoff(evidence: Evidence) -> Method:
    counts, plain = evidence.counts, cast(Discounting, kneser_ney.set_up(evidence))
    if counts.order == 1:
        return _instead(plain, "Order 1 has no context to back off from")
    if (held_out := held_out_sentences(evidence)) is None:
        return _instead(plain, "There is too little new held-out text to fit class backoff")
    is_counted, windows = evidence.fitting_text.dev is None, windows_of(held_out.ids, counts.order)
    rest = Remainder.without(counts, windows) if is_counted else Remainder.whole(counts)
    if (fit := Fit.of(evidence, plain, rest, windows)) is None:
        return _instead(plain, "Class backoff shows no gain on held-out text")
    return fit.on_all(evidence, plain) if is_counted else fit.method


def held_out_sentences(evidence: Evidence) -> Corpus | None:
    """None if they are too few, or would leave too little."""
    counts, text = evidence.counts, evidence.fitting_text
    held_out = text.new_sentences(HELD_OUT_NGRAMS // max(4, counts.order - 1))
    is_most = text.dev is None and 2 * len(held_out.ids) > counts.frequencies.sum()
    return None if is_most or len(held_out.ids) - len(held_out) < MIN_TOKENS else held_out


def windows_of(ids: Ids, order: int) -> Ids:
    return windows_at(ids, np.flatnonzero(ids != BOS), order)


def _instead(plain: Discounting, reason: str) -> Method:
    notify(f"{reason}: using Kneser-Ney.")
    return plain


def _parts(
    evidence: Evidence, plain: Discounting, text: Remainder, clusterings: Clusterings
) -> tuple[Describer, Lister]:
    counts, share = text.counts, evidence.parameters.extra_ngrams
    unigrams = unigram_probabilities(counts, plain, len(counts.vocabulary))
    wanted = int((EXTRA_NGRAMS if share is None else share) * counts.survey.ngrams.sum())
    lister = Lister(ClassModel.of(clusterings, unigrams), unigrams)
    if not counts.prune[1]:  # Where seen bigrams are dropped, unseen ones have no place.
        lister = lister.choosing(text, wanted)
    return Describer.of(plain, counts.unigrams, unigrams), lister


@dataclass(frozen=True)
class Fit:
    """Class backoff on a text that lacks the held-out sentences."""

    method: ClassBackoff
    clusterings: Clusterings

    @staticmethod
    def of(evidence: Evidence, plain: Discounting, text: Remainder, windows: Ids) -> "Fit | None":
        """Unknown words take part like any others, so nothing is won by starving <unk>."""
        clusterings = Clusterings.of(text)
        parts = _parts(evidence, plain, text, clusterings)
        examples = gather_examples(text, *parts, windows)
        to_fit, to_check = to_fit_and_to_check(len(windows))
        network = fit_network(examples, to_fit)
        gain = proven_gain(log_gains(examples, network, to_check))
        return None if gain is None else Fit(ClassBackoff(*parts, network, gain), clusterings)

    def on_all(self, evidence: Evidence, plain: Discounting) -> ClassBackoff:
        whole = Remainder.whole(evidence.counts)
        parts = _parts(evidence, plain, whole, Clusterings.of(whole, self.clusterings))
        return ClassBackoff(*parts, self.method.network, self.method.held_out_gain)
