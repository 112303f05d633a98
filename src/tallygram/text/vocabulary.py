"""Words and their ids: a hash table over the words' bytes, which kernels can use.

A word's key is its bytes and length if it has up to seven bytes, and otherwise a hash, in which
case a match is checked against the word itself. A slot holds a key, and the word's place in
`text` beside its id.
"""

from collections.abc import Iterable

import numpy as np

from tallygram.runtime.arrays import Array, Bytes, Flags, Ids, Ints, Keys, offsets_of
from tallygram.runtime.errors import TallygramError
from tallygram.runtime.jit import (
    allocating_kernel,
    kernel,
    load8,
    opaque,
    prefetch,
    signed,
    step,
    unsigned,
)
from tallygram.runtime.lazy import lazy

MARKERS = ("<unk>", "<s>", "</s>")
UNK, BOS, EOS = 0, 1, 2
UPPER_UNKNOWN = "<UNK>"  # as Kaldi's recipes spell it
PADDING = b" " * 8  # Kernels read eight bytes at a time.

ID_BITS = 28
MAX_WORDS = (1 << ID_BITS) - 1
MISSING = MAX_WORDS

_MIXER = unsigned(0x9E3779B97F4A7C15)
_NEWLINE = 10
_LOOKAHEAD = 16
_LONGEST_RUN = 4096  # of filled slots. In a table that is half empty, chance gives about 100.


def short_key(word: str) -> np.uint64:
    data = word.encode()
    return unsigned(int.from_bytes(data, "little") | len(data) << 56)


@step
def _first_bytes(text: Bytes, start: int, count: int) -> np.uint64:
    return unsigned(load8(text, start) & ((unsigned(1) << unsigned(8 * count)) - unsigned(1)))


@step
def scramble(value: np.uint64) -> np.uint64:
    value = (value ^ (value >> unsigned(32))) * _MIXER
    return value ^ (value >> unsigned(29))


@step
def key_of(text: Bytes, start: int, end: int) -> np.uint64:
    if end - start < 8:
        return _first_bytes(text, start, end - start) | unsigned(end - start) << unsigned(56)
    key, position = unsigned(end - start) * _MIXER, signed(start)
    while position < end - 8:  # Unrolled, this would take longer to enter than to run.
        key, position = scramble(key ^ load8(text, position)), opaque(position + 8)
    return scramble(key ^ load8(text, end - 8)) | unsigned(1) << unsigned(63)


@step
def _home(table: Keys, key: np.uint64) -> int:
    return signed(((key * _MIXER) >> unsigned(32)) * unsigned(len(table)) >> unsigned(32))


@step
def _spelled(words: Bytes, place: int, text: Bytes, start: int, end: int) -> bool:
    length = end - start
    if place + length >= len(words) or words[place + length] != _NEWLINE:
        return False
    for offset in range(0, length - 8, 8):
        if load8(words, place + offset) != load8(text, start + offset):
            return False
    return bool(load8(words, place + length - 8) == load8(text, end - 8))


@step
def find_slot(table: Keys, words: Bytes, key: np.uint64, text: Bytes, start: int, end: int) -> int:
    """The slot that holds text[start:end], or the empty one where it belongs."""
    slot = _home(table, key)
    while table[unsigned(slot), 0] != 0:
        if table[unsigned(slot), 0] == key and (
            key >> unsigned(63) == 0
            or _spelled(
                words, signed(table[unsigned(slot), 1] >> unsigned(ID_BITS)), text, start, end
            )
        ):
            break
        slot = slot + 1 if slot + 1 < len(table) else 0
    return slot


def _look_up(
    table: Keys, words: Bytes, text: Bytes, keys: Keys, spans: Ids, default: int, ids: Ids
) -> None:
    """Write the id of each token, or the default. Token i is text[spans[i, 0]:spans[i, 1]]."""
    for i in range(len(ids)):  # Until a token's turn comes, its id is its first slot.
        ids[i] = _home(table, keys[i])
    for i in range(min(_LOOKAHEAD, len(ids))):
        prefetch(table, 2 * signed(ids[i]))
    for i in range(len(ids)):
        prefetch(table, 2 * signed(ids[unsigned(min(i + _LOOKAHEAD, len(ids) - 1))]))
        key, slot = keys[i], table[unsigned(ids[i])]
        if slot[0] != key or signed(key) <= 0:  # It is not there, or is a long word.
            start, end = signed(spans[i, 0]), signed(spans[i, 1])
            slot = table[unsigned(find_slot(table, words, key, text, start, end))]
        ids[i] = slot[1] & unsigned(MAX_WORDS) if slot[0] else unsigned(default)


look_up, _look_up_all = step(_look_up), kernel(_look_up)  # for other kernels, and for Python


@allocating_kernel
def _id_of(table: Keys, words: Bytes, data: bytes) -> int:
    text = np.frombuffer(data, np.uint8)
    start, end = signed(0), len(text) - 8
    slot = find_slot(table, words, key_of(text, start, end), text, start, end)
    return signed(table[slot, 1] & unsigned(MAX_WORDS))  # An empty slot says 0, which is <unk>.


@kernel
def _add(
    table: Keys, words: Bytes, size: int, used: int, text: Bytes, keys: Keys, spans: Ids, ids: Ids
) -> tuple[int, int, int]:
    """Give each token an id until the table is full. Return tokens done, words and bytes held."""
    for i in range(len(ids)):
        if i + _LOOKAHEAD < len(ids):
            prefetch(table, 2 * _home(table, keys[i + _LOOKAHEAD]))
        key, start, end = keys[i], signed(spans[i, 0]), signed(spans[i, 1])
        slot = unsigned(find_slot(table, words, key, text, start, end))
        if table[slot, 0] == 0:
            short = key >> unsigned(63) == 0
            length = int(signed(key >> unsigned(56)) if short else end - start)
            if 2 * size >= len(table) or used + length + 17 > len(words):
                return i, size, used
            for j in range(length):
                words[used + j] = np.uint8(key >> unsigned(8 * j)) if short else text[start + j]
            words[used + length] = _NEWLINE
            table[slot, 0] = key
            table[slot, 1] = unsigned(used) << unsigned(ID_BITS) | unsigned(size)
            size += 1
            used += length + 1
        ids[i] = table[slot, 1] & unsigned(MAX_WORDS)
    return len(ids), size, used


@kernel
def _is_sound(table: Keys, has_slot: Flags, used: int) -> bool:
    """Whether each id is in one slot, each place is in the text, and every search ends soon."""
    size = len(has_slot)  # It has a flag for each word, and starts as all false.
    filled = run = 0
    for slot in range(len(table)):
        key, value = table[slot, 0], table[slot, 1]
        word, place = signed(value & unsigned(MAX_WORDS)), signed(value >> unsigned(ID_BITS))
        if key == 0 and value == 0:
            run = 0
        elif key == 0 or word >= size or has_slot[word] or place >= used or run > _LONGEST_RUN:
            return False
        else:
            has_slot[word], filled, run = True, filled + 1, run + 1
    return filled == size and 2 * size < len(table)


@kernel
def _split_lines(text: Bytes, keys: Keys, spans: Ids) -> None:
    end = 0
    for i in range(len(keys)):
        start = end
        while text[end] != _NEWLINE:
            end += 1
        keys[i], spans[i, 0], spans[i, 1] = key_of(text, start, end), start, end
        end += 1


@kernel
def _gather_lines(text: Bytes, starts: Ints, ends: Ints, out: Bytes) -> None:
    used = 0
    for i in range(len(starts)):
        for position in range(starts[i], ends[i]):
            out[used] = text[unsigned(position)]
            used += 1
        out[used] = _NEWLINE
        used += 1


def gather_lines(text: Bytes, starts: Array, ends: Array) -> bytes:
    """Pieces of a text, each followed by a line end."""
    starts, ends = starts.astype(np.int64), ends.astype(np.int64)
    out = np.empty(int((ends - starts).sum()) + len(starts), np.uint8)
    _gather_lines(text, starts, ends, out)
    return out.tobytes()


def padded(data: bytes) -> Bytes:
    return np.frombuffer(data + PADDING, np.uint8)


def split_lines(lines: bytes) -> tuple[Bytes, Keys, Ids]:
    """A word a line, as the text, keys and spans that `add` and `look_up` take."""
    if len(lines) >= 1 << 32:
        raise TallygramError("the distinct words take more than 4 GB. Is this really text?")
    count = lines.count(b"\n")
    text, keys, spans = padded(lines), np.empty(count, np.uint64), np.empty((count, 2), np.uint32)
    _split_lines(text, keys, spans)
    return text, keys, spans


def as_lines(words: Iterable[str]) -> bytes:
    return "\n".join([*words, ""]).encode(errors="surrogateescape")


class Vocabulary:
    """Word ↔ id. The markers come first. It grows while text is read, and never afterwards."""

    # Without spellings, only `look_up` and `id_of` know the words: `table` and `text` do not.
    has_spellings = True

    def __init__(self, lines: bytes = b"", expected: int = 0) -> None:
        """`lines` holds a word a line, and `expected` is how many more to expect."""
        self._fill(as_lines(MARKERS) + lines, expected, 8 * expected)

    @staticmethod
    def stored(text: Bytes, table: Keys) -> "Vocabulary | None":
        """From a file's copy of `lines`, with 16 or more zeros after them, and of `table`.

        None if a look-up in that table could hang, stray, or give an id that is not a word's.
        """
        words = Vocabulary.__new__(Vocabulary)
        words.text, words.table = np.array(text), np.array(table)
        lines = words.text.tobytes()
        words.size, words._used = lines.count(b"\n"), lines.rfind(b"\n") + 1
        is_sound = (
            lines.startswith(as_lines(MARKERS))
            and len(lines) >= words._used + 16
            and table.shape[1:] == (2,)
            and _is_sound(words.table, np.zeros(words.size, bool), words._used)
            and words.look_up(*split_lines(as_lines(MARKERS)), MISSING).tolist() == [UNK, BOS, EOS]
        )
        return words if is_sound else None

    def _fill(self, lines: bytes, more_words: int, more_bytes: int) -> None:
        text, keys, spans = split_lines(lines)
        self.table: Keys = np.zeros((2 * (len(keys) + more_words) + 2, 2), np.uint64)
        self.text: Bytes = np.zeros(len(lines) + more_bytes + 16, np.uint8)
        self.size = self._used = 0
        self.add(text, keys, spans)

    def add(self, text: Bytes, keys: Keys, spans: Ids) -> Ids:
        """The id of each token, with new ids for new words."""
        ids = np.empty(len(keys), np.uint32)
        done = 0
        while True:
            count, self.size, self._used = _add(
                self.table, self.text, self.size, self._used, text, keys[done:], spans[done:],
                ids[done:],
            )  # fmt: skip
            done += count
            if self.size >= MAX_WORDS:
                raise TallygramError(f"more than {MAX_WORDS:,} distinct words. Is this text?")
            if done == len(keys):
                return ids
            next_word = int(spans[done, 1] - spans[done, 0])
            self._fill(self.lines, self.size, 2 * self._used + next_word + 16)

    def look_up(self, text: Bytes, keys: Keys, spans: Ids, default: int = UNK) -> Ids:
        ids = np.empty(len(keys), np.uint32)
        _look_up_all(self.table, self.text, text, keys, spans, default, ids)
        return ids

    def id_of(self, word: str) -> int:
        return _id_of(self.table, self.text, str.encode(word, errors="surrogateescape") + PADDING)

    def __contains__(self, word: object) -> bool:
        return isinstance(word, str) and self.id_of(word) != UNK

    def __len__(self) -> int:
        return self.size

    @property
    def lines(self) -> bytes:
        """Every word in the order of the ids, each followed by a line end."""
        return self.text[: self._used].tobytes()

    @lazy
    def offsets(self) -> Ints:
        """Where each word starts in `text`, and where one more would."""
        return offsets_of(np.diff(np.flatnonzero(self.text == _NEWLINE), prepend=-1))

    @lazy
    def initials(self) -> Bytes:
        return self.text[self.offsets[:-1]]

    @lazy
    def words(self) -> Array:
        """The words as Python strings, in an array that ids can index."""
        return np.array(self.lines.decode(errors="surrogateescape").split("\n")[:-1], object)

    def select(self, ids: Array) -> "Vocabulary":
        """A vocabulary of the markers and then these words, in this order."""
        text = np.frombuffer(self.lines, np.uint8)
        return Vocabulary(gather_lines(text, self.offsets[ids], self.offsets[ids + 1] - 1))

    @lazy
    def digest(self) -> int:
        """A fingerprint of the set of words, whatever their order."""
        keys = self.table[:, 0] * _MIXER
        return int(((keys ^ (keys >> unsigned(32))) * _MIXER).sum())

    def __reduce__(self) -> tuple[type["Vocabulary"], tuple[bytes]]:
        return Vocabulary, (self.lines,)
