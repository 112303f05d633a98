"""A percentile needs every row's value first. The values, and a pipe's rows, wait on disk."""

import pickle
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import zip_longest
from pathlib import Path

from tallygram.rows.reading.records import Rows
from tallygram.rows.reading.sources import Source
from tallygram.runtime.arrays import Floats
from tallygram.runtime.errors import TallygramError
from tallygram.runtime.files import open_output
from tallygram.runtime.files.inputs import Stamp, input_stamp
from tallygram.runtime.workers import Workers
from tallygram.tasks.documents.jobs import Job, each_input
from tallygram.tasks.documents.parts import Tally
from tallygram.tasks.documents.percentiles import append_values, stored_values
from tallygram.tasks.documents.ranking import Ranking
from tallygram.tasks.documents.running import run_quietly


def changed(name: str) -> TallygramError:
    return TallygramError(f"{name} changed while it was being filtered. Run the command again.")


@dataclass(frozen=True)
class RankedInput:
    source: Source
    stamp: Stamp | None  # None if it cannot be read again
    values: Path
    copy: Path  # in a folder of ours alone, so safe to unpickle

    def first_reading(self) -> Iterator[Rows]:
        if self.stamp is not None:
            yield from self.source.rows()
            return
        with open(self.copy, "wb") as copy:
            for rows in self.source.rows():
                pickle.dump(rows, copy)
                yield rows

    def _second_reading(self) -> Iterator[Rows]:
        if self.stamp is not None:
            yield from self.source.rows()
            if input_stamp(self.source.paths[0]) != self.stamp:
                raise changed(self.source.name)
            return
        with open(self.copy, "rb") as copy:
            while copy.peek(1):
                yield pickle.load(copy)

    def rows_and_values(self) -> Iterator[tuple[Rows, Floats]]:
        for rows, values in zip_longest(self._second_reading(), stored_values(self.values)):
            if rows is None or values is None:
                raise changed(self.source.name)
            yield rows, values


@dataclass(frozen=True)
class _FirstPass:
    ranking: Ranking
    inputs: Sequence[RankedInput]

    def conditions(self, job: Job) -> object:
        return self.ranking.digests

    def write(self, job: Job, workers: Workers) -> Tally:
        ranked, tally = self.inputs[job.first_input], Tally()
        results = workers.map(self.ranking.with_skipped, ranked.first_reading())
        with open_output(ranked.values, job.drafts) as stream:
            for values, skipped in job.while_wanted(results):
                append_values(stream, values)
                tally.counts["rows"] += len(values)
                tally.skipped.add(skipped)
        return tally


def rank_inputs(
    ranking: Ranking, jobs: Sequence[Job], scratch: Path, workers: Workers
) -> tuple[list[RankedInput], Tally]:
    """The first pass over these jobs' inputs. A resumable job keeps its values for a rerun."""
    inputs, passes = list[RankedInput](), []
    for job in jobs:
        for place, source in enumerate(each_input(job.source), job.first_input):
            values = Path(f"{job.records or scratch / str(place)}.values")
            stamp = input_stamp(source.paths[0]) if source.paths else None
            inputs.append(RankedInput(source, stamp, values, scratch / f"{place}.rows"))
            passes.append(Job(source, [values], first_input=place, records=job.records and values))
    return inputs, run_quietly(_FirstPass(ranking, inputs), passes, workers)
