"""The .tally file: a header, the vocabulary, and the index as it is in memory.

docs/formats.md gives the layout. Loading maps the file and runs nothing from it.
"""

import errno
import json
import struct
import sys
from collections.abc import Callable, Iterator
from typing import Any, BinaryIO

import numpy as np
import xxhash

from tallygram.model.backoff import BackoffModel, Room
from tallygram.model.stores.flat import MAX_NGRAMS, MAX_ORDER, NgramIndex, lay_out
from tallygram.runtime.arrays import Bytes, Ids
from tallygram.runtime.errors import ModelFileError
from tallygram.runtime.files import NATIVE_MAGIC
from tallygram.runtime.memory_maps import map_for_writing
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


def _front(model: BackoffModel) -> bytes:
    """All that comes before the index."""
    index = model.index if isinstance(model.index, NgramIndex) else model.listed("converted")
    header = {
        "ngrams": model.counts,
        "nodes": [order.node_count for order in index.orders],
        "tokenizer": model.tokenizer.name,
        "unlisted_log10_backoff": model.unlisted_log10_backoff,
        "settings": model.settings,
    }
    sections = json.dumps(header).encode(), model.tokenizer.data, model.vocabulary.lines
    body = b"".join(sections)
    body += bytes(-(_PREAMBLE.size + len(body)) % _ALIGNMENT)
    size = _PREAMBLE.size + len(body) + index.cells.nbytes + _CHECKSUM.size
    return _PREAMBLE.pack(NATIVE_MAGIC, VERSION, size, *map(len, sections)) + body


def write_native(model: BackoffModel, stream: BinaryIO, workers: Workers) -> None:
    front = _front(model)
    # Aligned writes let the system cache, and later map, the file in huge pages.
    cells, filling = model.index.cells.view(np.uint8), -len(front) % _CHUNK
    start = np.frombuffer(front + cells[:filling].tobytes(), np.uint8)
    chunks = _chunks(start) + _chunks(cells[filling:])

    def written() -> Iterator[bytes]:
        for chunk, digest in zip(chunks, workers.map(_digest, chunks), strict=True):
            stream.write(chunk.data)
            yield digest

    stream.write(_checksum(track("Writing", written(), len(chunks))))


def write_native_as_made(
    make: Callable[[Room], BackoffModel], stream: BinaryIO, workers: Workers
) -> BackoffModel:
    """Let the index be filled in the file itself, so that memory and disk hold it only once."""
    mapped: list[Bytes] = []

    def room(blank: BackoffModel) -> Ids | None:
        # Elsewhere, space cannot be reserved, or a mapped file cannot be renamed.
        if sys.platform != "linux" or not stream.seekable():
            return None
        front = _front(blank)
        try:
            mapped.append(map_for_writing(stream.fileno(), _PREAMBLE.unpack_from(front)[2]))
        except OSError as error:
            if error.errno in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG):
                raise
            return None  # Some file systems map nothing.
        mapped[0][: len(front)] = np.frombuffer(front, np.uint8)
        return mapped[0][len(front) : -_CHECKSUM.size].view(np.uint32)

    model = make(room)
    if mapped:
        mapped[0][-_CHECKSUM.size :] = list(_checksum_of(mapped[0], workers))
    else:
        write_native(model, stream, workers)
    return model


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
    layout, cell_count = lay_out(header["ngrams"], header["nodes"])
    markers = as_lines(MARKERS)
    if 4 * cell_count != len(cells) or words.count(b"\n") != header["ngrams"][0]:
        raise damaged("its sizes do not add up")
    vocabulary = Vocabulary(words[len(markers) :])
    if vocabulary.lines != words or b"\n\n" in words:
        raise damaged("its vocabulary is not valid")
    return BackoffModel(
        vocabulary,
        NgramIndex(cells.view(np.uint32), layout),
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
