"""The figures for a whole text, as users get them."""

from typing import Any

import numpy as np
import xxhash

from tallygram.model.predictor import Predictor, require_distribution
from tallygram.rows.sources import Source
from tallygram.rows.table import Table
from tallygram.runtime.arrays import Floats
from tallygram.runtime.display import html_table
from tallygram.runtime.workers import Workers
from tallygram.tasks.evaluation import (
    Edges,
    ScoredBlock,
    Totals,
    Units,
    perplexity_of,
    score_source,
)
from tallygram.text.fit import notice_unknown_words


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
        self.oov_rate = totals.oov / (totals.words or np.nan)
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
        """</s> is predicted, unless `eos` was false, and unknown words score as <unk>."""
        total = self._probabilities.log10_probability
        return float(perplexity_of(total, self._totals.events))

    @property
    def perplexity_without_oov(self) -> float:
        total = self._probabilities.log10_probability_without_oov
        return float(perplexity_of(total, self._totals.events - self.oov))

    @property
    def mean_sentence_perplexity(self) -> float:
        totals = self._probabilities
        return totals.sum_of_sentence_perplexities / (totals.sentences_with_events or np.nan)

    @property
    def spelled_perplexity(self) -> float:
        """The perplexity if unknown words pay for their spelling, and dropped text for its size."""
        total = self._probabilities.spelled_log10_probability
        return float(perplexity_of(total, self._totals.events))

    @property
    def bits_per_byte(self) -> float | None:
        """A code length, which compares any models. None if the tokenizer loses text."""
        totals = self._probabilities
        return None if self.bits_per_byte_reason else totals.bits / (totals.text_bytes or np.nan)

    def to_dict(self) -> dict[str, Any]:
        keys = (
            "perplexity", "perplexity_without_oov", "mean_sentence_perplexity",
            "log10_probability", "sentences", "words", "oov", "signature",
            "spelled_perplexity", "bits_per_byte", "oov_rate",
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

    def __init__(self, model: Predictor, totals: Totals, units: Units, index: Any = None) -> None:
        super().__init__(model, totals)
        self._index = index
        self._columns = units.columns(model) | units.spelled_columns(model)
        self.log10_probabilities = units.log10_probability
        self.spelled_log10_probabilities = units.spelled_log10_probability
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
        """The arrays as a data frame, with the index of the Series or frame that was scored."""
        return Table([self._columns], self._index).to_pandas()


def _totals(scored: ScoredBlock) -> Totals:
    return scored.totals


def _totals_and_units(scored: ScoredBlock) -> tuple[Totals, Units]:
    return scored.totals, scored.units


def summarize(model: Predictor, source: Source, workers: Workers, edges: Edges) -> Summary:
    totals = Totals()
    for part in score_source(model, source, workers, _totals, edges):
        totals.add(part)
    notice_unknown_words(model.tokenizer.name, vars(totals))
    return Summary(model, totals)


def evaluate(model: Predictor, source: Source, workers: Workers, edges: Edges) -> Scores:
    totals, units = Totals(), []
    for part, some_units in score_source(model, source, workers, _totals_and_units, edges):
        totals.add(part)
        units.append(some_units)
    notice_unknown_words(model.tokenizer.name, vars(totals))
    return Scores(model, totals, Units.join(units), source.index)
