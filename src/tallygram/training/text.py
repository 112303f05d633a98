"""A training text of any size in, its vocabulary and its word ids out."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from tallygram.runtime.arrays import Flags, Ids, Ints, locate
from tallygram.runtime.budget import Budget
from tallygram.runtime.depot import Depot, Parcel
from tallygram.runtime.errors import TallygramError
from tallygram.runtime.workers import Workers
from tallygram.text.blocks import BLOCK_BYTES, Block
from tallygram.text.corpus import Corpus
from tallygram.text.reading.sources import Source
from tallygram.text.tokenizers import Tokenizer, unspaced_share
from tallygram.text.vocabulary import (
    BOS,
    EOS,
    MARKERS,
    UNK,
    Vocabulary,
    as_lines,
    split_lines,
)


@dataclass(frozen=True)
class Piece:
    """A block of text, in ids of its own, so that blocks could be read side by side."""

    own_ids: Parcel[Ids]
    translation: Parcel[Ids]  # own id → id in order of first sight
    size: int

    def ids(self, renumbering: Ids) -> Ids:
        return renumbering.take(self.translation.get()).take(self.own_ids.get())


@dataclass(frozen=True)
class WordCounts:
    frequencies: Ints  # by id, the markers included

    @property
    def sentences(self) -> int:
        return int(self.frequencies[BOS])

    @property
    def words(self) -> int:
        return int(self.frequencies.sum()) - 2 * self.sentences


@dataclass(frozen=True)
class TrainingText(WordCounts):
    """A corpus of any size. Frequent words have low ids."""

    vocabulary: Vocabulary
    pieces: Sequence[Piece]
    renumbering: Ids  # id in order of first sight → id in `vocabulary`
    unknown_types: int = 0  # how many distinct words became <unk>

    @staticmethod
    def of(corpus: Corpus, vocabulary: Vocabulary) -> "TrainingText":
        same = np.arange(len(vocabulary), dtype=np.uint32)
        piece = Piece(Parcel.of(corpus.ids), Parcel.of(same), len(corpus.ids))
        return TrainingText(np.bincount(corpus.ids, minlength=len(same)), vocabulary, [piece], same)

    def each_piece(self) -> Iterator[Ids]:
        return (piece.ids(self.renumbering) for piece in self.pieces)

    def contains(self, other: Corpus) -> Flags:
        """For each of its sentences, whether this text has one with the same tokens."""
        wanted, places = np.unique(other.fingerprints(), return_inverse=True)
        found = np.zeros(len(wanted) + 1, bool)
        for ids in self.each_piece():
            found[locate(wanted, Corpus.of([ids]).fingerprints())] = True
        return found[places]

    def restricted(
        self, listed: Sequence[str] | None, min_count: int, max_words: int | None
    ) -> "TrainingText":
        """Turn words into <unk>: unlisted ones, rare ones, and those past the most frequent."""
        words, counts = self.vocabulary, self.frequencies
        keep = counts >= min_count
        if listed is not None:
            words = Vocabulary(words.lines, len(listed))
            ids = words.add(*split_lines(as_lines(listed)))
            counts = np.pad(counts, (0, len(words) - len(counts)))
            keep = np.zeros(len(words), bool)
            keep[ids] = (counts[ids] >= min_count) | (min_count <= 1)
        keep[: len(MARKERS)] = False
        return self._keeping(words, counts, np.flatnonzero(keep)[:max_words])

    def _keeping(self, words: Vocabulary, counts: Ints, kept: Ints) -> "TrainingText":
        new_ids = np.full(len(words), UNK, np.uint32)
        new_ids[[BOS, EOS]] = BOS, EOS
        new_ids[kept] = np.arange(len(kept)) + len(MARKERS)
        frequencies = np.concatenate([counts[: len(MARKERS)], counts[kept]])
        frequencies[UNK] = counts[new_ids == UNK].sum()
        return replace(
            self,
            vocabulary=words.select(kept),
            frequencies=frequencies,
            renumbering=new_ids[self.renumbering],
            unknown_types=int(np.count_nonzero(counts[new_ids == UNK])),
        )


def _read_block(
    tokenizer: Tokenizer, depot: Depot, block: Block
) -> tuple[Parcel[Ids], bytes, Ints, float]:
    tokens = tokenizer.tokenize(block)
    words = Vocabulary(room=min(len(tokens.keys) // 4, 1 << 18))
    ids = words.add(*tokens.located)
    counts = np.bincount(ids, minlength=len(words))
    return depot.put(ids), words.lines, counts, unspaced_share(block) * len(block.data)


def read_training_text(
    source: Source,
    tokenizer: Tokenizer,
    tokenizer_was_chosen: bool,
    workers: Workers,
    depot: Depot,
    budget: Budget,
) -> TrainingText:
    vocabulary, counts, pieces = Vocabulary(), np.zeros(0, np.int64), []
    bytes_read, unspaced = 0, 0.0

    def blocks() -> Iterator[Block]:
        nonlocal bytes_read
        for block in source.blocks():
            bytes_read += len(block.data)
            if len(block.data) > 8 * BLOCK_BYTES:
                budget.check_line(f"{block.name}, line {block.first}", len(block.data))
            yield block

    def check_spacing() -> None:
        if not tokenizer_was_chosen and unspaced > 0.3 * bytes_read:
            raise TallygramError(
                f"{source.name} looks like Chinese or Japanese without spaces, so each sentence "
                "would be one word.\nChoose --tokenizer chars (each character), jieba (Chinese "
                f"words) or sentencepiece:FILE, or insist with --tokenizer {tokenizer.name}."
            )

    results = workers.map(partial(_read_block, tokenizer, depot), blocks())
    for ids, words, block_counts, unspaced_bytes in results:
        translation = vocabulary.add(*split_lines(words))
        if len(counts) < len(vocabulary):
            counts = np.pad(counts, (0, len(vocabulary.table) // 2 + 1 - len(counts)))
        counts[translation] += block_counts
        pieces.append(Piece(ids, depot.put(translation), int(block_counts.sum())))
        depot.shrink(budget.with_vocabulary(len(vocabulary), len(vocabulary.text)).kept)
        unspaced += unspaced_bytes
        if bytes_read > 1 << 25:
            check_spacing()
    check_spacing()
    counts = counts[: len(vocabulary)]
    if not len(counts) or counts.sum() == 2 * counts[BOS]:
        raise TallygramError(
            f"{source.name}: empty, or without a single word. Nothing to train on."
        )
    text = TrainingText(counts, vocabulary, pieces, np.arange(len(counts), dtype=np.uint32))
    by_frequency = np.argsort(-counts[len(MARKERS) :], kind="stable") + len(MARKERS)
    return text._keeping(vocabulary, counts, by_frequency)
