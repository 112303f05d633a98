"""Train each method at each order from one set of counts, and measure each model."""

import logging
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import partial
from typing import NamedTuple

import numpy as np

from tallygram.comparison.measuring import Measurement, TokenizedTest, measure
from tallygram.model.cache.cached import with_cache
from tallygram.runtime.errors import OptionError
from tallygram.runtime.progress import track
from tallygram.runtime.workers import Workers
from tallygram.training.corpus import Corpus
from tallygram.training.smoothing import METHODS, check_method, smoothing_named
from tallygram.training.smoothing.method import Parameters
from tallygram.training.text import TrainingText
from tallygram.training.trainer import Trainer, pruning_thresholds

DEFAULT_ORDERS = (1, 2, 3)
DEFAULT_METHODS = tuple(name for name in METHODS if smoothing_named(name).grid == "default")
ALL_METHODS = tuple(name for name in METHODS if smoothing_named(name).grid != "named")
CURVE_SHARES = (1 / 16, 1 / 8, 1 / 4, 1 / 2)
# Models are built side by side only while their texts add up to this, which bounds memory.
_WORDS_AT_ONCE = 20_000_000


class Cell(NamedTuple):
    smoothing: str
    order: int

    @property
    def name(self) -> str:
        return f"{self.smoothing} {self.order}-gram"

    @staticmethod
    def of(measured: Measurement) -> "Cell":
        return Cell(measured.facts["smoothing"], measured.facts["order"])


def plan(
    orders: int | Iterable[int] | None,
    smoothing: str | Iterable[str] | None,
    parameters: Parameters,
) -> list[Cell]:
    """The models to compare. Every mistake in the options shows here, before any reading."""
    if orders is None:
        orders = DEFAULT_ORDERS
    numbers = list(orders) if isinstance(orders, Iterable) else [orders]
    for order in numbers:
        try:
            pruning_thresholds(order, None)
        except OptionError as error:
            raise OptionError(str(error).replace("--order", "each of --orders")) from None
    if isinstance(smoothing, str):
        smoothing = [name.strip() for name in smoothing.split(",")]
    given = DEFAULT_METHODS if smoothing is None else smoothing
    names = list(dict.fromkeys(n for g in given for n in (ALL_METHODS if g == "all" else [g])))
    if not names or not numbers:
        raise OptionError("--orders and --smoothing each need at least one value")
    for name in names:
        check_method(name, Parameters())
    for option, value in vars(parameters).items():
        if not any(option in smoothing_named(name).parameters for name in names):
            check_method(names[0], Parameters(**{option: value}))
    if parameters.weights is not None and len(parameters.weights) not in (1, max(numbers)):
        raise OptionError(f"--weights takes one weight, or one for each order up to {max(numbers)}")
    return [Cell(name, int(order)) for name in names for order in sorted(set(numbers))]


@contextmanager
def filtered_notices(allow: Callable[[logging.LogRecord], bool]) -> Iterator[None]:
    logger = logging.getLogger("tallygram")
    logger.addFilter(allow)
    try:
        yield
    finally:
        logger.removeFilter(allow)


def first_time_only() -> Callable[[logging.LogRecord], bool]:
    seen: dict[str, logging.LogRecord] = {}
    return lambda record: seen.setdefault(record.getMessage(), record) is record


@dataclass(frozen=True)
class Grid:
    """A training text and a test text, on which any model can be tried."""

    trainer: Trainer
    test: TokenizedTest
    parameters: Parameters
    cache: bool = False

    def measure(self, cells: Sequence[Cell], keep_tokens: bool = False) -> list[Measurement]:
        trainer, workers = replace(self.trainer), Workers(1)
        # Count here, once, before threads can race to do it.
        trainer.counts, trainer.fitting_text = self.trainer.counts, self.trainer.fitting_text
        if any(smoothing_named(cell.smoothing).is_fitted(self.parameters) for cell in cells):
            _ = trainer.fitting_text.held_out
        threads = trainer.workers.count
        if (at_once := min(threads, len(cells), _WORDS_AT_ONCE // max(trainer.text.words, 1))) > 1:
            workers = Workers(at_once)
            trainer.counts = replace(trainer.counts, workers=Workers(threads // at_once))
        measured = workers.map(partial(self._measure, trainer, keep_tokens), cells)
        return list(track("Comparing", measured, len(cells)))

    def _measure(self, trainer: Trainer, keep_tokens: bool, cell: Cell) -> Measurement:
        model = trainer.model(cell.smoothing, cell.order, self.parameters)
        cache = self.cache and model.is_distribution
        return measure(cell.name, with_cache(model, cache), self.test, keep_tokens)

    def on_less_text(self, cells: Sequence[Cell], seed: int) -> Iterator[list[Measurement]]:
        """The models again, from growing random shares of the training sentences.

        The vocabulary stays the whole text's: with fewer words, perplexity would seem lower.
        """
        text, fitting_text = self.trainer.text, self.trainer.fitting_text
        whole = Corpus.of(text.each_piece())
        turn = np.random.default_rng(seed).permutation(len(whole))
        for size in sorted({int(share * len(whole)) for share in CURVE_SHARES}):
            part = TrainingText.of(whole.select(turn < size), text.vocabulary)
            if part.words:
                trainer = replace(self.trainer, text=part)
                trainer.fitting_text = replace(fitting_text, text=part)
                # Notices about these small texts would pass for notices about the user's.
                with filtered_notices(lambda record: False):
                    measured = replace(self, trainer=trainer).measure(cells)
                yield measured
