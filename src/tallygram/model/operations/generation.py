"""Sample sentences from a model."""

import mmap
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from numbers import Integral
from weakref import WeakKeyDictionary

import numpy as np

from tallygram.model.backoff import BackoffModel
from tallygram.model.operations import ranks, sampler
from tallygram.model.operations.prediction import best_places, unfinished
from tallygram.model.predictor import Predictor, require_distribution
from tallygram.model.stores.store import ListedStore
from tallygram.runtime.arrays import Array, Floats, Ids
from tallygram.runtime.errors import OptionError, option
from tallygram.text.items import Sentence
from tallygram.text.vocabulary import BOS, EOS, UNK

MAX_LENGTH = 1_000_000

_RANDOM_AT_ONCE = 4096
_RANDOM_RESERVE = 512
_caches: WeakKeyDictionary[BackoffModel, tuple[object, Array]] = WeakKeyDictionary()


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
                f"{option('temperature')} must be from 0.001 to 1000. To take the most probable "
                f"token every time, give {option('top_k', 1)}."
            )
        if self.top_k is not None and (not isinstance(self.top_k, Integral) or self.top_k < 1):
            raise OptionError(
                f"{option('top_k')} must be a whole number from 1 up, not {self.top_k!r}"
            )
        if not 0 < self.top_p <= 1:
            raise OptionError(f"{option('top_p')} must be above 0 and at most 1, not {self.top_p}")
        if not isinstance(self.max_length, Integral) or not 1 <= self.max_length <= MAX_LENGTH:
            raise OptionError(f"{option('max_length')} must be from 1 to {MAX_LENGTH:,}")

    @property
    def ranks(self) -> bool:
        return self.top_k is not None or self.top_p < 1


def _draw_from_whole(model: Predictor, history: Ids, sampling: Sampling, random: float) -> int:
    """The slow way: for models that have no kernel, and for the rare word where one gives up."""
    log10 = model.distribution([model.context_of(history)])[0].astype(np.float64)
    log10[UNK] = -np.inf
    if not log10.max() > -np.inf:  # The model allows nothing but <unk> here.
        return EOS
    words = (
        best_places(log10, sampling.top_k or len(log10))
        if sampling.ranks
        else np.arange(len(log10))
    )
    weights = np.cumsum(10.0 ** ((log10[words] - log10.max()) / sampling.temperature))
    weights = weights[: weights.searchsorted(sampling.top_p * weights[-1]) + 1]
    return int(words[weights[:-1].searchsorted(random * weights[-1], "right")])


def _cache(model: BackoffModel, temperature: float, kind: np.dtype, per_ngram: int) -> Array:
    """A sampler's cache for a model. Only the pages of contexts that are visited take memory."""
    known, cache = _caches.get(model, (None, None))
    if cache is None or known != (temperature, kind):
        pages = mmap.mmap(-1, kind.itemsize * per_ngram * sum(model.counts))
        _caches[model] = (temperature, kind), (cache := np.frombuffer(pages, kind))
    return cache


def _kernel(model: Predictor, sampling: Sampling) -> Callable[[Floats, Ids, int], tuple[int, int]]:
    if not (isinstance(model, BackoffModel) and isinstance(model.store, ListedStore)):
        return lambda random, ids, length: (length, 0)
    cells, temperature = model.listed("sampled").cells, float(sampling.temperature)
    if not sampling.ranks:
        return partial(
            sampler.extend, cells, temperature, _cache(model, temperature, sampler.SUMMED, 1)
        )
    cache = _cache(model, temperature, ranks.RANKED, 2)
    limits = float(sampling.top_k or np.inf), float(sampling.top_p)
    return partial(sampler.extend_ranked, cells, temperature, cache, *limits)


def generate(
    model: Predictor, count: int, seed: int | None, prompt: Sentence, sampling: Sampling
) -> Iterator[str]:
    require_distribution(model.is_distribution, "samples")
    for name, value in (("count", count), ("seed", seed or 0)):
        if not isinstance(value, Integral) or value < 0:
            raise OptionError(f"{option(name)} must be a whole number from 0 up, not {value!r}")
    (start, opening), extend = unfinished(model, prompt), _kernel(model, sampling)
    start = model.context_of(start).tolist() or [BOS]
    generator = np.random.default_rng(seed)
    ids, random = np.array(start + [0] * sampling.max_length, np.uint32), np.empty(0)
    for _ in range(count):
        length = len(start)
        while length < len(ids) and ids[length - 1] != EOS:
            if len(random) < _RANDOM_RESERVE:
                random = generator.random(_RANDOM_AT_ONCE)
            reached, used = extend(random, ids, length)
            if reached == length:
                ids[length] = _draw_from_whole(model, ids[:length], sampling, random[used])
                reached, used = length + 1, used + 1
            length, random = reached, random[used:]
        new = ids[len(start) : length - (ids[length - 1] == EOS)]
        yield model.tokenizer.join(opening + model.vocabulary.words[new].tolist())
