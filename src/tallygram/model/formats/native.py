"""The .tally file: a header, the vocabulary, and the index as it is in memory.

docs/formats.md gives the layout. Loading maps the file and runs nothing from it.
"""

import json
import struct
from collections.abc import Iterable, Iterator
from dataclasses import asdict
from itertools import pairwise
from typing import TYPE_CHECKING, Any, BinaryIO, cast

import numpy as np
import xxhash

from tallygram.model.backoff import BackoffModel, Outline
from tallygram.model.stored import StoredModel
from tallygram.model.stores.compact import Coding, CompactStore, lay_out
from tallygram.model.stores.flat import FlatStore, Shape
from tallygram.model.stores.store import MAX_NGRAMS, MAX_ORDER, ListedStore, Store
from tallygram.runtime.arrays import Array, Bytes, Ids
from tallygram.runtime.errors import ModelFileError
from tallygram.runtime.files import NATIVE_MAGIC
from tallygram.runtime.memory_maps import map_output
from tallygram.runtime.progress import track
from tallygram.runtime.resources import Workspace
from tallygram.runtime.workers import Workers
from tallygram.text.tokenizers import TOKENIZERS
from tallygram.text.vocabulary import MARKERS, Vocabulary, as_lines

if TYPE_CHECKING:
    from tallygram.model.mixture.model import Mixture
    from tallygram.model.mixture.views import View

VERSION = 2
MAX_HEADER_BYTES = 1 << 20

# Magic, version, then the sizes of the file, the header, the tokenizer's data and the words.
_PREAMBLE = struct.Struct("<8s5Q")
_CHECKSUM = struct.Struct("<Q")
_CHUNK = 1 << 23
_ALIGNMENT = 64
_MARKERS = as_lines(MARKERS)


def _chunks(data: Bytes) -> list[Bytes]:
    return [data[start : start + _CHUNK] for start in range(0, len(data), _CHUNK)]


def _checksum(digests: Iterator[bytes]) -> bytes:
    """A hash of the chunks' hashes, so that threads can share the work."""
    return _CHECKSUM.pack(xxhash.xxh3_64_intdigest(b"".join(digests)))


def _digest(chunk: Bytes) -> bytes:
    return xxhash.xxh3_64_digest(chunk.data)


def _checksum_of(file: Bytes, workers: Workers) -> bytes:
    return _checksum(workers.map(_digest, _chunks(file[: -_CHECKSUM.size])))


def _word_table(vocabulary: Vocabulary) -> Array:
    """With no room to grow, so that it depends on the words alone."""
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
    length = _PREAMBLE.size + sum(map(len, sections))
    size = _aligned(length) + _aligned(table.nbytes) + index_bytes + _CHECKSUM.size
    start = b"".join([_PREAMBLE.pack(NATIVE_MAGIC, VERSION, size, *map(len, sections)), *sections])
    return [*_padded(np.frombuffer(start, np.uint8)), *_padded(table)]


def _padded(array: Array) -> list[Bytes]:
    return [array.reshape(-1).view(np.uint8), np.zeros(-array.nbytes % _ALIGNMENT, np.uint8)]


def _described(store: Store) -> dict[str, Any]:
    if isinstance(store, FlatStore):
        return asdict(store.shape)
    assert isinstance(store, CompactStore)
    return {"ngrams": store.counts, "compact": list(map(asdict, store.codings))}


def _in_whole_chunks(sections: Iterable[Bytes]) -> Iterator[Bytes]:
    """Aligned writes let the system cache, and later map, the file in huge pages."""
    rest = np.empty(0, np.uint8)
    for section in sections:
        filling = -len(rest) % _CHUNK
        rest = np.concatenate([rest, section[:filling]])
        for chunk in _chunks(section[filling:]):
            if len(rest):
                yield rest
            rest = chunk
    yield rest


def write_native(model: StoredModel, stream: BinaryIO, workspace: Workspace) -> None:
    model = model.with_stores(lambda store: store)  # That checks them.
    index = _described(model.store)
    if not isinstance(model, BackoffModel):
        index["views"] = [
            {**_described(view.store), "view": "classes" if view.classes else "skips"}
            for view in cast("Mixture", model).views
        ]
    sections = [part for array in model.arrays for part in _padded(array)][:-1]
    front = _front(model, index, sum(map(len, sections)))
    chunks = list(_in_whole_chunks([*front, *sections]))

    def written() -> Iterator[bytes]:
        for chunk, digest in zip(chunks, workspace.workers.map(_digest, chunks), strict=True):
            stream.write(chunk.data)
            yield digest

    stream.write(_checksum(track("Writing", written(), len(chunks))))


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
    if not 1 <= version <= VERSION:
        raise damaged("no such format version")
    if len(data) < size:
        raise ModelFileError(
            f"{name}: the model is truncated, to {len(data):,} of {size:,} bytes. Get a whole copy."
        )
    ends = [_PREAMBLE.size + sum(section_sizes[:count]) for count in range(4)]
    if len(data) > size or ends[3] + _CHECKSUM.size > size or ends[1] > MAX_HEADER_BYTES:
        raise damaged("its sizes do not add up")
    if verify and _checksum_of(data, workers) != data[-_CHECKSUM.size :].tobytes():
        raise damaged("its checksum does not match")
    text, tokenizer_data, words = (data[a:b].tobytes() for a, b in pairwise(ends))
    if (header := _parse_header(text)) is None:
        raise damaged("its header is not valid")
    if header["tokenizer"] not in TOKENIZERS:
        raise ModelFileError(f"{name} needs a tokenizer of a newer Tallygram. Upgrade Tallygram.")
    rest, table_bytes = data[_aligned(ends[3]) : -_CHECKSUM.size], header["word_table_bytes"]
    sections = _Sections(rest[_aligned(table_bytes) :])
    try:
        store = sections.store(header)
        mixed = _views_and_gate(header, sections) if "views" in header else None
        sections.finish()
    except ValueError as error:
        raise damaged(str(error)) from None
    vocabulary = _vocabulary(words, rest[:table_bytes])
    if vocabulary is None or len(vocabulary) != store.counts[0]:
        raise damaged("its vocabulary is not valid")
    tokenizer = TOKENIZERS[header["tokenizer"]](tokenizer_data)
    if mixed:
        from tallygram.model.mixture.model import Mixture

        return Mixture(vocabulary, store, *mixed, tokenizer, header["settings"])
    return BackoffModel(
        vocabulary, store, tokenizer, header["settings"], header["unlisted_log10_backoff"]
    )


def _aligned(size: int) -> int:
    return size + -size % _ALIGNMENT


def _vocabulary(words: bytes, table: Bytes) -> Vocabulary | None:
    if len(table) and not len(table) % 16:
        slots = table.view(np.uint64).reshape(-1, 2)
        if stored := Vocabulary.stored(np.frombuffer(words + bytes(16), np.uint8), slots):
            return stored
    vocabulary = Vocabulary(words[len(_MARKERS) :])
    return vocabulary if vocabulary.lines == words and b"\n\n" not in words else None


class _Sections:
    """Takes arrays from a file, each of which starts at a cache line."""

    def __init__(self, data: Bytes) -> None:
        self._data, self._end = data, 0

    def take(self, count: int, dtype: Any) -> Array:
        start = _aligned(self._end)
        self._end = start + count * np.dtype(dtype).itemsize
        if self._end > len(self._data):
            raise ValueError("its sizes do not add up")
        return self._data[start : self._end].view(dtype)

    def store(self, index: dict[str, Any]) -> ListedStore:
        counts = index["ngrams"]
        if "compact" in index:
            size = lay_out(counts, index["compact"])[1]
            return CompactStore(counts, index["compact"], self.take(size, np.uint8))
        shape = Shape(counts, index["nodes"])
        return FlatStore(shape, self.take(shape.cell_count, np.uint32))

    def finish(self) -> None:
        if self._end != len(self._data):
            raise ValueError("its sizes do not add up")


def _views_and_gate(header: dict[str, Any], sections: _Sections) -> tuple[list["View"], Array]:
    from tallygram.model.mixture.views import Classes, View, check_views, gate_shape

    words, views = header["ngrams"][0], []
    for index in header["views"]:
        store, classes = sections.store(index), None
        if index["view"] == "classes":
            classes = Classes(sections.take(words, np.uint32), sections.take(words, np.float32))
        views.append(View(store, classes))
    check_views(views, words, order := len(header["ngrams"]))
    rows, width = gate_shape(views, order)
    if not np.isfinite(gate := sections.take(rows * width, np.float32)).all():
        raise ValueError("its mixture's weights are not numbers")
    return views, gate.reshape(rows, width)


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


def _parse_header(text: bytes) -> dict[str, Any] | None:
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
        return None
    return header if valid else None
