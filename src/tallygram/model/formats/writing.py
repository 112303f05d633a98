"""Write a model, in the format that the file's name asks for."""

import os
from pathlib import Path

from tallygram.model.formats.native import write_native
from tallygram.model.stored import StoredModel
from tallygram.runtime.errors import OptionError, TallygramError
from tallygram.runtime.files import (
    PathLike,
    extension,
    model_format,
    open_input,
    open_output,
    stamp_of,
)
from tallygram.runtime.resources import Workspace
from tallygram.text.blocks import BLOCK_BYTES

_KENLM_ENDINGS = (".klm", ".bin", ".binary")
_ALSO_NAMES_OF_DATA = (".lm", *_KENLM_ENDINGS)


def check_model_output(path: PathLike) -> str:
    """The format that this name asks for."""
    if Path(path).suffix.lower() == ".tally":
        return "native"
    if Path(path).suffix.lower() in _KENLM_ENDINGS:
        kind = "kenlm"
    elif extension(path) in (".arpa", ".lm") or os.fspath(path) == "-":
        kind = "arpa"
    else:
        raise OptionError(
            f"{path}: a model's name must end in .tally (native), .arpa or .lm (also .arpa.gz, "
            "...), or .klm, .bin or .binary (KenLM)."
        )
    if extension(path) in _ALSO_NAMES_OF_DATA and _holds_other_data(path):
        raise TallygramError(
            f"{path} exists and is not a model, so it is left alone. "
            "Choose another name, or delete it first."
        )
    return kind


def _holds_other_data(path: PathLike) -> bool:
    if not stamp_of(path):
        return False
    try:
        with open_input(path) as source:
            start = source.read(BLOCK_BYTES)
    except TallygramError:
        return True
    return bool(start) and model_format(start) is None


def write_model(model: StoredModel, path: PathLike, workspace: Workspace) -> None:
    from tallygram.model.formats.arpa import write_arpa
    from tallygram.model.formats.kenlm_writer import write_probing

    writers = {"native": write_native, "arpa": write_arpa, "kenlm": write_probing}
    write = writers[check_model_output(path)]
    with open_output(path) as stream:
        write(model, stream, workspace)
