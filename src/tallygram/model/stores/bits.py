"""Numbers packed into bits, of which any one can be read at once.

A *run* is numbers of one width. A *block* is 64 numbers, each in the narrowest of four widths that
holds it. Two 64-bit *planes* have the low and the high bit of each number's choice, so counting
ones in them finds its place. With widths 0, 2, 4 and 9:

    numbers     0    3    0    200        1    9
    low plane   0    1    0    1          1    0
    high plane  0    0    0    1          0    1
    bits             11        011001000  01   1001
"""

from itertools import combinations_with_replacement

import numpy as np

from tallygram.runtime.arrays import Array, Bytes
from tallygram.runtime.jit import count_ones, load8, signed, step, store8, unsigned

BLOCK = 64
MAX_WIDTH = 33
SLACK = 8  # bytes after the last bit, since eight are read at a time
_ONE = unsigned(1)


@step
def ones(count: int) -> np.uint64:
    """Fewer than 64."""
    return (_ONE << unsigned(count)) - _ONE


@step
def read_bits(data: Bytes, place: int, width: int) -> int:
    """Whatever the place, this stays inside the array."""
    byte = min(unsigned(place) >> unsigned(3), unsigned(len(data) - SLACK))
    return signed(load8(data, byte) >> unsigned(place & 7) & ones(width))


@step
def append_bits(data: Bytes, place: int, value: int, width: int) -> int:
    """To zeros. Returns the next place."""
    store8(data, place >> 3, load8(data, place >> 3) | unsigned(value) << unsigned(place & 7))
    return place + width


@step
def _width(widths: int, choice: int) -> int:
    """The four widths are a byte each."""
    return widths >> 8 * choice & 0xFF


@step
def choice_of(data: Bytes, planes: int, i: int) -> int:
    low, high = load8(data, planes) >> unsigned(i), load8(data, planes + 8) >> unsigned(i)
    return signed((low & _ONE) + unsigned(2) * (high & _ONE))


@step
def place_in_block(data: Bytes, planes: int, widths: int, i: int) -> tuple[int, int]:
    """How many bits of a block come before its number i, and that number's width."""
    low, high = load8(data, planes) & ones(i), load8(data, planes + 8) & ones(i)
    a, b, c, d = _width(widths, 0), _width(widths, 1), _width(widths, 2), _width(widths, 3)
    before = i * a + count_ones(low) * (b - a) + count_ones(high) * (c - a)
    before += count_ones(low & high) * (d - c - b + a)
    return before, _width(widths, choice_of(data, planes, i))


@step
def append_block(
    numbers: Array, widths: int, headers: Bytes, planes: int, data: Bytes, place: int
) -> int:
    low = high = unsigned(0)
    for i in range(len(numbers)):
        choice = signed(0)
        for narrower in range(3):
            choice += numbers[i] >> _width(widths, narrower) != 0
        low |= unsigned(choice & 1) << unsigned(i)
        high |= unsigned(choice >> 1) << unsigned(i)
        place = append_bits(data, place, numbers[i], _width(widths, choice))
    store8(headers, planes, low)
    store8(headers, planes + 8, high)
    return place


def best_widths(sample: Array, largest: int) -> list[int]:
    """Those that make these numbers shortest, and hold any up to `largest`."""
    widest = largest.bit_length()
    fitting = np.bincount(np.frexp(sample)[1], minlength=widest + 1).cumsum()
    options = np.array(
        [(*three, widest) for three in combinations_with_replacement(range(widest + 1), 3)]
    )
    sizes = (np.diff(fitting[options], prepend=0) * options).sum(axis=1)
    return options[sizes.argmin()].tolist()
