"""A classifier's folder: a .tally file for each model, and classifier.json, which lists them.

A model's file is named by its content, and the list is written last, in one step. So at any moment
the folder holds the old classifier or the new one, whole. Only files with such names are deleted.
"""

import json
import os
import re
from contextlib import suppress
from itertools import chain
from pathlib import Path
from typing import Any

import numpy as np

from tallygram.model.classifier import MEASURES, Classifier, Weights
from tallygram.model.formats import read_model, write_model
from tallygram.runtime.errors import ModelFileError, OptionError
from tallygram.runtime.files import PathLike, check_output, open_output, url_of
from tallygram.runtime.resources import Workspace
from tallygram.runtime.workers import Workers

INDEX = "classifier.json"
_FORMAT, _VERSION = "tallygram classifier", 1
_MODEL_NAME = re.compile(r"class\d+-[a-z]+\d+-[0-9a-f]{16}\.tally")


def _index_of(folder: PathLike) -> dict[str, Any]:
    """Empty if the folder is no classifier."""
    with suppress(FileNotFoundError, NotADirectoryError, ValueError, LookupError, TypeError):
        index = json.loads(Path(folder, INDEX).read_bytes())
        if index["format"] == _FORMAT:
            return index
    return {}


def check_folder(folder: PathLike) -> None:
    """Refuse, before any work is done, a place where a classifier must not be written."""
    if url_of(folder) or os.fspath(folder) == "-" or os.path.isfile(folder):
        raise OptionError(f"{folder}: a classifier is a folder on a disk. Name a new one.")
    if not os.path.isdir(folder):
        check_output(Path(folder))
    # A run that was killed leaves models and no index, and perhaps the draft of a model.
    elif not (_index_of(folder) or all(map(_MODEL_NAME.search, os.listdir(folder)))):
        raise OptionError(
            f"{folder} exists and is not a classifier, so it is left alone. Name a new folder."
        )


def write_classifier(classifier: Classifier, folder: PathLike, workspace: Workspace) -> None:
    check_folder(folder)
    Path(folder).mkdir(exist_ok=True)
    names = [
        [
            f"class{number}-{model.tokenizer.name}{model.order}-{model.digest[:16]}.tally"
            for number, model in enumerate(view)
        ]
        for view in classifier.views
    ]
    index = {
        "format": _FORMAT,
        "version": _VERSION,
        "labels": classifier.labels,
        "sizes": classifier.sizes,
        "models": names,
        "weights": classifier.weights._asdict(),
    }
    try:
        for model, name in zip(classifier.models, chain(*names), strict=True):
            write_model(model, Path(folder, name), workspace)
        with open_output(Path(folder, INDEX)) as file:
            file.write(json.dumps(index, indent=1, default=np.ndarray.tolist).encode())
    finally:  # After a success these are the old models, and after a failure the new ones.
        listed = set(np.ravel(_index_of(folder).get("models", [])))
        for name in filter(_MODEL_NAME.fullmatch, set(os.listdir(folder)) - listed):
            with suppress(OSError):
                Path(folder, name).unlink()


def read_classifier(folder: PathLike, workers: Workers) -> Classifier:
    if not (index := _index_of(folder)):
        raise ModelFileError(
            f"{folder} is not a classifier, which is a folder with a whole {INDEX}. "
            "Train one from labelled texts, or give a model for each class."
        )
    if index.get("version") != _VERSION:
        raise ModelFileError(f"{folder} needs a newer version of Tallygram.")
    try:
        labels, names, stored = index["labels"], index["models"], Weights(**index["weights"])
        weights = Weights(
            np.array(stored.of_measures, float).reshape(2, MEASURES * len(names)),
            np.array(stored.of_classes, float).reshape(2, len(labels)),
            *map(float, stored[2:]),
        )
        if {len(index["sizes"]), *map(len, names)} != {len(labels)} or not all(
            map(_MODEL_NAME.fullmatch, np.ravel(names))
        ):
            raise ValueError
    except (ValueError, LookupError, TypeError):
        raise ModelFileError(f"{Path(folder, INDEX)} is damaged. Get a fresh copy.") from None
    views = [[read_model(Path(folder, name), workers) for name in view] for view in names]
    return Classifier(labels, index["sizes"], views, weights)
