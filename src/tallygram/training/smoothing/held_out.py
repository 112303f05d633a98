"""Text to fit free parameters on: --dev, or else a held-out part of the training text."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from tallygram.runtime.arrays import Array, Ids, Ints, locate, offsets_of, ranges
from tallygram.runtime.budget import Budget
from tallygram.runtime.depot import Depot
from tallygram.runtime.errors import TallygramError, option
from tallygram.runtime.lazy import lazy
from tallygram.runtime.workers import Workers
from tallygram.text.vocabulary import BOS, EOS, UNK
from tallygram.training.corpus import Corpus, windows_at
from tallygram.training.counting.counter import count_ngrams
from tallygram.training.counting.counts import NgramCounts, Shard
from tallygram.training.counting.levels import find_windows, following
from tallygram.training.counting.tables import CountedText
from tallygram.training.text import TrainingText

# Fitting sees a bounded sample, so that it is quick and the same under any memory budget.
SAMPLE_TOKENS = 1_500_000
HELD_OUT_TOKENS = 200_000
HELD_OUT_SHARE = 0.1
_PASSAGES = 200
_PASSAGE_TOKENS = 500


@dataclass(frozen=True)
class HeldOut:
    """Held-out tokens, looked up in the counts of a text that lacks them."""

    counts: Array  # c(hw), with a row for each order and a column for each held-out token
    totals: Array  # c(h)
    history: Ints  # how many tokens of its sentence stand before each one, <s> included

    @staticmethod
    def of(counts: NgramCounts, ids: Ids) -> "HeldOut":
        """This is the last use of the counts."""
        counts = replace(counts, is_last_use=True)
        ids = np.where(counts.frequencies[ids] > 0, ids, np.uint32(UNK))
        places, order = np.flatnonzero(ids != BOS), counts.order
        history = places - np.maximum.accumulate(np.arange(len(ids)) * (ids == BOS))[places]
        found, totals = counts.depot.allocate((2, order, len(places)), np.int64)
        found[0], totals[0] = counts.unigrams.counts[ids[places]], counts.unigrams.counts.sum()
        for tokens, looked_up in counts.map("Fitting", partial(_look_up, ids, places)):
            for table, values in zip((found, totals), looked_up, strict=True):
                # A context that is not in this shard gives zeros, and may be in the next.
                table[1:, tokens] = np.maximum(table[1:, tokens], values)
        return HeldOut(found, totals, history)

    def up_to(self, order: int) -> "HeldOut":
        return HeldOut(self.counts[:order], self.totals[:order], self.history)


def _look_up(ids: Ids, places: Ints, shard: Shard) -> tuple[Ints, Array]:
    """The tokens whose previous word belongs to a shard, and their counts and totals there."""
    tokens = following(shard.levels, ids[places - 1])
    found = find_windows(shard.levels, windows_at(ids, places[tokens], len(shard.levels) + 1))
    counts, totals = both = np.empty((2, len(found), len(tokens)), np.int64)
    for n, (level, (context, ngram)) in enumerate(zip(shard.levels, found, strict=True)):
        counts[n] = np.append(level.counts, 0)[ngram]
        totals[n] = np.append(level.sum_by_context(level.counts), 0)[context]
    return tokens, both


@dataclass(frozen=True)
class FittingText:
    """The training text, any --dev text, and the means to count them.

    `held_out` is made only when a method asks for it, and then serves all methods and orders.
    """

    text: TrainingText
    order: int
    workers: Workers
    depot: Depot
    budget: Budget
    dev: Callable[[], Iterable[Ids]] | None = None

    @lazy
    def _dev_sample(self) -> Corpus | None:
        if self.dev is None:
            return None
        pieces = [(self.depot.put(ids), len(ids)) for ids in self.dev()]
        if not (total := sum(size for _, size in pieces)):
            raise TallygramError(
                f"{option('dev')}: the text is empty, so nothing can be fitted on it."
            )
        chosen = sample((ids.get() for ids, _ in pieces), total, HELD_OUT_TOKENS)
        self.depot.release(*(ids for ids, _ in pieces))
        return chosen

    def new_sentences(self, tokens: int) -> Corpus:
        """Up to about this many tokens, in sentences that the rest of the training text lacks.

        Without --dev they are part of the training text, and the caller must use `without`.
        """
        if (dev := self._dev_sample) is not None:
            dev = dev.select(~self.text.contains(dev))
            return sample([dev.ids], len(dev.ids), tokens)
        total = int(self.text.frequencies.sum())
        wanted = min(tokens, int(HELD_OUT_SHARE * total))
        held = sample(self.text.each_piece(), total, wanted, 1 + wanted // _PASSAGE_TOKENS)
        among_held = TrainingText.of(held, self.text.vocabulary).copies_of(held)
        return held.select(self.text.copies_of(held) == among_held)

    def without(self, sentences: Corpus) -> "FittingText":
        """The same, with a copy of the training text that lacks these sentences."""
        unwanted = np.sort(sentences.fingerprints())
        blocks = (Corpus.of([ids]) for ids in self.text.each_piece())
        kept = (block.select(locate(unwanted, block.fingerprints()) < 0).ids for block in blocks)
        return replace(self, text=TrainingText.stored(kept, self.text.vocabulary, self.depot))

    def count(self, prune: Sequence[int]) -> NgramCounts:
        return count_ngrams(self.text, prune, self.workers, self.depot, self.budget)

    @lazy
    def held_out(self) -> HeldOut | None:
        """None if the text is too small or too repetitive to hold anything out."""
        if isinstance(self.text, CountedText) and self._dev_sample:
            return HeldOut.of(self.count([0] * self.order), self._dev_sample.ids)
        rest = sample(self.text.each_piece(), int(self.text.frequencies.sum()), SAMPLE_TOKENS)
        if (dev := self._dev_sample) is None:
            # Whole passages, since neighbouring sentences are more alike than new text is.
            passage = np.arange(len(rest)) * min(_PASSAGES, len(rest)) // len(rest)
            period = round(1 / HELD_OUT_SHARE)
            held = passage % period == min(period, len(rest)) - 1
            dev, rest = rest.select(held), rest.select(~held)
            if not len(rest):
                return None
            dev = dev.select(~TrainingText.of(rest, self.text.vocabulary).contains(dev))
        if not len(dev):
            return None
        text = TrainingText.of(rest, self.text.vocabulary)
        workers = Workers(min(2, self.workers.count))
        counts = count_ngrams(text, [0] * self.order, workers, self.depot, self.budget)
        return HeldOut.of(counts, dev.ids)


def sample(pieces: Iterable[Ids], total: int, wanted: int, passages: int = _PASSAGES) -> Corpus:
    """About `wanted` tokens of whole sentences, in passages spread evenly over a text."""
    if total <= wanted:
        return Corpus.of(pieces)
    period, length = total // passages, wanted // passages
    chosen, start = [], 0
    for ids in pieces:
        offsets = np.append(np.flatnonzero(ids == BOS), len(ids))
        kept = np.flatnonzero((start + offsets[:-1]) % period < length)
        # A sentence far longer than a passage is cut short, or one huge line would be all of it.
        sizes = np.minimum(np.diff(offsets)[kept], wanted + 1)
        chosen.append(ids[ranges(offsets[kept], sizes)])
        chosen[-1][offsets_of(sizes)[1:] - 1] = EOS
        start += len(ids)
    return Corpus.of(chosen)
