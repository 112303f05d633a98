"""Text to fit free parameters on: --dev, or else a held-out part of the training text."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from tallygram.runtime.arrays import Floats, Ids, Ints, locate
from tallygram.runtime.depot import Depot
from tallygram.runtime.errors import TallygramError
from tallygram.runtime.workers import Workers
from tallygram.text.corpus import Corpus, windows_at
from tallygram.text.vocabulary import BOS, UNK
from tallygram.training.counting.counter import count_ngrams
from tallygram.training.counting.counts import NgramCounts
from tallygram.training.counting.levels import Level, find_windows
from tallygram.training.text import TrainingText

# Fitting sees a bounded sample, so that it is quick and the same under any memory budget.
SAMPLE_TOKENS = 1_500_000
HELD_OUT_TOKENS = 200_000
HELD_OUT_SHARE = 0.1
_STRETCHES = 200
_STRETCH_TOKENS = 500


@dataclass(frozen=True)
class HeldOut:
    """Counts of one text, and the tokens of another looked up in them."""

    counts: NgramCounts
    levels: list[Level]  # from the unigrams up
    windows: Ids  # a row for each held-out token: the token, the one before, and so on
    found: list[tuple[Ints, Ints]]  # for each level, each token's context and n-gram there, or -1

    @cached_property
    def token_counts(self) -> tuple[Floats, Floats]:
        """c(hw) and c(h), with a row for each order and a column for each held-out token."""
        counts, totals = np.empty((2, len(self.levels), len(self.windows)))
        for n, (level, (context, ngram)) in enumerate(zip(self.levels, self.found, strict=True)):
            counts[n] = np.append(level.counts, 0)[ngram]
            totals[n] = np.append(level.sum_by_context(level.counts), 0)[context]
        return counts, totals

    def up_to(self, order: int) -> "HeldOut":
        levels = [*self.levels[: order - 1], self.levels[order - 1].as_top()]
        return HeldOut(
            self.counts.up_to(order), levels, self.windows[:, :order], self.found[:order]
        )


@dataclass(frozen=True)
class FittingText:
    """Splits and counts only when a method asks, and once for all methods and orders."""

    text: TrainingText
    order: int
    workers: Workers
    dev: Callable[[], Iterable[Ids]] | None = None

    @cached_property
    def _dev_sample(self) -> Corpus | None:
        if self.dev is None:
            return None
        whole = Corpus.of(self.dev())
        if not len(whole):
            raise TallygramError("--dev: the text is empty, so nothing can be fitted on it.")
        return sample([whole.ids], len(whole.ids), HELD_OUT_TOKENS)

    def new_sentences(self, tokens: int) -> Corpus:
        """Up to about this many tokens, in sentences that the rest of the training text lacks.

        Without --dev they are part of the training text, and the caller must uncount them.
        """
        if (dev := self._dev_sample) is not None:
            dev = dev.select(~self.text.contains(dev))
            return sample([dev.ids], len(dev.ids), tokens)
        total = int(self.text.frequencies.sum())
        wanted = min(tokens, int(HELD_OUT_SHARE * total))
        held = sample(self.text.each_piece(), total, wanted, 1 + wanted // _STRETCH_TOKENS)
        distinct, places, copies = np.unique(
            held.fingerprints(), return_inverse=True, return_counts=True
        )
        for ids in self.text.each_piece():
            found = locate(distinct, Corpus.of([ids]).fingerprints())
            np.subtract.at(copies, found[found >= 0], 1)
        return held.select(copies[places] == 0)

    @cached_property
    def held_out(self) -> HeldOut | None:
        """None if the text is too small or too repetitive to hold anything out."""
        rest = sample(self.text.each_piece(), int(self.text.frequencies.sum()), SAMPLE_TOKENS)
        if (dev := self._dev_sample) is None:
            # Whole stretches, since neighbouring sentences are more alike than new text is.
            stretch = np.arange(len(rest)) * min(_STRETCHES, len(rest)) // len(rest)
            period = round(1 / HELD_OUT_SHARE)
            held = stretch % period == min(period, len(rest)) - 1
            dev, rest = rest.select(held), rest.select(~held)
            if not len(rest):
                return None
            dev = dev.select(~TrainingText.of(rest, self.text.vocabulary).contains(dev))
        if not len(dev):
            return None
        text = TrainingText.of(rest, self.text.vocabulary)
        counts = count_ngrams(text, [0] * self.order, Workers(min(2, self.workers.count)), Depot())
        ids = np.where(text.frequencies[dev.ids] > 0, dev.ids, np.uint32(UNK))
        windows = windows_at(ids, np.flatnonzero(ids != BOS), self.order)
        levels = counts.whole()
        return HeldOut(counts, levels, windows, find_windows(levels, windows))


def sample(pieces: Iterable[Ids], total: int, wanted: int, stretches: int = _STRETCHES) -> Corpus:
    """About `wanted` tokens of whole sentences, in stretches spread evenly over a text."""
    if total <= wanted:
        return Corpus.of(pieces)
    period, length = total // stretches, wanted // stretches
    chosen, start = [], 0
    for ids in pieces:
        piece = Corpus.of([ids])
        kept = piece.select((start + piece.offsets[:-1]) % period < length)
        # A sentence far longer than a stretch is cut short, or one huge line would be all of it.
        places = np.arange(len(kept.ids)) - np.repeat(kept.offsets[:-1], np.diff(kept.offsets))
        is_last = np.isin(np.arange(len(kept.ids)), kept.offsets[1:] - 1)
        chosen.append(kept.ids[(places < wanted) | is_last])
        start += len(ids)
    return Corpus.of(chosen)
