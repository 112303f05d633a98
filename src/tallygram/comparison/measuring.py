"""A test text, tokenized once, and what is kept of a model after it has scored that text."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from tallygram.model.predictor import Predictor
from tallygram.runtime.arrays import Array, Flags, Ids, Ints
from tallygram.runtime.errors import TallygramError
from tallygram.runtime.lazy import lazy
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
    """A test text in the ids of one vocabulary, for any number of models to score."""

    parts: list[tuple[Block, Tokens, Ids]]
    corpus: Corpus
    lines: Ints  # for each sentence, its line in its file
    starts_a_line: Flags  # for each sentence, whether it is the first of its line

    @staticmethod
    def read(
        name: str, blocks: Iterable[Block], tokenizer: Tokenizer, vocabulary: Vocabulary
    ) -> "TokenizedTest":
        parts = [(block, *tokenizer.encode(block, vocabulary)) for block in blocks]
        if not len(corpus := Corpus.of(ids for _, _, ids in parts)):
            raise TallygramError(f"{name}: the test text has no sentence. Nothing to score.")
        lines = [block.numbers(tokens.lines) for block, tokens, _ in parts]
        starts_a_line = [np.diff(numbers, prepend=-1) != 0 for numbers in lines]
        return TokenizedTest(parts, corpus, np.concatenate(lines), np.concatenate(starts_a_line))

    @lazy
    def tokens(self) -> Array:
        """Strings, aligned with the corpus's ids, so that unknown words keep their spelling."""
        return np.concatenate([tokens.strings().to_array() for _, tokens, _ in self.parts])


Row = dict[str, Any]
RANKING = ("rank", "ratio_to_best", "ratio_interval", "differs_from_best")


class Measurement(NamedTuple):
    """What is kept of a model once it has scored the test."""

    row: Row  # its entry in the `models` of a comparison; ranking fills in the rest
    sentences: Units
    token_scores: Array  # log10 probabilities, aligned with the test's ids
    spelled_scores: Array  # the same, but an unknown word also pays for its spelling


def measure(name: str, model: Predictor, test: TokenizedTest) -> Measurement:
    parts = test.parts
    if model.has_cache:
        continued = Continuing(model.tokenizer, model.vocabulary)
        parts = [(continued(block), tokens, ids) for block, tokens, ids in parts]
    blocks, totals = [score_tokens(model, *part) for part in parts], Totals()
    for scored in blocks:
        totals.add(scored.totals)
    summary, settings = Summary(model, totals), dict(model.settings)
    figures = summary.to_dict() if model.is_distribution else {}
    matched = np.concatenate([scored.matched_orders[scored.ids != BOS] for scored in blocks])
    shares = np.bincount(matched, minlength=model.order + 1)[1:] / len(matched)
    row = {
        "name": name,
        "order": model.order,
        "smoothing": settings.pop("smoothing", None),
        "perplexity": finite(figures.get("perplexity")),
        **dict.fromkeys(("interval", "perplexity_unseen", *RANKING)),
        "perplexity_without_oov": finite(figures.get("perplexity_without_oov")),
        "oov": summary.oov,
        "oov_rate": summary.oov / max(summary.words, 1),
        "matched_orders": shares.tolist(),
        "tokenizer": model.tokenizer.name,
        "vocabulary": len(model.vocabulary),
        "settings": settings,
        "spelled_perplexity": finite(figures.get("spelled_perplexity")),
        "bits_per_byte": finite(figures.get("bits_per_byte")),
        "reason": None,  # why it has no perplexity
    }
    if model.tokenizer.loses:
        row["bits_per_byte_reason"] = summary.bits_per_byte_reason
    if not model.is_distribution:
        row["reason"] = "Its scores are not probabilities, so it has no perplexity."
    elif first := summary.first_zero_probability:
        row["zero_probability_tokens"] = summary.zero_probability_tokens
        row["reason"] = (
            f"Its perplexity is infinite: probability zero for {summary.zero_probability_tokens:,} "
            f"of the tokens, first {first['token']!r} in line {first['line']}."
        )
    return Measurement(
        row,
        Units.join(scored.sentences for scored in blocks),
        np.concatenate([scored.scores for scored in blocks], dtype=np.float32),
        np.concatenate([scored.spelled_scores for scored in blocks], dtype=np.float32),
    )


def finite(figure: float | None) -> float | None:
    return float(figure) if figure is not None and np.isfinite(figure) else None
