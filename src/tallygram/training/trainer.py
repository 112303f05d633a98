"""Text in, backoff model out: read, count, fit and estimate, within a memory budget."""

import sys
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from functools import partial
from math import log10
from numbers import Integral

from tallygram.model.backoff import BackoffModel, Outline
from tallygram.model.build.writer import IndexWriter
from tallygram.model.stored import StoredModel
from tallygram.model.stores.store import MAX_ORDER
from tallygram.rows.sources import Source
from tallygram.runtime.budget import Budget
from tallygram.runtime.depot import Depot
from tallygram.runtime.errors import OptionError, option
from tallygram.runtime.lazy import lazy
from tallygram.runtime.resources import Resources as Resources
from tallygram.runtime.workers import Workers
from tallygram.text.tokenizers import Tokenizer, tokenizer_named
from tallygram.training.corpus import read_corpus
from tallygram.training.count_files import read_counts
from tallygram.training.counting.counter import count_ngrams
from tallygram.training.counting.counts import NgramCounts
from tallygram.training.reading import TextReader
from tallygram.training.smoothing import ALIASES, fit_method
from tallygram.training.smoothing.estimation import fill_index, plan_index
from tallygram.training.smoothing.held_out import FittingText
from tallygram.training.smoothing.method import Composite, Evidence, Method, Parameters, as_numbers
from tallygram.training.text import TrainingText
from tallygram.training.word_choice import Lexicon
from tallygram.training.word_choice import WordChoice as WordChoice


def check_order(order: int, name: str) -> None:
    """`name` is what the message calls the order."""
    if not isinstance(order, Integral) or not 1 <= order <= MAX_ORDER:
        raise OptionError(f"{name} must be from 1 to {MAX_ORDER}, not {order!r}")


def pruning_thresholds(order: int, prune: Sequence[int] | None) -> list[int]:
    """One for each order. As in lmplz, the last one given serves the higher orders."""
    check_order(order, option("order"))
    given = as_numbers("prune", prune, [0, 1, 1, 1, 1]) or [0]
    if len(given) > order:
        raise OptionError(
            f"{option('prune')} has {len(given)} thresholds, but the order is {order}"
        )
    are_counts = all(0 <= n < 1 << 31 and isinstance(n, Integral) for n in given)
    if not are_counts or given != sorted(given):
        raise OptionError(
            f"{option('prune')} takes whole numbers that never decrease, one for each order, "
            f"such as {option('prune', [0, 1, 1, 1, 1])}"
        )
    return [int(n) for n in given + given[-1:] * (order - len(given))]


def refuse_for_finished_model(**options: object) -> None:
    """Refuse the options that were given. None is not given, and nor is a `min_count` of 1."""
    for name, value in options.items():
        if value is not None and (name, value) != ("min_count", 1):
            raise OptionError(
                f"{option(name)} needs a training text. Leave it out for a finished model."
            )


@dataclass(frozen=True)
class ModelPlan:
    """A model whose method is fitted and whose size is known."""

    outline: Outline
    counts: NgramCounts
    method: Method
    complete: Callable[[BackoffModel], StoredModel] | None  # if the model is to be part of another

    def fill(self, writer: IndexWriter, is_last: bool = False) -> StoredModel:
        """With `is_last`, no other model needs the counts, and they are freed as this one grows."""
        counts = replace(self.counts, is_last_use=is_last)
        fill_index(writer, counts, self.method, len(self.outline.vocabulary))
        local = counts.workers if counts.workers.client is None else Workers.choose()
        model = self.outline.filled(writer.finish(local))
        return self.complete(model) if self.complete else model


@dataclass
class Trainer:
    """A text that has been read. It is counted once, for any number of models."""

    text: TrainingText
    tokenizer: Tokenizer
    prune: Sequence[int]  # a threshold for each order
    workers: Workers
    depot: Depot
    budget: Budget
    dev: Source | None = None
    settings: dict[str, str] = field(default_factory=dict)  # for each of its models

    @lazy
    def counts(self) -> NgramCounts:
        return count_ngrams(self.text, self.prune, self.workers, self.depot, self.budget)

    @lazy
    def fitting_text(self) -> FittingText:
        dev = self.dev and partial(read_corpus, self.dev, self.tokenizer, self.text.vocabulary)
        return FittingText(
            self.text, len(self.prune), self.workers, self.depot, self.budget, dev or None
        )

    def plan(
        self, smoothing: str, order: int | None = None, parameters: Parameters | None = None
    ) -> ModelPlan:
        counts = self.counts.up_to(order or len(self.prune))
        method = fit_method(
            smoothing, Evidence(counts, parameters or Parameters(), self.fitting_text)
        )
        complete = method.complete if isinstance(method, Composite) else None
        method = method.method if isinstance(method, Composite) else method
        vocabulary, shape = plan_index(counts, method)
        settings = {
            "smoothing": method.substitute_name or ALIASES.get(smoothing, smoothing),
            **({"textbook": True} if method.textbook else {}),
            **method.settings(),
            "sentences": self.text.sentences,
            "words": self.text.words,
            **self.settings,
            **({"prune": list(counts.prune)} if any(counts.prune) else {}),
        }
        unlisted = log10(method.unlisted_backoff)
        outline = Outline(vocabulary, shape, self.tokenizer, settings, unlisted)
        return ModelPlan(outline, counts, method, complete)

    def model(
        self, smoothing: str, order: int | None = None, parameters: Parameters | None = None
    ) -> StoredModel:
        plan = self.plan(smoothing, order, parameters)
        return plan.fill(IndexWriter(plan.outline.shape, self.depot.allocate))


@contextmanager
def open_trainer(
    source: Source,
    prune: Sequence[int],
    tokenizer: str | None,
    *,
    default_tokenizer: str = "whitespace",
    words: WordChoice | None = None,
    dev: Source | None = None,
    resources: Resources | None = None,
) -> Iterator[Trainer]:
    """Read a text. Temporary files last as long as the `with` block; models outlast it."""
    resources = resources or Resources()
    splitter, budget = tokenizer_named(tokenizer or default_tokenizer), Budget.of(resources.memory)
    workers = budget.workers(resources.workers)
    with Depot(resources.temp_dir, budget.kept if workers.client is None else 0) as depot:
        words = words or WordChoice()
        listed = words.listed or ()
        budget = budget.less_vocabulary(len(listed), sum(map(sys.getsizeof, listed)))
        if isinstance(listed, Lexicon):
            splitter = splitter.spelling_as(listed)
        text: TrainingText
        if all(each.file and each.reading.is_counts(each.file) for each in source):
            text, budget = read_counts(source, len(prune), splitter, budget)
            if dev and source.inputs[0].reading.format:  # That names the format of the counts.
                dev = Source([replace(d, reading=replace(d.reading, format=None)) for d in dev])
        else:
            reader = TextReader(source, splitter, tokenizer is not None, workers, depot, budget)
            text, budget = reader.read(), reader.rest
            del reader  # It holds a second vocabulary, whose memory we need.
        text = words.applied(text, splitter)
        workers = budget.workers(workers)
        yield Trainer(text, splitter, prune, workers, depot, budget, dev, words.settings)
