"""A test text, tokenized once, and what is kept of a model after it has scored that text."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from tallygram.model.cache.cached import Cached
from tallygram.model.predictor import Predictor
from tallygram.runtime.arrays import Array, Flags, Floats, Ids, Ints
from tallygram.runtime.errors import TallygramError
from tallygram.tasks.evaluation import Totals, Units, score_tokens
from tallygram.tasks.history import Continuing
from tallygram.tasks.summaries import Summary
from tallygram.text.blocks import Block
from tallygram.text.tokenizers import Tokenizer
from tallygram.text.tokens import Tokens
from tallygram.text.vocabulary import BOS, Vocabulary
from tallygram.training.corpus import Corpus


@dataclass(frozen=True)
class TokenizedTest:
    name: str
    parts: list[tuple[Block, Tokens, Ids]]
    corpus: Corpus
    lines: Ints  # of each sentence, in its file

    @staticmethod
    def read(
        name: str, blocks: Iterable[Block], tokenizer: Tokenizer, vocabulary: Vocabulary
    ) -> "TokenizedTest":
        parts = [(block, *tokenizer.encode(block, vocabulary)) for block in blocks]
        if not len(corpus := Corpus.of(ids for _, _, ids in parts)):
            raise TallygramError(f"{name}: the test text has no sentence. Nothing to compare on.")
        lines = np.concatenate([block.numbers(tokens.lines) for block, tokens, _ in parts])
        return TokenizedTest(name, parts, corpus, lines)

    @cached_property
    def tokens(self) -> Array:
        """Strings, aligned with the corpus's ids, so that unknown words keep their spelling."""
        return np.concatenate([tokens.strings().to_array() for _, tokens, _ in self.parts])

    @cached_property
    def events(self) -> Ints:
        """How many tokens each sentence has to predict: its words and </s>."""
        return np.diff(self.corpus.offsets) - 1

    @property
    def words(self) -> int:
        return len(self.corpus.ids) - 2 * len(self.corpus)

    @cached_property
    def line_count(self) -> int:
        return int(self._starts_a_line().sum())

    @cached_property
    def units(self) -> Ints:
        """What the bootstrap draws, for each sentence: its line, unless there is only one."""
        if self.line_count == 1:
            return np.arange(len(self.corpus))
        return np.cumsum(self._starts_a_line()) - 1

    def _starts_a_line(self) -> Flags:
        lines = (block.numbers(tokens.lines) for block, tokens, _ in self.parts)
        return np.concatenate([np.diff(each, prepend=-1) != 0 for each in lines])


@dataclass(frozen=True)
class Measurement:
    name: str
    facts: dict[str, Any]  # what is reported of the model, however it ranks
    sentences: Units
    reason: str | None  # why it has no perplexity
    token_scores: Array | None  # log10, kept only if needed later
    spelled_scores: Array | None

    @property
    def log10(self) -> Floats:
        return self.sentences.log10_probability

    def spelled(self) -> "Measurement":
        """With the spelled scores in place of the plain ones."""
        log10 = self.sentences.spelled_log10_probability
        sentences = replace(self.sentences, log10_probability=log10)
        return replace(self, sentences=sentences, token_scores=self.spelled_scores)


def measure(
    name: str, model: Predictor, test: TokenizedTest, keep_tokens: bool = False
) -> Measurement:
    parts = test.parts
    if isinstance(model, Cached):
        continued = Continuing(model.tokenizer, model.vocabulary)
        parts = [(continued(block), tokens, ids) for block, tokens, ids in parts]
    blocks, totals = [score_tokens(model, *part) for part in parts], Totals()
    for scored in blocks:
        totals.add(scored.totals)
    summary, settings = Summary(model, totals), dict(model.settings)
    matched = np.concatenate([scored.matched_orders[scored.ids != BOS] for scored in blocks])

    def figure(key: str) -> float | None:
        return finite(getattr(summary, key)) if model.is_distribution else None

    facts = {
        "order": model.order,
        "smoothing": settings.pop("smoothing", None),
        "perplexity_without_oov": figure("perplexity_without_oov"),
        "oov": summary.oov,
        "oov_rate": summary.oov / max(summary.words, 1),
        "matched_orders": (
            np.bincount(matched, minlength=model.order + 1)[1:] / len(matched)
        ).tolist(),
        "tokenizer": model.tokenizer.name,
        "vocabulary": len(model.vocabulary),
        "settings": settings,
        "spelled_perplexity": figure("spelled_perplexity"),
        "bits_per_byte": figure("bits_per_byte"),
    }
    if model.tokenizer.loses:
        facts["bits_per_byte_reason"] = summary.bits_per_byte_reason
    reason = None
    if not model.is_distribution:
        reason = "Its scores are not probabilities, so it has no perplexity."
    elif first := summary.first_zero_probability:
        facts["zero_probability_tokens"] = zeros = summary.zero_probability_tokens
        reason = (
            f"Its perplexity is infinite: probability zero for {zeros:,} of the tokens, "
            f"first {first['token']!r} in line {first['line']}."
        )
    plain = spelled = None
    if keep_tokens:
        plain = np.concatenate([scored.scores for scored in blocks], dtype=np.float32)
        spelled = np.concatenate([scored.spelled_scores for scored in blocks], dtype=np.float32)
    return Measurement(name, facts, Units.join(s.sentences for s in blocks), reason, plain, spelled)


def finite(figure: float | None) -> float | None:
    return float(figure) if figure is not None and np.isfinite(figure) else None
