"""What a store of n-grams answers, in Python and in kernels.

Within an order, an *entry* is the number of an n-gram, and a *node* that of an n-gram as a context.
Both mean something only to their store, and -1 is none. `n` is an order less one, which is also
the length of its contexts. Every n-gram's prefix and suffix are in the store too.
"""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import Any, NamedTuple, Protocol

import numpy as np

from tallygram.runtime.arrays import Array, Floats32, Ids, Ints, Record
from tallygram.runtime.errors import ModelFileError

MAX_ORDER = 32
MAX_NGRAMS = (1 << 32) - (1 << 28)  # of one order; each word also needs a 32-bit key
CHUNK = 1 << 16  # A *chunk* is so many n-grams, which one thread takes at a time.
BATCH = 512  # look-ups that advance together, so that their cache misses overlap

# A search is a batch of look-ups: one record of this type, with a slot in each column for each.
Search = Record
SEARCH = np.dtype(
    [
        (column, np.int64, BATCH + 40)  # Columns a power of two apart would share cache sets.
        for column in (
            "position",  # for the caller, to remember what the slot is for
            "context",  # given: a node of the order below
            "label",  # given: for a unigram its word, and else what `find` left here for the suffix
            "entry",  # found
            "node",  # found
            *("start", "end"),  # for the stores: the entries among which the n-gram may be
            *("line", "first_line", "line_count", "limit_and_slot"),  # see `flat_cells`
            *("low", "pending", "probe"),  # see `compact`
        )
    ]
)


class Cells(Protocol):
    """A store as kernels see it: a NamedTuple of arrays, `with_methods` of these names."""

    def order(self) -> int: ...

    def find(self, n: int, search: Search, count: int) -> None:
        """Look up the first `count` slots. No file can steer this outside its arrays."""

    def expect(self, n: int, context: int, word: int) -> None:
        """Start fetching what `find` will read first. It changes nothing but the time."""

    def log10_probability(self, n: int, entry: int) -> float: ...

    def log10_backoff(self, n: int, node: int) -> float: ...


class ListedCells(Cells, Protocol):
    def size(self, n: int) -> int:
        """How many entries an order has."""

    def followers(self, n: int, context: int) -> tuple[int, int]:
        """The range of entries that follow a node of the order below."""

    def spell(self, n: int, first: int, contexts: Ints, words: Ids) -> None:
        """Write the last words of the entries from `first` on, which follow the node contexts[n].

        contexts[k] must be the node of that context's last k words, as in a scorer's state.
        """


@dataclass(frozen=True)
class Listing:
    """Some n-grams of one order."""

    words: Ids  # a row each
    log10_probabilities: Floats32
    log10_backoffs: Floats32

    def __len__(self) -> int:
        return len(self.words)

    def __getitem__(self, rows: Array | slice) -> "Listing":
        return type(self)(*(column[rows] for column in vars(self).values()))


class Stem(NamedTuple):
    """Some contexts of one length, with about a chunk of followers. Each context has a row."""

    spans: Ids  # the entry of its first follower, and how many they are
    paths: Ids  # its words, and then whatever else the store needs to know of it
    size: int  # the number of all their followers


class Store(ABC):
    """It can find n-grams, which is all that scoring needs."""

    cells: Any  # Cells
    counts: list[int]  # of each order


class ListedStore(Store):
    """It can also go through them. Its `cells` are ListedCells."""

    @abstractmethod
    def check(self) -> None:
        """Raise an error unless the structure is sound, which listing relies on."""

    @abstractmethod
    def branch(self, n: int, stem: Stem) -> tuple[Listing, Ids, Ids]:
        """For `walk`: a stem's followers, with the spans and paths that they have as contexts."""


def chunks(count: int, size: int | None = None) -> list[slice]:
    """Divide so many n-grams into chunks."""
    size = size or CHUNK
    return [slice(start, min(start + size, count)) for start in range(0, count, size)]


def damaged_index() -> ModelFileError:
    return ModelFileError("the model's index is damaged. Get a fresh copy of the file.")
