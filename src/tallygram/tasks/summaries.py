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
    """The figures for a whole text, as `LanguageModel.summarize` returns them.

    Attributes
    ----------
    log10_probability : float
        The sum of the sentences' log10 probabilities.
    sentences : int
        The number of sentences.
    words : int
        The number of tokens, without <s> and </s>.
    oov : int
        How many of those tokens the model does not know (out of vocabulary).
    oov_rate : float
        `oov` divided by `words`.
    zero_probability_tokens : int
        How many tokens have probability zero. Even one makes the perplexity infinite.
    first_zero_probability : dict or None
        The first such `token`, with its `file` and `line`.
    signature : str
        Identifies the tokenizer, the vocabulary and the text. Two perplexities are comparable if
        their signatures are equal.
    bits_per_byte_reason : str or None
        Why `bits_per_byte` is None, if it is.

    Examples
    --------
    >>> summary = model.summarize(["Thank you , Zebedee ."])
    >>> summary.sentences, summary.words, summary.to_dict()["oov"]
    (1, 5, 1)
    """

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
        """The perplexity of the whole text. Unknown words are scored as <unk>.

        The </s> of each sentence is predicted too, unless `eos` was false.
        """
        total = self._probabilities.log10_probability
        return float(perplexity_of(total, self._totals.events))

    @property
    def perplexity_without_oov(self) -> float:
        """The perplexity when the unknown words are left out of the average."""
        total = self._probabilities.log10_probability_without_oov
        return float(perplexity_of(total, self._totals.events - self.oov))

    @property
    def mean_sentence_perplexity(self) -> float:
        """The arithmetic mean of the sentences' own perplexities."""
        totals = self._probabilities
        return totals.sum_of_sentence_perplexities / (totals.sentences_with_events or np.nan)

    @property
    def spelled_perplexity(self) -> float:
        """The perplexity when an unknown word also pays for each of its letters.

        Text that the tokenizer drops pays too, so that nonsense cannot look fluent.
        """
        total = self._probabilities.spelled_log10_probability
        return float(perplexity_of(total, self._totals.events))

    @property
    def bits_per_byte(self) -> float | None:
        """The bits that the model needs to encode the text, divided by the text's bytes.

        It can be compared between models with different vocabularies and tokenizers. It is None if
        the tokenizer loses text, such as case or punctuation.
        """
        totals = self._probabilities
        return None if self.bits_per_byte_reason else totals.bits / (totals.text_bytes or np.nan)

    def to_dict(self) -> dict[str, Any]:
        """Give the figures as `tallygram perplexity --json` prints them.

        Returns
        -------
        dict
        """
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
    """A `Summary` that also has arrays, as `LanguageModel.evaluate` returns it.

    Each array has a value for each sentence of a plain-text file, or for each item of a list or row
    of a table. `len(scores)` is their number.

    Attributes
    ----------
    log10_probabilities : numpy.ndarray
        The log10 probability of each. A blank or missing item has NaN.
    spelled_log10_probabilities : numpy.ndarray
        The same, when an unknown word also pays for each of its letters.
    word_counts : numpy.ndarray
        The number of tokens in each.
    oov_counts : numpy.ndarray
        The number of unknown tokens in each.

    Examples
    --------
    >>> scores = model.evaluate(["Thank you .", "Thank you , Zebedee ."])
    >>> scores.word_counts.tolist(), scores.oov_counts.tolist()
    ([3, 5], [0, 1])
    >>> len(scores.to_pandas())
    2
    """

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
        """The perplexity of each sentence or item."""
        return self._of_probabilities("perplexity")

    @property
    def spelled_perplexities(self) -> Floats:
        """The spelled perplexity of each sentence or item."""
        return self._of_probabilities("spelled_perplexity")

    @property
    def bits_per_bytes(self) -> Floats:
        """The bits per byte of each sentence or item. They are NaN if the tokenizer loses text."""
        return self._of_probabilities("bits_per_byte")

    def __len__(self) -> int:
        return len(self.log10_probabilities)

    def to_pandas(self) -> Any:
        """Give the arrays as a data frame.

        Returns
        -------
        pandas.DataFrame
            It has the index of the Series or data frame that was scored, if there was one.
        """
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
