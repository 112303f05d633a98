"""Estimate the size of a vocabulary that does not fit in memory.

Of n words with random hashes in [0, 1), the k-th smallest hash is about k / n. So it is enough to
keep the k smallest (Bar-Yossef et al., 2002).
"""

import numpy as np

from tallygram.text.vocabulary import Vocabulary, split_lines

_KEPT = 1 << 14  # The standard error is under 1%.
_MARGIN = 1.05
_MIXER = np.uint64(0x9E3779B97F4A7C15)


class WordSketch:
    def __init__(self) -> None:
        self._hashes, self._lengths = np.empty(0, np.uint64), np.empty(0, np.uint32)

    def add(self, words: Vocabulary) -> None:
        _, hashes, spans = split_lines(words.lines)
        for _ in range(3):
            hashes = (hashes ^ hashes >> np.uint64(32)) * _MIXER
        hashes, places = np.unique(np.concatenate([self._hashes, hashes]), return_index=True)
        lengths = np.concatenate([self._lengths, spans[:, 1] - spans[:, 0] + 1])
        self._hashes, self._lengths = hashes[:_KEPT], lengths[places[:_KEPT]]

    def upper_bounds(self) -> tuple[int, int]:
        """The number of distinct words, and their bytes with a line end each."""
        scale = 1.0 if len(self._hashes) < _KEPT else _MARGIN * 2.0**64 / int(self._hashes[-1])
        return int(scale * len(self._hashes)), int(scale * int(self._lengths.sum()))
