"""One order of the flat store, as arrays. `flat` describes the sections."""

from dataclasses import dataclass

import numpy as np

from tallygram.model.stores.flat_cells import LINE, Sections, find_followers, node_of
from tallygram.model.stores.store import BATCH, SEARCH
from tallygram.runtime.arrays import Array, Floats32, Ids, Ints, read_only
from tallygram.runtime.jit import in_range16, kernel, prefetch, signed, trailing_zeros, unsigned
from tallygram.runtime.lazy import lazy

OVERHANG = 2 * LINE  # cells that a search may read past the last entry
_AHEAD = 12  # entries from one step of a decoding to the prefetch for the next


@kernel
def _find(order: Sections, searches: Array, words: Ids, nodes: Ints, entries: Ints) -> None:
    """`find_followers` for any number of n-grams. `nodes` holds the contexts at first."""
    search = searches[0]
    for start in range(0, len(nodes), BATCH):
        count = signed(0)
        for i in range(start, min(start + BATCH, len(nodes))):
            prefetch(order.contexts, 2 * nodes[i])
            search.position[count], search.context[count], search.label[count] = (
                i,
                nodes[i],
                words[i],
            )
            count += nodes[i] >= 0
            entries[i] = -1
        find_followers(order, search, count)
        for j in range(count):
            nodes[search.position[j]], entries[search.position[j]] = search.node[j], search.entry[j]


@kernel
def _decode(keys: Ints, first_keys: Ids, guide: Ids, shift: int, words: Ids) -> None:
    """Turn keys into nodes. A key's word is guide[key >> shift], or one soon after it."""
    last = len(keys) - 1
    for i in range(len(keys)):
        prefetch(guide, keys[unsigned(min(i + 2 * _AHEAD, last))] >> shift)
        prefetch(first_keys, guide[unsigned(keys[unsigned(min(i + _AHEAD, last))] >> shift)])
        key, word, passed = keys[i], signed(guide[unsigned(keys[i] >> shift)]), 16
        while passed == 16:  # The next order's sections are there to be read past the end.
            passed = trailing_zeros(~in_range16(first_keys, word + 1, 0, key + 1))
            word += passed
        words[i], keys[i] = word, node_of(key, word, signed(first_keys[unsigned(word)]), key)


@dataclass(frozen=True)
class Order:
    """The sections of one order."""

    padded_entries: Ids  # with the overhang
    first_keys: Ids
    nodes: Ids  # with one more at the end, where the last node's followers stop

    @property
    def entries(self) -> Ids:
        return self.padded_entries[:-OVERHANG]

    def __len__(self) -> int:
        return len(self.entries) // 2

    @property
    def node_count(self) -> int:
        return len(self.nodes) // 2 - 1

    @property
    def log10_probabilities(self) -> Floats32:
        return self.entries.view(np.float32)[1::2]

    @property
    def first_followers(self) -> Ids:
        return self.nodes[::2]

    @property
    def log10_backoffs(self) -> Floats32:
        """By node. Node -1, which stands for none, has 0."""
        return self.nodes.view(np.float32)[1::2]

    def find(self, below: "Order", contexts: Array, words: Array) -> tuple[Ints, Ints]:
        """The entry and node of each word after a node of the order below, or -1."""
        nodes, entries = contexts.astype(np.int64), np.empty(len(contexts), np.int64)
        arrays = map(read_only, (below.nodes, self.padded_entries, self.first_keys))
        sections = Sections._make((*arrays, len(self), self.node_count))
        _find(sections, np.empty(1, SEARCH), words.astype(np.uint32), nodes, entries)
        return entries, nodes

    @lazy
    def _guide(self) -> tuple[Ids, int]:
        keys = int(self.first_keys[-1])
        shift = max(0, keys.bit_length() - 19)
        bounds = np.minimum(np.arange((keys >> shift) + 1) << shift, keys - 1).astype(np.uint32)
        return (np.searchsorted(self.first_keys, bounds, "right") - 1).astype(np.uint32), shift

    def decode(self, entries: Array | slice) -> tuple[Ids, Ints]:
        """The last word and the node (or -1) of some entries, in a store that has been checked."""
        return self.decode_keys(self.entries[::2][entries].astype(np.int64))

    def decode_keys(self, keys: Ints) -> tuple[Ids, Ints]:
        """`decode` for the entries' keys, which are used up."""
        if not self.node_count:
            return keys.astype(np.uint32), np.full(len(keys), -1, np.int64)
        words = np.empty(len(keys), np.uint32)
        _decode(keys, read_only(self.first_keys), *self._guide, words)
        return words, keys
