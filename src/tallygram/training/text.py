"""A training text of any size, as a vocabulary and word ids."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np

from tallygram.runtime.arrays import Flags, Ids, Ints, locate
from tallygram.runtime.depot import Depot, Parcel
from tallygram.text.vocabulary import BOS, EOS, MARKERS, UNK, Vocabulary, split_lines
from tallygram.training.corpus import Corpus


@dataclass(frozen=True)
class Piece:
    """A block of text, in ids of its own, so that blocks could be read side by side."""

    own_ids: Parcel[Ids]
    translation: Parcel[Ids]  # own id → id in order of first sight
    size: int

    def ids(self, renumbering: Ids, tokens: slice = slice(None)) -> Ids:
        return renumbering.take(self.translation.get()).take(self.own_ids.get()[tokens])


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

    @staticmethod
    def of(corpus: Corpus, vocabulary: Vocabulary) -> "TrainingText":
        return TrainingText.stored([corpus.ids], vocabulary, Depot())

    @staticmethod
    def stored(blocks: Iterable[Ids], vocabulary: Vocabulary, depot: Depot) -> "TrainingText":
        """A text that is already in this vocabulary's ids."""
        same = np.arange(len(vocabulary), dtype=np.uint32)
        translation, pieces, frequencies = depot.put(same), [], np.zeros(len(same), np.int64)
        for ids in filter(len, blocks):
            np.add.at(frequencies, ids, 1)
            pieces.append(Piece(depot.put(ids), translation, len(ids)))
        return TrainingText(frequencies, vocabulary, pieces, same)

    def release(self, depot: Depot) -> None:
        """Free a text that was `stored`."""
        depot.release(*(piece.own_ids for piece in self.pieces), self.pieces[0].translation)

    def each_piece(self) -> Iterator[Ids]:
        return (piece.ids(self.renumbering) for piece in self.pieces)

    def copies_of(self, other: Corpus) -> Ints:
        """For each of its sentences, how many of this text's have the same tokens."""
        wanted, places = np.unique(other.fingerprints(), return_inverse=True)
        copies = np.zeros(len(wanted) + 1, np.int64)  # The last counts all other sentences.
        for ids in self.each_piece():
            np.add.at(copies, locate(wanted, Corpus.of([ids]).fingerprints()), 1)
        return copies[places]

    def contains(self, other: Corpus) -> Flags:
        return self.copies_of(other) > 0

    def restricted(
        self, listed: bytes | None, min_count: int, max_words: int | None, fixed: bytes = b""
    ) -> "TrainingText":
        """Turn words into <unk>: unlisted ones, rare ones, and those past the most frequent.

        `listed` has a word a line. So has `fixed`, whose words are never too rare.
        """
        words, counts = self.vocabulary, self.frequencies
        keep = counts >= min_count
        if listed is not None or fixed:
            words = Vocabulary(words.lines)
            ids = words.add(*split_lines(fixed if listed is None else listed))
            counts = np.pad(counts, (0, len(words) - len(counts)))
            keep = (counts >= min_count) & (listed is None)
            keep[ids] = (counts[ids] >= min_count) | (min_count <= 1 or listed is None)
        keep[: len(MARKERS)] = False
        return self.keeping(words, counts, np.flatnonzero(keep)[:max_words])

    def keeping(self, words: Vocabulary, counts: Ints, kept: Ints) -> "TrainingText":
        """Only the markers and these words, in this order."""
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
        )
