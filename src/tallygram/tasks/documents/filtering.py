"""`tallygram filter`: keep the best rows, or split them into head, middle and tail."""

import os
import pickle
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import ExitStack
from dataclasses import astuple, dataclass
from functools import cached_property, partial
from itertools import zip_longest
from pathlib import Path
from typing import Any

import numpy as np

from tallygram.runtime.arrays import Ints
from tallygram.runtime.errors import OptionError, TallygramError
from tallygram.runtime.files import display_name, open_output
from tallygram.runtime.workers import Workers
from tallygram.tasks.documents.destinations import Destination, Job, can_be_reread
from tallygram.tasks.documents.percentiles import Cut, Sorter, append_values, cuts_at, stored_values
from tallygram.tasks.documents.ranking import Ranking
from tallygram.tasks.documents.receipts import input_stamp, model_digest
from tallygram.tasks.documents.running import Part, Work, input_rows, map_groups, receipt_for, run
from tallygram.tasks.documents.writing import chosen_rows
from tallygram.text.reading.records import Rows
from tallygram.text.reading.sources import Source

BUCKETS = ("head", "middle", "tail")


@dataclass(frozen=True)
class Rule:
    """Where to cut: at a value, or after shares of the rows."""

    limit: float | None = None
    shares: Sequence[float] = ()

    @staticmethod
    def of(
        ranking: Ranking,
        max_perplexity: float | None,
        max_difference: float | None,
        keep: float | str | None,
        buckets: Sequence[float] | None,
    ) -> "Rule":
        limit, option = max_perplexity, "--max-perplexity"
        if ranking.measure != "perplexity":
            limit, option = max_difference, "--max-difference"
        given = sum(each is not None for each in (max_perplexity, max_difference, keep, buckets))
        if given != 1 or (limit, keep, buckets is None) == (None, None, True):
            raise OptionError(
                f"give exactly one of {option}, --keep and --buckets. "
                "(--max-difference goes with --against, and --max-perplexity without it.)"
            )
        if keep is not None:
            return Rule(shares=[_share(keep)])
        if buckets is not None:
            if len(buckets) != 2 or not 0 < buckets[0] < buckets[1] < 100:
                raise OptionError("--buckets takes two rising percentiles, such as 30,60")
            return Rule(shares=[percentile / 100 for percentile in buckets])
        if limit is None or np.isnan(limit) or (max_perplexity is not None and limit < 1):
            raise OptionError(f"{option}: no document can be at or under {limit}")
        return Rule(float(limit))

    @property
    def groups(self) -> Sequence[str]:
        return BUCKETS if len(self.shares) == 2 else ("kept", "dropped")

    @property
    def labels(self) -> Sequence[str]:
        """What sets the outputs' names apart. The first groups are written, one to each."""
        return BUCKETS if len(self.shares) == 2 else ("",)


def _share(keep: float | str) -> float:
    text = str(keep).strip()
    try:
        share = float(text[:-1]) / 100 if text.endswith("%") else float(text)
    except ValueError:
        share = np.nan
    if not 0 < share <= 1:
        raise OptionError(f"--keep takes a share of the rows, such as 30% or 0.3, and not {keep!r}")
    return share


def _sort_rows(rule: Rule, format: str, rows: Rows, groups: Ints) -> Part:
    if len(groups) != len(rows):
        raise _changed(rows.text.name)
    chunks = [chosen_rows(rows, groups == group, format) for group in range(len(rule.labels))]
    sizes = np.bincount(groups + 1, minlength=len(rule.groups) + 1).tolist()
    counts = dict(zip(("empty", *rule.groups), sizes, strict=True))
    return Part(chunks, {"rows": len(rows), **counts}, rows.skipped)


def _rank_and_sort(ranking: Ranking, rule: Rule, cut: Cut, format: str, rows: Rows) -> Part:
    return _sort_rows(rule, format, rows, Sorter([cut])(ranking(rows)))


def _changed(name: str) -> TallygramError:
    return TallygramError(f"{name} changed while it was being filtered. Run the command again.")


class _TwoPasses:
    """A percentile needs every row's value first. The values, and a pipe's rows, wait on disk."""

    def __init__(self, source: Source, jobs: Sequence[Job], scratch: Path) -> None:
        self._source, self._scratch = source, scratch
        self._jobs = [job for job in jobs for _ in job.inputs]
        self._stamps = [can_be_reread(path) and input_stamp(path) for path in source.paths]
        self.files = [
            Path(f"{job.records or scratch / str(place)}.values")
            for place, job in enumerate(self._jobs)
        ]

    def _first_reading(self, place: int) -> Iterator[tuple[Rows]]:
        if self._stamps[place]:
            yield from zip(input_rows(self._source, place))
            return
        with open(self._scratch / f"{place}.rows", "wb") as copy:
            for rows in input_rows(self._source, place):
                pickle.dump(rows, copy)
                yield (rows,)

    def _second_reading(self, place: int) -> Iterator[Rows]:
        if self._stamps[place]:
            yield from input_rows(self._source, place)
            if input_stamp(path := self._source.paths[place]) != self._stamps[place]:
                raise _changed(display_name(path))
            return
        with open(self._scratch / f"{place}.rows", "rb") as copy:  # in a folder of ours alone
            while copy.peek(1):
                yield pickle.load(copy)

    def rank(self, ranking: Ranking, digests: list[str] | None, workers: Workers) -> None:
        pending = []
        for place, (job, file) in enumerate(zip(self._jobs, self.files, strict=True)):
            receipt = receipt_for(self._source, job, "values", digests, [file])
            if receipt is None or receipt.counts() is None:
                pending.append((place, file, receipt))
        groups = map_groups(workers, ranking, [self._first_reading(each[0]) for each in pending])
        for (_, file, receipt), results in zip(pending, groups, strict=True):
            file.parent.mkdir(parents=True, exist_ok=True)
            with open_output(file) as stream:
                for values in results:
                    append_values(stream, values)
            if receipt is not None:
                receipt.write({})

    def sorted_batches(self, cuts: Sequence[Sequence[Cut]], place: int) -> Iterator[Any]:
        sorter = Sorter(cuts[place])
        batches = zip_longest(self._second_reading(place), stored_values(self.files[place]))
        for rows, values in batches:
            if rows is None or values is None:
                raise _changed(display_name(self._source.paths[place]))
            yield rows, sorter(values)


@dataclass(frozen=True)
class Filtering:
    ranking: Ranking
    rule: Rule
    source: Source
    destination: Destination
    workers: Workers

    @cached_property
    def _digests(self) -> list[str] | None:
        resumable = self.destination.folder is not None
        return list(map(model_digest, self.ranking.models)) if resumable else None

    def write(self) -> dict[str, Any]:
        """Returns a summary in which every row is counted once."""
        source, rule = self.source, self.rule
        if source.items is not None:
            raise OptionError("filter reads files. For texts in memory, use `rank`.")
        jobs = self.destination.jobs(source, labels=rule.labels)
        unknown_types = self.ranking.unknown_types  # Found here, so that each worker need not.
        with ExitStack() as stack:
            if rule.limit is not None:
                cuts: Sequence[Sequence[Cut]] = [[Cut(rule.limit)]] * len(source.paths)
                task: Any = partial(_rank_and_sort, self.ranking, rule, Cut(rule.limit))
                batches: Any = lambda place: zip(input_rows(source, place))  # noqa: E731
            else:
                passes = _TwoPasses(source, jobs, Path(stack.enter_context(_scratch(jobs))))
                passes.rank(self.ranking, self._digests, self.workers)
                cuts = list(zip(*(cuts_at(passes.files, s) for s in rule.shares), strict=True))
                task, batches = partial(_sort_rows, rule), partial(passes.sorted_batches, cuts)

            def conditions(job: Job) -> list[Any]:
                return ["filter", self._digests, list(map(astuple, cuts[job.inputs[0]]))]

            work = Work(task, batches, conditions, self.destination.own_format)
            counts = run(work, source, jobs, self.workers)
        thresholds = [cut.threshold for cut in cuts[0]]
        return {
            "rows": counts["rows"] + counts["skipped"],
            **{name: counts[name] for name in (*rule.groups, "empty", "skipped")},
            "ranked_by": self.ranking.measure,
            **({"thresholds": thresholds} if len(thresholds) > 1 else {"threshold": thresholds[0]}),
            "unknown_types": round(unknown_types[0]),
        }


def _scratch(jobs: Sequence[Job]) -> "tempfile.TemporaryDirectory[str]":
    """Beside the output, since the system's temporary folder is often small, or in memory."""
    output = jobs[0].outputs[0]
    is_file = os.fspath(output) != "-" and (os.path.isfile(output) or not os.path.exists(output))
    folder = Path(output).parent if is_file else None
    return tempfile.TemporaryDirectory(prefix=".tallygram-", dir=folder)
