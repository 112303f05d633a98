"""Where `filter` cuts: at given values, or after given shares of the rows."""

from collections.abc import Sequence
from dataclasses import dataclass
from math import inf, nan

import numpy as np

from tallygram.rows.destinations import Layout
from tallygram.runtime.errors import OptionError, option

BUCKETS = ("head", "middle", "tail")
CutLimits = float | Sequence[float] | None


@dataclass(frozen=True)
class Rule:
    """Exactly one of these is given. One cut keeps some rows, and two cuts make three buckets."""

    shares: Sequence[float] = ()
    limits: Sequence[float] = ()  # of the ranking's value
    perplexities: tuple[float, float] | None = None  # the least and the greatest

    @property
    def has_buckets(self) -> bool:
        return len(self.shares or self.limits) == 2

    @property
    def layout(self) -> Layout:
        return Layout(labels=BUCKETS if self.has_buckets else ("",))

    @property
    def groups(self) -> Sequence[str]:
        return BUCKETS if self.has_buckets else ("kept", "dropped")


def chosen_rule(
    against: bool,
    keep: float | str | None,
    buckets: Sequence[float | str] | None,
    min_perplexity: float | None,
    max_perplexity: float | None,
    max_spelled_perplexity: CutLimits,
    max_difference: CutLimits,
) -> Rule | None:
    """None if no option gives one."""
    is_bounded = min_perplexity is not None or max_perplexity is not None
    limits = max_difference if against else max_spelled_perplexity
    limits_perplexity = is_bounded or max_spelled_perplexity is not None
    if limits_perplexity if against else max_difference is not None:
        raise OptionError(
            f"{option('max_difference')} goes with {option('against')}. The limits on perplexity "
            f"work only without {option('against')}."
        )
    if is_bounded + sum(each is not None for each in (limits, keep, buckets)) > 1:
        raise OptionError(
            f"give only one rule: {option('keep')}, {option('buckets')}, or one limit. Only "
            f"{option('min_perplexity')} and {option('max_perplexity')} go together."
        )
    if keep is not None:
        if not 0 < (share := _share(keep)) <= 1:
            raise OptionError(
                f"{option('keep')} takes a share of the rows, such as 30% or 0.3, and not {keep!r}"
            )
        return Rule(shares=[share])
    if buckets is not None:
        shares = list(map(_share, buckets))
        if max(shares, default=0) > 1:  # percentiles without their sign
            shares = [_share(f"{each}%") for each in buckets]
        if len(shares) != 2 or not 0 < shares[0] < shares[1] < 1:
            raise OptionError(
                f"{option('buckets')} takes two shares, the smaller first, such as 30%,60% or "
                "0.3,0.6"
            )
        return Rule(shares=shares)
    if limits is not None:
        values = np.atleast_1d(limits).astype(float).tolist()
        if not (len(values) in (1, 2) and values[0] <= values[-1]):
            raise OptionError(
                "a limit is a number, or two numbers with the smaller first to make buckets, not "
                f"{limits}"
            )
        return Rule(limits=values)
    if not is_bounded:
        return None
    low = -inf if min_perplexity is None else float(min_perplexity)
    high = inf if max_perplexity is None else float(max_perplexity)
    if not (high >= 1 and low <= high):
        raise OptionError(
            f"no document can have a perplexity from {max(low, 1)} to {high}. Check "
            f"{option('min_perplexity')} and {option('max_perplexity')}."
        )
    return Rule(perplexities=(low, high))


def _share(given: float | str) -> float:
    text = str(given).strip()
    try:
        return float(text[:-1]) / 100 if text.endswith("%") else float(text)
    except ValueError:
        return nan
