"""The backoff model that every smoothing method, file format and operation shares."""

import os
from collections.abc import Callable
from dataclasses import dataclass, field, fields, replace
from functools import cached_property
from typing import Any

import numpy as np

from tallygram.model import scorer
from tallygram.model.stores.flat import NgramIndex
from tallygram.runtime.arrays import Bytes, Floats, Ids, Ints, read_only
from tallygram.runtime.errors import TallygramError
from tallygram.text.tokenizers import Tokenizer
from tallygram.text.vocabulary import BOS, Vocabulary

_PICKLED_WHOLE = 1 << 25  # bytes


@dataclass(frozen=True)
class HashTables:
    """KenLM's tables, in which n-grams can be looked up but not listed."""

    cells: Ids
    layout: Ints
    counts: list[int]
    begin_id: int
    end_id: int


@dataclass(frozen=True)
class Origin:
    """The file that a model was read from."""

    format: str
    path: str
    size: int
    modified: int  # in nanoseconds
    reader: "Callable[[str], BackoffModel] | None"  # only if the model is a mapping of the file

    def is_unchanged(self) -> bool:
        try:
            status = os.stat(self.path)
        except OSError:
            return False
        return (status.st_size, status.st_mtime_ns) == (self.size, self.modified)


@dataclass(frozen=True, eq=False)
class BackoffModel:
    """p(w | h) is listed, or else is backoff(h) * p(w | h less its first word)."""

    vocabulary: Vocabulary
    index: NgramIndex | HashTables
    tokenizer: Tokenizer = field(default_factory=Tokenizer)
    settings: dict[str, Any] = field(default_factory=dict)  # how it was made; plain JSON
    unlisted_log10_backoff: float = 0.0  # not 0 only under stupid backoff
    origin: Origin | None = None

    def __reduce__(self) -> tuple[Any, ...]:
        """A large file travels by name, so that processes share its pages."""
        origin = self.origin
        if origin and origin.reader and origin.size > _PICKLED_WHOLE and origin.is_unchanged():
            return _reopened, (origin, self.tokenizer)
        return BackoffModel, tuple(getattr(self, each.name) for each in fields(self))

    @property
    def order(self) -> int:
        return len(self.index.layout)

    @property
    def counts(self) -> list[int]:
        if isinstance(self.index, HashTables):
            return self.index.counts
        return [len(order) for order in self.index.orders]

    @property
    def is_distribution(self) -> bool:
        return self.unlisted_log10_backoff == 0

    def listed(self, purpose: str) -> NgramIndex:
        """The index, for jobs that must go through the n-grams."""
        if isinstance(self.index, HashTables):
            raise TallygramError(
                f"{self.origin.path if self.origin else 'the model'} is a KenLM probing file, "
                f"which holds hashes and not n-grams: it can score text, but cannot be {purpose}. "
                "Use the ARPA file that it was built from."
            )
        return self.index.checked

    @cached_property
    def tables(self) -> tuple[Ids, Ints]:
        """The first arguments of the scorer's kernels."""
        layout = np.pad(self.index.layout, ((0, 1), (0, 0)))
        layout[-1, scorer.UNLISTED_BACKOFF] = np.float32(self.unlisted_log10_backoff).view(
            np.uint32
        )
        layout[-1, scorer.WORD_COUNT] = len(self.vocabulary)
        if isinstance(self.index, HashTables):
            columns = [scorer.HASHED, scorer.KENLM_BOS, scorer.KENLM_EOS]
            layout[-1, columns] = 1, self.index.begin_id, self.index.end_id
        return read_only(self.index.cells), layout

    def score(self, ids: Ids, restart: int = BOS) -> tuple[Floats, Bytes]:
        """Each token's log10 probability (0 for <s>) and the order of the n-gram that matched."""
        scores, lengths = scorer.score_ids(*self.tables, ids, restart)
        return scores, lengths[::2]

    def score_ngrams(self, words: Ids) -> Floats:
        """For rows of word ids, the log10 probability of the last after the others."""
        rows = words[:, -self.order :].astype(np.uint32, order="C")
        rows[:, 0] += np.uint32(scorer.NO_CONTEXT)
        return self.score(rows.ravel(), restart=-1)[0][rows.shape[1] - 1 :: rows.shape[1]]


# Given a model whose index is still blank, a place for its cells, if there is one.
Room = Callable[[BackoffModel], Ids | None]


def _reopened(origin: Origin, tokenizer: Tokenizer) -> BackoffModel:
    if origin.reader is None or not origin.is_unchanged():
        raise TallygramError(
            f"{origin.path} has changed, or cannot be seen from this process. "
            "A large model is passed between processes by its path."
        )
    return replace(origin.reader(origin.path), tokenizer=tokenizer)


def require_distribution(is_distribution: bool, purpose: str) -> None:
    if not is_distribution:
        raise TallygramError(
            f"stupid backoff's scores are not probabilities, so they cannot give {purpose}. "
            "Train with another --smoothing."
        )
