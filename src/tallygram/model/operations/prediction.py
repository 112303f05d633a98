"""What may come after a context: the whole distribution, or its most probable tokens."""

from collections.abc import Sequence
from numbers import Integral
from typing import Any

import numpy as np

from tallygram.model.predictor import Predictor, require_distribution
from tallygram.runtime.arrays import Array, Floats32, Ids, Ints
from tallygram.runtime.errors import OptionError, option
from tallygram.text.items import Sentence, item_blocks
from tallygram.text.tokenizers.characters import character_set_of
from tallygram.text.vocabulary import BOS, Vocabulary

_ROW_PER_LOOK_UP = 200  # Scoring one word takes about as long as so many cells of a whole row.
_CELLS_AT_ONCE = 1 << 22


def unfinished(model: Predictor, text: Sentence) -> tuple[list[int], list[str]]:
    """For a text that is to be continued: its ids from the first <s>, and its last sentence."""
    tokens, ids = model.tokenizer.encode(next(item_blocks([text])), model.vocabulary)
    if not len(tokens.lines):
        return [BOS], []
    words = tokens.strings().to_array()[tokens.offsets[-2] + 1 : -1].tolist()
    spaced = model.tokenizer.name == "chars" and isinstance(text, str) and text[-1].isspace()
    space = list(filter(None, [character_set_of(model.vocabulary).space])) if spaced else []
    return [*ids[:-1].tolist(), *map(model.vocabulary.id_of, space)], words + space


def distribution(model: Predictor, contexts: Sequence[Ids], words: Ids | None) -> Floats32:
    """A row for each context, and a column for each of `words`, or for every word."""
    if words is None:
        return model.distribution(contexts)
    rows = np.empty((len(contexts), len(words)), np.float32)
    if _ROW_PER_LOOK_UP * len(words) < len(model.vocabulary):
        for row, context in zip(rows, contexts, strict=True):
            row[:] = np.where(words == BOS, -np.inf, model.score_after(context, words))
        return rows
    count = 1 + _CELLS_AT_ONCE // len(model.vocabulary)
    for start in range(0, len(contexts), count):
        whole = model.distribution(contexts[start : start + count])
        whole.take(words, axis=1, out=rows[start : start + count], mode="clip")
    return rows


def best_places(log10: Array, count: int) -> Ints:
    """The places of the highest values, best first. Among equal values, the earlier comes first."""
    # Frequent words have low ids, so the best among the first few rule out most of the others.
    first = np.sort(log10[: 16 * count])
    places = np.flatnonzero(~(log10 < first[-count:].min(initial=np.inf)))
    return places[np.argsort(-log10[places], kind="stable")[:count]]


def _starting_with(vocabulary: Vocabulary, prefix: str) -> Ints:
    data = prefix.encode(errors="replace")
    words = np.flatnonzero(vocabulary.initials == data[0])
    for place, byte in enumerate(data[1:], 1):
        words = words[vocabulary.text[vocabulary.offsets[words] + place] == byte]
    return words[: 0 if "\n" in prefix else None]


def predict(model: Predictor, context: Ids, top: int, prefix: str) -> list[dict[str, Any]]:
    require_distribution(model.is_distribution, "predictions")
    if not isinstance(top, Integral) or top < 1:
        raise OptionError(f"{option('top')} must be a whole number from 1 up, not {top!r}")
    tokens, log10 = model.vocabulary.words, model.distribution([context])[0]
    if prefix:
        allowed = _starting_with(model.vocabulary, prefix)
        words = allowed[best_places(log10[allowed], top + 1)]
    else:
        words = best_places(log10, top + 1)
    words = words[words != BOS][:top]
    probabilities = (10.0 ** log10[words].astype(np.float64)).tolist()
    return [
        {"token": token, "probability": probability}
        for token, probability in zip(tokens[words], probabilities, strict=True)
    ]
