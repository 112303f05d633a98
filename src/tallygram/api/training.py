"""`tallygram.train`."""

import os
from collections.abc import Iterable, Sequence
from dataclasses import replace
from typing import Any

from tallygram.api.model import LanguageModel
from tallygram.model import formats
from tallygram.model.build.packing import Packing
from tallygram.model.formats.output import open_model_output
from tallygram.model.stored import NOT_ONE_LIST
from tallygram.rows.reading.sources import Reading, Source, Text
from tallygram.runtime.errors import OptionError
from tallygram.runtime.files import PathLike, check_output
from tallygram.runtime.resources import Resources, temp_dir_for
from tallygram.runtime.workers import Workers
from tallygram.text.tokenizers import tokenizer_files
from tallygram.training.smoothing import check_arpa_holds, check_methods, smoothing_named
from tallygram.training.smoothing.method import Parameters
from tallygram.training.trainer import open_trainer, pruning_thresholds
from tallygram.training.word_choice import WordChoice, read_word_list


def train(
    text: Text,
    order: int = 3,
    smoothing: str = "kneser-ney",
    tokenizer: str | None = None,
    *,
    output: PathLike | None = None,
    compact: bool = False,
    bits: int | None = None,
    vocabulary: PathLike | Iterable[str] | None = None,
    min_count: int = 1,
    max_vocabulary: int | None = None,
    prune: Sequence[int] | None = None,
    k: float | None = None,
    discount: float | None = None,
    weights: Sequence[float] | None = None,
    extra_ngrams: float | None = None,
    dev: Text | None = None,
    encoding: str = "UTF-8",
    field: str | None = None,
    skip_bad_rows: bool = False,
    threads: int | None = None,
    memory: str | int | None = None,
    temp_dir: PathLike | None = None,
    client: Any = None,
) -> LanguageModel:
    """Train on a path, several Paths, or any iterable of sentences: strings or lists of tokens.

    The options are those of `tallygram train`. The default tokenizer is "whitespace".
    `output` saves the model as it is made, in less time and memory than a later `save`.
    """
    parameters = Parameters(k, discount, weights, extra_ngrams)
    thresholds = pruning_thresholds(order, prune)
    check_methods([smoothing], parameters, order)
    if output is not None and formats.check_model_output(output) != "native":
        check_arpa_holds(smoothing)
        if not smoothing_named(smoothing).is_backoff:
            raise OptionError(f"{output}: {NOT_ONE_LIST}")
    reading = Reading(encoding, field, skip_bad_rows)
    source, dev_source = Source.of(text, reading), None if dev is None else Source.of(dev, reading)
    if output is not None:
        others = [*(dev_source.paths if dev_source else ()), *tokenizer_files(tokenizer)]
        others += [vocabulary] if isinstance(vocabulary, str | os.PathLike) else []
        check_output(output, [*source.paths, *others])
    listed = None if vocabulary is None else read_word_list(vocabulary, reading)
    words = WordChoice(listed, min_count, max_vocabulary)
    resources = Resources(Workers.choose(threads, client), memory, temp_dir_for(output, temp_dir))
    here = replace(resources, workers=Workers.choose(threads), may_refuse=False)
    with open_model_output(output, here, Packing(compact, bits)) as destination:
        with open_trainer(
            source, thresholds, tokenizer, words=words, dev=dev_source, resources=resources
        ) as trainer:
            plan = trainer.plan(smoothing, parameters=parameters)
            writer = destination.allocate(plan.outline, trainer.depot.allocate, not plan.complete)
            model = destination.pack(plan.fill(writer, is_last=True), trainer.depot)
        del trainer, plan, writer  # Writing another format needs their memory.
        return LanguageModel(destination.finish(model))
