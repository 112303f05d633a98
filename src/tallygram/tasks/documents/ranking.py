"""The figure by which `filter` ranks a document: lower is better."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from tallygram.model.predictor import Predictor, require_distribution
from tallygram.rows.reading.records import Rows, Skipped, reporting_skipped
from tallygram.rows.reading.sources import Source
from tallygram.runtime.arrays import Floats
from tallygram.runtime.errors import TallygramError
from tallygram.runtime.workers import Workers
from tallygram.tasks.documents.scoring import document_units
from tallygram.tasks.evaluation import ScoredBlock, bits_of, score_block
from tallygram.tasks.spelling import DROPPED_BYTE_LOG10
from tallygram.text.vocabulary import UNK

_LEAST_PENALTY, _PLAUSIBLE_SPELLING = 2, 4  # in bits a byte


def require_comparable(models: Sequence[Predictor]) -> None:
    """Their bits must be for the same text."""
    for model in models:
        require_distribution(model.is_distribution, "a choice between texts or models")
    tokenizers = {model.tokenizer for model in models}
    if len(tokenizers) > 1 and (lossy := [each for each in tokenizers if each.loses]):
        raise TallygramError(
            f"the models split text differently, and the tokenizer {lossy[0].name!r} loses "
            f"{lossy[0].loses}, so their bits cannot be compared. Train all with one --tokenizer."
        )


def _penalty_bits(scored: ScoredBlock, general: Predictor) -> Floats:
    """For each sentence's text that neither model can read.

    Such text costs both about the same, or less under the one that knows less, so a difference
    would not see it. An implausible spelling is what tells junk from a rare word.
    """
    unknown, (text, keys, spans) = scored.unknown, scored.tokens.located
    foreign = general.vocabulary.look_up(text, keys[unknown.places], spans[unknown.places]) == UNK
    implausible = bits_of(unknown.scores) - _PLAUSIBLE_SPELLING * unknown.sizes
    penalties = np.maximum(implausible, _LEAST_PENALTY * unknown.sizes)[foreign]
    for_words = np.bincount(unknown.sentences[foreign], penalties, len(unknown.dropped))
    return for_words + bits_of(unknown.dropped * DROPPED_BYTE_LOG10)


@dataclass(frozen=True)
class Ranking:
    """Spelled perplexity, or with a second model the difference in bits a token."""

    models: tuple[Predictor, ...]

    def __post_init__(self) -> None:
        require_comparable(self.models)
        if len({model.tokenizer for model in self.models}) > 1:
            raise TallygramError(
                "--against: the two models split text differently, so their cross-entropies "
                "cannot be compared. Train both with the same --tokenizer."
            )

    @property
    def measure(self) -> str:
        return "spelled_perplexity" if len(self.models) == 1 else "cross_entropy_difference"

    @cached_property
    def digests(self) -> list[str]:
        return [model.digest for model in self.models]

    def __call__(self, rows: Rows) -> Floats:
        """NaN for a document without words."""
        scored, *general = (score_block(model, rows.text) for model in self.models)
        units = document_units(scored, rows)
        if not general:
            return np.where(units.words > 0, units.spelled_perplexity, np.nan)
        penalty = np.bincount(scored.tokens.lines, _penalty_bits(scored, self.models[1]), len(rows))
        other = document_units(general[0], rows)
        with np.errstate(all="ignore"):
            bits = bits_of(units.spelled_log10_probability - other.spelled_log10_probability)
            values = (bits + penalty) / (units.words + units.sentences)
        values[np.isnan(values)] = np.inf  # impossible under both
        return np.where(units.words > 0, values, np.nan)

    def with_skipped(self, rows: Rows) -> tuple[Floats, Skipped]:
        return self(rows), rows.skipped


def rank_documents(ranking: Ranking, source: Source, workers: Workers) -> Floats:
    values = reporting_skipped(workers.map(ranking.with_skipped, source.rows()))
    return np.concatenate([np.empty(0), *values])
