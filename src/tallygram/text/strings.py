"""A column of text in which values recur."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from tallygram.runtime.arrays import Array


@dataclass(frozen=True)
class Strings:
    """A column of text. Row i is values[codes[i]], so a value that recurs is formatted once."""

    values: Sequence[str]
    codes: Array

    @staticmethod
    def of(values: Sequence[str]) -> "Strings":
        return Strings(values, np.arange(len(values)))

    @staticmethod
    def repeat(value: str, count: int) -> "Strings":
        return Strings([value], np.zeros(count, np.int64))

    def __len__(self) -> int:
        return len(self.codes)

    def to_array(self) -> Array:
        return np.array(self.values, object)[self.codes]
