"""`tallygram filter`: keep the best rows, or split them into head, middle and tail."""

from collections.abc import Iterator, Sequence
from dataclasses import astuple, dataclass
from functools import partial
from typing import Any

import numpy as np

from tallygram.rows.reading.sources import Source
from tallygram.runtime.arrays import Ints
from tallygram.runtime.errors import OptionError
from tallygram.runtime.workers import Workers
from tallygram.tasks.documents.chunks import chosen_rows
from tallygram.tasks.documents.destinations import Destination, Layout
from tallygram.tasks.documents.jobs import Batch, Job
from tallygram.tasks.documents.parts import Part, Tally, write_parts
from tallygram.tasks.documents.passes import RankedInput, changed, rank_inputs
from tallygram.tasks.documents.percentiles import Cut, Sorter, cuts_at
from tallygram.tasks.documents.ranking import Ranking
from tallygram.tasks.documents.rules import Rule
from tallygram.tasks.documents.running import run
from tallygram.tasks.documents.scoring import document_units
from tallygram.tasks.documents.writing import scratch_beside
from tallygram.tasks.evaluation import score_block

_AS_PRINTED = 1 + 5e-12  # A limit copied from the 12 digits of a row admits that row.


def _sorted_rows(rule: Rule, grouped: tuple[Batch, Ints], **more_counts: int) -> Part:
    """Each row has the place of its group, or -1 if it is empty."""
    (rows, format), groups = grouped
    if len(groups) != len(rows):
        raise changed(rows.text.name)
    chunks = [chosen_rows(rows, groups == group, format) for group in range(len(rule.labels))]
    sizes = np.bincount(groups + 1, minlength=len(rule.groups) + 1).tolist()
    counts = dict(zip(("empty", *rule.groups), sizes, strict=True))
    return Part(chunks, {"rows": len(rows), **counts, **more_counts}, rows.skipped)


@dataclass(frozen=True)
class _WithinLimits:
    ranking: Ranking
    rule: Rule

    def conditions(self, job: Job) -> object:
        return ["filter", self.ranking.digests, self.rule.low, self.rule.high]

    def _by_difference(self, batch: Batch) -> Part:
        return _sorted_rows(
            self.rule, (batch, Sorter([Cut(self.rule.high)])(self.ranking(batch.rows)))
        )

    def _by_perplexity(self, batch: Batch) -> Part:
        """The very figure that `score` prints. It means nothing for text that is mostly unknown."""
        units = document_units(score_block(self.ranking.models[0], batch.rows.text), batch.rows)
        has_words, perplexity = units.words > 0, units.perplexity
        unknown = has_words & units.mostly_unknown
        low, high = self.rule.low / _AS_PRINTED, self.rule.high * _AS_PRINTED
        dropped = unknown | (perplexity < low) | (perplexity > high)
        groups = np.where(has_words, dropped, -1)
        return _sorted_rows(self.rule, (batch, groups), mostly_unknown=int(unknown.sum()))

    def write(self, job: Job, workers: Workers) -> Tally:
        part = self._by_perplexity if len(self.ranking.models) == 1 else self._by_difference
        return write_parts(job, workers.map(part, job.batches()))


@dataclass(frozen=True)
class _SecondPass:
    digests: Sequence[str]
    rule: Rule
    inputs: Sequence[RankedInput]
    cuts: Sequence[Sequence[Cut]]  # for each input

    def conditions(self, job: Job) -> object:
        return ["filter", self.digests, list(map(astuple, self.cuts[job.first_input]))]

    def _grouped(self, job: Job) -> Iterator[tuple[Batch, Ints]]:
        format = None
        for place in range(job.first_input, job.first_input + len(job.source.paths)):
            sorter = Sorter(self.cuts[place])
            for rows, values in self.inputs[place].rows_and_values():
                format = format or job.format_for(rows)
                yield Batch(rows, format), sorter(values)

    def write(self, job: Job, workers: Workers) -> Tally:
        return write_parts(job, workers.map(partial(_sorted_rows, self.rule), self._grouped(job)))


def filter_rows(
    ranking: Ranking, rule: Rule, source: Source, destination: Destination, workers: Workers
) -> dict[str, Any]:
    """Write the outputs, and return a summary in which every row is counted once."""
    if source.items is not None:
        raise OptionError("filter reads files. For texts in memory, use `rank`.")
    jobs = destination.jobs(source, Layout(labels=rule.labels))
    if rule.shares:
        with scratch_beside(jobs[0].outputs[0]) as scratch:
            inputs, _ = rank_inputs(ranking, jobs, scratch, workers)
            values = [each.values for each in inputs]
            cuts = list(zip(*(cuts_at(values, share) for share in rule.shares), strict=True))
            digests = ranking.digests if jobs[0].records else []
            counts = run(_SecondPass(digests, rule, inputs, cuts), jobs, workers)
        thresholds = [cut.threshold for cut in cuts[0]]
    else:
        counts, thresholds = run(_WithinLimits(ranking, rule), jobs, workers), [rule.high]
    summary = {
        "rows": counts["rows"] + counts["skipped"],
        **{name: counts[name] for name in (*rule.groups, "empty", "skipped")},
        "ranked_by": ranking.measure,
        **({"thresholds": thresholds} if len(thresholds) > 1 else {"threshold": thresholds[0]}),
    }
    if not rule.shares and len(ranking.models) == 1:
        summary |= {"ranked_by": "perplexity", "mostly_unknown": counts["mostly_unknown"]}
    return summary | ({"lower_threshold": rule.low} if rule.low > -np.inf else {})
