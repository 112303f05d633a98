"""For a cache, a plain-text file is one document. So each block brings the tokens before it."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import partial
from typing import NamedTuple

import numpy as np

from tallygram.model.cache.votes import REACH
from tallygram.model.predictor import Predictor
from tallygram.rows.reading.records import PlainRows, Rows
from tallygram.rows.sources import Source
from tallygram.runtime.arrays import Bytes, Flags, Floats, Ids, Ints
from tallygram.text.blocks import Block
from tallygram.text.fit import JUDGED_BYTES
from tallygram.text.tokenizers import Tokenizer
from tallygram.text.tokens import Tokens
from tallygram.text.vocabulary import BOS, Vocabulary

_USUAL_TOKEN_BYTES = 7


def line_starts(tokens: Tokens) -> Ints:
    """The place of the first <s> of each line or item."""
    return tokens.offsets[:-1][np.diff(tokens.lines, prepend=-1) != 0]


class History(NamedTuple):
    ids: Ids = np.empty(0, np.uint32)
    starts_line: Flags = np.empty(0, bool)

    def then(self, tokens: Tokens, ids: Ids) -> "History":
        starts_line = np.append(self.starts_line, np.zeros(len(ids), bool))
        starts_line[len(self.ids) + line_starts(tokens)] = True
        return History(np.append(self.ids, ids), starts_line)

    def within_reach(self) -> "History":
        ids = self.ids[-REACH - 1 :].copy()
        ids[:1] = BOS  # as a model expects
        return History(ids, self.starts_line[-REACH - 1 :].copy())


@dataclass(frozen=True, kw_only=True)
class ContinuedBlock(Block):
    history: History


class Continuing:
    """Call it on each block in turn. It tokenizes only their ends, so workers need not wait."""

    def __init__(self, tokenizer: Tokenizer, vocabulary: Vocabulary) -> None:
        self._tokenizer, self._vocabulary = tokenizer, vocabulary
        self._last: ContinuedBlock | None = None

    def __call__(self, block: Block) -> Block:
        if block.items:
            return block
        history = self._after(self._last) if self._last and block.first > 1 else History()
        self._last = ContinuedBlock(**vars(block), history=history)
        return self._last

    def _after(self, block: ContinuedBlock) -> History:
        block.check()  # so that an error names the first bad line, and not one near the end
        size = _USUAL_TOKEN_BYTES * REACH
        while True:
            start = 1 + block.data.rfind(b"\n", 0, max(0, len(block.data) - size))
            end = replace(block, data=block.data[start:], first=block.line_at(start))
            tokens, ids = self._tokenizer.encode(end, self._vocabulary)
            if start == 0 or len(ids) > REACH:
                return block.history.then(tokens, ids).within_reach()
            size = 2 * len(end.data)


def _with_history(
    tokenizer: Tokenizer, vocabulary: Vocabulary, batches: Iterator[Rows]
) -> Iterator[Rows]:
    continued = Continuing(tokenizer, vocabulary)
    for rows in batches:
        if isinstance(rows, PlainRows):
            rows.text = continued(rows.text)
        yield rows


def check_fit(model: Predictor, block: Block) -> None:
    """Refuse a text that a model from another toolkit could not have been meant for."""
    if (suspected := model.tokenizer.suspected) and not block.tokenized:
        start = block.data[:JUDGED_BYTES].replace(b"\0", b"\n")
        suspected.check(start.decode(errors="ignore"), model.vocabulary)


def source_for(model: Predictor, source: Source) -> Source:
    """Check once that the text fits the model, and add any history that the model needs."""
    if model.tokenizer.suspected:
        rows, source = source.peeked()
        if rows is not None:
            check_fit(model, rows.text)
    if not model.has_cache:
        return source
    return source.through(partial(_with_history, model.tokenizer, model.vocabulary))


def score_with_history(
    model: Predictor, block: Block, tokens: Tokens, ids: Ids, bos: bool
) -> tuple[Floats, Bytes]:
    """In a block that brings no history, each line or item is a document."""
    before = block.history if isinstance(block, ContinuedBlock) else None
    whole = (before or History()).then(tokens, ids)
    lines, size = np.flatnonzero(whole.starts_line), len(whole.ids)
    starts = lines if before is None else np.zeros(1, np.int64)
    documents = np.repeat(starts, np.diff(starts, append=size))
    scores, matched = model.score_documents(whole.ids, documents, lines[:0] if bos else lines)
    return scores[size - len(ids) :], matched[size - len(ids) :]
