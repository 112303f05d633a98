"""Sentences as word ids. From here on, the engine touches no strings."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass

import numpy as np

from tallygram.rows.sources import Source
from tallygram.runtime.arrays import Array, Flags, Ids, Ints, Keys, offsets_of
from tallygram.runtime.jit import kernel, unsigned
from tallygram.text.tokenizers import Tokenizer
from tallygram.text.vocabulary import (
    BOS,
    Vocabulary,
    scramble,
)


@kernel
def _hash_sentences(ids: Ids, offsets: Ints, hashes: Keys) -> None:
    for sentence in range(len(hashes)):
        state = unsigned(1)
        for i in range(offsets[sentence], offsets[sentence + 1]):
            state = scramble(state + unsigned(ids[i]))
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


def read_corpus(source: Source, tokenizer: Tokenizer, vocabulary: Vocabulary) -> Iterator[Ids]:
    """Other text in a finished vocabulary's ids, a block at a time."""
    for block in source.blocks():
        yield tokenizer.encode(block, vocabulary)[1]
