"""Training text in, word ids out. After this, the engine touches no strings."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from tallygram.arrays import Array, Flags, Ids, Ints, Keys, locate, offsets_of
from tallygram.budget import Budget
from tallygram.errors import TallygramError
from tallygram.jit import kernel, unsigned
from tallygram.store import Parcel, Store
from tallygram.text.blocks import BLOCK_BYTES, Block
from tallygram.text.sources import Source
from tallygram.text.tokenizers import Tokenizer, unspaced_share
from tallygram.vocabulary import BOS, EOS, MARKERS, UNK, Vocabulary, as_lines, mix, split_lines
from tallygram.workers import Workers


@kernel
def _hash_sentences(ids: Ids, offsets: Ints, hashes: Keys) -> None:
    for sentence in range(len(hashes)):
        state = unsigned(1)
        for i in range(offsets[sentence], offsets[sentence + 1]):
            state = mix(state + unsigned(ids[i]))
        hashes[sentence] = state


@dataclass(frozen=True)
class Corpus:
    """Sentences as one flat array of ids, each between <s> and </s>."""

    ids: Ids
    offsets: Ints  # where each sentence starts, and where one more would

    @staticmethod
    def of(pieces: Iterable[Ids]) -> "Corpus":
        ids = np.concatenate([np.empty(0, np.uint32), *pieces])
        return Corpus(ids, np.append(np.flatnonzero(ids == BOS), len(ids)))

    def __len__(self) -> int:
        return len(self.offsets) - 1

    def select(self, sentences: Flags) -> "Corpus":
        sizes = np.diff(self.offsets)
        return Corpus(self.ids[np.repeat(sentences, sizes)], offsets_of(sizes[sentences]))

    def fingerprints(self) -> Keys:
        """A 64-bit hash of each sentence."""
        hashes = np.empty(len(self), np.uint64)
        _hash_sentences(self.ids, self.offsets, hashes)
        return hashes


def windows_at(ids: Ids, positions: Array, order: int) -> Ids:
    """A row for each position: its word, the one before, and so on, with <s> repeated."""
    windows = np.empty((len(positions), order), np.uint32)
    for column in range(order):
        windows[:, column] = words = ids[positions]
        positions = positions - (words != BOS)
    return windows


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
    tokenizer: Tokenizer, store: Store, block: Block
) -> tuple[Parcel[Ids], bytes, Ints, float]:
    tokens = tokenizer.tokenize(block)
    words = Vocabulary(room=min(len(tokens.keys) // 4, 1 << 18))
    ids = words.add(*tokens.located)
    counts = np.bincount(ids, minlength=len(words))
    return store.put(ids), words.lines, counts, unspaced_share(block) * len(block.data)


def read_training_text(
    source: Source,
    tokenizer: Tokenizer,
    tokenizer_was_chosen: bool,
    workers: Workers,
    store: Store,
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

    results = workers.map(partial(_read_block, tokenizer, store), blocks())
    for ids, words, block_counts, unspaced_bytes in results:
        translation = vocabulary.add(*split_lines(words))
        if len(counts) < len(vocabulary):
            counts = np.pad(counts, (0, len(vocabulary.table) // 2 + 1 - len(counts)))
        counts[translation] += block_counts
        pieces.append(Piece(ids, store.put(translation), int(block_counts.sum())))
        store.shrink(budget.with_vocabulary(vocabulary).kept)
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


def read_corpus(source: Source, tokenizer: Tokenizer, vocabulary: Vocabulary) -> Iterator[Ids]:
    """Other text in a finished vocabulary's ids, a block at a time."""
    for block in source.blocks():
        yield vocabulary.look_up(*tokenizer.tokenize(block, vocabulary).located)
