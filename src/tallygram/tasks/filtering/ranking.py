"""The figure by which `filter` ranks a document: lower is better."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from tallygram.model.predictor import Predictor, require_distribution
from tallygram.rows.reading.records import Rows
from tallygram.rows.running import Outcome, Task
from tallygram.rows.sources import Source
from tallygram.runtime.arrays import Floats
from tallygram.runtime.errors import TallygramError, option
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
            f"{lossy[0].loses}, so their bits cannot be compared. Train all with one "
            f"{option('tokenizer')}."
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
class Ranking(Task):
    """Its notes are each row's spelled perplexity, or with a second model the difference in bits a
    token. A document without words gets NaN.
    """

    models: tuple[Predictor, ...]

    def __post_init__(self) -> None:
        require_comparable(self.models)
        if len({model.tokenizer for model in self.models}) > 1:
            raise TallygramError(
                f"{option('against')}: the two models split text differently, so their "
                "cross-entropies cannot be compared. Train both with the same "
                f"{option('tokenizer')}."
            )

    @property
    def measure(self) -> str:
        return "spelled_perplexity" if len(self.models) == 1 else "cross_entropy_difference"

    def settings(self, source: Source) -> object:
        return [model.digest for model in self.models]

    def __call__(self, rows: Rows) -> Outcome:
        scored, *general = (score_block(model, rows.text) for model in self.models)
        units = scored.by_document(len(rows))
        values = units.spelled_perplexity
        if general:
            penalty = np.bincount(
                scored.tokens.lines, _penalty_bits(scored, self.models[1]), len(rows)
            )
            other = general[0].by_document(len(rows))
            with np.errstate(all="ignore"):
                bits = bits_of(units.spelled_log10_probability - other.spelled_log10_probability)
                values = (bits + penalty) / (units.words + units.sentences)
            values[np.isnan(values)] = np.inf  # impossible under both
        return Outcome(notes=np.where(units.words > 0, values, np.nan), counts=units.counts)
