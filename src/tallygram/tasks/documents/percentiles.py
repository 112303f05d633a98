"""Exact percentiles of more values than memory holds, and cuts that follow from them."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import BinaryIO

import numpy as np

from tallygram.runtime.arrays import Floats, Ints, Keys

_DIGIT_BITS = 16
_SIGN = 1 << 63


def append_values(stream: BinaryIO, values: Floats) -> None:
    stream.write(len(values).to_bytes(8, "little") + values.astype("<f8").tobytes())


def stored_values(path: Path) -> Iterator[Floats]:
    """The arrays that `append_values` wrote."""
    with open(path, "rb") as stream:
        while count := stream.read(8):
            yield np.frombuffer(stream.read(8 * int.from_bytes(count, "little")), "<f8")


def _sort_keys(values: Floats) -> Keys:
    """Integers in the order of the values, without NaN."""
    bits = (values[~np.isnan(values)] + 0.0).view(np.uint64)  # The sum turns -0 into 0.
    return np.where(bits >= np.uint64(_SIGN), ~bits, bits | np.uint64(_SIGN))


def nth_smallest(paths: Sequence[Path], n: int) -> tuple[float, int]:
    """Counting from 1. Also says which it is of those equal to it. A pass finds 16 bits."""
    found = 0
    for shift in range(64 - _DIGIT_BITS, -1, -_DIGIT_BITS):
        counts = np.zeros(1 << _DIGIT_BITS, np.int64)
        for values in (values for path in paths for values in stored_values(path)):
            keys = _sort_keys(values) >> np.uint64(shift)
            keys = keys[keys >> np.uint64(_DIGIT_BITS) == found]
            np.add.at(counts, keys.astype(np.uint16), 1)
        digit = int(np.searchsorted(counts.cumsum(), n))
        n -= int(counts[:digit].sum())
        found = found << _DIGIT_BITS | digit
    bits = found ^ _SIGN if found & _SIGN else ~found % 2**64
    return float(np.uint64(bits).view(np.float64)), n


@dataclass(frozen=True)
class Cut:
    """Within one input: what lies below the threshold passes, and its first `ties` equals."""

    threshold: float
    ties: float = np.inf


def cuts_at(paths: Sequence[Path], share: float) -> list[Cut]:
    """For each file, the cut by which just that share of all files' values passes."""
    total = sum(len(_sort_keys(values)) for path in paths for values in stored_values(path))
    if (passing := int(total * share + 0.5)) == 0:
        return [Cut(-np.inf, 0)] * len(paths)
    (threshold, ties), cuts = nth_smallest(paths, passing), []
    for path in paths:
        equal = sum(int((values == threshold).sum()) for values in stored_values(path))
        cuts.append(Cut(threshold, min(ties, equal)))
        ties -= min(ties, equal)
    return cuts


class Sorter:
    """Call it on an input's values in order, for how many cuts each fails; -1 for NaN."""

    def __init__(self, cuts: Sequence[Cut]) -> None:
        self._cuts, self._ties_seen = cuts, [0] * len(cuts)

    def __call__(self, values: Floats) -> Ints:
        failed = -np.isnan(values).astype(np.int64)
        for place, cut in enumerate(self._cuts):
            equal = values == cut.threshold
            late = equal & (equal.cumsum() + self._ties_seen[place] > cut.ties)
            failed += (values > cut.threshold) | late
            self._ties_seen[place] += int(equal.sum())
        return failed
