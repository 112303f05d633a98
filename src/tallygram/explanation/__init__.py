"""The arithmetic behind a sentence's probability, as a textbook shows it. Start with `explain`."""

from __future__ import annotations  # so that help() shows Text, and not all that it stands for

import os
from collections.abc import Iterable, Sequence
from functools import partial
from typing import Any

from tallygram.api.arguments import documented
from tallygram.api.corpora import CorpusMethods
from tallygram.api.model import LanguageModel, load
from tallygram.explanation.result import Explanation
from tallygram.explanation.steps import (
    StepFinder,
    bigram_grid,
    explained_tokens,
    steps_from_model,
    steps_from_shards,
)
from tallygram.model.backoff import BackoffModel, Outline
from tallygram.model.predictor import Predictor
from tallygram.rows.reading.records import Field, Reading
from tallygram.rows.sources import Source, Text
from tallygram.runtime.arrays import Array, Flags, Ids
from tallygram.runtime.errors import OptionError, TallygramError, option
from tallygram.runtime.files import PathLike, model_format, open_input, stamp_of
from tallygram.runtime.language import say, speaking
from tallygram.runtime.notices import each_notice_at_most
from tallygram.runtime.resources import Resources
from tallygram.runtime.workers import Workers
from tallygram.text.blocks import BLOCK_BYTES
from tallygram.text.items import Sentence
from tallygram.text.vocabulary import UNK
from tallygram.training.smoothing import LEARNED, check_methods, smoothing_named
from tallygram.training.smoothing.method import (
    TEXTBOOK,
    UNIFORM,
    Parameters,
    Working,
    are_outcomes,
    notation,
)
from tallygram.training.trainer import (
    ModelPlan,
    open_trainer,
    pruning_thresholds,
    refuse_for_finished_model,
)
from tallygram.training.word_choice import WordChoice


@documented
def explain(
    text_or_model: Text | LanguageModel,
    sentence: Sentence,
    order: int | None = None,
    smoothing: str | None = None,
    tokenizer: str | None = None,
    *,
    grid: bool = False,
    textbook: bool = False,
    vocabulary: PathLike | Iterable[str] | None = None,
    min_count: int = 1,
    max_vocabulary: int | None = None,
    prune: Sequence[int] | None = None,
    k: float | None = None,
    discount: float | None = None,
    weights: Sequence[float] | None = None,
    dev: Text | None = None,
    encoding: str = "UTF-8",
    field: Field = None,
    input_format: str | None = None,
    skip_bad_rows: bool = False,
    threads: int | None = None,
    language: str = "en",
) -> Explanation:
    """Show how each token of a sentence gets its probability, and the sentence its perplexity.

    From a training text, it shows the counts, the discounts, the backoff weights and the formula
    with its numbers. A model holds no counts, so from a model it shows the chain of backoffs.

    Parameters
    ----------
    text_or_model : path, list of Path, iterable of sentences, or LanguageModel
        A text as `tallygram.train` takes it, a model, or the path of a model file. A model takes
        none of the options for training.
    sentence : str or list of tokens
        The sentence to explain.
    order : int, default 3
        The length of the longest n-gram.
    smoothing : str, default "kneser-ney"
        Any method of `tallygram.train` but "class-backoff" and "mixture".
    tokenizer : str, default "whitespace"
        How text is split into tokens. With a model file, it is for one that records no tokenizer.
    grid : bool, default False
        Add three tables for the sentence's words: bigram counts, the probabilities of the method's
        bigram model, and the counts that those imply. It needs a text.
    textbook : bool, default False
        Follow the conventions of Jurafsky and Martin, as in `tallygram.train`.
    prune : sequence of int, optional
        A threshold for each order, as in `tallygram.train`.
    weights : sequence of float, optional
        The weights of "interpolation" and "jelinek-mercer". By default they are fitted.
    dev : path, list of Path, or iterable of sentences, optional
        Text to fit parameters on.
    language : {"en", "zh"}, default "en"
        The language of the wording.

    Returns
    -------
    Explanation
        It prints as text, and shows as HTML in a notebook. `tokens` and `perplexity` have the
        figures, and `to_pandas()` a row for each step.

    Examples
    --------
    >>> import tallygram
    >>> text = ["I am Sam", "Sam I am", "I do not like green eggs and ham"]
    >>> result = tallygram.explain(text, "I am Sam", 2, "add-one", textbook=True)
    >>> result.tokens[2]["steps"][0]["formula"]
    '(1 + 1) / (2 + 11)'
    """
    parameters = Parameters(k, discount, weights, textbook=textbook or None)
    source: Any = text_or_model
    if _is_model_file(source):
        source = load(source, tokenizer=tokenizer, encoding=encoding, threads=threads)
        tokenizer = None
    with speaking(language), each_notice_at_most(1):
        if isinstance(source, CorpusMethods):
            refuse_for_finished_model(
                order=order, smoothing=smoothing, tokenizer=tokenizer, vocabulary=vocabulary,
                min_count=min_count, max_vocabulary=max_vocabulary, prune=prune, dev=dev,
                grid=grid or None, **vars(parameters),
            )  # fmt: skip
            return _from_model(source._model, sentence, language)

        thresholds = pruning_thresholds(3 if order is None else order, prune)
        smoothing = smoothing or "kneser-ney"
        check_methods([smoothing], parameters, len(thresholds))
        if smoothing in LEARNED:
            raise OptionError(
                f"a small neural network sets the weights of {smoothing}, so it has no formula to "
                "show. Choose a classic method, or train a class-backoff model and explain that "
                "model."
            )
        if grid and order == 1:
            raise OptionError(f"{option('grid')} shows bigrams, so give {option('order', 2)}")
        reading = Reading(encoding, field, skip_bad_rows, input_format)
        with open_trainer(
            Source.of(source, reading),
            thresholds,
            tokenizer,
            words=WordChoice.of(vocabulary, min_count, max_vocabulary, reading),
            dev=None if dev is None else Source.of(dev, reading),
            resources=Resources(Workers.choose(threads)),
        ) as trainer:
            plan = trainer.plan(smoothing, None, parameters)
            split = _split(sentence, plan.outline)
            tokens = explained_tokens(*split, len(thresholds), _steps_under(plan))
            tables = None
            if grid:
                tables = bigram_grid(*split, _steps_under(trainer.plan(smoothing, 2, parameters)))
        conventions = _conventions(plan) + _about_sentence(tokens)
    return Explanation(tokens, conventions, language, tables, plan.method.unlisted_backoff == 1)


def _is_model_file(path: object) -> bool:
    """By its signature. A pipe can be read only once, so it is taken for text."""
    if not (isinstance(path, str | os.PathLike) and stamp_of(path)):
        return False
    with open_input(path) as file:
        return model_format(file.read(BLOCK_BYTES)) is not None


def _split(sentence: Sentence, model: Outline | BackoffModel) -> tuple[Array, Ids]:
    """The sentence's tokens between <s> and </s>, and their ids."""
    for block in Source.of([sentence], is_corpus=False).blocks():
        tokens, ids = model.tokenizer.encode(block, model.vocabulary)
        if len(ids):
            return tokens.strings().to_array(), ids
    raise TallygramError("the sentence is blank, so there is nothing to explain")


def _from_model(model: Predictor, sentence: Sentence, language: str) -> Explanation:
    if not isinstance(model, BackoffModel):
        raise TallygramError(
            "a mixture, or a model with a cache, has no single chain of backoffs to show. For "
            "each token's probability, use: tallygram score MODEL TEXT --per token"
        )
    tokens = explained_tokens(
        *_split(sentence, model), model.order, partial(steps_from_model, model)
    )
    about = say(
        "A model holds no counts. For an n-gram that it lists, it holds the log10 of the "
        "probability. Any other gets its context's backoff weight times the shorter n-gram's "
        "probability."
    )
    return Explanation(
        tokens, [about, *_about_sentence(tokens)], language, None, model.is_distribution
    )


def _outcomes(plan: ModelPlan) -> Flags:
    return are_outcomes(plan.counts.unigrams, len(plan.outline.vocabulary), plan.method.textbook)


def _steps_under(plan: ModelPlan) -> StepFinder:
    uniform = _outcomes(plan) / _outcomes(plan).sum()
    return partial(steps_from_shards, plan.method, plan.counts, uniform)


def _conventions(plan: ModelPlan) -> list[str]:
    """Paragraphs on the method, its formula, and what that counts."""
    settings, is_outcome = plan.outline.settings, _outcomes(plan)
    smoothing = smoothing_named(settings["smoothing"])
    about = "{smoothing}, order {order}. Training text: {sentences:,} sentences, {words:,} words."
    outcomes = "K = {count:,} tokens can be predicted: {markers} and the distinct words."
    paragraphs = [
        say(about, order=plan.counts.order, **settings),
        say(smoothing.formula),
        f"{notation(smoothing.formula + smoothing.remark)} {say(smoothing.remark)}",
    ]
    if plan.method.textbook:
        paragraphs.append(say(TEXTBOOK))
    elif "p(w | h′)" in smoothing.formula:  # The recursion has to end somewhere.
        paragraphs.append(say(UNIFORM))
    if "K" in smoothing.formula or say(UNIFORM) in paragraphs:
        markers = "</s>, <unk>" if is_outcome[UNK] else "</s>"
        paragraphs.append(say(outcomes, count=is_outcome.sum(), markers=markers))
    if "prune" in settings:
        paragraphs.append(
            say(
                "With pruning, each step shows the probability that the n-gram keeps, plus the "
                "backoff weight times the next step."
            )
        )
    return paragraphs


def _about_sentence(tokens: list[Working]) -> list[str]:
    paragraphs = [
        "A sentence starts with <s> and ends with </s>. The end marker is predicted, and counts in "
        "the length. An unknown word is scored as <unk>."
    ]
    if any(t["steps"][0]["ngram"].endswith("<unk>") and not t["probability"] for t in tokens):
        paragraphs.append(
            "Here <unk> gets zero. To count rare words as <unk>, train with {option}."
        )
    return [say(paragraph, option=option("min_count", 2)) for paragraph in paragraphs]
