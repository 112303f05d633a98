"""Write a model within a budget, or find out how large its file would be."""

import os
from collections.abc import Collection
from pathlib import Path

from tallygram.model import formats
from tallygram.model.build.packing import Packing
from tallygram.model.stored import StoredModel
from tallygram.runtime.files import PathLike, check_output
from tallygram.runtime.notices import each_notice_at_most
from tallygram.runtime.resources import Resources
from tallygram.text.tokenizers import tokenizer_files


def check_saving(
    path: PathLike,
    packing: Packing,
    inputs: Collection[PathLike] = (),
    tokenizer: str | None = None,
) -> str:
    """Refuse a model's output before any work is done. Return the format that its name asks for."""
    packing.check_format(format := formats.check_model_output(path))
    check_output(path, [*inputs, *tokenizer_files(tokenizer)])
    return format


def save_model(model: StoredModel, path: PathLike, packing: Packing, resources: Resources) -> None:
    from tallygram.training.smoothing import check_arpa_holds

    format, workspace = check_saving(path, packing), resources.workspace(model.vocabulary)
    if format == "native":
        with workspace.depot:
            model = packing.apply(model, workspace)
    else:
        check_arpa_holds(model.settings.get("smoothing"))
    formats.write_model(model, path, workspace)


def file_size(path: PathLike, packing: Packing, resources: Resources, model: StoredModel) -> int:
    """What `save_model` would write under this name, which is left alone."""
    with resources.depot() as depot, each_notice_at_most(0):
        trial = depot.path("model.arpa" if os.fspath(path) == "-" else Path(path).name)
        save_model(model, trial, packing, resources)
        return os.path.getsize(trial)
