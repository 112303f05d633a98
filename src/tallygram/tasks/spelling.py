"""What a model charges for unknown words. The method is in docs/reference/methods.md.

p(w | h) = (reserve + (1 - reserve) p(<unk> | h)) * p(the spelling of w)   if w is unknown
         = (1 - reserve) p(w | h)                                          otherwise
"""

import threading
from collections.abc import Callable
from dataclasses import dataclass
from functools import cache, wraps
from math import log, log10
from typing import TypeVar
from weakref import WeakKeyDictionary

import numpy as np

from tallygram.model.predictor import Predictor
from tallygram.runtime.arrays import Floats, Ids, Ints
from tallygram.runtime.jit import kernel, signed, unsigned
from tallygram.tasks.speller import Speller
from tallygram.text.tokens import Tokens
from tallygram.text.vocabulary import BOS, MARKERS, UNK, Vocabulary

DROPPED_BYTE_LOG10 = -4 * log10(2)  # 4 bits: between a comma's worth and a random symbol's

_LEAST_RESERVE = 1e-6
_MOST_WORDS_SCORED = 1 << 18
_NEVER = 1e-30  # Files write "no <unk>" as a log10 probability of -99 or -100.

Owner = TypeVar("Owner")
Result = TypeVar("Result")


def _once_each(make: Callable[[Owner], Result]) -> Callable[[Owner], Result]:
    """Remember a result for as long as its owner lives. Other threads wait for the first."""
    made: WeakKeyDictionary[Owner, Result] = WeakKeyDictionary()
    lock = threading.Lock()

    @wraps(make)
    def remembered(owner: Owner) -> Result:
        with lock:
            if owner not in made:
                made[owner] = make(owner)
            return made[owner]

    return remembered


@_once_each
def _learnt_speller(vocabulary: Vocabulary) -> Speller:
    return Speller.of(vocabulary.lines)


@cache
def _flat_speller() -> Speller:
    return Speller.of(b"")


def speller_of(model: Predictor) -> Speller:
    if model.vocabulary.has_spellings and model.tokenizer.has_spellings:
        return _learnt_speller(model.vocabulary)
    return _flat_speller()


@_once_each
def reserve_of(model: Predictor) -> float:
    """The share of every distribution that is set aside for unknown words, beyond <unk>'s own.

    It comes from probabilities and not from counts, so a model has the same in every format.
    """
    size, fixed = len(model.vocabulary), model.tokenizer.fixed_vocabulary()
    if 0 < fixed.count(b"\n") <= size - len(MARKERS) and not model.tokenizer.loses:
        return 0.0  # The model knows every token that its tokenizer can make, as under `bytes`.
    stride = size // _MOST_WORDS_SCORED + 1
    ids = np.arange(len(MARKERS), size, stride, dtype=np.uint32)
    words = 10.0 ** model.score_ngrams(ids[:, None])
    unknown = 10.0 ** model.score_ngrams(np.array([[UNK]]))[0]
    unknown_first = 10.0 ** model.score_ngrams(np.array([[BOS, UNK]]))[0]
    # Good-Turing: new words are as likely as those seen once, which are about half of a
    # vocabulary. Smoothed unigrams overstate those about three times.
    new_words = stride * np.sort(words)[: len(words) // 2].sum() / 3
    if unknown_first > _NEVER:
        # An alphabet has no such tail. That shows in how little is spread evenly after <s>,
        # the one context that every method estimates from plain counts.
        new_words = min(new_words, 4 * size * unknown_first)
    # A trained <unk> needs no help. Both of these understate its share of running text.
    return float(max(new_words - 4 * max(unknown, unknown_first), _LEAST_RESERVE))


def known_token_log10(model: Predictor) -> float:
    """What each known token gives up, so that the reserve can be paid."""
    return log10(1 - reserve_of(model))


@dataclass(frozen=True)
class UnknownText:
    """What a model cannot read of some sentences: unknown tokens, and what the tokenizer drops."""

    places: Ints  # of the unknown tokens, among all
    sentences: Ints  # of each
    sizes: Ids  # of each, in bytes
    scores: Floats  # the log10 probability of each, with its spelling
    dropped: Ints  # the bytes dropped from each sentence

    @staticmethod
    def of(model: Predictor, tokens: Tokens, ids: Ids, scores: Floats, oov: Ints) -> "UnknownText":
        """`scores` are the model's own, and `oov` counts each sentence's unknown tokens."""
        places = np.flatnonzero(ids == UNK)
        spans, spelled = tokens.spans.take(places, axis=0), np.empty(0)
        if len(places):
            reserve = reserve_of(model)
            any_unknown = reserve + (1 - reserve) * np.exp(scores[places] * log(10))
            with np.errstate(divide="ignore"):
                spelled = np.log10(any_unknown) + speller_of(model).score(tokens.text, spans)
        dropped = np.zeros(len(oov), np.int64)
        if tokens.written is not None and tokens.dropped is not None:
            dropped = np.add.reduceat(tokens.dropped, tokens.written.offsets[:-1])
        sentences = np.flatnonzero(oov > 0)
        sentences = sentences.repeat(oov[sentences])
        return UnknownText(places, sentences, spans[:, 1] - spans[:, 0], spelled, dropped)

    def added_to(self, known_log10: Floats) -> Floats:
        """Each sentence's log10 probability, given that of its known tokens."""
        total = known_log10 + self.dropped * DROPPED_BYTE_LOG10
        np.add.at(total, self.sentences, self.scores)
        return total

    def bytes(self) -> Ints:
        """For each sentence: of the dropped text, and of the unknown tokens."""
        np.add.at(sizes := self.dropped.copy(), self.sentences, self.sizes.astype(np.int64))
        return sizes


@kernel
def _measure_spans(spans: Ids, offsets: Ints, inside: Ints, gaps: Ints) -> None:
    """Write the bytes inside each sentence's tokens, and the number of gaps between them."""
    for sentence in range(len(inside)):
        size = spaces = signed(0)
        first = offsets[sentence] + 1
        for i in range(first, offsets[sentence + 1] - 1):
            start, end = spans[unsigned(i), 0], spans[unsigned(i), 1]
            size += signed(end) - signed(start)
            spaces += (i > first) & (start != spans[unsigned(i - 1), 1])
        inside[sentence], gaps[sentence] = size, spaces


def byte_counts(tokens: Tokens, keeps_spaces: bool) -> tuple[Ints, Ints]:
    """Each sentence's bytes: in its tokens; and as written, with one for its end.

    A run of white space is one byte, unless the tokenizer keeps it.
    """
    inside, gaps = np.empty((2, len(tokens.lines)), np.int64)
    _measure_spans(tokens.spans, tokens.offsets, inside, gaps)
    if tokens.written is not None:
        return inside, byte_counts(tokens.written, keeps_spaces)[1]
    if tokens.numbered is not None:  # Numbers come without a text: count them as if spaced.
        return inside, inside + np.maximum(np.diff(tokens.offsets) - 2, 1)
    if keeps_spaces:
        starts, ends = tokens.spans[tokens.offsets[:-1], 0], tokens.spans[tokens.offsets[1:] - 1, 0]
        gaps = ends - starts - inside
    return inside, inside + gaps + 1
