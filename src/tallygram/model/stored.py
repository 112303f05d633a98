"""What the models that a file can hold have in common."""

import json
from abc import abstractmethod
from collections.abc import Callable
from dataclasses import dataclass, field, fields, replace
from functools import partial
from typing import Any

import numpy as np
import xxhash

from tallygram.model.origin import Origin, has_stamp
from tallygram.model.predictor import Predictor
from tallygram.model.single_calls import SingleCalls
from tallygram.model.stores.store import ListedStore, Store
from tallygram.runtime.arrays import Array, Bytes, Flags, Floats, Ids
from tallygram.runtime.errors import TallygramError
from tallygram.runtime.lazy import lazy
from tallygram.text.tokenizers import Tokenizer
from tallygram.text.vocabulary import BOS, Vocabulary

NOT_ONE_LIST = (
    "A mixture is no single list of n-grams, and is saved only as .tally. For ARPA and KenLM "
    "files, pruning, mixing and entropies, train with the smoothing method class-backoff."
)


@dataclass(frozen=True, eq=False)
class StoredModel(Predictor):
    """A backoff model or a mixture."""

    vocabulary: Vocabulary
    store: Store  # of the n-grams of words
    tokenizer: Tokenizer = field(default_factory=Tokenizer)
    settings: dict[str, Any] = field(default_factory=dict)
    unlisted_log10_backoff: float = 0.0  # not 0 only under stupid backoff
    origin: Origin | None = None

    def __reduce__(self) -> tuple[Any, ...]:
        """A mapped file is pickled as its name, so that processes share its pages."""
        self._check_file()
        origin = self.origin
        if origin and origin.mapped and has_stamp(origin.path, origin.mapped.stamp):
            return _reopened, (
                origin.mapped.reopen,
                origin.path,
                origin.mapped.stamp,
                self.tokenizer,
            )
        values = {each.name: getattr(self, each.name) for each in fields(self)}
        return partial(type(self), **values), ()

    @lazy
    def single_calls(self) -> SingleCalls:
        raise NotImplementedError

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
        for data in (words, self.tokenizer.data, *self.store.cells, *self.arrays[1:]):
            digest.update(np.asarray(data).reshape(-1).view(np.uint8).data)
        return digest.hexdigest()

    def with_stores(self, convert: Callable[[ListedStore], ListedStore]) -> "StoredModel":
        """The same model, with each of its stores converted."""
        return replace(self, store=convert(self.listed("converted")))

    def score(self, ids: Ids) -> tuple[Floats, Bytes]:
        scores, matched = self._checked_scores(ids, is_first := ids == BOS)
        np.putmask(scores, is_first, 0.0)
        return scores, matched

    def score_ngrams(self, words: Ids) -> Floats:
        return self.match_ngrams(words)[0]

    def match_ngrams(self, words: Ids) -> tuple[Floats, Bytes]:
        """`score_ngrams`, and how many of each row's last words are a listed n-gram."""
        rows = words[:, -self.order :].astype(np.uint32, order="C")
        is_first, width = np.zeros(rows.size, bool), rows.shape[1]
        is_first[::width] = True
        scores, matched = self._checked_scores(rows.ravel(), is_first)
        return scores[width - 1 :: width], matched[width - 1 :: width]

    def _checked_scores(self, ids: Ids, is_first: Flags, out: Any = None) -> tuple[Floats, Bytes]:
        self._check_file()  # Reading a mapped file that was cut short would kill the process.
        result = self._scores(ids, is_first, out)
        self._check_file()
        return result

    @abstractmethod
    def _scores(self, ids: Ids, is_first: Flags, out: Any) -> tuple[Floats, Bytes]:
        """Run the model's kernel. `out`, unless None, gets what the kernel learns on the way."""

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
