"""Train each method at each order from one set of counts, and measure each model."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np

from tallygram.comparison.measuring import Measurement, TokenizedTest, finite, measure
from tallygram.comparison.ranking import figures_of, rank_on_one_vocabulary
from tallygram.model.cache.cached import with_cache
from tallygram.runtime.arrays import Flags
from tallygram.runtime.errors import OptionError, option
from tallygram.runtime.lazy import lazy
from tallygram.runtime.notices import each_notice_at_most
from tallygram.runtime.progress import track
from tallygram.runtime.workers import Workers
from tallygram.tasks.evaluation import perplexity_of
from tallygram.training.corpus import Corpus
from tallygram.training.smoothing import ALIASES, METHODS, check_methods, smoothing_named
from tallygram.training.smoothing.method import Parameters
from tallygram.training.text import TrainingText
from tallygram.training.trainer import Trainer, check_order

DEFAULT_ORDERS = (1, 2, 3)
DEFAULT_METHODS = tuple(name for name in METHODS if smoothing_named(name).grid == "default")
ALL_METHODS = tuple(name for name in METHODS if smoothing_named(name).grid != "named")
CURVE_SHARES = (1 / 16, 1 / 8, 1 / 4, 1 / 2)
# To bound memory, models are built side by side only while their texts add up to this many words.
_WORDS_AT_ONCE = 20_000_000


class Cell(NamedTuple):
    """One model of the grid."""

    smoothing: str
    order: int

    @property
    def name(self) -> str:
        return f"{self.smoothing} {self.order}-gram"


def choose_cells(
    orders: int | Iterable[int] | None,
    smoothing: str | Iterable[str] | None,
    parameters: Parameters,
) -> list[Cell]:
    """The models to compare. Every mistake in the options shows here, before any reading."""
    if orders is None:
        orders = DEFAULT_ORDERS
    orders = list(orders) if isinstance(orders, Iterable) else [orders]
    for order in orders:
        check_order(order, f"each of {option('orders')}")
    if isinstance(smoothing, str):
        smoothing = [name.strip() for name in smoothing.split(",")]
    names: list[str] = []
    for name in DEFAULT_METHODS if smoothing is None else smoothing:
        names += ALL_METHODS if name == "all" else [name]
    if not names or not orders:
        raise OptionError(f"{option('orders')} and {option('smoothing')} each need a value")
    check_methods(names, parameters, max(orders))
    methods = dict.fromkeys(ALIASES.get(name, name) for name in names)
    return [Cell(name, int(n)) for name in methods for n in sorted(set(orders))]


@dataclass(frozen=True)
class Grid:
    """A training text and a test text, on which any model can be tried."""

    trainer: Trainer
    test: TokenizedTest
    parameters: Parameters
    cache: bool = False

    @lazy
    def in_train(self) -> Flags:
        """For each test sentence, whether the training text has it too."""
        return self.trainer.text.contains(self.test.corpus)

    def measure(self, cells: Sequence[Cell]) -> list[Measurement]:
        # The trainer counts when it is first asked. Ask now, or each thread would count for itself.
        trainer = replace(self.trainer)
        trainer.fitting_text = self.trainer.fitting_text
        if any_is_fitted(cells, self.parameters):
            _ = trainer.fitting_text.held_out
        threads = trainer.workers.count
        at_once = max(1, min(threads, len(cells), _WORDS_AT_ONCE // trainer.text.words))
        trainer.counts = replace(self.trainer.counts, workers=Workers(threads // at_once))

        def measure_cell(cell: Cell) -> Measurement:
            model = trainer.model(*cell, self.parameters)
            cache = self.cache and model.is_distribution
            measured = measure(cell.name, with_cache(model, cache), self.test)
            measured.row["smoothing"] = cell.smoothing  # even if a simpler method took its place
            return measured

        return list(track("Comparing", Workers(at_once).map(measure_cell, cells), len(cells)))

    def figures(self, measured: Sequence[Measurement], seed: int) -> dict[str, Any]:
        """Rank the models, and gather the figures of their comparison."""
        unseen = ~self.in_train
        for model in measured:
            if model.row["reason"] is None:
                log10 = model.sentences.log10_probability[unseen].sum()
                perplexity = perplexity_of(log10, model.sentences.events[unseen].sum())
                model.row["perplexity_unseen"] = finite(perplexity)
        longest = max(measured, key=lambda model: model.row["order"])
        return {
            "train_sentences": self.trainer.text.sentences,
            "train_words": self.trainer.text.words,
            **rank_on_one_vocabulary(measured, self.test, seed),
            "matched_orders": longest.row["matched_orders"],
            **figures_of(measured, self.test, seed),
            "test_sentences_in_train": int(self.in_train.sum()),
        }

    def on_less_text(self, cells: Sequence[Cell], seed: int) -> Iterator[list[Measurement]]:
        """The models again, from growing random shares of the training sentences.

        The vocabulary stays the whole text's: with fewer words, perplexity would seem lower.
        """
        text = self.trainer.text
        whole = Corpus.of(text.each_piece())
        shuffled = np.random.default_rng(seed).permutation(len(whole))
        for size in sorted({int(share * len(whole)) for share in CURVE_SHARES}):
            part = TrainingText.of(whole.select(shuffled < size), text.vocabulary)
            if part.words:
                trainer = replace(self.trainer, text=part)
                trainer.fitting_text = replace(self.trainer.fitting_text, text=part)
                # A notice about one of these small texts would be taken to be about the user's.
                with each_notice_at_most(0):
                    measured = replace(self, trainer=trainer).measure(cells)
                yield measured


def any_is_fitted(cells: Sequence[Cell], parameters: Parameters) -> bool:
    return any(smoothing_named(cell.smoothing).is_fitted(parameters) for cell in cells)
