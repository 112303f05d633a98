"""Read the sections of a binary model file in turn, and never past its end."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import DTypeLike

from tallygram.runtime.arrays import Array, Bytes
from tallygram.runtime.errors import ModelFileError


@dataclass
class Cursor:
    name: str
    data: Bytes
    damage: str  # what an error says is wrong with the file; any {} in it gets the sign of damage
    position: int = 0
    alignment: int = 1  # Each section starts at a multiple of so many bytes.

    def take(self, count: int, dtype: DTypeLike = np.uint8) -> Array:
        start = self.position + -self.position % self.alignment
        self.position = start + count * np.dtype(dtype).itemsize
        self.require(self.position <= len(self.data))
        return self.data[start : self.position].view(dtype)

    def require(self, condition: object, sign: str = "its sizes do not add up") -> None:
        if not condition:
            raise ModelFileError(f"{self.name}: {self.damage.format(sign)}. Get a fresh copy.")
