"""The flat store: one array of 32-bit cells, the same in memory and on disk.

Each order has three sections:

entries     (key, log10 probability) for each n-gram, grouped by context and sorted by word
first keys  for each word, the lowest key of the n-grams that end in it
nodes       (first follower, log10 backoff) for each n-gram that is a context or has a backoff

Nodes are sorted by their last word, then the one before, and so on, and the next order's groups
follow that order. So a key tells both the word and the node: `first_keys[word]` means that the
n-gram has no node, and any higher key means node `key - word - 1`. A shard of training text fills
one stretch of each section, with no need to look at any other shard.

Scoring, which is in `flat_cells`, clamps whatever it reads, so no file can steer it outside the
array. This file lists n-grams, which is safe only after `FlatStore.check`.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np

from tallygram.model.stores.flat_cells import CELLS_PER_LINE, LAYOUT, FlatCells, node_of
from tallygram.model.stores.store import (
    CHUNK,
    MAX_NGRAMS,
    ListedStore,
    Listing,
    Stem,
    damaged_index,
)
from tallygram.runtime.arrays import Array, Floats32, Ids, Ints, read_only
from tallygram.runtime.errors import TallygramError
from tallygram.runtime.jit import (
    in_range16,
    kernel,
    opaque,
    prefetch,
    signed,
    trailing_zeros,
    unsigned,
)
from tallygram.runtime.lazy import lazy

OVERHANG = CELLS_PER_LINE  # cells that a search may read past the last entry
_AHEAD = 12  # steps of a loop between a prefetch and the use of what it fetched


@kernel
def _decode(keys: Ints, first_keys: Ids, guide: Ids, shift: int, words: Ids) -> None:
    """Write each key's word, and replace the key by its node.

    The word is guide[key >> shift], or one soon after it.
    """
    last = len(keys) - 1
    for i in range(len(keys)):
        prefetch(guide, keys[unsigned(min(i + 2 * _AHEAD, last))] >> shift)
        prefetch(first_keys, guide[unsigned(keys[unsigned(min(i + _AHEAD, last))] >> shift)])
        key, word, passed = keys[i], signed(guide[unsigned(keys[i] >> shift)]), 16
        while passed == 16:  # This may read past the first keys, into the sections that follow.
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


@kernel
def _branch(
    entries: Ids, spans: Ids, contexts: Ids, owners: Ids, words: Ids, keys: Ints, values: Ids
) -> None:
    """Write each follower's key and probability, and its context's words.

    Most contexts have few followers, so the end of a loop over each one's would be mispredicted.
    Instead, `owners`, which starts as zeros, gets each follower's context, and all loops are flat.
    """
    row = unsigned(0)
    for context in range(len(spans)):
        owners[row] = context  # One with no followers is overwritten by the next.
        row += unsigned(spans[context, 1])
    context = first = 0
    for i in range(len(keys)):
        first += (i - first) & opaque(-signed(owners[i] > context))
        context = max(context, signed(owners[i]))
        keys[i], owners[i] = spans[unsigned(context), 0] + i - first, context
    for i in range(len(keys)):
        prefetch(entries, 2 * keys[unsigned(min(i + 2 * _AHEAD, len(keys) - 1))])
        keys[i], values[i] = entries[unsigned(2 * keys[i])], entries[unsigned(2 * keys[i] + 1)]
    for column in range(contexts.shape[1]):
        for i in range(len(keys)):
            words[i, column] = contexts[owners[i], column]


@kernel
def _read_nodes(cells: Ids, nodes: Ints, spans: Ids, backoffs: Ids) -> None:
    """Where each node's followers start, how many they are, and its backoff. Node -1 gets zeros."""
    for i in range(len(nodes)):
        prefetch(cells, 2 * nodes[unsigned(min(i + 2 * _AHEAD, len(nodes) - 1))] + 1)
        spans[i, 0] = spans[i, 1] = backoffs[i] = 0
        if nodes[i] >= 0:
            cell = 2 * nodes[i]
            spans[i, 0], backoffs[i] = cells[unsigned(cell)], cells[unsigned(cell + 1)]
            spans[i, 1] = cells[unsigned(cell + 2)] - spans[i, 0]


def followers_in(order: Order, stem: Stem) -> tuple[Listing, Ids]:
    """The followers, and the spans of their own. A stem's paths are its contexts' words."""
    words = np.empty((stem.size, stem.paths.shape[1] + 1), np.uint32)
    keys, spans = np.empty(stem.size, np.int64), np.empty((stem.size, 2), np.uint32)
    probabilities, backoffs = values = np.empty((2, stem.size), np.uint32)
    owners = np.zeros(stem.size + 1, np.uint32)
    _branch(read_only(order.entries), stem.spans, stem.paths, owners, words, keys, probabilities)
    words[:, -1], nodes = order.decode_keys(keys)
    _read_nodes(read_only(order.nodes), nodes, spans, backoffs)
    return Listing(words, *values.view(np.float32)), spans


@dataclass(frozen=True)
class Shape:
    """How many n-grams and nodes each order has."""

    ngrams: list[int]
    nodes: list[int]

    def __post_init__(self) -> None:
        if max(self.ngrams) > MAX_NGRAMS:
            raise TallygramError(
                f"{max(self.ngrams):,} n-grams of one order are more than the limit of "
                f"{MAX_NGRAMS:,}. Prune, or lower the order."
            )

    @property
    def layout(self) -> Array:
        rows, end = [], 0
        for count, node_count in zip(self.ngrams, self.nodes, strict=True):
            entries = end + -end % OVERHANG  # the start of a cache line
            first_keys = entries + 2 * count + OVERHANG
            nodes = first_keys + (self.ngrams[0] + 2) // 2 * 2
            rows.append((entries, count, first_keys, nodes, node_count))
            end = nodes + 2 * node_count + 2
        return np.array(rows, LAYOUT)

    @property
    def cell_count(self) -> int:
        return int(self.layout[-1]["nodes"]) + 2 * self.nodes[-1] + 2

    def orders(self, cells: Ids) -> list[Order]:
        return [
            Order(
                cells[entries:first_keys],
                cells[first_keys : first_keys + self.ngrams[0] + 1],
                cells[nodes : nodes + 2 * node_count + 2],
            )
            for entries, _, first_keys, nodes, node_count in self.layout.tolist()
        ]


class FlatStore(ListedStore):
    def __init__(self, shape: Shape, cells: Ids, is_checked: bool = False) -> None:
        self.shape, self.counts, self._is_checked = shape, shape.ngrams, is_checked
        self.cells = FlatCells(read_only(cells), shape.layout)
        self.orders = shape.orders(self.cells.array)

    def __reduce__(self) -> tuple[Any, ...]:
        return FlatStore, (self.shape, self.cells.array)

    def check(self) -> None:
        if not (self._is_checked or all(map(_is_sound, self.orders, [*self.counts[1:], 0]))):
            raise damaged_index()
        self._is_checked = True

    def branch(self, n: int, stem: Stem) -> tuple[Listing, Ids, Ids]:
        listing, spans = followers_in(self.orders[n], stem)
        return listing, spans, listing.words


def _is_sound(order: Order, count_above: int) -> bool:
    first_keys, followers = order.first_keys.astype(np.int64), order.first_followers
    pieces = (followers[start : start + CHUNK + 1] for start in range(0, len(followers), CHUNK))
    return bool(
        (first_keys[0], first_keys[-1]) == (0, order.node_count + len(first_keys) - 1)
        and (np.diff(first_keys) > 0).all()
        and order.entries[::2].max(initial=0) < first_keys[-1]
        and (followers[0], followers[-1]) == (0, count_above)
        and all((piece[1:] >= piece[:-1]).all() for piece in pieces)
    )
