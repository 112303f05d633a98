"""Restrict a model to some of its words.

The result is the model given that the next word is one of them: p(w | h) / Z(h), where Z(h) is the
probability of all the kept words after h. That is exactly a backoff model again, whose weights are
backoff(h) * Z(h less its first word) / Z(h).
"""

from functools import partial

import numpy as np

from tallygram.model.backoff import BackoffModel
from tallygram.model.build.builder import as_flat
from tallygram.model.build.copying import copy_of, order_of
from tallygram.model.build.links import (
    Family,
    for_families,
    kept_nodes,
    link_ngrams,
    powers_of_ten,
)
from tallygram.model.predictor import require_distribution
from tallygram.model.stored import StoredModel
from tallygram.runtime.arrays import Flags, Floats32
from tallygram.runtime.errors import TallygramError, notify
from tallygram.runtime.resources import Workspace
from tallygram.text.vocabulary import BOS, MARKERS, MISSING, Vocabulary, split_lines


def _kept_words(vocabulary: Vocabulary, listed: bytes) -> Flags:
    wanted = Vocabulary(listed)
    ids = vocabulary.look_up(*split_lines(wanted.lines), MISSING)
    unknown, count = np.flatnonzero(ids == MISSING), len(wanted) - len(MARKERS)
    if len(unknown) == count:
        raise TallygramError(
            "the model knows none of the listed words. Is --vocabulary spelled as the model's "
            "words are, in the same case?"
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
    store, allocate = model.listed("pruned"), workspace.depot.allocate
    kept = [_kept_words(model.vocabulary, listed)]
    orders = as_flat(store, workspace).orders
    linked = link_ngrams(orders, workspace)
    can_follow = kept[0] & (np.arange(len(kept[0])) != BOS)
    totals = [powers_of_ten(orders[0].log10_probabilities[can_follow]).sum(keepdims=True)]
    unigrams = orders[0].log10_probabilities - can_follow * np.log10(totals[0] or 1.0)
    probabilities, backoffs = [np.minimum(unigrams, 0).astype(np.float32)], list[Floats32]()

    def renormalise(n: int, is_kept: Flags, family: Family) -> None:
        contexts, rows = family.contexts, family.rows
        kept[n][rows] = stays = kept[n - 1].take(linked[n].suffix[rows]) & family.spread(is_kept)
        shorter = totals[n - 1].take(linked[n - 1].shorter[contexts])
        unlisted = np.maximum(shorter - family.sum(family.lower * stays), 0.0)
        total = family.sum(family.probability * stays)
        total += powers_of_ten(family.log10_backoff) * unlisted
        # Without smoothing, every kept word may be impossible here. Then the context says nothing.
        is_possible = total > 0
        totals[n][contexts] = total
        with np.errstate(divide="ignore", invalid="ignore"):
            weights = family.log10_backoff + np.log10(shorter / total)
            scaled = orders[n].log10_probabilities[rows] - np.log10(total).take(family.context)
        backoffs[n - 1][contexts] = np.where(is_possible & (family.sum(stays) > 0), weights, 0)
        lower = probabilities[n - 1].take(linked[n].suffix[rows])
        scaled = np.where(is_possible.take(family.context), scaled, lower)
        probabilities[n][rows] = np.minimum(scaled, 0)

    for n in range(1, len(orders)):
        is_kept = kept_nodes(linked[n - 1], kept[n - 1], workspace)
        kept.append(allocate(len(orders[n]), bool))
        probabilities.append(allocate(len(orders[n]), np.float32))
        totals.append(allocate(len(is_kept), np.float64))
        backoffs.append(allocate(len(is_kept), np.float32))
        for_families(linked[n - 1], linked[n], partial(renormalise, n, is_kept), workspace.workers)
    order = order_of(kept)
    smaller = copy_of(orders[:order], backoffs[: order - 1], workspace, kept, probabilities)
    vocabulary = model.vocabulary.select(np.flatnonzero(kept[0])[len(MARKERS) :])
    settings = {**model.settings, "restricted_from_words": len(model.vocabulary)}
    return BackoffModel(vocabulary, smaller, model.tokenizer, settings)
