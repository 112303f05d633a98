"""A classifier: n-gram models of each class, and fitted weights that combine what they say.

The method is in docs/classification.md. Stored classifiers depend on every formula here, so a
change needs a new version in formats/classifier.py.
"""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import groupby
from math import log
from typing import Any, NamedTuple

import numpy as np

from tallygram.model.stored import StoredModel
from tallygram.runtime.arrays import Array, Floats, Floats32
from tallygram.runtime.errors import TallygramError
from tallygram.text.blocks import Block, document_block
from tallygram.text.items import PYTHON_TEXT, IdBlock
from tallygram.text.tokens import Tokens
from tallygram.text.unicode_forms import normalized
from tallygram.text.vocabulary import UNK, split_lines

# A view is one tokenizer at one order. It has a model for each class.
ClassModels = Sequence[StoredModel]

MEASURES = 5  # of a text, by each model: see `_measures`
_SCORES_AT_ONCE = 1 << 21  # characters times classes
_LEAST_LENGTH = 30  # A text's measures take as much memory as the scores of so many characters.


def texts_of(block: Block) -> list[str]:
    """Each document as one line in NFC, with single spaces, in training as in prediction."""
    if isinstance(block, IdBlock):
        raise TallygramError(f"{block.name}: a classifier needs text, and these are token ids.")
    return [normalized("NFC", " ".join(text.split())) for text in block.texts()]


def softmax(scores: Array, axis: int) -> Array:
    shares = np.exp(scores - scores.max(axis, keepdims=True))
    return shares / shares.sum(axis, keepdims=True)


def in_batches(texts: Iterable[str], classes: int) -> Iterator[list[str]]:
    """As many texts at a time as can have all their tokens' scores in memory."""
    batch, size = list[str](), 0
    for text in texts:
        batch.append(text)
        size += (len(text) + _LEAST_LENGTH) * classes
        if size > _SCORES_AT_ONCE:
            yield batch
            batch, size = [], 0
    if batch:
        yield batch


def _measures(view: ClassModels, tokens: Tokens, lengths: Floats) -> Floats32:
    """What one view says of each text, as an array of texts by classes by MEASURES."""
    words, places = tokens.distinct()
    located, largest = split_lines(words.lines), max(len(model.vocabulary) for model in view)
    scores, is_unknown = (np.empty((len(view), len(places)), kind) for kind in (np.float32, bool))
    for row, model in enumerate(view):
        ids = model.vocabulary.look_up(*located).take(places)
        scores[row], is_unknown[row] = model.score(ids)[0], ids == UNK
        # A small class gives <unk> a lot, and must share it among the words that it lacks.
        scores[row, is_unknown[row]] += np.log10(len(model.vocabulary) / largest)
    scores *= log(10)
    shares = softmax(scores, 0)  # for each token, the probability of each class given it alone

    texts, first_sentences = np.unique(tokens.lines, return_index=True)
    starts = tokens.offsets[first_sentences]
    ends, root = np.append(starts, len(places))[1:] - 1, np.sqrt(lengths[texts])
    measures = np.zeros((len(lengths), len(view), MEASURES), np.float32)
    # The factors bring the measures to like sizes, since one penalty restrains all their weights.
    measures[texts] = np.transpose(
        [
            np.add.reduceat(scores, starts, 1) / root,
            np.add.reduceat(is_unknown, starts, 1, np.float32) / root,
            2 * np.add.reduceat(shares, starts, 1) / root,
            3 * np.maximum.reduceat(shares, starts, 1),
            scores[:, ends] / root,  # </s>, which misleads where the text is a fragment
        ]
    )
    return measures - measures.mean(axis=1, keepdims=True)


def evidence(views: Sequence[ClassModels], texts: list[str]) -> tuple[Floats32, Floats]:
    """The measures of all views, side by side, and each text's length."""
    block, measures = document_block(PYTHON_TEXT, 1, texts), []
    lengths = np.array([len(text.encode()) + 1.0 for text in texts])
    for tokenizer, alike in groupby(views, lambda view: view[0].tokenizer):
        tokens = tokenizer.tokenize(block)
        measures += [_measures(view, tokens, lengths) for view in alike]
    return np.concatenate(measures, axis=2), lengths


class Weights(NamedTuple):
    """Of each pair of rows, the first always counts, and the second by the text's length."""

    of_measures: Floats
    of_classes: Floats
    typical_length: float
    longest: float  # of the texts in the fit. Nothing is known about longer ones.

    def factors(self, lengths: Floats) -> tuple[Floats, Floats]:
        """For each text, how much the rows of `of_measures` count, and those of `of_classes`."""
        root = np.sqrt(np.minimum(lengths, self.longest) / self.typical_length)
        ones = np.ones(len(root))
        return np.column_stack([ones, np.log(root)]), np.column_stack([ones, root])

    def probabilities(self, measures: Floats32, lengths: Floats) -> Floats:
        for_measures, for_classes = self.factors(lengths)
        weights = (for_measures @ self.of_measures).astype(np.float32)
        return softmax(
            np.einsum("tcm,tm->tc", measures, weights) + for_classes @ self.of_classes, 1
        )


@dataclass(frozen=True, eq=False, repr=False)
class Classifier:
    """What `tallygram.train` makes of labelled texts. `tallygram.classify` uses it.

    Attributes
    ----------
    labels : list
        The classes, in sorted order.
    sizes : list of int
        How many training texts each had.
    """

    labels: list[Any]
    sizes: list[int]
    views: Sequence[ClassModels]
    weights: Weights

    def __repr__(self) -> str:
        return f"<Classifier of {len(self.labels):,} classes, from {sum(self.sizes):,} texts>"

    @property
    def models(self) -> list[StoredModel]:
        return [model for view in self.views for model in view]

    def probabilities(self, texts: list[str]) -> Floats:
        """A row for each of `texts_of`. An empty text gets each class's share of the training."""
        batches = in_batches(texts, len(self.labels))
        parts = (self.weights.probabilities(*evidence(self.views, batch)) for batch in batches)
        rows = np.concatenate([np.empty((0, len(self.labels))), *parts])
        rows[[not text for text in texts]] = np.divide(self.sizes, sum(self.sizes))
        return rows
