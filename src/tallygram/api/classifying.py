"""`tallygram.classify`."""

import os
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from tallygram.api.arguments import documented, opened
from tallygram.api.corpora import CorpusMethods
from tallygram.api.delivering import deliver, files_of
from tallygram.api.queries import edges_for
from tallygram.model.classifier import Classifier
from tallygram.model.formats.classifier import INDEX, read_classifier
from tallygram.model.predictor import Predictor
from tallygram.rows.destinations import Destination
from tallygram.rows.reading.records import Field, Reading
from tallygram.rows.running import Task
from tallygram.rows.sources import Text
from tallygram.rows.table import Table
from tallygram.runtime.errors import OptionError, interface
from tallygram.runtime.files import PathLike
from tallygram.runtime.workers import Workers
from tallygram.tasks.classifying import FewestBits, MostProbable


@documented
def classify(
    models: PathLike | Classifier | Mapping[str, CorpusMethods],
    text: Text,
    output: PathLike | None = None,
    *,
    output_dir: PathLike | None = None,
    format: str | None = None,
    prefix: str = "",
    bos: bool = True,
    eos: bool = True,
    encoding: str = "UTF-8",
    field: Field = None,
    input_format: str | None = None,
    skip_bad_rows: bool = False,
    threads: int | None = None,
    client: Any = None,
) -> Table | None:
    """Label each document, with a classifier or with a language model for each class.

    `write_classes` is another name for this function. With a model for each class, give
    `bos=False` and `eos=False` for a few words that are no sentence, such as a search query.

    Parameters
    ----------
    models : path, classifier or dict
        The folder of a classifier, the result of `train(..., label=...)`, or a fitted
        `NgramClassifier`. Or a model for each label: the one that spends the fewest bits wins.

    Returns
    -------
    Table or None
        The documents' rows, with `label`. A classifier adds its `probability`. Models add the
        winner's lead over the next in `margin_bits`, and its `bits_per_byte`. None if the rows
        are written instead.

    Examples
    --------
    >>> models = {"en": model, "de": tallygram.train(["Vielen Dank .", "Guten Tag ."])}
    >>> tallygram.classify(models, ["Thank you .", "Vielen Dank ."])["label"].tolist()
    ['en', 'de']
    """
    task: Task
    chosen, files = getattr(models, "classifier_", models), list[Path]()
    if isinstance(chosen, str | os.PathLike):
        files.append(Path(chosen, INDEX))
        chosen = read_classifier(chosen, Workers.choose(threads))
    if isinstance(chosen, Classifier):
        if not (bos and eos):
            flags = "--no-bos and --no-eos" if interface.is_command_line else "`bos` and `eos`"
            raise OptionError(f"a classifier allows for fragments by itself. Leave out {flags}.")
        task, predictors = MostProbable(chosen, prefix), list[Predictor](chosen.models)
    elif isinstance(chosen, Mapping) and all(isinstance(m, CorpusMethods) for m in chosen.values()):
        predictors = [model._model for model in chosen.values()]
        named = dict(zip(chosen, predictors, strict=True))
        task = FewestBits(named, edges_for(predictors, bos, eos), prefix)
    else:
        raise TypeError(
            "expected a trained classifier, its folder, or a model for each label, as in "
            '{"en": tallygram.load("en.tally")}'
        )
    source = opened(text, Reading(encoding, field, skip_bad_rows, input_format))
    destination = Destination(output, output_dir, format, [*files, *files_of(predictors)])
    predictors = [model.without_cache for model in predictors]  # No line carries over to the next.
    return deliver(task, predictors, source, destination, Workers.choose(threads, client))


write_classes = classify
