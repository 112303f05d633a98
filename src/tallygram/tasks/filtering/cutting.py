"""Keep the best rows, or split them into head, middle and tail."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import astuple, dataclass, replace
from functools import partial
from itertools import islice
from typing import Any, NamedTuple

import numpy as np

from tallygram.rows.reading.records import Rows
from tallygram.rows.running import Outcome, Task, read_notes, run_task
from tallygram.rows.scheduling import Job
from tallygram.rows.sources import Source
from tallygram.runtime.arrays import Floats, Ints
from tallygram.runtime.depot import Depot
from tallygram.runtime.errors import option
from tallygram.runtime.files import InputFile
from tallygram.runtime.resources import temp_dir_for
from tallygram.runtime.workers import Workers
from tallygram.tasks.evaluation import score_block
from tallygram.tasks.filtering.passes import FirstPass, changed
from tallygram.tasks.filtering.ranking import Ranking
from tallygram.tasks.filtering.rules import Rule
from tallygram.text.fit import notice_unknown_words

_AS_PRINTED = 1 + 5e-12  # A limit copied from the 12 digits of a row admits that row.


class Cut(NamedTuple):
    """Within one input: the rows below the threshold pass, and the first `ties` that are at it."""

    threshold: float
    ties: float = np.inf


def _groups(values: Floats, cuts: list[Cut]) -> Ints:
    """How many cuts each row fails, or -1 if it has no words. This uses up the cuts' ties."""
    failed = -np.isnan(values).astype(np.int64)
    for place, (threshold, ties) in enumerate(cuts):
        is_tied = values == threshold
        failed += (values > threshold) | is_tied & (is_tied.cumsum() > ties)
        cuts[place] = Cut(threshold, ties - is_tied.sum())
    return failed


def _with_groups(cuts: Sequence[Cut], batches: Iterator[Rows]) -> Iterator[Rows]:
    left = list(cuts)
    for rows in batches:
        rows.attached = _groups(rows.attached, left)
        yield rows


@dataclass(frozen=True)
class _Cutting(Task):
    ranking: Ranking
    rule: Rule
    cuts: Mapping[InputFile | None, Sequence[Cut]]  # from the first pass, if the rule needs one

    layout = property(lambda self: self.rule.layout)

    def settings(self, source: Source) -> object:
        own_cuts = self.cuts.get(source.inputs[0].file)
        return ["filter", self.ranking.settings(source), own_cuts or astuple(self.rule)]

    def __call__(self, rows: Rows) -> Outcome:
        groups, counts = rows.attached, dict[str, int]()
        if self.rule.limits:
            ranked: Any = self.ranking(rows)
            groups, counts = _groups(ranked.notes, list(map(Cut, self.rule.limits))), ranked.counts
        elif self.rule.perplexities:
            groups, counts = self._by_perplexity(rows, *self.rule.perplexities)
        elif len(groups) != len(rows):
            raise changed(rows.name)
        sizes = np.bincount(groups + 1, minlength=len(self.rule.groups) + 1).tolist()
        counts |= zip(("empty", *self.rule.groups), sizes, strict=True)
        return Outcome(chosen=[groups == n for n in range(len(self.layout.labels))], counts=counts)

    def _by_perplexity(self, rows: Rows, low: float, high: float) -> tuple[Ints, dict[str, int]]:
        """The very figure that `score` prints. It means nothing for text that is mostly unknown."""
        units = score_block(self.ranking.models[0], rows.text).by_document(len(rows))
        has_words, perplexity = units.words > 0, units.perplexity
        is_unknown = has_words & units.mostly_unknown
        dropped = is_unknown | (perplexity < low / _AS_PRINTED) | (perplexity > high * _AS_PRINTED)
        counts = {**units.counts, "mostly_unknown": int(is_unknown.sum())}
        return np.where(has_words, dropped, -1), counts


def _cuts_at(first: FirstPass, share: float) -> tuple[list[Cut], int]:
    """For each input, the cut by which that share of all rows passes; and how many equals fail."""
    (threshold, ties), cuts = first.quantile(share), []
    for job in first.passes:
        tied = sum(int((values == threshold).sum()) for values in read_notes(job.notes))
        cuts.append(Cut(threshold, min(max(ties, 0), tied)))
        ties -= tied
    return cuts, -ties


def filter_rows(ranking: Ranking, rule: Rule, jobs: list[Job], workers: Workers) -> dict[str, Any]:
    """Write the outputs, and return a summary in which every row is counted once."""
    more: dict[str, Any] = {}
    if rule.shares:
        with Depot(temp_dir_for(jobs[0].outputs[0])) as depot:
            first = FirstPass(ranking, jobs, depot, workers)
            by_share, split_ties = zip(
                *(_cuts_at(first, share) for share in rule.shares), strict=True
            )
            cuts = list(zip(*by_share, strict=True))
            inputs = (
                i.through(partial(_with_groups, c)) for i, c in zip(first.inputs, cuts, strict=True)
            )
            jobs = [
                replace(job, source=Source(list(islice(inputs, len(job.source.inputs)))))
                for job in jobs
            ]
            by_file = {each.file: own for each, own in zip(first.inputs, cuts, strict=True)}
            counts = run_task(_Cutting(ranking, rule, by_file), jobs, workers).counts
        counts |= first.tally.counts  # Only that pass has scored the words.
        thresholds = [cut.threshold for cut in cuts[0]]
        name = "max_difference" if ranking.models[1:] else "max_spelled_perplexity"
        more["repeat_with"] = option(name, thresholds if rule.has_buckets else thresholds[0]).strip(
            "`"
        )
        if any(split_ties):  # A limit cannot tell equal rows apart, so it lets these pass too.
            more["ties_beyond_the_share"] = sum(split_ties)
    else:
        counts = run_task(_Cutting(ranking, rule, {}), jobs, workers).counts
        thresholds = list(rule.limits)
    if rule.perplexities:
        low, *thresholds = rule.perplexities
        more = {"ranked_by": "perplexity", "mostly_unknown": counts["mostly_unknown"]}
        more |= {"lower_threshold": low} if low > -np.inf else {}

    notice_unknown_words(ranking.models[0].tokenizer.name, counts)
    return {
        "rows": counts["rows"] + counts["skipped"],
        **{name: counts[name] for name in (*rule.groups, "empty", "skipped")},
        "ranked_by": ranking.measure,
        **({"thresholds": thresholds} if rule.has_buckets else {"threshold": thresholds[0]}),
        **more,
    }
