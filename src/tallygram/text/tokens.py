"""Sentences of tokens: what every tokenizer gives, and a vocabulary turns into ids."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from tallygram.runtime.arrays import Array, Bytes, Ids, Ints, Keys, offsets_of
from tallygram.runtime.jit import allocating_kernel, kernel, unsigned
from tallygram.text.strings import Strings
from tallygram.text.vocabulary import (
    BOS,
    EOS,
    MARKERS,
    Vocabulary,
    as_lines,
    gather_lines,
    split_lines,
)

_FIRST_WORD = len(MARKERS)
_LARGEST_TABLE = 1 << 22


@kernel
def _renumber(codes: Ids, sizes: Ints, id_of_code: Ids, code_of_id: Ids, ids: Ids) -> int:
    """Write sentences of these sizes between <s> and </s>, numbering codes as they are first seen.

    `id_of_code` starts as zeros. Return the number of ids in use, the markers included.
    """
    read, written, used = 0, 0, _FIRST_WORD
    for size in sizes:
        ids[written], ids[written + size + 1] = BOS, EOS
        for i in range(size):
            code = codes[unsigned(read + i)]
            if id_of_code[code] == 0:
                id_of_code[code], code_of_id[used] = used, code
                used += 1
            ids[unsigned(written + 1 + i)] = id_of_code[code]
        read, written = read + size, written + size + 2
    return used


@allocating_kernel
def _locate(word_keys: Keys, word_spans: Ids, ids: Ids) -> tuple[Keys, Ids]:
    """Each token's key and span, from its word's."""
    keys, spans = np.empty(len(ids), np.uint64), np.empty((len(ids), 2), np.uint32)
    for i, word in enumerate(ids):
        keys[i] = word_keys[word]
        spans[i, 0] = word_spans[word, 0]
        spans[i, 1] = word_spans[word, 1]
    return keys, spans


@dataclass(frozen=True)
class Tokens:
    """Sentences of tokens, each between <s> and </s>. A token is a key and a span of `text`."""

    text: Bytes
    keys: Keys
    spans: Ids
    offsets: Ints  # where each sentence starts, and where one more would
    lines: Ints  # the line or item of each sentence, from 0
    written: "Tokens | None" = None  # the words as written, if a tokenizer rewrote them
    dropped: Ints | None = None  # for each of `written`, the bytes that the tokenizer deleted
    made: Ints | None = None  # for each of `written`, the number of tokens that it became
    numbered: tuple[Vocabulary, Ids] | None = None  # `distinct()`, if they came as numbers

    @staticmethod
    def of_codes(
        codes: Array,
        sizes: Ints,
        spell: Callable[[Ints], bytes],
        lines: Ints,
        written: "Tokens | None" = None,
    ) -> "Tokens":
        """From a tokenizer's own numbers. `spell` is asked for each once, and gives lines."""
        meanings, code_count = None, int(codes.max(initial=0)) + 1
        if code_count > _LARGEST_TABLE:
            meanings, codes = np.unique(codes, return_inverse=True)
            code_count = len(meanings)
        ids = np.empty(len(codes) + 2 * len(sizes), np.uint32)
        code_of_id = np.empty(_FIRST_WORD + code_count, np.uint32)
        id_of_code = np.zeros(code_count, np.uint32)
        used = _renumber(codes.astype(np.uint32, copy=False), sizes, id_of_code, code_of_id, ids)
        seen = code_of_id[_FIRST_WORD:used]
        spelled = spell((seen if meanings is None else meanings[seen]).astype(np.int64))
        text, keys, spans = split_lines(as_lines(MARKERS) + spelled)
        words = Vocabulary(expected=used)
        merged = words.add(text, keys, spans)  # The tokenizer's unknown token is ours.
        numbered = words, ids if len(words) == used else merged.take(ids)
        return Tokens(
            text,
            *_locate(keys, spans, ids),
            offsets_of(sizes + 2),
            lines,
            written,
            numbered=numbered,
        )

    @property
    def located(self) -> tuple[Bytes, Keys, Ids]:
        """What a vocabulary takes."""
        return self.text, self.keys, self.spans

    def lines_of(self, places: Array) -> bytes:
        """These tokens, each followed by a line end. A scanned <s>, </s> or ▁ is empty."""
        return gather_lines(self.text, self.spans[places, 0], self.spans[places, 1])

    def sentence_lines(self) -> bytes:
        """Each sentence as written, followed by a line end."""
        if self.written is not None:
            return self.written.sentence_lines()
        if self.numbered is not None:
            lines = b"\n" + self.lines_of(np.arange(len(self.keys)))
            spaced = lines.replace(b"\n", b" ").replace(b" </s> <s> ", b"\n")
            return spaced[len(b" <s> ") : -len(b" </s> ")] + b"\n" * (len(self.lines) > 0)
        starts, ends = self.spans[self.offsets[:-1], 0], self.spans[self.offsets[1:] - 1, 0]
        return gather_lines(self.text, starts, ends)

    def sentences(self) -> list[str]:
        return self.sentence_lines().decode().split("\n")[:-1]

    def distinct(self) -> tuple[Vocabulary, Ids]:
        """The distinct tokens in order of first sight, and each token's id among them."""
        if self.numbered is not None:
            return self.numbered
        words = Vocabulary(expected=min(len(self.keys) // 4, 1 << 18))
        return words, words.add(*self.located)

    def strings(self) -> Strings:
        """Every token, markers included."""
        distinct, ids = self.distinct()
        return Strings(distinct.words.tolist(), ids)
