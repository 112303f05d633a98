"""Restrict a model to some of its words.

The result is the model given that the next word is one of them: p(w | h) / Z(h), where Z(h) is the
probability of all the kept words after h. That is exactly a backoff model again, whose weights are
backoff(h) * Z(h less its first word) / Z(h).
"""

import numpy as np

from tallygram.model.backoff import BackoffModel
from tallygram.model.build.builder import as_flat
from tallygram.model.build.links import (
    Family,
    Links,
    powers_of_ten,
)
from tallygram.model.predictor import require_distribution
from tallygram.model.stored import StoredModel
from tallygram.runtime.arrays import Flags
from tallygram.runtime.errors import TallygramError, notify, option
from tallygram.runtime.resources import Workspace
from tallygram.text.vocabulary import BOS, MARKERS, MISSING, Vocabulary, split_lines


def _kept_words(vocabulary: Vocabulary, listed: bytes) -> Flags:
    wanted = Vocabulary(listed)
    ids = vocabulary.look_up(*split_lines(wanted.lines), MISSING)
    unknown, count = np.flatnonzero(ids == MISSING), len(wanted) - len(MARKERS)
    if len(unknown) == count:
        raise TallygramError(
            f"the model knows none of the listed words. Is {option('vocabulary')} spelled as the "
            "model's words are, in the same case?"
        )
    if len(unknown):
        notify(
            f"{len(unknown):,} of the {count:,} listed words, such as "
            f"{wanted.words[unknown[0]][:80]!r}, are not in the model, and stay unknown."
        )
    kept = np.zeros(len(vocabulary), bool)
    kept[ids[ids != MISSING]] = True
    return kept


def restrict(model: StoredModel, listed: bytes, workspace: Workspace) -> BackoffModel:
    """`listed` has a word a line. The markers are always kept."""
    require_distribution(model.is_distribution, "a distribution over fewer words")
    links = Links(as_flat(model.listed("pruned"), workspace), workspace)
    kept, probabilities = links.by_entry(bool), links.by_entry(np.float32)
    is_context, totals, backoffs = map(links.by_node, (bool, np.float64, np.float32))

    kept[0][:] = _kept_words(model.vocabulary, listed)
    links.mark_nodes(0, slice(None), kept[0], is_context)
    can_follow = kept[0] & (np.arange(len(kept[0])) != BOS)
    unigrams = links.orders[0].log10_probabilities
    totals.insert(0, powers_of_ten(unigrams[can_follow]).sum(keepdims=True))  # Z of no context
    probabilities[0][:] = np.minimum(unigrams - can_follow * np.log10(totals[0] or 1.0), 0)

    def renormalise(family: Family) -> None:
        n, contexts, rows = family.n, family.contexts, family.rows
        kept[n][rows] = stays = kept[n - 1].take(family.suffix) & family.spread(is_context)
        links.mark_nodes(n, rows, stays, is_context)
        shorter = totals[n - 1].take(links.shorter[n - 1][contexts])
        unlisted = np.maximum(shorter - family.sum(family.lower * stays), 0.0)
        total = family.sum(family.probability * stays)
        total += powers_of_ten(family.log10_backoff) * unlisted
        # Without smoothing, every kept word may be impossible here. Then the context says nothing.
        is_possible = total > 0
        totals[n][contexts] = total
        with np.errstate(divide="ignore", invalid="ignore"):
            weights = family.log10_backoff + np.log10(shorter / total)
            scaled = links.orders[n].log10_probabilities[rows] - np.log10(total).take(
                family.context
            )
        backoffs[n - 1][contexts] = np.where(is_possible & (family.sum(stays) > 0), weights, 0)
        lower = probabilities[n - 1].take(family.suffix)
        scaled = np.where(is_possible.take(family.context), scaled, lower)
        probabilities[n][rows] = np.minimum(scaled, 0)

    links.each_family(renormalise)
    smaller = links.copy(kept, probabilities, backoffs)
    vocabulary = model.vocabulary.select(np.flatnonzero(kept[0])[len(MARKERS) :])
    settings = {**model.settings, "restricted_from_words": len(model.vocabulary)}
    return BackoffModel(vocabulary, smaller, model.tokenizer, settings)
