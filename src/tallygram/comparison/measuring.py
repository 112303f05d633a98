"""A test text, tokenized once, and what is kept of a model after it has scored that text."""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from tallygram.model.backoff import BackoffModel
from tallygram.runtime.arrays import Array, Flags, Floats, Ints
from tallygram.runtime.errors import TallygramError
from tallygram.tasks.evaluation import perplexity_of
from tallygram.text.blocks import Block
from tallygram.text.corpus import Corpus
from tallygram.text.tokenizers import Tokenizer
from tallygram.text.vocabulary import BOS, UNK, Vocabulary


@dataclass(frozen=True)
class TokenizedTest:
    name: str
    corpus: Corpus
    tokens: Array  # strings, aligned with the corpus's ids, so unknown words keep their spelling
    lines: Ints  # of each sentence, in its file
    blocks: Ints  # of each sentence: two files can each have a line 1

    @staticmethod
    def read(
        name: str, blocks: Iterable[Block], tokenizer: Tokenizer, vocabulary: Vocabulary
    ) -> "TokenizedTest":
        ids, strings, lines = [], [], []
        for block in blocks:
            tokens = tokenizer.tokenize(block, vocabulary)
            ids.append(vocabulary.look_up(*tokens.located))
            strings.append(tokens.strings().to_array())
            lines.append(block.numbers(tokens.lines))
        if not len(corpus := Corpus.of(ids)):
            raise TallygramError(f"{name}: the test text has no sentence. Nothing to compare on.")
        places = np.repeat(np.arange(len(lines)), list(map(len, lines)))
        return TokenizedTest(name, corpus, np.concatenate(strings), np.concatenate(lines), places)

    def select(self, sentences: Flags) -> "TokenizedTest":
        tokens = self.tokens[np.repeat(sentences, self.events + 1)]
        corpus = self.corpus.select(sentences)
        return TokenizedTest(
            self.name, corpus, tokens, self.lines[sentences], self.blocks[sentences]
        )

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
        return (np.diff(self.lines, prepend=-1) != 0) | (np.diff(self.blocks, prepend=-1) != 0)

    def by_sentence(self, values: Array) -> Array:
        """The sums of a value that each token has."""
        return np.add.reduceat(values, self.corpus.offsets[:-1])


@dataclass(frozen=True)
class Measurement:
    name: str
    facts: dict[str, Any]  # what is reported of the model, however it ranks
    log10: Floats  # of each sentence
    reason: str | None  # why it has no perplexity
    token_scores: Array | None  # log10, kept only if needed later


def measure(
    name: str, model: BackoffModel, test: TokenizedTest, keep_tokens: bool = False
) -> Measurement:
    ids, settings = test.corpus.ids, dict(model.settings)
    scores, matched = model.score(ids)
    known, events = ids != UNK, int(test.events.sum())
    oov = len(ids) - int(known.sum())
    without_oov = finite_perplexity(scores[known].sum(), events - oov)
    facts = {
        "order": model.order,
        "smoothing": settings.pop("smoothing", None),
        "perplexity_without_oov": without_oov if model.is_distribution else None,
        "oov": oov,
        "oov_rate": oov / max(test.words, 1),
        "matched_orders": (
            np.bincount(matched[ids != BOS], minlength=model.order + 1)[1:] / events
        ).tolist(),
        "tokenizer": model.tokenizer.name,
        "vocabulary": len(model.vocabulary),
        "settings": settings,
    }
    reason = None
    if not model.is_distribution:
        reason = "Its scores are not probabilities, so it has no perplexity."
    elif len(zeros := np.flatnonzero(scores == -np.inf)):
        line = test.lines[np.searchsorted(test.corpus.offsets, zeros[0], "right") - 1]
        facts["zero_probability_tokens"] = len(zeros)
        reason = (
            f"Its perplexity is infinite: probability zero for {len(zeros):,} of the tokens, "
            f"first {test.tokens[zeros[0]]!r} in line {line}."
        )
    kept = scores.astype(np.float32) if keep_tokens else None
    return Measurement(name, facts, test.by_sentence(scores), reason, kept)


def finite_perplexity(log10_probability: float, events: int) -> float | None:
    perplexity = float(perplexity_of(log10_probability, events))
    return perplexity if np.isfinite(perplexity) else None
