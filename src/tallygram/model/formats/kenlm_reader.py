"""Open KenLM's binary files. Probing tables are scored where they lie, and tries are decoded.

A trie runs backwards: an n-gram's children have one more word in front. After the words' sorted
hashes come any tables of quantized values, the unigrams, and bit-packed records for each higher
order. A record has the new word, its values, and where its children start in the next order.
"""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from tallygram.model.backoff import BackoffModel
from tallygram.model.build.builder import IndexBuilder
from tallygram.model.formats.cursor import Cursor
from tallygram.model.formats.kenlm_header import Header, read_header, require_known
from tallygram.model.formats.kenlm_words import missing_markers, read_vocabulary
from tallygram.model.formats.unigrams import with_stand_ins
from tallygram.model.stores.hashes import LAYOUT, HashCells, HashStore
from tallygram.model.stores.store import Listing, Stem
from tallygram.model.stores.walk import walk
from tallygram.runtime.arrays import (
    Bytes,
    Floats32,
    Ids,
    Ints,
    Keys,
    group_numbers,
    offsets_of,
    ranges,
    read_only,
)
from tallygram.runtime.jit import kernel, load8, unsigned
from tallygram.runtime.progress import track
from tallygram.runtime.resources import Resources
from tallygram.text.vocabulary import MISSING, UNK

_UNIGRAM = np.dtype([("probability", "<f4"), ("backoff", "<f4"), ("first_child", "<i8")])
_QUANTIZATION_VERSION, _POINTERS_VERSION = 2, 0
_MAX_QUANTIZED_BITS = 25
_WORD_BUCKET = np.dtype([("hash", "<u8"), ("id", "<u4")])


@kernel
def _unpack(records: Bytes, stride: int, start: int, bits: int, rows: Ints, out: Ints) -> None:
    """Read one field of some records. All three sizes are in bits."""
    mask = (unsigned(1) << unsigned(bits)) - unsigned(1)
    for i in range(len(rows)):
        at = rows[i] * stride + start
        out[i] = load8(records, at >> 3) >> unsigned(at & 7) & mask


@kernel
def _add_high_bits(high_starts: Ints, shift: int, rows: Ints, pointers: Ints) -> None:
    """Complete some rows' pointers. Most rows have the same high bits as the one before."""
    high = start = end = 0
    for i in range(len(rows)):
        if not start <= rows[i] < end:
            high, above = 0, len(high_starts)
            while high + 1 < above:
                middle = (high + above) >> 1
                high, above = (middle, above) if high_starts[middle] <= rows[i] else (high, middle)
            start = high_starts[high]
            end = high_starts[above] if above < len(high_starts) else 1 << 62
        pointers[i] |= high << shift


@dataclass(frozen=True)
class _Value:
    """How a probability or backoff is stored: as a place in a table, or as a float's low bits."""

    start: int  # in bits, after the word
    bits: int
    table: Floats32 | None = None

    def decode(self, field: Ints) -> Floats32:
        if self.table is not None:
            return self.table[field]
        implied_sign = np.uint32((self.bits == 31) << 31)
        return (field.astype(np.uint32) | implied_sign).view(np.float32)


_NO_BACKOFF = _Value(0, 0)


@dataclass(frozen=True)
class _Records:
    """The records of one order above the first."""

    records: Bytes
    word_bits: int
    probability: _Value
    backoff: _Value
    pointer_bits: int
    high_starts: Ints  # for each value of a pointer's high bits, the first row that has it

    def _field(self, rows: Ints, start: int, bits: int) -> Ints:
        stride = self.word_bits + self.probability.bits + self.backoff.bits + self.pointer_bits
        out = np.empty(len(rows), np.int64)
        _unpack(self.records, stride, start, bits, rows, out)
        return out

    def words(self, rows: Ints) -> Ints:
        return self._field(rows, 0, self.word_bits)

    def values(self, rows: Ints) -> Iterator[Floats32]:
        for value in (self.probability, self.backoff):
            yield value.decode(self._field(rows, self.word_bits + value.start, value.bits))

    def first_children(self, rows: Ints) -> Ints:
        start = self.word_bits + self.probability.bits + self.backoff.bits
        pointers = self._field(rows, start, self.pointer_bits)
        _add_high_bits(read_only(self.high_starts), self.pointer_bits, rows, pointers)
        return pointers


def _read_codings(file: Cursor, header: Header) -> list[tuple[_Value, _Value]]:
    """How probabilities and backoffs are stored in each order above the first."""
    middle_orders = range(2, len(header.counts))
    if not header.is_quantized:
        middle = [(_Value(0, 31), _Value(31, 32)) for _ in middle_orders]
        return [*middle, (_Value(0, 31), _NO_BACKOFF)]
    version, probability_bits, backoff_bits = file.take(8)[:3].tolist()
    require_known(file, version == _QUANTIZATION_VERSION)
    file.require(all(0 < bits <= _MAX_QUANTIZED_BITS for bits in (probability_bits, backoff_bits)))

    def table(start: int, bits: int) -> _Value:
        return _Value(start, bits, file.take(1 << bits, np.float32))

    middle = [
        (table(backoff_bits, probability_bits), table(0, backoff_bits)) for _ in middle_orders
    ]
    return [*middle, (table(0, probability_bits), _NO_BACKOFF)]


def _read_pointer_table(file: Cursor, count: int, children: int) -> tuple[int, Ints]:
    """The bits of a pointer that stay in a record, and the table that replaces the others.

    The file gives only a limit. Within it, KenLM moves as many bits as make the file smallest.
    """
    start, bits = file.position, children.bit_length()
    version, limit = file.take(2).tolist()
    require_known(file, version == _POINTERS_VERSION)
    moved = min(
        range(min(bits, limit) + 1),
        key=lambda moved: 64 * (children >> bits - moved) - (count + 1) * moved,
    )
    padding = -start % 8
    file.take(padding + 6)
    high_starts = file.take((children >> bits - moved) + 1, np.int64)
    file.take(7 - padding)
    return bits - moved, high_starts


def _read_levels(
    file: Cursor, header: Header, codings: list[tuple[_Value, _Value]]
) -> Iterator[_Records]:
    word_bits, counts = header.counts[0].bit_length(), [*header.counts, 0]
    for order, (probability, backoff) in enumerate(codings, 2):
        count, children = counts[order - 1 : order + 1]
        pointer_bits, high_starts = children.bit_length(), np.zeros(1, np.int64)
        if header.compresses_pointers and order < len(header.counts):
            pointer_bits, high_starts = _read_pointer_table(file, count, children)
        bits = (count + 1) * (word_bits + probability.bits + backoff.bits + pointer_bits)
        records = file.take((bits + 7) // 8 + 8)
        yield _Records(records, word_bits, probability, backoff, pointer_bits, high_starts)


def _found_by_kenlm(hashes: Keys, wanted: int) -> int:
    """Of a word that is listed twice, KenLM uses the copy that its interpolation search meets."""
    low, high, low_hash, high_hash = -1, len(hashes), 0, (1 << 64) - 1
    for _ in range(64):  # Real hashes take a handful of steps. Others could take millions.
        share = np.float32(wanted - low_hash) / np.float32(high_hash - low_hash)
        between = high - low - 1
        place = low + 1 + min(int(share * np.float32(between)), between - 1)
        if (found := int(hashes[place])) == wanted:
            return place
        if found < wanted:
            low, low_hash = place, found
        else:
            high, high_hash = place, found
    return int(hashes.searchsorted(np.uint64(wanted)))


class _Trie:
    def __init__(self, file: Cursor, header: Header) -> None:
        self._file = file
        [hash_count] = file.take(1, np.uint64).tolist()
        file.require(hash_count < header.counts[0])
        hashes = file.take(header.counts[0], np.uint64)[:hash_count]
        codings = _read_codings(file, header)
        self._unigrams = file.take(header.counts[0] + 2, _UNIGRAM)
        self._levels = list(_read_levels(file, header, codings))
        places = self._distinct(hashes)
        # Likely words get low ids, which makes look-ups faster.
        places = places[np.argsort(-self._unigrams["probability"][places + 1], kind="stable")]
        self.vocabulary, self._kenlm_ids = read_vocabulary(
            file, header, hash_count + 1, hashes[places], places + 1
        )
        self.counts = [len(self.vocabulary), *header.counts[1:]]
        self._missing = missing_markers(self._kenlm_ids)
        own = np.delete(np.arange(len(self.vocabulary)), self._missing)
        self._our_ids = np.full(1 << self._levels[0].word_bits, MISSING, np.uint32)
        self._our_ids[self._kenlm_ids[own]] = own

    def _distinct(self, hashes: Keys) -> Ints:
        self._file.require((hashes[:-1] <= hashes[1:]).all())
        distinct, places, copies = np.unique(hashes, return_index=True, return_counts=True)
        for word in np.flatnonzero(copies > 1):
            places[word] = _found_by_kenlm(hashes, int(distinct[word]))
        return places

    def branch(self, n: int, stem: Stem) -> tuple[Listing, Ids, Ids]:
        """For `walk`: the children of some n-grams, whose words are the stem's paths."""
        first_rows, sizes = stem.spans.T.astype(np.int64)
        rows = ranges(first_rows, sizes)
        words = np.pad(stem.paths, ((0, 0), (1, 0))).take(group_numbers(offsets_of(sizes)), axis=0)
        if n == 0:
            words[:, 0], ids = rows, self._kenlm_ids[rows]
            probabilities, backoffs, starts = (
                self._unigrams[name][ids] for name in _UNIGRAM.names or ()
            )
            # A missing marker has the record of <unk>, but gets its n-grams from `with_stand_ins`.
            ends = np.where(
                np.isin(rows, self._missing), starts, self._unigrams["first_child"][ids + 1]
            )
        else:
            level = self._levels[n - 1]
            words[:, 0] = first_words = self._our_ids[level.words(rows)]
            self._file.require(first_words.max(initial=UNK) != MISSING)
            probabilities, backoffs = level.values(rows)
            parents = rows[: None if n < len(self._levels) else 0]  # The top order has no children.
            starts, ends = level.first_children(parents), level.first_children(parents + 1)
        self._file.require((probabilities < np.inf).all() and (backoffs < np.inf).all())
        self._file.require(((starts >= 0) & (ends <= [*self.counts, 0][n + 1])).all())
        self._file.require(((starts <= ends) & (ends - starts <= len(self.vocabulary))).all())
        listing = with_stand_ins(
            Listing(words, probabilities, backoffs), self._missing if n else ()
        )
        return listing, np.column_stack([starts, ends - starts]).astype(np.uint32), words


def read_kenlm(name: str, data: Bytes, resources: Resources) -> BackoffModel:
    file = Cursor(name, read_only(data), "this KenLM file is truncated or damaged")
    header = read_header(file)
    if not header.is_trie:
        return _read_probing(file, header)
    trie = _Trie(file, header)
    workspace = resources.workspace(trie.vocabulary)
    builder = IndexBuilder(trie.counts, workspace)
    for jobs in track(name, walk(trie.counts, trie.branch, workspace.depot), len(trie.counts)):
        builder.add(jobs)
    return BackoffModel(trie.vocabulary, builder.finish())


def _read_probing(file: Cursor, header: Header) -> BackoffModel:
    """After the header come a table of words, an array of unigrams, and a table for each order."""
    version, word_count = file.take(2, np.uint32).tolist()
    require_known(file, version == 0)
    (word_buckets, _), *shapes = header.probing_shapes
    words = file.take(word_buckets, _WORD_BUCKET)
    layout = np.zeros(len(shapes), LAYOUT)
    for n, (buckets, width) in enumerate(shapes):
        start = file.position // 4
        file.take(buckets * width, np.uint32)
        layout[n] = start, buckets, width
    cells = file.data[: file.position].view(np.uint32)
    words = words[words["hash"] != 0]
    file.require(len(words) + 1 == word_count <= header.counts[0] + 1)
    file.require(words["id"].max(initial=0) < word_count)
    vocabulary, kenlm_ids = read_vocabulary(
        file, header, word_count, *_first_copies(words["hash"], words["id"])
    )
    return BackoffModel(vocabulary, HashStore(HashCells(cells, layout, kenlm_ids), header.counts))


def _first_copies(hashes: Keys, ids: Ids) -> tuple[Keys, Ints]:
    """Hashes in the order of their ids. Of a word that is listed twice, KenLM finds the first."""
    by_id = np.zeros(len(ids) + 1, np.uint64)
    by_id[ids] = hashes
    ordered = np.sort(hashes)
    if (ordered[1:] != ordered[:-1]).all():
        return by_id[1:], np.arange(1, len(by_id))
    firsts = 1 + np.sort(np.unique(by_id[1:], return_index=True)[1])
    return by_id[firsts], firsts
