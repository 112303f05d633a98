"""Where `filter` cuts: at values, or after shares of the rows."""

from collections.abc import Sequence
from dataclasses import dataclass
from math import inf, isnan, nan

from tallygram.runtime.errors import OptionError

BUCKETS = ("head", "middle", "tail")


@dataclass(frozen=True)
class Rule:
    low: float = -inf
    high: float = inf
    shares: Sequence[float] = ()

    @property
    def groups(self) -> Sequence[str]:
        return BUCKETS if len(self.shares) == 2 else ("kept", "dropped")

    @property
    def labels(self) -> Sequence[str]:
        """What sets the outputs' names apart. The first groups are written, one to each."""
        return BUCKETS if len(self.shares) == 2 else ("",)


def chosen_rule(
    *,
    against: bool,
    min_perplexity: float | None,
    max_perplexity: float | None,
    max_difference: float | None,
    keep: float | str | None,
    buckets: Sequence[float] | None,
) -> Rule | None:
    """None if no option gives one."""
    bounded = min_perplexity is not None or max_perplexity is not None
    if bounded if against else max_difference is not None:
        raise OptionError(
            "--max-difference goes with --against, and --max-perplexity and --min-perplexity "
            "without it."
        )
    if bounded + sum(each is not None for each in (max_difference, keep, buckets)) > 1:
        limit = "--max-difference" if against else "the limits on perplexity"
        raise OptionError(f"give only one of --keep, --buckets and {limit}.")
    if keep is not None:
        return Rule(shares=[_share(keep)])
    if buckets is not None:
        if len(buckets) != 2 or not 0 < buckets[0] < buckets[1] < 100:
            raise OptionError("--buckets takes two rising percentiles, such as 30,60")
        return Rule(shares=[percentile / 100 for percentile in buckets])
    if max_difference is not None:
        if isnan(max_difference):
            raise OptionError("--max-difference: no document can be at or under nan")
        return Rule(high=float(max_difference))
    return _bounds(min_perplexity, max_perplexity) if bounded else None


def _bounds(low: float | None, high: float | None) -> Rule:
    rule = Rule(-inf if low is None else float(low), inf if high is None else float(high))
    if not rule.high >= 1:
        raise OptionError(f"--max-perplexity: no document can be at or under {high}")
    if not rule.low <= rule.high:
        raise OptionError(f"--min-perplexity: no document can be from {low} to {rule.high}")
    return rule


def _share(keep: float | str) -> float:
    text = str(keep).strip()
    try:
        share = float(text[:-1]) / 100 if text.endswith("%") else float(text)
    except ValueError:
        share = nan
    if not 0 < share <= 1:
        raise OptionError(f"--keep takes a share of the rows, such as 30% or 0.3, and not {keep!r}")
    return share
