"""One pass over a corpus. Each input's findings wait in a file, so that a rerun can skip it."""

from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import ExitStack
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import BinaryIO

import numpy as np

from tallygram.rows.reading.sources import Source
from tallygram.runtime.arrays import Ints
from tallygram.runtime.files import PathLike, open_output
from tallygram.runtime.workers import Workers
from tallygram.tasks.contamination.runs import Runs
from tallygram.tasks.documents.chunks import chosen_rows
from tallygram.tasks.documents.jobs import Batch, Job, each_input
from tallygram.tasks.documents.parts import Part, Tally, write_parts
from tallygram.tasks.documents.running import run
from tallygram.tasks.documents.writing import scratch_beside

# A place is one number, so that the first is the least: an input's number, and then a line's.
LINES_AN_INPUT = 1 << 40
NOWHERE = np.iinfo(np.int64).max
_FINDING = np.dtype([("run", "<i8"), ("line", "<i8")])


@dataclass(frozen=True)
class _Search:
    """A job's last output is its findings. One before that gets the rows that match nothing."""

    runs: Runs

    def conditions(self, job: Job) -> object:
        return ["overlap", self.runs.digest]

    def _part(self, keeps_rows: bool, batch: Batch) -> tuple[Part, Ints, Ints]:
        """With the distinct runs that were found, and the first line of each."""
        rows, format = batch
        runs, holders = self.runs.find(rows.text)
        is_clean = np.bincount(holders, minlength=len(rows)) == 0
        chunks = [chosen_rows(rows, is_clean, format)] if keeps_rows else []
        counts = {"rows": len(rows), "matching": len(rows) - int(is_clean.sum())}
        distinct, firsts = np.unique(runs, return_index=True)
        return Part(chunks, counts, rows.skipped), distinct, rows.text.numbers(holders[firsts])

    def _parts(self, job: Job, workers: Workers, findings: BinaryIO) -> Iterator[Part]:
        is_seen = np.zeros(len(self.runs), np.bool_)
        results = workers.map(partial(self._part, bool(job.outputs)), job.batches())
        for part, runs, lines in results:
            is_new, is_seen[runs] = ~is_seen[runs], True
            new = np.empty(is_new.sum(), _FINDING)
            new["run"], new["line"] = runs[is_new], lines[is_new]
            findings.write(new.tobytes())
            yield part

    def write(self, job: Job, workers: Workers) -> Tally:
        with open_output(job.outputs[-1], job.drafts) as findings:
            job, tally = replace(job, outputs=job.outputs[:-1]), Tally()
            parts = self._parts(job, workers, findings)
            if job.outputs:
                return write_parts(job, parts)
            for part in job.while_wanted(parts):
                tally.add(part)
        tally.counts["skipped"] = tally.skipped.count
        return tally


def search(
    runs: Runs, corpus: Source, cleaning: Sequence[Job], output: PathLike, workers: Workers
) -> tuple[Ints, Counter[str]]:
    """Each original run's first place, and the counts of rows.

    `cleaning` has a job for each input, or none. Findings otherwise wait beside `output`.
    """
    places = np.full(len(runs), NOWHERE, np.int64)
    with ExitStack() as stack:
        if cleaning:
            jobs = [replace(j, outputs=[*j.outputs, Path(f"{j.records}.found")]) for j in cleaning]
        else:
            scratch, inputs = stack.enter_context(scratch_beside(output)), each_input(corpus)
            jobs = [Job(each, [scratch / f"{n}.found"]) for n, each in enumerate(inputs)]
        counts = run(_Search(runs), jobs, workers)
        for number, job in reversed(list(enumerate(jobs))):
            findings = np.fromfile(job.outputs[-1], _FINDING)
            places[findings["run"]] = number * LINES_AN_INPUT + findings["line"]
    return places, counts
