"""Decide who reads what.

A job that is small is done whole by one worker, which opens, decompresses and parses its files.
Any other job is read by this process, and all workers share its batches. So is a job that a worker
could not finish: it did not see the files, a line was too long for its memory, or it met a
mistake, whose line only this process can number.
"""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import groupby, repeat
from math import inf, isfinite
from typing import TypeVar

from tallygram.rows.reading.ranges import line_ranges
from tallygram.rows.reading.records import Tally
from tallygram.rows.receipts import Receipt
from tallygram.rows.sources import Input, Source, blocks_of
from tallygram.runtime import progress
from tallygram.runtime.errors import TallygramError, notify
from tallygram.runtime.files import PathLike
from tallygram.runtime.workers import Workers, while_wanted
from tallygram.text.blocks import BLOCK_BYTES, MAX_LINE_BYTES, Block

Result = TypeVar("Result")

_WORKERS_A_READER = 4  # about as many as one reader of a compressed table can keep busy
_JOBS_A_WORKER = 8  # so that all finish at about the same time
_MOST_BLOCKS = 32  # in a range, or in a job of small files
_LEAST_FILE_BYTES = 1000  # Opening a file costs as much as reading these.
_BYTES_A_MESSAGE = 1 << 22  # A cluster gets smaller jobs several at a time.


@dataclass(frozen=True)
class Job:
    """Some inputs, and the files that their rows become."""

    source: Source
    outputs: Sequence[PathLike] = ()
    format: str | None = None  # of the outputs; None for that of the first rows
    notes: str = ""  # a file for what the task has to tell its caller
    receipt: Receipt | None = None  # if a rerun may skip the job


def _weight(inputs: Iterable[Input]) -> float:
    """Infinite if a worker cannot read them all."""
    return sum(inf if each.size is None else max(each.size, _LEAST_FILE_BYTES) for each in inputs)


def _most_for_one_worker(weights: Iterable[float], workers: Workers) -> float:
    """With more, it would keep the others waiting at the end."""
    return sum(filter(isfinite, weights)) / min(workers.count, _WORKERS_A_READER) / 2


def _attempt(task: Callable[[Job], Result], job: Job) -> tuple[Result | None, bool]:
    """On a worker: the result, or None; and whether the worker could reach the job's files."""
    try:
        if all(file.is_unchanged() for file in job.source.paths):
            return task(job), True
    except TallygramError:
        return None, True
    except OSError:
        pass
    return None, False


def share_out(
    task: Callable[[Job], Result], jobs: Sequence[Job], workers: Workers
) -> Iterator[tuple[Job, Result | None]]:
    """Each job in turn, with a worker's result for it, or None if the caller must do it."""
    weights = [_weight(job.source.inputs) for job in jobs]
    limit = 0 if workers == Workers(1) else _most_for_one_worker(weights, workers)
    total, done, all_reached = sum(filter(isfinite, weights)), 0.0, True
    for is_small, group in groupby(zip(jobs, weights, strict=True), lambda pair: pair[1] <= limit):
        some_jobs, their_weights = zip(*group, strict=True)
        if not is_small:
            yield from zip(some_jobs, repeat(None))
            continue
        bundle = min(workers.bundle_for(len(some_jobs)), _BYTES_A_MESSAGE // max(their_weights) + 1)
        attempts = workers.map(partial(_attempt, task), some_jobs, bundle)
        for job, weight, (result, reached) in zip(some_jobs, their_weights, attempts, strict=True):
            done, all_reached = done + weight, all_reached and reached
            progress.report("Reading", done, total)
            yield job, result
    if not all_reached:
        notify(
            "Some workers cannot see these files, so the rows pass through this process. "
            "It is faster if all share one file system."
        )


def jobs_of(source: Source, workers: Workers, in_ranges: bool = False) -> Iterator[Job]:
    """Jobs of about equal size: small files together, and `in_ranges` a large one in pieces."""
    weights = [_weight([each]) for each in source.inputs]
    limit = _most_for_one_worker(weights, workers)
    blocks = int(sum(filter(isfinite, weights))) // (_JOBS_A_WORKER * workers.count * BLOCK_BYTES)
    # Lines end anywhere, and a range just over whole blocks would end in a tiny one.
    size = min(max(blocks, 1), _MOST_BLOCKS) * BLOCK_BYTES - BLOCK_BYTES // 16
    in_ranges &= size < limit and workers != Workers(1)
    together, held = list[Input](), 0.0
    for each, weight in zip(source.inputs, weights, strict=True):
        if together and held + weight > min(size, limit):
            yield Job(Source(together))
            together, held = [], 0
        is_cut = in_ranges and size < weight < inf
        if is_cut and each.file and (ranges := line_ranges(each.file, each.reading, size)):
            yield from (Job(Source([replace(each, range=piece)])) for piece in ranges)
        else:
            together.append(each)
            held += weight
    if together:
        yield Job(Source(together))


def _read_alone(
    task: Callable[[Iterator[Block]], Iterable[Result]], longest: int, job: Job
) -> tuple[list[Result], Tally]:
    """A worker does not count the lines before its range, since that would read them."""
    inputs = [
        replace(i, range=i.range and i.range._replace(counter=None)) for i in job.source.inputs
    ]
    blocks = blocks_of(while_wanted(Source(inputs).rows(longest)), tally := Tally())
    return list(task(blocks)), tally


def read_blocks(
    task: Callable[[Iterator[Block]], Iterable[Result]],
    jobs: Sequence[Job],
    workers: Workers,
    longest: int = MAX_LINE_BYTES,
) -> Iterator[tuple[Iterator[Block], list[Result] | None]]:
    """For each job: its blocks, still unread, and a worker's results for them or else None.

    A worker takes no line of over `longest` bytes.
    """
    total = Tally()
    for job, attempt in share_out(partial(_read_alone, task, longest), jobs, workers):
        results, tally = attempt or (None, Tally())
        if tally.first_problem and not total.first_problem and job.source.inputs[0].range:
            results = None  # The message about the first broken row needs its true line.
        else:
            total.add(tally)
        yield blocks_of(job.source.rows(), total), results
    total.report_skipped()


def map_blocks(
    task: Callable[[Block], Result], source: Source, workers: Workers
) -> Iterator[Result]:
    """`workers.map(task, source.blocks())`, for small results: a whole job's wait in memory."""
    for blocks, results in read_blocks(partial(map, task), list(jobs_of(source, workers)), workers):
        yield from workers.map(task, blocks) if results is None else results
