"""Tables of values, so that the compact store holds short codes in place of float32."""

from dataclasses import dataclass

import numpy as np

from tallygram.runtime.arrays import Floats32, Ints, locate

_MOST_LEVELS = 1 << 16
_ROUNDS = 50
_NEVER = -99.0  # From here down, a log10 value stands for zero.


@dataclass(frozen=True)
class ValueTable:
    """Frequent values have low codes.

    A value that is not in the table gets the code of the nearest level if the table `rounds`.
    Otherwise its code is its own 32 bits plus the length of the table.
    """

    levels: Floats32  # sorted
    codes: Ints  # of each level
    rounds: bool

    @staticmethod
    def exact(sample: Floats32) -> "ValueTable":
        """A table of the values that recur in a sample."""
        levels, counts = np.unique(sample, return_counts=True)
        chosen = np.sort(np.argsort(-counts, kind="stable")[:_MOST_LEVELS])
        chosen = chosen[counts[chosen] > 1]
        return ValueTable(levels[chosen], _ranks(counts[chosen]), False)

    @staticmethod
    def rounding(sample: Floats32, whole: Floats32, bits: int) -> "ValueTable":
        """At most 2 ** bits levels for a sample. They include 0, and the least of all values."""
        sample, pinned = np.sort(sample), [0.0, whole.min(initial=0)]
        levels = _least_squares(sample[sample > _NEVER], (1 << bits) - len(pinned))
        levels = np.unique(np.array([*levels, *pinned], np.float32))
        counts = np.bincount(_nearest(levels, sample), minlength=len(levels))
        return ValueTable(levels, _ranks(counts), True)

    @property
    def by_code(self) -> Floats32:
        return self.levels[np.argsort(self.codes)]

    @property
    def largest_code(self) -> int:
        return max(0, len(self.levels) - 1) if self.rounds else len(self.levels) + 2**32 - 1

    def encode(self, values: Floats32) -> Ints:
        if self.rounds:
            return self.codes[_nearest(self.levels, values)]
        codes = values.view(np.uint32).astype(np.int64) + len(self.levels)
        places = locate(self.levels, values)
        codes[places >= 0] = self.codes[places[places >= 0]]
        return codes


def _ranks(counts: Ints) -> Ints:
    return np.argsort(np.argsort(-counts, kind="stable"))


def _nearest(levels: Floats32, values: Floats32) -> Ints:
    return np.searchsorted((levels[:-1].astype(np.float64) + levels[1:]) / 2, values)


def _least_squares(values: Floats32, count: int) -> Floats32:
    """Lloyd's algorithm on sorted values: each level moves to the mean of those nearest to it."""
    if len(distinct := np.unique(values)) <= count:
        return distinct
    # It converges slowly, so it starts near the optimum, where the levels' density is proportional
    # to the cube root of the values' density.
    density, edges = np.histogram(values.astype(np.float64), 256)
    share = np.append(0, np.cbrt(density).cumsum())
    levels = np.interp((np.arange(count) + 0.5) / count * share[-1], share, edges)
    sums = np.append(0, values.cumsum(dtype=np.float64))
    for _ in range(_ROUNDS):
        middles = ((levels[:-1] + levels[1:]) / 2).astype(np.float32)
        bounds = np.concatenate([[0], np.searchsorted(values, middles, "right"), [len(values)]])
        np.divide(np.diff(sums[bounds]), np.diff(bounds), out=levels, where=np.diff(bounds) > 0)
    return levels.astype(np.float32)
