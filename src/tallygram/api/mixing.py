"""`tallygram.mix`."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from typing import cast

from tallygram.api.loading import open_model
from tallygram.api.model import LanguageModel
from tallygram.model.backoff import BackoffModel
from tallygram.model.operations import mixing
from tallygram.rows.reading.sources import Reading, Source, Text
from tallygram.runtime.files import PathLike
from tallygram.runtime.resources import Resources
from tallygram.runtime.workers import Workers
from tallygram.training.corpus import read_corpus


def mix(
    models: Sequence[LanguageModel | PathLike],
    weights: Sequence[float] | None = None,
    *,
    dev: Text | None = None,
    tokenizer: str | None = None,
    encoding: str = "UTF-8",
    field: str | None = None,
    skip_bad_rows: bool = False,
    threads: int | None = None,
    memory: str | int | None = None,
    temp_dir: PathLike | None = None,
) -> LanguageModel:
    """Interpolate models, or model files, with given weights or with those that fit `dev` best."""
    mixing.check_weights(len(models), weights, dev is not None)
    source = None if dev is None else Source.of(dev, Reading(encoding, field, skip_bad_rows))
    resources = Resources(Workers.choose(threads), memory, temp_dir)
    for_loading = replace(resources, may_refuse=False)
    loaded = [
        model if isinstance(model, LanguageModel) else open_model(model, for_loading, tokenizer)
        for model in models
    ]
    read_dev = None if source is None else partial(read_corpus, source)
    shares = None if weights is None else list(weights)
    # Any other kind of model refuses to list its n-grams.
    backoff_models = [cast(BackoffModel, model._model) for model in loaded]
    return LanguageModel(mixing.mix_models(backoff_models, shares, read_dev, resources))
