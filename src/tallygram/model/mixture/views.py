"""Other ways to read a sentence. Each gives an ordinary text, and so an ordinary store.

By classes, every word is replaced by its class. By skips, a sentence is read in steps of one and
two words in turn, from three starts. A symbol is then a word and the step that led to it:

    a b c d e   →   a₁ c₂ d₁    a₂ b₁ d₂ e₁    b₂ c₁ e₂

So "a₂ b₁ d₂" predicts a word from the second and third before it, and "a₂ b₁ d₂ e₁" from the first,
third and fourth. A *stream* gives each position one symbol: classes have one stream, and skips two.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from tallygram.model.stores.store import ListedStore, Store
from tallygram.runtime.arrays import Array, Floats32, Ids, read_only
from tallygram.runtime.jit import with_methods
from tallygram.text.vocabulary import BOS, EOS, MARKERS, UNK

MAX_VIEWS = 6
MAX_VIEW_ORDER = 5
STEPS = (1, 2)
WIDTH = 32  # of the gate's hidden layer, and of its output, which has a place for each slot

SLOT = np.dtype(
    [
        ("store", np.int64),
        ("stream", np.int64),  # of the predicted symbol
        ("n", np.int64),  # the symbols in its context
        ("source", np.int64),  # the stream of the context's last symbol
        ("step", np.int64),  # how many words back that is
        ("reach", np.int64),  # and how many the context's first symbol is
    ]
)


class Classes(NamedTuple):
    of_word: Ids
    shares: Floats32  # p(word | its class)


@dataclass(frozen=True)
class View:
    store: ListedStore  # It lists q in place of p. Its backoff weights only inform the gate.
    classes: Classes | None  # None for skips

    @property
    def arrays(self) -> list[Array]:
        return [self.store.cells.array, *(self.classes or ())]


def skip_symbols(words: int, step: int) -> Ids:
    """Each word's symbol after this step. </s> stays itself, and <s> gets one that no text has."""
    symbols = 2 * np.arange(words, dtype=np.uint32) + np.uint32(len(MARKERS) + step - 1)
    symbols[[BOS, EOS]] = UNK, EOS
    return symbols


def skip_symbol_count(words: int) -> int:
    return len(MARKERS) + 2 * words


def slots_of(views: Sequence[View], order: int) -> Array:
    """All the slots whose context lies within the last order - 1 words, by view and by order."""
    slots, stream = [], 0
    for store, view in enumerate(views, 1):
        steps = STEPS[:1] if view.classes else STEPS
        for own, step in enumerate(steps):
            source = stream + (own + 1) % len(steps)
            for n in range(1, len(view.store.counts)):
                reach = sum(steps[(own + back) % len(steps)] for back in range(n))
                slots += [(store, stream + own, n, source, step, reach)] * (reach < order)
        stream += len(steps)
    return np.array(sorted(slots, key=lambda slot: (slot[0], slot[2])), SLOT)


def gate_shape(views: Sequence[View], order: int) -> tuple[int, int]:
    """A gate is its two layers, one above the other. Each has a bias and a row for each input.

    The first has two inputs for each slot's context, and for each of the word model's.
    """
    return 1 + 2 * (len(slots_of(views, order)) + order - 1) + 1 + WIDTH, WIDTH


def feature_count(gate: Floats32) -> int:
    return len(gate) - 2 - WIDTH


def are_sound(views: Sequence[View], words: int, order: int) -> bool:
    """Whether kernels, which check no bounds, can trust these views from a file."""

    def is_sound(view: View) -> bool:
        if view.classes is None:
            return view.store.counts[0] == skip_symbol_count(words)
        of_word, shares = view.classes
        return bool(((of_word < view.store.counts[0]) & (shares >= 0) & (shares <= 1)).all())

    return (
        len(views) <= MAX_VIEWS
        and all(len(view.store.counts) <= MAX_VIEW_ORDER and is_sound(view) for view in views)
        and 1 <= len(slots_of(views, order)) <= WIDTH
    )


@with_methods
class MixtureCells(NamedTuple):
    """A mixture as kernels see it."""

    stores: tuple[Any, ...]  # the cells of the word model, and then of each view
    slots: Array
    stream_stores: Ids  # for each stream, the number of its store
    symbols: Ids  # [stream, word]
    shares: Floats32  # [stream, word]
    gate: Floats32

    def order(self) -> int:
        return self.stores[0].order()

    @staticmethod
    def of(words: Store, views: Sequence[View], gate: Floats32) -> "MixtureCells":
        size = words.counts[0]
        streams = [
            (store, *stream)
            for store, view in enumerate(views, 1)
            for stream in (
                [view.classes]
                if view.classes
                else [(skip_symbols(size, step), np.ones(size, np.float32)) for step in STEPS]
            )
        ]
        stores, symbols, shares = zip(*streams, strict=True)
        cells = words.cells, *(view.store.cells for view in views)
        tables = np.array(stores, np.uint32), np.stack(symbols), np.stack(shares)
        return MixtureCells(cells, slots_of(views, len(words.counts)), *tables, read_only(gate))
