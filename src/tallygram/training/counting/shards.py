"""Deal the positions of a text into shards of about equal size, by the words before them."""

from bisect import bisect_left, bisect_right
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import pairwise

import numpy as np

from tallygram.runtime.arrays import Flags, Ids, Ints, offsets_of
from tallygram.runtime.depot import Depot, Parcel
from tallygram.runtime.jit import kernel, opaque, signed, step, unsigned
from tallygram.runtime.progress import track
from tallygram.runtime.workers import Workers
from tallygram.text.vocabulary import BOS, EOS
from tallygram.training.corpus import windows_at
from tallygram.training.text import Piece, TrainingText

_SAMPLES_PER_SHARD = 128
# A *band* is a sixth of the shards. Its windows are freed once it is counted, so that memory never
# holds all the windows and all the counts at once.
_BANDS = 6

# A *run* has the windows that some of the text gives to one band, and each shard's offset in them.
Run = Parcel[tuple[Ids, Ints]]


@dataclass(frozen=True)
class ShardPlan:
    """Most words' positions lie in one shard. A frequent word is cut into several.

    A cut is a whole context, last word first, and then a position, so that even one context can
    be divided. The shards of a word that is cut hold no other word.
    """

    shards_of_word: Ids  # first and last
    cuts: Ints  # where each shard starts, if within a word; otherwise -1

    def __len__(self) -> int:
        return len(self.cuts)

    @property
    def band_width(self) -> int:
        return -(-len(self) // _BANDS)


def plan_shards(text: TrainingText, order: int, size: int) -> ShardPlan:
    positions = text.frequencies.copy()
    positions[EOS] = 0
    shard_counts = np.where(positions > 1.5 * size, -(-positions // size), 1)
    is_cut = shard_counts > 1
    # Words that are not cut share a shard until their positions add up to `size`.
    nominal_shard = (positions.cumsum() - positions) // size
    starts_shard = is_cut.copy()
    starts_shard[1:] |= is_cut[:-1] | (nominal_shard[1:] != nominal_shard[:-1])
    starts_shard[0] = True
    last = (starts_shard + shard_counts - 1).cumsum() - 1
    cuts = np.full((last[-1] + 1, order), -1)
    if is_cut.any():
        sample = np.concatenate(list(_sample(text, is_cut, order, _SAMPLES_PER_SHARD / size)))
        sample = sample[np.lexsort(sample.T[::-1])]
        words = np.flatnonzero(is_cut)
        starts, ends = np.searchsorted(sample[:, 0], [words, words + 1])
        for word, start, end in zip(words, starts, ends, strict=True):
            chosen = start + (end - start) * np.arange(1, shard_counts[word]) // shard_counts[word]
            cuts[last[word] - shard_counts[word] + 2 : last[word] + 1] = sample[chosen]
    return ShardPlan(np.stack([last - shard_counts + 1, last], axis=1).astype(np.uint32), cuts)


def _sample(text: TrainingText, wanted: Flags, order: int, rate: float) -> Iterator[Ints]:
    """Random positions after the wanted words, in the form of cuts."""
    random, start = np.random.default_rng(0), 0
    for piece in text.pieces:
        own, translation = piece.own_ids.get(), piece.translation.get()
        places = random.choice(len(own), random.binomial(len(own), min(rate, 1)), replace=False)
        places = places[wanted[text.renumbering[translation[own[places]]]]]
        contexts = windows_at(own, places, order - 1)  # <s> has one id everywhere.
        yield np.column_stack([text.renumbering[translation[contexts]], start + places + 1])
        start += len(own)


@step
def _is_before(ids: Ids, i: int, start: int, cut: Ints) -> bool:
    """Whether a position comes before a cut of the word before it."""
    back = i - 1
    for column in range(1, len(cut) - 1):
        back -= ids[back] != BOS
        if ids[back] != cut[column]:
            return bool(ids[back] < cut[column])
    return bool(start + i < cut[-1])


@kernel
def _assign(
    ids: Ids, first: int, start: int, shards_of_word: Ids, cuts: Ints, shard: Ids, sizes: Ints,
    after_cut: Ints,
) -> None:  # fmt: skip
    """Find the shard of each position that predicts a word, and count them into `sizes`.

    Most positions get the one shard of the word before them. Those after a word that is cut are
    set aside in `after_cut`, and then search its cuts. They compare the two earlier words as one
    number, without a branch, and look further back only on a tie.
    """
    count, first = unsigned(0), max(first, 1)
    for i in range(unsigned(first), unsigned(len(ids))):
        own = shards_of_word[ids[i - unsigned(1)]]
        shard[i], after_cut[count] = own[0], i
        count += unsigned(own[0] < own[1])
    # The weights of those two words in that number, or 0 if the order is too low to have them.
    second, third = signed(cuts.shape[1] > 2) << 32, signed(cuts.shape[1] > 3)
    for i in after_cut[:count]:
        back = i - 1 - (ids[unsigned(i - 1)] != BOS)
        key = second * ids[back] + third * ids[back - (ids[back] != BOS)]
        low, span = signed(shard[i]), signed(shards_of_word[ids[i - 1], 1]) - shard[i] + 1
        while span > 1:
            half = span >> 1
            cut = cuts[unsigned(low + half)]
            difference = key - second * cut[1] - third * cut[1 + third]
            if difference == 0:
                difference = -signed(_is_before(ids, i, start, cut))
            low, span = low + (half & opaque(~difference >> 63)), span - half
        shard[i] = low
    for i in range(first, len(ids)):
        sizes[shard[unsigned(i)]] += ids[unsigned(i)] != BOS


@kernel
def _deal(ids: Ids, first: int, shard: Ids, next_row: Ints, windows: Ids) -> None:
    """Write each position's window to its shard's next row."""
    sentence = 0
    for i in range(len(ids)):
        if ids[i] == BOS:
            sentence = i
        if ids[i] == BOS or i < first:
            continue
        row = unsigned(next_row[shard[i]])
        next_row[shard[i]] += 1
        for column in range(windows.shape[1]):
            windows[row, column] = ids[unsigned(max(i - column, sentence))]


def deal_windows(
    pieces: Sequence[Ids], start: int, plan: ShardPlan, lead: int = 0
) -> tuple[Ids, Ints]:
    """The windows of some text that begins at position `start`, and each shard's offset in them.

    The first `lead` tokens are only context: an earlier run has their windows.
    """
    offsets, shards = np.zeros(len(plan) + 1, np.int64), []
    leads = [lead, *[0] * (len(pieces) - 1)]
    for ids, first in zip(pieces, leads, strict=True):
        shards.append(np.empty_like(ids))
        aside = np.empty(len(ids) + 1, np.int64)
        _assign(ids, first, start, plan.shards_of_word, plan.cuts, shards[-1], offsets[1:], aside)
        start += len(ids)
    offsets = offsets.cumsum()
    windows, next_row = np.empty((offsets[-1], plan.cuts.shape[1]), np.uint32), offsets.copy()
    for ids, first, shard in zip(pieces, leads, shards, strict=True):
        _deal(ids, first, shard, next_row, windows)
    return windows, offsets


def _deal_run(
    depot: Depot,
    shared: Parcel[tuple[ShardPlan, Ids]],
    job: tuple[int, int, list[tuple[int, Piece]]],
) -> list[Run]:
    """Deal the positions from start to end, given the pieces that hold them and their starts."""
    (plan, renumbering), (start, end, pieces) = shared.get(), job
    lead = min(start - pieces[0][0], plan.cuts.shape[1])
    start -= lead
    ids = [piece.ids(renumbering, slice(max(start - at, 0), end - at)) for at, piece in pieces]
    windows, offsets = deal_windows(ids, start, plan, lead)
    width = plan.band_width
    bands = (offsets[first : first + width + 1] for first in range(0, len(plan), width))
    return [depot.put((windows[band[0] : band[-1]], band - band[0])) for band in bands]


def deal_text(
    text: TrainingText, plan: ShardPlan, workers: Workers, depot: Depot, size: int
) -> list[Sequence[Run]]:
    """For each band of shards, its windows from each run of `size` tokens."""
    starts = offsets_of(np.array([piece.size for piece in text.pieces])).tolist()
    size = min(size, starts[-1] // workers.count + 1)
    pieces = list(zip(starts, text.pieces, strict=False))
    jobs = [
        (at, at + size, pieces[bisect_right(starts, at) - 1 : bisect_left(starts, at + size)])
        for at in range(0, starts[-1], size)
    ]
    shared = depot.put((plan, text.renumbering))
    runs = list(track("Sorting", workers.map(partial(_deal_run, depot, shared), jobs), len(jobs)))
    depot.release(shared)
    return list(zip(*runs, strict=True))


def windows_of_shards(band: Sequence[Run], numbers: range) -> Iterator[Ids]:
    """The windows of some neighbouring shards. Each run's file is opened once for all of them."""

    def rows(run: Run) -> list[Ids]:
        windows, offsets = run.get()
        bounds = offsets[numbers.start : numbers.stop + 1].tolist()
        own = [windows[start:end] for start, end in pairwise(bounds)]
        return list(map(np.copy, own)) if run.path else own  # Copies let the file close.

    return map(np.concatenate, zip(*map(rows, band), strict=True))
