"""The lines of an ARPA section, to and from arrays."""

from typing import NamedTuple

import numpy as np

from tallygram.model.stores.store import Listing
from tallygram.runtime.arrays import Array, Bytes, Floats32, Ids, Ints, Keys
from tallygram.runtime.digits import MAX_NUMBER_BYTES, decimals_of, read_float, write_single
from tallygram.runtime.errors import ModelFileError
from tallygram.runtime.jit import (
    kernel,
    load8,
    opaque,
    prefetch,
    signed,
    step,
    store8,
    trailing_zeros,
    unsigned,
)
from tallygram.text.blocks import Block
from tallygram.text.vocabulary import PADDING, Vocabulary, key_of

_ONES, _HIGH_BITS = unsigned(0x0101010101010101), unsigned(0x8080808080808080)
_TAB, _NEWLINE, _RETURN, _SPACE = b"\t\n\r "
_ENDING = b"\n" + 2 * PADDING
_ENDING_SIZE = len(_ENDING)
_ZERO_PROBABILITY = -99.0  # the usual stand-in, since not every reader takes -inf

_FINE, _NOT_A_NUMBER, _ABOVE_ONE, _FEW_WORDS, _BAD_BACKOFF, _EXTRA_FIELDS = range(6)
_PROBLEMS = {
    _NOT_A_NUMBER: "the log10 probability is not a number (such as -1.25)",
    _ABOVE_ONE: "the log10 probability is positive, so the probability is above one",
    _FEW_WORDS: "too few words for a {order}-gram",
    _BAD_BACKOFF: "too many words for a {order}-gram, or the backoff weight is not a number",
    _EXTRA_FIELDS: "too many fields for a {order}-gram",
}


@step
def _skip_blanks(text: Bytes, at: int) -> int:
    while (text[unsigned(at)] == _SPACE) | (text[unsigned(at)] == _TAB):
        at += 1
    return at


@step
def _ends_line(byte: int) -> bool:
    return (byte == _NEWLINE) | (byte == _RETURN)


@step
def _ends_field(byte: int) -> bool:
    return (byte == _SPACE) | (byte == _TAB) | _ends_line(byte)


@step
def _field_end(text: Bytes, at: int) -> int:
    while True:
        eight = load8(text, at)
        controls = (eight - _ONES * unsigned(33)) & ~eight & _HIGH_BITS
        at += trailing_zeros(controls) >> 3
        if controls:
            if _ends_field(text[unsigned(at)]):
                return at
            at += 1


@kernel
def _parse(
    text: Bytes, values: Floats32, keys: Keys, spans: Ids, lines: Ids
) -> tuple[int, int, int]:
    """Read padded lines. Return how many n-grams, and the first problem with its line.

    Each n-gram gets its line, and a column of keys, spans and values (probability and backoff).
    """
    at = count = line = signed(0)
    while True:
        at = _skip_blanks(text, at)
        if _ends_line(text[unsigned(at)]):
            if at >= len(text) - _ENDING_SIZE:
                return int(count), _FINE, int(line)
            line += not (text[unsigned(at)] == _RETURN and text[at + 1] == _NEWLINE)
            at += 1
            continue
        probability, at = read_float(text, at)
        if probability != probability or not _ends_field(text[unsigned(at)]):
            return int(count), _NOT_A_NUMBER, int(line)
        if probability > 0:
            return int(count), _ABOVE_ONE, int(line)
        for word in range(len(keys)):
            start = _skip_blanks(text, at)
            at = _field_end(text, start)
            if at == start:
                return int(count), _FEW_WORDS, int(line)
            keys[word, unsigned(count)] = key_of(text, start, at)
            spans[word, unsigned(count), 0], spans[word, unsigned(count), 1] = start, at
        backoff, at = 0.0, _skip_blanks(text, at)
        if not _ends_line(text[unsigned(at)]):
            backoff, at = read_float(text, at)
            if not backoff < 1e38 or not _ends_field(text[unsigned(at)]):
                return int(count), _BAD_BACKOFF, int(line)
            at = _skip_blanks(text, at)
            if not _ends_line(text[unsigned(at)]):
                return int(count), _EXTRA_FIELDS, int(line)
        values[0, count], values[1, count], lines[count] = probability, backoff, line
        count += 1


class ParsedLines(NamedTuple):
    located: list[tuple[Bytes, Keys, Ids]]  # for each column of words, what a vocabulary looks up
    log10_probabilities: Floats32
    log10_backoffs: Floats32
    lines: Ids  # in the block, from 0


def parse_lines(block: Block, order: int) -> ParsedLines:
    text = np.concatenate([np.frombuffer(data, np.uint8) for data in (block.data, _ENDING)])
    most = len(text) // (2 * order + 2) + 1
    values, lines = np.empty((2, most), np.float32), np.empty(most, np.uint32)
    keys, spans = np.empty((order, most), np.uint64), np.empty((order, most, 2), np.uint32)
    count, problem, line = _parse(text, values, keys, spans, lines)
    if problem:
        cause = _PROBLEMS[problem].format(order=order)
        is_last = block.first + line == block.line_at(len(text))
        if is_last and not block.data.endswith((b"\n", b"\r")):
            cause = "the file ends early, in the middle of this line"
        raise ModelFileError(f"{block.name}, line {block.first + line}: {cause}.")
    located = [(text, keys[word, :count], spans[word, :count]) for word in range(order)]
    probabilities, backoffs = values[:, :count].copy()
    return ParsedLines(located, probabilities, backoffs, lines[:count].copy())


@kernel
def _format(
    words: Ids, values: Floats32, decimals: Array, text: Bytes, offsets: Ints, out: Bytes
) -> tuple[int, int]:
    """Write lines while they fit, and return how many lines and bytes.

    `values` has a probability for each line, and then a backoff for each or for none.
    """
    at, count = signed(0), len(words)
    line_bytes = 16 * words.shape[1] + 3 * MAX_NUMBER_BYTES  # if its words are short
    last, before_last = unsigned(words.shape[1] - 1), unsigned(max(words.shape[1] - 2, 0))
    for row in range(count):
        near = words[unsigned(min(row + 8, count - 1))]
        far = words[unsigned(min(row + 16, count - 1))]
        for column in (last, before_last):  # Earlier words are mostly those of the line above.
            prefetch(offsets, signed(far[column]))
            prefetch(text, offsets[near[column]])
        if (line_start := at) + line_bytes > len(out):
            return row, int(line_start)
        at = write_single(out, at, values[row], decimals[0, row], decimals[1, row])
        out[unsigned(at)] = _TAB
        for column in range(words.shape[1]):
            start = offsets[words[row, column]]
            size = offsets[words[row, column] + unsigned(1)] - start
            store8(out, at + 1, load8(text, start))
            store8(out, at + 9, load8(text, start + 8))
            if size > 16:  # so rare that the branch costs nothing
                if at + size + line_bytes > len(out):
                    return row, int(line_start)
                offset = 16
                while offset < size:  # `opaque` spares the registers that unrolling would take.
                    store8(out, at + 1 + offset, load8(text, start + offset))
                    offset = opaque(offset + 8)
            at += size
            out[unsigned(at)] = _SPACE
        if len(values) > count:
            out[unsigned(at)], own = _TAB, unsigned(count + row)
            at = write_single(out, at + 1, values[own], decimals[0, own], decimals[1, own])
        out[unsigned(at)] = _NEWLINE
        at += 1
    return count, int(at)


def format_lines(listing: Listing, vocabulary: Vocabulary, is_top: bool) -> list[Bytes]:
    capacity, pieces = (len(listing) + 4) * (32 + 8 * listing.words.shape[1]), []
    while len(listing):
        values = np.append(
            listing.log10_probabilities, listing.log10_backoffs[: 0 if is_top else None]
        )
        values[~np.isfinite(values)] = _ZERO_PROBABILITY
        # Filling in a prefix under a positive backoff can give a value that no reader accepts.
        values[np.flatnonzero(values[: len(listing)] > 0)] = 0
        out, spellings = np.empty(capacity, np.uint8), (vocabulary.text, vocabulary.offsets)
        rows, size = _format(listing.words, values, decimals_of(values), *spellings, out)
        pieces.append(out[:size])
        listing, capacity = listing[rows:], capacity if rows else 2 * capacity
    return pieces
