"""Sorting and selection by radix.

The sort is for keys that carry their row in their low bits. NumPy's sort would have to compare the
rows too, and its speed depends on the processor: it takes ten times as long as this on AMD's Zen 4,
and wherever it has no vector instructions.
"""

from collections.abc import Callable, Iterable

import numpy as np

from tallygram.runtime.arrays import Array, Ids, Keys
from tallygram.runtime.jit import kernel, unsigned

_DIGIT_BITS = 12
_SELECTION_BITS = 16


@kernel
def _varying_bits(keys: Keys) -> int:
    varying = unsigned(0)
    for i in range(len(keys)):
        varying |= keys[i] ^ keys[0]
    return varying


@kernel
def _by_digits(keys: Keys, spare: Keys, shift: int, width: int, places: Ids) -> None:
    """Sort by one digit after another, moving the keys between the two arrays each time.

    `places` has a row of zeros for each pass, and one more. Each pass counts the next one's digits
    on the way, which costs almost nothing.
    """
    low, mask = unsigned(shift), unsigned((1 << width) - 1)
    for i in range(len(keys)):
        places[0, keys[i] >> low & mask] += np.uint32(1)
    for done in range(len(places) - 1):
        own, following, place = places[done], places[done + 1], np.uint32(0)
        for digit in range(len(own)):
            own[digit], place = place, np.uint32(place + own[digit])
        for i in range(len(keys)):
            digits = keys[i] >> low
            place = own[digits & mask]
            own[digits & mask], spare[place] = place + np.uint32(1), keys[i]
            if done + 2 < len(places):
                following[digits >> unsigned(width) & mask] += np.uint32(1)
        keys, spare, low = spare, keys, low + unsigned(width)


def sorted_keys(keys: Keys, row_bits: int) -> Keys:
    """Sort by the bits above the row, keeping equals in their order. This overwrites `keys`."""
    if not (bits := (_varying_bits(keys) >> row_bits).bit_length()):
        return keys
    passes, spare = -(-bits // _DIGIT_BITS), np.empty_like(keys)
    width = -(-bits // passes)
    _by_digits(keys, spare, row_bits, width, np.zeros((passes + 1, 1 << width), np.uint32))
    return spare if passes % 2 else keys


@kernel
def _keys_of(rows: Ids, column: int, keys: Keys) -> None:
    for row in range(len(rows)):
        keys[row] = unsigned(rows[row, column]) << unsigned(32) | unsigned(row)


def sorted_by_column(rows: Ids, column: int) -> Keys:
    """Keys in the order of one column, equals in their own order. The low 32 bits are the row."""
    _keys_of(rows, column, keys := np.empty(len(rows), np.uint64))
    return sorted_keys(keys, 32)


def nth_smallest(chunks: Callable[[], Iterable[Array]], n: int) -> tuple[float, int]:
    """The nth smallest of more numbers than memory holds, and which it is of those equal to it.

    Both count from 1, and NaN is skipped. `chunks` gives the numbers, either all as float32 or all
    as float64. It is called once for each 16 of their bits, which are found from the highest down.
    """
    found, known, width = 0, 0, 64
    while known < width:
        counts = np.zeros(1 << _SELECTION_BITS, np.int64)
        for values in chunks():
            width = 8 * values.itemsize
            # The sum turns -0 into 0. Then the keys are integers in the order of the values.
            bits = (values[~np.isnan(values)] + 0).view(f"i{values.itemsize}")
            keys = (bits ^ (bits >> width - 1 | -1 << width - 1)).view(f"u{values.itemsize}")
            keys >>= width - known - _SELECTION_BITS
            digits = keys[keys >> _SELECTION_BITS == found].astype(np.uint16)
            np.add.at(counts, digits, 1)
        if not 1 <= n <= counts.sum():
            raise IndexError(f"there is no number {n} among {counts.sum()}")
        digit = int(counts.cumsum().searchsorted(n))
        n -= int(counts[:digit].sum())
        found, known = found << _SELECTION_BITS | digit, known + _SELECTION_BITS
    pattern = found ^ 1 << width - 1 if found >> width - 1 else ~found % 2**width
    return float(np.array(pattern, f"u{width // 8}").view(f"f{width // 8}")), n
