"""`from tallygram import kenlm` in place of `import kenlm`: the same names, with the same meaning.

As in KenLM, text is split on ASCII white space only, and no marker in it ends a sentence. A
model's own tokenizer is not applied.
"""

import os
from collections.abc import Iterator
from dataclasses import dataclass
from functools import lru_cache
from itertools import islice
from operator import not_
from typing import Any

import numpy as np

from tallygram.model import formats, scorer
from tallygram.runtime.errors import TallygramError
from tallygram.runtime.workers import Workers
from tallygram.tasks.evaluation import perplexity_of
from tallygram.text.scanner import ONE_SENTENCE
from tallygram.text.vocabulary import BOS, PADDING, UNK

_ID_BYTES = 4
_UNK, _BOS = (np.uint32(marker).tobytes() for marker in (UNK, BOS))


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


@dataclass(order=True, unsafe_hash=True, slots=True)
class State:
    """The last words, as far back as they can affect a score. Valid for one model only."""

    _ids: bytes = b""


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
        self._tables = model.tables
        self._arrays = (*model.tables, model.vocabulary.table, model.vocabulary.text)

        # Decoders ask about the same words again and again.
        @lru_cache(1 << 16)
        def packed_id(word: str | bytes) -> bytes:
            text = _as_bytes(word).decode(errors="surrogateescape")
            return np.uint32(model.vocabulary.id_of(text)).tobytes()

        self._packed_id = packed_id

    def score(self, sentence: str | bytes, bos: bool = True, eos: bool = True) -> float:
        data = sentence.encode() if type(sentence) is str else _as_bytes(sentence)
        cells, layout, table, words = self._arrays
        return scorer.score_sentence(
            cells, layout, table, words, data + PADDING, ONE_SENTENCE, bool(bos), bool(eos)
        )

    def perplexity(self, sentence: str | bytes) -> float:
        return float(perplexity_of(self.score(sentence), len(_as_bytes(sentence).split()) + 1))

    def full_scores(
        self, sentence: str | bytes, bos: bool = True, eos: bool = True
    ) -> Iterator[tuple[float, int, bool]]:
        """For each word: its score, the length of the n-gram that matched, and if it is unknown."""
        cells, layout, table, words = self._arrays
        data, first = _as_bytes(sentence) + PADDING, bool(bos)
        ids = scorer.sentence_ids(table, words, data, ONE_SENTENCE, first, bool(eos))
        scores, lengths = scorer.score_ids(cells, layout, ids, -1)
        # Only the id of <unk> is false.
        rows = zip(scores.tolist(), lengths.tobytes()[::2], map(not_, ids.tolist()), strict=False)
        return islice(rows, first, None)

    def BeginSentenceWrite(self, state: State) -> None:
        state._ids = _BOS if self.order > 1 else b""

    def NullContextWrite(self, state: State) -> None:
        state._ids = b""

    def _advance(self, in_state: State, word: bytes, out_state: State) -> tuple[float, int]:
        ids = in_state._ids + word
        score, matched, context = scorer.score_last(*self._tables, ids)
        out_state._ids = ids[len(ids) - _ID_BYTES * context :]
        return score, matched

    def BaseScore(self, in_state: State, word: str, out_state: State) -> float:
        return self._advance(in_state, self._packed_id(word), out_state)[0]

    def BaseFullScore(self, in_state: State, word: str, out_state: State) -> FullScoreReturn:
        packed = self._packed_id(word)
        return FullScoreReturn(*self._advance(in_state, packed, out_state), packed == _UNK)

    def __contains__(self, word: str | bytes) -> bool:
        return self._packed_id(word) != _UNK

    def __repr__(self) -> str:
        return f"<Model from {os.path.basename(self.path)!r}>"

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), (self.path,)


class LanguageModel(Model):
    """KenLM's older name for `Model`."""
