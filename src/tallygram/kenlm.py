"""`from tallygram import kenlm` in place of `import kenlm`: the same names, with the same meaning.

As in KenLM, text is split on ASCII white space only, and no marker in it ends a sentence. A
model's own tokenizer is not applied.
"""

import os
import threading
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from functools import cached_property, lru_cache
from itertools import islice
from operator import not_
from typing import Any

import numpy as np
import xxhash

from tallygram.model import formats, single_calls
from tallygram.model.stores.store import SEARCH
from tallygram.runtime.errors import TallygramError
from tallygram.runtime.jit import compiled_for
from tallygram.runtime.workers import Workers
from tallygram.tasks.evaluation import perplexity_of
from tallygram.text.scanner import ONE_SENTENCE
from tallygram.text.vocabulary import BOS, PADDING, UNK


class LoadMethod:
    """Accepted and ignored: a binary model is always mapped."""

    LAZY, POPULATE_OR_LAZY, POPULATE_OR_READ, READ, PARALLEL_READ = range(5)


class ARPALoadComplain:
    ALL, EXPENSIVE, NONE = range(3)


@dataclass
class Config:
    load_method: int = LoadMethod.POPULATE_OR_READ
    show_progress: bool = True
    arpa_complain: int = ARPALoadComplain.ALL


@dataclass(order=True, slots=True)
class State:
    """The last words, as far back as they can affect a score. Valid for one model only."""

    _nodes: bytearray = field(default_factory=bytearray(single_calls.STATE_BYTES).copy)

    def __hash__(self) -> int:
        return hash(bytes(self._nodes))

    def __reduce__(self) -> tuple[Any, ...]:
        return State, (self._nodes.copy(),)


class _PerThread(threading.local):
    def __init__(self) -> None:
        self.arrays = np.zeros(1, SEARCH), np.zeros(1, single_calls.ONE_WORD)


@dataclass(frozen=True, slots=True)
class FullScoreReturn:
    log_prob: float
    ngram_length: int
    oov: bool


def _as_bytes(text: str | bytes) -> bytes:
    if isinstance(text, str):
        return text.encode()
    if isinstance(text, bytes):
        return text
    raise TypeError(f"expected str or bytes, not {type(text).__name__}")


class Model:
    """A .tally, ARPA or KenLM probing file. Scores are log10 probabilities."""

    def __init__(self, path: str | bytes | os.PathLike[str], config: Config | None = None) -> None:
        self.path = os.path.abspath(os.fsencode(path))
        try:
            model = formats.read_model(os.fsdecode(self.path), Workers.choose())
        except TallygramError as error:
            raise OSError(str(error)) from error
        self._model, self.order = model, model.order
        self._arrays = (*model.scoring, model.vocabulary.table, model.vocabulary.text)
        self._own = _PerThread()
        # The same file gives the same mark in any process, so that states can be pickled.
        places = repr((model.counts, type(model.store), model.store.cells.layout.tolist()))
        self._stepping = (*model.scoring, xxhash.xxh3_64_intdigest(places.encode()) >> 1 | 1)

        # Decoders ask about the same words again and again.
        @lru_cache(1 << 16)
        def id_of(word: str | bytes) -> int:
            return model.vocabulary.id_of(_as_bytes(word).decode(errors="surrogateescape"))

        self._id_of = id_of

    @cached_property
    def _advance(self) -> Callable[..., float]:
        example = *self._own.arrays, State()._nodes, BOS, State()._nodes
        return compiled_for(single_calls.advance, *self._stepping, *example)

    def score(self, sentence: str | bytes, bos: bool = True, eos: bool = True) -> float:
        data = sentence.encode() if type(sentence) is str else _as_bytes(sentence)
        cells, unlisted, table, words = self._arrays
        return single_calls.score_sentence(
            cells, unlisted, table, words, data + PADDING, ONE_SENTENCE, bool(bos), bool(eos)
        )

    def perplexity(self, sentence: str | bytes) -> float:
        return float(perplexity_of(self.score(sentence), len(_as_bytes(sentence).split()) + 1))

    def full_scores(
        self, sentence: str | bytes, bos: bool = True, eos: bool = True
    ) -> Iterator[tuple[float, int, bool]]:
        """For each word: its score, the length of the n-gram that matched, and if it is unknown."""
        cells, unlisted, table, words = self._arrays
        data, first = _as_bytes(sentence) + PADDING, bool(bos)
        ids = single_calls.sentence_ids(table, words, data, ONE_SENTENCE, first, bool(eos))
        scores, lengths = single_calls.score_words(cells, unlisted, ids, -1)
        # Only the id of <unk> is false.
        rows = zip(scores.tolist(), lengths.tobytes(), map(not_, ids.tolist()), strict=False)
        return islice(rows, first, None)

    def BeginSentenceWrite(self, state: State) -> None:
        self.BaseScore(State(), "<s>", state)

    def NullContextWrite(self, state: State) -> None:
        state._nodes = State()._nodes

    def BaseScore(self, in_state: State, word: str, out_state: State) -> float:
        (cells, unlisted, mark), (searches, one_word) = self._stepping, self._own.arrays
        return self._advance(
            cells, unlisted, mark, searches, one_word, in_state._nodes, self._id_of(word),
            out_state._nodes,
        )  # fmt: skip

    def BaseFullScore(self, in_state: State, word: str, out_state: State) -> FullScoreReturn:
        score = self.BaseScore(in_state, word, out_state)
        return FullScoreReturn(score, self._own.arrays[1]["matched"].item(), word not in self)

    def __contains__(self, word: str | bytes) -> bool:
        return self._id_of(word) != UNK

    def __repr__(self) -> str:
        return f"<Model from {os.path.basename(self.path)!r}>"

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), (self.path,)


class LanguageModel(Model):
    """KenLM's older name for `Model`."""
