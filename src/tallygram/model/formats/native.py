"""The .tally file: a header, the vocabulary, and the index as it is in memory.

docs/formats.md gives the layout. Loading maps the file and runs nothing from it.
"""

import json
import struct
from collections.abc import Iterator
from typing import Any, BinaryIO

import numpy as np
import xxhash

from tallygram.model.backoff import BackoffModel, Outline
from tallygram.model.formats.in_place import map_output
from tallygram.model.stores.flat import FlatStore, Shape
from tallygram.model.stores.store import MAX_NGRAMS, MAX_ORDER
from tallygram.runtime.arrays import Bytes, Ids
from tallygram.runtime.errors import ModelFileError
from tallygram.runtime.files import NATIVE_MAGIC
from tallygram.runtime.progress import track
from tallygram.runtime.workers import Workers
from tallygram.text.tokenizers import TOKENIZERS
from tallygram.text.vocabulary import MARKERS, Vocabulary, as_lines

VERSION = 1
MAX_HEADER_BYTES = 1 << 20

# Magic, version, then the sizes of the file, the header, the tokenizer's data and the words.
_PREAMBLE = struct.Struct("<8s5Q")
_CHECKSUM = struct.Struct("<Q")
_CHUNK = 1 << 23
_ALIGNMENT = 64


def _chunks(data: Bytes) -> list[Bytes]:
    return [data[start : start + _CHUNK] for start in range(0, len(data), _CHUNK)]


def _checksum(digests: Iterator[bytes]) -> bytes:
    """A hash of the chunks' hashes, so that threads can share the work."""
    return _CHECKSUM.pack(xxhash.xxh3_64_intdigest(b"".join(digests)))


def _digest(chunk: Bytes) -> bytes:
    return xxhash.xxh3_64_digest(chunk.data)


def _checksum_of(file: Bytes, workers: Workers) -> bytes:
    return _checksum(workers.map(_digest, _chunks(file[: -_CHECKSUM.size])))


def _front(model: Outline) -> bytes:
    """All that comes before the index."""
    header = {
        "ngrams": model.shape.ngrams,
        "nodes": model.shape.nodes,
        "tokenizer": model.tokenizer.name,
        "unlisted_log10_backoff": model.unlisted_log10_backoff,
        "settings": model.settings,
    }
    sections = json.dumps(header).encode(), model.tokenizer.data, model.vocabulary.lines
    body = b"".join(sections)
    body += bytes(-(_PREAMBLE.size + len(body)) % _ALIGNMENT)
    size = _PREAMBLE.size + len(body) + 4 * model.shape.cell_count + _CHECKSUM.size
    return _PREAMBLE.pack(NATIVE_MAGIC, VERSION, size, *map(len, sections)) + body


def write_native(model: BackoffModel, stream: BinaryIO, workers: Workers) -> None:
    store = model.listed("converted")
    assert isinstance(store, FlatStore)
    described = model.tokenizer, model.settings, model.unlisted_log10_backoff
    front = _front(Outline(model.vocabulary, store.shape, *described))
    # Aligned writes let the system cache, and later map, the file in huge pages.
    cells, filling = store.cells.array.view(np.uint8), -len(front) % _CHUNK
    start = np.frombuffer(front + cells[:filling].tobytes(), np.uint8)
    chunks = _chunks(start) + _chunks(cells[filling:])

    def written() -> Iterator[bytes]:
        for chunk, digest in zip(chunks, workers.map(_digest, chunks), strict=True):
            stream.write(chunk.data)
            yield digest

    stream.write(_checksum(track("Writing", written(), len(chunks))))


def map_native(outline: Outline, stream: BinaryIO) -> Bytes | None:
    """The whole file, with its index still to be filled in; None where that cannot be done."""
    front = _front(outline)
    if (file := map_output(stream, _PREAMBLE.unpack_from(front)[2])) is not None:
        file[: len(front)] = np.frombuffer(front, np.uint8)
    return file


def index_of(file: Bytes, cell_count: int) -> Ids:
    return file[-_CHECKSUM.size - 4 * cell_count : -_CHECKSUM.size].view(np.uint32)


def seal(file: Bytes, workers: Workers) -> None:
    file[-_CHECKSUM.size :] = list(_checksum_of(file, workers))


def read_native(name: str, data: Bytes, verify: bool, workers: Workers) -> BackoffModel:
    def damaged(sign: str) -> ModelFileError:
        return ModelFileError(f"{name}: the model is damaged ({sign}). Get a fresh copy.")

    if len(data) < _PREAMBLE.size:
        raise ModelFileError(f"{name}: the model is truncated. Get a whole copy.")
    _, version, size, *section_sizes = _PREAMBLE.unpack_from(data.data)
    if VERSION < version < 1 << 16:
        raise ModelFileError(
            f"{name} has format version {version}, newer than this Tallygram reads ({VERSION}). "
            "Upgrade Tallygram."
        )
    if version != VERSION:
        raise damaged("no such format version")
    if len(data) < size:
        raise ModelFileError(
            f"{name}: the model is truncated, to {len(data):,} of {size:,} bytes. Get a whole copy."
        )
    ends = [_PREAMBLE.size + sum(section_sizes[:count]) for count in range(4)]
    first_cell = ends[3] + -ends[3] % _ALIGNMENT
    if len(data) > size or first_cell + _CHECKSUM.size > size or ends[1] > MAX_HEADER_BYTES:
        raise damaged("its sizes do not add up")
    cells = data[first_cell : -_CHECKSUM.size]
    if verify and _checksum_of(data, workers) != data[-_CHECKSUM.size :].tobytes():
        raise damaged("its checksum does not match")
    text, tokenizer_data, words = (
        data[a:b].tobytes() for a, b in zip(ends, ends[1:], strict=False)
    )
    if (header := _parse_header(text)) is None:
        raise damaged("its header is not valid")
    if header["tokenizer"] not in TOKENIZERS:
        raise ModelFileError(f"{name} needs a tokenizer of a newer Tallygram. Upgrade Tallygram.")
    shape = Shape(header["ngrams"], header["nodes"])
    markers = as_lines(MARKERS)
    if 4 * shape.cell_count != len(cells) or words.count(b"\n") != header["ngrams"][0]:
        raise damaged("its sizes do not add up")
    vocabulary = Vocabulary(words[len(markers) :])
    if vocabulary.lines != words or b"\n\n" in words:
        raise damaged("its vocabulary is not valid")
    return BackoffModel(
        vocabulary,
        FlatStore(shape, cells.view(np.uint32)),
        TOKENIZERS[header["tokenizer"]](tokenizer_data),
        header["settings"],
        header["unlisted_log10_backoff"],
    )


def _parse_header(text: bytes) -> dict[str, Any] | None:
    try:
        header: dict[str, Any] = json.loads(text)
        ngrams, nodes = header["ngrams"], header["nodes"]
        valid = (
            1 <= len(ngrams) == len(nodes) <= MAX_ORDER
            and all(type(count) is int and 0 <= count <= MAX_NGRAMS for count in ngrams + nodes)
            and nodes[-1] == 0
            and isinstance(header["tokenizer"], str)
            and isinstance(header["settings"], dict)
            and -99 <= header["unlisted_log10_backoff"] <= 0
        )
    except (ValueError, KeyError, TypeError, RecursionError):
        return None
    return header if valid else None
