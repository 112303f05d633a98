"""Relative-entropy pruning (Stolcke, 1998), with histories weighted by how often they occur.

The usual weight is the product of the model's probabilities for the history's words. Under
Kneser-Ney that misleads, since its short n-grams do not estimate frequencies. We use how often the
history occurs in the model's own output: its stationary distribution.
"""

from collections.abc import Callable
from numbers import Integral

import numpy as np

from tallygram.model.backoff import BackoffModel
from tallygram.model.predictor import require_distribution
from tallygram.model.stores.builder import as_flat
from tallygram.model.stores.links import (
    Links,
    link_ngrams,
    log10_backoffs,
    rewritten,
    unlisted_mass,
)
from tallygram.runtime.arrays import Flags, Floats, sum_by
from tallygram.runtime.errors import OptionError
from tallygram.runtime.progress import track
from tallygram.runtime.workers import Workers
from tallygram.text.vocabulary import BOS, EOS

_ROUNDS = 8

Histories = Callable[[list[Links], list[Floats], Workers], list[Floats]]


def chain_rule_histories(
    linked: list[Links], backoffs: list[Floats], workers: Workers
) -> list[Floats]:
    """For each n-gram below the top order, the product of its words' probabilities."""
    histories = [linked[0].probability.copy()]
    histories[0][BOS] = histories[0][EOS]
    for links in linked[1:-1]:
        histories.append(histories[-1][links.context] * links.probability)
    return histories


def stationary_histories(
    linked: list[Links], backoffs: list[Floats], workers: Workers
) -> list[Floats]:
    """For each n-gram below the top order, the chance that the text so far ends with it."""
    ends_with = chain_rule_histories(linked, backoffs, workers)
    for _ in track("Weighing histories", range(_ROUNDS), _ROUNDS):
        ends_with = _one_word_later(linked, backoffs, ends_with, workers)
    return ends_with


def _one_word_later(
    linked: list[Links], backoffs: list[Floats], ends_with: list[Floats], workers: Workers
) -> list[Floats]:
    def to_suffixes(n: int, values: Floats) -> Floats:
        return sum_by(linked[n].suffix, values, len(linked[n - 1]))

    # The chance that a context is consulted, as the longest or by backing off, times the weights.
    consulted, top = list(ends_with), len(ends_with) - 1
    for n in range(top, 0, -1):
        consulted[n - 1] = ends_with[n - 1] + to_suffixes(
            n, consulted[n] * backoffs[n] - ends_with[n]
        )

    def own_flow(n: int) -> tuple[Floats, Floats]:
        """What an order's n-grams get from their contexts, and what their suffixes so must not."""
        links = linked[n]
        reaching = consulted[n - 1].take(links.context)
        passed_on = (consulted[n - 1] * backoffs[n - 1]).take(links.context)
        return reaching * links.probability, to_suffixes(n, passed_on) * linked[n - 1].probability

    root = 1.0 + (consulted[0] * backoffs[0] - ends_with[0]).sum()
    flows, later = workers.map(own_flow, range(top + 1, 0, -1)), list[Floats]()
    longer, taken = next(flows)
    for n in range(top, -1, -1):
        own, next_taken = next(flows) if n else (root * linked[0].probability, taken)
        longer = np.maximum(own - taken, 0.0) + to_suffixes(n + 1, longer)
        later.insert(0, longer)
        taken = next_taken
    # A sentence's end is the next one's start.
    later[0][BOS] = later[0][EOS]
    total = later[0].sum() - later[0][EOS]
    for links, chances in zip(linked, later, strict=False):
        chances *= (links.word != EOS) / total
    return later


def _entropy_losses(links: Links, below: Links, backoff: Floats, history: Floats) -> Floats:
    """For each n-gram, the relative entropy in nats that removing it alone would add."""
    unlisted = np.maximum(unlisted_mass(links, below), 0.0)[links.context]
    backoff, probability = backoff[links.context], links.probability
    lower, leftover = below.probability[links.suffix], backoff * unlisted
    with np.errstate(all="ignore"):
        new_backoff = (leftover + probability) / (unlisted + lower)
        loss = np.where(
            probability > 0, probability * np.log(probability / (new_backoff * lower)), 0
        )
        loss += np.where(leftover > 0, leftover * np.log(backoff / new_backoff), 0)
        return np.nan_to_num(np.maximum(loss, 0) * history[links.context])


def _survivors(losses: list[Floats], threshold: float | None, room: int) -> list[Flags]:
    if threshold is not None:
        return [loss >= np.log1p(threshold) for loss in losses]
    everything = np.concatenate(losses)
    keep = np.full(len(everything), room > 0)
    if 0 < room < len(everything):
        bar = np.partition(everything, -room)[-room]
        keep = everything > bar
        # Of equals, the shorter ones, which the longer ones need.
        keep[np.flatnonzero(everything == bar)[: room - np.count_nonzero(keep)]] = True
    return np.split(keep, np.cumsum([len(loss) for loss in losses[:-1]], dtype=np.int64))


def prune(
    model: BackoffModel,
    threshold: float | None,
    max_ngrams: int | None,
    workers: Workers,
    histories: Histories = stationary_histories,
) -> BackoffModel:
    check_limits(threshold, max_ngrams)
    require_distribution(model.is_distribution, "a relative entropy to prune by")
    store, words = model.listed("pruned"), len(model.vocabulary)
    if max_ngrams is not None and max_ngrams < words:
        raise OptionError(
            f"--max-ngrams must be at least {words:,}, since every word is kept. "
            "For fewer words, train with --max-vocabulary."
        )
    if model.order == 1:
        return model
    store = as_flat(store, workers)
    linked = link_ngrams(store, workers)
    backoffs = [10.0 ** links.log10_backoff.astype(np.float64) for links in linked[:-1]]
    weights = histories(linked, backoffs, workers)
    orders = range(1, model.order)
    losses = list(
        workers.map(
            lambda n: _entropy_losses(linked[n], linked[n - 1], backoffs[n - 1], weights[n - 1]),
            orders,
        )
    )
    for n in reversed(orders[1:]):  # An n-gram is worth as much as any that needs it.
        np.maximum.at(losses[n - 2], linked[n].context, losses[n - 1])
        np.maximum.at(losses[n - 2], linked[n].suffix, losses[n - 1])
    keep = [np.ones(words, bool), *_survivors(losses, threshold, (max_ngrams or 0) - words)]

    def set_backoffs(n: int) -> None:
        links, above, kept = linked[n], linked[n + 1], keep[n + 1]
        freed = sum_by(above.context, above.probability * ~kept, len(links))
        leftover = backoffs[n] * np.maximum(unlisted_mass(above, links), 0.0) + freed
        unlisted = unlisted_mass(above, links, kept)
        changed = np.where(unlisted == 1, 0.0, log10_backoffs(leftover, unlisted))
        links.log10_backoff[:] = np.where(
            keep[n], np.where(freed > 0, changed, links.log10_backoff), 0
        )

    order = max(2, sum(bool(flags.any()) for flags in keep))
    workers.run(set_backoffs, range(order - 1))
    limit = {"threshold": threshold} if max_ngrams is None else {"max_ngrams": int(max_ngrams)}
    settings = {**model.settings, "entropy_pruning": limit}
    smaller = rewritten(store, linked[:order], keep[:order], workers)
    return BackoffModel(model.vocabulary, smaller, model.tokenizer, settings)


def check_limits(threshold: float | None, max_ngrams: int | None) -> None:
    if (threshold is None) == (max_ngrams is None):
        raise OptionError("give one of --threshold and --max-ngrams")
    if threshold is not None and not 0 <= threshold < np.inf:
        raise OptionError(f"--threshold must be a number from 0 up, such as 1e-7, not {threshold}")
    if max_ngrams is not None and not isinstance(max_ngrams, Integral):
        raise OptionError(f"--max-ngrams must be a whole number, not {max_ngrams!r}")
