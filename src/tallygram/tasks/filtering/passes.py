"""A percentile needs every row's value first. The values, and a pipe's rows, wait on disk."""

import pickle
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import partial
from itertools import chain, zip_longest

import numpy as np

from tallygram.rows.reading.records import Rows
from tallygram.rows.running import read_notes, run_task, with_notes
from tallygram.rows.scheduling import Job
from tallygram.rows.sources import Input, Source
from tallygram.rows.writing import unpickled
from tallygram.runtime.arrays import Floats
from tallygram.runtime.depot import Depot
from tallygram.runtime.errors import TallygramError
from tallygram.runtime.files import InputFile
from tallygram.runtime.sorting import nth_smallest
from tallygram.runtime.workers import Workers
from tallygram.tasks.filtering.ranking import Ranking


class FirstPass:
    """The value of every row of some jobs. A job that a rerun may skip keeps its values too."""

    def __init__(
        self, ranking: Ranking, jobs: Sequence[Job], depot: Depot, workers: Workers
    ) -> None:
        self.passes, self.inputs = list[Job](), list[Input]()
        for job in jobs:
            receipt = job.receipt and replace(job.receipt, stem=f"{job.receipt.stem}.ranked")
            for first in job.source.inputs:
                second = first
                if first.size is None:
                    copy = depot.path(f"{len(self.inputs)}.rows")
                    first, second = (
                        first.through(partial(_copied, copy)),
                        replace(first, held=_replayed(copy)),
                    )
                self.passes.append(
                    with_notes(Job(Source([first]), receipt=receipt), "values", depot)
                )
                self.inputs.append(
                    second.through(partial(_with_values, self.passes[-1].notes, first.file))
                )
        self.tally = run_task(ranking, self.passes, workers, quietly=True)
        self.count = sum(int(np.sum(values == values)) for values in self.values())

    def values(self) -> Iterator[Floats]:
        """A batch at a time. A row without words has NaN."""
        return chain.from_iterable(read_notes(job.notes) for job in self.passes)

    def quantile(self, share: float, least_rows: int = 0) -> tuple[float, int]:
        """The highest value among that share of the rows, and how many of them have just that."""
        rows = max(least_rows, int(self.count * share + 0.5))
        return nth_smallest(self.values, rows) if rows else (-np.inf, 0)


def _copied(path: str, batches: Iterator[Rows]) -> Iterator[Rows]:
    with open(path, "wb") as copy:
        for rows in batches:
            pickle.dump(rows, copy)
            yield rows


def _replayed(path: str) -> Iterator[Rows]:
    with open(path, "rb") as copy:
        yield from unpickled(copy)


def changed(name: object) -> TallygramError:
    return TallygramError(f"{name} changed while it was being filtered. Run the command again.")


def _with_values(notes: str, file: InputFile | None, batches: Iterator[Rows]) -> Iterator[Rows]:
    for rows, values in zip_longest(batches, read_notes(notes)):
        if rows is None or values is None:
            raise changed(file)
        rows.attached = values
        yield rows
    if file and not file.is_unchanged():
        raise changed(file)
