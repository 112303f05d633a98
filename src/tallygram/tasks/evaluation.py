"""A model and a text in, scores out. Perplexity is defined here, once."""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, fields
from functools import partial
from math import log2
from typing import Any, NamedTuple, TypeVar

import numpy as np

from tallygram.model.predictor import Predictor
from tallygram.rows.reading.records import Tally
from tallygram.rows.running import require_rows
from tallygram.rows.scheduling import map_blocks
from tallygram.rows.sources import Source
from tallygram.runtime.arrays import Array, Bytes, Flags, Floats, Ids, Ints, Keys
from tallygram.runtime.jit import kernel, unsigned
from tallygram.runtime.lazy import lazy
from tallygram.runtime.workers import Workers
from tallygram.tasks.history import line_starts, score_with_history, source_for
from tallygram.tasks.spelling import DROPPED_BYTE_LOG10, UnknownText, byte_counts, known_token_log10
from tallygram.text.blocks import Block
from tallygram.text.tokens import Tokens
from tallygram.text.vocabulary import UNK, scramble

Result = TypeVar("Result")


class Edges(NamedTuple):
    """Whether each line or item starts a sentence, and whether it ends one."""

    bos: bool = True
    eos: bool = True


WHOLE = Edges()
_NONE = np.empty(0, np.int64)


def perplexity_of(log10_probability: Any, events: Any) -> Any:
    """For numbers or arrays. NaN where there are no events."""
    with np.errstate(all="ignore"):
        return 10.0 ** np.divide(-log10_probability, events)


def bits_of(log10_probability: Any) -> Any:
    return 0.0 - log10_probability * log2(10)


@kernel
def _sum_sentences(
    ids: Ids, keys: Keys, scores: Floats, offsets: Ints, sums: Floats, oov: Ints
) -> np.uint64:
    """Write each sentence's score, with and without unknown words. Return a hash of the tokens."""
    digest = unsigned(0)
    for sentence in range(len(oov)):
        total, known, unknown, fingerprint = 0.0, 0.0, 0, unsigned(0)
        for i in range(unsigned(offsets[sentence]), unsigned(offsets[sentence + 1])):
            total += scores[i]
            known += 0.0 if ids[i] == UNK else scores[i]
            unknown += ids[i] == UNK
            fingerprint = scramble(fingerprint ^ keys[i])
        sums[0, sentence], sums[1, sentence], oov[sentence] = total, known, unknown
        digest += fingerprint
    return digest


@dataclass(frozen=True)
class Units:
    """Totals for each sentence, or for each item or document. NaN where there is no sentence."""

    log10_probability: Floats
    spelled_log10_probability: Floats  # with unknown words spelled, and dropped text charged
    bits: Floats  # a code length: known tokens also pay for the reserve of unknown ones
    words: Ints
    sentences: Ints
    events: Ints  # the tokens that were predicted: words, and ends
    oov: Ints
    text_bytes: Ints  # as written, with one for each space and each end
    token_bytes: Ints  # of all tokens, and of dropped text
    unknown_bytes: Ints  # of unknown tokens, and of dropped text

    @property
    def perplexity(self) -> Floats:
        return np.asarray(perplexity_of(self.log10_probability, self.events))

    @property
    def spelled_perplexity(self) -> Floats:
        return np.asarray(perplexity_of(self.spelled_log10_probability, self.events))

    @property
    def bits_per_byte(self) -> Floats:
        return self.bits / self.text_bytes

    @property
    def mostly_unknown(self) -> Flags:
        return 2 * self.unknown_bytes > self.token_bytes

    @property
    def counts(self) -> dict[str, int]:
        """For `notice_unknown_words`."""
        return {"words": int(self.words.sum()), "oov": int(self.oov.sum())}

    def grouped(self, groups: Ints, count: int) -> "Units":
        is_empty = np.bincount(groups, self.sentences, count) == 0

        def summed(column: Array) -> Array:
            sums = np.bincount(groups, column, count).astype(column.dtype, copy=False)
            return np.where(is_empty, np.nan, sums) if column.dtype.kind == "f" else sums

        return Units(*map(summed, vars(self).values()))

    def columns(self, model: Predictor) -> dict[str, Array]:
        return {
            "log10_probability": self.log10_probability,
            "perplexity": self.perplexity * (1.0 if model.is_distribution else np.nan),
            "words": self.words,
            "oov": self.oov,
        }

    def spelled_columns(self, model: Predictor) -> dict[str, Array]:
        defined = 1.0 if model.is_distribution else np.nan
        lossless = np.nan if model.tokenizer.loses else 1.0
        return {
            "spelled_perplexity": self.spelled_perplexity * defined,
            "bits_per_byte": self.bits_per_byte * (defined * lossless),
        }

    @staticmethod
    def join(parts: Iterable["Units"]) -> "Units":
        empty = Units(
            *(np.empty(0, float if f.type is Floats else np.int64) for f in fields(Units))
        )
        columns = zip(*(vars(part).values() for part in (empty, *parts)), strict=True)
        return Units(*map(np.concatenate, columns))


@dataclass
class Totals:
    """Sums over any amount of text."""

    log10_probability: float = 0.0
    log10_probability_without_oov: float = 0.0
    sum_of_sentence_perplexities: float = 0.0
    sentences: int = 0
    sentences_with_events: int = 0
    events: int = 0
    words: int = 0
    oov: int = 0
    zero_probability_tokens: int = 0
    digest: int = 0
    spelled_log10_probability: float = 0.0
    bits: float = 0.0
    text_bytes: int = 0
    first_zero_probability: dict[str, Any] | None = None

    def add(self, other: "Totals") -> None:
        for name in (each.name for each in fields(self)[:-1]):
            setattr(self, name, getattr(self, name) + getattr(other, name))
        self.first_zero_probability = self.first_zero_probability or other.first_zero_probability


_SUMMED = {each.name for each in fields(Totals)} & {each.name for each in fields(Units)}


@dataclass(frozen=True)
class ScoredBlock:
    block: Block
    tokens: Tokens
    ids: Ids
    scores: Floats  # log10 probability of each token; 0 for one that is not predicted
    matched_orders: Bytes
    unknown: UnknownText
    sentences: Units
    totals: Totals

    @property
    def lines(self) -> Ints:
        """Each sentence's line in its file, or its item, from 1."""
        return self.block.numbers(self.tokens.lines)

    @lazy
    def units(self) -> Units:
        """One for each item if the block has items, and otherwise for each sentence."""
        return self.by_document(self.block.items) if self.block.items else self.sentences

    def by_document(self, count: int) -> Units:
        """One for each of the block's `count` lines or items."""
        return self.sentences.grouped(self.tokens.lines, count)

    @property
    def spelled_scores(self) -> Floats:
        """Like `scores`, but an unknown token pays for its spelling."""
        scores = self.scores.copy()
        scores[self.unknown.places] = self.unknown.scores
        return scores

    @property
    def dropped_scores(self) -> Array | None:
        """The charge for what the tokenizer dropped of each word as written, if it drops any."""
        return None if self.tokens.dropped is None else self.tokens.dropped * DROPPED_BYTE_LOG10


def score_block(model: Predictor, block: Block, edges: Edges = WHOLE) -> ScoredBlock:
    return score_tokens(model, block, *model.tokenizer.encode(block, model.vocabulary), edges)


def score_tokens(
    model: Predictor, block: Block, tokens: Tokens, ids: Ids, edges: Edges = WHOLE
) -> ScoredBlock:
    """For a block that is already tokenized."""
    if model.has_cache:
        scores, matched_orders = score_with_history(model, block, tokens, ids, edges.bos)
    else:
        unseen = _NONE if edges.bos else line_starts(tokens)
        scores, matched_orders = model.score_fragments(ids, unseen)
    model = model.without_cache  # A cache plays no part in spelling unknown words.
    unfinished = _NONE if edges.eos else np.flatnonzero(np.diff(tokens.lines, append=-1))
    scores[tokens.offsets[unfinished + 1] - 1] = 0.0
    count = len(tokens.lines)
    sums, oov = np.empty((2, count)), np.empty(count, np.int64)
    digest = _sum_sentences(ids, tokens.keys, scores, tokens.offsets, sums, oov)
    (log10, known_log10), words = sums, np.diff(tokens.offsets) - 2
    unknown = UnknownText.of(model, tokens, ids, scores, oov)
    spelled_log10 = unknown.added_to(known_log10)
    token_bytes, text_bytes = byte_counts(tokens, model.tokenizer.keeps_spaces)
    events, known_token = words + 1, known_token_log10(model)
    events[unfinished] -= 1
    text_bytes[unfinished] -= 1
    sentences = Units(
        log10_probability=log10,
        spelled_log10_probability=spelled_log10,
        bits=bits_of(spelled_log10 + (events - oov) * known_token),
        words=words,
        sentences=np.ones(count, np.int64),
        events=events,
        oov=oov,
        text_bytes=text_bytes,
        token_bytes=token_bytes + unknown.dropped,
        unknown_bytes=unknown.bytes(),
    )
    totals = Totals(
        log10_probability_without_oov=float(known_log10.sum()),
        sum_of_sentence_perplexities=float(sentences.perplexity[events > 0].sum()),
        sentences_with_events=int(np.count_nonzero(events)),
        digest=int(digest),
        **{name: getattr(sentences, name).sum().item() for name in _SUMMED},
    )
    if totals.log10_probability == -np.inf:
        impossible = np.flatnonzero(scores == -np.inf)
        sentence = np.searchsorted(tokens.offsets, impossible[:1], "right") - 1
        totals.zero_probability_tokens = len(impossible)
        totals.first_zero_probability = {
            "file": block.name,
            "line": int(block.numbers(tokens.lines[sentence])[0]),
            "token": tokens.strings().to_array()[impossible[0]],
        }
    return ScoredBlock(block, tokens, ids, scores, matched_orders, unknown, sentences, totals)


def _score_and(
    model: Predictor, finish: Callable[[ScoredBlock], Result], edges: Edges, block: Block
) -> tuple[int, Result]:
    scored = score_block(model, block, edges)
    return scored.totals.sentences, finish(scored)


def score_source(
    model: Predictor, source: Source, workers: Workers, finish: Callable[[ScoredBlock], Result],
    edges: Edges = WHOLE,
) -> Iterator[Result]:  # fmt: skip
    """Score a text block by block, in flat memory. The workers call `finish` on each block."""
    sentences, task = 0, partial(_score_and, model, finish, edges)
    for count, result in map_blocks(task, source_for(model, source), workers):
        sentences += count
        yield result
    require_rows(source, Tally(Counter(rows=sentences)))
