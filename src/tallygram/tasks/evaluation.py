"""A model and a text in, scores out. Perplexity is defined here, once."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, fields
from functools import cached_property, partial
from math import log2
from typing import Any, TypeVar

import numpy as np
import xxhash

from tallygram.model.predictor import Predictor, require_distribution
from tallygram.runtime.arrays import Array, Bytes, Flags, Floats, Ids, Ints, Keys
from tallygram.runtime.display import html_table
from tallygram.runtime.errors import TallygramError
from tallygram.runtime.jit import kernel, unsigned
from tallygram.runtime.workers import Workers
from tallygram.tasks.spelling import DROPPED_BYTE_LOG10, UnknownText, byte_counts, known_token_log10
from tallygram.text.blocks import Block
from tallygram.text.fit import notice_unknown_words
from tallygram.text.reading.sources import Source
from tallygram.text.tables import Table
from tallygram.text.tokens import Tokens
from tallygram.text.vocabulary import UNK, scramble

Result = TypeVar("Result")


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
    oov: Ints
    text_bytes: Ints  # as written, with one for each space and each end
    token_bytes: Ints  # of all tokens, and of dropped text
    unknown_bytes: Ints  # of unknown tokens, and of dropped text

    @property
    def perplexity(self) -> Floats:
        return np.asarray(perplexity_of(self.log10_probability, self.words + self.sentences))

    @property
    def spelled_perplexity(self) -> Floats:
        events = self.words + self.sentences
        return np.asarray(perplexity_of(self.spelled_log10_probability, events))

    @property
    def bits_per_byte(self) -> Floats:
        return self.bits / self.text_bytes

    @property
    def mostly_unknown(self) -> Flags:
        return 2 * self.unknown_bytes > self.token_bytes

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
    scores: Floats  # log10 probability of each token; 0 for <s>
    matched_orders: Bytes
    unknown: UnknownText
    sentences: Units
    totals: Totals

    @property
    def lines(self) -> Ints:
        """Each sentence's line in its file, or its item, from 1."""
        return self.block.numbers(self.tokens.lines)

    @cached_property
    def units(self) -> Units:
        """One for each item if the block has items, and otherwise for each sentence."""
        if self.block.items:
            return self.sentences.grouped(self.tokens.lines, self.block.items)
        return self.sentences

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


def score_block(model: Predictor, block: Block) -> ScoredBlock:
    return score_tokens(model, block, *model.tokenizer.encode(block, model.vocabulary))


def score_tokens(model: Predictor, block: Block, tokens: Tokens, ids: Ids) -> ScoredBlock:
    """For a block that is already tokenized."""
    scores, matched_orders = model.score(ids)
    count = len(tokens.lines)
    sums, oov = np.empty((2, count)), np.empty(count, np.int64)
    digest = _sum_sentences(ids, tokens.keys, scores, tokens.offsets, sums, oov)
    (log10, known_log10), words = sums, np.diff(tokens.offsets) - 2
    unknown = UnknownText.of(model, tokens, ids, scores, oov)
    spelled_log10 = known_log10 + unknown.log10_probability()
    token_bytes, text_bytes = byte_counts(tokens, model.tokenizer.keeps_spaces)
    sentences = Units(
        log10_probability=log10,
        spelled_log10_probability=spelled_log10,
        bits=bits_of(spelled_log10 + (words + 1 - oov) * known_token_log10(model)),
        words=words,
        sentences=np.ones(count, np.int64),
        oov=oov,
        text_bytes=text_bytes,
        token_bytes=token_bytes + unknown.dropped,
        unknown_bytes=unknown.bytes(),
    )
    totals = Totals(
        log10_probability_without_oov=float(known_log10.sum()),
        sum_of_sentence_perplexities=float(sentences.perplexity.sum()),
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
    model: Predictor, finish: Callable[[ScoredBlock], Result], block: Block
) -> tuple[int, Result]:
    scored = score_block(model, block)
    return scored.totals.sentences, finish(scored)


def score_source(
    model: Predictor, source: Source, workers: Workers, finish: Callable[[ScoredBlock], Result]
) -> Iterator[Result]:
    """Score a text block by block, in flat memory. The workers call `finish` on each block."""
    sentences = 0
    for count, result in workers.map(partial(_score_and, model, finish), source.blocks()):
        sentences += count
        if sentences or source.items is not None:
            yield result
    if not sentences and source.items is None:
        raise TallygramError(
            f"{source.name}: empty, or without a single sentence. Nothing to score."
        )


class Summary:
    """The figures for a whole text."""

    def __init__(self, model: Predictor, totals: Totals) -> None:
        self._totals, self._is_distribution = totals, model.is_distribution
        self.bits_per_byte_reason = None
        if loses := model.tokenizer.loses:
            self.bits_per_byte_reason = (
                f"The tokenizer loses {loses}, so the bits do not encode the text."
            )
        self.log10_probability = totals.log10_probability
        self.sentences, self.words, self.oov = totals.sentences, totals.words, totals.oov
        self.zero_probability_tokens = totals.zero_probability_tokens
        self.first_zero_probability = totals.first_zero_probability
        data = model.tokenizer.data
        tokenizer = model.tokenizer.name + (f"-{xxhash.xxh32_hexdigest(data)}" if data else "")
        self.signature = (
            f"tokenizer:{tokenizer}"
            f"|vocabulary:{len(model.vocabulary)}-{model.vocabulary.digest >> 24:010x}"
            f"|text:{totals.words}-{totals.digest % 2**64 >> 24:010x}"
        )

    @property
    def _probabilities(self) -> Totals:
        require_distribution(self._is_distribution, "a perplexity")
        return self._totals

    @property
    def perplexity(self) -> float:
        """</s> is predicted, and unknown words score as <unk>."""
        total = self._probabilities.log10_probability
        return float(perplexity_of(total, self.words + self.sentences))

    @property
    def perplexity_without_oov(self) -> float:
        total = self._probabilities.log10_probability_without_oov
        return float(perplexity_of(total, self.words + self.sentences - self.oov))

    @property
    def mean_sentence_perplexity(self) -> float:
        return self._probabilities.sum_of_sentence_perplexities / (self.sentences or np.nan)

    @property
    def spelled_perplexity(self) -> float:
        """The perplexity if unknown words pay for their spelling, and dropped text for its size."""
        total = self._probabilities.spelled_log10_probability
        return float(perplexity_of(total, self.words + self.sentences))

    @property
    def bits_per_byte(self) -> float | None:
        """A code length, which compares any models. None if the tokenizer loses text."""
        totals = self._probabilities
        return None if self.bits_per_byte_reason else totals.bits / (totals.text_bytes or np.nan)

    def to_dict(self) -> dict[str, Any]:
        keys = (
            "perplexity", "perplexity_without_oov", "mean_sentence_perplexity",
            "log10_probability", "sentences", "words", "oov", "signature",
            "spelled_perplexity", "bits_per_byte",
        )  # fmt: skip
        figures = {key: getattr(self, key) for key in keys}
        if (first := self.first_zero_probability) is not None:
            figures["zero_probability_tokens"] = self.zero_probability_tokens
            figures["first_zero_probability"] = first
            figures["reason"] = (
                f"The perplexity is infinite: the model gives probability zero to "
                f"{self.zero_probability_tokens:,} of the tokens. The first is {first['token']!r} "
                f"({first['file']}, line {first['line']})."
            )
        elif np.inf in (self.mean_sentence_perplexity, self.spelled_perplexity):
            figures["reason"] = "A perplexity is too large for a floating-point number."
        if self.bits_per_byte_reason:
            figures["bits_per_byte_reason"] = self.bits_per_byte_reason
        return figures

    def _shown(self) -> dict[str, Any]:
        return (
            self.to_dict()
            if self._is_distribution
            else {"log10_probability": self.log10_probability}
        )

    def __repr__(self) -> str:
        figures = ", ".join(f"{key}={value!r}" for key, value in self._shown().items())
        return f"{type(self).__name__}({figures})"

    def _repr_html_(self) -> str:
        return html_table(["figure", "value"], self._shown().items())


class Scores(Summary):
    """A summary, and arrays with a value for each sentence of a file, or each item."""

    def __init__(self, model: Predictor, totals: Totals, units: Units) -> None:
        super().__init__(model, totals)
        self._columns = units.columns(model) | units.spelled_columns(model)
        self.log10_probabilities = units.log10_probability
        self.word_counts, self.oov_counts = units.words, units.oov

    def _of_probabilities(self, column: str) -> Floats:
        require_distribution(self._is_distribution, "a perplexity")
        return self._columns[column]

    @property
    def perplexities(self) -> Floats:
        return self._of_probabilities("perplexity")

    @property
    def spelled_perplexities(self) -> Floats:
        return self._of_probabilities("spelled_perplexity")

    @property
    def bits_per_bytes(self) -> Floats:
        """NaN if the tokenizer loses text."""
        return self._of_probabilities("bits_per_byte")

    def __len__(self) -> int:
        return len(self.log10_probabilities)

    def to_pandas(self) -> Any:
        return Table([self._columns]).to_pandas()


def _totals(scored: ScoredBlock) -> Totals:
    return scored.totals


def _totals_and_units(scored: ScoredBlock) -> tuple[Totals, Units]:
    return scored.totals, scored.units


def summarize(model: Predictor, source: Source, workers: Workers) -> Summary:
    totals = Totals()
    for part in score_source(model, source, workers, _totals):
        totals.add(part)
    notice_unknown_words(model.tokenizer.name, totals.words, totals.oov)
    return Summary(model, totals)


def evaluate(model: Predictor, source: Source, workers: Workers) -> Scores:
    totals, units = Totals(), []
    for part, some_units in score_source(model, source, workers, _totals_and_units):
        totals.add(part)
        units.append(some_units)
    notice_unknown_words(model.tokenizer.name, totals.words, totals.oov)
    return Scores(model, totals, Units.join(units))
