"""What a smoothing method is, and the step that turns any of them into a backoff model."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from numbers import Real
from typing import Any, ClassVar, NamedTuple

import numpy as np

from tallygram.model.backoff import BackoffModel
from tallygram.model.stored import StoredModel
from tallygram.runtime.arrays import Array, Flags, Floats, Ints
from tallygram.runtime.errors import OptionError, TallygramError, notify, option
from tallygram.runtime.language import say
from tallygram.text.vocabulary import BOS, UNK
from tallygram.training.counting.counts import NgramCounts
from tallygram.training.counting.levels import Level
from tallygram.training.counting.tables import CountedText
from tallygram.training.smoothing.held_out import FittingText, HeldOut

# What reports and explanations say about the formulas of all methods.
_SYMBOLS = {
    "w": "Here w is a word, h its context, and c a count in training.",
    "h′": "h′ is the context without its first word.",
    "T(h)": "T(h) is the number of distinct words seen after h.",
}
TEXTBOOK = (
    "The textbook's conventions apply: <unk> can be predicted only if the training text has it, "
    "and no uniform distribution lies below the unigrams."
)
UNIFORM = (
    "Below the unigrams, p(w | h′) is the uniform 1 / K, so that an unknown word never gets "
    "zero. Textbooks often leave this step out."
)


def notation(formula: str | None = None) -> str:
    """What the symbols in a formula mean. By default, those of every method."""
    used = [symbol for symbol in _SYMBOLS if formula is None or symbol in formula]
    return " ".join(say(_SYMBOLS[symbol]) for symbol in used)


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
    """What the user chose for a method. None stands for a choice that was not made."""

    k: float | None = None
    discount: float | None = None
    weights: Sequence[float] | None = None
    extra_ngrams: float | None = None
    textbook: bool | None = None

    def __post_init__(self) -> None:
        if self.k is not None and not 1e-12 <= self.k <= 1e12:
            raise OptionError(f"{option('k')} must be above 0 (from 1e-12 to 1e12), not {self.k}")
        if self.discount is not None and not 1e-9 <= self.discount <= 1:
            raise OptionError(
                f"{option('discount')} must be above 0 and at most 1, not {self.discount}"
            )
        if not all(0 <= w <= 1 for w in as_numbers("weights", self.weights, [0.1, 0.3, 0.6])):
            raise OptionError(f"{option('weights')} must each be from 0 to 1")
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
        """K: how many tokens the model can predict."""
        unigrams = self.counts.unigrams
        return int(are_outcomes(unigrams, len(unigrams), self.parameters.textbook).sum())

    def require_rare_ngrams(self) -> None:
        """For a method that goes by predecessors, or by how many n-grams were seen once."""
        text = self.fitting_text.text
        for table in text.tables[1 : self.counts.order] if isinstance(text, CountedText) else ():
            if BOS in table.words[:, -1]:
                raise TallygramError(
                    f"the counts of the {table.order}-grams were cut off, or lack <s> and </s>. "
                    "Kneser-Ney, Katz and estimated discounts need every n-gram, even those seen "
                    f"once. Count again with {option('markers', True)} and without "
                    f"{option('min_count')} or {option('top')}, or give "
                    f"{option('smoothing', 'witten-bell')}."
                )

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


Working = dict[str, Any]  # a step as `explain` shows it


class Step(NamedTuple):
    """The numbers with which the estimator made one n-gram's probability, for `Method.working`."""

    order: int
    is_longest: bool  # No longer context is used at this place in the sentence.
    ngram_count: int  # from `Method.counts_in`, and 0 if the n-gram was never seen
    followers: Ints  # the same count for each word that was seen after the context
    total: int  # their sum
    kept: float  # the mass that the n-gram keeps
    leftover: float  # the mass that the context's n-grams do not keep
    backoff: float
    lower: float  # the probability in the shorter context
    probability: float

    @property
    def frequency(self) -> str:
        return f"{self.ngram_count} / {self.total}"

    @property
    def backing_off(self) -> Working:
        """The working of an n-gram that has nothing of its own."""
        return {"formula": f"{self.backoff:g} × {self.lower:g}", "backoff": self.backoff}


class Method:
    textbook = False  # It follows the conventions of Jurafsky and Martin, and not KenLM's.
    substitute_name = ""  # its name, if it is used in place of the method that was asked for
    has_lower_orders: ClassVar[bool] = True  # If not, only the longest context has a say.
    unlisted_backoff: ClassVar[float] = 1.0  # the weight of a context that was never seen
    extra_bigrams: int = 0  # how many `estimate_shard` lists, over all shards, that were never seen

    @property
    def has_plain_unigrams(self) -> bool:
        """Whether the chain of contexts ends in relative frequencies that are not smoothed."""
        return self.textbook and self.has_lower_orders

    def kept(self, level: Level) -> Floats:
        """The probability mass that each n-gram keeps. The rest goes to the shorter context."""
        raise NotImplementedError

    def counts_in(self, level: Level) -> Array:
        """The counts that the method's formula uses."""
        return level.counts

    def working(self, step: Step) -> Working:
        """For `explain`: the "formula" with a step's numbers in it, and what else that uses.

        This is only wording. The probability that is shown beside it is the estimator's.
        """
        return {"formula": step.frequency}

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
        if (survivors := level.survivors(threshold)) is not None:
            kept = np.where(survivors, kept, 0.0)
        return self.combine(level, kept, lower)

    def estimate_unigrams(self, level: Level, uniform: Floats) -> Estimate:
        """`uniform` has the same probability for each outcome, and 0 for other words."""
        if self.has_plain_unigrams:
            counts = self.counts_in(level) * (uniform > 0)
            return Estimate(level, counts / counts.sum(), np.zeros(1))
        return self.combine(level, self.kept(level) * (uniform > 0), uniform)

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
    formula: str  # for reports and `explain`, in the notation of docs/smoothing.md
    remark: str = ""
    fitted: bool = False  # on held-out text
    fitted_unless: str = ""  # If the user gives this parameter, nothing is fitted.
    grid: str = "default"  # `compare` trains it by "default", under "all", or only if "named"
    is_backoff: bool = True  # It gives a plain backoff model.
    lost_in_arpa: str = ""
    needs_whole_context: bool = False  # It has no estimates of lower orders.
    # It is given the weights, the order and the method's name as typed, and raises if they clash.
    check_weights: Callable[[list[float], int, str], None] | None = None

    def is_fitted(self, given: Parameters) -> bool:
        return self.fitted and vars(given).get(self.fitted_unless) is None


def smoothing(
    formula: str, remark: str = "", parameters: tuple[str, ...] = (), **facts: Any
) -> Callable[[SetUp], Smoothing]:
    """Declare a method, above the function that sets it up and bears its name."""
    return lambda set_up: Smoothing(set_up, parameters, formula, remark, **facts)


def are_outcomes(unigrams: Level, size: int, textbook: bool | None) -> Flags:
    """Which words a model can predict: the first `size`, but not <s>.

    In the textbook, <unk> is among them only if the training text has it.
    """
    is_outcome = np.arange(len(unigrams)) < size
    is_outcome[BOS] = False
    is_outcome[UNK] = unigrams.counts[UNK] > 0 or not textbook
    return is_outcome


def unigram_probabilities(counts: NgramCounts, method: Method, size: int) -> Floats:
    """`size` is the number of words that survive pruning."""
    is_outcome = are_outcomes(counts.unigrams, size, method.textbook)
    return method.estimate_unigrams(counts.unigrams, is_outcome / is_outcome.sum()).probabilities
