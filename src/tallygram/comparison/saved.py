"""Compare finished models, which need not share a tokenizer or a vocabulary."""

import os
from collections.abc import Callable, Iterable, Mapping
from pathlib import Path
from typing import Any

import numpy as np

from tallygram.api.corpora import CorpusMethods
from tallygram.comparison.measuring import RANKING, Measurement, Row, TokenizedTest, finite, measure
from tallygram.comparison.ranking import figures_of, rank, rank_on_one_vocabulary, spelled_figure
from tallygram.model.cache.cached import with_cache
from tallygram.rows.sources import Source
from tallygram.runtime.files import PathLike, display_name
from tallygram.runtime.progress import track
from tallygram.tasks.evaluation import perplexity_of
from tallygram.tasks.history import check_fit
from tallygram.text.vocabulary import BOS, UNK

Models = Iterable[PathLike | CorpusMethods] | Mapping[str, PathLike | CorpusMethods]


def named(models: Models) -> list[tuple[str, Any]]:
    """Each model or path, with the name that the comparison shows for it."""
    if isinstance(models, Mapping):
        return [(str(name), model) for name, model in models.items()]
    listed = [models] if isinstance(models, str | os.PathLike | CorpusMethods) else models
    return [
        (f"model {number}" if isinstance(model, CorpusMethods) else display_name(model), model)
        for number, model in enumerate(listed, 1)
    ]


def drop_folders(rows: list[Row]) -> None:
    """Call each model by its file's name alone, with a number if several files have that name."""
    names = [Path(row["name"]).name for row in rows]
    for number, (row, name) in enumerate(zip(rows, names, strict=True), 1):
        row["name"] = name if names.count(name) == 1 else f"{name} ({number})"


def compare_saved(
    models: list[tuple[str, Any]],
    source: Source,
    load: Callable[[PathLike], CorpusMethods],
    seed: int,
    cache: bool,
) -> tuple[dict[str, Any], list[Measurement], TokenizedTest | None]:
    """The figures, each model's measurement, and the test if all models split it alike."""
    blocks, tests, measured = list(source.blocks()), [], []
    tokenized: dict[Any, TokenizedTest] = {}
    tokenizers, vocabularies = set(), set()
    for name, saved in track("Comparing", models, len(models)):
        model = (saved if isinstance(saved, CorpusMethods) else load(saved))._model
        model = with_cache(model, cache and model.is_distribution)
        tokenizer, vocabulary = model.tokenizer, model.vocabulary
        if blocks:
            check_fit(model, blocks[0])
        # The digest will not do as this key: two files can hold the same words under other ids.
        key = tokenizer, hash(vocabulary.lines) if vocabulary.has_spellings else vocabulary
        if key not in tokenized:
            tokenized[key] = TokenizedTest.read(source.name, blocks, tokenizer, vocabulary)
        tests.append(tokenized[key])
        measured.append(measure(name, model, tests[-1]))
        tokenizers.add(tokenizer)
        vocabularies.add(vocabulary.digest)
        del model  # Only one is in memory at a time.

    test = tests[0]
    figures = figures_of(measured, test, seed)
    if len(tokenizers) == len(vocabularies) == 1:
        return rank_on_one_vocabulary(measured, test, seed) | figures, measured, test

    # Each model's own perplexity gets an interval, but these perplexities cannot be ranked.
    for each, own_test in zip(measured, tests, strict=True):
        rank([each], "perplexity", own_test, seed)
        each.row.update(dict.fromkeys(RANKING))
    figures["mismatch"] = "tokenizers" if len(tokenizers) > 1 else "vocabularies"
    figures["ranked_by"] = _fair_figure(measured, tests, len(tokenizers) == 1)
    if figures["ranked_by"]:
        rank(measured, figures["ranked_by"], test, seed)
    if not all(np.array_equal(test.tokens, other.tokens) for other in tokenized.values()):
        return figures, measured, None
    is_shared = np.all([~np.isin(other.corpus.ids, [UNK, BOS]) for other in tests], axis=0)
    figures["test_words"] = int(measured[0].sentences.words.sum())
    figures["shared_words"] = int(is_shared.sum()) - len(test.corpus)
    for each in measured:
        log10 = each.token_scores[is_shared].sum(dtype=float)
        perplexity = finite(perplexity_of(log10, is_shared.sum()))
        each.row["shared_perplexity"] = each.row["perplexity_without_oov"] and perplexity
    return figures, measured, test


def _fair_figure(
    measured: list[Measurement], tests: list[TokenizedTest], has_one_tokenizer: bool
) -> str | None:
    """The figure that can rank models that know different words, if there is one."""
    # The bootstrap draws the same sentences for every model, so all must find the same ones.
    if not all(np.array_equal(tests[0].lines, other.lines) for other in tests):
        return None
    if has_one_tokenizer:
        return spelled_figure(measured)
    lossless = sum(model.row["bits_per_byte"] is not None for model in measured)
    return "bits_per_byte" if lossless > 1 else None
