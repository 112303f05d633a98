"""Set up class backoff: learn without the held-out text, check on it, then use all the counts."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from typing import NamedTuple, cast

import numpy as np

from tallygram.runtime.arrays import Ints
from tallygram.runtime.errors import notify
from tallygram.text.vocabulary import BOS
from tallygram.training.corpus import Corpus, windows_at
from tallygram.training.smoothing.ascent import proven_gain, to_fit_and_to_check
from tallygram.training.smoothing.class_backoff.descent import fit_network, gather_table, log_gains
from tallygram.training.smoothing.class_backoff.exchange import Graph, cluster, words_to_cluster
from tallygram.training.smoothing.class_backoff.listing import (
    CLASS_COUNTS,
    PASSES,
    ClassModel,
    Lister,
)
from tallygram.training.smoothing.class_backoff.method import ClassBackoff, Describer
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
    plain = cast(Discounting, kneser_ney.set_up(evidence))
    if evidence.counts.order == 1:
        return use_instead(plain, "Order 1 has no context to back off from")
    if (held_out := held_out_sentences(evidence)) is None:
        return use_instead(plain, "There is too little new held-out text to fit class backoff")
    with without(evidence, held_out) as rest:
        # As many unseen bigrams are listed as the whole text will get.
        counts = replace(rest.counts, survey=evidence.counts.survey)
        fit = Fit.of(replace(rest, counts=counts), plain, held_out)
        if rest is not evidence:
            counts.depot.release(*(shard.levels for shard in counts.shards))
    if fit is None:
        return use_instead(plain, "Class backoff shows no gain on held-out text")
    return fit.method if rest is evidence else fit.on_all(evidence, plain)


def use_instead(method: Method, reason: str) -> Method:
    notify(
        f"{reason}: using {'class backoff' if isinstance(method, ClassBackoff) else 'Kneser-Ney'}."
    )
    return method


def held_out_sentences(evidence: Evidence) -> Corpus | None:
    """None if they are too few, or would leave too little."""
    counts, text = evidence.counts, evidence.fitting_text
    held_out = text.new_sentences(HELD_OUT_NGRAMS // max(4, counts.order - 1))
    is_most = text.dev is None and 2 * len(held_out.ids) > counts.frequencies.sum()
    return None if is_most or len(held_out.ids) - len(held_out) < MIN_TOKENS else held_out


@contextmanager
def without(evidence: Evidence, held_out: Corpus) -> Iterator[Evidence]:
    """The text counted again without the held-out sentences, unless they come from --dev.

    Discounts and weights depend on the size of the text, so a sample of it would not do.
    """
    if evidence.fitting_text.dev is not None:
        yield evidence
        return
    rest = evidence.fitting_text.without(held_out)
    yield Evidence(rest.count(evidence.counts.prune), evidence.parameters, rest)
    rest.text.release(rest.depot)


def _prepare(
    evidence: Evidence, plain: Discounting, earlier: Sequence[Ints] = ()
) -> tuple[Describer, Lister, list[Ints]]:
    """All of the method but its network, and the clusterings that it is based on."""
    counts, share = evidence.counts, evidence.parameters.extra_ngrams
    words = len(earlier[0]) - 1 if earlier else words_to_cluster(counts.unigrams.predecessors)
    graph = Graph.of(counts, words)
    clusterings = cluster(graph, CLASS_COUNTS, PASSES, earlier, counts.workers)
    unigrams = unigram_probabilities(counts, plain, len(counts.vocabulary))
    lister = Lister(ClassModel.of(graph, clusterings, unigrams), unigrams)
    del graph
    if not counts.prune[1]:  # Where seen bigrams are dropped, unseen ones have no place.
        wanted = (EXTRA_NGRAMS if share is None else share) * counts.survey.ngrams.sum()
        lister = lister.choosing(counts, int(wanted))
    return Describer.of(plain, counts.unigrams, unigrams), lister, clusterings


class Fit(NamedTuple):
    """Class backoff on a text that lacks the held-out sentences."""

    method: ClassBackoff
    clusterings: list[Ints]

    @staticmethod
    def of(evidence: Evidence, plain: Discounting, held_out: Corpus) -> "Fit | None":
        """None if it shows no gain.

        Unknown words count like any others, so the fit cannot gain by taking mass from <unk>.
        """
        windows = windows_at(
            held_out.ids, np.flatnonzero(held_out.ids != BOS), evidence.counts.order
        )
        describer, lister, clusterings = _prepare(evidence, plain)
        table = gather_table(evidence.counts, describer, lister, windows)
        to_fit, to_check = to_fit_and_to_check(len(windows))
        network = fit_network(table, to_fit)
        if (gain := proven_gain(log_gains(table, network, to_check))) is None:
            return None
        return Fit(ClassBackoff(describer, lister, network, gain), clusterings)

    def on_all(self, evidence: Evidence, plain: Discounting) -> ClassBackoff:
        describer, lister, _ = _prepare(evidence, plain, self.clusterings)
        return replace(self.method, describer=describer, lister=lister)
