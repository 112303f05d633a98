"""Open a model file, whose content tells its format."""

import os
import re
from dataclasses import replace
from functools import partial
from itertools import chain

import numpy as np

from tallygram.model.formats.native import read_native
from tallygram.model.origin import SMALL, Mapped, Origin
from tallygram.model.stored import StoredModel
from tallygram.model.stores.store import ListedStore
from tallygram.runtime.arrays import Bytes
from tallygram.runtime.depot import Depot, Spool
from tallygram.runtime.errors import ModelFileError
from tallygram.runtime.files import (
    OpenFile,
    PathLike,
    model_format,
    open_input,
)
from tallygram.runtime.memory_maps import map_for_reading
from tallygram.runtime.resources import Resources
from tallygram.runtime.workers import Workers
from tallygram.text.blocks import BLOCK_BYTES, line_blocks, utf8_reader

_SURELY_FITS = 2 << 30  # bytes of a model, in memory
# How other toolkits' binary files start, and the command that writes such a model as ARPA.
_FOREIGN = {
    rb"Trie Language Model|....Darpa Trigram LM": (
        "CMU Sphinx",
        "sphinx_lm_convert -i MODEL -o NEW.arpa -ofmt arpa",
    ),
    rb"Q?blmtI? ": ("IRSTLM", "compile-lm --text=yes MODEL NEW.arpa"),
    rb"SRILM_BINARY_NGRAM": ("SRILM", "ngram -order N -lm MODEL -write-lm NEW.arpa"),
}


def read_model(
    path: PathLike,
    workers: Workers,
    verify: bool = True,
    encoding: str = "UTF-8",
    resources: Resources | None = None,
) -> StoredModel:
    resources = resources or Resources(workers)
    with open_input(path) as source:
        read = utf8_reader(source, encoding)
        start = read(BLOCK_BYTES)
        kind, status = model_format(start), os.fstat(source.raw.fileno())
        mapped = None
        if kind != "arpa" and source.is_seekable and status.st_size > SMALL:
            mapped = Mapped(
                source.raw.fileno(), partial(read_model, workers=Workers(1), verify=False)
            )
        if kind == "native":
            will_read_all = verify and status.st_size < _SURELY_FITS
            data = _contents(source, start, mapped, will_read_all, resources)
            model = read_native(source.name, data, verify, workers)
        elif kind == "kenlm":
            from tallygram.model.formats.kenlm_reader import read_kenlm

            data = _contents(source, start, mapped, False, resources)
            model = read_kenlm(source.name, data, resources)
            if isinstance(model.store, ListedStore):  # A decoded trie no longer needs its file.
                mapped = None
        elif kind == "arpa":
            from tallygram.model.formats.arpa import read_arpa

            blocks = line_blocks(source.name, read, start, encoding)
            model = read_arpa(source.name, blocks, resources)
        else:
            raise ModelFileError(f"{source.name}{_not_a_model(start)}")
        origin = Origin(kind, os.path.realpath(path), status.st_size, mapped)
        return replace(model, origin=origin)


def _contents(
    source: OpenFile, start: bytes, mapped: Mapped | None, will_read_all: bool, resources: Resources
) -> Bytes:
    if mapped is not None:
        return map_for_reading(source.raw.fileno(), will_read_all)
    # A small file is not worth asking the system how much memory is free.
    depot = Depot() if source.is_seekable and resources.memory is None else resources.depot()
    spool, read = Spool(depot), partial(source.read, BLOCK_BYTES)
    blocks = chain([start], iter(read, b""))
    pieces = [spool.add(np.frombuffer(block, np.uint8)) for block in blocks]
    # The index must start at a cache line.
    return np.concatenate(pieces, out=depot.allocate(sum(map(len, pieces)), np.uint8))


def _not_a_model(start: bytes) -> str:
    if not start.strip():
        return ": the file is empty, so it is not a model."
    for pattern, (toolkit, command) in _FOREIGN.items():
        if re.match(pattern, start, re.DOTALL):
            return f" is a binary model of {toolkit}. Convert it to ARPA: {command}"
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
