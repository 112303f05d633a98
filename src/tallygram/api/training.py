"""`tallygram.train`."""

from __future__ import annotations  # so that help() shows Text, and not all that it stands for

import inspect
from collections.abc import Iterable, Sequence
from dataclasses import replace
from typing import Any

from tallygram.api.arguments import documented, files_among
from tallygram.api.model import LanguageModel
from tallygram.api.saving import check_saving
from tallygram.model import formats
from tallygram.model.build.packing import Packing
from tallygram.model.classifier import Classifier
from tallygram.model.formats.classifier import check_folder, write_classifier
from tallygram.model.formats.output import open_model_output
from tallygram.model.stored import NOT_ONE_LIST
from tallygram.rows.reading.records import Field, Reading
from tallygram.rows.sources import Source, Text
from tallygram.runtime.errors import OptionError, option
from tallygram.runtime.files import PathLike
from tallygram.runtime.files.outputs import check_outside
from tallygram.runtime.resources import Resources, temp_dir_for
from tallygram.runtime.workers import Workers
from tallygram.training.classifier import train_classifier
from tallygram.training.classifier.labels import labelled_batches
from tallygram.training.smoothing import check_arpa_holds, check_methods, smoothing_named
from tallygram.training.smoothing.method import Parameters
from tallygram.training.trainer import open_trainer, pruning_thresholds
from tallygram.training.word_choice import WordChoice

# The arguments of `train` that a classifier takes. It decides all others itself.
_FOR_CLASSIFIER = {
    "text", "output", "label", "compact", "bits", "encoding", "field", "input_format",
    "skip_bad_rows", "threads", "memory", "temp_dir",
}  # fmt: skip


def _differs(value: object, default: object) -> bool:
    return type(value) is not type(default) or value != default


def refuse_with_label(given: Iterable[str]) -> None:
    for name in given:
        if name not in _FOR_CLASSIFIER:
            raise OptionError(f"{option(name)} does not go with {option('label')}. Leave it out.")


def _train_classifier(
    source: Source,
    label: str,
    reading: Reading,
    folder: PathLike | None,
    packing: Packing,
    resources: Resources,
) -> Classifier:
    if folder is not None:
        check_folder(folder)
        check_outside(folder, source.paths)
    classifier = train_classifier(labelled_batches(source, label, reading), resources, packing)
    if folder is not None:
        write_classifier(classifier, folder, resources.workspace())
    return classifier


@documented
def train(
    text: Text,
    order: int = 3,
    smoothing: str = "kneser-ney",
    tokenizer: str | None = None,
    *,
    output: PathLike | None = None,
    label: str | None = None,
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
    textbook: bool = False,
    dev: Text | None = None,
    encoding: str = "UTF-8",
    field: Field = None,
    input_format: str | None = None,
    skip_bad_rows: bool = False,
    threads: int | None = None,
    memory: str | int | None = None,
    temp_dir: PathLike | None = None,
    client: Any = None,
) -> LanguageModel | Any:
    """Train an n-gram language model, or with `label`, a classifier.

    Parameters
    ----------
    text : path, list of Path, or iterable of sentences
        A string or a Path names a file or a folder. In a list, each Path is a file, and each string
        is a sentence. A sentence can also be a list of tokens, or of token ids.
    order : int, default 3
        The length of the longest n-gram, from 1 to 32.
    smoothing : str, default "kneser-ney"
        How n-grams that were never seen get a probability. The default is modified Kneser-Ney, as
        in KenLM. "class-backoff" and "mixture" predict better, and take longer to train. For
        teaching there are "mle", "add-one" (or "laplace"), "add-k", "interpolation",
        "jelinek-mercer" (or "recursive-interpolation"), "witten-bell", "absolute", "katz",
        "kneser-ney-single" and "stupid-backoff".
    tokenizer : str, default "whitespace"
        How text is split into tokens, such as "words", "chars" or "bytes". The model keeps it, and
        splits every text that it scores in the same way.
    output : path, optional
        Save the model as it is made, in less time and memory than a later `save` takes. The name's
        ending chooses the format: .tally, .arpa, .arpa.gz or .klm.
    label : str, optional
        The column of a table that holds each text's class. The result is then a classifier, and
        `output` is its folder. It chooses its own orders, smoothing, tokenizers and vocabularies.
    compact : bool, default False
        Store the model in far less space. Its scores stay the same.
    bits : int, optional
        Make the model compact, and round its numbers to this many bits, from 4 to 16.
    prune : sequence of int, optional
        A threshold for each order, from the unigrams up. N-grams seen that many times or fewer are
        dropped, so [0, 0, 1] drops the trigrams seen once. The last one serves any higher orders.
    weights : sequence of float, optional
        The weights of "interpolation" or "jelinek-mercer", from the unigrams up. By default they
        are fitted.
    extra_ngrams : float, default 0.5
        How many unseen bigrams "class-backoff" lists, as a share of the n-grams that were seen.
    textbook : bool, default False
        Follow Jurafsky and Martin: <unk> can be predicted only if the text has it, as under
        `min_count`, and unigrams are not interpolated with a uniform distribution.
    dev : path, list of Path, or iterable of sentences, optional
        Text to fit parameters on. It is never counted. By default, a part of `text` is held out
        for the fit, and the model is then estimated from all of `text`.
    memory : str or int, optional
        The most memory to use, such as "600M". By default, what is available.
    temp_dir : path, optional
        A folder for what does not fit in memory. By default, the folder of `output`, if given.

    Returns
    -------
    LanguageModel or Classifier
        The model, ready to score, predict and generate. With `label`, a classifier for `classify`.

    Examples
    --------
    >>> import tallygram
    >>> model = tallygram.train(["a b", "a b", "a c"], order=2, smoothing="add-one")
    >>> round(model.probability("b", context=["a"]), 3)  # (2 + 1) / (3 + 5)
    0.375
    """
    reading = Reading(encoding, field, skip_bad_rows, input_format)
    if label is not None:
        given = locals()
        defaults = inspect.signature(train).parameters
        refuse_with_label(
            name for name in defaults if _differs(given[name], defaults[name].default)
        )
        resources = Resources(Workers.choose(threads), memory, temp_dir_for(output, temp_dir))
        source = Source.of(text, reading)
        return _train_classifier(source, label, reading, output, Packing(compact, bits), resources)
    parameters = Parameters(k, discount, weights, extra_ngrams, textbook)
    thresholds = pruning_thresholds(order, prune)
    check_methods([smoothing], parameters, order)
    if output is not None and formats.check_model_output(output) != "native":
        check_arpa_holds(smoothing)
        if not smoothing_named(smoothing).is_backoff:
            raise OptionError(f"{output}: {NOT_ONE_LIST}")
    source, dev_source = Source.of(text, reading), None if dev is None else Source.of(dev, reading)
    if output is not None:
        inputs = [
            *source.paths,
            *(dev_source.paths if dev_source else ()),
            *files_among(vocabulary),
        ]
        check_saving(output, Packing(compact, bits), inputs, tokenizer)
    words = WordChoice.of(vocabulary, min_count, max_vocabulary, reading)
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
