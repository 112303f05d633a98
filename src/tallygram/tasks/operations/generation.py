"""Sample sentences from a model."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property, lru_cache
from numbers import Integral
from weakref import WeakKeyDictionary

import numpy as np

from tallygram.model.backoff import BackoffModel
from tallygram.model.predictor import require_distribution
from tallygram.model.stores.store import ListedStore
from tallygram.runtime.arrays import Floats, Ints
from tallygram.runtime.errors import OptionError
from tallygram.tasks.operations import sampler
from tallygram.tasks.operations.prediction import (
    NextWords,
    history_ids,
    start_of_sentence,
    unigrams_of,
)
from tallygram.text.vocabulary import BOS, EOS, UNK

MAX_LENGTH = 1_000_000

_RANDOM_AT_ONCE = 4096
_RANDOM_RESERVE = 512
_caches: WeakKeyDictionary[BackoffModel, tuple[float, Floats]] = WeakKeyDictionary()


@dataclass(frozen=True)
class Sampling:
    """Applied in this order: temperature, top k, top p."""

    temperature: float = 1.0
    top_k: int | None = None
    top_p: float = 1.0
    max_length: int = 200

    def __post_init__(self) -> None:
        if not 1e-3 <= self.temperature <= 1e3:
            raise OptionError(
                "--temperature must be from 0.001 to 1000. For the best token: --top-k 1"
            )
        if self.top_k is not None and (not isinstance(self.top_k, Integral) or self.top_k < 1):
            raise OptionError(f"--top-k must be a whole number from 1 up, not {self.top_k!r}")
        if not 0 < self.top_p <= 1:
            raise OptionError(f"--top-p must be above 0 and at most 1, not {self.top_p}")
        if not isinstance(self.max_length, Integral) or not 1 <= self.max_length <= MAX_LENGTH:
            raise OptionError(f"--max-length must be from 1 to {MAX_LENGTH:,}")


class _Shortlists:
    """The words that may follow a history under top k and top p, which need a ranking."""

    def __init__(self, model: BackoffModel, sampling: Sampling) -> None:
        self.model, self.sampling = model, sampling
        self._after = lru_cache(256)(self._shortlist)

    def draw(self, history: Sequence[int], random: float) -> int:
        words, weights = self._after(tuple(history))
        if not len(words):  # The model allows nothing but <unk> here.
            return EOS
        return int(words[weights[:-1].searchsorted(random * weights[-1], "right")])

    @cached_property
    def _unigram_weights(self) -> tuple[Floats, float, float]:
        """Tempered, relative to the highest; that highest log10 probability; and their sum."""
        log10 = unigrams_of(self.model).log10.copy()
        log10[[UNK, BOS]] = -np.inf
        weights = 10.0 ** ((log10 - log10.max()) / self.sampling.temperature)
        return weights, log10.max(), weights.sum()

    def _total(self, following: NextWords, highest: float) -> float:
        weights, best, total = self._unigram_weights
        listed = following.log10[following.words > BOS] - highest
        scale = min((following.log10_backoff + best - highest) / self.sampling.temperature, 12)
        rest = max(0.0, total - weights[following.words].sum())
        return float((10.0 ** (listed / self.sampling.temperature)).sum() + rest * 10.0**scale)

    def _shortlist(self, history: tuple[int, ...]) -> tuple[Ints, Floats]:
        following, sampling = NextWords.after(self.model, history), self.sampling
        most = min(sampling.top_k or len(self.model.vocabulary), len(self.model.vocabulary))
        count, total = most if sampling.top_k or sampling.top_p == 1 else min(most, 256), None
        while True:
            words, log10 = following.top(count, barred=(UNK, BOS))
            if not log10[0] > -np.inf:
                return words[:0], log10[:0]
            weights = np.cumsum(10.0 ** ((log10 - log10[0]) / sampling.temperature))
            total = weights[-1] if count == most else total or self._total(following, log10[0])
            if count == most or weights[-1] >= sampling.top_p * total:
                enough = weights.searchsorted(sampling.top_p * total) + 1
                return words[:enough], weights[:enough]
            count = min(most, 8 * count)


def _cache(model: BackoffModel, temperature: float) -> Floats:
    known, cache = _caches.get(model, (None, None))
    if cache is None or known != temperature:
        _caches[model] = temperature, (cache := sampler.empty_cache(model.counts))
    return cache


def generate(
    model: BackoffModel,
    count: int,
    seed: int | None,
    prompt: str | Sequence[str],
    sampling: Sampling,
) -> Iterator[str]:
    require_distribution(model.is_distribution, "samples")
    for option, value in (("--count", count), ("--seed", seed or 0)):
        if not isinstance(value, Integral) or value < 0:
            raise OptionError(f"{option} must be a whole number from 0 up, not {value!r}")
    opening, shortlists = start_of_sentence(model, prompt), _Shortlists(model, sampling)
    start, generator = history_ids(model, opening), np.random.default_rng(seed)
    ids, random = np.array(start + [0] * sampling.max_length, np.uint32), np.empty(0)
    arguments = None
    if isinstance(model.store, ListedStore) and not sampling.top_k and sampling.top_p == 1:
        cells, temperature = model.listed("sampled").cells, float(sampling.temperature)
        arguments = cells, temperature, _cache(model, temperature)
    for _ in range(count):
        length = len(start)
        while length < len(ids) and ids[length - 1] != EOS:
            if len(random) < _RANDOM_RESERVE:
                random = generator.random(_RANDOM_AT_ONCE)
            reached, used = (
                sampler.extend(*arguments, random, ids, length) if arguments else (length, 0)
            )
            if reached == length:
                history = ids[max(0, length + 1 - model.order) : length].tolist()
                ids[length] = shortlists.draw(history, random[used])
                reached, used = length + 1, used + 1
            length, random = reached, random[used:]
        new = ids[len(start) : length - (ids[length - 1] == EOS)]
        yield model.tokenizer.join(opening + model.vocabulary.words[new].tolist())
