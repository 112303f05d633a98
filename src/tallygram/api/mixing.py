"""`tallygram.mix`."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from typing import Any

from tallygram.api.arguments import documented, files_among
from tallygram.api.loading import open_model
from tallygram.api.model import LanguageModel
from tallygram.api.saving import check_saving, save_model
from tallygram.model.build.packing import Packing
from tallygram.model.operations import mixing
from tallygram.rows.reading.records import Field, Reading
from tallygram.rows.sources import Source, Text
from tallygram.runtime.files import PathLike
from tallygram.runtime.resources import Resources, temp_dir_for
from tallygram.runtime.workers import Workers
from tallygram.training.corpus import read_corpus


@documented
def mix(
    models: Sequence[LanguageModel | PathLike],
    weights: Sequence[float] | None = None,
    *,
    dev: Text | None = None,
    tokenizer: str | None = None,
    output: PathLike | None = None,
    compact: bool = False,
    bits: int | None = None,
    encoding: str = "UTF-8",
    field: Field = None,
    input_format: str | None = None,
    skip_bad_rows: bool = False,
    threads: int | None = None,
    memory: str | int | None = None,
    temp_dir: PathLike | None = None,
) -> LanguageModel:
    """Interpolate several models into one.

    Parameters
    ----------
    models : list of models or paths
        At least two, with the same tokenizer.
    weights : list of float, optional
        One for each model. They sum to 1.
    dev : path or list of sentences, optional
        A text to fit the weights on, instead of giving `weights`. They make it most likely.
    tokenizer : str, optional
        How to split text, for model files that do not record their own tokenizer.

    Returns
    -------
    LanguageModel

    Examples
    --------
    >>> "Zebedee" in tallygram.mix([model, tallygram.train(["Hello Zebedee"])], [0.9, 0.1])
    True
    """
    mixing.check_weights(len(models), weights, dev is not None)
    source = (
        None
        if dev is None
        else Source.of(dev, Reading(encoding, field, skip_bad_rows, input_format))
    )
    packing = Packing(compact, bits)
    if output is not None:
        check_saving(
            output, packing, [*files_among(*models), *(source.paths if source else ())], tokenizer
        )
    resources = Resources(Workers.choose(threads), memory, temp_dir_for(output, temp_dir))
    for_loading = replace(resources, may_refuse=False)
    # Any other kind of model than a backoff model refuses to list its n-grams.
    loaded: list[Any] = [
        model._model
        if isinstance(model, LanguageModel)
        else open_model(model, for_loading, tokenizer)
        for model in models
    ]
    shares = None if weights is None else list(weights)
    read_dev = None if source is None else partial(read_corpus, source)
    mixed = mixing.mix_models(loaded, shares, read_dev, resources)
    if output is not None:
        save_model(mixed, output, packing, resources)
    return LanguageModel(mixed)
