"""Pass the rows of many files through the workers and into their outputs."""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import ExitStack
from dataclasses import asdict, dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any

from tallygram.runtime.errors import TallygramError, notify
from tallygram.runtime.files import PathLike
from tallygram.runtime.workers import Workers
from tallygram.tasks.documents.destinations import Job
from tallygram.tasks.documents.receipts import Receipt, input_stamp
from tallygram.tasks.documents.writing import Chunk, open_writer
from tallygram.text.reading.records import Rows, Skipped
from tallygram.text.reading.sources import Source


@dataclass(frozen=True)
class Part:
    """What a batch of rows became."""

    chunks: Sequence[Chunk]  # one for each output
    counts: dict[str, int]
    skipped: Skipped


def _unless_marker(task: Callable[..., Any], item: Any) -> Any:
    return task(*item) if isinstance(item, tuple) else item


def map_groups(
    workers: Workers, task: Callable[..., Any], groups: Sequence[Iterable[tuple[Any, ...]]]
) -> Iterator[Iterator[Any]]:
    """For each group of argument tuples, its results. Use up one group before taking the next.

    The workers do not pause between groups, yet an input that cannot be read lets those before
    it finish.
    """
    failures: list[Exception] = []

    def items() -> Iterator[Any]:
        try:
            for group in groups:
                yield from group
                yield "end"
        except (TallygramError, OSError) as error:
            failures.append(error)

    results = workers.map(partial(_unless_marker, task), items())

    def one_group() -> Iterator[Any]:
        for result in results:
            if isinstance(result, str):
                return
            yield result
        raise failures[0]

    return (one_group() for _ in groups)


def input_rows(source: Source, place: int) -> Iterator[Rows]:
    return replace(source, paths=source.paths[place : place + 1]).rows()


def receipt_for(
    source: Source, job: Job, kind: str, conditions: Any, outputs: Sequence[PathLike]
) -> Receipt | None:
    if job.records is None:
        return None
    path = source.paths[job.inputs[0]]
    everything = [conditions, asdict(source.reading), str(path), input_stamp(path)]
    return Receipt(Path(f"{job.records}.{kind}.json"), everything, outputs)


def nothing_to_score(source: Source, skipped: Skipped) -> TallygramError:
    if skipped.count:
        return TallygramError(f"every row is broken. The first: {skipped.first}")
    return TallygramError(f"{source.name}: empty, or without a single sentence. Nothing to score.")


@dataclass(frozen=True)
class Work:
    task: Callable[..., Any]  # for workers: the output's format and a batch's arguments in
    batches: Callable[[int], Iterable[tuple[Any, ...]]]  # of an input; each starts with Rows
    conditions: Callable[[Job], Any]  # what else decides a resumable job's outputs
    default_format: Callable[[Rows], str]
    settle: Callable[[Any], Part] = lambda part: part  # runs here, on each result in order


def _arguments(work: Work, job: Job) -> Iterator[tuple[Any, ...]]:
    format = job.format
    for place in job.inputs:
        for batch in work.batches(place):
            format = format or work.default_format(batch[0])
            yield format, *batch


def run(work: Work, source: Source, jobs: Sequence[Job], workers: Workers) -> Counter[str]:
    """Write what is not finished yet, and return the counts of everything."""
    totals, skipped, pending = Counter[str](), Skipped(), []
    for job in jobs:
        conditions = job.records and [work.conditions(job), job.format]
        receipt = receipt_for(source, job, "done", conditions, job.outputs)
        if receipt is not None and (finished := receipt.counts()) is not None:
            totals.update(finished, finished_earlier=1)
        else:
            pending.append((job, receipt))
    if earlier := totals["finished_earlier"]:
        notify(f"{earlier:,} of {len(jobs):,} inputs were finished earlier, and are left alone.")
    groups = map_groups(workers, work.task, [_arguments(work, job) for job, _ in pending])
    for (job, receipt), results in zip(pending, groups, strict=True):
        counts = Counter[str]()
        with ExitStack() as stack:
            writers = [stack.enter_context(open_writer(path)) for path in job.outputs]
            for part in map(work.settle, results):
                counts.update(part.counts, skipped=part.skipped.count)
                skipped.add(part.skipped)
                for writer, chunk in zip(writers, part.chunks, strict=True):
                    writer.write(chunk)
            # An empty file among many is no mistake.
            if not counts["rows"] and receipt is None and source.items is None:
                raise nothing_to_score(source, skipped)
        if receipt is not None:
            receipt.write(counts)
        totals.update(counts)
    if not totals["rows"] and skipped.count:
        raise nothing_to_score(source, skipped)
    skipped.report()
    return totals
