"""The runs of tokens in a test's items, and the documents of a corpus that hold them."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
import xxhash

from tallygram.rows.reading.records import Rows
from tallygram.runtime.arrays import Ids, Ints, group_numbers, offsets_of, ranges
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
    """Each item's runs of `length` tokens, or the whole of a shorter item."""

    tokenizer: Tokenizer
    vocabulary: Vocabulary
    forms: Ids | None  # one id for each word, if the test writes some in two Unicode forms
    phrases: Phrases
    item_sizes: Ints  # in tokens
    item_offsets: Ints  # where each item's runs start among `phrases`, and where one more's would

    @staticmethod
    def of(test: Sequence[Rows], tokenizer: Tokenizer, length: int) -> "Runs":
        vocabulary, pieces, used = Vocabulary(), [], 0
        first_items = offsets_of(np.array(list(map(len, test))))
        starts, sizes = np.zeros((2, first_items[-1]), np.int64)
        for rows, first_item in zip(test, first_items, strict=False):
            tokens = tokenizer.tokenize(rows.text)
            documents = _Documents.of(tokens, vocabulary.add(*tokens.located))
            starts[first_item + documents.rows] = used + documents.offsets[:-1]
            sizes[first_item + documents.rows] = np.diff(documents.offsets) - 1
            pieces.append(documents.ids)
            used += len(documents.ids)
        words, forms = np.concatenate([np.empty(0, np.uint32), *pieces]), None
        if tokenizer.joins_forms:
            forms = merged_forms(vocabulary, np.zeros(len(vocabulary), np.int64))
            words = forms[words]
        run_sizes = np.minimum(sizes, min(length, used))
        counts = np.where(sizes > 0, sizes - run_sizes + 1, 0)
        phrases = Phrases.of(words, ranges(starts, counts), np.repeat(run_sizes, counts))
        return Runs(tokenizer, vocabulary, forms, phrases, sizes, offsets_of(counts))

    def __len__(self) -> int:
        return len(self.phrases.sizes)

    @cached_property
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

    def find(self, block: Block) -> tuple[Ints, Ints]:
        """Each occurrence's original run and its row of the block. A run's first comes first."""
        documents = self._documents(block)
        places, runs = map(np.concatenate, zip(*self.phrases.find(documents.ids), strict=True))
        return runs, documents.rows[np.searchsorted(documents.offsets, places, "right") - 1]

    def by_item(self, first_places: Ints, nowhere: int) -> tuple[Ints, Ints]:
        """From each original run's first place: each item's covered tokens, and its first place."""
        places = first_places[self.phrases.originals]
        found = np.flatnonzero(places != nowhere)
        items = group_numbers(self.item_offsets)[found]
        # A run adds the tokens up to the start of the next that was found.
        distances = np.diff(self.phrases.starts[found], append=len(self.phrases.words))
        added = np.minimum(self.phrases.sizes[found], distances)
        covered = np.bincount(items, added, len(self.item_sizes)).astype(np.int64)
        firsts = np.full(len(self.item_sizes), nowhere, np.int64)
        np.minimum.at(firsts, items, places[found])
        return covered, firsts
