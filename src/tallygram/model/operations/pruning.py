"""Relative-entropy pruning (Stolcke, 1998): drop the n-grams whose loss changes the model least."""

from collections.abc import Callable, Iterator
from dataclasses import astuple, dataclass
from functools import partial
from numbers import Integral

import numpy as np

from tallygram.model.backoff import BackoffModel
from tallygram.model.build.builder import as_flat
from tallygram.model.build.copying import copy_of, order_of
from tallygram.model.build.links import (
    Family,
    Links,
    for_families,
    kept_nodes,
    link_ngrams,
    log10_backoffs,
    powers_of_ten,
)
from tallygram.model.operations.histories import Histories, stationary_histories
from tallygram.model.operations.size_limit import largest_within, parse_file_size
from tallygram.model.predictor import require_distribution
from tallygram.model.stored import StoredModel
from tallygram.model.stores.flat import FlatStore
from tallygram.model.stores.store import CHUNK
from tallygram.runtime.arrays import Array, Flags, Floats32, Ids, read_only
from tallygram.runtime.errors import OptionError
from tallygram.runtime.jit import kernel, signed
from tallygram.runtime.resources import Workspace

_DIGIT_BITS = 16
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
                "give one of --threshold, --max-ngrams and --max-size. "
                "--vocabulary works with any of them, or alone."
            )
        if threshold is not None and not 0 <= threshold < np.inf:
            raise OptionError(
                f"--threshold must be a number from 0 up, such as 1e-7, not {threshold}"
            )
        if max_ngrams is not None and not isinstance(max_ngrams, Integral):
            raise OptionError(f"--max-ngrams must be a whole number, not {max_ngrams!r}")
        if self.max_size is not None:
            parse_file_size(self.max_size)

    @property
    def given(self) -> int:
        return sum(limit is not None for limit in astuple(self))


def _entropy_losses(history: Floats32, losses: Floats32, family: Family) -> None:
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
        loss *= family.spread(history)
    losses[family.rows] = np.where(loss > 0, np.minimum(loss, _MOST), 0)


@kernel
def _pass_down(
    first_followers: Ids, suffix: Ids, node: Ids, as_context: Floats32, losses: Floats32,
    context_losses: Floats32, suffix_losses: Floats32,
) -> None:  # fmt: skip
    """An n-gram is worth as much as any that needs it, as its context or as its suffix."""
    for entry in range(len(node)):
        losses[entry] = max(losses[entry], as_context[node[entry]])
    for context in range(len(first_followers) - 1):
        for entry in range(signed(first_followers[context]), signed(first_followers[context + 1])):
            context_losses[context] = max(context_losses[context], losses[entry])
            suffix_losses[suffix[entry]] = max(suffix_losses[suffix[entry]], losses[entry])


def _losses(linked: list[Links], histories: Histories, workspace: Workspace) -> list[Floats32]:
    """By entry, for each order above the first."""
    weights, allocate = histories(linked, workspace), workspace.depot.allocate
    losses = [allocate(len(links.order), np.float32) for links in linked]
    for n in range(1, len(linked)):
        task = partial(_entropy_losses, weights[n - 1], losses[n])
        for_families(linked[n - 1], linked[n], task, workspace.workers)
    as_context = np.empty(0, np.float32)
    for n in range(len(linked) - 1, 0, -1):
        links, by_context = linked[n], allocate(len(weights.pop()), np.float32)
        starts = read_only(linked[n - 1].order.first_followers)
        _pass_down(
            starts, links.suffix, links.node, as_context, losses[n], by_context, losses[n - 1]
        )
        as_context = by_context
    return losses[1:]


def _chunks(arrays: list[Array]) -> Iterator[Array]:
    return (each[at : at + 8 * CHUNK] for each in arrays for at in range(0, len(each), 8 * CHUNK))


def _bar(losses: list[Floats32], room: int) -> tuple[float, int]:
    """The least of the `room` highest losses, and how many that are equal to it have room.

    They are not negative, so they sort as their bits do. Each pass finds half of the bits.
    """
    found, digits = 0, 1 << _DIGIT_BITS
    for shift in (_DIGIT_BITS, 0):
        counts = np.zeros(digits, np.int64)
        for chunk in _chunks(losses):
            own = (chunk.view(np.uint32) - np.uint32(found)) >> shift
            counts += np.bincount(own[own < digits], minlength=digits)
        from_top = counts[::-1].cumsum()
        digit = digits - 1 - int(from_top.searchsorted(room))
        room -= int(counts[digit + 1 :].sum())
        found |= digit << shift
    return float(np.uint32(found).view(np.float32)), room


class _Ranking:
    """A model's n-grams with their losses, from which models of any size can be cut."""

    def __init__(self, store: FlatStore, histories: Histories, workspace: Workspace) -> None:
        self._workspace, self._linked = workspace, link_ngrams(store.orders, workspace)
        self._losses = _losses(self._linked, histories, workspace) if store.orders[1:] else []
        self.count = sum(store.counts[1:])

    def best(self, room: int) -> FlatStore:
        """With so many n-grams above the unigrams."""
        room = min(room, self.count)
        return self.above(*_bar(self._losses, room)) if room else self.above(np.inf, 0)

    def above(self, bar: float, equals: int) -> FlatStore:
        """Of the n-grams that are at the bar, the shorter come first: the longer need them."""
        allocate, linked = self._workspace.depot.allocate, self._linked
        kept = [allocate(len(losses), bool) for losses in self._losses]
        for losses, flags in zip(_chunks(self._losses), _chunks(kept), strict=True):
            flags[:] = losses > np.float32(bar)
            flags[at_bar := np.flatnonzero(losses == np.float32(bar))[:equals]] = True
            equals -= len(at_bar)
        kept.insert(0, np.ones(len(linked[0].order), bool))
        order = order_of(kept)
        backoffs = [self._backoffs(n, kept[n], kept[n + 1]) for n in range(order - 1)]
        orders = [links.order for links in linked[:order]]
        return copy_of(orders, backoffs, self._workspace, kept[:order])

    def _backoffs(self, n: int, kept_contexts: Flags, kept: Flags) -> Floats32:
        below, links = self._linked[n : n + 2]
        is_kept = kept_nodes(below, kept_contexts, self._workspace)
        backoffs = self._workspace.depot.allocate(len(is_kept), np.float32)

        def reweigh(family: Family) -> None:
            stays, lower, old = kept[family.rows], family.lower, family.log10_backoff
            leftover = powers_of_ten(old) * np.maximum(1.0 - family.sum(lower), 0.0)
            leftover += family.sum(family.probability * ~stays)
            unlisted = 1.0 - family.sum(lower * stays)
            new = np.where(unlisted == 1, 0.0, log10_backoffs(leftover, unlisted))
            new = np.where(family.sum(~stays) > 0, new, old)
            backoffs[family.contexts] = np.where(is_kept[family.contexts], new, 0)

        for_families(below, links, reweigh, self._workspace.workers)
        return backoffs


def prune(
    model: StoredModel,
    limits: Limits,
    workspace: Workspace,
    file_size: Callable[[BackoffModel], int] | None = None,
    histories: Histories = stationary_histories,
) -> BackoffModel:
    """`file_size` is needed for a limit on that."""
    require_distribution(model.is_distribution, "a relative entropy to prune by")
    store, words = model.listed("pruned"), len(model.vocabulary)
    if limits.max_ngrams is not None and limits.max_ngrams < words:
        raise OptionError(
            f"--max-ngrams must be at least {words:,}, since every word is kept. "
            "For fewer words, give --vocabulary."
        )
    ranking = _Ranking(as_flat(store, workspace), histories, workspace)

    def with_store(smaller: FlatStore, **limit: float) -> BackoffModel:
        settings = {**model.settings, "entropy_pruning": limit}
        return BackoffModel(model.vocabulary, smaller, model.tokenizer, settings)

    def with_room(room: int) -> BackoffModel:
        return with_store(ranking.best(room), max_ngrams=words + room)

    if limits.threshold is not None:
        bar = min(float(np.log1p(limits.threshold)), _MOST)
        return with_store(ranking.above(bar, ranking.count), threshold=float(limits.threshold))
    if limits.max_ngrams is not None:
        return with_room(int(limits.max_ngrams) - words)
    assert limits.max_size is not None and file_size is not None
    return largest_within(parse_file_size(limits.max_size), ranking.count, with_room, file_size)
