"""Compare finished models, which need not share a tokenizer or a vocabulary."""

import os
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from tallygram.api.corpora import CorpusMethods
from tallygram.comparison.measuring import Measurement, TokenizedTest, finite, measure
from tallygram.comparison.result import (
    RANKING,
    Row,
    figures_of_test,
    figures_of_words,
    rank_by,
    ranked_alike,
    ranked_rows,
    spelled_figure,
)
from tallygram.model.cache.cached import with_cache
from tallygram.rows.sources import Source
from tallygram.runtime.arrays import Flags
from tallygram.runtime.errors import OptionError
from tallygram.runtime.files import PathLike, display_name
from tallygram.runtime.progress import track
from tallygram.tasks.evaluation import perplexity_of
from tallygram.text.vocabulary import BOS, UNK

Saved = PathLike | CorpusMethods
Models = Iterable[Saved] | Mapping[str, Saved]


@dataclass(frozen=True)
class Findings:
    figures: dict[str, Any]
    ranked: list[Measurement]  # the best first
    test: TokenizedTest | None  # if all the models split it alike


def named(models: Models) -> list[tuple[str, Saved]]:
    if isinstance(models, Mapping):
        pairs = [(str(name), model) for name, model in models.items()]
    else:
        listed = [models] if isinstance(models, str | os.PathLike | CorpusMethods) else models
        pairs = [
            (f"model {n}" if isinstance(model, CorpusMethods) else display_name(model), model)
            for n, model in enumerate(listed, 1)
        ]
    if len(pairs) < 2:
        raise OptionError("--models takes two models or more. For one, use: tallygram perplexity")
    return pairs


def compare_saved(
    models: list[tuple[str, Saved]],
    source: Source,
    load: Callable[[PathLike], CorpusMethods],
    seed: int,
    cache: bool,
) -> Findings:
    blocks, tests, measured = list(source.blocks()), [], []
    tokenized: dict[tuple[Any, ...], TokenizedTest] = {}
    tokenizers, vocabularies = set(), set()
    for name, saved in track("Comparing", models, len(models)):
        model = (saved if isinstance(saved, CorpusMethods) else load(saved))._model
        model = with_cache(model, cache and model.is_distribution)
        tokenizer, vocabulary = model.tokenizer, model.vocabulary
        # Two files can hold the same words under different ids.
        reading = tokenizer, hash(vocabulary.lines) if vocabulary.has_spellings else vocabulary
        if reading not in tokenized:
            tokenized[reading] = TokenizedTest.read(source.name, blocks, tokenizer, vocabulary)
        tests.append(tokenized[reading])
        measured.append(measure(name, model, tests[-1], keep_tokens=True))
        tokenizers.add(tokenizer)
        vocabularies.add(vocabulary.digest)
        del model

    test = tests[0]
    figures = {**figures_of_test(test, seed), "test_sentences_in_train": None}
    split_alike = all(np.array_equal(test.tokens, other.tokens) for other in tokenized.values())
    if len(tokenizers) == len(vocabularies) == 1:
        rows, figure = ranked_alike(measured, test.units, seed)
        figures |= figures_of_words(test, measured[0]) | {"ranked_by": figure}
    else:
        rows = [
            ranked_rows([each], own.units, seed)[0] | dict.fromkeys(RANKING)
            for each, own in zip(measured, tests, strict=True)
        ]
        key = _fair_figure(rows, tests, len(tokenizers) == 1)
        mismatch = "tokenizers" if len(tokenizers) > 1 else "vocabularies"
        figures |= {"ranked_by": key, "mismatch": mismatch}
        if key is not None:
            rank_by(key, rows, measured, test.units, seed)
        if split_alike:
            shared = np.all([other.corpus.ids != UNK for other in tokenized.values()], axis=0)
            shared &= test.corpus.ids != BOS
            figures |= {
                "test_words": test.words,
                "shared_words": int(shared.sum()) - len(test.corpus),
            }
            for row, each in zip(rows, measured, strict=True):
                row["shared_perplexity"] = _perplexity_on(shared, each)
    places = sorted((row["rank"], place) for place, row in enumerate(rows) if row["rank"])
    best_first = [measured[place] for _, place in places]
    return Findings(figures | {"models": rows}, best_first, test if split_alike else None)


def _fair_figure(rows: list[Row], tests: list[TokenizedTest], one_tokenizer: bool) -> str | None:
    """What can rank models that know different words."""
    if not all(np.array_equal(tests[0].lines, other.lines) for other in tests):
        return None  # The bootstrap pairs sentences.
    if one_tokenizer:
        return spelled_figure(rows)
    return "bits_per_byte" if sum(row["bits_per_byte"] is not None for row in rows) > 1 else None


def _perplexity_on(tokens: Flags, measured: Measurement) -> float | None:
    if measured.token_scores is None or measured.facts["perplexity_without_oov"] is None:
        return None
    return finite(perplexity_of(measured.token_scores[tokens].sum(dtype=np.float64), tokens.sum()))
