"""Run a task's jobs. A worker does a small one whole; all workers share the rows of a large one."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from typing import Protocol

from tallygram.rows.reading.portions import UNSEEN_FILES, most_for_one_worker
from tallygram.runtime import progress
from tallygram.runtime.errors import notify
from tallygram.runtime.files.inputs import Stamp, input_stamp
from tallygram.runtime.workers import Workers
from tallygram.tasks.documents.jobs import Job
from tallygram.tasks.documents.parts import Tally, nothing_to_score
from tallygram.tasks.documents.receipts import Receipt
from tallygram.tasks.documents.writing import scratch_beside

_BYTES_A_TASK = 1 << 22  # A cluster gets smaller files several at a time.


class Task(Protocol):
    """What a command does with a job. It is pickled for a cluster."""

    def conditions(self, job: Job) -> object:
        """For a resumable job: in plain JSON, what decides its outputs besides its input."""

    def write(self, job: Job, workers: Workers) -> Tally:
        """Usually `write_parts(job, workers.map(self._part, job.batches()))`."""


def _finish(task: Task, job: Job, workers: Workers) -> Tally:
    """Do a job, unless its receipt shows that it was done."""
    if job.records is None:
        return task.write(job, workers)
    receipt = Receipt.of(job, job.records)
    if (counts := receipt.counts()) is not None:
        return Tally(Counter(counts | {"finished_earlier": 1}))
    tally = task.write(job, workers)
    receipt.write(tally.counts)
    return tally


def _finish_alone(task: Task, job_and_stamp: tuple[Job, Stamp]) -> Tally | None:
    """None from a worker to which the job's paths mean other files, or none."""
    job, stamp = job_and_stamp
    if job.is_abandoned() or input_stamp(job.source.paths[0]) != stamp:
        return None
    return _finish(task, job, Workers(1))


def _small_jobs(jobs: Sequence[Job], workers: Workers) -> dict[int, Stamp]:
    """By place, those that one worker can do without keeping the others waiting at the end."""
    if len(jobs) == 1 or workers == Workers(1):
        return {}
    stamps = {n: stamp for n, job in enumerate(jobs) if (stamp := input_stamp(job.source.paths[0]))}
    limit = most_for_one_worker(sum(each.size for each in stamps.values()), workers)
    return {place: stamp for place, stamp in stamps.items() if stamp.size <= limit}


def _side_by_side(task: Task, jobs: Sequence[Job], workers: Workers) -> dict[int, Tally]:
    if not (small := _small_jobs(jobs, workers)):
        return {}
    with scratch_beside(jobs[0].outputs[0]) as lease:
        drafts = lease if workers.client else None  # Another process may die, and leave files.
        given = ((replace(jobs[n], lease=lease, drafts=drafts), small[n]) for n in small)
        worth_a_task = _BYTES_A_TASK // (1 + max(stamp.size for stamp in small.values())) + 1
        bundle = min(workers.bundle_for(len(small)), worth_a_task)
        tallies = workers.map(partial(_finish_alone, task), given, bundle)
        results = zip(small, progress.track("files", tallies, len(small)), strict=True)
        done = {place: tally for place, tally in results if tally is not None}
    if len(done) < len(small):
        notify(UNSEEN_FILES)
    return done


def run_quietly(task: Task, jobs: Sequence[Job], workers: Workers) -> Tally:
    """Write what is not finished yet, and return the counts of everything."""
    jobs = [replace(job, conditions=job.records and task.conditions(job)) for job in jobs]
    done, total = _side_by_side(task, jobs, workers), Tally()
    for place, job in enumerate(jobs):
        total.add(done[place] if place in done else _finish(task, job, workers))
    return total


def run(task: Task, jobs: Sequence[Job], workers: Workers) -> Counter[str]:
    """`run_quietly`, and tell the user what was left alone or left out."""
    total = run_quietly(task, jobs, workers)
    if earlier := total.counts["finished_earlier"]:
        notify(f"{earlier:,} of {len(jobs):,} inputs were finished earlier, and are left alone.")
    if not total.counts["rows"] and total.skipped.count:
        raise nothing_to_score(jobs[0].source, total.skipped)
    total.skipped.report()
    return total.counts
