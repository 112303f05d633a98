"""Labelled texts in, classifier out, within a memory budget.

The texts are sorted into a temporary file for each class. Models of most of them measure the rest,
and weights are fitted to those measures. Then the models are trained again, on all the texts.
"""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from contextlib import ExitStack
from dataclasses import dataclass
from functools import partial
from itertools import chain, islice
from typing import Any
from zlib import crc32

import numpy as np

from tallygram.model.build.packing import Packing
from tallygram.model.build.writer import IndexWriter
from tallygram.model.classifier import Classifier, ClassModels, evidence, in_batches
from tallygram.model.stored import StoredModel
from tallygram.rows.sources import Source
from tallygram.runtime.budget import Budget
from tallygram.runtime.depot import Depot
from tallygram.runtime.errors import TallygramError
from tallygram.runtime.notices import each_notice_at_most
from tallygram.runtime.resources import Resources, Workspace
from tallygram.training.classifier.weights import fit_weights
from tallygram.training.trainer import open_trainer

WORD_ORDERS, BYTE_ORDERS = (1, 2), (3, 5)

_MOST_CLASSES = 5000
_LEAST_PARTS = 6  # At most a sixth of the texts is held out at once.
_NO_PART = -1  # No text is in it, so the models without it are those of all the texts.
_HELD_OUT = 5000  # texts that are enough for the fit
_HELD_OUT_BY_CLASSES = 200_000  # With many classes there are fewer, which bounds the fit's memory.


@dataclass
class _Class:
    path: str  # of its texts, one a line
    size: int = 0

    def texts(self, parts: int, part: int, inside: bool) -> Iterator[str]:
        """Those in one part, or all others. Copies of a text are in the same part."""
        with open(self.path, "rb") as file:
            yield from (
                line[:-1].decode() for line in file if (crc32(line) % parts == part) == inside
            )


def _by_class(batches: Iterable[Iterable[tuple[str, Any]]], depot: Depot) -> dict[Any, _Class]:
    classes = dict[Any, _Class]()
    for batch in batches:
        lines = defaultdict(list)
        for text, label in batch:
            lines[label].append(text)
        if len(classes.keys() | lines.keys()) > _MOST_CLASSES:
            raise TallygramError(
                f"there are over {_MOST_CLASSES:,} different labels. Is that the right column?"
            )
        for label, texts in lines.items():
            own = classes.setdefault(label, _Class(depot.path(str(len(classes)))))
            own.size += len(texts := list(filter(None, texts)))
            with open(own.path, "ab") as file:
                file.writelines(f"{text}\n".encode() for text in texts)
    if len(classes) < 2:
        raise TallygramError(
            f"a classifier needs texts of at least two classes, and the labels are {list(classes)}."
        )
    if empty := [label for label, own in classes.items() if not own.size]:
        raise TallygramError(f"every text of the class {empty[0]!r} is empty. Leave the class out.")
    try:
        return dict(sorted(classes.items()))
    except TypeError:
        raise TallygramError(
            "some labels are text and some are numbers. Keep to one kind."
        ) from None


def _fragment(text: str) -> str:
    """One to three of its words, so that the fit also learns what to trust in a short text."""
    words, choice = text.split(), crc32(text.encode())
    count = 1 + choice % 3
    start = choice // 3 % max(1, len(words) - count + 1)
    return " ".join(words[start : start + count])


def train_classifier(
    batches: Iterable[Iterable[tuple[str, Any]]],
    resources: Resources,
    packing: Packing,
    word_orders: Sequence[int] = WORD_ORDERS,
    byte_orders: Sequence[int] = BYTE_ORDERS,
) -> Classifier:
    """Each batch has pairs of a text, from `texts_of`, and its label."""
    recipe = {"whitespace": word_orders, "words": word_orders, "bytes": byte_orders}
    budget = Budget.of(resources.memory)
    # The finished models get the share of the budget that a trainer leaves free.
    depot, workers = Depot(resources.temp_dir, budget.kept // 2), budget.workers(resources.workers)

    def models_of(own: _Class, parts: int, part: int) -> Iterator[StoredModel]:
        for tokenizer, orders in filter(lambda item: item[1], recipe.items()):
            # With <unk>, even a class of nothing but emoji has a word under `words`.
            source = Source.of(chain(["<unk>"], own.texts(parts, part, inside=False)))
            with open_trainer(source, [0] * max(orders), tokenizer, resources=resources) as trainer:
                for order in orders:
                    plan = trainer.plan("kneser-ney", order)
                    model = plan.fill(IndexWriter(plan.outline.shape, depot.allocate))
                    is_flat = packing.is_flat or part != _NO_PART
                    yield model if is_flat else packing.apply(model, Workspace(workers, depot))

    def views_without(parts: int, part: int) -> list[ClassModels]:
        return list(
            zip(*(list(models_of(own, parts, part)) for own in classes.values()), strict=True)
        )

    def held_out(parts: int, part: int) -> Iterator[str]:
        for number, own in enumerate(classes.values()):
            # A text with very many copies would make its part too large.
            for text in islice(own.texts(parts, part, inside=True), 2 * own.size // parts + 2):
                answers.extend([number, number])
                yield from (text, _fragment(text))

    with depot, ExitStack() as stack:
        classes = _by_class(batches, depot)
        stack.enter_context(each_notice_at_most(0))  # Small classes would warn of their discounts.
        sizes = [own.size for own in classes.values()]
        wanted = min(_HELD_OUT, _HELD_OUT_BY_CLASSES // len(classes))
        parts, answers, measured = max(_LEAST_PARTS, sum(sizes) // wanted), list[int](), list[Any]()
        for part in range(parts):
            # A text and its fragment each count, so half as many texts as wanted will do.
            if len(answers) < wanted:
                texts = in_batches(held_out(parts, part), len(classes))
                measured += workers.map(partial(evidence, views_without(parts, part)), texts)
        measures, lengths = map(np.concatenate, zip(*measured, strict=True))
        weights = fit_weights(measures, lengths, np.array(answers), sizes)
        del measured, measures
        return Classifier(list(classes), sizes, views_without(1, _NO_PART), weights)
