"""What both searches do with hypotheses: find equal ones, keep the best, and remember their past.

Hypotheses count as equal if their 64-bit keys are. Two that differ share a key once in 2^64 times.
"""

import numpy as np

from tallygram.runtime.arrays import Array, Floats, Ints
from tallygram.runtime.jit import allocating_kernel, signed, step, unsigned
from tallygram.text.vocabulary import scramble

EMPTY_KEY = 1  # the key of nothing, from which `extended` starts
ABSENT = -1


@step
def extended(key: int, value: int) -> int:
    """The key of a sequence of integers, from its last value and the key of the others."""
    return signed(scramble(unsigned(key ^ value)))


@allocating_kernel
def new_table(most_keys: int) -> Ints:
    """A hash table. Each row holds a key and its value, which is ABSENT in an empty row."""
    return np.full((most_keys + most_keys // 2 + 1, 2), ABSENT)


@step
def _slot_of(table: Ints, key: int) -> int:
    """The row that holds a key, or the empty one where it belongs."""
    slot = (key & 0x7FFFFFFF) * len(table) >> 31
    while table[slot, 1] != ABSENT and table[slot, 0] != key:
        slot = slot + 1 if slot + 1 < len(table) else 0
    return slot


@step
def value_of(table: Ints, key: int) -> int:
    return table[_slot_of(table, key), 1]


@step
def set_default(table: Ints, key: int, value: int) -> int:
    """As `dict.setdefault`."""
    row = table[_slot_of(table, key)]
    if row[1] == ABSENT:
        row[0], row[1] = key, value
    return row[1]


@step
def insert_ranked(scores: Floats, items: Ints, score: float, item: int) -> bool:
    """Insert an item by its score, best first, and drop the last. False if it is no better."""
    place = len(scores) - 1
    if not score > scores[place]:
        return False
    while place and score > scores[place - 1]:
        scores[place], items[place] = scores[place - 1], items[place - 1]
        place -= 1
    scores[place], items[place] = score, item
    return True


@step
def copy_row(source: Array, target: Array) -> None:
    """Assigning to a slice would allocate, in case the two overlap."""
    for n in range(len(source)):
        target[n] = source[n]


@allocating_kernel
def enlarged(array: Array, size: int) -> Array:
    """A copy with twice this size, so that growing takes linear time in all."""
    larger = np.empty(2 * size, array.dtype)
    for i in range(len(array)):
        larger[i] = array[i]
    return larger
