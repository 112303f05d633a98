"""What the models that a file can hold have in common."""

import json
from abc import abstractmethod
from collections.abc import Callable
from dataclasses import fields, replace
from typing import Any, cast

import numpy as np
import xxhash

from tallygram.model.origin import has_stamp
from tallygram.model.predictor import Predictor
from tallygram.model.stores.store import ListedStore, Store
from tallygram.runtime.arrays import Array
from tallygram.runtime.errors import TallygramError
from tallygram.runtime.lazy import lazy
from tallygram.text.tokenizers import Tokenizer

NOT_ONE_LIST = (
    "A mixture is no single list of n-grams, and is saved only as .tally. For ARPA and KenLM "
    "files, pruning, mixing and entropies, use class backoff: --smoothing class-backoff"
)


class StoredModel(Predictor):
    """A backoff model or a mixture. Both are frozen dataclasses."""

    store: Store  # of the n-grams of words
    unlisted_log10_backoff: float

    def __reduce__(self: Any) -> tuple[Any, ...]:
        """A mapped file travels by name, so that processes share its pages."""
        self._check_file()
        origin = self.origin
        if origin and origin.mapped and has_stamp(origin.path, origin.mapped.stamp):
            how = origin.mapped.reopen, origin.path, origin.mapped.stamp, self.tokenizer
            return _reopened, how
        return type(self), tuple(getattr(self, each.name) for each in fields(self))

    @property
    def order(self) -> int:
        return len(self.store.counts)

    @property
    def counts(self) -> list[int]:
        return list(self.store.counts)

    @property
    def is_distribution(self) -> bool:
        return self.unlisted_log10_backoff == 0

    @property
    def arrays(self) -> list[Array]:
        """All its numbers, in the order of a .tally file."""
        return [self.store.cells.array]

    @lazy
    def digest(self) -> str:
        self._check_file()
        digest = xxhash.xxh3_128(json.dumps([self.tokenizer.name, self.settings]).encode())
        words = self.vocabulary.lines if self.vocabulary.has_spellings else self.vocabulary.digest
        for part in (words, self.tokenizer.data, *self.store.cells, *self.arrays[1:]):
            digest.update(np.asarray(part).reshape(-1).view(np.uint8).data)
        return digest.hexdigest()

    def with_stores(self: Any, convert: Callable[[ListedStore], ListedStore]) -> "StoredModel":
        """The same model, with each of its stores converted."""
        return cast(StoredModel, replace(self, store=convert(self.listed("converted"))))

    def _check_file(self) -> None:
        if self.origin is not None:
            self.origin.check()

    @abstractmethod
    def listed(self, purpose: str) -> ListedStore:
        """The store, for jobs that must go through the n-grams."""


def _reopened(
    reopen: Callable[[str], Any], path: str, stamp: tuple[int, int], tokenizer: Tokenizer
) -> Any:
    if not has_stamp(path, stamp):
        raise TallygramError(
            f"{path} has changed, or cannot be seen from this process. "
            "A large model is passed between processes by its path."
        )
    return replace(reopen(path), tokenizer=tokenizer)
