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
def _by_digit(keys: Keys, shift: int, places: Ids, out: Keys) -> None:
    mask, place = unsigned(len(places) - 1), np.uint32(0)
    for i in range(len(keys)):
        places[keys[i] >> unsigned(shift) & mask] += np.uint32(1)
    for digit in range(len(places)):
        places[digit], place = place, place + places[digit]
    for i in range(len(keys)):
        key = keys[i]
        place = places[key >> unsigned(shift) & mask]
        places[key >> unsigned(shift) & mask], out[place] = place + np.uint32(1), key


def sorted_keys(keys: Keys, row_bits: int) -> Keys:
    """Sort by the bits above the row, keeping equals in their order. This uses up `keys`."""
    bits, spare = (_varying_bits(keys) >> row_bits).bit_length(), np.empty_like(keys)
    for passes in range(-(-bits // _DIGIT_BITS), 0, -1):
        width = -(-bits // passes)
        _by_digit(keys, row_bits, np.zeros(1 << width, np.uint32), spare)
        keys, spare, row_bits, bits = spare, keys, row_bits + width, bits - width
    return keys
