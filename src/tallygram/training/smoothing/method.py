"""What a smoothing method is, and the step that turns any of them into a backoff model."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from numbers import Real
from typing import Any, ClassVar, NamedTuple

import numpy as np

from tallygram.model.backoff import BackoffModel
from tallygram.model.stored import StoredModel
from tallygram.runtime.arrays import Floats
from tallygram.runtime.errors import OptionError, notify, option
from tallygram.text.vocabulary import BOS
from tallygram.training.counting.counts import NgramCounts
from tallygram.training.counting.levels import Level
from tallygram.training.smoothing.held_out import FittingText, HeldOut


def as_numbers(name: str, given: Any, example: list[float]) -> list[Any]:
    """The values of an option that takes a list. A string of digits is refused."""
    if given is None:
        return []
    if np.ndim(given) != 1 or not all(isinstance(value, Real) for value in given):
        raise OptionError(
            f"{option(name)} takes a list of numbers, such as {option(name, example)}, "
            f"not {given!r}"
        )
    return list(given)


@dataclass(frozen=True)
class Parameters:
    """Free parameters that the user gave."""

    k: float | None = None
    discount: float | None = None
    weights: Sequence[float] | None = None
    extra_ngrams: float | None = None

    def __post_init__(self) -> None:
        if self.k is not None and not 1e-12 <= self.k <= 1e12:
            raise OptionError(f"{option('k')} must be above 0 (from 1e-12 to 1e12), not {self.k}")
        if self.discount is not None and not 1e-9 <= self.discount <= 1:
            raise OptionError(
                f"{option('discount')} must be above 0 and at most 1, not {self.discount}"
            )
        if not all(
            0 <= weight < 1 for weight in as_numbers("weights", self.weights, [0.9, 0.6, 0.3])
        ):
            raise OptionError(
                f"{option('weights')} must be at least 0 and below 1, or some word gets nothing"
            )
        if self.extra_ngrams is not None and not 0 <= self.extra_ngrams <= 10:
            raise OptionError(
                f"{option('extra_ngrams')} must be from 0 to 10, not {self.extra_ngrams}"
            )


@dataclass(frozen=True)
class Evidence:
    """What a method may set its parameters from. The test text is not among it."""

    counts: NgramCounts
    parameters: Parameters
    fitting_text: FittingText

    @property
    def outcomes(self) -> int:
        """The words, </s> and <unk>."""
        return len(self.counts.vocabulary) - 1

    def held_out(self, otherwise: str) -> HeldOut | None:
        if (held_out := self.fitting_text.held_out) is None:
            notify(f"There is no new held-out text to fit parameters on: using {otherwise}.")
            return None
        return held_out.up_to(self.counts.order)


@dataclass(frozen=True)
class Estimate:
    level: Level
    probabilities: Floats  # of each n-gram
    backoffs: Floats  # of each context


class Method:
    unlisted_backoff: ClassVar[float] = 1.0  # the weight of a context that was never seen
    extra_bigrams: int = 0  # how many `estimate_shard` lists, over all shards, that were never seen

    def kept(self, level: Level) -> Floats:
        """The probability mass that each n-gram keeps. The rest goes to the shorter context."""
        raise NotImplementedError

    def settings(self) -> dict[str, Any]:
        """The parameters in use, as plain JSON for the model file."""
        return {}

    def leftover(self, level: Level, kept: Floats) -> Floats:
        """For each context, the mass that its n-grams did not keep."""
        return np.maximum(1.0 - level.sum_by_context(kept), 0.0)

    def combine(self, level: Level, kept: Floats, lower: Floats) -> Estimate:
        """Interpolate: p(w | h) = kept(hw) + leftover(h) * p(w | h less its first word)."""
        leftover = self.leftover(level, kept)
        return Estimate(level, kept + leftover.take(level.context) * lower, leftover)

    def estimate(self, level: Level, lower: Floats, threshold: int) -> Estimate:
        """`lower` is each n-gram's probability in the shorter context."""
        kept = self.kept(level)
        if threshold:
            kept = np.where(level.counts > threshold, kept, 0.0)
        return self.combine(level, kept, lower)

    def estimate_shard(
        self, levels: list[Level], unigrams: Floats, prune: Sequence[int]
    ) -> Iterator[Estimate]:
        """Estimate levels from order 2 up."""
        below = unigrams
        for level in levels:
            estimate = self.estimate(level, below.take(level.suffix), prune[level.order - 1])
            below = estimate.probabilities
            yield estimate


@dataclass(frozen=True)
class Composite:
    """A method for the word model, and what makes a larger model of that."""

    method: Method
    complete: Callable[[BackoffModel], StoredModel]


SetUp = Callable[[Evidence], Method | Composite]


class Smoothing(NamedTuple):
    """All that the rest of the package knows about a method."""

    set_up: SetUp
    parameters: tuple[str, ...]  # those of `Parameters` that a user may give it
    formula: str  # for reports, in the notation of docs/smoothing.md
    remark: str = ""
    fitted: bool = False  # on held-out text
    fitted_unless: str = ""  # the parameter that spares the fitting
    grid: str = "default"  # `compare` trains it by "default", under "all", or only if "named"
    is_backoff: bool = True  # It gives a plain backoff model.
    lost_in_arpa: str = ""
    needs_whole_context: bool = False  # It has no estimates of lower orders.

    def is_fitted(self, given: Parameters) -> bool:
        return self.fitted and vars(given).get(self.fitted_unless) is None


def smoothing(
    formula: str, remark: str = "", parameters: tuple[str, ...] = (), **facts: Any
) -> Callable[[SetUp], Smoothing]:
    """Declare a method, above the function that sets it up and bears its name."""
    return lambda set_up: Smoothing(set_up, parameters, formula, remark, **facts)


def unigram_probabilities(counts: NgramCounts, method: Method, size: int) -> Floats:
    """The first `size` words survive. They share the leftover equally, <s> aside."""
    uniform = np.zeros(len(counts.unigrams))
    uniform[:size] = 1 / (size - 1)
    uniform[BOS] = 0.0
    kept = method.kept(counts.unigrams)
    kept[size:] = 0.0
    return method.combine(counts.unigrams, kept, uniform).probabilities
