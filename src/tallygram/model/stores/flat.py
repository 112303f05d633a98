"""The flat store: one array of 32-bit cells, the same in memory and on disk.

Each order has three sections:

entries     (key, log10 probability) for each n-gram, grouped by context and sorted by word
first keys  for each word, the lowest key of the n-grams that end in it
nodes       (first follower, log10 backoff) for each n-gram that is a context or has a backoff

Nodes are sorted by their last word, then the one before, and so on, and the next order's groups
follow that order. So a key tells both the word and the node: `first_keys[word]` means that the
n-gram has no node, and any higher key means node `key - word - 1`. A shard of training text fills
one stretch of each section, with no need to look at any other.

Kernels clamp whatever they read from these cells, so no file can steer them outside the array.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np

from tallygram.model.stores.flat_cells import LAYOUT, FlatCells
from tallygram.model.stores.order import OVERHANG, Order, followers_in
from tallygram.model.stores.store import (
    CHUNK,
    MAX_NGRAMS,
    ListedStore,
    Listing,
    Stem,
    damaged_index,
)
from tallygram.runtime.arrays import Array, Ids, read_only
from tallygram.runtime.errors import TallygramError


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
