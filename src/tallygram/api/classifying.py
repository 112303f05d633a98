"""`tallygram.classify`."""

from collections.abc import Mapping
from typing import Any

from tallygram.api.arguments import documented, opened
from tallygram.api.corpora import CorpusMethods, deliver, files_of
from tallygram.api.queries import edges_for
from tallygram.rows.destinations import Destination
from tallygram.rows.reading.records import Field, Reading
from tallygram.rows.sources import Text
from tallygram.rows.table import Table
from tallygram.runtime.files import PathLike
from tallygram.runtime.workers import Workers
from tallygram.tasks.classifying import FewestBits


@documented
def classify(
    models: Mapping[str, CorpusMethods],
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
    """Label each document with the model that spends the fewest bits on it.

    `write_classes` is another name for this function. For a few words that are no sentence, such
    as a search query, give `bos=False` and `eos=False`.

    Parameters
    ----------
    models : dict
        A model for each label.

    Returns
    -------
    Table or None
        The documents' rows, with `label`, its lead over the next in `margin_bits`, and its
        `bits_per_byte`. None if the rows are written instead.

    Examples
    --------
    >>> models = {"en": model, "de": tallygram.train(["Vielen Dank .", "Guten Tag ."])}
    >>> tallygram.classify(models, ["Thank you .", "Vielen Dank ."])["label"].tolist()
    ['en', 'de']
    """
    if not isinstance(models, Mapping) or not all(
        isinstance(m, CorpusMethods) for m in models.values()
    ):
        raise TypeError('expected a model for each label, as in {"en": tallygram.load("en.tally")}')
    predictors = [model._model for model in models.values()]
    task = FewestBits(
        dict(zip(models, predictors, strict=True)), edges_for(predictors, bos, eos), prefix
    )
    source, destination = (
        opened(text, Reading(encoding, field, skip_bad_rows, input_format)),
        Destination(output, output_dir, format, files_of(predictors)),
    )
    predictors = [model.without_cache for model in predictors]  # No line carries over to the next.
    return deliver(task, predictors, source, destination, Workers.choose(threads, client))


write_classes = classify
