"""Set up class backoff: learn without the held-out text, check on it, then use all the counts."""

from typing import cast

import numpy as np

from tallygram.runtime.arrays import Ids
from tallygram.runtime.errors import notify
from tallygram.text.corpus import windows_at
from tallygram.text.vocabulary import BOS
from tallygram.training.smoothing.class_backoff.classes import ClassModel, Clusterings
from tallygram.training.smoothing.class_backoff.descent import fit_network, log_gains
from tallygram.training.smoothing.class_backoff.examples import gather_examples
from tallygram.training.smoothing.class_backoff.features import Describer
from tallygram.training.smoothing.class_backoff.listing import Lister
from tallygram.training.smoothing.class_backoff.method import ClassBackoff
from tallygram.training.smoothing.class_backoff.network import Network
from tallygram.training.smoothing.class_backoff.remainder import Remainder
from tallygram.training.smoothing.discounting import Discounting, kneser_ney
from tallygram.training.smoothing.estimation import unigram_probabilities
from tallygram.training.smoothing.method import Evidence, Method, smoothing

EXTRA_NGRAMS = 0.5
HELD_OUT_NGRAMS = 500_000  # tokens times orders
MIN_TOKENS = 500
_CHECK_EVERY, _CHECK_RUN = 8, 50  # One run of tokens in eight checks the fit and takes no part.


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
    ids = evidence.fitting_text.new_sentences(HELD_OUT_NGRAMS // max(4, counts.order - 1)).ids
    windows = windows_at(ids, np.flatnonzero(ids != BOS), counts.order)
    is_counted = evidence.fitting_text.dev is None
    if len(windows) < MIN_TOKENS or (is_counted and 2 * len(ids) > counts.frequencies.sum()):
        return _instead(plain, "There is too little new held-out text to fit class backoff")

    whole = Remainder.whole(counts)
    rest = Remainder.without(counts, windows) if is_counted else whole
    clusterings = Clusterings.of(rest)
    parts = _parts(evidence, plain, rest, clusterings)
    if (fitted := _fit(rest, *parts, windows)) is None:
        return _instead(plain, "Class backoff shows no gain on held-out text")
    if is_counted:
        parts = _parts(evidence, plain, whole, Clusterings.of(whole, clusterings))
    return ClassBackoff(*parts, *fitted)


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


def _fit(
    text: Remainder, describer: Describer, lister: Lister, windows: Ids
) -> tuple[Network, float] | None:
    """The network and its gain, if that is more than its standard error.

    Unknown words take part like any others, so nothing is won by starving <unk>.
    """
    examples = gather_examples(text, describer, lister, windows)
    is_check = np.arange(len(windows)) // _CHECK_RUN % _CHECK_EVERY == 0
    network = fit_network(examples, np.flatnonzero(~is_check))
    gains = log_gains(examples, network, np.flatnonzero(is_check))
    if not gains.mean() > gains.std() / np.sqrt(len(gains)):
        return None
    return network, float(1 - np.exp(-gains.mean()))
