"""Model files. A model is read by its content, and written by its name."""

import os
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np

from tallygram.model.backoff import BackoffModel, Origin, Room
from tallygram.model.formats.kenlm_binary import read_kenlm
from tallygram.model.formats.native import read_native, write_native, write_native_as_made
from tallygram.runtime.arrays import Bytes
from tallygram.runtime.errors import ModelFileError, OptionError, TallygramError
from tallygram.runtime.files import (
    Input,
    PathLike,
    extension,
    model_format,
    open_input,
    open_output,
)
from tallygram.runtime.memory_maps import map_for_reading
from tallygram.runtime.workers import Workers
from tallygram.text.blocks import BLOCK_BYTES, line_blocks, utf8_reader

_SURELY_FITS = 2 << 30  # bytes of a model, in memory
_LOST_IN_ARPA = {
    "mle": "its zero probabilities",
    "stupid-backoff": "that its scores are not probabilities",
}


def check_model_output(path: PathLike, smoothing: object = None) -> str:
    """The format that this name asks for, if it can hold such a model."""
    if Path(path).suffix.lower() == ".tally":
        return "native"
    if extension(path) != ".arpa" and os.fspath(path) != "-":
        raise OptionError(
            f"{path}: a model's name must end in .tally (native) or .arpa (or .arpa.gz, ...)."
        )
    if lost := _LOST_IN_ARPA.get(str(smoothing)):
        raise TallygramError(
            f"a model smoothed by {smoothing} cannot be written as ARPA, which cannot record "
            f"{lost}. Save it as .tally."
        )
    return "arpa"


def write_model(model: BackoffModel, path: PathLike, workers: Workers) -> None:
    from tallygram.model.formats.arpa import write_arpa

    kind = check_model_output(path, model.settings.get("smoothing"))
    with open_output(path) as stream:
        (write_arpa if kind == "arpa" else write_native)(model, stream, workers)


def write_as_made(
    make: Callable[[Room], BackoffModel], path: PathLike | None, workers: Workers
) -> BackoffModel:
    """Make a model, and write it if there is a path."""
    if path is not None and check_model_output(path) == "native":
        with open_output(path) as stream:
            return write_native_as_made(make, stream, workers)
    model = make(lambda blank: None)
    if path is not None:
        write_model(model, path, workers)
    return model


def read_model(
    path: PathLike, workers: Workers, verify: bool = True, encoding: str = "UTF-8"
) -> BackoffModel:
    with open_input(path) as source:
        read = utf8_reader(source, encoding)
        start = read(BLOCK_BYTES)
        kind, status = model_format(start), os.fstat(source.raw.fileno())
        if kind == "native":
            fits = status.st_size < _SURELY_FITS
            model = read_native(
                source.name, _contents(source, start, verify and fits), verify, workers
            )
        elif kind == "kenlm":
            model = read_kenlm(source.name, _contents(source, start, False))
        elif kind == "arpa":
            from tallygram.model.formats.arpa import read_arpa

            model = read_arpa(source.name, line_blocks(source.name, read, start, encoding), workers)
        else:
            raise ModelFileError(f"{source.name}{_not_a_model(start)}")
        is_mapped = kind != "arpa" and source.can_be_mapped and os.fspath(path) != "-"
        reader = partial(read_model, workers=Workers(1), verify=False) if is_mapped else None
        origin = Origin(kind, os.path.realpath(path), status.st_size, status.st_mtime_ns, reader)
        return replace(model, origin=origin)


def _contents(source: Input, start: bytes, will_read_all: bool) -> Bytes:
    if source.can_be_mapped:
        return map_for_reading(source.raw.fileno(), will_read_all)
    return np.frombuffer(b"".join([start, *iter(lambda: source.read(1 << 24), b"")]), np.uint8)


def _not_a_model(start: bytes) -> str:
    if not start.strip():
        return ": the file is empty, so it is not a model."
    if start.startswith(b"version https://git-lfs"):
        return " is a Git LFS pointer, not the model itself. Fetch it: git lfs pull"
    if b"\\data\\" in start.replace(b"\0", b"") and 0 in start[:8]:
        return (
            " is an ARPA file in UTF-16. Convert it: tallygram convert MODEL NEW --encoding utf-16"
        )
    if start.rstrip().endswith(b"\\data\\") or b"\x89TALLY\r\n".startswith(start):
        return ": the model is truncated: the file ends early. Get a whole copy."
    advice = "" if 0 in start else " It looks like text: the model comes first, and then the text."
    return f" is not a model file (.tally, ARPA or KenLM binary).{advice}"
