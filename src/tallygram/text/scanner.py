"""Split UTF-8 bytes into sentences and tokens. The rules are in docs/text.md."""

from dataclasses import dataclass

import numpy as np

from tallygram.runtime.arrays import Bytes, Ids, Ints, Keys
from tallygram.runtime.jit import kernel, load8, signed, step, trailing_zeros, unsigned
from tallygram.text.tables import Strings
from tallygram.text.vocabulary import Vocabulary, find_slot, gather_lines, key_of, padded, short_key

# Rules, to be combined. With none, lines are sentences and ASCII white space separates tokens.
MARKERS = 1  # __eou__, <s> and </s> end a sentence
UNICODE = 2  # any white space separates, and a byte-order mark that starts a line is nothing
CHARACTERS = 4  # each character is a token
ITEMS = 8  # NUL separates the items of an iterable, and they are numbered instead of lines
ONE_SENTENCE = 16  # a line end is just white space
PROSE = MARKERS | UNICODE

UNK_KEY, BOS_KEY, EOS_KEY, SPACE_KEY = map(short_key, ("<unk>", "<s>", "</s>", "▁"))
_EOU = unsigned(int.from_bytes(b"__eou__", "little"))
_ONES, _HIGH_BITS = unsigned(0x0101010101010101), unsigned(0x8080808080808080)
_BOM = 0xEFBBBF


@step
def _skip_plain(text: Bytes, position: int) -> int:
    """Pass over ASCII letters and the like, eight at a time, to a byte that may separate."""
    while True:
        eight = load8(text, position)
        underscores = eight ^ (_ONES * unsigned(95))
        special = (eight | (eight - _ONES * unsigned(33)) | (underscores - _ONES)) & _HIGH_BITS
        if special:
            return position + (trailing_zeros(special) >> 3)
        position += 8


@step
def _is_ascii_space(byte: int) -> bool:
    return byte == 32 or 9 <= byte <= 13 or byte == 0


@step
def _three_bytes(text: Bytes, position: int) -> int:
    return int(signed(text[position]) << 16 | signed(text[position + 1]) << 8 | text[position + 2])


@step
def _separator(text: Bytes, position: int, rules: int) -> int:
    """The length of the separator at this position, or 0."""
    byte = text[unsigned(position)]
    if _is_ascii_space(byte):
        return 1
    if byte == 95:
        return (
            7
            if rules & MARKERS and load8(text, position) << unsigned(8) == _EOU << unsigned(8)
            else 0
        )
    if rules & UNICODE:
        if 28 <= byte <= 31:
            return 1
        if byte == 0xC2:
            return 2 if text[position + 1] == 0x85 or text[position + 1] == 0xA0 else 0
        if 0xE1 <= byte <= 0xE3:
            code = _three_bytes(text, position)
            if 0xE28080 <= code <= 0xE2808A or code in (
                0xE19A80, 0xE280A8, 0xE280A9, 0xE280AF, 0xE2819F, 0xE38080,
            ):  # fmt: skip
                return 3
    return 0


@step
def _put(keys: Keys, spans: Ids, count: int, key: np.uint64, start: int, end: int) -> int:
    keys[unsigned(count)], spans[unsigned(count), 0], spans[unsigned(count), 1] = key, start, end
    return count + 1


@step
def scan_into(
    text: Bytes, rules: int, table: Keys, words: Bytes, keys: Keys, spans: Ids, sentences: Ints
) -> int:
    """Write the tokens of each sentence between <s> and </s>, and return how many sentences.

    `text` is padded. A row of `sentences` gets the sentence's first token and its line, and one
    more row gets the numbers of tokens and of line ends. `table` and `words` are a vocabulary,
    whose words stay whole even if they hold a Unicode space.
    """
    size = len(text) - 8
    position = count = sentence = line = line_start = checked = last_end = signed(0)
    inside = False
    while position <= size:
        start = end = position
        width = 1
        if position < size:
            end = _skip_plain(text, start)
            while text[unsigned(end)] != 32:
                width = _separator(text, end, rules)
                if width:
                    break
                width = 1
                end += 1
            if (
                text[unsigned(end)] > 13
                and text[unsigned(end)] != 32
                and width != 7
                and start >= checked
            ):
                checked = end
                while not _is_ascii_space(text[checked]):
                    checked += 1
                slot = find_slot(table, words, key_of(text, start, checked), text, start, checked)
                if table[slot, 0] != 0 and not rules & CHARACTERS:
                    end, width = checked, 1
            if start == line_start and rules & UNICODE and _three_bytes(text, start) == _BOM:
                start += 3
        ends_sentence = width == 7 or end >= size
        if end > start:
            key = key_of(text, start, end)
            if rules & MARKERS and (key == BOS_KEY) | (key == EOS_KEY):
                ends_sentence = True
            else:
                if not inside:
                    sentences[sentence, 0], sentences[sentence, 1] = count, line
                    count = _put(keys, spans, count, BOS_KEY, start, start)
                elif rules & CHARACTERS:
                    count = _put(keys, spans, count, SPACE_KEY, start, start)
                inside, last_end = True, end
                if rules & CHARACTERS and key != UNK_KEY:
                    while start < end:
                        stop = start + 1
                        while text[stop] & 0xC0 == 0x80:
                            stop += 1
                        count = _put(keys, spans, count, key_of(text, start, stop), start, stop)
                        start = stop
                else:
                    count = _put(keys, spans, count, key, start, end)
        position = end + width
        byte = text[unsigned(end)]
        if byte <= 13 and not rules & ONE_SENTENCE and (byte == 10 or byte == 13 or byte == 0):
            ends_sentence, line_start = True, position
            line += byte == 0 if rules & ITEMS else not (byte == 13 and text[position] == 10)
        if ends_sentence and inside:
            count = _put(keys, spans, count, EOS_KEY, last_end, last_end)
            sentence += 1
            inside = False
    sentences[sentence, 0], sentences[sentence, 1] = count, line
    return int(sentence)


@kernel
def scan_text(text: Bytes, rules: int, table: Keys, words: Bytes) -> tuple[Keys, Ids, Ints]:
    # At worst, every two bytes are a sentence of one token. Untouched pages cost nothing.
    most = len(text) // 2
    keys = np.empty(3 * most, np.uint64)
    spans = np.empty((3 * most, 2), np.uint32)
    sentences = np.empty((most, 2), np.int64)
    count = scan_into(text, rules, table, words, keys, spans, sentences)
    return keys[: sentences[count, 0]], spans[: sentences[count, 0]], sentences[: count + 1]


@dataclass(frozen=True)
class Tokens:
    """Sentences of tokens, each between <s> and </s>. A token is a key and a span of `text`."""

    text: Bytes
    keys: Keys
    spans: Ids
    offsets: Ints  # where each sentence starts, and where one more would
    lines: Ints  # the line or item of each sentence, from 0
    written: "Tokens | None" = None  # the words as written, if a tokenizer rewrote them
    dropped: Ints | None = None  # for each of `written`, the bytes that the tokenizer deleted

    @property
    def located(self) -> tuple[Bytes, Keys, Ids]:
        """What a vocabulary takes."""
        return self.text, self.keys, self.spans

    def sentence_lines(self) -> bytes:
        """Each sentence as written, followed by a line end."""
        if self.written is not None:
            return self.written.sentence_lines()
        starts, ends = self.spans[self.offsets[:-1], 0], self.spans[self.offsets[1:] - 1, 0]
        return gather_lines(self.text, starts, ends)

    def sentences(self) -> list[str]:
        return self.sentence_lines().decode().split("\n")[:-1]

    def distinct(self) -> tuple[Vocabulary, Ids]:
        """The distinct tokens in order of first sight, and each token's id among them."""
        words = Vocabulary(room=min(len(self.keys) // 4, 1 << 18))
        return words, words.add(*self.located)

    def strings(self) -> Strings:
        """Every token, markers included."""
        distinct, ids = self.distinct()
        return Strings(distinct.words.tolist(), ids)


_NO_WORDS = np.zeros((1, 2), np.uint64), np.zeros(8, np.uint8)


def scan(data: bytes, rules: int, known: Vocabulary | None = None) -> Tokens:
    text = padded(data)
    vocabulary = _NO_WORDS if known is None else (known.table, known.text)
    keys, spans, sentences = scan_text(text, rules, *vocabulary)
    return Tokens(text, keys, spans, sentences[:, 0].copy(), sentences[:-1, 1].copy())
