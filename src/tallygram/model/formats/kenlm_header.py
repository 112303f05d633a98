"""The header of KenLM's binary files, format version 5."""

import struct
from dataclasses import dataclass

import numpy as np

from tallygram.model.formats.cursor import Cursor
from tallygram.model.stores.store import MAX_ORDER
from tallygram.runtime.errors import ModelFileError
from tallygram.runtime.files import KENLM_MAGIC

# The magic line, and numbers that show the byte order and padding of the machine that wrote it.
_SIGNATURE = struct.pack(
    "<56s3f3IQ", KENLM_MAGIC + b" format version 5\n", 0, 1, -0.5, 1, 0xFFFFFFFF, 0, 1
)
# Order, buckets for each n-gram, structure, whether the words are spelled, and the structure's
# version, which is 1 for tries and 0 for probing.
_PARAMETERS = struct.Struct("<B3xfI?3xI")
_COUNTS = len(_SIGNATURE) + _PARAMETERS.size


# Structures 0 and 1 are probing tables, the second with rest costs. Structures 2 to 5 are tries:
# the odd ones have quantized values, and the last two have compressed pointers.
_WITH_REST_COSTS, _FIRST_TRIE, _FIRST_COMPRESSED_TRIE, _LAST_STRUCTURE = 1, 2, 4, 5


@dataclass(frozen=True)
class Header:
    counts: list[int]
    structure: int = 0
    has_spellings: bool = True
    multiplier: float = 1.5

    @property
    def is_trie(self) -> bool:
        return self.structure >= _FIRST_TRIE

    @property
    def is_quantized(self) -> bool:
        return self.is_trie and self.structure % 2 == 1

    @property
    def compresses_pointers(self) -> bool:
        return self.structure >= _FIRST_COMPRESSED_TRIE

    def __bytes__(self) -> bytes:
        order = len(self.counts)
        parameters = order, self.multiplier, self.structure, self.has_spellings, self.is_trie
        counts = struct.pack(f"<{order}Q4x", *self.counts)  # up to a multiple of eight bytes
        return _SIGNATURE + _PARAMETERS.pack(*parameters) + counts

    @property
    def probing_shapes(self) -> list[tuple[int, int]]:
        """Rows, and 32-bit cells in each, of the table of words and then of each order's."""
        # KenLM multiplies in single precision.
        words, *middle, top = (
            max(count + 1, int(np.float32(self.multiplier) * np.float32(count)))
            for count in self.counts
        )
        values = 3 if self.structure == _WITH_REST_COSTS else 2
        unigrams = self.counts[0] + 1, values
        return [(words, 3), unigrams, *((buckets, 2 + values) for buckets in middle), (top, 3)]


def counts_for_kenlm(counts: list[int]) -> list[int]:
    """KenLM takes no model of order 1, so that is written with no bigrams at order 2."""
    return counts if len(counts) > 1 else [*counts, 0]


def require_known(file: Cursor, condition: object) -> None:
    if not condition:
        raise ModelFileError(
            f"{file.name} is in another version of KenLM's format than 5, "
            "or from a big-endian machine. Use the ARPA file that it was built from."
        )


def read_header(file: Cursor) -> Header:
    if file.data[: len(_SIGNATURE)].tobytes().startswith(KENLM_MAGIC + b" incomplete"):
        raise ModelFileError(
            f"{file.name}: build_binary did not finish writing this file. Run it again."
        )
    start = file.take(_COUNTS).tobytes()
    require_known(file, start.startswith(_SIGNATURE))
    order, multiplier, kind, has_spellings, version = _PARAMETERS.unpack(start[len(_SIGNATURE) :])
    require_known(file, kind <= _LAST_STRUCTURE and version == (kind >= _FIRST_TRIE))
    file.require(2 <= order <= MAX_ORDER and 1 <= multiplier < 1e6)
    counts = file.take(order, np.uint64).tolist()
    file.take(-file.position % 8)
    file.require(max(counts) <= 8 * len(file.data))
    return Header(counts, kind, has_spellings, multiplier)
