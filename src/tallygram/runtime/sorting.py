"""A radix sort for keys that carry their row in their low bits.

NumPy's sort must compare the rows too, and its speed hangs on the processor: it takes ten times
as long as this on AMD's Zen 4, and wherever it has no vector instructions.
"""

import numpy as np

from tallygram.runtime.arrays import Ids, Keys
from tallygram.runtime.jit import kernel, unsigned

_DIGIT_BITS = 12


@kernel
def _varying_bits(keys: Keys) -> int:
    varying = unsigned(0)
    for i in range(len(keys)):
        varying |= keys[i] ^ keys[0]
    return varying


@kernel
def _by_digits(keys: Keys, spare: Keys, shift: int, width: int, places: Ids) -> None:
    """Move the keys to and fro, once for each row of `places` but the last.

    Each pass counts the next one's digits on the way, which costs almost nothing.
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
    """Sort by the bits above the row, keeping equals in their order. This uses up `keys`."""
    if not (bits := (_varying_bits(keys) >> row_bits).bit_length()):
        return keys
    passes, spare = -(-bits // _DIGIT_BITS), np.empty_like(keys)
    width = -(-bits // passes)
    _by_digits(keys, spare, row_bits, width, np.zeros((passes + 1, 1 << width), np.uint32))
    return spare if passes % 2 else keys
