"""KenLM's binary probing files, format version 5, scored where they lie.

After the header come a hash table of words, an array of unigrams, a hash table for each higher
order, and the words themselves, each ended by NUL.
"""

import struct

import numpy as np

from tallygram.model.backoff import BackoffModel
from tallygram.model.stores.hashes import LAYOUT, HashCells, HashStore
from tallygram.model.stores.store import MAX_ORDER
from tallygram.runtime.arrays import Bytes
from tallygram.runtime.errors import ModelFileError
from tallygram.runtime.files import KENLM_MAGIC
from tallygram.text.vocabulary import Vocabulary

_MAGIC = KENLM_MAGIC + b" format version 5\n"
# Magic and test values; order, spare buckets, type, whether the words are stored, table version.
_HEADER = struct.Struct("<56s3f3IQ" + "B3xfI?3xI")
_TEST_VALUES = [0.0, 1.0, -0.5, 1, 0xFFFFFFFF, 0, 1]
_PROBING, _PROBING_WITH_REST_COSTS = 0, 1
_TRIES = {
    2: "trie",
    3: "trie with quantization",
    4: "trie with compressed pointers",
    5: "trie with quantization and compressed pointers",
}
_WAY_OUT = "Use the ARPA file that it was built from, or rebuild it with: build_binary probing"


def read_kenlm(name: str, data: Bytes) -> BackoffModel:
    damaged = ModelFileError(f"{name}: this KenLM file is truncated or damaged. Get a fresh copy.")
    start = data[: _HEADER.size + 8 * 256].tobytes()
    if start.startswith(KENLM_MAGIC + b" incomplete"):
        raise ModelFileError(
            f"{name}: build_binary did not finish writing this file. Run it again."
        )
    if len(start) < _HEADER.size:
        raise damaged
    magic, *tests, order, multiplier, kind, has_words, version = _HEADER.unpack_from(start)
    if kind in _TRIES:
        raise ModelFileError(
            f"{name} is a KenLM {_TRIES[kind]} file, which we cannot read. {_WAY_OUT}"
        )
    if not magic.startswith(_MAGIC) or tests != _TEST_VALUES or version != 0:
        raise ModelFileError(f"{name} is not in version 5 of KenLM's format. {_WAY_OUT}")
    if not has_words:
        raise ModelFileError(f"{name} was built without its words (build_binary -v). {_WAY_OUT}")
    size = -(-(_HEADER.size + 8 * order) // 8) * 8
    known_kind = kind in (_PROBING, _PROBING_WITH_REST_COSTS)
    if not (
        known_kind and 2 <= order <= MAX_ORDER and 1 <= multiplier < 1e6 and len(start) >= size
    ):
        raise damaged
    counts = list(struct.unpack_from(f"<{order}Q", start, _HEADER.size))
    if max(counts) > len(data):
        raise damaged
    # KenLM multiplies in single precision.
    buckets = [max(n + 1, int(np.float32(multiplier) * np.float32(n))) for n in counts]
    weights = 2 if kind == _PROBING else 3
    widths = [weights, *[2 + weights] * (order - 2), 3]
    word_count = int.from_bytes(data[size + 4 : size + 8].tobytes(), "little")
    cell, buckets[0] = size // 4 + 2 + 3 * buckets[0], counts[0] + 1
    layout = np.zeros(order, LAYOUT)
    for n, (count, width) in enumerate(zip(buckets, widths, strict=True)):
        if 4 * (cell + count * width) > len(data):
            raise damaged
        layout[n] = cell, count, width
        cell += count * width
    words = data[4 * cell :].tobytes()
    if not (words.startswith(b"<unk>\0") and words.endswith(b"\0")) or b"\n" in words:
        raise damaged
    lines = words.replace(b"\0", b"\n")
    places = [lines.find(marker) for marker in (b"\n<s>\n", b"\n</s>\n")]
    vocabulary = Vocabulary(lines)
    if min(places) < 0 or not len(vocabulary) == lines.count(b"\n") == word_count <= buckets[0]:
        raise damaged
    begin, end = (lines.count(b"\n", 0, place + 1) for place in places)
    cells = HashCells(data[: 4 * cell].view(np.uint32), layout, begin, end)
    return BackoffModel(vocabulary, HashStore(cells, counts))
