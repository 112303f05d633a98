"""The .tally file: a header, the vocabulary, and the index as it is in memory.

docs/reference/formats.md gives the layout. Loading maps the file and runs nothing from it.
"""

import json
import struct
from collections.abc import Callable
from dataclasses import asdict
from functools import partial
from typing import Any, BinaryIO

import numpy as np
import xxhash

from tallygram.model.backoff import BackoffModel, Outline
from tallygram.model.formats.cursor import Cursor
from tallygram.model.stored import StoredModel
from tallygram.model.stores.compact import Coding, CompactStore, lay_out
from tallygram.model.stores.flat import FlatStore, Shape
from tallygram.model.stores.store import MAX_NGRAMS, MAX_ORDER, ListedStore, Store
from tallygram.runtime.arrays import Array, Bytes, Ids
from tallygram.runtime.errors import ModelFileError
from tallygram.runtime.files import NATIVE_MAGIC
from tallygram.runtime.memory_maps import map_output
from tallygram.runtime.resources import Workspace
from tallygram.runtime.workers import Workers
from tallygram.text.tokenizers import TOKENIZERS
from tallygram.text.vocabulary import MARKERS, Vocabulary, as_lines

VERSION = 2
MAX_HEADER_BYTES = 1 << 20

# Magic, version, then the sizes of the file, the header, the tokenizer's data and the words.
_PREAMBLE = struct.Struct("<8s5Q")
_CHECKSUM = struct.Struct("<Q")
_SEGMENT = 1 << 23  # bytes that are hashed on their own
_ALIGNMENT = 64
_MARKERS = as_lines(MARKERS)


def _checksum_of(file: Bytes, workers: Workers) -> bytes:
    """A hash of the segments' hashes, so that threads can share the work."""
    data = file[: -_CHECKSUM.size].data
    segments = (data[start : start + _SEGMENT] for start in range(0, len(data), _SEGMENT))
    digests = b"".join(workers.map(xxhash.xxh3_64_digest, segments))
    return _CHECKSUM.pack(xxhash.xxh3_64_intdigest(digests))


def _word_table(vocabulary: Vocabulary) -> Array:
    """The hash table at its standard size, so that its bytes depend on the words alone."""
    if len(vocabulary.table) != 2 * len(vocabulary) + 2:
        vocabulary = Vocabulary(vocabulary.lines[len(_MARKERS) :])
    return vocabulary.table


def _front(model: Outline | StoredModel, index: dict[str, Any], index_bytes: int) -> list[Bytes]:
    """All that comes before the index. `index` is what the header says of that."""
    words = model.vocabulary.lines
    # A table spares `load` the hashing, but would be a large part of a compact file.
    table = np.empty(0, np.uint8) if "compact" in index else _word_table(model.vocabulary)
    header = {
        **index,
        "word_table_bytes": table.nbytes,
        "tokenizer": model.tokenizer.name,
        "unlisted_log10_backoff": model.unlisted_log10_backoff,
        "settings": model.settings,
    }
    sections = json.dumps(header).encode(), model.tokenizer.data, words
    start = np.frombuffer(bytearray(_PREAMBLE.size) + b"".join(sections), np.uint8)
    front = [*_padded(start), *_padded(table)]
    size = sum(map(len, front)) + index_bytes + _CHECKSUM.size
    _PREAMBLE.pack_into(start.data, 0, NATIVE_MAGIC, VERSION, size, *map(len, sections))
    return front


def _padded(array: Array) -> list[Bytes]:
    return [array.reshape(-1).view(np.uint8), np.zeros(-array.nbytes % _ALIGNMENT, np.uint8)]


def _described(store: Store) -> dict[str, Any]:
    if isinstance(store, FlatStore):
        return asdict(store.shape)
    assert isinstance(store, CompactStore)
    return {"ngrams": store.counts, "compact": list(map(asdict, store.codings))}


def write_native(model: StoredModel, stream: BinaryIO, workspace: Workspace) -> None:
    model = model.with_stores(lambda store: store)  # This raises an error if a store is damaged.
    index = _described(model.store)
    if views := getattr(model, "views", None):  # of a mixture
        index["views"] = [
            {**_described(view.store), "view": "classes" if view.classes else "skips"}
            for view in views
        ]
    sections = [data for array in model.arrays for data in _padded(array)][:-1]
    sections[:0] = _front(model, index, sum(map(len, sections)))
    mapped = map_output(stream, size := sum(map(len, sections)) + _CHECKSUM.size)
    file = workspace.depot.allocate(size, np.uint8) if mapped is None else mapped
    np.concatenate(sections, out=file[: -_CHECKSUM.size])
    seal(file, workspace.workers)
    if mapped is None:
        stream.write(file.data)


def map_native(outline: Outline, stream: BinaryIO) -> Bytes | None:
    """The whole file, with its index still to be filled in; None where that cannot be done."""
    front = _front(outline, asdict(outline.shape), 4 * outline.shape.cell_count)
    if (file := map_output(stream, _PREAMBLE.unpack_from(front[0].data)[2])) is not None:
        np.concatenate(front, out=file[: sum(map(len, front))])
    return file


def index_of(file: Bytes, cell_count: int) -> Ids:
    return file[-_CHECKSUM.size - 4 * cell_count : -_CHECKSUM.size].view(np.uint32)


def seal(file: Bytes, workers: Workers) -> None:
    file[-_CHECKSUM.size :] = list(_checksum_of(file, workers))


def read_native(name: str, data: Bytes, verify: bool, workers: Workers) -> StoredModel:
    if len(data) < _PREAMBLE.size:
        raise ModelFileError(f"{name}: the model is truncated. Get a whole copy.")
    _, version, size, *lengths = _PREAMBLE.unpack_from(data.data)
    if VERSION < version < 1 << 16:
        raise ModelFileError(
            f"{name} has format version {version}, newer than this Tallygram reads ({VERSION}). "
            "Upgrade Tallygram."
        )
    file = Cursor(name, data[: -_CHECKSUM.size], "the model is damaged ({})", _PREAMBLE.size)
    file.require(1 <= version <= VERSION, "no such format version")
    if len(data) < size:
        raise ModelFileError(
            f"{name}: the model is truncated, to {len(data):,} of {size:,} bytes. Get a whole copy."
        )
    file.require(len(data) == size and _PREAMBLE.size + lengths[0] <= MAX_HEADER_BYTES)
    text, tokenizer_data, words = map(file.take, lengths)
    is_intact = not verify or _checksum_of(data, workers) == data[-_CHECKSUM.size :].tobytes()
    file.require(is_intact, "its checksum does not match")
    file.require(header := _parse_header(text.tobytes()), "its header is not valid")
    if header["tokenizer"] not in TOKENIZERS:
        raise ModelFileError(f"{name} needs a tokenizer of a newer Tallygram. Upgrade Tallygram.")

    file.alignment = _ALIGNMENT
    table, store = file.take(header["word_table_bytes"]), _read_store(file, header)
    kind = _read_views_and_gate(file, header) if "views" in header else BackoffModel
    file.require(file.position == len(file.data))
    vocabulary = _read_vocabulary(file, words.tobytes(), table)
    file.require(len(vocabulary) == store.counts[0], "its vocabulary is not valid")
    tokenizer = TOKENIZERS[header["tokenizer"]](tokenizer_data.tobytes())
    return kind(vocabulary, store, tokenizer, header["settings"], header["unlisted_log10_backoff"])


def _read_vocabulary(file: Cursor, words: bytes, table: Bytes) -> Vocabulary:
    if len(table):
        slots = table.view(np.uint64).reshape(-1, 2)
        if stored := Vocabulary.stored(np.frombuffer(words + bytes(16), np.uint8), slots):
            return stored
    vocabulary = Vocabulary(words[len(_MARKERS) :])
    file.require(vocabulary.lines == words and b"\n\n" not in words, "its vocabulary is not valid")
    return vocabulary


def _read_store(file: Cursor, index: dict[str, Any]) -> ListedStore:
    counts = index["ngrams"]
    if "compact" in index:
        return CompactStore(
            counts, index["compact"], file.take(lay_out(counts, index["compact"])[1])
        )
    shape = Shape(counts, index["nodes"])
    return FlatStore(shape, file.take(shape.cell_count, np.uint32))


def _read_views_and_gate(file: Cursor, header: dict[str, Any]) -> Callable[..., StoredModel]:
    """The class `Mixture`, with those two filled in."""
    from tallygram.model.mixture.model import Mixture
    from tallygram.model.mixture.views import Classes, View, are_sound, gate_shape

    words, order, views = header["ngrams"][0], len(header["ngrams"]), []
    for index in header["views"]:
        store, classes = _read_store(file, index), None
        if index["view"] == "classes":
            classes = Classes(file.take(words, np.uint32), file.take(words, np.float32))
        views.append(View(store, classes))
    is_sound = are_sound(views, words, order) and not header["unlisted_log10_backoff"]
    file.require(is_sound, "its mixture's views are not valid")
    rows, width = gate_shape(views, order)
    gate = file.take(rows * width, np.float32).reshape(rows, width)
    file.require(np.isfinite(gate).all(), "its mixture's weights are not numbers")
    return partial(Mixture, views=views, gate=gate)


def _parse_index(index: dict[str, Any]) -> bool:
    """Whether a store's description is valid. Its codings are parsed in place."""
    if "compact" in index:
        index["compact"] = [Coding(**each) for each in index["compact"]]
        index["nodes"] = [0] * len(index["compact"])
    ngrams, nodes = index["ngrams"], index["nodes"]
    return (
        1 <= len(ngrams) == len(nodes) <= MAX_ORDER
        and all(type(count) is int and 0 <= count <= MAX_NGRAMS for count in ngrams + nodes)
        and nodes[-1] == 0
    )


def _parse_header(text: bytes) -> dict[str, Any]:
    """Empty unless it is valid."""
    try:
        header: dict[str, Any] = {"word_table_bytes": 0, **json.loads(text)}  # Version 1 has none.
        valid = (
            _parse_index(header)
            and all(
                view["view"] in ("classes", "skips")
                and ("compact" in view) == ("compact" in header)
                and _parse_index(view)
                for view in header.get("views", ())
            )
            and type(header["word_table_bytes"]) is int
            and header["word_table_bytes"] in range(0, 1 << 40, 16)
            and isinstance(header["tokenizer"], str)
            and isinstance(header["settings"], dict)
            and -99 <= header["unlisted_log10_backoff"] <= 0
        )
    except (ValueError, KeyError, TypeError, RecursionError):
        return {}
    return header if valid else {}
