"""The most probable next tokens after a context: exact, without scoring the whole vocabulary."""

from collections.abc import Sequence
from dataclasses import dataclass
from numbers import Integral
from typing import Any
from weakref import WeakKeyDictionary

import numpy as np

from tallygram.model.backoff import BackoffModel
from tallygram.model.predictor import require_distribution
from tallygram.model.stores.continuations import followers_of
from tallygram.model.stores.store import ListedStore
from tallygram.runtime.arrays import Array, Floats, Ids, Ints, locate
from tallygram.runtime.errors import OptionError
from tallygram.text.items import item_blocks
from tallygram.text.vocabulary import BOS, Vocabulary


def start_of_sentence(model: BackoffModel, text: str | Sequence[str]) -> list[str]:
    """The tokens of a text's last sentence, which is taken to be unfinished."""
    tokens = model.tokenizer.encode(next(item_blocks([text])), model.vocabulary)[0]
    if not len(tokens.lines):
        return []
    words = tokens.strings().to_array()[tokens.offsets[-2] + 1 : -1].tolist()
    spaced = model.tokenizer.name == "chars" and isinstance(text, str) and text[-1].isspace()
    return words + ["▁"] * (spaced and "▁" in model.vocabulary)


def history_ids(model: BackoffModel, tokens: Sequence[str]) -> list[int]:
    return [BOS, *map(model.vocabulary.id_of, tokens)]


@dataclass(frozen=True)
class Unigrams:
    log10: Floats
    best_first: Ints  # without <s>
    negated: Floats  # in that order, so ascending


_unigrams: WeakKeyDictionary[BackoffModel, Unigrams] = WeakKeyDictionary()


def unigrams_of(model: BackoffModel) -> Unigrams:
    if model not in _unigrams:
        log10 = model.score_ngrams(np.arange(len(model.vocabulary), dtype=np.uint32)[:, None])
        best_first = np.argsort(-log10, kind="stable")
        best_first = best_first[best_first != BOS]
        _unigrams[model] = Unigrams(log10, best_first, -log10[best_first])
    return _unigrams[model]


@dataclass(frozen=True)
class NextWords:
    """A distribution: some words listed outright, and the others as unigrams times a backoff."""

    words: Ids  # sorted
    log10: Floats
    log10_backoff: float
    unigrams: Unigrams

    @staticmethod
    def after(model: BackoffModel, history: Sequence[int]) -> "NextWords":
        context = np.array(history[max(0, len(history) + 1 - model.order) :], np.uint32)
        if not isinstance(model.store, ListedStore):  # There is no way but to ask about every word.
            words = np.arange(len(model.vocabulary), dtype=np.uint32)
            log10 = model.distribution([context])[0].astype(np.float64)
            return NextWords(words, log10, -np.inf, unigrams_of(model))
        cells, state = model.listed("asked for predictions").cells, model.states(context)[-1:]
        words, log10, backoff = np.empty(0, np.uint32), np.empty(0), 0.0
        for n in range(1, len(context) + 1):
            if state[0, n] < 0:
                continue
            listed = followers_of(cells, n, state)
            followers, values = listed.words, listed.log10_probabilities
            backoff += (weight := float(listed.log10_backoffs[0]))
            if n == 1:
                words, log10 = followers, values.astype(np.float64)
            elif len(words):  # Suffixes are listed, so a longer context has no other followers.
                log10 += weight
                log10[locate(words, followers)] = values
        return NextWords(words, log10, backoff, unigrams_of(model))

    def top(
        self, count: int, allowed: Ints | None = None, barred: Sequence[int] = (BOS,)
    ) -> tuple[Ints, Floats]:
        """The best words, of all or of the sorted `allowed` ones, with log10 probabilities."""
        words, log10, others = self.words, self.log10, allowed
        if allowed is not None:
            places = locate(words, allowed.astype(np.uint32))
            words, log10 = words[places[places >= 0]], log10[places[places >= 0]]
            others = allowed[places < 0]
        wanted = count + len(barred)
        words, log10 = _best(words, log10, wanted)
        if others is None:
            most = wanted + len(self.words)
            if len(words) == wanted and np.isfinite(log10[-1]):
                most = min(most, self.unigrams.negated.searchsorted(self.log10_backoff - log10[-1]))
            others = self.unigrams.best_first[:most]
            others = others[locate(self.words, others.astype(np.uint32)) < 0][:wanted]
        words = np.concatenate([words, others])
        log10 = np.concatenate([log10, self.unigrams.log10[others] + self.log10_backoff])
        keep = (words[:, None] != np.array(barred)).all(axis=1)
        return _best(words[keep], log10[keep], count)


def _best(words: Array, log10: Floats, count: int) -> tuple[Array, Floats]:
    """Of equally probable words, the earlier ones."""
    if len(words) > 4 * count:
        # Frequent words come first, so the first few set a bar that most others miss.
        keep = np.flatnonzero(log10 >= np.sort(log10[: 4 * count])[-count])
        words, log10 = words[keep], log10[keep]
    ranks = np.argsort(-log10, kind="stable")[:count]
    return words[ranks], log10[ranks]


def _starting_with(vocabulary: Vocabulary, prefix: str) -> Ints:
    data = prefix.encode(errors="replace")
    words = np.flatnonzero(vocabulary.initials == data[0])
    for place, byte in enumerate(data[1:], 1):
        words = words[vocabulary.text[vocabulary.offsets[words] + place] == byte]
    return words[: 0 if "\n" in prefix else None]


def predict(
    model: BackoffModel, context: str | Sequence[str], top: int, prefix: str
) -> list[dict[str, Any]]:
    require_distribution(model.is_distribution, "predictions")
    if not isinstance(top, Integral) or top < 1:
        raise OptionError(f"--top must be a whole number from 1 up, not {top!r}")
    following = NextWords.after(model, history_ids(model, start_of_sentence(model, context)))
    allowed = _starting_with(model.vocabulary, prefix) if prefix else None
    words, log10 = following.top(min(top, len(model.vocabulary)), allowed)
    return [
        {"token": token, "probability": probability}
        for token, probability in zip(
            model.vocabulary.words[words], (10.0**log10).tolist(), strict=True
        )
    ]
