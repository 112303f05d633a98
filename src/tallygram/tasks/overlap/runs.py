"""The runs of tokens in a test's texts, and the documents of a corpus that hold them."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import xxhash

from tallygram.runtime.arrays import Ids, Ints, group_numbers, offsets_of, ranges
from tallygram.runtime.lazy import lazy
from tallygram.text.blocks import Block
from tallygram.text.phrases import Phrases, matchable
from tallygram.text.tokenizers import Tokenizer
from tallygram.text.tokens import Tokens
from tallygram.text.unicode_forms import merged_forms
from tallygram.text.vocabulary import Vocabulary


class _Documents(NamedTuple):
    """A block's tokens with just one marker, </s>, at the end of each document. No run holds it."""

    ids: Ids
    offsets: Ints  # where each document starts, and where one more would
    rows: Ints  # of each document, since a blank row has none

    @staticmethod
    def of(tokens: Tokens, ids: Ids) -> "_Documents":
        is_last = np.diff(tokens.lines, append=-1) != 0
        is_kept = np.ones(len(ids), np.bool_)
        is_kept[tokens.offsets[:-1]], is_kept[tokens.offsets[1:] - 1] = False, is_last
        ends = np.cumsum(np.diff(tokens.offsets) - 2 + is_last)[is_last]
        return _Documents(ids[is_kept], np.append(0, ends), tokens.lines[is_last])


@dataclass(frozen=True)
class Runs:
    """The runs of `length` tokens in each of a test's texts, or the whole of a shorter text."""

    tokenizer: Tokenizer
    vocabulary: Vocabulary
    forms: Ids | None  # one id for each word, if the test writes some in two Unicode forms
    phrases: Phrases
    text_sizes: Ints  # in tokens
    text_offsets: Ints  # where each text's runs start among `phrases`, and where one more's would

    @staticmethod
    def of(
        test: Sequence[Block], counts: Sequence[int], tokenizer: Tokenizer, length: int
    ) -> "Runs":
        """`counts` says how many texts each block has."""
        vocabulary, pieces, used = Vocabulary(), [], 0
        first_texts = offsets_of(np.array(counts))
        starts, sizes = np.zeros((2, first_texts[-1]), np.int64)
        for block, first_text in zip(test, first_texts, strict=False):
            tokens = tokenizer.tokenize(block)
            documents = _Documents.of(tokens, vocabulary.add(*tokens.located))
            starts[first_text + documents.rows] = used + documents.offsets[:-1]
            sizes[first_text + documents.rows] = np.diff(documents.offsets) - 1
            pieces.append(documents.ids)
            used += len(documents.ids)
        words, forms = np.concatenate([np.empty(0, np.uint32), *pieces]), None
        if tokenizer.joins_forms:
            forms = merged_forms(vocabulary, np.zeros(len(vocabulary), np.int64))
            words = forms[words]
        run_sizes = np.minimum(sizes, min(length, used))
        runs = np.where(sizes > 0, sizes - run_sizes + 1, 0)
        phrases = Phrases.of(words, ranges(starts, runs), np.repeat(run_sizes, runs))
        return Runs(tokenizer, vocabulary, forms, phrases, sizes, offsets_of(runs))

    def __len__(self) -> int:
        return len(self.phrases.sizes)

    @lazy
    def digest(self) -> str:
        """Of all that decides what is found."""
        digest = xxhash.xxh3_128(self.tokenizer.name.encode() + self.tokenizer.data)
        digest.update(self.vocabulary.lines)
        for array in (self.phrases.words, self.phrases.starts, self.phrases.sizes):
            digest.update(array.tobytes())
        return digest.hexdigest()

    def _documents(self, block: Block) -> _Documents:
        if self.forms is None:  # `encode` would adapt some tokenizers to the test's words.
            tokens = self.tokenizer.tokenize(block)
            ids = self.vocabulary.look_up(*tokens.located)
        else:
            tokens, ids = self.tokenizer.encode(block, self.vocabulary)
            ids = self.forms[ids]
        return _Documents.of(tokens, matchable(tokens, ids))

    def find(self, block: Block) -> Iterator[tuple[Ints, Ints]]:
        """For each length of run in turn: every occurrence's original run, and its line or item."""
        documents = self._documents(block)
        for places, runs in self.phrases.find(documents.ids):
            yield runs, documents.rows[np.searchsorted(documents.offsets, places, "right") - 1]

    def by_text(self, first_places: Ints, nowhere: int) -> tuple[Ints, Ints]:
        """From each original run's first place: each text's covered tokens, and its first place."""
        places = first_places[self.phrases.originals]
        found = np.flatnonzero(places != nowhere)
        texts = group_numbers(self.text_offsets)[found]
        # A run adds the tokens up to the start of the next that was found.
        distances = np.diff(self.phrases.starts[found], append=len(self.phrases.words))
        added = np.minimum(self.phrases.sizes[found], distances)
        covered = np.bincount(texts, added, len(self.text_sizes)).astype(np.int64)
        firsts = np.full(len(self.text_sizes), nowhere, np.int64)
        np.minimum.at(firsts, texts, places[found])
        return covered, firsts
