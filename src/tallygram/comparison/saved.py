"""Compare finished models, which need not share a tokenizer or a vocabulary."""

import os
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from tallygram.api.model import LanguageModel
from tallygram.comparison.measuring import Measurement, TokenizedTest, measure
from tallygram.comparison.result import RANKING, figures_of_test, figures_of_words, ranked_rows
from tallygram.runtime.arrays import Flags, Ints
from tallygram.runtime.errors import OptionError
from tallygram.runtime.files import PathLike, display_name
from tallygram.runtime.progress import track
from tallygram.text.reading.sources import Source
from tallygram.text.vocabulary import BOS, UNK

Saved = PathLike | LanguageModel
Models = Iterable[Saved] | Mapping[str, Saved]

# With fewer of the words in common, a ranking would rest on function words and </s>.
_LEAST_SHARED = 0.5


@dataclass(frozen=True)
class Findings:
    figures: dict[str, Any]
    test: TokenizedTest
    ranked: list[Measurement]  # the best first, on the tokens that they were ranked by
    counted: Flags  # those tokens


def named(models: Models) -> list[tuple[str, Saved]]:
    if isinstance(models, Mapping):
        pairs = [(str(name), model) for name, model in models.items()]
    else:
        listed = [models] if isinstance(models, str | os.PathLike | LanguageModel) else models
        pairs = [
            (f"model {n}" if isinstance(model, LanguageModel) else display_name(model), model)
            for n, model in enumerate(listed, 1)
        ]
    if len(pairs) < 2:
        raise OptionError("--models takes two models or more. For one, use: tallygram perplexity")
    return pairs


def compare_saved(
    models: list[tuple[str, Saved]],
    source: Source,
    load: Callable[[PathLike], LanguageModel],
    seed: int,
) -> Findings:
    blocks, tests, measured = list(source.blocks()), [], []
    tokenized: dict[tuple[Any, ...], TokenizedTest] = {}
    tokenizers, vocabularies = set(), set()
    for name, saved in track("Comparing", models, len(models)):
        model = (saved if isinstance(saved, LanguageModel) else load(saved))._model
        tokenizer, vocabulary = model.tokenizer, model.vocabulary
        # Two files can hold the same words under different ids.
        if (key := (tokenizer, hash(vocabulary.lines))) not in tokenized:
            tokenized[key] = TokenizedTest.read(source.name, blocks, tokenizer, vocabulary)
        tests.append(tokenized[key])
        measured.append(measure(name, model, tests[-1], keep_tokens=True))
        tokenizers.add(tokenizer)
        vocabularies.add(vocabulary.digest)
        del model

    test = tests[0]
    figures = {**figures_of_test(test, seed), "test_sentences_in_train": None}
    counted = test.corpus.ids != BOS
    if len(tokenizers) == len(vocabularies) == 1:
        rows = ranked_rows(measured, test.events, test.units, seed)
        figures |= figures_of_words(test, measured[0]) | {"ranked_by": "perplexity"}
    else:
        rows = [
            ranked_rows([each], own.events, own.units, seed)[0] | dict.fromkeys(RANKING)
            for each, own in zip(measured, tests, strict=True)
        ]
        figures |= {
            "ranked_by": None,
            "mismatch": "tokenizers" if len(tokenizers) > 1 else "vocabularies",
        }
        if all(np.array_equal(test.tokens, other.tokens) for other in tokenized.values()):
            for other in tokenized.values():
                counted &= other.corpus.ids != UNK
            events = test.by_sentence(counted.astype(np.int64))
            shared = int(events.sum()) - len(events)
            figures |= {"test_words": test.words, "shared_words": shared}
            if shared >= max(1, _LEAST_SHARED * test.words):
                figures["ranked_by"] = "shared_perplexity"
                measured = [_on_shared_tokens(each, test, counted) for each in measured]
                _rank_on_shared(rows, measured, events, test.units, seed)
    places = sorted((row["rank"], place) for place, row in enumerate(rows) if row["rank"])
    ranked = [measured[place] for _, place in places]
    return Findings(figures | {"models": rows}, test, ranked, counted)


def _on_shared_tokens(measured: Measurement, test: TokenizedTest, shared: Flags) -> Measurement:
    assert measured.token_scores is not None
    log10 = test.by_sentence(np.where(shared, measured.token_scores, 0).astype(np.float64))
    has_figure = measured.facts["perplexity_without_oov"] is not None
    sentences = replace(measured.sentences, log10_probability=log10)
    return replace(measured, sentences=sentences, reason=None if has_figure else measured.reason)


def _rank_on_shared(
    rows: list[dict[str, Any]], measured: list[Measurement], events: Ints, units: Ints, seed: int
) -> None:
    for row, shared in zip(rows, ranked_rows(measured, events, units, seed), strict=True):
        row.update({key: shared[key] for key in RANKING})
        row.update(shared_perplexity=shared["perplexity"], shared_interval=shared["interval"])
