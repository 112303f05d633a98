"""Relative-entropy pruning (Stolcke, 1998): drop the n-grams whose loss changes the model least."""

from collections.abc import Callable, Iterator
from dataclasses import astuple, dataclass
from functools import partial
from numbers import Integral

import numpy as np

from tallygram.model.backoff import BackoffModel
from tallygram.model.build.builder import as_flat
from tallygram.model.build.links import (
    Family,
    Links,
    log10_backoffs,
    powers_of_ten,
)
from tallygram.model.operations.histories import Histories, stationary_histories
from tallygram.model.operations.size_limit import largest_within
from tallygram.model.predictor import require_distribution
from tallygram.model.stored import StoredModel
from tallygram.model.stores.flat import FlatStore
from tallygram.model.stores.store import chunks
from tallygram.runtime.arrays import Array, Floats32, Ids
from tallygram.runtime.budget import parse_size
from tallygram.runtime.errors import OptionError, option
from tallygram.runtime.jit import kernel, signed
from tallygram.runtime.resources import Workspace
from tallygram.runtime.sorting import nth_smallest

_MOST = float(np.finfo(np.float32).max)


@dataclass(frozen=True)
class Limits:
    threshold: float | None = None
    max_ngrams: int | None = None
    max_size: str | int | None = None

    def check(self, has_vocabulary: bool) -> None:
        threshold, max_ngrams = self.threshold, self.max_ngrams
        if self.given > 1 or not (self.given or has_vocabulary):
            raise OptionError(
                f"give one of {option('threshold')}, {option('max_ngrams')} and "
                f"{option('max_size')}, to say how much to prune. {option('vocabulary')} works "
                "with any of them, or alone."
            )
        if threshold is not None and not 0 <= threshold < np.inf:
            raise OptionError(
                f"{option('threshold')} must be a number from 0 up, such as 1e-7, not {threshold}"
            )
        if max_ngrams is not None and not isinstance(max_ngrams, Integral):
            raise OptionError(f"{option('max_ngrams')} must be a whole number, not {max_ngrams!r}")
        if self.max_size is not None:  # MB has its smaller meaning, so the limit holds for both.
            parse_size("max_size", self.max_size, 1000)

    @property
    def given(self) -> int:
        return sum(limit is not None for limit in astuple(self))


def _entropy_losses(histories: list[Floats32], losses: list[Floats32], family: Family) -> None:
    """For each n-gram, the relative entropy in nats that removing it alone would add."""
    probability, lower = family.probability, family.lower
    unlisted = np.maximum(1.0 - family.sum(lower), 0.0).take(family.context)
    backoff = powers_of_ten(family.log10_backoff).take(family.context)
    leftover = backoff * unlisted
    with np.errstate(all="ignore"):
        new_backoff = (leftover + probability) / (unlisted + lower)
        loss = np.where(
            probability > 0, probability * np.log(probability / (new_backoff * lower)), 0
        )
        loss += np.where(leftover > 0, leftover * np.log(backoff / new_backoff), 0)
        loss *= family.spread(histories)
    losses[family.n][family.rows] = np.where(loss > 0, np.minimum(loss, _MOST), 0)


@kernel
def _pass_down(
    first: int, end: int, first_followers: Ids, suffix: Ids, node: Ids, as_context: Floats32,
    losses: Floats32, context_losses: Floats32, suffix_losses: Floats32,
) -> None:  # fmt: skip
    """Raise each n-gram's loss to that of any longer one that needs it as a context or a suffix.

    `as_context` has what this order's nodes got from the order above. This order passes its own
    losses on to the order below, by node in `context_losses` and by entry in `suffix_losses`.
    """
    if len(node):
        for entry in range(signed(first_followers[first]), signed(first_followers[end])):
            losses[entry] = max(losses[entry], as_context[node[entry]])
    for context in range(first, end):
        for entry in range(signed(first_followers[context]), signed(first_followers[context + 1])):
            context_losses[context] = max(context_losses[context], losses[entry])
            suffix_losses[suffix[entry]] = max(suffix_losses[suffix[entry]], losses[entry])


def _losses(links: Links, histories: Histories) -> list[Floats32]:
    """By entry, for each order above the first."""
    losses = links.by_entry(np.float32)
    links.each_family(partial(_entropy_losses, histories(links), losses))
    as_context = links.by_node(np.float32)
    for n in range(len(losses) - 1, 0, -1):
        links.each_span(
            n - 1, _pass_down, links.orders[n - 1].first_followers, links.suffix[n], links.node[n],
            as_context[n], losses[n], as_context[n - 1], losses[n - 1],
        )  # fmt: skip
    return losses[1:]


def _chunks(arrays: list[Array]) -> Iterator[Array]:
    return (array[rows] for array in arrays for rows in chunks(len(array)))


def _without_cheapest(links: Links, losses: list[Floats32], bar: float, ties: int) -> FlatStore:
    """Drop the n-grams whose loss is below the bar, and the last `ties` of those that are at it.

    The last are the longest, which no shorter n-gram needs.
    """
    kept = links.by_entry(bool)
    is_context = links.by_node(bool)
    backoffs = links.by_node(np.float32)
    kept[0][:] = is_context[0][:] = True
    for own, flags in reversed(list(zip(_chunks(losses), _chunks(kept[1:]), strict=True))):
        flags[:] = own >= np.float32(bar)
        if ties:
            flags[dropped := np.flatnonzero(own == np.float32(bar))[-ties:]] = False
            ties -= len(dropped)

    def reweigh(family: Family) -> None:
        n, contexts, lower, old = family.n, family.contexts, family.lower, family.log10_backoff
        links.mark_nodes(n, family.rows, stays := kept[n][family.rows], is_context)
        leftover = powers_of_ten(old) * np.maximum(1.0 - family.sum(lower), 0.0)
        leftover += family.sum(family.probability * ~stays)
        unlisted = 1.0 - family.sum(lower * stays)
        new = np.where(unlisted == 1, 0.0, log10_backoffs(leftover, unlisted))
        new = np.where(family.sum(~stays) > 0, new, old)
        backoffs[n - 1][contexts] = np.where(is_context[n - 1][contexts], new, 0)

    links.each_family(reweigh)
    return links.copy(kept, [order.log10_probabilities for order in links.orders], backoffs)


def prune(
    model: StoredModel,
    limits: Limits,
    workspace: Workspace,
    file_size: Callable[[BackoffModel], int] | None = None,
    histories: Histories = stationary_histories,
) -> BackoffModel:
    """`file_size` gives the bytes of a model's file, and is needed only for `limits.max_size`."""
    require_distribution(model.is_distribution, "a relative entropy to prune by")
    store, words = model.listed("pruned"), len(model.vocabulary)
    if limits.max_ngrams is not None and limits.max_ngrams < words:
        raise OptionError(
            f"{option('max_ngrams')} must be at least {words:,}, since every word is kept. "
            f"For fewer words, give {option('vocabulary')}."
        )
    links, total = Links(as_flat(store, workspace), workspace), sum(store.counts[1:])
    losses = _losses(links, histories) if model.order > 1 else []

    def pruned(bar: float, ties: int, **limit: float) -> BackoffModel:
        smaller = _without_cheapest(links, losses, bar, ties)
        settings = {**model.settings, "entropy_pruning": limit}
        return BackoffModel(model.vocabulary, smaller, model.tokenizer, settings)

    def keeping(count: int) -> BackoffModel:
        """So many n-grams besides the unigrams."""
        cut = nth_smallest(partial(_chunks, losses), total - count) if count < total else (0.0, 0)
        return pruned(*cut, max_ngrams=words + count)

    if limits.threshold is not None:
        bar = min(float(np.log1p(limits.threshold)), _MOST)
        return pruned(bar, 0, threshold=float(limits.threshold))
    if limits.max_ngrams is not None:
        return keeping(int(limits.max_ngrams) - words)
    assert limits.max_size is not None and file_size is not None
    return largest_within(parse_size("max_size", limits.max_size, 1000), total, keeping, file_size)
