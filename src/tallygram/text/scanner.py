"""Split UTF-8 bytes into sentences and tokens. The rules are in docs/reference/tokenizers.md."""

import numpy as np

from tallygram.runtime.arrays import Bytes, Ids, Ints, Keys
from tallygram.runtime.jit import kernel, load8, signed, step, trailing_zeros, unsigned
from tallygram.text.tokens import Tokens
from tallygram.text.vocabulary import (
    BOS,
    EOS,
    PADDING,
    UNK,
    Vocabulary,
    find_slot,
    key_of,
    look_up,
    padded,
    short_key,
)

# Rules, to be combined. With none, lines are sentences and ASCII white space separates tokens.
BOUNDARIES = 1  # __eou__, <s> and </s> end a sentence
UNICODE = 2  # any white space separates
CHARACTERS = 4  # each character is a token
ITEMS = 8  # NUL separates the items of an iterable, and they are numbered instead of lines
ONE_SENTENCE = 16  # a line end is just white space
SKIP_BOM = 32  # a byte-order mark that starts a line is nothing
SPACE_TOKENS = 64  # ▁ stands between words
GLUED_MARKERS = 128  # <s> and </s> end a sentence even with no space beside them
ASCII_PROSE = BOUNDARIES | SKIP_BOM
PROSE = ASCII_PROSE | UNICODE | GLUED_MARKERS

UNK_KEY, BOS_KEY, EOS_KEY, SPACE_KEY = map(short_key, ("<unk>", "<s>", "</s>", "▁"))
_EOU, _EOU_SIZE = unsigned(int.from_bytes(b"__eou__", "little")), len(b"__eou__")
_BOM, _BOM_SIZE = 0xEFBBBF, 3
_PADDING_SIZE = len(PADDING)
_NUL, _TAB, _LF, _CR, _SPACE, _UNDERSCORE, _LESS_THAN = b"\0\t\n\r _<"
_ONES, _HIGH_BITS = unsigned(0x0101010101010101), unsigned(0x8080808080808080)


@step
def _skip_plain(text: Bytes, position: int) -> int:
    """Pass over ASCII letters and the like, eight at a time, to a byte that may separate."""
    while True:
        eight = load8(text, position)
        underscores = eight ^ (_ONES * unsigned(_UNDERSCORE))
        brackets = eight ^ (_ONES * unsigned(_LESS_THAN))
        # A byte's high bit ends up set if it is beyond ASCII, at most a space, "_" or "<".
        special = eight | (eight - _ONES * unsigned(_SPACE + 1))
        special = (special | (underscores - _ONES) | (brackets - _ONES)) & _HIGH_BITS
        if special:
            return position + (trailing_zeros(special) >> 3)
        position += 8


@step
def _is_ascii_space(byte: int) -> bool:
    return byte == _SPACE or (byte <= _CR and (byte >= _TAB or byte == _NUL))


@step
def _three_bytes(text: Bytes, position: int) -> int:
    return int(signed(text[position]) << 16 | signed(text[position + 1]) << 8 | text[position + 2])


@step
def _unicode_space_size(text: Bytes, position: int) -> int:
    """The bytes of the space here that `str.split` knows and ASCII does not, or 0."""
    byte = text[unsigned(position)]
    if 0x1C <= byte <= 0x1F:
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
def _separator_size(text: Bytes, position: int, rules: int) -> int:
    """The bytes of the separator at this position, or 0."""
    byte = text[unsigned(position)]
    if _is_ascii_space(byte):
        return 1
    if byte == _UNDERSCORE:
        is_eou = load8(text, position) << unsigned(8) == _EOU << unsigned(8)
        return _EOU_SIZE if rules & BOUNDARIES and is_eou else 0
    if byte == _LESS_THAN and rules & GLUED_MARKERS:
        if key_of(text, position, position + 3) == BOS_KEY:
            return 3
        return 4 if key_of(text, position, position + 4) == EOS_KEY else 0
    return _unicode_space_size(text, position) if rules & UNICODE else 0


@step
def _next_separator(text: Bytes, start: int, rules: int) -> tuple[int, int]:
    """Where it starts, and its size. The padding is one, at the latest."""
    end = _skip_plain(text, start)
    while text[unsigned(end)] != _SPACE:
        size = _separator_size(text, end, rules)
        if size:
            return end, size
        end += 1
    return end, 1


@step
def _may_be_in_word(separator: int) -> bool:
    """From a separator's first byte: whether it is a Unicode space or a marker."""
    return separator > _CR and separator != _SPACE and separator != _UNDERSCORE


@step
def _next_ascii_space(text: Bytes, position: int) -> int:
    while not _is_ascii_space(text[position]):
        position += 1
    return position


@step
def _is_known(table: Keys, words: Bytes, text: Bytes, start: int, end: int) -> bool:
    return bool(table[find_slot(table, words, key_of(text, start, end), text, start, end), 0] != 0)


@step
def _breaks_line(separator: int) -> bool:
    return separator <= _CR and (separator == _LF) | (separator == _CR) | (separator == _NUL)


@step
def _is_numbered_break(text: Bytes, position: int, rules: int) -> bool:
    """Among items only NUL is counted, and among lines CRLF is counted once."""
    byte = text[unsigned(position)]
    return bool(byte == _NUL if rules & ITEMS else not (byte == _CR and text[position + 1] == _LF))


@step
def _put(keys: Keys, spans: Ids, count: int, key: np.uint64, start: int, end: int) -> int:
    """Write a token after `count` others, and return the new count."""
    keys[unsigned(count)], spans[unsigned(count), 0], spans[unsigned(count), 1] = key, start, end
    return count + 1


@step
def _put_characters(keys: Keys, spans: Ids, count: int, text: Bytes, start: int, end: int) -> int:
    while start < end:
        stop = start + 1
        while text[stop] & 0xC0 == 0x80:  # UTF-8's continuation bytes
            stop += 1
        count = _put(keys, spans, count, key_of(text, start, stop), start, stop)
        start = stop
    return count


def _scan(
    text: Bytes, rules: int, table: Keys, words: Bytes, keys: Keys, spans: Ids, sentences: Ints
) -> int:
    """Write the tokens of each sentence between <s> and </s>, and return how many sentences.

    `text` is padded. A row of `sentences` gets the sentence's first token and its line, and one
    more row gets the numbers of tokens and of line ends. `table` and `words` are a vocabulary,
    whose words stay whole even if they hold a Unicode space or a marker.
    """
    size = len(text) - _PADDING_SIZE
    position = count = sentence = line = line_start = looked_up_to = last_end = signed(0)
    in_sentence = False
    while position <= size:
        # Find a word, which may be empty, and the separator after it.
        start = position
        end, gap = _next_separator(text, start, rules) if start < size else (start, 1)
        if _may_be_in_word(text[unsigned(end)]) and start >= looked_up_to:
            looked_up_to = _next_ascii_space(text, end)
            if not rules & CHARACTERS and _is_known(table, words, text, start, looked_up_to):
                end, gap = looked_up_to, 1
        if start == line_start and rules & SKIP_BOM and _three_bytes(text, start) == _BOM:
            start += _BOM_SIZE
        position, separator = end + gap, text[unsigned(end)]
        ends_sentence = (separator == _UNDERSCORE) | (separator == _LESS_THAN) | (end >= size)

        # Write the word, after what leads up to it.
        if end > start:
            key = key_of(text, start, end)
            if rules & BOUNDARIES and (key == BOS_KEY) | (key == EOS_KEY):
                ends_sentence = True
            else:
                if not in_sentence:
                    sentences[sentence, 0], sentences[sentence, 1] = count, line
                    count = _put(keys, spans, count, BOS_KEY, start, start)
                elif rules & SPACE_TOKENS:
                    count = _put(keys, spans, count, SPACE_KEY, start, start)
                if rules & CHARACTERS and key != UNK_KEY:
                    count = _put_characters(keys, spans, count, text, start, end)
                else:
                    count = _put(keys, spans, count, key, start, end)
                in_sentence, last_end = True, end

        # Close the line and the sentence, if they end here.
        if _breaks_line(separator) and not rules & ONE_SENTENCE:
            ends_sentence, line_start = True, position
            line += _is_numbered_break(text, end, rules)
        if ends_sentence and in_sentence:
            count = _put(keys, spans, count, EOS_KEY, last_end, last_end)
            sentence += 1
            in_sentence = False
    sentences[sentence, 0], sentences[sentence, 1] = count, line
    return int(sentence)


scan_into, scan_text = step(_scan), kernel(_scan)  # for other kernels to call, and for Python


@step
def scan_ids_into(
    text: Bytes, rules: int, table: Keys, words: Bytes, keys: Keys, spans: Ids, sentences: Ints,
    ids: Ids,
) -> int:  # fmt: skip
    """Scan and look up, and return how many ids. Under ONE_SENTENCE, a blank text has two."""
    count = sentences[scan_into(text, rules, table, words, keys, spans, sentences), 0]
    if count == 0 and rules & ONE_SENTENCE:
        ids[0], ids[1] = BOS, EOS
        return 2
    look_up(table, words, text, keys, spans, signed(UNK), ids[:count])
    return int(count)


def token_buffers(size: int) -> tuple[Keys, Ids, Ints]:
    """Keys, spans and sentences for a padded text of this size. Untouched pages cost nothing."""
    most = size // 2  # At worst, every two bytes are a sentence of one token.
    keys, spans = np.empty(3 * most, np.uint64), np.empty((3 * most, 2), np.uint32)
    return keys, spans, np.empty((most, 2), np.int64)


_NO_WORDS = np.zeros((1, 2), np.uint64), np.zeros(8, np.uint8)


def scan(data: bytes, rules: int, known: Vocabulary | None = None) -> Tokens:
    text = padded(data)
    vocabulary = _NO_WORDS if known is None else (known.table, known.text)
    keys, spans, sentences = token_buffers(len(text))
    count = scan_text(text, rules, *vocabulary, keys, spans, sentences)
    offsets, lines = sentences[: count + 1, 0].copy(), sentences[:count, 1].copy()
    return Tokens(text, keys[: offsets[-1]], spans[: offsets[-1]], offsets, lines)
