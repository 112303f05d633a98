"""A text classifier for scikit-learn. docs/classification.md explains it."""

from collections.abc import Sequence
from itertools import chain
from typing import Any

import numpy as np

from tallygram.model.build.packing import Packing
from tallygram.model.classifier import in_batches, texts_of
from tallygram.runtime.arrays import Array, Floats
from tallygram.runtime.errors import OptionError, TallygramError, import_extra
from tallygram.runtime.resources import Resources
from tallygram.runtime.workers import Workers
from tallygram.text.items import is_missing, item_blocks
from tallygram.training.classifier import BYTE_ORDERS, WORD_ORDERS, train_classifier
from tallygram.training.trainer import check_order

import_extra("sklearn")  # so that its absence is explained

from sklearn.base import BaseEstimator, ClassifierMixin  # noqa: E402
from sklearn.utils import multiclass, validation  # noqa: E402


def _texts(X: Any) -> list[str]:
    if isinstance(X, str) or getattr(X, "shape", ())[1:] not in ((), (1,)):
        raise TallygramError('X must be a list or one column of texts, such as table["text"].')
    blocks = item_blocks(np.asarray(X, object).ravel() if hasattr(X, "shape") else X)
    return list(chain.from_iterable(map(texts_of, blocks)))


class NgramClassifier(ClassifierMixin, BaseEstimator):  # type: ignore[misc]
    """Classify raw texts with n-gram models of each class's words and bytes.

    It needs no vectorizer and no settings. The weights of the models are fitted on held-out parts
    of the training texts, so the probabilities are calibrated.

    Parameters
    ----------
    word_orders : sequence of int, default (1, 2)
        Each class gets two word models at each of these orders: one of words as they are written,
        and one of words in lower case and without punctuation.
    byte_orders : sequence of int, default (3, 5)
        Each class gets a model of bytes at each of these orders.
    threads : int, optional
        By default, one for each core.

    Attributes
    ----------
    classes_ : ndarray
        The labels, sorted. They are the columns of `predict_proba`.

    Examples
    --------
    >>> from tallygram.sklearn import NgramClassifier
    >>> texts = ["Thank you very much.", "Good morning.", "Vielen Dank.", "Guten Morgen."]
    >>> classifier = NgramClassifier().fit(texts, ["en", "en", "de", "de"])
    >>> classifier.predict(["Thank you.", "Guten Tag."]).tolist()
    ['en', 'de']
    >>> classifier.predict_proba(["Thank you."]).shape
    (1, 2)
    """

    def __init__(
        self,
        word_orders: Sequence[int] = WORD_ORDERS,
        byte_orders: Sequence[int] = BYTE_ORDERS,
        threads: int | None = None,
    ) -> None:
        self.word_orders = word_orders
        self.byte_orders = byte_orders
        self.threads = threads

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.string, tags.input_tags.two_d_array = True, False
        return tags

    def fit(self, X: Any, y: Any) -> "NgramClassifier":
        """Train on labelled texts. Those that are empty or missing are left out.

        Parameters
        ----------
        X : list, array or column of str
            The texts.
        y : list, array or column
            The label of each text.

        Returns
        -------
        NgramClassifier
            The classifier itself.
        """
        orders = self.word_orders, self.byte_orders
        if not all(map(np.iterable, orders)) or not any(map(len, orders)):
            raise OptionError("`word_orders` and `byte_orders` list the orders, as in (1, 2).")
        for order in chain(*orders):
            check_order(order, "an order")
        texts, y = _texts(X), validation.column_or_1d(y, warn=True)
        validation.check_consistent_length(texts, y)
        if any(map(is_missing, y.tolist())):
            raise TallygramError("some labels in y are missing. Leave those texts out.")
        multiclass.check_classification_targets(y)
        resources = Resources(Workers.choose(self.threads))
        pairs = zip(texts, y.tolist(), strict=True)
        self.classifier_ = train_classifier([pairs], resources, Packing(), *map(list, orders))
        self.classes_ = np.unique(y)
        return self

    def predict_proba(self, X: Any) -> Floats:
        """The probability of each class, for each text.

        A text that is empty or missing gets each class's share of the training texts.

        Parameters
        ----------
        X : list, array or column of str
            The texts.

        Returns
        -------
        ndarray
            A row for each text, and a column for each of `classes_`.
        """
        validation.check_is_fitted(self)
        batches = in_batches(_texts(X), len(self.classes_))
        parts = Workers.choose(self.threads).map(self.classifier_.probabilities, batches)
        return np.concatenate([np.empty((0, len(self.classes_))), *parts])

    def predict(self, X: Any) -> Array:
        """The most probable label of each text.

        Parameters
        ----------
        X : list, array or column of str
            The texts.

        Returns
        -------
        ndarray
            One of `classes_` for each text.
        """
        best = self.predict_proba(X).argmax(axis=1)
        return self.classes_[best]
