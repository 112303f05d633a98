"""KenLM knows a word by a 64-bit hash. The spellings, at the end of a file, are optional."""

from typing import Any, NoReturn

import numpy as np

from tallygram.model.formats.cursor import Cursor
from tallygram.model.formats.kenlm_header import Header
from tallygram.model.formats.unigrams import announce_stand_ins
from tallygram.runtime.arrays import Bytes, Ids, Ints, Keys, read_only
from tallygram.runtime.errors import TallygramError, notify
from tallygram.runtime.jit import kernel, load8, signed, step, unsigned
from tallygram.runtime.lazy import lazy
from tallygram.text.vocabulary import (
    BOS,
    EOS,
    MARKERS,
    UNK,
    Vocabulary,
    as_lines,
    gather_lines,
    split_lines,
)

_MULTIPLIER, _SHIFT = unsigned(0xC6A4A7935BD1E995), unsigned(47)


@step
def _stir(value: np.uint64) -> np.uint64:
    value *= _MULTIPLIER
    return value ^ value >> _SHIFT


@kernel
def _hash_words(text: Bytes, keys: Keys, spans: Ids, hashes: Keys) -> None:
    """Austin Appleby's MurmurHash64A, with seed 0. A short token is spelled by its key."""
    for i in range(len(keys)):
        start, is_short = signed(spans[i, 0]), keys[i] >> unsigned(63) == 0
        length = signed(keys[i] >> unsigned(56)) if is_short else signed(spans[i, 1]) - start
        value = unsigned(length) * _MULTIPLIER
        for offset in range(0, length - 7, 8):
            value = (value ^ _stir(load8(text, start + offset)) * _MULTIPLIER) * _MULTIPLIER
        if length & 7:
            last = keys[i] if is_short else load8(text, start + (length & ~7))
            mask = (unsigned(1) << unsigned(8 * (length & 7))) - unsigned(1)
            value = (value ^ last & mask) * _MULTIPLIER
        hashes[i] = _stir(value ^ value >> _SHIFT)


def hash_words(text: Bytes, keys: Keys, spans: Ids) -> Keys:
    hashes = np.empty(len(keys), np.uint64)
    _hash_words(text, keys, spans, hashes)
    return hashes


@kernel
def _find_hashes(known: Keys, known_ids: Ids, guide: Ints, hashes: Keys, ids: Ids) -> None:
    """Search the sorted `known` hashes. For each value of the top bits, `guide` says where."""
    for i in range(len(hashes)):
        bucket = (hashes[i] >> unsigned(32)) * unsigned(len(guide) - 1) >> unsigned(32)
        start, end = guide[bucket], guide[bucket + unsigned(1)]
        while start < end:
            middle = (start + end) >> 1
            if known[middle] == hashes[i]:
                ids[i] = known_ids[middle]
                break
            start, end = (middle + 1, end) if known[middle] < hashes[i] else (start, middle)


class HashedVocabulary(Vocabulary):
    """The words of a file from `build_binary -v`, which can be looked up but not spelled."""

    has_spellings = False

    def __init__(self, name: str, hashes: Keys) -> None:
        """`hashes` has one for each id."""
        super().__init__()
        self._name, self._hashes, self.size = name, hashes, len(hashes)
        ids = np.argsort(hashes).astype(np.uint32)
        buckets = (hashes[ids] >> unsigned(32)) * unsigned(len(ids)) >> unsigned(32)
        guide = np.searchsorted(buckets, np.arange(len(ids) + 1, dtype=np.uint64))
        self._sorted = hashes[ids], ids, guide

    def look_up(self, text: Bytes, keys: Keys, spans: Ids, default: int = UNK) -> Ids:
        ids = np.full(len(keys), default, np.uint32)
        _find_hashes(*self._sorted, hash_words(text, keys, spans), ids)
        return ids

    def id_of(self, word: str) -> int:
        return UNK if "\n" in word else int(self.look_up(*split_lines(as_lines([word])))[0])

    @lazy
    def digest(self) -> int:
        return int(self._hashes.sum())

    def _spellings(self) -> NoReturn:
        raise TallygramError(
            f"{self._name} was built without its words (build_binary -v). It can score text, "
            "but this job needs their spellings. Use the ARPA file that it was built from."
        )

    lines = offsets = property(_spellings)

    def __reduce__(self) -> tuple[Any, ...]:
        return HashedVocabulary, (self._name, self._hashes)


def missing_markers(kenlm_ids: Ids) -> list[int]:
    return [marker for marker in (BOS, EOS) if kenlm_ids[marker] == UNK]


def read_vocabulary(
    file: Cursor, header: Header, word_count: int, hashes: Keys, ids: Ints
) -> tuple[Vocabulary, Ids]:
    """Our vocabulary, and KenLM's id for each of ours. A marker that it lacks is <unk> to KenLM.

    `hashes` and `ids` are KenLM's for its distinct words but <unk>, in the order that we want.
    """
    file.require(((ids > 0) & (ids < word_count)).all())
    marker_hashes = hash_words(*split_lines(as_lines(MARKERS)))
    marker_ids = [ids[hashes == each].max(initial=UNK) for each in marker_hashes]
    others = ~np.isin(hashes, marker_hashes)
    hashes = np.concatenate([marker_hashes, hashes[others]])
    kenlm_ids = np.concatenate([marker_ids, ids[others]]).astype(np.uint32)
    file.require(kenlm_ids[UNK] == UNK and np.bincount(ids).max(initial=0) <= 1)
    announce_stand_ins(file.name, missing_markers(kenlm_ids))
    if header.counts[0] > len(ids) + 1:
        notify(f"{file.name} lists a word twice. Tallygram uses the same entry as KenLM.")
    if not header.has_spellings:
        return HashedVocabulary(file.name, hashes), kenlm_ids
    vocabulary = Vocabulary(_spellings(file, word_count, kenlm_ids[len(MARKERS) :]))
    file.require(np.array_equal(hash_words(*split_lines(vocabulary.lines)), hashes))
    return vocabulary, kenlm_ids


def _spellings(file: Cursor, word_count: int, wanted: Ids) -> bytes:
    """Each word ends with NUL. Other data may follow the last, as in a Coqui scorer."""
    text = file.data[file.position :]
    ends = np.flatnonzero(text == 0)[:word_count]
    file.require(len(ends) == word_count)
    return gather_lines(read_only(text), ends[wanted - 1] + 1, ends[wanted])
