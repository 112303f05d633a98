"""The figure by which `filter` ranks a document: lower is better."""

from dataclasses import dataclass
from functools import cached_property, partial
from math import log2, log10

import numpy as np

from tallygram.model.backoff import BackoffModel, require_distribution
from tallygram.runtime.arrays import Floats
from tallygram.runtime.errors import TallygramError
from tallygram.runtime.workers import Workers
from tallygram.tasks.documents.scoring import document_units
from tallygram.tasks.evaluation import Units
from tallygram.text.reading.records import Rows, Skipped, reporting_skipped
from tallygram.text.reading.sources import Source
from tallygram.text.vocabulary import MARKERS, UNK

_NEVER = 1e-98  # ARPA writes zero as 1e-99
_ASSUMED_TYPES = 100_000


def unknown_types(model: BackoffModel) -> float:
    """How many words share the probability of <unk>.

    Where training did not count them, enough that none is likelier than the rarest known word.
    """
    counted = model.settings.get("unknown_types")
    if isinstance(counted, int) and counted > 1:  # A single one may be the text's own <unk>.
        return counted
    ids = np.arange(len(model.vocabulary), dtype=np.uint32)
    unigrams = 10.0 ** model.score_ngrams(ids[:, None])
    words = unigrams[len(MARKERS) :]
    words = words[words > _NEVER]
    # Kneser-Ney's unigrams count contexts, which understates a frequent <unk> by far.
    after_each = 10.0 ** model.score_ngrams(np.column_stack([ids, np.full_like(ids, UNK)]))
    unknown = max(unigrams[UNK], (unigrams * after_each)[len(MARKERS) :].sum())
    if not len(words) or unknown <= words.min():
        return 1
    is_frequent = unknown > np.percentile(words, 90)
    return float(max(unknown / words.min(), _ASSUMED_TYPES * is_frequent))


@dataclass(frozen=True)
class Ranking:
    """Perplexity, or with a second model the difference in cross-entropy, in bits a token."""

    models: tuple[BackoffModel, ...]

    def __post_init__(self) -> None:
        for model in self.models:
            require_distribution(model.is_distribution, "a ranking by perplexity")
        if len({(model.tokenizer.name, model.tokenizer.data) for model in self.models}) > 1:
            raise TallygramError(
                "--against: the two models split text differently, so their cross-entropies "
                "cannot be compared. Train both with the same --tokenizer."
            )

    @property
    def measure(self) -> str:
        return "perplexity" if len(self.models) == 1 else "cross_entropy_difference"

    @cached_property
    def unknown_types(self) -> list[float]:
        return list(map(unknown_types, self.models))

    def __call__(self, rows: Rows) -> Floats:
        """NaN for a document without words."""
        units = [document_units(model, rows) for model in self.models]
        with np.errstate(all="ignore"):
            own, *general = map(_log10_perplexity, units, self.unknown_types)
            values = (own - general[0]) * log2(10) if general else 10.0**own
        if general:
            # For words that neither knows, the smaller model wins only because it knows less.
            unknown = 2 * np.minimum(units[0].oov, units[1].oov) > units[0].words
            values[unknown | np.isnan(values)] = np.inf
        return np.where(units[0].words > 0, values, np.nan)


def _log10_perplexity(units: Units, unknown_types: float) -> Floats:
    log10_probability = units.log10_probability - units.oov * log10(unknown_types)
    return -log10_probability / (units.words + units.sentences)


def _with_skipped(ranking: Ranking, rows: Rows) -> tuple[Floats, Skipped]:
    return ranking(rows), rows.skipped


def rank_documents(ranking: Ranking, source: Source, workers: Workers) -> Floats:
    values = reporting_skipped(workers.map(partial(_with_skipped, ranking), source.rows()))
    return np.concatenate([np.empty(0), *values])
